"""Reference results for the daily challenge: the scores of several engine levels, and the shortest known win."""

from datetime import date
from typing import NamedTuple

from loa_tui.engine import move_selection
from loa_tui.engine.engine import Engine
from loa_tui.engine.fixed_depth_levels import compute_daily_engine_reply
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.rules import BLACK, Game, GamePlayer, History, LoaError, Move, daily
from loa_tui.rules import levels as rules_levels
from loa_tui.rules.variants import LOA
from loa_tui.session.user_session import UserSession

# An attempt that exceeds this length is discarded.
_MAX_PLY_COUNT = 200
# Beam search: games kept per move, candidate moves per game, and nodes per candidate search.
_BEAM_WIDTH = 10 if COMPILED else 1
_BRANCHING_FACTOR = 4 if COMPILED else 1
_NODE_LIMIT = 3000 if COMPILED else 300
_HASH_KILOBYTES = 1024


def play_daily_at_level(day: date, level: str, cancellation: SearchLimits) -> History | None:
    """Let the engine at `level` play Black in the daily challenge for `day`, deterministically, and return the move
    history.

    Return None if `cancellation` is cancelled, a search times out, or the game exceeds `_MAX_PLY_COUNT` plies.
    """
    history = History.from_moves(LOA.create_position())
    while not history.outcome:
        search_limits = SearchLimits()
        move = move_selection.choose_move(history, level, daily.compute_seed(day), search_limits)
        if (
            cancellation.cancelled
            or move_selection.is_search_truncated(level, search_limits)
            or len(history.moves) > _MAX_PLY_COUNT
        ):
            return None
        history = _play_move_and_engine_reply(history, move, day)
    return history


def find_win_by_beam_search(day: date, cancellation: SearchLimits) -> History | None:
    """Return the move history of a short win in the daily challenge for `day`, found by beam search.

    The search relies on the daily challenge opponent's replies being deterministic. Return None if `cancellation` is
    cancelled or no win is found.
    """
    engine = Engine(LOA.create_position(), _HASH_KILOBYTES)

    def search_score_and_candidate_moves(history: History) -> tuple[int, History, list[Move]]:
        *_, lines = engine.iterate_multipv(history, SearchLimits(_NODE_LIMIT), _BRANCHING_FACTOR)
        return lines[0].score, history, [line.move for line in lines]

    beam = [search_score_and_candidate_moves(History.from_moves(LOA.create_position()))]
    while beam and len(beam[0][1].moves) < _MAX_PLY_COUNT:
        candidates = {}
        for _, history, moves in beam:
            for next_history in (_play_move_and_engine_reply(history, move, day) for move in moves):
                if cancellation.cancelled:
                    return None
                if next_history.outcome and next_history.outcome.winner is BLACK:
                    return next_history
                if not next_history.outcome and next_history.position not in candidates:
                    candidates[next_history.position] = search_score_and_candidate_moves(next_history)
        beam = sorted(candidates.values(), key=lambda entry: -entry[0])[:_BEAM_WIDTH]
    return None


def _play_move_and_engine_reply(history: History, move: Move, day: date) -> History:
    history = history.play(move)
    return history if history.outcome else history.play(compute_daily_engine_reply(history, day))


BENCHMARK_LEVELS = ("3", "6", "9", "12", "15")
"""The engine levels that play each daily challenge."""
_MAX_CACHED_DAYS = 16
_benchmark_game_cache: dict[tuple[date, str], Game | None] = {}


class BenchmarkScore(NamedTuple):
    """The `score` of the engine at `level` when the engine plays the human's side of a daily challenge game.

    Benchmark scores are not included in the leaderboard.
    """

    level: str
    score: int


def list_benchmark_scores(user: UserSession, day: date, cancellation: SearchLimits) -> list[BenchmarkScore]:
    """Return the score of each engine level in `BENCHMARK_LEVELS` in the daily challenge game for `day`, highest first.

    `cancellation` stops the searches. This function is thread-safe. Raise `LoaError` if `day` is in the future.
    """
    daily.check_day_not_in_future(day)
    games = {
        level: _get_or_compute_benchmark_game(user, day, level, cancellation) for level in reversed(BENCHMARK_LEVELS)
    }
    scores = (BenchmarkScore(level, game.score.points) for level, game in games.items() if game and game.score)
    return sorted(scores, key=lambda benchmark: -benchmark.score)


def get_shortest_win_access_error(user: UserSession, day: date) -> str:
    """Return the reason that `user` may not see the shortest known win in the daily challenge for `day`, or "" if
    `user` may.

    The winning game reveals the engine's replies, so it is hidden from anyone who could copy its moves in a ranked
    attempt.
    """
    if user.fair_play.is_daily_date_restricted(day):
        return "the best known win opens once your ranked attempt is over"
    # Otherwise a member could view it by connecting as a guest.
    if daily.is_day_open_for_ranking(day) and (user.player.is_guest or user.store_error):
        return "the best known win is for those who have had a ranked attempt, until that day can no longer rank"
    return ""


def find_best_ranked_game(user: UserSession, day: date) -> Game | None:
    """Return the best game on the leaderboard of the daily challenge for `day`, or None if there is no such game.

    Raise `LoaError` if `day` is in the future, or if `user` may not yet see that day's winning games.
    """
    daily.check_day_not_in_future(day)
    if denial_reason := get_shortest_win_access_error(user, day):
        raise LoaError(denial_reason)
    best_game = user.store.games.find_best_ranked_attempt(day)
    return best_game.game if best_game else None


def compute_shortest_known_win(
    user: UserSession, day: date, ranked_game: Game | None, cancellation: SearchLimits
) -> Game:
    """Return the shortest win in the daily challenge for `day` among `ranked_game`, the games of the engine levels in
    `BENCHMARK_LEVELS`, and the result of a beam search.

    `ranked_game` is the best human attempt, or None. `cancellation` stops the searches. This function is safe to call
    from any thread. Raise `LoaError` if no win is known.
    """
    games = [
        ranked_game,
        *(_get_or_compute_benchmark_game(user, day, level, cancellation) for level in (*BENCHMARK_LEVELS, "expert")),
    ]
    wins = [game for game in games if game and game.outcome and game.outcome.winner is BLACK]
    if not wins:
        raise LoaError(f"no win is known for {day}")
    return min(wins, key=lambda game: game.history.count_moves_by(BLACK))


def _get_or_compute_benchmark_game(user: UserSession, day: date, level: str, cancellation: SearchLimits) -> Game | None:
    """Return the game that the engine at `level` plays in the daily challenge for `day`, and cache the result.

    If `level` is "expert", the game comes from `find_win_by_beam_search`. Return None if the search is cancelled or
    produces no finished game.
    """
    if (day, level) not in _benchmark_game_cache:
        with user.backend.acquire_search_slot(cancellation):
            history = (
                find_win_by_beam_search(day, cancellation)
                if level == "expert"
                else play_daily_at_level(day, level, cancellation)
            )
        if cancellation.cancelled:
            return None
        if len(_benchmark_game_cache) > _MAX_CACHED_DAYS * len(BENCHMARK_LEVELS):
            _benchmark_game_cache.clear()
        _benchmark_game_cache[day, level] = _build_benchmark_game(day, level, history) if history else None
    return _benchmark_game_cache.get((day, level))


def _build_benchmark_game(day: date, level: str, history: History) -> Game:
    players = (
        GamePlayer("a search" if level == "expert" else rules_levels.format_level_title(level)),
        GamePlayer(rules_levels.format_level_title(daily.LEVEL), daily.LEVEL),
    )
    return Game(LOA, history, players, daily=day, played_on=str(day))
