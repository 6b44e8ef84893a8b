from itertools import pairwise

import pytest

from loa_tui.engine import move_selection
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.rules import BLACK, VARIANTS, Move
from loa_tui.rules.game import NAMED_LEVELS
from loa_tui.rules.levels import ALL_LEVELS, NUMBERED_LEVELS
from tests.support.helpers import build_history, build_random_history, play_engine_games


def choose_move(history, level, seed=1):
    return move_selection.choose_move(history, level, seed, SearchLimits(), seconds=0.01)


def is_winning_move(position, move):
    outcome = position.play_unchecked(move).get_outcome()
    return bool(outcome) and outcome.winner is position.turn


def can_win_in_one_move(position):
    return any(is_winning_move(position, move) for move in position.legal_moves())


def is_move_losing_within_one_ply(position, move):
    next_position = position.play_unchecked(move)
    return (
        next_position.get_outcome().winner is next_position.turn
        if next_position.get_outcome()
        else can_win_in_one_move(next_position)
    )


@pytest.fixture(scope="module")
def late_game_histories():
    games = (build_random_history("loa", seed) for seed in range(14))
    return [game.get_prefix(ply) for game in games for ply in range(len(game.moves) - 12, len(game.moves))]


@pytest.mark.parametrize("level", ALL_LEVELS)
def test_every_level_plays_immediately_winning_move(level, late_game_histories):
    winnable = [history for history in late_game_histories if can_win_in_one_move(history.position)]
    assert len(winnable) > 20
    for seed, history in enumerate(winnable):
        assert is_winning_move(history.position, choose_move(history, level, seed))


def test_medium_or_higher_level_avoids_immediate_loss(late_game_histories):
    threat_count = 0
    for seed, history in enumerate(late_game_histories):
        position = history.position
        safe_moves = [move for move in position.legal_moves() if not is_move_losing_within_one_ply(position, move)]
        if 0 < 2 * len(safe_moves) < len(position.legal_moves()):
            threat_count += 1
            for level in NAMED_LEVELS[1:]:
                assert choose_move(history, level, seed) in safe_moves, (level, position)
    assert threat_count > 5


@pytest.mark.parametrize("variant_key", ["loa", "reversi"])
@pytest.mark.parametrize("level", [*NAMED_LEVELS, "1", "7", "14"])
def test_different_engine_seeds_give_different_openings(variant_key, level):
    def play_opening(seed):
        history = build_history(variant_key)
        for _ in range(4):
            history = history.play(choose_move(history, level, seed))
        return history.moves

    assert len({play_opening(seed) for seed in range(6)}) >= 3


@pytest.mark.skipif(not COMPILED, reason="an interpreted Hard may stop short")
@pytest.mark.parametrize(("variant_key", "empty_count"), [("reversi", 12), ("rollover", 8)])
def test_hard_level_plays_endgame_perfectly(variant_key, empty_count):
    def compute_exact_score(history):
        return Engine(history.start, 256).solve_position(history, SearchLimits()).score

    for seed in range(10):
        position = build_random_history("reversi", seed, 60 - empty_count).position
        history = build_history(variant_key, position=f"{position}{' 2 2' * (variant_key == 'rollover')}")
        if not history.outcome:
            assert -compute_exact_score(history.play(choose_move(history, "hard", seed))) == compute_exact_score(
                history
            )


@pytest.mark.parametrize("level", ["1", "2", "4", "6", "7", "10"])
def test_weak_levels_beat_random_player_without_reversing_moves(level):
    for history in play_engine_games("loa", level, "random", 6):
        assert history.outcome.winner is BLACK
        assert history.count_moves_by(BLACK) <= 30
        black_moves = history.moves[::2]
        assert sum(
            Move(move.to_square, move.from_square) == previous_move for previous_move, move in pairwise(black_moves)
        ) <= (int(level) > 6)


def test_weaker_engine_levels_allow_more_immediate_losses(late_game_histories):
    threatened = [
        history
        for history in late_game_histories
        if not can_win_in_one_move(history.position)
        and 0
        < 2 * sum(not is_move_losing_within_one_ply(history.position, move) for move in history.legal_moves())
        < len(history.legal_moves())
    ]
    miss_counts = {
        level: sum(
            is_move_losing_within_one_ply(history.position, choose_move(history, level, seed))
            for history in threatened
            for seed in range(4)
        )
        for level in ("1", "4", "6", "9")
    }
    assert miss_counts["1"] > miss_counts["4"] > miss_counts["6"] == miss_counts["9"] == 0


@pytest.mark.parametrize("variant_key", VARIANTS)
def test_numbered_levels_are_deterministic(variant_key):
    history = build_random_history(variant_key, 1, 12)
    for level in NUMBERED_LEVELS[:16]:
        limits_pair = SearchLimits(), SearchLimits()
        assert len({move_selection.choose_move(history, level, 5, search_limits) for search_limits in limits_pair}) == 1
        assert limits_pair[0].nodes == limits_pair[1].nodes
        assert not (COMPILED and move_selection.is_search_truncated(level, limits_pair[0]))
