"""Tests that run complete tournaments against the database, using a `ClockMonitor` instead of a server process."""

import io
import json
import operator
import time
from contextlib import closing, redirect_stdout
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from loa_tui import cli
from loa_tui.cli import argument_types
from loa_tui.club import lobby
from loa_tui.club.clock_monitor import ClockMonitor, MoveTimeouts
from loa_tui.club.db_worker import PresenceRecorder
from loa_tui.game import saved_games
from loa_tui.game.permissions import GameAction
from loa_tui.presenters import events
from loa_tui.presenters.notifications import UserEventPoller
from loa_tui.rules import VARIANTS, LoaError
from loa_tui.rules.game import GameConfig
from loa_tui.rules.tournament import EntrantStatus, PairingSystem
from loa_tui.rules.variants import LOA
from loa_tui.session.backend import Backend, ChangeNotification, Topic
from loa_tui.session.user_session import UserSession
from loa_tui.storage import StoreError
from loa_tui.storage.files import STORE_FILE_NAME
from loa_tui.storage.tournaments import PairingRepository
from loa_tui.tournament import formatting, lifecycle, pairing, player_api
from loa_tui.tournament.runner import ARENA_RECONNECT_SECONDS
from tests.support.helpers import WIPE_OUT, execute_sql, get_alphabetically_first_move, run_cli, start_live_game
from tests.support.polling import wait_until

NAMES = ("amy", "bob", "cy", "dee", "eve")


class RemoteBackend(Backend):
    is_remote = True


class ClubDriver:
    """A test driver that runs tournaments on a simulated server.

    Admin commands run in the test's process, so that they use the simulated wall clock.
    """

    def __init__(self, store, create_member, advance_wall_clock):
        self.store, self._advance_wall_clock, self.received_events = store, advance_wall_clock, []
        self.users = {name: create_member(name) for name in NAMES}
        self.restart_server()

    def restart_server(self):
        self.clock_monitor = ClockMonitor(self.store, MoveTimeouts(), self.received_events.append)
        self.clock_monitor.start()

    def run_admin_command(self, *args):
        with redirect_stdout(output := io.TextIOWrapper(io.BytesIO())):
            assert cli.main(["club", *map(str, args)]) == 0
        return output.buffer.getvalue().decode()

    def start_tournament(self, system, player_count, *flags):
        tournament_id = int(self.run_admin_command("tournament", "new", "Cup", "--system", system, *flags).split()[-1])
        for name in NAMES[:player_count]:
            player_api.join_tournament(self.users[name], tournament_id)
        self.run_admin_command("tournament", "start", tournament_id)
        self.advance_time(0)

    def advance_time(self, seconds):
        """Advance the simulated wall clock by `seconds`, and run the `ClockMonitor` until no tournament has a pending
        state change.

        The server clock keeps running meanwhile, so the skipped time does not count as a server outage.
        """
        self.store.server_clock.renew_lease(seconds + 5)
        self._advance_wall_clock(seconds)
        for _ in range(4):
            self.clock_monitor._renewed_at = 0  # Force a renewal, since the monotonic clock is not simulated.
            self.clock_monitor._tournament_runner._next_poll_times.clear()
            self.clock_monitor.run_tick()
            wait_until(
                lambda: all(future.done() for future in self.clock_monitor._tournament_runner._pairing_futures.values())
            )

    @property
    def tournament_json(self):
        return json.loads(self.run_admin_command("tournament", "show", 1, "--json"))

    @property
    def points_by_name(self):
        return {row["name"]: row["points"] for row in self.tournament_json["standings"]}

    @property
    def unfinished_games(self):
        return [game for games in self.tournament_json["rounds"] for game in games if not game["result"]]

    def open_player_sessions(self, game):
        return [saved_games.open_game(self.users[game[side]], game["game"]) for side in ("black", "white")]

    def play_plies(self, game, ply_count):
        for _ in range(ply_count):
            mover = next(session for session in self.open_player_sessions(game) if session.is_own_turn)
            mover.play_move(get_alphabetically_first_move(mover.history))

    def finish_game(self, game):
        """End `game` by resignation, as a win for the player whose name sorts first."""
        self.play_plies(game, 2)
        saved_games.open_game(self.users[max(game["black"], game["white"])], game["game"]).resign()

    def finish_round(self):
        for game in self.unfinished_games:
            self.finish_game(game)
        self.advance_time(0)

    def connect_player(self, name, connection_id=None):
        """Record a login of the player `name` on `connection_id` as the server does, but synchronously."""
        player_id = self.users[name].player.id
        write_queue = SimpleNamespace(enqueue_write=operator.call)
        PresenceRecorder(self.store, write_queue).record_login(connection_id or player_id, player_id)

    def disconnect_player(self, name):
        self.store.lobby.remove_connection(self.users[name].player.id)


