"""Administration of a club and its tournaments, for `loa club`.

Every operation goes through the database, so access is controlled by the data directory's file permissions.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from loa_tui.rules import BLACK, WHITE, LoaError, Outcome, Termination
from loa_tui.rules.tournament import PairingResult, TournamentConfig
from loa_tui.storage import AccessMode, CorruptGameError, Player, Store, StoredGame, files, get_data_directory
from loa_tui.storage.club_models import ClubGame, DisconnectCommand, LiveGame, StandingsRow
from loa_tui.storage.member_models import Device, Member, RevocationReason
from loa_tui.storage.members import ADMIN_LINK_CODE_TTL_MINUTES
from loa_tui.text import pluralize, quote_input, strip_control_chars
from loa_tui.tournament import formatting, lifecycle, state
from loa_tui.tournament.state import TournamentState

_MAX_ANNOUNCEMENT_LENGTH = 300


@contextmanager
def open_club_admin(read_only: bool = False) -> Iterator[ClubAdmin]:
    """Open the club in the data directory, and yield its `ClubAdmin`. If `read_only` is true, nothing is written.

    This function never creates a database or a player. Raise `LoaError` if the database is missing or unreadable.
    """
    directory = get_data_directory()
    try:
        (directory / files.STORE_FILE_NAME).stat()
    except FileNotFoundError:
        raise LoaError(f"there is no club in {directory}; run `loa serve` first, or set LOA_HOME") from None
    except OSError as error:
        raise LoaError(f"can't read the club in {directory}: {error.strerror}") from None
    with closing(Store(directory, access=AccessMode.READ if read_only else AccessMode.WRITE)) as store:
        yield ClubAdmin(store, files.is_server_running(directory))


def list_unverified_key_warnings(store: Store) -> list[str]:
    """Return a warning for each SSH key in `store` that an older release saved with no record of its authorization."""
    return [
        f"Look over {member.name}'s key {device.fingerprint}: an older release did not record why it was let in. "
        f"A private server refuses it until `loa club add {member.name} {device.fingerprint}`. "
        "`loa club revoke` takes it away."
        for device in store.devices.list_devices_awaiting_approval()
        if (member := store.players.find_by_id(device.player_id))
    ]


class ClubAdmin:
    """Admin operations on one database. A running server detects each change by polling."""

    def __init__(self, store: Store, is_server_running: bool) -> None:
        self.store = store
        self.is_server_running = is_server_running
        """Whether a server is using the database. If not, every player is reported as offline, regardless of stale
        connection rows.
        """

    def list_online_players(self) -> list[Player]:
        """Return the connected players, or an empty list if no server is running."""
        return self.store.lobby.list_connected_players() if self.is_server_running else []

    def list_members(self) -> list[Member]:
        """Return all club members. If no server is running, `is_connected` is False for every member."""
        return [
            member._replace(is_connected=member.is_connected and self.is_server_running)
            for member in self.store.members.list_all()
        ]

    def list_key_fingerprints(self, member: Member) -> list[str]:
        """Return the fingerprints of the keys of `member`."""
        return self.store.members.list_key_fingerprints(self._get_player_by_name(member.name))

    def list_devices(self, member: Member) -> list[Device]:
        """Return the active devices of `member`, oldest first."""
        return self.store.devices.list_for_player(member.id)

    def list_unverified_key_warnings(self) -> list[str]:
        """Return a warning for each SSH key that an older release saved with no record of its approval."""
        return list_unverified_key_warnings(self.store)

    def list_unfinished_games(self) -> list[LiveGame]:
        """Return all unfinished games between the server's users."""
        return self.store.lobby.list_all_active_games()

    def list_game_summaries(self) -> list[ClubGame]:
        """Return summaries of all games between the server's users, including finished ones, oldest first."""
        return self.store.lobby.list_game_summaries_for_admin()

    def iter_stored_games(self, tournament_id: int | None = None) -> Iterator[StoredGame | CorruptGameError]:
        """Iterate over all games between two users, or only over the games of the tournament `tournament_id` if it is
        given.

        A `CorruptGameError` is yielded in place of each corrupt game.
        """
        if tournament_id:
            return self.store.games.iter_for_tournament(self.store.tournaments.get_by_id(tournament_id).id)
        return self.store.games.iter_live_games()

    def get_standings(self, month: str | None = None) -> list[StandingsRow]:
        """Return the standings of every variant for `month`, or for all time if `month` is None."""
        return self.store.standings.list_all(month)

    @property
    def is_paused(self) -> bool:
        """Whether the admin has paused the club's clocks."""
        return self.store.server_clock.is_paused

    def describe_write_outage(self) -> str:
        """Return a sentence that says how long the running server has been unable to write to the database, and the
        probable cause.

        Return "" if no server is running, or if its writes are succeeding.
        """
        if not self.is_server_running or (outage_seconds := self.store.server_clock.compute_outage_seconds()) is None:
            return ""
        if self.store.database.has_outdated_schema():
            return ""  # An older server does not record whether its writes succeed.
        cause = "it is starting or frozen, or the disk is full; its log says which"
        if self.store.database.is_locked_by_other_process():
            cause = "another program has the store locked"
        elif not shutil.disk_usage(get_data_directory()).free:
            cause = "the disk is full"
        duration = pluralize(round(outage_seconds), "second")
        return f"The server has saved nothing for {duration}, and no time counts: {cause}."

    def pause_club(self) -> None:
        """Pause all clocks and tournaments until `resume_club`. Raise `LoaError` if the club is already paused."""
        with self.store.database.begin_transaction():
            if self.is_paused:
                raise LoaError("the club is paused already")
            self.store.server_clock.pause()
            self.store.messages.enqueue_disconnect_command(DisconnectCommand())

    def resume_club(self) -> None:
        """Resume all clocks and tournaments. Raise `LoaError` if the club is not paused."""
        with self.store.database.begin_transaction():
            if not self.is_paused:
                raise LoaError("the club is not paused")
            self.store.server_clock.resume()
            self.store.messages.enqueue_disconnect_command(DisconnectCommand())

    def void_game(self, game_id: int) -> None:
        """Void the finished or unfinished game `game_id` between two users, which excludes it from all ratings and
        standings.
        """
        with self.store.database.begin_transaction():
            self.store.games.void_game(game_id)
            self.store.messages.enqueue_disconnect_command(DisconnectCommand())

    def add_member_with_devices(self, name: str, fingerprints: Sequence[str]) -> None:
        """Authorize `fingerprints` for the member `name`, creating or reinstating the member if necessary."""
        with self.store.database.begin_transaction():
            for fingerprint in fingerprints:
                self.store.members.admit_member(name, fingerprint)

    def add_member_with_link_code(self, name: str) -> str:
        """Create or reinstate the member `name` without a device, and issue a single-use code that adds their first
        device.

        Return instructions for the member, which end with the code.
        """
        with self.store.database.begin_transaction():
            self.store.members.add_member_without_device(name)
            return self.issue_link_code(name)

    def is_known_device(self, fingerprint: str) -> bool:
        """Return whether `fingerprint` belongs to an active or revoked device."""
        return self.store.devices.find_by_fingerprint(fingerprint) is not None

    def get_browser_fingerprint(self, name: str) -> str:
        """Return the fingerprint of the active or revoked browser whose label or fingerprint is `name`.

        Raise `LoaError` unless exactly one browser matches.
        """
        devices = [device for device in self.store.devices.list_all() if name in (device.fingerprint, device.label)]
        if not devices:
            raise LoaError(
                f"no browser here is called {quote_input(name)}; for a new one, `loa club admit` gives a code"
            )
        if len(devices) > 1:
            raise LoaError(f"{len(devices)} browsers are called {quote_input(name)}; give the fingerprint")
        return devices[0].fingerprint

    def revoke_device(self, name: str) -> tuple[Player | None, list[Device]]:
        """Revoke the device whose fingerprint or label is `name`, and return its owner and a list of the revoked
        devices.

        Devices that were added to the account with a one-time code issued by that device are also revoked. Raise
        `LoaError` unless exactly one active device matches `name`.
        """
        with self.store.database.begin_transaction():
            if not (devices := self.store.devices.list_devices_by_name(name)):
                raise LoaError(f"no device in use is called {quote_input(name)}; `loa club members` lists them")
            if len(devices) > 1:
                raise LoaError(f"{len(devices)} devices are called {quote_input(name)}; give the fingerprint")
            return self.store.players.find_by_id(devices[0].player_id), self.store.devices.revoke_device(
                devices[0], RevocationReason.REVOKED
            )

    def remove_member(self, name: str) -> int:
        """Remove and disconnect the member `name`, withdraw them from tournaments, and end their games against other
        users.

        Return the number of games ended.
        """
        with self.store.database.begin_transaction():
            player = self.get_member(name)
            self.store.members.set_member_removed(player, True)
            open_games = [
                stored_game
                for stored_game in self.store.games.list_games_blocked_from_analysis(player.id)
                if stored_game.is_live
            ]
            for tournament in self.store.tournaments.get_entrant_status_by_open_tournament(player.id):
                self.store.tournaments.withdraw_entrant(tournament, player.id)
            for stored_game in open_games:
                winner = WHITE if stored_game.game.players[BLACK].player == player.id else BLACK
                if stored_game.game.both_players_have_moved:
                    self.store.games.save_game(
                        stored_game, replace(stored_game.game, declared_outcome=Outcome(winner, Termination.ABANDONED))
                    )
                elif stored_game.tournament_ref:
                    self.store.games.forfeit_game(stored_game, winner)
                else:
                    self.store.games.abort_game(stored_game)
            self.store.messages.enqueue_disconnect_command(
                DisconnectCommand(RevocationReason.REMOVED.description_sentence, player.id)
            )
        return len(open_games)

    def rename_member(self, old_name: str, new_name: str) -> None:
        """Rename the member `old_name` to `new_name`.

        If `new_name` is reserved for a player who previously had that name, the reservation is removed.
        """
        with self.store.database.begin_transaction():
            self.store.players.release_reserved_name(new_name)
            self.store.players.rename_player(self.get_member(old_name), new_name)
            self.store.messages.enqueue_disconnect_command(DisconnectCommand())

    def kick_player(self, name: str) -> None:
        """Close the connections of the player `name`, who may reconnect. Raise `LoaError` if they are offline."""
        if (player := self._get_player_by_name(name)) not in self.list_online_players():
            raise LoaError(f"{player.name} is not connected")
        self.store.messages.enqueue_disconnect_command(DisconnectCommand("The host has disconnected you.", player.id))

    def issue_link_code(self, name: str) -> str:
        """Issue a single-use code that adds a new device to the account of the member `name`.

        Return instructions for the member, which end with the code.
        """
        code = self.store.members.issue_link_code(member := self.get_member(name), by_admin=True)
        base_url = self.store.invitations.get_page_url()
        browser_instructions = f"give the code in a browser at {base_url}/you, or " if base_url else ""
        instructions = f"{browser_instructions}connect with a new key and the user name"
        return f"Within {ADMIN_LINK_CODE_TTL_MINUTES} minutes, {member.name} can {instructions} {code}"

    def post_announcement(self, text: str) -> None:
        """Broadcast `text` to all users. Raise `LoaError` if its length is invalid or no server is running."""
        if not 0 < len(text := strip_control_chars(text).strip()) <= _MAX_ANNOUNCEMENT_LENGTH:
            raise LoaError(f"a notice has 1 to {_MAX_ANNOUNCEMENT_LENGTH} characters")
        if not self.is_server_running:
            raise LoaError("no server is running, so nobody would hear it")
        self.store.messages.add_announcement(text)

    def _get_player_by_name(self, name: str) -> Player:
        if not (player := self.store.players.find_by_name(name)):
            raise LoaError(f"nobody is called {quote_input(name)}; `loa club members` lists the members")
        return player

    def get_member(self, name: str) -> Player:
        """Return the member `name`. Raise `LoaError` if no current member has that name."""
        player = self._get_player_by_name(name)
        if not self.store.members.is_member(player) or self.store.members.is_removed(player):
            raise LoaError(f"{player.name} is not a member")
        return player


