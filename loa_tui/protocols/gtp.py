"""GTP version 2 for Reversi, in Quarry's dialect. Commands are handled synchronously."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from loa_tui.engine.adapter import Analysis
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.engine.move_selection import EXPERT_SECONDS
from loa_tui.protocols import driver
from loa_tui.protocols.driver import (
    MAX_INTEGER,
    MAX_MULTIPV,
    EngineDriver,
    GoLimits,
    parse_integer,
    read_stdin_lines,
    write_stdout_line,
)
from loa_tui.rules import BLACK, PASS, WHITE, History, IllegalMove, LoaError, Side
from loa_tui.rules.levels import check_level_exists
from loa_tui.rules.variants import REVERSI
from loa_tui.text import quote_input
from loa_tui.version import VERSION

_COLOURS = {"b": BLACK, "black": BLACK, "w": WHITE, "white": WHITE}
_SQUARE_SYMBOLS = {BLACK: "X", WHITE: "O", None: "."}
_IGNORED = re.compile(r"#.*|[\x00-\x08\x0a-\x1f\x7f]", re.DOTALL)


@dataclass
class _Clock:
    """One side's Canadian byo-yomi clock: the main time, followed by periods of `moves_per_period` moves."""

    seconds: float
    period_seconds: int = 0
    moves_per_period: int = 0
    period_moves_left: int = 0
    """The number of moves left in the current period, or 0 during the main time."""

    def build_go_limits(self, moves_to_go: int) -> GoLimits:
        limits = GoLimits()
        limits.allocate_time(self.seconds, 0, self.period_moves_left or moves_to_go)
        return limits

    def deduct_time(self, seconds: float) -> None:
        """Subtract `seconds`, the duration of one move, from the clock, and start a new byo-yomi period if one is due.

        This keeps the clock current for GTP clients that never send the `time_left` command.
        """
        self.seconds -= seconds
        if self.moves_per_period and (self.period_moves_left == 1 or self.seconds <= 0):
            self.seconds, self.period_moves_left = self.period_seconds, self.moves_per_period
        elif self.period_moves_left:
            self.period_moves_left -= 1


