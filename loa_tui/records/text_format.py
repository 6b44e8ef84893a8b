"""The plain text format: headings such as `Black: Ann`, then numbered moves. `text_parser` parses the moves."""

import re

from loa_tui.records import dialects, move_syntax, pgn_tags, positions, tokenizer
from loa_tui.rules import BLACK, Game, History
from loa_tui.rules.variants import ROLLOVER, SCRAMBLED

_HEADING = re.compile(
    r"(game|variant|black|white|date|result|termination|timecontrol|start|position|setup|fen|rules|daily|score"
    r"|givenplies)\s*[:：](.*)",
    re.I,
)
_TAGS = {"game": "variant", "start": "fen", "position": "fen", "setup": "fen"}
_BOTH_PLAYERS = re.compile(r"((black|white)\s*[:：].{1,60}?)[\s,;]+((?!\2)(?:black|white)\s*[:：].+)", re.I)
_WINNER = re.compile(r"winner\s*[:：]\s*(\S.*)", re.I)
_COLOUR = re.compile(r"(?:black|white)\s*[:：]", re.I)
# A line of dashes is a horizontal rule or a signature delimiter. If it is a pass, replay reinserts it.
_COMMENT = re.compile(r"#(?!\d+\.? l?[a-h][1-8])|%|//|-+$")


def is_comment_line(line: str) -> bool:
    """Return whether the whole `line` is a comment."""
    return bool(_COMMENT.match(line))


def _has_move_syntax(text: str) -> bool:
    return tokenizer.is_move(move_syntax.normalize_move_text(text).rstrip("!?#+."))


def strip_colour_prefix(line: str) -> str:
    """Remove the "Black:" or "White:" prefix from a `line` such as `Black: b1-b3`."""
    return line[match.end() :] if (match := _COLOUR.match(line)) else line


def parse_heading(line: str) -> tuple[str, str] | None:
    """Return the tag name and value of a heading `line` such as `Black: Ann`, or None if `line` is not a heading."""
    if positions.find_position(line) == ("", line, ""):
        return "fen", line
    if not (match := _HEADING.fullmatch(line)):
        # These two variants need a bare name, because their first moves can be legal in the other two.
        return ("variant", line) if len(line) < 30 and pgn_tags.find_variant(line) in (SCRAMBLED, ROLLOVER) else None
    name, value = match[1].lower(), match[2].strip()
    if name in ("black", "white") and _has_move_syntax(value):
        return (name, value[1:-1]) if value.startswith('"') else None
    # "Game: 3" is a title, and "Game: f5d6c3" holds the moves.
    if name == "game" and not (pgn_tags.find_variant(value) or dialects.find_unsupported_variant(value)):
        return None
    return _TAGS.get(name, name), value


def parse_tags_from_heading_line(line: str) -> list[tuple[str, str]]:
    """Return the (tag name, value) pairs in a heading `line` such as `Date: 2025` or `Black: Ann, White: Bob`.

    `Winner: Bob` gives a "result" tag. `Black: 40 White: 24` gives a "score" tag, and not two player names. Return an
    empty list if `line` is not a heading.
    """
    if winner := _WINNER.fullmatch(line):
        return [("result", f"won by {winner[1]}")]
    players_match = _BOTH_PLAYERS.fullmatch(line)
    headings = [parse_heading(part) for part in ((players_match[1], players_match[3]) if players_match else (line,))]
    if players_match and all(headings) and all(heading and heading[1].isdecimal() for heading in headings):
        return [("score", line)]
    return [heading for heading in headings if heading] if all(headings) else []


def format_move_lines(history: History) -> list[str]:
    """Return the moves of `history` as one line per move number."""
    lines: list[str] = []
    for ply, (position, move) in enumerate(history.iter_plies()):
        if position.turn is BLACK or not lines:
            lines.append(f"{history.get_move_number(ply)}{'.' if position.turn is BLACK else '...'}")
        lines[-1] += f" {position.format_move(move)}"
    return lines


def format_game(game: Game) -> str:
    """Return `game` as human-readable headings and numbered moves."""
    heading_names = {"Variant": "Game", "FEN": "Start"}
    tags = pgn_tags.build_pgn_tags(game) | {"Variant": game.variant.title}
    # Quote a name that would otherwise parse as a move.
    tags |= {side: f'"{tags[side]}"' for side in ("Black", "White") if _has_move_syntax(tags.get(side, ""))}
    headings = [
        f"{heading_names.get(name, name)}: {value}" for name, value in tags.items() if (name, value) != ("Result", "*")
    ]
    return "\n".join([*headings, "", *format_move_lines(game.history)]) + "\n"
