"""Tests that the engine's lines and the opening book agree wherever both are displayed."""

import pytest

from loa_tui.analysis import openings
from loa_tui.analysis.study import live_analysis
from loa_tui.analysis.study.book_lines import BookLines
from loa_tui.analysis.study.live_analysis import LiveAnalyzer, MultiPvResult
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.book import list_book_moves
from loa_tui.engine.kernel.constants import WIN
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.plain.study import _format_analysis_lines
from loa_tui.rules import VARIANTS, History
from loa_tui.rules.symmetry import compute_symmetric_moves
from loa_tui.session.backend import Backend
from tests.engine.test_book import list_book_positions_breadth_first
from tests.support.helpers import build_history, run_cli


def list_first_results(history, all_moves=False):
    results = LiveAnalyzer(history.start, Backend()).iter_analysis(history, SearchLimits(), all_moves)
    first_results = [next(results), next(results)]
    results.close()
    return first_results


@pytest.mark.parametrize("variant_key", VARIANTS)
@pytest.mark.parametrize("is_book_deeper", [True, False])
def test_book_moves_have_scores_and_order_of_engine_lines(monkeypatch, variant_key, is_book_deeper):
    monkeypatch.setattr(BookLines, "should_override", lambda *_: is_book_deeper)
    for position in list_book_positions_breadth_first(VARIANTS[variant_key], 60)[::10]:
        for result in list_first_results(History.from_moves(position)):
            engine_scores = [
                (position.format_move(line.move), live_analysis.format_score(position, line)) for line in result.lines
            ]
            book_scores = openings.format_book_moves(position, list_book_moves(position), result)
            scored_moves = [(move, score) for move, score in book_scores if score]
            assert scored_moves == [pair for pair in engine_scores if pair[0] in dict(book_scores)]
            assert list(book_scores[: len(scored_moves)]) == scored_moves


@pytest.mark.parametrize("variant_key", VARIANTS)
@pytest.mark.parametrize("all_moves", [True, False])
def test_shallow_search_reports_book_scores(variant_key, all_moves):
    history = build_history(variant_key)
    book_moves = list_book_moves(history.position)
    for result in list_first_results(history, all_moves):
        assert result.is_from_book
        assert {line.move: line.score for line in result.lines}.items() >= dict(book_moves).items()
        assert result.lines[0].move == book_moves[0].move
        for line in result.lines:
            History.from_moves(history.position, line.line)


def test_move_outside_book_ranks_below_best_book_move():
    history = build_history("reversi", "f5 d6 c3 d3 c4 f4 f6 f3 e6 e7")
    values = dict(list_book_moves(history.position))
    move = next(move for move in history.legal_moves() if move not in values)
    lines = BookLines(history).merge_lines([Analysis((move,), 3000, False)])
    assert {line.move: line.score for line in lines}[move] < lines[0].score == max(values.values())


@pytest.mark.parametrize(
    ("moves", "score", "node_count", "is_expected"),
    [("", 0, 1, True), ("", WIN - 9, 1, False), ("b1b3 a2c2 b3b1 c2a2", 0, 1, False)],
    ids=["shallow", "proven", "repetition"],
)
def test_book_overrides_only_heuristic_search(moves, score, node_count, is_expected):
    history = build_history("loa", moves)
    lines = [Analysis((history.legal_moves()[0],), score, bool(score))]
    assert BookLines(history).should_override(lines, node_count) is is_expected


def test_search_deeper_than_book_keeps_its_scores():
    history = build_history("reversi")
    while list_book_moves((child := history.play(list_book_moves(history.position)[0].move)).position):
        history = child
    lines = [Analysis((history.legal_moves()[0],), 0, False)]
    assert [BookLines(history).should_override(lines, node_count) for node_count in (1, 10**8)] == [True, False]


def test_review_line_gives_its_score_to_symmetric_book_moves():
    position = build_history("reversi").position
    result = MultiPvResult(position, (Analysis((position.parse_move("f5"),), 900, False),))
    scores = dict(openings.format_book_moves(position, list_book_moves(position), result))
    assert scores == dict.fromkeys(["c4", "d3", "e6", "f5"], live_analysis.format_score(position, result.lines[0]))


@pytest.mark.parametrize(
    ("variant_key", "expected_count"), [("loa", 3), ("scrambled", 3), ("reversi", 1), ("rollover", 1)]
)
@pytest.mark.parametrize("all_moves", [True, False])
def test_displayed_lines_are_not_symmetric_copies(variant_key, expected_count, all_moves):
    for result in list_first_results(build_history(variant_key), all_moves):
        lines = result.list_displayed_lines()
        move_classes = {min(compute_symmetric_moves(result.position, line.move)) for line in lines}
        assert len(lines) == len(move_classes) == expected_count


def test_plain_mode_and_opening_command_give_same_values():
    book_lines = run_cli("opening", "--game", "reversi")[1].splitlines()[1:]
    output = run_cli("study", "--game", "reversi", text="values\nbook\n")[1]
    assert len(book_lines) == 4
    assert "For Black, from the book:" in output
    assert [output.count(line) for line in book_lines] == [2] * 4


def test_plain_mode_book_repeats_values_of_deeper_search(monkeypatch):
    monkeypatch.setattr(BookLines, "should_override", lambda *_: False)
    position = (history := build_history("reversi", "f5")).position
    result = list_first_results(history)[0]
    heading, *book_lines = openings.describe_book_moves(position, list_book_moves(position), result)
    value_heading, *value_lines = _format_analysis_lines(result, True)
    assert "engine's values" in heading
    assert "replaces the book's values" in value_heading
    assert book_lines == value_lines
