"""Responsive layout: sizes and CSS classes for each window size. `app.tcss` styles the classes."""

from typing import NamedTuple

from textual.geometry import Size

from loa_tui.tui.board.border import compute_board_size
from loa_tui.tui.board.diagram import compute_diagram_size

NARROW = "narrow"
"""CSS class for a window too narrow for text beside the board or the menu."""
SHORT = "short"
"""CSS class for a window too short for a title above the board, or for a logo."""
LARGE = "large"
"""CSS class for a window with space for optional widgets."""
AT_BOARD = "at-board"
"""CSS class for a screen with an interactive board."""
STACKED = "stacked"
"""CSS class that puts the panel below the board, or the diagram below the menu."""
LAYOUT_CLASSES = (NARROW, SHORT, LARGE, AT_BOARD, STACKED)

# The maximum cell height for each value of the piece size setting.
_MAX_CELL_HEIGHTS = {"fit": 6, "small": 1, "medium": 2, "large": 4}
# Panel widths, including the gap. A brief panel shows only the players, and a full one also text.
_BRIEF_PANEL_WIDTH = 11
_FULL_PANEL_WIDTH = 29
_MAX_PANEL_WIDTH = 47
# The height range of a stacked panel, and the height from which a side panel has extra widgets.
_MIN_PANEL_HEIGHT = 9
_MAX_PANEL_HEIGHT = 20
_LARGE_PANEL_HEIGHT = 34
# Taller cells are used only beside a full panel.
_MAX_BRIEF_CELL_HEIGHT = 2
# The rows of the title, the key bar and the message.
_MIN_BOARD_CHROME_ROWS = 4
_MAX_BOARD_CHROME_ROWS = 6
_SHORT_BOARD_WINDOW = 16

MAX_MENU_WIDTH = 60
_NARROW_MENU_WINDOW = 76
_SHORT_MENU_WINDOW = 22
# The minimum narrow window in which the diagram and the description go below the list.
_STACKED_MENU_WINDOW = Size(44, 32)
# The minimum window size for each diagram cell height, largest first.
_DIAGRAM_WINDOWS = {4: Size(150, 48), 3: Size(130, 44), 2: Size(110, 36)}
_DIAGRAM_MARGINS = 6
_LIST_PADDING = 2
# The title, a gap, the message and the key bar.
_LIST_CHROME_ROWS = 5
_ROWS_UNDER_STACKED_LIST = 14
_MAX_SCREEN_HEIGHT = 48
MAX_TEXT_WIDTH = 88


class Layout(NamedTuple):
    """The layout of a screen: its CSS classes, its maximum size, and the height of a board square in terminal rows."""

    css_classes: frozenset[str]
    max_size: Size
    cell_height: int = 1
    slim: bool = False
    """Whether the board uses the slim border, to fit the window's width."""
    message_row: int = 0
    """The row of the message line, or 0 if it is at the bottom."""


def _select_enabled_css_classes(**flags: bool) -> frozenset[str]:
    return frozenset(css_class for css_class in LAYOUT_CLASSES if flags.get(css_class))


def compute_board_layout(window_size: Size, piece_size: str) -> Layout:
    """Return the layout with the largest board that fits in `window_size`, with a panel beside or below the board.

    `piece_size` is the user's piece size setting, which limits the height of a square in terminal rows.
    """

    def can_fit_side_panel(cell_height: int) -> bool:
        board = compute_board_size(cell_height)
        panel = _FULL_PANEL_WIDTH if cell_height > _MAX_BRIEF_CELL_HEIGHT else _BRIEF_PANEL_WIDTH
        return board.width + panel <= window_size.width and board.height + _MIN_BOARD_CHROME_ROWS <= window_size.height

    def can_fit_stacked_panel(cell_height: int) -> bool:
        board = compute_board_size(cell_height, slim=True)
        return (
            board.width <= window_size.width
            and board.height + _MIN_BOARD_CHROME_ROWS + _MIN_PANEL_HEIGHT <= window_size.height
        )

    heights = range(_MAX_CELL_HEIGHTS[piece_size], 0, -1)
    side_cell_height, stacked_cell_height = (
        next(filter(can_fit_side_panel, heights), 1),
        next(filter(can_fit_stacked_panel, heights), 0),
    )
    board = compute_board_size(side_cell_height)
    narrow = window_size.width - board.width < _FULL_PANEL_WIDTH
    if stacked_cell_height > side_cell_height or (stacked_cell_height == side_cell_height and narrow):
        slim = compute_board_size(stacked_cell_height).width > window_size.width
        board = compute_board_size(stacked_cell_height, slim)
        max_size = Size(
            max(board.width + 1, _MAX_PANEL_WIDTH), board.height + _MAX_BOARD_CHROME_ROWS + _MAX_PANEL_HEIGHT
        )
        return Layout(frozenset({AT_BOARD, STACKED}), max_size, stacked_cell_height, slim, message_row=1 + board.height)
    css_classes = _select_enabled_css_classes(
        narrow=narrow, short=window_size.height < _SHORT_BOARD_WINDOW, large=board.height >= _LARGE_PANEL_HEIGHT
    )
    return Layout(
        css_classes | {AT_BOARD},
        Size(board.width + _MAX_PANEL_WIDTH, board.height + _MAX_BOARD_CHROME_ROWS),
        side_cell_height,
    )


def compute_menu_layout(window_size: Size, max_width: int = MAX_MENU_WIDTH, max_cell_height: int = 3) -> Layout:
    """Return the layout of a menu up to `max_width` columns wide, with the largest board diagram that fits
    `window_size`.

    The diagram's squares are at most `max_cell_height` lines high.
    """
    fitting_heights = (
        height for height, min_size in _DIAGRAM_WINDOWS.items() if window_size.contains_point(min_size - (1, 1))
    )
    cell_height = min(next(fitting_heights, 1), max_cell_height)
    narrow = window_size.width < _NARROW_MENU_WINDOW
    stacked = narrow and window_size.contains_point(_STACKED_MENU_WINDOW - (1, 1))
    css_classes = _select_enabled_css_classes(
        narrow=narrow, stacked=stacked, short=window_size.height < _SHORT_MENU_WINDOW, large=cell_height > 1
    )
    width = max_width + compute_diagram_size(cell_height).width + _DIAGRAM_MARGINS
    return Layout(css_classes, Size(width, _MAX_SCREEN_HEIGHT), cell_height)


def compute_list_size(window_size: Size, menu_layout: Layout) -> Size:
    """Return the size available to the list in `menu_layout`, excluding the scrollbar."""
    width, height = map(min, window_size, menu_layout.max_size, strict=False)
    if NARROW not in menu_layout.css_classes:
        width -= compute_diagram_size(menu_layout.cell_height).width + _DIAGRAM_MARGINS - _LIST_PADDING
    if STACKED in menu_layout.css_classes:
        height -= _ROWS_UNDER_STACKED_LIST
    return Size(max(width - _LIST_PADDING - 1, 1), height - _LIST_CHROME_ROWS)


def compute_text_layout() -> Layout:
    """Return the layout for a single text column of readable width."""
    return Layout(frozenset(), Size(MAX_TEXT_WIDTH, _MAX_SCREEN_HEIGHT))
