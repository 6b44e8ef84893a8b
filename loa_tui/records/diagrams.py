"""Parsing of text board diagrams, their piece symbols, and statements of the side to move.

A diagram may be commented out, as in OpenSpiel's logs and in source code.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from loa_tui.records import move_syntax
from loa_tui.rules import BLACK, WHITE, Side
from loa_tui.rules.bitboard import FILE_NAMES
from loa_tui.rules.errors import InvalidPositionError
from loa_tui.text import join_words, pluralize, quote_input

_PIECE_SYMBOLS = {BLACK: "X*B#@●⚫", WHITE: "OW○⚪"}
_EMPTY_SYMBOLS = "-.·_🟩"
PIECE = f"[{''.join(_PIECE_SYMBOLS.values())}]"
"""A regular expression for a piece symbol. Like `SQUARE` and `SIDE`, it requires `re.IGNORECASE`."""
SQUARE = f"[{_EMPTY_SYMBOLS}{''.join(_PIECE_SYMBOLS.values())}]"
"""A regular expression for a piece symbol or an empty-square symbol."""
SIDE = rf"(?:black|white|{PIECE})"
"""A regular expression for a side's name or piece symbol."""
_TURN_STATEMENT = re.compile(
    rf"(?<![^\s(])({SIDE})(?: \({PIECE}\))?"
    r"(?:['’]s (?:turn|move)| (?:is )?to (?:move|play)| (?:moves|plays) (?:first|next))\b"
    rf"|\b(?:next(?: move| player)?|to (?:move|play)|turn|side|player)\s*[:=]\s*({SIDE})(?!\w)",
    re.IGNORECASE,
)
_LEGEND = re.compile(
    rf"(?<!\S)({PIECE})\s*(?:=|:|is|are)\s*(black|white)\b|\b(black|white)\s*(?:=|:|is|\()\s*({PIECE})(?![^\s,;.)])",
    re.IGNORECASE,
)


def compare_legend_to_standard_symbols(line: str) -> list[bool]:
    """Return, for each diagram legend entry in `line`, whether the entry uses a standard symbol for its side.

    For example, "X = Black" gives True and "X = White" gives False.
    """
    pairs = ((match[1] or match[4], match[2] or match[3]) for match in _LEGEND.finditer(line))
    return [parse_side(symbol) is parse_side(side) for symbol, side in pairs]


def parse_side(text: str) -> Side | None:
    """Return the side whose name or piece symbol is `text`, or None."""
    return next((side for side in Side if text.upper() in (side.display_name.upper(), *_PIECE_SYMBOLS[side])), None)


def find_side_to_move(line: str) -> Side | None:
    """Return the side in a phrase such as "White to play" or "Next move: black" in `line`, or None."""
    match = _TURN_STATEMENT.search(line)
    return parse_side(match[1] or match[2]) if match else None


def uses_x_for_empty_square(symbols: str) -> bool:
    """Return whether `symbols` consists of B, W and X, in which case X denotes an empty square."""
    return set(symbols.upper()) == set("BWX")


def normalize_square_symbols(symbols: str) -> str:
    """Translate the square symbols in `symbols` to X for Black, O for White and - for an empty square.

    Raise `InvalidPositionError` if a symbol is unknown. Also raise it if two different symbols denote the same side,
    because one of them might mark a legal move rather than a piece.
    """
    symbols = symbols.upper().replace("X", "-") if uses_x_for_empty_square(symbols) else symbols.upper()
    if invalid_char := re.search(f"(?!{SQUARE}).", symbols):
        raise InvalidPositionError(
            f"the squares hold {quote_input(invalid_char[0])}; use X for Black, O for White and - for empty"
        )
    for side, side_symbols in _PIECE_SYMBOLS.items():
        if len(used_symbols := [symbol for symbol in side_symbols if symbol in symbols]) > 1:
            symbol_list = join_words(map(quote_input, used_symbols))
            raise InvalidPositionError(f"the squares hold {symbol_list}, which would each be {side.display_name}")
    return "".join("-" if owner is None else "XO"[owner] for owner in map(parse_side, symbols))


