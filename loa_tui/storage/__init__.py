"""Repositories over one SQLite file that many processes share. All of the database's SQL is in this package."""

from pathlib import Path

from loa_tui.storage.connection import AccessMode
from loa_tui.storage.database import DEFAULT_BUSY_TIMEOUT, Database
from loa_tui.storage.devices import DeviceRepository
from loa_tui.storage.errors import CorruptGameError, DatabaseLockedError, RevisionConflictError, StoreError
from loa_tui.storage.files import get_data_directory
from loa_tui.storage.game_deadlines import TimeoutRepository
from loa_tui.storage.games import GameRepository
from loa_tui.storage.learning_data import LearningRepository, StudyRepository
from loa_tui.storage.lobby import InvitationRepository, LobbyRepository
from loa_tui.storage.members import MemberRepository
from loa_tui.storage.messages import MessageRepository
from loa_tui.storage.models import Player, StoredGame
from loa_tui.storage.players import PlayerRepository
from loa_tui.storage.rated_positions import RatedPositionCache
from loa_tui.storage.results import RatingRepository, ResultRepository
from loa_tui.storage.server_clock import ServerClock
from loa_tui.storage.standings import StandingsRepository
from loa_tui.storage.tournaments import PairingRepository, TournamentRepository

__all__ = [
    "AccessMode",
    "CorruptGameError",
    "DatabaseLockedError",
    "Player",
    "RevisionConflictError",
    "Store",
    "StoreError",
    "StoredGame",
    "get_data_directory",
]


class Store:
    """The repositories of the database in `directory`, or of an in-memory database if `directory` is None.

    `busy_timeout` is the number of seconds to wait for another process's lock.
    """

    def __init__(
        self, directory: Path | None, busy_timeout: float = DEFAULT_BUSY_TIMEOUT, access: AccessMode = AccessMode.WRITE
    ) -> None:
        self.database = Database(directory, busy_timeout, access)
        self.players = PlayerRepository(self.database)
        self.games = GameRepository(self.database)
        self.ratings = RatingRepository(self.database)
        self.rated_positions = RatedPositionCache(self.database)
        self.learning = LearningRepository(self.database)
        self.studies = StudyRepository(self.database)
        self.results = ResultRepository(self.database)
        self.lobby = LobbyRepository(self.database, self.games)
        self.invitations = InvitationRepository(self.database)
        self.devices = DeviceRepository(self.database)
        self.members = MemberRepository(self.database, self.players)
        self.standings = StandingsRepository(self.database)
        self.server_clock = ServerClock(self.database)
        self.timeouts = TimeoutRepository(self.database, self.games)
        self.tournaments = TournamentRepository(self.database)
        self.pairings = PairingRepository(self.database)
        self.messages = MessageRepository(self.database)

    def close(self) -> None:
        """Checkpoint the WAL and close the connection."""
        self.database.close()
