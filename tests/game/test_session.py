from dataclasses import replace

import pytest

from loa_tui.analysis.review import Review
from loa_tui.club import live_games, lobby
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game import daily_attempts, messages, new_games, saved_games
from loa_tui.game.session import GameSession
from loa_tui.learning import coach
from loa_tui.rules import BLACK, WHITE, IllegalMove, LoaError, Termination
from loa_tui.rules.variants import LOA
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.session.user_session import UserSession
from loa_tui.storage import RevisionConflictError
from tests.support.helpers import (
    CONNECT_IN_ONE,
    build_history,
    lock_store,
    play_engine_replies,
    play_moves,
    play_until_game_over,
    start_game,
    start_live_game,
)


def test_redo_reverts_undo(user):
    session = start_game(user, LOA, "easy")
    play_moves(session, "b1b3")
    played_history = session.history
    session.undo_move()
    assert not session.history.moves
    assert session.game.assisted
    session.redo_move()
    assert session.history == played_history == saved_games.resume_game(user).history
    session.undo_move()
    play_moves(session, "c1c3")
    with pytest.raises(LoaError, match="nothing to redo"):
        session.redo_move()


def test_first_move_by_engine_cannot_be_undone(user):
    session = start_game(user, LOA, "easy", WHITE)
    with pytest.raises(IllegalMove, match="Easy's turn"):
        play_moves(session, "b1b3")
    play_engine_replies(session)
    with pytest.raises(LoaError, match="no move of yours"):
        session.undo_move()


def test_stale_engine_move_is_ignored(user):
    session = start_game(user, LOA, "easy")
    session.play_move(session.history.start.parse_move("b1b3"))
    search_task = session.create_search_task()
    session.undo_move()
    session.play_move(session.history.start.parse_move("g8g6"))
    session.apply_engine_move(search_task, search_task.run(SearchLimits()))
    assert len(session.history.moves) == 1


def test_undo_in_finished_game_creates_new_stored_game(user):
    session = play_until_game_over(start_game(user, LOA, "hard"))
    finished = session.stored_game
    session.undo_move()
    assert session.stored_game.id != finished.id
    assert saved_games.get_game(user, finished.id) == finished


def win_game_in_one_move(user):
    play_moves(session := start_game(user, LOA, "easy", start=LOA.create_position(CONNECT_IN_ONE)), "d1d3")
    return session


@pytest.mark.parametrize(
    "repeat_win", [GameSession.redo_move, lambda session: play_moves(session, "d1d3")], ids=["redo", "same move"]
)
def test_repeating_a_win_after_undo_stores_only_one_game(user, repeat_win):
    session = win_game_in_one_move(user)
    won = session.stored_game
    for _ in range(3):
        session.undo_move()
        repeat_win(session)
    assert user.store.games.list_for_player(user.player.id) == [won] == [session.stored_game]
    assert user.store.results.list_result_counts(user.player.id) == [("loa", "easy", 1, 0, 0, None)]


def test_win_is_stored_once_if_undone_then_replayed_in_later_session(user):
    win_game_in_one_move(user).undo_move()
    play_moves(saved_games.resume_game(UserSession.open_local()), "d1d3")
    assert len(user.store.games.list_for_player(user.player.id)) == 1


def test_win_after_undone_resignation_still_counts_as_loss(user):
    session = start_game(user, LOA, "easy", start=LOA.create_position(CONNECT_IN_ONE))
    session.resign()
    session.undo_move()
    play_moves(session, "d1d3")
    assert len(user.store.games.list_for_player(user.player.id)) == 2
    assert user.store.results.list_result_counts(user.player.id) == [("loa", "easy", 0, 0, 1, None)]


def test_game_continued_from_review_counts_as_one_result(user):
    game = play_until_game_over(start_game(user, LOA, "easy")).game
    for level in ("easy", "hard"):
        play_until_game_over(
            new_games.start_game_from_moves(
                user,
                Review(user, game).build_game_from_history(game.history.get_prefix(len(game.history.moves) - 2)),
                level,
                BLACK,
            )
        )
    assert [sum(counts[2:5]) for counts in user.store.results.list_result_counts(user.player.id)] == [1]


def test_separately_played_identical_games_each_count_as_a_result(user):
    for _ in range(2):
        session = start_game(user, LOA, "easy", start=LOA.create_position(CONNECT_IN_ONE))
        session.record_hint_use()
        play_moves(session, "d1d3")
    assert user.store.results.list_result_counts(user.player.id) == [("loa", "easy", 2, 0, 0, None)]


