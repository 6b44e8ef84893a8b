"""Contrast tests of text and pieces in every theme, using xterm's default 16, 256 and truecolour palettes."""

from itertools import product

import pytest
from rich.color import Color, ColorSystem, ColorType
from rich.terminal_theme import TerminalTheme

from loa_tui.rules import VARIANTS, Side
from loa_tui.tui import palette
from loa_tui.tui.board.square_state import (
    HintEndpoint,
    LastMoveRole,
    LegalTarget,
    LineHighlight,
    SquareState,
    ValueLabel,
)
from loa_tui.tui.board.text_renderers import GlyphRenderer
from tests.support.app_driver import run_app
from tests.support.helpers import only_unix
from tests.support.screen_tour import navigate_to_screen, populate_user_session

pytestmark = pytest.mark.usefixtures("short_analysis_timeout")

# WCAG 2.2 minimum contrast ratios: for text, and for large text and graphics.
MIN_TEXT_CONTRAST, MIN_MARK_CONTRAST = 4.5, 3
# A white piece on light wood is also distinguished by its size and shape.
MIN_PIECE_CONTRAST = 1.8
XTERM_NORMAL_COLOURS = "000000 cd0000 00cd00 cdcd00 0000ee cd00cd 00cdcd e5e5e5"
XTERM_BRIGHT_COLOURS = "7f7f7f ff0000 00ff00 ffff00 5c5cff ff00ff 00ffff ffffff"
XTERM = TerminalTheme(
    (255, 255, 255),
    (0, 0, 0),
    *(
        [tuple(bytes.fromhex(segment)) for segment in row.split()]
        for row in (XTERM_NORMAL_COLOURS, XTERM_BRIGHT_COLOURS)
    ),
)
SYSTEMS = {"standard": ColorSystem.STANDARD, "256": ColorSystem.EIGHT_BIT, "truecolor": ColorSystem.TRUECOLOR}
ENVIRONMENTS = {"standard": {"TERM": "xterm"}, "256": {}, "truecolor": {"COLORTERM": "truecolor"}}
SCREENS = [
    "HomeScreen",
    "GameScreen",
    "NewGameScreen",
    "HelpScreen",
    "StudyScreen",
    "ReviewSummaryScreen",
    "StatisticsScreen",
]
SCREENS += ["CollectionScreen", "TournamentScreen"]


def compute_luminance(colour, colour_system, bold=False):
    displayed_colour = colour.downgrade(SYSTEMS[colour_system])
    if bold and displayed_colour.type is ColorType.STANDARD and displayed_colour.number < 8:
        displayed_colour = Color.from_ansi(displayed_colour.number + 8)  # xterm renders bold with the bright colour.
    channels = (channel / 255 for channel in displayed_colour.get_truecolor(XTERM))
    linear = (channel / 12.92 if channel <= 0.04045 else ((channel + 0.055) / 1.055) ** 2.4 for channel in channels)
    return sum(weight * channel for weight, channel in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


def compute_contrast_ratio(foreground, background, colour_system, bold=False):
    darker, lighter = sorted(
        (compute_luminance(foreground, colour_system, bold), compute_luminance(background, colour_system))
    )
    return round((lighter + 0.05) / (darker + 0.05), 1)


def find_low_contrast_text(strips, colour_system, min_contrast):
    ratios = {
        segment.text.strip(): compute_contrast_ratio(
            segment.style.color, segment.style.bgcolor, colour_system, segment.style.bold
        )
        for strip in strips
        for segment in strip
        if any(map(str.isalnum, segment.text))
    }
    return {text: ratio for text, ratio in ratios.items() if ratio < min_contrast}


@pytest.mark.parametrize("colour_system", SYSTEMS)
@pytest.mark.parametrize("appearance", ["dark", "light"])
@only_unix
async def test_screen_text_meets_minimum_contrast(user, monkeypatch, appearance, colour_system):
    for name, value in ENVIRONMENTS[colour_system].items():
        monkeypatch.setenv(name, value)
    user.update_settings(appearance=appearance)
    low_contrast = {}
    async with run_app(populate_user_session(user, is_remote=True)) as app:
        assert app.app.colour_system == colour_system
        home_screen, theme = app.screen, app.app.current_theme
        for screen in SCREENS:
            await navigate_to_screen(app, screen)
            await app.wait_for_paint()
            low_contrast |= find_low_contrast_text(app.render_strips(), colour_system, MIN_TEXT_CONTRAST)
            while app.screen is not home_screen:
                await app.press_keys("escape")
    # These colours appear only in status messages, which the visited screens do not show.
    for foreground in (theme.warning, theme.error, theme.success, theme.variables["magic"]):
        if (
            ratio := compute_contrast_ratio(Color.parse(foreground), Color.parse(theme.background), colour_system)
        ) < MIN_TEXT_CONTRAST:
            low_contrast[foreground] = ratio
    assert not low_contrast


@pytest.mark.parametrize("colour_system", SYSTEMS)
@pytest.mark.parametrize("theme", ["wood", "felt", "slate", "rose"])
def test_board_meets_minimum_contrast(theme, colour_system):
    board = palette.build_palette(
        theme, VARIANTS["loa"].create_position(), colour_system, palette.DARK_THEME, pixels=False
    )
    for side, square in product(Side, (board.light, board.dark)):
        assert (
            compute_contrast_ratio(Color.parse(board.get_side_colour(side)), Color.parse(square), colour_system)
            >= MIN_PIECE_CONTRAST
        ), (side, square)
    tints = [
        {},
        {"cursor": True},
        {"hover": True},
        {"hint": HintEndpoint.TO},
        {"last": LastMoveRole.ORIGIN},
        {"legal": LegalTarget.LANDING},
    ]
    tints += [{"line_highlight": highlight} for highlight in LineHighlight]
    labels = [
        {"line_piece_count": 3},
        *({"value": ValueLabel("+8", *kind)} for kind in product((False, True), repeat=2)),
    ]
    for dark, tint, label in product((False, True), tints, labels):
        lines = GlyphRenderer(board, 2).render_square(SquareState(dark, **tint, **label))
        assert not find_low_contrast_text(lines, colour_system, MIN_MARK_CONTRAST), (dark, tint, label)
