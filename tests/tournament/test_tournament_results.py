"""Tests of how withdrawals, late entries and admin commands affect tournament results."""

import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from itertools import permutations

import pytest

from loa_tui.presenters.notifications import UserEventPoller
from loa_tui.rules import LoaError
from loa_tui.rules.game import GameConfig
from loa_tui.rules.tournament import PairingSystem
from loa_tui.rules.variants import LOA
from loa_tui.session.user_session import UserSession
from loa_tui.tournament import lifecycle, pairing, player_api
from tests.support.helpers import build_random_history, play_moves, run_cli
from tests.tournament.test_tournaments import NAMES, RemoteBackend, club

__all__ = ["club"]


def play_full_game(club, game):
    """Play the Reversi tournament `game` to its end with random moves, seeded by the game's ID."""
    for move in build_random_history("reversi", game["game"]).moves:
        if str(move) != "pass":
            play_moves(next(session for session in club.open_player_sessions(game) if session.is_own_turn), str(move))


def play_full_round(club):
    for game in club.unfinished_games:
        play_full_game(club, game)
    club.advance_time(0)


def list_standings_rows(club):
    return [(row["rank"], row["name"], row["points"], row["tiebreaks"]) for row in club.tournament_json["standings"]]


def get_tie_break_value(club, name, tie_break):
    return next(row["tiebreaks"][tie_break] for row in club.tournament_json["standings"] if row["name"] == name)


def schedule_tournament(club, system, *flags):
    """Create a tournament with the pairing system `system` that starts in one minute. The member "amy" is its only
    entrant.
    """
    start_time = datetime.fromtimestamp(time.time() + 60, UTC).isoformat()
    club.run_admin_command("tournament", "new", "Cup", "--system", system, "--starts", start_time, *flags)
    club.run_admin_command("tournament", "add", 1, "amy")


@pytest.mark.parametrize("system", ["swiss", "round-robin"])
def test_withdrawal_after_last_game_changes_no_score(club, system):
    club.start_tournament(system, 4, "--game", "reversi", "--break", 0)
    for _ in range(1 if system == "swiss" else 2):
        play_full_round(club)
    game, _ = club.unfinished_games
    play_full_game(club, game)
    expected = list_standings_rows(club)
    for side in ("black", "white"):
        player_api.withdraw_from_tournament(club.users[game[side]], 1)
    assert list_standings_rows(club) == expected


def test_withdrawal_before_round_robin_bye_changes_no_score(club):
    club.start_tournament("round-robin", 3, "--game", "reversi")
    play_full_round(club)
    club.advance_time(30)
    play_full_round(club)
    expected = [get_tie_break_value(club, name, "brightwell") for name in ("amy", "cy")]
    player_api.withdraw_from_tournament(club.users["bob"], 1)
    club.advance_time(30)
    assert [game["black"] for game in club.tournament_json["rounds"][2] if game["result"] == "bye"] == ["bob"]
    assert [get_tie_break_value(club, name, "brightwell") for name in ("amy", "cy")] == expected


@pytest.mark.parametrize("leaves_when", ["in the break", "once paired"])
def test_brightwell_tie_break_counts_withdrawn_opponent_as_bye(club, leaves_when):
    club.start_tournament("swiss", 4, "--game", "reversi", "--rounds", 3)
    club.finish_round()
    assert get_tie_break_value(club, "amy", "brightwell") == 64
    if leaves_when == "once paired":
        club.advance_time(30)
    player_api.withdraw_from_tournament(club.users["cy"], 1)
    club.advance_time(30)
    assert club.points_by_name["amy"] == 1
    assert get_tie_break_value(club, "amy", "brightwell") == 32 + 6
    player_api.join_tournament(club.users["cy"], 1)
    assert get_tie_break_value(club, "amy", "brightwell") == 32 + 6


def test_forfeit_counts_as_bye_in_buchholz(club):
    club.start_tournament("swiss", 3)
    [game], bye = club.unfinished_games, club.tournament_json["rounds"][0][-1]
    player_api.withdraw_from_tournament(club.users[game["black"]], 1)
    assert (
        get_tie_break_value(club, game["white"], "buchholz") == get_tie_break_value(club, bye["black"], "buchholz") == 1
    )
    assert get_tie_break_value(club, game["black"], "buchholz") == 0


