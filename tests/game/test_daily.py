import json
from dataclasses import replace
from datetime import date, timedelta

import pytest

from loa_tui.analysis import loading, review
from loa_tui.engine.fixed_depth_levels import compute_daily_engine_reply
from loa_tui.game import daily_attempts, messages, saved_games
from loa_tui.learning import coach
from loa_tui.rules import BLACK, History, LoaError, Outcome, Termination
from loa_tui.rules.variants import LOA
from loa_tui.session.user_session import UserSession
from tests.support.helpers import (
    TEST_DATA_DIRECTORY,
    build_history,
    get_alphabetically_first_move,
    play_moves,
    play_until_game_over,
    run_cli,
)

GOLDEN = json.loads((TEST_DATA_DIRECTORY / "golden_dailies.json").read_text())
DAY = date(2026, 3, 14)


@pytest.mark.parametrize("day", GOLDEN)
def test_daily_engine_replies_match_golden_games(day):
    history = build_history("loa", GOLDEN[day])
    assert history.outcome
    for ply in range(1, len(history.moves), 2):
        assert compute_daily_engine_reply(history.get_prefix(ply), date.fromisoformat(day)) == history.moves[ply]


@pytest.mark.parametrize(
    ("day", "compiled", "env"),
    [
        (day, number % 2, {"PYTHONHASHSEED": str(number), "TZ": zone})
        for number, (day, zone) in enumerate(
            zip(GOLDEN, ("UTC", "Pacific/Kiritimati", "America/Adak", "Asia/Kathmandu"), strict=False)
        )
    ],
)
def test_daily_replies_are_independent_of_environment(day, compiled, env, interpreted_package_directory):
    moves = GOLDEN[day].split()
    commands = (f"position startpos moves {' '.join(moves[:ply])}\ngo\n" for ply in range(1, len(moves), 2))
    output = run_cli(
        "engine",
        text=f"setoption name daily value {day}\n{''.join(commands)}",
        cwd=None if compiled else interpreted_package_directory,
        **env,
    )[1]
    assert output.split()[1::2] == moves[1::2]


def test_daily_replies_are_unchanged_after_resume():
    day, moves = next(iter(GOLDEN.items()))
    player_moves = moves.split()[::2]
    for move_batch in (player_moves[:5], player_moves[5:]):
        assert run_cli("daily", "--date", day, text="\n".join(move_batch))[0] == 0
    [game] = json.loads(run_cli("games", "--json")[1])
    assert game["moves"] == moves.split()


def test_different_dates_produce_distinct_daily_games():
    def play_opening(day):
        history = build_history("loa")
        while len(history.moves) < 16 and not history.outcome:
            history = history.play(
                get_alphabetically_first_move(history)
                if history.position.turn is BLACK
                else compute_daily_engine_reply(history, day)
            )
        return history.moves

    assert len({play_opening(DAY + timedelta(days)) for days in range(30)}) >= 20


def test_only_first_daily_attempt_is_ranked(user, set_daily_clock):
    first = daily_attempts.open_daily_attempt(user)
    play_moves(first, "b1b3")
    assert first.stored_game.ranked
    assert daily_attempts.open_daily_attempt(user).stored_game.id == first.stored_game.id
    play_until_game_over(first)
    second = play_until_game_over(daily_attempts.open_daily_attempt(user))
    assert not second.stored_game.ranked
    assert not daily_attempts.open_daily_attempt(user, DAY - timedelta(1)).stored_game.ranked
    assert [(row.rank, row.name, row.score) for row in user.store.results.get_leaderboard(DAY)] == [
        (1, "ann", first.game.score.points)
    ]
    with pytest.raises(LoaError, match="in the future"):
        daily_attempts.open_daily_attempt(user, DAY + timedelta(1))


def test_ranked_daily_game_rejects_assistance_or_restart(user, set_daily_clock):
    session = daily_attempts.open_daily_attempt(user)
    play_moves(session, "b1b3")
    for forbidden_call in (
        session.undo_move,
        session.record_hint_use,
        session.offer_draw,
        lambda: loading.load_games_for_review(user, None),
        lambda: review.Review(user, session.game),
        lambda: user.store.games.delete_game(session.stored_game.id, user.player.id),
        lambda: user.store.games.save_game(
            session.stored_game, replace(session.game, history=session.history.get_prefix(0))
        ),
        lambda: user.store.games.add_game(replace(session.game, history=session.history.get_prefix(0)), ranked=True),
    ):
        with pytest.raises(LoaError):
            forbidden_call()
    assert daily_attempts.open_daily_attempt(user).game == session.game


