"""Tests that the data directories and exported records of earlier releases load without data loss."""

import json
import shutil
from datetime import date
from hashlib import sha256

import pytest

from loa_tui import records
from loa_tui.game import saved_games
from loa_tui.learning.puzzles.collection import list_connect_puzzles
from loa_tui.profile.statistics import get_player_stats
from loa_tui.records import json_format
from loa_tui.rules import BLACK
from loa_tui.session.user_session import UserSession
from tests.support.helpers import RELEASE_1, RELEASE_2, build_history, execute_sql, play_moves, play_until_game_over
from tests.support.releases import (
    RELEASE_3,
    RELEASES,
    assert_has_fields,
    extract_archive,
    load_release_json,
    run_command,
    run_json_command,
)

SOLVED_PUZZLE = "8/3l2L1/2L1lL2/2llL3/2LLl3/1l1LL3/8/8 b - - 0 1"
RECORD_FIELDS = ("game", "start", "options", "moves", "result", "reason", "black", "white", "date", "daily")


@pytest.mark.parametrize(
    "path",
    [path for release in RELEASES for path in sorted((release / "records").iterdir())],
    ids=lambda path: f"{path.parents[1].name}/{path.name}",
)
def test_record_exported_by_old_release_parses_to_same_game(path):
    [expected] = (game for game in load_release_json(path.parents[1], "games") if game["id"] == int(path.stem))
    [game] = records.read(records.load_record(str(path)))
    # A transcript contains only the start position and the moves.
    for name in ("game", "start", "moves") if path.suffix == ".transcript" else RECORD_FIELDS:
        assert json_format.game_to_dict(game)[name] == expected[name], name


def assert_game_and_score_listings_match(release, daily_date):
    assert_has_fields(run_json_command("games", "--json"), load_release_json(release, "games"))
    assert_has_fields(run_json_command("scores", "--date", daily_date, "--json"), load_release_json(release, "scores"))


def assert_stats_match(release):
    """Assert that `loa stats --json` matches the saved output of `release`.

    The streak and the rating deviations are not compared, because they depend on today's date.
    """
    stats, expected = run_json_command("stats", "--json"), load_release_json(release, "stats")
    for name in ("name", "results", "highest_beaten"):
        assert stats[name] == expected[name], name
    assert stats["ratings"].keys() == expected["ratings"].keys()
    for game, rating in expected["ratings"].items():
        assert_has_fields(stats["ratings"][game], {"rating": rating["rating"], "games": rating["games"]})


@pytest.fixture
def release_1_directory(data_directory):
    """Extract release 1's SQLite database, whose games are all in its write-ahead log, into `data_directory`."""
    extract_archive(RELEASE_1 / "store.zip", data_directory)
    assert (data_directory / "loa.sqlite3").stat().st_size == 4096


def test_release_1_listings_match_saved_output(release_1_directory):
    assert_game_and_score_listings_match(RELEASE_1, "2026-03-14")


def test_release_1_store_opens_without_data_loss(release_1_directory):
    user = UserSession.open_local()
    store = user.store
    assert not user.store_error
    assert (user.player.name, user.settings.theme, user.settings.level) == ("Zoë", "slate", "hard")
    assert store.players.get_completed_item_keys(user.player) == {"lesson loa", SOLVED_PUZZLE}
    assert SOLVED_PUZZLE in (puzzle.position for puzzle in list_connect_puzzles())
    assert store.results.list_daily_scores(user.player.id, 9) == [(date(2026, 3, 14), 12)]
    assert sorted(store.results.list_result_counts(user.player.id)) == [
        ("loa", "easy", 1, 0, 0, None),
        ("loa", "medium", 0, 0, 1, 12),
        ("reversi", "easy", 0, 0, 1, None),
    ]
    assert play_until_game_over(saved_games.resume_game(user)).stored_game.id == 5
    assert user.settings.opponent_level == "hard"
    assert not any(stored_game.is_rated for stored_game in saved_games.list_recent_games(user, 99))
    assert not any(game.rating.games for game in get_player_stats(user).variants)
    assert get_player_stats(user).variants[0].result_totals == (1, 0, 1)
    session = saved_games.resume_game(UserSession(store, store.players.find_by_key("SHA256:cy")))
    # Black's stored draw offer was made before White had moved, so it has lapsed.
    assert (session.game.names, session.stored_game.draw_offer, session.is_own_turn) == (["bob", "cy"], None, True)
    assert [
        (member.name, store.members.list_key_fingerprints(store.players.find_by_name(member.name)))
        for member in store.members.list_all()
    ] == [
        ("bob", ["SHA256:bob"]),
        ("cy", ["SHA256:cy"]),
    ]
    assert [live_game.mover_id for live_game in store.lobby.list_all_active_games()] == [session.user.player.id]
    play_moves(session, "d6")
    assert store.games.find_by_id(session.stored_game.id).game.history == build_history("reversi", "f5 d6")
    user.close()


