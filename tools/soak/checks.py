"""Comparison of the server's results with the players' action log (`Journal`), with one message for each problem."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypedDict

from loa_tui.rules import BLACK, PASS, WHITE, History, Side, rating
from tools.soak.journal import CLOCK_SECONDS, Action, Journal, JournalEntry
from tools.soak.store_reader import StoredGame

_BLACK_SCORES = {"black": 1.0, "white": 0.0, "draw": 0.5}


class GameJson(TypedDict):
    """The fields of a game in the output of `loa club games --all --json` that this module reads."""

    id: int
    black: str
    white: str
    result: str | None
    reason: str | None
    rated: bool
    void: bool
    ended: float | None


def iter_game_problems(
    journal: Journal, games: Sequence[GameJson], stored_games: Mapping[int, StoredGame]
) -> Iterator[str]:
    """Yield an error message for each game that is missing, or whose moves, result or void flag disagree with
    `journal`.

    `journal` is the log of the players' actions, `games` is the output of `loa club games`, and `stored_games` has each
    game's moves by game ID.
    """
    for game_id in journal.entries.keys() - stored_games.keys():
        yield f"game {game_id} was aborted or has vanished"
    for game in games:
        history, entries = stored_games[game["id"]].history, journal.entries.get(game["id"], [])
        label = f"game {game['id']}, {game['black']} v {game['white']},"
        sent_moves = {(entry.side, entry.ply, entry.move) for entry in entries}
        for ply, (position, move) in enumerate(history.iter_plies()):
            if move != PASS and (position.turn, ply, str(move)) not in sent_moves:
                yield f"{label} has {move} at ply {ply}, which its player did not send"
        if game["void"] != (game["id"] in journal.voided_game_ids):
            yield f"{label} has void={game['void']}, which the host did not set"
        if not _is_result_consistent_with_journal(game, history, entries):
            result_text = f"has result={game['result']} reason={game['reason']} at ply {len(history.moves)}"
            yield f"{label} {result_text}, which no player chose. {_describe_last_turn_timing(game, history, entries)}"


def _is_result_consistent_with_journal(game: GameJson, history: History, entries: Sequence[JournalEntry]) -> bool:
    if history.outcome:
        return game["result"] == history.outcome.result
    final_actions = {
        (entry.side, entry.action)
        for entry in entries
        if entry.ply == len(history.moves) and entry.sent_at <= (game["ended"] or 0)
    }
    loser = WHITE if game["result"] == "black" else BLACK
    match game["reason"], game["result"]:
        case "agreed", "draw":
            return {(BLACK, Action.DRAW), (WHITE, Action.DRAW)} <= final_actions
        case "resigned", "black" | "white":
            return (loser, Action.RESIGN) in final_actions
        case "time", "black" | "white":
            return (loser, Action.STALL) in final_actions
    return False


def _describe_last_turn_timing(game: GameJson, history: History, entries: Sequence[JournalEntry]) -> str:
    side = history.position.turn
    summary = f"{side.display_name} had thought for {_sum_thinking_seconds(entries, side):.1f} s of {CLOCK_SECONDS:g}"
    last_entry = next((entry for entry in entries if (entry.side, entry.ply) == (side, len(history.moves))), None)
    if not last_entry:
        return f"{summary}, and was never shown the position."
    if not game["ended"]:
        return f"{summary}, and chose {last_entry.action}."
    return f"{summary}, and sent its {last_entry.action} at {last_entry.sent_at - game['ended']:+.1f} s from the end."


def _sum_thinking_seconds(entries: Sequence[JournalEntry], side: Side) -> float:
    return sum(entry.sent_at - entry.shown_at for entry in entries if entry.side is side)


def compute_max_lag_seconds(journal: Journal, stored_games: Mapping[int, StoredGame]) -> float:
    """Return the maximum clock time that any player lost to latency in one of `stored_games`.

    The loss is the time deducted from the player's clock minus the thinking time recorded in `journal`. Players who
    deliberately let their clock expire are excluded.
    """
    return max(
        (
            CLOCK_SECONDS - seconds_left - _sum_thinking_seconds(entries, side)
            for game_id, entries in journal.entries.items()
            if game_id in stored_games
            for side, seconds_left in zip(Side, stored_games[game_id].seconds_left, strict=True)
            if seconds_left is not None and all((entry.side, entry.action) != (side, Action.STALL) for entry in entries)
        ),
        default=0,
    )


def iter_tournament_problems(
    tournament: Mapping[str, Any], games: Sequence[GameJson], round_count: int
) -> Iterator[str]:
    """Yield a message for each way in which the Swiss `tournament`, from `tournament show --json`, is inconsistent.

    It must have finished `round_count` rounds, paired every entrant once per round, and scored the results in `games`.
    """
    label, games_by_id = f"tournament {tournament['id']}", {game["id"]: game for game in games}
    if (tournament["state"], len(tournament["rounds"])) != ("finished", round_count):
        yield f"{label} is {tournament['state']} after {len(tournament['rounds'])} of {round_count} rounds"
    points = defaultdict[str, float](float)
    pairings = [pairing for round_pairings in tournament["rounds"] for pairing in round_pairings]
    for pairing in pairings:
        if pairing["white"] is None:
            points[pairing["black"]] += 1
            continue
        game = games_by_id.get(pairing["game"])
        if not game or pairing["forfeit"] or pairing["result"] != ("void" if game["void"] else game["result"]):
            yield f"{label} has a pairing that does not count its game's result: {pairing}"
        elif (black_score := _BLACK_SCORES.get(pairing["result"])) is not None:
            points[pairing["black"]] += black_score
            points[pairing["white"]] += 1 - black_score
    if any(row["points"] != points[row["name"]] for row in tournament["standings"]):
        yield f"{label} has standings that differ from its games' points, {dict(points)}"
    names = Counter(row["name"] for row in tournament["standings"])
    for round_number, round_pairings in enumerate(tournament["rounds"], 1):
        if (
            Counter(pairing[side] for pairing in round_pairings for side in ("black", "white") if pairing[side])
            != names
        ):
            yield f"{label} did not pair every entrant exactly once in round {round_number}"


def iter_standings_problems(standings: Sequence[Mapping[str, Any]], games: Sequence[GameJson]) -> Iterator[str]:
    """Yield an error message for each row of `standings` whose rating, game count or points are inconsistent with
    `games`.

    A soak test is shorter than a day, so the growth of rating deviations during inactivity is ignored.
    """
    ratings = defaultdict[str, rating.Rating](lambda: rating.Rating(1500, 350))
    points = defaultdict[str, float](float)
    for game in sorted((game for game in games if game["rated"]), key=lambda game: game["ended"] or 0):
        if (black_score := _BLACK_SCORES.get(game["result"] or "")) is None:
            continue
        black, white = ratings[game["black"]], ratings[game["white"]]
        for name, score, own_rating, opponent in (
            (game["black"], black_score, black, white),
            (game["white"], 1 - black_score, white, black),
        ):
            ratings[name] = rating.apply_glicko2_update(
                own_rating, [rating.RatedResult(opponent.value, score, opponent.deviation)]
            )
            points[name] += score
    expected = {name: (round(value.value), value.games, points[name]) for name, value in ratings.items()}
    actual = {row["name"]: (row["rating"], row["games"], row["points"]) for row in standings}
    for name in sorted(expected.keys() | actual.keys()):
        if actual.get(name) != expected.get(name):
            yield f"{name} has rating, games and points {actual.get(name)}, but the games give {expected.get(name)}"
