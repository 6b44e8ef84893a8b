"""Immutable positions, moves, outcomes and scores: the reference implementation that the engine is tested against."""

from loa_tui.rules.bitboard import BLACK, WHITE, Side
from loa_tui.rules.errors import AmbiguousMoveError, IllegalMove, InvalidMoveError, InvalidPositionError, LoaError
from loa_tui.rules.game import Game, GamePlayer
from loa_tui.rules.history import History
from loa_tui.rules.outcome import Outcome, Score, Termination
from loa_tui.rules.position import PASS, MagicDiscType, Move, Position
from loa_tui.rules.variants import VARIANTS, Variant

__all__ = [
    "BLACK",
    "PASS",
    "VARIANTS",
    "WHITE",
    "AmbiguousMoveError",
    "Game",
    "GamePlayer",
    "History",
    "IllegalMove",
    "InvalidMoveError",
    "InvalidPositionError",
    "LoaError",
    "MagicDiscType",
    "Move",
    "Outcome",
    "Position",
    "Score",
    "Side",
    "Termination",
    "Variant",
]
