"""Property tests of tournament standings over random results."""

from hypothesis import given
from hypothesis import strategies as st

from loa_tui.rules.tournament import EntrantStatus, Pairing, PairingResult, PairingSystem, Tournament, TournamentStatus
from loa_tui.rules.variants import REVERSI
from loa_tui.tournament.scoring import TieBreak, compute_standings
from loa_tui.tournament.state import TournamentState
from tests.tournament.test_pairing import build_entrants, build_tournament_config

ENTRANTS = build_entrants(7)
SWISS_CONFIG = build_tournament_config(PairingSystem.SWISS, REVERSI)
UNPLAYED_OUTCOMES = st.sampled_from(
    [
        (PairingResult.BLACK, True),
        (PairingResult.WHITE, True),
        (PairingResult.NEITHER, True),
        (PairingResult.VOID, False),
        (None, False),
    ]
)
PLAYED_OUTCOMES = st.sampled_from(
    [
        (PairingResult.BLACK, False, 35),
        (PairingResult.WHITE, False, 10),
        (PairingResult.DRAW, False, 32),
        (PairingResult.WHITE, False, None),
    ]
)


@st.composite
def generate_pairings(draw, outcomes=PLAYED_OUTCOMES | UNPLAYED_OUTCOMES):
    pairings = []
    for round_number in range(1, draw(st.integers(1, 4)) + 1):
        bye, *players = draw(st.permutations([entrant.player_id for entrant in ENTRANTS]))
        pairings += [
            Pairing(round_number, black, white, 1, *draw(outcomes))
            for black, white in zip(players[::2], players[1::2], strict=True)
        ]
        pairings.append(Pairing(round_number, bye, None, None, PairingResult.BYE))
    return pairings


def compute_scores_by_player_id(config, entrants, pairings):
    rows = compute_standings(config, entrants, pairings)
    return {row.entrant.player_id: (row.rank, row.points, row.tie_breaks) for row in rows}


@given(
    st.sampled_from(PairingSystem),
    generate_pairings(),
    st.lists(st.sampled_from(EntrantStatus), min_size=7, max_size=7),
)
def test_entrant_status_changes_no_score(system, pairings, statuses):
    entrants = [entrant._replace(attendance=status) for entrant, status in zip(ENTRANTS, statuses, strict=True)]
    config = build_tournament_config(system, REVERSI)
    assert compute_scores_by_player_id(config, entrants, pairings) == compute_scores_by_player_id(
        config, ENTRANTS, pairings
    )


@given(generate_pairings(), st.sets(st.integers(1, 7)))
def test_swiss_tie_breaks_match_definitions(pairings, leaver_ids):
    entrants = [entrant._replace(missed_round_by_leaving=entrant.player_id in leaver_ids) for entrant in ENTRANTS]
    scores = compute_scores_by_player_id(SWISS_CONFIG, entrants, pairings)
    for player, (_, points, tie_breaks) in scores.items():
        buchholz = brightwell = 0
        for pairing in pairings:
            if player not in (pairing.black, pairing.white) or pairing.result in (None, PairingResult.VOID):
                continue
            opponent, colour = pairing.get_opponent_id(player), "black" if player == pairing.black else "white"
            buchholz += points if opponent is None or pairing.forfeit else scores[opponent][1]
            if opponent is None or opponent in leaver_ids:
                brightwell += 32 + 6 * points
            elif pairing.black_discs is None:
                brightwell += 64 * (pairing.result == colour) + 6 * scores[opponent][1]
            else:
                discs = pairing.black_discs if colour == "black" else 64 - pairing.black_discs
                brightwell += discs + 6 * scores[opponent][1]
        assert (tie_breaks[TieBreak.BUCHHOLZ], tie_breaks[TieBreak.BRIGHTWELL]) == (buchholz, brightwell)


@given(st.sampled_from(PairingSystem), generate_pairings(UNPLAYED_OUTCOMES), PLAYED_OUTCOMES)
def test_tournament_has_winner_only_if_a_game_was_played(system, pairings, outcome):
    tournament = Tournament(1, build_tournament_config(system, REVERSI), TournamentStatus.FINISHED)
    assert not TournamentState(tournament, ENTRANTS, pairings).winners
    assert TournamentState(tournament, ENTRANTS, [*pairings, Pairing(5, 1, 2, 1, *outcome)]).winners
