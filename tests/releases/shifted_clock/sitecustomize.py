"""Add `CLOCK_OFFSET_SECONDS` to `time.time` in each Python process that has this directory in `PYTHONPATH`."""

import os
import time

_OFFSET_SECONDS = float(os.environ["CLOCK_OFFSET_SECONDS"])
_get_system_time = time.time
time.time = lambda: _get_system_time() + _OFFSET_SECONDS
