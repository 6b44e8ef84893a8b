"""The course's chapters and lessons from `course.toml`, and each lesson's steps from its file in `steps/`."""

import re
import tomllib
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from loa_tui.rules import VARIANTS, History, LoaError, Position, Variant
from loa_tui.text import quote_input


class FrontEnd(StrEnum):
    """A user interface for which a lesson's text can have its own sentences."""

    TERMINAL = auto()
    PAGE = auto()
    PLAIN = auto()


class StepKind(StrEnum):
    EXAMPLE = auto()
    """The answer is drawn on the board, and the player plays it."""
    EXERCISE = auto()
    """The player finds an answer."""
    EXCEPTION = auto()
    """An exercise in which the lesson's idea does not apply."""
    GUESS = auto()
    """A move of an annotated game. The engine accepts any other move that is about as good."""
    GAME = auto()
    """The player must win from the position, against the computer at `LessonStep.level`."""


class LessonKind(StrEnum):
    TUTORIAL = auto()
    STRATEGY = auto()
    OPENINGS = auto()
    ANNOTATED_GAME = "annotated-game"


class WrongMove(NamedTuple):
    """A likely wrong `move`, the `text` that answers it, and the opponent's `reply` that is played to show why."""

    move: str
    text: str
    reply: str | None = None


# Text such as "{terminal page: The dots show where.}" is only for the front ends that it names.
_CONDITIONAL_TEXT_PATTERN = re.compile(r"( ?)\{([a-z ]+): (.*?)\}")


def resolve_conditional_text(text: str, front_end: FrontEnd) -> str:
    """Return `text` with the conditional parts for `front_end` included, and all others removed."""
    return _CONDITIONAL_TEXT_PATTERN.sub(
        lambda match: match[1] + match[3] if front_end in map(FrontEnd, match[2].split()) else "", text
    ).strip()


@dataclass(frozen=True)
class LessonStep:
    """One `[[step]]` of a lesson's file, whose keys are the field names."""

    title: str
    text: str
    task: str
    praise: str
    """The text after a correct move."""
    kind: StepKind = StepKind.EXERCISE
    position: str | None = None
    """A position's notation, or "start". If it is None, the step continues after the previous step's first answer."""
    moves: tuple[str, ...] = ()
    """Moves that are played from there before the task, such as the opponent's reply."""
    answers: tuple[str, ...] = ()
    nudge: str = ""
    """The first hint. It also follows the engine's explanation of a wrong move that `wrong` does not list."""
    wrong: tuple[WrongMove, ...] = ()
    marks: tuple[str, ...] = ()
    """Squares to ring until the step is solved. Plain mode shows no rings, so the text must name them too."""
    groups: bool = False
    """Whether the board labels the groups."""
    level: str | None = None

    @classmethod
    def from_toml(cls, fields: dict[str, Any]) -> LessonStep:
        converted: dict[str, Any] = {name: tuple(fields.get(name, ())) for name in ("moves", "answers", "marks")}
        wrong = tuple(WrongMove(**entry) for entry in fields.get("wrong", ()))
        converted |= {"wrong": wrong, "kind": StepKind(fields.get("kind", StepKind.EXERCISE))}
        return cls(**fields | converted)

    def resolve_text(self, front_end: FrontEnd) -> LessonStep:
        """Return this step with only the sentences that apply to `front_end`."""
        text, task, nudge, praise = (
            resolve_conditional_text(field, front_end) for field in (self.text, self.task, self.nudge, self.praise)
        )
        return replace(self, text=text, task=task, nudge=nudge, praise=praise)


@dataclass(frozen=True)
class Lesson:
    """One lesson of `course.toml`. A tutorial's `id` is its variant's key, and a strategy lesson's is its `theme`."""

    id: str
    variant: Variant
    kind: LessonKind
    title: str
    advice: str
    """A summary in one sentence."""
    theme: str
    """The theme of the puzzles that practise the lesson."""

    @property
    def key(self) -> str:
        """The key under which a player's completion of this lesson is stored."""
        return f"lesson {self.id}"

    @property
    def path(self) -> Path:
        return Path(__file__).with_name("steps") / f"{self.id}.toml"

    @cached_property
    def steps(self) -> tuple[LessonStep, ...]:
        return tuple(map(LessonStep.from_toml, tomllib.loads(self.path.read_text())["step"]))

    @cached_property
    def step_count(self) -> int:
        """The number of steps. Counting their headers is much faster than parsing them."""
        return self.path.read_text().count("[[step]]\n")

    @cached_property
    def first_position(self) -> Position:
        """The position of the first step, for which only that step is parsed."""
        fields = tomllib.loads(self.path.read_text().split("[[step]]\n")[1])
        return self._create_position(fields["position"])

    def _create_position(self, text: str) -> Position:
        return self.variant.create_position(None if text == "start" else text)

    def build_step_history(self, step_index: int) -> History:
        """Return the history in whose last position the player moves in the step at `step_index`."""
        step = self.steps[step_index]
        if step.position:
            history = History.from_moves(self._create_position(step.position))
        else:
            history = self.build_step_history(step_index - 1).play(self.steps[step_index - 1].answers[0])
        for move in step.moves:
            history = history.play(move)
        return history


class CourseChapter(NamedTuple):
    variant: Variant
    title: str
    lessons: tuple[Lesson, ...]


@cache
def load_course() -> tuple[CourseChapter, ...]:
    """Return the chapters of every variant, in order."""
    chapters = []
    for fields in tomllib.loads(Path(__file__).with_name("course.toml").read_text())["chapter"]:
        variant = VARIANTS[fields["game"]]
        lessons = (
            Lesson(
                **{"theme": lesson["id"]} | lesson | {"kind": LessonKind(lesson.get("kind", "strategy"))},
                variant=variant,
            )
            for lesson in fields["lesson"]
        )
        chapters.append(CourseChapter(variant, fields["title"], tuple(lessons)))
    return tuple(chapters)


def list_lessons(variant: Variant | None = None) -> list[Lesson]:
    """Return the lessons for the rules of `variant` in course order, or all lessons if it is None."""
    return [
        lesson
        for chapter in load_course()
        if variant is None or chapter.variant.position_class is variant.position_class
        for lesson in chapter.lessons
    ]


def find_lesson(lesson_id: str) -> Lesson | None:
    return next((lesson for lesson in list_lessons() if lesson.id == lesson_id), None)


def get_lesson(lesson_id: str) -> Lesson:
    """Return the lesson `lesson_id`. Raise `LoaError` if there is none."""
    if not (lesson := find_lesson(lesson_id)):
        raise LoaError(f"there is no lesson called {quote_input(lesson_id)}")
    return lesson
