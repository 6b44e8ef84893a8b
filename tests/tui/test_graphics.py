"""Tests of image rendering in the TUI, on a pseudo-terminal that emulates each terminal type.

They include terminals that answer capability queries late or never.
"""

import random
import re
import sys
from itertools import product

import pytest
from PIL import Image, ImageChops, ImageColor, ImageStat
from textual.geometry import Region, Size

from loa_tui.analysis.move_roles import MoveRole
from loa_tui.rules import BLACK, VARIANTS, WHITE, MagicDiscType
from loa_tui.rules.bitboard import SQUARE_NAMES
from loa_tui.rules.variants import LOA as LINES_OF_ACTION
from loa_tui.tui import palette
from loa_tui.tui.board.diagram import BoardImageSpec, PlotImageSpec
from loa_tui.tui.board.square_state import (
    AnnotationArrow,
    Arrow,
    FlipPreview,
    HintEndpoint,
    LastMoveRole,
    LegalTarget,
    LineHighlight,
    SquareState,
)
from loa_tui.tui.graphics import canvas, capability_detection, kitty, materials, sixel, tiles
from loa_tui.tui.palette import CHART_BACKGROUND, GOLD
from loa_tui.tui.terminal_queries import ESCAPE_KEY, ResponseParser
from tests.support.graphics_terminal import RESPONSES, GraphicsTerminal, decode_sixel
from tests.support.helpers import build_history, lock_store
from tests.support.server_process import ServerProcess

SCRIPT = """
import sys
from loa_tui import cli
status = cli.main()
print("Pillow was imported:", "PIL" in sys.modules)
"""
PLAY = ["play", "--two-player"]
BOARD = set(product(range(6, 46), range(2, 18)))
"""The terminal cells that the 64 squares cover in an 80x24 window."""
WOOD = palette.build_palette("classic", LINES_OF_ACTION.create_position(), "truecolor", palette.DARK_THEME, pixels=True)
for_each_protocol = pytest.mark.parametrize("terminal_type", ["sixel", "kitty"])


def start_terminal(terminal_type, *args, **options):
    return GraphicsTerminal([sys.executable, "-c", SCRIPT, *args], terminal_type, **options)


def has_received_image(window):
    return b"\x1bP0" in window.output or b"\x1b_Ga=t" in window.output


def detect_rendered_pieces(window, first_row_on_top=False):
    """Return the side of each piece drawn in the terminal emulator `window`, keyed by square name.

    The side is inferred from the brightness just below the square's centre. `first_row_on_top` is whether row 1 is
    displayed at the top.
    """
    pictures, sides = window.image_cells, {}
    for row, column in product(range(8), repeat=2):
        # A partly drawn frame has squares without an image.
        if (picture := pictures.get((8 + 5 * column, 3 + 2 * row))) is None:
            continue
        brightness = ImageStat.Stat(picture.crop((0, 0, 10, 6)).convert("RGB")).mean
        side = BLACK if max(brightness) < 70 else WHITE if min(brightness) > 170 else None
        sides[8 * (row if first_row_on_top else 7 - row) + column] = side
    return {SQUARE_NAMES[square]: side for square, side in sides.items() if side is not None}


def build_side_by_square_name(position):
    return {SQUARE_NAMES[square]: side for square in range(64) if (side := position.get_side_at(square)) is not None}


@for_each_protocol
@pytest.mark.parametrize(("variant_key", "moves"), [("loa", "c1a3 h2f2"), ("reversi", "f5 f6 e6")])
def test_board_images_match_the_game_position(terminal_type, variant_key, moves):
    history = build_history(variant_key, moves)
    with start_terminal(terminal_type, *PLAY, "--game", variant_key) as emulator:
        emulator.read_until(lambda: set(emulator.image_cells) == BOARD)
        assert detect_rendered_pieces(emulator, history.start.FIRST_ROW_ON_TOP) == build_side_by_square_name(
            history.start
        )
        emulator.send_keys(moves.replace(" ", "") + ",")
        emulator.wait_for_text("Looking back")
        expected = build_side_by_square_name(history.positions[-2])
        # The pip on the last disc is neither black nor white.
        marked = set() if history.start.HAS_MOVING_PIECES else {moves.split()[-2]}
        emulator.read_until(
            lambda: all(
                name in marked
                for name, _ in detect_rendered_pieces(emulator, history.start.FIRST_ROW_ON_TOP).items()
                ^ expected.items()
            )
        )


