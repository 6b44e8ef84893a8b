"""Tests that a migration repairs the tournament standings that release 1.2 corrupted.

`tournaments_before_damage.json` has the expected output. The database has three Swiss tournaments, with these IDs:

1. Finished. The admin changed a 27-37 result and a forfeit to draws, and then restored both results.
2. In round 2 of 3. The member cy withdrew, and so was not paired in that round.
3. In its last round, with four players. Game 9 is unfinished. The member amy withdrew after her game, and the member
eve joined and then withdrew.
"""

from contextlib import closing

import pytest

from loa_tui.club.clock_monitor import ClockMonitor, MoveTimeouts
from loa_tui.storage import Store
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.helpers import execute_sql, run_cli
from tests.support.releases import RELEASE_3, extract_archive, load_release_json, run_command, run_json_command

BEFORE_DAMAGE = load_release_json(RELEASE_3, "tournaments_before_damage")


@pytest.fixture(autouse=True)
def extract_tournament_store(data_directory):
    extract_archive(RELEASE_3 / "tournaments.zip", data_directory)


def get_tournament_json(tournament_id):
    return run_json_command("club", "tournament", "show", tournament_id, "--json")


def list_ranks_with_tiebreaks(tournament):
    return [(row["rank"], row["name"], row["tiebreak"]) for row in tournament["standings"] if row["name"] != "eve"]


@pytest.mark.parametrize("tournament_id", BEFORE_DAMAGE)
def test_corrupted_standings_are_repaired(tournament_id):
    expected = BEFORE_DAMAGE[tournament_id]
    for _ in ("before migration", "after migration"):
        actual = get_tournament_json(tournament_id)
        assert (actual["rounds"], list_ranks_with_tiebreaks(actual)) == (
            expected["rounds"],
            list_ranks_with_tiebreaks(expected),
        )
        run_command("club", "link", "amy")


@pytest.mark.parametrize("sql", ["UPDATE games SET moves = 'x' WHERE id = 1", "DELETE FROM games WHERE id = 1"])
def test_pairing_keeps_result_of_corrupt_or_deleted_game(data_directory, sql):
    execute_sql(data_directory / STORE_FILE_NAME, sql)
    assert "amy v cy: 0-1 (game 1)" in run_command("club", "tournament", "show", 1)


def test_swiss_in_last_round_gets_no_extra_round(data_directory):
    assert "last round has been paired" in run_cli("club", "tournament", "add", 3, "eve")[2]
    run_command("club", "tournament", "add", 2, "eve")
    run_command("club", "tournament", "result", 9, "draw")
    with closing(Store(data_directory)) as store:
        clock_monitor = ClockMonitor(store, MoveTimeouts(), lambda notification: None)
        clock_monitor.start()
        clock_monitor.run_tick()
    assert [get_tournament_json(tournament_id)["state"] for tournament_id in (2, 3)] == ["running", "finished"]


def test_start_time_equals_time_of_first_pairing(data_directory):
    [(first_paired_at,)] = execute_sql(
        data_directory / STORE_FILE_NAME, "SELECT min(made) FROM pairings WHERE tournament = 1"
    )
    with closing(Store(data_directory)) as store:
        assert store.tournaments.get_by_id(1).started_at == first_paired_at