def list_tournaments() -> list[TournamentState]:
    """Return the states of all tournaments: unfinished tournaments oldest first, and then ended tournaments newest
    first.
    """
    with open_club_admin(read_only=True) as admin:
        repository = admin.store.tournaments
        return [
            state.load_tournament_state(admin.store, tournament.id)
            for tournament in (*repository.list_open_tournaments(), *repository.list_ended_tournaments())
        ]


def load_tournament_state_and_report(tournament_id: int) -> tuple[TournamentState, list[str]]:
    """Return the state of the tournament `tournament_id`, and its full report as lines of text."""
    with open_club_admin(read_only=True) as admin:
        tournament_state = state.load_tournament_state(admin.store, tournament_id)
        return tournament_state, formatting.format_tournament_report(
            tournament_state,
            state.get_tournament_timing(admin.store, tournament_state.tournament),
            state.get_tournament_url(admin.store, tournament_id),
        )


@contextmanager
def _open_admin_transaction() -> Iterator[ClubAdmin]:
    """Yield a `ClubAdmin` inside a database transaction.

    Before the commit, enqueue a command that makes a running server refresh its lobby.
    """
    with open_club_admin() as admin, admin.store.database.begin_transaction():
        yield admin
        admin.store.messages.enqueue_disconnect_command(DisconnectCommand())


