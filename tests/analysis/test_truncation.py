"""Tests of the limits on the number of games and errors when records are loaded, and of the messages that report those
limits.
"""

import pytest

from loa_tui import records
from loa_tui.analysis import loading
from loa_tui.analysis.game_index import catalog
from loa_tui.analysis.study import collection
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.records.parsed_game import MAX_ERROR_COUNT
from loa_tui.rules.variants import REVERSI
from tests.support.helpers import play_until_game_over, run_cli, start_game

GOOD_GAME = '[Event "good"]\n1. f5 d6 *\n\n'
BAD_GAME = '[Event "bad"]\n1. f5 a1 *\n\n'


@pytest.fixture
def record_path(tmp_path):
    return tmp_path / "games.pgn"


@pytest.mark.parametrize(("game_count", "is_truncated"), [(2, False), (3, False), (4, True)])
def test_game_limit_counts_only_readable_games(game_count, is_truncated):
    loaded_games = loading.load_games_from_text(2 * BAD_GAME + game_count * GOOD_GAME, None, (), max_game_count=3)
    assert (len(loaded_games.trees), len(loaded_games.problems)) == (min(game_count, 3), 2 + is_truncated)
    assert loaded_games.problems[0].startswith("only the first 3 games") == is_truncated


def test_study_opens_valid_games_that_follow_unreadable_games(record_path):
    record_path.write_text(2 * BAD_GAME + 600 * GOOD_GAME)
    assert "There are 600 games." in run_cli("study", record_path)[1]


def test_review_command_reports_truncation_after_game_list(record_path):
    record_path.write_text(2 * BAD_GAME + 5001 * GOOD_GAME)
    status, output, _ = run_cli("review", record_path)
    assert status == 1
    assert "Only the first 5,000 games" in output.partition("\n5000. ")[2]


def test_diagram_command_reports_all_load_errors(record_path, tmp_path):
    record_path.write_text(2 * BAD_GAME + 5001 * GOOD_GAME)
    _, _, errors = run_cli("diagram", record_path, tmp_path / "out.png")
    assert errors.count("'a1'") == 2
    assert "more than 5,000 readable games" in errors


@pytest.mark.parametrize("is_indexed", [False, True])
def test_error_limit_notice_is_listed_first(record_path, is_indexed):
    record_path.write_text(GOOD_GAME + MAX_ERROR_COUNT * BAD_GAME + GOOD_GAME)
    loaded_games = catalog.load_games_from_paths([str(record_path)] * (1 + is_indexed))
    assert "stopped reading after 1,000" in loaded_games.problems[0]


def test_reaching_error_limit_at_last_game_reports_no_truncation():
    assert "stopped" not in str(list(records.read(MAX_ERROR_COUNT * BAD_GAME))[-1])


def test_error_limit_is_reported_when_no_game_was_read(record_path):
    record_path.write_text(MAX_ERROR_COUNT * BAD_GAME + GOOD_GAME)
    for command in ("study", "analyse"):
        assert "stopped reading after 1,000" in run_cli(command, record_path)[2]


def test_index_reports_count_of_errors_over_limit(record_path, monkeypatch):
    monkeypatch.setattr(catalog, "MAX_ERROR_COUNT", 2)
    record_path.write_text(GOOD_GAME + 5 * BAD_GAME)
    assert catalog.load_games_from_paths([str(record_path)] * 2).problems[2:] == [
        "3 more could not be read, and are not listed"
    ]


def test_invalid_variations_over_warning_limit_are_reported():
    [tree] = records.read_trees(f"1. f5 {'(1. a1) ' * 30} d6")
    assert "more variations" in tree.warnings[-1]


@pytest.mark.parametrize(("limit", "expected_name"), [(2, "Your latest 2 games"), (3, "Your games")])
def test_name_of_users_game_collection_indicates_truncation(user, monkeypatch, limit, expected_name):
    for _ in range(3):
        play_until_game_over(start_game(user, REVERSI, "easy"))
    monkeypatch.setattr(collection, "MAX_GAME_COUNT", limit)
    games = collection.create_user_games_loader(user)(SearchLimits())
    assert (games.name, games.game_count) == (expected_name, limit)
