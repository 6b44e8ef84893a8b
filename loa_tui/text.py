"""Formatting and sanitizing of user-facing text."""

from collections.abc import Iterable


def pluralize(count: int, noun: str) -> str:
    """Return `count` followed by `noun` in singular or plural, such as "1 move" or "2 moves"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def join_words(words: Iterable[str], conjunction: str = "and") -> str:
    """Join `words` with commas and a final `conjunction`, as in "a, b and c". Return "none" if `words` is empty."""
    *initial_words, last_word = list(words) or ["none"]
    return f"{', '.join(initial_words)} {conjunction} {last_word}" if initial_words else last_word


def strip_control_chars(text: str) -> str:
    """Return `text` on one line, without control or bidirectional characters, so that it is safe in a terminal."""
    if text.isprintable():
        return text
    spaced = (" " if char.isspace() else char for char in text)
    return "".join(char for char in spaced if char.isprintable())


def quote_input(text: str) -> str:
    """Return the user input `text` quoted, sanitized and truncated to 40 characters, for an error message."""
    return f"'{strip_control_chars(text[:40])}{'...' if len(text) > 40 else ''}'"


def format_sentence(message: object) -> str:
    """Return `message` with final punctuation, and capitalized unless it starts with a square name."""
    text = str(message)
    first_char = text[:1] if text[1:2].isdigit() else text[:1].upper()
    return first_char + text[1:] + ("" if text.endswith((".", "?", "!")) else ".")


def align_columns(rows: list[list[str]]) -> list[str]:
    """Return `rows` as lines of text, with each column left-aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
