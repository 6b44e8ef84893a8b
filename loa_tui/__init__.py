"""Lines of Action, Reversi and Force Rollover in the terminal. Exports the names in docs/api.md.

An older Python must be able to parse this file in order to print the version error, so it declares its lazy imports in
`__lazy_modules__` instead of with the `lazy` keyword.
"""

import sys

if sys.version_info < (3, 15):  # noqa: UP036
    sys.exit(
        f"loa-tui needs Python 3.15, and this is {sys.version.split()[0]}: "
        "get it from python.org/downloads or with `uv python install 3.15`, then use python3.15"
    )

__lazy_modules__ = ["loa_tui.api", "loa_tui.engine.adapter", "loa_tui.rules"]

from loa_tui.api import analyse, choose_move, load_games, new_game, read_games, write_game
from loa_tui.engine.adapter import Analysis
from loa_tui.rules import BLACK, WHITE, Game, History, IllegalMove, LoaError, Move, Position, Side
from loa_tui.version import VERSION

__all__ = [
    "BLACK",
    "WHITE",
    "Analysis",
    "Game",
    "History",
    "IllegalMove",
    "LoaError",
    "Move",
    "Position",
    "Side",
    "analyse",
    "choose_move",
    "load_games",
    "new_game",
    "read_games",
    "write_game",
]
__version__ = VERSION
