"""Protocol-independent parts of `loa engine`: game state, options, search limits, line I/O and the command queue."""

import secrets
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

from loa_tui.engine import move_selection
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.book import choose_book_line
from loa_tui.engine.engine import MAX_DEPTH, Engine
from loa_tui.engine.fixed_depth_levels import compute_daily_engine_reply
from loa_tui.engine.kernel.constants import DISC
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.engine.threads import get_max_thread_count
from loa_tui.rules import BLACK, PASS, WHITE, History, LoaError, Move, Outcome, Position, Side, Variant
from loa_tui.rules.levels import check_level_exists
from loa_tui.text import quote_input

DEFAULT_MOVES_TO_GO = 16
"""The number of moves that the remaining time is divided among, if the protocol does not specify it."""
MAX_MULTIPV = 256
"""An upper bound on the number of legal moves in any position."""


@dataclass
class GoLimits:
    """The time, depth and node limits of one `go` command. They apply only at the "expert" difficulty level.

    If all fields have their defaults, the engine uses the same time limit and opening book as in an interactive game.
    """

    seconds: float | None = None
    soft_limit_seconds: float = float("inf")
    """The elapsed time after which no new iteration starts."""
    depth: int | None = None
    nodes: int | None = None
    infinite: bool = False

    def allocate_time(self, time_left: float, increment: float, moves_to_go: int) -> None:
        """Set the search time limits for one move, `self.soft_limit_seconds` and the hard limit `self.seconds`.

        `time_left` is the engine's remaining clock time, and `increment` is the time added per move, both in seconds.
        `moves_to_go` is the number of moves that the engine must play in `time_left`.
        """
        seconds_per_move = time_left / moves_to_go + 0.8 * increment
        # An iteration that starts late rarely completes, but one that starts in time may exceed the allocation.
        self.soft_limit_seconds, self.seconds = (
            0.6 * seconds_per_move,
            max(min(2.5 * seconds_per_move, 0.6 * time_left - 0.02), 0),
        )


