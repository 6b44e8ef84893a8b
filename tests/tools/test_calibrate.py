import json

import pytest

from loa_tui.engine import skill
from loa_tui.engine.adapters import LoaAdapter
from loa_tui.rules import levels
from tests.support.program import LOA_COMMAND
from tools.engine import calibrate, players
from tools.engine.calibrate import CalibrationMatch
from tools.release import commits


@pytest.fixture(autouse=True)
def output_file_copies(monkeypatch, tmp_path):
    """Redirect the calibration tool's `RESULTS_FILE` and `RATINGS_FILE` to copies in `tmp_path`."""
    for module, name in ((calibrate, "RESULTS_FILE"), (levels, "RATINGS_FILE")):
        monkeypatch.setattr(module, name, getattr(module, name).copy_into(tmp_path))


def overwrite_stored_result_fields(key, **fields):
    results = json.loads(calibrate.RESULTS_FILE.read_text())
    results[key] |= fields
    calibrate.RESULTS_FILE.write_text(json.dumps(results))


def get_match_fingerprints():
    return {match: match.fingerprint for match in calibrate.iter_matches()}


def test_bundled_engine_is_calibrated(run_tool, monkeypatch):
    def fail_on_stale_result(match, jobs):
        pytest.fail(f"the result of {match.key} is stale: run `python -m tools.engine.calibrate`")

    monkeypatch.setattr(CalibrationMatch, "play", fail_on_stale_result)
    bundled_ratings = json.loads(levels.RATINGS_FILE.read_text())
    status, output = run_tool(calibrate)
    assert status == 0, output
    for variant_key, ratings in json.loads(levels.RATINGS_FILE.read_text()).items():
        assert ratings == pytest.approx(bundled_ratings[variant_key], abs=1)


@pytest.mark.parametrize(("won", "expected_status"), [(79, 1), (80, 0), (120, 0), (121, 1)])
def test_calibration_fails_if_score_is_out_of_range(run_tool, won, expected_status):
    overwrite_stored_result_fields("loa: 9", won=won, drawn=0, lost=200 - won)
    status, output = run_tool(calibrate, "--game", "loa")
    assert status == expected_status
    assert ("MISS loa: 9:" in output) == bool(expected_status)


def test_calibration_replays_match_with_stale_result(run_tool, monkeypatch):
    match = CalibrationMatch("reversi", "9")
    monkeypatch.setattr(calibrate, "iter_matches", lambda: [match])
    monkeypatch.setattr(CalibrationMatch, "game_count", 2)
    monkeypatch.setattr(commits, "install_commit", lambda commit: LOA_COMMAND)
    run_tool(calibrate, "--game", "reversi")
    result = json.loads(calibrate.RESULTS_FILE.read_text())[match.key]
    assert (result["won"] + result["drawn"] + result["lost"], result["fingerprint"]) == (2, match.fingerprint)


def test_higher_expert_score_changes_only_expert_rating():
    even, ahead = (
        calibrate.compute_ratings("loa", {"loa: expert": {"won": won, "drawn": 0, "lost": 100}}) for won in (100, 300)
    )
    assert {name: ahead[name] - even[name] for name in even if ahead[name] != even[name]} == {"expert": 191}


def test_changing_one_level_invalidates_only_its_calibration(monkeypatch):
    fingerprints = get_match_fingerprints()
    monkeypatch.setitem(skill.SKILL_LEVELS, "loa", (*skill.SKILL_LEVELS["loa"][:-1], skill.NodeLimitedLevel(7, 7)))
    assert list(dict(fingerprints.items() - get_match_fingerprints().items())) == [CalibrationMatch("loa", "20")]


def test_changing_search_param_invalidates_calibration_of_its_variants(monkeypatch):
    fingerprints = get_match_fingerprints()
    monkeypatch.setitem(LoaAdapter.search_params, "aspiration_window", 99)
    stale_matches = set(dict(fingerprints.items() - get_match_fingerprints().items()))
    assert stale_matches == {match for match in fingerprints if match.variant_key in ("loa", "scrambled")}


def test_calibration_prints_status_of_each_reference_match(run_tool, monkeypatch, tmp_path):
    matches = [("reversi", "medium", "random", 0.9, 1), ("reversi", "random", "medium", 0.9, 1)]
    monkeypatch.setattr(calibrate, "REFERENCE_MATCHES", [*matches, ("reversi", "hard", "grhino:2", 0.5, 1)])
    monkeypatch.setitem(players.PROGRAMS, "grhino", tmp_path / "missing")
    status, output = run_tool(calibrate, "--references", 2)
    assert (status, [line.split()[0] for line in output.splitlines()]) == (1, ["ok", "MISS", "skip"])
