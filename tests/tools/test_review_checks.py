"""Smoke tests of `python -m tools.review`."""

import math
import re
from collections import Counter
from multiprocessing.pool import ThreadPool

import pytest

from loa_tui.analysis import judgment, review
from loa_tui.analysis.judgment import Judgment
from loa_tui.engine.kernel.limits import COMPILED
from tests.support.helpers import SHORTEST_GAME
from tools.review import __main__ as review_tool
from tools.review import check_coach, check_explanations, check_marks, fit_scale, print_comments, reference

pytestmark = pytest.mark.skipif(not COMPILED, reason="too slow for the interpreted kernel")


@pytest.fixture(autouse=True)
def reduced_review_workload(monkeypatch):
    """Limit the review tool to one Lines of Action game with shallow searches.

    The tool's process pool becomes a thread pool, because worker processes would not inherit the patches.
    """
    monkeypatch.setattr(review_tool, "Pool", ThreadPool)
    monkeypatch.setattr(review_tool, "FAMILIES", ["loa"])
    monkeypatch.setattr(check_explanations, "GAMES_PER_BATCH", 1)
    monkeypatch.setattr(review, "NODES_PER_POSITION", 300)
    monkeypatch.setattr(judgment.run_shallow_analysis, "__defaults__", (None, 300))


@pytest.mark.parametrize(("min_rate", "expected_status"), [(0, 0), (1.01, 1)])
def test_explanation_check_fails_if_rate_is_below_target(monkeypatch, capsys, min_rate, expected_status):
    monkeypatch.setattr(check_explanations, "MIN_SPECIFIC_RATE", min_rate)
    assert review_tool.main(["explanations", "--faults", "1"]) == expected_status
    assert re.search(r"loa: [1-9]\d* faults, 0 false reasons", capsys.readouterr().out)


def test_coach_check_fails_if_latency_exceeds_limit(monkeypatch, capsys):
    monkeypatch.setattr(check_coach, "MAX_SECONDS", -1)
    assert review_tool.main(["coach", "--games", "1"]) == 1
    assert re.match(r"MISS loa: warns of .* of [1-9]\d* unmarked moves", capsys.readouterr().out)


def test_review_comments_are_printed_with_boards(capsys):
    assert review_tool.main(["comments", "--games", "1"]) == 0
    title, *rows, file_names, comment = capsys.readouterr().out.split("\n\n")[0].splitlines()
    assert (title, file_names) == ("#1 Lines of Action", "  a b c d e f g h")
    assert [row[0] for row in rows] == list("87654321")
    assert set("".join(row[1:] for row in rows).replace(" ", "")) == set(print_comments.PIECE_SYMBOLS.values())
    assert re.match(r"\d+\. (Black|White): \S+[?!]", comment)


@pytest.fixture
def marks_arguments(monkeypatch, tmp_path):
    """Return the arguments of a `marks` command on one short game, with a small reference."""
    (path := tmp_path / "games.txt").write_text(f"{SHORTEST_GAME} 1-0\n")
    monkeypatch.setitem(reference.GAME_PATHS, "loa", path)
    monkeypatch.setattr(reference, "REFERENCE_NODES", 3000)
    return ["marks", "--cache", str(tmp_path / "cache")]


@pytest.mark.parametrize(("max_rate", "expected_status"), [(1, 0), (-1, 1)])
def test_mark_check_fails_if_rate_exceeds_target(monkeypatch, capsys, marks_arguments, max_rate, expected_status):
    monkeypatch.setattr(check_marks, "MAX_VANISHED_RATE", max_rate)
    monkeypatch.setattr(check_marks, "MAX_MISSED_RATE", max_rate)
    assert review_tool.main([*marks_arguments, "--floor"]) == expected_status
    names = re.findall(r"(.+): \d+ of [1-9]\d* vanish", capsys.readouterr().out)
    assert names == ["unverified", "verified", "perturbed reference"]


def test_cached_reference_is_not_searched_again(monkeypatch, capsys, marks_arguments):
    review_tool.main(marks_arguments)
    expected_lines = capsys.readouterr().out.splitlines()[:-1]
    monkeypatch.setattr(reference, "PositionAnalyzer", None)
    review_tool.main(marks_arguments)
    assert capsys.readouterr().out.splitlines()[:-1] == expected_lines


def test_vanished_and_missed_marks_are_counted_separately():
    counts = Counter({(Judgment.BLUNDER, Judgment.NONE): 2, (Judgment.INACCURACY, Judgment.MISTAKE): 3})
    assert check_marks.count_counterparts_of_serious_marks(counts, 0) == {Judgment.NONE: 2}
    assert check_marks.count_counterparts_of_serious_marks(counts, 1) == {Judgment.INACCURACY: 3}


def test_score_scale_fit_recovers_known_scale():
    samples = [(score, 1 / (1 + math.exp(-score / 800))) for score in range(-2000, 2000, 100)]
    assert fit_scale.fit_score_scale(samples) == 800


def test_score_scale_is_fitted_to_seeded_games(capsys):
    assert review_tool.main(["scale", "--games", "2"]) == 0
    assert re.match(r"loa: \d+ from [1-8] positions", capsys.readouterr().out)
