"""Script that prints each review comment, with a board diagram, for seeded games between weak engine levels."""

from itertools import chain
from multiprocessing.pool import Pool

from loa_tui.rules import BLACK, WHITE, Position
from loa_tui.rules.bitboard import FILE_NAMES
from tools.review.seeded_games import play_seeded_game, run_review

VARIANT_KEYS = ("loa", "reversi", "loa", "reversi", "scrambled", "loa", "reversi", "loa", "reversi", "rollover")
MAX_LEVEL = 4
PIECE_SYMBOLS = {BLACK: "B", WHITE: "W", None: "."}


def format_board(position: Position) -> str:
    rows = range(8) if position.FIRST_ROW_ON_TOP else reversed(range(8))
    lines = (
        f"{row + 1} {' '.join(PIECE_SYMBOLS[position.get_side_at(8 * row + column)] for column in range(8))}"
        for row in rows
    )
    return "\n".join([*lines, f"  {' '.join(FILE_NAMES)}"])


def list_review_comments(seed: int) -> list[str]:
    """Return each review comment on the game generated from `seed`, preceded by the board before the move."""
    review = run_review(play_seeded_game(VARIANT_KEYS[seed % len(VARIANT_KEYS)], seed, MAX_LEVEL))
    return [
        f"{review.game.variant.title}\n{format_board(position)}\n{review.format_comment(ply)}"
        for ply, position in enumerate(review.history.positions[:-1], 1)
        if (assessment := review.get_assessment(ply)) and assessment.glyph
    ]


def print_comments(pool: Pool, seeds: range) -> None:
    """Print the numbered review comments on the game generated from each of `seeds`, using the process pool `pool`."""
    for comment_number, comment in enumerate(chain.from_iterable(pool.imap(list_review_comments, seeds)), 1):
        print(f"#{comment_number} {comment}\n")
