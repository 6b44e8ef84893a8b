"""The `MoveRole` enum, which says why a review comment mentions a move and selects the style of that move's board
arrow.
"""

from enum import StrEnum, auto

from loa_tui.rules import Move


class MoveRole(StrEnum):
    """The reason that a review comment mentions a move, for example because the move is the engine's best move."""

    PLAYED = auto()
    """The mistaken move."""
    BETTER = auto()
    """The best move, whether or not it was played."""
    PUNISHING = auto()
    """The reply that refutes the played move."""

    @property
    def symbol(self) -> str:
        """The character drawn at the tip of a board arrow with this role, so that roles can be distinguished without
        colour.
        """
        return {MoveRole.PLAYED: "?", MoveRole.BETTER: "✓", MoveRole.PUNISHING: "×"}[self]


type MentionedMoves = tuple[tuple[MoveRole, Move], ...]
"""The moves that a comment mentions, with their roles."""
