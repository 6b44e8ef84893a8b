"""Tests of the public Python API, including the examples in docs/api.md."""

import doctest
import subprocess
import sys
from pathlib import Path

import pytest

import loa_tui
from tests.support.helpers import CASES_DIRECTORY, NO_SUCH_FILE, SAMPLE_GAMES, SHORTEST_GAME

API_DOC_PATH = Path(__file__).parents[1] / "docs/api.md"


def test_doc_examples_pass(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(
        API_DOC_PATH.read_text().replace("```", ""), {}, API_DOC_PATH.name, str(API_DOC_PATH), 0
    )
    failure_count, example_count = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert (failure_count, example_count) == (0, API_DOC_PATH.read_text().count(">>> "))


def test_every_export_is_documented():
    assert [name for name in loa_tui.__all__ if name not in API_DOC_PATH.read_text() or name not in dir(loa_tui)] == []
    assert not hasattr(loa_tui, "nonsense")


def test_tui_startup_does_not_import_api():
    script = (
        "import sys; from loa_tui import cli; import loa_tui.tui.screens.game, loa_tui.tui.app; print(*sys.modules)"
    )
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "loa_tui.tui.app" in imported
    assert not {"loa_tui.api", "loa_tui.records", "loa_tui.engine.move_selection"} & set(imported)


@pytest.mark.parametrize("variant_key", ["loa", "scrambled", "reversi", "rollover"])
def test_write_game_infers_variant(variant_key):
    history = loa_tui.new_game(variant_key)
    history = history.play(loa_tui.choose_move(history, "easy"))
    [parsed] = loa_tui.read_games(loa_tui.write_game(history))
    assert (parsed.variant.key, parsed.history) == (variant_key, history)


def test_load_games_detects_utf16():
    [game] = loa_tui.load_games(CASES_DIRECTORY / "records/loa-notepad-utf16.txt")
    assert list(map(str, game.history.moves)) == SAMPLE_GAMES["loa"]["moves"]


@pytest.mark.parametrize(
    ("call", "expected_error"),
    [
        (lambda: loa_tui.new_game("chess"), "'chess' is not a game; choose loa, scrambled, reversi or rollover"),
        (lambda: loa_tui.new_game("reversi", mover_wins=True), "no mover-wins rule"),
        (lambda: loa_tui.choose_move(loa_tui.new_game(), "best"), "not a level"),
        (lambda: loa_tui.analyse(loa_tui.new_game(), nodes=0), "nodes must be a number above 0"),
        (lambda: loa_tui.analyse(loa_tui.new_game(), seconds=float("nan")), "seconds must be"),
        (lambda: loa_tui.analyse(next(loa_tui.read_games(SHORTEST_GAME)).history), "the game is over"),
        (lambda: loa_tui.choose_move(next(loa_tui.read_games(SHORTEST_GAME)).history), "the game is over"),
        (lambda: loa_tui.write_game(loa_tui.new_game(), "doc"), "not a format"),
        (lambda: list(loa_tui.read_games("1. b1-b4")), "move 1"),
        (lambda: loa_tui.new_game().play(loa_tui.Move(99, 17)), "from 0 to 63"),
        (lambda: loa_tui.new_game().play(loa_tui.Move(1, 64)), "from 0 to 63"),
        (lambda: loa_tui.new_game().play(loa_tui.Move(1, -2)), "from 0 to 63"),
        (lambda: loa_tui.analyse(loa_tui.new_game(), nodes=10**30), "under 1e"),
        (lambda: loa_tui.analyse(next(loa_tui.read_games(SHORTEST_GAME))), "the game is over"),
        (lambda: loa_tui.load_games("nowhere"), NO_SUCH_FILE),
    ],
)
def test_invalid_argument_raises_loa_error(call, expected_error):
    with pytest.raises(loa_tui.LoaError, match=expected_error):
        call()