def create_tournament(config: TournamentConfig) -> tuple[int, str]:
    """Create a tournament with `config`, and return its ID and URL. The URL is "" if the web server is disabled."""
    with _open_admin_transaction() as admin:
        tournament_id = lifecycle.create_tournament(admin.store, config)
        return tournament_id, state.get_tournament_url(admin.store, tournament_id)


def start_tournament(tournament_id: int) -> bool:
    """Start the tournament `tournament_id`, and return whether a server is running to create its pairings."""
    with _open_admin_transaction() as admin:
        lifecycle.start_tournament(admin.store, tournament_id)
        return admin.is_server_running


def cancel_tournament(tournament_id: int) -> None:
    """End the tournament `tournament_id` without a winner."""
    with _open_admin_transaction() as admin:
        lifecycle.cancel_tournament(admin.store, tournament_id)


def add_entrant(tournament_id: int, name: str) -> None:
    """Add the member `name` to the tournament `tournament_id`."""
    with _open_admin_transaction() as admin:
        lifecycle.add_entrant(admin.store, tournament_id, admin.get_member(name))


def withdraw_entrant(tournament_id: int, name: str) -> None:
    """Withdraw the member `name` from the tournament `tournament_id`."""
    with _open_admin_transaction() as admin:
        lifecycle.withdraw_entrant(admin.store, tournament_id, admin.get_member(name))


def override_result(game_id: int, result: PairingResult) -> TournamentState:
    """Override the tournament result of `game_id` with `result`, and return the updated tournament state."""
    with _open_admin_transaction() as admin:
        return state.load_tournament_state(admin.store, lifecycle.override_result(admin.store, game_id, result))


def find_excess_round_count_warning(tournament_id: int) -> str | None:
    """Return a warning if the tournament `tournament_id` has too many rounds to avoid repeat pairings, or None."""
    with open_club_admin(read_only=True) as admin:
        return formatting.format_round_count_warning(state.load_tournament_state(admin.store, tournament_id))


def get_result_override_tags(admin: ClubAdmin) -> dict[int, dict[str, str]]:
    """Return the extra PGN headers to export for each game whose tournament result the admin overrode, by game ID.

    The only header is `CountedAs`, whose value is the result used in the standings, such as "1-0".
    """
    result_tokens = {PairingResult.BLACK: "1-0", PairingResult.WHITE: "0-1", PairingResult.DRAW: "1/2-1/2"}
    return {
        game_id: {"CountedAs": result_tokens[result]}
        for game_id, result in admin.store.pairings.get_result_overrides().items()
    }
