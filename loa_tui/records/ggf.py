"""Parsing and formatting of standard Reversi games in GGF, the record format of the Generic Game Server."""

import re

from loa_tui.records import move_syntax, pgn_tags
from loa_tui.records.parsed_game import MoveToken, ParsedGame, RecordError
from loa_tui.records.sgf_syntax import PropertyList, format_property
from loa_tui.rules import BLACK, PASS, WHITE, Game, Side, Termination
from loa_tui.rules.variants import REVERSI
from loa_tui.text import quote_input

_SIDES = {"B": BLACK, "W": WHITE}
_TAGS = {"PB": "Black", "PW": "White", "DT": "Date"}
_SITE_NAME = "loa-tui"
_TERMINATION_SUFFIXES = {Termination.RESIGNED: ":r", Termination.ABANDONED: ":t", Termination.TIME: ":t"}
# GGF has no escape syntax, so delimiter characters are written as HTML numeric character references.
_TO_ESCAPE = re.compile(r"[][\\;]")
_ESCAPED = re.compile(r"&#(91|92|93|59);")
_MAX_DISC_COUNT = 64


def is_ggf(property_list: PropertyList) -> bool:
    """Return whether `property_list` is a GGF game rather than an SGF game.

    The formats share a syntax. A GGF game has a BO (board) property, or a GM (game type) value that starts with a
    letter and is not "loa".
    """
    game_type = property_list.get_value("GM")
    return (game_type[:1].isalpha() and game_type.lower() != "loa") or bool(property_list.get_value("BO"))


def parse_game(property_list: PropertyList) -> ParsedGame:
    """Convert the GGF `property_list` to a parsed game, and set that game's `error` field if the record is invalid."""
    if property_list.error:
        return ParsedGame(error=property_list.error)
    tags = {tag.lower(): property_list.get_value(name) for name, tag in _TAGS.items()}
    # The first release stored the termination in an ENDING property. Later releases use the CO comment.
    tags["termination"] = property_list.get_value("ENDING")
    if property_list.get_value("PC").lower() == _SITE_NAME and not tags["termination"]:
        tags = {tag: _ESCAPED.sub(lambda match: chr(int(match[1])), text) for tag, text in tags.items()}
        tags["termination"] = property_list.get_value("CO")
    tags["variant"] = property_list.get_value("GM") or REVERSI.key
    if error := _describe_unsupported_rules(property_list):
        return ParsedGame(error=error)
    if board := property_list.get_value("BO").split(maxsplit=1):
        if board[0] != "8":
            return ParsedGame(error=f"its board is of size {quote_input(board[0])}, not 8")
        tags["fen"] = " ".join(board[-1].split())
    tags["result"], termination = _parse_result(property_list.get_value("RE").lower())
    tags["termination"] = tags["termination"] or termination
    return ParsedGame(
        tags,
        [
            [
                MoveToken(move_syntax.normalize_move_text(move.partition("/")[0]), side)
                for side, move in list_moves(property_list)
            ]
        ],
    )


def list_moves(property_list: PropertyList) -> list[tuple[Side, str]]:
    """Return the side and text of each move in `property_list`. The text may have an /evaluation/time suffix."""
    return [(_SIDES[name], value) for name, values in property_list.properties if name in _SIDES for value in values]


def _describe_unsupported_rules(property_list: PropertyList) -> str:
    """Return an error message if the GGF game `property_list` is not standard Reversi, and "" otherwise.

    The unsupported rules are a board size other than 8x8, a komi (a handicap in discs), and anti-Reversi.
    """
    game_type, komi = property_list.get_value("TY").lower(), property_list.get_value("KM")
    if re.search("[1-9]", komi) or ("k" in game_type and game_type.lstrip("s").startswith("8")):
        amount = f" of {quote_input(komi)}" if komi else ""
        return f"it was played with a komi{amount}, a handicap in discs that is not played here"
    quoted_type = quote_input(property_list.get_value("TY"))
    if re.fullmatch(r"s?8\w*a\w*", game_type):
        return f"the type {quoted_type} is anti-Reversi, not Reversi, and is not played here"
    if not re.fullmatch(r"(s?8(r\d*)?[bw]?)?", game_type):
        return f"the type {quoted_type} is not Reversi on 8 by 8 squares"
    return ""


def _parse_result(text: str) -> tuple[str, str]:
    """Return the result and the termination in `text`, the value of a GGF RE property.

    A disc difference over 64, which Edax writes for an unfinished game, gives the result "*".
    """
    if not (match := re.fullmatch(r"([-+]?\d{1,3}(?:\.\d*)?)(?::(\w))?", text)):
        return "*" if text in ("adjourned", "aborted") else text, ""
    disc_difference = float(match[1])
    if abs(disc_difference) > _MAX_DISC_COUNT or match[2] == "l":
        return "*", ""
    return "1-0" if disc_difference > 0 else "0-1" if disc_difference < 0 else "draw", {
        "r": "resigned",
        "t": "time",
    }.get(match[2], "")


def format_game(game: Game) -> str:
    """Return `game` as one line of GGF, using only properties that both NBoard and Edax support.

    Raise `RecordError` if its variant is not Reversi.
    """
    if game.variant is not REVERSI:
        raise RecordError(f"GGF holds only classic Reversi, not {game.variant.title}; use pgn or text")
    tags, result = pgn_tags.build_pgn_tags(game), "?"
    if disc_counts := pgn_tags.compute_final_disc_counts(game):
        result = f"{disc_counts[BLACK] - disc_counts[WHITE]:+.3f}"
    elif outcome := game.outcome:
        disc_difference = 0 if outcome.winner is None else 64 - 128 * outcome.winner
        result = f"{disc_difference:+.3f}{_TERMINATION_SUFFIXES.get(outcome.termination, '')}"
    cells, turn = str(game.history.start).replace("X", "*").split()
    rows = " ".join(cells[start : start + 8] for start in range(0, 64, 8))
    values = {name: tags.get(tag, "") for name, tag in _TAGS.items()}
    if tags.get("Termination") in (Termination.ABANDONED, Termination.AGREED, Termination.FORFEIT):
        values["CO"] = tags["Termination"]
    header = "".join(
        format_property(name, _TO_ESCAPE.sub(lambda match: f"&#{ord(match[0])};", text))
        for name, text in values.items()
    )
    moves = "".join(
        f"{'BW'[position.turn]}[{'PA' if move == PASS else move}]" for position, move in game.history.iter_plies()
    )
    return f"(;GM[Othello]PC[{_SITE_NAME}]{header}TY[8]RE[{result}]BO[8 {rows} {turn}]{moves};)\n"
