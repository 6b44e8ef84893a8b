import json
from datetime import date

import pytest

from loa_tui.engine.fixed_depth_levels import check_daily_game_valid
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game import daily_attempts, saved_games
from loa_tui.profile import daily_benchmarks
from loa_tui.rules import BLACK, LoaError
from loa_tui.session.user_session import UserSession
from tests.support.helpers import play_moves, run_cli

DAY = date(2026, 3, 14)


def compute_shortest_known_win(user, day=DAY):
    return daily_benchmarks.compute_shortest_known_win(
        user, day, daily_benchmarks.find_best_ranked_game(user, day), SearchLimits()
    )


def test_benchmark_games_of_daily_challenge_are_deterministic(user, set_daily_clock):
    scores = daily_benchmarks.list_benchmark_scores(user, DAY, SearchLimits())
    assert {benchmark.level for benchmark in scores} == set(daily_benchmarks.BENCHMARK_LEVELS)
    assert dict(scores)["15"] > 100 > dict(scores)["3"]
    assert daily_benchmarks.play_daily_at_level(DAY, "9", SearchLimits()) == daily_benchmarks.play_daily_at_level(
        DAY, "9", SearchLimits()
    )
    assert not saved_games.list_recent_games(user, 1)
    assert not user.store.results.get_leaderboard(DAY)


def test_shortest_win_is_hidden_until_ranked_attempt_ends(user, set_daily_clock):
    session = daily_attempts.open_daily_attempt(user)
    guest = UserSession(user.store, user.store.players.add_guest())
    for _ in range(2):
        for requester in (user, guest):
            with pytest.raises(LoaError, match="ranked attempt"):
                compute_shortest_known_win(requester)
        set_daily_clock("2026-03-15T12:00")
    play_moves(session, "b1b3")
    session.resign()
    game = compute_shortest_known_win(user)
    check_daily_game_valid(game)
    assert game.outcome.winner is BLACK
    assert game.score.points >= max(
        benchmark.score for benchmark in daily_benchmarks.list_benchmark_scores(user, DAY, SearchLimits())
    )
    with pytest.raises(LoaError, match="future"):
        compute_shortest_known_win(user, date(2026, 3, 16))


def test_shortest_win_prefers_human_game_of_equal_length(user, set_daily_clock):
    history = daily_benchmarks.find_win_by_beam_search(DAY, SearchLimits())
    play_moves(daily_attempts.open_daily_attempt(user), " ".join(map(str, history.moves[::2])))
    assert compute_shortest_known_win(user).get_player_name(BLACK) == "ann"


def test_scores_command_omits_engine_benchmarks():
    output = run_cli("daily", text="best\nb1b3\nresign\nscores\nbest\n")[1]
    assert output.index("opens once your ranked attempt is over") < output.index("Computers, which are not ranked")
    assert "The best known win on" in output
    assert [row["name"] for row in json.loads(run_cli("scores", "--json")[1])] == ["ann"]
    assert "evel" not in run_cli("scores")[1]
