"""Animation frames for moves and for the end of a game. Each frame overrides the state of some squares."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from loa_tui.rules import BLACK, PASS, WHITE, History, Move, Position, Side
from loa_tui.rules.bitboard import iter_set_bits
from loa_tui.tui.board.square_state import SquareOverrides
from loa_tui.tui.palette import ResultHighlight

FRAME_SECONDS = 0.09
"""The display duration of one frame."""
# The number of frames in which a captured piece fades out.
_FADE_FRAME_COUNT = 3
# Discs counted per side in each frame. A full board takes about two seconds.
_DISCS_PER_FRAME = 2

type ResultHighlights = Mapping[Side, ResultHighlight]
"""The win, loss or draw highlight for each side whose pieces are highlighted in a terminal position."""


class AnimationFrame(NamedTuple):
    overrides: SquareOverrides
    disc_counts: tuple[int, int] | None = None
    """Black's and White's running totals during the final disc count."""


def _compute_chebyshev_distance(square: int, other_square: int) -> int:
    return max(abs(square % 8 - other_square % 8), abs(square // 8 - other_square // 8))


def get_result_highlight(winner: Side | None, own_sides: Sequence[Side]) -> ResultHighlight:
    """Return `DRAW`, `LOSS` or `WIN`, the highlight style for a finished game.

    `winner` is the winning side, or None for a draw. `own_sides` are the sides that the user controls. A decisive game
    gives `LOSS` if the user controls only the losing side, and `WIN` for all other users, including spectators.
    """
    if winner is None:
        return ResultHighlight.DRAW
    return ResultHighlight.LOSS if list(own_sides) == [winner.opponent] else ResultHighlight.WIN


def get_result_highlights_by_side(history: History, own_sides: Sequence[Side]) -> ResultHighlights:
    """Return the game-over highlight for the winner of `history`, or for both sides in a draw, keyed by side.

    `own_sides` are the sides that the user plays. The mapping is empty if the last position of `history` is not
    terminal.
    """
    if not (outcome := history.position.get_outcome()):
        return {}
    return {side: get_result_highlight(outcome.winner, own_sides) for side in Side if outcome.winner in (side, None)}


def generate_move_frames(before: History, after: History) -> Iterator[AnimationFrame]:
    """Yield the frames that animate the move from `before` to `after`.

    Yield nothing unless `after` extends `before` by exactly one move, ignoring passes.
    """
    new_moves = [move for move in after.moves[len(before.moves) :] if move != PASS]
    if len(new_moves) == 1 and after.get_prefix(len(before.moves)) == before:
        yield from map(
            AnimationFrame,
            (_generate_slide_frames if before.position.HAS_MOVING_PIECES else _generate_flip_frames)(
                before.position, new_moves[0]
            ),
        )


def _generate_slide_frames(position: Position, move: Move) -> Iterator[SquareOverrides]:
    step_count, captured_side = (
        _compute_chebyshev_distance(move.from_square, move.to_square),
        position.get_side_at(move.to_square),
    )
    path = [move.from_square + (move.to_square - move.from_square) // step_count * step for step in range(step_count)]
    moving_piece = {"side": position.turn, "group": 0, "last": None}
    for square in path[1:]:
        yield {move.to_square: {"side": captured_side, "group": 0, "last": None}, square: moving_piece}
    # The moving piece stops next to the target until the captured piece has faded out.
    for fade_step in range(1, _FADE_FRAME_COUNT + 1) if captured_side is not None else ():
        yield {
            move.to_square: {"side": captured_side, "fade_step": fade_step, "group": 0, "last": None},
            path[-1]: moving_piece,
        }


def _generate_flip_frames(position: Position, move: Move) -> Iterator[SquareOverrides]:
    """Yield frames that flip the discs captured by `move`, in order of distance from the new disc."""
    delays = {
        square: _compute_chebyshev_distance(square, move.to_square)
        for square in iter_set_bits(position.compute_captured_mask(move))
    }
    for frame_index in range(max(delays.values()) + 2):
        yield {
            square: {
                "side": position.turn.opponent if frame_index <= delay else position.turn,
                "is_mid_flip": frame_index >= delay,
            }
            for square, delay in delays.items()
            if frame_index <= delay + 1
        }


def build_result_highlight_overrides(position: Position, highlights: ResultHighlights) -> SquareOverrides:
    """Map each square that a side in `highlights` occupies in `position` to a dict with that side's highlight."""
    return {
        square: {"result_highlight": highlight}
        for side, highlight in highlights.items()
        for square in iter_set_bits(position.get_pieces(side))
    }


def remove_result_highlight(frames: list[AnimationFrame]) -> list[AnimationFrame]:
    """Return `frames` without the win, loss or draw highlight, which must not appear until the last move's animation
    ends.
    """
    return [
        AnimationFrame({square: {"result_highlight": None} | frame.overrides.get(square, {}) for square in range(64)})
        for frame in frames
    ]


def generate_game_over_frames(history: History, highlights: ResultHighlights) -> Iterator[AnimationFrame]:
    """Yield the frames of the game-over animation for the last position of `history`, or nothing if `highlights` is
    empty.

    In Lines of Action, the pieces of the sides in `highlights` are highlighted in order of distance from the last move.
    In Reversi variants, the animation counts both sides' discs.
    """
    if not highlights:
        return
    position, no_highlight = history.position, {"result_highlight": None}
    if position.HAS_MOVING_PIECES:
        last_square = history.moves[-1].to_square if history.moves else 0
        squares = sorted(
            build_result_highlight_overrides(position, highlights),
            key=lambda square: _compute_chebyshev_distance(square, last_square),
        )
        for done_count in range(len(squares)):
            # There are few pieces, so each gets two frames.
            yield from [AnimationFrame(dict.fromkeys(squares[done_count:], no_highlight))] * 2
        return
    # Black counts from the top and White from the bottom at the same rate, so the winner finishes last.
    black, white = (
        list(iter_set_bits(position.get_pieces(BLACK))),
        list(iter_set_bits(position.get_pieces(WHITE)))[::-1],
    )
    for done_count in range(0, max(len(black), len(white)) + _DISCS_PER_FRAME, _DISCS_PER_FRAME):
        overrides: SquareOverrides = dict.fromkeys(black + white, no_highlight) | dict.fromkeys(
            black[done_count:] + white[done_count:], no_highlight | {"dim": True}
        )
        yield AnimationFrame(overrides, (min(done_count, len(black)), min(done_count, len(white))))
