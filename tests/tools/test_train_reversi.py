import subprocess
import sys

import numpy as np
import pytest

from loa_tui.engine import weights
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.kernel.constants import DISC
from loa_tui.rules import VARIANTS
from tests.support.helpers import only_compiled
from tools.engine.match import MatchResult
from tools.release import commits
from tools.train.features import write_weights
from tools.train.reversi import __main__ as command
from tools.train.reversi import rounds
from tools.train.reversi.selfplay import SAMPLE_DTYPE, SelfPlay
lazy from tools.train.reversi import fit

pytestmark = only_compiled


def generate_self_play_samples(game, seed=1, game_count=3):
    player = SelfPlay(game, weights.get_weights_path("reversi"), 100, seed)
    return np.array([sample for _ in range(game_count) for sample in player.play_game()], SAMPLE_DTYPE)


@pytest.mark.parametrize("game", ["reversi", "rollover"])
def test_self_play_is_determined_by_seed(game):
    assert (
        generate_self_play_samples(game).tobytes()
        == generate_self_play_samples(game).tobytes()
        != generate_self_play_samples(game, seed=2).tobytes()
    )


def test_last_sample_is_labelled_with_final_disc_difference():
    samples = generate_self_play_samples("reversi", game_count=6)
    last_samples = samples[np.bitwise_count(samples["own"] | samples["enemy"]) == 63]
    start = VARIANTS["reversi"].create_position()
    assert len(last_samples) > 2
    for own, enemy, _, label in last_samples.tolist():
        board = "".join("X" if own >> square & 1 else "O" if enemy >> square & 1 else "-" for square in range(64))
        position = type(start).parse(f"{board} X", start.get_options())
        while not position.get_outcome():
            position = position.play(position.legal_moves()[0])
        assert (
            abs(
                label
                - (position.get_pieces(start.turn).bit_count() - position.get_pieces(start.turn.opponent).bit_count())
            )
            <= 1
        )


def test_weights_file_round_trips(tmp_path):
    written = {"rows": np.array([-128, 5], np.int8), "bias": np.array([300, -2, 7], np.int16)}
    write_weights(tmp_path / "some.bin", written)
    assert {name: list(values) for name, values in weights.read_weights(tmp_path / "some.bin").items()} == {
        "rows": [-128, 5],
        "bias": [300, -2, 7],
    }


def test_resumed_training_installs_weights_that_won_their_match(run_tool, tmp_path, monkeypatch):
    bundled_path = tmp_path / "bundled.bin"
    bundled_path.write_bytes(weights.get_weights_path("reversi").read_bytes())
    initial_weights = {name: np.array(values) for name, values in weights.read_weights(bundled_path).items()}
    teachers, interrupts, scores = [], [KeyboardInterrupt], {1: 1, 2: 0, 3: 0}

    def fit_student(training_round):
        if training_round.round_number == 2 and interrupts:
            raise interrupts.pop()
        teachers.append(training_round.teacher.weights.relative_to(tmp_path / "reversi").as_posix())
        return initial_weights | {"bias": initial_weights["bias"] + training_round.round_number}

    monkeypatch.setattr(rounds.TrainingRound, "_fit_student", fit_student)
    monkeypatch.setattr(
        rounds.TrainingRound,
        "_play_match",
        lambda training_round: MatchResult([(scores[training_round.round_number],) * 2]),
    )
    monkeypatch.setattr(weights, "get_weights_path", lambda family: bundled_path)
    args = ("--games", 1, "--output-directory", tmp_path / "reversi")
    with pytest.raises(KeyboardInterrupt):
        run_tool(command, *args)
    games = {file: file.stat().st_mtime_ns for file in tmp_path.glob("reversi/round-*/00000.npy")}
    run_tool(command, *args)
    assert len(games) == 2
    assert games == {file: file.stat().st_mtime_ns for file in games}
    assert teachers == ["initial.bin", "round-1/student.bin", "round-1/student.bin"]
    assert bundled_path.read_bytes() == (tmp_path / "reversi/round-1/student.bin").read_bytes()


def test_reversi_kernel_matches_torch_network():
    pytest.importorskip("torch")
    samples, bundled_weights = (
        generate_self_play_samples("rollover"),
        weights.read_weights(weights.get_weights_path("reversi")),
    )
    evaluation = get_adapter(VARIANTS["reversi"].create_position()).build_evaluation(bundled_weights)
    scores = [evaluation.evaluate_root(own, enemy, reserves) / DISC for own, enemy, reserves, _ in samples.tolist()]
    predictions = fit.Network(bundled_weights)(samples, fit.extract_features(samples), mirrored=False)
    assert scores == pytest.approx(predictions.clamp(-60, 60).tolist(), abs=0.1)


def test_teacher_script_writes_sample_file(tmp_path):
    script = [sys.executable, "-I", commits.CHECKOUT / "tools/train/teacher.py", commits.CHECKOUT, tmp_path / "job"]
    subprocess.run([*script, "reversi", "rollover", "100", "1", "3"], check=True)
    assert np.load(tmp_path / "job.npy").tobytes() == generate_self_play_samples("rollover").tobytes()


def test_fitted_weights_have_same_layout_as_bundled_weights(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(fit, "BATCH_SIZE", 32)
    fitted_weights = fit.fit_weights(generate_self_play_samples("reversi", game_count=1), None, 2, 1)
    expected = {name: (values.format, len(values)) for name, values in weights.load_bundled_weights("reversi").items()}
    assert {name: (values.dtype.char, len(values)) for name, values in fitted_weights.items()} == expected
