"""Smoke tests of the scripts in tools/engine that have no test file of their own."""

import re
from multiprocessing.pool import ThreadPool

import pytest

from tests.support.helpers import only_compiled
from tools.engine import check_threads, check_variety, placement, tune

pytestmark = only_compiled


def test_cost_of_opening_variety_is_printed_in_elo(run_tool):
    _, output = run_tool(check_variety, "reversi", "hard", "--cost", 2)
    assert re.fullmatch(r"hard: -?\d+ Elo \(-?\d+ to -?\d+\)\n", output)


def test_spsa_prints_tuned_params(run_tool):
    _, output = run_tool(tune, "spsa", "futility_margin", "lmr_scale", "--pairs", 2, "--nodes", 200)
    assert re.fullmatch(r"futility_margin=\d+,lmr_scale=\d+\n", output)


def test_ablation_prints_score_of_each_trial_parameter_value(run_tool):
    _, output = run_tool(tune, "ablate", "futility_margin=70", "lmp_base=0/5", "--pairs", 2, "--nodes", 200)
    assert re.findall(r"(.*): -?[\d.]+% ± ", output) == ["futility_margin=70 against 65", "lmp_base=0 against 5"]


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["spsa", "no_such_param"], "'no_such_param'"),
        (["ablate", "no_such_param=1"], "'no_such_param=1'"),
        (["ablate", "lmp_base=many"], "'lmp_base=many'"),
        (["ablate", "lmp_base=1", "--pairs", "1"], "--pairs"),
    ],
)
def test_tune_error_names_invalid_argument(run_tool, capsys, args, expected):
    with pytest.raises(SystemExit):
        run_tool(tune, *args)
    assert expected in capsys.readouterr().err.splitlines()[-1]


def test_probcut_fit_prints_margins(run_tool, monkeypatch):
    monkeypatch.setattr(tune, "PROBCUT_DEPTHS", range(4, 7))
    _, output = run_tool(tune, "probcut", "--games", 2)
    assert re.fullmatch(r"probcut_margin=[1-9]\d+,probcut_slope=-?\d+,margin_growth=-?\d+", output.splitlines()[-1])


def test_thread_stress_tool_finds_no_incorrect_search_result(run_tool):
    assert re.match(r"[1-9]\d* searches, none wrong", run_tool(check_threads, "--seconds", 0.3)[1])


def test_auto_level_simulation_fails_with_zero_placement_games(run_tool, monkeypatch):
    # Worker processes would not inherit the patched constants.
    monkeypatch.setattr(placement, "Pool", ThreadPool)
    for name, value in (("EXPERIENCE_BY_STRENGTH", {12: "club"}), ("PLACEMENT_GAMES", 0)):
        monkeypatch.setattr(placement, name, value)
    status, output = run_tool(placement, "--runs", 1, "--scored-games", 0)
    assert status == 1
    assert output.splitlines() == [
        line
        for variant_key in ("loa", "reversi")
        for line in (
            f"ok   {variant_key}, as level 12, experience club: 1 of 1 placed",
            f"MISS {variant_key}, as level 12, experience not set: 0 of 1 placed",
        )
    ]


@pytest.mark.parametrize(("points", "expected"), [([1, 0], True), ([1, 1], False), ([0, 0.5], False)])
def test_placement_check_requires_an_even_score(points, expected):
    assert placement.check_placement("loa", 9, [(9, points)]) is expected