@pytest.fixture
def club(user, connect_member, advance_wall_clock, monkeypatch):
    monkeypatch.setattr(pairing, "compute_swiss_pairs_in_subprocess", pairing.compute_swiss_pairs)
    return ClubDriver(user.store, connect_member, advance_wall_clock)


@pytest.mark.parametrize("variant_key", VARIANTS)
def test_swiss_tournament_runs_to_completion(club, variant_key):
    club.start_tournament("swiss", 5, "--game", variant_key)
    for round_number in (1, 2, 3):
        assert len(club.tournament_json["rounds"]) == round_number
        club.finish_round()
        club.advance_time(29)
        assert not club.unfinished_games
        club.advance_time(1)
    assert (club.tournament_json["state"], club.points_by_name["amy"], sum(club.points_by_name.values())) == (
        "finished",
        3,
        9,
    )
    assert "amy wins Cup, with 3 points." in club.run_admin_command("tournament", "show", 1)
    assert [
        rank for _, rank in player_api.list_member_tournament_ranks(club.users["bob"], club.users["amy"].player.id)
    ] == ["1st of 5"]
    assert ChangeNotification(Topic.PAIRED, club.users["amy"].player.id) in club.received_events


def test_exported_round_robin_games_have_round_header(club):
    club.start_tournament("round-robin", 3, "--twice", "--break", 0, "--game", "reversi")
    with pytest.raises(LoaError, match="once it has begun"):
        player_api.join_tournament(club.users["dee"], 1)
    start_live_game(club.users["dee"], club.users["eve"])
    while club.unfinished_games:
        club.finish_round()
    assert club.points_by_name == {"amy": 4, "bob": 2, "cy": 0}
    games = json.loads(club.run_admin_command("export", "--tournament", 1, "--to", "json"))
    assert [(entry["tags"]["Event"], entry["tags"]["Round"]) for entry in games] == [
        ("Cup", str(n)) for n in range(1, 7)
    ]
    assert [entry["games"] for entry in json.loads(club.run_admin_command("standings", "--json"))] == [4, 4, 4]


def test_correspondence_round_robin_starts_all_rounds_at_once(club):
    club.start_tournament("round-robin", 4, "--clock", "3d")
    assert [len(club.tournament_json["rounds"]), len(club.unfinished_games)] == [3, 6]
    assert not [event for event in club.received_events if event[:1] == (Topic.PAIRED,)]
    club.advance_time(2 * 86400)
    club.finish_round()
    assert (club.tournament_json["state"], club.points_by_name) == ("finished", {"amy": 3, "bob": 2, "cy": 1, "dee": 0})


def test_brightwell_tie_break_uses_final_disc_count(club):
    club.start_tournament("swiss", 2, "--game", "reversi")
    [game] = club.unfinished_games
    for move in WIPE_OUT.split():
        mover = next(session for session in club.open_player_sessions(game) if session.is_own_turn)
        mover.play_move(mover.history.start.parse_move(move))
    assert [row["tiebreak"] for row in club.tournament_json["standings"]] == [64, 6]


def test_scheduled_start_needs_two_entrants(club):
    start_time = datetime.fromtimestamp(time.time() + 600, UTC).isoformat()
    for _ in range(2):
        club.run_admin_command("tournament", "new", "Cup", "--system", "swiss", "--starts", start_time)
    for name in ("amy", "bob"):
        club.run_admin_command("tournament", "add", 1, name)
    club.advance_time(599)
    assert club.tournament_json["state"] == "waiting"
    assert "It starts in 0:0" in club.run_admin_command("tournament", "show", 1)
    club.advance_time(2)
    assert [entry["state"] for entry in json.loads(club.run_admin_command("tournament", "list", "--json"))] == [
        "running",
        "finished",
    ]
    assert len(club.unfinished_games) == 1


