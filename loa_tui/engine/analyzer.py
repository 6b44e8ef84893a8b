"""Position analysis for display, with proven lines extended to the end of the game, and forced-win queries."""

import math
from dataclasses import replace

from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.constants import WIN
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.engine.kernel.prover import Prover
from loa_tui.rules import History, Move, Position
from loa_tui.rules.symmetry import Symmetry, find_canonical_symmetry, invert_symmetry, transform_history, transform_move

HASH_KILOBYTES = 4096
"""Size of the analyzer's transposition table."""
# Time limit per search, or per `_TIME_LIMIT_NODES` nodes of a longer one. Only a slow machine or an interpreted kernel
# reaches it.
_MAX_SEARCH_SECONDS = 1.0 if COMPILED else 0.25
_TIME_LIMIT_NODES = 50_000
# Auxiliary searches (second-best move, captures, line extension) get this fraction of the nodes: 1/8.
_AUXILIARY_NODE_DIVISOR = 8
_MAX_CAPTURE_SEARCH_SECONDS = _MAX_SEARCH_SECONDS if COMPILED else _MAX_SEARCH_SECONDS / _AUXILIARY_NODE_DIVISOR
# `deepen_position` starts no depth after the soft multiple of its node count, and stops at the hard multiple.
_SOFT_LIMIT_FACTOR = 0.7
_HARD_LIMIT_FACTOR = 1.6
# Longer winning lines are not extended.
_MAX_WINNING_LINE_PLIES = 9