class EngineDriver:
    """The current game and option values of an engine process, shared by the UGI, NBoard and GTP handlers.

    A method that raises an exception leaves `history` unchanged.
    """

    def __init__(self, variant: Variant, level: str = "expert", book: bool = True) -> None:
        check_level_exists(level)
        self.variant = variant
        self.history = History.from_moves(variant.create_position())
        self.is_position_stale = False
        """Whether the client's last position command was rejected, so that `history` differs from the client's game."""
        self.level = level
        self.seed = 0
        """The random seed. If it is 0, each game gets a random one."""
        self.multipv = 1
        self.book = book
        """Whether the "expert" difficulty level uses the opening book in searches with no limits."""
        self.daily: date | None = None
        self._hash_megabytes, self._thread_count = 16, 1
        self._engine: Engine | None = None
        self.start_new_game()

    @property
    def engine(self) -> Engine:
        """The search engine. If creating the engine previously raised `MemoryError`, this property retries the
        creation.
        """
        return self._engine or self._create_engine()

    def _create_engine(self) -> Engine:
        # Free the old transposition table first, so that two are never allocated at once.
        self._engine = None
        # More threads than cores would starve the main thread, which enforces the time limit.
        self._engine = Engine(
            self.history.start, self._hash_megabytes * 1024, threads=min(self._thread_count, get_max_thread_count())
        )
        return self._engine

    def start_new_game(self) -> None:
        self.history = History.from_moves(self.variant.create_position(None, self.history.start.get_options()))
        self.is_position_stale = False
        self._game_seed = secrets.randbits(63)
        self._create_engine()

    @contextmanager
    def mark_position_stale_on_error(self) -> Iterator[None]:
        """Set `is_position_stale` if the `with` block raises an exception, and clear the flag otherwise."""
        self.is_position_stale = True
        yield
        self.is_position_stale = False

    def check_position_not_stale(self, recovery_command: str) -> None:
        """Raise `LoaError` if the last command that set the position was rejected.

        The error message tells the client to send the protocol command `recovery_command`.
        """
        if self.is_position_stale:
            raise LoaError(f"there is no position, because the last one was rejected; send {recovery_command}")

    def set_thread_count(self, thread_count: int) -> None:
        self._thread_count = thread_count
        self._create_engine()

    def set_hash_size(self, megabytes: int) -> None:
        previous_megabytes, self._hash_megabytes = self._hash_megabytes, megabytes
        try:
            self._create_engine()
        except MemoryError:
            self._hash_megabytes = previous_megabytes
            self._create_engine()
            raise LoaError(f"there is not enough memory for a hash of {megabytes} MB") from None

    def set_mover_wins(self, enabled: bool) -> None:
        start = self.variant.create_position(str(self.history.start), {"mover_wins": enabled})
        self.history = History.from_moves(start, map(str, self.history.moves))
        self._create_engine()

    def set_position(self, start: str | None, moves: list[str]) -> None:
        history = History.from_moves(self.variant.create_position(start, self.history.start.get_options()))
        # Match runners resend the whole game for each move, so reuse the current history if it is a prefix.
        current_moves = list(map(str, self.history.moves))
        if history.start == self.history.start and moves[: len(current_moves)] == current_moves:
            history = self.history
        for move in moves[len(history.moves) :]:
            try:
                history = history.play(history.start.parse_move(move))
            except LoaError as error:
                raise LoaError(f"move {len(history.moves) + 1}, {quote_input(move)}: {error}") from None
        self.history = history

    def play_move(self, move_text: str, side: Side | None = None) -> None:
        """Play `move_text`, after an implicit forced pass if there is one.

        Raise `LoaError` if the move is invalid or illegal, or if `side` is given and is not to move.
        """
        move = self.history.start.parse_move(move_text)
        history = self.history if move == PASS else self.history.with_forced_passes()
        if side is not None and side is not history.position.turn and not history.outcome:
            raise LoaError(f"it is {history.position.turn.display_name}'s move")
        self.history = history.play(move)

    def solve_position(self, search_limits: SearchLimits) -> list[Analysis]:
        """Return the `multipv` best lines with exact scores, or an empty list if `search_limits` stops the solver."""
        if self.multipv > 1:
            return (self.engine.solve_moves(self.history, search_limits) or [])[: self.multipv]
        return [analysis] if (analysis := self.engine.solve_position(self.history, search_limits)) else []

    def choose_move(
        self,
        history: History,
        limits: GoLimits,
        search_limits: SearchLimits,
        on_iteration: Callable[[list[Analysis]], object],
    ) -> Move:
        """Return the engine's move in the last position of `history`, at the difficulty level `self.level`.

        If `self.daily` is a date, return the deterministic reply for that date's daily challenge instead. `limits` has
        the limits of the `go` command, `search_limits` can cancel the search, and `on_iteration` receives the best
        lines at each completed depth. `limits`, `search_limits` and `on_iteration` are used only at the "expert" level.
        """
        seed = self.seed or self._game_seed
        if self.daily:
            return compute_daily_engine_reply(history, self.daily)
        if self.level != "expert":
            # The other levels are fast, and an interrupted search would change their strength.
            return move_selection.choose_move(history, self.level, seed, SearchLimits())
        has_default_limits = limits == GoLimits()
        search_limits.set_limits(limits.nodes, move_selection.EXPERT_SECONDS if has_default_limits else limits.seconds)
        if has_default_limits and self.multipv == 1:
            seconds = move_selection.EXPERT_SECONDS * min(self._thread_count, get_max_thread_count())
            if self.book and (line := choose_book_line(history, seed, seconds)):
                on_iteration([line])
                return line.move
            return move_selection.search_expert_line(self.engine, history, seed, search_limits, on_iteration).move
        for lines in self.engine.iterate_multipv(history, search_limits, self.multipv, limits.depth or MAX_DEPTH):
            on_iteration(lines)
            if search_limits.get_elapsed_seconds() > limits.soft_limit_seconds:
                break
        return lines[0].move


