"""Players for engine matches. A spec string in one of these forms selects a player:

expert:movetime=100    A difficulty level of this engine, by name or number. The comma-separated settings are limits
                       of the UGI `go` command, threads=N or hash=MB. Any other name=value overrides a search parameter.
expert:depth=9@COMMIT  A difficulty level of this engine at the Git commit COMMIT, which is installed on first use.
                       Search parameters can't be overridden.
baseline:depth=5       The C reference engine in ../shared, which is built on first use.
ugi:movetime=100@CMD   The UGI engine that the command CMD starts.
nboard:depth=12@CMD    The NBoard engine that the command CMD starts (classic Reversi only).
edax:seconds=5@CMD     The Edax that the command CMD starts, with that many seconds on its clock for each game, one
                       thread, no book, no pondering and a 27 MB hash table (classic Reversi only).
grhino:4               The GRhino engine at the given difficulty level (classic Reversi only).
grabber                A simulated beginner with a greedy strategy.
planner                A simulated beginner with a positional strategy.
random                 A player that chooses random legal moves.
"""

import random
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import override

import psutil

from loa_tui.engine import move_selection
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.records import ggf
from loa_tui.rules import PASS, Game, History, Move
from loa_tui.rules.levels import ALL_LEVELS
from loa_tui.rules.variants import REVERSI
from tools.engine.beginners import BEGINNERS
from tools.release import commits

SHARED_DIRECTORY = Path(__file__).resolve().parents[3] / "shared"
GO_LIMITS = ("movetime", "depth", "nodes")
OPTIONS = ("threads", "hash")
PROGRAMS = {"baseline": SHARED_DIRECTORY / "baseline/baseline.c", "grhino": Path("/usr/games/gtp-rhino")}
# Edax's 2**20 entries and its two smaller tables take 27 MB.
EDAX_HASH_BITS, EDAX_HASH_MEGABYTES = 20, 27
# Expert's nodes per move on one core, at the speeds in docs/figures.md.
EXPERT_NODES = {"loa": 2_600_000, "reversi": 4_800_000}


def find_missing_engine_program(spec: str) -> Path | None:
    """Return the path of the external program that the player spec `spec` requires, if that program is missing.

    Return None if the program exists, or if `spec` requires none.
    """
    path = PROGRAMS.get(spec.partition(":")[0])
    return path if path and not path.exists() else None


@cache
def build_baseline_engine() -> str:
    source, program = PROGRAMS["baseline"], Path("build/baseline").resolve()
    if not source.exists():
        sys.exit(f"The baseline engine is not at {source}.")
    program.parent.mkdir(exist_ok=True)
    temporary_path = program.with_suffix(f".{random.SystemRandom().getrandbits(32)}")
    subprocess.run(["cc", "-O3", "-march=native", source, "-o", temporary_path], check=True)
    return str(temporary_path.replace(program))


class Player:
    def get_cpu_seconds(self) -> float:
        """Return the CPU time that the player's thread or process has used so far."""
        return time.thread_time()

    def start_game(self, seed: int) -> None:
        self.rng = random.Random(seed)

    def choose_move(self, history: History) -> Move:
        return self.rng.choice(history.legal_moves())

    def close(self) -> None:
        pass


@dataclass
class TimeUsage:
    """A player's total time for `move_count` moves."""

    move_count: int = 0
    wall_seconds: float = 0
    cpu_seconds: float = 0

    @contextmanager
    def measure_move(self, player: Player) -> Iterator[None]:
        """Add one move, and the wall time and the CPU time of `player` during the `with` block."""
        start_cpu_seconds, start_time = player.get_cpu_seconds(), time.perf_counter()
        yield
        self.wall_seconds += time.perf_counter() - start_time
        self.cpu_seconds += player.get_cpu_seconds() - start_cpu_seconds
        self.move_count += 1


