"""Tests of the notification presenter, and of how each front end handles the presenter's output."""

import io
from contextlib import closing

import pytest

from loa_tui.club import invitations, lobby, membership
from loa_tui.game import saved_games
from loa_tui.plain.console import Console, PairingInterrupt, QuitInterrupt
from loa_tui.plain.game import GameRepl
from loa_tui.presenters.browser_session import BrowserSession, BrowserStores
from loa_tui.presenters.game import GameController
from loa_tui.presenters.notifications import Display, NotificationKind, NotificationPresenter
from loa_tui.rules import BLACK
from loa_tui.rules.game import GameConfig
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.session.backend import Backend, ChangeNotification, Topic
from loa_tui.session.input_timestamps import InputTimestampQueue
from loa_tui.session.user_session import UserSession
from loa_tui.storage import StoreError
from loa_tui.tournament import player_api
from loa_tui.tui.dialogs import ConfirmDialog, NoticeDialog
from loa_tui.tui.screens import home
from loa_tui.tui.screens.game import GameScreen
from loa_tui.tui.screens.members import MemberScreen
from loa_tui.web import routes
from loa_tui.web.tab import TabSession
from tests.plain.test_repl import ScriptedInput, run_repl_script
from tests.support.app_driver import run_app
from tests.support.helpers import THREATENED, play_moves, start_game, start_live_game
from tests.tournament.test_tournaments import club

__all__ = ["club"]


class RecordingBackend(Backend):
    """A server backend that records the subscribed callback, so that a test can call it with change notifications."""

    is_remote = True
    viewed_game = None

    def set_viewed_game(self, game_id, is_spectator=False):
        self.viewed_game = game_id, is_spectator

    def subscribe_to_changes(self, callback):
        self.notify_lobby = lambda: callback(ChangeNotification(Topic.LOBBY))


@pytest.fixture
def notified_session(club):
    return UserSession(club.store, club.users["amy"].player, RecordingBackend())


@pytest.fixture
def opponent_session(club):
    return club.users["bob"]


@pytest.fixture
def browser_session(club):
    """Register a member through a new `BrowserSession`, and yield that session.

    The member's `UserSession` is stored in `club.users["amy"]`.
    """
    with closing(BrowserStores("http://localhost")) as stores:
        browser_session = BrowserSession(stores, RecordingBackend(), "browser:ann", lambda: None)
        club.users["amy"] = user = browser_session.get_or_register_user()
        club.store.lobby.add_connection(user.player.id, user.player.id)
        yield browser_session


def open_tab(browser_session, path):
    tab = TabSession(browser_session)
    return tab, tab.handle_request({"cmd": "open", "value": path})


def build_request(view, command, value="", **fields):
    """Return the request that the browser client sends for `command` with `value` while it displays `view`."""
    view_fields = {name: view[name] for name in ("path", "token", "offersToken") if name in view}
    return {"cmd": command, "value": value, **view_fields, **fields}


def finish_live_game(black, white):
    sessions = start_live_game(black, white, moves="f5 d6")
    sessions[0].resign()
    sessions[1].sync_with_store()
    return sessions


def list_notification_texts(notifications):
    return [notification.text for notification in notifications if notification.text]


def list_kinds_that_open_game(notifications):
    return [notification.kind for notification in notifications if notification.opens_game]


# The presenter


@pytest.mark.parametrize("is_waiting", [True, False])
def test_game_of_accepted_challenge_opens_only_for_waiting_user(notified_session, opponent_session, is_waiting):
    presenter = NotificationPresenter(notified_session)
    black, _ = start_live_game(notified_session, opponent_session, "5+3")
    [notification] = presenter.poll_lobby(Display(is_waiting=is_waiting))
    assert (notification.title, notification.text) == ("Your game has begun", "Reversi, 5+3, against bob.")
    assert (notification.game_id, notification.opens_game) == (black.stored_game.id, is_waiting)
    assert presenter.poll_lobby(Display(is_waiting=True)) == []


@pytest.mark.parametrize(("moves", "is_waiting", "expected_count"), [("", True, 1), ("", False, 0), ("b1b3", True, 0)])
def test_new_live_game_replaces_only_unplayed_local_game(
    notified_session, opponent_session, moves, is_waiting, expected_count
):
    presenter, session = NotificationPresenter(notified_session), start_game(notified_session, LOA, None)
    play_moves(session, moves)
    start_live_game(notified_session, opponent_session)
    notifications = presenter.poll_lobby(Display(GameController(session), is_waiting=is_waiting))
    assert len(list_kinds_that_open_game(notifications)) == expected_count


