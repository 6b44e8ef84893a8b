"""Verification of a review's marks, by longer searches of the positions on which a judgment depends most."""

import math
from collections.abc import Iterator, Mapping

from loa_tui.analysis import judgment
from loa_tui.analysis.judgment import Judgment
from loa_tui.analysis.propagation import propagate_analyses
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.analyzer import PositionAnalyzer
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import Game
from loa_tui.session.backend import Backend

_HASH_KILOBYTES = 16 * 1024
# Each search of a position has this multiple of the nodes that the position has had so far.
_NODE_GROWTH = 2
# A position is not searched again once it has had this multiple of the first pass's nodes.
_MAX_NODE_FACTOR = 20
# Minimum multiples of the first pass's nodes: beside a mistake or blunder, and beside a proven connection.
_MARK_NODE_FACTOR = 2
_PROOF_NODE_FACTOR = 6
# The typical error in win probability of a first-pass search, and the exponent of its decay with the node count.
_FIRST_PASS_ERROR = 0.015
_ERROR_DECAY_EXPONENT = 0.3
# The fraction of a win probability's change in the latest search that is added to its typical error.
_INSTABILITY_WEIGHT = 0.5
# Importance of each threshold. An inaccuracy or the step to a blunder matters less than whether a move is a mistake.
_THRESHOLD_WEIGHTS = {Judgment.INACCURACY: 0.1, Judgment.MISTAKE: 1.0, Judgment.BLUNDER: 0.1}
_MATERIAL_THRESHOLD_WEIGHT = 1.0


