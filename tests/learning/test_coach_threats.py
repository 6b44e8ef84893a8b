"""Tests that the coach reports a threat before it stops a move because of that threat."""

from collections import Counter
from dataclasses import replace
from functools import partial

import pytest

from loa_tui.analysis import judgment, threats
from loa_tui.analysis.explanations import MistakeTheme
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game import new_games
from loa_tui.game.setup import GameSetup
from loa_tui.learning import coach
from loa_tui.rules import PASS, VARIANTS
from loa_tui.rules.bitboard import CORNERS, SQUARE_NAMES, iter_set_bits
from loa_tui.session.backend import Backend
from tests.support.helpers import THREATENED, WIPE_OUT, build_history, build_random_history, only_compiled

NODE_LIMIT = 1000
GAME_COUNT = 6
CORNER_OPEN_TO_MAGIC = "-O-X------OX-------XO-----XXO----XXXO----XOXO---OO-OOX--O---O--- O 2 2"


def start_coached_game(user, variant_key, position):
    return new_games.start_game(user, GameSetup(VARIANTS[variant_key], None, coach=True), position)


def find_existing_threat(assessment):
    """Return the kind and square of the threat that `assessment` cites, if it existed before the assessed move."""
    context, explanation = assessment.context, assessment.explanation
    if not (explanation.mentions_reply and (reply := context.reply)):
        return None
    position = replace(context.position, turn=context.opponent)
    legal_moves = [move for move in position.legal_moves() if move != PASS]
    if reply in legal_moves and (outcome := position.play_unchecked(reply).get_outcome()):
        return ("win", reply.to_square) if outcome.winner is context.opponent else None
    is_reachable = any(move.to_square == reply.to_square for move in legal_moves)
    if position.HAS_MOVING_PIECES:
        is_capture = context.position_after.get_side_at(reply.to_square) is position.get_side_at(reply.to_square)
        is_capture &= position.get_side_at(reply.to_square) is context.mover
        is_about_win = explanation.theme in (MistakeTheme.THREATS, MistakeTheme.FINISHING)
        return ("piece", reply.to_square) if is_reachable and is_capture and not is_about_win else None
    if is_reachable and reply.to_square in CORNERS:
        return "corner", reply.to_square
    flipped_squares = iter_set_bits(position.compute_captured_mask(reply) if reply in legal_moves else 0)
    return next((("magic", square) for square in flipped_squares if square in CORNERS), None)


@only_compiled
@pytest.mark.parametrize(
    ("variant_key", "expected_kinds"),
    [("loa", {"piece", "unreported"}), ("reversi", {"corner"}), ("rollover", {"corner"})],
)
def test_coach_stops_move_only_for_reported_threats(user, monkeypatch, variant_key, expected_kinds):
    monkeypatch.setattr(judgment, "run_shallow_analysis", partial(judgment.run_shallow_analysis, node_limit=NODE_LIMIT))
    counts = Counter()
    for seed in range(GAME_COUNT):
        game_history = build_random_history(variant_key, seed, 60)
        for ply, (position, move) in enumerate(game_history.iter_plies()):
            arguments = (game_history.get_prefix(ply), move, Backend(), SearchLimits())
            assessment = judgment.assess_move_with_shallow_search(*arguments)
            if not find_existing_threat(assessment):
                continue
            counts["unreported"] += threats.cites_unreported_attack(assessment)
            if (warning := coach.assess_move_for_warning(*arguments)) and (threat := find_existing_threat(warning)):
                kind, square = threat
                session = start_coached_game(user, variant_key, position)
                assert square in coach.find_threatened_squares(session), (position, move)
                assert SQUARE_NAMES[square] in (
                    coach.format_threat_warning(session) + coach.describe_threatened_squares(session)
                )
                counts[kind] += 1
    assert expected_kinds <= set(+counts)


def test_coach_marks_square_of_threatened_connection(user):
    session = start_coached_game(user, "loa", build_history("loa", position=THREATENED).position)
    assert "f6" in {SQUARE_NAMES[square] for square in coach.find_threatened_squares(session)}


def test_coach_reports_threatened_wipe_out(user):
    position = build_history("reversi", WIPE_OUT).positions[-2]
    session = start_coached_game(user, "reversi", replace(position, turn=position.turn.opponent))
    assert coach.format_threat_warning(session) == "Careful: Black threatens to win with c5."


def test_coach_reports_corner_that_magic_disc_could_flip(user):
    session = start_coached_game(user, "rollover", build_history("rollover", position=CORNER_OPEN_TO_MAGIC).position)
    assert "a8" in {SQUARE_NAMES[square] for square in coach.find_threatened_squares(session)}
    assert "Black's magic could flip a8." in coach.describe_threatened_squares(session)


def test_start_position_has_no_marked_square(user):
    assert not coach.find_threatened_squares(start_coached_game(user, "loa", None))
