"""Helper threads for parallel search. The compiled kernel releases the GIL, and threads share a transposition table."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from loa_tui.engine.kernel.limits import COMPILED, SearchLimits


def get_max_thread_count() -> int:
    """Return the number of usable CPU cores, or 1 if the search is not compiled and so cannot release the GIL."""
    return (os.process_cpu_count() or 1) if COMPILED else 1


def get_search_thread_count() -> int:
    """Return the number of threads for a search on the user's own machine. One CPU core is reserved for the UI."""
    return max(get_max_thread_count() - 1, 1)


@contextmanager
def run_helper_threads(helpers: Iterable[Callable[[SearchLimits], object]]) -> Iterator[None]:
    """Call each of `helpers` in its own thread with a new `SearchLimits`, and cancel and join the threads on exit.

    Return values are discarded: helpers contribute only through the shared transposition table.
    """
    running: list[tuple[threading.Thread, SearchLimits]] = []
    try:
        for helper in helpers:
            search_limits = SearchLimits()
            thread = threading.Thread(target=helper, args=(search_limits,), daemon=True)
            thread.start()
            running.append((thread, search_limits))
        yield
    finally:
        for _, search_limits in running:
            search_limits.cancel()
        for thread, _ in running:
            thread.join()
