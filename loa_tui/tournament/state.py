"""Consistent snapshots of a tournament, loaded from the database."""

import math
import time
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from loa_tui.rules.tournament import (
    Entrant,
    EntrantStatus,
    Pairing,
    PairingSystem,
    Tournament,
    TournamentConfig,
    TournamentStatus,
)
from loa_tui.storage import Store
from loa_tui.tournament import scoring
from loa_tui.tournament.pairing import count_round_robin_rounds
from loa_tui.tournament.scoring import RankedPlayer

WARNING_SECONDS = 60.0
"""Seconds before a tournament or round starts at which its entrants are notified."""
MAX_PLAYER_COUNTS = {PairingSystem.ROUND_ROBIN: 40, PairingSystem.SWISS: 1000, PairingSystem.ARENA: 1000}
"""Maximum number of entrants for each pairing system."""
_STATE_CACHE_SIZE = 16


@dataclass(frozen=True)
class TournamentState:
    """An immutable snapshot of a tournament with its entrants and pairings."""

    tournament: Tournament
    entrants: list[Entrant]
    pairings: list[Pairing]

    @property
    def config(self) -> TournamentConfig:
        """The configuration that the tournament was created with."""
        return self.tournament.plan

    @cached_property
    def standings(self) -> list[RankedPlayer]:
        """A `RankedPlayer` for each entrant, sorted by rank."""
        return scoring.compute_standings(self.config, self.entrants, self.pairings)

    @cached_property
    def rows_by_player_id(self) -> dict[int | None, RankedPlayer]:
        return {row.entrant.player_id: row for row in self.standings}

    def get_player_name(self, player_id: int | None) -> str:
        """Return the name of the entrant `player_id`, or "?" if there is no such entrant."""
        return self.rows_by_player_id[player_id].entrant.name if player_id in self.rows_by_player_id else "?"

    def find_entrant_status(self, player_id: int) -> EntrantStatus | None:
        """Return the status of `player_id`, or None if they are not an entrant."""
        return self.rows_by_player_id[player_id].entrant.attendance if player_id in self.rows_by_player_id else None

    def list_standings_rows_with_status(self, *statuses: EntrantStatus) -> list[RankedPlayer]:
        """Return the standings rows of the entrants whose status is in `statuses`."""
        return [row for row in self.standings if row.entrant.attendance in statuses]

    @property
    def active_player_count(self) -> int:
        """The number of entrants who are neither paused nor withdrawn."""
        return sum(entrant.attendance is EntrantStatus.IN for entrant in self.entrants)

    @property
    def round_count(self) -> int:
        """The total number of rounds in the tournament, which is 1 for an arena.

        For a Swiss tournament with no configured round count, the total is derived from the number of active players,
        unless `tournament.fixed_round_count` is set.
        """
        if self.config.system is PairingSystem.ROUND_ROBIN:
            return count_round_robin_rounds(max(len(self.entrants), 2), self.config.is_double_round_robin)
        if self.config.system is PairingSystem.ARENA:
            return 1
        rounds_for_one_winner = math.ceil(math.log2(max(self.active_player_count, 2)))
        default_count = self.tournament.fixed_round_count or max(rounds_for_one_winner, self.tournament.round + 1)
        return self.config.rounds or default_count

    @property
    def is_last_round_paired(self) -> bool:
        """Whether the final round of a Swiss or round-robin tournament has been paired. Always False for an arena."""
        return self.config.system is not PairingSystem.ARENA and self.tournament.round >= self.round_count

    def get_join_denial_reason(self, player_id: int) -> str | None:
        """Return why `player_id` can't join or rejoin the tournament, or None if they can."""
        entrant_status = next((entrant.attendance for entrant in self.entrants if entrant.player_id == player_id), None)
        if self.tournament.stage.is_over:
            return f"{self.config.name} is {self.tournament.stage}"
        if not entrant_status and self.config.system is PairingSystem.ROUND_ROBIN and self.tournament.round:
            return "a round robin can't be joined once it has begun"
        if self.is_last_round_paired:
            return f"{self.config.name} can't be joined, since its last round has been paired"
        if not entrant_status and len(self.entrants) >= MAX_PLAYER_COUNTS[self.config.system]:
            return f"{self.config.name} is full, with {len(self.entrants)} players"
        return None

    @cached_property
    def rounds(self) -> list[list[Pairing]]:
        """The pairings grouped by round, in ascending order of round number."""
        round_numbers = sorted({pairing.round for pairing in self.pairings})
        return [
            [pairing for pairing in self.pairings if pairing.round == round_number] for round_number in round_numbers
        ]

    @cached_property
    def ongoing_pairings(self) -> list[Pairing]:
        """The pairings that have no result yet. There are none once the tournament has ended."""
        return [] if self.tournament.stage.is_over else [pairing for pairing in self.pairings if not pairing.result]

    def list_ongoing_pairings(self, player_id: int) -> list[Pairing]:
        """Return the pairings of `player_id` that have no result yet."""
        return [pairing for pairing in self.ongoing_pairings if player_id in (pairing.black, pairing.white)]

    @property
    def winners(self) -> list[RankedPlayer]:
        """The entries of `standings` that have rank 1.

        The list is empty unless the tournament has finished with at least one game played.
        """
        is_decided = self.tournament.stage is TournamentStatus.FINISHED and any(
            pairing.is_played for pairing in self.pairings
        )
        return [row for row in self.standings if row.rank == 1] if is_decided else []


def load_tournament_state(store: Store, tournament_id: int) -> TournamentState:
    """Return the current state of the tournament `tournament_id`. Raise `LoaError` if it does not exist."""
    with store.database.begin_read_transaction():
        return _load_state_at_revision(store, store.tournaments.get_by_id(tournament_id))


@lru_cache(_STATE_CACHE_SIZE)
def _load_state_at_revision(store: Store, tournament: Tournament) -> TournamentState:
    """Load the state of `tournament` from `store`.

    The result is cached per tournament revision, so browser sessions that share `store` compute the standings only
    once.
    """
    return TournamentState(
        tournament,
        store.tournaments.list_entrants(tournament.id),
        store.pairings.list_pairings_for_tournament(tournament.id),
    )


class TournamentTiming(NamedTuple):
    """The countdown to a tournament's next scheduled event, and whether the tournament is paused.

    These values change too often to be cached in `TournamentState`.
    """

    countdown_seconds: float | None
    """The seconds until the tournament starts, pairs its next round or ends, or None if no such event is scheduled."""
    is_paused: bool


def get_tournament_timing(store: Store, tournament: Tournament) -> TournamentTiming:
    """Return the current countdown and pause status of `tournament`."""
    return TournamentTiming(compute_seconds_until_next_event(store, tournament), store.server_clock.is_paused)


def compute_seconds_until_next_event(store: Store, tournament: Tournament) -> float | None:
    """Return the seconds until `tournament` starts, pairs its next round or, for a running arena, ends.

    Return None if no such event is scheduled.
    """
    if tournament.stage is TournamentStatus.WAITING:
        return None if tournament.plan.starts_at is None else max(tournament.plan.starts_at - time.time(), 0)
    return None if tournament.due is None else max(tournament.due - store.server_clock.get_time(), 0)


def get_tournament_url(store: Store, tournament_id: int) -> str:
    """Return the URL of the tournament `tournament_id`, or "" if the web server is disabled."""
    return f"{base_url}/tournament/{tournament_id}" if (base_url := store.invitations.get_page_url()) else ""
