"""Tests that draw offers are rejected until both sides have moved."""

from dataclasses import replace

import pytest

from loa_tui.rules import BLACK, LoaError, Outcome, Termination
from loa_tui.rules.variants import LOA
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.helpers import execute_sql, play_moves, start_game, start_live_game

EXPECTED_ERROR = "until each side has moved"


@pytest.mark.parametrize("moves", ["", "f5"])
def test_draw_offer_is_rejected_until_each_side_has_moved(connect_member, moves):
    for session in start_live_game(connect_member("bob"), connect_member("cy"), moves=moves):
        with pytest.raises(LoaError, match=EXPECTED_ERROR):
            session.offer_draw()


def test_hotseat_draw_is_rejected_before_first_moves(user):
    with pytest.raises(LoaError, match=EXPECTED_ERROR):
        start_game(user, LOA, None).offer_draw()


def test_store_rejects_draw_before_first_moves(user, live_game_sessions):
    stored_game = live_game_sessions[0].stored_game
    with pytest.raises(LoaError, match=EXPECTED_ERROR):
        user.store.games.save_game(stored_game, stored_game.game, BLACK)
    with pytest.raises(LoaError, match=EXPECTED_ERROR):
        user.store.games.save_game(
            stored_game, replace(stored_game.game, declared_outcome=Outcome(None, Termination.AGREED))
        )


def test_draw_offer_stored_before_first_moves_is_discarded(connect_member, data_directory):
    black, white = start_live_game(connect_member("bob"), connect_member("cy"), moves="f5")
    execute_sql(data_directory / STORE_FILE_NAME, "UPDATE games SET draw_offer = 1, revision = revision + 1")
    white.sync_with_store()
    play_moves(white, "d6")
    black.sync_with_store()
    black.offer_draw()
    assert (black.game.outcome, black.stored_game.draw_offer) == (None, BLACK)
