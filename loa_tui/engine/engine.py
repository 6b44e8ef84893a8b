"""The engine's top-level search: iterative deepening, MultiPV analysis and exact endgame solving."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial

from loa_tui.engine import weights
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.kernel.constants import NO_MOVE, WIN, WIN_IN_MAX_PLY
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.engine.kernel.search import Search
from loa_tui.engine.kernel.search_params import SearchParams
from loa_tui.engine.kernel.transposition import TranspositionTable
from loa_tui.engine.threads import run_helper_threads
from loa_tui.rules import History, Move, Position
from loa_tui.rules.symmetry import Symmetry, list_invariant_symmetries, transform_move

MAX_DEPTH = 64
"""Maximum search depth."""
# Number of earlier positions that are checked for repetition.
_MAX_HISTORY_PLIES = 64
# Fraction of a solve's estimated cost for the heuristic search before it: in play, and in a direct solve.
_PRESEARCH_FRACTION_IN_PLAY = 1 / 8
_PRESEARCH_FRACTION = 1 / 100
_MAX_PRESEARCH_DEPTH = 14


class Engine:
    """Search engine for the variant of the position `start`. It keeps its transposition table between searches.

    With one thread, a search limited by nodes or depth is deterministic. Node limits count only the main thread.
    `noise` is the maximum random offset added to evaluations when a search has a seed, and defaults to the adapter's
    `default_noise`.
    """

    def __init__(
        self,
        start: Position,
        hash_kilobytes: int,
        param_overrides: Mapping[str, int] | None = None,
        threads: int = 1,
        noise: int | None = None,
    ) -> None:
        self.adapter = get_adapter(start)
        self._noise = self.adapter.default_noise if noise is None else noise
        tt, params = (
            TranspositionTable(hash_kilobytes),
            SearchParams(**{**self.adapter.search_params, **(param_overrides or {})}),
        )
        self._searches = [
            Search(
                self.adapter.build_board(start),
                self.adapter.build_evaluation(weights.load_bundled_weights(start.FAMILY)),
                tt,
                params,
            )
            for _ in range(threads)
        ]

    def iterate_search(
        self, history: History, search_limits: SearchLimits, depth: int = MAX_DEPTH, seed: int | None = None
    ) -> Iterator[Analysis]:
        """Search the unfinished game `history` by iterative deepening, and yield an analysis after each depth.

        The search ends at `depth` plies or when `search_limits` stops it, but always yields at least one analysis. A
        `seed` adds random noise to evaluations, so that games vary.
        """
        return (lines[0] for lines in self.iterate_multipv(history, search_limits, 1, depth, seed))

    def iterate_multipv(
        self,
        history: History,
        search_limits: SearchLimits,
        line_count: int,
        depth: int = MAX_DEPTH,
        seed: int | None = None,
        *,
        excluded_moves: Collection[Move] = (),
    ) -> Iterator[list[Analysis]]:
        """Search `history` by iterative deepening, and yield the best `line_count` lines, best first, after each depth.

        Moves that are equivalent by a symmetry of the position share one line, so there may be fewer lines. If
        `line_count` covers every move, each gets its own line. No line starts with one of `excluded_moves`, which must
        be closed under those symmetries, and must leave a legal move. `search_limits`, `depth` and `seed` are as in
        `iterate_search`.
        """
        symmetries = list_invariant_symmetries(history.position) if line_count > 1 else []
        legal_moves = history.legal_moves()
        moves = [move for move in legal_moves if move not in excluded_moves]
        distinct_moves = {
            move for move in moves if all(move <= transform_move(move, symmetry) for symmetry in symmetries)
        }
        skipped_moves = [move for move in legal_moves if move not in distinct_moves]
        has_symmetric_lines = len(distinct_moves) < len(moves) <= line_count
        self._prepare_search(history, search_limits, seed)
        main_search, *helpers = self._searches
        line_count, lines = min(line_count, len(distinct_moves)), list[Analysis]()
        solves_each_move = line_count > 1 or bool(skipped_moves)
        cost = self._estimate_solver_nodes(history.position, solves_each_move) if depth >= MAX_DEPTH else float("inf")
        with run_helper_threads(
            partial(_run_helper_search, helper, thread_index) for thread_index, helper in enumerate(helpers)
        ):
            while True:
                lines = self._search_next_depth(lines, line_count, skipped_moves)
                yield _add_symmetric_lines(lines, symmetries) if has_symmetric_lines else lines
                if (
                    search_limits.should_stop
                    or main_search.depth >= min(depth, MAX_DEPTH)
                    or all(map(_is_win_distance_reliable, lines))
                ):
                    return
                # The heuristic search gives the solver a score estimate and a fallback move.
                if (
                    cost * _PRESEARCH_FRACTION_IN_PLAY <= search_limits.nodes
                    and cost <= _estimate_remaining_node_budget(search_limits)
                ):
                    break
        if solves_each_move:
            if solved_lines := self.solve_moves(history, search_limits):
                lines = [line for line in solved_lines if line.move in distinct_moves][:line_count]
                yield _add_symmetric_lines(lines, symmetries) if has_symmetric_lines else lines
            return
        for solved in self.adapter.solve_endgame_in_stages(self._searches, search_limits, is_playing=True):
            yield [replace(solved, line=lines[0].line) if solved.move == lines[0].move else solved]

    def search_position(self, history: History, search_limits: SearchLimits, seed: int | None = None) -> Analysis:
        """Run `iterate_search` to completion, and return its last analysis."""
        *_, analysis = self.iterate_search(history, search_limits, seed=seed)
        return analysis

    def solve_position(self, history: History, search_limits: SearchLimits) -> Analysis | None:
        """Return the exact result for `history`, or None if `search_limits` stopped the solver."""
        self._prepare_search(history, search_limits, None)
        search, cost = self._searches[0], self.adapter.estimate_solve_nodes(history.position)
        presearch_nodes = search_limits.nodes + (cost * _PRESEARCH_FRACTION if cost < float("inf") else 0)
        while (
            search_limits.nodes < presearch_nodes and search.depth < _MAX_PRESEARCH_DEPTH and search.search_next_depth()
        ):
            pass
        return next(
            (
                analysis
                for analysis in self.adapter.solve_endgame_in_stages(self._searches, search_limits)
                if analysis.exact
            ),
            None,
        )

    def solve_moves(self, history: History, search_limits: SearchLimits) -> list[Analysis] | None:
        """Return the exact result of every legal move, best first, or None if `search_limits` stopped the solver."""
        lines = []
        for move in history.legal_moves():
            if not (solved := self._solve_move(history, move, search_limits)):
                return None
            lines.append(solved)
        return sorted(lines, key=lambda line: -line.score)

    def _solve_move(self, history: History, move: Move, search_limits: SearchLimits) -> Analysis | None:
        next_history = history.play(move)
        if not (reply := self.solve_position(next_history, search_limits)):
            return None
        line = (move,) if next_history.outcome else (move, *reply.line)
        return Analysis(line, -reply.score, True, history.position.count_empty_squares())

    def _estimate_solver_nodes(self, position: Position, solves_each_move: bool) -> float:
        """Estimate the node count that the endgame solver needs for `position` before it yields its first result.

        If `solves_each_move` is true, the estimate is for solving every legal move exactly.
        """
        if solves_each_move:
            return self.adapter.estimate_solve_nodes(position) * len(position.legal_moves()) / 2
        return self.adapter.estimate_first_solver_stage_nodes(position)

    def _search_next_depth(
        self, previous_lines: list[Analysis], line_count: int, skipped_moves: list[Move]
    ) -> list[Analysis]:
        """Search one ply deeper, and return the best `line_count` lines that start with none of `skipped_moves`.

        If the search is stopped early, the missing lines are taken from `previous_lines`, the previous depth's result.
        """
        search, encode = self._searches[0], self.adapter.encode_move
        skipped_codes = list(map(encode, skipped_moves))
        # `search_next_pv` searches at the current depth.
        search.set_result(search.best_move, search.score, search.depth + 1)
        finished = search.search_next_pv(skipped_codes, search.best_move, search.score)
        lines = [self._build_analysis_from_main_search()]
        best = (search.best_move, search.score, search.depth)
        while True:
            remaining = [line for line in previous_lines if line.move not in [searched.move for searched in lines]]
            if not finished or len(lines) == line_count:
                break
            move, estimate = (encode(remaining[0].move), remaining[0].score) if remaining else (NO_MOVE, 0)
            if finished := search.search_next_pv(skipped_codes + [encode(line.move) for line in lines], move, estimate):
                lines.append(self._build_analysis_from_main_search())
        search.set_result(*best)
        return sorted(lines, key=lambda line: -line.score) + remaining[: line_count - len(lines)]

    def _build_analysis_from_main_search(self) -> Analysis:
        search = self._searches[0]
        proven = abs(search.score) > WIN_IN_MAX_PLY
        line = search.extract_pv(WIN - abs(search.score) if proven else search.depth)
        return Analysis(tuple(map(self.adapter.decode_move, line)), search.score, proven, search.depth)

    def _prepare_search(self, history: History, search_limits: SearchLimits, seed: int | None) -> None:
        board, position = self._searches[0].board, history.position
        piece_count = (position.black | position.white).bit_count()
        previous_keys = []
        for earlier in history.positions[-1 - _MAX_HISTORY_PLIES : -1]:
            # A position from before a capture cannot repeat.
            if (earlier.black | earlier.white).bit_count() == piece_count:
                self.adapter.set_position(board, earlier)
                previous_keys.append(board.get_root_key())
        self._searches[0].tt.increment_generation()
        for search in self._searches:
            self.adapter.set_position(search.board, position)
            search.start_search(
                search_limits, previous_keys, position.turn, 0 if seed is None else self._noise, (seed or 0) % 2**64
            )


def _run_helper_search(helper: Search, thread_index: int, search_limits: SearchLimits) -> None:
    """Run iterative deepening with `helper`, a Lazy SMP helper thread's search, until `search_limits` stops it.

    A helper with an even `thread_index` starts one ply deeper, so that threads search different depths.
    """
    helper.set_limits(search_limits)
    helper.set_result(NO_MOVE, 0, 1 - thread_index % 2)
    while helper.depth < MAX_DEPTH and not search_limits.should_stop:
        helper.search_next_depth()


def _add_symmetric_lines(lines: list[Analysis], symmetries: list[Symmetry]) -> list[Analysis]:
    """Return `lines`, each followed by its images under `symmetries`, with one line for each first move."""
    by_move: dict[Move, Analysis] = {}
    for line in lines:
        for transformed in sorted(map(line.transform, symmetries), key=lambda image: image.move):
            by_move.setdefault(transformed.move, transformed)
    return list(by_move.values())


def _is_win_distance_reliable(line: Analysis) -> bool:
    """Return whether `line` is a proven win or loss, and a deeper search is unlikely to find a faster win.

    Late-move reductions can cause the search to miss a faster win. For a win in n plies, `line.depth` must therefore be
    at least 2n - 1.
    """
    return line.exact and line.depth >= 2 * (WIN - abs(line.score)) - 1


def _estimate_remaining_node_budget(search_limits: SearchLimits) -> float:
    elapsed = max(search_limits.get_elapsed_seconds(), 1e-6)
    return min(
        search_limits.max_nodes - search_limits.nodes, (search_limits.seconds - elapsed) * search_limits.nodes / elapsed
    )
