"""Tests of long histories, in which `History.play` links to the parent history instead of copying its moves."""

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loa_tui.rules import History, IllegalMove, Move, Termination
from tests.support.long_games import generate_capture_free_history


def rebuild_history_with_play(source):
    history = History.from_moves(source.start)
    for move in source.moves:
        history = history.play(move)
    return history


def find_repeating_move_cycle(history):
    """Return four legal moves that lead from the last position of `history` back to the same position.

    None of the three intermediate positions occurs in `history`.
    """
    for first in history.legal_moves():
        for second in history.play(first).legal_moves():
            cycle = [
                first,
                second,
                Move(first.to_square, first.from_square),
                Move(second.to_square, second.from_square),
            ]
            try:
                _, *intermediate, last = History.from_moves(history.position, cycle).positions
                if last == history.position and set(history.positions).isdisjoint(intermediate):
                    return cycle
            except IllegalMove:
                continue
    raise AssertionError(f"no cycle in position {history.position}")


@given(st.integers(0, 400))
def test_history_built_by_play_equals_history_from_moves(ply_count):
    source = generate_capture_free_history(400).get_prefix(ply_count)
    history, expected = rebuild_history_with_play(source), History.from_moves(source.start, source.moves)
    assert (history.start, history.position) == (expected.start, expected.position)
    assert (history, hash(history)) == (expected, hash(expected))


@pytest.mark.parametrize("ply_count", [120, 124, 128, 300])
def test_threefold_repetition_is_a_draw_in_long_history(ply_count):
    history = rebuild_history_with_play(generate_capture_free_history(400).get_prefix(ply_count))
    for move in 2 * (cycle := find_repeating_move_cycle(history)):
        assert not history.outcome
        history = history.play(move)
    assert (history.outcome, history.legal_moves()) == ((None, Termination.REPETITION), [])
    with pytest.raises(IllegalMove, match="the game is over"):
        history.play(cycle[0])


def test_repetition_count_ignores_positions_in_other_branches():
    root = branch = rebuild_history_with_play(generate_capture_free_history(400))
    for move in 2 * (cycle := find_repeating_move_cycle(root)):
        branch = branch.play(move)
    assert branch.outcome
    assert root.play(cycle[0]).moves == (*root.moves, cycle[0])


def test_play_does_not_copy_long_history(monkeypatch):
    source, lengths, initialize = generate_capture_free_history(400), [], History.__init__

    def record_history_length(history, positions, moves=()):
        lengths.append(len(moves))
        initialize(history, positions, moves)

    monkeypatch.setattr(History, "__init__", record_history_length)
    assert rebuild_history_with_play(source) == source
    assert max(lengths) == 128


def test_long_history_can_be_pickled():
    source = generate_capture_free_history(2000)
    assert pickle.loads(pickle.dumps(rebuild_history_with_play(source))) == source
