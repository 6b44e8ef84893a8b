"""Tests of the kernel against `rules`, and of the compiled build against the interpreted one."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from loa_tui.engine import analyzer
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel import constants, solver
from loa_tui.engine.kernel.limits import COMPILED, HAS_AVX2, SearchLimits
from loa_tui.engine.kernel.loa import ConnectivityCache
from loa_tui.engine.kernel.loa_connection import ConnectionFeatures
from loa_tui.rules import VARIANTS, History
from tests.rules.test_rules import PERFT
from tests.support.helpers import (
    build_history,
    build_random_history,
    get_public_data_path,
    load_variant_test_cases,
    only_compiled,
    run_cli,
)


@pytest.mark.parametrize("variant_key", VARIANTS)
def test_perft_matches_rules(variant_key):
    start = VARIANTS[variant_key].create_position()
    expected = [leaves for leaves in PERFT[variant_key] if COMPILED or leaves < 100_000]
    assert [
        get_adapter(start).build_board(start).run_perft(depth + 1, SearchLimits()) for depth in range(len(expected))
    ] == expected


def list_sample_positions(variant_key):
    random_games = (
        build_random_history(variant_key, seed, mover_wins=variant_key == "scrambled" and seed % 2).positions
        for seed in range(12)
    )
    case_positions = (
        []
        if variant_key == "scrambled"
        else [VARIANTS[variant_key].create_position(case["position"]) for case in load_variant_test_cases(variant_key)]
    )
    return [*case_positions, *(position for positions in random_games for position in positions[-1::-3])]


@pytest.mark.parametrize("variant_key", VARIANTS)
def test_move_generation_matches_rules(variant_key):
    for position in list_sample_positions(variant_key):
        adapter, moves = get_adapter(position), position.legal_moves()
        assert sorted(map(adapter.decode_move, adapter.build_board(position).list_legal_moves())) == sorted(moves), (
            position
        )
        for move in moves[::3]:
            board = adapter.build_board(position)
            board.advance_root(adapter.encode_move(move))
            assert board.get_root_key() == adapter.build_board(position.play_unchecked(move)).get_root_key(), (
                position,
                move,
            )


@pytest.mark.parametrize("mover_wins", [False, True])
def test_detection_of_immediate_wins_matches_rules(mover_wins):
    win_count = 0
    for position in list_sample_positions("loa"):
        position = replace(position, mover_wins=mover_wins)
        if not position.get_outcome():
            outcomes = (position.play_unchecked(move).get_outcome() for move in position.legal_moves())
            expected = any(outcome and outcome.winner is position.turn for outcome in outcomes)
            assert (analyzer.find_win_distance(position, 1, SearchLimits()) == 1) == expected, position
            win_count += expected
    assert win_count > 10


@only_compiled
def test_connection_features_match_across_builds(interpreted_package_directory):
    pairs = [(position.black, position.white) for position in list_sample_positions("loa")[::8]]
    script = (
        "from loa_tui.engine.kernel.loa_connection import ConnectionFeatures, ConnectivityCache\n"
        f"print([ConnectionFeatures(ConnectivityCache()).list_features(*pair) for pair in {pairs}])"
    )
    result = subprocess.run(
        [sys.executable], input=script, cwd=interpreted_package_directory, capture_output=True, text=True, check=True
    )
    assert result.stdout.strip() == str(
        [ConnectionFeatures(ConnectivityCache()).list_features(*pair) for pair in pairs]
    )


@cache
def solve_by_minimax(position):
    if outcome := position.get_outcome():
        return 2 * position.compute_score(position.turn, outcome, 0).points - 64
    return max(-solve_by_minimax(position.play_unchecked(move)) for move in position.legal_moves())


@pytest.mark.parametrize(
    ("variant_key", "empty_count", "magic"), [("reversi", 8, (0, 0)), ("rollover", 5, (2, 2)), ("rollover", 7, (1, 0))]
)
def test_solver_matches_minimax(variant_key, empty_count, magic):
    for seed in range(12):
        endgames = [
            candidate
            for candidate in build_random_history(variant_key, seed).positions[:-1]
            if 64 - (candidate.black | candidate.white).bit_count() <= empty_count
        ]
        for position in (replace(candidate, magic_disc_counts=magic) for candidate in endgames):
            solved = Engine(position, 256).solve_position(History.from_moves(position), SearchLimits())
            assert solved.score == 100 * solve_by_minimax(position), position
            assert -solve_by_minimax(position.play(solved.move)) == solve_by_minimax(position), position


@only_compiled
def test_solver_matches_scores_of_ffo_endgame_suite():
    lines = get_public_data_path("fforum-1-19.obf").read_text().splitlines()
    script = "".join(f"position fen {line.split(';')[0]}\ngo solve\n" for line in lines)
    output = run_cli("engine", "--game", "reversi", text=script)[1]
    results = re.findall(r"score discs (-?\d+) nodes \d+.*\nbestmove (\w+)", output)
    assert len(results) == 19
    for line, (score, move) in zip(lines, results, strict=True):
        assert int(score) == int(line.split(";")[1].split(":")[1])
        assert f"{move.upper()}:{int(score):+d}" in line


@pytest.mark.parametrize(
    ("variant_key", "plies", "go"),
    [
        ("loa", 14, "depth 5"),
        ("scrambled", 30, "nodes 400"),
        ("reversi", 20, "depth 6"),
        ("rollover", 9, "nodes 2500"),
        ("reversi", 47, "solve"),
        ("rollover", 50, "solve"),
    ],
)
def test_compiled_search_matches_interpreted_search(variant_key, plies, go, interpreted_package_directory):
    if not COMPILED:
        assert not os.environ.get("LOA_REQUIRE_COMPILED"), "the kernel was not compiled, and this run needs it to be"
        pytest.skip("nothing is compiled, so there is no second build to compare")
    script = (
        f"position startpos moves {' '.join(map(str, build_random_history(variant_key, 3, plies).moves))}\ngo {go}\n"
    )
    compiled_output, interpreted_output = (
        re.sub(r"time \d+", "", run_cli("engine", "--game", variant_key, text=script, cwd=cwd)[1])
        for cwd in (None, interpreted_package_directory)
    )
    assert "nodes" in compiled_output
    assert compiled_output == interpreted_output


@only_compiled
@pytest.mark.parametrize(
    ("variant_key", "position", "go", "nodes"),
    [
        ("loa", "startpos moves b1b3 h2f2 c1c3", "depth 9", 10_123),
        ("scrambled", "startpos", "depth 8", 5_527),
        ("reversi", "startpos moves f5 d6 c3 d3 c4", "depth 12", 4_122),
        ("rollover", "startpos moves f5 d6 c3", "depth 9", 998),
        ("reversi", "fen -XXXXX---OOOOX--XOOXOOOO-OXOOOO-OOXOOX--OOX-OOOOOXXXXXX-X----XXX X", "solve", 9_312),
    ],
)
def test_search_node_count_matches_recorded_value(variant_key, position, go, nodes):
    """Detect any change to the search, by comparing its node count in a fixed position with the recorded `nodes`.

    Update `nodes` only after an engine match shows that the changed engine is no weaker.
    """
    output = run_cli("engine", "--game", variant_key, text=f"position {position}\ngo {go}\n")[1]
    assert int(re.findall(r"nodes (\d+)", output)[-1]) == nodes


@pytest.mark.skipif(not HAS_AVX2, reason="only the baseline build can run")
def test_avx2_solver_matches_baseline_solver(tmp_path):
    assert Path(solver.__file__).parent.name == "avx2"
    shutil.copytree(Path(constants.__file__).parents[2], tmp_path / "loa_tui", ignore=shutil.ignore_patterns("avx2"))
    script = f"position fen {build_random_history('reversi', 3, 42).position}\ngo solve\n"
    avx2_output, baseline_output = (
        re.sub(r"time \d+", "", run_cli("engine", "--game", "reversi", text=script, cwd=cwd)[1])
        for cwd in (None, tmp_path)
    )
    assert "score discs" in avx2_output
    assert avx2_output == baseline_output


def test_version_reports_build_type(interpreted_package_directory):
    assert "interpreted" in run_cli("--version", cwd=interpreted_package_directory)[1]
    assert ("compiled" if COMPILED else "interpreted") in run_cli("--version")[1]


def test_pxd_constants_match_python():
    pxd_constants = dict(re.findall(r"(\w+) = (-?\d+)", Path(constants.__file__).with_suffix(".pxd").read_text()))
    assert pxd_constants == {name: str(value) for name, value in vars(constants).items() if name.isupper()}


def test_simd_macros_match_constants():
    macros = re.findall(r"#define LOA_(\w+) (\d+)\n", Path(constants.__file__).with_name("simd.pxd").read_text())
    assert len(macros) == 4
    assert dict(macros) == {name: str(vars(constants)[name]) for name, _ in macros}


@only_compiled
def test_clipped_activations_match_across_builds(interpreted_package_directory):
    script = (
        "from array import array\n"
        "from loa_tui.engine import adapters, weights\n"
        "arrays = dict(weights.load_bundled_weights('loa'))\n"
        "arrays['output'] = memoryview(array('h', [1] * len(arrays['output'])))\n"
        "for weight in (20, 200, 300):\n"
        "    arrays['feature_rows'] = memoryview(array('h', [weight]) * len(arrays['feature_rows']))\n"
        "    print(adapters.ADAPTERS['loa'].build_evaluation(arrays).evaluate_root(0x7E0000000000007E, 0x81818100, 0))"
    )
    compiled_scores, interpreted_scores = (
        subprocess.run(
            [sys.executable], input=script, cwd=cwd, capture_output=True, text=True, check=True
        ).stdout.split()
        for cwd in (None, interpreted_package_directory)
    )
    assert compiled_scores == interpreted_scores
    assert compiled_scores[0] != compiled_scores[1] == compiled_scores[2]


@pytest.mark.parametrize("variant_key", ["loa", "rollover"])
def test_reused_engine_gives_same_score_as_new_engine(variant_key):
    def compute_search_score(engine, history):
        return next(engine.iterate_search(history, SearchLimits(), depth=1)).score

    full_game = build_random_history(variant_key, 5, 40)
    # Disable the correction history, which depends on earlier searches by design.
    reused_engine, *fresh_engines = (Engine(full_game.start, 64, {"correction_weight": 0}) for _ in range(6))
    for ply in (30, 2, 17, 39, 8):
        assert compute_search_score(reused_engine, full_game.get_prefix(ply)) == compute_search_score(
            fresh_engines.pop(), full_game.get_prefix(ply)
        )


@only_compiled
def test_prover_confirms_wins_reported_by_search():
    win_count = 0
    for seed in range(25):
        full_game = build_random_history("loa", seed)
        for history in map(full_game.get_prefix, range(max(len(full_game.moves) - 30, 0), len(full_game.moves), 3)):
            analysis = Engine(full_game.start, 256).search_position(history, SearchLimits(nodes=4000))
            if analysis.exact and analysis.score >= constants.WIN - 7:
                win_count += 1
                assert analyzer.is_forced_win(
                    history.position, analysis.move, (constants.WIN - analysis.score + 1) // 2, SearchLimits()
                )
    assert win_count > 30


def test_cancelled_search_returns_legal_move():
    history, search_limits = build_history("loa"), SearchLimits()
    search_limits.cancel()
    assert Engine(history.start, 64).search_position(history, search_limits).move in history.legal_moves()


@pytest.mark.parametrize("variant_key", VARIANTS)
def test_eval_cache_size_does_not_affect_scores(variant_key):
    unpruned = dict.fromkeys(
        ("futility_margin", "probcut_margin", "lmr_scale", "correction_weight", "lmp_base", "threat_extension"), 0
    )
    history = build_random_history(variant_key, 5, 14)
    tiny, large = (
        list(Engine(history.start, size, unpruned).iterate_search(history, SearchLimits(), 3)) for size in (1, 4096)
    )
    assert [analysis.score for analysis in tiny] == [analysis.score for analysis in large]
