"""The teacher's optimizer steps, on a mix of its self-play and the engine's games."""

import copy
from collections.abc import Callable

import torch

from tools.train.loa.kernels import DEVICE, HAS_GPU, TRAINING_DTYPE, capture_graph, create_zeros
from tools.train.loa.losses import compute_policy_loss, compute_value_losses
from tools.train.loa.muon import Muon
from tools.train.loa.samples import EngineGames, Samples, SelfPlay
from tools.train.loa.teacher import Evaluator, Teacher, encode_planes

# Optimizer steps per step of self-play.
UPDATES_PER_STEP = 10
# The fraction of each batch that comes from the engine's games. Self-play alone gave weaker students.
ENGINE_BATCH_FRACTION = 0.3
# While the engine has few games, a step samples at most this fraction of their positions.
MAX_ENGINE_DATA_FRACTION = 1 / 128
VALUE_LOSS_WEIGHT = 4
ADAM_RATE_FACTOR = 1 / 6
# Steps of self-play before the first update, and steps of learning-rate warm-up after it.
PREFILL_STEPS = 40
WARMUP_STEPS = 20
# The minimum weight of the current teacher in each update of the moving average.
MIN_AVERAGE_WEIGHT = 0.06


class TeacherTrainer:
    """Alternates self-play with updates of `teacher`. Self-play uses `average`, a moving average of its weights.

    Self-play runs `game_count` parallel games at `simulation_count` simulations a move. Each update uses `batch_size`
    samples, from those games and from `engine_games`.
    """

    def __init__(
        self, teacher: Teacher, engine_games: EngineGames, game_count: int, simulation_count: int, batch_size: int
    ) -> None:
        self.teacher, self.average = teacher, copy.deepcopy(teacher)
        self.engine_games, self.batch_size = engine_games, batch_size
        self.mean_losses = create_zeros(2)
        """Moving averages of the value and policy losses."""
        self._evaluator = Evaluator(self.average)
        self.self_play = SelfPlay(self._evaluator, engine_games.sample_starts(game_count), simulation_count)
        for _ in range(PREFILL_STEPS):
            self._play_step()

        self._muon_rate, self._adam_rate = create_zeros(), create_zeros()
        self._muon = Muon([layer.weight for layer in teacher.convolutions[1:]], self._muon_rate)
        other_weights = [teacher.convolutions[0].weight, *teacher.norms.parameters(), *teacher.heads.parameters()]
        self._adam = torch.optim.AdamW(
            other_weights, self._adam_rate, (0.9, 0.98), weight_decay=0.02, fused=HAS_GPU, capturable=HAS_GPU
        )
        self._batch = self.self_play.sample_batch(batch_size)
        self._run_update: Callable[[], None] = capture_graph(self._update_weights)

    def run_step(self, learning_rate: float) -> None:
        """Play one ply of every game, and then update the weights at `learning_rate`."""
        self._play_step()
        trained_steps = self.self_play.step_count - PREFILL_STEPS
        learning_rate *= min(1, trained_steps / WARMUP_STEPS)
        self._muon_rate.fill_(learning_rate)
        self._adam_rate.fill_(learning_rate * ADAM_RATE_FACTOR)
        samples = self._sample_mixture(UPDATES_PER_STEP * self.batch_size)
        for update_index in range(UPDATES_PER_STEP):
            for destination, column in zip(self._batch, samples, strict=True):
                destination.copy_(column[update_index::UPDATES_PER_STEP])
            self._run_update()

        average_state, current_state = (
            [values for values in network.state_dict().values() if values.is_floating_point()]
            for network in (self.average, self.teacher)
        )
        weight = max(MIN_AVERAGE_WEIGHT, WARMUP_STEPS / (WARMUP_STEPS + trained_steps))
        torch._foreach_lerp_(average_state, current_state, weight)
        self._evaluator.copy_weights(self.average)

    def _play_step(self) -> None:
        self.self_play.play_step(self.engine_games.sample_starts(self.self_play.game_count))

    def _sample_mixture(self, count: int) -> Samples:
        engine_count = (
            int(min(ENGINE_BATCH_FRACTION * count, MAX_ENGINE_DATA_FRACTION * len(self.engine_games.positions))) + 1
        )
        parts = self.engine_games.sample_batch(engine_count), self.self_play.sample_batch(count - engine_count)
        return Samples(*map(torch.cat, zip(*parts, strict=True)))

    def _update_weights(self) -> None:
        positions, moves, policy, returns = self._batch
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=HAS_GPU):
            log_odds, logits = self.teacher(encode_planes(positions, TRAINING_DTYPE))
        value_loss = compute_value_losses(log_odds, returns).mean()
        policy_loss = compute_policy_loss(logits.gather(1, moves.long().clamp(min=0)), moves, policy)
        (VALUE_LOSS_WEIGHT * value_loss + policy_loss).backward()
        self._muon.step()
        self._adam.step()
        self.teacher.zero_grad()
        self.mean_losses.lerp_(torch.stack([value_loss, policy_loss]).detach(), 0.01)