class GtpProtocol:
    """A handler of GTP commands that passes each response to the callback `write`.

    The client does not have to send a pass for a side that has no legal move.
    """

    def __init__(self, write: Callable[[str], None], level: str = "expert", book: bool = True) -> None:
        self.write = write
        self.driver = EngineDriver(REVERSI, level, book)
        self._undo_stack: list[History] = []
        """The history before each move that `undo` can revert."""
        self._history_at_rejected_play: History | None = None
        self._time_settings = (0, 0, 0)
        self._clocks: dict[Side, _Clock] = {}
        # Maps each command name to its usage string and its handler.
        self._commands: dict[str, tuple[str, Callable[..., str | None]]] = {
            "protocol_version": ("", lambda: "2"),
            "name": ("", lambda: "loa-tui"),
            "version": ("", lambda: VERSION),
            "known_command": ("NAME", lambda name: str(name in self._commands).lower()),
            "list_commands": ("", lambda: "\n".join(self._commands)),
            "list_games": ("", lambda: "Othello"),
            "set_game": ("GAME", _check_game_name_is_reversi),
            "boardsize": ("SIZE", self._handle_boardsize),
            "clear_board": ("", self._handle_clear_board),
            "komi": ("DISCS", _check_komi_syntax),
            "play": ("COLOUR SQUARE", self._handle_play),
            "genmove": ("COLOUR", self._handle_genmove),
            "reg_genmove": ("COLOUR", self._choose_move),
            "undo": ("", self._handle_undo),
            "time_settings": ("SECONDS PERIOD MOVES", self._handle_time_settings),
            "time_left": ("COLOUR SECONDS MOVES", self._handle_time_left),
            "showboard": ("", self._handle_showboard),
            "final_score": ("", self._handle_final_score),
            "loa-level": ("LEVEL", self._handle_level_command),
            "loa-hint": ("LINES", self._handle_hint),
            "quit": ("", lambda: None),
        }

    def process_lines(self, lines: Iterable[str]) -> None:
        """Handle each command in `lines`, until `quit` or the end of input."""
        for line in lines:
            if not (args := _IGNORED.sub("", line).split()):
                continue
            command_id = args.pop(0) if args[0].isdecimal() else ""
            try:
                self.write(f"={command_id} {self._dispatch_command(args) or ''}\n")
            except LoaError as error:
                self.write(f"?{command_id} {error}\n")
            except MemoryError:
                self.write(f"?{command_id} there is not enough memory for that\n")
            if args == ["quit"]:
                return

    def _dispatch_command(self, args: list[str]) -> str | None:
        if not args or args[0] not in self._commands:
            raise LoaError("unknown command")
        usage, handler = self._commands[args[0]]
        if len(args) - 1 != len(usage.split()):
            raise LoaError(f"syntax error: write {args[0]} {usage}".strip())
        return handler(*args[1:])

    def _handle_boardsize(self, size: str) -> None:
        if _parse_integer_argument("the size", size) != 8:
            raise LoaError("unacceptable size")
        self._handle_clear_board()

    def _handle_clear_board(self) -> None:
        self.driver.start_new_game()
        self._undo_stack.clear()
        self._reset_clocks()

    def _handle_play(self, colour: str, square: str) -> None:
        previous_history = self._history_at_rejected_play = self.driver.history
        side = _parse_colour_argument(colour)
        try:
            move = previous_history.start.parse_move(square)
        except LoaError as error:
            raise LoaError(f"syntax error: {error}") from None
        # Some controllers end every game with a pass by each side.
        if not (move == PASS and previous_history.outcome):
            try:
                self.driver.play_move(square, side)
            except LoaError:
                raise IllegalMove("illegal move") from None
        self._history_at_rejected_play = None
        self._undo_stack.append(previous_history)

    def _handle_genmove(self, colour: str) -> str:
        side, previous_history, search_limits = _parse_colour_argument(colour), self.driver.history, SearchLimits()
        square = self._choose_move(colour)
        if square != "pass" or (previous_history.position.turn is side and not previous_history.outcome):
            self.driver.play_move(square, side)
        self._undo_stack.append(previous_history)
        if side in self._clocks:
            self._clocks[side].deduct_time(search_limits.get_elapsed_seconds())
        return square

    def _choose_move(self, colour: str) -> str:
        """Return the engine's move for `colour` in GTP notation, or "pass" if the game is over or the opponent is to
        move.

        Raise `LoaError` instead of passing if the opponent is to move and a `play` command was rejected in this
        position.
        """
        side, history = _parse_colour_argument(colour), self.driver.history.with_forced_passes()
        is_opponents_turn = not history.outcome and history.position.turn is not side
        if is_opponents_turn and self._history_at_rejected_play is history:
            raise LoaError(f"it is {side.opponent.display_name}'s move, because the last play command was rejected")
        if history.outcome or is_opponents_turn:
            return "pass"
        limits = (
            self._clocks[side].build_go_limits(driver.estimate_moves_to_go(history.position))
            if side in self._clocks
            else GoLimits()
        )
        return str(self.driver.choose_move(history, limits, SearchLimits(), lambda lines: None)).upper()

    def _handle_undo(self) -> None:
        if not self._undo_stack:
            raise LoaError("cannot undo")
        self.driver.history = self._undo_stack.pop()

    def _handle_time_settings(self, seconds: str, period: str, moves: str) -> None:
        self._time_settings = (
            _parse_integer_argument("the time", seconds),
            _parse_integer_argument("a period", period),
            _parse_integer_argument("its moves", moves),
        )
        self._reset_clocks()

    def _reset_clocks(self) -> None:
        seconds, period, moves = self._time_settings
        # In GTP, a byo-yomi period with zero moves means that there is no time limit.
        is_timed = moves > 0 if period else seconds > 0
        self._clocks = {side: _Clock(seconds, period, moves if period else 0) for side in Side if is_timed}
        for clock in self._clocks.values():
            clock.deduct_time(0)

    def _handle_time_left(self, colour: str, seconds: str, moves: str) -> None:
        side, time_left, moves_left = (
            _parse_colour_argument(colour),
            _parse_integer_argument("the time", seconds),
            _parse_integer_argument("the moves", moves),
        )
        clock = self._clocks.setdefault(side, _Clock(time_left))
        clock.seconds, clock.period_moves_left = time_left, moves_left
        if not time_left:
            clock.deduct_time(0)

    def _handle_showboard(self) -> str:
        position = self.driver.history.position
        rows = (
            " ".join(_SQUARE_SYMBOLS[position.get_side_at(8 * row + column)] for column in range(8)) for row in range(8)
        )
        return "\n".join(["", "  A B C D E F G H", *(f"{row_number} {row}" for row_number, row in enumerate(rows, 1))])

    def _handle_final_score(self) -> str:
        if not (outcome := self.driver.history.outcome):
            raise LoaError("cannot score")
        disc_difference = driver.compute_final_disc_difference(self.driver.history.position, outcome)
        return f"{'B' if disc_difference > 0 else 'W'}+{abs(disc_difference)}" if disc_difference else "0"

    def _handle_level_command(self, level: str) -> None:
        check_level_exists(level.lower())
        self.driver.level = level.lower()

    def _handle_hint(self, count: str) -> str:
        multipv, history = (
            _parse_integer_argument("the lines", count, 1, MAX_MULTIPV),
            self.driver.history.with_forced_passes(),
        )
        if history.outcome:
            raise LoaError("the game is over")
        *_, lines = self.driver.engine.iterate_multipv(history, SearchLimits(seconds=EXPERT_SECONDS), multipv)
        return "\n".join(map(_format_hint_response, lines))


def _format_hint_response(analysis: Analysis) -> str:
    depth = "exact" if analysis.exact else analysis.depth
    return f"{driver.format_disc_score(analysis)} {depth} {' '.join(map(str, analysis.line)).upper()}"


def _parse_integer_argument(name: str, text: str, minimum: int = 0, maximum: int = MAX_INTEGER) -> int:
    try:
        return parse_integer(name, text, minimum, maximum)
    except LoaError as error:
        raise LoaError(f"syntax error: {error}") from None


def _parse_colour_argument(colour: str) -> Side:
    if colour.lower() not in _COLOURS:
        raise LoaError(f"syntax error: {quote_input(colour)} is not black or white")
    return _COLOURS[colour.lower()]


def _check_game_name_is_reversi(game: str) -> None:
    if game.lower() not in ("othello", "reversi"):
        raise LoaError("unsupported game")


def _check_komi_syntax(discs: str) -> None:
    """Raise `LoaError` if `discs`, the argument of the GTP `komi` command, is not a number.

    GTP requires engines to accept any komi (score handicap). This engine ignores the value.
    """
    try:
        float(discs)
    except ValueError:
        raise LoaError(f"syntax error: komi needs a number, not {quote_input(discs)}") from None


def run_protocol(level: str, book: bool = True) -> None:
    """Serve GTP on standard input and output, with the engine at the difficulty level `level`.

    `book` is whether the engine uses its opening book.
    """
    GtpProtocol(write_stdout_line, level, book).process_lines(read_stdin_lines())