@for_each_protocol
def test_images_covered_by_another_screen_are_removed(terminal_type):
    with start_terminal(terminal_type, *PLAY) as emulator:
        emulator.read_until(lambda: set(emulator.image_cells) == BOARD)
        emulator.send_keys("R")
        emulator.wait_for_text("╯")
        lines = emulator.text.splitlines()
        top, bottom = (next(y for y, line in enumerate(lines) if corner in line) for corner in "╭╰")
        box = set(product(range(lines[top].index("╭"), 80), range(top, bottom + 1)))
        emulator.read_until(lambda: set(emulator.image_cells) == BOARD - box != BOARD)
        emulator.send_keys("n")
        emulator.read_until(lambda: set(emulator.image_cells) == BOARD and "Resign the game" not in emulator.text)
        emulator.send_keys("?")
        emulator.read_until(lambda: "The goal." in emulator.text and not emulator.image_cells)
        emulator.send_keys("?")
        emulator.read_until(lambda: set(emulator.image_cells) == BOARD)
        assert not any(emulator.text.splitlines()[y][x].strip() for x, y in BOARD)
        emulator.send_keys("q")
        assert emulator.wait_for_exit() == 0
        assert not emulator.image_cells
        assert not emulator.kitty_images
        assert "Pillow was imported: True" in emulator.text


@for_each_protocol
def test_resize_removes_old_board_images(terminal_type):
    with start_terminal(terminal_type, *PLAY) as emulator:
        emulator.read_until(lambda: set(emulator.image_cells) == BOARD)
        emulator.resize(40, 14)
        emulator.read_until(lambda: set(emulator.image_cells) == set(product(range(3, 27), range(1, 9))))


@for_each_protocol
def test_images_do_not_overlap_a_toast_notification(terminal_type, data_directory):
    with start_terminal(terminal_type, *PLAY, size=(40, 13)) as emulator:
        emulator.read_until(lambda: len(emulator.image_cells) == 24 * 8)
        board_cells = set(emulator.image_cells)
        with lock_store(data_directory):
            emulator.send_keys("b1b3")
            emulator.wait_for_text("Black moved b1 to b3. This")
        emulator.wait_for_text("Everything")
        emulator.read_until(lambda: set(emulator.image_cells) < board_cells and "Everything" in emulator.text)
        emulator.read_until(lambda: "Everything" not in emulator.text and set(emulator.image_cells) == board_cells)


@for_each_protocol
def test_home_screen_board_preview_is_drawn_as_image(terminal_type):
    with start_terminal(terminal_type) as emulator:
        emulator.read_until(lambda: len(emulator.image_cells) == 26 * 12)


@pytest.mark.parametrize(
    ("terminal_type", "args", "environment"),
    [
        ("silent", [], {}),
        ("text", [], {}),
        ("tmux", [], {}),
        ("liar", [], {}),
        ("sixel", [], {"TERM": "screen-256color"}),
        ("kitty", [], {"TMUX": "/tmp/tmux-0/default,1,0"}),
        ("sixel", [], {"NO_COLOR": "1"}),
        ("kitty", ["--ascii"], {}),
        ("sixel", ["--pictures", "off"], {}),
    ],
)
def test_text_mode_does_not_import_pillow(terminal_type, args, environment):
    with start_terminal(terminal_type, *PLAY, *args, **environment) as emulator:
        emulator.wait_for_text("to move")
        emulator.send_keys("b1b3")
        emulator.wait_for_text("Black moved b1 to b3.")
        emulator.send_keys("q")
        emulator.wait_for_text("Pillow was imported: False")
        assert not has_received_image(emulator)


@for_each_protocol
def test_late_terminal_response_enables_images(terminal_type):
    with start_terminal(terminal_type, *PLAY, delay_responses=True) as emulator:
        emulator.wait_for_text("to move")
        emulator.send_keys("b1b")
        emulator.send_responses()
        emulator.send_keys("3")
        emulator.wait_for_text("Black moved b1 to b3.")
        emulator.read_until(lambda: set(emulator.image_cells) == BOARD)


def test_unfocused_xterm_receives_board_as_single_image():
    def is_last_image_full_board():
        return emulator.image_cells and emulator.images[-1].size == (400, 320)

    with start_terminal("sixel", *PLAY) as emulator:
        emulator.read_until(lambda: set(emulator.image_cells) == BOARD)
        emulator.send_keys("b1b3")
        emulator.wait_for_text("Black moved")
        assert not is_last_image_full_board()
        emulator.send_keys("\x1b[O")
        emulator.read_until(is_last_image_full_board)
        assert set(emulator.image_cells) == BOARD
        assert detect_rendered_pieces(emulator) == build_side_by_square_name(build_history("loa", "b1b3").position)


