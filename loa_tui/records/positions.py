"""Conversion of other programs' position notations, and of diagrams, to the notation of `rules`."""

import re
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from loa_tui.records import diagrams, move_syntax
from loa_tui.records.diagrams import PIECE, SIDE, SQUARE
from loa_tui.rules import BLACK, WHITE, Side, Variant
from loa_tui.rules.errors import InvalidPositionError
from loa_tui.rules.loa import LoaPosition
from loa_tui.rules.variants import LOA, REVERSI, ROLLOVER, SCRAMBLED
from loa_tui.text import pluralize

_TURN_SUFFIX = r"(?!\w| wins| resign)(?:['’]s turn| to (?:move|play))?"
_SQUARES = re.compile(
    rf"(?<!\w|{SQUARE})(?:{SQUARE}{{48,}}+|(?:{SQUARE}{{6,10}}+[ /|,]++){{5,9}}{SQUARE}{{6,10}}+"
    rf"|(?:{SQUARE} ){{55,70}}{SQUARE})",
    re.IGNORECASE,
)
_AFTER_SQUARES = re.compile(
    rf"(?:\s*[,;]?\s*(?P<side>{SIDE})(?:{_TURN_SUFFIX}|(?=[a-h][1-8]))(?P<magic> \d \d(?![.\w]))?)?", re.IGNORECASE
)
_FEN = re.compile(
    r"(?<![\w/])(?P<rows>(?:[lpxobw1-9]{1,9}+/){5,9}[lpxobw1-9]++)(?P<pocket>\[p*+\])?(?!\w)"
    rf"(?: +(?P<side>{SIDE}){_TURN_SUFFIX})?(?: +-(?!\S)){{0,2}}(?: +\d+(?![^\s;])){{0,2}}",
    re.IGNORECASE,
)
_UNKNOWN_SQUARES = re.compile(r"(?<!\S)\S{60,66}(?!\S)")
# An OBF line continues with a score for each move, and engine protocols put "moves" before the move list.
_BEFORE_MOVES = re.compile(r"(?:\s*;\s*(?:[a-h][1-8]|p[as]):\s*[-+]?\d+)*+[\s;,]*(?:moves\b:?)?", re.IGNORECASE)
_CENTRE_SQUARES = (27, 28, 35, 36)
_LOA_PIECE_COUNT = 12
_NO_ROW_ORDER_MESSAGE = (
    "64 squares on a line are a position of Reversi. For Lines of Action they don't say which row comes first, "
    "so write a FEN of 8 rows, or a diagram"
)
_AMBIGUOUS_VARIANT_MESSAGE = (
    "the diagram could be of Lines of Action or of Reversi; say which with --game, or with a line like Game: Reversi"
)


class FenDialect(StrEnum):
    """A variant of the Othello FEN notation, named after the program that writes it.

    Edax and PlayStrategy use the same syntax, but differ in their colour letters and row order.
    """

    EDAX = "edax"
    PLAYSTRATEGY = "playstrategy"


class PositionMatch(NamedTuple):
    """A line of text split into the substring that denotes a board position, and the text before and after it."""

    before: str
    position: str
    after: str


class PositionCandidate(NamedTuple):
    """One possible parse of an ambiguous board position: a variant, and the position in that variant's notation."""

    variant: Variant
    notation: str


class PositionCandidates(NamedTuple):
    """All possible parses of a board position's text, most likely first.

    The caller selects one by replaying the game's moves. `is_turn_guessed` is true if the text does not state the side
    to move.
    """

    candidates: list[PositionCandidate]
    is_turn_guessed: bool = False
    ambiguity_error: str = ""
    """The error message to use if the moves do not determine the variant."""