def estimate_moves_to_go(position: Position) -> int:
    """Estimate how many more moves the side to move must make with its remaining time in the Reversi `position`."""
    return min(position.count_empty_squares() // 2 + 1, DEFAULT_MOVES_TO_GO)


def format_disc_score(analysis: Analysis) -> str:
    """Return the score of `analysis` in discs for the side to move, with two decimals."""
    return f"{analysis.score / DISC:.2f}"


def compute_final_disc_difference(position: Position, outcome: Outcome) -> int:
    """Return Black's score minus White's in the terminal `position` with `outcome`."""
    return position.compute_score(BLACK, outcome, 0).points - position.compute_score(WHITE, outcome, 0).points


MAX_INTEGER = 10**15
"""The default maximum of an integer argument."""
_MAX_INTEGER_LENGTH = 29
_stdout_lock = threading.Lock()


def read_stdin_lines() -> Iterator[str]:
    """Return an iterator over the decoded lines of standard input."""
    # A pure-Python search holds the GIL. A short switch interval lets `stop` be read promptly.
    sys.setswitchinterval(0.001)
    return (line.decode(errors="replace") for line in sys.stdin.buffer)


def write_stdout_line(line: str) -> None:
    """Write `line` to standard output and flush it. This is thread-safe, and ignores a broken pipe."""
    with _stdout_lock:
        try:
            sys.stdout.buffer.write(line.encode() + b"\n")
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            pass


def parse_integer(name: str, text: str, minimum: int, maximum: int = MAX_INTEGER) -> int:
    """Parse `text` as an integer from `minimum` to `maximum`. Raise `LoaError` naming the argument `name` otherwise."""
    if not (
        text.removeprefix("-").isdecimal() and len(text) <= _MAX_INTEGER_LENGTH and minimum <= int(text) <= maximum
    ):
        raise LoaError(f"{name} needs a whole number from {minimum} to {maximum}, not {quote_input(text)}")
    return int(text)


_QUIT_TIMEOUT_SECONDS = 3


class CommandQueue:
    """A queue of commands that wait for a background search to finish, so that reading input never blocks.

    When the search finishes, its thread passes each queued command to `dispatch_command`. During an infinite search,
    commands are passed to `reject_command` instead of waiting.
    """

    def __init__(
        self,
        dispatch_command: Callable[[list[str]], None],
        reject_command: Callable[[list[str]], None] = lambda words: None,
    ) -> None:
        self.search_limits = SearchLimits()
        """The limits of the most recent search."""
        self._dispatch_command, self._reject_command = dispatch_command, reject_command
        self._condition = threading.Condition()
        """The lock for all attributes, which is notified when a search ends."""
        self._queue: deque[tuple[list[str], bool]] = deque()
        self._is_searching = self._is_infinite = False
        self._is_stopping = False
        """Whether queued searches are cancelled as soon as they start."""
        self._stopped = threading.Event()

    def dispatch_command_immediately(self, args: list[str]) -> None:
        """Dispatch the command `args` ahead of the queue, once any command in progress has returned."""
        with self._condition:
            self._dispatch_command(args)

    def enqueue_command(self, args: list[str], allow_during_search: bool) -> None:
        """Queue the command `args`, to be dispatched after earlier commands and after any running search.

        If `allow_during_search` is true, the command waits only for earlier commands.
        """
        with self._condition:
            self._queue.append((args, allow_during_search))
            self._dispatch_ready_commands()

    def _dispatch_ready_commands(self) -> None:
        while self._queue:
            if not self._is_searching or self._queue[0][1]:
                self._dispatch_command(self._queue.popleft()[0])
            elif self._is_infinite and not self._stopped.is_set():
                self._reject_command(self._queue.popleft()[0])
            else:
                return

    def start_search(
        self, search: Callable[[SearchLimits], None], on_failure: Callable[[], None], infinite: bool
    ) -> None:
        """Run the callback `search` in a new thread. Call this method only from a command handler.

        `on_failure` is called if memory is exhausted or the thread can't start. If `infinite` is true, the search runs
        until `stop_searches` is called.
        """
        self.search_limits, self._is_infinite = SearchLimits(), infinite
        self._stopped.clear()
        if self._is_stopping:
            self._cancel_search()

        def run_search_then_dispatch_commands() -> None:
            try:
                search(self.search_limits)
            except MemoryError, RuntimeError:  # Failure to start a thread raises RuntimeError.
                on_failure()
            finally:
                with self._condition:
                    self._is_searching = False
                    self._condition.notify_all()
                    self._dispatch_ready_commands()

        try:
            threading.Thread(target=run_search_then_dispatch_commands, daemon=True).start()
            self._is_searching = True
        except RuntimeError:
            on_failure()

    def wait_for_stop_if_infinite(self) -> None:
        """If the current search is infinite, block until `stop_searches` is called.

        The result of an infinite search must not be sent before the `stop` command arrives.
        """
        if self._is_infinite:
            self._stopped.wait()

    def stop_searches(self) -> None:
        """Cancel the current search and all queued searches, and block until they have finished.

        A cancelled search still sends its response to the client.
        """
        with self._condition:
            self._is_stopping = True
            self._cancel_search()
            self._condition.wait_for(lambda: not self._is_searching)
            self._is_stopping = False

    def _cancel_search(self) -> None:
        self.search_limits.cancel()
        self._stopped.set()

    def wait_for_searches(self) -> None:
        """Block until no search is running, or until the running search is infinite.

        Call this method at the end of input, because piped input can reach EOF before its last search finishes.
        """
        with self._condition:
            self._condition.wait_for(lambda: not self._is_searching or self._is_infinite)

    def wait_for_searches_with_timeout(self) -> None:
        """Block until all searches have finished, or for at most `_QUIT_TIMEOUT_SECONDS`.

        The timeout ensures that the engine process exits after the GUI has closed.
        """
        with self._condition:
            self._condition.wait_for(lambda: not self._is_searching, _QUIT_TIMEOUT_SECONDS)

    def wait_for_queued_commands(self, search_command: str) -> None:
        """Block until every queued command named `search_command`, such as "go", has been dispatched.

        Then wait up to `_QUIT_TIMEOUT_SECONDS` for the queue to become empty. Call this method before quitting, so that
        queued search commands are not discarded.
        """
        with self._condition:
            self._condition.wait_for(lambda: all(args[0] != search_command for args, _ in self._queue))
            self._condition.wait_for(lambda: not self._queue, _QUIT_TIMEOUT_SECONDS)
