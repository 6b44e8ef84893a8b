"""Types for the record parsers' unvalidated output, record exceptions, and the size limits in docs/records.md."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from loa_tui.records.positions import FenDialect
from loa_tui.rules import LoaError, Side
from loa_tui.rules.errors import MoveError
from loa_tui.rules.game_tree import MAX_COMMENT_LENGTH, MAX_LINE_PLY_COUNT, GameTree


class RecordError(LoaError):
    """Raised when a record is invalid, or when a format does not support a game."""


class TruncationError(RecordError):
    """Raised when parsing stops at a limit before the end of the record."""


class RecordMoveError(RecordError, MoveError):
    """Raised when a move in a record is invalid or illegal."""


class MoveToken(NamedTuple):
    """A whitespace-delimited word of a move list: one move, or several concatenated moves such as "f5d6c3".

    `side` is the side that made the move, if the record states it. `is_prose` is true if `text` is a sentence that
    contains move-like words. Replaying such a token is an error unless the game has already ended.
    """

    text: str
    side: Side | None = None
    is_prose: bool = False


@dataclass
class ParsedGame:
    """The tags and move tokens of a record's game, before the moves are validated.

    `error` is a non-empty message if the game could not be parsed.
    """

    tags: dict[str, str] = field(default_factory=dict)
    """Tag values by their canonical lower-case names, as used in `pgn_tags`."""
    move_groups: list[list[MoveToken]] = field(default_factory=list)
    """The move tokens, divided into sublists. A new sublist begins wherever another game could start, such as at each
    line of an unnumbered move list.
    """
    error: str = ""
    error_if_unfinished: str = ""
    """An error message that applies only if the moves do not reach the end of the game."""
    raw_tags: dict[str, str] = field(default_factory=dict)
    """Tags by their names in the record, or by their PGN equivalents."""
    annotate: Callable[[GameTree], None] | None = None
    """A callback that adds the comments, NAGs and variations to the game's tree, or None if there are none."""
    fen_dialect: FenDialect | None = None
    """The FEN dialect, if the record identifies its source program."""
    turn: Side | None = None
    """The side to move, if it is stated separately from the start position."""
    warnings: list[str] = field(default_factory=list)
    """Messages about data that was inferred or dropped in an otherwise valid game."""
    follows_one_line_game: bool = False
    """Whether the previous game in the same record had a single entry in `move_groups`, as a one-line game has."""


MAX_RECORD_BYTES = 64 * 1024 * 1024
MAX_PREAMBLE_LENGTH = 1 << 20
"""The maximum number of characters before the first game of a record."""
MAX_PREAMBLE_LINE_COUNT = 2000
"""The maximum number of move-like lines before the first game. These lines are slow to parse."""
MAX_PLY_COUNT = MAX_LINE_PLY_COUNT
"""The maximum number of plies in a parsed game."""
MAX_NESTING_DEPTH = 1000
"""The maximum nesting depth of variations."""
MAX_ERROR_COUNT = 1000
"""The number of invalid games after which parsing stops."""
MAX_TAG_COUNT = 1000
"""The maximum number of tags in one game."""
MAX_TEXT_LENGTH = MAX_COMMENT_LENGTH
"""The maximum number of characters in a tag, a value or a word."""
MAX_SGF_VALUE_COUNT = 6 * MAX_PLY_COUNT
"""The maximum number of property values in the mainline of an SGF or GGF game."""
MAX_JSON_VALUE_COUNT = 200_000
"""The maximum number of strings, arrays and objects in one JSON game."""
PIPE_TIMEOUT_SECONDS = 3
"""The time to wait for a writer to open a named pipe."""

TOO_MANY_MOVES_MESSAGE = f"it has more than {MAX_PLY_COUNT:,} moves, which is the limit"
TOO_DEEP_MESSAGE = f"its variations nest more than {MAX_NESTING_DEPTH:,} deep, which is the limit"
TOO_MANY_TAGS_MESSAGE = f"it has more than {MAX_TAG_COUNT:,} tags, which is the limit"
TEXT_TOO_LONG_MESSAGE = (
    f"it has a tag, a value or a word of more than {MAX_TEXT_LENGTH:,} characters, which is the limit"
)
