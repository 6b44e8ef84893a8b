"""Game review in plain mode: the summary, per-move explanations, and starting a new game from any move."""

from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.plain import practice
from loa_tui.plain.console import Console, run_interruptible
from loa_tui.presenters.game import GameController
from loa_tui.presenters.review import ReviewController, build_game_header
from loa_tui.rules import BLACK, WHITE, Game, LoaError, Side
from loa_tui.rules.history import Numbering
from loa_tui.session.user_session import UserSession
from loa_tui.text import format_sentence

_WHY_USAGE = "Type why 12, or why 12 white, for the lines at that move."
_PLAY_USAGE = "Type play 12, or play 12 white, to play on against the computer from just before that move."


def _run_review_analysis(review: ReviewController, stops_before_verification: bool = False) -> ReviewController:
    """Run the analysis tasks of `review` until every move's assessment is final, and return `review`.

    If `stops_before_verification` is true, leave the marks provisional.
    """
    while (task := review.task) and not (stops_before_verification and review.build_progress_view().is_verifying):
        review.complete_task(task, run_interruptible(task.run))
    return review


def _verify_marks_and_print_changes(console: Console, review: ReviewController, printed_lines: list[str]) -> None:
    """Finish `review`, and print its revised marks and those lines of its summary that are not in `printed_lines`."""
    console.print_lines("Checking these marks with longer searches.")
    _run_review_analysis(review)
    revised_comments = [review.build_move_view(ply).comment for ply in review.list_revised_plies()]
    new_lines = [line for line in review.format_summary_lines() if line not in (*printed_lines, *revised_comments)]
    heading = (
        "Checked. These marks have changed:" if revised_comments else "Checked. No mistake or blunder has changed."
    )
    console.print_lines(heading, *revised_comments, "The summary now says:" if new_lines else "", *new_lines)


def print_review(console: Console, user: UserSession, game: Game) -> None:
    review = ReviewController.from_game(user, game)
    console.print_lines(
        f"Reviewing {game.variant.title}, {build_game_header(game).players_text}. This takes a few seconds."
    )
    summary_lines = _run_review_analysis(review, stops_before_verification=True).format_summary_lines()
    console.print_lines(*summary_lines)
    if review.task:
        _verify_marks_and_print_changes(console, review, summary_lines)
    summary = review.build_summary()
    move_lines = ["Every move:", *review.format_move_lines(), str(game.declared_outcome or "")]
    console.defer_printing_until_enter("Press Enter, or type more, for every move.", *move_lines)
    retry_hint = "Type retry to try your mistakes again." if summary and summary.mistake_plies else ""
    lesson = summary and summary.advice and summary.advice.lesson
    lesson_hint = f"Type lesson {lesson.id}, or puzzle {lesson.theme}, for what to work on." if lesson else ""
    console.print_lines(_WHY_USAGE, lesson_hint, retry_hint, _PLAY_USAGE)


def explain_reviewed_move(user: UserSession, game: Game, args: list[str]) -> list[str]:
    """Return lines of text that explain one move of `game`. `args` holds the move number and an optional side.

    The lines contain the review comment, the engine's variations and, where relevant, the piece count that determines
    how far a piece moves. Raise `LoaError` if `game` has no such move.
    """
    if not args:
        raise LoaError(_WHY_USAGE)
    review, ply = (
        ReviewController.from_game(user, game),
        _parse_move_number_to_ply(game, args, user.settings.numbering) + 1,
    )
    if ply > len(game.history.moves):
        raise LoaError("the game stops before that move")
    move = _run_review_analysis(review).build_move_view(ply)
    return [move.comment, move.piece_count_text or "", *review.format_variation_lines(ply)]


def retry_mistakes(console: Console, user: UserSession, game: Game) -> None:
    practice.run_exercises(
        console, _run_review_analysis(ReviewController.from_game(user, game)).create_mistake_exercise()
    )


def start_game_from_move(user: UserSession, game: Game, args: list[str]) -> GameController:
    """Start a game against the engine from the position before a move of `game`, and return the new game's controller.

    `args` holds the move number and an optional side, "black" or "white".
    """
    ply = _parse_move_number_to_ply(game, args, user.settings.numbering)
    return ReviewController.from_game(user, game).start_game_from_ply(ply)


def _parse_move_number_to_ply(game: Game, args: list[str], numbering: Numbering) -> int:
    """Return the zero-based ply index of the move of `game` that `args` names by a move number and an optional side.

    `numbering` determines whether move numbers count plies or move pairs. Raise `LoaError` if `game` has no such move.
    """
    history, side = game.history, _parse_optional_side_argument(args[1:], game)
    if numbering.is_numbered_per_ply(history.start):
        # A pass has the same number as the next move, which takes priority.
        plies = {str(numbering.get_move_number(history, ply)): ply for ply in range(len(history.positions))}
        if not args or args[0] not in plies:
            raise LoaError(f"this game has no such move. {_PLAY_USAGE}")
        return plies[args[0]]
    for ply, position in enumerate(history.positions):
        if position.turn is side and [str(history.get_move_number(ply))] == args[:1]:
            return ply
    raise LoaError(f"{side.display_name} has no such move in this game. {_PLAY_USAGE}")


def _parse_optional_side_argument(args: list[str], game: Game) -> Side:
    if args not in ([], ["black"], ["white"]):
        raise LoaError(_PLAY_USAGE)
    return WHITE if args == ["white"] else BLACK if args else game.human_side or BLACK


def run_review_repl(console: Console, user: UserSession, loaded_games: LoadedGames) -> GameController:
    """Review the games that the user selects from `loaded_games`, until the `play` command starts a new game.

    Return the controller of that new game.
    """
    games, controllers = loaded_games.games, []
    selected_game = games[0] if len(games) == 1 else None
    prompt = f"Type a number from 1 to {len(games)} to review that game, or quit."

    def dispatch_command(args: list[str]) -> bool:
        nonlocal selected_game
        if selected_game and args[0] == "play":
            controllers.append(start_game_from_move(user, selected_game, args[1:]))
        elif selected_game and args[0] == "why":
            console.print_lines(*explain_reviewed_move(user, selected_game, args[1:]))
        elif selected_game and args == ["retry"]:
            retry_mistakes(console, user, selected_game)
            console.print_lines(_PLAY_USAGE)
        elif selected_game and args[0] == "lesson" and len(args) < 3:
            practice.run_lesson(console, user, "".join(args[1:]))
            console.print_lines(_PLAY_USAGE)
        elif selected_game and args[0] == "puzzle" and len(args) < 3:
            practice.run_puzzle(console, user, "".join(args[1:]) or selected_game.variant.key)
            console.print_lines(_PLAY_USAGE)
        elif len(args) == 1 and args[0] in map(str, range(1, len(games) + 1)):
            print_review(console, user, games[int(args[0]) - 1])
            selected_game = games[int(args[0]) - 1]
        else:
            console.print_lines(_PLAY_USAGE if selected_game else "", prompt)
        return bool(controllers)

    errors = list(map(format_sentence, loaded_games.problems))
    if selected_game:
        console.print_lines(*errors)
        print_review(console, user, selected_game)
    else:
        for game_number, game in enumerate(games, 1):
            header, result_text = build_game_header(game), game.outcome or "Not finished."
            console.print_lines(f"{game_number}. {header.players_text}, {header.move_count_text}. {result_text}")
        # Errors follow the list, which may have thousands of lines.
        console.print_lines(*errors, prompt)
    console.read_commands(dispatch_command)
    return controllers[0]
