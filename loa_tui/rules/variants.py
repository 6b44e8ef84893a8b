"""The four game variants and their start positions."""

from dataclasses import dataclass

from loa_tui.rules.errors import InvalidPositionError
from loa_tui.rules.loa import LoaPosition
from loa_tui.rules.position import Position, RuleOptions
from loa_tui.rules.reversi import ReversiPosition, RolloverPosition


@dataclass(frozen=True)
class Variant:
    """A game variant: its identifier `key`, display `title`, position class and standard start position."""

    key: str
    title: str
    goal: str
    position_class: type[Position]
    start_notation: str

    def create_position(self, text: str | None = None, options: RuleOptions | None = None) -> Position:
        """Return the position that `text` describes, or the standard start if `text` is None, with the rule `options`.

        Raise `InvalidPositionError` if `text` is invalid, or if `options` enables a rule that the variant lacks.
        """
        position = self.position_class.parse(self.start_notation if text is None else text, options or {})
        for option, enabled in (options or {}).items():
            if enabled and option not in position.get_options():
                raise InvalidPositionError(f"{self.title} has no {option.replace('_', '-')} rule")
        return position


_REVERSI_START = "-" * 27 + "OX------XO" + "-" * 27 + " X"
LOA = Variant(
    "loa",
    "Lines of Action",
    "Join all your pieces into one group.",
    LoaPosition,
    "1LLLLLL1/l6l/l6l/l6l/l6l/l6l/l6l/1LLLLLL1 w - - 0 1",
)
SCRAMBLED = Variant(
    "scrambled",
    "Scrambled Eggs",
    "Join all your pieces, from a mixed start.",
    LoaPosition,
    "1lLlLlL1/L6l/l6L/L6l/l6L/L6l/l6L/1LlLlLl1 w - - 0 1",
)
"""Lines of Action from a start position with alternating colours."""
REVERSI = Variant("reversi", "Reversi", "Enclose discs to flip them. Most discs wins.", ReversiPosition, _REVERSI_START)
"""Reversi with Othello's start position."""
ROLLOVER = Variant(
    "rollover", "Force Rollover", "Reversi, with two magic discs each.", RolloverPosition, _REVERSI_START + " 2 2"
)
"""Reversi with two magic discs per side."""
VARIANTS = {variant.key: variant for variant in (LOA, SCRAMBLED, REVERSI, ROLLOVER)}