def test_daily_challenge_finished_again_after_undo_counts_as_one_result(user, set_daily_clock):
    session = play_until_game_over(daily_attempts.open_daily_attempt(user))
    session.undo_move()
    session.redo_move()
    assert session.stored_game.ranked
    session.undo_move()
    session.resign()
    assert [counts.losses for counts in user.store.results.list_result_counts(user.player.id)] == [1]


def test_game_with_assistance_or_custom_start_sets_no_best_score(user):
    play_moves(start_game(user, LOA, "easy", start=LOA.create_position(CONNECT_IN_ONE)), "d1d3")
    assisted_session = start_game(user, LOA, "easy")
    assisted_session.record_hint_use()
    assisted_session.resign()
    assert user.store.results.list_result_counts(user.player.id) == [("loa", "easy", 1, 0, 1, None)]
    start_game(user, LOA, "easy").resign()
    assert user.store.results.list_result_counts(user.player.id) == [("loa", "easy", 1, 0, 2, 0)]


def test_stale_session_reloads_game_after_write_conflict(user):
    session = start_game(user, LOA, None)
    stale_session = saved_games.resume_game(UserSession.open_local())
    play_moves(session, "b1b3")
    with pytest.raises(RevisionConflictError):
        play_moves(stale_session, "c1c3")
    assert stale_session.history == session.history == saved_games.resume_game(user).history


def test_deleted_game_is_saved_again_when_a_move_is_played(user):
    session = start_game(user, LOA, None)
    user.store.games.delete_game(session.stored_game.id, user.player.id)
    play_moves(session, "b1b3")
    assert saved_games.resume_game(user).history == session.history


def test_threat_warning_names_winning_move_when_enabled(user):
    session = start_game(user, LOA, None, start=LOA.create_position(CONNECT_IN_ONE.replace(" w", " b")))
    assert coach.format_threat_warning(session) == ""
    user.update_settings(warn=True)
    assert coach.format_threat_warning(session) == "Careful: Black threatens to join with d1-d3."


def test_description_of_last_move_mentions_an_adjacent_pass():
    history = build_history("loa", "h8h5 pass", "lL5L/LL6/8/8/8/8/6LL/6Ll w")
    assert messages.format_last_moves(history) == "Black moved h8 to h5. White had no move and passed."
    assert messages.format_last_moves(history.play(history.start.parse_move("h5g5"))).startswith("White had no move")


def test_live_game_rejects_forbidden_actions(live_game_sessions):
    black, white, spectator = live_game_sessions
    play_moves(black, "f5")
    white.sync_with_store()
    spectator.sync_with_store()
    for forbidden_call in (
        black.undo_move,
        white.record_hint_use,
        spectator.resign,
        spectator.offer_draw,
        lambda: play_moves(spectator, "f6"),
        lambda: play_moves(black, "f6"),
    ):
        with pytest.raises(LoaError):
            forbidden_call()
    assert len(saved_games.get_game(spectator.user, black.stored_game.id).game.history.moves) == 1


def test_offering_draw_accepts_opponents_pending_offer(started_live_game):
    black, white, _ = started_live_game
    white.offer_draw()
    play_moves(black, "c3")  # Black's session has not loaded the offer.
    assert black.stored_game.draw_offer is None
    black.offer_draw()
    white.sync_with_store()
    white.offer_draw()
    assert white.game.outcome == (None, Termination.AGREED)


def test_victory_can_be_claimed_only_after_disconnect_timeout(started_live_game):
    black, white, _ = started_live_game
    with pytest.raises(LoaError, match="has gone"):
        live_games.claim_win(black)
    black.user.store.lobby.remove_connection(1)
    play_moves(black, "c3")
    with pytest.raises(LoaError, match="more seconds"):
        live_games.claim_win(black)
    black.user.backend.claim_seconds = 0
    live_games.claim_win(black)
    white.sync_with_store()
    assert white.game.outcome == (BLACK, Termination.ABANDONED)


def test_player_to_move_cannot_claim_victory(started_live_game):
    black, _, _ = started_live_game
    black.user.store.lobby.remove_connection(1)
    black.user.backend.claim_seconds = 0
    assert black.permissions.seconds_until_win_claimable is None
    with pytest.raises(LoaError, match="other player is to move"):
        live_games.claim_win(black)


