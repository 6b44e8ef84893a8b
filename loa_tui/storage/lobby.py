"""The repositories of a server's lobby: connections, challenges, active games and invitation links."""

import time
from contextlib import suppress

from loa_tui.rules import BLACK, VARIANTS, LoaError, Side, Termination
from loa_tui.rules.game import GameConfig
from loa_tui.rules.time_control import SECONDS_PER_DAY, TimeControl, parse_server_time_control
from loa_tui.storage.club_models import Challenge, ClubGame, Invitation, InvitationAbort, LiveGame, Rematch, Spectators
from loa_tui.storage.database import Database, SqlParameters
from loa_tui.storage.game_rows import IS_CORRESPONDENCE_SQL, PLY_COUNT_SQL
from loa_tui.storage.games import GameRepository
from loa_tui.storage.models import Player
from loa_tui.storage.players import PlayerRepository

MAX_CHALLENGE_COUNT = 20
"""The maximum number of open challenges per sender."""
CHALLENGE_GRACE_SECONDS = 15
"""The seconds for which a challenge to a real-time game stays open after its sender or its receiver disconnects."""
_CORRESPONDENCE_CHALLENGE_TTL_SECONDS = 30 * SECONDS_PER_DAY
_CONNECTED_PLAYERS = "(SELECT player FROM connections)"
# `made` also counts, because a new player's challenge can be stored before their connection is.
_EXPIRED_CHALLENGES = f"""FROM offers WHERE CASE WHEN {IS_CORRESPONDENCE_SQL}
    THEN made < :now - {_CORRESPONDENCE_CHALLENGE_TTL_SECONDS}
    ELSE EXISTS (SELECT 1 FROM players WHERE players.id IN (sender, receiver) AND players.id NOT IN {_CONNECTED_PLAYERS}
        AND max(CAST(last_seen AS REAL), made) <= :now - {CHALLENGE_GRACE_SECONDS}) END"""
GUEST_CORRESPONDENCE_MESSAGE = "a guest can't come back, and so can't play a slow game"
"""The error message for a correspondence game with a guest."""
# A guest whose `last_seen` is 0 is still connecting.
_DISCONNECTED_GUESTS = """SELECT id FROM players
    WHERE key GLOB 'guest:*' AND last_seen > 0 AND id NOT IN (SELECT player FROM connections)"""


