"""Tests of move judgments, review metrics and the detection of recurring mistakes."""

import json
from dataclasses import replace

import pytest

from loa_tui import records
from loa_tui.analysis import judgment, recurring_mistakes, reports, review
from loa_tui.analysis.explanations import Explanation, MistakeTheme, MoveContext
from loa_tui.analysis.judgment import Judgment
from loa_tui.analysis.move_roles import MoveRole
from loa_tui.analysis.review import Review, ReviewStage
from loa_tui.analysis.review_summary import build_summary, compute_total_disc_margin_loss
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.game.setup import build_game_players
from loa_tui.learning.puzzles import mistakes
from loa_tui.lessons.course import find_lesson
from loa_tui.rules import BLACK, VARIANTS, WHITE, Game, History, LoaError, Outcome, Termination
from loa_tui.rules.symmetry import (
    SYMMETRIES,
    compute_symmetric_moves,
    invert_symmetry,
    transform_history,
    transform_move,
)
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.helpers import (
    CASES_DIRECTORY,
    CONNECT_IN_ONE,
    SHORTEST_GAME,
    build_history,
    build_random_history,
    execute_sql,
    run_cli,
)
from tests.support.reviews import run_pending_stage
from tools.review.seeded_games import run_review

requires_compiled = pytest.mark.skipif(not COMPILED, reason="too slow for the interpreted kernel")


def load_game(name):
    [game] = records.read((CASES_DIRECTORY / name).read_text())
    return game


@pytest.fixture(scope="module")
def loa_defeat_review():
    return run_review(load_game("reviewed/lost.txt"))


@pytest.fixture(scope="module")
def reversi_review():
    return run_review(load_game("reviewed/reversi.txt"))


@requires_compiled
@pytest.mark.parametrize(("ply", "capture"), [(7, "a5xc3"), (9, "c3xc6"), (11, "a6xd3"), (15, "d3xd6")])
def test_move_that_loses_piece_is_a_serious_mistake(loa_defeat_review, ply, capture):
    assert loa_defeat_review.get_judgment(ply).is_serious
    assert capture in loa_defeat_review.format_comment(ply)
    assert ply in build_summary(loa_defeat_review).mistakes


@requires_compiled
def test_line_piece_count_is_omitted_until_requested(user, monkeypatch):
    monkeypatch.setattr(review, "NODES_PER_POSITION", judgment.SHALLOW_NODE_LIMIT)
    history = load_game("reviewed/lost.txt").history
    game_review = run_pending_stage(Review(user, Game(LOA, History.from_moves(history.positions[16], ["e8e7"]))))
    assessment = game_review.get_assessment(1)
    assert "count" not in game_review.format_comment(1)
    assert judgment.format_explanation_with_piece_count(assessment) == (
        "e8-e7 puts the piece where White can take it, with h4xe7. "
        "The count on the diagonal d8-h4 goes from 2 to 3, so the piece on h4 moves exactly 3 squares along it."
    )
    moves_by_role = {role: str(move) for role, move in assessment.mentioned_moves}
    assert moves_by_role == {
        MoveRole.PLAYED: "e8e7",
        MoveRole.BETTER: str(assessment.context.best_move),
        MoveRole.PUNISHING: "h4e7",
    }


@requires_compiled
def test_move_without_judgment_has_no_explanation(loa_defeat_review):
    assert loa_defeat_review.format_comment(25) == "13. Black: g3-g1."
    assert loa_defeat_review.format_comment(1) == "1. Black: b1-b3."
    assert build_summary(loa_defeat_review).recurring_mistake.lesson.theme == MistakeTheme.SAFE_SQUARES


@requires_compiled
def test_equally_fast_winning_move_is_assessed_as_best():
    won_review = run_review(load_game("reviewed/won.txt"))
    entries = reports.as_json(won_review)["review"]
    assert won_review.format_comment(27) == "14. Black: c1-e3 (the best move)."
    assert [entry["best"] for entry in entries[24::2]] == ["e1e4", "c1e3"]


def test_missing_an_immediate_win_is_a_serious_mistake():
    game_review = run_review(Game(LOA, build_history("loa", "d1f1", CONNECT_IN_ONE)))
    assert game_review.get_judgment(1).is_serious
    assert "d1-d3" in game_review.format_comment(1)