def test_games_forfeited_by_absent_players_are_unrated(club):
    club.disconnect_player("cy")
    club.disconnect_player("dee")
    club.advance_time(61)
    club.start_tournament("round-robin", 4, "--break", 0)
    for _ in range(2):
        for game in club.unfinished_games:
            if {game["black"], game["white"]} == {"amy", "bob"}:
                club.finish_game(game)
            elif game["black"] in ("amy", "bob"):
                club.play_plies(game, 1)
        club.advance_time(62)
    first, second, third = ([entry["result"] for entry in games] for games in club.tournament_json["rounds"])
    assert (first, second, third) == (["black", "black"], ["neither", "black"], ["black", "white"])
    assert [entry["game"] for entry in club.tournament_json["rounds"][2]] == [None, None]
    assert club.points_by_name == {"amy": 3, "bob": 2, "cy": 0, "dee": 0}
    assert [entry["games"] for entry in json.loads(club.run_admin_command("standings", "--json"))] == [1, 1]
    assert [entry["rated"] for entry in json.loads(club.run_admin_command("games", "--all", "--json"))].count(True) == 1


def test_arena_pairs_only_available_players(club):
    start_live_game(club.users["cy"], club.users["eve"], "30+0", moves="f5 d6")
    club.disconnect_player("dee")
    club.advance_time(ARENA_RECONNECT_SECONDS)
    club.start_tournament("arena", 4, "--minutes", 2)
    for _ in range(3):
        [game] = club.unfinished_games
        assert {game["black"], game["white"]} == {"amy", "bob"}
        club.finish_game(game)
        club.advance_time(3)
    club.play_plies(late_game := club.unfinished_games[0], 2)
    club.advance_time(120)
    club.finish_game(late_game)
    assert (club.tournament_json["state"], club.points_by_name["amy"], len(club.tournament_json["rounds"])) == (
        "finished",
        8,
        1,
    )
    assert club.tournament_json["rounds"][0][-1]["result"] is None


def test_entrant_is_paused_after_forfeiting_arena_game(club):
    club.start_tournament("arena", 2)
    for reconnects in (True, False):
        absent = club.users[club.unfinished_games[0]["black"]]
        club.disconnect_player(absent.player.name)
        club.advance_time(62)
        club.advance_time(20)
        assert not club.unfinished_games
        if not reconnects:
            player_api.join_tournament(absent, 1)
        club.connect_player(absent.player.name)
        club.advance_time(0)
    assert len(club.unfinished_games) == 1


def test_rejoining_tournament_awards_no_points(club):
    club.start_tournament("swiss", 3, "--rounds", 5)
    [game], bye_player = club.unfinished_games, club.tournament_json["rounds"][0][-1]["black"]
    player_api.withdraw_from_tournament(club.users[game["black"]], 1)
    assert (club.tournament_json["rounds"][0][0]["result"], club.tournament_json["rounds"][0][0]["forfeit"]) == (
        "white",
        True,
    )
    club.advance_time(0)
    club.advance_time(30)
    player_api.join_tournament(club.users[game["black"]], 1)
    player_api.join_tournament(club.users["dee"], 1)
    assert (club.points_by_name[game["black"]], club.points_by_name["dee"], club.points_by_name[bye_player]) == (
        0,
        0,
        1,
    )
    for name in NAMES[1:4]:
        club.run_admin_command("tournament", "withdraw", 1, name)
    club.advance_time(0)
    assert (club.tournament_json["state"], len(club.tournament_json["rounds"])) == ("finished", 2)


def test_tournament_game_forbids_abort_or_early_draw(club):
    club.start_tournament("swiss", 2, "--casual")
    [game] = club.unfinished_games
    black = club.open_player_sessions(game)[0]
    assert not any(
        map(black.permissions.is_available, (GameAction.ABORT, GameAction.TAKEBACK, GameAction.DRAW, GameAction.RESIGN))
    )
    club.play_plies(game, 17)
    assert not club.open_player_sessions(game)[1].permissions.is_allowed(GameAction.DRAW)
    club.play_plies(game, 1)
    for side in (0, 1):
        club.open_player_sessions(game)[side].offer_draw()
    assert club.points_by_name == {"amy": 0.5, "bob": 0.5}
    with pytest.raises(LoaError, match="no rematch in a tournament"):
        lobby.request_rematch(club.open_player_sessions(game)[0])


