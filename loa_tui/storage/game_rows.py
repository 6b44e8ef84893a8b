"""Conversion between `StoredGame` and rows of the `games` table."""

import json
import math
import sqlite3
import time
from collections.abc import Container, Mapping
from datetime import date
from functools import lru_cache
from types import UnionType
from typing import Any

from loa_tui.rules import BLACK, VARIANTS, WHITE, Game, GamePlayer, History, LoaError, Outcome, Side, Termination
from loa_tui.rules.levels import ALL_LEVELS
from loa_tui.rules.time_control import parse_server_time_control
from loa_tui.rules.tournament import TournamentRef
from loa_tui.rules.variants import LOA
from loa_tui.storage.errors import CorruptGameError
from loa_tui.storage.models import StoredGame
from loa_tui.text import quote_input, strip_control_chars

PLY_COUNT_SQL = "(length(moves) - length(replace(moves, ' ', '')) + (moves != ''))"
"""The SQL expression for a game's ply count."""
IS_CORRESPONDENCE_SQL = "(coalesce(clock, '') GLOB '*d')"
"""The SQL condition for a game or challenge with a days-per-move time control."""
_WINNERS = {"black": BLACK, "white": WHITE, "draw": None}
_RESULTS = (None, "void", *_WINNERS)
# SQLite does not enforce column types, so each row is validated against these when it is read.
_COLUMN_TYPES: dict[str, type | UnionType] = {
    **dict.fromkeys(("revision", "seed", "ranked", "assisted", "opening", "casual", "stopped_short", "coached"), int),
    **dict.fromkeys(("game", "start", "options", "moves", "black_name", "white_name", "played_on"), str),
    **dict.fromkeys(
        ("black_player", "white_player", "draw_offer", "takeback_asked", "tournament", "round"), int | None
    ),
    **dict.fromkeys(("black_level", "white_level", "daily", "result", "clock", "event"), str | None),
    **dict.fromkeys(("black_time", "white_time", "turn_began"), float | None),
}
_VALID_REVISIONS = range(1 << 62)
# About 200 plies. A shorter game takes a few milliseconds to replay.
_MIN_CACHED_MOVES_LENGTH = 1000
_Row = sqlite3.Row | Mapping[str, Any]


def to_game_row(stored_game: StoredGame) -> dict[str, object]:
    """Return the column values for `stored_game`. The result and the score are computed from its game."""
    game = stored_game.game
    outcome, score = game.outcome, game.score
    player_columns = {
        f"{side.display_name.lower()}_{field_name}": getattr(game.players[side], field_name)
        for side in Side
        for field_name in ("name", "level", "player")
    }
    tournament_columns = dict(zip(TournamentRef._fields, stored_game.tournament_ref or (None, None, None), strict=True))
    return (
        player_columns
        | tournament_columns
        | {
            "revision": stored_game.revision,
            "game": game.variant.key,
            "start": str(game.history.start),
            "options": json.dumps(game.history.start.get_options()),
            "seed": game.seed,
            "daily": str(game.daily) if game.daily else None,
            "ranked": stored_game.ranked,
            "assisted": game.assisted,
            "moves": " ".join(map(str, game.history.moves)),
            "position": str(game.history.position) if stored_game.is_live and not outcome else None,
            "result": outcome.result if outcome else None,
            "reason": outcome.termination.value if outcome else None,
            "score": score.points if score else None,
            "draw_offer": stored_game.draw_offer,
            "played_on": game.played_on,
            "clock": str(game.time_control) if game.time_control else None,
            "black_time": game.time_left[BLACK] if game.time_left else None,
            "white_time": game.time_left[WHITE] if game.time_left else None,
            "opening": game.given_ply_count,
            "casual": game.casual,
            "stopped_short": game.has_truncated_search,
            "coached": game.coached,
            "turn_began": game.clock_updated_at,
            "deadline": game.deadline,
            "takeback_asked": game.takeback_requester,
            "updated": time.time(),
        }
    )


def _check_column_values(row: _Row) -> None:
    """Raise `ValueError` naming the first column of `row` whose type or value is invalid."""
    invalid_columns = [name for name, column_type in _COLUMN_TYPES.items() if not isinstance(row[name], column_type)]
    if not invalid_columns:
        allowed: dict[str, Container[object]] = {"revision": _VALID_REVISIONS, "game": VARIANTS, "result": _RESULTS}
        allowed |= dict.fromkeys(("black_level", "white_level"), (None, *ALL_LEVELS))
        allowed["opening"] = range(len(row["moves"]) + 1)
        invalid_columns = [name for name, values in allowed.items() if row[name] not in values]
    if invalid_columns:
        raise ValueError(f"its {invalid_columns[0].replace('_', ' ')} is {quote_input(str(row[invalid_columns[0]]))}")


def _parse_remaining_clock_seconds(row: _Row) -> tuple[float, float] | None:
    times = row["black_time"], row["white_time"]
    if not row["clock"] or times == (None, None):
        return None
    if not all(seconds is not None and 0 <= seconds < math.inf for seconds in (*times, row["turn_began"] or 0)):
        raise ValueError("its clocks show no time")
    return times


def _replay_moves(variant_key: str, start: str, options_json: str, moves: str) -> History:
    return History.from_moves(VARIANTS[variant_key].create_position(start, json.loads(options_json)), moves.split())


# Every tab that shows a game reads it again at each change, and they all share one process.
_replay_moves_cached = lru_cache(maxsize=32)(_replay_moves)


def parse_game_row(row: _Row) -> StoredGame:
    """Replay the game in `row` and return it. Raise `CorruptGameError` if `row` is invalid."""
    try:
        _check_column_values(row)
        variant = VARIANTS[row["game"]]
        replay = _replay_moves_cached if len(row["moves"]) >= _MIN_CACHED_MOVES_LENGTH else _replay_moves
        history = replay(row["game"], row["start"], row["options"], row["moves"])
        black, white = (
            GamePlayer(row[f"{prefix}_name"], row[f"{prefix}_level"], row[f"{prefix}_player"])
            for prefix in ("black", "white")
        )
        has_declared_outcome = row["result"] in _WINNERS and not history.outcome
        game = Game(
            variant,
            history,
            (black, white),
            row["seed"],
            date.fromisoformat(row["daily"]) if row["daily"] else None,
            bool(row["assisted"]),
            Outcome(_WINNERS[row["result"]], Termination(row["reason"])) if has_declared_outcome else None,
            row["played_on"],
            parse_server_time_control(row["clock"]) if row["clock"] else None,
            _parse_remaining_clock_seconds(row),
            row["opening"],
            bool(row["casual"]),
            bool(row["stopped_short"]),
            bool(row["coached"]),
            row["turn_began"],
            None if row["takeback_asked"] is None else Side(row["takeback_asked"]),
        ).with_scoring_rule_matching_points(row["score"])
        if game.daily and (variant is not LOA or game.human_side is not BLACK):
            raise ValueError("it is marked as a Daily, and is not one")
        draw_offer = None if row["draw_offer"] is None else Side(row["draw_offer"])
        # Releases before 2.0 stored offers that were made before each side had moved.
        draw_offer = draw_offer if game.both_players_have_moved else None
    except (LoaError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise CorruptGameError(row["id"], strip_control_chars(str(error))) from error
    tournament_ref = TournamentRef(row["tournament"], row["event"] or "", row["round"]) if row["tournament"] else None
    return StoredGame(
        game, row["id"], row["revision"], bool(row["ranked"]), draw_offer, bool(row["void"]), tournament_ref
    )
