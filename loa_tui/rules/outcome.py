"""Game outcomes, termination reasons and scores."""

from enum import StrEnum
from typing import NamedTuple, override

from loa_tui.rules.bitboard import Side


class Termination(StrEnum):
    """The reason why a game ended. The values are stored in the database and written in JSON."""

    JOINED = "joined"
    JOINED_BY_CAPTURE = "joined by capture"
    BOTH_JOINED = "both joined"
    REPETITION = "repetition"
    DISCS = "discs"
    # These do not follow from the moves.
    RESIGNED = "resigned"
    AGREED = "agreed"
    ABANDONED = "abandoned"
    STATED = "stated"
    TIME = "time"
    FORFEIT = "forfeit"


_TERMINATION_TEMPLATES = {
    Termination.JOINED: "all of {winner}'s pieces are joined",
    Termination.JOINED_BY_CAPTURE: "{loser}'s capture left {winner} joined",
    Termination.BOTH_JOINED: "the last move joined both sides",
    Termination.REPETITION: "the same position came up three times",
    Termination.DISCS: "neither side can move, and {winner} has more discs",
    Termination.RESIGNED: "{loser} resigned",
    Termination.AGREED: "both players agreed",
    Termination.ABANDONED: "{loser} left the game",
    Termination.STATED: "the record says so",
    Termination.TIME: "{loser} ran out of time",
    Termination.FORFEIT: "{loser} forfeited the game",
}


class Outcome(NamedTuple):
    """The `winner` (None for a draw) and `termination` of a game. `str(outcome)` describes both in a sentence."""

    winner: Side | None
    termination: Termination

    @property
    def result(self) -> str:
        """The machine-readable result: "black", "white" or "draw"."""
        return "draw" if self.winner is None else self.winner.display_name.lower()

    @property
    def headline(self) -> str:
        """One of "Black wins", "White wins" or "Draw"."""
        return "Draw" if self.winner is None else f"{self.winner.display_name} wins"

    @property
    def termination_text(self) -> str:
        """A clause that describes `termination`, such as "Black resigned"."""
        if self.winner is None:
            return _TERMINATION_TEMPLATES[self.termination].format(winner="neither")
        return _TERMINATION_TEMPLATES[self.termination].format(
            winner=self.winner.display_name, loser=self.winner.opponent.display_name
        )

    def get_result_for(self, side: Side) -> str:
        """Return "win", "draw" or "loss" from the point of view of `side`."""
        return "draw" if self.winner is None else "win" if self.winner is side else "loss"

    @override
    def __str__(self) -> str:
        return f"{self.headline}: {self.termination_text}."


class Score(NamedTuple):
    """The `points` scored in a game against the computer. `breakdown` is text that shows how they were computed."""

    points: int
    breakdown: str
