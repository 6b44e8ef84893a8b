"""Tests of the Lines of Action training at tiny sizes. Without a GPU, its CUDA kernels compile as C++."""

import random
from pathlib import Path

import numpy as np
import pytest
lazy import torch

from loa_tui.engine import weights
from loa_tui.engine.adapters import ADAPTERS
from loa_tui.engine.kernel.constants import ACCUMULATOR_WIDTH, CONNECTION_ROWS, NEURONS, POLICY_FEATURE_ROWS
from loa_tui.engine.kernel.loa import ConnectivityCache, LoaBoard
from loa_tui.engine.kernel.loa_connection import ConnectionFeatures
from loa_tui.engine.kernel.loa_policy import LoaPolicy
from tests.support.helpers import only_compiled
from tools.train.features import write_weights
from tools.train.loa import bounds, files, play_games
lazy from tools.train.loa import (
    board,
    distill,
    kernels,
    labels,
    policy_student,
    samples,
    teacher,
    train_teacher,
    tree_search,
    value_student,
)

pytestmark = only_compiled


def play_game(seed):
    """Return one game's unpacked records, and the positions sampled from its searches."""
    self_play = play_games.EngineSelfPlay(200, random.Random(seed))
    records = list(files.GAME_RECORD.iter_unpack(self_play.play_game()))
    return records, np.frombuffer(self_play.sampler.pop_samples(), np.uint64).reshape(-1, 2).tolist()


def list_engine_moves(pair):
    engine_board = LoaBoard(False)
    engine_board.set_position(*pair, 0)
    return engine_board.list_legal_moves()


@pytest.fixture(scope="module")
def pairs():
    return [pair for seed in range(4) for pair in play_game(seed)[1]]


@pytest.fixture
def positions(pairs):
    pytest.importorskip("torch")
    torch.manual_seed(1)
    torch.set_num_threads(1)
    return torch.tensor(np.array(pairs, np.uint64).view(np.int64), device=kernels.DEVICE)


def test_engine_game_is_determined_by_seed():
    assert play_game(1) == play_game(1) != play_game(2)


def test_engine_returns_end_at_proven_result():
    (*_, previous, last), _ = play_game(1)
    assert abs(last[2]) == pytest.approx(play_games.MAX_VALUE)
    assert previous[2] * last[2] < 0


def test_sampled_positions_are_unfinished(pairs):
    assert len(pairs) > 100
    assert all(map(list_engine_moves, pairs))


def test_missing_games_name_the_stage(tmp_path):
    with pytest.raises(SystemExit, match="play_games"):
        files.list_data_files(tmp_path, files.GAME_RECORD.size)


def test_bundled_weights_cannot_overflow():
    bounds.check_bounds(weights.load_bundled_weights("loa"))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("name", "indexes", "value", "layer"),
    [
        ("windows", np.s_[::ACCUMULATOR_WIDTH], 700, "accumulator"),
        ("feature_rows", np.s_[CONNECTION_ROWS * NEURONS :: NEURONS], 800, "second layer"),
        ("third", np.s_[:NEURONS], 70, "third layer"),
        ("output", np.s_[:], 1400, "output"),
        ("policy_rows", np.s_[:: POLICY_FEATURE_ROWS * NEURONS], 2100, "policy layer"),
    ],
)
def test_overflowing_weights_are_rejected(name, indexes, value, layer, sign):
    arrays = {key: np.array(values) for key, values in weights.load_bundled_weights("loa").items()}
    arrays[name][indexes] = sign * value
    with pytest.raises(OverflowError, match=f"the {layer} could"):
        bounds.check_bounds(arrays)


def test_feature_groups_cover_engine_features(pairs):
    groups = [group for group in bounds.list_feature_groups() if group[0] < CONNECTION_ROWS]
    for pair in pairs:
        rows = ConnectionFeatures(ConnectivityCache()).list_features(*pair)
        assert sum(min(sum(start <= row < end for row in rows), count) for start, end, count in groups) == len(rows)


def test_connection_rows_match_engine(pairs, positions):
    for pair, rows in zip(pairs, value_student.encode_connection(positions).tolist(), strict=True):
        assert [row for row in rows if row >= 0] == ConnectionFeatures(ConnectivityCache()).list_features(*pair)


def test_moves_and_policy_rows_match_engine(pairs, positions):
    policy, moves = (
        LoaPolicy(weights.load_bundled_weights("loa"), ConnectivityCache()),
        board.list_legal_moves(positions),
    )
    for pair, padded_moves, rows in zip(pairs, moves, policy_student.encode_moves(positions, moves), strict=True):
        expected_moves = list_engine_moves(pair)
        assert padded_moves[padded_moves >= 0].tolist() == expected_moves
        policy.set_position(*pair)
        expected_rows = np.sort(np.reshape(policy.list_features(expected_moves), (len(expected_moves), -1)))
        assert rows[: len(expected_moves)].tolist() == expected_rows.tolist()