# The parser calls this up to three times for each line.
@lru_cache(maxsize=1)
def find_position(line: str) -> PositionMatch | None:
    """Return the first substring of `line` that resembles a position, without validating it, or None."""
    line = move_syntax.to_half_width(line)
    if match := _SQUARES.search(line):
        end = _find_board_end_offset(match)
        suffix_match = _AFTER_SQUARES.match(line, end)
        if suffix_match and _has_board_piece_symbols(line[match.start() : end], bool(suffix_match["side"])):
            return _partition_line_at_position(line, match.start(), suffix_match.end())
    if (match := _FEN.search(line)) and re.search("[a-z]", match["rows"], re.IGNORECASE):
        return _partition_line_at_position(line, *match.span())
    for match in _UNKNOWN_SQUARES.finditer(line):
        if len(symbols := set(match[0])) in (3, 4) and sum(map(str.isalnum, symbols)) > 1:
            return _partition_line_at_position(line, *match.span())
    return None


def _find_board_end_offset(match: re.Match[str]) -> int:
    """Return the string offset just after the last board square in `match`, a regex match of square symbols.

    `match` may include up to two characters after the 64th square: a side-to-move symbol, and the file letter of the
    first move.
    """
    offsets = [symbol.start() for symbol in re.finditer(r"[^ /|,]", match[0][:200])]
    if len(offsets) in (65, 66) and re.match(PIECE, match[0][offsets[64]], re.IGNORECASE):
        return match.start() + offsets[63] + 1
    return match.end()


def _has_board_piece_symbols(squares: str, has_side: bool) -> bool:
    """Return whether the string `squares` contains board pieces, and is not just a separator line such as "-----".

    `has_side` is whether a side-to-move symbol follows `squares`. If it is true, `squares` need not contain pieces of
    both colours.
    """
    symbols = set(squares.upper()) - set(" /|,")
    sides = {diagrams.parse_side(symbol) for symbol in symbols}
    return {BLACK, WHITE} <= sides or (len(sides) > 1 and (has_side or bool(symbols & set("XO"))))


def _partition_line_at_position(line: str, start: int, end: int) -> PositionMatch:
    skipped = _BEFORE_MOVES.match(line, end)
    return PositionMatch(
        line[:start].strip(), line[start:end].strip(), line[skipped.end() if skipped else end :].strip()
    )


def parse_position(
    text: str, known_variant: Variant | None, fen_dialect: FenDialect | None = None, turn: Side | None = None
) -> PositionCandidates | None:
    """Parse the board position `text`, and return each variant and side to move that it could denote.

    `known_variant`, `fen_dialect` and the side to move `turn` are None unless the rest of the record specifies them.
    Return None if `text` does not resemble a position, and raise `InvalidPositionError` if it is a malformed one.
    """
    text = text.strip().removeprefix("8 ") if "\n" not in text else text
    if "\n" in text:
        return _build_diagram_position_candidates(diagrams.parse_diagram(text), known_variant, turn)
    if not (line := find_position(text)) or line.before or line.after:
        return None
    if (fen := _FEN.fullmatch(line.position)) and not _SQUARES.match(line.position):
        return _parse_fen(fen, known_variant, fen_dialect, turn)
    match = _SQUARES.match(line.position)
    end = _find_board_end_offset(match) if match else len(line.position)
    groups, suffix_match = re.split(r"[ /|,]+", line.position[:end]), _AFTER_SQUARES.match(line.position, end)
    squares = diagrams.normalize_square_symbols("".join(groups))
    if len(squares) != 64:
        raise InvalidPositionError(f"a position needs 64 squares, and this has {len(squares)}")
    if len(set(map(len, groups))) > 1:
        raise InvalidPositionError("the position's rows don't all have 8 squares")
    is_native_notation = squares == line.position[:64].upper() and suffix_match and suffix_match["side"]
    if (known_variant and known_variant.position_class.HAS_MOVING_PIECES) or not (
        known_variant or is_native_notation or _could_be_reversi_board(squares)
    ):
        raise InvalidPositionError(_NO_ROW_ORDER_MESSAGE)
    if suffix_match and suffix_match["side"]:
        turn = diagrams.parse_side(suffix_match["side"])
    return _build_reversi_position_candidates(
        squares, turn, known_variant, (suffix_match and suffix_match["magic"]) or ""
    )


