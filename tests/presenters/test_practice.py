"""Tests of lessons and puzzles through their presenters."""

import json

import pytest

from loa_tui.learning.puzzles import KINDS_BY_THEME, PuzzleKind, load_puzzles
from loa_tui.lessons.course import LessonKind, StepKind, get_lesson, list_lessons
from loa_tui.presenters import course, practice
from loa_tui.presenters.practice import PracticeStatus
from loa_tui.rules import LoaError
from tests.support.helpers import only_compiled, run_cli
from tests.support.lessons import TUTORIALS, open_lesson, run_task, solve_exercise, submit_move

ANNOTATED_GAMES = [lesson for lesson in list_lessons() if lesson.kind is LessonKind.ANNOTATED_GAME]


@pytest.fixture
def replace_step(monkeypatch):
    """Return a function that gives a lesson's first step other fields, so that a test does not depend on content."""

    def replace_first_step(lesson_id, **fields):
        lesson = get_lesson(lesson_id)
        step = type(lesson.steps[0])("Title", "Text.", "Task.", "Praise.", nudge="Nudge.", **fields)
        monkeypatch.setitem(vars(lesson), "steps", (step, *lesson.steps[1:]))

    return replace_first_step


@pytest.mark.parametrize("lesson", list_lessons(), ids=lambda lesson: lesson.id)
def test_every_written_answer_is_given(user, lesson):
    for number, step in enumerate(lesson.steps, 1):
        controller = open_lesson(user, lesson.id, number)
        for wrong in step.wrong:
            view = submit_move(controller, wrong.move)
            assert (view.message, view.status is PracticeStatus.REFUTED) == (wrong.text, bool(wrong.reply))
        for answer in step.answers:
            view = submit_move(open_lesson(user, lesson.id, number), answer)
            assert view.status is PracticeStatus.SOLVED
            assert view.message.endswith(controller.exercise.step.praise)


@pytest.mark.parametrize("lesson", TUTORIALS, ids=lambda lesson: lesson.id)
def test_tutorial_explains_every_wrong_move(user, lesson):
    for number in range(1, lesson.step_count + 1):
        controller = open_lesson(user, lesson.id, number)
        exercise = controller.exercise
        for move in set(exercise.history.legal_moves()) - set(exercise.answers):
            outcome = exercise.history.play(move).outcome
            assert not (outcome and outcome.winner is exercise.side)
            view = submit_move(controller, move)
            assert view.status is PracticeStatus.WRONG
            assert view.message.endswith(f" {exercise.step.nudge}")


def test_lesson_resumes_at_next_step(user):
    for number in [*range(1, TUTORIALS[0].step_count + 1)] * 2:
        controller = open_lesson(user, "loa")
        assert controller.build_view().step.number == number
        solve_exercise(controller)


def test_example_draws_its_move(user):
    assert str(open_lesson(user, "walls").build_view().arrow) == get_lesson("walls").steps[0].answers[0]


def test_second_hint_draws_move(user):
    controller = open_lesson(user, "loa", 2)
    first_view, second_view = (controller.request_hint() or run_task(controller) for _ in range(2))
    assert (first_view.arrow, str(second_view.arrow)) == (None, "c4f4")
    assert first_view.message.startswith(controller.exercise.step.nudge)


def test_unlisted_wrong_move_gets_engine_reason(user, replace_step):
    position = "-OOOO---X-OOOX--OOOOXXXX-OXXOXX-OOXXOX--XOXXOX----XXXX---XXXXX-- X"
    replace_step("corners", position=position, answers=("a4",))
    assert "b2 ignores White's threat to take the corner a1" in submit_move(open_lesson(user, "corners"), "b2").message


@only_compiled
def test_equal_guess_continues_with_game_move(user, replace_step):
    replace_step("loa-game-1", kind=StepKind.GUESS, position="start", answers=("d1b3",))
    view = submit_move(open_lesson(user, "loa-game-1", 1), "e1g3")
    assert view.message == "e1-g3 is good too. Play goes on with d1-b3. Praise."
    assert list(map(str, view.history.moves)) == ["d1b3"]


