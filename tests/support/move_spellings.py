"""Test helpers that write positions in the notations that people and other programs use. They share no code with the
parsers.
"""

import re

from loa_tui.rules import BLACK

SYMBOL_SETS = ["XO-", "*O-", "XO.", "xo.", "BW-", "bw.", "●○·", "#O_"]


def format_rows(position, symbols="XO-"):
    """Return the eight rows of `position` as strings, starting with row 1.

    `symbols` holds the characters for a black piece, a white piece and an empty square, in that order.
    """
    cells = "".join(symbols[2 if side is None else side] for side in map(position.get_side_at, range(64)))
    return [cells[offset : offset + 8] for offset in range(0, 64, 8)]


def format_fen_rows(rows):
    return re.sub("-+", lambda gap: str(len(gap[0])), "/".join(rows))


def format_edax_fen(position):
    return f"{format_fen_rows(format_rows(position, 'pP-')[::-1])} {'bw'[position.turn]} - - 0 1"


def format_playstrategy_fen(position, pocket=""):
    return f"{format_fen_rows(format_rows(position, 'Pp-'))}{pocket} {'wb'[position.turn]} - - 0 1"


def format_single_line_position(position, rng):
    symbols = rng.choice(SYMBOL_SETS)
    separator, side = rng.choice(("", "", " ", "/")), position.turn
    turn_text = rng.choice(
        (
            symbols[side],
            f" {symbols[side]}",
            f" {side.display_name}",
            f" {side.display_name} to move",
            f"\n{symbols[side]}",
        )
    )
    prefix = rng.choice(("", "", "Position: ", "setboard ", "Problem 3: "))
    return (
        prefix
        + separator.join(format_rows(position, symbols))
        + turn_text
        + rng.choice(("", ";", "; G8:+18; H1:-2;"))[: 99 * ("\n" not in turn_text)]
    )


def format_diagram(position, rng):
    """Return a text diagram of `position` in a style chosen with `rng`.

    A diagram without coordinate labels always has the variant's standard orientation.
    """
    symbols, is_numbered, is_rotated = rng.choice(SYMBOL_SETS), rng.random() < 0.6, False
    rows, one_on_top = list(enumerate(format_rows(position, symbols), 1)), position.FIRST_ROW_ON_TOP
    if is_numbered and rng.random() < 0.2:
        one_on_top, is_rotated = not one_on_top, True
    format_row = rng.choice((" ".join, " ".join, "".join, lambda row: f"| {' | '.join(row)} |"))
    left, right = rng.choice((("{} ", ""), ("{} ", " {}"), ("{}: ", ""), ("{}. ", ""), ("", " {}")))
    lines = [
        (left.format(row_number) if is_numbered else "")
        + format_row(row[:: -1 if is_rotated else 1])
        + (right.format(row_number) if is_numbered else "")
        for row_number, row in rows[:: 1 if one_on_top else -1]
    ]
    if is_numbered:
        lines.insert(rng.choice((0, 8)), "  " + " ".join("abcdefgh"[:: -1 if is_rotated else 1]))
    side_name = position.turn.display_name
    turn_text = rng.choice(
        (f"{side_name} to move", f"Next move: {side_name.lower()}", f"{symbols[position.turn]} to play")
    )
    lines.insert(rng.choice((0, len(lines))), turn_text)
    return "\n".join(lines)


def format_position_in_random_notation(position, rng):
    notations = [format_diagram(position, rng), format_diagram(position, rng), str(position)]
    if position.HAS_MOVING_PIECES:
        rows = str(position).split()[0]
        notations += [f"{rows} {position.turn.display_name}", f"FEN: {position}", f"(;GM[9]IP[{position}])"]
        return rng.choice(notations + [rows] * (position.turn is BLACK))
    notations += [format_single_line_position(position, rng) for _ in range(4)]
    notations += [format_edax_fen(position), format_playstrategy_fen(position), f"edax {format_edax_fen(position)}"]
    notations += [format_playstrategy_fen(position, "[PPpp]"), f"(;GM[2]IP[{format_playstrategy_fen(position)}])"]
    notations += [
        f'[Site "edax"]\n[FEN "{format_edax_fen(position)}"]\n*',
        f'[P1 "a"]\n[FEN "{format_playstrategy_fen(position)}"]\n*',
    ]
    return rng.choice(notations)
