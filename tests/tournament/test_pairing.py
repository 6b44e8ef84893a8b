"""Tests of the pairing and scoring algorithms, called as pure functions."""

import random
from collections import Counter
from itertools import combinations

import pytest

from loa_tui.rules.game import GameConfig
from loa_tui.rules.time_control import TimeControl
from loa_tui.rules.tournament import (
    Entrant,
    EntrantStatus,
    Pairing,
    PairingResult,
    PairingSystem,
    Tournament,
    TournamentConfig,
)
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.tournament import pairing
from loa_tui.tournament.runner import list_swiss_players
from loa_tui.tournament.scoring import compute_standings
from loa_tui.tournament.state import TournamentState

A, B, C, D, E = range(1, 6)


def build_tournament_config(system, variant=LOA):
    return TournamentConfig("Test", system, GameConfig(variant, TimeControl(5, 3)))


def test_round_robin_schedule_matches_berger_table():
    assert [
        " ".join(f"{black}{white}" for black, white in pairs)
        for pairs in pairing.build_round_robin_schedule(range(1, 7))
    ] == [
        "16 25 34",
        "64 53 12",
        "26 31 45",
        "65 14 23",
        "36 42 51",
    ]


@pytest.mark.parametrize("player_count", range(2, 41))
def test_round_robin_covers_every_pair(player_count):
    players = list(range(1, player_count + 1))
    single_schedule, double_schedule = (
        pairing.build_round_robin_schedule(players),
        pairing.build_round_robin_schedule(players, is_double=True),
    )
    assert [len(single_schedule), len(double_schedule)] == [
        pairing.count_round_robin_rounds(player_count, False),
        pairing.count_round_robin_rounds(player_count, True),
    ]
    for pairs in double_schedule:
        assert sorted(filter(None, sum(pairs, ()))) == players
    games, double_games = (
        [pair for pairs in rounds for pair in pairs if pair[1]] for rounds in (single_schedule, double_schedule)
    )
    assert sorted(tuple(sorted(pair)) for pair in games) == list(combinations(players, 2))
    assert sorted(double_games) == sorted([*games, *(pair[::-1] for pair in games)])
    for player in players:
        assert abs(sum((black == player) - (white == player) for black, white in games)) <= 1


def violates_colour_rule(colours):
    return abs(2 * sum(colours) - len(colours)) > 2 or colours[-3:] in ([0] * 3, [1] * 3)


def count_pairing_rule_violations(pairs, players_by_id):
    """Return the number of repeated pairings and the number of colour rule violations in `pairs`."""
    repeat_count = sum(
        players_by_id[black].opponent_ids.count(white) if white else players_by_id[black].bye_count
        for black, white in pairs
    )
    games = (pair for pair in pairs if pair[1])
    return repeat_count, sum(
        violates_colour_rule([*players_by_id[player_id].colour_history, side])
        for pair in games
        for side, player_id in enumerate(pair)
    )


def generate_possible_round_pairings(player_ids):
    if len(player_ids) < 2:
        yield [(player, None) for player in player_ids]
        return
    first, *rest = player_ids
    if len(player_ids) % 2:
        yield from ([(first, None), *pairs] for pairs in generate_possible_round_pairings(rest))
    for other in rest:
        for pairs in generate_possible_round_pairings([player_id for player_id in rest if player_id != other]):
            yield from ([pair, *pairs] for pair in ((first, other), (other, first)))


def simulate_swiss_rounds(player_count, round_count, rng):
    """Simulate a Swiss-system tournament, and yield the players and the (black, white) pairs of each round.

    The tournament starts with `player_count` players and has up to `round_count` rounds. `rng` chooses the results, and
    which players join or withdraw between rounds.
    """
    entrants = {
        player: Entrant(player, str(player), rng.randrange(1200, 1900)) for player in range(1, player_count + 1)
    }
    pairings = []
    for round_number in range(1, round_count + 1):
        swiss_players = list_swiss_players(
            TournamentState(
                Tournament(1, build_tournament_config(PairingSystem.SWISS), round=round_number - 1),
                list(entrants.values()),
                pairings,
            )
        )
        if len(swiss_players) < 2:
            return
        yield swiss_players, (pairs := pairing.compute_swiss_pairs(swiss_players))
        for black, white in pairs:
            result = rng.choice(
                [PairingResult.BLACK, PairingResult.WHITE] * 4
                + [PairingResult.DRAW, PairingResult.NEITHER, PairingResult.VOID]
            )
            pairings.append(
                Pairing(round_number, black, white, None, result if white else PairingResult.BYE, rng.random() < 0.05)
            )
        if rng.random() < 0.4:
            entrant = entrants.get(player := rng.randint(1, len(entrants) + 1))
            is_joining = not entrant or entrant.attendance is EntrantStatus.LEFT
            entrants[player] = Entrant(
                player, str(player), attendance=EntrantStatus.IN if is_joining else EntrantStatus.LEFT
            )