@pytest.mark.parametrize("keys", ["\x0c", "\x1b[O\x1b[I"], ids=["Ctrl-L", "focus"])
def test_discarded_images_are_retransmitted(keys):
    with start_terminal("sixel", *PLAY) as emulator:
        emulator.read_until(lambda: set(emulator.image_cells) == BOARD)
        emulator.screen.sixel.clear()
        emulator.send_keys(keys)
        emulator.read_until(lambda: set(emulator.image_cells) == BOARD and "to move" in emulator.text)


def test_images_do_not_overlap_with_fractional_cell_size():
    with start_terminal("xterm.js", *PLAY) as emulator:
        emulator.read_until(lambda: emulator.image_cells and len(emulator.images) >= 64)
        assert {image.size for image in emulator.images} == {(37, 30)}


@for_each_protocol
def test_pictures_flag_enables_images_without_terminal_response(terminal_type):
    with start_terminal("silent", *PLAY, "--pictures", terminal_type) as emulator:
        emulator.read_until(lambda: set(emulator.image_cells) == BOARD)
        assert bool(emulator.kitty_images) == (terminal_type == "kitty")


def test_disabling_pictures_removes_images_immediately():
    with start_terminal("kitty") as emulator:
        emulator.read_until(lambda: emulator.image_cells)
        emulator.send_keys("k\r\x1b[Zjjjl")
        emulator.read_until(lambda: "‹ Off ›" in emulator.text and "●" in emulator.text and not emulator.image_cells)


def test_light_terminal_background_selects_light_theme():
    with start_terminal("light", *PLAY, COLORTERM="truecolor") as emulator:
        emulator.read_until(lambda: "to move" in emulator.text and emulator.screen.buffer[22][79].bg == "ffffff")


@for_each_protocol
def test_images_are_sent_over_ssh(terminal_type, data_directory):
    with (
        ServerProcess(data_directory) as server,
        GraphicsTerminal(server.build_ssh_command("ann", None), terminal_type) as emulator,
    ):
        emulator.measure_time_to_output(b"quit")
        emulator.send_keys("\r")
        emulator.wait_for_text("to move")
        emulator.read_until(lambda: set(emulator.image_cells) == BOARD)
        assert detect_rendered_pieces(emulator) == build_side_by_square_name(LINES_OF_ACTION.create_position())


def test_terminal_responses_parse_when_split_across_reads():
    responses = [response.decode() for terminal_type in RESPONSES.values() for response in terminal_type.values()]
    keys, rng = ["b", "1", "\x1b[A", "\x1b[6~", "\x1b[6;5~", "\x1b[<0;3;4M", "é", "\x1b[?2026;2$y"], random.Random(1)
    for _ in range(300):
        parts = rng.choices(responses + keys * 3, k=8)
        text, parser, parsed_keys, parsed_responses = "".join(parts), ResponseParser(), "", []
        cuts = sorted(rng.sample(range(len(text)), min(len(text), 12)))
        for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True):
            chunk_keys, chunk_responses = parser.feed_text(text[start:end], 0)
            parsed_keys, parsed_responses = (
                parsed_keys + chunk_keys,
                parsed_responses + [response[0] for response in chunk_responses],
            )
        assert (parsed_keys, parsed_responses) == (
            "".join(p for p in parts if p in keys),
            [p for p in parts if p in responses],
        )


def test_timeout_flushes_escape_key_but_drops_partial_response():
    parser = ResponseParser()
    assert (parser.feed_text("\x1b", 0)[0], parser.flush_expired_input(0.01), parser.flush_expired_input(0.1)) == (
        "",
        "",
        ESCAPE_KEY,
    )
    assert (
        parser.feed_text("\x1b[?62;", 1)[0],
        parser.flush_expired_input(2),
        parser.flush_expired_input(10),
        parser.feed_text("c", 10)[0],
    ) == (
        "",
        "",
        "",
        "c",
    )


def test_terminal_model_number_is_not_read_as_sixel_support(monkeypatch):
    monkeypatch.setattr(capability_detection, "_read_tty_cell_size", lambda: Size(10, 20))
    for attributes, expected in (("4;6", None), ("64;14;24", None), ("62;4", ("sixel", Size(10, 20)))):
        capabilities = capability_detection.TerminalCapabilities({})
        capabilities.build_queries()
        capabilities.apply_response(ResponseParser().feed_text(f"\x1b[?{attributes}c", 0)[1][0])
        assert capabilities.select_graphics_mode("auto", Size(80, 24)) == expected


