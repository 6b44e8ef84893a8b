"""Tests that no entry point analyses an unfinished ranked or live game.

The tests also check that the engine's replies stay hidden while a daily challenge is still open for ranking.
"""

import json
import re
from dataclasses import replace
from datetime import date, timedelta

import pytest
from textual import events

from loa_tui import records
from loa_tui.analysis import loading
from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.analysis.review import Review
from loa_tui.engine.fixed_depth_levels import compute_daily_engine_reply
from loa_tui.game import daily_attempts, new_games, saved_games
from loa_tui.game.permissions import GameAction
from loa_tui.learning import coach
from loa_tui.rules import BLACK, WHITE, Game, History, LoaError, daily
from loa_tui.rules.bitboard import SQUARES_BY_NAME, format_squares, iter_set_bits
from loa_tui.rules.symmetry import SYMMETRIES, list_symmetric_bitboards
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.session.user_session import UserSession
from tests.support.app_driver import run_app
from tests.support.helpers import (
    CONNECT_IN_ONE,
    SHORTEST_GAME,
    build_history,
    build_random_history,
    get_alphabetically_first_move,
    lock_store,
    play_moves,
    run_cli,
    start_game,
)

DAY = date(2026, 3, 14)
FINISH_FIRST = "finish your ranked Daily first"


def play_first_legal_moves(session, move_count):
    for _ in range(move_count):
        play_moves(session, str(get_alphabetically_first_move(session.history)))
    return session


def format_moves(history):
    return " ".join(map(str, history.moves))


def build_daily_record(day, is_reply_correct):
    history = build_history("loa", "b1b3")
    reply = compute_daily_engine_reply(history, day)
    played = reply if is_reply_correct else next(move for move in history.legal_moves() if move != reply)
    return f"Daily: {day}\n1. b1b3 {played}\n"


@pytest.fixture
def ranked_attempt(user, set_daily_clock):
    """Return the session of a ranked daily challenge game after eight plies."""
    return play_first_legal_moves(daily_attempts.open_daily_attempt(user), 4)


def test_symmetric_bitboards_cover_all_eight_symmetries():
    squares = build_random_history("loa", 1, 9).position.black
    assert sorted(list_symmetric_bitboards(squares)) == sorted(
        sum(1 << symmetry[square] for square in iter_set_bits(squares)) for symmetry in SYMMETRIES
    )
    assert (
        format_squares(sum(list_symmetric_bitboards(1 << SQUARES_BY_NAME["b1"]))) == "a2, a7, b1, b8, g1, g8, h2 and h7"
    )


def generate_similar_histories(history):
    """Yield histories whose last position is the same as that of `history`, a few plies from it, or symmetric to it."""
    position = history.position
    extended_history = history.play(get_alphabetically_first_move(history))
    yield history
    yield history.get_prefix(5)
    yield extended_history.play(get_alphabetically_first_move(extended_history))
    yield History.from_moves(position)
    yield History.from_moves(extended_history.position)
    yield History.from_moves(replace(position, mover_wins=True))
    yield History.from_moves(replace(position, black=position.white, white=position.black, turn=position.turn.opponent))
    for black, white in zip(
        list_symmetric_bitboards(position.black), list_symmetric_bitboards(position.white), strict=True
    ):
        yield History.from_moves(replace(position, black=black, white=white))


def test_copies_of_unfinished_ranked_daily_game_cannot_be_analysed(user, ranked_attempt):
    copies = [Game(LOA, history) for history in generate_similar_histories(ranked_attempt.history)]
    for copy in copies:
        with pytest.raises(LoaError, match=FINISH_FIRST):
            Review(user, copy)
        with pytest.raises(LoaError, match=FINISH_FIRST):
            new_games.start_game_from_moves(user, copy, "expert", WHITE)
        with pytest.raises(LoaError, match="no hint in a position from your ranked Daily"):
            new_games.start_game_from_moves(user, copy, None, BLACK).record_hint_use()
    ranked_attempt.resign()
    for copy in copies:
        assert Review(user, copy).position_count


def test_ranked_daily_game_does_not_block_unrelated_analysis(user, ranked_attempt):
    other_user = UserSession(user.store, user.store.players.register_player("key", "bob"))
    assert Review(other_user, Game(LOA, ranked_attempt.history)).position_count == 9
    assert Review(user, Game(LOA, ranked_attempt.history.get_prefix(4))).position_count == 5
    assert Review(user, Game(LOA, build_history("loa", SHORTEST_GAME))).position_count == 9
    play_moves(session := start_game(user, LOA, None), format_moves(ranked_attempt.history.get_prefix(4)))
    session.record_hint_use()
    assert session.game.assisted


