"""Trains Reversi's weights in rounds of self-play by a teacher, fitting of a student, and a match between them.

Each round's outputs are saved in its directory, so the same command resumes an interrupted run. The bundled weights are
the first teacher. A student that wins its match overwrites them, and becomes the next teacher.
"""

import argparse
import os
import shutil
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from loa_tui.engine import weights
from tools.train.reversi.rounds import RoundConfig, Teacher, TrainingRound


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3, help="total rounds, including completed ones")
    parser.add_argument("--games", type=int, help="self-play games per round")
    parser.add_argument("--nodes", type=int, help="node limit per self-play move")
    parser.add_argument("--epochs", type=float, help="passes over the games of all rounds so far")
    parser.add_argument("--match", type=int, help="maximum games between a student and its teacher")
    parser.add_argument(
        "--teacher", metavar="COMMIT", help="for a new weights layout: the teacher until a student wins"
    )
    parser.add_argument("--jobs", type=int, default=os.process_cpu_count())
    parser.add_argument("--output-directory", type=Path, default=Path("build/training/reversi"))
    args = parser.parse_args()
    config = RoundConfig(**{name: vars(args)[name] for name in RoundConfig._fields if vars(args)[name]})
    directory, bundled_path = args.output_directory.resolve(), weights.get_weights_path("reversi")

    directory.mkdir(parents=True, exist_ok=True)
    initial_path = directory / "initial.bin"
    if not (args.teacher or initial_path.exists()):
        shutil.copy(bundled_path, initial_path)
    teacher = Teacher(commit=args.teacher) if args.teacher else Teacher(weights=initial_path)
    for round_number in range(1, args.rounds + 1):
        training_round = TrainingRound(directory, round_number, teacher, config, args.jobs)
        result = training_round.run()
        print(f"Round {round_number}: the student scored {result}", flush=True)
        if result.score > 0.5:
            teacher = Teacher(weights=training_round.student_path)
            shutil.copy(training_round.student_path, bundled_path)


if __name__ == "__main__":
    main()