def test_sixel_round_trips_at_any_height():
    for size in ((50, 40), (7, 1), (33, 17)):
        image = Image.frombytes("RGB", size, random.Random(1).randbytes(3 * size[0] * size[1]))
        decoded = decode_sixel(sixel.encode_sixel(image, 16).encode()[2:-2])
        difference = ImageChops.difference(decoded.convert("RGB"), tiles.quantize_image(image, 16).convert("RGB"))
        assert decoded.getchannel("A").getextrema() == (255, 255)
        assert max(high for _, high in difference.getextrema()) <= 2


@pytest.mark.parametrize("variant_key", ["loa", "reversi"])
def test_each_square_state_renders_a_distinct_image(variant_key):
    on_piece = [{"selected": True}, {"cursor": True}, {"hover": True}, {"premove": True}, {"group": 1}, {"dim": True}]
    on_piece += [
        {"is_mid_flip": True},
        {"fade_step": 2},
        {"legal": LegalTarget.CAPTURE},
        {"magic": MagicDiscType.ROW},
        {"magic": MagicDiscType.COLUMN},
    ]
    on_piece += [{"preview": member} for member in FlipPreview] + [
        {"result_highlight": member} for member in palette.ResultHighlight
    ]
    on_piece += [
        {"last": LastMoveRole.TARGET},
        {"last": LastMoveRole.CAPTURE},
        {"line_highlight": LineHighlight.BLOCKS, "line_piece_count": 3},
        {},
    ]
    on_empty = [
        {},
        {"legal": LegalTarget.OPEN},
        {"hint": HintEndpoint.TO},
        {"arrow": Arrow((-1, 1), (2, -2))},
        {"ghost": WHITE},
    ]
    states = [SquareState(True, BLACK, **fields) for fields in on_piece] + [
        SquareState(True, **fields) for fields in on_empty
    ]
    for theme, size in zip(("wood", "felt", "slate", "rose"), ((12, 8), (30, 20), (50, 40), (140, 120)), strict=True):
        board_palette = palette.build_palette(
            theme, VARIANTS[variant_key].create_position(), "256", palette.DARK_THEME, pixels=True
        )
        painted = [tiles.paint_squares(BoardImageSpec((state,), board_palette), size) for state in states]
        assert {image.size for image in painted} == {size}
        assert len({image.tobytes() for image in painted}) == len(states)


def test_image_caches_are_bounded(monkeypatch):
    monkeypatch.setattr(kitty, "MAX_IMAGE_COUNT", 5)
    monkeypatch.setattr(sixel, "CACHE_BYTES", 20_000)
    monkeypatch.setattr(materials.CACHE, "max_size", 100_000)
    kitty_canvas, sixel_canvas, region, sent = (
        kitty.KittyCanvas(capability_detection.CellSize(10, 20)),
        sixel.SixelCanvas(capability_detection.CellSize(10, 20), 256),
        Region(0, 0, 5, 2),
        "",
    )
    for grain in range(40):
        image_regions = canvas.build_image_regions(
            [(region, region, BoardImageSpec((SquareState(True, WHITE, grain),), WOOD))], []
        )
        sent += kitty_canvas.render_update([], False, image_regions, None)
        sixel_canvas.render_update([], False, image_regions, None)
    assert sent.count("a=t") - sent.count("d=I") == 5
    assert 10_000 < sixel_canvas._encoded.total_size <= 20_000
    assert 50_000 < materials.CACHE.total_size <= 100_000


def test_eval_chart_draws_black_lead_above_white_lead():
    image = tiles.paint_image(PlotImageSpec((1, 1, None, -1, -1), WOOD), (100, 40))
    black, white, background = map(ImageColor.getrgb, (WOOD.onyx, WOOD.marble, CHART_BACKGROUND))
    assert [image.getpixel((x, 10)) for x in (10, 50, 90)] == [black, background, background]
    assert [image.getpixel((x, 30)) for x in (10, 50, 90)] == [background, background, white]
    assert image.getpixel((50, 20)) == ImageColor.getrgb(GOLD)


def test_annotation_arrows_are_distinct_in_monochrome():
    states = [SquareState(False, annotations=(AnnotationArrow(role, None, True),)) for role in MoveRole]
    assert (
        len({tiles.paint_squares(BoardImageSpec((state,), WOOD), (40, 40)).convert("1").tobytes() for state in states})
        == 3
    )


def test_wide_chart_is_split_into_multiple_sixel_images():
    region = Region(0, 0, 150, 2)
    image_regions = canvas.build_image_regions([(region, region, PlotImageSpec((1, -1), WOOD))], [])
    sent = sixel.SixelCanvas(capability_detection.CellSize(10, 20), 256).render_update([], False, image_regions, None)
    assert re.findall(r'\[1;(\d+)H\x1bP0;1;0q"1;1;(\d+)', sent) == [("1", "1000"), ("101", "500")]
