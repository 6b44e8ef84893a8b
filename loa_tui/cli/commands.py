"""Handlers for the interactive, backup and server commands. Front ends are imported lazily to reduce startup time."""

import argparse
import gc
import os
import shlex
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from loa_tui.rules import BLACK, VARIANTS, WHITE, LoaError
from loa_tui.text import strip_control_chars
lazy from loa_tui import plain
lazy from loa_tui.analysis.game_index import catalog
lazy from loa_tui.analysis.loading import load_games_for_review, load_games_for_study
lazy from loa_tui.club import backup_commands
lazy from loa_tui.command_output import report_read_progress
lazy from loa_tui.game import saved_games
lazy from loa_tui.game.setup import GameSetup
lazy from loa_tui.learning.drills.exercises import create_drill_exercise
lazy from loa_tui.lessons import course
lazy from loa_tui.presenters import navigation
lazy from loa_tui.presenters.lifecycle import DrillTarget, PuzzleTarget, StartupTarget
lazy from loa_tui.protocols import gtp, nboard, ugi
lazy from loa_tui.records import read_position
lazy from loa_tui.server import main, ssh
lazy from loa_tui.server.http.listener import HttpListener
lazy from loa_tui.server.http.request_validation import Site
lazy from loa_tui.server.limits import Limits
lazy from loa_tui.session import processes
lazy from loa_tui.session.user_session import UserSession
lazy from loa_tui.text import quote_input
lazy from loa_tui.tui import app


def _run_interactive_command(args: argparse.Namespace, build_target: Callable[[UserSession], StartupTarget]) -> int:
    with processes.exit_on_termination_signal():
        user = UserSession.open_local(is_interactive=True)
        with closing(user):
            return _run_front_end(args, user, build_target(user))


def _run_front_end(args: argparse.Namespace, user: UserSession, target: StartupTarget) -> int:
    is_terminal = sys.stdin and sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    if "plain" in args or not is_terminal:
        return plain.run_repl(user, target)
    # Garbage collection would take 10% of the startup time. The app re-enables it.
    gc.disable()
    return app.run_app(user, target, only_ascii="ascii" in args or None, pictures=getattr(args, "pictures", None))


def open_home_screen(args: argparse.Namespace) -> int:
    return _run_interactive_command(args, lambda user: None)


def start_game(args: argparse.Namespace) -> int:
    variant, position = VARIANTS[args.game], None
    if args.position is not None:
        parsed = read_position(args.position, variant if "game_chosen" in args else None)
        variant, position = parsed.variant, str(parsed.history.position)
    start = variant.create_position(position, {"mover_wins": args.mover_wins})
    level = None if args.two_player else args.level or "medium"
    side = WHITE if args.side == "white" else BLACK
    setup = GameSetup(variant, level, side, args.mover_wins, args.clock, args.random_opening, args.coach)
    return _run_interactive_command(args, lambda user: navigation.start_game(user, setup, start))


def resume_game(args: argparse.Namespace) -> int:
    return _run_interactive_command(
        args, lambda user: navigation.open_game(user, args.id) if args.id else navigation.resume_game(user)
    )


def open_daily(args: argparse.Namespace) -> int:
    return _run_interactive_command(args, lambda user: navigation.open_daily(user, args.date))


def open_review(args: argparse.Namespace) -> int:
    return _run_interactive_command(
        args,
        _wrap_loader_with_progress_output(
            lambda user, progress: load_games_for_review(user, args.source, VARIANTS.get(args.game), progress)
        ),
    )


def open_study(args: argparse.Namespace) -> int:
    variant, paths = VARIANTS.get(args.game), [] if args.source is None else [args.source, *args.more]

    def load_target(user: UserSession, progress: Callable[[int], object]) -> StartupTarget:
        if args.position is not None or not catalog.are_file_paths(paths):
            return load_games_for_study(user, args.source, variant, args.position, progress)
        loaded_games = catalog.load_games_from_paths(
            paths, variant, user.fair_play.list_restricted_daily_dates(), progress
        )
        if len(loaded_games.games) == 1:
            saved_games.check_review_allowed(user, loaded_games.games[0])  # Raise before the UI starts.
        return loaded_games

    return _run_interactive_command(args, _wrap_loader_with_progress_output(load_target))