class InProcessPlayer(Player):
    """A player that runs in this process: a computer level, a beginner model or "random", selected by `name`.

    Expert is limited by nodes instead of time, so that its games are deterministic.
    """

    def __init__(self, name: str) -> None:
        self.name = name

    @override
    def start_game(self, seed: int) -> None:
        super().start_game(seed)
        self.seed = seed

    @override
    def choose_move(self, history: History) -> Move:
        if self.name in BEGINNERS:
            return BEGINNERS[self.name](history, self.rng)
        if self.name == "expert":
            search_limits = SearchLimits(EXPERT_NODES[history.start.FAMILY])
            return (
                Engine(history.start, move_selection.EXPERT_HASH_KILOBYTES).search_position(history, search_limits).move
            )
        return (
            super().choose_move(history)
            if self.name == "random"
            else move_selection.choose_move(history, self.name, self.seed, SearchLimits())
        )


class SubprocessPlayer(Player):
    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)

    @override
    def get_cpu_seconds(self) -> float:
        cpu_times = psutil.Process(self.process.pid).cpu_times()
        return cpu_times.user + cpu_times.system

    def send_line(self, line: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(line + "\n")

    def send_request(self, line: str, terminator: str | tuple[str, ...]) -> list[str]:
        """Send `line` to the process, and return its output lines up to and including the first that starts with
        `terminator`.

        Raise `RuntimeError` if the process closes its output before sending such a line.
        """
        self.send_line(line)
        assert self.process.stdout
        lines = []
        for response in self.process.stdout:
            lines.append(response.strip())
            if response.startswith(terminator):
                return lines
        raise RuntimeError(f"{self.process.args!r} closed its output after {line!r}")

    @override
    def close(self) -> None:
        self.process.communicate("quit\n")


class UgiPlayer(SubprocessPlayer):
    def __init__(self, command: list[str], limits: str = "", options: dict[str, str] | None = None) -> None:
        super().__init__(command)
        self.limits, self.supports_seed = limits, any("name seed" in line for line in self.send_request("ugi", "ugiok"))
        for name, value in (options or {}).items():
            self.send_line(f"setoption name {name} value {value}")

    @override
    def start_game(self, seed: int) -> None:
        if self.supports_seed:
            self.send_line(f"setoption name seed value {seed}")
        self.send_line("uginewgame")
        self.send_request("isready", "readyok")

    @override
    def choose_move(self, history: History) -> Move:
        self.send_line(f"position fen {history.start} moves {' '.join(map(str, history.moves))}")
        return history.start.parse_move(self.send_request(f"go {self.limits}", "bestmove")[-1].split()[1])


class NBoardPlayer(SubprocessPlayer):
    """An external engine that uses the NBoard protocol, after the commands `setup_lines`.

    `set game` is sent once per game, and `move` after that, because Edax resets its clock and its hash table at each
    `set game`.
    """

    def __init__(self, command: list[str], *setup_lines: str) -> None:
        super().__init__(command)
        for line in setup_lines:
            self.send_line(line)

    @override
    def start_game(self, seed: int) -> None:
        self.sent_move_count: int | None = None

    def send_history(self, history: History) -> None:
        """Send the moves of `history` that the engine lacks, and wait until it has processed them."""
        if self.sent_move_count is None:
            self.send_line(f"set game {ggf.format_game(Game(REVERSI, history)).strip()}")
        else:
            for move in history.moves[self.sent_move_count :]:
                self.send_line(f"move {'PA' if move == PASS else str(move).upper()}")
        self.sent_move_count = len(history.moves)
        self.send_request("ping 1", "pong")

    @override
    def choose_move(self, history: History) -> Move:
        self.send_history(history)
        response = self.send_request("go", "===")[-1].removeprefix("===").replace("/", " ").split()[0]
        return history.start.parse_move(response)


class EdaxPlayer(NBoardPlayer):
    """Edax with one thread, no book, no pondering and no depth limit.

    It divides `game_seconds` among its moves. If `game_seconds` is None, it solves each position exactly.
    """

    def __init__(self, command: list[str], game_seconds: int | None) -> None:
        # At start-up Edax creates a book by searching at `-level`, and on exit it writes that book to `-book-file`.
        self.book_directory = tempfile.TemporaryDirectory()
        options = {
            "-level": 1,
            "-book-file": Path(self.book_directory.name, "book.dat"),
            "-book-usage": "off",
            "-n-tasks": 1,
            "-ponder": "off",
            "-hash-table-size": EDAX_HASH_BITS,
        } | ({} if game_seconds is None else {"-game-time": game_seconds})
        super().__init__([*command, "-nboard", *map(str, chain(*options.items()))], "set depth 60")

    @override
    def close(self) -> None:
        super().close()
        self.book_directory.cleanup()


class GRhinoPlayer(SubprocessPlayer):
    """The external GRhino engine, controlled over GTP.

    GRhino plays forced passes automatically, so pass moves must not be sent to the process.
    """

    def __init__(self, level: str) -> None:
        super().__init__([str(PROGRAMS["grhino"]), "-l", level, "-b", "0"])

    def send_command(self, line: str) -> str:
        response = self.send_request(line, ("=", "?"))[-1]
        if response.startswith("?"):
            raise RuntimeError(f"GRhino rejected {line!r}: {response}")
        return response[1:].strip()

    @override
    def start_game(self, seed: int) -> None:
        self.send_command("clear_board")
        self.sent_move_count = 0

    @override
    def choose_move(self, history: History) -> Move:
        for position, move in list(history.iter_plies())[self.sent_move_count :]:
            if move != PASS:
                self.send_command(f"play {position.turn.display_name.lower()} {move}")
        self.sent_move_count = len(history.moves) + 1
        return history.start.parse_move(self.send_command(f"genmove {history.position.turn.display_name.lower()}"))


def build_engine_command(variant_key: str, overrides: list[str] | None = None) -> list[str]:
    if overrides:
        return [sys.executable, "-m", "tools.engine.tuned_engine", variant_key, *overrides]
    return [sys.executable, "-m", "loa_tui", "engine", "--game", variant_key]


def create_player(spec: str, variant_key: str) -> Player:
    spec, _, command = spec.partition("@")
    name, _, settings_text = spec.partition(":")
    settings = dict(setting.split("=") for setting in settings_text.split(",") if "=" in setting)
    limits = " ".join(f"{limit} {settings.pop(limit)}" for limit in GO_LIMITS if limit in settings)
    if name in ALL_LEVELS:
        options = {"level": name} | {option: settings.pop(option) for option in OPTIONS if option in settings}
        if command and settings:
            sys.exit(f"Commit {command} can't be given overrides: {', '.join(settings)}.")
        if command:
            return UgiPlayer([*commits.install_commit(command), "engine", "--game", variant_key], limits, options)
        return UgiPlayer(build_engine_command(variant_key, list(map("=".join, settings.items()))), limits, options)
    if name in ("baseline", "ugi"):
        return UgiPlayer(shlex.split(command) or [build_baseline_engine()], limits)
    if name == "nboard":
        if variant_key != REVERSI.key or not command or not limits.startswith("depth"):
            sys.exit(f"Invalid player {spec!r}: write nboard:depth=N@COMMAND, with --game reversi.")
        return NBoardPlayer(shlex.split(command), "nboard 2", f"set {limits}")
    if name == "edax":
        if variant_key != REVERSI.key or not command or not settings.get("seconds", "").isdecimal():
            sys.exit(f"Invalid player {spec!r}: write edax:seconds=N@COMMAND, with --game reversi.")
        return EdaxPlayer(shlex.split(command), int(settings["seconds"]))
    if name == "grhino":
        return GRhinoPlayer(settings_text)
    if name == "random" or name in BEGINNERS:
        return InProcessPlayer(name)
    sys.exit(f"Unknown player {name!r}.\n{__doc__}")
