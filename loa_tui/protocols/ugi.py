"""Handler of UGI (Universal Game Interface), a game-independent protocol between match runners and engines."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from loa_tui.engine.adapter import Analysis
from loa_tui.engine.engine import MAX_DEPTH
from loa_tui.engine.kernel.constants import DISC
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.protocols.driver import (
    DEFAULT_MOVES_TO_GO,
    MAX_INTEGER,
    MAX_MULTIPV,
    CommandQueue,
    EngineDriver,
    GoLimits,
    parse_integer,
    read_stdin_lines,
    write_stdout_line,
)
from loa_tui.rules import BLACK, LoaError, Side, Variant, daily
from loa_tui.rules.levels import ALL_LEVELS, check_level_exists
from loa_tui.rules.variants import LOA
from loa_tui.text import join_words, quote_input
from loa_tui.version import VERSION

_MAX_HASH_MEGABYTES = 4096
_MAX_THREAD_COUNT = 256
_MAX_SEED = 2**63 - 1
_GO_MINIMUMS = {"movetime": 0, "depth": 1, "nodes": 1, "movestogo": 1, "perft": 0, "p1inc": 0, "p2inc": 0}
_CLOCKS = ("p1time", "p2time")
_OPTIONS = (
    f"seed type spin default 0 min 0 max {_MAX_SEED}",
    f"hash type spin default 16 min 1 max {_MAX_HASH_MEGABYTES}",
    f"multipv type spin default 1 min 1 max {MAX_MULTIPV}",
    f"threads type spin default 1 min 1 max {_MAX_THREAD_COUNT}",
    "moverwins type check default false",
    "daily type string default <empty>",
)


class UgiProtocol:
    """A UGI command handler that passes each response to `write`. `stop` and `isready` bypass the command queue."""

    def __init__(
        self, variant: Variant, write: Callable[[str], None], level: str = "expert", book: bool = True
    ) -> None:
        self.write = write
        self._default_level, self._default_book = level, book
        self.driver = EngineDriver(variant, level, book)
        self.queue = CommandQueue(self._dispatch_command, self._reject_command_during_search)

    def _reject_command_during_search(self, args: list[str]) -> None:
        self.driver.is_position_stale |= args[0] in ("position", "uginewgame")
        self.write("info string a search is running; send stop first")

    def process_lines(self, lines: Iterable[str]) -> None:
        """Handle each command in `lines`, until `quit` or the end of input."""
        try:
            for line in lines:
                if line.split()[:1] == ["quit"]:
                    self.queue.wait_for_queued_commands("go")
                    return
                self.handle_line(line)
            self.queue.wait_for_searches()
        finally:
            self.queue.stop_searches()

    def handle_line(self, line: str) -> None:
        """Dispatch the command in `line` immediately if it is `stop` or `isready`, and otherwise queue it."""
        if (args := line.split()) and args[0] in ("stop", "isready"):
            self.queue.dispatch_command_immediately(args)
        elif args:
            self.queue.enqueue_command(args, allow_during_search=args[0] == "query")

    def _dispatch_command(self, args: list[str]) -> None:
        handlers: dict[str, Callable[[list[str]], None]] = {
            "ugi": self._handle_ugi,
            "isready": lambda args: self.write("readyok"),
            "uginewgame": lambda args: self.driver.start_new_game(),
            "setoption": self._handle_setoption,
            "position": self._handle_position,
            "query": self._handle_query,
            "go": self._handle_go,
            "stop": lambda args: self.queue.stop_searches(),
        }
        try:
            if args[0] not in handlers:
                raise LoaError(f"{quote_input(args[0])} is not a command; try {join_words([*handlers, 'quit'], 'or')}")
            handlers[args[0]](args[1:])
        except LoaError as error:
            self.write(f"info string {error}")
        except MemoryError:
            self.write("info string there is not enough memory for that")

    def _handle_ugi(self, args: list[str]) -> None:
        self.write(f"id name loa-tui {VERSION}")
        self.write("id author the loa-tui developers")
        levels = " ".join(f"var {level}" for level in ALL_LEVELS)
        book = f"book type check default {str(self._default_book).lower()}"
        for option in (f"level type combo default {self._default_level} {levels}", *_OPTIONS, book):
            self.write(f"option name {option}")
        self.write("ugiok")

    def _handle_setoption(self, args: list[str]) -> None:
        if len(args) < 2 or args[0] != "name" or args[2:3] not in ([], ["value"]):
            raise LoaError("write: setoption name NAME value VALUE")
        driver, name, value = self.driver, args[1].lower(), " ".join(args[3:]).lower()
        if name == "level":
            check_level_exists(value)
            driver.level = value
        elif name == "seed":
            driver.seed = parse_integer(name, value, 0, _MAX_SEED)
        elif name == "hash":
            driver.set_hash_size(parse_integer(name, value, 1, _MAX_HASH_MEGABYTES))
        elif name == "multipv":
            driver.multipv = parse_integer(name, value, 1, MAX_MULTIPV)
        elif name == "threads":
            driver.set_thread_count(parse_integer(name, value, 1, _MAX_THREAD_COUNT))
        elif name == "moverwins":
            driver.set_mover_wins(_parse_boolean(name, value))
        elif name == "book":
            driver.book = _parse_boolean(name, value)
        elif name == "daily":
            day = None if value in ("", "<empty>", "none") else daily.parse_date(value)
            if day and driver.variant is not LOA:
                raise LoaError(f"the Daily is {LOA.title}, not {driver.variant.title}")
            driver.daily = day
        else:
            raise LoaError(f"there is no option {quote_input(name)}")

    def _handle_position(self, args: list[str]) -> None:
        moves_index = args.index("moves") if "moves" in args else len(args)
        with self.driver.mark_position_stale_on_error():
            if args[:moves_index] != ["startpos"] and args[:1] != ["fen"]:
                raise LoaError("write: position startpos|fen TEXT [moves M ...]")
            self.driver.set_position(
                " ".join(args[1:moves_index]) if args[0] == "fen" else None, args[moves_index + 1 :]
            )

    def _handle_query(self, args: list[str]) -> None:
        self.driver.check_position_not_stale("position")
        history, outcome = self.driver.history, self.driver.history.outcome
        responses = {
            "p1turn": str(history.position.turn is BLACK).lower(),
            "gameover": str(outcome is not None).lower(),
            "result": {"black": "p1win", "white": "p2win", "draw": "draw"}[outcome.result] if outcome else "none",
        }
        if len(args) != 1 or args[0] not in responses:
            raise LoaError(f"query takes {join_words(responses, 'or')}")
        self.write(f"response {responses[args[0]]}")

    def _handle_go(self, args: list[str]) -> None:
        driver, go_options = self.driver, _parse_go_options(args)
        driver.check_position_not_stale("position")
        if "perft" not in go_options and driver.history.outcome:
            raise LoaError(f"the game is over. {driver.history.outcome}")
        if "solve" in go_options and driver.engine.adapter.estimate_solve_nodes(driver.history.position) == float(
            "inf"
        ):
            raise LoaError(f"{driver.variant.title} can't be solved; only Reversi and Force Rollover can")
        if go_options.get("perft", 0) > MAX_DEPTH:
            raise LoaError(f"perft goes no deeper than {MAX_DEPTH}")
        self.queue.start_search(
            partial(self._run_search, go_options),
            partial(self._send_fallback_move, go_options),
            infinite="infinite" in go_options,
        )

    def _send_fallback_move(self, go_options: dict[str, int]) -> None:
        """Report that memory ran out, and send the first legal move so that the match can continue.

        No move is sent if `go_options` requests a perft count.
        """
        self.write("info string there is not enough memory to search")
        if "perft" not in go_options:
            self.write(f"bestmove {self.driver.history.legal_moves()[0]}")

    def _run_search(self, go_options: dict[str, int], search_limits: SearchLimits) -> None:
        driver, position = self.driver, self.driver.history.position
        if "perft" in go_options:
            leaf_count = driver.engine.adapter.build_board(position).run_perft(go_options["perft"], search_limits)
            self.write("info string perft was stopped" if search_limits.should_stop else f"nodes {leaf_count}")
            return
        if "solve" not in go_options:
            limits = _build_go_limits(go_options, position.turn)
            move = driver.choose_move(
                driver.history, limits, search_limits, partial(self._send_info_lines, "cp", search_limits)
            )
        elif lines := driver.solve_position(search_limits):
            self._send_info_lines("discs", search_limits, [replace(line, score=line.score // DISC) for line in lines])
            move = lines[0].move
        else:
            self.write("info string stopped before it was solved")
            move = driver.engine.search_position(driver.history, search_limits).move
        self.queue.wait_for_stop_if_infinite()
        self.write(f"bestmove {move}")

    def _send_info_lines(self, unit: str, search_limits: SearchLimits, lines: list[Analysis]) -> None:
        for pv_number, line in enumerate(lines, 1):
            multipv_field = f" multipv {pv_number}" if self.driver.multipv > 1 else ""
            self.write(
                f"info depth {line.depth}{multipv_field} score {unit} {line.score} nodes {search_limits.nodes}"
                f" time {search_limits.get_elapsed_seconds() * 1000:.0f} pv {' '.join(map(str, line.line))}"
            )


def _parse_boolean(name: str, value: str) -> bool:
    if value not in ("true", "false"):
        raise LoaError(f"{name} is true or false, not {quote_input(value)}")
    return value == "true"


def _build_go_limits(go_options: dict[str, int], mover: Side) -> GoLimits:
    limits, clock_option = (
        GoLimits(depth=go_options.get("depth"), nodes=go_options.get("nodes"), infinite="infinite" in go_options),
        _CLOCKS[mover],
    )
    if "movetime" in go_options:
        limits.seconds = go_options["movetime"] / 1000
    elif clock_option in go_options:
        time_left, increment = max(go_options[clock_option], 0), go_options.get(clock_option.replace("time", "inc"), 0)
        limits.allocate_time(time_left / 1000, increment / 1000, go_options.get("movestogo", DEFAULT_MOVES_TO_GO))
    return limits


def _parse_go_options(args: list[str]) -> dict[str, int]:
    go_options, remaining_args = {}, iter(args)
    for name in remaining_args:
        if name in ("infinite", "solve"):
            go_options[name] = 1
        elif name in _GO_MINIMUMS or name in _CLOCKS:
            go_options[name] = parse_integer(name, next(remaining_args, ""), _GO_MINIMUMS.get(name, -MAX_INTEGER))
        else:
            raise LoaError(f"go does not know {quote_input(name)}")
    return go_options


def run_protocol(variant: Variant, level: str = "expert", book: bool = True) -> None:
    """Serve UGI for `variant` on standard input and output, with the engine at the difficulty level `level`.

    `book` is whether the engine uses its opening book.
    """
    UgiProtocol(variant, write_stdout_line, level, book).process_lines(read_stdin_lines())
