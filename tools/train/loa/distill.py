"""Stage 3, on the GPU: labels the sampled positions with teacher.pt, fits the engine's networks, and writes loa.bin."""

from collections.abc import Iterable

import numpy as np
import torch

from tools.train.features import quantize_weights, write_weights
from tools.train.loa.bounds import QUANTIZATION_SCALE, check_bounds
from tools.train.loa.files import build_parser
from tools.train.loa.kernels import DEVICE, HAS_GPU, capture_graph, create_zeros
from tools.train.loa.labels import PolicyLabels, ValueLabels, label_positions, load_positions
from tools.train.loa.policy_student import PolicyStudent
from tools.train.loa.schedule import iter_progress
from tools.train.loa.teacher import Evaluator, load_teacher
from tools.train.loa.value_student import ValueStudent

type Student = ValueStudent | PolicyStudent

# Optimizer steps between changes of the learning rate.
STEPS_PER_GROUP = 10
WARMUP_GROUPS = 20
# The first labels are held out: this many batches, or a tenth of the labels if that is fewer.
VALIDATION_BATCHES = 8


def fit_student(student: Student, labels: ValueLabels | PolicyLabels, schedule: Iterable[float]) -> float:
    """Fit `student` to `labels`, and return its validation loss.

    Each element of `schedule` runs `STEPS_PER_GROUP` optimizer steps. It is the progress from 0 to 1, over which the
    learning rate decays linearly to zero.
    """
    label_count, learning_rate = len(labels.positions), create_zeros()
    validation_count = min(VALIDATION_BATCHES * student.BATCH_SIZE, label_count // 10)
    optimizer = torch.optim.AdamW(
        student.parameters(), learning_rate, (0.9, 0.995), 1e-9, 0.01, fused=HAS_GPU, capturable=HAS_GPU
    )

    def update_weights() -> None:
        indexes = torch.randint(validation_count, label_count, (student.BATCH_SIZE,), device=DEVICE)
        student.compute_loss(*(column[indexes] for column in labels)).backward()
        optimizer.step()
        optimizer.zero_grad()

    run_update, sample_count = capture_graph(update_weights), 0
    for group, progress in enumerate(schedule, 1):
        learning_rate.fill_(student.LEARNING_RATE * min(1 - progress, group / WARMUP_GROUPS))
        for _ in range(STEPS_PER_GROUP):
            run_update()
        sample_count += STEPS_PER_GROUP * student.BATCH_SIZE
        # Wait for the GPU, so that the schedule's clock measures finished work.
        learning_rate.item()
    with torch.no_grad():
        loss: float = student.compute_loss(*(column[:validation_count] for column in labels)).item()
    print(
        f"{type(student).__name__}: {sample_count:,} samples of {label_count:,} labels, validation loss {loss:.4f}",
        flush=True,
    )
    return loss


def export_weights(*students: Student) -> dict[str, np.ndarray]:
    """Return the flat int16 arrays of `students`, by their names in loa.bin."""
    return {
        name: quantize_weights(values.detach().cpu().numpy() * QUANTIZATION_SCALE)
        for student in students
        for name, values in student.export_arrays().items()
    }


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--positions", type=int, default=150_000_000, help="maximum positions to label")
    parser.add_argument("--value-seconds", type=float, default=140, help="duration of the value network's fit")
    parser.add_argument("--policy-seconds", type=float, default=25, help="duration of the policy network's fit")
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    directory = args.output_directory
    if not (directory / "teacher.pt").exists():
        parser.error(f"{directory} has no teacher.pt: run `python -m tools.train.loa.train_teacher` first")
    value_labels, policy_labels = label_positions(
        Evaluator(load_teacher(directory / "teacher.pt")), load_positions(directory / "positions", args.positions)
    )
    value_student, policy_student = ValueStudent(), PolicyStudent()
    fit_student(policy_student, policy_labels, iter_progress(args.policy_seconds))
    fit_student(value_student, value_labels, iter_progress(args.value_seconds))

    weights = export_weights(value_student, policy_student)
    try:
        check_bounds(weights)
    except OverflowError as error:
        write_weights(directory / "rejected.bin", weights)
        raise SystemExit(f"The weights are in {directory / 'rejected.bin'} instead of loa.bin: {error}.") from error
    write_weights(directory / "loa.bin", weights)


if __name__ == "__main__":
    main()
