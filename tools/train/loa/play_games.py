"""Stage 1, on the CPUs: plays the engine against itself, and saves the games and a sample of the searched positions."""

import math
import os
import random
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from loa_tui.engine import weights
from loa_tui.engine.adapters import ADAPTERS
from loa_tui.engine.kernel.constants import WIN_IN_MAX_PLY
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.engine.kernel.loa import LoaBoard
from loa_tui.engine.kernel.sampling import SamplingEvaluation
from loa_tui.engine.kernel.search import Search
from loa_tui.engine.kernel.search_params import SearchParams
from loa_tui.engine.kernel.transposition import TranspositionTable
from loa_tui.engine.random_openings import play_random_moves
from loa_tui.rules import VARIANTS, Position
from tools.engine.openings import generate_opening
from tools.train.loa.files import GAME_RECORD, build_parser, create_data_path
from tools.train.loa.returns import DISCOUNT, TD_LAMBDA
from tools.train.loa.schedule import iter_progress

ADAPTER = ADAPTERS["loa"]
# Each game draws one variant, and one probability of a random move.
VARIANT_KEYS = ("loa", "loa", "loa", "scrambled")
RANDOM_MOVE_RATES = (0, 0, 0.03, 0.08, 0.2)
MAX_START_PLIES = 6
MAX_GAME_PLIES = 100
MAX_DEPTH = 30
HASH_KILOBYTES = 256
# The value of a proven win, which is typically a few discounted plies away.
MAX_VALUE = 0.98
# One in this many evaluated positions is saved.
SAMPLE_INTERVAL = 61


def generate_start(rng: random.Random) -> Position:
    """Return a position after up to `MAX_START_PLIES` random plies, which is not from a held-out opening."""
    opening = generate_opening(VARIANTS[rng.choice(VARIANT_KEYS)], rng, held_out=False)
    return rng.choice(play_random_moves(opening, MAX_START_PLIES - len(opening.moves), rng).positions)


class EngineSelfPlay:
    """Games of the engine against itself with the bundled weights, at `node_limit` nodes a move.

    `rng` selects the openings and the random moves. `sampler` collects a sample of the positions that the searches
    evaluate.
    """

    def __init__(self, node_limit: int, rng: random.Random) -> None:
        self.node_limit, self.rng = node_limit, rng
        evaluation = ADAPTER.build_evaluation(weights.load_bundled_weights("loa"))
        self.sampler = SamplingEvaluation(evaluation, SAMPLE_INTERVAL, MAX_GAME_PLIES * node_limit // SAMPLE_INTERVAL)
        self.search = Search(
            LoaBoard(False), self.sampler, TranspositionTable(HASH_KILOBYTES), SearchParams(**ADAPTER.search_params)
        )

    def _search_root(self, previous_keys: list[int]) -> tuple[int, int]:
        """Return the best move and its score. `previous_keys` has the hashes of the game's earlier positions."""
        search = self.search
        search.tt.increment_generation()
        search.start_search(SearchLimits(self.node_limit), previous_keys, len(previous_keys) % 2, 0, 0)
        while search.search_next_depth() and search.depth < MAX_DEPTH and abs(search.score) < WIN_IN_MAX_PLY:
            pass
        return search.best_move, search.score

    def play_game(self) -> bytes:
        """Play until a search proves the result, and return a `GAME_RECORD` for each ply."""
        board, random_move_rate = self.search.board, self.rng.choice(RANDOM_MOVE_RATES)
        ADAPTER.set_position(board, generate_start(self.rng))
        plies: list[tuple[int, int, float, int, bool]] = []
        previous_keys: list[int] = []
        score = 0
        while len(plies) < MAX_GAME_PLIES and abs(score) < WIN_IN_MAX_PLY and (moves := board.list_legal_moves()):
            best_move, score = self._search_root(previous_keys)
            move = self.rng.choice(moves) if self.rng.random() < random_move_rate else best_move
            value = max(-MAX_VALUE, min(math.tanh(score / ADAPTER.score_scale / 2), MAX_VALUE))
            own, enemy, _ = board.get_root_position()
            plies.append((own, enemy, value, best_move, move == best_move))
            previous_keys.append(board.get_root_key())
            board.advance_root(move)

        records: list[bytes] = []
        td_return = 0.0
        for ply, (own, enemy, value, best_move, was_played) in reversed(list(enumerate(plies))):
            # The rest of the game says nothing about a best move that was not played.
            td_lambda = TD_LAMBDA if was_played and records else 0
            td_return = (1 - td_lambda) * value - td_lambda * DISCOUNT * td_return
            records.append(GAME_RECORD.pack(own, enemy, td_return, best_move, ply))
        return b"".join(reversed(records))


def run_job(output_directory: Path, node_limit: int, seconds: float, name: str) -> None:
    """Play games at `node_limit` nodes a move for `seconds`, and write them and their sampled positions.

    `name` is the stem of both files in `output_directory`, and is also the random seed.
    """
    self_play = EngineSelfPlay(node_limit, random.Random(name))
    with (
        create_data_path(output_directory / "games", name).open("wb", buffering=0) as games_file,
        create_data_path(output_directory / "positions", name).open("wb") as positions_file,
    ):
        for _ in iter_progress(seconds):
            games_file.write(self_play.play_game())
            positions_file.write(self_play.sampler.pop_samples())


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=900, help="duration in seconds")
    parser.add_argument("--nodes", type=int, default=3000, help="node limit per move")
    parser.add_argument("--jobs", type=int, default=os.process_cpu_count(), help="parallel games")
    args = parser.parse_args()
    names = [f"engine-{args.seed}-{job}" for job in range(args.jobs)]
    with ProcessPoolExecutor(args.jobs) as pool:
        list(pool.map(partial(run_job, args.output_directory, args.nodes, args.seconds), names))


if __name__ == "__main__":
    main()