def test_only_last_of_simultaneous_new_games_is_opened(club, notified_session, opponent_session):
    presenter = NotificationPresenter(notified_session)
    for opponent in (opponent_session, club.users["cy"]):
        start_live_game(opponent, notified_session)
    assert [item.opens_game for item in presenter.poll_lobby(Display(is_waiting=True))] == [False, True]


def test_tournament_game_opens_only_after_real_time_game_ends(club, notified_session):
    presenter = NotificationPresenter(notified_session)
    session, _ = start_live_game(notified_session, club.users["eve"], "30+0", moves="f5 d6")
    display = Display(covered_games=(GameController(session),))
    club.start_tournament("swiss", 2)
    club.advance_time(10)
    presenter.poll_own_games(display)
    polls = [presenter.poll_lobby(display) for _ in range(2)]
    assert [(bool(item.text), item.rings_bell, item.opens_game) for [item] in polls] == [
        (True, True, False),
        (False, False, False),
    ]
    session.resign()
    assert list_kinds_that_open_game(presenter.poll_lobby(display)) == [NotificationKind.PAIRED]


def test_deferred_game_does_not_open_once_aborted(notified_session, opponent_session):
    presenter = NotificationPresenter(notified_session)
    _, white = start_live_game(notified_session, opponent_session)
    assert not list_kinds_that_open_game(presenter.poll_lobby(Display(is_waiting=True, awaits_input=True)))
    assert presenter.deferred_game_id
    white.abort()
    assert (presenter.poll_lobby(Display(is_waiting=True)), presenter.deferred_game_id) == ([], None)


def test_modal_screen_defers_challenge_notification(notified_session, opponent_session):
    presenter = NotificationPresenter(notified_session)
    lobby.create_challenge(opponent_session, LOA, notified_session.player.id, BLACK)
    assert presenter.poll_lobby(Display(is_modal=True)) == []
    assert [item.kind for item in presenter.poll_lobby(Display())] == [NotificationKind.CHALLENGE]
    assert presenter.format_window_title(Display()) == "A game is offered - Lines of Action"


@pytest.mark.parametrize("is_visible", [True, False])
def test_rematch_is_announced_unless_its_game_is_visible(notified_session, opponent_session, is_visible):
    black, white = finish_live_game(notified_session, opponent_session)
    lobby.request_rematch(white)
    controller = GameController(black)
    display = Display(controller) if is_visible else Display(covered_games=(controller,))
    titles = [item.title for item in NotificationPresenter(notified_session).poll_lobby(display) if item.text]
    assert titles == ([] if is_visible else ["bob offers you a rematch"])


@pytest.mark.parametrize(("clock", "urgent_count"), [("3d", 0), ("5+3", 1)])
def test_opponents_move_notifies_user_of_their_turn(notified_session, opponent_session, clock, urgent_count):
    black, white = start_live_game(opponent_session, notified_session, clock)
    presenter = NotificationPresenter(notified_session)
    assert (presenter.poll_lobby(Display()), presenter.format_window_title(Display())) == ([], "Lines of Action")
    play_moves(black, "f5")
    assert list_notification_texts(presenter.poll_own_games(Display())) == ["Your move against bob."]
    assert presenter.format_window_title(Display()) == "Your move - Lines of Action"
    assert len(presenter.list_real_time_turn_notifications(Display())) == urgent_count
    assert presenter.list_real_time_turn_notifications(Display(GameController(white))) == []


def test_notifications_ring_no_bell_when_bell_is_disabled(notified_session, opponent_session):
    notified_session.update_settings(bell=False)
    lobby.create_challenge(opponent_session, LOA, notified_session.player.id, BLACK)
    assert [item.rings_bell for item in NotificationPresenter(notified_session).poll_lobby(Display())] == [False]


# The terminal


