"""The rules guide from `guide.toml`. The course is in `course.py`."""

import tomllib
from pathlib import Path
from typing import NamedTuple

from loa_tui.rules import Variant

TIPS_HEADING = "Tips."
"""Heading of the advice paragraph in each variant's chapter."""


class Chapter(NamedTuple):
    """A chapter of the rules guide. Each of `paragraphs` is a pair of a heading and its text."""

    title: str
    variant_keys: tuple[str, ...]
    paragraphs: tuple[tuple[str, str], ...]


CHAPTERS = tuple(
    Chapter(chapter["title"], tuple(chapter["games"]), tuple(chapter["paragraphs"].items()))
    for chapter in tomllib.loads(Path(__file__).with_name("guide.toml").read_text())["chapter"]
)
"""The chapters of the rules guide, in default order."""


def list_chapters(variant: Variant | None) -> list[Chapter]:
    """Return all chapters, with those for `variant` first."""
    return sorted(CHAPTERS, key=lambda chapter: variant is not None and variant.key not in chapter.variant_keys)


def list_rules_introduction_paragraphs(variant: Variant) -> list[tuple[str, str]]:
    """Return the (heading, text) pairs of the rules guide for `variant`, except those on scoring and tips."""
    chapters = (chapter for chapter in CHAPTERS if variant.key in chapter.variant_keys)
    return [
        paragraph
        for chapter in chapters
        for paragraph in chapter.paragraphs
        if paragraph[0] not in ("Score.", TIPS_HEADING)
    ]
