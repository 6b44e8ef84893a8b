"""Status text and clock updates for the game screen."""

import asyncio
from collections.abc import Callable, Iterable

from textual.content import Content

from loa_tui import lessons
from loa_tui.game.permissions import GameAction
from loa_tui.presenters.game import GameController
from loa_tui.presenters.game_view import GameView, Message, MessageKind
from loa_tui.rules import Game, Move
from loa_tui.rules.bitboard import SQUARE_NAMES
from loa_tui.rules.position import NO_SQUARE
from loa_tui.rules.time_control import HOUR_DISPLAY_THRESHOLD, format_time_left
from loa_tui.tui.text import format_heading, format_muted_text, join_lines, style_text
from loa_tui.tui.widgets.game_panel import ClockDisplay, PlayerCards

ACTION_KEYS = {
    GameAction.HINT: "i",
    GameAction.UNDO: "u",
    GameAction.REDO: "r",
    GameAction.TAKEBACK: "u",
    GameAction.DRAW: "o",
    GameAction.CANCEL_OFFER: "O",
    GameAction.CLAIM: "k",
    GameAction.ABORT: "R",
    GameAction.RESIGN: "R",
    GameAction.COACH: "z",
    GameAction.GROUPS: "s",
    GameAction.NEXT: "t",
    GameAction.REMATCH: "p",
    GameAction.REVIEW: "w",
    GameAction.LEADERBOARD: "l",
}
COUNTING_MESSAGE = format_muted_text("Counting the discs…")
_STYLES = {
    MessageKind.NOTICE: "bold $accent",
    MessageKind.RESULT: "bold $accent",
    MessageKind.WARNING: "$warning",
    MessageKind.THREAT: "bold $warning",
    MessageKind.GOAL: "$muted",
    **dict.fromkeys((MessageKind.CHAT, MessageKind.SUGGESTION, MessageKind.DEADLINE), "$accent"),
}
# Message kinds that stay visible together with the message caused by a key press.
_PERSISTENT_KINDS = (MessageKind.RESULT, MessageKind.DEADLINE)
_LOW_TIME_SECONDS = 10
_MIN_TICK_SECONDS = 0.1
_PAUSED_TICK_SECONDS = 1
_SLOW_TICK_SECONDS = 60
_TICK_MARGIN_SECONDS = 0.005


def format_post_game_key_hint(view: GameView) -> str:
    """Return a sentence naming the key that opens the tournament standings, or starts the next engine difficulty level.

    Return "" if `view` offers neither, as for an unfinished game or a daily challenge game.
    """
    if view.is_over and view.tournament_id:
        return "Press l for the standings."
    next_level = view.result and not view.game.daily and view.result.next_level
    return f"Press t to play {next_level}." if next_level else ""


def format_variant_tips(game: Game) -> Content:
    """Return the winning condition and the strategy tips for the variant of `game`, for display in the side panel."""
    [chapter, *_] = (chapter for chapter in reversed(lessons.CHAPTERS) if game.variant.key in chapter.variant_keys)
    return join_lines(
        format_heading(game.variant.goal), format_muted_text(dict(chapter.paragraphs)[lessons.TIPS_HEADING])
    )


def format_status_message(view: GameView, feedback: Content, premove: Move | None) -> tuple[Content, Content | None]:
    """Return two status texts for `view`: the default text, and a text for layouts without a side panel.

    The second text is None if the default text suits every layout. `feedback` is the response to the user's last key
    press. A non-empty `feedback` hides all of `view.messages` except the game result and deadlines. `premove` is the
    move that the user queued during the opponent's turn, or None.
    """
    messages = view.messages
    if view.coach_warning:
        return _join_messages_into_status_line(messages, suffix=Content("Play it anyway? Press y or n.")), None
    if feedback:
        return _join_messages_into_status_line(
            (message for message in messages if message.kind in _PERSISTENT_KINDS), feedback
        ), None
    if view.is_viewing_history:
        return _join_messages_into_status_line(messages, suffix=format_muted_text("Esc returns to the game.")), None
    if not (result := view.result):
        prefix = format_heading(_format_premove(premove))
        compact_messages = (message for message in messages if message.action is not GameAction.COACH)
        return _join_messages_into_status_line(
            _append_input_hint_to_goal_message(view), prefix
        ), _join_messages_into_status_line(compact_messages, prefix)
    summary = _join_messages_into_status_line(
        message._replace(text=f"{result.score}. {message.text}")
        if message.kind is MessageKind.RESULT and result.score
        else message
        for message in messages
        if message.kind is not MessageKind.MOVE
    )
    rating = f"{result.rating_change or ''} {format_post_game_key_hint(view)}".strip()
    return _join_messages_into_status_line(messages), join_lines(
        summary, *filter(None, (result.share_text, rating, result.score_breakdown))
    )


def _append_input_hint_to_goal_message(view: GameView) -> list[Message]:
    hint = "picks up a piece, or type its square" if view.history.start.HAS_MOVING_PIECES else "plays a dot, or type it"
    return [
        message._replace(text=f"{message.text} Enter {hint}.") if message.kind is MessageKind.GOAL else message
        for message in view.messages
    ]


def _format_premove(move: Move | None) -> str:
    if not move:
        return ""
    if move.to_square == NO_SQUARE:
        return f"Premove from {SQUARE_NAMES[move.from_square]}: now choose where to."
    return f"Premove {move}, for when your turn comes. Esc cancels it."


def _join_messages_into_status_line(
    messages: Iterable[Message], prefix: Content | None = None, suffix: Content | None = None
) -> Content:
    def format_message_with_key_hint(message: Message) -> Content:
        key_hint = f"Press {ACTION_KEYS[message.action]} {message.action_text}." if message.action else ""
        return style_text(f"{message.format_text()} {key_hint}".strip(), _STYLES.get(message.kind, ""))

    return Content(" ").join(filter(None, (prefix, *map(format_message_with_key_hint, messages), suffix)))


class ClockTicker:
    """Timer that updates the clocks on the player cards, and calls `on_timeout` when the running clock expires."""

    def __init__(self, controller: GameController, cards: PlayerCards, on_timeout: Callable[[], object]) -> None:
        self._controller, self._cards, self._on_timeout = controller, cards, on_timeout
        self._next_tick: asyncio.TimerHandle | None = None

    def update_clocks(self) -> bool:
        """Display the current clock times, schedule the next update, and return whether a running clock has expired."""
        clocks = self._controller.build_clock_views()
        self._cards.set_clocks(
            {
                side: ClockDisplay(format_time_left(seconds), is_running, seconds <= _LOW_TIME_SECONDS)
                for side, (seconds, is_running, _) in clocks.items()
            }
        )
        if self._next_tick:
            self._next_tick.cancel()
        seconds = next((clock.seconds for clock in clocks.values() if clock.is_running), None)
        if any(clock.is_paused for clock in clocks.values()):
            self._next_tick = asyncio.get_running_loop().call_later(_PAUSED_TICK_SECONDS, self._on_tick)
        elif seconds:
            # Wait until the displayed time changes: ten updates a second for each user would saturate a server.
            delay = seconds % (_SLOW_TICK_SECONDS if seconds > HOUR_DISPLAY_THRESHOLD else 1) + _TICK_MARGIN_SECONDS
            self._next_tick = asyncio.get_running_loop().call_later(max(delay, _MIN_TICK_SECONDS), self._on_tick)
        return seconds == 0

    def _on_tick(self) -> None:
        if self._cards.is_attached and self._cards.app.is_running and self.update_clocks():
            self._on_timeout()