@pytest.mark.parametrize("ending", ["discs", "forfeit", "double forfeit", "void"])
def test_reverting_result_override_restores_standings(club, ending):
    if ending == "double forfeit":
        club.disconnect_player("bob")
        club.advance_time(61)
    club.start_tournament("swiss", 2, "--game", "reversi")
    [game] = club.unfinished_games
    if ending.endswith("forfeit"):
        club.advance_time(62)
    else:
        play_full_game(club, game)
    if ending == "void":
        club.run_admin_command("void", game["game"])
    club.advance_time(0)
    expected, expected_text = club.tournament_json, club.run_admin_command("tournament", "show", 1)
    own_result = expected["rounds"][0][0]["result"]
    assert (own_result == "neither") == (ending == "double forfeit")
    for results in permutations({"black", "white", "draw"} - {own_result}, 2):
        for result in results:
            club.run_admin_command("tournament", "result", game["game"], result)
            assert club.tournament_json["rounds"][0][0] == game | {"result": result, "overruled": True}
        club.run_admin_command("tournament", "result", game["game"], own_result)
        assert (club.tournament_json, club.run_admin_command("tournament", "show", 1)) == (expected, expected_text)


def test_reentering_result_of_voided_game_restores_disc_counts(club):
    club.start_tournament("swiss", 2, "--game", "reversi")
    play_full_round(club)
    expected, [[game]] = list_standings_rows(club), club.tournament_json["rounds"]
    score = club.run_admin_command("tournament", "show", 1).split()[-3]
    club.run_admin_command("void", game["game"])
    club.run_admin_command("tournament", "result", game["game"], game["result"])
    assert list_standings_rows(club) == expected
    assert f"{score} by the host" in club.run_admin_command("tournament", "show", 1)


@pytest.mark.parametrize("result", ["neither", "void"])
def test_played_game_cannot_be_set_to_void_or_double_forfeit(club, result):
    club.start_tournament("swiss", 2)
    club.finish_round()
    expected = club.tournament_json
    status, _, error = run_cli("club", "tournament", "result", 1, result)
    assert (status, club.tournament_json) == (1, expected)
    assert f"game 1 is not void, so it can't count as {result}" in error


@pytest.mark.parametrize("flags", [(), ("--rounds", 2)])
def test_join_is_rejected_after_last_round_is_paired(club, flags):
    club.start_tournament("swiss", 4, "--break", 0, *flags)
    club.finish_round()
    club.play_plies(club.unfinished_games[0], 2)
    leaver = club.users[club.unfinished_games[0]["black"]]
    player_api.withdraw_from_tournament(leaver, 1)
    for user in (club.users["eve"], leaver):
        assert not player_api.can_join_tournament(user, player_api.load_tournament_state(user, 1))
        with pytest.raises(LoaError, match="last round has been paired"):
            player_api.join_tournament(user, 1)
    assert "last round has been paired" in run_cli("club", "tournament", "add", 1, "eve")[2]
    club.finish_round()
    assert (club.tournament_json["state"], len(club.tournament_json["rounds"])) == ("finished", 2)


@pytest.mark.parametrize(("stays", "round_count"), [(True, 3), (False, 2)])
def test_swiss_round_count_ignores_withdrawn_entrants(club, stays, round_count):
    club.start_tournament("swiss", 4, "--break", 0)
    player_api.join_tournament(club.users["eve"], 1)
    if not stays:
        player_api.withdraw_from_tournament(club.users["eve"], 1)
    while club.unfinished_games:
        club.finish_round()
    assert (club.tournament_json["state"], len(club.tournament_json["rounds"])) == ("finished", round_count)


def test_withdrawal_during_swiss_round_keeps_round_count(club):
    club.start_tournament("swiss", 5, "--break", 0)
    club.finish_round()
    player_api.withdraw_from_tournament(club.users[club.tournament_json["rounds"][1][-1]["black"]], 1)
    assert "Round 2 of 3" in club.run_admin_command("tournament", "show", 1)
    club.finish_round()
    assert len(club.tournament_json["rounds"]) == 3