_VERTICAL_BARS = "|│┃║"
_FILE_LABELS = re.compile(r"a\W*b\W*c\W*d\W*e\W*f\W*g\W*h|(?P<reversed>h\W*g\W*f\W*e\W*d\W*c\W*b\W*a)", re.IGNORECASE)
_FRAME = re.compile(rf"[-=+_\s─-╿|]{{3,}}|\W*(?:{_FILE_LABELS.pattern})(?!\w).*", re.IGNORECASE)
_ROW_LABEL = re.compile(rf"[\s{_VERTICAL_BARS}]*?([1-8])(?:[:)]|\.(?=(?:\s+[^\s1-8]){{8}}|\s+[^\s1-8]{{8}}))?")
_BOXED_ROW = re.compile(rf"\s*((?:[{_VERTICAL_BARS}][^{_VERTICAL_BARS}]{{1,4}}){{6,10}})[{_VERTICAL_BARS}]")
_SPACED_ROW = re.compile(rf"[\s{_VERTICAL_BARS}]*((?:[^\s3-8{_VERTICAL_BARS}](?:\s+|$|(?=[{_VERTICAL_BARS}]))){{6,}}+)")
_UNSPACED_ROW = re.compile(rf"[\s{_VERTICAL_BARS}]*((?:{SQUARE}|L){{6,10}}|[012]{{7,8}})(?![a-z.*-])", re.IGNORECASE)
_AFTER_LAST_SQUARE = re.compile(r"to (?:move|play)|discs", re.IGNORECASE)
# Fewer rows are treated as decoration. At least this many, but not eight, are an invalid diagram.
_MIN_ROW_COUNT = 6
_MAX_LINE_COUNT = 40
_MIN_ROW_LENGTH = 6
_MAX_ROW_LENGTH = 200


class Diagram(NamedTuple):
    """A parsed text diagram. Its variant may be ambiguous."""

    rows: list[str]
    """The rows from top to bottom, each starting at file a, in the symbols X, O and -."""
    top_row: int | None
    """The label of the top row, 1 or 8, or None if the rows have no labels."""
    is_mirrored: bool
    """Whether file h was on the left."""
    turn: Side | None
    has_equals_sign_border: bool
    """Whether the first line is "===", as in the output of the Lines of Action programs from a UC Berkeley course."""
    has_reversi_symbols: bool
    """Whether Black's symbol is X or *."""
    x_is_empty: bool = False
    """Whether X denotes an empty square, as in some Reversi programs."""


class _DiagramRow(NamedTuple):
    label: str
    squares: str
    trailing_text: str


def _parse_diagram_row(line: str) -> _DiagramRow | None:
    if not _MIN_ROW_LENGTH <= len(line) <= _MAX_ROW_LENGTH:
        return None
    line = move_syntax.to_half_width(line).replace("\ufe0f", "")
    label = _ROW_LABEL.match(line)
    label_text, offset = (label[1], label.end()) if label else ("", 0)
    if match := _BOXED_ROW.match(line, offset):
        squares = "".join(box.strip() or "-" for box in re.split(f"[{_VERTICAL_BARS}]", match[1])[1:])
    elif match := _SPACED_ROW.match(line, offset) or _UNSPACED_ROW.match(line, offset):
        squares = "".join(match[1].split())
    else:
        return None
    trailing_text = line[match.end() :].lstrip(f" \t{_VERTICAL_BARS}")
    # The trailing text may start with a square symbol or with the row label.
    if len(squares) > 8 and (squares[8] in "12" or _AFTER_LAST_SQUARE.match(trailing_text)):
        squares, trailing_text = squares[:8], f"{' '.join(squares[8:])} {trailing_text}"
    if not label_text and (right_label := re.match(r"[1-8](?!\w)", trailing_text)):
        label_text = right_label[0]
    return None if _FILE_LABELS.match(squares) else _DiagramRow(label_text, squares, trailing_text)


def join_diagram_lines(lines: Iterable[str]) -> Iterator[str]:
    """Yield `lines`, with the lines of each text board diagram joined into one multi-line string."""
    buffered_lines: list[str] = []
    rows: list[_DiagramRow] = []
    is_complete = False
    for line in lines:
        if not buffered_lines and line.startswith("[") and line.endswith('"]'):  # Fast path for PGN tags.
            yield line
            continue
        row = _parse_diagram_row(line)
        is_diagram_line = bool(
            row or _FRAME.fullmatch(move_syntax.to_half_width(line)) or (not line and 0 < len(rows) < 8)
        )
        if buffered_lines and (not is_diagram_line or len(buffered_lines) > _MAX_LINE_COUNT or (row and is_complete)):
            yield from _join_lines_if_diagram(buffered_lines, rows)
            buffered_lines, rows = [], []
        if is_diagram_line:
            buffered_lines.append(line)
            rows += [row] if row else []
            is_complete = len(rows) >= 8 and not row
        else:
            yield line
    yield from _join_lines_if_diagram(buffered_lines, rows)