def test_engine_scores_match_exported_student(pairs, positions, tmp_path):
    student = value_student.ValueStudent().requires_grad_(False)
    for table in (student.connection_rows, student.line_rows, student.line_values):
        table.normal_(0, 0.2)
    # With exactly representable weights, only the rounding of activations separates the two.
    student.windows.add_(value_student.FACTORIZATION @ student.factors)
    student.factors.zero_()
    for parameter in student.parameters():
        parameter.mul_(64).round_().div_(64)
    write_weights(tmp_path / "loa.bin", distill.export_weights(student, policy_student.PolicyStudent()))
    evaluation = ADAPTERS["loa"].build_evaluation(weights.read_weights(tmp_path / "loa.bin"))
    scores = [evaluation.evaluate_root(*pair, 0) for pair in pairs]
    assert np.std(scores) > 100
    assert scores == pytest.approx((256 * student(positions)).tolist(), abs=10)


def test_evaluator_matches_teacher(positions):
    network = teacher.Teacher(2, 8)
    planes = teacher.encode_planes(positions, torch.float32)
    network(planes)  # This gives batch norm non-trivial statistics.
    log_odds, expected_logits = network.eval()(planes)
    values, logits = teacher.Evaluator(network).evaluate_positions(positions)
    assert torch.allclose(values, torch.tanh(log_odds / 2), atol=1e-3)
    assert torch.allclose(logits, expected_logits, atol=1e-3)


def test_saved_teacher_agrees_with_bundled_network(pairs, positions):
    evaluator = teacher.Evaluator(teacher.load_teacher(Path(teacher.__file__).with_name("teacher.pt")))
    values, _ = evaluator.evaluate_positions(positions)
    evaluation = ADAPTERS["loa"].build_evaluation(weights.load_bundled_weights("loa"))
    log_odds = np.array([evaluation.evaluate_root(*pair, 0) for pair in pairs]) / bounds.QUANTIZATION_SCALE
    assert np.corrcoef(values.tolist(), np.tanh(log_odds / 2))[0, 1] > 0.9


def test_tree_search_finds_win_in_two(positions):
    search = tree_search.TreeSearch(teacher.Evaluator(teacher.Teacher(1, 8)), positions, 24)
    search.search_roots()
    is_won = board.play_moves(positions.clone(), search.best_moves) < 0
    assert is_won.any()
    assert torch.equal(is_won, search.values > 0.98)


def test_policy_labels_cover_only_legal_moves(positions):
    _, (labelled_positions, policy) = labels.label_positions(teacher.Evaluator(teacher.Teacher(1, 8)), positions)
    assert len(policy) > 20
    legal_policy = policy * (board.list_legal_moves(labelled_positions) >= 0)
    assert legal_policy.sum(1).tolist() == pytest.approx([1] * len(policy), abs=0.01)


def test_value_student_learns_piece_difference(pairs, positions, monkeypatch):
    monkeypatch.setattr(value_student.ValueStudent, "BATCH_SIZE", 16)
    monkeypatch.setattr(distill, "STEPS_PER_GROUP", 5)
    monkeypatch.setattr(distill, "WARMUP_GROUPS", 1)
    values = torch.tensor([own.bit_count() - enemy.bit_count() for own, enemy in pairs], device=kernels.DEVICE).sign()
    order = torch.randperm(len(pairs))
    value_labels = labels.ValueLabels(positions[order], values[order].float(), torch.ones_like(values))
    student = value_student.ValueStudent()
    initial_loss = distill.fit_student(student, value_labels, [])
    assert distill.fit_student(student, value_labels, [0, 0.5]) < initial_loss - 0.05


def test_stages_write_weights_with_bundled_layout(positions, run_tool, tmp_path, monkeypatch):
    for student_class in (value_student.ValueStudent, policy_student.PolicyStudent):
        monkeypatch.setattr(student_class, "BATCH_SIZE", 8)
    # Each timed loop runs once.
    directory, seconds = ("--output-directory", tmp_path), 1e-9
    run_tool(play_games, *directory, "--seconds", seconds, "--nodes", 200, "--jobs", 1)
    assert samples.GAME_DTYPE.itemsize == files.GAME_RECORD.size
    sizes = "--games", 4, "--simulations", 2, "--batch-size", 8, "--blocks", 1, "--channels", 8
    run_tool(train_teacher, *directory, "--seconds", seconds, *sizes)
    run_tool(distill, *directory, "--value-seconds", seconds, "--policy-seconds", seconds)
    written, expected = (
        {name: (values.format, len(values)) for name, values in arrays.items()}
        for arrays in (weights.read_weights(tmp_path / "loa.bin"), weights.load_bundled_weights("loa"))
    )
    assert written == expected