class MarkVerifier:
    """Scheduler that spends `node_budget` nodes on the positions of `game` where a judgment is most likely to change.

    `analyses` has a search of `first_pass_nodes` nodes for every ply. All searches use one thread and share one
    transposition table, so the result is deterministic, and a position's search reuses those of later positions.
    """

    def __init__(self, game: Game, analyses: Mapping[int, Analysis], first_pass_nodes: int, node_budget: int) -> None:
        self._history, self._first_ply = game.history, game.given_ply_count
        self._adapter = get_adapter(game.history.start)
        self._first_pass_nodes, self._node_budget = first_pass_nodes, node_budget
        self._searched_analyses = dict(analyses)
        self._nodes_by_ply = dict.fromkeys(analyses, first_pass_nodes)
        self._instability_by_ply = dict.fromkeys(analyses, 0.0)
        self.analyses = propagate_analyses(game.history, analyses)
        """The current analysis of each ply, after backward propagation."""

    def iter_progress(self, backend: Backend, cancellation: SearchLimits) -> Iterator[float]:
        """Run the searches, and yield the spent fraction of the node budget after each one has updated `analyses`.

        Each search waits for its own slot from `backend`. Stop when `cancellation` is cancelled.
        """
        history = self._history
        analyzer = PositionAnalyzer(history.start, self._first_pass_nodes, hash_kilobytes=_HASH_KILOBYTES)
        while (remaining_nodes := self._node_budget - analyzer.node_count) >= self._first_pass_nodes:
            if (ply := self._select_next_ply(remaining_nodes)) is None:
                return
            nodes, played_move = _NODE_GROWTH * self._nodes_by_ply[ply], next(iter(history.moves[ply:]), None)
            with backend.acquire_search_slot(cancellation):
                analysis = analyzer.deepen_position(
                    history.get_prefix(ply), played_move, nodes, backend.max_search_seconds, cancellation
                )
            if not analysis:
                return
            previous_analysis, position = self._searched_analyses[ply], history.positions[ply]
            self._nodes_by_ply[ply] += nodes
            self._instability_by_ply[ply] = abs(
                judgment.compute_win_probability(position, analysis.score)
                - judgment.compute_win_probability(position, previous_analysis.score)
            )
            self._searched_analyses[ply] = select_deeper_analysis(analysis, previous_analysis)
            self.analyses = propagate_analyses(history, self._searched_analyses)
            yield min(analyzer.node_count / self._node_budget, 1)

    def _select_next_ply(self, remaining_nodes: int) -> int | None:
        """Return the ply to search next, or None if no search that fits in `remaining_nodes` can change a judgment.

        The last ply that lacks its minimum node count comes first. Otherwise the ply with the highest probability per
        node of changing a judgment does.
        """
        candidate_plies = [
            ply
            for ply, nodes in self._nodes_by_ply.items()
            if ply >= self._first_ply
            and not self.analyses[ply].exact
            and nodes < _MAX_NODE_FACTOR * self._first_pass_nodes
            and _NODE_GROWTH * nodes <= remaining_nodes
        ]
        if required_plies := [ply for ply in candidate_plies if self._nodes_by_ply[ply] < self._get_min_nodes(ply)]:
            return max(required_plies)
        priorities = dict.fromkeys(self.analyses, 0.0)
        for ply in range(self._first_ply, len(self._history.moves)):
            variances = {index: self._estimate_error(index) ** 2 for index in (ply, ply + 1) if index in self.analyses}
            if (total_variance := sum(variances.values())) and self._can_be_marked(ply):
                probability = self._estimate_change_probability(ply, math.sqrt(total_variance))
                for index, variance in variances.items():
                    priorities[index] += probability * variance / total_variance / self._nodes_by_ply[index]
        return max(
            filter(priorities.__getitem__, candidate_plies), key=lambda ply: (priorities[ply], ply), default=None
        )

    def _get_min_nodes(self, ply: int) -> int:
        """Return the node count that the unproven position `ply` needs, whatever its priority."""
        neighbours = filter(None, map(self.analyses.get, (ply - 1, ply + 1)))
        # A search may find a forced win in only one of two consecutive positions, which misjudges the move between.
        if self._history.start.HAS_MOVING_PIECES and any(neighbour.exact for neighbour in neighbours):
            return _PROOF_NODE_FACTOR * self._first_pass_nodes
        return _MARK_NODE_FACTOR * self._first_pass_nodes if any(map(self._is_serious_mistake, (ply - 1, ply))) else 0

    def _can_be_marked(self, ply: int) -> bool:
        """Return whether the move played from `ply` was chosen among several, in a position that is not proven lost."""
        return (
            self._first_ply <= ply < len(self._history.moves)
            and not self.analyses[ply].is_lost
            and len(self._history.positions[ply].legal_moves()) > 1
        )

    def _is_serious_mistake(self, ply: int) -> bool:
        history, analyses = self._history, self.analyses
        return (
            self._can_be_marked(ply)
            and judgment.assess_move(
                history.get_prefix(ply), history.moves[ply], analyses[ply], analyses.get(ply + 1)
            ).judgment.is_serious
        )

    def _estimate_error(self, ply: int) -> float:
        """Return the typical error of the win probability at `ply`."""
        if self.analyses[ply].exact:
            return 0
        decay = math.pow(self._first_pass_nodes / self._nodes_by_ply[ply], _ERROR_DECAY_EXPONENT)
        return _FIRST_PASS_ERROR * decay + _INSTABILITY_WEIGHT * self._instability_by_ply[ply]

    def _estimate_change_probability(self, ply: int, error: float) -> float:
        """Return the probability that the judgment of the move from `ply` is wrong, weighted by the importance.

        `error` is the typical error of the move's loss in win probability.
        """
        analysis, reply_analysis = self.analyses[ply], self.analyses.get(ply + 1)
        if not reply_analysis:
            return 0
        position, next_position = self._history.positions[ply : ply + 2]
        probability = judgment.compute_win_probability(position, analysis.score)
        loss = probability - judgment.compute_win_probability(position, -reply_analysis.score)
        weighted_margins = [
            (_THRESHOLD_WEIGHTS[name], loss - threshold) for name, threshold in judgment.JUDGMENT_THRESHOLDS.items()
        ]
        is_reply_capture = reply_analysis.move in self._adapter.list_material_gain_moves(next_position)
        capture = reply_analysis if is_reply_capture else reply_analysis.capture_line
        if capture and not reply_analysis.exact and loss < judgment.JUDGMENT_THRESHOLDS[Judgment.MISTAKE]:
            # Losing material is marked from a lower threshold. Beyond it the margin counts as 0, because the mark
            # then depends on which move is best and on whether a win is proven, however large the loss is.
            missing_score = max(judgment.get_min_material_loss_score(position) - analysis.score - capture.score, 0)
            margin = judgment.compute_win_probability(position, analysis.score + missing_score) - probability
            weighted_margins.append((_MATERIAL_THRESHOLD_WEIGHT, margin))
        # Search errors have heavy tails, since a deeper search may find a tactic of any size.
        return sum(weight / (2 + (margin / error) ** 2) for weight, margin in weighted_margins)


def select_deeper_analysis(analysis: Analysis, previous_analysis: Analysis) -> Analysis:
    """Return `analysis`, or `previous_analysis` of the same position if that is deeper and `analysis` is not exact."""
    return analysis if analysis.exact or analysis.depth >= previous_analysis.depth else previous_analysis