def test_other_winning_guess_is_accepted(user, replace_step):
    replace_step("loa-game-1", kind=StepKind.GUESS, position="l6l/8/8/3LL3/2L5/8/6l1/l2L4 w", answers=("c4c5",))
    assert submit_move(open_lesson(user, "loa-game-1", 1), "d1d3").status is PracticeStatus.SOLVED


@pytest.mark.parametrize(("moves", "status"), [("a2 b3", PracticeStatus.SOLVED), ("b3", PracticeStatus.REFUTED)])
def test_game_step_is_solved_only_by_win(user, replace_step, moves, status):
    position = "OXXXXXXX-OXOXOOXO-OXOOOXOOOOOOXXOXOOOXXXOXOOXOXXOXOOOOOXOXXXXXXX X"
    replace_step("endgame", kind=StepKind.GAME, position=position, level="1")
    controller = open_lesson(user, "endgame")
    *_, view = (submit_move(controller, move) for move in moves.split())
    assert (view.status, bool(view.history.outcome)) == (status, True)
    assert bool(controller.exercise.history.moves) == (status is PracticeStatus.SOLVED)


@pytest.mark.parametrize("lesson", ANNOTATED_GAMES, ids=lambda lesson: lesson.id)
def test_annotated_game_is_won_by_learner(user, lesson):
    view = solve_exercise(open_lesson(user, lesson.id, lesson.step_count))
    assert view.history.start == lesson.variant.create_position()
    assert view.history.outcome.winner is view.side


def test_lesson_ends_in_its_puzzles(user):
    controller = open_lesson(user, "walls", 99)
    for _ in range(3):
        assert controller.advance_exercise()
        assert controller.build_view().puzzle.kind is PuzzleKind.WALLS


@pytest.mark.parametrize("lesson", list_lessons(), ids=lambda lesson: lesson.id)
def test_every_lesson_id_selects_puzzles(user, lesson):
    assert practice.open_puzzles(user, lesson.id).build_view().variant is lesson.variant


def test_puzzle_with_shown_answer_is_not_called_solved(user):
    controller = practice.open_puzzles(user, "cutting")
    for _ in range(2):
        controller.request_hint()
        run_task(controller)
    message = solve_exercise(controller).message
    assert "Solved" not in message
    assert "It counts as missed." in message


def test_move_is_refused_during_evaluation(user):
    controller = practice.open_puzzles(user, "cutting")
    controller.submit_move(move := controller.exercise.history.legal_moves()[0])
    with pytest.raises(LoaError, match="wait for the answer"):
        controller.submit_move(move)


def test_next_item_follows_progress(user):
    def get_next_item():
        return course.find_next_item(user)[:2]

    assert get_next_item() == ("loa", True)
    user.mark_item_completed("lesson reversi")
    assert get_next_item() == ("corners", True)
    user.mark_item_completed("lesson corners")
    assert get_next_item() == ("corners", False)
    for puzzle in load_puzzles(KINDS_BY_THEME["corners"])[: course.PRACTICE_PUZZLE_COUNT]:
        user.mark_item_completed(puzzle.position)
    assert get_next_item() == ("quiet-moves", True)
    solve_exercise(open_lesson(user, "walls"))
    assert get_next_item() == ("walls", True)


def test_lessons_command_prints_json(user):
    user.mark_item_completed("lesson reversi")
    lessons = json.loads(run_cli("lessons", "--game", "reversi", "--json")[1])
    assert lessons[0] == {"id": "reversi", "game": "reversi", "title": "The rules", "steps": 3, "completed": True}
    assert [(lesson["game"], lesson["completed"]) for lesson in lessons[1:]] == [("reversi", False)] * (
        len(lessons) - 1
    )


def test_puzzle_command_selects_theme():
    assert "best way to block" in run_cli("puzzle", "--theme", "walls", text="stop\n")[1]


@pytest.mark.parametrize("args", [["--theme", "wall"], ["--theme", ""], ["--theme", "walls", "--game", "reversi"]])
def test_puzzle_command_rejects_unknown_theme(args):
    status, _, error = run_cli("puzzle", *args)
    assert status
    assert "there is no theme" in error