class PositionAnalyzer:
    """Analyzer for the positions of one game. Each search is limited to `nodes` times the variant's relative speed.

    Positions are rotated or reflected to a canonical orientation first, so that symmetric games get identical scores.
    """

    def __init__(self, start: Position, nodes: int, threads: int = 1, hash_kilobytes: int = HASH_KILOBYTES) -> None:
        self._engine = Engine(start, hash_kilobytes, threads=threads)
        self._nodes = nodes // threads
        self.node_count = 0
        """Total nodes of this analyzer's node-limited searches, divided by the variant's relative speed."""

    def analyze_position(
        self, history: History, played_move: Move | None = None, search_limits: SearchLimits | None = None
    ) -> Analysis:
        """Search the last position of the unfinished game `history`, and return its best line and score.

        `played_move` is the move that the player chose there. If it is the best move, `Analysis.second_best_score` is
        also computed. `search_limits` overrides the default node limit.
        """
        history, played_move, inverse_symmetry = _transform_to_canonical_orientation(history, played_move)
        analysis = (
            self._engine.search_position(history, search_limits)
            if search_limits
            else self._search_lines(history, self._nodes)[0]
        )
        return self._add_continuation_and_alternative_moves(history, analysis, played_move, self._nodes).transform(
            inverse_symmetry
        )

    def deepen_position(
        self, history: History, played_move: Move | None, nodes: int, max_seconds: float, cancellation: SearchLimits
    ) -> Analysis | None:
        """Search the last position of `history` for about `nodes` nodes, and return its best line and score.

        The search ends between two depths if possible, because an unfinished depth yields no score. It takes at most
        `max_seconds`. Return None if `cancellation` is cancelled. `played_move` is as in `analyze_position`.
        """
        history, played_move, inverse_symmetry = _transform_to_canonical_orientation(history, played_move)
        node_rate = self._engine.adapter.estimate_relative_node_rate(history.position)
        search_limits = SearchLimits(round(nodes * node_rate * _HARD_LIMIT_FACTOR), max_seconds)
        for analysis in self._engine.iterate_search(history, search_limits):  # noqa: B007 (the last one is used)
            if cancellation.cancelled:
                return None
            if search_limits.nodes >= nodes * node_rate * _SOFT_LIMIT_FACTOR:
                break
        self.node_count += search_limits.nodes // node_rate
        # The auxiliary searches get half of their usual share, since they reuse the table of the earlier searches.
        return self._add_continuation_and_alternative_moves(history, analysis, played_move, nodes // 2).transform(
            inverse_symmetry
        )

    def solve_position(
        self, history: History, played_move: Move | None, search_limits: SearchLimits
    ) -> Analysis | None:
        """Solve the last position of `history` exactly. Return the analysis, or None if `search_limits` stopped the
        solver.

        If `played_move` is the best move, `Analysis.second_best_score` is also computed.
        """
        history, played_move, inverse_symmetry = _transform_to_canonical_orientation(history, played_move)
        analysis = self._engine.solve_position(history, search_limits)
        if not analysis:
            return None
        return self._add_continuation_and_alternative_moves(
            history, analysis, played_move, self._nodes, search_limits
        ).transform(inverse_symmetry)

    def analyze_position_after_move(self, history: History, move: Move) -> Analysis | None:
        """Analyze the position reached by playing `move` after `history`. Return None if `move` ends the game."""
        next_history = history.play(move)
        return None if next_history.outcome else self.analyze_position(next_history)

    def _add_continuation_and_alternative_moves(
        self,
        history: History,
        analysis: Analysis,
        played_move: Move | None,
        main_search_nodes: int,
        search_limits: SearchLimits | None = None,
    ) -> Analysis:
        nodes = main_search_nodes / _AUXILIARY_NODE_DIVISOR
        if not analysis.exact:
            analysis = replace(analysis, capture_line=self._find_best_material_gain_line(history, analysis.move, nodes))
        elif history.start.HAS_MOVING_PIECES:
            analysis = self._extend_winning_line(history, analysis, nodes)
        else:
            analysis = extend_solved_line(
                self._engine, history, analysis, search_limits or SearchLimits(None, _MAX_SEARCH_SECONDS)
            )
        if analysis.move == played_move and len(history.legal_moves()) > 1:
            lines = self._search_lines(history, nodes, line_count=2)
            if len(lines) == 2 and lines[0].move == played_move:
                analysis = replace(analysis, second_best_score=analysis.score - (lines[0].score - lines[1].score))
        return analysis

    def _search_lines(
        self, history: History, nodes: float, line_count: int = 1, max_seconds: float = _MAX_SEARCH_SECONDS
    ) -> list[Analysis]:
        """Return the best `line_count` lines after `history`, from a search of `nodes` times the relative speed."""
        node_rate = self._engine.adapter.estimate_relative_node_rate(history.position)
        search_limits = SearchLimits(math.ceil(nodes * node_rate), max_seconds * max(nodes / _TIME_LIMIT_NODES, 1))
        *_, lines = self._engine.iterate_multipv(history, search_limits, line_count)
        self.node_count += search_limits.nodes // node_rate
        return lines

    def _find_best_material_gain_line(self, history: History, best_move: Move, nodes: float) -> Analysis | None:
        """Return the best line after `history` whose first move captures a piece or takes a corner.

        Each such move is searched for `nodes` nodes. Return None if there is no such move, or if the engine's
        `best_move` is already such a move. The search often delays a capture, but an immediate capture is clearer to a
        learner.
        """
        material_moves, lines = self._engine.adapter.list_material_gain_moves(history.position), []
        for move in material_moves if best_move not in material_moves else ():
            if not (next_history := history.play(move)).outcome:
                [reply] = self._search_lines(next_history, nodes, max_seconds=_MAX_CAPTURE_SEARCH_SECONDS)
                lines.append(Analysis((move, *reply.line), -reply.score, False, reply.depth + 1))
        return max(lines, key=lambda line: line.score, default=None)

    def _extend_winning_line(self, history: History, analysis: Analysis, nodes: float) -> Analysis:
        """Return `analysis`, a proven win or loss after `history`, with its line extended to the end of the game.

        The line can be incomplete because it is read from transposition table entries, which may have been overwritten.
        Each missing move is searched for `nodes` nodes.
        """
        plies, line = WIN - abs(analysis.score), list(analysis.line)
        for move in line:
            history = history.play(move)
        while not history.outcome and len(line) < plies <= _MAX_WINNING_LINE_PLIES:
            line.append(self._search_lines(history, nodes)[0].move)
            history = history.play(line[-1])
        return replace(analysis, line=tuple(line))


