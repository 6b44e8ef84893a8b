"""Principal variation search over any `Board` and `Evaluation`.

No move is pruned until one move at the node is known not to lose, and forward pruning never returns a winning score. A
score beyond `WIN_IN_MAX_PLY` is therefore a real forced win, although a shorter one may exist.
"""

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython
from loa_tui.engine.kernel import lookup_tables
from loa_tui.engine.kernel.board import Board, Evaluation
from loa_tui.engine.kernel.corrections import CorrectionHistory
from loa_tui.engine.kernel.eval_cache import CachedEvaluation
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.engine.kernel.move_picker import MovePicker
from loa_tui.engine.kernel.search_params import SearchParams
from loa_tui.engine.kernel.transposition import TranspositionTable

if not cython.compiled:
    from loa_tui.engine.kernel.bits import ALL, ONE, Bits, hash_pair, popcount
    from loa_tui.engine.kernel.constants import (
        BOUND_EXACT,
        BOUND_LOWER,
        BOUND_UPPER,
        MAX_MOVES,
        MAX_PLY,
        NO_MOVE,
        ONGOING,
        PASS,
        WIN,
        WIN_IN_MAX_PLY,
    )
    from loa_tui.engine.kernel.tt_entry import get_bound, get_depth, get_move, get_score, pack_entry

LOG = lookup_tables.LOG
# Number of positions before the root that are checked for repetition.
HISTORY_PLIES = 64
# The maximum ply. It leaves room in the board's stacks for move ordering and threat detection.
LAST_PLY = MAX_PLY - 4

# Minimum depths for aspiration windows and ProbCut, and the maximum depth for futility pruning.
ASPIRATION_DEPTH = 5
PROBCUT_DEPTH = 4
FUTILITY_DEPTH = 6
# The piece count at which the margins in SearchParams apply unscaled.
HALF_FULL = 32
# Added to the depth when computing the policy pruning threshold.
POLICY_PRUNE_BASE_DEPTH = 4
# Extra moves that a PV node searches before late-move pruning.
PV_EXTRA_MOVES = 3
# Right shift applied to the correction history's sum after weighting.
CORRECTION_SHIFT = 11

# Minimum depth for late-move reductions, which are computed in units of 1/256 ply.
REDUCTION_DEPTH = 2
HALF_PLY = 128
ROUNDING = 48
# Right shift that converts a history score to those units.
HISTORY_SHIFT = 6