def test_overriding_result_keeps_existing_pairings(club):
    club.start_tournament("swiss", 4, "--break", 0)
    club.finish_round()
    [played, _], second = club.tournament_json["rounds"]
    club.run_admin_command("void", played["game"])
    assert sum(club.points_by_name.values()) == 1
    club.run_admin_command("tournament", "result", played["game"], "draw")
    assert (club.points_by_name[played["black"]], club.tournament_json["rounds"][1]) == (0.5, second)
    club.run_admin_command("tournament", "result", second[0]["game"], "white")
    assert club.open_player_sessions(second[0])[0].is_over
    club.run_admin_command("remove", second[1]["black"])
    club.advance_time(0)
    assert (club.tournament_json["state"], sum(club.points_by_name.values())) == ("finished", 4)


def test_overridden_result_is_marked_in_reports(club):
    club.start_tournament("swiss", 2, "--rounds", 1)
    club.finish_round()
    [[played]] = club.tournament_json["rounds"]
    assert played["overruled"] is False
    new_result = "white" if played["result"] == "black" else "black"
    output = club.run_admin_command("tournament", "result", played["game"], new_result)
    assert f"counts as a win for {played[new_result]}." in output
    assert f"{played[new_result]} wins Cup" in output
    assert club.tournament_json["rounds"][0][0]["overruled"] is True
    assert "by the host" in club.run_admin_command("tournament", "show", 1)
    assert f'[CountedAs "{"1-0" if new_result == "black" else "0-1"}"]' in club.run_admin_command(
        "export", "--tournament", 1
    )
    winner = club.users[played[new_result]]
    assert "The host has set" in formatting.format_player_status(
        player_api.load_tournament_state(winner, 1), winner.player.id
    )


def test_cancelling_tournament_voids_only_unstarted_games(club):
    club.start_tournament("swiss", 4)
    started_game, unstarted_game = club.unfinished_games
    club.play_plies(started_game, 2)
    club.run_admin_command("tournament", "cancel", 1)
    assert [club.open_player_sessions(game)[0].is_over for game in (started_game, unstarted_game)] == [False, True]
    club.finish_game(started_game)
    assert (club.tournament_json["state"], sum(club.points_by_name.values())) == ("cancelled", 0)


@pytest.mark.parametrize("pause_reason", ["pause", "outage"])
def test_server_pause_or_outage_suspends_tournament_timeouts(club, advance_wall_clock, pause_reason):
    def simulate_downtime():
        if pause_reason == "pause":
            club.run_admin_command("pause")
            club.advance_time(5000)
            club.run_admin_command("resume")
        else:
            advance_wall_clock(5000)
            club.restart_server()
        club.advance_time(0)

    club.start_tournament("swiss", 4)
    simulate_downtime()
    assert len(club.unfinished_games) == 2
    club.finish_round()
    club.advance_time(10)
    simulate_downtime()
    assert len(club.tournament_json["rounds"]) == 1
    club.advance_time(21)
    assert len(club.tournament_json["rounds"]) == 2


def test_round_waits_for_offline_player_after_server_restart(club):
    club.disconnect_player("amy")
    club.start_tournament("swiss", 2)
    club.advance_time(100)
    assert len(club.unfinished_games) == 1
    club.advance_time(25)
    assert not club.unfinished_games


def test_round_start_is_rolled_back_on_database_error(club, monkeypatch):
    def raise_store_error(*arguments):
        raise StoreError("the disk is full")

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(PairingRepository, "add_pairings", raise_store_error)
        club.start_tournament("swiss", 4)
    assert json.loads(club.run_admin_command("games", "--all", "--json")) == []
    club.restart_server()
    club.advance_time(0)
    assert len(json.loads(club.run_admin_command("games", "--all", "--json"))) == len(club.unfinished_games) == 2


def test_swiss_pairings_are_recomputed_if_entrant_withdraws(club, monkeypatch):
    player_counts = []

    def withdraw_entrant_then_compute_pairs(players, remaining_round_count):
        player_counts.append(len(players))
        if len(player_counts) == 1:
            with closing(UserSession.open_local()) as other:
                lifecycle.withdraw_entrant(other.store, 1, club.users["amy"].player)
        return pairing.compute_swiss_pairs(players, remaining_round_count)

    monkeypatch.setattr(pairing, "compute_swiss_pairs_in_subprocess", withdraw_entrant_then_compute_pairs)
    club.start_tournament("swiss", 4)
    assert player_counts == [4, 3]
    assert "amy" not in json.dumps(club.tournament_json["rounds"])


