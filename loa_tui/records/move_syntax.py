"""Normalization and parsing of the move notations that people and other programs use."""

import re
from collections.abc import Callable, Iterator

from loa_tui.rules import PASS, AmbiguousMoveError, IllegalMove, Move, Position
from loa_tui.rules.bitboard import SQUARE_NAMES
from loa_tui.text import join_words

PASS_SPELLINGS = ("pass", "passes", "pa", "ps", "--", "-", "")
# Chinese and Japanese input methods produce full-width forms of the ASCII characters.
_HALF_WIDTH_TABLE = {code + 0xFEE0: chr(code) for code in range(ord("!"), ord("~") + 1)} | str.maketrans(
    "\u3000、。", " ,."
)
# Typographic dashes, multiplication signs and invisible characters from word processors.
_ASCII_TABLE = _HALF_WIDTH_TABLE | str.maketrans(
    dict.fromkeys("‐‑‒–—―−→", "-") | dict.fromkeys("×✕", "x") | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060", "")
)
_SQUARE_SEPARATOR = re.compile(r"(?<=[a-h][1-8])(?: ?(?:->|[-x:]) ?| to | takes )(?=[a-h][1-8])")
_EMPHASIS = re.compile(r'\*\*|["`“”]')
_ABBREVIATED_MOVE = re.compile(r"l([a-h]?)([1-8]?)[-x:]?([a-h][1-8])")
_CHUNK_LENGTH = 10_000
_BEFORE_A_MOVE = re.compile(r"(?<=[1-8*])[\s,;]\s*(?=\d+\.|(?:[a-h][1-8]){2})", re.IGNORECASE)
_PLAYSTRATEGY_DROP = re.compile(r"p@([a-h])([1-8])")
_REVERSI_MOVE = re.compile(r"([a-h][1-8](?:=[rc])?)(?![0-9=])(?:-(?!-))?|(pass|pa|ps|--)|(.+)")


def to_half_width(text: str) -> str:
    """Convert the full-width letters, digits and punctuation in `text` to ASCII."""
    return text if text.isascii() else text.translate(_HALF_WIDTH_TABLE)


def normalize_move_text(text: str) -> str:
    """Return `text` in lower case with ASCII punctuation, and with whitespace collapsed and removed inside moves."""
    if not text.isascii():
        text = text.translate(_ASCII_TABLE).replace("…", "...")
    return _SQUARE_SEPARATOR.sub("-", " ".join(_EMPHASIS.sub(" ", text).lower().split()))


def split_move_text_into_chunks(text: str) -> Iterator[str]:
    """Yield `text` in chunks of about `_CHUNK_LENGTH` characters, split between moves where possible."""
    offset = 0
    while len(text) - offset > 2 * _CHUNK_LENGTH:
        min_offset, max_offset = offset + _CHUNK_LENGTH, offset + 2 * _CHUNK_LENGTH
        boundary = _BEFORE_A_MOVE.search(text, min_offset, max_offset) or re.compile(r"\s").search(text, min_offset)
        if not boundary:
            break
        yield text[offset : boundary.end()]
        offset = boundary.end()
    yield text[offset:]


def _yield_word_unsplit(word: str) -> Iterator[str]:
    yield word


def _split_transcript(word: str) -> Iterator[str]:
    """Split `word`, which is concatenated Reversi moves such as "f5d6c3", into individual moves.

    Moves in the PlayStrategy website's notation, such as "p@f4", are converted by reversing the row number.
    """
    if "@" in word:
        word = _PLAYSTRATEGY_DROP.sub(lambda drop: f"{drop[1]}{9 - int(drop[2])}", word)
    return (
        (match[1] or match[2] or match[3] for match in _REVERSI_MOVE.finditer(word))
        if len(word) > 2
        else _yield_word_unsplit(word)
    )


SPLITTERS: dict[str, Callable[[str], Iterator[str]]] = {"loa": _yield_word_unsplit, "reversi": _split_transcript}
"""For each `Position.FAMILY`, the function that splits a word such as "f5d6c3" into individual moves."""


def parse_move(position: Position, text: str) -> Move:
    """Parse `text`, the output of `normalize_move_text`, as a move in `position`.

    The move is not necessarily legal. Raise `LoaError` if `text` is not a move.
    """
    if text in PASS_SPELLINGS:
        return PASS
    if position.HAS_MOVING_PIECES and (match := _ABBREVIATED_MOVE.fullmatch(text)):
        return _parse_abbreviated_move(position, *match.groups())
    return position.parse_move(text)


def _parse_abbreviated_move(position: Position, column: str, row: str, to_square_name: str) -> Move:
    """Return the legal move in `position` that ends on the square `to_square_name`.

    `column` and `row` restrict the origin square, and each may be "". Raise `AmbiguousMoveError` if several moves
    match, and `IllegalMove` if none does.
    """
    matching_moves = [
        move
        for move in position.legal_moves()
        if move != PASS
        and SQUARE_NAMES[move.to_square] == to_square_name
        and column in SQUARE_NAMES[move.from_square]
        and row in SQUARE_NAMES[move.from_square]
    ]
    if len(matching_moves) > 1:
        raise AmbiguousMoveError(
            f"it is ambiguous: it could be {join_words(map(position.format_move, matching_moves), 'or')}"
        )
    if not matching_moves:
        origin_phrase = f" on {column}{row}" if column or row else ""
        raise IllegalMove(f"no {position.turn.display_name.lower()} piece{origin_phrase} can reach {to_square_name}")
    return matching_moves[0]
