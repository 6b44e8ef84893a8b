"""Argument parsers for `loa club` and `loa club tournament`."""

import argparse
from collections.abc import Callable
from functools import partial

from loa_tui.cli.argument_types import (
    add_record_format_arguments,
    build_argument_type,
    build_integer_type,
    parse_id,
    parse_minutes,
    parse_start_time,
)
from loa_tui.rules import VARIANTS
from loa_tui.rules.daily import get_current_month, parse_month
from loa_tui.rules.time_control import SECONDS_PER_DAY, parse_server_time_control
from loa_tui.rules.tournament import PairingResult, PairingSystem
lazy from loa_tui.cli import club_commands


def _add_tournament_commands(parser: argparse.ArgumentParser) -> None:
    """Add the `loa club tournament` subcommands to `parser`. Their handlers are in `TOURNAMENT_COMMANDS`."""
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add_command(name: str, summary: str, /, **positional_types: Callable[[str], object]) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        subparser.set_defaults(run=partial(_run_tournament_command, name))
        for argument_name, argument_type in positional_types.items():
            subparser.add_argument(argument_name, type=argument_type, metavar=argument_name.upper())
        return subparser

    new_parser = add_command("new", "make a tournament, and print its number", name=str)
    new_parser.add_argument(
        "--system", choices=[system.value for system in PairingSystem], required=True, help="how it is paired"
    )
    new_parser.add_argument("--game", choices=VARIANTS, default="loa", help="which game (default: loa)")
    new_parser.add_argument(
        "--clock",
        type=build_argument_type(parse_server_time_control),
        metavar="5+3",
        help="or 3d for a league (default: 5+3)",
    )
    new_parser.add_argument("--casual", action="store_true", help="change no rating")
    length_group = new_parser.add_mutually_exclusive_group()
    length_group.add_argument(
        "--rounds", type=build_integer_type(0, 1000), metavar="N", help="of a Swiss (default: enough for one winner)"
    )
    length_group.add_argument("--twice", action="store_true", help="a round robin with each colour")
    length_group.add_argument("--minutes", type=parse_minutes, metavar="N", help="of an arena (default: 60)")
    new_parser.add_argument(
        "--break",
        dest="break_seconds",
        type=build_integer_type(0, 7 * SECONDS_PER_DAY),
        default=30,
        metavar="SECONDS",
        help="between rounds (default: 30)",
    )
    new_parser.add_argument(
        "--starts", type=parse_start_time, metavar="TIME", help="19:30, or an ISO date and time (default: at `start`)"
    )
    for query_parser in (
        add_command("list", "list the tournaments"),
        add_command("show", "print a tournament's table and games", id=parse_id),
    ):
        query_parser.add_argument("--json", action="store_true", help="print JSON")
    add_command("start", "start a tournament now", id=parse_id)
    add_command("cancel", "end a tournament with no winner", id=parse_id)
    add_command("add", "enter a member", id=parse_id, name=str)
    add_command("withdraw", "take a member out", id=parse_id, name=str)
    result = add_command("result", "set what a game counts for in its tournament", game=parse_id)
    result.add_argument(
        "result",
        choices=[choice.value for choice in PairingResult if choice is not PairingResult.BYE],
        help="neither and void set back a double forfeit and a voided game",
    )


def _run_tournament_command(name: str, args: argparse.Namespace) -> int:
    club_commands.TOURNAMENT_COMMANDS[name](args)
    return 0


_POSITIONAL_COMMANDS = {
    "add": ("add a member, give one another key, or take one back", "NAME", "KEYFILE"),
    "admit": ("add a member who has no key, or take one back, and print a code for their browser", "NAME"),
    "remove": ("send a member away for good, which ends their open games", "NAME"),
    "revoke": ("take away one key or browser, by its fingerprint or label, with all that it linked", "DEVICE"),
    "rename": ("give a member another name", "OLD", "NEW"),
    "kick": ("close a player's connections", "NAME"),
    "link": ("print a code that joins a new key to a member who has lost theirs", "NAME"),
    "say": ("show a notice to everybody who is connected", "TEXT"),
    "pause": ("stop every clock and tournament",),
    "resume": ("start the clocks again",),
}


def add_club_commands(parser: argparse.ArgumentParser) -> None:
    """Add the `loa club` subcommands to `parser`. Their handlers are in `CLUB_COMMANDS`."""
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add_command(name: str, summary: str, *argument_names: str) -> argparse.ArgumentParser:
        """Add the subcommand `name` with the help text `summary`.

        Its handler is called with the parsed value of each of `argument_names`, in order.
        """
        subparser = subparsers.add_parser(name, help=summary)
        subparser.set_defaults(run=partial(_run_club_command, name, argument_names))
        if "json" in argument_names:
            subparser.add_argument("--json", action="store_true", help="print JSON")
        return subparser

    add_command("status", "say whether the server is running and saving, and how busy it is", "json")
    add_command("who", "list who is connected", "json")
    add_command("members", "list the members, with their keys", "json")
    games = add_command("games", "list the open games between people", "all", "json")
    games.add_argument("--all", action="store_true", help="the finished ones too")
    standings = add_command("standings", "list the members' ratings in each game", "month", "json")
    standings.add_argument(
        "--month",
        nargs="?",
        const=get_current_month(),
        default=False,
        type=build_argument_type(parse_month),
        metavar="YYYY-MM",
        help="rank by a month's points (default: this month's)",
    )
    export = add_command("export", "print every game between people as a record", "to", "tournament", "no_passes")
    export.add_argument("--tournament", type=parse_id, metavar="ID", help="only this tournament's")
    add_record_format_arguments(export, "pgn")
    add_command("void", "make a game count for nothing, open or finished", "ID").add_argument("ID", type=parse_id)
    _add_tournament_commands(subparsers.add_parser("tournament", help="make and run tournaments"))
    for name, (summary, *positionals) in _POSITIONAL_COMMANDS.items():
        command_parser = add_command(name, summary, *positionals)
        for positional in positionals:
            command_parser.add_argument(positional)


def _run_club_command(name: str, argument_names: tuple[str, ...], args: argparse.Namespace) -> int:
    return club_commands.CLUB_COMMANDS[name](*(getattr(args, argument_name) for argument_name in argument_names))
