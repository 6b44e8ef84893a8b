"""NBoard protocol version 2, for Reversi. The protocol has no error response, so errors are sent as `status` lines."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from loa_tui import records
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.engine import MAX_DEPTH
from loa_tui.engine.kernel.constants import DISC
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.protocols import driver
from loa_tui.protocols.driver import (
    MAX_INTEGER,
    MAX_MULTIPV,
    CommandQueue,
    EngineDriver,
    GoLimits,
    parse_integer,
    read_stdin_lines,
    write_stdout_line,
)
from loa_tui.records import ggf, sgf_syntax
from loa_tui.rules import BLACK, PASS, History, LoaError, Move, Position, Side
from loa_tui.rules.variants import REVERSI

# The search depth of hints before `set depth` is received.
_DEFAULT_DEPTH = 20
# The solver is used up to this many empty squares beyond the search depth, while solving is fast.
_SOLVE_DEPTH_MARGIN = 8
_MAX_FAST_SOLVE_EMPTY_COUNT = 22
_CLOCK_TAGS = ("TB", "TW")
_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,4}):)?(\d{1,9}(?:\.\d*)?)")


class NboardProtocol:
    """The engine side of the NBoard protocol. Each response line is passed to the callback `write`.

    Commands are queued and run in order, except for `ping`, which is handled immediately.
    """

    def __init__(self, write: Callable[[str], None], level: str = "expert", book: bool = True) -> None:
        self.write = write
        self.driver = EngineDriver(REVERSI, level, book)
        self.queue = CommandQueue(self._dispatch_command)
        self._depth: int | None = None
        self._time_left: dict[Side, float] = {}
        """The remaining seconds of each side that has a clock."""
        self._increments: dict[Side, float] = {}

    def process_lines(self, lines: Iterable[str]) -> None:
        """Handle each command in `lines`, until `quit` or the end of input."""
        try:
            for line in lines:
                if (args := line.split())[:1] == ["quit"]:
                    break
                if args[:1] == ["ping"]:
                    self.queue.dispatch_command_immediately(args)
                elif args:
                    self.queue.enqueue_command(args, allow_during_search=False)
            self.queue.wait_for_searches_with_timeout()
        finally:
            self.queue.stop_searches()

    def _dispatch_command(self, args: list[str]) -> None:
        handlers: dict[str, Callable[[str], None]] = {
            "set game": self._handle_set_game,
            "set depth": self._handle_set_depth,
            "move": self._handle_move,
            "ping": self._handle_ping,
            "go": lambda arguments: self._start_search(self._search_and_send_best_move, self._send_fallback_move),
            "hint": self._handle_hint,
            "analyze": self._handle_analyze,
            "learn": lambda arguments: self.write("learned"),
        }
        name_length = 2 if args[0] == "set" else 1
        try:
            # The protocol requires an engine to ignore unknown commands.
            if handler := handlers.get(" ".join(args[:name_length])):
                handler(" ".join(args[name_length:]))
        except LoaError as error:
            self.write(f"status {error}")
        except MemoryError:
            self._send_out_of_memory_status()

    def _handle_set_game(self, ggf_text: str) -> None:
        with self.driver.mark_position_stale_on_error():
            self._load_ggf_game(ggf_text)

    def _handle_move(self, move_text: str) -> None:
        self.driver.check_position_not_stale("set game")
        with self.driver.mark_position_stale_on_error():
            self._play_move(move_text)

    def _handle_analyze(self, arguments: str) -> None:
        self.driver.check_position_not_stale("set game")
        self.queue.start_search(self._analyze_game, self._send_out_of_memory_status, infinite=False)

    def _load_ggf_game(self, text: str) -> None:
        property_list = next(
            (part for part in sgf_syntax.split_game_trees(text) if isinstance(part, sgf_syntax.PropertyList)), None
        )
        if not property_list or not property_list.get_value("BO"):
            raise LoaError("set game needs a game in GGF, with its board")
        parsed_game = ggf.parse_game(property_list)
        if parsed_game.error:
            raise LoaError(f"the game can't be read: {parsed_game.error}")
        self.driver.history = History.from_moves(records.read_position(parsed_game.tags["fen"], REVERSI).history.start)
        clocks = {
            side: (property_list.get_value(_CLOCK_TAGS[side]) or property_list.get_value("TI")).split("/")
            for side in Side
        }
        self._time_left = {side: _parse_seconds(clock[0]) for side, clock in clocks.items() if _parse_seconds(clock[0])}
        self._increments = {side: _parse_seconds("".join(clock[1:2])) for side, clock in clocks.items()}
        for move_number, (side, move) in enumerate(ggf.list_moves(property_list), 1):
            try:
                self._play_move(move, side)
            except LoaError as error:
                raise LoaError(f"move {move_number} of the game: {error}") from None

    def _play_move(self, text: str, side: Side | None = None) -> None:
        square, _, seconds = (*text.split("/"), "", "")[:3]
        self.driver.play_move("pass" if square.lower() == "pa" else square, side)
        mover = self.driver.history.positions[-2].turn
        if mover in self._time_left:
            self._time_left[mover] += self._increments[mover] - _parse_seconds(seconds)

    def _handle_set_depth(self, text: str) -> None:
        self._depth = min(parse_integer("the depth", text, 1), MAX_DEPTH)
        level = self.driver.level
        self.write(f"set myname loa-tui-{f'depth{self._depth}' if level == 'expert' else level}")

    def _handle_ping(self, text: str) -> None:
        ping_id = parse_integer("ping", text, -MAX_INTEGER)
        self.queue.stop_searches()
        self.write(f"pong {ping_id}")

    def _start_search(self, search: Callable[[SearchLimits], None], on_failure: Callable[[], None]) -> None:
        self.driver.check_position_not_stale("set game")
        if outcome := self.driver.history.outcome:
            raise LoaError(f"the game is over. {outcome}")
        self.queue.start_search(search, on_failure, infinite=False)

    def _send_out_of_memory_status(self) -> None:
        self.write("status there is not enough memory for that")

    def _send_fallback_move(self) -> None:
        """Report an out-of-memory error and send the first legal move, because the GUI blocks waiting for a move."""
        self._send_out_of_memory_status()
        self.write(f"=== {_format_move(self.driver.history.legal_moves()[0])}")

    def _search_and_send_best_move(self, search_limits: SearchLimits) -> None:
        position, limits, analyses = self.driver.history.position, GoLimits(), list[Analysis]()
        if self._depth:
            limits.depth = self._compute_search_depth(position)
        if (side := position.turn) in self._time_left:
            limits.allocate_time(
                max(self._time_left[side], 0), self._increments[side], driver.estimate_moves_to_go(position)
            )
        move = self.driver.choose_move(self.driver.history, limits, search_limits, analyses.extend)
        self._send_node_stats(search_limits)
        score = driver.format_disc_score(analyses[-1]) if analyses else ""
        self.write(f"=== {_format_move(move)}/{score}/{search_limits.get_elapsed_seconds():.3f}")

    def _handle_hint(self, count: str) -> None:
        self._start_search(
            partial(self._search_and_send_hints, min(parse_integer("hint", count, 1), MAX_MULTIPV)),
            self._send_out_of_memory_status,
        )

    def _search_and_send_hints(self, count: int, search_limits: SearchLimits) -> None:
        history = self.driver.history
        self.write("status Thinking")
        for lines in self.driver.engine.iterate_multipv(
            history, search_limits, count, self._compute_search_depth(history.position)
        ):
            for line in lines:
                moves = "-".join(map(_format_move, line.line))
                self.write(f"search {moves} {driver.format_disc_score(line)} 0 {'100%' if line.exact else line.depth}")
        self._send_node_stats(search_limits)
        self.write("status")

    def _analyze_game(self, search_limits: SearchLimits) -> None:
        """Search every position of the current game, and send an `analysis` line with Black's score in discs for each.

        Stop if `search_limits` is cancelled. Positions are searched from last to first, so that each search reuses the
        transposition table entries of later positions.
        """
        for ply in reversed(range(len(self.driver.history.positions))):
            history = self.driver.history.get_prefix(ply)
            if history.outcome:
                disc_difference = float(driver.compute_final_disc_difference(history.position, history.outcome))
            else:
                *_, best = self.driver.engine.iterate_search(
                    history, search_limits, self._compute_search_depth(history.position)
                )
                disc_difference = (best.score if history.position.turn is BLACK else -best.score) / DISC
            if search_limits.should_stop:
                return
            self.write(f"analysis {ply} {disc_difference:.2f}")

    def _compute_search_depth(self, position: Position) -> int:
        """Return the configured search depth, or `MAX_DEPTH` if `position` has few enough empty squares to solve."""
        depth = self._depth or _DEFAULT_DEPTH
        max_solved_empty_count = max(depth, min(depth + _SOLVE_DEPTH_MARGIN, _MAX_FAST_SOLVE_EMPTY_COUNT))
        return MAX_DEPTH if position.count_empty_squares() <= max_solved_empty_count else depth

    def _send_node_stats(self, search_limits: SearchLimits) -> None:
        self.write(f"nodestats {search_limits.nodes} {search_limits.get_elapsed_seconds():.3f}")


def _format_move(move: Move) -> str:
    return "PA" if move == PASS else str(move).upper()


def _parse_seconds(text: str) -> float:
    """Parse a duration `text` such as "15:00" or "2.5" into seconds. Return 0 if it is not a duration."""
    if not (match := _TIME.match(text.strip())):
        return 0
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return 3600 * hours + 60 * minutes + seconds


def run_protocol(level: str, book: bool = True) -> None:
    """Serve the NBoard protocol on standard input and output, with the engine at the difficulty level `level`.

    `book` is whether the engine uses its opening book.
    """
    NboardProtocol(write_stdout_line, level, book).process_lines(read_stdin_lines())
