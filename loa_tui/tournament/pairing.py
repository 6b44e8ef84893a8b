"""Pairing algorithms: greedy for an arena, Berger tables for a round robin, and minimum-cost matching for a Swiss.

When run as a program, the module reads the arguments of `compute_swiss_pairs` as JSON from stdin, and prints the pairs.
The server runs it as a subprocess, because the search is pure Python and would delay moves in the server's own process.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from itertools import combinations, groupby, pairwise
from typing import NamedTuple

lazy import networkx

from loa_tui.rules import BLACK, WHITE
from loa_tui.session.processes import build_module_command
from loa_tui.tournament import swiss_look_ahead

REMATCH_DELAY_SECONDS = 10.0
"""Seconds for which two arena players who have just played each other wait for a different opponent."""


class WaitingPlayer(NamedTuple):
    """An arena player who is available for pairing."""

    player_id: int
    wait_seconds: float
    """Seconds since the player's last game ended."""
    last_opponent_id: int | None = None
    colour_balance: int = 0
    """Number of games as Black minus number of games as White."""


def compute_arena_pairs(waiting_players: Sequence[WaitingPlayer], are_others_playing: bool) -> list[tuple[int, int]]:
    """Pair `waiting_players`, who must be sorted by rank, and return the (Black, White) player IDs of each new arena
    game.

    The longest-waiting player is paired first, with the nearest-ranked player other than their last opponent.
    `are_others_playing` is whether other entrants will become available later. If it is true, two players who have just
    played each other are paired again only after `REMATCH_DELAY_SECONDS`.
    """
    ranks = {entry: rank for rank, entry in enumerate(waiting_players)}
    unpaired, pairs = sorted(waiting_players, key=lambda entry: -entry.wait_seconds), []
    while len(unpaired) > 1:
        first = unpaired.pop(0)
        unpaired.remove(
            second := min(
                unpaired, key=lambda entry: (_is_immediate_rematch(first, entry), abs(ranks[entry] - ranks[first]))
            )
        )
        pairs.append((first, second))
    # Only the last pair can be a forced rematch.
    if pairs and _is_immediate_rematch(*pairs[-1]):
        first, second = pairs.pop()
        if pairs:
            upper, lower = pairs.pop()
            swaps = ([(upper, first), (lower, second)], [(upper, second), (lower, first)])
            pairs += min(swaps, key=lambda swap: sum(_is_immediate_rematch(*entry) for entry in swap))
        elif not are_others_playing or min(first.wait_seconds, second.wait_seconds) >= REMATCH_DELAY_SECONDS:
            pairs.append((first, second))
    return [
        (first.player_id, second.player_id)
        if first.colour_balance <= second.colour_balance
        else (second.player_id, first.player_id)
        for first, second in pairs
    ]


def _is_immediate_rematch(first: WaitingPlayer, second: WaitingPlayer) -> bool:
    return first.last_opponent_id == second.player_id or second.last_opponent_id == first.player_id


