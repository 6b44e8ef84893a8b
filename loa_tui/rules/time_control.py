"""Time controls: their limits, parsing and formatting."""

import math
import re
from typing import NamedTuple, override

from loa_tui.rules.errors import LoaError
from loa_tui.text import quote_input

MIN_MINUTES = 0.1
"""The minimum initial time per side."""
MAX_MINUTES = 180
"""The maximum initial time per side."""
MAX_INCREMENT_SECONDS = 180
MAX_DAYS_PER_MOVE = 30
_SECONDS_PER_HOUR = 60 * 60
SECONDS_PER_DAY = 24 * _SECONDS_PER_HOUR
HOUR_DISPLAY_THRESHOLD = 6 * _SECONDS_PER_HOUR
"""The remaining seconds above which a clock is displayed in days and hours."""


class TimeControl(NamedTuple):
    """Initial `minutes` per side and an `increment` in seconds per move, which `str` formats as "5+3".

    A correspondence time control has `days` per move instead, formatted as "3d".
    """

    minutes: float
    increment: int
    days: int = 0

    @property
    def seconds(self) -> float:
        """The initial time of each side, in seconds."""
        return float(self.days * SECONDS_PER_DAY) or round(60 * self.minutes, 3)

    @override
    def __str__(self) -> str:
        return f"{self.days}d" if self.days else f"{self.minutes:g}+{self.increment}"


def parse_server_time_control(text: str) -> TimeControl:
    """Parse `text` as in `parse_time_control`, or as days per move, such as "3d". Raise `LoaError` if invalid."""
    if not re.fullmatch(r"[0-9]{1,6}d", text):
        return parse_time_control(text)
    if not 1 <= (days := int(text[:-1])) <= MAX_DAYS_PER_MOVE:
        raise LoaError(f"a slow game has from 1 to {MAX_DAYS_PER_MOVE} days a move, not {days}")
    return TimeControl(0, 0, days)


def parse_time_control(text: str) -> TimeControl:
    """Parse `text` such as "5+3", or "5" for no increment. Raise `LoaError` if it is invalid or out of range."""
    if re.fullmatch(r"[0-9]+d", text):
        raise LoaError(
            f"{quote_input(text)} is days a move, which is for two people on a server; write a clock like 5+3"
        )
    if not (match := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]{1,3})?|\.[0-9]{1,3})(?:\+([0-9]{1,6}))?", text)):
        raise LoaError(
            f"{quote_input(text)} is not a clock; write one like 5+3, for 5 minutes and 3 more seconds a move"
        )
    time_control = TimeControl(float(match[1]), int(match[2] or 0))
    if not MIN_MINUTES <= time_control.minutes <= MAX_MINUTES:
        raise LoaError(f"a clock has from {MIN_MINUTES} to {MAX_MINUTES} minutes, not {time_control.minutes:g}")
    if time_control.increment > MAX_INCREMENT_SECONDS:
        raise LoaError(f"a clock adds at most {MAX_INCREMENT_SECONDS} seconds a move, not {time_control.increment}")
    return time_control


def format_time_left(seconds: float) -> str:
    """Format `seconds` as "4:07" or "2d 5h". Seconds are rounded up, so "0:00" means that the time has expired."""
    if seconds > HOUR_DISPLAY_THRESHOLD:
        days, hours = divmod(round(seconds / _SECONDS_PER_HOUR), 24)
        return f"{days}d {hours}h" if days else f"{hours}h"
    minutes, remainder = divmod(math.ceil(max(seconds, 0)), 60)
    return f"{minutes}:{remainder:02}"
