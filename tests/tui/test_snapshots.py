"""Snapshot tests of the main screens. `UPDATE_SNAPSHOTS=1 make test` regenerates them; review the diff."""

import os
from pathlib import Path
from string import ascii_letters

import pytest

from loa_tui.game import daily_attempts
from loa_tui.rules import VARIANTS
from tests.support.app_driver import run_app
from tests.support.helpers import SAMPLE_GAMES, play_moves, start_game

OPENING = "".join(SAMPLE_GAMES["loa"]["moves"][:12])
# (variant key, window size, inputs). A capitalized word selects that menu row.
SCENES = {
    "home": (None, (80, 24), []),
    "new_game": (None, (80, 24), ["n"]),
    "help": (None, (80, 24), ["?"]),
    "tutorial": (None, (80, 24), ["t", "enter"]),
    "saved_games": (None, (80, 24), ["Saved games"]),
    "leaderboard": (None, (80, 24), ["Leaderboard"]),
    "record": (None, (80, 24), ["Record"]),
    "studies": (None, (80, 24), ["Study"]),
    "editor": (None, (80, 24), ["Study", "Set up a position"]),
    "lessons": (None, (80, 24), ["Lessons"]),
    "settings": (None, (80, 24), ["Settings"]),
    "game": ("loa", (80, 24), [*OPENING, "e", "5", "tab"]),
    "game_small": ("loa", (40, 14), [*OPENING, "e", "5", "tab"]),
    "game_large": ("loa", (120, 40), [*OPENING, "e", "5", "tab"]),
    "game_phone": ("loa", (50, 40), [*OPENING, "e", "5", "tab"]),
    "rollover": ("rollover", (80, 24), [*"f5d6c3", "m", "m", "tab"]),
}


def render_snapshot(app):
    """Return a text snapshot of the screen of `app`.

    It contains the screen's text, a grid in which a letter encodes each character's colours, and a legend of those
    letters.
    """
    letters, rows = {}, []
    for strip in app.render_strips():
        row = ""
        for text, style, _ in strip:
            colours = f"{style.color and style.color.name} on {style.bgcolor and style.bgcolor.name}"
            row += letters.setdefault(colours, ascii_letters[len(letters)]) * len(text)
        rows.append(row)
    legend = [f"{letter} {colours}" for colours, letter in letters.items()]
    return "\n".join([*(line.rstrip() for line in app.text.splitlines()), "", *rows, "", *legend]) + "\n"


@pytest.mark.parametrize("name", SCENES)
async def test_screen_matches_snapshot(user, set_daily_clock, name):
    variant_key, size, keys = SCENES[name]
    play_moves(daily := daily_attempts.open_daily_attempt(user), "b1b3")
    daily.resign()
    async with run_app(user, variant_key and start_game(user, VARIANTS[variant_key], None), size) as app:
        for key in keys:
            await (app.select_item(key) if key[0].isupper() and len(key) > 1 else app.press_keys(key))
        await app.run_until(lambda: not app.screen.background_worker.is_busy)
        await app.wait_for_paint()
        path = Path(__file__).with_name("snapshots") / f"{name}.txt"
        if os.environ.get("UPDATE_SNAPSHOTS"):
            path.write_text(render_snapshot(app))
        assert render_snapshot(app) == path.read_text()
