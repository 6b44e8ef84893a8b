"""Plain mode (`--plain`): a line-based UI without escape codes, for screen readers, dumb terminals and pipes."""

import io
import sys
from contextlib import suppress

from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.game.setup import GameSetup
from loa_tui.learning.drills.exercises import create_drill_exercise
from loa_tui.plain.console import Console, QuitInterrupt
from loa_tui.plain.game import GameRepl
from loa_tui.plain.practice import run_exercises, run_puzzles
from loa_tui.plain.review import run_review_repl
from loa_tui.plain.study import run_study_repl
from loa_tui.presenters import lifecycle, navigation
from loa_tui.presenters.game import GameController
from loa_tui.presenters.lifecycle import DrillTarget, PuzzleTarget, StartupTarget
from loa_tui.rules import LoaError
from loa_tui.rules.variants import LOA
from loa_tui.session import processes
from loa_tui.session.user_session import UserSession


def run_repl(user: UserSession, target: StartupTarget) -> int:
    """Run the REPL for `target` until the user quits or the input ends, and return the exit status."""
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper) and not stream.closed and stream.errors != "replace":
            stream.reconfigure(errors="replace")
    console = Console(sys.stdin or io.StringIO(), sys.stdout, user.backend.input_timestamps)
    user.retry_queue.enable_interactive_mode()
    initial_write_count = user.count_changed_rows()
    with processes.exit_on_termination_signal():
        try:
            if isinstance(target, LoadedGames) and not target.is_for_study:
                try:
                    target = run_review_repl(console, user, loaded_games := target)
                except QuitInterrupt:
                    return int(bool(loaded_games.problems))
            if isinstance(target, PuzzleTarget):
                with suppress(QuitInterrupt, KeyboardInterrupt):
                    run_puzzles(console, user, target.selector)
            elif isinstance(target, DrillTarget):
                with suppress(QuitInterrupt, KeyboardInterrupt):
                    run_exercises(console, create_drill_exercise(user, *target))
            elif isinstance(target, LoadedGames):
                with suppress(QuitInterrupt, KeyboardInterrupt):
                    run_study_repl(console, user, target)
            else:
                _run_game_repl(console, user, target)
        finally:
            all_saved = lifecycle.shut_down_session(user, console.print_lines)
    if user.is_relinked:
        return 0
    if not all_saved:
        console.print_lines("Goodbye. What is listed above could not be saved.")
    elif isinstance(target, PuzzleTarget | DrillTarget | LoadedGames):
        console.print_lines(
            "Goodbye." if user.count_changed_rows() == initial_write_count else "Goodbye. Your progress is saved."
        )
    else:
        console.print_lines("Goodbye. The game is saved.")
    return 0


def _run_game_repl(console: Console, user: UserSession, controller: GameController | None) -> None:
    try:
        controller = controller or navigation.resume_game(user)
    except LoaError:
        controller = navigation.start_game(user, GameSetup(LOA, user.settings.opponent_level))
    with suppress(QuitInterrupt, KeyboardInterrupt):
        GameRepl(console, user, controller).run()
