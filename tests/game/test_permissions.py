"""Tests of which actions are supported, available and allowed in each game mode."""

from loa_tui.game import daily_attempts
from loa_tui.game.permissions import GameAction
from loa_tui.rules.variants import LOA, REVERSI
from tests.support.helpers import play_moves, start_game


def group_actions_by_permission(session):
    """Return the names of the game actions that `session` supports, as three space-separated strings.

    The strings list the actions for which neither, only one, or both of `is_available` and `is_allowed` are true.
    """
    permissions = session.permissions
    groups = ([], [], [])
    for action in filter(permissions.is_supported, GameAction):
        groups[permissions.is_available(action) + permissions.is_allowed(action)].append(action.name.lower())
    return tuple(map(" ".join, groups))


def test_engine_game_allows_review_only_after_it_ends(user):
    session = start_game(user, LOA, "easy")
    assert group_actions_by_permission(session) == (
        "review rematch next leaderboard",
        "",
        "move undo redo hint groups warning coach resign",
    )
    session.play_move(session.history.legal_moves()[0])
    assert group_actions_by_permission(session)[1] == "move hint"
    session.resign()
    assert group_actions_by_permission(session) == ("", "", "undo redo groups warning review rematch next leaderboard")


def test_hotseat_game_allows_draw_after_each_side_has_moved(user):
    session = start_game(user, REVERSI, None)
    assert group_actions_by_permission(session)[2] == "move undo redo hint warning coach resign"
    play_moves(session, "f5 d6")
    assert group_actions_by_permission(session)[2] == "move undo redo hint warning coach resign draw"


def test_ranked_daily_attempt_allows_only_moving_or_resigning(user, set_daily_clock):
    assert group_actions_by_permission(daily_attempts.open_daily_attempt(user)) == (
        "review rematch next leaderboard",
        "",
        "move resign",
    )


def test_live_game_permissions_change_as_game_progresses(live_game_sessions):
    black, white, spectator = live_game_sessions
    black.user.backend.claim_seconds = 0
    assert group_actions_by_permission(black) == (
        "resign draw claim review rematch leaderboard",
        "",
        "move abort cancel_offer",
    )
    assert group_actions_by_permission(spectator) == ("review leaderboard", "", "")
    play_moves(black, "f5")
    black.user.store.lobby.remove_connection(1)
    assert group_actions_by_permission(black) == (
        "resign draw claim review rematch leaderboard",
        "move",
        "abort cancel_offer",
    )
    white.sync_with_store()
    play_moves(white, "d6")
    black.sync_with_store()
    assert group_actions_by_permission(black) == (
        "claim review rematch leaderboard",
        "",
        "move resign draw cancel_offer",
    )
    play_moves(black, "c3")
    assert group_actions_by_permission(black)[2] == "resign draw cancel_offer claim"
    black.user.backend.claim_seconds = 120
    assert group_actions_by_permission(black)[1] == "move claim"