@pytest.mark.parametrize("location", ["Lobby", "Tournaments", "Standings", "Members", "Your keys", "member", "help"])
async def test_accepted_challenge_opens_game_from_each_club_screen(notified_session, opponent_session, location):
    tabs = home.get_club_tabs(notified_session)
    async with run_app(notified_session) as app:
        await app.app.push_screen(tabs.get(location, tabs["Members"])())
        if location == "member":
            await app.app.push_screen(MemberScreen(opponent_session.player.id, "bob"))
        elif location == "help":
            await app.press_keys("?")
            await app.app.push_screen(NoticeDialog("Notice", "Text"))
        start_live_game(notified_session, opponent_session)
        notified_session.backend.notify_lobby()
        await app.run_until(lambda: isinstance(app.screen, GameScreen))


@pytest.mark.parametrize("is_pairing", [True, False])
async def test_game_opens_after_dialog_is_answered(club, notified_session, opponent_session, is_pairing):
    answers = []
    async with run_app(notified_session) as app:
        await app.app.push_screen(ConfirmDialog(app.screen, "Sure?", lambda: answers.append("yes")))
        club.start_tournament("swiss", 2) if is_pairing else start_live_game(notified_session, opponent_session)
        notified_session.backend.notify_lobby()
        await app.wait_for_idle()
        assert ["against bob. It opens when" in toast.message for toast in app.app._notifications] == [True]
        await app.press_keys("y")
        await app.run_until(lambda: isinstance(app.screen, GameScreen))
    assert answers == ["yes"]


async def test_terminal_prompts_once_for_rematch(notified_session, opponent_session):
    black, white = finish_live_game(notified_session, opponent_session)
    async with run_app(notified_session, black) as app:
        lobby.request_rematch(white)
        notified_session.backend.notify_lobby()
        await app.wait_for_text("bob offers a rematch")
        assert not app.app._notifications


# Plain mode


def test_plain_mode_accepts_rematch_after_a_single_prompt(club, notified_session, opponent_session):
    black, white = finish_live_game(notified_session, opponent_session)
    lobby.create_challenge(club.users["cy"], LOA, notified_session.player.id, BLACK)
    session, output = run_repl_script(black, lambda: lobby.request_rematch(white), "", "accept")
    assert output.count("bob offers") == 1
    assert (session.game.names, session.is_over) == (["bob", "amy"], False)


def test_tournament_game_opens_after_coach_prompt_is_answered(club, notified_session):
    coached = start_game(notified_session, LOA, None, start=LOA.create_position(THREATENED))
    session, _ = run_repl_script(coached, "coach", "b5b6", lambda: club.start_tournament("swiss", 2), "", "yes")
    assert len(coached.history.moves) == 1
    assert session.stored_game.tournament_ref


def test_input_received_before_pairing_applies_to_previous_game(club, notified_session):
    local_game, timestamps = start_game(notified_session, LOA, None), InputTimestampQueue()

    def record_input_and_start_tournament():
        timestamps.create_timestamp(2)
        club.start_tournament("swiss", 2)

    console = Console(ScriptedInput(record_input_and_start_tournament, "b1b3", "resign"), io.StringIO(), timestamps)
    repl = GameRepl(console, notified_session, GameController(local_game))
    with pytest.raises(QuitInterrupt):
        repl.run()
    assert local_game.is_over
    assert [game.id for game in membership.list_active_games(notified_session)] == [repl.controller.game_id]


def test_pairing_interrupt_is_raised_after_current_input_line():
    commands = []
    console = Console(ScriptedInput(lambda: console.request_interrupt(), "first", "second"), io.StringIO())
    with pytest.raises(PairingInterrupt):
        console.read_commands(commands.append)
    assert commands == [["first"]]


# The page


@pytest.mark.parametrize("path", ["/", "/lobby", "/friend"])
def test_accepted_challenge_redirects_browser_tab_to_game(browser_session, opponent_session, path):
    tab, _ = open_tab(browser_session, path)
    black, _ = start_live_game(browser_session.user, opponent_session)
    assert tab.on_lobby_changed()["path"] == f"/game/{black.stored_game.id}"


def test_aborted_invitation_is_reported_to_sender(browser_session, opponent_session):
    tab, _ = open_tab(browser_session, "/rules")
    code = invitations.create_invitation(browser_session.user, GameConfig(REVERSI), BLACK).code
    invitations.accept_invitation(opponent_session, code)
    saved_games.open_game(opponent_session, membership.list_active_games(opponent_session)[0].id).abort()
    assert [toast["href"] for toast in tab.on_lobby_changed()["toasts"]] == [f"/join/{code}"]