def _could_be_reversi_board(squares: str) -> bool:
    return all(squares[square] != "-" for square in _CENTRE_SQUARES) or max(map(squares.count, "XO")) > _LOA_PIECE_COUNT


def _build_reversi_position_candidates(
    squares: str, turn: Side | None, known_variant: Variant | None, magic: str = ""
) -> PositionCandidates:
    """Return the possible Reversi positions for `squares`, a string of 64 symbols ordered from a1 to h8.

    If `turn` is None, there is a candidate for each side to move, and the side implied by the parity of the empty
    square count is first. `magic` is the notation suffix with each side's count of Force Rollover's magic discs, or "".
    Raise `InvalidPositionError` if `known_variant` is a Lines of Action variant.
    """
    if known_variant and known_variant.position_class.HAS_MOVING_PIECES:
        raise InvalidPositionError(f"this is a position of Reversi, not of {known_variant.title}")
    likely_turn = Side(squares.count("-") % 2)
    sides = [likely_turn, likely_turn.opponent] if turn is None else [turn]
    variant = known_variant or (ROLLOVER if magic else REVERSI)
    return PositionCandidates(
        [PositionCandidate(variant, f"{squares} {'XO'[side]}{magic}") for side in sides], turn is None
    )


def _build_loa_position_candidates(rows: str, turn: Side | None, known_variant: Variant | None) -> PositionCandidates:
    """Return the possible Lines of Action positions for `rows`, the piece placement field of a FEN.

    If `turn` is None, there is a candidate for each side to move. Raise `InvalidPositionError` if `known_variant` is a
    Reversi variant.
    """
    if known_variant and not known_variant.position_class.HAS_MOVING_PIECES:
        raise InvalidPositionError(f"this is a position of Lines of Action, not of {known_variant.title}")
    variant = known_variant or (SCRAMBLED if rows == SCRAMBLED.start_notation.split()[0] else LOA)
    sides = list(Side) if turn is None else [turn]
    return PositionCandidates([PositionCandidate(variant, f"{rows} {'wb'[side]}") for side in sides], turn is None)


def _parse_fen(
    fen: re.Match[str], known_variant: Variant | None, fen_dialect: FenDialect | None, turn: Side | None
) -> PositionCandidates:
    """Return the possible positions for `fen`, a match of the `_FEN` regex.

    `known_variant`, `fen_dialect` and the side to move `turn` are None unless the rest of the record specifies them. In
    Lines of Action FENs and in `FenDialect.PLAYSTRATEGY`, the side field "w" and upper-case pieces denote Black.
    """
    rows, side_text = fen["rows"].split("/"), (fen["side"] or "").lower()
    letters = set(re.findall("[a-z]", fen["rows"].lower()))
    if letters == {"p"}:
        has_pocket = bool(fen["pocket"]) or (len(rows) == 9 and not rows[8].strip("Pp"))
        rows = rows[:8] if has_pocket else rows
        fen_dialect = (
            FenDialect.PLAYSTRATEGY
            if has_pocket
            else fen_dialect or _infer_dialect_from_start_position(rows, side_text)
        )
    elif letters != {"l"}:
        raise InvalidPositionError(
            "this FEN is in no form that is known here: it should have L and l, or for Reversi P and p"
        )
    if side_text:
        as_playstrategy = side_text in ("w", "b") and (letters == {"l"} or fen_dialect is FenDialect.PLAYSTRATEGY)
        turn = Side("wb".index(side_text)) if as_playstrategy else diagrams.parse_side(side_text)
    if letters == {"l"}:
        return _build_loa_position_candidates(fen["rows"], turn, known_variant)
    expanded_rows = [re.sub(r"\d", lambda gap: "-" * int(gap[0]), row) for row in rows]
    if len(expanded_rows) != 8 or any(len(row) != 8 for row in expanded_rows):
        raise InvalidPositionError(
            f"a FEN needs 8 rows of 8 squares, and this has {pluralize(len(''.join(expanded_rows)), 'square')}"
        )
    if fen_dialect is FenDialect.EDAX:
        return _build_reversi_position_candidates(
            "".join(reversed(expanded_rows)).translate(str.maketrans("pP", "XO")), turn, known_variant
        )
    return _build_reversi_position_candidates(
        "".join(expanded_rows).translate(str.maketrans("Pp", "XO")), turn, known_variant
    )


