"""Tests of the events that `GameEventPoller` reports."""

from loa_tui.club import lobby
from loa_tui.game.permissions import GameAction
from loa_tui.presenters import events
from loa_tui.presenters.events import GameEventPoller
from loa_tui.rules import BLACK, PASS, WHITE, Outcome, Termination
from loa_tui.rules.variants import LOA
from tests.support.helpers import WHITE_GETS_STUCK, play_moves, start_game


def test_poller_emits_each_move_or_undo_once(user):
    poller = GameEventPoller(session := start_game(user, LOA, None, start=LOA.create_position(WHITE_GETS_STUCK)))
    play_moves(session, "h8h5")
    assert session.history.moves[-1] == PASS
    assert poller.poll_events() == [
        events.MovePlayed(session.history.get_prefix(1)),
        events.MovePlayed(session.history),
    ]
    assert poller.poll_events() == []
    session.undo_move()
    play_moves(session, "h8e8")
    assert poller.poll_events()[:2] == [
        events.MovesTakenBack(session.history.get_prefix(0)),
        events.MovePlayed(session.history.get_prefix(1)),
    ]


def test_undone_resignation_emits_takeback_event(user):
    poller = GameEventPoller(session := start_game(user, LOA, None))
    session.resign()
    assert poller.poll_events() == [events.GameEnded(Outcome(WHITE, Termination.RESIGNED))]
    session.undo_move()
    assert poller.poll_events() == [events.MovesTakenBack(session.history)]


def test_poller_emits_event_for_each_opponent_action(started_live_game):
    black, white, _ = started_live_game
    poller, lobby_repository = GameEventPoller(black), black.user.store.lobby

    def poll_events():
        black.sync_with_store()
        return poller.poll_events()

    white.offer_draw()
    assert poll_events() == [events.OfferMade(GameAction.DRAW, WHITE)]
    lobby_repository.remove_connection(1)
    assert (poll_events(), poller.disconnected_sides) == ([events.PlayerDisconnected(WHITE)], [WHITE])
    lobby_repository.add_connection(1, white.user.player.id)
    assert (poll_events(), poller.disconnected_sides) == ([events.PlayerReconnected(WHITE)], [])
    white.resign()
    lobby.request_rematch(white)
    assert poll_events() == [
        events.GameEnded(Outcome(BLACK, Termination.RESIGNED)),
        events.OfferMade(GameAction.REMATCH, WHITE),
    ]
    assert poll_events() == []
