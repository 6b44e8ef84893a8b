"""Stage 2, on the GPU: trains teacher.pt by self-play, resuming from it if it exists. Stage 1 may still be running."""

from pathlib import Path

import torch

from tools.train.loa.files import build_parser, create_data_path
from tools.train.loa.samples import EngineGames
from tools.train.loa.schedule import iter_progress
from tools.train.loa.teacher import Teacher, load_teacher, save_teacher
from tools.train.loa.teacher_trainer import TeacherTrainer

# Steps between checkpoints, at each of which the engine's games are loaded again.
CHECKPOINT_STEPS = 100
# Search nodes that are saved for labelling, per game and step.
POSITIONS_PER_GAME = 2
# The learning rate is constant for this fraction of the time, and then falls linearly to its floor.
CONSTANT_FRACTION = 1 / 3
MIN_RATE_FACTOR = 0.04


def save_checkpoint(trainer: TeacherTrainer, path: Path) -> None:
    """Print the losses of `trainer`, and save its averaged teacher to `path`. Raise if a loss is not finite."""
    value_loss, policy_loss = trainer.mean_losses.tolist()
    if not trainer.mean_losses.isfinite().all():
        raise RuntimeError(f"training diverged, with value_loss={value_loss} and policy_loss={policy_loss}")
    save_teacher(trainer.average, path)
    print(
        f"{trainer.self_play.step_count * trainer.self_play.game_count:,} self-play positions,",
        f"{len(trainer.engine_games.positions):,} from the engine's games:",
        f"value loss {value_loss:.4f}, policy loss {policy_loss:.3f}",
        flush=True,
    )


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=900, help="duration in seconds")
    parser.add_argument("--learning-rate", type=float, default=0.005, help="peak learning rate of the convolutions")
    parser.add_argument("--games", type=int, default=8192, help="parallel games")
    parser.add_argument("--simulations", type=int, default=32, help="simulations per move")
    parser.add_argument("--batch-size", type=int, default=2048, help="samples per update")
    parser.add_argument("--blocks", type=int, default=7, help="residual blocks of a new teacher")
    parser.add_argument("--channels", type=int, default=128, help="channels of a new teacher")
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    teacher_path, games_directory = args.output_directory / "teacher.pt", args.output_directory / "games"
    teacher = load_teacher(teacher_path) if teacher_path.exists() else Teacher(args.blocks, args.channels)
    trainer = TeacherTrainer(teacher, EngineGames(games_directory), args.games, args.simulations, args.batch_size)

    with create_data_path(args.output_directory / "positions", f"teacher-{args.seed}").open("wb") as positions_file:
        for step, progress in enumerate(iter_progress(args.seconds), 1):
            rate_factor = min(max(MIN_RATE_FACTOR, (1 - progress) / (1 - CONSTANT_FRACTION)), 1)
            trainer.run_step(args.learning_rate * rate_factor)
            positions = trainer.self_play.search.sample_positions(POSITIONS_PER_GAME * args.games)
            positions_file.write(positions.cpu().numpy().tobytes())
            if step % CHECKPOINT_STEPS == 0:
                save_checkpoint(trainer, teacher_path)
                trainer.engine_games = EngineGames(games_directory)
    save_checkpoint(trainer, teacher_path)


if __name__ == "__main__":
    main()
