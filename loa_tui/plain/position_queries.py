"""Text descriptions of a position, and the position queries that all plain-mode REPLs share."""

from loa_tui.presenters import saved_games
from loa_tui.records import move_syntax
from loa_tui.records.text_format import format_move_lines
from loa_tui.rules import BLACK, PASS, WHITE, History, LoaError, Move, Position, Side
from loa_tui.rules.bitboard import FILE_NAMES, SQUARE_NAMES, SQUARES_BY_NAME, format_squares
from loa_tui.rules.history import Numbering, compute_reversi_move_number
from loa_tui.text import join_words, pluralize

_LINE_LABELS = {"row": "Row", "column": "Column", "rising": "Rising diagonal", "falling": "Falling diagonal"}


def format_board(position: Position) -> str:
    rows = [f"  {' '.join(FILE_NAMES)}"]
    for row in range(8) if position.FIRST_ROW_ON_TOP else reversed(range(8)):
        sides = (position.get_side_at(8 * row + column) for column in range(8))
        rows.append(f"{row + 1} {' '.join('.' if side is None else side.display_name[0] for side in sides)}")
    return "\n".join(rows)


def format_piece_squares_by_side(position: Position) -> str:
    rows = []
    for side in Side:
        magic_count = position.count_magic_discs(side)
        magic_text = "" if magic_count is None else f", {pluralize(magic_count, 'magic disc')} left"
        rows.append(
            f"{side.display_name}, {position.tally(side)}{magic_text}: {format_squares(position.get_pieces(side))}."
        )
    return "\n".join(rows)


def format_connected_groups(position: Position) -> str:
    if not position.HAS_MOVING_PIECES:
        raise LoaError("groups don't count in this game")
    return "\n".join(
        f"{side.display_name}'s groups: {'; '.join(map(format_squares, position.list_groups(side)))}." for side in Side
    )


def format_legal_moves(history: History) -> str:
    return f"Moves: {join_words(sorted(map(history.position.format_move, history.legal_moves())))}."


def format_move_history(history: History, numbering: Numbering) -> list[str]:
    """Return the moves of `history` as one line per move number. `numbering` selects per-ply or paired numbers."""
    if not numbering.is_numbered_per_ply(history.start):
        return format_move_lines(history)
    return [
        f"{position.turn.display_name} passed" if move == PASS else f"{compute_reversi_move_number(position)}. {move}"
        for position, move in history.iter_plies()
    ]


def describe_square(history: History, square: int) -> str:
    """Describe `square` in the last position of `history`.

    For a piece, give the number of pieces on each line through it, and its legal moves. For an empty square, give the
    discs that placing a disc there would flip.
    """
    position, side = history.position, history.position.get_side_at(square)
    occupant = "empty" if side is None else f"a {side.display_name.lower()} {position.PIECE_NOUN}"
    occupant_text = f"{SQUARE_NAMES[square]}: {occupant}."
    if side is None:
        placements = (
            move for move in history.legal_moves() if move.to_square == square and not position.HAS_MOVING_PIECES
        )
        return " ".join(
            [
                occupant_text,
                *(f"{move} would flip {format_squares(position.compute_captured_mask(move))}." for move in placements),
            ]
        )
    counts = [f"{_LINE_LABELS[line]} {count}." for line, count in position.count_line_pieces(square).items()]
    if not counts or side is not position.turn:
        return " ".join([occupant_text, *counts])
    piece_moves = sorted(position.format_move(move) for move in history.legal_moves() if move.from_square == square)
    return " ".join([occupant_text, *counts, f"Moves: {join_words(piece_moves)}."])


def format_board_line(position: Position, kind: str, name: str) -> str:
    """Return a sentence listing the pieces on one row or column of `position`.

    `kind` is "row" or "column", and `name` is a row digit or a column letter. Raise `LoaError` if `name` is invalid.
    """
    square_names = [square_name for square_name in SQUARE_NAMES if square_name[1 if kind == "row" else 0] == name]
    if not square_names:
        raise LoaError("a row is 1 to 8, and a column is a to h")
    return _format_pieces_on_squares(position, f"{kind.title()} {name}", square_names)


def format_diagonals(position: Position, square_name: str) -> str:
    """Return one line per diagonal through `square_name`, listing the pieces of `position` on that diagonal."""
    if square_name not in SQUARES_BY_NAME:
        raise LoaError("a diagonal is named by a square on it, such as diagonal b3")
    row, column = divmod(SQUARES_BY_NAME[square_name], 8)
    lines = []
    for kind, slope in (("rising", 1), ("falling", -1)):
        rows = [row + slope * (column_index - column) for column_index in range(8)]
        square_names = [
            SQUARE_NAMES[8 * row_index + column_index]
            for column_index, row_index in enumerate(rows)
            if 0 <= row_index < 8
        ]
        if len(square_names) > 1:
            title = _LINE_LABELS[kind] if not position.FIRST_ROW_ON_TOP else "Diagonal"
            lines.append(
                _format_pieces_on_squares(position, f"{title} {square_names[0]} to {square_names[-1]}", square_names)
            )
    return "\n".join(lines)


def _format_pieces_on_squares(position: Position, title: str, square_names: list[str]) -> str:
    sides = {name: position.get_side_at(SQUARES_BY_NAME[name]) for name in square_names}
    occupants = [f"{name} {side.display_name.lower()}" for name, side in sides.items() if side is not None]
    count = pluralize(len(occupants), position.PIECE_NOUN)
    return f"{title}, {count}: {', '.join(occupants)}." if occupants else f"{title} is empty."


def format_score(position: Position) -> str:
    return f"Black has {position.tally(BLACK)}, and White {position.tally(WHITE)}."


def run_position_query(history: History, args: list[str]) -> str | None:
    """Return the output of the tokenized command `args`, such as `board`, for the last position of `history`.

    Return None if `args` is not a command that describes the position.
    """
    position = history.position
    match args:
        case ["board"]:
            return format_board(position)
        case ["pieces" | "discs"]:
            return format_piece_squares_by_side(position)
        case ["opening"]:
            return saved_games.describe_opening(history)
        case ["score"]:
            return format_score(position)
        case ["row" | "column" as kind, name]:
            return format_board_line(position, kind, name)
        case ["diagonal" | "diagonals", *names]:
            return format_diagonals(position, "".join(names))
        case ["moves"]:
            return format_legal_moves(history)
        case ["moves" | "counts" | "look", name] if name in SQUARES_BY_NAME:
            return describe_square(history, SQUARES_BY_NAME[name])
        case [name] if name in SQUARES_BY_NAME and position.HAS_MOVING_PIECES:
            return describe_square(history, SQUARES_BY_NAME[name])
    return None


def parse_move(position: Position, args: list[str]) -> Move:
    text = move_syntax.normalize_move_text(" ".join(args)).replace(" ", "")
    starts_with_word = text[:3].isalpha()
    if text != "pass" and (starts_with_word or not any(letter.isdigit() for letter in text)):
        raise LoaError("that is not a move or a command; type help for the list")
    return position.parse_move(text)
