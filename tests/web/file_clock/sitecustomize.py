"""Patch `daily.get_utc_now` to read the time from the file that `DAILY_CLOCK_FILE` names.

The patch applies to each Python process that has this directory in `PYTHONPATH`.
"""

import os
from datetime import datetime
from pathlib import Path

from loa_tui.rules import daily

daily.get_utc_now = lambda: datetime.fromisoformat(Path(os.environ["DAILY_CLOCK_FILE"]).read_text())
