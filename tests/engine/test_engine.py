"""Tests of MultiPV (searching several best lines), parallel search and the endgame solver's intermediate results."""

import re
import threading
from dataclasses import replace

import pytest

from loa_tui.engine import endgame, threads
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.constants import DISC, WIN
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import VARIANTS, History
from loa_tui.rules.symmetry import compute_symmetric_moves
from loa_tui.server.backend import ServerBackend
from loa_tui.session.backend import Backend
from tests.engine.test_kernel import only_compiled, solve_by_minimax
from tests.protocols.test_ugi import send_commands
from tests.support.helpers import CONNECT_IN_ONE, build_history, build_random_history


def build_random_endgame_history(variant_key, seed, empty_count):
    full_game = build_random_history(variant_key, seed)
    candidates = (
        position
        for position in full_game.positions[:-1]
        if 64 - (position.black | position.white).bit_count() == empty_count
    )
    return History.from_moves(next(candidates))


@pytest.mark.parametrize("variant_key", VARIANTS)
@pytest.mark.parametrize("line_count", [3, 1000])
def test_multipv_returns_sorted_distinct_lines(variant_key, line_count):
    history = build_random_history(variant_key, 2, 12)
    iterations = list(Engine(history.start, 256).iterate_multipv(history, SearchLimits(), line_count, depth=4))
    assert [lines[0].depth for lines in iterations] == [1, 2, 3, 4]
    for lines in iterations:
        assert len({line.move for line in lines}) == len(lines) == min(line_count, len(history.legal_moves()))
        assert [line.score for line in lines] == sorted((line.score for line in lines), reverse=True)
        for line in lines:
            History.from_moves(history.position, map(str, line.line))


@pytest.mark.parametrize(
    ("variant_key", "moves", "expected_count"),
    [("loa", "", 3), ("loa", "b1b3 a2c2 g1g3 h2f2", 3), ("scrambled", "", 3), ("reversi", "", 1)],
)
def test_multipv_lines_are_not_symmetric_copies(variant_key, moves, expected_count):
    history = build_history(variant_key, moves)
    for lines in Engine(history.start, 256).iterate_multipv(history, SearchLimits(), 3, depth=3):
        move_classes = {min(compute_symmetric_moves(history.position, line.move)) for line in lines}
        assert len(lines) == len(move_classes) == expected_count


@pytest.mark.parametrize("variant_key", VARIANTS)
def test_multipv_of_every_move_scores_symmetric_moves_equally(variant_key):
    history = build_history(variant_key)
    *_, lines = Engine(history.start, 256).iterate_multipv(history, SearchLimits(), 1000, depth=2)
    scores = {line.move: line.score for line in lines}
    for move in history.legal_moves():
        assert {scores[image] for image in compute_symmetric_moves(history.position, move)} == {scores[move]}


@pytest.mark.parametrize("line_count", [1, 2])
@pytest.mark.parametrize(("empty_count", "nodes"), [(40, 300), (7, None)])
def test_multipv_omits_excluded_moves(empty_count, nodes, line_count):
    history = build_random_endgame_history("reversi", 4, empty_count)
    best_move = Engine(history.start, 256).search_position(history, SearchLimits(nodes)).move
    iterations = list(
        Engine(history.start, 256).iterate_multipv(history, SearchLimits(nodes), line_count, excluded_moves={best_move})
    )
    assert len(iterations[-1]) == line_count
    assert best_move not in {line.move for lines in iterations for line in lines}


def test_multipv_scores_match_separate_searches_of_each_move():
    history = build_random_history("reversi", 2, 20)
    unpruned = {"futility_margin": 0, "probcut_margin": 0, "lmr_scale": 0, "correction_weight": 0}
    *_, lines = Engine(history.start, 256, unpruned).iterate_multipv(history, SearchLimits(), 1000, depth=3)
    for line in lines:
        *_, reference = Engine(history.start, 256, unpruned).iterate_search(
            history.play(line.move), SearchLimits(), depth=2
        )
        assert line.score == -reference.score


def test_only_winning_moves_get_win_scores():
    history = build_history("loa", position=CONNECT_IN_ONE)
    *_, lines = Engine(history.start, 256).iterate_multipv(history, SearchLimits(), 1000, depth=2)
    outcomes = {move: history.play(move).outcome for move in history.legal_moves()}
    winning = {move for move, outcome in outcomes.items() if outcome and outcome.winner is history.position.turn}
    assert {line.move for line in lines if line.score == WIN - 1} == winning != set()


@pytest.mark.parametrize("nodes", [1, 150, 900])
def test_multipv_returns_every_move_under_low_node_limit(nodes):
    history = build_history("loa")
    *_, lines = Engine(history.start, 256).iterate_multipv(history, SearchLimits(nodes=nodes), 1000)
    assert sorted(line.move for line in lines) == sorted(history.legal_moves())


@pytest.mark.parametrize(("variant_key", "empty_count"), [("reversi", 8), ("rollover", 6)])
def test_multipv_scores_are_exact_in_endgame(variant_key, empty_count):
    history = build_random_endgame_history(variant_key, 4, empty_count)
    *_, lines = Engine(history.start, 256).iterate_multipv(history, SearchLimits(), 1000)
    assert all(line.exact for line in lines)
    assert {line.move: line.score for line in lines} == {
        move: -DISC * solve_by_minimax(history.position.play_unchecked(move)) for move in history.legal_moves()
    }


