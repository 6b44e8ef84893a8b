"""Tests of `GameController` and the view model that it builds."""

import pytest

from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game import new_games, saved_games
from loa_tui.game.permissions import GameAction
from loa_tui.game.setup import GameSetup
from loa_tui.presenters import events, navigation
from loa_tui.presenters.game import GameController
from loa_tui.rules import WHITE, LoaError
from loa_tui.rules.game import GameConfig
from loa_tui.rules.time_control import TimeControl
from loa_tui.rules.variants import LOA, REVERSI


def refresh_and_run_tasks(controller):
    """Refresh `controller`, run its tasks to completion, and return its events."""
    controller.refresh_game()
    game_events = controller.poll_events()
    while task := controller.task:
        controller.complete_task(task, task.run(SearchLimits()))
        game_events += controller.poll_events()
    return game_events


def refresh_and_format_status_text(controller):
    refresh_and_run_tasks(controller)
    return " ".join(message.format_text() for message in controller.build_view().messages)


def play_first_legal_move(controller):
    controller.submit_move(controller.build_view().history.legal_moves()[0])
    refresh_and_run_tasks(controller)


def count_stored_games(user):
    return len(user.store.games.list_for_player(user.player.id))


@pytest.fixture
def live_game_controllers(started_live_game):
    """Return the controllers of Black, White and a spectator in a live game in which both sides have moved."""
    live_game_controllers = [GameController(session) for session in started_live_game]
    for controller in live_game_controllers:
        refresh_and_run_tasks(controller)
    return live_game_controllers


@pytest.fixture
def finished_game_controllers(live_game_controllers):
    live_game_controllers[1].perform_action(GameAction.RESIGN)
    for controller in live_game_controllers:
        refresh_and_run_tasks(controller)
    return live_game_controllers


@pytest.mark.parametrize("action", [GameAction.REMATCH, GameAction.NEXT])
def test_next_game_is_not_stored_until_users_first_move(user, action):
    finished = navigation.start_game(user, GameSetup(LOA, "1", WHITE))
    finished.perform_action(GameAction.RESIGN)
    follow_up = finished.perform_action(action)
    refresh_and_run_tasks(follow_up)
    assert (len(follow_up.build_view().history.moves), count_stored_games(user)) == (1, 1)
    play_first_legal_move(follow_up)
    assert len(saved_games.get_game(user, follow_up.game_id).game.history.moves) == 3


def test_practice_daily_attempt_is_stored_at_first_move(user, set_daily_clock):
    ranked = navigation.open_daily(user)
    ranked.perform_action(GameAction.RESIGN)
    practice = ranked.perform_action(GameAction.REMATCH)
    assert count_stored_games(user) == 1
    play_first_legal_move(practice)
    assert count_stored_games(user) == 2


def test_only_ranked_daily_attempt_is_labelled_as_ranked(user, set_daily_clock):
    ranked = navigation.open_daily(user)
    assert "ranked" in refresh_and_format_status_text(ranked)
    ranked.perform_action(GameAction.RESIGN)
    practice = ranked.perform_action(GameAction.REMATCH)
    assert (refresh_and_format_status_text(practice).strip(), practice.build_view().title_parts[-1]) == (
        LOA.goal,
        "practice",
    )


@pytest.mark.parametrize(("has_moved", "expected_is_rated"), [(False, True), (True, False)])
def test_coach_makes_game_unrated_only_if_enabled_for_a_move(user, has_moved, expected_is_rated):
    controller = navigation.start_game(user, GameSetup(REVERSI, "1", coach=True))
    if has_moved:
        play_first_legal_move(controller)
    controller.perform_action(GameAction.COACH)
    play_first_legal_move(controller)
    assert saved_games.get_game(user).is_rated is expected_is_rated


def test_game_is_unrated_even_if_move_checked_by_coach_is_cancelled(user):
    controller = navigation.start_game(user, GameSetup(LOA, "1", coach=True))
    controller.submit_move(controller.build_view().history.legal_moves()[0])
    controller.perform_action(GameAction.COACH)
    assert not saved_games.get_game(user).is_rated


def test_hint_requires_confirmation_only_in_rated_game(user):
    controller = navigation.start_game(user, GameSetup(REVERSI, "1"))
    assert "unrated" in controller.build_view().actions[GameAction.HINT].confirmation
    controller.perform_action(GameAction.HINT)
    assert controller.build_view().actions[GameAction.HINT].confirmation is None