def test_copy_of_ranked_daily_game_blocks_assistance_until_undo(user, ranked_attempt):
    play_moves(session := start_game(user, LOA, None), format_moves(ranked_attempt.history.get_prefix(5)))
    with pytest.raises(LoaError, match="position from your ranked Daily"):
        session.permissions.check_allowed(GameAction.GROUPS)
    session.undo_move()
    session.permissions.check_allowed(GameAction.GROUPS)


def test_engine_does_not_move_in_copy_of_ranked_daily_game(user, ranked_attempt):
    session = new_games.start_game_from_moves(user, Game(LOA, ranked_attempt.history.get_prefix(4)), "expert", WHITE)
    session.apply_engine_move(session.create_search_task(), ranked_attempt.history.moves[4])
    session.play_move(ranked_attempt.history.moves[5])
    with pytest.raises(LoaError, match="the computer makes no move"):
        session.create_search_task()
    ranked_attempt.resign()
    assert session.create_search_task().history == session.history


async def test_tui_explains_why_engine_move_is_blocked(user, ranked_attempt):
    session = new_games.start_game_from_moves(user, Game(LOA, ranked_attempt.history.get_prefix(4)), "expert", BLACK)
    async with run_app(user, session) as app:
        await app.play_moves(ranked_attempt.history.moves[4])
        assert "makes no move in a position from your ranked Daily" in app.message
        assert "thinking" not in app.text
        await app.press_keys("u")
        assert len(session.history.moves) == 4


def test_identical_ranked_daily_games_do_not_block_engine_replies(user, ranked_attempt, set_daily_clock, monkeypatch):
    set_daily_clock("2026-03-15T12:00")
    monkeypatch.setattr("loa_tui.rules.daily.compute_seed", lambda day: 20260314)
    monkeypatch.setattr("loa_tui.engine.fixed_depth_levels._reply_cache", {})
    assert play_first_legal_moves(daily_attempts.open_daily_attempt(user), 4).history == ranked_attempt.history


def test_expired_ranked_daily_game_can_be_reviewed(user, ranked_attempt, set_daily_clock):
    set_daily_clock("2026-03-15T23:59")
    with pytest.raises(LoaError, match=FINISH_FIRST):
        Review(user, Game(LOA, ranked_attempt.history))
    set_daily_clock("2026-03-16T00:00")
    assert Review(user, Game(LOA, ranked_attempt.history)).position_count == 9


def test_ranked_daily_game_shows_no_threat_warning(user, set_daily_clock):
    user.update_settings(warn=True)
    threatened = build_history("loa", position=CONNECT_IN_ONE.replace(" w", " b"))
    session = start_game(user, LOA, None, start=threatened.start)
    assert coach.format_threat_warning(session)
    session.stored_game = replace(session.stored_game, ranked=True, game=replace(session.game, daily=DAY))
    assert not coach.format_threat_warning(session)


def test_unsaved_position_of_ranked_daily_game_cannot_be_reviewed(user, set_daily_clock, data_directory):
    session = daily_attempts.open_daily_attempt(user)
    user.retry_queue.enable_interactive_mode()
    with lock_store(data_directory):
        play_first_legal_moves(session, 4)
        with pytest.raises(LoaError, match=FINISH_FIRST):
            Review(user, Game(LOA, History.from_moves(session.history.position)))


def test_live_game_review_is_blocked_only_for_its_players(live_game_sessions):
    black, white, spectator = live_game_sessions
    for ply, move in enumerate(["f5", "d6", "c3", "d3", "c4"]):
        (black, white)[ply % 2].sync_with_store()
        play_moves((black, white)[ply % 2], move)
    # The same opening, begun on another of the four first squares.
    copy = Game(REVERSI, build_history("reversi", "c4 e3 f6 e6 f5"))
    for session, opponent_name in ((black, "cy"), (white, "bob")):
        with pytest.raises(LoaError, match=f"finish your game against {opponent_name} first"):
            Review(session.user, copy)
    assert Review(spectator.user, copy).position_count == 6
    black.resign()
    assert Review(white.user, copy).position_count == 6