@requires_compiled
def test_move_that_turns_win_into_draw_is_a_blunder(reversi_review):
    entry = reports.as_json(reversi_review)["review"][39]
    assert (entry["move"], entry["fault"], entry["loss"], entry["exact"]) == ("f1", "blunder", 12, True)
    assert reversi_review.format_comment(40).startswith("20. White: f1?? (blunder, 12 discs lost).")
    assert reversi_review.format_comment(40).endswith("keeps the win.")


@requires_compiled
def test_reversi_review_is_exact_from_22_empty_squares(reversi_review):
    entries = reports.as_json(reversi_review)["review"]
    assert [entry["exact"] for entry in entries] == [False] * 38 + [True] * 22
    assert all(entry["best"] == entry["move"] for entry in entries[38:] if not entry["loss"])
    assert compute_total_disc_margin_loss(reversi_review, WHITE) == sum(entry["loss"] for entry in entries[1::2])
    assert (
        f"{compute_total_disc_margin_loss(reversi_review, WHITE)} discs lost"
        in build_summary(reversi_review).counts[WHITE]
    )
    assert reports.format_move_lines(reversi_review)[39].endswith("It is a draw (exact). 20 squares left.")


@requires_compiled
def test_endgame_mistake_exercise_accepts_only_winning_moves(user, reversi_review):
    exercise = mistakes.MistakeExercise(user, mistakes.list_mistakes_at_review_plies(reversi_review, [40]))
    history = exercise.history
    lines = Engine(history.start, 4096).solve_moves(history, SearchLimits())[:3]
    assert [not exercise.evaluate_move(line.move, SearchLimits()).refutation for line in lines] == [
        line.score > 0 for line in lines
    ]


@requires_compiled
def test_move_in_lost_endgame_has_no_annotation_symbol(reversi_review):
    assert reversi_review.format_comment(39) == "20. Black: g1 (8 discs lost)."


@requires_compiled
def test_shallow_analysis_finishes_before_endgame_is_solved(user):
    game_review = Review(user, load_game("reviewed/reversi.txt"))
    run_pending_stage(game_review)
    assert game_review.is_complete
    assert not game_review.get_assessment(39).is_exact
    assert game_review.pending_stage is ReviewStage.ENDGAME
    run_pending_stage(game_review)
    assert game_review.get_assessment(39).is_exact
    assert game_review.pending_stage is ReviewStage.VERIFICATION


@requires_compiled
def test_deeper_analysis_is_rejected_at_maximum_search_time(user, monkeypatch):
    monkeypatch.setattr(review, "NODES_PER_POSITION", 50)
    monkeypatch.setattr(review, "DEEP_ANALYSIS_SECONDS", (0.05,))
    game_review = Review(user, Game(LOA, build_history("loa", "b1b3")))
    game_review.run_pending_stages()
    shallow_depth = game_review.analyses[0].depth
    game_review.request_deeper_analysis()
    game_review.run_pending_stages()
    assert game_review.analyses[0].depth > shallow_depth
    with pytest.raises(LoaError, match="as deep as it can"):
        game_review.request_deeper_analysis()


def test_analyse_command_rejects_invalid_seconds(tmp_path):
    (path := tmp_path / "game.txt").write_text("f5 d6")
    status, output, _ = run_cli("analyse", str(path), "--seconds", "0.02", "--to", "json")
    assert status == 0
    assert [entry["given"] for entry in json.loads(output)[0]["review"]] == [False, False]
    for invalid_value in ("0", "-1", "nan", "inf", "soon"):
        assert "not a number of seconds" in run_cli("analyse", str(path), f"--seconds={invalid_value}")[2]


def test_xot_opening_moves_are_not_assessed(monkeypatch):
    monkeypatch.setattr(review, "NODES_PER_POSITION", 300)
    game = load_game("brought/xot-variant-tag.pgn")
    game_review = run_review(replace(game, history=game.history.get_prefix(10)))
    entries = reports.as_json(game_review)["review"]
    assert [entry["given"] for entry in entries] == [True] * 8 + [False] * 2
    assert not any(entry["fault"] or entry["loss"] for entry in entries[:8])
    assert game_review.format_comment(6) == "3. White: g7 (given, not chosen)."