def test_daily_game_shows_threat_warnings_only_in_practice_mode(user, set_daily_clock):
    user.update_settings(warn=True)

    def collect_threat_warnings(session):
        warnings = []
        while not session.game.outcome:
            warnings.append(coach.format_threat_warning(session))
            play_moves(session, str(get_alphabetically_first_move(session.history)))
        return session.history, list(filter(None, warnings))

    (ranked, ranked_warnings), (practice, practice_warnings) = (
        collect_threat_warnings(daily_attempts.open_daily_attempt(user)),
        collect_threat_warnings(daily_attempts.open_daily_attempt(user)),
    )
    assert ranked == practice
    assert practice_warnings
    assert not ranked_warnings


@pytest.mark.parametrize(
    ("end_time", "is_ranked"), [("2026-03-15T00:01", True), ("2026-03-15T23:59", True), ("2026-03-16T00:00", False)]
)
def test_daily_attempt_is_ranked_under_its_start_date(user, set_daily_clock, end_time, is_ranked):
    set_daily_clock("2026-03-14T23:59")
    play_moves(daily_attempts.open_daily_attempt(user), "b1b3")
    set_daily_clock(end_time)
    session = play_until_game_over(saved_games.resume_game(user))
    assert session.game.daily == DAY
    assert len(user.store.results.get_leaderboard(DAY)) == is_ranked
    assert not user.store.results.get_leaderboard(DAY + timedelta(1))


def test_store_rejects_forged_ranked_daily_game(user, set_daily_clock):
    session = daily_attempts.open_daily_attempt(user)
    repository, game = user.store.games, session.game
    history = build_history("loa", "b1b3")
    wrong_reply = next(move for move in history.legal_moves() if move != compute_daily_engine_reply(history, DAY))
    with pytest.raises(LoaError, match="the computer plays"):
        repository.save_game(session.stored_game, replace(game, history=history.play(wrong_reply)))
    with pytest.raises(LoaError, match="never resigns"):
        repository.save_game(session.stored_game, replace(game, declared_outcome=Outcome(BLACK, Termination.RESIGNED)))
    won_position = LOA.create_position("l6l/8/8/3LL3/2L5/3L4/6l1/l7 b")
    with pytest.raises(LoaError, match="don't lead to this position"):
        repository.save_game(
            session.stored_game, replace(game, history=History((history.start, won_position), history.moves))
        )
    assert not user.store.results.get_leaderboard(DAY)


def test_equal_scores_share_a_rank(user, set_daily_clock):
    for name, moves in (("bob", ""), ("cy", "d1d3")):
        session = daily_attempts.open_daily_attempt(
            UserSession(user.store, user.store.players.register_player(name, name))
        )
        play_moves(session, moves)
        session.resign()
    play_until_game_over(daily_attempts.open_daily_attempt(user))
    rows = [row[:3] for row in user.store.results.get_leaderboard(DAY)]
    assert rows == [(1, "ann", 12), (2, "bob", 0), (2, "cy", 0)]


def test_daily_streak_ends_after_missed_day(user, set_daily_clock):
    for day in (10, 12, 13):
        set_daily_clock(f"2026-03-{day}T08:00")
        daily_attempts.open_daily_attempt(user).resign()
    streaks = []
    for day in (13, 14, 15):
        set_daily_clock(f"2026-03-{day}T23:00")
        streaks.append(user.store.results.compute_daily_streak_length(user.player.id))
    assert streaks == [2, 2, 0]


def test_daily_share_text_contains_no_square_name(user, set_daily_clock):
    share_text = messages.format_daily_share_text(play_until_game_over(daily_attempts.open_daily_attempt(user)))
    assert "2026-03-14" in share_text
    assert "Score 12" in share_text
    assert not any(f"{column}{row}" in share_text for column in "abcdefgh" for row in "12345678")
