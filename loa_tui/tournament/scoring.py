"""Tournament standings: points, tie-breaks and ranks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import groupby
from typing import NamedTuple

from loa_tui.rules import BLACK, Side
from loa_tui.rules.tournament import Entrant, Pairing, PairingResult, PairingSystem, TournamentConfig

BRIGHTWELL_FACTOR = 6
"""Weight of each opponent's point in the Brightwell quotient, in discs."""
PERFORMANCE_STEP = 500
"""Rating points added to the opponent's rating for a win, or subtracted for a loss, in a performance rating."""
STREAK_WIN_COUNT = 2
"""Number of consecutive wins after which arena points are doubled."""
_DISC_COUNT = 64
_ARENA_WIN_POINTS = 2


class TieBreak(StrEnum):
    """A tie-break method. The values appear in JSON output."""

    BRIGHTWELL = "brightwell"
    BUCHHOLZ = "buchholz"
    OWN_GAMES = "own-games"
    SONNEBORN_BERGER = "sonneborn-berger"
    PERFORMANCE = "performance"


_TIE_BREAKS = {
    PairingSystem.ROUND_ROBIN: (TieBreak.OWN_GAMES, TieBreak.SONNEBORN_BERGER),
    PairingSystem.SWISS: (TieBreak.BUCHHOLZ, TieBreak.OWN_GAMES),
    PairingSystem.ARENA: (TieBreak.PERFORMANCE,),
}


def list_tie_breaks(config: TournamentConfig) -> tuple[TieBreak, ...]:
    """Return the tie-breaks for `config`, in order of precedence."""
    counts_discs = (
        not config.game_config.variant.position_class.HAS_MOVING_PIECES and config.system is not PairingSystem.ARENA
    )
    return (TieBreak.BRIGHTWELL, *_TIE_BREAKS[config.system]) if counts_discs else _TIE_BREAKS[config.system]


def get_reported_tie_break(config: TournamentConfig) -> TieBreak:
    """Return the tie-break whose value appears in the JSON field `tiebreak` for a tournament with `config`.

    This is the first tie-break other than `OWN_GAMES`, which scores only the games between tied players.
    """
    return next(tie_break for tie_break in list_tie_breaks(config) if tie_break is not TieBreak.OWN_GAMES)


class PlayerPairing(NamedTuple):
    """A tournament `pairing` from the perspective of the player of `side`, with the `points` that this player scored in
    it.
    """

    pairing: Pairing
    side: Side
    opponent_id: int | None
    points: float

    @property
    def is_scored(self) -> bool:
        """Whether the pairing's result is neither None nor `PairingResult.VOID`."""
        return self.pairing.result not in (None, PairingResult.VOID)

    @property
    def score(self) -> float:
        """The game result for this player: 1 for a win, 0.5 for a draw, and otherwise 0.

        Unlike `points`, it does not depend on the tournament's scoring system.
        """
        return self.pairing.result.get_score(self.side) if self.pairing.result else 0

    @property
    def disc_count(self) -> float:
        """The player's final disc count. If the pairing has no stored count, it is 64 for a win, 32 for a draw and 0
        for a loss.
        """
        if (black_disc_count := self.pairing.black_discs) is None:
            return _DISC_COUNT * self.score
        return black_disc_count if self.side is BLACK else _DISC_COUNT - black_disc_count


@dataclass
class RankedPlayer:
    """One row of the standings. Players with equal points and tie-breaks share a rank."""

    entrant: Entrant
    pairings: list[PlayerPairing] = field(default_factory=list)
    points: float = 0
    win_streak: int = 0
    """Current number of consecutive wins."""
    tie_breaks: dict[TieBreak, float] = field(default_factory=dict)
    rank: int = 1

    @property
    def scored_pairings(self) -> list[PlayerPairing]:
        """The player's pairings whose result is neither None nor `PairingResult.VOID`."""
        return [pairing for pairing in self.pairings if pairing.is_scored]


type _RowsByPlayerId = Mapping[int | None, RankedPlayer]