def _wrap_loader_with_progress_output(
    load_target: Callable[[UserSession, Callable[[int], object]], StartupTarget],
) -> Callable[[UserSession], StartupTarget]:
    """Wrap `load_target` so that it prints its loading progress on stderr."""

    def build_target(user: UserSession) -> StartupTarget:
        with report_read_progress() as progress:
            return load_target(user, progress)

    return build_target


def open_puzzles(args: argparse.Namespace) -> int:
    if args.theme is None:
        return _run_interactive_command(args, lambda user: PuzzleTarget(args.game))
    variant = VARIANTS[args.game] if "game_chosen" in args else None
    if args.theme not in (lesson.id for lesson in course.list_lessons(variant)):
        game_text = f" in {variant.title}" if variant else ""
        raise LoaError(f"there is no theme {quote_input(args.theme)}{game_text}; `loa lessons` lists them")
    return _run_interactive_command(args, lambda user: PuzzleTarget(args.theme))


def open_drill(args: argparse.Namespace) -> int:
    def build_target(user: UserSession) -> StartupTarget:
        target = DrillTarget(" ".join(args.name), VARIANTS.get(args.game), WHITE if args.side == "white" else BLACK)
        create_drill_exercise(user, *target)  # Reject an unknown name before the UI starts.
        return target

    return _run_interactive_command(args, build_target)


def create_backup(args: argparse.Namespace) -> int:
    """Run `loa backup`: write a backup to `args.file`, and print a summary of its contents and the data directory."""
    contents, directory, *_ = backup_commands.create_backup(_parse_backup_path(args.file))
    print(strip_control_chars(f"Backed up {contents} from {directory} to {args.file}."))
    return 0


def restore_backup(args: argparse.Namespace) -> int:
    """Restore the backup `args.file`, and print what was restored and the command that reverts it."""
    contents, directory, previous_data_path, revocation_lines = backup_commands.restore_backup(
        _parse_backup_path(args.file)
    )
    print(strip_control_chars(f"Restored {contents} to {directory}."))
    for line in revocation_lines:
        print(strip_control_chars(line))
    if previous_data_path:
        quoted_path = f'"{previous_data_path}"' if sys.platform == "win32" else shlex.quote(str(previous_data_path))
        print(strip_control_chars(f"What was there is kept. To put it back: loa restore {quoted_path}"))
    return 0


def _parse_backup_path(name: str) -> Path:
    if name in ("", "-"):
        raise LoaError("a backup is a file, so give its name")
    return Path(os.path.expanduser(name))


def run_server(args: argparse.Namespace) -> int:
    has_http = args.web is not None
    if not has_http and (args.url or args.behind_proxy or args.trusted_proxy or args.no_ssh):
        raise LoaError("--url, --behind-proxy, --trusted-proxy and --no-ssh are about the page, so they need --web")
    has_ssh = not has_http or (ssh.is_platform_supported() and not args.no_ssh)
    listener_factories = [ssh.create_listener_factory(args.host, args.port)] if has_ssh else []
    if has_http:
        listener_factories.append(
            partial(HttpListener, Site(args.host, args.web, args.url, args.behind_proxy, args.trusted_proxy))
        )
    return main.run_server(listener_factories, args.authorized_keys, Limits().apply_overrides(args.limit))


def run_engine_protocol(args: argparse.Namespace) -> int:
    if args.protocol == "ugi":
        ugi.run_protocol(VARIANTS[args.game], args.level, args.book)
    elif args.game == "reversi" or "game_chosen" not in args:
        {"nboard": nboard, "gtp": gtp}[args.protocol].run_protocol(args.level, args.book)
    else:
        raise LoaError(f"{args.protocol} plays only Reversi; for {VARIANTS[args.game].title}, use --protocol ugi")
    return 0