def test_failed_write_of_victory_claim_is_not_retried(started_live_game, data_directory, monkeypatch):
    black, _, _ = started_live_game
    user = black.user
    play_moves(black, "c3")
    user.store.lobby.remove_connection(1)
    user.backend.claim_seconds = 0
    user.retry_queue.enable_interactive_mode()
    with lock_store(data_directory), pytest.raises(LoaError, match="locked"):
        live_games.claim_win(black)
    user.retry_pending_writes()
    monkeypatch.setattr(user.backend, "is_connection_state_stored", lambda: False)
    with pytest.raises(LoaError, match="behind with its saving"):
        live_games.claim_win(black)
    assert not black.game.outcome
    assert not saved_games.get_game(user, black.stored_game.id).game.outcome


def test_heartbeat_is_sent_while_user_waits_for_a_move(started_live_game, monkeypatch):
    def has_sent_heartbeat(session, is_displayed):
        heartbeats = []
        monkeypatch.setattr(session.user.backend, "send_heartbeat", lambda: heartbeats.append(True))
        live_games.send_heartbeat_if_waiting(session.user, [session] if is_displayed else [])
        return bool(heartbeats)

    assert [has_sent_heartbeat(session, is_displayed=True) for session in started_live_game] == [False, True, True]
    assert [has_sent_heartbeat(session, is_displayed=False) for session in started_live_game] == [False, True, False]
    black, white, spectator = started_live_game
    black.user.store.lobby.remove_connection(0)
    assert has_sent_heartbeat(white, is_displayed=True)
    assert not has_sent_heartbeat(white, is_displayed=False)
    black.resign()
    for session in (white, spectator):
        session.sync_with_store()
        assert not has_sent_heartbeat(session, is_displayed=True)


def test_live_move_is_published_after_retry(started_live_game, data_directory, monkeypatch):
    black, white, _ = started_live_game
    notifications = []
    monkeypatch.setattr(black.user.backend, "publish_change", notifications.append)
    black.user.retry_queue.enable_interactive_mode()
    with lock_store(data_directory):
        play_moves(black, "c3")
        black.sync_with_store()
        assert black.has_pending_write
        assert "no time counts" not in messages.format_save_warning(black), "only a server stops the clocks"
        assert len(black.history.moves) == 3
        assert not notifications
    white.offer_draw()
    black.user.retry_pending_writes()
    white.sync_with_store()
    assert white.history == black.history
    assert [notification for notification in notifications if notification.topic is not Topic.OWN_GAMES] == [
        ChangeNotification(Topic.GAME, black.stored_game.id)
    ]


def test_unsaved_move_is_discarded_when_opponent_resigns(started_live_game, data_directory):
    black, white, _ = started_live_game
    black.user.retry_queue.enable_interactive_mode()
    with lock_store(data_directory):
        play_moves(black, "c3")
    white.resign()
    black.user.retry_pending_writes()
    assert black.game == white.game
    assert len(black.user.store.games.list_for_player(black.user.player.id)) == 1
    assert "dropped" in black.user.retry_queue.pop_status_messages()[0]


def test_rematch_swaps_colours(started_live_game):
    black, white, _ = started_live_game
    black.resign()
    white.sync_with_store()
    assert lobby.request_rematch(black) is None
    assert lobby.request_rematch(white).game.names == ["cy", "bob"]


def test_other_user_cannot_open_engine_game(user, live_game_sessions):
    private = start_game(user, LOA, "easy")
    with pytest.raises(LoaError, match="no saved game"):
        saved_games.open_game(live_game_sessions[0].user, private.stored_game.id)


def test_draw_offer_is_declined_only_by_a_move_of_the_opponent(started_live_game):
    black, white, _ = started_live_game
    black.offer_draw()
    play_moves(black, "c3")
    white.sync_with_store()
    assert white.stored_game.draw_offer is BLACK
    play_moves(white, "d3")
    assert white.stored_game.draw_offer is None


@pytest.mark.parametrize(("casual", "is_requested"), [(True, False), (False, True), (False, False)])
def test_store_rejects_takeback_without_opponent_agreement(connect_member, user, casual, is_requested):
    stored_game = start_live_game(connect_member("bob"), connect_member("cy"), casual=casual, moves="f5 d6")[
        0
    ].stored_game
    if is_requested:
        stored_game = user.store.games.save_game(stored_game, replace(stored_game.game, takeback_requester=WHITE))
    with pytest.raises(LoaError, match="can't be taken back"):
        user.store.games.save_game(
            stored_game, replace(stored_game.game, history=stored_game.game.history.get_prefix(1))
        )
