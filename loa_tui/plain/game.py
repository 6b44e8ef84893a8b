"""Plain-mode REPL for playing a game."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from loa_tui import lessons, records
from loa_tui.analysis.study.study import Study
from loa_tui.game.permissions import GameAction, GameMode
from loa_tui.game.setup import GameSetup
from loa_tui.plain import club_commands, help, position_queries, practice, profile_commands, review, study
from loa_tui.plain.console import Console, PairingInterrupt, run_interruptible
from loa_tui.presenters import events, navigation, saved_games
from loa_tui.presenters.game import GameController
from loa_tui.presenters.game_view import GameView, Message, MessageKind, ResultView
from loa_tui.presenters.notifications import Display, Notification, NotificationKind, NotificationPresenter
from loa_tui.presenters.practice import MISTAKES_SELECTOR
from loa_tui.rules import BLACK, VARIANTS, WHITE, Game, History, LoaError, daily
from loa_tui.rules.levels import ALL_LEVELS, AUTO
from loa_tui.rules.time_control import format_time_left, parse_time_control
from loa_tui.session.retry_queue import RETRY_INTERVAL_SECONDS
from loa_tui.session.user_session import UserSession
from loa_tui.text import quote_input

_SETUP_OVERRIDES: dict[str, dict[str, Any]] = {
    **{key: {"variant": variant} for key, variant in VARIANTS.items()},
    **{level: {"level": level} for level in (*ALL_LEVELS, AUTO)},
    "level": {},
    "two": {"level": None},
    "black": {"side": BLACK},
    "white": {"side": WHITE},
    "mover-wins": {"mover_wins": True},
    "both-draw": {"mover_wins": False},
    "coach": {"coach": True},
    "no-coach": {"coach": False},
    "no-clock": {"clock": None},
    "random-opening": {"random_opening": True},
    "usual-start": {"random_opening": False},
}


def override_setup_from_args(setup: GameSetup, args: Iterable[str]) -> GameSetup:
    """Return a copy of `setup` modified by the command words `args`.

    Each word is a variant, an engine level, a colour or a time control. Raise `LoaError` for an unknown word.
    """
    for arg in args:
        if arg in _SETUP_OVERRIDES:
            setup = replace(setup, **_SETUP_OVERRIDES[arg])
        elif "+" in arg:
            setup = replace(setup, clock=parse_time_control(arg))
        else:
            raise LoaError(
                f"{quote_input(arg)} is not a game, a level, a colour or a clock; type help new for the list"
            )
    return setup


_ACTION_COMMANDS = {
    GameAction.UNDO: "undo",
    GameAction.REDO: "redo",
    GameAction.RESIGN: "resign",
    GameAction.DRAW: "draw",
    GameAction.TAKEBACK: "takeback",
    GameAction.HINT: "hint",
    GameAction.ABORT: "abort",
    GameAction.CLAIM: "claim",
    GameAction.REMATCH: "rematch",
    GameAction.NEXT: "next",
    GameAction.COACH: "coach",
    GameAction.WARNING: "warn",
}
_ACTIONS = {command: action for action, command in _ACTION_COMMANDS.items()}
# After these actions, the status is printed even if the position is unchanged.
_STATUS_ACTIONS = (GameAction.DRAW, GameAction.TAKEBACK, GameAction.COACH)
_NOTIFICATION_HINTS = {
    NotificationKind.GAME_STARTED: "Type resume {0.game_id} to go to it.",
    NotificationKind.PAIRED: "Type resume {0.game_id} to go to it.",
    NotificationKind.YOUR_TURN: "Type resume {0.game_id}.",
    NotificationKind.STALL_WARNING: "Type resume {0.game_id}.",
    NotificationKind.CHALLENGE: "Type accept {0.challenge_id}, or decline {0.challenge_id}.",
    NotificationKind.TOURNAMENT: "Type table {0.tournament_id} for the standings.",
    NotificationKind.INVITATION: "Type invitations.",
}
_POSITION_CHANGE_EVENTS = events.MovePlayed | events.MovesTakenBack | events.GameEnded


def _format_message_with_command_hint(message: Message) -> str:
    command_hint = f"Type {_ACTION_COMMANDS[message.action]} {message.action_text}." if message.action else ""
    return f"{message.format_text()} {command_hint}".strip()


def _format_view_messages_matching_kinds(view: GameView, *kinds: MessageKind) -> list[str]:
    return [_format_message_with_command_hint(message) for message in view.messages if message.kind in kinds]


def _format_clocks(view: GameView) -> str:
    return " ".join(
        f"{side.display_name} has {format_time_left(clock.seconds)}." for side, clock in view.clocks.items()
    )


def _format_post_game_command_hints(view: GameView, result: ResultView) -> str:
    table_step = f"Type table {view.tournament_id} for the standings, or review."
    steps = [
        table_step if view.tournament_id else "Type new, review or quit.",
        result.next_level and f"Type next to play {result.next_level}.",
        f"Type best {view.game.daily} for the best known win." if result.has_best_win else None,
    ]
    return " ".join(filter(None, steps))


class GameRepl:
    """Command loop for the current game, and for switching to other games and modes."""

    def __init__(self, console: Console, user: UserSession, controller: GameController) -> None:
        self.console = console
        self.user = user
        self._notifier = NotificationPresenter(user)
        self.controller = controller
        self._club_commands = club_commands.ClubCommands(console, user, self._enter_game)
        self._is_in_nested_repl = False
        self._printed_warnings: list[str] = []
        self._solved_puzzle: Game | None = None

    def run(self) -> None:
        self.console.periodic_task = self._run_periodic_tasks
        self.console.task_interval_seconds = min(
            RETRY_INTERVAL_SECONDS, self.user.backend.heartbeat_seconds or RETRY_INTERVAL_SECONDS
        )
        if self.user.backend.is_remote:
            self.user.backend.subscribe_to_changes(lambda notification: self.console.wake_event.set())
            self._club_commands.print_greeting()
        self._print_unfinished_daily_games(self.controller)
        self._enter_game(self.controller)
        self.console.print_lines(profile_commands.format_experience_question(self.user))
        self.console.read_commands(self._dispatch_command)

    def _print_unfinished_daily_games(self, next_controller: GameController) -> None:
        """Print a resume command for each of the user's unfinished ranked daily challenge games.

        The game of `next_controller` is skipped.
        """
        for day in saved_games.list_unfinished_daily_dates(self.user, next_controller.game_id):
            self.console.print_lines(f"Your ranked Daily for {day} is unfinished. Type daily {day} to continue it.")

    def _run_periodic_tasks(self) -> None:
        """Retry pending writes, poll the game and the lobby, and send a heartbeat if the backend requires one."""
        with suppress(OSError, LoaError):  # A closed terminal is detected by the next read.
            for notification in self._notifier.retry_pending_writes():
                warnings = _format_view_messages_matching_kinds(self.controller.build_view(), MessageKind.WARNING)
                self.console.print_lines(notification.text or "")
                self.console.print_lines(*(text for text in warnings if text not in self._printed_warnings))
                self._printed_warnings = warnings
            self._refresh_game_and_print_events()
            # Plain mode has no lobby screen, so the user waits in its initial game.
            has_input, is_nested = self.console.has_unread_input, self._is_in_nested_repl
            display = Display(self.controller, is_waiting=True, awaits_input=has_input, is_modal=is_nested)
            for notification in self._notifier.poll_lobby(display):
                self._print_notification(notification)
        self._notifier.send_heartbeat(Display(self.controller))

    def _refresh_game_and_print_events(self) -> None:
        """Reload the game, check for a timeout, and print the resulting events."""
        try:
            self.controller.refresh_game()
        finally:
            if self._print_events_and_run_pending_tasks():
                self._print_game_status()

    def _print_notification(self, notification: Notification) -> None:
        """Print `notification`, and open the game `notification.game_id` if `notification.opens_game` is true.

        While a nested REPL, such as a puzzle, is running, only tournament pairings are delivered, and a pairing
        interrupts the nested REPL.
        """
        if notification.challenge_id:
            self._club_commands.challenge_selector.mark_challenge_shown(notification.challenge_id)
        if notification.text:
            hint = (
                "" if notification.opens_game else _NOTIFICATION_HINTS.get(notification.kind, "").format(notification)
            )
            if self._is_in_nested_repl:
                hint = "Press Enter to go back to your games."
                self.console.request_interrupt()
            text = ": ".join(filter(None, (notification.title, notification.text)))
            self.console.print_lines(f"{text} {hint}".strip())
        if notification.opens_game and notification.game_id:
            self._enter_game(navigation.open_game(self.user, notification.game_id))
        if notification.rings_bell:
            self.console.ring_bell()

    def _print_events_and_run_pending_tasks(self) -> bool:
        """Print the game controller's events and run its background tasks, until the controller has no pending task.

        Return whether the position or the outcome changed.
        """
        has_changed = False
        while True:
            for event in self.controller.poll_events():
                has_changed |= isinstance(event, _POSITION_CHANGE_EVENTS)
                if not isinstance(event, events.GameEnded):  # The outcome is printed last, with the score.
                    self.console.print_lines(_format_message_with_command_hint(self.controller.describe_event(event)))
                if isinstance(event, events.CoachWarning):
                    self.console.print_lines("Type yes to play it anyway, or another move.")
                elif isinstance(event, events.RematchStarted) and not self._is_in_nested_repl:
                    self._enter_game(navigation.open_game(self.user, event.game_id))
                    return False
            if not (task := self.controller.task):
                return has_changed
            self.controller.complete_task(task, run_interruptible(task.run))

    def _enter_game(self, controller: GameController) -> None:
        view = controller.build_view()
        # Plain mode creates its initial game implicitly, so the user has not asked to keep it.
        if view.mode is GameMode.LIVE:
            self.controller.leave_game()
        else:
            self.controller.suspend_game()
        self.controller = controller
        self._notifier.mark_game_opened(controller)
        self._club_commands.challenge_selector.unmark_shown_rematch_challenges()
        controller.enter_game()
        side_text = f"You play {view.own_sides[0].display_name}. " if len(view.own_sides) == 1 else ""
        self.console.print_lines(f"{', '.join(view.title_parts)}. {side_text}{view.game.variant.goal}")
        self.console.print_lines("Type help for the commands.", view.last_move_text or "")
        self.console.print_lines(*_format_view_messages_matching_kinds(view, MessageKind.SUGGESTION))
        self._run_pending_tasks_and_print_status()

    def _run_pending_tasks_and_print_status(self) -> None:
        self._print_events_and_run_pending_tasks()
        self._print_game_status()

    def _print_game_status(self) -> None:
        view, print_lines = self.controller.build_view(), self.console.print_lines
        position = view.history.position
        if view.coach_warning:
            return
        self._printed_warnings = _format_view_messages_matching_kinds(view, MessageKind.WARNING)
        print_lines(*self._printed_warnings)
        if not position.HAS_MOVING_PIECES and view.history.moves:
            print_lines(position_queries.format_score(position))
        if result := view.result:
            score = f"{result.score}: {result.score_breakdown}" if result.score else ""
            print_lines(str(view.game.outcome), score, result.share_text or "", result.rating_change or "")
            print_lines(
                " ".join(_format_view_messages_matching_kinds(view, MessageKind.DEADLINE)),
                _format_post_game_command_hints(view, result),
            )
        elif not view.is_over:
            print_lines(*_format_view_messages_matching_kinds(view, MessageKind.THREAT), _format_clocks(view))
            print_lines(
                *_format_view_messages_matching_kinds(view, MessageKind.DEADLINE),
                f"{position.turn.display_name} to move.",
            )

    def _perform_action(self, action: GameAction) -> None:
        """Perform the game action `action` and print the result.

        No confirmation is requested, because a typed command is unlikely to be accidental.
        """
        next_controller, view = self.controller.perform_action(action), self.controller.build_view()
        match action:
            case GameAction.ABORT if view.mode is not GameMode.LIVE:
                self.console.print_lines("The game is aborted, and nothing is recorded. Here is a new one.")
                next_controller = navigation.start_game(self.user, GameSetup.from_game(view.game))
            case GameAction.COACH:
                self.console.print_lines("The coach is at your side." if view.game.coached else "The coach has left.")
            case GameAction.WARNING:
                warning_state = "on" if self.user.settings.warn else "off"
                self.console.print_lines(
                    f"Warnings are {warning_state}.", *_format_view_messages_matching_kinds(view, MessageKind.THREAT)
                )
            case GameAction.REDO:
                self.console.print_lines("Redone.")
        if next_controller:
            self._enter_game(next_controller)
        elif self._print_events_and_run_pending_tasks() or action in _STATUS_ACTIONS:
            self._print_game_status()

    def _dispatch_command(self, args: list[str]) -> None:
        self._refresh_game_and_print_events()
        controller, print_lines = self.controller, self.console.print_lines
        view = controller.build_view()
        game = view.game
        match args:
            case ["yes" | "y" | "no" | "n" as answer] if view.coach_warning:
                (controller.confirm_move if answer.startswith("y") else controller.cancel_move)()
                self._run_pending_tasks_and_print_status()
            case ["withdraw" | "decline" as command] if view.is_available(GameAction.CANCEL_OFFER) and (
                view.actions[GameAction.CANCEL_OFFER].label.lower().startswith(command)
            ):
                self._perform_action(GameAction.CANCEL_OFFER)
            case [command] if command in _ACTIONS:
                self._perform_action(_ACTIONS[command])
            case ["help" | "?", *help_args]:
                print_lines(*help.format_help(help_args, game.variant, self.user.backend.is_remote))
            case ["rules"]:
                for chapter in lessons.list_chapters(game.variant):
                    if game.variant.key in chapter.variant_keys:
                        print_lines(f"{chapter.title}.", *map(" ".join, chapter.paragraphs))
            case ["groups"]:
                controller.check_allowed(GameAction.GROUPS)
                print_lines(position_queries.format_connected_groups(game.history.position))
            case ["book"]:
                print_lines(*controller.describe_book_moves())
            case ["transcript" | "last" | "list"] if not game.history.moves:
                print_lines("No move has been played.")
            case ["transcript"]:
                print_lines(records.WRITERS["transcript"](game).strip())
            case ["last"]:
                print_lines(view.last_move_text or "")
            case ["list"]:
                print_lines(*position_queries.format_move_history(game.history, self.user.settings.numbering))
            case ["clock" | "time"]:
                print_lines(_format_clocks(view) or "This game has no clock.")
            case ["review", id_text]:
                game_id = study.parse_integer(id_text)
                review.print_review(self.console, self.user, navigation.get_reviewable_game(self.user, game_id))
                print_lines(f"Those words are for the game that you are in: resume {game_id} first.")
            case ["review" | "play" | "why" | "retry", *_] if not view.is_available(GameAction.REVIEW):
                raise LoaError("the review opens once this game is over; to move, type just the move")
            case ["review"]:
                review.print_review(self.console, self.user, game)
            case ["why", *move_args]:
                print_lines(*review.explain_reviewed_move(self.user, game, move_args))
            case ["retry"]:
                self._run_nested_repl(partial(review.retry_mistakes, self.console, self.user, game))
            case ["play", *move_args]:
                self._enter_game(review.start_game_from_move(self.user, game, move_args))
            case _ if self._club_commands.dispatch_command(args, controller):
                self._refresh_game_and_print_events()
            case _ if (
                lines := profile_commands.run_read_only_profile_command(self.user, game.variant, args)
            ) is not None:
                print_lines(*lines)
            case _ if not self._run_navigation_command(args, game):
                self._run_board_command(args, game.history)

    def _run_board_command(self, args: list[str], history: History) -> None:
        if response := position_queries.run_position_query(history, args):
            self.console.print_lines(response)
            return
        help.raise_if_command_misspelled(args[0], self.user.backend.is_remote)
        self.controller.submit_move(position_queries.parse_move(history.position, args))
        self._run_pending_tasks_and_print_status()

    def _run_navigation_command(self, args: list[str], game: Game) -> bool:
        user = self.user
        match args:
            case ["new", *options]:
                self._enter_game(
                    navigation.start_game(user, override_setup_from_args(GameSetup.from_game(game), options))
                )
            case ["daily", *date_args] if len(date_args) < 2:
                attempt = navigation.open_daily(user, daily.parse_date(date_args[0]) if date_args else None)
                self._print_unfinished_daily_games(attempt)
                self._enter_game(attempt)
            case ["delete", id_args] if id_args.isdecimal() and len(id_args) < 19:
                if int(id_args) == self.controller.game_id:
                    raise LoaError("that is the game that you are in; go to another one first")
                self.console.print_lines(saved_games.delete_game(user, int(id_args)))
            case ["resume"]:
                self._enter_game(navigation.resume_game(user))
            case ["resume", id_args] if id_args.isdecimal() and len(id_args) < 19:
                self._enter_game(navigation.open_game(user, int(id_args)))
            case ["set", name, _, *_]:
                self.console.print_lines(
                    profile_commands.change_setting(user, name, " ".join(self.console.raw_args[2:]))
                )
            case ["tutorial" | "lesson" as kind, *selector] if len(selector) < 2:
                run_lesson = practice.run_tutorial if kind == "tutorial" else practice.run_lesson
                self._run_nested_repl(partial(run_lesson, self.console, user, "".join(selector)))
            case ["puzzle", *selector] if len(selector) < 2:
                self._run_nested_repl(partial(self._run_puzzle_repl, "".join(selector) or game.variant.key))
            case ["study", "puzzle"]:
                self._run_nested_repl(partial(practice.study_solved_puzzle, self.console, user, self._solved_puzzle))
            case ["study", *id_args] if len(id_args) < 2:
                opened_study = (
                    Study.from_id(user, study.parse_integer(id_args[0])) if id_args else Study.from_game(user, game)
                )
                self._run_nested_repl(lambda: study.StudyRepl(self.console, opened_study).run())
            case ["drill", *selector]:
                self._run_nested_repl(partial(practice.run_drill, self.console, user, selector))
            case ["mistakes"]:
                self._run_nested_repl(partial(practice.run_puzzles, self.console, user, MISTAKES_SELECTOR))
            case _:
                return False
        return True

    def _run_puzzle_repl(self, selector: str) -> None:
        solved_game = practice.run_puzzle(self.console, self.user, selector)
        self._solved_puzzle = solved_game or self._solved_puzzle

    def _run_nested_repl(self, run_repl: Callable[[], object]) -> None:
        """Suspend the game, call `run_repl`, and then resume the game."""
        self.controller.suspend_game()
        self._is_in_nested_repl = True
        try:
            with suppress(PairingInterrupt):
                run_repl()
        finally:
            self._is_in_nested_repl = False
            self.console.cancel_interrupt()
            self.controller.enter_game()
        self.console.print_lines("Back to your game.")
        self.controller.reload_game()
        self._enter_game(self.controller)
