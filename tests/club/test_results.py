"""Tests of concurrent offers, voided games, monthly standings, and analysis by spectators."""

import json
import random
import threading

import pytest

from loa_tui import records
from loa_tui.analysis.review import Review
from loa_tui.analysis.study.study import Study
from loa_tui.club import lobby, membership
from loa_tui.club.admin import ClubAdmin
from loa_tui.game import saved_games
from loa_tui.presenters import events
from loa_tui.presenters.events import GameEventPoller
from loa_tui.profile import statistics
from loa_tui.rules import BLACK, WHITE, LoaError, Termination
from loa_tui.rules.variants import REVERSI
from loa_tui.session.user_session import UserSession
from loa_tui.storage import Store
from tests.support.helpers import play_moves, run_cli, start_game, start_live_game


def test_concurrent_draw_offers_end_game_in_draw(started_live_game):
    black, white, _ = started_live_game
    black.offer_draw()
    white.offer_draw()
    assert white.stored_game.game.outcome == (None, Termination.AGREED)


def test_takeback_request_does_not_cancel_draw_offer(connect_member):
    black, white = start_live_game(connect_member("bob"), connect_member("cy"), casual=True, moves="f5 d6")
    black.offer_draw()
    white.request_takeback()
    assert (white.stored_game.draw_offer, white.stored_game.game.takeback_requester) == (BLACK, WHITE)


