"""Tests of the soak test's checks, which compare stored games and tournaments with the players' action log."""

import pytest

from loa_tui.rules import BLACK, WHITE
from tests.support.helpers import build_history
from tools.soak import checks
from tools.soak.journal import Action, Journal, JournalEntry
from tools.soak.store_reader import StoredGame

GAME = {"id": 1, "black": "amy", "white": "bob", "rated": True, "void": False, "ended": 20.0}
STORED_GAMES = {1: StoredGame(1, ("amy", "bob"), build_history("reversi", "f5 d6"), (8.0, 8.5), True)}
MOVES = [JournalEntry(BLACK, 0, Action.MOVE, 1, 1.25, "f5"), JournalEntry(WHITE, 1, Action.MOVE, 2, 2.25, "d6")]


def list_soak_problems_for_game(entries, **fields):
    return list(checks.iter_game_problems(Journal({1: entries}), [GAME | fields], STORED_GAMES))


@pytest.mark.parametrize(
    ("result", "reason", "actions"),
    [
        ("white", "time", {BLACK: Action.STALL}),
        ("white", "resigned", {BLACK: Action.RESIGN}),
        ("draw", "agreed", {BLACK: Action.DRAW, WHITE: Action.DRAW}),
    ],
)
def test_soak_reports_game_result_that_no_player_action_caused(result, reason, actions):
    entries = [JournalEntry(side, 2, action, 3, 3) for side, action in actions.items()]
    assert not list_soak_problems_for_game(MOVES + entries, result=result, reason=reason)
    assert list_soak_problems_for_game(MOVES + entries[1:], result=result, reason=reason)
    assert list_soak_problems_for_game(MOVES + entries, result=result, reason=reason, ended=2.5)
    assert list_soak_problems_for_game(MOVES + entries, result="black", reason=reason)


@pytest.mark.parametrize("reason", ["time", "forfeit", "abandoned"])
def test_soak_reports_loss_by_player_who_moved_in_time(reason):
    [problem] = list_soak_problems_for_game(
        [*MOVES, JournalEntry(BLACK, 2, Action.MOVE, 3, 3.25, "c3")], result="white", reason=reason
    )
    assert "Black had thought for 0.5 s of 9, and sent its move at -16.8 s from the end." in problem


def test_soak_reports_stored_change_missing_from_action_log():
    entries = [MOVES[0], JournalEntry(BLACK, 2, Action.RESIGN, 3, 3)]
    move_problem, void_problem = list_soak_problems_for_game(entries, result="white", reason="resigned", void=True)
    assert "d6 at ply 1" in move_problem
    assert "void=True" in void_problem


def test_soak_reports_game_missing_from_database():
    assert list(checks.iter_game_problems(Journal({2: []}), [], {})) == ["game 2 was aborted or has vanished"]


def test_measured_lag_excludes_thinking_time():
    assert checks.compute_max_lag_seconds(Journal({1: MOVES}), STORED_GAMES) == 0.75


@pytest.mark.parametrize(
    ("pairing_fields", "points", "round_count", "is_valid"),
    [({}, 1, 1, True), ({}, 2, 1, False), ({}, 1, 2, False), ({"forfeit": True}, 1, 1, False)],
)
def test_soak_reports_tournament_inconsistent_with_games(pairing_fields, points, round_count, is_valid):
    pairing = {"black": "amy", "white": "bob", "game": 1, "result": "black", "forfeit": False} | pairing_fields
    standings = [{"name": "amy", "points": points}, {"name": "bob", "points": 0}]
    tournament = {"id": 1, "state": "finished", "rounds": [[pairing]], "standings": standings}
    assert (
        not list(checks.iter_tournament_problems(tournament, [GAME | {"result": "black"}], round_count))
    ) == is_valid


def test_soak_reports_standings_inconsistent_with_games():
    standings = [
        {"name": "amy", "rating": 1662, "games": 1, "points": 1},
        {"name": "bob", "rating": 1338, "games": 1, "points": 0},
    ]
    assert not list(checks.iter_standings_problems(standings, [GAME | {"result": "black"}]))
    assert len(list(checks.iter_standings_problems(standings, [GAME | {"result": "draw"}]))) == 2