@pytest.mark.parametrize("kind", ["daily", "live"])
def test_review_is_blocked_until_result_is_saved(user, live_game_sessions, set_daily_clock, data_directory, kind):
    for ply, move in enumerate(["f5", "d6", "c3", "d3", "c4", "f4"]):
        live_game_sessions[ply % 2].sync_with_store()
        play_moves(live_game_sessions[ply % 2], move)
    session = (
        live_game_sessions[1] if kind == "live" else play_first_legal_moves(daily_attempts.open_daily_attempt(user), 4)
    )
    player, anonymous_game = session.user, Game(session.game.variant, session.history)
    player.retry_queue.enable_interactive_mode()
    with lock_store(data_directory):
        session.resign()
        with pytest.raises(LoaError, match="still to be saved"):
            Review(player, session.game)
        with pytest.raises(LoaError, match="finish your"):
            Review(player, anonymous_game)
    player.retry_pending_writes()
    assert Review(player, session.game).position_count == Review(player, anonymous_game).position_count


async def test_pasting_ranked_daily_game_opens_no_review(user, ranked_attempt):
    async with run_app(user) as app:
        app.app.post_message(events.Paste(format_moves(ranked_attempt.history)))
        await app.run_until(lambda: "Finish your ranked Daily first" in app.message)
        app.app.post_message(events.Paste(f"1. {SHORTEST_GAME}\n\n1. {format_moves(ranked_attempt.history)}"))
        await app.wait_for_text("2 games")
        await app.press_keys("down", "enter")
        assert "Finish your ranked Daily first" in app.message


async def test_review_rejects_variation_that_reaches_ranked_games_position(user, ranked_attempt):
    async with run_app(user, LoadedGames.from_game(Game(LOA, ranked_attempt.history.get_prefix(4)))) as app:
        await app.wait_for_text("Who was ahead")
        await app.press_keys("right", "end")
        await app.play_moves(ranked_attempt.history.moves[4])
        await app.run_until(lambda: not app.screen.background_worker.is_busy)
        assert "Finish your ranked Daily first" in app.message
        await app.press_keys("i")
        assert len(app.history.moves) == 5


def test_cli_refuses_to_analyse_unfinished_ranked_daily_game(user, tmp_path):
    session = play_first_legal_moves(daily_attempts.open_daily_attempt(user), 4)
    (record := tmp_path / "game.txt").write_text(format_moves(session.history))
    position = str(session.history.position)
    for arguments in (["review", str(record)], ["play", "--position", position, "--level", "expert", "--as", "white"]):
        status, output, errors = run_cli(*arguments)
        assert (status, output) == (1, "")
        assert FINISH_FIRST in errors
    assert "no hint in a position from" in run_cli("play", "--position", position, "--two-player", text="hint")[1]


@pytest.mark.parametrize("entry_point", ["saved", "record", "part of it", "position", "hint", "play on"])
def test_analysis_marks_unfinished_game_as_assisted(user, entry_point):
    session, other_session = (
        play_first_legal_moves(start_game(user, variant, "easy"), 4) for variant in (LOA, REVERSI)
    )
    history, second_user = session.history, UserSession.open_local()
    entry_points = {
        "saved": lambda: loading.load_games_for_review(second_user, str(session.stored_game.id)),
        "record": lambda: Review(second_user, Game(LOA, history)),
        "part of it": lambda: Review(second_user, Game(LOA, history.get_prefix(6))),
        "position": lambda: Review(second_user, Game(LOA, History.from_moves(history.position))),
        "hint": lambda: start_game(second_user, LOA, None, start=history.position).record_hint_use(),
        "play on": lambda: start_game(second_user, LOA, "expert", WHITE, history.position),
    }
    entry_points[entry_point]()
    # The original session's next move is saved, and does not clear the assisted flag.
    play_first_legal_moves(session, 1)
    assert session.game.assisted
    assert saved_games.get_game(user, session.stored_game.id).game == session.game
    assert not saved_games.get_game(user, other_session.stored_game.id).game.assisted


def test_review_of_different_moves_leaves_unfinished_game_unassisted(user):
    session = play_first_legal_moves(start_game(user, LOA, "easy"), 4)
    shared = session.history.get_prefix(6)
    Review(user, Game(LOA, shared.play(max(shared.legal_moves(), key=str))))
    assert not saved_games.get_game(user, session.stored_game.id).game.assisted


def test_review_marks_game_still_in_opening_as_assisted(user):
    untouched, short = start_game(user, LOA, "easy"), play_first_legal_moves(start_game(user, LOA, "easy"), 1)
    Review(user, short.game)
    assert [saved_games.get_game(user, session.stored_game.id).game.assisted for session in (untouched, short)] == [
        False,
        True,
    ]


