"""Tests of how a disconnection affects an arena player's paused status and next pairing."""

import pytest

from loa_tui.tournament import player_api
from loa_tui.tournament.lifecycle import MIN_ABSENCE_SECONDS
from loa_tui.tournament.runner import ARENA_RECONNECT_SECONDS
from tests.tournament.test_tournaments import club

__all__ = ["club"]


def get_entrant_status(club, name):
    return next(row["attendance"] for row in club.tournament_json["standings"] if row["name"] == name)


def list_paired_player_names(club):
    return {game[side] for game in club.unfinished_games for side in ("black", "white")}


@pytest.fixture
def paused_player_name(club):
    """The name of an arena player who was paused because their first move timed out while they were connected."""
    club.start_tournament("arena", 2)
    name = club.unfinished_games[0]["black"]
    club.advance_time(62)
    club.advance_time(1)
    assert get_entrant_status(club, name) == "paused"
    return name


@pytest.mark.parametrize(
    ("offline_seconds", "expected_attendance"), [(0, "paused"), (1, "paused"), (MIN_ABSENCE_SECONDS + 1, "in")]
)
def test_login_reactivates_paused_entrant_only_after_long_absence(
    club, paused_player_name, offline_seconds, expected_attendance
):
    club.disconnect_player(paused_player_name)
    club.advance_time(offline_seconds)
    club.connect_player(paused_player_name)
    assert get_entrant_status(club, paused_player_name) == expected_attendance


def test_second_connection_does_not_reactivate_paused_entrant(club, paused_player_name):
    club.advance_time(MIN_ABSENCE_SECONDS + 1)
    club.connect_player(paused_player_name, connection_id=99)
    assert get_entrant_status(club, paused_player_name) == "paused"


def test_entrant_paused_while_offline_is_reactivated_on_login(club):
    club.start_tournament("arena", 2)
    name = club.unfinished_games[0]["black"]
    club.advance_time(50)
    club.disconnect_player(name)
    club.advance_time(12)
    assert get_entrant_status(club, name) == "paused"
    club.connect_player(name)
    assert get_entrant_status(club, name) == "in"


@pytest.fixture
def disconnected_waiting_player(club):
    """Start an arena tournament, and disconnect the player "cy" while "cy" is waiting to be paired.

    The disconnection happens just before the other two players can be paired again.
    """
    club.start_tournament("arena", 2)
    player_api.join_tournament(club.users["cy"], 1)
    club.finish_round()
    club.advance_time(1.5)
    club.disconnect_player("cy")
    club.advance_time(1)


@pytest.mark.usefixtures("disconnected_waiting_player")
def test_waiting_player_is_still_paired_after_brief_disconnection(club):
    club.connect_player("cy")
    club.advance_time(0)
    assert "cy" in list_paired_player_names(club)


@pytest.mark.usefixtures("disconnected_waiting_player")
def test_player_who_stays_offline_is_not_paired(club):
    assert not club.unfinished_games
    club.advance_time(ARENA_RECONNECT_SECONDS)
    assert list_paired_player_names(club) == {"amy", "bob"}