def test_concurrent_rematches_create_one_game(started_live_game, data_directory, monkeypatch):
    started_live_game[0].resign()
    sessions = [
        saved_games.open_game(UserSession(Store(data_directory), session.user.player), session.stored_game.id)
        for session in started_live_game[:2]
    ]
    find_offer, barrier = lobby.find_rematch_offer, threading.Barrier(2, timeout=0.5)

    def find_offer_at_barrier(session):
        offer = find_offer(session)
        with pytest.raises(threading.BrokenBarrierError):
            barrier.wait()
        return offer

    monkeypatch.setattr(lobby, "find_rematch_offer", find_offer_at_barrier)
    threads = [threading.Thread(target=lobby.request_rematch, args=[session]) for session in sessions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [
        (live_game.black_name, live_game.white_name) for live_game in membership.list_active_games(sessions[0].user)
    ] == [("cy", "bob")]


def test_lobby_challenge_is_not_treated_as_rematch_offer(connect_member):
    black, white = start_live_game(bob := connect_member("bob"), cy := connect_member("cy"), casual=True, moves="f5 d6")
    white.resign()
    black.sync_with_store()
    (poller := GameEventPoller(black)).poll_events()
    lobby.create_challenge(cy, REVERSI, bob.player.id, BLACK)
    assert poller.poll_events() == []
    assert lobby.request_rematch(black) is None
    assert lobby.request_rematch(white).game.casual


@pytest.mark.parametrize("seed", range(5))
def test_voiding_game_recomputes_standings(advance_wall_clock, set_daily_clock, seed):
    rng, stores = random.Random(seed), {"whole": Store(None), "without": Store(None)}
    game_specs = [(rng.sample("abcd", 2), rng.choice((BLACK, WHITE, None)), rng.random() < 0.3) for _ in range(25)]
    void_game_ids = []
    for index, (names, loser, void) in enumerate(game_specs):
        advance_wall_clock(rng.choice((60, 400_000)))
        set_daily_clock(f"2026-0{1 + index // 10}-01T12:00")
        for store in [stores["whole"]] if void else stores.values():
            users = [UserSession(store, store.players.register_player(name, name)) for name in names]
            for player_session in users:
                store.lobby.add_connection(player_session.player.id, player_session.player.id)
            sessions = start_live_game(*users, moves="f5 d6")
            for session in sessions if loser is None else [sessions[loser]]:
                session.offer_draw() if loser is None else session.resign()
        void_game_ids += [sessions[0].stored_game.id] * void
    for index in rng.sample(void_game_ids, len(void_game_ids)):
        ClubAdmin(stores["whole"], is_server_running=False).void_game(index)
    for month in (None, "2026-01", "2026-02", "2026-03"):
        standings = [
            [row._replace(player=0) for row in compared_store.standings.list_all(month=month)]
            for compared_store in stores.values()
        ]
        assert standings[0] == standings[1] != []


def test_voided_unfinished_game_has_no_result(started_live_game, user):
    black, white, spectator = started_live_game
    poller = GameEventPoller(white)
    assert run_cli("club", "void", black.stored_game.id)[0] == 0
    with pytest.raises(LoaError, match="voided"):
        play_moves(black, "c3")
    white.sync_with_store()
    assert poller.poll_events() == [events.GameVoided()]
    assert [
        membership.format_game_result(black.user, stored_game)
        for stored_game in membership.list_unseen_results(black.user)
    ] == ["had a game against cy voided"]
    assert (membership.list_active_games(black.user), statistics.list_result_counts(black.user)) == ([], [])
    assert membership.format_head_to_head_results(black.user, white.user.player.id) == "no games yet"
    Review(spectator.user, spectator.game)
    assert "void already" in run_cli("club", "void", black.stored_game.id)[2]
    assert "no game 2 between people" in run_cli("club", "void", start_game(user, REVERSI, "easy").stored_game.id)[2]


def test_admin_reports_include_all_games(connect_member, set_daily_clock):
    bob, cy = connect_member("bob"), connect_member("cy")
    for casual in (False, False, True):
        start_live_game(bob, cy, "5+3", casual, moves="f5 d6")[1].resign()
    start_live_game(cy, bob, moves="f5")
    assert run_cli("club", "void", 2)[0] == 0
    games = json.loads(run_cli("club", "games", "--all", "--json")[1])
    assert [(game["result"], game["reason"], game["rated"], game["void"]) for game in games] == [
        ("black", "resigned", True, False),
        ("black", "resigned", False, True),
        ("black", "resigned", False, False),
        (None, None, True, False),
    ]
    assert "2  bob v cy, Reversi 5+3, void: bob won (resigned)" in run_cli("club", "games", "--all")[1]
    assert [game["id"] for game in json.loads(run_cli("club", "games", "--json")[1])] == [4]
    for record_format in ("pgn", "sgf", "ggf", "text", "json"):
        trees = list(records.read_trees(run_cli("club", "export", "--to", record_format)[1]))
        assert [tree.game.names for tree in trees] == [["bob", "cy"]] * 3 + [["cy", "bob"]], record_format
    assert [tree.tags.get("Void") for tree in records.read_trees(run_cli("club", "export")[1])] == [
        None,
        "yes",
        None,
        None,
    ]
    march = json.loads(run_cli("club", "standings", "--month", "2026-03", "--json")[1])
    assert [(row["name"], row["points"], row["rating"]) for row in march] == [("bob", 1, 1662), ("cy", 0, 1338)]
    assert run_cli("club", "standings", "--json", "--month", "2026-02")[1] == "[]\n"
    assert "'2026-13' is not a month" in run_cli("club", "standings", "--month", "2026-13")[2]


def test_spectator_cannot_analyse_unfinished_rated_game(started_live_game):
    black, _, spectator = started_live_game
    [imported_game] = records.read(records.WRITERS["text"](spectator.game))
    play_moves(black, "c3")
    for game in (spectator.game, imported_game):
        for analyse in (Study.from_game, Review):
            with pytest.raises(LoaError, match="still being played"):
                analyse(spectator.user, game)
    play_moves(own_session := start_game(spectator.user, REVERSI, None), "f5 d6 c3")
    Study.from_game(spectator.user, own_session.game)
    own_session.record_hint_use()
    black.resign()
    Study.from_game(spectator.user, imported_game)


def test_spectator_can_study_unfinished_casual_game(connect_member):
    black, _ = start_live_game(connect_member("bob"), connect_member("cy"), casual=True, moves="f5 d6")
    spectator = saved_games.open_game(connect_member("dee"), black.stored_game.id)
    assert Study.from_game(spectator.user, spectator.game).tree.game.history == black.history
