"""Runs one round of network training: generates self-play games, fits new weights, and tests them in a match.

A step is skipped if its output file already exists.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from loa_tui.engine import weights
from tools.engine.match import MatchResult, SequentialTest, play_match
from tools.release import commits
from tools.train.features import write_weights
lazy from tools.train.reversi import fit

GAMES_PER_JOB = 1000
# The variant that each job plays, indexed cyclically.
VARIANT_CYCLE = (*["reversi"] * 9, "rollover")
SEEDS_PER_ROUND = 10_000_000
# Gains measured at a few thousand nodes shrink in longer searches, so the match uses a time limit.
MATCH_PLAYER = "expert:movetime=30"
MATCH_SPRT = SequentialTest(0.47, 0.56)


class RoundConfig(NamedTuple):
    """The workload of a training round: self-play game count, node limit, epoch count and match length.

    Each field has a command-line flag of the same name.
    """

    games: int = 400_000
    nodes: int = 150
    epochs: float = 2
    match: int = 400


class Teacher(NamedTuple):
    """The engine that generates training data by self-play.

    If `commit` is set, the engine and weights of that Git commit are used. Otherwise the working tree's engine is used
    with the weights file `weights`.
    """

    weights: Path | None = None
    commit: str | None = None

    @property
    def player_spec(self) -> str:
        return f"{MATCH_PLAYER}@{self.commit}" if self.commit else f"{MATCH_PLAYER},weights={self.weights}"

    def build_self_play_command(self, stem: Path) -> list[str]:
        """Return the command for a self-play job that writes to `stem`, up to its GAME argument."""
        if not self.commit:
            return [sys.executable, "-m", "tools.train.reversi.selfplay", str(self.weights), str(stem)]
        python, source = install_teacher(self.commit)
        return [python, "-I", str(source / "tools/train/teacher.py"), str(source), str(stem), "reversi"]


@cache
def install_teacher(commit: str) -> tuple[str, Path]:
    """Install `commit` with NumPy, and return its interpreter and its source directory."""
    python, source = commits.install_commit(commit)[0], commits.extract_source(commit)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "numpy"], check=True)
    return python, source


@dataclass
class TrainingRound:
    directory: Path
    """The output directory, which has a subdirectory per round."""
    round_number: int
    teacher: Teacher
    config: RoundConfig
    job_count: int

    @property
    def student_path(self) -> Path:
        return self.directory / f"round-{self.round_number}" / "student.bin"

    def run(self) -> MatchResult:
        """Train new weights, and return the result of their match against the engine that generated the training games.

        A step is skipped if its output file already exists.
        """
        if not self.student_path.exists():
            self._generate_games()
            write_weights(self.student_path, self._fit_student())
        result_path = self.student_path.with_name("match.json")
        if not result_path.exists():
            result_path.write_text(json.dumps(self._play_match().pairs))
        return MatchResult(json.loads(result_path.read_text()))

    def _generate_games(self) -> None:
        self.student_path.parent.mkdir(exist_ok=True)
        stems = {job: self.student_path.with_name(f"{job:05}") for job in range(-(-self.config.games // GAMES_PER_JOB))}
        commands = {
            job: self.teacher.build_self_play_command(stem)
            for job, stem in stems.items()
            if not stem.with_suffix(".npy").exists()
        }

        def run_job(job: int) -> None:
            seed = self.round_number * SEEDS_PER_ROUND + job
            args = (
                VARIANT_CYCLE[job % len(VARIANT_CYCLE)],
                self.config.nodes,
                seed,
                min(GAMES_PER_JOB, self.config.games),
            )
            subprocess.run([*commands[job], *map(str, args)], check=True)

        with ThreadPoolExecutor(self.job_count) as pool:
            list(tqdm(pool.map(run_job, commands), "playing", len(commands), leave=False, disable=None))

    def _fit_student(self) -> dict[str, np.ndarray]:
        rounds = (self.directory / f"round-{round_number}" for round_number in range(1, self.round_number + 1))
        files = [file for directory in rounds for file in sorted(directory.glob("?????.npy"))]
        samples = np.concatenate([np.load(file) for file in files])
        initial_weights = weights.read_weights(self.teacher.weights) if self.teacher.weights else None
        return fit.fit_weights(samples, initial_weights, self.config.epochs, self.round_number)

    def _play_match(self) -> MatchResult:
        players = Teacher(weights=self.student_path).player_spec, self.teacher.player_spec
        return play_match(
            "reversi", *players, self.config.match, self.round_number, False, self.job_count, True, MATCH_SPRT
        )
