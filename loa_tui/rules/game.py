"""The immutable state of a game: its history, players, clocks and outcome."""

from dataclasses import dataclass, replace
from datetime import date
from itertools import islice
from typing import NamedTuple

from loa_tui.rules.bitboard import Side
from loa_tui.rules.daily import get_today
from loa_tui.rules.history import History
from loa_tui.rules.outcome import Outcome, Score, Termination
from loa_tui.rules.position import PASS
from loa_tui.rules.time_control import TimeControl
from loa_tui.rules.variants import Variant

NAMED_LEVELS = ("easy", "medium", "hard", "expert")
"""The named computer levels, weakest first. `rules/levels.py` adds the numbered ones."""


@dataclass(frozen=True)
class GamePlayer:
    """The player of one side: a human or the engine.

    `level` is the engine's difficulty level, or None for a human. `player` is a human player's database ID.
    """

    name: str = ""
    level: str | None = None
    player: int | None = None


@dataclass(frozen=True)
class Game:
    """A move history with its players, clocks and outcome. `seed` makes the computer's moves reproducible."""

    variant: Variant
    history: History
    players: tuple[GamePlayer, GamePlayer] = (GamePlayer(), GamePlayer())
    seed: int = 0
    daily: date | None = None
    assisted: bool = False
    declared_outcome: Outcome | None = None
    """An outcome that does not follow from the moves, such as a resignation."""
    played_on: str = ""
    """The date in YYYY-MM-DD format, or the known prefix of it."""
    time_control: TimeControl | None = None
    time_left: tuple[float, float] | None = None
    """Black's and White's remaining seconds at the last clock update."""
    given_ply_count: int = 0
    """The number of initial plies that came from a random opening and not from the players."""
    casual: bool = True
    """Whether the game was created as unrated."""
    has_truncated_search: bool = False
    """Whether a slow kernel has searched fewer nodes for a computer move than the level specifies."""
    coached: bool = False
    """Whether the coach is enabled."""
    clock_updated_at: float | None = None
    """In a server game, the Unix timestamp at which `time_left` was measured."""
    takeback_requester: Side | None = None
    """The side that has a pending takeback request."""
    has_resignation_score: bool = False
    """Whether a resignation is scored like any other loss, as in games stored or exported before version 2.0."""

    @property
    def outcome(self) -> Outcome | None:
        """The game's outcome, or None if the game is unfinished.

        An outcome that the moves determine takes precedence over `declared_outcome`, such as a resignation.
        """
        return self.history.outcome or self.declared_outcome

    @property
    def has_standard_start(self) -> bool:
        """Whether the game began from the standard start position of its variant."""
        return str(self.history.start) == self.variant.start_notation

    @property
    def human_side(self) -> Side | None:
        """The human's side in a game against the computer, and otherwise None."""
        human_sides = [side for side in Side if not self.players[side].level]
        return human_sides[0] if len(human_sides) == 1 else None

    @property
    def level(self) -> str | None:
        """The engine level of the computer player, or None in a game between humans."""
        return self.players[0].level or self.players[1].level

    @property
    def both_players_have_moved(self) -> bool:
        """Whether each side has made a move, not counting passes or the `given_ply_count` plies of a random opening.

        Once this is true, the clocks run and the game can no longer be aborted.
        """
        plies = islice(self.history.iter_plies(), self.given_ply_count, None)
        movers = (position.turn for position, move in plies if move != PASS)
        first_mover = next(movers, None)
        return any(mover is not first_mover for mover in movers)

    @property
    def running_clock_side(self) -> Side | None:
        """The side whose clock is running, or None. The computer's clock never runs."""
        turn = self.history.position.turn
        return (
            turn
            if self.time_left and not (self.outcome or self.players[turn].level) and self.both_players_have_moved
            else None
        )

    @property
    def deadline(self) -> float | None:
        """In a server game, the Unix timestamp at which the running clock reaches zero."""
        if self.clock_updated_at is None or not self.time_left or (side := self.running_clock_side) is None:
            return None
        return self.clock_updated_at + self.time_left[side]

    @property
    def is_correspondence(self) -> bool:
        """Whether the time control is in days per move."""
        return bool(self.time_control and self.time_control.days)

    def with_clocks_at(self, timestamp: float) -> Game:
        """Return a copy of this server game with `time_left` updated to the Unix time `timestamp`."""
        if (deadline := self.deadline) is None or not self.time_left:
            return replace(self, clock_updated_at=timestamp)
        time_left, turn = list(self.time_left), self.history.position.turn
        # If the system clock moves backwards, the remaining time must not increase.
        time_left[turn] = min(max(deadline - timestamp, 0.0), time_left[turn])
        return replace(self, time_left=(time_left[0], time_left[1]), clock_updated_at=timestamp)

    @property
    def score(self) -> Score | None:
        """The human's score in a finished game against the computer, and otherwise None."""
        side, outcome = self.human_side, self.outcome
        if side is None or outcome is None:
            return None
        if outcome == Outcome(side.opponent, Termination.RESIGNED) and not self.has_resignation_score:
            return Score(0, "0 for a resignation")
        return self.history.position.compute_score(side, outcome, self.history.count_moves_by(side))

    def with_scoring_rule_matching_points(self, points: object) -> Game:
        """Return a copy with `has_resignation_score` set, if that flag is needed for the score to equal `points`.

        Otherwise return this game unchanged. `points` is the score stated in an imported record. The score is always
        computed from the game, so a record cannot set an arbitrary score.
        """
        if not (self.declared_outcome and self.score) or self.score.points == points:
            return self
        rescored = replace(self, has_resignation_score=True)
        return rescored if rescored.score and rescored.score.points == points else self

    @property
    def names(self) -> list[str]:
        """Black's and White's names, which may be empty."""
        return [player.name for player in self.players]

    def get_player_name(self, side: Side) -> str:
        """Return the name of the player of `side`, or the name of the colour if the player's name is empty."""
        return self.players[side].name or side.display_name


class GameConfig(NamedTuple):
    """The settings of a server game between two humans: variant, time control, and whether it is `casual` (unrated)."""

    variant: Variant
    time_control: TimeControl | None = None
    casual: bool = False

    def create_game(self, black: GamePlayer, white: GamePlayer) -> Game:
        """Return a game between `black` and `white`, with no moves and full clocks."""
        time_left = (self.time_control.seconds, self.time_control.seconds) if self.time_control else None
        game = Game(
            self.variant, History.from_moves(self.variant.create_position()), (black, white), played_on=str(get_today())
        )
        return replace(game, time_control=self.time_control, time_left=time_left, casual=self.casual)