def _join_lines_if_diagram(lines: list[str], rows: list[_DiagramRow]) -> list[str]:
    symbols = {symbol for row in rows for symbol in row.squares}
    return ["\n".join(lines)] if len(rows) >= _MIN_ROW_COUNT and len(symbols) > 1 else lines


def is_complete_diagram(text: str) -> bool:
    """Return whether `text` has eight rows of eight squares."""
    return [len(row.squares) for row in map(_parse_diagram_row, text.split("\n")) if row] == [8] * 8


def parse_diagram(text: str) -> Diagram:
    """Parse the diagram `text`. Raise `InvalidPositionError` unless it has eight valid rows of eight squares."""
    lines = [line.strip() for line in text.split("\n")]
    rows = [row for row in map(_parse_diagram_row, lines) if row]
    if len(rows) != 8:
        raise InvalidPositionError(f"the diagram has {pluralize(len(rows), 'row')}, not 8")
    for row_number, row in enumerate(rows, 1):
        if len(row.squares) != 8:
            raise InvalidPositionError(
                f"line {row_number} of the diagram has {pluralize(len(row.squares), 'square')}, not 8"
            )
    labels = "".join(row.label for row in rows)
    if labels not in ("", "12345678", "87654321"):
        raise InvalidPositionError("the diagram's rows are not numbered from 1 to 8, or from 8 to 1")
    is_mirrored = any(match["reversed"] for line in lines if (match := _FILE_LABELS.search(line)))
    # A Lines of Action diagram may use the FEN letters: L for Black and l for White.
    symbols = "".join(row.squares for row in rows)
    squares = normalize_square_symbols(symbols.translate(str.maketrans("Ll", "XO")))
    board_rows = [squares[start : start + len(FILE_NAMES)][:: -1 if is_mirrored else 1] for start in range(0, 64, 8)]
    stated_sides = (find_side_to_move(text) for text in (*(row.trailing_text for row in rows), *lines))
    turn = next((side for side in stated_sides if side is not None), None)
    x_is_empty, top_row = uses_x_for_empty_square(symbols), int(labels[0]) if labels else None
    has_reversi_symbols = not x_is_empty and any(symbol in "Xx*" for symbol in symbols)
    return Diagram(board_rows, top_row, is_mirrored, turn, lines[0] == "===", has_reversi_symbols, x_is_empty)


_COMMENT_PREFIX = re.compile(r"(?:#+|%+|//+) ?")
_COMMENT_BLOCK = re.compile(r"(?:^[ \t>]*+(?:#|%|//).*+\n?){8,}+", re.MULTILINE)
# A diagram beyond this offset is assumed to be only an illustration.
_SAMPLE_LENGTH = 10_000


def has_commented_diagram(text: str) -> bool:
    """Return whether the first `_SAMPLE_LENGTH` characters of `text` contain a commented-out diagram."""
    return any(_extract_diagrams_from_comment(block[0]) for block in _COMMENT_BLOCK.finditer(text, 0, _SAMPLE_LENGTH))


def uncomment_diagrams(text: str) -> str:
    """Remove the comment prefixes ("#", "%" or "//") from each commented-out board diagram in `text`.

    Other lines in the same comment block are dropped, unless they state the side to move.
    """
    return _COMMENT_BLOCK.sub(lambda block: _extract_diagrams_from_comment(block[0]) or block[0], text)


def strip_commented_diagrams(text: str) -> str:
    """Remove from `text` each comment block that contains a diagram."""
    return _COMMENT_BLOCK.sub(lambda block: "" if _extract_diagrams_from_comment(block[0]) else block[0], text)


def _extract_diagrams_from_comment(block: str) -> str:
    uncommented_lines = (_COMMENT_PREFIX.sub("", line.lstrip(" \t>"), 1).strip() for line in block.splitlines())
    parts = list(_keep_diagrams_and_side_to_move_lines(uncommented_lines))
    return "\n".join(parts) + "\n" if any(is_complete_diagram(part) for part in parts) else ""


def _keep_diagrams_and_side_to_move_lines(lines: Iterator[str]) -> Iterator[str]:
    return (part for part in join_diagram_lines(lines) if "\n" in part or find_side_to_move(part[:200]) is not None)
