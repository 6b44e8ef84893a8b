"""Tests of opening drills, and of the spaced repetition of wrongly answered drill positions."""

import pytest

from loa_tui import records
from loa_tui.analysis.study.study import Study
from loa_tui.engine import book
from loa_tui.engine.book import list_book_moves
from loa_tui.engine.book.storage import Book, BookEntry, BookMove
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.learning import puzzles
from loa_tui.learning.drills import exercises, repertoires
from loa_tui.learning.drills.exercises import DrillExercise, create_drill_exercise
from loa_tui.rules import BLACK, VARIANTS, WHITE, LoaError, Side
from loa_tui.rules.opening_names import find_position_opening_name, load_named_openings
from loa_tui.rules.symmetry import compute_canonical_position
from loa_tui.rules.variants import LOA
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.helpers import build_history, execute_sql, play_moves, run_cli, start_live_game


def submit_move(exercise, move=None):
    move = exercise.history.start.parse_move(move) if move else exercise.find_correct_move(SearchLimits())
    exercise.apply_feedback(feedback := exercise.evaluate_move(move, SearchLimits()))
    return feedback


def play_exercise_until_solved(exercise):
    while not exercise.is_solved:
        assert exercise.history.position.turn is exercise.side
        submit_move(exercise)
    return exercise.history


def save_study(user, text, name="Mine"):
    study = Study.from_game(user, next(records.read_trees(text)))
    study.rename(name)


@pytest.mark.parametrize("side", Side)
def test_drill_of_named_opening_reaches_its_position(user, side):
    for opening in load_named_openings():
        history = play_exercise_until_solved(DrillExercise(user, repertoires.build_opening_repertoire(opening), side))
        assert find_position_opening_name(history.positions[len(opening.moves)]) == opening.name


@pytest.mark.parametrize("side", Side)
def test_repeated_drills_play_different_moves(user, side):
    exercise, histories = create_drill_exercise(user, "perpendicular", None, side), []
    for _ in range(24):
        histories.append(play_exercise_until_solved(exercise))
        exercise = puzzles.create_next_exercise(exercise)
    assert {str(history.moves[0]) for history in histories} == {"c4", "d3", "e6", "f5"}
    assert len({compute_canonical_position(history.position) for history in histories}) > 1


@pytest.mark.parametrize("variant_key", VARIANTS)
def test_book_drill_uses_book_moves(user, variant_key):
    history = play_exercise_until_solved(create_drill_exercise(user, "", VARIANTS[variant_key], WHITE))
    assert len(history.moves) >= 4
    assert [move in dict(list_book_moves(position)) for position, move in history.iter_plies()] == [True] * len(
        history.moves
    )


@pytest.mark.parametrize(("node_count", "expected_count"), [(10_000, 0), (80_000, 1)])
def test_book_drill_skips_position_with_short_search(monkeypatch, node_count, expected_count):
    history = build_history("loa", "b1b3")
    entry = BookEntry([BookMove(history.legal_moves()[0], 0)], node_count)
    monkeypatch.setattr(book, "find_book_entry", Book.from_entries([(history.position, entry)]).find_entry)
    assert len(repertoires.build_book_repertoire(LOA).list_correct_moves(history)) == expected_count


def test_study_drill_rejects_moves_annotated_as_bad(user):
    save_study(user, "1. b1-b3 h2-f2 (1... a2-c2? 2. g1-g3) 2. c1-c3 (2. g1-g3?) *")
    repertoire = repertoires.resolve_repertoire(user, "mine")
    assert list(map(str, repertoire.list_correct_moves(build_history("loa", "b1b3 h2f2")))) == ["c1c3"]
    assert sorted(map(str, repertoire.compute_opponent_move_weights(build_history("loa", "b1b3")))) == ["a2c2", "h2f2"]
    assert list(map(str, repertoire.list_correct_moves(build_history("loa", "g1g3")))) == ["a2c2"]


def test_failed_drill_position_repeats_at_increasing_intervals(user, set_daily_clock):
    exercise = create_drill_exercise(user, "tiger", None, BLACK)
    submit_move(exercise, "f5")
    assert submit_move(exercise, "c5").refutation == "This line has c3 here, not c5."
    play_exercise_until_solved(exercise)
    assert user.get_completed_item_keys() == set()
    due_days = []
    for day in range(14, 31):
        set_daily_clock(f"2026-03-{day}T12:00")
        if exercises.list_due_missed_positions(user):
            due_days.append(day)
            review_exercise = create_drill_exercise(user, "", None, BLACK)
            assert find_position_opening_name(review_exercise.history.position) == "Perpendicular Opening"
            assert not submit_move(review_exercise).refutation
    assert due_days == [15, 18, 25]


def test_corrupt_drill_position_is_omitted_from_due_list(user, data_directory, set_daily_clock):
    exercise = create_drill_exercise(user, "tiger", None, BLACK)
    submit_move(exercise, "f5")
    submit_move(exercise, "c5")
    set_daily_clock("2026-04-01T12:00")
    assert len(exercises.list_due_missed_positions(user)) == 1
    execute_sql(data_directory / STORE_FILE_NAME, "UPDATE drill_misses SET answers = 'a1'")
    assert exercises.list_due_missed_positions(user) == []


@pytest.mark.parametrize(
    ("name", "expected_title"),
    [
        ("TIGER", "Tiger"),
        ("tanaka", "Aubrey / Tanaka"),
        ("compoth", "Comp'Oth"),
        ("diag", "Diagonal Opening"),
        ("study 1", "Mine"),
        ("loa", "The book of Lines of Action"),
    ],
)
def test_repertoire_is_found_by_alias_or_prefix(user, name, expected_title):
    save_study(user, "1. f5 d6 *")
    assert repertoires.resolve_repertoire(user, name).title == expected_title


@pytest.mark.parametrize(
    ("name", "variant", "cause"),
    [("tigre", None, "did you mean Tiger"), ("rot", None, "Rotating Flat or"), ("tiger", LOA, "of Lines of Action")],
)
def test_unknown_or_ambiguous_repertoire_name_is_rejected(user, name, variant, cause):
    with pytest.raises(LoaError, match=cause):
        repertoires.resolve_repertoire(user, name, variant)


def test_drill_rejects_position_from_users_game_in_progress(connect_member):
    ann, bob = connect_member("amy"), connect_member("bob")
    _, white = start_live_game(ann, bob, moves="f5 d6 c3 d3 c4")
    exercise = create_drill_exercise(ann, "stephenson", None, BLACK)
    for move in ("f5", "c3"):
        exercise.check_fair_play()
        submit_move(exercise, move)
    exercise.check_fair_play()
    submit_move(exercise, "c4")
    play_moves(white, "f4")
    with pytest.raises(LoaError, match="finish your game against bob"):
        exercise.check_fair_play()


def test_drill_command_runs_in_plain_mode():
    status, output, _ = run_cli("drill", "tiger", text="f5\nc5\nhint\nhint\nc3\n")
    assert status == 0
    assert "This line has c3 here, not c5." in output
    assert "Try c3." in output
    assert "Right. Black played c3" in output
    assert run_cli("drill", "no such thing")[::2] == (1, "loa: no opening or study is called 'no such thing'\n")
