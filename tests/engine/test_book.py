"""Tests of the bundled opening books, the book builder, and Expert's choice of book moves."""

import pytest

from loa_tui.engine import book, move_selection
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.book import choose_book_line, list_best_book_moves, list_book_moves
from loa_tui.engine.book.storage import Book, BookEntry, BookMove
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.learning import coach
from loa_tui.rules import VARIANTS, History
from loa_tui.rules.opening_names import load_named_openings
from loa_tui.rules.symmetry import SYMMETRIES, compute_canonical_position, transform_move, transform_position
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.session.backend import Backend
from tests.support.helpers import build_history, only_compiled, run_cli
from tools.engine.book import BookBuilder


def list_book_positions_breadth_first(variant, max_count, find_entry=book.find_book_entry):
    positions, queue = {}, [variant.create_position()]
    while queue and len(positions) < max_count:
        position = queue.pop(0)
        if compute_canonical_position(position) not in positions and (entry := find_entry(position)):
            positions[compute_canonical_position(position)] = position
            queue += [position.play_unchecked(move) for move, _ in entry.moves]
    return list(positions.values())


def test_bundled_books_meet_size_requirements():
    sizes = {key: len(book.load_bundled_book(variant)) for key, variant in VARIANTS.items()}
    assert sizes["reversi"] >= 29_000
    assert sizes["loa"] >= 15_000
    assert min(sizes.values()) >= 2000
    assert sum(book.get_book_path(variant).stat().st_size for variant in VARIANTS.values()) <= 2_000_000


def test_book_contains_every_named_opening():
    for opening in load_named_openings():
        history = build_history("reversi", " ".join(opening.moves))
        assert [move in dict(list_book_moves(position)) for position, move in history.iter_plies()] == [True] * len(
            history.moves
        )
        assert list_book_moves(history.position)


@pytest.mark.parametrize("variant_key", VARIANTS)
def test_book_moves_are_legal_with_consistent_scores(variant_key):
    for index, position in enumerate(list_book_positions_breadth_first(VARIANTS[variant_key], 150)):
        moves, symmetry = list_book_moves(position), SYMMETRIES[index % 8]
        assert dict(moves).keys() <= set(position.legal_moves())
        assert dict(list_book_moves(transform_position(position, symmetry))) == {
            transform_move(move, symmetry): value for move, value in moves
        }
        if not position.HAS_MOVING_PIECES:  # A line with a repetition has no unique value.
            replies_by_move = {move: list_book_moves(position.play_unchecked(move)) for move, _ in moves}
            negamax_values = {move: -replies[0].value for move, replies in replies_by_move.items() if replies}
            assert negamax_values.items() <= dict(moves).items()


def test_hint_picks_first_of_equally_scored_book_moves():
    start = build_history("reversi")
    assert len(list_book_moves(start.position)) == 4
    assert len({entry.value for entry in list_book_moves(start.position)}) == 1
    assert {coach.find_hint(start, Backend(), SearchLimits()) for _ in range(2)} == {
        list_book_moves(start.position)[0].as_analysis()
    }


@only_compiled
def test_book_builder_resumes_from_saved_book(tmp_path):
    sizes, saved_book = [], Book()
    for size in (10, 25):
        builder = BookBuilder(LOA, saved_book, nodes_per_move=300)
        sizes.append(len(builder.nodes))
        while len(builder.nodes) < size:
            builder.expand_main_lines(size)
        builder.to_book().save(tmp_path / "book")
        saved_book = Book.load(tmp_path / "book")
    assert sizes == [0, 10]
    assert len(list_book_positions_breadth_first(LOA, 99, saved_book.find_entry)) == len(saved_book) == 25


def test_saved_book_keeps_moves_and_node_counts(tmp_path):
    *positions, absent_position = build_history("loa", "b1b3 h2f2 c1c3").positions
    entries = [
        BookEntry([BookMove(move, -rank) for rank, move in enumerate(position.legal_moves()[:index])], 10**index)
        for index, position in enumerate(positions, 1)
    ]
    Book.from_entries(zip(positions, entries, strict=True)).save(tmp_path / "book")
    saved_book = Book.load(tmp_path / "book")
    assert list(map(saved_book.find_entry, positions)) == entries
    assert saved_book.find_entry(absent_position) is Book().find_entry(absent_position) is None


def test_book_depth_sums_node_counts_of_descendants(monkeypatch):
    history = build_history("reversi", "f5 d6 c3")
    small_book = Book.from_entries(
        (position, BookEntry([BookMove(move, 0)], 100)) for position, move in history.iter_plies()
    )
    monkeypatch.setattr(book, "find_book_entry", small_book.find_entry)
    assert [book.is_book_deeper_than_search(position, 199) for position in history.positions] == [True] * 2 + [
        False
    ] * 2
    assert not book.is_book_deeper_than_search(history.start, 300)


@pytest.mark.parametrize("variant_key", VARIANTS)
def test_book_move_concedes_score_only_in_varied_plies(variant_key):
    final_positions = set()
    for seed in range(12):
        history = build_history(variant_key)
        while line := choose_book_line(history, seed, 2):
            move = line.move
            values = dict(list_book_moves(history.position))
            max_loss = (
                3.5 * get_adapter(history.start).opening_temperatures[history.position.turn]
                if len(history.moves) < 6
                else 0
            )
            assert max(values.values()) - values[move] <= max_loss
            history = history.play(move)
        final_positions.add(history.position)
    assert len(final_positions) > 2


def test_book_is_skipped_for_long_search_time():
    assert list_best_book_moves(build_history("reversi", "f5"), 2)
    assert not list_best_book_moves(build_history("reversi", "f5"), 4000)


def test_book_is_skipped_in_repeated_position():
    start = LOA.create_position()
    assert not list_best_book_moves(History((start, start), ()), 0.1)


@pytest.mark.parametrize("uses_book", [True, False])
def test_expert_level_searches_start_position_only_if_book_is_disabled(uses_book):
    search_limits = SearchLimits()
    move_selection.choose_move(
        History.from_moves(REVERSI.create_position()), "expert", 1, search_limits, seconds=0.02, use_book=uses_book
    )
    assert (search_limits.nodes == 0) == uses_book


@pytest.mark.parametrize(
    ("flags", "lines", "is_from_book"),
    [
        ([], "go", True),
        ([], "go depth 2", False),
        ([], "go p1time 500 p2time 500", False),
        ([], "setoption name book value false\ngo\nstop", False),
        (["--no-book"], "go\nstop", False),
    ],
)
def test_ugi_engine_uses_book_only_if_go_command_has_no_limits(flags, lines, is_from_book):
    _, output, _ = run_cli("engine", "--game", "reversi", *flags, text=f"position startpos moves f5\n{lines}\n")
    assert output.startswith("info depth 0 ") == is_from_book
    assert output.splitlines()[-1].startswith("bestmove ")
