"""The page for playing, spectating or replaying a game."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date
from typing import override

from loa_tui.game.permissions import GameAction, GameMode
from loa_tui.game.setup import GameSetup
from loa_tui.presenters import events, profile
from loa_tui.presenters.browser_session import BrowserGameController, BrowserSession
from loa_tui.presenters.game import CHAT_PRESETS, BackgroundTask
from loa_tui.presenters.game_view import GameView, MessageKind, ViewId
from loa_tui.rules import BLACK, PASS, History, Move, Position, Side
from loa_tui.rules.history import Numbering
from loa_tui.rules.opening_names import find_opening_name
from loa_tui.text import format_sentence
from loa_tui.web import components
from loa_tui.web.components import Component
from loa_tui.web.page import Page, Params, parse_choice
from loa_tui.web.pages.setup import find_new_game_path, find_path_with_coach_setting

DAILY_PATH = "/daily"
_SHORTCUTS = {
    GameAction.HINT: "i",
    GameAction.UNDO: "u",
    GameAction.REDO: "r",
    GameAction.COACH: "z",
    GameAction.TAKEBACK: "u",
    GameAction.DRAW: "o",
    GameAction.CLAIM: "k",
    GameAction.ABORT: "R",
    GameAction.RESIGN: "R",
    GameAction.NEXT: "t",
    GameAction.REMATCH: "p",
    GameAction.CANCEL_OFFER: "O",
}
_ACTIONS_BY_NAME = {action.name.lower(): action for action in _SHORTCUTS}
_SEEK_BUTTONS = components.build_button_row(
    components.build_button("Earlier", "seek", "earlier", key=",") | {"icon": "‹"},
    components.build_button("Later", "seek", "later", key=".") | {"icon": "›"},
)
_COACH_CONFIRMATION = (
    "The coach rings what is in danger, and asks before a blunder. It makes the game unrated. Call it?"
)
_RULES_LINK = components.build_link("Rules", "/rules")
# The record has all moves once the game is over.
_MAX_LISTED_PLY_COUNT = 8
_MAX_LEADERBOARD_ROW_COUNT = 10


def open_daily_page(browser: BrowserSession, day: date | None = None, is_practice: bool = False) -> GamePage:
    """Return the `GamePage` of the daily challenge for the date `day` (default: today).

    If `is_practice` is true, open an unranked game, which is allowed only after the user's ranked game is over. The
    page's URL contains the date until the game is stored, so that a browser that reconnects after midnight UTC still
    opens the same day's challenge.
    """
    controller = BrowserGameController.from_daily(browser, day, is_practice)
    return GamePage(browser, controller, _build_daily_path(controller.build_view().game.daily, is_practice))


def _build_daily_path(day: date | None, is_practice: bool) -> str:
    return f"{DAILY_PATH}/{day}{'?practice' if is_practice else ''}"


class GamePage(Page):
    """The page of one game. Its URL is `path` until the game is stored, and `/game/ID` afterwards."""

    game_controller: BrowserGameController

    def __init__(self, browser: BrowserSession, controller: BrowserGameController, path: str) -> None:
        super().__init__(browser)
        self.path = path
        self._enter_game(controller)

    def _enter_game(self, controller: BrowserGameController) -> None:
        self.game_controller = controller
        controller.enter_game()
        self.poll_events()

    @property
    @override
    def background_task(self) -> BackgroundTask | None:
        return self.game_controller.task

    @override
    def on_task_done(self, task: BackgroundTask, result: object) -> None:
        self.game_controller.complete_task(task, result)

    @override
    def on_leave(self) -> None:
        # Only suspend: a client that disconnects before its first move must be able to reopen the game.
        self.game_controller.suspend_game()

    @override
    def refresh_state(self) -> bool:
        has_changed = self.game_controller.sync_game(self.notified_at)
        return self.poll_events() or has_changed or bool(self.tournament_id)

    @override
    def poll_events(self) -> bool:
        controller = self.game_controller
        game_events = controller.poll_events()
        for event in game_events:
            if isinstance(event, events.RematchStarted):
                self.next_path = f"/game/{event.game_id}"
        self.path = f"/game/{controller.game_id}" if controller.game_id else self.path
        self.tournament_id = controller.finished_tournament_id
        return bool(game_events)

    @override
    def get_handlers(self) -> Mapping[str, Callable[[Params], object]]:
        controller = self.game_controller
        return {
            "move": lambda params: controller.submit_move_idempotently(params.get("value", ""), _parse_view_id(params)),
            "action": self._handle_game_action,
            "coach": self._handle_coach_warning_response,
            "seek": self._handle_move_history_navigation,
            "chat": lambda params: controller.send_chat_preset(params.get("phrase", "")),
        }

    def _handle_game_action(self, params: Params) -> None:
        action = parse_choice(params, "value", _ACTIONS_BY_NAME)
        # Until a game is stored, its URL holds the coach setting, so that a reload keeps it.
        if action is GameAction.COACH and (
            path := find_path_with_coach_setting(self.path, not self.game_controller.build_view().game.coached)
        ):
            self.next_path = path
            return
        if not (controller := self.game_controller.perform_action(action, _parse_view_id(params))):
            return
        view = controller.build_view()
        if view.game_id:
            self.next_path = f"/game/{view.game_id}"
        elif view.game.daily:
            self.next_path = _build_daily_path(view.game.daily, is_practice=True)
        elif view.game.has_standard_start and (path := find_new_game_path(self.user, GameSetup.from_game(view.game))):
            self.next_path = path
        else:
            self._enter_game(controller)  # No URL can describe this game until it is stored.

    def _handle_coach_warning_response(self, params: Params) -> None:
        controller = self.game_controller
        if controller.is_view_current(_parse_view_id(params), GameAction.MOVE):
            parse_choice(params, "value", {"yes": controller.confirm_move, "no": controller.cancel_move})()

    def _handle_move_history_navigation(self, params: Params) -> None:
        if ply_offset := parse_choice(params, "value", {"earlier": -1, "later": 1, "now": None}):
            self.game_controller.step_viewed_ply(ply_offset)
        else:
            self.game_controller.set_viewed_ply(None)

    @override
    def build_view(self) -> Component:
        view = self.game_controller.build_view()
        # The player panels have the names, and a phone has no room for them twice.
        names = " v ".join(view.game.names) if view.mode is GameMode.LIVE else None
        near_side = view.own_sides[0] if view.own_sides else BLACK
        countdowns = [
            components.build_countdown(message.text, message.countdown_seconds)
            for message in view.messages
            if message.countdown_seconds is not None
        ]
        return {
            "heading": " · ".join(part for part in view.title_parts if part != names),
            "board": _build_game_board(view, near_side),
            "players": [_build_player_panel(view, side) for side in (near_side.opponent, near_side)],
            "message": " ".join(_iter_status_texts(view)),
            "actions": [*countdowns, *_iter_buttons(view)],
            "components": list(self._iter_game_detail_components(view)),
            "moves": "" if view.game.outcome else _format_recent_moves(view.game.history),
            "refreshIn": view.refresh_seconds,
            "token": f"{view.view_id.game}.{view.view_id.position}",
            "offersToken": view.view_id.offers,
        }

    def _iter_game_detail_components(self, view: GameView) -> Iterator[Component]:
        if result := view.result:
            score = f"{result.score}: {result.score_breakdown}" if result.score else None
            yield from map(components.build_paragraph, filter(None, (score, result.rating_change)))
            if result.share_text:
                yield components.build_copy_box("result", result.share_text, is_shareable=True)
        if view.game.daily:
            leaderboard = profile.build_leaderboard_view(self.user, view.game.daily, _MAX_LEADERBOARD_ROW_COUNT)
            yield components.build_heading("Leaderboard")
            if rows := [(entry.rank, entry.marked_name, entry.score) for entry in leaderboard.entries]:
                yield components.build_table(["Rank", "Player", "Score"], rows)
            if leaderboard.note:
                yield components.build_paragraph(leaderboard.note, is_muted=not rows)
        if result and view.game.history.moves:
            yield components.build_heading("Record")
            if opening_name := find_opening_name(view.game.history):
                yield components.build_paragraph(f"Opening: {opening_name}.", is_muted=True)
            for label, record in self.game_controller.format_export_records().items():
                yield components.build_copy_box(label, record.strip())
        if view.spectator_text:
            yield components.build_paragraph(f"{view.spectator_text}.", is_muted=True)
        if view.can_chat:
            phrases = components.build_select_field("phrase", "Say", {phrase: phrase for phrase in CHAT_PRESETS})
            yield components.build_form(phrases, components.build_button("Send", "chat"))
        if view.game.both_players_have_moved:
            yield _RULES_LINK


def _build_game_board(view: GameView, orientation: Side) -> Component:
    board = components.build_board(view.history, view.can_move, orientation, view.hint, view.threatened_squares)
    return board | ({"arrows": components.build_move_arrows(view.coach_warning.arrows)} if view.coach_warning else {})


def _parse_view_id(params: Params) -> ViewId:
    game, _, position = params.get("token", "").partition(".")
    return ViewId(game, position, params.get("offersToken", ""))


def _iter_status_texts(view: GameView) -> Iterator[str]:
    has_won_or_lost = len(view.own_sides) == 1 and view.game.outcome and view.game.outcome.winner is not None
    for message in view.messages:
        if message.kind is MessageKind.RESULT and view.result and has_won_or_lost:
            yield format_sentence(view.result.headline)
        if message.text and message.countdown_seconds is None:
            yield message.text
    # A friend who was sent a link may never have seen the game.
    if view.can_move and len(view.history.moves) < len(Side):
        position = view.history.position
        yield f"Tap a {position.turn.display_name.lower()} piece." if position.HAS_MOVING_PIECES else "Tap a dot."


def _iter_buttons(view: GameView) -> Iterator[Component]:
    if view.coach_warning:
        yield components.build_button("Take it back", "coach", "no", key="n", is_primary=True)
        yield components.build_button("Play it anyway", "coach", "yes", key="y")
    elif view.is_viewing_history:
        yield components.build_button("Back to the latest move", "seek", "now", is_primary=True)
    else:
        if view.is_over and view.tournament_id:
            yield components.build_link("Standings", f"/tournament/{view.tournament_id}", key="t", is_primary=True)
        for action, key in _SHORTCUTS.items():
            # A phone has room for few buttons.
            if view.is_available(action) and not (action is GameAction.UNDO and view.is_over):
                yield _build_action_button(view, action, key)
        if view.is_available(GameAction.REVIEW) and view.game_id:
            yield components.build_link("Review", f"/game/{view.game_id}/review", key="w")
        if not (view.is_over or view.game.both_players_have_moved):
            yield _RULES_LINK
    if view.game.history.moves:
        yield _SEEK_BUTTONS


def _build_action_button(view: GameView, action: GameAction, key: str) -> Component:
    label, _, is_primary, confirmation = view.actions[action]
    button = components.build_button(label, "action", action.name.lower(), "", key, is_primary, confirmation or "")
    if action is not GameAction.COACH:
        return button
    # A toggle button, since the label "Dismiss coach" would wrap a phone's row of buttons.
    is_coached = view.game.coached
    return button | {"label": "Coach", "pressed": is_coached} | ({} if is_coached else {"confirm": _COACH_CONFIRMATION})


def _build_player_panel(view: GameView, side: Side) -> Component:
    position, clock = view.game.history.position, view.clocks.get(side)
    magic_count = position.count_magic_discs(side)
    return {
        "side": side.display_name.lower(),
        "name": "You" if view.own_sides == (side,) else view.game.get_player_name(side),
        "tally": position.tally(side) + ("" if magic_count is None else f", {magic_count} magic"),
        "toMove": position.turn is side and not view.is_over,
        "seconds": round(clock.seconds, 1) if clock else None,
        "running": bool(clock and clock.is_running),
    }


def _format_recent_moves(history: History) -> str:
    def format_move_number(ply: int, position: Position, move: Move) -> str:
        starts_full_move = position.turn is BLACK if position.HAS_MOVING_PIECES else move != PASS
        return f"{Numbering.SINGLE.get_move_number(history, ply)}. " if starts_full_move else ""

    recent_plies = list(enumerate(history.iter_plies()))[-_MAX_LISTED_PLY_COUNT:]
    moves = " ".join(
        format_move_number(ply, position, move) + position.format_move(move) for ply, (position, move) in recent_plies
    )
    return " · ".join(filter(None, (find_opening_name(history), moves)))
