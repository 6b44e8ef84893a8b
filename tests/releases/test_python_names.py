"""Tests that the Python API names and attributes in the manual still exist and behave as documented."""

import pytest

import loa_tui
from loa_tui.records import read, read_trees, write_tree
from loa_tui.rules.errors import IllegalMove
from loa_tui.rules.game_tree import GameTree
from tests.support.helpers import CONNECT_IN_ONE, WIPE_OUT

PGN = '[Black "Ann"]\n[White "Bob"]\n1. f5 {A comment} d6 (1... f6) 2. c3 0-1'


def test_history_has_documented_attributes():
    history = loa_tui.new_game(game="reversi", position=None, mover_wins=False)
    assert isinstance(history, loa_tui.History)
    assert all(isinstance(move, loa_tui.Move) for move in history.legal_moves())
    assert history.play(min(history.legal_moves(), key=str)) == history.play("c4")
    assert not history.outcome


def test_position_has_documented_attributes():
    position = loa_tui.new_game("reversi").position
    assert isinstance(position, loa_tui.Position)
    assert (position.black, position.white) == (1 << 28 | 1 << 35, 1 << 27 | 1 << 36)
    assert position.tally(loa_tui.WHITE) == "2 discs"
    assert position.turn is loa_tui.BLACK
    assert list(loa_tui.Side) == [loa_tui.BLACK, loa_tui.WHITE]


def test_outcome_has_documented_attributes():
    outcome = loa_tui.new_game("loa", CONNECT_IN_ONE).play("d1d3").outcome
    assert outcome.headline == "Black wins"
    assert str(outcome) == "Black wins: all of Black's pieces are joined."


def test_choose_move_returns_legal_move():
    history = loa_tui.new_game()
    assert loa_tui.choose_move(history, level="easy", seed=7, seconds=2) in history.legal_moves()


def test_analysis_has_documented_attributes():
    analysis = loa_tui.analyse(loa_tui.new_game("loa", CONNECT_IN_ONE), seconds=None, nodes=10_000)
    assert isinstance(analysis, loa_tui.Analysis)
    assert list(map(str, analysis.line)) == [str(analysis.move)] == ["d1d3"]
    assert (analysis.score, analysis.exact) == (29_999, True)


def test_game_has_documented_attributes():
    [game] = loa_tui.read_games(PGN)
    assert isinstance(game, loa_tui.Game)
    assert game.history == loa_tui.new_game("reversi").play("f5").play("d6").play("c3")
    assert (game.names, game.variant.title, game.outcome.headline) == (["Ann", "Bob"], "Reversi", "White wins")


@pytest.mark.parametrize("record_format", ["pgn", "sgf", "ggf", "text", "transcript", "csv"])
def test_load_games_reads_output_of_write_game(record_format, tmp_path):
    [game] = loa_tui.read_games(WIPE_OUT)
    (path := tmp_path / "record").write_text(loa_tui.write_game(game, to=record_format))
    assert [loaded.history for loaded in loa_tui.load_games(path)] == [game.history]


def test_illegal_move_is_a_loa_error():
    assert loa_tui.IllegalMove is IllegalMove
    assert issubclass(IllegalMove, loa_tui.LoaError)
    with pytest.raises(IllegalMove):
        loa_tui.new_game("reversi").play("a1")


def test_records_read_yields_error_for_invalid_game():
    error, game = read(f"{PGN.replace('c3', 'a1')}\n\n{PGN}")
    assert isinstance(error, loa_tui.LoaError)
    assert game.names == ["Ann", "Bob"]


def test_write_tree_keeps_annotations_from_read_trees():
    [tree] = read_trees(PGN)
    assert isinstance(tree, GameTree)
    text = write_tree(tree, "pgn")
    assert "A comment" in text
    assert "f6" in text
