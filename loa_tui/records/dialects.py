"""Normalization of other programs' PGN dialects, and of tag name aliases such as blackPlayerName or Winner."""

import re
from collections.abc import Mapping

from loa_tui.records import diagrams, move_syntax, pgn_tags
from loa_tui.records.parsed_game import MoveToken, ParsedGame
from loa_tui.records.pgn_tags import find_variant
from loa_tui.records.positions import FenDialect

# These sites list the players in move order, and label the first mover as White.
_FIRST_MOVER_FIRST_SITES = re.compile(r"cutegames|little\s*golem", re.IGNORECASE)
# PlayStrategy numbers its rows in the opposite direction, so its games never start with these moves.
_STANDARD_FIRST_DROP = re.compile(r"p@(?:d3|c4|f5|e6)")
_UNSUPPORTED_VARIANT = re.compile(
    r"(?<![a-z])(?:(?:anti|reversed?|mis[eè]re|grand|octagon|hexa?|loser'?s)[-_ ]?(?:othello|reversi|flipello)"
    r"|(?:othello|reversi)[-_ ]?(?:anti|mis[eè]re|(?:6|10) ?x ?(?:6|10))|(?:6|10) ?x ?(?:6|10) (?:othello|reversi)"
    r"|flipello10)(?![a-z])",
    re.IGNORECASE,
)
_VARIANT_NAME = re.compile(r"\b(?:lines of action|loa|scrambled eggs|othello|reversi)\b")


def is_first_player_labelled_white(site: str) -> bool:
    """Return whether the PGN Site tag `site` names a website that labels the first player as White instead of Black."""
    return bool(_FIRST_MOVER_FIRST_SITES.search(site))


def find_fen_dialect(text: str) -> FenDialect | None:
    """Return the `FenDialect` whose name, such as "playstrategy", occurs in `text`.

    Return None if `text` names no dialect or several dialects.
    """
    matches = [dialect for dialect in FenDialect if dialect in text.lower()]
    return matches[0] if len(matches) == 1 else None


def find_variant_key(title: str) -> str:
    """Return the key of the game variant that the lower-case string `title` names.

    Return "" if `title` names no variant or several variants.
    """
    variants = {find_variant(name) for name in _VARIANT_NAME.findall(title)}
    return variant.key if len(variants) == 1 and (variant := variants.pop()) else ""


def find_unsupported_variant(text: str) -> str:
    """Return the first name of an unsupported variant in `text`, such as "Anti-Othello", or "" if there is none."""
    return match[0] if (match := _UNSUPPORTED_VARIANT.search(text)) else ""


def set_unsupported_variant_tag(parsed_game: ParsedGame, title: str = "") -> None:
    """Set the variant tag of `parsed_game` if the game is described as an unsupported variant, such as Anti-Othello.

    The variant name is searched for in `title` and in the game's Event, Title and Game tags. Setting the tag makes
    validation reject the game. An existing variant tag is not changed.
    """
    if "variant" not in parsed_game.tags:
        descriptions = (
            text for name, text in parsed_game.raw_tags.items() if name.lower() in ("event", "title", "game")
        )
        if name := find_unsupported_variant(" / ".join([title, *descriptions])):
            parsed_game.tags["variant"] = name


def normalize_dialect(parsed_game: ParsedGame) -> None:
    """Rewrite the site-specific tags and moves of `parsed_game` in place, and detect its FEN dialect."""
    tags = parsed_game.tags
    first_colour = next((name for name in tags if name in ("black", "white")), None)
    if first_colour == "white" and is_first_player_labelled_white(tags.get("site", "")):
        parsed_game.tags = tags = {_swap_colour_prefix_of_tag(name): value for name, value in tags.items()}
        parsed_game.raw_tags = {_swap_colour_prefix_of_tag(name): value for name, value in parsed_game.raw_tags.items()}
    if "adjudicated" in tags:
        tags.setdefault("termination", tags["adjudicated"])
    if tags.get("fen", "").strip().lower() == "startpos":
        del tags["fen"]
    first_move = next((move.text for group in parsed_game.move_groups for move in group), "")
    if _STANDARD_FIRST_DROP.match(first_move) and "fen" not in tags:
        parsed_game.move_groups = [
            [MoveToken(move.text.replace("p@", ""), *move[1:]) for move in group] for group in parsed_game.move_groups
        ]
    is_playstrategy = first_move.startswith("p@") or "p1" in tags or tags.get("variant", "").lower() == "flipello"
    if fen_dialect := find_fen_dialect(tags.get("site", "")) or (FenDialect.PLAYSTRATEGY if is_playstrategy else None):
        parsed_game.fen_dialect = parsed_game.fen_dialect or fen_dialect


def _swap_colour_prefix_of_tag(name: str) -> str:
    """Return the tag `name` with its colour prefix swapped, such as "BlackElo" for "WhiteElo"."""
    opposite_colour = {"black": "white", "white": "black"}.get(name[:5].lower())
    return f"{opposite_colour.title() if name[0].isupper() else opposite_colour}{name[5:]}" if opposite_colour else name


