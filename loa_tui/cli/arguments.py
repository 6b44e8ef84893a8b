"""Argument parser for `loa`: subcommands, options and help text."""

import argparse
from collections.abc import Callable, Sequence
from typing import NoReturn, override

from loa_tui.cli import club_arguments, commands, output_commands
from loa_tui.cli.argument_types import (
    add_record_format_arguments,
    build_argument_type,
    build_integer_type,
    parse_id,
    parse_seconds,
)
from loa_tui.rules import VARIANTS, daily
from loa_tui.rules.game_tree import MAX_LINE_PLY_COUNT
from loa_tui.rules.levels import ALL_LEVELS, AUTO
from loa_tui.rules.time_control import parse_time_control
from loa_tui.text import strip_control_chars
from loa_tui.version import VERSION
lazy from loa_tui.engine.kernel.limits import COMPILED

_COMMAND_GROUPS = {
    "play": ("play", "resume", "daily", "lessons", "puzzle", "drill"),
    "study": ("review", "analyse", "study", "opening", "convert", "diagram"),
    "your games": ("games", "stats", "scores", "levels", "export", "backup", "restore"),
    "for hosts and programs": ("serve", "club", "engine"),
}


class _OneLineErrorParser(argparse.ArgumentParser):
    @override
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {strip_control_chars(message)} (see {self.prog} --help)\n")


class _VersionAction(argparse.Action):
    @override
    def __call__(self, parser: argparse.ArgumentParser, *args: object, **kwargs: object) -> None:
        print(f"loa-tui {VERSION} ({'compiled' if COMPILED else 'interpreted'} kernel)")
        parser.exit()


class _StoreExplicitAction(argparse.Action):
    """Argparse action that stores an option's value and sets `<dest>_chosen`, to record that the user passed the
    option.
    """

    @override
    def __call__(
        self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: object, *option_strings: object
    ) -> None:
        vars(args).update({self.dest: value, f"{self.dest}_chosen": True})


_parse_date = build_argument_type(daily.parse_date)


