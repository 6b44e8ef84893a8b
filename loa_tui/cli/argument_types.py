"""Converters for argparse's `type=`. Each parses a string or raises `ArgumentTypeError`."""

import argparse
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from loa_tui.rules import LoaError
from loa_tui.text import quote_input

FORMATS = ("pgn", "sgf", "ggf", "text", "json", "transcript", "csv")
_MIN_SECONDS, _MAX_SECONDS = 0.01, 3600


def build_argument_type[Value](parse: Callable[[str], Value]) -> Callable[[str], Value]:
    """Wrap `parse` as an argparse type that converts `LoaError` to `ArgumentTypeError`."""

    def parse_argument(text: str) -> Value:
        try:
            return parse(text)
        except LoaError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse_argument


def build_integer_type(min_value: int, max_value: int) -> Callable[[str], int]:
    """Return an argparse type that accepts an integer from `min_value` to `max_value` inclusive."""

    def parse_integer(text: str) -> int:
        if not (text.isdecimal() and len(text) < 20 and min_value <= int(text) <= max_value):
            raise argparse.ArgumentTypeError(
                f"{quote_input(text)} is not a whole number from {min_value} to {max_value}"
            )
        return int(text)

    return parse_integer


parse_id = build_integer_type(1, 10**18)


def parse_seconds(text: str) -> float:
    """Parse `text` as a duration of 0.01 to 3600 seconds."""
    with suppress(ValueError):
        if _MIN_SECONDS <= float(text) <= _MAX_SECONDS:
            return float(text)
    raise argparse.ArgumentTypeError(
        f"{quote_input(text)} is not a number of seconds from {_MIN_SECONDS} to {_MAX_SECONDS}"
    )


def parse_minutes(text: str) -> float:
    """Parse `text` as a non-negative decimal number of minutes."""
    if not re.fullmatch(r"[0-9]{0,6}\.?[0-9]{1,6}", text):
        raise argparse.ArgumentTypeError(f"{quote_input(text)} is not a number of minutes")
    return float(text)


def parse_start_time(text: str) -> float:
    """Parse `text` as an ISO datetime, or as the next occurrence of a time such as 19:30, and return a Unix timestamp.

    A value without a UTC offset is in local time.
    """
    with suppress(ValueError, OverflowError, OSError):
        if not re.fullmatch(r"[0-9]{1,2}(:[0-9]{2}){1,2}", text):
            return datetime.fromisoformat(text).timestamp()
        start_today = datetime.combine(date.today(), time.fromisoformat(text if text[2] == ":" else f"0{text}"))
        return (start_today if start_today > datetime.now() else start_today + timedelta(1)).timestamp()
    raise argparse.ArgumentTypeError(f"{quote_input(text)} is not a time; write one like 19:30 or 2027-03-14T19:30")


def add_record_format_arguments(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    """Add the options `--to` (the output format) and `--no-passes` to `parser`.

    `default` is the default value of `--to`. If it is None, `--to` is required.
    """
    help_text = f"the format (default: {default})" if default else "the format to print"
    parser.add_argument("--to", choices=FORMATS, default=default, required=not default, help=help_text)
    parser.add_argument("--no-passes", action="store_true", help="leave passes out of PGN, as Edax needs")
