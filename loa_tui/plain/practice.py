"""Lessons, puzzles, drills and mistake exercises in plain mode."""

from loa_tui.analysis.study.study import Study, list_studies
from loa_tui.learning.drills import exercises
from loa_tui.learning.drills.exercises import create_drill_exercise
from loa_tui.learning.puzzles import Exercise
from loa_tui.lessons.course import FrontEnd, LessonKind, find_lesson, list_lessons
from loa_tui.plain import position_queries
from loa_tui.plain.console import Console, run_interruptible
from loa_tui.plain.study import StudyRepl
from loa_tui.presenters import course, practice
from loa_tui.presenters.practice import PracticeController, PracticeStatus, PracticeView
from loa_tui.rules import BLACK, VARIANTS, WHITE, Game, History, LoaError
from loa_tui.rules.opening_names import load_named_openings
from loa_tui.session.user_session import UserSession
from loa_tui.text import join_words, pluralize, quote_input

_HELP = "Type a move, or board, pieces, groups, moves, hint or stop."


def _run_information_command(console: Console, history: History, args: list[str]) -> bool:
    """Print the output of the tokenized command `args` if it is a help command or a query about the position of
    `history`.

    Return whether anything was printed.
    """
    needs_help = args[0] in ("help", "new", "undo")
    response = (
        _HELP
        if needs_help
        else position_queries.format_connected_groups(history.position)
        if args == ["groups"]
        else None
    )
    response = response or position_queries.run_position_query(history, args)
    console.print_lines(response or "")
    return bool(response)


def format_lesson_list(user: UserSession) -> list[str]:
    """Return one line per lesson, with the command that opens it, and then the command to type next."""
    next_item = course.find_next_item(user)
    return [
        *course.format_course(user),
        "Type puzzle and a lesson's name, such as puzzle walls, for its puzzles.",
        f"Next: type {'lesson' if next_item.is_lesson else 'puzzle'} {next_item.id}.",
    ]


def run_lesson(console: Console, user: UserSession, lesson_id: str) -> None:
    """Run the lesson `lesson_id` without its puzzles, or if that is empty, the first unfinished strategy lesson."""
    if not lesson_id:
        progress = user.get_completed_item_keys()
        lesson_id = min(
            list_lessons(), key=lambda lesson: (lesson.kind is LessonKind.TUTORIAL, lesson.key in progress)
        ).id
    if not (lesson := find_lesson(lesson_id)):
        raise LoaError(f"there is no lesson called {quote_input(lesson_id)}; type lessons for the list")
    controller = practice.open_lesson(user, lesson_id, FrontEnd.PLAIN)
    console.print_lines(f"{lesson.variant.title}: {lesson.title}. {lesson.advice}", _HELP)
    if course.is_lesson_in_progress(user, lesson_id):
        console.print_lines("You go on where you left off. Type restart to begin again.")
    while _run_exercise(console, user, controller):
        step = controller.build_view().step
        if not step or step.number == step.step_count:
            if lesson.kind is not LessonKind.TUTORIAL:
                console.print_lines(f"That is the end of the lesson. Type puzzle {lesson.theme} for its puzzles.")
            return
        controller.advance_exercise()


def run_tutorial(console: Console, user: UserSession, variant_key: str) -> None:
    tutorial_ids = [lesson.id for lesson in list_lessons() if lesson.kind is LessonKind.TUTORIAL]
    if (variant_key := variant_key or tutorial_ids[0]) not in tutorial_ids:
        raise LoaError(f"there are tutorials for {join_words(tutorial_ids)}")
    run_lesson(console, user, variant_key)


def run_puzzle(console: Console, user: UserSession, selector: str) -> Game | None:
    """Run puzzles until one is solved, and return its game, or None. `selector` is as in `practice.open_puzzles`."""
    controller = practice.open_puzzles(user, selector)
    while _run_exercise(console, user, controller):
        if controller.build_view().status is PracticeStatus.SOLVED:
            return controller.get_solved_game()
        if not controller.advance_exercise():
            break
    return None


def study_solved_puzzle(console: Console, user: UserSession, solved_game: Game | None) -> None:
    if not solved_game:
        raise LoaError("solve a puzzle first, and then study puzzle opens it on the analysis board")
    StudyRepl(console, Study.from_game(user, solved_game)).run()


def run_puzzles(console: Console, user: UserSession, selector: str) -> None:
    """Run the puzzles that `selector` names, as in `practice.open_puzzles`, until the user types `stop`."""
    _run_all_exercises(console, user, practice.open_puzzles(user, selector))


