"""Server-side execution of tournaments. All durable state is in the database, and each step is one transaction."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from subprocess import CalledProcessError

from loa_tui.game.new_games import create_live_game
from loa_tui.rules import BLACK, WHITE, Side
from loa_tui.rules.tournament import (
    EntrantStatus,
    Pairing,
    PairingResult,
    PairingSystem,
    Tournament,
    TournamentRef,
    TournamentStatus,
)
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.storage import Store
from loa_tui.tournament import formatting, lifecycle, state
from loa_tui.tournament import pairing as tournament_pairing
from loa_tui.tournament.pairing import PlayerPair, SwissPlayer, WaitingPlayer
from loa_tui.tournament.scoring import RankedPlayer
from loa_tui.tournament.state import TournamentState

ARENA_COOLDOWN_SECONDS = 2.0
"""Delay between the end of an arena game and its players' next pairing, so that they can see the result."""
ARENA_RECONNECT_SECONDS = 5.0
"""Seconds for which an arena reserves an opponent for a waiting player who has disconnected."""
_logger = logging.getLogger("loa")
_ARENA_POLL_SECONDS = 0.5
_RETRY_SECONDS = 5.0


class TournamentRunner:
    """State machine that advances open tournaments, and passes each resulting notification to `publish`.

    Swiss pairings are computed in the background, so `run_tick` never blocks on them.
    """

    def __init__(self, store: Store, publish: Callable[[ChangeNotification], object]) -> None:
        self._store, self._publish = store, publish
        self._pairing_executor = ThreadPoolExecutor(thread_name_prefix="pairing")
        self._pairing_futures: dict[tuple[int, int], Future[list[PlayerPair]]] = {}
        self._restarted_rounds: set[tuple[int, int]] = set()
        """The keys of `_pairing_futures` whose computation was restarted because a player joined."""
        self._warned_rounds: set[tuple[int, int]] = set()
        self._next_poll_times: dict[int, float] = {}
        self._pending_notifications: list[ChangeNotification] = []
        """Notifications to publish after the current step commits."""
        self.reconnect_deadline = 0.0
        """After a server restart, the server clock time until which a new game's clock stays suspended for an offline
        player.
        """

    def run_tick(self) -> None:
        """Advance each unfinished tournament that is ready to start, to begin its next round, or to finish.

        Do not call this method while `store.server_clock` is paused.
        """
        for tournament in self._store.tournaments.list_open_tournaments():
            if time.monotonic() < self._next_poll_times.get(tournament.id, 0):
                continue
            self._publish_starting_soon_notice(tournament)
            if step := self._find_due_state_transition(tournament):
                self._pending_notifications = [ChangeNotification(Topic.LOBBY)]
                with self._store.database.begin_transaction():
                    # An admin command or a game result may have changed the tournament since it was read.
                    if self._store.tournaments.get_by_id(tournament.id) != tournament:
                        continue
                    step()
                for notification in self._pending_notifications:
                    self._publish(notification)

    def _publish_starting_soon_notice(self, tournament: Tournament) -> None:
        seconds, round_key = (
            state.compute_seconds_until_next_event(self._store, tournament),
            (tournament.id, tournament.round),
        )
        if seconds is not None and seconds <= state.WARNING_SECONDS and round_key not in self._warned_rounds:
            self._warned_rounds.add(round_key)
            self._publish(ChangeNotification(Topic.LOBBY))

    def _find_due_state_transition(self, tournament: Tournament) -> Callable[[], object] | None:
        """Return a callable that advances `tournament` to its next state, or None if `tournament` is not ready to
        advance.

        This method does not write to the database. The caller runs the callable in a transaction.
        """
        store, is_due = self._store, state.compute_seconds_until_next_event(self._store, tournament) == 0
        if tournament.stage is TournamentStatus.WAITING:
            return partial(self._start_tournament, tournament) if is_due else None
        if missing_game_ids := store.pairings.list_ended_game_ids_without_pairing_result(tournament.id):
            return partial(store.pairings.void_result, missing_game_ids[0])
        if tournament.plan.system is PairingSystem.ARENA:
            return (
                partial(self._finish_tournament, tournament)
                if is_due
                else self._find_due_arena_pairing_action(tournament)
            )
        if store.pairings.list_game_ids_without_result(tournament.id):
            return None
        tournament_state = state.load_tournament_state(store, tournament.id)
        # Paused players count as remaining until the round is due.
        remaining_players = (
            tournament_state.list_standings_rows_with_status(EntrantStatus.IN)
            if is_due
            else tournament_state.list_standings_rows_with_status(EntrantStatus.IN, EntrantStatus.PAUSED)
        )
        if tournament_state.is_last_round_paired or len(remaining_players) < len(Side):
            return partial(self._finish_tournament, tournament)
        if tournament.due is None:
            return partial(lifecycle.schedule_round, store, tournament, tournament.plan.break_seconds)
        if not is_due:
            return None
        return (
            partial(self._start_round_robin_round, tournament_state)
            if tournament_state.config.system is PairingSystem.ROUND_ROBIN
            else self._poll_swiss_pairing(tournament_state)
        )

    def _start_tournament(self, tournament: Tournament) -> None:
        """Mark `tournament` as running when its scheduled start time is reached.

        The first round is scheduled without a delay, because the entrants were already notified of the start time.
        """
        if tournament.plan.system is PairingSystem.ARENA:
            lifecycle.mark_arena_as_running(self._store, tournament)
        else:
            self._store.tournaments.save_tournament_progress(
                tournament._replace(stage=TournamentStatus.RUNNING, due=self._store.server_clock.get_time())
            )

    def _finish_tournament(self, tournament: Tournament) -> None:
        self._store.tournaments.save_tournament_progress(tournament._replace(stage=TournamentStatus.FINISHED, due=None))
        _logger.info("tournament %d has finished", tournament.id)

    def _start_round_robin_round(self, tournament_state: TournamentState) -> None:
        """Start the next round of the round-robin tournament `tournament_state`.

        In a correspondence tournament, start all remaining rounds at once.
        """
        schedule = tournament_pairing.build_round_robin_schedule(
            [entrant.player_id for entrant in tournament_state.entrants], tournament_state.config.is_double_round_robin
        )
        next_round = tournament_state.tournament.round + 1
        for round_number in range(
            next_round, (len(schedule) if tournament_state.config.is_correspondence else next_round) + 1
        ):
            self._start_round(tournament_state, round_number, schedule[round_number - 1])

    def _poll_swiss_pairing(self, tournament_state: TournamentState) -> Callable[[], object] | None:
        """Compute the Swiss pairings for the next round of `tournament_state` in the background, without blocking.

        Return None until the pairings are ready, and then return a callable that starts the round. The computation
        restarts whenever a player withdraws. It restarts at most once per round because of new entrants, so that they
        cannot delay the round indefinitely.
        """
        tournament_id, current_round = tournament_state.tournament.id, tournament_state.tournament.round
        if not (future := self._pairing_futures.get((tournament_id, current_round))):
            arguments = list_swiss_players(tournament_state), tournament_state.round_count - current_round
            self._pairing_futures[tournament_id, current_round] = self._pairing_executor.submit(
                tournament_pairing.compute_swiss_pairs_in_subprocess, *arguments
            )
        if not (future and future.done()):
            return None
        try:
            pairs = future.result()
        except (OSError, CalledProcessError) as error:
            _logger.error(
                "fault: tournament %d could not be paired; trying again: %s",
                tournament_id,
                getattr(error, "stderr", error),
            )
            self._next_poll_times[tournament_id] = time.monotonic() + _RETRY_SECONDS
        else:
            paired_ids = {player_id for pair in pairs for player_id in pair if player_id}
            active_ids = {
                row.entrant.player_id for row in tournament_state.list_standings_rows_with_status(EntrantStatus.IN)
            }
            if paired_ids == active_ids or (
                paired_ids < active_ids and (tournament_id, current_round) in self._restarted_rounds
            ):
                return partial(self._start_round, tournament_state, current_round + 1, pairs)
            if paired_ids < active_ids:
                self._restarted_rounds.add((tournament_id, current_round))
        del self._pairing_futures[tournament_id, current_round]
        return None

    def _start_round(self, tournament_state: TournamentState, round_number: int, pairs: Iterable[PlayerPair]) -> None:
        tournament = tournament_state.tournament._replace(round=round_number, due=None)
        if tournament_state.config.system is PairingSystem.SWISS and round_number == tournament_state.round_count:
            tournament = tournament._replace(fixed_round_count=round_number)
        if warning := formatting.format_round_count_warning(tournament_state):
            _logger.warning("tournament %d: %s", tournament.id, warning)
        self._create_and_save_pairings(tournament_state, round_number, pairs)
        self._store.tournaments.record_round_missed_by_withdrawn_entrants(tournament.id, round_number)
        self._store.tournaments.save_tournament_progress(tournament)
        self._pairing_futures.pop((tournament.id, round_number - 1), None)
        self._restarted_rounds.discard((tournament.id, round_number - 1))

    def _find_due_arena_pairing_action(self, tournament: Tournament) -> Callable[[], object] | None:
        self._next_poll_times[tournament.id] = time.monotonic() + _ARENA_POLL_SECONDS
        tournament_state = state.load_tournament_state(self._store, tournament.id)
        return (
            partial(self._start_arena_games, tournament_state) if self._compute_arena_pairs(tournament_state) else None
        )

    def _start_arena_games(self, tournament_state: TournamentState) -> None:
        # Recompute inside the transaction, because a player may have just started another game.
        self._create_and_save_pairings(tournament_state, 1, self._compute_arena_pairs(tournament_state))

    def _compute_arena_pairs(self, tournament_state: TournamentState) -> list[tuple[int, int]]:
        """Return the (Black, White) player IDs of the games to start now in the arena tournament `tournament_state`.

        A player who disconnected in the last `ARENA_RECONNECT_SECONDS` seconds is still assigned an opponent, but that
        pair is not returned. This keeps the opponent available in case the player reconnects.
        """
        tournaments = self._store.tournaments
        connected_ids = {player.id for player in self._store.lobby.list_connected_players()}
        recent_ids = tournaments.get_entrant_ids_disconnected_after(
            tournament_state.tournament.id, time.time() - ARENA_RECONNECT_SECONDS
        )
        available_ids = (connected_ids | recent_ids) - tournaments.get_ids_of_players_in_real_time_games()
        waiting_players = [
            _build_arena_waiting_player(row)
            for row in tournament_state.list_standings_rows_with_status(EntrantStatus.IN)
            if row.entrant.player_id in available_ids
        ]
        ready_players = [waiting for waiting in waiting_players if waiting.wait_seconds >= ARENA_COOLDOWN_SECONDS]
        pairs = tournament_pairing.compute_arena_pairs(
            ready_players, bool(tournament_state.ongoing_pairings) or len(ready_players) < len(waiting_players)
        )
        return [pair for pair in pairs if connected_ids.issuperset(pair)]

    def _create_and_save_pairings(
        self, tournament_state: TournamentState, round_number: int, pairs: Iterable[PlayerPair]
    ) -> None:
        self._store.pairings.add_pairings(
            tournament_state.tournament.id,
            [self._create_pairing(tournament_state, round_number, *pair) for pair in pairs],
        )

    def _create_pairing(
        self, tournament_state: TournamentState, round_number: int, black_id: int, white_id: int | None
    ) -> Pairing:
        """Return the pairing of the players `black_id` and `white_id` in round `round_number`, and create its game.

        If `white_id` is None, the pairing is a bye. If either player is paused or withdrawn, it is a forfeit. Neither a
        bye nor a forfeit has a game.
        """
        store, config = self._store, tournament_state.config
        if white_id is None:
            return Pairing(round_number, black_id, None, result=PairingResult.BYE)
        black, white = (
            store.players.find_by_id(player_id)
            if tournament_state.find_entrant_status(player_id) is EntrantStatus.IN
            else None
            for player_id in (black_id, white_id)
        )
        if not (black and white):
            result = PairingResult.from_winner(BLACK if black else WHITE) if black or white else PairingResult.NEITHER
            return Pairing(round_number, black_id, white_id, result=result, forfeit=True)
        tournament_ref = TournamentRef(
            tournament_state.tournament.id, config.name, None if config.system is PairingSystem.ARENA else round_number
        )
        stored_game = create_live_game(store, black, white, config.game_config, tournament_ref)
        if not config.is_correspondence:
            self._pending_notifications += [
                ChangeNotification(Topic.PAIRED, black_id),
                ChangeNotification(Topic.PAIRED, white_id),
            ]
            if store.server_clock.get_time() < self.reconnect_deadline and any(
                store.lobby.get_offline_seconds(player_id) is not None for player_id in (black_id, white_id)
            ):
                store.timeouts.suspend_clock_until(stored_game.id, self.reconnect_deadline)
        return Pairing(round_number, black_id, white_id, stored_game.id)


