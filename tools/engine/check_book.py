"""Measure how far real games follow the opening book, and the book's effect on Expert's strength.

The reach is the share of other people's games whose position at a given ply is in the book. It is skipped if those
games are absent, and the exit status is 1 if it is below its target.

The match is between two Expert-level engines, and its score is for the one that uses the book. Each game starts with
random moves for variety, and each opening is played twice with colours swapped.

To reduce the run time, full-strength searches are cached, and are used only until the book has no further move. Both
engines play the rest of each game with a low node limit.
"""

import argparse
import random
import sys
from typing import NamedTuple

from tqdm import tqdm

from loa_tui import records
from loa_tui.engine import move_selection
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.book import choose_book_line, list_book_moves
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.engine.opening_variety import is_varied_ply
from loa_tui.records import RecordError
from loa_tui.rules import VARIANTS, History, Move, Side, Variant
from loa_tui.rules.symmetry import CanonicalPosition, compute_canonical_position
from tools.engine.match import MAX_GAME_PLIES, MatchResult, report_check_result
from tools.engine.players import SHARED_DIRECTORY

# Approximate nodes per move for Expert on one thread in Lines of Action.
EXPERT_NODES = 2_500_000
PLAYOUT_NODES = 15_000
PLAYOUT_HASH_KILOBYTES = 512
# Without the book, a seed varies Expert's first moves. Few seeds give a high cache hit rate.
SEED_COUNT = 3
RANDOM_PLIES = {"loa": 1, "reversi": 4}


class ReachTarget(NamedTuple):
    """The minimum share `min_share` of the games in `file_name` whose position after `ply` plies is in the book."""

    file_name: str
    ply: int
    min_share: float


REACH_TARGETS = {
    "loa": ReachTarget("public/loa-human-games.txt", 4, 0.6),
    "reversi": ReachTarget("public/wthor-2021.pgn", 8, 0.9),
}


def check_book_reach(variant: Variant, target: ReachTarget) -> bool:
    """Print the reach of the book of `variant`, and return whether it meets `target` or was skipped."""
    if not (path := SHARED_DIRECTORY / target.file_name).exists():
        print(f"skipped the reach: {path} does not exist")
        return True
    histories = []
    for game in records.read(path.read_text(), variant):
        if isinstance(game, RecordError):
            raise game
        histories.append(game.history)
    positions = [history.positions[target.ply] for history in histories if len(history.moves) >= target.ply]
    book_count = sum(bool(list_book_moves(position)) for position in positions)
    share = book_count / len(positions)
    return report_check_result(
        share >= target.min_share,
        f"{book_count} of {len(positions)} games ({share:.1%}) are in the book after {target.ply} plies",
    )


class BookMatch:
    def __init__(self, variant: Variant) -> None:
        self.start = variant.create_position()
        self.openings: set[CanonicalPosition] = set()
        """The first out-of-book position of each game."""
        self.book_move_count = 0
        self._search_cache: dict[tuple[CanonicalPosition, int | None], CanonicalPosition] = {}

    def play_game_pair(self, rng: random.Random) -> tuple[float, float]:
        history = History.from_moves(self.start)
        for _ in range(RANDOM_PLIES[self.start.FAMILY]):
            history = history.play(rng.choice(history.legal_moves()))
        black, white = (self._play_game(history, side, rng.getrandbits(40)) for side in Side)
        return black, white

    def _play_game(self, history: History, book_side: Side, seed: int) -> float:
        history = self._play_until_out_of_book(history, book_side, seed)
        self.openings.add(compute_canonical_position(history.position))
        engines = [Engine(self.start, PLAYOUT_HASH_KILOBYTES) for _ in Side]
        while not history.outcome and len(history.moves) < MAX_GAME_PLIES:
            turn = history.position.turn
            history = history.play(
                engines[turn].search_position(history, SearchLimits(PLAYOUT_NODES), seed + turn).move
            )
        winner = history.outcome and history.outcome.winner
        return 0.5 if winner is None else float(winner is book_side)

    def _play_until_out_of_book(self, history: History, book_side: Side, seed: int) -> History:
        first = history.position.turn
        while True:
            if history.position.turn is not book_side:
                history = history.play(self._search_full_strength_move(history, seed % SEED_COUNT))
            if not (line := choose_book_line(history, seed, move_selection.EXPERT_SECONDS)):
                break
            history = history.play(line.move)
            self.book_move_count += 1
        # Give both sides the same number of full-strength moves.
        return (
            history.play(self._search_full_strength_move(history, seed % SEED_COUNT))
            if book_side is not first
            else history
        )

    def _search_full_strength_move(self, history: History, seed: int) -> Move:
        position = history.position
        if (
            key := (compute_canonical_position(position), seed if is_varied_ply(history) else None)
        ) not in self._search_cache:
            search_limits = SearchLimits(EXPERT_NODES * get_adapter(position).relative_speed)
            engine = Engine(self.start, move_selection.EXPERT_HASH_KILOBYTES)
            move = move_selection.search_expert_line(engine, history, seed, search_limits).move
            self._search_cache[key] = compute_canonical_position(position.play_unchecked(move))
        return next(
            move
            for move in position.legal_moves()
            if compute_canonical_position(position.play_unchecked(move)) == self._search_cache[key]
        )


def print_match_result(variant: Variant, pair_count: int, rng: random.Random) -> None:
    match, result = BookMatch(variant), MatchResult([])
    for _ in tqdm(range(pair_count), unit="pair"):
        result.pairs.append(match.play_game_pair(rng))
    mean_move_count = match.book_move_count / (2 * pair_count)
    print(f"{result}; {mean_move_count:.1f} book moves a game, and {len(match.openings)} different openings")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("game", choices=VARIANTS)
    parser.add_argument("--games", type=int, default=600, help="length of the match, or 0 to skip it")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    variant, target = VARIANTS[args.game], REACH_TARGETS.get(args.game)
    has_passed = not target or check_book_reach(variant, target)
    if pair_count := args.games // 2:
        print_match_result(variant, pair_count, random.Random(args.seed))
    return int(not has_passed)


if __name__ == "__main__":
    sys.exit(main())