def format_drill_list(user: UserSession) -> list[str]:
    """Return lines that list the available drills and the commands that start them."""
    due_positions, studies = exercises.list_due_missed_positions(user), [row.name for row in list_studies(user)]
    return [
        "Type drill, a name and a side, such as drill tiger white.",
        f"Type drill alone for {pluralize(len(due_positions), 'missed position')} due today." if due_positions else "",
        f"The book's likeliest lines: {join_words(VARIANTS)}.",
        f"Your studies: {'; '.join(studies)}." if studies else "",
        f"Reversi's named openings: {'; '.join(opening.name for opening in load_named_openings())}.",
    ]


def run_drill(console: Console, user: UserSession, args: list[str]) -> None:
    """Run the opening drill named by the tokens `args`. A final "black" or "white" selects the user's side."""
    side = WHITE if args[-1:] == ["white"] else BLACK
    name = args[:-1] if args[-1:] in (["black"], ["white"]) else args
    run_exercises(console, create_drill_exercise(user, " ".join(name), None, side))


def run_exercises(console: Console, initial_exercise: Exercise) -> None:
    """Run `initial_exercise` and the exercises that follow, until no exercise is left or the user types `stop`."""
    _run_all_exercises(console, initial_exercise.user, PracticeController(initial_exercise))


def _run_all_exercises(console: Console, user: UserSession, controller: PracticeController) -> None:
    last_solved_game = None
    while _run_exercise(console, user, controller, last_solved_game):
        if controller.build_view().status is PracticeStatus.SOLVED:
            last_solved_game = controller.get_solved_game()
        if not controller.advance_exercise():
            return


def _describe_plies(history: History, first_ply: int) -> str:
    return " ".join(map(history.describe_ply, range(first_ply, len(history.moves))))


def _print_exercise(console: Console, view: PracticeView) -> None:
    if step := view.step:
        console.print_lines(f"Step {step.number} of {step.step_count}: {step.title}.", view.last_moves_text, step.text)
    else:
        console.print_lines(f"{view.title}. {_HELP} Type skip for another.", _describe_plies(view.history, 0))
    console.print_lines(position_queries.format_piece_squares_by_side(view.history.position), view.task)
    if view.arrow and (move_text := view.history.position.format_move(view.arrow)) not in view.task:
        console.print_lines(f"The move is {move_text}.")


def _run_task(controller: PracticeController) -> PracticeView:
    """Run the task of `controller` if it has one, and return the resulting view."""
    try:
        if task := controller.task:
            controller.complete_task(task, run_interruptible(task.run))
    finally:
        if controller.task:
            controller.retry_exercise()
    return controller.build_view()


def _play_move(console: Console, controller: PracticeController, history: History, args: list[str]) -> None:
    controller.submit_move(position_queries.parse_move(history.position, args))
    view = _run_task(controller)
    if view.status in (PracticeStatus.WRONG, PracticeStatus.REFUTED):
        console.print_lines(view.message)
        controller.retry_exercise()
        if (view := controller.build_view()).history == history:
            console.print_lines(view.task)
        else:
            _print_exercise(console, view)  # A lost game starts again.
        return
    moves_text = _describe_plies(view.history, len(history.moves))
    console.print_lines(
        moves_text if view.step else f"Right. {moves_text}", view.message, "" if view.step else view.task
    )
    if view.puzzle and view.status is PracticeStatus.SOLVED:
        console.print_lines("Type study puzzle to open it on the analysis board.")


def _run_exercise(
    console: Console, user: UserSession, controller: PracticeController, last_solved_game: Game | None = None
) -> bool:
    """Run the exercise of `controller` until the user solves, skips or stops it. Return False if they typed `stop`.

    `last_solved_game` is the game of the last solved exercise, which the `study puzzle` command opens.
    """
    last_args: list[str] = []

    def dispatch_command(args: list[str]) -> bool:
        last_args[:], view = args, controller.build_view()
        if args == ["stop"] or (args == ["skip"] and view.can_skip):
            return True
        if args == ["hint"]:
            controller.request_hint()
            console.print_lines(_run_task(controller).message)
        elif args == ["restart"]:
            controller.restart_exercise()
            _print_exercise(console, controller.build_view())
        elif args == ["study", "puzzle"]:
            study_solved_puzzle(console, user, last_solved_game)
            console.print_lines(view.task)
        elif not _run_information_command(console, view.history, args):
            _play_move(console, controller, view.history, args)
        return controller.build_view().status is PracticeStatus.SOLVED

    _print_exercise(console, controller.build_view())
    console.read_commands(dispatch_command)
    return last_args != ["stop"]
