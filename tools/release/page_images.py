"""Renders the web page's static images with the same textures that the TUI uses to draw the board as an image."""

from pathlib import Path

from PIL import Image

from loa_tui import web
from loa_tui.rules import BLACK, WHITE, Side
from loa_tui.tui.graphics import materials
from loa_tui.tui.palette import Surface

OUTPUT_DIRECTORY = Path(web.__file__).with_name("static")
WOOD_COLOURS = ("#b07f4f", "#e0b988")
PIECE_SIZE = 128
BANNER = ("w.b..bw.", ".bbwb..w", "w.wbb.b.")


def render_checkerboard(columns: int, rows: int, square_size: int) -> Image.Image:
    image = Image.new("RGBA", (columns * square_size, rows * square_size))
    for row in range(rows):
        for column in range(columns):
            wood = materials.paint_square_texture(
                Surface.WOOD, WOOD_COLOURS[(row + column + 1) % 2], (square_size, square_size), 8 * row + column
            )
            image.paste(wood, (column * square_size, row * square_size))
    return image


def draw_stone(image: Image.Image, side: Side, column: int, row: int, square_size: int) -> None:
    shadow = Image.new("RGBA", (square_size, square_size), "black")
    shadow.putalpha(materials.build_ellipse_mask(square_size, (0.13, 0.17, 0.91, 0.94), blur=0.03, opacity=0.5))
    image.alpha_composite(shadow, (column * square_size, row * square_size))
    margin = square_size // 10
    stone = materials.paint_stone(side, square_size - 2 * margin, column + row)
    image.alpha_composite(stone, (column * square_size + margin, row * square_size + margin))


def render_position(rows: tuple[str, ...], square_size: int) -> Image.Image:
    image = render_checkerboard(len(rows[0]), len(rows), square_size)
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if cell != ".":
                draw_stone(image, BLACK if cell == "b" else WHITE, column, row, square_size)
    return image.convert("RGB")


def main() -> None:
    render_checkerboard(8, 8, 96).convert("RGB").save(OUTPUT_DIRECTORY / "wood.webp", quality=75)
    render_position(BANNER, 112).save(OUTPUT_DIRECTORY / "banner.webp", quality=75)
    for side in Side:
        materials.paint_stone(side, PIECE_SIZE, 1).save(
            OUTPUT_DIRECTORY / f"stone-{side.display_name.lower()}.webp", quality=90
        )
        materials.paint_disc(side, PIECE_SIZE).save(
            OUTPUT_DIRECTORY / f"disc-{side.display_name.lower()}.webp", quality=90
        )
    for size in (48, 192, 512):
        render_position(("bw", "wb"), size // 2).quantize(128).save(
            OUTPUT_DIRECTORY / f"icon-{size}.png", optimize=True
        )


if __name__ == "__main__":
    main()
