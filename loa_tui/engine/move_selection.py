"""Move selection for every level."""

from collections.abc import Callable

from loa_tui.engine import fixed_depth_levels
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.book import choose_book_line
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.engine.opening_variety import CANDIDATE_COUNT, choose_varied_line, is_varied_ply
from loa_tui.engine.skill import SKILL_LEVELS, HeuristicLevel, NodeLimitedLevel, get_hard_level_settings
from loa_tui.rules import History, Move
from loa_tui.rules.levels import NUMBERED_LEVELS

EXPERT_SECONDS = 2.0
"""Expert's default search time per move."""
EXPERT_HASH_KILOBYTES = 16 * 1024
"""Size of Expert's transposition table."""
MAX_SEARCH_SECONDS = 2.9
"""Time limit for node-limited levels. Only an interpreted kernel approaches it."""
_MIN_HASH_KILOBYTES = 256
_NODES_PER_KILOBYTE = 64
# A level whose noise exceeds this multiple of `default_noise` varies its openings through the noise alone.
_MAX_VARIED_NOISE_FACTOR = 3
# Each candidate of a varied move gets twice the level's nodes, which offsets part of the cost of choosing at random.
_OPENING_NODE_FACTOR = 2 * CANDIDATE_COUNT


def choose_move(
    history: History,
    level: str,
    seed: int,
    search_limits: SearchLimits,
    *,
    seconds: float = EXPERT_SECONDS,
    threads: int = 1,
    use_book: bool = True,
) -> Move:
    """Return the move that the computer at `level` plays in the unfinished game `history`, randomized by `seed`.

    `search_limits` must have no limits set, and lets the caller cancel the search. Only the Expert level uses `seconds`
    (the search time), `threads` (the thread count) and `use_book` (whether to play opening book moves).
    """
    if len(moves := history.legal_moves()) == 1:
        return moves[0]
    if level == "expert":
        if use_book and (line := choose_book_line(history, seed, seconds * threads)):
            return line.move
        search_limits.set_limits(None, search_limits.get_elapsed_seconds() + seconds)
        expert = Engine(history.start, EXPERT_HASH_KILOBYTES, threads=threads)
        return search_expert_line(expert, history, seed, search_limits).move
    if level == "hard":
        should_solve = get_adapter(history.start).should_solve_at_hard_level(history.position)
        return _search_with_node_limit(
            history, get_hard_level_settings(history.start), seed, search_limits, should_solve
        )
    if level not in NUMBERED_LEVELS:
        return fixed_depth_levels.choose_move(history, level, seed, search_limits)
    skill = SKILL_LEVELS[history.start.FAMILY][int(level) - 1]
    if isinstance(skill, HeuristicLevel):
        return skill.choose_move(history, seed, search_limits)
    return _search_with_node_limit(history, skill.scale_nodes_and_noise_for_variant(history.start), seed, search_limits)


def search_expert_line(
    engine: Engine,
    history: History,
    seed: int,
    search_limits: SearchLimits,
    on_iteration: Callable[[list[Analysis]], object] = lambda lines: None,
) -> Analysis:
    """Return the line that Expert plays outside the book: the best one, or in the first plies one chosen by `seed`.

    `on_iteration` receives a list with the best line after each depth, and finally one with a randomly chosen line.
    """
    is_varied = is_varied_ply(history)
    for lines in engine.iterate_multipv(history, search_limits, CANDIDATE_COUNT if is_varied else 1):
        on_iteration(lines[:1])
    if not is_varied:
        return lines[0]
    line = choose_varied_line(history, lines, seed)
    on_iteration([line])
    return line


def is_search_truncated(level: str, search_limits: SearchLimits) -> bool:
    """Return whether the `choose_move` call that used `search_limits` searched fewer nodes than `level` specifies.

    That happens if the search reached its time limit before its node limit, or if Expert ran on the uncompiled kernel.
    """
    if level == "expert":
        return not COMPILED
    return search_limits.should_stop and not search_limits.cancelled and search_limits.nodes < search_limits.max_nodes


def _search_with_node_limit(
    history: History, skill: NodeLimitedLevel, seed: int, search_limits: SearchLimits, should_solve: bool = False
) -> Move:
    """Return the move that a search with the settings `skill` selects. If `should_solve` is true, solve the endgame."""
    default_noise = get_adapter(history.start).default_noise
    is_varied = is_varied_ply(history) and skill.noise <= _MAX_VARIED_NOISE_FACTOR * default_noise
    hash_kilobytes = max(skill.nodes // _NODES_PER_KILOBYTE, _MIN_HASH_KILOBYTES)
    # More noise would add its own cost to that of choosing at random.
    engine = Engine(history.start, hash_kilobytes, noise=default_noise if is_varied else skill.noise)
    deadline_seconds = search_limits.get_elapsed_seconds() + MAX_SEARCH_SECONDS
    if is_varied:
        search_limits.set_limits(skill.nodes * _OPENING_NODE_FACTOR, deadline_seconds)
        *_, lines = engine.iterate_multipv(history, search_limits, CANDIDATE_COUNT, seed=seed)
        return choose_varied_line(history, lines, seed).move
    search_limits.set_limits(skill.nodes, deadline_seconds)
    analysis = engine.search_position(history, search_limits, seed)
    if should_solve and not analysis.exact:
        search_limits.set_limits(None, deadline_seconds)
        analysis = engine.solve_position(history, search_limits) or analysis
    return analysis.move
