"""Immutable values that the club's repositories return."""

from enum import Enum, auto
from typing import NamedTuple

from loa_tui.rules.time_control import TimeControl


class Challenge(NamedTuple):
    """A request from the player `sender_id` to play a game against the player `receiver_id`.

    If `receiver_id` is None, any player may accept. `side` is the colour that the sender will play.
    """

    id: int
    sender_id: int
    sender_name: str
    receiver_id: int | None
    receiver_name: str | None
    variant_key: str
    side: int
    clock: TimeControl | None = None
    casual: bool = False
    previous_game_id: int | None = None
    """The ID of the previous game, if this is a rematch request."""
    is_sender_reconnecting: bool = False
    """Whether this is a real-time challenge in the grace period after its sender's disconnection."""


class InvitationAbort(NamedTuple):
    """A record of an aborted game, `game_id`, that began when the player `invitee_id` accepted an invitation."""

    game_id: int
    invitee_id: int
    player_id: int | None
    """The ID of the player who aborted the game or missed the first move, or None if that is unknown."""
    player_name: str | None
    is_timeout: bool
    is_reported: bool
    """Whether the invitation's sender has been notified of the abort."""


class Invitation(NamedTuple):
    """An invitation to a game, which anyone who has the invitation URL can accept.

    `side` is the side that the sender will play.
    """

    code: str
    sender_id: int
    sender_name: str
    variant_key: str
    side: int
    clock: TimeControl | None
    casual: bool
    invitee_id: int | None
    """The ID of the player who accepted the invitation, or None."""
    game_id: int | None
    """The ID of the resulting game, or None if that has not started."""
    abort: InvitationAbort | None = None
    """The details of the invitation's previous game if that game was aborted, or None. A new acceptance resets it to
    None.
    """


class Spectators(NamedTuple):
    """The sorted `names` of a game's registered spectators, and the number of anonymous browsers that watch it."""

    names: tuple[str, ...] = ()
    anonymous_count: int = 0


class LiveGame(NamedTuple):
    """A summary of an unfinished game between two users."""

    id: int
    variant_key: str
    black_id: int
    black_name: str
    white_id: int
    white_name: str
    ply_count: int = 0
    clock: str = ""
    has_stall_warning: bool = False
    """Whether the player to move in an untimed game has been warned that the opponent can soon claim the win."""
    tournament_id: int | None = None

    @property
    def mover_id(self) -> int:
        """The ID of the player to move. A pass counts as a ply, so the sides always alternate."""
        return self.white_id if self.ply_count % 2 else self.black_id

    def get_opponent_name(self, player_id: int) -> str:
        """Return the name of the opponent of `player_id`."""
        return self.white_name if player_id == self.black_id else self.black_name


class ClubGame(NamedTuple):
    """A summary of one game between two users, as listed for the server administrator.

    The field names are used as JSON keys. `ended` is a Unix timestamp.
    """

    id: int
    game: str
    black: str
    white: str
    clock: str | None
    plies: int
    result: str | None
    reason: str | None
    rated: bool
    void: bool
    ended: float | None


class ClockPauseReason(Enum):
    """The reason why a game's clock is stopped."""

    PAUSED = auto()
    """The admin has paused all of the server's clocks with `loa club pause`."""
    OUTAGE = auto()
    """The server is down or suspended, or its writes are failing."""
    RESTART = auto()
    """The server has restarted, and a player has not reconnected yet."""


class TurnTiming(NamedTuple):
    """The timing of the current turn in a live game, measured by the server clock."""

    used_seconds: float = 0.0
    """The seconds elapsed since the players' remaining times were last stored."""
    pause_reason: ClockPauseReason | None = None
    seconds_until_win_claimable: float | None = None
    """The seconds until the waiting player may claim a win because the player to move is taking too long in an untimed
    game.

    It is None if the player to move has not been warned.
    """


class StandingsRow(NamedTuple):
    """A row of the club standings.

    The field names are JSON keys. `games` and `points` are all-time or monthly totals.
    """

    rank: int
    player: int
    name: str
    game: str
    rating: int
    games: int
    points: float
    provisional: bool


class DisconnectCommand(NamedTuple):
    """A request that the server disconnect the player `player_id` or the device `fingerprint`, and show `reason`.

    The server also refreshes every user's lobby on each command. A command with no fields set only refreshes the lobby.
    """

    reason: str = ""
    player_id: int | None = None
    fingerprint: str | None = None


class Rematch(NamedTuple):
    """The rematch state of a finished game between two users.

    `sender_id` is the player who is offering a rematch, `decliner_id` is the player who declined one, and `game_id` is
    the new game. Each is None if it does not apply.
    """

    sender_id: int | None = None
    decliner_id: int | None = None
    game_id: int | None = None
