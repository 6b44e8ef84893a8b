"""Position editor model."""

from dataclasses import replace
from typing import Any

from loa_tui import records
from loa_tui.rules import BLACK, WHITE, Game, History, InvalidPositionError, LoaError, Position, Side, Variant
from loa_tui.rules.reversi import MAGIC_DISC_COUNT
from loa_tui.rules.symmetry import SYMMETRIES, list_symmetric_bitboards

_HORIZONTAL_FLIP_INDEX = next(
    number for number, symmetry in enumerate(SYMMETRIES) if symmetry[0] == 7 and symmetry[8] == 15
)


class PositionEditor:
    """Editable position with undo. The position need not be playable."""

    def __init__(self, variant: Variant, position: Position | None = None) -> None:
        self.variant = variant
        self.position = position or variant.create_position()
        self._undo_stack: list[tuple[Variant, Position]] = []

    def _set_position_with_undo(self, position: Position, variant: Variant | None = None) -> None:
        if (variant or self.variant, position) != (self.variant, self.position):
            self._undo_stack.append((self.variant, self.position))
            self.variant, self.position = variant or self.variant, position

    def _replace_position_fields(self, **fields: Any) -> None:
        self._set_position_with_undo(replace(self.position, **fields))

    def set_piece(self, square: int, side: Side | None) -> None:
        """Place a piece of `side` on `square`, or empty the square if `side` is None."""
        black, white = (
            self.position.get_pieces(piece_side) & ~(1 << square) | (piece_side is side) << square
            for piece_side in Side
        )
        self._replace_position_fields(black=black, white=white)

    def cycle_piece(self, square: int) -> None:
        """Change the contents of `square` to the next state in the cycle: empty, black piece, white piece."""
        self.set_piece(square, {None: BLACK, BLACK: WHITE, WHITE: None}[self.position.get_side_at(square)])

    def switch_side_to_move(self) -> None:
        """Change the side to move."""
        self._replace_position_fields(turn=self.position.turn.opponent)

    def cycle_magic_disc_count(self, side: Side) -> None:
        """Increment `side`'s magic disc count, wrapping to 0. Raise `LoaError` if the variant has no magic discs."""
        magic_counts = [self.position.count_magic_discs(piece_side) for piece_side in Side]
        if (magic_count := magic_counts[side]) is None:
            raise LoaError("only Force Rollover has magic discs")
        magic_counts[side] = (magic_count + 1) % (MAGIC_DISC_COUNT + 1)
        self._replace_position_fields(magic_disc_counts=tuple(magic_counts))

    def clear_board(self) -> None:
        self._replace_position_fields(black=0, white=0)

    def reset_board(self, variant: Variant | None = None) -> None:
        """Load the standard start position of `variant`, by default the current variant."""
        self._set_position_with_undo((variant or self.variant).create_position(), variant)

    def mirror_board(self) -> None:
        """Flip the board horizontally."""
        black, white = (
            list_symmetric_bitboards(self.position.get_pieces(side))[_HORIZONTAL_FLIP_INDEX] for side in Side
        )
        self._replace_position_fields(black=black, white=white)

    def load_position(self, text: str) -> None:
        """Replace the edited position with the position parsed from the notation `text`, and switch to its variant."""
        try:
            game = records.read_position(text)
        except LoaError as error:
            try:
                game = records.read_position(text, self.variant)
            except LoaError:
                raise error from None
        fits_variant = game.variant.position_class is self.variant.position_class and not game.has_standard_start
        self._set_position_with_undo(game.history.position, self.variant if fits_variant else game.variant)

    def undo_change(self) -> None:
        """Revert the last edit. Raise `LoaError` if there is no edit to revert."""
        if not self._undo_stack:
            raise LoaError("there is no change to undo")
        self.variant, self.position = self._undo_stack.pop()

    @property
    def validation_error(self) -> str:
        """The reason the position is unplayable, or "" if it is playable."""
        try:
            position = self.variant.create_position(str(self.position))
        except InvalidPositionError as error:
            return str(error)
        if position.get_outcome():
            connected_sides = [side.display_name for side in Side if len(position.list_groups(side)) == 1]
            reason = (
                f"{' and '.join(connected_sides)} {'is' if len(connected_sides) == 1 else 'are'} joined"
                if connected_sides
                else "neither side can move"
            )
            return f"the game is already over: {reason}"
        return ""

    def build_game(self) -> Game:
        """Return a game that starts from the edited position.

        Raise `LoaError` with the message `validation_error` if the position is unplayable.
        """
        if error := self.validation_error:
            raise LoaError(error)
        return Game(self.variant, History.from_moves(self.position))