def test_release_2_data_directory_opens_without_data_loss(data_directory):
    extract_archive(RELEASE_2 / "home.zip", data_directory)
    for _ in ("before migration", "after migration"):
        assert_game_and_score_listings_match(RELEASE_2, "2026-09-14")
        assert_stats_match(RELEASE_2)
        assert run_json_command("export", "--study", "--to", "json") == load_release_json(RELEASE_2, "study") | {
            "opening": None
        }
        user = UserSession.open_local()
        assert (user.player.name, user.settings.theme, user.settings.bell) == ("Zoë", "felt", False)
        assert user.get_completed_item_keys() == {"lesson loa"}
        assert saved_games.resume_game(user).get_time_left(BLACK) == 303
        user.close()


@pytest.fixture
def release_3_directory(data_directory):
    extract_archive(RELEASE_3 / "home.zip", data_directory)
    return data_directory


def test_release_3_data_directory_opens_without_data_loss(release_3_directory):
    for _ in ("before migration", "after migration"):
        assert_game_and_score_listings_match(RELEASE_3, "2026-10-14")
        assert_stats_match(RELEASE_3)
        assert_has_fields(run_json_command("export", "--study", "--to", "json"), load_release_json(RELEASE_3, "study"))
        user = UserSession.open_local()
        settings = user.settings
        assert (settings.theme, settings.pictures, settings.numbers, settings.opponent_level) == (
            "rose",
            "off",
            "single",
            "9",
        )
        assert (settings.marks, settings.book) == (False, False)
        assert user.get_completed_item_keys() >= {"lesson loa", "lesson loa step 9", "drill White Tiger"}
        assert saved_games.resume_game(user).get_time_left(BLACK) == pytest.approx(299.814, abs=0.001)
        user.close()


def test_game_saved_by_release_3_can_be_resumed(release_3_directory):
    run_command("resume", "6", input_lines=["f2"])
    game = run_json_command("export", "6", "--to", "json")
    assert game["moves"][:-1] == load_release_json(RELEASE_3, "records/6")["moves"]
    assert game["moves"][-1] == "f2"


def test_wrongly_answered_drill_from_release_3_is_due_for_repetition(release_3_directory):
    """Check that `loa drill` repeats a position that the user answered incorrectly in release 3.

    The stored position is the one after the moves f5 d6, and its due date is 2026-10-15. The drill rotates or reflects
    the board at random, so the test asserts the opening name instead of the moves.
    """
    output = run_command("drill", input_lines=["stop"])
    assert "Missed position 1 of 1" in output
    assert "Tiger" in output


def rewrite_game_index_source_paths(data_directory, source_directory):
    """Rewrite the game database index in `data_directory` to refer to the game files in `source_directory`.

    Release 1.2 stores the absolute source path in the index, and names the index file by a hash of that path.
    """
    [index_path] = (data_directory / "databases").iterdir()
    paths = [str(source_directory.resolve())]
    sql_literal = json.dumps(paths).replace("'", "''")
    execute_sql(index_path, f"UPDATE about SET json = json_set(json, '$.paths', json('{sql_literal}'))")
    index_path.rename(index_path.with_stem(sha256(json.dumps([paths, None]).encode()).hexdigest()[:24]))


def test_game_index_from_release_3_is_listed(release_3_directory):
    assert "1. archive, 3 games" in run_command("study", "--game", "reversi", input_lines=["databases"])


def test_game_index_from_release_3_shows_move_statistics(release_3_directory, tmp_path):
    rewrite_game_index_source_paths(release_3_directory, shutil.copytree(RELEASE_3 / "archive", tmp_path / "archive"))
    output = run_command("study", "--game", "reversi", input_lines=["database 1", "f5", "played", "databases"])
    assert "d6: 2 games, won 0, drawn 1, lost 1." in output
    assert "f6: 1 game, won 1, drawn 0, lost 0." in output
    assert output.count("archive, 3 games") == 1
