"""Conversion between `Game` metadata and PGN tags. Every other record format maps its metadata to PGN tags."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime
from itertools import takewhile

from loa_tui.records.parsed_game import RecordError
from loa_tui.rules import BLACK, VARIANTS, WHITE, Game, LoaError, Outcome, Side, Termination, Variant
from loa_tui.rules.opening_names import find_opening_name
from loa_tui.rules.time_control import MAX_DAYS_PER_MOVE, TimeControl, parse_time_control
from loa_tui.rules.variants import LOA, REVERSI, ROLLOVER, SCRAMBLED
from loa_tui.text import quote_input, strip_control_chars

MOVER_WINS = "mover wins"
"""The Rules tag value for the rule that a move which connects both sides' pieces wins for the player who made it."""
_VARIANT_ALIASES = {"othello": REVERSI, "flipello": REVERSI, "linesofactionscrambledeggs": SCRAMBLED, "force": ROLLOVER}
# XOT is Reversi from a preset eight-ply opening, which is included in the record's moves.
_XOT_NAMES = ("xot", "othelloxot", "reversixot")
_XOT_PLIES = 8
_VARIANT_ALIASES |= dict.fromkeys(_XOT_NAMES, REVERSI)
_VARIANTS = _VARIANT_ALIASES | {
    re.sub(r"\W", "", name.lower()): variant for variant in VARIANTS.values() for name in (variant.key, variant.title)
}
_GAME_FIELD_TAGS = {"variant", "game", "date", "utcdate", "black", "white", "p1", "p2", "result", "fen", "setup"}
_GAME_FIELD_TAGS |= {"rules", "daily", "score", "startpos", "givenplies"}
_UNSPECIFIED_VARIANTS = ("", "standard", "fromposition", "normal")
_TERMINATION_KEYWORDS = {
    "resign": Termination.RESIGNED,
    "agree": Termination.AGREED,
    "abandon": Termination.ABANDONED,
    "time": Termination.TIME,
}
_TERMINATION_KEYWORDS |= {"forfeit": Termination.FORFEIT}
_CORRESPONDENCE_TIME_CONTROLS = {
    int(clock.seconds): clock for clock in (TimeControl(0, 0, days + 1) for days in range(MAX_DAYS_PER_MOVE))
}


def build_pgn_tags(game: Game) -> dict[str, str]:
    """Return the PGN tags of `game`, omitting empty values."""
    outcome = game.outcome
    tags = {
        # PlayStrategy capitalises every word.
        "Variant": game.variant.title.title() if game.variant is LOA else game.variant.title,
        "Date": game.played_on,
        "Black": strip_control_chars(game.players[BLACK].name),
        "White": strip_control_chars(game.players[WHITE].name),
        "Result": format_result(game),
        "Termination": outcome.termination if outcome and outcome.termination in _TERMINATION_KEYWORDS.values() else "",
        "TimeControl": format_time_control(game.time_control) if game.time_control else "",
        "FEN": "" if game.has_standard_start else str(game.history.start),
        "Opening": find_opening_name(game.history) or "",
        "Rules": MOVER_WINS if game.history.start.get_options().get("mover_wins") else "",
        "GivenPlies": str(game.given_ply_count or ""),
        "Daily": str(game.daily or ""),
        "Score": str(game.score.points) if game.daily and game.score else "",
    }
    return {name: value for name, value in tags.items() if value}


def format_time_control(time_control: TimeControl) -> str:
    """Return `time_control` as a PGN tag value: "SECONDS+INCREMENT", or "1/SECONDS" for a correspondence game."""
    return (
        f"1/{time_control.seconds:.0f}" if time_control.days else f"{time_control.seconds:g}+{time_control.increment}"
    )


def select_extra_tags(raw_tags: Mapping[str, str], game: Game) -> dict[str, str]:
    """Return the PGN tags in `raw_tags` whose values are not already stored in a field of `game`.

    Tags with an invalid name or an empty value are omitted.
    """
    extra_tags = {}
    for name, value in raw_tags.items():
        key, value = name.lower(), strip_control_chars(value).strip()
        if key in _GAME_FIELD_TAGS or value in ("", "?", "-") or not re.fullmatch(r"\w{1,64}", name):
            continue
        represented_values = {
            "termination": game.declared_outcome
            and game.declared_outcome.termination in _TERMINATION_KEYWORDS.values(),
            "timecontrol": game.time_control,
        }
        if key == "opening" and value == find_opening_name(game.history):
            continue
        if not (represented_values.get(key) or (game.daily and value == "The Daily")):
            extra_tags[name.title() if key in ("event", "site", "round") else name] = value
    return extra_tags


def compute_final_disc_counts(game: Game) -> tuple[int, int] | None:
    """Return Black's and White's disc scores if `game` ended by disc count, or else None."""
    if not (outcome := game.outcome) or outcome.termination is not Termination.DISCS:
        return None
    black, white = (game.history.position.compute_score(side, outcome, 0).points for side in Side)
    return black, white


def format_result(game: Game) -> str:
    """Return the Result tag of `game`: the disc scores of a completed Reversi game, or 1-0, 0-1, 1/2-1/2 or *."""
    if disc_counts := compute_final_disc_counts(game):
        return f"{disc_counts[BLACK]}-{disc_counts[WHITE]}"
    return {"black": "1-0", "white": "0-1", "draw": "1/2-1/2"}[game.outcome.result] if game.outcome else "*"


def find_variant(name: str) -> Variant | None:
    """Return the variant whose key, title or alias is `name`, ignoring case and punctuation, or None."""
    return _VARIANTS.get(_normalize_variant_name(name))


