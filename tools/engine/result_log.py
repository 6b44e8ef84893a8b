"""The results of a match's games, and the file from which an interrupted match resumes."""

import json
import threading
from dataclasses import asdict, dataclass
from pathlib import Path

from tools.engine.players import TimeUsage


@dataclass
class GameResult:
    """One game of a match. `side`, `points` and `movetime_ms` are the first player's."""

    opening_index: int
    side: int
    points: float
    movetime_ms: int | None
    """The time limit per move, if the match sets it."""
    time_usages: tuple[TimeUsage, TimeUsage]
    """The first player's, and the second player's."""


class ResultLog:
    """The results of a match's finished games. If `path` is not None, they are loaded from and appended to that file.

    The file has JSON lines: the match's `settings`, and then one line per game. Raise `ValueError` if it was written
    with other settings.
    """

    def __init__(self, path: Path | None, settings: dict[str, object]) -> None:
        self.path, self.games, self._lock = path, list[GameResult](), threading.Lock()
        if path and path.exists() and (lines := path.read_text().splitlines()):
            saved_settings, *rows = map(json.loads, lines)
            if saved_settings != settings:
                raise ValueError(f"{path} has the results of {saved_settings}, not of {settings}")
            for row in rows:
                first_usage, second_usage = (TimeUsage(**usage) for usage in row.pop("time_usages"))
                self.games.append(GameResult(**row, time_usages=(first_usage, second_usage)))
        else:
            self._write_line(settings)

    def append_game(self, game: GameResult) -> None:
        with self._lock:
            self.games.append(game)
            self._write_line(asdict(game))

    def _write_line(self, value: dict[str, object]) -> None:
        if self.path:
            with self.path.open("a") as file:
                file.write(json.dumps(value) + "\n")
