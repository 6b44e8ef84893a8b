"""Tests of the Textual monkey patches. Each test fails if its patch is removed, or is broken by a Textual upgrade."""

import pytest
from textual._compositor import Compositor, LayoutUpdate
from textual._styles_cache import StylesCache
from textual.css.stylesheet import Stylesheet
from textual.layouts.grid import GridLayout

from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.rules import Game, History
from loa_tui.rules.variants import LOA
from loa_tui.tui.app import LoaApp
from loa_tui.tui.board.widget import Cell
from loa_tui.tui.textual_patches.input import InputDecoder
from loa_tui.tui.textual_patches.rendering import BlankContainer, DirectPaintScreen
from loa_tui.tui.widgets.analysis_panel import EngineLines
from tests.support.app_driver import run_app
from tests.support.helpers import build_random_history, start_game


@pytest.fixture
def spy_on_method(monkeypatch):
    def install_spy(owner, name):
        call_args, original = [], getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *args, **keywords: (call_args.append(args), original(*args, **keywords))[1]
        )
        return call_args

    return install_spy


async def test_arrow_key_repaints_only_two_cells(user, spy_on_method):
    async with run_app(user, start_game(user, LOA, None)) as app:
        await app.wait_for_text("to move")
        await app.wait_for_paint()
        styled, drawn, shown = (
            spy_on_method(Stylesheet, "apply"),
            spy_on_method(Cell, "render_lines"),
            spy_on_method(LoaApp, "_display"),
        )
        await app.press_keys("right")
        await app.run_until(lambda: drawn)
        await app.wait_for_paint()
        assert not styled
        assert {cell.square for cell, _ in drawn} == {1, 2}
        assert not any(isinstance(update, LayoutUpdate) for *_, update in shown)


async def test_repainting_engine_lines_bypasses_the_compositor(user, spy_on_method):
    painted = spy_on_method(DirectPaintScreen, "schedule_paint")
    out_of_book = History.from_moves(build_random_history("loa", 1, 12).position)
    async with run_app(user, LoadedGames.from_game(Game(LOA, out_of_book), is_for_study=True)) as app:
        await app.wait_for_text(", depth")
        assert any(isinstance(widget, EngineLines) for _, widget in painted)


async def test_startup_does_no_redundant_styling(user, spy_on_method):
    styled, drawn, parsed = (
        spy_on_method(Stylesheet, "apply"),
        spy_on_method(StylesCache, "render_widget"),
        spy_on_method(Stylesheet, "reparse"),
    )
    async with run_app(user, start_game(user, LOA, None)) as app:
        await app.wait_for_paint()
        assert app.screen.styles.background.hex == "#1C1C1C"
        assert sum(isinstance(node, Cell) for _, node in styled) == 64
        assert drawn
        assert not any(isinstance(widget, Cell | BlankContainer) for _, widget, _ in drawn)
        assert not parsed


async def test_first_layout_arranges_cells_once(user, spy_on_method):
    arranged = spy_on_method(GridLayout, "arrange")
    async with run_app(user, start_game(user, LOA, None)) as app:
        await app.wait_for_paint()
        assert sum(len(cells) == 64 for _, _, cells, *_ in arranged) == 1


async def test_screen_is_current_only_if_visible(user):
    async with run_app(user, start_game(user, LOA, None)) as app:
        game_screen = app.screen
        await app.press_keys("R")
        assert game_screen.is_current
        await app.press_keys("n", "?")
        assert not game_screen.is_current
        await app.press_keys("escape")
        await app.wait_for_paint()
        assert game_screen.is_current
        assert "Lines of Action" in app.text


async def test_cursor_move_bypasses_the_compositor(user, spy_on_method):
    async with run_app(user, start_game(user, LOA, None)) as app:
        await app.wait_for_paint()
        previous_cell = app.screen.focused
        posted, composed = spy_on_method(Cell, "post_message"), spy_on_method(Compositor, "render_update")
        sent = spy_on_method(LoaApp, "rewrite_update")
        app.send_keys("right")
        await app.run_until(lambda: sent)
        assert not posted
        assert not composed
        assert app.screen.focused.has_focus
        assert app.screen.focused.square == 2
        assert not previous_cell.has_focus


async def test_direct_paint_output_equals_compositor_output(user, monkeypatch):
    screen_cells = {}

    def record_update(self, text, whole_screen):
        for x, y, strip in text:
            letters = [(letter, part.style) for part in strip for letter in part.text]
            screen_cells.update({(x + dx, y): letter for dx, letter in enumerate(letters)})

    monkeypatch.setattr(LoaApp, "rewrite_update", record_update)
    user.update_settings(animation=False)
    async with run_app(user, start_game(user, LOA, None)) as app:
        for keys in ("b1", "b3x", ["right"], "R", "n", "a2"):
            await app.press_keys(*keys)
            await app.wait_for_paint()
            if keys == "n":
                app.app.notify("A toast over the board, " * 20)
            painted = dict(screen_cells)
            record_update(None, [(0, y, strip) for y, strip in enumerate(app.render_strips())], True)
            assert keys == "R" or painted == screen_cells, keys


async def test_second_app_instance_reuses_parsed_stylesheet(user, spy_on_method):
    async with run_app(user) as app:
        await app.wait_for_paint()
    parsed = spy_on_method(Stylesheet, "parse")
    async with run_app(user) as app:
        await app.wait_for_paint()
        assert not parsed
        assert app.screen.styles.background.hex == "#1C1C1C"


def test_input_decoder_buffers_only_partial_escape_sequences():
    decoder = InputDecoder(lambda response: None)
    assert [event.key for event in decoder.feed_bytes(b"a\xe9\x1b[C")] == ["a", "right"]
    assert not decoder.has_buffered_input
    assert not list(decoder.feed_bytes(b"\x1b"))
    assert decoder.has_buffered_input


async def test_resuming_a_screen_restyles_no_board_cell(user, spy_on_method):
    async with run_app(user, start_game(user, LOA, None)) as app:
        await app.press_keys("?")
        await app.wait_for_paint()
        styled = spy_on_method(Stylesheet, "apply")
        await app.press_keys("escape")
        await app.wait_for_paint()
        assert not any(isinstance(node, Cell) for _, node in styled)
