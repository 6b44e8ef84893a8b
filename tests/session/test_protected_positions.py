"""Tests that no user gets engine assistance within one move of an open rated live game."""

from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loa_tui.analysis.review import Review
from loa_tui.engine.book import list_book_moves
from loa_tui.game import daily_attempts, new_games, saved_games
from loa_tui.game.permissions import GameAction
from loa_tui.learning import puzzles
from loa_tui.presenters import game_view
from loa_tui.presenters.browser_session import BrowserSession, BrowserStores
from loa_tui.presenters.game import GameController
from loa_tui.rules import BLACK, VARIANTS, WHITE, Game, History, LoaError
from loa_tui.rules.game import GameConfig
from loa_tui.rules.position_index import PositionIndex
from loa_tui.rules.symmetry import SYMMETRIES, transform_position
from loa_tui.rules.variants import LOA
from loa_tui.session.backend import Backend
from loa_tui.session.user_session import UserSession
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.app_driver import run_app
from tests.support.helpers import (
    build_history,
    build_random_history,
    execute_sql,
    get_alphabetically_first_move,
    play_moves,
    start_game,
)

# The third move leaves the opening book.
HISTORY = build_history("loa", "d1b3 h5g4 b8h8 a2c2 c8c5 a7c7")
BLOCKED_MESSAGE = "open rated game"


class RemoteBackend(Backend):
    is_remote = True


@pytest.fixture
def add_live_game(connect_member, user):
    players = connect_member("bob"), connect_member("cy")

    def add_game(history=HISTORY, casual=False):
        game = GameConfig(LOA, casual=casual).create_game(*(account.player.game_player for account in players))
        stored_game = user.store.games.add_game(replace(game, history=history))
        return saved_games.open_game(players[history.position.turn], stored_game.id)

    return add_game


@given(st.sampled_from(list(VARIANTS)), st.integers(0, 999), st.integers(1, 70), st.sampled_from(SYMMETRIES))
def test_index_finds_positions_within_one_move_in_any_symmetry(variant_key, seed, ply_count, symmetry):
    *_, previous, current = build_random_history(variant_key, seed, ply_count).positions
    index = PositionIndex([current])
    for position in (previous, current, *map(current.play_unchecked, current.legal_moves())):
        image = transform_position(position, symmetry)
        swapped = replace(
            image,
            black=image.white,
            white=image.black,
            turn=image.turn.opponent,
            **({} if image.HAS_MOVING_PIECES else {"magic_disc_counts": image.magic_disc_counts[::-1]}),
        )
        assert (
            list(index.iter_positions_within_one_move(image))
            == list(index.iter_positions_within_one_move(swapped))
            == [current]
        )


def test_analysis_is_blocked_within_one_ply_of_rated_game(user, add_live_game):
    add_live_game(HISTORY.get_prefix(4))
    protected_plies = [
        ply
        for ply, position in enumerate(HISTORY.positions)
        if user.fair_play.is_any_position_blocked_from_analysis(position)
    ]
    assert protected_plies == [3, 4, 5]


def test_analysis_is_blocked_for_parent_position_reached_by_transposition(user, add_live_game):
    add_live_game(build_history("loa", "b8h8 h2f2 g1a1 a4c4 d1d3"))
    transposed = build_history("loa", "g1a1 h2f2 b8h8 a4c4")
    assert user.fair_play.is_any_position_blocked_from_analysis(transposed.position)


def test_blocked_positions_update_as_rated_game_progresses(user, add_live_game):
    session = add_live_game()
    assert user.fair_play.is_any_position_blocked_from_analysis(HISTORY.positions[-2])
    session.play_move(get_alphabetically_first_move(HISTORY))
    assert not user.fair_play.is_any_position_blocked_from_analysis(HISTORY.positions[-2])
    session.resign()
    assert not user.fair_play.is_any_position_blocked_from_analysis(session.history.position)


def test_casual_game_does_not_block_analysis(user, add_live_game):
    add_live_game(casual=True)
    assert not user.fair_play.is_any_position_blocked_from_analysis(HISTORY.position)


def test_rated_game_does_not_block_analysis_while_in_opening_book(user, add_live_game):
    add_live_game(history := HISTORY.get_prefix(2))
    assert not user.fair_play.is_any_position_blocked_from_analysis(
        *map(history.position.play_unchecked, history.legal_moves())
    )


def test_opening_book_position_is_never_blocked_from_analysis(user, add_live_game):
    parent, history = HISTORY.get_prefix(2), HISTORY.get_prefix(3)
    assert list_book_moves(parent.position)
    add_live_game(history)
    assert user.fair_play.is_any_position_blocked_from_analysis(history.position)
    assert not user.fair_play.is_any_position_blocked_from_analysis(parent.position)


def test_game_blocks_analysis_even_if_its_position_column_is_null(user, add_live_game, data_directory):
    add_live_game()
    execute_sql(data_directory / STORE_FILE_NAME, "UPDATE games SET position = NULL")
    assert user.fair_play.is_any_position_blocked_from_analysis(HISTORY.position)


