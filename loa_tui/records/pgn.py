"""PGN tag parsing and PGN output. `text_parser` parses the movetext."""

import re

from loa_tui.records import dialects, movetext, pgn_tags, positions, text_format
from loa_tui.records.parsed_game import MAX_TAG_COUNT, MAX_TEXT_LENGTH
from loa_tui.rules import Game
from loa_tui.rules.game_tree import GameTree
from loa_tui.text import quote_input

_START = re.compile(r"\[\s*\w+\s+[\"“”]|\[\w*\s*$")
_TAG = re.compile(r'\[\s*(\w+)\s+"((?:[^"\\]|\\.)*+)"\s*\]\s*')
# Some programs do not escape quotes, and word processors replace them with typographic quotes.
_LOOSE_TAG = re.compile(r'\[\s*(\w+)\s+["“”](.*)["“”]\s*\]$')
_ESCAPED = re.compile(r'\\([\\"])')
_TAG_ALIASES = {"p1": "black", "p2": "white", "utcdate": "date", "game": "variant"}
_FEN_ALIASES = ("position", "start", "startpos", "board", "setup")


def starts_with_tag(line: str) -> bool:
    """Return whether `line` starts like a PGN tag pair."""
    return bool(_START.match(line))


def parse_tags(line: str) -> tuple[dict[str, str], str]:
    """Return the tags at the start of `line`, with their names as written, and the rest of `line`."""
    tags, offset = dict[str, str](), 0
    while len(tags) <= MAX_TAG_COUNT and (match := _TAG.match(line, offset) or _LOOSE_TAG.match(line, offset)):
        value, offset = match[2][: 2 * MAX_TEXT_LENGTH + 2], match.end()
        tags.setdefault(match[1], _ESCAPED.sub(r"\1", value) if "\\" in value else value)
    return tags, line[offset:]


def normalize_tag_names(tags: dict[str, str]) -> dict[str, str]:
    """Return a copy of `tags` in which the value of each alias tag is also stored under the canonical tag name.

    For example, PlayStrategy's tags P1 and P2 are aliases of the player name tags.
    """
    normalized = {name: value for name, value in tags.items() if name != "game" or pgn_tags.find_variant(value)}
    fen_values = [tags[name] for name in _FEN_ALIASES if name in tags and positions.find_position(tags[name])]
    normalized = {"fen": fen_values[0]} | normalized if fen_values else normalized
    return {_TAG_ALIASES[name]: value for name, value in normalized.items() if name in _TAG_ALIASES} | normalized


def describe_unclosed_tag(line: str) -> str:
    """Return the error message for a `line` that starts a tag and does not close it."""
    return f"the tag {quote_input(line)} is not closed, so the record may be cut off"


def format_game(game: Game) -> str:
    """Return `game` as PGN."""
    return format_tree(GameTree(game))


def format_tree(tree: GameTree, include_passes: bool = True) -> str:
    """Return `tree` as PGN, with its comments, NAGs and variations.

    If `include_passes` is false, passes are omitted and do not count in the move numbers, as in WTHOR exports.
    """
    game = tree.game
    tags = pgn_tags.build_pgn_tags(game)
    if re.fullmatch(r"(\d{4}(-\d\d){0,2})?", game.played_on):
        tags["Date"] = ".".join([*(game.played_on or "????").split("-"), "??", "??"][:3])
    roster = {"Event": "The Daily" if game.daily else "?", "Site": "?", "Date": "?", "Round": "-"}
    black_first = dialects.is_first_player_labelled_white(tree.tags.get("Site", ""))
    roster |= dict.fromkeys(("Black", "White") if black_first else ("White", "Black"), "?")
    tags = roster | {"Result": "*"} | tags | ({"SetUp": "1"} if "FEN" in tags else {})
    tags |= tree.tags
    escaped = {name: value.replace("\\", "\\\\").replace('"', '\\"') for name, value in tags.items()}
    header = "".join(f'[{name} "{value}"]\n' for name, value in escaped.items())
    if tree.count_annotations() or not include_passes:
        moves = movetext.format_movetext_tokens(tree.root, include_passes)
    else:
        moves = " ".join(text_format.format_move_lines(game.history)).split()  # Avoids building nodes.
    return f"{header}\n{movetext.wrap_tokens([*moves, tags['Result']])}\n"