class LobbyRepository:
    """The repository of a server's connections, challenges and active games."""

    def __init__(self, database: Database, games: GameRepository) -> None:
        self._database = database
        self._games = games

    def add_connection(self, connection_id: int, player_id: int) -> None:
        """Record that the player `player_id` is connected through the client connection `connection_id`."""
        sql = "INSERT OR REPLACE INTO connections (id, player) SELECT ?, id FROM players WHERE id = ?"
        self._database.execute(sql, [connection_id, player_id])

    def remove_connection(self, connection_id: int) -> None:
        """Delete the record of the client connection `connection_id`, and update its player's `last_seen` timestamp.

        Also delete the guest players who are no longer connected.
        """
        with self._database.begin_transaction():
            sql = "UPDATE players SET last_seen = ? WHERE id = (SELECT player FROM connections WHERE id = ?)"
            self._database.execute(sql, [time.time(), connection_id])
            self._database.execute("DELETE FROM connections WHERE id = ?", [connection_id])
            self.set_spectated_game(connection_id, 0)
            self._delete_disconnected_guests()

    def reset_connections_at_startup(self) -> None:
        """Delete all client connection records and all challenges to real-time games. Call this method at server
        startup.

        Each player's offline duration is reset to zero, because nobody could reconnect while the server was down.
        """
        with self._database.begin_transaction():
            self._database.execute(f"UPDATE players SET last_seen = ? WHERE id IN {_CONNECTED_PLAYERS}", [time.time()])
            self._database.execute("UPDATE server SET page = NULL, started = ?", [time.time()])
            self._database.execute("UPDATE players SET last_seen = ? WHERE key GLOB 'guest:*'", [time.time()])
            self._database.execute("DELETE FROM connections")
            self._database.execute("DELETE FROM spectators")
            self._database.execute(f"DELETE FROM offers WHERE NOT {IS_CORRESPONDENCE_SQL}")
            self.delete_expired_challenges()
            self._delete_disconnected_guests()

    def delete_expired_challenges(self) -> bool:
        """Delete the expired challenges, and return whether there were any. If there are none, nothing is written.

        A real-time challenge expires once either of its players has been offline for `CHALLENGE_GRACE_SECONDS`.
        """
        parameters = {"now": time.time()}
        if has_expired := bool(self._database.fetch_one(f"SELECT 1 {_EXPIRED_CHALLENGES}", parameters)):
            self._database.execute(f"DELETE {_EXPIRED_CHALLENGES}", parameters)
        return has_expired

    def _delete_disconnected_guests(self) -> None:
        """Delete the disconnected guest players and their games. A game is kept if its other player remains in the
        database.
        """
        for side, opponent_side in (("black", "white"), ("white", "black")):
            self._database.execute(
                f"DELETE FROM games WHERE {side}_player IN ({_DISCONNECTED_GUESTS})"
                f" AND NOT EXISTS (SELECT 1 FROM players WHERE id = {opponent_side}_player"
                f" AND id NOT IN ({_DISCONNECTED_GUESTS}))"
            )
        self._database.execute(f"DELETE FROM players WHERE id IN ({_DISCONNECTED_GUESTS})")

    def list_connected_players(self) -> list[Player]:
        """Return the connected players, sorted by name."""
        sql = """SELECT id, CAST(key AS TEXT), CAST(name AS TEXT) FROM players
            WHERE id IN (SELECT player FROM connections) ORDER BY folded_name"""
        return [Player(*row) for row in self._database.fetch_all(sql)]

    def has_connections(self) -> bool:
        return bool(self._database.fetch_one("SELECT 1 FROM connections LIMIT 1"))

    def get_offline_seconds(self, player_id: int) -> float | None:
        """Return the seconds since the player `player_id` disconnected.

        Return None if the player is connected, and infinity if the player has been deleted.
        """
        sql = f"""SELECT max(CAST(last_seen AS REAL), (SELECT CAST(started AS REAL) FROM server)),
            id IN {_CONNECTED_PLAYERS} FROM players WHERE id = ?"""
        row = self._database.fetch_one(sql, [player_id])
        return float("inf") if not row else None if row[1] else time.time() - row[0]

    def set_spectated_game(self, connection_id: int, game_id: int, viewer_id: int | None = None) -> None:
        """Record that `connection_id` is spectating the game `game_id`, or is not spectating if `game_id` is 0.

        Anonymous connections with the same `viewer_id` (default: `connection_id`) count as one spectator.
        """
        if game_id:
            sql = "INSERT OR REPLACE INTO spectators VALUES (?, ?, ?)"
            self._database.execute(sql, [connection_id, game_id, connection_id if viewer_id is None else viewer_id])
        else:
            self._database.execute("DELETE FROM spectators WHERE connection = ?", [connection_id])

    def get_spectators(self, game_id: int) -> Spectators:
        """Return the spectators of `game_id`."""
        sql = """SELECT DISTINCT max(CAST(name AS TEXT)), max(folded_name) AS sort_key, iif(count(name), NULL, viewer)
            FROM spectators LEFT JOIN connections ON connections.id = connection
            LEFT JOIN players ON players.id = player WHERE game = ? GROUP BY viewer ORDER BY sort_key"""
        names = [row[0] for row in self._database.fetch_all(sql, [game_id])]
        return Spectators(tuple(filter(None, names)), names.count(None))

    def add_challenge(
        self,
        sender: Player,
        receiver_id: int | None,
        variant_key: str,
        side: Side,
        clock: TimeControl | None = None,
        casual: bool = False,
        previous_game_id: int | None = None,
    ) -> None:
        """Add a challenge from `sender` to the player `receiver_id`, or to any player if `receiver_id` is None.

        `sender` will play `side`. `clock` is the time control, `casual` makes the game unrated, and `previous_game_id`
        marks a rematch offer. The new challenge replaces any challenge from `sender` with the same `receiver_id`,
        `variant_key` and `clock`.
        """
        with self._database.begin_transaction():
            self._check_challenge_allowed(sender, receiver_id, bool(clock and clock.days))
            has_guest = sender.is_guest or self._database.fetch_one(
                "SELECT 1 FROM players WHERE id = ? AND key GLOB 'guest:*'", [receiver_id]
            )
            challenge_key = [sender.id, receiver_id, variant_key, str(clock or "")]
            self._database.execute(
                "DELETE FROM offers WHERE (sender, receiver, game, clock) IS (?, ?, ?, ?)", challenge_key
            )
            if (
                len(self._database.fetch_all("SELECT 1 FROM offers WHERE sender = ?", [sender.id]))
                >= MAX_CHALLENGE_COUNT
            ):
                raise LoaError(f"you have {MAX_CHALLENGE_COUNT} offers open; withdraw one first")
            sql = """INSERT INTO offers (sender, receiver, game, clock, side, casual, made, rematch_of)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?)"""
            self._database.execute(
                sql, [*challenge_key, side, casual or bool(has_guest), time.time(), previous_game_id]
            )
            self._database.execute("UPDATE rematches SET decliner = NULL WHERE game = ?", [previous_game_id])

    def get_rematch(self, game_id: int) -> Rematch:
        """Return who has offered or declined a rematch of the game `game_id`, and the ID of the rematch game if it has
        started.
        """
        sql = """SELECT (SELECT sender FROM offers WHERE rematch_of = :game), decliner, next_game
            FROM (SELECT :game AS game) LEFT JOIN rematches USING (game)"""
        return Rematch(*self._database.fetch_all(sql, {"game": game_id})[0])

    def record_rematch_response(
        self, game_id: int, decliner_id: int | None = None, next_game_id: int | None = None
    ) -> None:
        """Record the answer to a rematch offer for the game `game_id`.

        `decliner_id` is the player who declined the offer. `next_game_id` is the new game, if the offer was accepted.
        """
        sql = "INSERT OR REPLACE INTO rematches SELECT id, ?, ? FROM games WHERE id = ?"
        self._database.execute(sql, [decliner_id, next_game_id, game_id])

    def _check_challenge_allowed(self, sender: Player, receiver_id: int | None, is_correspondence: bool) -> None:
        if is_correspondence and sender.is_guest:
            raise LoaError(GUEST_CORRESPONDENCE_MESSAGE)
        if receiver_id is None:
            return
        if receiver_id == sender.id:
            raise LoaError("you can't offer yourself a game")
        sql = "SELECT 1 FROM players WHERE id = ? AND NOT removed AND id IN (SELECT player FROM devices)"
        is_member, is_connected = (
            self._database.fetch_one(sql, [receiver_id]),
            self.get_offline_seconds(receiver_id) is None,
        )
        if not (is_connected or is_member):
            raise LoaError("that player has left")
        if not (is_connected or is_correspondence):
            raise LoaError("that player is away, so offer them a slow game, with a clock like 3d")
        if is_correspondence and not is_member:
            raise LoaError(GUEST_CORRESPONDENCE_MESSAGE)

    def delete_challenge(self, challenge_id: int, player: Player) -> None:
        """Delete the challenge `challenge_id` if `player` sent or received that challenge."""
        with self._database.begin_transaction():
            sql = "DELETE FROM offers WHERE id = ? AND ? IN (sender, receiver) RETURNING receiver, rematch_of"
            for receiver_id, rematch_of in self._database.fetch_all(sql, [challenge_id, player.id]):
                if rematch_of and receiver_id == player.id:
                    self.record_rematch_response(rematch_of, decliner_id=player.id)

    def list_challenges(self, player: Player) -> list[Challenge]:
        """Return the challenges that `player` sent or received, and those that any player may accept, oldest first."""
        sql = f"""SELECT offers.id, sender, CAST(senders.name AS TEXT), receiver, CAST(receivers.name AS TEXT),
                game, side, CAST(clock AS TEXT) AS clock, casual, rematch_of,
                senders.last_seen >= made AND sender NOT IN {_CONNECTED_PLAYERS} AND NOT {IS_CORRESPONDENCE_SQL}
            FROM offers JOIN players senders ON senders.id = sender
            LEFT JOIN players receivers ON receivers.id = receiver
            WHERE (receiver IS NULL OR ? IN (sender, receiver)) AND side IN (0, 1) ORDER BY offers.id"""
        # An anonymous browser has the ID 0, and becomes a member when it accepts.
        challenges, is_guest = [], bool(player.id and player.is_guest)
        for row in self._database.fetch_all(sql, [player.id]):
            # A corrupt row is skipped, so that it does not fail the lobby for every user.
            with suppress(LoaError):
                clock = parse_server_time_control(row["clock"]) if row["clock"] else None
                challenges.append(Challenge(*row)._replace(clock=clock, casual=bool(row["casual"]) or is_guest))
        return [challenge for challenge in challenges if challenge.variant_key in VARIANTS]

    def consume_challenge(self, challenge_id: int, player: Player) -> tuple[Challenge, Player, Player]:
        """Delete the challenge `challenge_id`, which `player` accepts. Return it, and the Black and White players.

        If the challenge is for a real-time game, the two players' other real-time challenges are deleted too. Call this
        method in the transaction that creates the game. Raise `LoaError` if `player` can't accept the challenge.
        """
        challenge = next(
            (challenge for challenge in self.list_challenges(player) if challenge.id == challenge_id), None
        )
        if (
            not challenge
            or challenge.sender_id == player.id
            or not (sender := PlayerRepository(self._database).find_by_id(challenge.sender_id))
        ):
            raise LoaError("that offer is no longer open")
        if challenge.is_sender_reconnecting:
            raise LoaError(f"the connection of {sender.name} has dropped; the offer can be accepted once they are back")
        if not (challenge.clock and challenge.clock.days):
            self._database.execute(
                f"DELETE FROM offers WHERE sender IN (?, ?) AND NOT {IS_CORRESPONDENCE_SQL}", [sender.id, player.id]
            )
        elif player.is_guest:
            raise LoaError(GUEST_CORRESPONDENCE_MESSAGE)
        self._database.execute("DELETE FROM offers WHERE id = ?", [challenge.id])
        black, white = (sender, player) if challenge.side == BLACK else (player, sender)
        return challenge, black, white

    def list_own_and_spectatable_games(self, player: Player) -> list[LiveGame]:
        """Return the unfinished games between two users that `player` plays in or can watch, oldest first.

        A game can be watched if it is not a correspondence game and at least one of its players is connected.
        """
        other_games = self._fetch_live_games(f"IN {_CONNECTED_PLAYERS} AND NOT {IS_CORRESPONDENCE_SQL}", {})
        return sorted({*self.list_active_games(player.id), *other_games})

    def list_active_games(self, player_id: int) -> list[LiveGame]:
        """Return the unfinished games of `player_id` against other users, oldest first."""
        return self._fetch_live_games("= :player", {"player": player_id})

    def list_all_active_games(self) -> list[LiveGame]:
        """Return all unfinished games between two users, oldest first."""
        return self._fetch_live_games("NOT NULL", {})

    def list_game_summaries_for_admin(self) -> list[ClubGame]:
        """Return a summary of every finished or unfinished game between two users, oldest first."""
        sql = f"""SELECT id, CAST(game AS TEXT), CAST(black_name AS TEXT), CAST(white_name AS TEXT),
                CAST(clock AS TEXT), {PLY_COUNT_SQL}, nullif(CAST(result AS TEXT), 'void'), CAST(reason AS TEXT),
                NOT (casual OR void OR reason IS '{Termination.FORFEIT}'), void,
                CASE WHEN result != 'void' THEN CAST(updated AS REAL) END
            FROM games WHERE black_player != white_player ORDER BY id"""
        games = (ClubGame(*row) for row in self._database.fetch_all(sql))
        return [game._replace(rated=bool(game.rated), void=bool(game.void)) for game in games if game.game in VARIANTS]

    def _fetch_live_games(self, player_condition: str, parameters: SqlParameters) -> list[LiveGame]:
        queries = (
            f"""SELECT id, game, black_player, CAST(black_name AS TEXT), white_player, CAST(white_name AS TEXT),
                {PLY_COUNT_SQL}, coalesce(CAST(clock AS TEXT), ''), claim_from NOT NULL, tournament
            FROM games INDEXED BY open_by_{side}
            WHERE result IS NULL AND black_player != white_player AND {side}_player {player_condition}"""
            for side in ("black", "white")
        )
        rows = self._database.fetch_all(f"{' UNION '.join(queries)} ORDER BY 1", parameters)
        # A corrupt row is skipped, so that it does not fail the lobby for every user.
        return [LiveGame(*row) for row in rows if row["game"] in VARIANTS]


