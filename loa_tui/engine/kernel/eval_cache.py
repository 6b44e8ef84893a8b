"""Cache of static evaluations."""

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython
from loa_tui.engine.kernel import lookup_tables
from loa_tui.engine.kernel.board import Evaluation
from loa_tui.engine.kernel.transposition import TranspositionTable

if not cython.compiled:
    from loa_tui.engine.kernel.bits import ONE, Bits, hash_pair
    from loa_tui.engine.kernel.constants import MAX_PLY


def compute_key(own: Bits, enemy: Bits, reserves: int) -> Bits:
    return hash_pair(own, enemy) ^ ONE * reserves << 40


class CachedEvaluation:
    """One search thread's evaluation function, whose scores are cached in the shared transposition table `tt`.

    A cached score always equals the score that would be computed without the cache.
    """

    def __init__(self, evaluation: Evaluation, tt: TranspositionTable) -> None:
        self.evaluation = evaluation
        self.tt = tt
        # The last cache hit at each ply. Its accumulator is updated lazily, when a child misses the cache.
        self.own = lookup_tables.build_filled_list(MAX_PLY, 0)
        self.enemy = lookup_tables.build_filled_list(MAX_PLY, 0)

    def prefetch_position(self, own: Bits, enemy: Bits, reserves: int) -> None:
        """Prefetch the cache entry that `evaluate_position` reads for this position."""
        self.tt.prefetch_eval(compute_key(own, enemy, reserves))

    def evaluate_position(self, own: Bits, enemy: Bits, reserves: int, ply: int) -> int:
        key = compute_key(own, enemy, reserves)
        cached = self.tt.probe_eval(key)
        if cached:
            self.own[ply] = own
            self.enemy[ply] = enemy
            return cached - 0x8000
        if ply and self.own[ply - 1]:
            self.evaluation.update_accumulator(self.own[ply - 1], self.enemy[ply - 1], ply - 1)
            self.own[ply - 1] = 0
        self.own[ply] = 0
        score = self.evaluation.evaluate_position(own, enemy, reserves, ply)
        self.tt.store_eval(key, score + 0x8000)
        return score