def test_accepting_withdrawn_draw_offer_creates_no_new_offer(live_game_controllers):
    black, white, _ = live_game_controllers
    white.perform_action(GameAction.DRAW)
    refresh_and_run_tasks(white), refresh_and_run_tasks(black)
    stale_view = black.build_view()
    assert stale_view.actions[GameAction.DRAW].label == "Accept draw"
    white.perform_action(GameAction.CANCEL_OFFER)
    assert refresh_and_run_tasks(black) == [events.OfferCancelled(GameAction.DRAW)]
    with pytest.raises(LoaError, match="has changed"):
        black.perform_action(GameAction.DRAW, stale_view.view_id)
    assert saved_games.get_game(black.session.user).draw_offer is None


def test_resignation_from_stale_view_is_accepted(live_game_controllers):
    black, white, _ = live_game_controllers
    stale_view = white.build_view()
    play_first_legal_move(black)
    refresh_and_run_tasks(white)
    white.perform_action(GameAction.RESIGN, stale_view.view_id)
    assert "White resigned" in refresh_and_format_status_text(black)


def test_action_from_previous_game_is_rejected(finished_game_controllers):
    black, white, _ = finished_game_controllers
    stale_view = white.build_view()
    black.perform_action(GameAction.REMATCH)
    rematch = white.perform_action(GameAction.REMATCH)
    with pytest.raises(LoaError, match="has changed"):
        rematch.perform_action(GameAction.ABORT, stale_view.view_id)


def test_withdrawing_draw_offer_keeps_concurrent_takeback_request(user, live_game_controllers):
    black, white, _ = live_game_controllers
    players = black.session.user.player, white.session.user.player
    game_id = new_games.create_live_game(user.store, *players, GameConfig(REVERSI, casual=True)).id
    black, white = (navigation.open_game(side.session.user, game_id) for side in (black, white))
    for controller in (black, white):
        refresh_and_run_tasks(controller)
        play_first_legal_move(controller)
    white.perform_action(GameAction.DRAW)
    refresh_and_run_tasks(white), refresh_and_run_tasks(black)
    black.perform_action(GameAction.TAKEBACK)
    white.perform_action(GameAction.CANCEL_OFFER)
    stored_game = saved_games.get_game(user, game_id)
    assert (stored_game.draw_offer, stored_game.game.takeback_requester) == (None, WHITE.opponent)


@pytest.mark.parametrize(("canceller_index", "expected_text"), [(1, "cy declined the rematch."), (0, "no longer open")])
def test_cancelled_rematch_is_reported_to_its_sender(finished_game_controllers, canceller_index, expected_text):
    black, canceller = finished_game_controllers[0], finished_game_controllers[canceller_index]
    black.perform_action(GameAction.REMATCH)
    refresh_and_run_tasks(black), refresh_and_run_tasks(canceller)
    canceller.perform_action(GameAction.CANCEL_OFFER)
    assert expected_text in refresh_and_format_status_text(black)
    assert black.build_view().actions[GameAction.REMATCH].label == "Rematch"


def test_view_identifies_user_as_spectator(live_game_controllers):
    assert [
        "You are watching." in refresh_and_format_status_text(controller) for controller in live_game_controllers
    ] == [
        False,
        False,
        True,
    ]


def test_rematch_event_is_sent_only_to_spectator_who_joined_earlier(finished_game_controllers):
    black, white, spectator = finished_game_controllers
    black.perform_action(GameAction.REMATCH)
    rematch = white.perform_action(GameAction.REMATCH)
    assert refresh_and_run_tasks(spectator) == [events.RematchStarted(rematch.game_id)]
    assert refresh_and_run_tasks(navigation.open_game(spectator.session.user, spectator.game_id)) == []


def test_view_shows_countdown_to_first_move_deadline(user, live_game_sessions):
    black_user, white_user = (session.user for session in live_game_sessions[:2])
    config = GameConfig(LOA, TimeControl(5, 0))
    game_id = new_games.create_live_game(user.store, black_user.player, white_user.player, config).id
    controller = navigation.open_game(black_user, game_id)
    deadline = controller.build_view().messages[-1]
    assert deadline.text == "The game is aborted unless you make a first move in"
    assert deadline.countdown_seconds == pytest.approx(black_user.backend.first_move_seconds, abs=30)


def test_building_view_starts_no_search(user):
    controller = navigation.start_game(user, GameSetup(LOA, "1", WHITE))
    write_count = user.count_changed_rows()
    assert controller.build_view() == controller.build_view()
    assert (controller.task, user.count_changed_rows()) == (None, write_count)