@pytest.mark.parametrize("player_count", range(2, 41))
def test_swiss_minimizes_rule_violations(player_count):
    for swiss_players, pairs in simulate_swiss_rounds(
        player_count, 7 if player_count < 7 else 5, random.Random(player_count)
    ):
        players_by_id = {player.player_id: player for player in swiss_players}
        assert sorted(filter(None, sum(pairs, ()))) == sorted(players_by_id)
        assert sum(white is None for _, white in pairs) == len(swiss_players) % 2
        if (violation_counts := count_pairing_rule_violations(pairs, players_by_id)) != (0, 0):
            assert len(swiss_players) <= 10
            assert violation_counts == min(
                count_pairing_rule_violations(other, players_by_id)
                for other in generate_possible_round_pairings(list(players_by_id))
            )


def test_swiss_pairs_top_half_of_score_group_with_bottom_half():
    assert pairing.compute_swiss_pairs([pairing.SwissPlayer(player, 0) for player in range(1, 8)]) == [
        (1, 4),
        (5, 2),
        (3, 6),
        (7, None),
    ]
    points = {1: 2, 2: 2, 3: 1, 4: 1, 5: 0, 6: 0}
    pairs = pairing.compute_swiss_pairs(
        [pairing.SwissPlayer(player, player_points) for player, player_points in points.items()]
    )
    assert [points[black] - points[white] for black, white in pairs] == [0, 0, 0]


def test_player_who_joins_late_gets_no_bye():
    played = [pairing.SwissPlayer(A, 1, [B], [0]), pairing.SwissPlayer(B, 0, [A], [1])]
    assert pairing.compute_swiss_pairs([*played, pairing.SwissPlayer(C, 0, unplayed_round_count=1)])[-1] == (B, None)


def test_swiss_enlarges_matching_block_to_avoid_repeats():
    # The first half have all met each other.
    swiss_players = [
        pairing.SwissPlayer(player, int(player <= 20), list(range(1, 21)) if player <= 20 else [])
        for player in range(1, 41)
    ]
    assert count_pairing_rule_violations(
        pairing.compute_swiss_pairs(swiss_players), {entry.player_id: entry for entry in swiss_players}
    ) == (
        0,
        0,
    )


def test_swiss_pairs_from_subprocess_match_in_process_pairs():
    *_, (swiss_players, pairs) = simulate_swiss_rounds(9, 3, random.Random(1))
    assert pairing.compute_swiss_pairs_in_subprocess(swiss_players, 1) == pairs


@pytest.mark.parametrize("player_count", range(2, 41))
def test_arena_avoids_immediate_rematches(player_count):
    rng, players = random.Random(player_count), list(range(1, player_count + 1))
    paired_ids = rng.sample(players, player_count - player_count % 2)
    last_opponents = dict(
        zip(
            paired_ids,
            [other for pair in zip(paired_ids[1::2], paired_ids[::2], strict=True) for other in pair],
            strict=True,
        )
    )
    waiting_players = [
        pairing.WaitingPlayer(player, rng.uniform(0, 9), last_opponents.get(player)) for player in players
    ]
    pairs = pairing.compute_arena_pairs(waiting_players, are_others_playing=False)
    assert len(pairs) == player_count // 2
    assert max(Counter(sum(pairs, ())).values()) == 1
    assert [last_opponents.get(black) == white for black, white in pairs] == [player_count == 2] * len(pairs)


def test_arena_pairs_players_with_nearest_ranks():
    waiting_players = [
        pairing.WaitingPlayer(A, 3, None, 1),
        pairing.WaitingPlayer(B, 1),
        pairing.WaitingPlayer(C, 5),
        pairing.WaitingPlayer(D, 2, None, 2),
        pairing.WaitingPlayer(E, 6),
    ]
    assert pairing.compute_arena_pairs(waiting_players, True) == [(E, D), (C, B)]


@pytest.mark.parametrize(("seconds", "pairs"), [(3, []), (11, [(A, B)])])
def test_arena_delays_rematch_if_no_other_opponent_is_available(seconds, pairs):
    assert (
        pairing.compute_arena_pairs([pairing.WaitingPlayer(A, seconds, B), pairing.WaitingPlayer(B, seconds, A)], True)
        == pairs
    )


