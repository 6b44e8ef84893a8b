"""Image export: a position or a numbered Reversi diagram as PNG, and a game as an animated GIF."""

from dataclasses import replace
from functools import cache
from io import BytesIO
from pathlib import PurePath

from PIL import Image, ImageDraw

from loa_tui.rules import BLACK, PASS, WHITE, History, LoaError, Side
from loa_tui.rules.bitboard import SQUARE_NAMES
from loa_tui.rules.history import compute_reversi_move_number
from loa_tui.tui import palette
from loa_tui.tui.board.diagram import BoardImageSpec
from loa_tui.tui.board.square_state import LastMove, Orientation, SquareState, build_base_square_states
from loa_tui.tui.graphics import tiles
from loa_tui.tui.graphics.materials import get_font
from loa_tui.tui.graphics.tiles import quantize_image

MAX_FRAME_COUNT = 400
"""The maximum length of an animated game, in plies."""
# Square sizes in pixels. The lengths on the next line are fractions of a square.
_PNG_SQUARE, _GIF_SQUARE = 88, 56
_MARGIN, _COORDINATE, _NUMBER = 0.45, 0.26, 0.42
_MOVE_MILLISECONDS, _END_MILLISECONDS = 800, 3000
# One palette entry is reserved for pixels that a frame leaves unchanged.
_GIF_COLOURS = 255
_NUMBER_COLOURS = {BLACK: "#ffffff", WHITE: palette.INK}


def export_image(file_name: str, history: History, theme: str, show_numbers: bool = False) -> bytes:
    """Return a PNG of the last position of `history`, or an animated GIF of every position.

    The suffix of `file_name` selects the format, and `theme` names the board colours. If `show_numbers` is true, each
    disc shows its move number. Raise `LoaError` if the suffix is unsupported, if `show_numbers` is true for a variant
    other than Reversi, or if a GIF would exceed `MAX_FRAME_COUNT` plies.
    """
    suffix = PurePath(file_name).suffix.lower()
    if suffix not in (".png", ".gif"):
        raise LoaError("a picture's name should end in .png or .gif")
    if show_numbers and history.start.HAS_MOVING_PIECES:
        raise LoaError("only Reversi has a numbered diagram, since its discs stay where they are put")
    board_palette, file = palette.build_palette(theme, history.start, "truecolor", palette.DARK_THEME, True), BytesIO()
    if suffix == ".png":
        _BoardPainter(board_palette, _PNG_SQUARE, show_numbers).paint_board(history).save(file, "PNG")
    else:
        _write_gif(history, _BoardPainter(board_palette, _GIF_SQUARE, show_numbers), file)
    return file.getvalue()


class _BoardPainter:
    """Renderer of board images with coordinate labels. It caches the image of each distinct square state."""

    def __init__(self, board_palette: palette.Palette, square_size: int, show_numbers: bool) -> None:
        self._palette, self._square_size, self._show_numbers = board_palette, square_size, show_numbers
        self._margin = round(_MARGIN * square_size)
        self._paint_tile = cache(
            lambda state: tiles.paint_squares(BoardImageSpec((state,), board_palette), (square_size, square_size))
        )

    def paint_board(self, history: History) -> Image.Image:
        states, numbers = (
            _build_numbered_diagram_states(history)
            if self._show_numbers
            else (build_base_square_states(history.position, LastMove.from_history(history)), {})
        )
        square_size, margin, orientation = self._square_size, self._margin, Orientation(history.start.FIRST_ROW_ON_TOP)
        image = Image.new("RGB", (8 * square_size + 2 * margin,) * 2, self._palette.background)
        draw = ImageDraw.Draw(image)
        for square_index, state in enumerate(states):
            left, top = (margin + index * square_size for index in orientation.get_cell(square_index))
            image.paste(self._paint_tile(state), (left, top))
            if square_index in numbers and state.side is not None:
                middle, colour = (left + square_size / 2, top + square_size / 2 - 1), _NUMBER_COLOURS[state.side]
                draw.text(
                    middle, str(numbers[square_index]), colour, get_font(round(_NUMBER * square_size)), anchor="mm"
                )
        label_font = get_font(round(_COORDINATE * square_size))
        for index in range(8):
            middle_of_square, (column, row) = (
                margin + (index + 0.5) * square_size,
                tuple(SQUARE_NAMES[orientation.get_square(index, index)]),
            )
            for edge in (margin / 2, image.width - margin / 2):
                draw.text((middle_of_square, edge), column, self._palette.label, label_font, anchor="mm")
                draw.text((edge, middle_of_square), row, self._palette.label, label_font, anchor="mm")
        return image


def _build_numbered_diagram_states(history: History) -> tuple[tuple[SquareState, ...], dict[int, int]]:
    """Return the square states for a Reversi diagram of `history` in which each disc shows its move number.

    The second result maps each played square to its move number. Each disc has the colour of the side that placed the
    disc, ignoring later flips.
    """
    discs, numbers = {side: history.start.get_pieces(side) for side in Side}, {}
    for position, move in history.iter_plies():
        if move != PASS:
            discs[position.turn] |= 1 << move.to_square
            numbers[move.to_square] = compute_reversi_move_number(position)
    return build_base_square_states(replace(history.start, black=discs[BLACK], white=discs[WHITE])), numbers


def _write_gif(history: History, painter: _BoardPainter, file: BytesIO) -> None:
    if len(history.moves) > MAX_FRAME_COUNT:
        raise LoaError(f"a film has at most {MAX_FRAME_COUNT} moves, and this game has {len(history.moves):,}")
    plies = [0, *(ply for ply, move in enumerate(history.moves, 1) if move != PASS)]
    # With a shared palette, each frame stores only the changed pixels.
    sample = [painter.paint_board(history.get_prefix(ply)) for ply in (plies[len(plies) // 2], plies[-1])]
    sample_image = Image.new("RGB", (sample[0].width, 2 * sample[0].height))
    for index, image in enumerate(sample):
        sample_image.paste(image, (0, index * image.height))
    palette_image = quantize_image(sample_image, _GIF_COLOURS)
    first, *rest = (
        painter.paint_board(history.get_prefix(ply)).quantize(palette=palette_image, dither=Image.Dither.NONE)
        for ply in plies
    )
    durations = [*[_MOVE_MILLISECONDS] * len(rest), _END_MILLISECONDS]
    first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