_TAG_ALIASES = {
    "black": "black blackname blackplayer blackplayername playerblack pb noir schwarz 黒",
    "white": "white whitename whiteplayer whiteplayername playerwhite pw blanc weiss 白",
    "blackscore": "blackscore blackdiscs blackdisks blackstones blackcount scoreblack",
    "whitescore": "whitescore whitediscs whitedisks whitestones whitecount scorewhite",
    "date": "date year playedon gamedate utcdate",
    "result": "result outcome",
    "winner": "winner",
    "termination": "termination reason",
    "variant": "variant",
    "fen": "fen start startposition startboard position board setup obf",
    "turn": "turn tomove sidetomove startcolor startcolour",
    "moves": "moves gamemoves movelist movetext transcript kifu sequence record pgn 棋譜",
    "Event": "event eventname tournament tournamentname",
    "Round": "round",
    "Site": "site",
    "FinalScore": "score finalscore",
    "Opening": "opening openingname",
    "Title": "title name",
    "TimeControl": "timecontrol",
    "rules": "rules",
    "givenplies": "givenplies",
    "daily": "daily",
    "dailypoints": "dailypoints",
}
_TAGS_BY_ALIAS = {alias: name for name, aliases in _TAG_ALIASES.items() for alias in aliases.split()}
_RESULTS_BY_WINNER = {
    "1": "1-0",
    "+1": "1-0",
    "b": "1-0",
    "-1": "0-1",
    "w": "0-1",
    "0": "draw",
    "d": "draw",
    "tie": "draw",
}
_SQUARE_COUNT = 64


def resolve_tag_name(label: str) -> str:
    """Return the canonical tag name for the CSV column or field name `label`, or "" if `label` is unknown.

    A lower-case result, such as "black", is a key of `ParsedGame.tags`. A capitalized result, such as "Event", is a key
    of `ParsedGame.raw_tags`.
    """
    return _TAGS_BY_ALIAS.get(re.sub(r"[\W_]", "", label.lower()), "")


def add_aliased_tags(parsed_game: ParsedGame, values_by_label: Mapping[str, str]) -> None:
    """Store each entry of `values_by_label` as a tag of `parsed_game`, converting its label to the canonical name.

    An entry with an unknown label is stored in `parsed_game.raw_tags`.
    """
    for label, value in values_by_label.items():
        if not (value := value.strip()):
            continue
        name = resolve_tag_name(label)
        if label.strip().lower() == "game":
            name = "variant" if pgn_tags.find_variant(value) or find_unsupported_variant(value) else "GameName"
        elif name == "fen" and not (value.count("/") > 2 or len(value) > _SQUARE_COUNT // 2):
            name = ""  # It may be a board number or a rank.
        if name.endswith("score") and "disc" not in label.lower():
            parsed_game.raw_tags.setdefault(_convert_label_to_tag_name(label), value)
        if name == "turn":
            parsed_game.turn = diagrams.parse_side(value)
        elif name.islower() and name != "moves":
            parsed_game.tags.setdefault(name, value)
        else:
            parsed_game.raw_tags.setdefault(name if name[:1].isupper() else _convert_label_to_tag_name(label), value)
    if time_control := parsed_game.raw_tags.get("TimeControl"):
        parsed_game.tags.setdefault("timecontrol", time_control)


def _convert_label_to_tag_name(label: str) -> str:
    """Convert `label` to a PGN tag name, such as "BlackTheoreticalScore" for "black_theoretical_score"."""
    return "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", label))


def normalize_result_tag(parsed_game: ParsedGame) -> None:
    """Normalize the result tag of `parsed_game`, deriving it from the winner or the scores if it is missing."""
    tags = parsed_game.tags
    stated_result = tags.get("result") or tags.get("winner", "")
    results_by_player = {tags.get("black"): "1-0", tags.get("white"): "0-1"}
    # A player may be named "black" or "draw", and these are the results that the CSV writer uses.
    if (
        len(results_by_player) == 2
        and stated_result in results_by_player
        and stated_result not in ("black", "white", "draw")
    ):
        tags["result"] = results_by_player[stated_result]
    elif stated_result:
        tags["result"] = _RESULTS_BY_WINNER.get(
            _normalize_result_text(stated_result), _normalize_result_text(stated_result)
        )
    elif result := _format_result_from_scores(
        _normalize_result_text(tags.get("blackscore", "")), _normalize_result_text(tags.get("whitescore", ""))
    ):
        tags["result"] = result
    elif re.fullmatch(r"\d\d?-\d\d?", score := parsed_game.raw_tags.get("FinalScore", "")):
        tags["result"] = score


def _normalize_result_text(value: str) -> str:
    return move_syntax.normalize_move_text(value).removesuffix(".0")


def _format_result_from_scores(black: str, white: str) -> str:
    """Return a game result such as "40-24" or "draw" for Black's score `black` and White's score `white`.

    If only `black` is given, White's score is 64 minus `black`, as in WTHOR files. Return "" if a score is missing and
    can't be derived.
    """
    if black.isdecimal() and not white and 1 < int(black[:3]) <= _SQUARE_COUNT:
        white = str(_SQUARE_COUNT - int(black))
    if black == white and black in ("0.5", "½", "1/2"):
        return "draw"
    return f"{black}-{white}" if black and white else ""