_INVITATION_TTL_SECONDS = SECONDS_PER_DAY
_IS_INVITATION_EXPIRED_SQL = f"""(made <= :now - {_INVITATION_TTL_SECONDS}
    AND NOT EXISTS (SELECT 1 FROM games WHERE games.id = begun))"""


class InvitationRepository:
    """The repository of invitations. Queries omit those that have expired or whose sender has been removed.

    An invitation whose game has started does not expire while that game is stored.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_page_url(self) -> str:
        """Return the URL of the running server's web page, or "" if the server has no web page."""
        row = self._database.fetch_one("SELECT CAST(page AS TEXT) FROM server")
        return row[0] if row and row[0] else ""

    def set_page_url(self, url: str) -> None:
        """Store `url` as the URL of the running server's web page."""
        self._database.execute("UPDATE server SET page = ?", [url])

    def add_invitation(self, code: str, sender_id: int, side: Side, config: GameConfig) -> None:
        """Insert an invitation with `code`, for a game with `config` in which `sender_id` plays `side`. Also delete all
        expired invitations.
        """
        self._database.execute(
            f"DELETE FROM invitations WHERE begun IS NULL AND {_IS_INVITATION_EXPIRED_SQL}", {"now": time.time()}
        )
        values = [code, sender_id, config.variant.key, side, str(config.time_control or ""), config.casual, time.time()]
        sql = "INSERT INTO invitations (code, sender, game, side, clock, casual, made) VALUES (?, ?, ?, ?, ?, ?, ?)"
        self._database.execute(sql, values)

    def find_by_code(self, code: str) -> Invitation | None:
        """Return the used or unused invitation with `code`, or None if there is no such invitation."""
        return next(iter(self._fetch_invitations("code = :code", code=code)), None)

    def list_open_invitations(self, player_id: int) -> list[Invitation]:
        """Return the invitations that `player_id` has sent or accepted and whose game has not started, oldest first.

        An invitation is also included if its game with `player_id` started and was then aborted.
        """
        # The unary plus keeps the query planner on the indexes by player.
        condition = "(sender = :player OR friend = :player OR aborted_friend = :player) AND +begun IS NULL"
        return self._fetch_invitations(condition, player=player_id)

    def _fetch_invitations(self, condition: str, **parameters: object) -> list[Invitation]:
        sql = f"""SELECT code, sender, CAST(name AS TEXT), game, side, CAST(clock AS TEXT) AS clock, casual, friend,
                begun, aborted_game, aborted_friend, aborted_by,
                (SELECT CAST(name AS TEXT) FROM players WHERE id = aborted_by), is_abort_timeout, is_abort_reported
            FROM invitations JOIN players ON id = sender
            WHERE {condition} AND NOT {_IS_INVITATION_EXPIRED_SQL} AND NOT removed AND side IN (0, 1) ORDER BY made"""
        invitations = []
        for row in self._database.fetch_all(sql, parameters | {"now": time.time()}):
            with suppress(LoaError):  # A corrupt row is skipped.
                clock = parse_server_time_control(row["clock"]) if row["clock"] else None
                invitation = Invitation(*row[:9])._replace(clock=clock, casual=bool(row["casual"]))
                invitations.append(
                    invitation._replace(abort=InvitationAbort(*row[9:]) if row["aborted_game"] else None)
                )
        return [invitation for invitation in invitations if invitation.variant_key in VARIANTS]

    def update_invitation(self, invitation: Invitation) -> None:
        """Write `invitation.invitee_id` and `invitation.game_id` to the invitation's row.

        The columns `aborted_game` and `aborted_friend` are reset to NULL.
        """
        sql = "UPDATE invitations SET friend = ?, begun = ?, aborted_game = NULL, aborted_friend = NULL WHERE code = ?"
        self._database.execute(sql, [invitation.invitee_id, invitation.game_id, invitation.code])

    def mark_abort_reported(self, code: str) -> None:
        """Record that the sender of the invitation `code` has been notified that the invitation's game was aborted."""
        self._database.execute("UPDATE invitations SET is_abort_reported = 1 WHERE code = ?", [code])

    def delete_invitation(self, code: str, player_id: int) -> None:
        """Delete the invitation with `code` if its game has not started and `player_id` is its sender or invitee."""
        sql = "DELETE FROM invitations WHERE code = ? AND ? IN (sender, friend) AND begun IS NULL"
        self._database.execute(sql, [code, player_id])
