"""The computer's levels: their names, and the rating of each in each game. `engine/` has how they play."""

import json
from functools import cache
from pathlib import Path

from loa_tui.rules.errors import LoaError
from loa_tui.rules.game import NAMED_LEVELS
from loa_tui.rules.variants import Variant
from loa_tui.text import join_words, quote_input

NUMBERED_LEVELS = tuple(map(str, range(1, 21)))
"""The numbered levels, weakest first. A level is always text."""
ALL_LEVELS = (*NAMED_LEVELS, *NUMBERED_LEVELS)
"""The named levels, and then the numbered ones."""
AUTO = "auto"
"""Stands for the numbered level that is nearest to a player's rating."""
RATINGS_FILE = Path(__file__).with_name("ratings.json")
"""Each game's ratings, as `tools.engine.ladder` fits and writes them."""


def check_level(level: str) -> None:
    """Raises unless there is such a level."""
    if level not in ALL_LEVELS:
        raise LoaError(
            f"{quote_input(str(level))} is not a level; choose {join_words([f'1 to {NUMBERED_LEVELS[-1]}', *NAMED_LEVELS], 'or')}"
        )


def format_level_title(level: str) -> str:
    """A level's name at the start of a sentence or in a heading: "Level 7" or "Easy"."""
    return f"Level {level}" if level in NUMBERED_LEVELS else level.title()


def format_level_name(level: str) -> str:
    """A level's name inside a sentence: "level 7" or "Easy"."""
    return f"level {level}" if level in NUMBERED_LEVELS else level.title()


@cache
def _load_ratings() -> dict[str, dict[str, int]]:
    return dict(json.loads(RATINGS_FILE.read_text()))


def get_level_ratings(variant: Variant) -> dict[str, int]:
    """Every level with its rating in this game, weakest first."""
    return dict(sorted(_load_ratings()[variant.key].items(), key=lambda rung: rung[1]))


def get_nearest_level(variant: Variant, rating: float) -> str:
    """The numbered level whose rating is nearest to this one."""
    ratings = get_level_ratings(variant)
    return min(NUMBERED_LEVELS, key=lambda level: abs(ratings[level] - rating))


def get_stronger_level(variant: Variant, level: str) -> str:
    """The weakest numbered level that is stronger than this one. Above those there is only Expert."""
    ratings = get_level_ratings(variant)
    return next((number for number in NUMBERED_LEVELS if ratings[number] > ratings[level]), "expert")