def build_round_robin_schedule(
    player_ids: Sequence[int], is_double: bool = False
) -> list[list[tuple[int, int | None]]]:
    """Return the (Black, White) pairs of each round of a round robin of `player_ids`, following the Berger tables.

    If `is_double`, a second cycle with swapped colours is appended. With an odd number of players, each player has one
    bye per cycle, which is a pair whose White is None.
    """
    *rotating_ids, fixed_id = [*player_ids, None] if len(player_ids) % 2 else player_ids
    round_count, cycle = len(rotating_ids), []
    for round_index in range(round_count):
        top_index = round_index * (round_count + 1) // 2 % round_count
        pairs = [(fixed_id, rotating_ids[top_index]) if round_index % 2 else (rotating_ids[top_index], fixed_id)]
        pairs += [
            (rotating_ids[(top_index + step) % round_count], rotating_ids[top_index - step])
            for step in range(1, (round_count + 1) // 2)
        ]
        cycle.append(pairs)
    if is_double:
        second_cycle = [[(white, black) for black, white in pairs] for pairs in cycle]
        # Swap the last two rounds, so that no player has one colour three times in a row between cycles.
        cycle = [*cycle[:-2], *reversed(cycle[-2:]), *second_cycle]
    return [[_order_pair_with_bye_as_white(*pair) for pair in pairs] for pairs in cycle]


def _order_pair_with_bye_as_white(black: int | None, white: int | None) -> tuple[int, int | None]:
    return (black, white) if black is not None else (white or 0, None)


def count_round_robin_rounds(player_count: int, is_double: bool) -> int:
    """Return the number of rounds in a round robin of `player_count` players, doubled if `is_double`."""
    return (player_count - 1 + player_count % 2) * (2 if is_double else 1)


type PlayerPair = tuple[int, int | None]
"""The player IDs of Black and White. White is None for a bye."""
# Matching is cubic in the player count, so a large field is matched in blocks if that violates no rule.
_INITIAL_BLOCK_SIZE = 32
# Large enough that each cost component outweighs any sum of the later components.
_COST_RADIX = 10**7
_MAX_COLOUR_IMBALANCE = 2


class SwissPlayer(NamedTuple):
    """A player to be paired in a Swiss round, with their score and pairing history."""

    player_id: int
    points: float
    opponent_ids: Sequence[int] = ()
    colour_history: Sequence[int] = ()
    bye_count: int = 0
    unplayed_round_count: int = 0
    """Number of rounds that the player missed or forfeited.

    A higher count makes a bye less likely, so that a player can't earn a bye by skipping rounds.
    """


class _PairingCost(NamedTuple):
    """Penalties for pairing two players, compared lexicographically: an earlier field outweighs all later fields."""

    repeat_count: int = 0
    colour_violation_count: int = 0
    bye_penalty: int = 0
    score_difference: int = 0
    colour_preference_penalty: int = 0
    ideal_pair_distance: int = 0
    """The difference between the indexes of the players' ideal pairs (see `_interleave_score_group_halves`).
    """

    @property
    def total_weight(self) -> int:
        total = 0
        for component in self:
            total = total * _COST_RADIX + component
        return total


def compute_swiss_pairs(players: Sequence[SwissPlayer], remaining_round_count: int = 1) -> list[PlayerPair]:
    """Return the (Black, White) player IDs of each game in the next Swiss round. `players` must be sorted by rank.

    The top-ranked pair is first, and a bye, whose White is None, is last. `remaining_round_count` is the number of
    rounds left, including this one. With at most `look_ahead.MAX_VERTEX_COUNT` players, the pairs are chosen so that
    those rounds need as few repeat pairings as possible.
    """
    slots = _interleave_score_group_halves(players)
    is_small = len(slots) <= swiss_look_ahead.MAX_VERTEX_COUNT
    pairs = (
        _match_players_with_look_ahead(slots, remaining_round_count) if is_small else _match_players_in_blocks(slots)
    )
    ranks: dict[int | None, int] = {entry.player_id: index for index, entry in enumerate(players)}
    return sorted(
        pairs,
        key=lambda pair: (pair[1] is None, min(ranks.get(entry, len(ranks)) for entry in pair)),
    )


def _interleave_score_group_halves(players: Sequence[SwissPlayer]) -> list[SwissPlayer | None]:
    """Return `players` reordered so that elements 2i and 2i + 1 form a preferred Swiss pairing.

    In each group of players with equal points, the top half is paired with the bottom half. If the number of players is
    odd, the list ends with the player chosen for the bye, followed by None.
    """
    remaining, bye_slots = list(players), list[SwissPlayer | None]()
    if len(remaining) % 2:
        remaining.remove(
            bye_player := min(reversed(remaining), key=lambda player: (player.bye_count, player.unplayed_round_count))
        )
        bye_slots = [bye_player, None]
    slots: list[SwissPlayer | None] = []
    floaters: list[SwissPlayer] = []
    for _, score_group in groupby(remaining, key=lambda player: player.points):
        group = list(score_group)
        if floaters:
            slots += [floaters.pop(), group.pop(0)]
        if len(group) % 2:
            floaters.append(group.pop())
        half = len(group) // 2
        slots += [player for pair in zip(group[:half], group[half:], strict=True) for player in pair]
    return slots + bye_slots


def _match_players_with_look_ahead(slots: Sequence[SwissPlayer | None], remaining_round_count: int) -> list[PlayerPair]:
    """Return this round's (Black, White) pairs, chosen to delay rematches in the next `remaining_round_count` rounds.

    `slots` lists the players, with None for the bye. A player's second bye counts as a rematch. Ties between matchings
    are broken by the lowest total `_PairingCost`.
    """
    candidate_pairs = _build_candidate_pairs(slots)
    weights = {edge: cost.total_weight for edge, (cost, _) in candidate_pairs.items()}
    candidates = sorted(
        swiss_look_ahead.generate_perfect_matchings(range(len(slots))),
        key=lambda matching: sum(weights[edge] for edge in matching),
    )
    # Once all pairs have played, the same search avoids third meetings.
    min_repeats = min(cost.repeat_count for cost, _ in candidate_pairs.values())
    unplayed_edges = [edge for edge, (cost, _) in candidate_pairs.items() if cost.repeat_count == min_repeats]
    return [
        candidate_pairs[edge][1]
        for edge in swiss_look_ahead.select_matching_with_fewest_future_repeats(
            candidates, unplayed_edges, remaining_round_count
        )
    ]


def _match_players_in_blocks(slots: Sequence[SwissPlayer | None]) -> list[PlayerPair]:
    """Return the lowest-cost (Black, White) pairs for the players in `slots`, in which None stands for the bye.

    For speed, `slots` is split into blocks of adjacent players, and each block is matched separately. The block size is
    doubled until the result has no repeat pairing or colour rule violation, or one block holds all players.
    """
    block_size = _INITIAL_BLOCK_SIZE
    while True:
        block_count = -(-len(slots) // block_size)
        boundaries = [2 * (len(slots) // 2 * index // block_count) for index in range(block_count + 1)]
        matched = [pair for start, end in pairwise(boundaries) for pair in _find_min_cost_matching(slots[start:end])]
        if block_count == 1 or not any(cost.repeat_count or cost.colour_violation_count for cost, _ in matched):
            return [pair for _, pair in matched]
        block_size *= 2


def _find_min_cost_matching(slots: Sequence[SwissPlayer | None]) -> list[tuple[_PairingCost, PlayerPair]]:
    candidate_pairs, graph = _build_candidate_pairs(slots), networkx.Graph()
    graph.add_weighted_edges_from((*edge, cost.total_weight) for edge, (cost, _) in candidate_pairs.items())
    return [candidate_pairs[min(edge), max(edge)] for edge in networkx.min_weight_matching(graph)]


def _build_candidate_pairs(
    slots: Sequence[SwissPlayer | None],
) -> dict[swiss_look_ahead.Edge, tuple[_PairingCost, PlayerPair]]:
    """Map each pair of indexes into `slots` to the cost of pairing those two players, and to their (Black, White)
    player IDs.

    `slots` lists the players in pairing order, with None for the bye.
    """
    candidate_pairs = {}
    for (upper_index, upper), (lower_index, lower) in combinations(enumerate(slots), 2):
        if upper:  # The bye slot is always last.
            cost, pair = _assign_colours(upper, lower, upper_index) if lower else _build_candidate_pair_for_bye(upper)
            candidate_pairs[upper_index, lower_index] = (
                cost._replace(ideal_pair_distance=lower_index // 2 - upper_index // 2),
                pair,
            )
    return candidate_pairs


def _build_candidate_pair_for_bye(player: SwissPlayer) -> tuple[_PairingCost, PlayerPair]:
    cost = _PairingCost(
        player.bye_count, bye_penalty=player.unplayed_round_count, score_difference=round(2 * player.points) ** 2
    )
    return cost, (player.player_id, None)


def _assign_colours(upper: SwissPlayer, lower: SwissPlayer, slot_index: int) -> tuple[_PairingCost, PlayerPair]:
    """Choose the colours of the players `upper` and `lower`, and return a `_PairingCost` and the (Black, White) IDs.

    The assignment with the lower cost is chosen. `slot_index` is the index of `upper` in the list of players being
    paired. If the costs are equal, `upper` is Black when `slot_index // 2` is even, and White otherwise.
    """
    assignments = []
    for black, white in ((upper, lower), (lower, upper))[:: -1 if slot_index // 2 % 2 else 1]:
        violation_count, preference_penalty = map(
            sum, zip(_compute_colour_cost(black, BLACK), _compute_colour_cost(white, WHITE), strict=True)
        )
        score_difference = round(2 * (black.points - white.points)) ** 2
        assignments.append(
            (
                _PairingCost(
                    black.opponent_ids.count(white.player_id), violation_count, 0, score_difference, preference_penalty
                ),
                (black.player_id, white.player_id),
            )
        )
    return min(assignments, key=lambda assignment: assignment[0])


def _compute_colour_cost(player: SwissPlayer, colour: int) -> tuple[int, int]:
    """Return the cost of assigning `colour` to `player` in the next game, as (violation count, penalty).

    The imbalance is the player's number of games with `colour`, including the next game, minus their number of games
    with the other colour.

    - A third consecutive game with `colour` is one violation. An imbalance above `_MAX_COLOUR_IMBALANCE` is another.
    - The penalty is 1 if the previous game also had `colour`, plus 2 if the imbalance is above 1.
    """
    colours = [*player.colour_history, colour]
    imbalance = 2 * colours.count(colour) - len(colours)
    violation_count = (imbalance > _MAX_COLOUR_IMBALANCE) + (colours[-3:] == [colour] * 3)
    return violation_count, 2 * (imbalance > 1) + (colours[-2:] == [colour] * 2)


def compute_swiss_pairs_in_subprocess(players: Sequence[SwissPlayer], remaining_round_count: int) -> list[PlayerPair]:
    """Return the result of `compute_swiss_pairs(players, remaining_round_count)`, computed in a subprocess.

    Raise `OSError` or `CalledProcessError` if the subprocess fails.
    """
    command, env = build_module_command(__name__, os.environ)
    arguments_json = json.dumps([players, remaining_round_count])
    process = subprocess.run(command, input=arguments_json, env=env, capture_output=True, text=True, check=True)
    return [(black, white) for black, white in json.loads(process.stdout)]


if __name__ == "__main__":
    player_rows, remaining_rounds = json.load(sys.stdin)
    print(json.dumps(compute_swiss_pairs([SwissPlayer(*row) for row in player_rows], remaining_rounds)))
