"""Progress of a stage that is limited by time."""

import time
from collections.abc import Iterator


def iter_progress(seconds: float) -> Iterator[float]:
    """Yield 0, and then the elapsed fraction of `seconds` until it reaches 1."""
    start_time, progress = time.monotonic(), 0.0
    while progress < 1:
        yield progress
        progress = (time.monotonic() - start_time) / seconds
