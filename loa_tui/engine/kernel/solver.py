"""Endgame solver for Reversi and Force Rollover.

The solver uses null-window alpha-beta searches, each of which returns a bound on the final disc difference. It uses
cheaper move ordering heuristics when fewer squares are empty.

The `confidence` level controls ProbCut pruning, and only `MAX_CONFIDENCE` gives an exact result. The caller solves a
position repeatedly with increasing `confidence`. Each run reuses the previous run's best move, score and transposition
table entries.
"""

from array import array

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython
from loa_tui.engine.kernel.board import Evaluation
from loa_tui.engine.kernel.eval_cache import CachedEvaluation
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.engine.kernel.transposition import TranspositionTable

if not cython.compiled:
    from loa_tui.engine.kernel.bits import (
        ALL,
        CORNERS,
        EMPTY,
        ONE,
        Bits,
        get_lsb_index,
        hash_pair,
        popcount,
    )
    from loa_tui.engine.kernel.constants import DISC, MAX_CONFIDENCE, MAX_MOVES, MAX_PLY, NO_MOVE, PASS
    from loa_tui.engine.kernel.flips import get_flips, get_legal_mask
    from loa_tui.engine.kernel.reversi import (
        get_final_score,
        get_move_flips,
        get_next_magic_disc_reserves,
        has_extra_flips,
    )
    from loa_tui.engine.kernel.solver_leaves import get_odd_quadrants, get_stability_bound, solve_leaf
    from loa_tui.engine.kernel.solver_ranks import compute_rank_beside_score, compute_rank_without_score
    from loa_tui.engine.kernel.tt_entry import get_bound, get_move, get_score, pack_entry

# Minimum empty squares for move sorting, the shared transposition table, enhanced transposition cutoffs, ProbCut
# (plus one per confidence level), ordering by evaluation, and splitting between threads.
MIN_SORT_EMPTIES = 8
MIN_TT_EMPTIES = 10
MIN_ETC_EMPTIES = 11
MIN_PROBCUT_EMPTIES = 10
MIN_EVAL_EMPTIES = 13
MIN_SPLIT_EMPTIES = 13
# Below MIN_TT_EMPTIES, each thread uses a direct-mapped table of this many entries, which fits in the L2 cache.
LOCAL_TABLE_SLOTS = 8192
# Magic discs enlarge the tree about as much as this many extra empty squares.
MAGIC_EXTRA_EMPTIES = 5
# The move-ordering search gains a ply per EMPTIES_PER_SORT_PLY above MIN_SHALLOW_EMPTIES.
EMPTIES_PER_SORT_PLY = 4
MIN_SHALLOW_EMPTIES = 16
MAX_SHALLOW_DEPTH = 6
# Moves more than SORT_WINDOW_DISCS below alpha are ranked equally. A node is expected to fail low if its evaluation is
# below alpha by its empty square count minus ALL_NODE_MARGIN.
SORT_WINDOW_DISCS = 10
ALL_NODE_MARGIN = 3
# ProbCut's base margin and its increase per confidence level, in hundredths of a disc.
MIN_MARGIN = 700
MARGIN_PER_CONFIDENCE = 400

# Weight of the move-ordering search's score in sixteenths, at depth 0 and at greater depths.
STATIC_SCORE_WEIGHT = 21
SEARCH_SCORE_WEIGHT = 28
# Extra move-ordering weight of each of the mover's discs while magic discs remain.
DISC_WEIGHT_WITH_MAGIC = 100
TT_MOVE_RANK = 1 << 20
# Sentinel ranks for a searched move, and for one that another thread is searching.
TRIED_RANK = -(1 << 30)
DEFERRED_RANK = -(1 << 29)
NO_SCORE = -65


def get_lower_bound(entry: Bits) -> int:
    return (get_score(entry) + 0x8000 & 255) - 64


def get_upper_bound(entry: Bits) -> int:
    return (get_score(entry) + 0x8000 >> 8) - 64