def _normalize_variant_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def parse_preset_ply_count(tags: Mapping[str, str], game: Game) -> int:
    """Return the number of opening plies of `game` that were preset and not chosen by its players.

    It is read from the GivenPlies entry of `tags`. An XOT game, which is Reversi with a preset opening, defaults to 8.
    """
    is_xot = _normalize_variant_name(tags.get("variant", "")) in _XOT_NAMES and game.has_standard_start
    stated_count = tags.get("givenplies", "").strip()
    ply_count = int(stated_count) if re.fullmatch(r"[0-9]{1,4}", stated_count) else _XOT_PLIES if is_xot else 0
    return min(ply_count, len(game.history.moves))


def parse_variant(name: str) -> Variant | None:
    """Return the variant that the Variant tag value `name` identifies, or None if `name` specifies no variant.

    Raise `RecordError` if the variant is unsupported.
    """
    if not (variant := find_variant(name)) and re.sub(r"\W", "", name.lower()) not in _UNSPECIFIED_VARIANTS:
        raise RecordError(f"{quote_input(name)} is not one of the games played here")
    return variant


def parse_rule_options(rules: str) -> dict[str, bool]:
    """Return the rule options in the Rules tag `rules`. Raise `RecordError` for misère rules."""
    if re.search(r"\b(?:anti|mis[eè]re|reversed?\b)", rules, re.IGNORECASE):
        raise RecordError(f"the rules {quote_input(rules)} are not played here")
    return {"mover_wins": MOVER_WINS in rules.lower().replace("-", " ")}


def parse_outcome(tags: dict[str, str], to_move: Side) -> Outcome | None:
    """Parse the "result" and "termination" entries of `tags`, and return the outcome, or None for an unfinished game.

    In a score such as 40-24, the first number is Black's. `to_move` is the side to move in the final position. If the
    result is a resignation that names no player, `to_move` is assumed to have resigned. Raise `RecordError` if the
    result can't be parsed.
    """
    text = re.sub(r"[‐-―−]", "-", tags.get("result", "")).lower().replace("½", "1/2").strip()
    termination_text = f"{text} {tags.get('termination', '').lower()}"
    termination = next(
        (termination for keyword, termination in _TERMINATION_KEYWORDS.items() if keyword in termination_text),
        Termination.STATED,
    )
    named_side = next((side for side in Side if text.startswith(side.display_name.lower())), None)
    if text in ("mover wins", "mover loses"):
        named_side = to_move
    elif won_by := re.fullmatch(r"(?:game )?won by (\S+).*", text):
        named_side, text = _find_side_by_name(won_by[1], tags), f"{won_by[1]} won"
    elif named_side is None and "resign" in text:
        named_side = _find_side_by_name(text.split()[0], tags)
    winner: Side | None
    if re.search(r"resign(?!ation)", text):
        winner = (to_move if named_side is None else named_side).opponent
    elif text.startswith(("1/2", "draw", "agreed", "0.5")):
        winner = None
    elif named_side is not None and re.fullmatch(r"\S+( (wins|won)\b.*)?", text):
        winner = named_side
    elif named_side is not None and re.fullmatch(r"\w+ (loses|lost)\b.*", text):
        winner = named_side.opponent
    elif score := re.match(r"(\d{1,2}) ?[-:] ?(\d{1,2})\b", text):
        black, white = int(score[1]), int(score[2])
        if not black + white:
            return None
        winner = BLACK if black > white else WHITE if white > black else None
    elif text in ("", "*", "?", "-", "unfinished", "unknown"):
        return None
    else:
        raise RecordError(f"the result {quote_input(text)} can't be read; write 1-0, 0-1, 1/2-1/2 or *")
    return Outcome(
        winner, termination if (winner is None) == (termination is Termination.AGREED) else Termination.STATED
    )


def _find_side_by_name(word: str, tags: dict[str, str]) -> Side | None:
    sides = [side for side in Side if word == side.display_name.lower()] or [
        side for side in Side if word in tags.get(side.display_name.lower(), "").lower().split()
    ]
    return sides[0] if len(sides) == 1 else None


def parse_time_control_tag(text: str) -> TimeControl | None:
    """Parse the TimeControl tag `text`, whose unit is seconds. Return None if it is invalid or out of range."""
    if (correspondence_match := re.fullmatch(r"1/([0-9]{5,7})", text.strip())) and int(
        correspondence_match[1]
    ) in _CORRESPONDENCE_TIME_CONTROLS:
        return _CORRESPONDENCE_TIME_CONTROLS[int(correspondence_match[1])]
    match = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]{1,3})?)(?:\+([0-9]{1,6}))?", text.strip())
    try:
        return parse_time_control(f"{float(match[1]) / 60:.3f}+{match[2] or 0}") if match else None
    except LoaError:
        return None


def normalize_date(text: str) -> str:
    """Convert the date `text` to YYYY-MM-DD or a prefix of that. A date in an unrecognized format is preserved."""
    if re.fullmatch(r"[0-9]{9,10}", text):
        return str(datetime.fromtimestamp(int(text), UTC).date())
    if match := re.match(r"([0-9]{4})(?:[-./]([0-9]{1,2})(?:[-./]([0-9]{1,2}))?)?(?![0-9])", text):
        return "-".join(part.zfill(2) for part in takewhile(int, filter(None, match.groups())))
    return strip_control_chars(text) if text.strip("?.-0") else ""


def parse_daily_date(text: str) -> date:
    """Parse `text`, the value of the PGN tag "Daily", as a date. Raise `RecordError` if `text` is invalid."""
    try:
        return date.fromisoformat(normalize_date(text))
    except ValueError:
        raise RecordError(f"the Daily's date {quote_input(text)} is not a date") from None