def test_corrupt_rows_do_not_block_tournament(club, data_directory):
    club.start_tournament("swiss", 2)
    club.run_admin_command("tournament", "new", "Other", "--system", "swiss")
    execute_sql(data_directory / STORE_FILE_NAME, "UPDATE tournaments SET clock = 'x' WHERE id = 2")
    execute_sql(data_directory / STORE_FILE_NAME, "DELETE FROM games")
    club.advance_time(0)
    assert (club.tournament_json["state"], club.tournament_json["rounds"][0][0]["result"]) == ("finished", "void")


def test_player_in_other_game_is_warned_before_round_starts(club):
    amy = UserSession(club.store, club.users["amy"].player, RemoteBackend())
    start_live_game(amy, club.users["eve"], "30+0", moves="f5 d6")
    poller = UserEventPoller(amy)
    poller.poll_lobby()
    club.start_tournament("swiss", 2)
    assert poller.poll_lobby() == [
        events.TournamentNotice(1, "Round 1 of Cup starts in 0:10. It will not wait for your other game.")
    ]
    club.advance_time(10)
    assert [[event.is_new for event in poller.poll_lobby()] for _ in range(2)] == [[True], [False]]
    poller.known_game_ids.add(club.unfinished_games[0]["game"])
    assert poller.poll_lobby() == []
    club.finish_round()
    assert poller.poll_lobby() == [events.TournamentNotice(1, "amy wins Cup, with 1 point. You came 1st of 2.")]


def test_member_cannot_perform_unauthorized_tournament_actions(club):
    amy, bob = club.users["amy"], club.users["bob"]
    for _ in range(2):
        player_api.create_tournament(amy, PairingSystem.SWISS, GameConfig(LOA), None)
    with pytest.raises(LoaError, match="2 tournaments of your own"):
        player_api.create_tournament(amy, PairingSystem.ARENA, GameConfig(LOA), None)
    with pytest.raises(LoaError, match="needs two players"):
        player_api.start_tournament(amy, 1)
    player_api.join_tournament(bob, 1)
    with pytest.raises(LoaError, match="only its maker"):
        player_api.start_tournament(bob, 1)
    player_api.cancel_tournament(amy, 2)
    assert player_api.create_tournament(amy, PairingSystem.ARENA, GameConfig(LOA), 5) == 3
    with pytest.raises(LoaError, match="a guest"):
        player_api.join_tournament(UserSession(club.store, club.store.players.add_guest()), 1)
    bob.rename_player("rob")
    assert (club.tournament_json["name"], list(club.points_by_name)) == ("amy's Swiss", ["amy", "rob"])
    assert player_api.load_tournament_state(amy, 1).find_entrant_status(bob.player.id) is EntrantStatus.IN


def test_deleting_inactive_players_keeps_tournament_entrant(club, advance_wall_clock):
    entered, other = (club.store.players.register_player(f"browser:{name}", name) for name in ("fay", "gus"))
    club.run_admin_command("tournament", "new", "Cup", "--system", "swiss")
    club.run_admin_command("tournament", "add", 1, "fay")
    advance_wall_clock(100)
    club.store.members.delete_inactive_browser_users(10)
    assert [club.store.players.find_by_id(player.id) for player in (entered, other)] == [entered, None]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("new Cup --system arena --clock 3d", "needs a clock in minutes"),
        ("new Cup --system arena --rounds 3", "--rounds is for --system swiss"),
        ("new Cup --system swiss --rounds 0", "1 to 50 rounds"),
        ("new Cup --system arena --minutes 0", "lasts from"),
        ("new Cup --system swiss --starts 25:00", "is not a time"),
        ("new Cup --system swiss --starts 2001-01-01T10:00Z", "in the coming year"),
        (f"new {'x' * 41} --system swiss", "1 to 40 characters"),
        ("show 9", "there is no tournament 9"),
        ("add 9 nobody", "nobody is called"),
        ("result 9 draw", "game 9 is not a tournament's"),
    ],
)
def test_invalid_tournament_command_prints_cause_of_error(user, args, cause):
    status, output, error = run_cli("club", "tournament", *args.split())
    assert (bool(status), output, error.count("\n")) == (True, "", 1)
    assert cause in error


def test_start_time_without_date_parses_to_next_occurrence():
    assert [
        0 < argument_types.parse_start_time(text) - datetime.now().timestamp() <= 25 * 3600
        for text in ("0:00", "9:30", "23:59")
    ] == [True] * 3