@pytest.mark.parametrize("format_name", ["pgn", "sgf", "text", "json"])
def test_conversion_preserves_given_ply_count(format_name, tmp_path):
    (path := tmp_path / "game.pgn").write_text(
        records.WRITERS["pgn"](Game(LOA, build_history("loa", SHORTEST_GAME), given_ply_count=4))
    )
    output = run_cli("convert", str(path), "--to", format_name)[1]
    assert [game.given_ply_count for game in records.read(output)] == [4]


@pytest.mark.parametrize(("header_value", "expected_count"), [("99", 2), ("-1", 0), ("²", 0), ("9" * 5000, 0)])
def test_given_ply_count_is_clamped_to_valid_range(header_value, expected_count):
    assert [game.given_ply_count for game in records.read(f'[GivenPlies "{header_value}"]\n1. f5 d6')] == [
        expected_count
    ]


@pytest.mark.parametrize("variant_key", VARIANTS)
@pytest.mark.parametrize("seed", range(len(SYMMETRIES)))
def test_inverse_symmetry_restores_transformed_game(variant_key, seed):
    history, symmetry = build_random_history(variant_key, seed, 40), SYMMETRIES[seed]
    transformed = transform_history(history, symmetry)
    assert [position.play(move) for position, move in transformed.iter_plies()] == list(transformed.positions[1:])
    assert transform_history(transformed, invert_symmetry(symmetry)) == history


@pytest.mark.parametrize("variant_key", ["loa", "reversi"])
def test_symmetric_games_get_equal_win_probability_losses(variant_key, monkeypatch):
    monkeypatch.setattr(review, "NODES_PER_POSITION", 40)
    history = build_random_history(variant_key, 1, 6)
    symmetric_histories = [
        transformed
        for symmetry in SYMMETRIES
        if (transformed := transform_history(history, symmetry)).start == history.start
    ]
    entry_lists = [
        reports.as_json(run_review(Game(VARIANTS[variant_key], symmetric_history)))["review"]
        for symmetric_history in symmetric_histories
    ]
    assert len(entry_lists) == 4
    assert len({tuple(entry["loss"] for entry in entries) for entries in entry_lists}) == 1


@pytest.mark.parametrize("variant_key", ["loa", "reversi"])
def test_symmetric_moves_have_equal_scores(variant_key):
    history = build_history(variant_key)
    *_, lines = Engine(history.start, 256).iterate_multipv(history, SearchLimits(3000), 99)
    values = {line.move: line.score for line in lines}
    assert all(
        values[symmetric_move] == value
        for move, value in values.items()
        for symmetric_move in compute_symmetric_moves(history.start, move)
    )
    assert len(values) > 1


def test_every_first_reversi_move_is_assessed_as_best(monkeypatch):
    monkeypatch.setattr(review, "NODES_PER_POSITION", 300)
    start = build_history("reversi")
    assert all(run_review(Game(REVERSI, start.play(move))).get_assessment(1).is_best for move in start.legal_moves())
    assert transform_move(start.start.parse_move("f5"), SYMMETRIES[4]) == start.start.parse_move("e6")


def save_lost_game(user, history):
    game = Game(
        LOA, history, build_game_players(user.player, "1", BLACK), declared_outcome=Outcome(WHITE, Termination.RESIGNED)
    )
    return user.store.games.add_game(game).game


@pytest.fixture
def review_with_two_earlier_losses(user):
    """Return the review of a game whose only mistake is a missed win.

    Two earlier games of `user`, in which `user` lost undefended pieces, are saved first.
    """
    history = load_game("reviewed/lost.txt").history
    for plies in (18, 20):
        save_lost_game(user, history.get_prefix(plies))
    game_review = Review(user, save_lost_game(user, build_history("loa", "d1f1 h8h7", CONNECT_IN_ONE)))
    game_review.run_pending_stages()
    return game_review


@requires_compiled
def test_recurring_mistake_is_computed_over_recent_games(review_with_two_earlier_losses):
    game_review = review_with_two_earlier_losses
    recent_games = recurring_mistakes.RecentGames(game_review)
    assert not recent_games.is_complete
    recent_games.analyze_recent_games(SearchLimits())
    assert recent_games.find_recurring_mistake().lesson == find_lesson("safe-squares")
    assert "of your last 3 games" in recent_games.find_recurring_mistake().sentence
    assert reports.as_json(game_review)["habit"] == "finishing"
    assert "To work on: Safe squares" in run_cli("analyse")[1]


