"""Reference analyses of games between people, from one long and independent search of each position."""

import json
import random
from hashlib import sha256
from pathlib import Path

from loa_tui import records
from loa_tui.analysis import cache
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.analyzer import PositionAnalyzer
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.engine.move_selection import EXPERT_HASH_KILOBYTES
from loa_tui.rules import Game, History
from loa_tui.rules.variants import LOA
from tools.engine.players import SHARED_DIRECTORY

GAME_PATHS = {
    "loa": SHARED_DIRECTORY / "public/loa-human-games.txt",
    "reversi": SHARED_DIRECTORY / "public/wthor-2021.pgn",
}
"""The file of games between people for each variant key."""
REFERENCE_NODES = 800_000
"""One second's nodes in Lines of Action, on the slower machine of docs/figures.md. Reversi gets more, by its speed."""
# `PositionAnalyzer` derives the size of its searches of captures from this fraction of `REFERENCE_NODES`.
_AUXILIARY_BASE_FRACTION = 0.25
# A search of this size reorders the moves of the next one, and adds almost nothing to its depth.
_PERTURBATION_NODES = 1000


def sample_games(variant_key: str, game_count: int, seed: int) -> list[Game]:
    """Return the first `game_count` games of `GAME_PATHS[variant_key]` after a shuffle by `seed`."""
    text, rng = GAME_PATHS[variant_key].read_text(), random.Random(seed)
    if variant_key != "loa":
        games = [game for game in records.read(text) if isinstance(game, Game)]
        rng.shuffle(games)
        return games[:game_count]
    lines = text.splitlines()
    rng.shuffle(lines)
    # The last word of a line is the result.
    return [Game(LOA, History.from_moves(LOA.create_position(), line.split()[:-1])) for line in lines[:game_count]]


def load_reference_analysis(history: History, is_perturbed: bool, cache_directory: Path) -> Analysis:
    """Return the analysis of the last position of `history` from `cache_directory`, after searching it if necessary.

    The search has `REFERENCE_NODES` nodes and its own transposition table. An endgame that a review solves is solved.
    If `is_perturbed` is true, the search visits other nodes, but is equally strong.
    """
    key_parts = [cache.build_engine_fingerprint(history.start), REFERENCE_NODES, is_perturbed, str(history.start)]
    path = cache_directory / sha256(json.dumps([*key_parts, *map(str, history.moves)]).encode()).hexdigest()
    if not path.exists():
        cache_directory.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_suffix(f".{random.SystemRandom().getrandbits(32)}")
        analysis = _search_position(history, is_perturbed)
        temporary_path.write_text(json.dumps(cache.serialize_analysis(analysis)))
        temporary_path.replace(path)
    return cache.deserialize_analysis(history, len(history.moves), *json.loads(path.read_text()))


def _search_position(history: History, is_perturbed: bool) -> Analysis:
    adapter, base_nodes = get_adapter(history.start), round(_AUXILIARY_BASE_FRACTION * REFERENCE_NODES)
    analyzer = PositionAnalyzer(history.start, base_nodes, hash_kilobytes=EXPERT_HASH_KILOBYTES)
    if adapter.should_solve_in_review(history.position):
        solution = analyzer.solve_position(history, None, SearchLimits())
        assert solution
        return solution
    if is_perturbed:
        analyzer.deepen_position(history, None, _PERTURBATION_NODES, float("inf"), SearchLimits())
    search_limits = SearchLimits(REFERENCE_NODES * adapter.estimate_relative_node_rate(history.position))
    return analyzer.analyze_position(history, None, search_limits)
