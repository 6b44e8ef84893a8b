"""Stress test of parallel search with small hash tables and random cancellation. Exits with 1 on a wrong result."""

import argparse
import random
import sys
import threading
import time
from collections import Counter

from loa_tui.engine import analyzer
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.constants import WIN
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import VARIANTS, History

TABLE_KILOBYTES = (1, 16, 1024)
MAX_THREADS = 8
# The prover is too slow to verify longer wins.
MAX_VERIFIED_WIN_MOVES = 3


def generate_random_history(rng: random.Random) -> History:
    """Play a fast engine self-play game in a variant that `rng` chooses, and return a random prefix of its history.

    The last position of the prefix is usually an endgame position.
    """
    history = History.from_moves(rng.choice(list(VARIANTS.values())).create_position())
    engine = Engine(history.start, 64)
    while not history.outcome and len(history.moves) < 200:
        history = history.play(engine.search_position(history, SearchLimits(nodes=60), rng.getrandbits(32)).move)
    return history.get_prefix(max(len(history.moves) - rng.choice((rng.randint(1, 19), rng.randint(1, 60))), 0))


def run_and_verify_parallel_search(history: History, rng: random.Random) -> str:
    """Run a multi-threaded search of the last position of `history`, cancel it after a random delay, and verify the
    result.

    `rng` selects the thread count, the hash table size and the delay. Return a label for the kind of result that was
    verified: "exact scores", "forced wins" or "legal lines only". Raise `ValueError` if an exact score or a forced win
    is wrong.
    """
    engine = Engine(history.start, rng.choice(TABLE_KILOBYTES), threads=rng.randint(2, MAX_THREADS))
    search_limits = SearchLimits()
    timer = threading.Timer(rng.expovariate(20), search_limits.cancel)
    timer.start()
    for lines in engine.iterate_multipv(history, search_limits, rng.choice((1, 1, 3))):
        for line in lines:
            History.from_moves(history.position, map(str, line.line))
    timer.cancel()
    best, reference_engine = lines[0], Engine(history.start, 1024)
    if best.exact and history.start.FAMILY == "reversi":
        after, before = (
            reference_engine.solve_position(history.play(best.move), SearchLimits()),
            reference_engine.solve_position(history, SearchLimits()),
        )
        if not (before and after and best.score == before.score == -after.score):
            raise ValueError(f"{best} is not the exact score")
        return "exact scores"
    if best.exact and 0 < (move_count := (WIN - best.score + 1) // 2) <= MAX_VERIFIED_WIN_MOVES:
        if not analyzer.is_forced_win(history.position, best.move, move_count, SearchLimits()):
            raise ValueError(f"{best} is not a forced win in {move_count} moves")
        return "forced wins"
    return "legal lines only"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng, checked, deadline = random.Random(args.seed), Counter[str](), time.monotonic() + args.seconds
    while time.monotonic() < deadline:
        history = generate_random_history(rng)
        try:
            checked[run_and_verify_parallel_search(history, rng)] += 1
        except Exception as error:
            sys.exit(f"{history.position}: {error!r}")
    print(
        f"{checked.total()} searches, none wrong. Checked:",
        ", ".join(f"{count} {kind}" for kind, count in checked.items()),
    )


if __name__ == "__main__":
    main()