class Solver:
    """The exact endgame search of one thread.

    If `is_parallel` is true, several solvers share the transposition table `tt` and divide the search of one position.
    """

    def __init__(self, evaluation: Evaluation, tt: TranspositionTable, is_parallel: bool = False) -> None:
        self.evaluation = CachedEvaluation(evaluation, tt)
        self.tt = tt
        self.is_parallel = is_parallel
        self.search_limits = SearchLimits()
        self.moves = array("i", [0]) * (MAX_PLY * MAX_MOVES)
        self.ranks = array("i", [0]) * (MAX_PLY * MAX_MOVES)
        self.flips = array("Q", [0]) * (MAX_PLY * MAX_MOVES)
        self.local_table = array("Q", [0]) * (2 * LOCAL_TABLE_SLOTS)
        self.set_root(0, 0, 0, NO_MOVE, 0)

    def set_root(self, own: Bits, enemy: Bits, reserves: int, move: int, estimate: int) -> None:
        """Set the position to solve, the `move` to search first, and an `estimate` of the final disc difference.

        `own` and `enemy` are the bitboards of the side to move and the opponent, and `reserves` packs their magic disc
        counts.
        """
        self.own = own
        self.enemy = enemy
        self.reserves = reserves
        self.best_move = move
        self.score = max(-64, min(estimate & ~1, 64))

    def solve_root(self, confidence: int, search_limits: SearchLimits, lower: int = -66, upper: int = 64) -> bool:
        """Search the root position with the MTD(f) algorithm, and set `self.score` and `self.best_move`.

        `confidence` is the ProbCut level: a higher level prunes less. The search ends once the score is known to be at
        most `lower` or at least `upper`. Return False if `search_limits` interrupts the search. `self.best_move` is
        then still at least as good as the move passed to `set_root`.
        """
        self.search_limits = search_limits
        self.confidence = confidence
        self.min_probcut_empties = MIN_PROBCUT_EMPTIES + confidence
        with cython.nogil:
            estimate = max(lower, min(self.score, upper))
            while lower < upper:
                # Disc differences are even, so an odd alpha separates two adjacent scores.
                alpha = estimate + 1 if estimate == lower else estimate - 1
                estimate = self._solve_with_move_ordering(self.own, self.enemy, self.reserves, alpha, 0)
                if self.search_limits.should_stop:
                    return False
                if estimate > alpha:
                    lower = estimate
                else:
                    upper = estimate
                    # A selective search can return inconsistent bounds.
                    estimate = max(estimate, lower)
            self.score = estimate
        return True

    def _solve_node(self, own: Bits, enemy: Bits, reserves: int, alpha: int, ply: int) -> int:
        empty_count = 64 - popcount(own | enemy)
        if empty_count >= MIN_SORT_EMPTIES or (reserves and empty_count):
            return self._solve_with_move_ordering(own, enemy, reserves, alpha, ply)
        return solve_leaf(own, enemy, alpha)

    def _solve_with_move_ordering(self, own: Bits, enemy: Bits, reserves: int, alpha: int, ply: int) -> int:
        if self.search_limits.increment_node_count():
            return 0
        empty = ~(own | enemy) & ALL
        depth = popcount(empty) + (MAGIC_EXTRA_EMPTIES if reserves else 0)
        key = self._compute_key(own, enemy, reserves)
        if depth >= MIN_TT_EMPTIES:
            self.tt.prefetch_entry(key)
        if depth >= MIN_EVAL_EMPTIES:
            self.evaluation.prefetch_position(own, enemy, reserves)
        # Stability cutoff. It is invalid while a magic disc can flip stable discs.
        if ply and not reserves:
            best_score = get_stability_bound(own, enemy, alpha)
            if best_score <= alpha:
                return best_score

        squares = get_legal_mask(own, enemy)
        if not squares:
            if not get_legal_mask(enemy, own):
                return get_final_score(own, enemy)
            if not ply:
                self.best_move = PASS
            return -self._solve_node(enemy, own, get_next_magic_disc_reserves(reserves, PASS), -alpha - 1, ply + 1)

        first = ply * MAX_MOVES
        tt_entry = self._probe_entry(key, depth)
        best_score = self._get_tt_cutoff(tt_entry, alpha) if ply else NO_SCORE
        if (
            best_score == NO_SCORE
            and ply
            and self.confidence < MAX_CONFIDENCE
            and popcount(empty) >= self.min_probcut_empties
        ):
            best_score = self._try_probcut(own, enemy, reserves, alpha, ply)
        if best_score != NO_SCORE:
            return best_score
        end = self._generate_moves(own, enemy, reserves, squares, first)
        if ply and depth >= MIN_ETC_EMPTIES:
            best_score = self._try_transposition_cutoff(own, enemy, reserves, first, end, alpha)
            if best_score > alpha:
                return best_score
        return self._search_moves(
            own, enemy, reserves, alpha, ply, end, key, get_move(tt_entry) if ply else self.best_move
        )

    def _search_moves(
        self, own: Bits, enemy: Bits, reserves: int, alpha: int, ply: int, end: int, key: Bits, best_move: int
    ) -> int:
        """Search the moves `self.moves[ply * MAX_MOVES:end]` with a null window at `alpha`, and return the best score.

        `best_move` is searched before the other moves are sorted, because it often causes a cutoff. The result is
        stored in the transposition table under the position hash `key`.
        """
        first = ply * MAX_MOVES
        depth = 64 - popcount(own | enemy) + (MAGIC_EXTRA_EMPTIES if reserves else 0)
        is_split = self.is_parallel and depth >= MIN_SPLIT_EMPTIES
        is_ranked = end == first + 1
        has_tt_move = False
        for index in range(first, end):
            self.ranks[index] = TT_MOVE_RANK if self.moves[index] == best_move else 0
            has_tt_move |= self.moves[index] == best_move
        best_score = NO_SCORE
        tried_count = 0
        while tried_count < end - first:
            if not is_ranked and (tried_count or not has_tt_move):
                self._rank_moves(own, enemy, reserves, ply, end, alpha, depth)
                is_ranked = True
            best_index = first
            best_rank = self.ranks[first]
            # The multiplication avoids an unpredictable branch.
            for index in range(first + 1, end):
                best_index += (index - best_index) * (self.ranks[index] > best_rank)
                best_rank = max(best_rank, self.ranks[index])
            move = self.moves[best_index]
            new_own = own | self.flips[best_index]
            child_key = EMPTY
            if is_split and tried_count:
                # ABDADA: all threads search the first move, and then defer moves that another thread is searching.
                score = self._get_tt_cutoff(self.tt.probe_entry(key), alpha) if ply else NO_SCORE
                if score != NO_SCORE:
                    return score
                child_key = self._compute_key(enemy & ~new_own, new_own, get_next_magic_disc_reserves(reserves, move))
                if self.ranks[best_index] != DEFERRED_RANK and self.tt.is_being_searched(child_key):
                    self.ranks[best_index] = DEFERRED_RANK
                    continue
                self.tt.set_being_searched(child_key, True)
            self.ranks[best_index] = TRIED_RANK
            tried_count += 1
            score = -self._solve_node(
                enemy & ~new_own, new_own, get_next_magic_disc_reserves(reserves, move), -alpha - 1, ply + 1
            )
            if child_key:
                self.tt.set_being_searched(child_key, False)
            if self.search_limits.should_stop:
                return 0
            best_score = max(best_score, score)
            if score > alpha:
                best_move = move
                if not ply:
                    self.best_move = move
                break
        self._store_result(key, best_move, best_score, alpha, 64 - popcount(own | enemy), depth)
        return best_score

    def _compute_key(self, own: Bits, enemy: Bits, reserves: int) -> Bits:
        """Return the position's hash key for the transposition table.

        It differs from `Board.compute_key`, because the heuristic search stores entries of another format in the same
        table.
        """
        return hash_pair(own, enemy) ^ ONE * (reserves + 16) << 40

    def _get_tt_cutoff(self, entry: Bits, alpha: int) -> int:
        """Return the lower bound in `entry` if it exceeds `alpha`, or its upper bound if that is at most `alpha`.

        Return `NO_SCORE` if neither holds, or if `entry` was stored at a lower confidence level than the current one.
        """
        if entry and get_bound(entry) >= self.confidence:
            if get_lower_bound(entry) > alpha:
                return get_lower_bound(entry)
            if get_upper_bound(entry) <= alpha:
                return get_upper_bound(entry)
        return NO_SCORE

    def _store_result(self, key: Bits, move: int, score: int, alpha: int, empty_count: int, depth: int) -> None:
        """Store the best `move` and its `score` in the transposition table under the position hash `key`.

        `score` is a lower bound if it exceeds `alpha`, and otherwise an upper bound. `depth` selects the table, and is
        the entry's replacement priority. `empty_count` is the number of empty squares. Below `min_probcut_empties` no
        ProbCut pruning occurs, so the entry is stored with `MAX_CONFIDENCE`. If an existing entry has the same
        confidence level and its score range overlaps the new range, the intersection of the two ranges is stored.
        """
        confidence = self.confidence if empty_count >= self.min_probcut_empties else MAX_CONFIDENCE
        entry = self._probe_entry(key, depth)
        lower = score if score > alpha else -64
        upper = 64 if score > alpha else score
        if (
            entry
            and get_bound(entry) == confidence
            and get_lower_bound(entry) <= upper
            and get_upper_bound(entry) >= lower
        ):
            lower = max(lower, get_lower_bound(entry))
            upper = min(upper, get_upper_bound(entry))
        entry = pack_entry(move, (lower + 64 | upper + 64 << 8) - 0x8000, depth, confidence)
        if depth >= MIN_TT_EMPTIES:
            self.tt.store_entry(key, entry)
        else:
            slot = 2 * (key & LOCAL_TABLE_SLOTS - 1)
            self.local_table[slot] = key
            self.local_table[slot + 1] = entry

    def _probe_entry(self, key: Bits, depth: int) -> Bits:
        """Return the entry for the position hash `key` from the table that `depth` selects, or `EMPTY` on a miss."""
        if depth >= MIN_TT_EMPTIES:
            return self.tt.probe_entry(key)
        slot = 2 * (key & LOCAL_TABLE_SLOTS - 1)
        return self.local_table[slot + 1] if self.local_table[slot] == key else EMPTY

    def _try_probcut(self, own: Bits, enemy: Bits, reserves: int, alpha: int, ply: int) -> int:
        """Apply ProbCut pruning: skip the full search if the heuristic evaluation of the position is far from `alpha`.

        Return a lower bound just above `alpha` if the evaluation is much higher, or an upper bound just below `alpha`
        if it is much lower. Return `NO_SCORE` if the position needs a full search.
        """
        margin = MIN_MARGIN + MARGIN_PER_CONFIDENCE * self.confidence
        threshold = (alpha | 1) * DISC
        static_eval = self.evaluation.evaluate_position(own, enemy, reserves, ply)
        # The verification depth is even, and increases with the number of empty squares.
        depth = 2 * (max(64 - popcount(own | enemy) - self.min_probcut_empties, 0) // 6)
        if static_eval >= threshold + (margin >> 1 if depth else margin):
            high = threshold + margin
            if not depth or self._run_shallow_search(own, enemy, reserves, depth, high - 1, high, ply) >= high:
                return (alpha | 1) + 1
        elif static_eval <= threshold - (margin >> 1 if depth else margin):
            low = threshold - margin
            if not depth or self._run_shallow_search(own, enemy, reserves, depth, low, low + 1, ply) <= low:
                return (alpha | 1) - 1
        return NO_SCORE

    def _generate_moves(self, own: Bits, enemy: Bits, reserves: int, squares: Bits, end: int) -> int:
        """Append a move for each square in the bitboard `squares` to `self.moves`, starting at index `end`.

        `own` and `enemy` are the bitboards of the side to move and the opponent. Each move's bitboard of changed
        squares is written to `self.flips`. `reserves` packs both sides' magic disc counts. If the side to move has a
        magic disc, the moves in which that disc flips extra discs are appended too. Return the index after the last
        move.
        """
        while squares:
            square = get_lsb_index(squares)
            self.moves[end] = square
            self.flips[end] = get_flips(square, own, enemy) | ONE << square
            end += 1
            for magic in range(1, 3 if reserves & 3 else 1):
                if has_extra_flips(magic * 64 + square, own, enemy):
                    self.moves[end] = magic * 64 + square
                    self.flips[end] = get_move_flips(magic * 64 + square, own, enemy) | ONE << square
                    end += 1
            squares &= squares - 1
        return end

    def _try_transposition_cutoff(self, own: Bits, enemy: Bits, reserves: int, first: int, end: int, alpha: int) -> int:
        """Return a lower bound above `alpha` if the transposition table proves one for a move in `moves[first:end]`.

        Otherwise return `alpha`. This technique is known as enhanced transposition cutoff.
        """
        for index in range(first, end):
            new_own = own | self.flips[index]
            self.tt.prefetch_entry(
                self._compute_key(enemy & ~new_own, new_own, get_next_magic_disc_reserves(reserves, self.moves[index]))
            )
        for index in range(first, end):
            new_own = own | self.flips[index]
            entry = self.tt.probe_entry(
                self._compute_key(enemy & ~new_own, new_own, get_next_magic_disc_reserves(reserves, self.moves[index]))
            )
            if entry and get_bound(entry) >= self.confidence and -get_upper_bound(entry) > alpha:
                return -get_upper_bound(entry)
        return alpha

    def _rank_moves(
        self, own: Bits, enemy: Bits, reserves: int, ply: int, end: int, alpha: int, effective_empties: int
    ) -> None:
        """Compute a move ordering score for each move at `ply`, and write the scores to `self.ranks`.

        The moves are `self.moves[ply * MAX_MOVES:end]`. A move scores higher if it leaves the opponent fewer legal
        moves.

        `effective_empties` is the number of empty squares, plus `MAGIC_EXTRA_EMPTIES` if any magic disc is unplayed. If
        that number is at least `MIN_EVAL_EMPTIES`, a shallow search also contributes to each score. The shallow search
        is skipped if the static evaluation is far below `alpha`.
        """
        empty = ~(own | enemy) & ALL
        odd = get_odd_quadrants(empty) & empty
        depth = min(max(popcount(empty) - MIN_SHALLOW_EMPTIES, 0) // EMPTIES_PER_SORT_PLY, MAX_SHALLOW_DEPTH)
        score_weight = SEARCH_SCORE_WEIGHT if depth else STATIC_SCORE_WEIGHT
        use_eval = effective_empties >= MIN_EVAL_EMPTIES
        if use_eval:
            for index in range(ply * MAX_MOVES, end):
                new_own = own | self.flips[index]
                next_reserves = get_next_magic_disc_reserves(reserves, self.moves[index])
                self.evaluation.prefetch_position(enemy & ~new_own, new_own, next_reserves)
        # At an expected fail-low node every move is searched, so ordering by evaluation is wasted.
        if (
            use_eval
            and self.evaluation.evaluate_position(own, enemy, reserves, ply)
            < (alpha - effective_empties + ALL_NODE_MARGIN) * DISC
        ):
            use_eval = False
        for index in range(ply * MAX_MOVES, end):
            if self.ranks[index] == TRIED_RANK:
                continue
            new_own = own | self.flips[index]
            new_enemy = enemy & ~new_own
            if use_eval:
                next_reserves = get_next_magic_disc_reserves(reserves, self.moves[index])
                score = -self._run_shallow_search(
                    new_enemy, new_own, next_reserves, depth, -64 * DISC, (SORT_WINDOW_DISCS - alpha) * DISC, ply + 1
                )
                rank = compute_rank_beside_score(new_own, new_enemy) + (score * score_weight >> 4)
            else:
                rank = compute_rank_without_score(new_own, new_enemy, odd)
            if reserves:
                rank += DISC_WEIGHT_WITH_MAGIC * popcount(new_own)
            self.ranks[index] = rank

    def _run_shallow_search(
        self, own: Bits, enemy: Bits, reserves: int, depth: int, alpha: int, beta: int, ply: int
    ) -> int:
        """Return the score of an alpha-beta search to `depth` that tries corners first and plays no magic discs."""
        if self.search_limits.increment_node_count():
            return 0
        best_score = self.evaluation.evaluate_position(own, enemy, reserves, ply)
        squares = get_legal_mask(own, enemy) if depth and ply < MAX_PLY - 1 else EMPTY
        if squares:
            best_score = -64 * DISC
        while squares and best_score < beta:
            square = get_lsb_index(squares & CORNERS if squares & CORNERS else squares)
            new_own = own | get_flips(square, own, enemy) | ONE << square
            next_reserves = get_next_magic_disc_reserves(reserves, 0)
            best_score = max(
                best_score,
                -self._run_shallow_search(
                    enemy & ~new_own, new_own, next_reserves, depth - 1, -beta, -max(alpha, best_score), ply + 1
                ),
            )
            squares ^= ONE << square
        return best_score
