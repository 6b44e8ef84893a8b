"""Exceptions whose messages are shown to the user."""


class LoaError(Exception):
    """Base class of user-facing errors. The message is one line that names the cause."""


class MoveError(LoaError):
    """An error in one move of a game. The message starts with the move number."""


class InvalidPositionError(LoaError):
    """Raised when text is not a valid position of the variant."""


class InvalidMoveError(LoaError):
    """Raised when text is not syntactically a move of the variant."""


class IllegalMove(LoaError):  # noqa: N818 (a documented name)
    """Raised when a move is illegal in the current position."""


class AmbiguousMoveError(LoaError):
    """Raised when an abbreviated move matches several legal moves."""
