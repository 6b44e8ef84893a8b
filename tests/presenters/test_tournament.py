"""Tests of the tournament presenter."""

import time

import pytest

from loa_tui.presenters import tournament
from loa_tui.presenters.tournament import TournamentAction, TournamentController, TournamentForm
from loa_tui.rules import LoaError
from loa_tui.rules.time_control import TimeControl
from loa_tui.rules.tournament import PairingSystem
from loa_tui.session.user_session import UserSession
from loa_tui.tournament import formatting, state
from tests.support.helpers import execute_sql
from tests.tournament.test_tournaments import club

__all__ = ["club"]

UNSTARTED_GAME_WARNING = "You forfeit a game in which a side has yet to move. One that is under way goes on."


def build_view(user):
    return TournamentController(user, 1).build_view()


def get_leave_confirmation(user):
    return build_view(user).actions[TournamentAction.LEAVE].confirmation


def test_summary_reflects_each_tournament_status(club):
    amy, bob = club.users["amy"], club.users["bob"]
    tournament.create_tournament_from_args(amy, PairingSystem.SWISS, ["reversi"], 10)
    [summary] = tournament.list_open_tournament_summaries(amy)
    assert summary.description == "Swiss, Reversi, 5+3, rated. Not started, 1 joined. You have joined."
    assert summary.start_time == ("Starts", time.time() + 600)
    assert tournament.list_open_tournament_summaries(bob)[0].entry_text is None
    TournamentController(bob, 1).perform_action(TournamentAction.JOIN)
    TournamentController(amy, 1).perform_action(TournamentAction.START)
    start_timestamp = time.time()
    club.advance_time(5)
    [summary] = tournament.list_joined_tournament_summaries(bob)
    assert (summary.status_text, summary.start_time) == ("running, round 1 of 1", ("Started", start_timestamp))
    club.finish_round()
    [summary] = tournament.list_ended_tournament_summaries(bob)
    assert (summary.status_text, summary.start_time) == ("finished, amy won", ("Started", start_timestamp))
    assert tournament.list_member_tournament_results(amy, bob.player.id) == [(summary, "2nd of 2")]
    assert not tournament.list_open_tournament_summaries(bob)


def test_cancelled_tournament_shows_its_planned_start_time(club):
    amy = club.users["amy"]
    tournament.create_tournament_from_args(amy, PairingSystem.ARENA, [], 10)
    TournamentController(amy, 1).perform_action(TournamentAction.CANCEL)
    assert tournament.list_ended_tournament_summaries(amy)[0].start_time == ("Was planned for", time.time() + 600)


def test_start_time_text_includes_time_zone(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        text = str(formatting.StartTime("Starts", 1_799_436_600))
    time.tzset()
    assert text == "Starts Sat 9 Jan 2027, 04:30 JST"


def test_corrupt_start_time_is_omitted(club):
    club.start_tournament("arena", 2)
    execute_sql(club.store.database.path, "UPDATE tournaments SET started_at = 1e300")
    assert tournament.list_open_tournament_summaries(club.users["amy"])[0].start_time is None


@pytest.mark.parametrize(
    ("system", "expected_reason"),
    [
        ("round-robin", "A round robin can't be joined once it has begun."),
        ("swiss", "Cup can't be joined, since its last round has been paired."),
        ("arena", "Cup is full, with 2 players."),
    ],
)
def test_view_shows_why_user_cannot_join(club, monkeypatch, system, expected_reason):
    monkeypatch.setitem(state.MAX_PLAYER_COUNTS, PairingSystem.ARENA, 2)
    club.start_tournament(system, 2)
    view = build_view(club.users["eve"])
    assert (view.player_status, view.actions) == (expected_reason, {})
    with pytest.raises(LoaError, match=expected_reason[1:-1]):
        TournamentController(club.users["eve"], 1).perform_action(TournamentAction.JOIN)


def test_guest_is_told_why_they_cannot_join(club):
    club.start_tournament("arena", 2)
    view = build_view(UserSession(club.store, club.store.players.add_guest()))
    assert view.player_status.startswith("A guest can't come back")
    assert not view.actions


def test_leaving_forfeits_game_that_started_during_confirmation(club):
    club.start_tournament("arena", 1)
    controller = TournamentController(club.users["amy"], 1)
    assert get_leave_confirmation(club.users["amy"]).endswith("paired before you answer, you forfeit that game.")
    TournamentController(club.users["bob"], 1).perform_action(TournamentAction.JOIN)
    club.advance_time(0)
    assert controller.perform_action(TournamentAction.LEAVE) == "You have left Cup. That has forfeited 1 game."
    assert [(row.label, row.points) for row in controller.build_view().standings] == [
        ("bob", 2),
        ("amy (left) (you)", 0),
    ]


@pytest.mark.parametrize(("ply_count", "expected_open_count"), [(0, 0), (1, 0), (2, 1)])
def test_leaving_forfeits_game_unless_both_sides_have_moved(club, ply_count, expected_open_count):
    club.start_tournament("arena", 2)
    [game] = club.unfinished_games
    club.play_plies(game, ply_count)
    black = club.users[game["black"]]
    assert get_leave_confirmation(black).endswith(UNSTARTED_GAME_WARNING)
    TournamentController(black, 1).perform_action(TournamentAction.LEAVE)
    assert len(club.unfinished_games) == expected_open_count


def test_confirmation_states_consequences_of_leaving_round_robin(club):
    club.start_tournament("round-robin", 4, "--break", 0)
    assert get_leave_confirmation(club.users["amy"]).endswith("You forfeit each round that you miss.")
    club.finish_round()
    club.finish_round()
    club.finish_game(next(game for game in club.unfinished_games if "amy" in game.values()))
    assert get_leave_confirmation(club.users["amy"]) == "Leave this tournament? You can't join again."


def test_truncated_standings_include_users_row(club):
    club.start_tournament("swiss", 4)
    view = TournamentController(club.users["dee"], 1).build_view(row_limit=1)
    assert ([row.label for row in view.standings], view.is_truncated) == (["amy", "dee (you)"], True)


def test_selecting_arena_resets_correspondence_time_control(club):
    form = TournamentForm()
    form.set_value("time_control", TimeControl(0, 0, 3))
    form.set_value("system", PairingSystem.ARENA)
    form.set_value("minutes", 15)
    assert all(field.value in field.choices for field in form.list_fields())
    form.create_tournament(club.users["amy"])
    assert build_view(club.users["amy"]).summary.config_text == "15-minute arena, Lines of Action, 5+3, rated"
