"""Base classes for the game-specific board and evaluation that the searches use."""

from array import array

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython
from loa_tui.engine.kernel import lookup_tables
from loa_tui.engine.kernel.limits import SearchLimits

if not cython.compiled:
    from loa_tui.engine.kernel.bits import EMPTY, ONE, Bits, hash_pair
    from loa_tui.engine.kernel.constants import MAX_MOVES, MAX_PLY, ONGOING


class Board:
    """Stack of positions indexed by ply from the search root. Subclasses implement the rules.

    At each ply, `own` is the bitboard of the side to move, and `enemy` is the opponent's.
    """

    def __init__(self) -> None:
        self.own = lookup_tables.build_filled_list(MAX_PLY, 0)
        self.enemy = lookup_tables.build_filled_list(MAX_PLY, 0)
        self.reserves = lookup_tables.build_filled_list(MAX_PLY, 0)
        self.moves = array("i", [0]) * (MAX_PLY * MAX_MOVES)
        self.ply = 0

    def set_position(self, own: Bits, enemy: Bits, reserves: int) -> None:
        """Set the root position to the bitboards `own` (the side to move) and `enemy`.

        `reserves` packs the unplayed magic discs: the mover's count plus four times the opponent's.
        """
        self.ply = 0
        self.own[0] = own
        self.enemy[0] = enemy
        self.reserves[0] = reserves

    def generate_moves(self) -> int:
        """Write the legal moves to the `moves` array at offset `ply * MAX_MOVES`, and return their count.

        If the side to move must pass, the pass is written as the only move.
        """
        return 0

    def generate_moves_to(self, targets: Bits) -> int:
        """Generate the legal moves whose destination is in the bitboard `targets`, and return the number generated.

        An implementation may generate other legal moves as well. The moves are stored as in `generate_moves`.
        """
        return self.generate_moves()

    def count_moves(self) -> int:
        return self.generate_moves()

    def do_move(self, move: int) -> None:
        """Push the position after `move` onto the stack. Decrement `ply` to undo it."""

    def get_result(self) -> int:
        """Return the score for the side to move if the game is over, and `ONGOING` otherwise."""
        return ONGOING

    def can_win_in_one_move(self) -> bool:
        """Return whether the side to move can win in one move by connecting its pieces. Always False in Reversi."""
        return False

    def is_threatened(self) -> bool:
        """Return whether the opponent could win in one move if it were their turn. Always False in Reversi."""
        return False

    def get_tactical_targets(self) -> Bits:
        """Return a bitboard of destination squares. The quiescence search examines only the moves to these squares."""
        return EMPTY

    def compute_key(self) -> Bits:
        return hash_pair(self.own[self.ply], self.enemy[self.ply]) ^ ONE * self.reserves[self.ply] << 40

    def generate_moves_starting_with(self, move: int) -> int:
        """Generate moves like `generate_moves`, with `move` first if it is legal."""
        move_count = self.generate_moves()
        self.swap_move_to_front(move, move_count)
        return move_count

    def swap_move_to_front(self, move: int, move_count: int) -> bool:
        """Swap `move` to the front of the `move_count` generated moves, and return whether `move` was among them."""
        first = self.ply * MAX_MOVES
        for index in range(first, first + move_count):
            if self.moves[index] == move:
                self.moves[index] = self.moves[first]
                self.moves[first] = move
                return True
        return False

    def get_root_position(self) -> tuple[Bits, Bits, int]:
        """Return the root position as `(own, enemy, reserves)`, the arguments of `set_position`."""
        return self.own[0], self.enemy[0], self.reserves[0]

    def get_root_key(self) -> Bits:
        return self.compute_key()

    def list_legal_moves(self) -> list[int]:
        if self.get_result() != ONGOING:
            return []
        first = self.ply * MAX_MOVES
        return [self.moves[first + index] for index in range(self.generate_moves())]

    def advance_root(self, move: int) -> None:
        """Play `move` and make the resulting position the root."""
        self.do_move(move)
        self.set_position(self.own[self.ply], self.enemy[self.ply], self.reserves[self.ply])

    def run_perft(self, depth: int, search_limits: SearchLimits) -> int:
        with cython.nogil:
            return self._count_leaves(depth, search_limits) if depth else 1

    def _count_leaves(self, depth: int, search_limits: SearchLimits) -> int:
        if self.get_result() != ONGOING:
            return 0
        if depth == 1:
            return self.count_moves()
        total = 0
        first = self.ply * MAX_MOVES
        if not search_limits.increment_node_count():
            for index in range(first, first + self.generate_moves()):
                self.do_move(self.moves[index])
                total += self._count_leaves(depth - 1, search_limits)
                self.ply -= 1
        return total


class Evaluation:
    def evaluate_position(self, own: Bits, enemy: Bits, reserves: int, ply: int) -> int:
        """Return the static evaluation of the position at `ply`, for the side to move.

        `own` and `enemy` are the bitboards of the side to move and the opponent, and `reserves` packs their magic disc
        counts. The call is fastest if the parent position was evaluated at `ply - 1`.
        """
        return 0

    def evaluate_root(self, own: Bits, enemy: Bits, reserves: int) -> int:
        """Return the result of `evaluate_position` at ply 0.

        This wrapper exists because Python code cannot call the compiled `evaluate_position`.
        """
        return self.evaluate_position(own, enemy, reserves, 0)

    def update_accumulator(self, own: Bits, enemy: Bits, ply: int) -> None:
        """Update the network's cached input sums at `ply` for the bitboards `own` and `enemy`, without computing a
        score.

        Child positions are evaluated incrementally from these sums.
        """

    def prepare_policy(self, own: Bits, enemy: Bits) -> None:
        """Precompute the position features that `get_policy_score` needs to score moves for move ordering.

        `own` and `enemy` are the bitboards of the side to move and of the opponent.
        """

    def get_policy_score(self, move: int) -> int:
        """Return the log-odds, in units of 1/256, that `move` is the best move."""
        return 0
