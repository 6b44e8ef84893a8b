"""Rules of the daily challenge, a game against the computer that is the same for all players on one UTC date."""

import re
from datetime import UTC, date, datetime, timedelta

from loa_tui.rules.errors import LoaError
from loa_tui.text import quote_input

LEVEL = "medium"
"""The computer level in the daily challenge."""


def compute_seed(day: date) -> int:
    """Return the random seed of the daily challenge of `day`: the date as the integer YYYYMMDD.

    FROZEN: another seed would change the engine's moves in past daily challenges.
    """
    return day.year * 10_000 + day.month * 100 + day.day


def get_utc_now() -> datetime:
    return datetime.now(UTC)


def get_today() -> date:
    """Return the current UTC date, which identifies the current daily challenge game in every time zone."""
    return get_utc_now().date()


def is_day_open_for_ranking(day: date) -> bool:
    """Return whether a result in the daily challenge game of `day` still counts for the leaderboard.

    Results count until the end of the UTC day after `day`.
    """
    return day >= min(list_days_open_for_ranking())


def list_days_open_for_ranking() -> tuple[date, date]:
    """Return today's and yesterday's UTC dates, whose daily challenge results still count for the leaderboard."""
    return get_today(), get_today() - timedelta(days=1)


def check_day_not_in_future(day: date) -> None:
    """Raise `LoaError` if `day` is after the current UTC date."""
    if day > get_today():
        raise LoaError(f"the Daily for {day} is in the future; today is {get_today()} (UTC)")


def get_current_month() -> str:
    """Return the current UTC month as YYYY-MM."""
    return f"{get_today():%Y-%m}"


def parse_month(text: str) -> str:
    """Return `text` if it is a month in YYYY-MM format. Raise `LoaError` otherwise."""
    if not re.fullmatch(r"[0-9]{4}-(0[1-9]|1[0-2])", text):
        raise LoaError(f"{quote_input(text)} is not a month; write one like 2026-03")
    return text


def parse_date(text: str) -> date:
    """Parse `text` as a date in YYYY-MM-DD format. Raise `LoaError` if it is invalid."""
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return date.fromisoformat(text)
    except ValueError:
        pass
    raise LoaError(f"{quote_input(text)} is not a date; write one like 2026-03-31")
