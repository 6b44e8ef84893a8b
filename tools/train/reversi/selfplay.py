"""Generates training data by playing the engine's search kernel against itself.

Arguments: WEIGHTS STEM GAME NODES SEED GAMES. It plays GAMES games of the variant GAME with the weights file WEIGHTS,
at about NODES nodes a move and with the random seed SEED, and writes their `SAMPLE_DTYPE` records to STEM.npy.
"""

import random
import sys
from pathlib import Path

import numpy as np

from loa_tui.engine import weights
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.kernel.constants import DISC, MAX_CONFIDENCE, NO_MOVE, WIN_IN_MAX_PLY
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.engine.kernel.search import Search
from loa_tui.engine.kernel.search_params import SearchParams
from loa_tui.engine.kernel.solver import Solver
from loa_tui.engine.kernel.transposition import TranspositionTable
from loa_tui.rules import VARIANTS
from tools.engine.openings import generate_opening

# The field names are part of the file format that ../teacher.py shares with other commits. `worth` is the label.
SAMPLE_DTYPE = np.dtype([("own", "<u8"), ("enemy", "<u8"), ("reserves", "u1"), ("worth", "<f4")])
MAX_GAME_PLIES = 150
# Positions with at most this many empty squares are solved exactly.
SOLVE_EMPTIES = 13
SOLVE_EMPTIES_WITH_MAGIC = 8
RANDOM_MOVE_RATE = 0.03
# Close positions matter most, so a side that leads by this many discs plays more random moves.
CLEAR_LEAD = 12
RANDOM_MOVE_RATE_WHEN_AHEAD = 0.4
# TD(lambda): the weight in a label of the next position's label, as opposed to this position's search score.
TD_LAMBDA = 0.75


class SelfPlay:
    """Self-play of the variant `game` with the weights in `weights_path`, at about `nodes` nodes a move."""

    def __init__(self, game: str, weights_path: Path, nodes: int, seed: int) -> None:
        self.variant, self.nodes, self.rng = VARIANTS[game], nodes, random.Random(seed)
        start = self.variant.create_position()
        self.adapter = get_adapter(start)
        evaluation = self.adapter.build_evaluation(weights.read_weights(weights_path))
        self.board, tt = self.adapter.build_board(start), TranspositionTable(1024)
        self.search = Search(self.board, evaluation, tt, SearchParams(**self.adapter.search_params))
        self.solver = Solver(evaluation, tt)

    def search_move(self, previous_keys: list[int], estimate: int) -> tuple[int, int, bool]:
        """Search the current position, and return the best move, its score, and whether the score is exact.

        `previous_keys` holds the hashes of the game's earlier positions, for repetition detection. `estimate` is the
        endgame solver's initial guess of the score.
        """
        board, search = self.board, self.search
        own, enemy, reserves = board.get_root_position()
        if 64 - (own | enemy).bit_count() <= (SOLVE_EMPTIES_WITH_MAGIC if reserves else SOLVE_EMPTIES):
            self.solver.set_root(own, enemy, reserves, NO_MOVE, estimate // DISC)
            self.solver.solve_root(MAX_CONFIDENCE, SearchLimits())
            return self.solver.best_move, self.solver.score * DISC, True
        search_limits = SearchLimits(nodes=3 * self.nodes)
        search.tt.increment_generation()
        search.start_search(search_limits, previous_keys[-8:], len(previous_keys) & 1, 0, 0)
        while (
            search.search_next_depth()
            and search_limits.nodes < 0.7 * self.nodes
            and abs(search.score) < WIN_IN_MAX_PLY
            and search.depth < 30
        ):
            pass
        return search.best_move, search.score, abs(search.score) > WIN_IN_MAX_PLY

    def play_game(self) -> list[tuple[int, int, int, float]]:
        """Play one game, and return the `SAMPLE_DTYPE` fields of each position, from the last to the first.

        The label is the expected final disc difference for the side to move.
        """
        board, rng = self.board, self.rng
        self.adapter.set_position(board, generate_opening(self.variant, rng, held_out=False).position)
        for _ in range(rng.choice((0, 0, 1, 2, 3, 5, 8))):
            if moves := board.list_legal_moves():
                board.advance_root(rng.choice(moves))
        steps: list[tuple[int, int, int, float, bool, bool]] = []
        previous_keys: list[int] = []
        score = 0
        while (
            len(steps) < MAX_GAME_PLIES
            and previous_keys.count(key := board.get_root_key()) < 2
            and (moves := board.list_legal_moves())
        ):
            own, enemy, reserves = board.get_root_position()
            move, score, exact = self.search_move(previous_keys, -score)
            is_ahead = not exact and score / DISC > CLEAR_LEAD
            is_random = rng.random() < (RANDOM_MOVE_RATE_WHEN_AHEAD if is_ahead else RANDOM_MOVE_RATE)
            steps.append((own, enemy, reserves, score / DISC, exact, is_random))
            previous_keys.append(key)
            board.advance_root(rng.choice(moves) if is_random else move)

        samples, label = [], 0.0
        for own, enemy, reserves, search_label, exact, is_random in reversed(steps):
            td_lambda = 0 if exact or is_random else TD_LAMBDA
            label = (1 - td_lambda) * search_label - td_lambda * label
            samples.append((own, enemy, reserves, label))
        return samples


def main(teacher: str, stem: str, game: str, nodes: str, seed: str, games: str) -> None:
    player = SelfPlay(game, Path(teacher), int(nodes), int(seed))
    samples = np.array([sample for _ in range(int(games)) for sample in player.play_game()], SAMPLE_DTYPE)
    # The samples file marks the job as complete, so it is written last and atomically.
    np.save(f"{stem}.part.npy", samples)
    Path(f"{stem}.part.npy").replace(f"{stem}.npy")


if __name__ == "__main__":
    main(*sys.argv[1:])
