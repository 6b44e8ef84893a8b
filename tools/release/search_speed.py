"""Search a fixed set of positions, and print the result and duration of each search as JSON.

The best move, score and node count must be the same in every build of the engine.
"""

import json
import time
from typing import TypedDict

from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.rules import VARIANTS, History

NODES, HASH_KILOBYTES, ROUNDS = 400_000, 16_384, 5
OPENINGS = {"loa": "d1b3 h4f2 g1g3 h2e2", "reversi": "f5 d6 c3 d3 c4 f4 f6 f3 e6 e7"}


class SearchResult(TypedDict):
    """The result of one benchmark search, which this script prints as a JSON object.

    `summary` holds the best move, score and node count. `seconds` is the duration of the search.
    """

    summary: str
    seconds: float


def measure_search_time_and_result(history: History) -> tuple[float, str]:
    engine, search_limits = Engine(history.start, HASH_KILOBYTES), SearchLimits(NODES)
    start_time = time.perf_counter()
    best = engine.search_position(history, search_limits)
    return time.perf_counter() - start_time, f"{best.move} {best.score} {search_limits.nodes}"


def main() -> None:
    assert COMPILED, "the kernel is interpreted"
    searches = {}
    for variant_key, moves in OPENINGS.items():
        history = History.from_moves(VARIANTS[variant_key].create_position(), moves.split())
        seconds, summary = min(measure_search_time_and_result(history) for _ in range(ROUNDS))
        searches[variant_key] = SearchResult(summary=summary, seconds=round(seconds, 4))
    print(json.dumps(searches))


if __name__ == "__main__":
    main()
