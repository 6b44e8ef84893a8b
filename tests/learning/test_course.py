"""Tests of the course's content, and of the tools that check it."""

from collections import Counter
from dataclasses import replace

import pytest

from loa_tui.analysis.explanations import MistakeTheme
from loa_tui.learning.puzzles import KINDS_BY_THEME
from loa_tui.lessons.course import (
    FrontEnd,
    LessonKind,
    LessonStep,
    StepKind,
    WrongMove,
    get_lesson,
    list_lessons,
    resolve_conditional_text,
)
from loa_tui.rules.variants import LOA, REVERSI
from tests.support.helpers import only_compiled
from tools.course import check, inspect, scores, transcript

# White threatens d4-f6, which only f8-g7 stops.
THREAT = LOA.create_position("5L2/4Ll2/2LlL1l1/1L2lLl1/3lLLlL/6l1/8/8 w")
# a2 wins by twelve discs, and b3 loses by two.
ENDING = REVERSI.create_position("OXXXXXXX-OXOXOOXO-OXOOOXOOOOOOXXOXOOOXXXOXOOXOXXOXOOOOOXOXXXXXXX X")
STEP = LessonStep("Title", "Text.", "Task.", "Praise.")


@pytest.fixture(autouse=True)
def redirect_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(scores, "CACHE_DIRECTORY", tmp_path)


def list_problems(position, lesson_id="threats", **fields):
    return list(check.iter_engine_problems(get_lesson(lesson_id), replace(STEP, **fields), position, 3000))


@pytest.mark.parametrize("lesson", list_lessons(), ids=lambda lesson: lesson.id)
def test_lesson_is_well_formed(lesson):
    assert list(check.iter_lesson_problems(lesson, None)) == []
    assert lesson.step_count == len(lesson.steps)
    assert lesson.first_position == lesson.build_step_history(0).start
    assert KINDS_BY_THEME[lesson.theme].variant is lesson.variant


def test_strategy_lessons_have_enough_steps():
    counts = Counter()
    for lesson in list_lessons():
        counts[lesson.variant.key] += lesson.step_count if lesson.kind is LessonKind.STRATEGY else 0
    assert counts["loa"] >= 100
    assert counts["reversi"] >= 60


def test_strategy_lessons_match_mistake_themes():
    lesson_ids = {lesson.id for lesson in list_lessons() if lesson.kind is LessonKind.STRATEGY}
    assert lesson_ids == set(filter(None, MistakeTheme))


def test_conditional_text_fits_each_front_end():
    text = "Move b1. {terminal page: See the dots.} {plain: Type b1-b3.}"
    assert [resolve_conditional_text(text, front_end) for front_end in FrontEnd] == [
        "Move b1. See the dots.",
        "Move b1. See the dots.",
        "Move b1. Type b1-b3.",
    ]


def test_checker_passes_correct_step():
    assert list_problems(ENDING, "endgame", answers=("a2",), wrong=(WrongMove("b3", "Text.", "a2"),)) == []


def test_checker_reports_unsound_answer():
    assert "b3 (15%, proven -200) is accepted, and is unsound" in list_problems(ENDING, "endgame", answers=("b3",))[0]


def test_checker_reports_unanswered_likely_move():
    assert list_problems(ENDING, "endgame", answers=("a2",)) == ["the likely wrong move b3 has no entry in wrong"]


@only_compiled
def test_checker_reports_refused_equal_move():
    problems = list_problems(REVERSI.create_position(), "corners", answers=("f5",))
    assert "is refused, and is as good as f5" in problems[0]


@only_compiled
def test_checker_reports_reply_that_does_not_punish():
    problems = list_problems(THREAT, answers=("f8g7",), wrong=(WrongMove("b5b6", "Text.", "g3h3"),))
    assert "the reply g3h3 does not punish b5b6" in problems[-1]


def test_checker_reports_game_without_advantage():
    assert "must have 65%" in list_problems(REVERSI.create_position(), "corners", kind=StepKind.GAME, level="1")[0]


def test_transcript_shows_page_text(capsys):
    transcript.main(["loa"])
    assert "Move b1 up its column. Tap it" in capsys.readouterr().out


@only_compiled
def test_inspection_names_best_move(capsys):
    inspect.main(["position", "loa", str(THREAT)])
    assert "best: f8-g7" in capsys.readouterr().out
