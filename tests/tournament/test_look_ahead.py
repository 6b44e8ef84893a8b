"""Tests that compare the look-ahead pairing of small Swiss tournaments with an exhaustive search."""

from collections import Counter
from functools import cache
from itertools import combinations, permutations

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from loa_tui.rules.tournament import Pairing, PairingResult, PairingSystem, Tournament
from loa_tui.tournament import pairing as tournament_pairing
from loa_tui.tournament.pairing import SwissPlayer
from loa_tui.tournament.runner import list_swiss_players
from loa_tui.tournament.state import TournamentState
from tests.tournament.test_pairing import build_entrants, build_tournament_config

BYE = None


@cache
def list_possible_round_pairings(players):
    """Return every way to pair `players` for one round, each as a set of unordered pairs."""
    slots = [*players, BYE] if len(players) % 2 else players
    orders = ((slots[0], *order) for order in permutations(slots[1:]))
    return {frozenset(map(frozenset, zip(order[::2], order[1::2], strict=True))) for order in orders}


@cache
def find_min_repeat_pairing_counts(players, played, round_count):
    """Search all schedules of `round_count` rounds, and return the best schedule's number of rematches in each round.

    The best schedule is the one whose tuple of counts is lexicographically smallest. `played` is the set of pairs of
    `players` who have already played each other.
    """
    if not round_count:
        return ()
    return min(
        (len(pairs & played), *find_min_repeat_pairing_counts(players, played | pairs, round_count - 1))
        for pairs in list_possible_round_pairings(players)
    )


def build_swiss_players(points, played):
    return [
        SwissPlayer(
            player,
            player_points,
            [other for other in range(1, len(points) + 1) if frozenset((player, other)) in played],
            bye_count=int(frozenset((player, BYE)) in played),
        )
        for player, player_points in enumerate(sorted(points, reverse=True), 1)
    ]


@st.composite
def generate_swiss_pairing_state(draw):
    """Generate each player's points, the set of pairs who have already played, and the number of remaining rounds.

    The set of pairs is arbitrary, because players who join late can produce any such set.
    """
    player_count = draw(st.integers(3, 8))
    slots = [*range(1, player_count + 1), *[BYE] * (player_count % 2)]
    all_pairs = [frozenset(pair) for pair in combinations(slots, 2)]
    # The exhaustive search is exponential in the number of unplayed pairs.
    unplayed = draw(st.permutations(all_pairs))[: draw(st.integers(1, min(len(all_pairs), 13)))]
    points = draw(st.lists(st.integers(0, 4), min_size=player_count, max_size=player_count))
    return points, frozenset(all_pairs) - set(unplayed), draw(st.integers(1, 5))


@settings(max_examples=100)
@given(generate_swiss_pairing_state())
@example(([2, 1, 1, 1, 1], frozenset(map(frozenset, [(1, 2), (3, 4), (5, BYE), (1, 3), (2, 5), (4, BYE)])), 3))
def test_counts_of_repeat_pairings_match_exhaustive_search(position):
    points, played, round_count = position
    players = tuple(range(1, len(points) + 1))
    pairs = frozenset(
        map(frozenset, tournament_pairing.compute_swiss_pairs(build_swiss_players(points, played), round_count))
    )
    assert pairs in list_possible_round_pairings(players)
    actual = (len(pairs & played), *find_min_repeat_pairing_counts(players, played | pairs, round_count - 1))
    assert actual == find_min_repeat_pairing_counts(players, played, round_count)
    find_min_repeat_pairing_counts.cache_clear()


def count_swiss_games_per_pair(player_count, round_count, rng):
    pairings = []
    for round_number in range(1, round_count + 1):
        tournament_state = TournamentState(
            Tournament(1, build_tournament_config(PairingSystem.SWISS), round=round_number - 1),
            build_entrants(player_count),
            pairings[:],
        )
        for black, white in tournament_pairing.compute_swiss_pairs(
            list_swiss_players(tournament_state), round_count - round_number + 1
        ):
            result = (
                rng.choice([PairingResult.BLACK, PairingResult.WHITE, PairingResult.DRAW])
                if white
                else PairingResult.BYE
            )
            pairings.append(Pairing(round_number, black, white, None, result))
    return Counter(frozenset((pairing.black, pairing.white)) for pairing in pairings)


@pytest.mark.parametrize("player_count", range(3, 11))
@settings(max_examples=4)
@given(rng=st.randoms(use_true_random=True))
def test_swiss_as_long_as_a_round_robin_repeats_no_pairing(player_count, rng):
    assert set(
        count_swiss_games_per_pair(
            player_count, tournament_pairing.count_round_robin_rounds(player_count, is_double=False), rng
        ).values()
    ) == {1}


@given(st.integers(3, 6), st.randoms(use_true_random=True))
def test_swiss_as_long_as_a_double_round_robin_plays_each_pair_twice(player_count, rng):
    assert set(
        count_swiss_games_per_pair(
            player_count, tournament_pairing.count_round_robin_rounds(player_count, is_double=True), rng
        ).values()
    ) == {2}