def try_load_daily_date(user, record, tmp_path):
    (path := tmp_path / "daily.txt").write_text(record)
    try:
        return loading.load_games_for_review(user, str(path)).games[0].daily
    except LoaError as error:
        return str(error)


def test_loading_current_daily_record_reveals_no_engine_reply(user, set_daily_clock, tmp_path):
    def load_correct_and_wrong_records():
        return [
            try_load_daily_date(user, build_daily_record(DAY, is_reply_correct), tmp_path)
            for is_reply_correct in (True, False)
        ]

    [error_message] = set(load_correct_and_wrong_records())
    assert FINISH_FIRST in error_message
    session = daily_attempts.open_daily_attempt(user)
    assert set(load_correct_and_wrong_records()) == {error_message}
    set_daily_clock("2026-03-15T12:00")
    assert set(load_correct_and_wrong_records()) == {error_message}
    session.resign()
    assert load_correct_and_wrong_records() == [DAY, f"game 1: on {DAY} the computer plays differently"]


async def test_pasting_current_daily_record_reveals_no_engine_reply(user, ranked_attempt):
    messages = set()
    async with run_app(user) as app:
        for is_reply_correct in (True, False):
            app.app.post_message(events.Paste(build_daily_record(DAY, is_reply_correct)))
            await app.run_until(lambda: FINISH_FIRST in app.message)
            messages.add(app.message)
            await app.press_keys("escape")
    assert len(messages) == 1


@pytest.mark.parametrize(("days", "is_named"), [(-2, True), (-1, False), (0, False), (1, False), (400, False)])
def test_error_names_engine_reply_only_for_expired_daily_game(set_daily_clock, days, is_named):
    [error] = records.read(build_daily_record(DAY + timedelta(days), is_reply_correct=False))
    assert isinstance(error, LoaError)
    assert bool(re.search(r"[a-h][1-8]", str(error))) == is_named


def test_convert_command_reveals_no_engine_reply_in_daily_game(data_directory):
    def convert_record(day, is_reply_correct):
        return run_cli("convert", "-", "--to", "json", text=build_daily_record(day, is_reply_correct))

    future_day, today = daily.get_today() + timedelta(9), daily.get_today()
    assert convert_record(future_day, True) == convert_record(future_day, False)
    assert "in the future" in convert_record(future_day, True)[2]
    assert json.loads(convert_record(today, True)[1])[0]["daily"] == str(today)
    assert not data_directory.exists()
    run_cli("daily")
    assert convert_record(today, True) == convert_record(today, False)
    assert FINISH_FIRST in convert_record(today, True)[2]


def test_locked_store_does_not_make_todays_daily_game_unranked(user, set_daily_clock, data_directory):
    user.retry_queue.enable_interactive_mode()
    with lock_store(data_directory), pytest.raises(LoaError, match=r"has to wait.*locked"):
        daily_attempts.open_daily_attempt(user)
    first = daily_attempts.open_daily_attempt(user)
    with lock_store(data_directory):
        resumed = daily_attempts.open_daily_attempt(user)
        assert resumed.stored_game == first.stored_game
        assert resumed.permissions.assistance_denial_reason
        assert not daily_attempts.open_daily_attempt(user, DAY - timedelta(1)).permissions.assistance_denial_reason


def test_corrupt_store_prevents_starting_unexpired_daily_games(set_daily_clock, data_directory):
    data_directory.mkdir()
    (data_directory / "loa.sqlite3").write_text("junk " * 99)
    user = UserSession.open_local()
    for day in daily.list_days_open_for_ranking():
        with pytest.raises(LoaError, match=r"has to wait.*damaged"):
            daily_attempts.open_daily_attempt(user, day)
    assert not daily_attempts.open_daily_attempt(user, DAY - timedelta(2)).stored_game.ranked


def test_unfinished_ranked_game_blocks_engine_in_unranked_copy(user, set_daily_clock):
    attempt = daily_attempts.open_daily_attempt(user)
    practice = saved_games.open_game(user, user.store.games.add_game(attempt.game).id)
    assert daily_attempts.open_daily_attempt(user).stored_game.id == attempt.stored_game.id
    with pytest.raises(LoaError, match="no hint in practice"):
        practice.record_hint_use()
    with pytest.raises(LoaError, match="the computer makes no move"):
        play_moves(practice, "b1b3")
