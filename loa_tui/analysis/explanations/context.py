"""Input and output types of the functions that explain mistakes, and helpers that play move sequences."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from loa_tui.engine.adapter import Analysis
from loa_tui.rules import PASS, Move, Position, Side
from loa_tui.rules.bitboard import CORNERS


class MistakeTheme(StrEnum):
    """Category of a mistake. Each value except `NONE` also identifies the strategy lesson about that category."""

    NONE = ""
    FINISHING = "finishing"
    THREATS = "threats"
    SAFE_SQUARES = "safe-squares"
    CUTTING = "cutting"
    WALLS = "walls"
    COUNTS = "counts"
    CAPTURING = "capturing"
    STRAGGLERS = "stragglers"
    CENTRE = "centre"
    CORNERS = "corners"
    EDGES = "edges"
    MOBILITY = "mobility"
    QUIET_MOVES = "quiet-moves"
    PARITY = "parity"
    ENDGAME = "endgame"
    KEEPING_MAGIC = "keeping-magic"
    FACING_MAGIC = "facing-magic"


class Explanation(NamedTuple):
    """Explanation of why a move is a mistake.

    If `theme` is `MistakeTheme.NONE`, no specific reason was found, and the text only names the best move.
    """

    consequence: str = ""
    """Text on the played move's effect, which never names the best move. Empty if the move only misses an opportunity.
    """
    remedy: str = ""
    """Text on what the best move would have achieved."""
    theme: MistakeTheme = MistakeTheme.NONE
    mentions_reply: bool = False
    """Whether `consequence` names the opponent's reply."""
    loses_material: bool = False
    """Whether `consequence` is the loss of a piece or a corner."""

    @property
    def sentence(self) -> str:
        """The full explanation text, which is `consequence` followed by `remedy`. It is "" if the move is not a
        mistake.
        """
        return " ".join(f"{part}." for part in (self.consequence, self.remedy) if part)


@dataclass(frozen=True)
class MoveContext:
    """A played move with the analyses before and after it. `reply_analysis` is None if the move ends the game."""

    position: Position
    move: Move
    analysis: Analysis
    reply_analysis: Analysis | None

    @property
    def mover(self) -> Side:
        """The side that played `move`."""
        return self.position.turn

    @property
    def opponent(self) -> Side:
        """The side that replies to `move`."""
        return self.position.turn.opponent

    @property
    def mover_name(self) -> str:
        return self.mover.display_name

    @property
    def opponent_name(self) -> str:
        return self.opponent.display_name

    @property
    def best_move(self) -> Move:
        """The engine's best move in `position`: the first move of the principal variation in `analysis`."""
        return self.analysis.move

    @property
    def refutation(self) -> tuple[Move, ...]:
        """The principal variation after `move`, starting with the opponent's best reply."""
        return self.reply_analysis.line if self.reply_analysis else ()

    @property
    def reply(self) -> Move | None:
        """The opponent's best reply, or None if the game is over or the opponent must pass."""
        return self.reply_analysis.move if self.reply_analysis and self.reply_analysis.move != PASS else None

    @property
    def is_proven(self) -> bool:
        """Whether the engine's scores before and after `move` are both exact results, not estimates."""
        return self.analysis.exact and (self.reply_analysis is None or self.reply_analysis.exact)

    @cached_property
    def position_after(self) -> Position:
        """The position after `move`."""
        return self.position.play_unchecked(self.move)

    @cached_property
    def position_after_best_move(self) -> Position:
        """The position after `best_move`."""
        return self.position.play_unchecked(self.best_move)

    @cached_property
    def position_after_best_reply(self) -> Position:
        """The position after `best_move` and the opponent's best reply to it, if `analysis.line` includes a reply."""
        return play_line(self.position, self.analysis.line[:2])

    @cached_property
    def replies_to_best_move(self) -> list[Move]:
        """The opponent's legal moves after `best_move`."""
        return self.position_after_best_move.legal_moves()

    @property
    def move_text(self) -> str:
        """`move` in display notation."""
        return self.position.format_move(self.move)

    @property
    def best_move_text(self) -> str:
        """`best_move` in display notation."""
        return self.position.format_move(self.best_move)

    @property
    def reply_text(self) -> str:
        """`reply` in display notation."""
        return self.position_after.format_move(self.reply or PASS)

    @property
    def _sentence_subject(self) -> str:
        """The opening words of an explanation, which are the notation of the played move.

        For a Reversi corner move, the words "takes a corner, but" are appended. Beginners learn that corners are good,
        so a criticism of a corner move acknowledges the corner first.
        """
        takes_corner = not self.position.HAS_MOVING_PIECES and self.move.to_square in CORNERS
        return f"{self.move_text} takes a corner, but" if takes_corner else self.move_text

    def describe_reply_prevention(self, default: str) -> str:
        """Return a verb phrase for how `best_move` prevents the opponent's `reply` in Reversi.

        The phrase is "takes that square first" if `best_move` and `reply` are on the same square, and otherwise
        `default`.
        """
        return "takes that square first" if self.reply and self.best_move.to_square == self.reply.to_square else default

    def explain_move_effect(self, effect: str, remedy: str, theme: MistakeTheme) -> Explanation:
        """Build an explanation with the mistake category `theme` from two verb phrases.

        `effect` describes what the played move does, and `remedy` describes what the best move would have done.
        """
        return Explanation(f"{self._sentence_subject} {effect}", f"{self.best_move_text} {remedy}", theme)

    def explain_opponent_refutation(
        self, effect: str, remedy: str, theme: MistakeTheme, loses_material: bool = False
    ) -> Explanation:
        """Build an explanation with the mistake category `theme` for a move that the opponent's reply refutes.

        `effect` is a verb phrase for the played move that names the reply, and `remedy` is a verb phrase for the best
        move. `loses_material` is true if the reply wins a piece or a corner.
        """
        return self.explain_move_effect(effect, remedy, theme)._replace(
            mentions_reply=True, loses_material=loses_material
        )

    def explain_missed_opportunity(self, opportunity: str, remedy: str, theme: MistakeTheme) -> Explanation:
        """Build an explanation stating that the played move misses `opportunity`, a noun phrase such as "a win".

        `remedy` is a verb phrase for what the best move achieves, and `theme` is the category of the mistake.
        """
        return Explanation("", f"{self._sentence_subject} misses {opportunity}: {self.best_move_text} {remedy}", theme)


def list_position_move_pairs(position: Position, line: tuple[Move, ...]) -> list[tuple[Position, Move]]:
    """Play the move sequence `line` from `position`, and return each move paired with the position before that move."""
    pairs = []
    for move in line:
        pairs.append((position, move))
        position = position.play_unchecked(move)
    return pairs


def play_line(position: Position, line: tuple[Move, ...]) -> Position:
    """Return the position after playing the move sequence `line` from `position`."""
    for move in line:
        position = position.play_unchecked(move)
    return position


def list_immediate_wins(position: Position) -> list[Move]:
    """Return the moves that win the game immediately for the side to move in `position`."""
    outcomes = ((move, position.play_unchecked(move).get_outcome()) for move in position.legal_moves())
    return [move for move, outcome in outcomes if outcome and outcome.winner is position.turn]


def is_immediate_loss(position: Position, move: Move) -> bool:
    """Return whether playing `move` in `position` loses immediately, or lets the opponent win with the next move."""
    position_after = position.play_unchecked(move)
    outcome = position_after.get_outcome()
    return outcome.winner is position_after.turn if outcome else bool(list_immediate_wins(position_after))