def _infer_dialect_from_start_position(rows: list[str], side_text: str) -> FenDialect:
    """Return the dialect of a FEN of the standard Reversi start position, given its `rows` and side field `side_text`.

    Black moves first, so "b" implies Edax and any other value implies PlayStrategy. Raise `InvalidPositionError` if
    `rows` are another position, since the dialect is then ambiguous.
    """
    if "/".join(rows) != "8/8/8/3pP3/3Pp3/8/8/8":
        raise InvalidPositionError(
            "this FEN could be Edax's or PlayStrategy's, which give p opposite colours and run the rows opposite ways; "
            "write edax or playstrategy before it"
        )
    return FenDialect.EDAX if side_text == "b" else FenDialect.PLAYSTRATEGY


def _build_diagram_position_candidates(
    diagram: diagrams.Diagram, known_variant: Variant | None, turn: Side | None
) -> PositionCandidates:
    """Return the possible positions for the text board `diagram`.

    `known_variant` and the side to move `turn` are None unless the rest of the record specifies them. If `diagram` has
    no row labels, its top row is row 1 in Reversi and row 8 in Lines of Action.
    """
    turn = turn if diagram.turn is None else diagram.turn
    candidate_sets = []
    for has_moving_pieces in (
        [known_variant.position_class.HAS_MOVING_PIECES] if known_variant else _list_matching_game_families(diagram)
    ):
        top_row = diagram.top_row or (8 if has_moving_pieces != diagram.is_mirrored else 1)
        rows = diagram.rows if (top_row == 8) == has_moving_pieces else diagram.rows[::-1]
        if has_moving_pieces:
            fen = re.sub("-+", lambda gap: str(len(gap[0])), "/".join(rows)).translate(str.maketrans("XO", "Ll"))
            candidate_sets.append(_build_loa_position_candidates(fen, turn, known_variant))
        else:
            candidate_sets.append(_build_reversi_position_candidates("".join(rows), turn, known_variant))
    candidates = [candidate for candidate_set in candidate_sets for candidate in candidate_set.candidates]
    return PositionCandidates(candidates, turn is None, _AMBIGUOUS_VARIANT_MESSAGE if len(candidate_sets) > 1 else "")


def _list_matching_game_families(diagram: diagrams.Diagram) -> list[bool]:
    """Return the games that the text board `diagram` could depict.

    The result is `[True]` for Lines of Action, `[False]` for Reversi, or `[True, False]` if either is possible.
    """
    squares = "".join(diagram.rows)
    fills_centre = all(squares[square] != "-" for square in _CENTRE_SQUARES)
    has_reversi_layout = diagram.top_row == 1 and not diagram.is_mirrored
    has_loa_layout = diagram.top_row == 8 or diagram.has_equals_sign_border
    if max(map(squares.count, "XO")) > _LOA_PIECE_COUNT:
        return [True, False] if has_loa_layout and not fills_centre else [False]
    if not fills_centre:
        return [True, False] if has_reversi_layout else [True]
    # The discs of a Reversi position always form one connected group.
    occupied = sum(1 << square for square in range(64) if squares[square] != "-")
    is_disconnected = len(LoaPosition(occupied, 0, BLACK).list_groups(BLACK)) > 1
    if has_reversi_layout and (diagram.has_reversi_symbols or not is_disconnected):
        return [False]
    if not has_loa_layout and (squares == REVERSI.start_notation[:64] or (diagram.x_is_empty and not is_disconnected)):
        return [False]
    return (
        [True]
        if diagram.has_equals_sign_border or (has_loa_layout and is_disconnected and not diagram.has_reversi_symbols)
        else [True, False]
    )