def compute_standings(
    config: TournamentConfig, entrants: Sequence[Entrant], pairings: Sequence[Pairing]
) -> list[RankedPlayer]:
    """Return a `RankedPlayer` for each of `entrants`, sorted by rank. Tied players keep their order in `entrants`.

    `pairings` are scored with the scoring system and tie-breaks of `config`.
    """
    rows_by_player_id: _RowsByPlayerId = {entrant.player_id: RankedPlayer(entrant) for entrant in entrants}
    for pairing in pairings:
        for side, player_id, opponent_id in zip(
            Side, (pairing.black, pairing.white), (pairing.white, pairing.black), strict=True
        ):
            if player_id in rows_by_player_id:
                _add_pairing_to_standings_row(
                    config.system, rows_by_player_id[player_id], PlayerPairing(pairing, side, opponent_id, 0)
                )
    groups = _group_rows_by_key(list(rows_by_player_id.values()), lambda row: row.points)
    for tie_break in list_tie_breaks(config):
        for group in groups:
            tied_player_ids = {row.entrant.player_id for row in group}
            for row in group:
                row.tie_breaks[tie_break] = _compute_tie_break(tie_break, row, rows_by_player_id, tied_player_ids)
        groups = [
            subgroup
            for group in groups
            for subgroup in _group_rows_by_key(group, lambda row: list(row.tie_breaks.values()))
        ]
    ranked: list[RankedPlayer] = []
    for group in groups:
        for row in group:
            row.rank = len(ranked) + 1
        ranked += group
    return ranked


def _add_pairing_to_standings_row(system: PairingSystem, row: RankedPlayer, player_pairing: PlayerPairing) -> None:
    points = player_pairing.score
    if player_pairing.pairing.result is PairingResult.BYE:
        points = 1 if system is PairingSystem.SWISS else 0
    elif system is PairingSystem.ARENA:
        points *= _ARENA_WIN_POINTS * (2 if row.win_streak >= STREAK_WIN_COUNT else 1)
    if player_pairing.is_scored:
        row.win_streak = row.win_streak + 1 if player_pairing.score == 1 else 0
    row.points += points
    row.pairings.append(player_pairing._replace(points=points))


def _group_rows_by_key(
    rows: list[RankedPlayer], key: Callable[[RankedPlayer], float | list[float]]
) -> list[list[RankedPlayer]]:
    """Group the standings `rows` by the value of the function `key`. Return the groups in descending order of `key`."""
    return [list(group) for _, group in groupby(sorted(rows, key=key, reverse=True), key=key)]


def _compute_tie_break(
    tie_break: TieBreak, row: RankedPlayer, rows_by_player_id: _RowsByPlayerId, tied_player_ids: set[int]
) -> float:
    """Return the value of `tie_break` for the player of the standings row `row`.

    `rows_by_player_id` maps each entrant's ID to their row. `tied_player_ids` identifies the players who are tied with
    this player. A bye has no opponent, so the player's own row is used as the opponent's row. The Buchholz tie-break
    does the same for a forfeited game.
    """
    meetings = [
        (player_pairing, rows_by_player_id.get(player_pairing.opponent_id, row))
        for player_pairing in row.scored_pairings
    ]
    match tie_break:
        case TieBreak.OWN_GAMES:
            return sum(
                player_pairing.score for player_pairing, _ in meetings if player_pairing.opponent_id in tied_player_ids
            )
        case TieBreak.BUCHHOLZ:
            return sum(
                (row if player_pairing.pairing.forfeit else opponent).points for player_pairing, opponent in meetings
            )
        case TieBreak.SONNEBORN_BERGER:
            return sum(player_pairing.score * opponent.points for player_pairing, opponent in meetings)
        case TieBreak.BRIGHTWELL:
            return sum(_compute_brightwell_term(player_pairing, row, opponent) for player_pairing, opponent in meetings)
        case TieBreak.PERFORMANCE:
            ratings = [
                opponent.entrant.rating + PERFORMANCE_STEP * (2 * player_pairing.score - 1)
                for player_pairing, opponent in meetings
            ]
            return round(sum(ratings) / len(ratings)) if ratings else 0


def _compute_brightwell_term(player_pairing: PlayerPairing, row: RankedPlayer, opponent: RankedPlayer) -> float:
    if opponent is row or opponent.entrant.missed_round_by_leaving:
        return _DISC_COUNT / 2 + BRIGHTWELL_FACTOR * row.points
    return player_pairing.disc_count + BRIGHTWELL_FACTOR * opponent.points