def _transform_to_canonical_orientation(
    history: History, played_move: Move | None
) -> tuple[History, Move | None, Symmetry]:
    """Return `history` and `played_move` in canonical orientation, and the symmetry that maps them back."""
    symmetry = find_canonical_symmetry(history.start, (*history.moves, played_move) if played_move else history.moves)
    return (
        transform_history(history, symmetry),
        transform_move(played_move, symmetry) if played_move else None,
        invert_symmetry(symmetry),
    )


def extend_solved_line(engine: Engine, history: History, analysis: Analysis, search_limits: SearchLimits) -> Analysis:
    """Return `analysis`, the exact result after `history`, with its line extended to the end of the game.

    `engine` solves each later position in turn. The line ends early if `search_limits` stops the solver.
    """
    line = [analysis.move]
    while not (history := history.play(line[-1])).outcome and (solved := engine.solve_position(history, search_limits)):
        line.append(solved.move)
    return replace(analysis, line=tuple(line))


def find_win_distance(position: Position, max_moves: int, search_limits: SearchLimits) -> int | None:
    """Return the minimum number of moves that the side to move in `position` must play to force a win.

    The opponent's moves are not counted. Return None if no win can be forced within `max_moves` moves.
    """
    prover = Prover(get_adapter(position).build_board(position), search_limits)
    return next((move_count for move_count in range(1, max_moves + 1) if prover.prove_win(move_count)), None)


def is_forced_win(position: Position, move: Move, max_moves: int, search_limits: SearchLimits) -> bool:
    """Return whether the side to move in `position` forces a win by playing `move`.

    `max_moves` is the maximum number of moves that this side may play, including `move`.
    """
    return Prover(get_adapter(position).build_board(position.play_unchecked(move)), search_limits).prove_loss(
        max_moves - 1
    )


def list_winning_moves(position: Position, max_moves: int, search_limits: SearchLimits) -> list[Move]:
    """Return every move in `position` that forces a win within `max_moves` moves.

    `max_moves` counts only the moves of the side to move, including the returned move.
    """
    return [move for move in position.legal_moves() if is_forced_win(position, move, max_moves, search_limits)]


def find_winning_line(position: Position, max_moves: int, search_limits: SearchLimits) -> list[Move]:
    """Return the moves of the shortest forced win in `position`, assuming that the opponent maximizes the game's
    length.

    Return an empty list if the side to move cannot force a win within `max_moves` of its own moves.
    """
    line: list[Move] = []
    while not position.get_outcome() and (move_count := find_win_distance(position, max_moves, search_limits)):
        line.append(
            next(
                move
                for move in position.legal_moves()
                if is_forced_win(position, move, move_count, search_limits) or search_limits.should_stop
            )
        )
        if not (position := position.play_unchecked(line[-1])).get_outcome():
            line.append(find_longest_defence(position, move_count - 1, search_limits))
            position, max_moves = position.play_unchecked(line[-1]), move_count - 1
    return line


def find_longest_defence(position: Position, max_moves: int, search_limits: SearchLimits) -> Move:
    """Return a move in `position` after which the opponent cannot force a win within `max_moves` moves.

    If there is no such move, return the one that delays the loss longest.
    """

    def count_moves_until_loss(move: Move) -> int:
        next_position = position.play_unchecked(move)
        if outcome := next_position.get_outcome():
            return 0 if outcome.winner is next_position.turn else max_moves + 2
        return find_win_distance(next_position, max_moves, search_limits) or max_moves + 1

    return max(position.legal_moves(), key=count_moves_until_loss)
