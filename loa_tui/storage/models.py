"""Immutable values that the player, game, result and learning repositories return."""

from dataclasses import dataclass
from typing import NamedTuple

from loa_tui.rules import Game, GamePlayer, Side, Termination, daily
from loa_tui.rules.tournament import TournamentRef

BROWSER_PREFIX = "browser:"
"""The prefix of a browser's fingerprint."""
GUEST_PREFIX = "guest:"
"""The prefix of a guest's key."""


@dataclass(frozen=True)
class Player:
    """A user account. `key` is a device fingerprint, "local" for the local player, or a guest token."""

    id: int
    key: str
    name: str

    @property
    def is_guest(self) -> bool:
        """Whether the player logged in without a key. Guests are deleted when they disconnect."""
        return self.key.startswith(GUEST_PREFIX)

    @property
    def game_player(self) -> GamePlayer:
        """The `GamePlayer` that represents this account in a game."""
        return GamePlayer(self.name, player=self.id)


@dataclass(frozen=True)
class StoredGame:
    """A game with its storage metadata. `id` is 0 until the game is inserted."""

    game: Game
    id: int = 0
    revision: int = 0
    ranked: bool = False
    draw_offer: Side | None = None
    void: bool = False
    """Whether the admin has voided the game. A game that was voided before it finished has no outcome."""
    tournament_ref: TournamentRef | None = None

    @property
    def is_over(self) -> bool:
        """Whether the game has a result, or has been voided (cancelled without a result)."""
        return bool(self.game.outcome or self.void)

    @property
    def is_live(self) -> bool:
        """Whether the game is between two different users."""
        black, white = (game_player.player for game_player in self.game.players)
        return None not in (black, white) and black != white

    @property
    def deletion_denial_reason(self) -> str | None:
        """The reason why a player may not delete the game, or None if they may."""
        if self.ranked:
            return "a ranked Daily can't be deleted"
        return "a game against another player is theirs too, so it can't be deleted" if self.is_live else None

    @property
    def unrated_reason(self) -> str:
        """The reason why the game is unrated, as a phrase to display after "unrated:", or "" if the game is rated."""
        game = self.game
        reasons = {
            "the host has voided it": self.void,
            "a forfeit": game.declared_outcome and game.declared_outcome.termination is Termination.FORFEIT,
            "a game between people": game.human_side is None and not self.is_live,
            "a practice Daily": game.daily and not self.ranked,
            "from a position of your own": not game.has_standard_start,
            "you had help": game.assisted,
            "a casual game": game.casual,
            "the computer had to stop short on this machine": game.has_truncated_search,
        }
        return next((reason for reason, applies in reasons.items() if applies), "")

    @property
    def is_rated(self) -> bool:
        """Whether the game's result counts toward the player's rating."""
        return not self.unrated_reason

    @property
    def is_open_ranked_attempt(self) -> bool:
        """Whether the game is an unfinished daily challenge game whose score can still enter that day's leaderboard."""
        day = self.game.daily
        return self.ranked and not self.game.outcome and day is not None and daily.is_day_open_for_ranking(day)


class RatingChange(NamedTuple):
    """A player's rating before and after one game."""

    before: float
    after: float
    is_first_game: bool = False
    """Whether the game was the player's first rated game in the variant, so that the rating `before` was never
    displayed.
    """


class DrillMiss(NamedTuple):
    """An opening drill position that the player answered wrongly. The field names are SQL column names.

    `moves` is the move sequence from the position `start` to the drill position, and `answers` lists the correct moves.
    """

    game: str
    key: str
    title: str
    start: str
    moves: str
    answers: str
    due: str = ""
    successes: int = 0


class Mistake(NamedTuple):
    """A mistake from one of the player's games, scheduled for spaced repetition."""

    game: str
    position: str
    mover_wins: bool
    move: str
    better: str
    """The move that the review recommended."""
    due: str = ""
    """The next review date as YYYY-MM-DD, or "" if the exercise has never been failed."""
    successes: int = 0
    """The number of correct answers since the last failure."""


class StudyRow(NamedTuple):
    """A study's summary for listings. `id` is 0 until the study is inserted."""

    id: int
    revision: int
    name: str
    game: str
    position: str


APPROVAL_MESSAGE = (
    "This device is waiting for the host to approve it, or the key that linked it, with `loa club add`: "
    "an older release did not record why that key was let in."
)


class LeaderboardRow(NamedTuple):
    """A row of the leaderboard of one daily challenge. `player` is the player's ID."""

    rank: int
    name: str
    score: int
    player: int


class ResultCounts(NamedTuple):
    """The numbers of wins, draws and losses of one player in one variant at one engine difficulty level.

    `game` is the variant key. `level` is None for games against other users. `best` is the player's highest score.
    """

    game: str
    level: str | None
    wins: int
    draws: int
    losses: int
    best: int | None