def test_swiss_pairing_restarts_at_most_once_when_players_join(club, monkeypatch):
    joiners = ["dee", "cy"]

    def pair_during_join(*arguments):
        with closing(UserSession.open_local()) as other:
            lifecycle.add_entrant(other.store, 1, club.users[joiners.pop()].player)
        return pairing.compute_swiss_pairs(*arguments)

    monkeypatch.setattr(pairing, "compute_swiss_pairs_in_subprocess", pair_during_join)
    club.start_tournament("swiss", 2, "--rounds", 1)
    club.advance_time(0)
    assert {game[side] for game in club.tournament_json["rounds"][0] for side in ("black", "white")} == {
        *NAMES[:3],
        None,
    }
    assert "You joined too late for the last round." in player_api.format_status_for_player(club.users["dee"], 1)


def test_player_paused_in_last_round_is_not_told_to_rejoin(club):
    club.start_tournament("swiss", 4, "--break", 0)
    poller = UserEventPoller(UserSession(club.store, club.users["dee"].player, RemoteBackend()))
    poller.poll_lobby()
    for _ in range(2):
        for game in club.unfinished_games:
            if game["white"] == "dee":
                club.play_plies(game, 1)
            elif game["black"] != "dee":
                club.finish_game(game) if len(club.tournament_json["rounds"]) == 1 else club.play_plies(game, 2)
        club.advance_time(62)
    assert [event.text for event in poller.poll_lobby()] == ["You have missed a game, so Cup has paused you."]


@pytest.mark.parametrize("is_scheduled", [True, False])
def test_arena_keeps_running_with_fewer_than_two_entrants(club, is_scheduled):
    schedule_tournament(club, "arena")
    if not is_scheduled:
        club.run_admin_command("tournament", "start", 1)
    club.advance_time(61)
    player_api.withdraw_from_tournament(club.users["amy"], 1)
    club.advance_time(3000)
    for name in ("amy", "bob"):
        player_api.join_tournament(club.users[name], 1)
    club.advance_time(0)
    club.finish_round()
    club.advance_time(601)
    assert "amy wins Cup, with 2 points." in club.run_admin_command("tournament", "show", 1)


@pytest.mark.parametrize("system", ["swiss", "round-robin", "arena"])
def test_tournament_without_played_game_has_no_winner(club, system):
    club.start_tournament(system, 3, "--break", 0)
    for _ in range(3):
        club.advance_time(62)
    club.advance_time(3600)
    assert max(club.points_by_name.values()) > 0
    assert "Cup has ended with no winner." in club.run_admin_command("tournament", "show", 1)
    assert not [
        result
        for user in club.users.values()
        for result in player_api.list_member_tournament_ranks(user, user.player.id)
    ]


@pytest.mark.parametrize("winner_bits", [0, 7, 8, 120])
def test_five_round_swiss_gives_each_player_one_bye(club, winner_bits):
    club.start_tournament("swiss", 5, "--rounds", 5, "--break", 0)
    while games := club.unfinished_games:
        for game in games:
            club.run_admin_command(
                "tournament", "result", game["game"], "white" if winner_bits >> (game["game"] - 1) & 1 else "black"
            )
        club.advance_time(0)
    meetings = Counter(
        frozenset((game["black"], game["white"])) for games in club.tournament_json["rounds"] for game in games
    )
    assert list(meetings.values()) == [1] * 15


def test_admin_is_warned_of_too_many_rounds(club, caplog):
    warning = "5 rounds are too many for 4 players: some will meet twice."
    assert "With fewer than 5 players" in club.run_admin_command(
        "tournament", "new", "Cup", "--system", "swiss", "--rounds", 5
    )
    for name in NAMES:
        club.run_admin_command("tournament", "add", 1, name)
    assert "too many" not in club.run_admin_command("tournament", "show", 1)
    assert warning in club.run_admin_command("tournament", "withdraw", 1, "eve")
    assert warning in club.run_admin_command("tournament", "start", 1)
    club.advance_time(0)
    assert warning in club.run_admin_command("tournament", "show", 1)
    assert warning in caplog.text


def test_creator_is_warned_of_too_many_rounds(club):
    amy, bob = club.users["amy"], club.users["bob"]
    player_api.join_tournament(
        bob, player_api.create_tournament(amy, PairingSystem.SWISS, GameConfig(LOA), None, rounds=3)
    )
    assert ["too many for 2 players" in player_api.format_status_for_player(user, 1) for user in (amy, bob)] == [
        True,
        False,
    ]