class Search:
    """The search state of one thread.

    Call `start_search` once, and then `search_next_depth` repeatedly. Each iteration updates `best_move` and `score`.
    """

    def __init__(self, board: Board, evaluation: Evaluation, tt: TranspositionTable, params: SearchParams) -> None:
        self.board = board
        self.evaluation = evaluation
        self.tt = tt
        self.params = params
        self.cached_eval = CachedEvaluation(evaluation, tt)
        self.correction_history = CorrectionHistory()
        self.move_picker = MovePicker(board, self.cached_eval, params)
        self.static_eval = lookup_tables.build_filled_list(MAX_PLY, 0)
        self.cut_node = lookup_tables.build_filled_list(MAX_PLY, 0)
        """Whether the node at each ply is expected to fail high."""
        self.keys = lookup_tables.build_filled_list(HISTORY_PLIES + MAX_PLY, 0)
        self.excluded = lookup_tables.build_filled_list(MAX_MOVES, NO_MOVE)
        self.start_search(SearchLimits(), [], 0, 0, 0)

    def start_search(
        self, search_limits: SearchLimits, previous_keys: list[Bits], side: int, noise: int, seed: Bits
    ) -> None:
        """Reset the state for a new search of the board's root position, with `side` to move, under `search_limits`.

        `previous_keys` holds the hash keys of the game's earlier positions, oldest first, for repetition detection.
        Each evaluation gets a pseudo-random offset of at most `noise`, derived from `seed`.
        """
        self.search_limits = search_limits
        self.move_picker.root_side = side
        self.noise = noise
        self.seed = seed
        self.best_move = NO_MOVE
        self.score = 0
        self.depth = 0
        self.stopped = False
        self.excluded_count = 0
        previous_keys = previous_keys[-HISTORY_PLIES:]
        self.first_key_index = HISTORY_PLIES - len(previous_keys)
        for index, key in enumerate(previous_keys):
            self.keys[self.first_key_index + index] = key

    def search_next_depth(self) -> bool:
        """Run one iteration of iterative deepening, and return whether it completed. Depth 1 always completes."""
        with cython.nogil:
            return self._search_with_aspiration_window()

    def search_next_pv(self, excluded_moves: list[int], move: int, estimate: int) -> bool:
        """Find the next principal variation of a multi-PV search, by searching the root without `excluded_moves`.

        `move` is searched first, and `estimate` is its expected score. The result is stored in `self.best_move` and
        `self.score`. Return whether the search completed.
        """
        for index, excluded in enumerate(excluded_moves):
            self.excluded[index] = excluded
        self.excluded_count = len(excluded_moves)
        self.set_result(move, estimate, self.depth - 1)
        finished = self.search_next_depth()
        self.excluded_count = 0
        return finished

    def set_limits(self, search_limits: SearchLimits) -> None:
        self.search_limits = search_limits

    def set_result(self, move: int, score: int, depth: int) -> None:
        """Set `best_move` to `move`, and set `score` and `depth`. The next call to `search_next_depth` starts from
        them.
        """
        self.best_move = move
        self.score = score
        self.depth = depth

    def extract_pv(self, max_length: int) -> list[int]:
        """Return the principal variation from the transposition table, with at most `max_length` moves."""
        pv: list[int] = []
        move = self.best_move
        visited_keys = [self.keys[index] for index in range(self.first_key_index, HISTORY_PLIES)]
        # The transposition table does not record draws by threefold repetition.
        while (
            len(pv) < max_length
            and move in self.board.list_legal_moves()
            and visited_keys.count(self.board.compute_key()) < 2
        ):
            visited_keys.append(self.board.compute_key())
            pv.append(move)
            self.board.do_move(move)
            move = get_move(self.tt.probe_entry(self.board.compute_key()))
            if self.board.can_win_in_one_move():
                move = self._find_winning_move()
        self.board.ply = 0
        return pv

    def _find_winning_move(self) -> int:
        """Return a move that wins immediately, or `NO_MOVE`. Such moves are never stored in the transposition table."""
        for move in self.board.list_legal_moves():
            self.board.do_move(move)
            result = self.board.get_result()
            self.board.ply -= 1
            if result == -WIN:
                return move
        return NO_MOVE

    def _search_with_aspiration_window(self) -> bool:
        """Increment `self.depth`, and search the root with an aspiration window around the previous score.

        Repeat with a wider window until the score is inside the window. Return False if the search was interrupted.
        """
        self.depth += 1
        delta = 2 * WIN
        if self.params.aspiration_window and self.depth >= ASPIRATION_DEPTH and abs(self.score) < WIN_IN_MAX_PLY:
            delta = self.params.aspiration_window
        alpha = max(self.score - delta, -WIN)
        beta = min(self.score + delta, WIN)
        while True:
            score = self._search_node(self.depth, alpha, beta)
            if self.stopped:
                self.depth -= 1
                return False
            if alpha < score < beta:
                self.score = score
                return True
            delta *= 2
            if score <= alpha:
                alpha = max(score - delta, -WIN)
            else:
                beta = min(score + delta, WIN)

    def _search_node(self, depth: int, alpha: int, beta: int) -> int:
        """Return the position's score at `depth`, or a fail-soft bound if it is outside `alpha` to `beta`."""
        ply = self.board.ply
        if self.search_limits.increment_node_count() and self.depth > 1:
            self.stopped = True
            return 0
        key = self.board.compute_key()
        self.keys[HISTORY_PLIES + ply] = key
        self.tt.prefetch_eval(key)
        if depth > 0:
            self.tt.prefetch_entry(key)
        if ply:
            score = self._get_terminal_score(ply)
            if score != ONGOING:
                return score
            # Mate-distance pruning: even the fastest win from this node cannot raise alpha.
            if alpha >= WIN - ply - 2:
                return WIN - ply - 2
        if depth <= 0 or ply >= LAST_PLY:
            return self._search_quiescence(depth, alpha, beta)

        is_null_window = beta - alpha == 1 and ply > 0
        tt_move = NO_MOVE if ply else self.best_move
        # Evaluate before the probe, to hide the latency of the prefetch.
        self.static_eval[ply] = self._evaluate_position()
        is_threatened = self.board.is_threatened()
        tt_entry = self.tt.probe_entry(key)
        score = adjust_win_score_by_ply(get_score(tt_entry), ply)
        if tt_move == NO_MOVE:
            tt_move = get_move(tt_entry)
        if (
            is_null_window
            and get_depth(tt_entry) >= depth
            and get_bound(tt_entry) & (BOUND_LOWER if score >= beta else BOUND_UPPER)
        ):
            return score

        # The score of a shallower search is a better estimate than the static evaluation.
        estimate = self.static_eval[ply]
        if abs(score) < WIN_IN_MAX_PLY and get_bound(tt_entry) & (BOUND_LOWER if score > estimate else BOUND_UPPER):
            estimate = score
        if is_threatened:
            if ply < 2 * self.depth:
                depth += self.params.threat_extension
        elif is_null_window and abs(beta) < WIN_IN_MAX_PLY:
            score = self._try_futility_pruning(depth, beta, estimate)
            if score == ONGOING:
                score = self._try_probcut(depth, beta, estimate)
            if score != ONGOING:
                return score
        return self._search_moves(depth, alpha, beta, tt_move, is_threatened)

    def _search_moves(self, depth: int, alpha: int, beta: int, tt_move: int, is_threatened: bool) -> int:
        """Search the moves at the current ply to `depth` by principal variation search, and return the best score.

        The first move gets the window `alpha` to `beta`, and the others get a null window first. `tt_move`, the
        transposition table's move, is searched first if it is legal. `is_threatened` is whether the opponent threatens
        to win in one move, which disables late-move pruning and reductions.
        """
        ply = self.board.ply
        first = ply * MAX_MOVES
        move_count = self.board.generate_moves()
        if not ply:
            move_count = self._remove_excluded_moves(move_count)
        # The TT move often causes a cutoff, so the other moves are ranked only after it has been searched.
        first_ranked = self.board.swap_move_to_front(tt_move, move_count)
        is_null_window = beta - alpha == 1
        improving = ply < 2 or self.static_eval[ply] > self.static_eval[ply - 2]
        # Late-move pruning, by move index and by policy gap.
        move_limit = MAX_MOVES
        max_policy_gap = WIN
        if self.params.lmp_base and ply and not is_threatened:
            move_limit = (self.params.lmp_base + depth * depth) * (2 + improving) >> 1
            if not is_null_window:
                move_limit += PV_EXTRA_MOVES
            elif self.params.policy_prune_margin:
                max_policy_gap = self.params.policy_prune_margin * (depth + POLICY_PRUNE_BASE_DEPTH)

        best_score = -WIN
        best_move = tt_move
        bound = BOUND_UPPER
        policy_gap = 0
        for index in range(move_count):
            if index >= move_limit and best_score > -WIN_IN_MAX_PLY:
                break
            if index == first_ranked:
                self.move_picker.rank_moves(
                    index, move_count, 0 < self.params.eval_sort_depth <= depth, self.static_eval[ply]
                )
            if index >= first_ranked:
                policy_gap = self.move_picker.pick_next_move(first + index, first + move_count)
            if policy_gap > max_policy_gap and best_score > -WIN_IN_MAX_PLY:
                break
            move = self.board.moves[first + index]
            reduction = 0
            if index >= self.params.lmr_first_move and depth >= REDUCTION_DEPTH and not is_threatened:
                reduction = self._get_late_move_reduction(depth, index, move, is_null_window - improving, policy_gap)

            self.move_picker.current_move[ply] = move
            self.cut_node[ply + 1] = index > 0 or (is_null_window and not self.cut_node[ply])
            self.board.do_move(move)
            new_depth = depth if move == PASS else depth - 1
            score = alpha + 1
            if index:
                score = -self._search_node(new_depth - reduction, -alpha - 1, -alpha)
                if score > alpha and reduction:
                    score = -self._search_node(new_depth, -alpha - 1, -alpha)
            if not index or (score > alpha and not is_null_window):
                score = -self._search_node(new_depth, -beta, -alpha)
            self.board.ply = ply
            if self.stopped:
                return 0

            best_score = max(best_score, score)
            if score > alpha:
                alpha = score
                best_move = move
                bound = BOUND_EXACT
                if not ply:
                    self.best_move = move
                if score >= beta:
                    bound = BOUND_LOWER
                    self.move_picker.update_history(index, depth)
                    break
        if ply or not self.excluded_count:
            self.tt.store_entry(
                self.keys[HISTORY_PLIES + ply],
                pack_entry(best_move, adjust_win_score_by_ply(best_score, -ply), depth, bound),
            )
        if not is_threatened:
            self._update_correction(best_score - self.static_eval[ply], bound, depth)
        return best_score

    def _update_correction(self, error: int, bound: int, depth: int) -> None:
        """Update the correction history, a table that estimates the error of the static evaluation.

        `error` is the score of a search to `depth` minus the static evaluation. `bound` specifies whether that score is
        a lower bound, an upper bound or exact. The update is skipped if `bound` leaves the sign of the true error
        unknown.
        """
        ply = self.board.ply
        if bound & (BOUND_LOWER if error > 0 else BOUND_UPPER):
            error = max(-self.params.correction_limit, min(error, self.params.correction_limit))
            side = ply + self.move_picker.root_side & 1
            self.correction_history.update_correction(self.board.own[ply], self.board.enemy[ply], side, error, depth)

    def _remove_excluded_moves(self, move_count: int) -> int:
        """Remove the moves in `self.excluded` from the root's `move_count` moves, and return how many remain."""
        for excluded_index in range(self.excluded_count):
            for index in range(move_count):
                if self.board.moves[index] == self.excluded[excluded_index]:
                    move_count -= 1
                    self.board.moves[index] = self.board.moves[move_count]
                    break
        return move_count

    def _get_late_move_reduction(self, depth: int, index: int, move: int, half_plies: int, policy_gap: int) -> int:
        """Return the number of plies by which to reduce the search of `move`, which is at `index` in the move order.

        The reduction grows with `depth`, with `index`, and with `policy_gap`, the amount by which the move's ordering
        score is below the best policy score at this node. `half_plies` is an extra reduction, in units of half a ply.
        """
        if not self.params.lmr_scale:
            return 0
        reduction = (
            LOG[depth] * LOG[index + 1] * self.params.lmr_scale + policy_gap * self.params.lmr_policy_weight >> 6
        )
        reduction += HALF_PLY * half_plies - (self.move_picker.get_history_score(move) >> HISTORY_SHIFT)
        reduction += self.params.lmr_cut_node * (1 if self.cut_node[self.board.ply] else -1) >> 1
        return max(0, min(reduction + ROUNDING >> 8, depth - 1))

    def _get_terminal_score(self, ply: int) -> int:
        """Return the score of the position at `ply` if it needs no search, and otherwise `ONGOING`.

        No search is needed if the game is over, the side to move can win in one move, or the position is a repetition.
        """
        result = self.board.get_result()
        if result != ONGOING:
            return adjust_win_score_by_ply(result, ply)
        repetitions = 0
        if self.params.detect_repetitions:
            index = HISTORY_PLIES + ply - 4
            while index >= self.first_key_index:
                repetitions += self.keys[index] == self.keys[HISTORY_PLIES + ply]
                index -= 2
        if repetitions < 2 and self.board.can_win_in_one_move():
            return WIN - ply - 1
        return 0 if repetitions else ONGOING

    def _try_futility_pruning(self, depth: int, beta: int, estimate: int) -> int:
        """Return the score `estimate` if it exceeds `beta` by the futility margin for `depth`, so that the node is
        pruned.

        Otherwise return `ONGOING`, which means that the node must be searched.
        """
        if self.params.futility_margin and depth <= FUTILITY_DEPTH:
            return estimate if estimate - self._scale_margin(self.params.futility_margin * depth) >= beta else ONGOING
        return ONGOING

    def _try_probcut(self, depth: int, beta: int, estimate: int) -> int:
        """Apply ProbCut pruning, which uses a shallow search to predict the result of a search to `depth`.

        If the estimated score `estimate` and the shallow search both indicate a fail-high, return `beta`. If both
        indicate a fail-low, return `beta - 1`. Otherwise return `ONGOING`, which means that the node needs a full
        search.
        """
        if self.params.probcut_margin and depth >= PROBCUT_DEPTH:
            # Equal depth parity makes the shallow search a better predictor of the deep one.
            shallow_depth = (depth >> 2) * 2 - (depth & 1)
            margin = self._scale_margin(
                self.params.probcut_margin + self.params.probcut_slope * (depth - PROBCUT_DEPTH)
            )
            if estimate >= beta and self._search_node(shallow_depth, beta + margin - 1, beta + margin) >= beta + margin:
                return beta
            if estimate < beta and self._search_node(shallow_depth, beta - margin - 1, beta - margin) < beta - margin:
                return beta - 1
        return ONGOING

    def _scale_margin(self, margin: int) -> int:
        """Return the pruning `margin` scaled by the number of pieces on the board, as in Multi-ProbCut."""
        piece_count = popcount(self.board.own[self.board.ply] | self.board.enemy[self.board.ply])
        return margin * max(1024 + self.params.margin_growth * (piece_count - HALF_FULL), 256) >> 10

    def _search_quiescence(self, depth: int, alpha: int, beta: int) -> int:
        """Return the quiescence search score: the better of the static evaluation and the scores of the tactical moves.

        If the opponent threatens to win in one move, all moves are searched and the static evaluation is not used.
        """
        ply = self.board.ply
        best_score = self._evaluate_position()
        if depth <= -self.params.qsearch_depth or ply >= LAST_PLY:
            return best_score
        targets = ALL
        if self.board.is_threatened():
            best_score = -WIN
        elif best_score >= beta:
            return best_score
        else:
            targets = self.board.get_tactical_targets()
        first = ply * MAX_MOVES
        for index in range(first, first + self.board.generate_moves_to(targets)):
            move = self.board.moves[index]
            if targets >> (move & 63) & 1:
                self.move_picker.current_move[ply] = move
                self.board.do_move(move)
                best_score = max(best_score, -self._search_node(depth - 1, -beta, -max(alpha, best_score)))
                self.board.ply = ply
                if best_score >= beta or self.stopped:
                    break
        return best_score

    def _evaluate_position(self) -> int:
        ply = self.board.ply
        score = self.cached_eval.evaluate_position(
            self.board.own[ply], self.board.enemy[ply], self.board.reserves[ply], ply
        )
        errors = self.correction_history.get_correction(
            self.board.own[ply], self.board.enemy[ply], ply + self.move_picker.root_side & 1
        )
        score += errors * self.params.correction_weight >> CORRECTION_SHIFT
        if self.noise:
            score -= self.noise
            score += scale_to_range(hash_pair(self.board.compute_key(), self.seed), 2 * self.noise + 1)
        return score


def adjust_win_score_by_ply(score: int, ply: int) -> int:
    """Convert a win or loss `score` that is relative to the node at `ply` into a score relative to the root.

    Such a score encodes the number of plies until the game ends. Other scores are returned unchanged. Pass a negative
    `ply` to convert in the opposite direction.
    """
    return score - ply if score > WIN_IN_MAX_PLY else score + ply if score < -WIN_IN_MAX_PLY else score


def scale_to_range(bits: Bits, limit: int) -> int:
    """Map the random 64-bit integer `bits` to an integer in `range(limit)`."""
    return (bits >> 32) * (ONE * limit) >> 32