def test_leave_command_withdraws_player_after_redirect_to_game(club, browser_session):
    club.start_tournament("swiss", 4)
    tab, game_view = open_tab(browser_session, "/tournament/1")
    assert game_view["path"].startswith("/game/")
    view = tab.handle_request({"cmd": "leave", "path": "/tournament/1"})
    assert (view["path"], view.get("error")) == (game_view["path"], None)
    assert not player_api.can_withdraw_from_tournament(
        browser_session.user, player_api.load_tournament_state(browser_session.user, 1)
    )


def test_move_for_other_game_keeps_tab_on_spectated_game(club, browser_session, opponent_session):
    own_game, _ = start_live_game(browser_session.user, opponent_session, "3d")
    watched_id = start_live_game(opponent_session, club.users["cy"])[0].stored_game.id
    _, own_view = open_tab(browser_session, f"/game/{own_game.stored_game.id}")
    tab, _ = open_tab(browser_session, f"/game/{watched_id}")
    for _ in range(2):
        view = tab.handle_request(build_request(own_view, "move", "f5"))
        assert (view["path"], view.get("error")) == (f"/game/{watched_id}", None)
        assert browser_session.user.backend.viewed_game == (watched_id, True)
    games = [club.store.games.find_by_id(game_id).game for game_id in (own_game.stored_game.id, watched_id)]
    assert [len(game.history.moves) for game in games] == [1, 0]


@pytest.mark.parametrize(
    ("path", "expected_error"),
    [("/game/99", "no saved game"), ("/nowhere", "no page"), ("/rules", "before that move"), ("", "no page")],
)
def test_command_for_other_page_does_not_change_current_page(browser_session, opponent_session, path, expected_error):
    game_id = start_live_game(browser_session.user, opponent_session)[0].stored_game.id
    tab, first_view = open_tab(browser_session, f"/game/{game_id}")
    view = tab.handle_request(build_request(first_view, "move", "f5", path=path))
    assert expected_error in view["error"]
    assert (view["token"], browser_session.user.backend.viewed_game) == (first_view["token"], (game_id, False))


def test_command_sent_with_outdated_url_path_runs_on_game_page(browser_session):
    tab, view = open_tab(browser_session, "/daily")
    moved_view = tab.handle_request(build_request(view, "move", next(iter(view["board"]["moves"]))))
    assert moved_view["path"] != view["path"]
    assert "Looking back" in tab.handle_request(build_request(view, "seek", "earlier"))["message"]


def test_double_tap_creates_one_invitation(browser_session):
    tab, view = open_tab(browser_session, "/friend")
    for request_id in "12":
        fields = {"id": request_id, "game": "loa", "stakes": "rated"}
        assert "error" not in tab.handle_request(build_request(view, "invite", **fields))
    assert len(invitations.list_sent_invitations(browser_session.user)) == 1


def test_unauthorized_browser_cannot_run_other_pages_commands(club, browser_session):
    browser_session.is_locked = True
    tab, _ = open_tab(browser_session, "/")
    assert "error" in tab.handle_request({"cmd": "invite", "path": "/friend", "game": "loa", "stakes": "rated"})
    assert not invitations.list_sent_invitations(browser_session.user)


def test_late_move_error_is_shown_once_with_game_result(browser_session, opponent_session):
    black, white = start_live_game(browser_session.user, opponent_session, moves="f5 d6")
    tab, first_view = open_tab(browser_session, f"/game/{black.stored_game.id}")
    white.resign()
    view = tab.handle_request(build_request(first_view, "move", "a1"))
    assert view["error"]
    assert "You win" in view["message"]
    assert tab.on_game_changed() is None
    assert "error" not in tab.handle_request({"cmd": "refresh"})


def test_error_page_is_replaced_after_store_recovers(browser_session, monkeypatch):
    def raise_store_error(*arguments):
        raise StoreError("the disk is away")

    with monkeypatch.context() as patch:
        patch.setattr(routes, "open_page", raise_store_error)
        tab, view = open_tab(browser_session, "/lobby")
    assert "The disk is away" in str(view)
    assert tab.on_lobby_changed()["heading"] == "Lobby"