def compute_standings_rows(system, variant, entrants, pairings):
    rows = compute_standings(build_tournament_config(system, variant), entrants, pairings)
    return [(row.rank, row.entrant.player_id, row.points, *row.tie_breaks.values()) for row in rows]


def build_entrants(player_count):
    return [Entrant(player, str(player)) for player in range(1, player_count + 1)]


# The expected standings below are derived from the rules, independently of the implementation.
SWISS_PAIRINGS = [
    Pairing(1, A, B, 1, PairingResult.BLACK, black_discs=40),
    Pairing(1, C, D, 2, PairingResult.WHITE),
    Pairing(1, E, None, None, PairingResult.BYE),
    Pairing(2, D, A, 3, PairingResult.DRAW),
    Pairing(2, E, C, 4, PairingResult.WHITE, black_discs=30),
    Pairing(2, B, None, None, PairingResult.BYE),
    Pairing(3, A, E, 5, PairingResult.BLACK, forfeit=True),
    Pairing(3, B, D, 6, PairingResult.DRAW, black_discs=32),
    Pairing(3, C, None, None, PairingResult.BYE),
]


def test_swiss_tie_breaks_account_for_unplayed_games():
    entrants = [*build_entrants(4), Entrant(E, "5", attendance=EntrantStatus.LEFT, missed_round_by_leaving=True)]
    assert compute_standings_rows(PairingSystem.SWISS, REVERSI, entrants, SWISS_PAIRINGS) == [
        (1, A, 2.5, 140, 6, 0),
        (2, D, 2, 164, 6, 0),
        (3, C, 2, 100, 5, 0),
        (4, B, 1.5, 124, 6, 0),
        (5, E, 1, 95, 4, 0),
    ]


def test_void_or_missed_game_scores_zero():
    pairings = [
        Pairing(1, A, B, 1, PairingResult.VOID),
        Pairing(2, A, C, 2, PairingResult.BLACK),
        Pairing(2, B, D, 3, PairingResult.NEITHER, True),
    ]
    assert compute_standings_rows(PairingSystem.SWISS, LOA, build_entrants(4), pairings) == [
        (1, A, 1, 0, 0),
        (2, C, 0, 1, 0),
        (3, B, 0, 0, 0),
        (3, D, 0, 0, 0),
    ]


def build_pairings(*games):
    return [Pairing(1, black, white, 1, result) for black, white, result in games]


def test_head_to_head_tie_break_precedes_sonneborn_berger():
    won, drawn = PairingResult.BLACK, PairingResult.DRAW
    games = build_pairings(
        (B, A, won),
        (A, C, won),
        (A, D, won),
        (A, E, drawn),
        (C, B, won),
        (B, D, drawn),
        (B, E, won),
        (C, D, drawn),
        (C, E, drawn),
        (D, E, won),
    )
    assert compute_standings_rows(PairingSystem.ROUND_ROBIN, LOA, build_entrants(5), games) == [
        (1, B, 2.5, 1, 4.5),
        (2, A, 2.5, 0, 4.5),
        (3, C, 2, 0.5, 4),
        (4, D, 2, 0.5, 3.25),
        (5, E, 1, 0, 2.25),
    ]


def test_tied_players_share_rank_despite_bye():
    games = [
        *build_pairings((A, B, PairingResult.BLACK), (B, C, PairingResult.BLACK), (C, A, PairingResult.BLACK)),
        Pairing(1, A, None, None, PairingResult.BYE),
    ]
    assert compute_standings_rows(PairingSystem.ROUND_ROBIN, LOA, build_entrants(3), games) == [
        (1, player, 1, 1, 1) for player in (A, B, C)
    ]


def test_win_streak_doubles_points_in_arena():
    won, entrants = PairingResult.BLACK, [Entrant(A, "a", 1500), Entrant(B, "b", 1600), Entrant(C, "c", 1400)]
    games = build_pairings(
        (A, B, won),
        (A, C, won),
        (A, C, PairingResult.VOID),
        (A, B, won),
        (A, C, PairingResult.DRAW),
        (A, B, won),
        (C, A, None),
    )
    assert compute_standings_rows(PairingSystem.ARENA, REVERSI, entrants, games) == [
        (1, A, 12, 1920),
        (2, C, 1, 1250),
        (3, B, 0, 1000),
    ]
