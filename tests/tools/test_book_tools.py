"""Tests of the tools that generate and measure the opening books."""

import re

import pytest

from loa_tui.engine.book import list_book_moves
from loa_tui.engine.book.storage import Book
from loa_tui.rules import VARIANTS
from loa_tui.rules.symmetry import compute_canonical_position
from loa_tui.rules.variants import LOA, REVERSI
from tests.support.helpers import build_random_history, get_public_data_path, only_compiled
from tools.engine import book, check_book
from tools.engine.player_model import compute_move_probabilities, iter_likely_positions

pytestmark = only_compiled


@pytest.fixture
def generate_book(run_tool, tmp_path, monkeypatch):
    """Return a function that extends a small Lines of Action book with the command-line `args`, and returns it."""
    monkeypatch.setattr(book, "FULL_SEARCH_PROBABILITY", 0.5)

    def run_generator(*args):
        run_tool(book, "loa", *args, "--nodes", 100, "--file", tmp_path / "loa.bin")
        return Book.load(tmp_path / "loa.bin")

    return run_generator


def list_likely_positions():
    return [
        position
        for position, _ in sorted(iter_likely_positions(LOA.create_position(), 0.01, 2), key=lambda pair: -pair[1])
    ]


def test_generated_book_has_requested_size(generate_book):
    assert len(generate_book(3)) == 3


def test_likelier_positions_get_more_nodes(generate_book):
    generated_book = generate_book(1, "--min-probability", 0.01, "--plies", 2)
    node_counts = [generated_book.find_entry(position).node_count for position in list_likely_positions()]
    assert node_counts == sorted(node_counts, reverse=True)
    assert node_counts[-1] < node_counts[0] == 200


def test_every_generated_position_has_move_that_leaves_book(generate_book):
    generated_book = generate_book(5, "--min-probability", 0.01, "--plies", 2)
    for position in list_likely_positions():
        exits = {
            move for move in position.legal_moves() if not generated_book.find_entry(position.play_unchecked(move))
        }
        assert not exits or exits & dict(generated_book.find_entry(position).moves).keys()


def test_main_line_raises_node_limit_of_likely_position(generate_book):
    start, generated_book = LOA.create_position(), generate_book(1, "--min-probability", 0.01, "--plies", 2)
    child = start.play_unchecked(generated_book.find_entry(start).moves[0].move)
    assert generated_book.find_entry(child).node_count < generate_book(4).find_entry(child).node_count == 200


@pytest.mark.parametrize("variant_key", VARIANTS)
def test_player_model_distributes_probability_over_legal_moves(variant_key):
    position = build_random_history(variant_key, 1, 6).position
    probabilities = compute_move_probabilities(position)
    assert probabilities.keys() == set(position.legal_moves())
    assert sum(probabilities.values()) == pytest.approx(1)


def test_player_model_merges_transpositions():
    likely_positions = list(iter_likely_positions(REVERSI.create_position(), 0, 4))
    # Reversi has 1, 1, 3, 14 and 60 positions at these plies, apart from symmetry.
    assert (
        len({compute_canonical_position(position) for position, _ in likely_positions}) == len(likely_positions) == 79
    )
    assert sum(probability for _, probability in likely_positions) == pytest.approx(5)


def test_book_match_plays_book_moves(run_tool, monkeypatch, tmp_path):
    for name, value in (("EXPERT_NODES", 200), ("PLAYOUT_NODES", 200), ("SHARED_DIRECTORY", tmp_path)):
        monkeypatch.setattr(check_book, name, value)
    _, output = run_tool(check_book, "loa", "--games", 4)
    assert sum(map(int, re.search(r"\+(\d) =(\d) -(\d)", output).groups())) == 4
    assert float(re.search(r"([\d.]+) book moves", output)[1]) > 0


def test_reach_is_skipped_without_games(run_tool, monkeypatch, tmp_path):
    monkeypatch.setattr(check_book, "SHARED_DIRECTORY", tmp_path)
    status, output = run_tool(check_book, "reversi", "--games", 0)
    assert (status, output.split()[0]) == (0, "skipped")


def test_reach_below_target_fails(run_tool, monkeypatch, tmp_path):
    histories = (build_random_history("reversi", seed, 8) for seed in range(50))
    off_book_history = next(history for history in histories if not list_book_moves(history.position))
    (path := tmp_path / check_book.REACH_TARGETS["reversi"].file_name).parent.mkdir()
    path.write_text(f"f5d6c3d3c4f4f6f3\n{''.join(map(str, off_book_history.moves))}\n")
    monkeypatch.setattr(check_book, "SHARED_DIRECTORY", tmp_path)
    assert run_tool(check_book, "reversi", "--games", 0) == (
        1,
        "MISS 1 of 2 games (50.0%) are in the book after 8 plies\n",
    )


@pytest.mark.parametrize("variant_key", check_book.REACH_TARGETS)
def test_bundled_book_reaches_real_games(run_tool, variant_key):
    get_public_data_path(check_book.REACH_TARGETS[variant_key].file_name.removeprefix("public/"))
    status, output = run_tool(check_book, variant_key, "--games", 0)
    assert (status, output.split()[0]) == (0, "ok")