@pytest.mark.parametrize("go", ["depth 3", "solve"])
def test_ugi_info_lines_include_multipv_index(go):
    position = f"position fen {build_random_endgame_history('reversi', 4, 9).position}"
    *_, first, second, best = send_commands(
        "setoption name multipv value 2", position, f"go {go}", variant_key="reversi"
    )
    (first_index, high, move), (second_index, low, second_move) = (
        re.fullmatch(r"info depth \d+ multipv (\d) score \w+ (-?\d+) nodes \d+ time \d+ pv (\w+).*", line).groups()
        for line in (first, second)
    )
    assert (first_index, second_index, best) == ("1", "2", f"bestmove {move}")
    assert int(high) >= int(low)
    assert move != second_move


@pytest.mark.parametrize("variant_key", ["loa", "reversi"])
def test_single_threaded_search_is_deterministic(variant_key):
    history = build_random_history(variant_key, 1, 10)
    assert len({Engine(history.start, 256).search_position(history, SearchLimits(nodes=3000)) for _ in range(3)}) == 1


@only_compiled
@pytest.mark.parametrize("variant_key", VARIANTS)
def test_parallel_search_with_small_hash_table_returns_legal_lines(variant_key):
    thread_count, full_game = threading.active_count(), build_random_history(variant_key, 6, 56)
    engine = Engine(full_game.start, 1, threads=4)
    for history in map(full_game.get_prefix, range(0, len(full_game.moves), 4)):
        for lines in engine.iterate_multipv(history, SearchLimits(nodes=4000), 1 + len(history.moves) % 3):
            for line in lines:
                History.from_moves(history.position, map(str, line.line))
    assert threading.active_count() == thread_count


@only_compiled
@pytest.mark.parametrize("kilobytes", [1, 1024])
@pytest.mark.parametrize(("variant_key", "empty_count", "magic"), [("reversi", 16, (0, 0)), ("rollover", 11, (1, 1))])
def test_parallel_solver_returns_same_score_as_single_threaded_solver(variant_key, empty_count, magic, kilobytes):
    for seed in range(6):
        history = History.from_moves(
            replace(build_random_endgame_history(variant_key, seed, empty_count).position, magic_disc_counts=magic)
        )
        reference = Engine(history.start, 1024)
        solved = Engine(history.start, kilobytes, threads=3).solve_position(history, SearchLimits())
        assert solved.score == reference.solve_position(history, SearchLimits()).score
        assert solved.score == -reference.solve_position(history.play(solved.move), SearchLimits()).score


def test_closing_search_iterator_joins_helper_threads():
    thread_count, history = threading.active_count(), build_history("loa")
    iterations = Engine(history.start, 256, threads=3).iterate_search(history, SearchLimits())
    next(iterations)
    assert threading.active_count() == thread_count + 2
    iterations.close()
    assert threading.active_count() == thread_count


@only_compiled
def test_only_last_endgame_solver_result_is_marked_exact():
    for seed in range(8):
        history = build_random_endgame_history("reversi", seed, 16)
        *estimates, last = Engine(history.start, 1024).iterate_search(history, SearchLimits())
        assert last.exact
        assert not any(estimate.exact for estimate in estimates)
        assert [estimate.depth for estimate in estimates[-len(endgame.SELECTIVE) - 1 :]] == [16] * (
            len(endgame.SELECTIVE) + 1
        )
        unstaged = Engine(history.start, 1024)
        unstaged._prepare_search(history, SearchLimits(), None)
        [expected] = endgame.run_solver_stages(unstaged._searches, [endgame.EXACT], SearchLimits())
        assert last.score == expected.disc_difference * DISC
        # The win/draw/loss stage has already proved the sign.
        assert (estimates[-1].score > 0, estimates[-1].score < 0) == (last.score > 0, last.score < 0)


@pytest.mark.parametrize(("core_count", "expected"), [(1, 1), (2, 1), (8, 7)])
def test_local_search_leaves_one_core_free(monkeypatch, core_count, expected):
    monkeypatch.setattr(threads, "get_max_thread_count", lambda: core_count)
    assert threads.get_search_thread_count() == expected


def test_server_search_uses_one_thread():
    assert (Backend.search_thread_count, vars(ServerBackend)["search_thread_count"]) == (
        threads.get_search_thread_count(),
        1,
    )


def test_pv_ends_at_threefold_repetition():
    history = build_history("loa", "b1b3 a2c2 b3b1 c2a2 b1b3 a2c2 b3b1")
    engine = Engine(history.start, 256)
    # This stores a table move for the position that is about to occur a third time.
    engine.search_position(history.get_prefix(0), SearchLimits(nodes=500))
    *_, lines = engine.iterate_multipv(history, SearchLimits(), 1000, depth=3)
    drawn = [line for line in lines if history.play(line.move).outcome]
    assert [len(line.line) for line in drawn] == [1]
