"""Tournament data types. The `tournament` package implements pairing and scoring.

The values of the enums are stored in the database and written in JSON.
"""

from enum import StrEnum
from typing import NamedTuple

from loa_tui.rules.bitboard import BLACK, Side
from loa_tui.rules.game import GameConfig

MIN_DRAW_OFFER_MOVE_NUMBER = 10
"""The first move number at which a tournament game can be drawn by agreement."""


class PairingSystem(StrEnum):
    """The method by which a tournament pairs its players."""

    SWISS = "swiss"
    ROUND_ROBIN = "round-robin"
    ARENA = "arena"

    @property
    def display_name(self) -> str:
        """The name for use inside a sentence, such as "round robin"."""
        return "Swiss" if self is PairingSystem.SWISS else self.replace("-", " ")


class TournamentStatus(StrEnum):
    """The lifecycle state of a tournament."""

    WAITING = "waiting"
    RUNNING = "running"
    FINISHED = "finished"
    CANCELLED = "cancelled"

    @property
    def is_over(self) -> bool:
        """Whether the tournament is finished or cancelled."""
        return self in (TournamentStatus.FINISHED, TournamentStatus.CANCELLED)


class EntrantStatus(StrEnum):
    """The status of a tournament entrant, which determines whether they can be paired for a game."""

    IN = "in"
    PAUSED = "paused"
    """Excluded from pairing after forfeits, until the player rejoins."""
    LEFT = "left"


class PairingResult(StrEnum):
    """The result of a pairing, as counted in the standings."""

    BLACK = "black"
    WHITE = "white"
    DRAW = "draw"
    NEITHER = "neither"
    """A double forfeit."""
    VOID = "void"
    BYE = "bye"

    @classmethod
    def from_winner(cls, winner: Side | None) -> PairingResult:
        """Return the result of a win for `winner`, or `DRAW` if `winner` is None."""
        return cls.DRAW if winner is None else cls.BLACK if winner is BLACK else cls.WHITE

    def get_score(self, side: Side) -> float:
        """Return the points of `side`: 1 for a win, 0.5 for a draw, and otherwise 0."""
        return 0.5 if self is PairingResult.DRAW else float(self is PairingResult.from_winner(side))


class TournamentConfig(NamedTuple):
    """The settings that are fixed when a tournament is created."""

    name: str
    system: PairingSystem
    game_config: GameConfig
    rounds: int | None = None
    """The number of Swiss rounds. None means enough rounds to determine one winner."""
    is_double_round_robin: bool = False
    """Whether a round robin has a second cycle with colours swapped."""
    minutes: float = 60
    """The duration of an arena."""
    break_seconds: float = 30
    starts_at: float | None = None
    """The start time as a Unix timestamp, or None for a manual start."""

    @property
    def is_correspondence(self) -> bool:
        """Whether the time control is in days per move."""
        return bool(self.game_config.time_control and self.game_config.time_control.days)


class Tournament(NamedTuple):
    """A tournament's configuration (`plan`) and current state, without its entrants and pairings.

    The field names are also SQL parameter names, so renaming a field requires changing the queries.
    """

    id: int
    plan: TournamentConfig
    stage: TournamentStatus = TournamentStatus.WAITING
    round: int = 0
    """The number of the last paired round."""
    due: float | None = None
    """The server clock time at which the next round is paired, or an arena ends."""
    maker: int | None = None
    """The ID of the member who created it, or None if the admin did."""
    revision: int = 0
    """A counter that is incremented by any change to the tournament, its entrants or its games."""
    fixed_round_count: int | None = None
    """The final number of Swiss rounds, set when the last round is paired."""
    started_at: float | None = None
    """The Unix timestamp at which it started running, or None if it has not."""


class Entrant(NamedTuple):
    """A player in a tournament. `rating` is their rating at the time of entry."""

    player_id: int
    name: str
    rating: int = 1500
    attendance: EntrantStatus = EntrantStatus.IN
    missed_round_by_leaving: bool = False
    """Whether withdrawing caused a forfeit, or a round that was paired without the player."""


class Pairing(NamedTuple):
    """The IDs of two players paired in `round`, or a bye if `white` is None. `result` is None until their game ends."""

    round: int
    black: int
    white: int | None
    game: int | None = None
    """The game ID. None for a bye, or if a player was absent when the round was paired."""
    result: PairingResult | None = None
    forfeit: bool = False
    black_discs: int | None = None
    """Black's final disc score out of 64, if a Reversi game was played to the end."""
    ended: float = 0.0
    """The end time as a Unix timestamp."""
    overruled: bool = False
    """Whether the admin has overridden the game's result."""

    @property
    def is_played(self) -> bool:
        """Whether the pairing ended in a win or a draw without a forfeit, including a win or draw set by the admin."""
        return self.result in (PairingResult.BLACK, PairingResult.WHITE, PairingResult.DRAW) and not self.forfeit

    def get_opponent_id(self, player_id: int) -> int | None:
        """Return the ID of the opponent of `player_id`, or None for a bye."""
        return self.white if player_id == self.black else self.black


class TournamentRef(NamedTuple):
    """Reference from a game to its tournament.

    `tournament` is the tournament's ID, `event` is its name, and `round` is the round number, or None in an arena.
    """

    tournament: int
    event: str
    round: int | None
