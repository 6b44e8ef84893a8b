"""Sampling of the positions that a search evaluates, as training data."""

from array import array

from loa_tui.engine.kernel.board import Evaluation

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython

if not cython.compiled:
    from loa_tui.engine.kernel.bits import Bits


class SamplingEvaluation(Evaluation):
    """Wrapper of `evaluation` that records one position in `interval`, and holds at most `capacity` of them."""

    def __init__(self, evaluation: Evaluation, interval: int, capacity: int) -> None:
        self.evaluation = evaluation
        self.interval = interval
        self.countdown = interval
        self.capacity = capacity
        self.bitboards = array("Q", [0]) * (2 * capacity)
        self.sample_count = 0

    def pop_samples(self) -> bytes:
        """Return and clear the recorded positions, as native 64-bit words: the mover's pieces, then the enemy's."""
        samples = bytes(memoryview(self.bitboards)[: 2 * self.sample_count])
        self.sample_count = 0
        return samples

    def evaluate_position(self, own: Bits, enemy: Bits, reserves: int, ply: int) -> int:
        self.countdown -= 1
        if self.countdown <= 0 and self.sample_count < self.capacity:
            self.countdown = self.interval
            self.bitboards[2 * self.sample_count] = own
            self.bitboards[2 * self.sample_count + 1] = enemy
            self.sample_count += 1
        return self.evaluation.evaluate_position(own, enemy, reserves, ply)

    def update_accumulator(self, own: Bits, enemy: Bits, ply: int) -> None:
        self.evaluation.update_accumulator(own, enemy, ply)

    def prepare_policy(self, own: Bits, enemy: Bits) -> None:
        self.evaluation.prepare_policy(own, enemy)

    def get_policy_score(self, move: int) -> int:
        return self.evaluation.get_policy_score(move)