def test_corrupt_row_does_not_unblock_analysis_of_other_games(user, add_live_game, data_directory):
    add_live_game(HISTORY.get_prefix(3))
    add_live_game()
    execute_sql(data_directory / STORE_FILE_NAME, "UPDATE games SET position = x'ff' WHERE id = 1")
    assert user.fair_play.is_any_position_blocked_from_analysis(HISTORY.position)


def test_analysis_stays_blocked_after_store_read_error(user, add_live_game, data_directory):
    add_live_game()
    assert user.fair_play.is_any_position_blocked_from_analysis(HISTORY.position)
    execute_sql(data_directory / STORE_FILE_NAME, "DROP INDEX open_rated_positions")
    assert user.fair_play.is_any_position_blocked_from_analysis(HISTORY.position)


def test_repeated_fair_play_check_replays_no_moves(user, add_live_game, monkeypatch):
    fair_play = add_live_game().user.fair_play
    assert fair_play.describe_game_that_blocks_analysis(HISTORY)
    monkeypatch.delattr(type(HISTORY.position), "parse_move")
    assert fair_play.describe_game_that_blocks_analysis(HISTORY)
    assert user.fair_play.is_any_position_blocked_from_analysis(HISTORY.position)


def test_rated_game_blocks_analysis_for_in_memory_sessions(add_live_game):
    add_live_game()
    with (
        closing(BrowserStores("")) as stores,
        closing(UserSession.open_in_memory(RemoteBackend(), "locked")) as fallback,
    ):
        visitor = BrowserSession(stores, RemoteBackend(), "browser:1", lambda: None).in_memory_session
        assert visitor.fair_play.is_any_position_blocked_from_analysis(HISTORY.position)
        assert fallback.fair_play.is_any_position_blocked_from_analysis(HISTORY.position)


@pytest.mark.parametrize("action", [GameAction.HINT, GameAction.COACH, GameAction.WARNING])
def test_assistance_is_rejected_in_position_of_open_rated_game(user, add_live_game, action):
    add_live_game()
    with pytest.raises(LoaError, match=BLOCKED_MESSAGE):
        start_game(user, LOA, None, start=HISTORY.position).permissions.check_allowed(action)


def test_analysis_is_rejected_in_position_of_open_rated_game(user, add_live_game):
    add_live_game(HISTORY.get_prefix(4))
    with pytest.raises(LoaError, match=BLOCKED_MESSAGE):
        Review(user, Game(LOA, HISTORY))
    with pytest.raises(LoaError, match=BLOCKED_MESSAGE):
        user.fair_play.check_analysis_allowed(History.from_moves(HISTORY.positions[4]))
    with pytest.raises(LoaError, match=BLOCKED_MESSAGE):
        start_game(user, LOA, "expert", WHITE, HISTORY.positions[4])


def test_puzzle_is_rejected_in_position_of_open_rated_game(user, add_live_game):
    exercise = puzzles.create_exercise(user, puzzles.list_connect_puzzles()[0])
    exercise.check_fair_play()
    add_live_game(exercise.history)
    with pytest.raises(LoaError, match=BLOCKED_MESSAGE):
        exercise.check_fair_play()


def test_coach_skips_move_that_leads_to_blocked_position(user, add_live_game):
    add_live_game()
    controller = GameController(
        new_games.start_game_from_moves(user, Game(LOA, HISTORY.get_prefix(4)), None, BLACK, coach=True)
    )
    assert controller.session.permissions.is_allowed(GameAction.COACH)
    controller.submit_move(HISTORY.moves[4])
    assert (controller.task, controller.session.history) == (None, HISTORY.get_prefix(5))


async def test_engine_move_waits_until_matching_rated_game_ends(user, add_live_game, monkeypatch):
    monkeypatch.setattr(game_view, "_BLOCKED_REPLY_POLL_SECONDS", 0.02)
    live_session = add_live_game()
    session = new_games.start_game_from_moves(user, Game(LOA, HISTORY.get_prefix(4)), "easy", BLACK)
    async with run_app(user, session) as app:
        await app.play_moves(HISTORY.moves[4])
        assert "makes no move in a position from an open rated game" in app.message
        live_session.resign()
        await app.run_until(lambda: len(session.history.moves) == 6)


def test_rated_game_does_not_block_engine_reply_in_daily_challenge(user, add_live_game, set_daily_clock):
    session = daily_attempts.open_daily_attempt(user)
    play_moves(session, "g1g3")
    session.resign()
    children = map(session.history.play, session.history.legal_moves())
    add_live_game(history := next(child for child in children if not list_book_moves(child.position)))
    assert user.fair_play.is_any_position_blocked_from_analysis(history.position)
    play_moves(practice := daily_attempts.open_daily_attempt(user), f"g1g3 {history.moves[-1]}")
    assert len(practice.history.moves) == 4