def list_swiss_players(tournament_state: TournamentState) -> list[SwissPlayer]:
    """Return the active players of `tournament_state`, in descending order of points and then rating."""
    players = []
    for row in sorted(
        tournament_state.list_standings_rows_with_status(EntrantStatus.IN),
        key=lambda row: (-row.points, -row.entrant.rating),
    ):
        meetings = [
            (player_pairing.opponent_id, player_pairing.side)
            for player_pairing in row.pairings
            if player_pairing.opponent_id
        ]
        unplayed_round_count = (
            tournament_state.tournament.round
            - len(row.pairings)
            + sum(player_pairing.pairing.forfeit for player_pairing in row.pairings)
        )
        opponent_ids, colours = [opponent for opponent, _ in meetings], [side for _, side in meetings]
        players.append(
            SwissPlayer(
                row.entrant.player_id,
                row.points,
                opponent_ids,
                colours,
                len(row.pairings) - len(meetings),
                unplayed_round_count,
            )
        )
    return players


def _build_arena_waiting_player(row: RankedPlayer) -> WaitingPlayer:
    if not row.pairings:
        return WaitingPlayer(row.entrant.player_id, math.inf)
    last_pairing, colour_balance = (
        row.pairings[-1],
        sum(1 if player_pairing.side is BLACK else -1 for player_pairing in row.pairings),
    )
    return WaitingPlayer(
        row.entrant.player_id, abs(time.time() - last_pairing.pairing.ended), last_pairing.opponent_id, colour_balance
    )