@requires_compiled
def test_cached_recent_mistakes_are_used_unless_corrupt(review_with_two_earlier_losses, data_directory):
    recent_games = recurring_mistakes.RecentGames(game_review := review_with_two_earlier_losses)
    recent_games.analyze_recent_games(SearchLimits())
    recent_games.save_mistake_costs()
    assert recurring_mistakes.RecentGames(game_review).is_complete
    assert recurring_mistakes.RecentGames(game_review).find_recurring_mistake() == recent_games.find_recurring_mistake()
    for text in ("nonsense", "7", '[["walls", -1]]', '[["walls", NaN]]', "[[1]]"):
        execute_sql(data_directory / STORE_FILE_NAME, f"UPDATE analyses SET text = '{text}'")
        assert not recurring_mistakes.RecentGames(game_review).is_complete


@requires_compiled
def test_recurring_mistake_uses_only_last_ten_games_of_user(user, loa_defeat_review):
    for plies in range(4, 16):
        game = save_lost_game(user, loa_defeat_review.history.get_prefix(plies))
    recent_games = recurring_mistakes.RecentGames(Review(user, game))
    recent_games.analyze_recent_games(SearchLimits())
    assert recent_games.find_recurring_mistake().game_count == recurring_mistakes.RECENT_GAME_COUNT
    assert recurring_mistakes.RecentGames(Review(user, loa_defeat_review.game)).is_complete


def test_summary_counts_inaccuracies(monkeypatch):
    monkeypatch.setattr(review, "NODES_PER_POSITION", 300)
    game_review = run_review(Game(LOA, build_random_history("loa", 1, 30)))
    judgments = [game_review.get_judgment(ply) for ply in range(1, 31, 2)]
    assert judgments.count(Judgment.INACCURACY) > 1
    assert f"{judgments.count(Judgment.INACCURACY)} inaccuracies" in build_summary(game_review).counts[BLACK]


@requires_compiled
def test_position_one_ply_from_proven_win_is_searched_deeper(monkeypatch):
    monkeypatch.setattr(review, "NODES_PER_POSITION", 50_000)
    game_review = run_review(Game(LOA, build_history("loa", "h6h5 f6g5", "8/2l5/3LlL1l/3Lll2/l1LlL3/3lL3/8/5L2 b")))
    assert not judgment.run_shallow_analysis(game_review.history.get_prefix(0)).exact
    assert all(analysis.exact for analysis in game_review.analyses.values())
    assert not game_review.list_serious_mistake_plies()


def test_piece_count_is_appended_to_first_explanation_sentence():
    history = build_history("loa")
    move, best_move = history.legal_moves()[:2]
    context = MoveContext(history.position, move, Analysis((best_move,), 0, False), None)
    assessment = judgment.MoveAssessment(
        context, 1, judgment.Judgment.BLUNDER, Explanation("", "It misses a win. Look for a finish first")
    )
    assert (
        judgment.format_explanation_with_piece_count(assessment)
        == f"It misses a win. {judgment.format_line_piece_count_sentence(assessment)}"
    )


@pytest.mark.parametrize(
    ("loss_factor", "expected_judgment"), [(0.9, Judgment.NONE), (1.5, Judgment.INACCURACY), (2, Judgment.MISTAKE)]
)
def test_lost_piece_is_graded_by_its_score_loss(loss_factor, expected_judgment):
    history = build_history("loa", "e5f6", "2LL1l2/7l/2l5/lLl1L2l/lL4Ll/lL1l4/l7/2L1LL2 w")
    score_loss = round(loss_factor * judgment.get_min_material_loss_score(history.start))
    analysis = Analysis((history.start.parse_move("c1c5"),), 0, False)
    reply_analysis = Analysis((history.position.parse_move("f8b4"),), score_loss, False)
    assessment = judgment.assess_move(history.get_prefix(0), history.moves[0], analysis, reply_analysis)
    assert assessment.judgment is expected_judgment
    assert assessment.explanation.loses_material == bool(expected_judgment)