def build_parser(include_club_commands: bool = True) -> argparse.ArgumentParser:
    """Return the parser for `loa` and its subcommands.

    If `include_club_commands` is false, the `loa club` subcommands are omitted, which makes startup faster.
    """
    # Suppressed defaults allow these options either before or after the subcommand.
    display_parser = _OneLineErrorParser(add_help=False, argument_default=argparse.SUPPRESS)
    display_parser.add_argument("--ascii", action="store_true", help="draw with ASCII characters only")
    display_parser.add_argument(
        "--pictures",
        choices=("auto", "off", "sixel", "kitty"),
        help="draw the board in real pixels (default: as in Settings, where auto asks the terminal)",
    )
    display_parser.add_argument("--plain", action="store_true", help="play line by line, for screen readers and pipes")
    parser = _OneLineErrorParser(
        prog="loa",
        parents=[display_parser],
        usage="loa [options] [COMMAND ...]",
        epilog="Each command has its own --help.\n"
        "Games are saved after every move, in your user data folder or in $LOA_HOME.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--version", action=_VersionAction, nargs=0, help="show the version, and whether it is compiled"
    )
    parser.set_defaults(run=commands.open_home_screen)
    subparsers = parser.add_subparsers(prog="loa", metavar="COMMAND", help=argparse.SUPPRESS)
    summaries = {}

    def add_command(
        name: str, run: Callable[..., int], summary: str, is_interactive: bool = False
    ) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        subparser = subparsers.add_parser(
            name, description=description, parents=[display_parser] if is_interactive else []
        )
        summaries[name] = summary
        subparser.set_defaults(run=run)
        return subparser

    play = add_command("play", commands.start_game, "start a new game", is_interactive=True)
    play.add_argument(
        "--game",
        choices=VARIANTS,
        default="loa",
        action=_StoreExplicitAction,
        help="which game (default: the position's, or loa)",
    )
    opponent = play.add_mutually_exclusive_group()
    opponent.add_argument(
        "--level",
        choices=(*ALL_LEVELS, AUTO),
        metavar="LEVEL",
        help="1 to 20, easy, medium, hard, expert, or auto for the one that suits your rating (default: medium)",
    )
    opponent.add_argument("--two-player", action="store_true", help="two people at this keyboard")
    play.add_argument("--as", dest="side", choices=("black", "white"), help="your colour (default: black, who starts)")
    play.add_argument("--position", metavar="TEXT", help="start from this position, in any usual form")
    play.add_argument("--mover-wins", action="store_true", help="a move that joins both sides wins, instead of drawing")
    play.add_argument(
        "--clock",
        type=build_argument_type(parse_time_control),
        metavar="5+3",
        help="minutes each, and seconds more a move",
    )
    play.add_argument("--coach", action="store_true", help="marks what is under attack, and asks before a blunder")
    play.add_argument("--random-opening", action="store_true", help="start after a few random moves that leave it even")

    resume = add_command("resume", commands.resume_game, "go back into the latest unfinished game", is_interactive=True)
    resume.add_argument("id", nargs="?", type=parse_id, metavar="ID", help="another game, from `loa games`")
    daily_parser = add_command("daily", commands.open_daily, "start or resume the Daily", is_interactive=True)
    daily_parser.add_argument(
        "--date", type=_parse_date, metavar="YYYY-MM-DD", help="a past day, as practice (default: today, UTC)"
    )

    puzzle = add_command(
        "puzzle", commands.open_puzzles, "solve today's puzzle, and then more at your strength", is_interactive=True
    )
    puzzle.add_argument(
        "--game", choices=VARIANTS, default="loa", action=_StoreExplicitAction, help="which game (default: loa)"
    )
    puzzle.add_argument("--theme", help="only one lesson's theme, such as walls; `loa lessons` lists them")
    lessons = add_command("lessons", output_commands.print_course, "list the course's lessons, with your progress")
    lessons.add_argument("--game", choices=VARIANTS, help="which game (default: all)")
    lessons.add_argument("--json", action="store_true", help="print a JSON list of {id, game, title, steps, completed}")

    drill = add_command(
        "drill", commands.open_drill, "practise an opening against its likely replies", is_interactive=True
    )
    drill.add_argument(
        "name", nargs="*", metavar="NAME", help="an opening or a study (default: what is due, or the book)"
    )
    drill.add_argument("--game", choices=VARIANTS, help="which game (default: the name's, or reversi)")
    drill.add_argument("--as", dest="side", choices=("black", "white"), help="your colour (default: black)")

    games = add_command("games", output_commands.print_saved_games, "list saved games, newest first")
    games.add_argument("--json", action="store_true", help="print JSON, with every move")
    scores = add_command("scores", output_commands.print_daily_leaderboard, "show a Daily's leaderboard")
    scores.add_argument("--date", type=_parse_date, metavar="YYYY-MM-DD", help="which day (default: today, UTC)")
    scores.add_argument("--json", action="store_true", help="print a JSON list of {rank, name, score}")

    levels = add_command(
        "levels", output_commands.print_level_ratings, "list the computer's levels with their ratings, weakest first"
    )
    levels.add_argument("--game", choices=VARIANTS, default="loa", help="which game (default: loa)")
    levels.add_argument("--json", action="store_true", help="print a JSON list of {level, rating}")
    stats = add_command("stats", output_commands.print_statistics, "show your ratings and results")
    stats.add_argument("--json", action="store_true", help="print a JSON object")

    export = add_command("export", output_commands.export_record, "print a saved game as a record")
    export.add_argument("id", nargs="?", type=parse_id, metavar="ID", help="from `loa games` (default: latest)")
    add_record_format_arguments(export, "pgn")
    export.add_argument("--study", action="store_true", help="print the study with this number, or the latest")
    convert = add_command("convert", output_commands.convert_records, "read a record, and print it in another format")
    convert.add_argument("file", metavar="FILE", help="PGN, SGF, GGF, JSON, CSV, WTHOR or text; - is standard input")
    add_record_format_arguments(convert)
    review = add_command("review", commands.open_review, "step through a game, with analysis", is_interactive=True)
    review.add_argument("source", nargs="?", metavar="FILE|ID", help="a record or a saved game (default: the latest)")
    analyse = add_command(
        "analyse", output_commands.analyze_games, "print a game's review, with a reason for every fault"
    )
    analyse.add_argument("source", nargs="?", metavar="FILE|ID", help="a record or a saved game (default: the latest)")
    analyse.add_argument("--to", choices=("text", "json", "pgn"), default="text", help="the format (default: text)")
    analyse.add_argument("--seconds", type=parse_seconds, metavar="S", help="think this long on each position")
    study = add_command("study", commands.open_study, "open the analysis board", is_interactive=True)
    study.add_argument("source", nargs="?", metavar="FILE|ID", help="a record or a saved game (default: a new study)")
    study.add_argument("more", nargs="*", default=[], metavar="FILE", help="several, or a folder, make a database")
    study.add_argument("--position", metavar="TEXT", help="start from this position")
    opening = add_command("opening", output_commands.print_opening, "name an opening, and list the book's moves")
    opening.add_argument("moves", nargs="*", metavar="MOVES", help="such as f5d6, or any record (default: the start)")
    opening.add_argument("--json", action="store_true", help="print {name, book}")
    diagram = add_command(
        "diagram", output_commands.write_diagram, "write a picture of a position, or a film of a game"
    )
    diagram.add_argument("source", metavar="FILE|ID", help="a record or a saved game")
    diagram.add_argument("out", metavar="OUT.png|OUT.gif", help="the file to write")
    diagram.add_argument(
        "--ply", type=build_integer_type(0, MAX_LINE_PLY_COUNT), metavar="N", help="stop after N moves and passes"
    )
    diagram.add_argument("--numbers", action="store_true", help="in Reversi, number the discs in the order of play")
    for record_parser in (convert, review, analyse, study, opening, diagram):
        record_parser.add_argument("--game", choices=VARIANTS, help="which game, where the record does not say")

    backup = add_command("backup", commands.create_backup, "write the saved games, and any host key, to one file")
    backup.add_argument("file", metavar="FILE", help="the ZIP file to write; an earlier backup there is replaced")
    restore = add_command(
        "restore", commands.restore_backup, "put a backup in the place of the saved games, which are kept aside"
    )
    restore.add_argument("file", metavar="FILE", help="a backup, a data folder, or a copy of the store")

    serve = add_command("serve", commands.run_server, "host the game over SSH, and for browsers")
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    serve.add_argument("--port", type=build_integer_type(0, 65535), default=2222, help="the port (default: 2222)")
    serve.add_argument(
        "--web",
        nargs="?",
        const=8080,
        type=build_integer_type(0, 65535),
        metavar="PORT",
        help="serve browsers too (default port: 8080)",
    )
    serve.add_argument("--no-ssh", action="store_true", help="with --web, serve the page alone")
    serve.add_argument("--url", help="the page's address as players reach it, such as https://loa.example.org")
    serve.add_argument(
        "--behind-proxy", action="store_true", help="trust the X-Forwarded headers of a proxy on loopback"
    )
    serve.add_argument(
        "--trusted-proxy",
        action="append",
        default=[],
        metavar="ADDRESS",
        help="with --behind-proxy, also trust this address or network; may be repeated",
    )
    serve.add_argument("--authorized-keys", metavar="FILE", help="let in only the public keys in this file")
    serve.add_argument(
        "--limit", action="append", default=[], metavar="NAME=N", help="change a limit, such as per-address=20"
    )
    summaries["club"] = "look after a server's members and games, as its host"
    club = subparsers.add_parser("club")
    if include_club_commands:
        club_arguments.add_club_commands(club)
    for headless_parser in (backup, restore, serve):
        headless_parser.set_defaults(allows_closed_stdout=True)
    engine = add_command(
        "engine", commands.run_engine_protocol, "run the computer player for another program's window or match"
    )
    engine.add_argument(
        "--game", choices=VARIANTS, default="loa", action=_StoreExplicitAction, help="which game (default: loa)"
    )
    engine.add_argument(
        "--protocol", choices=("ugi", "nboard", "gtp"), default="ugi", help="the last two play Reversi (default: ugi)"
    )
    engine.add_argument(
        "--level",
        choices=ALL_LEVELS,
        default="expert",
        metavar="LEVEL",
        help="1 to 20, easy, medium, hard or expert (default: expert)",
    )
    engine.add_argument("--no-book", dest="book", action="store_false", help="have Expert think from the first move")
    parser.description = _format_command_overview(summaries)
    return parser


def _format_command_overview(summaries: dict[str, str]) -> str:
    """Return the description for `loa --help`, which lists the subcommands under the headings of `_COMMAND_GROUPS`.

    `summaries` maps each subcommand name to its one-line summary.
    """
    lines = ["Lines of Action, Reversi and Force Rollover.", "With no command, it opens the home screen."]
    for title, names in _COMMAND_GROUPS.items():
        lines += ["", f"{title}:", *(f"  {name:<9}{summaries[name]}" for name in names)]
    return "\n".join(lines)


def _join_position_option_with_value(argv: Sequence[str]) -> list[str]:
    """Rewrite `--position X` in `argv` as `--position=X`, since argparse reads a leading dash in X as an option."""
    remaining = iter(argv)
    return [f"{arg}={next(remaining, '')}" if arg == "--position" else arg for arg in remaining]


def parse_args(argv: Sequence[str]) -> argparse.Namespace:
    """Parse `argv`, and return the namespace. Its `run` attribute takes the namespace and returns an exit status."""
    return build_parser(include_club_commands="club" in argv).parse_args(_join_position_option_with_value(argv))
