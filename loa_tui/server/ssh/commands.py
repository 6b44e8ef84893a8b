"""Non-interactive SSH commands, such as `ssh HOST games`. Their arguments never reach a shell or a file path."""

import contextlib
import json
import os
import re
import sys
import traceback
from typing import Any, NamedTuple, NoReturn

from loa_tui.club import lobby, membership
from loa_tui.command_output import (
    format_qr_text,
    print_connected_players,
    print_games,
    print_lines,
    print_record,
    print_standings,
    print_tournaments,
    print_warning,
)
from loa_tui.game import saved_games
from loa_tui.game.saved_games import build_game_tree
from loa_tui.presenters.lobby import create_invitation_from_args
from loa_tui.records import resolve_output_format
from loa_tui.rules import LoaError
from loa_tui.rules.daily import get_current_month, parse_month
from loa_tui.session.backend import Backend
from loa_tui.session.user_session import UserSession
from loa_tui.tournament import formatting, player_api

PLAIN_COMMAND = "plain"
HELP_TEXT = """\
games [--json]                your saved games, newest first
export [ID] [--to FORMAT]     one of them, or the latest, as pgn, sgf, ggf, text, json, transcript or csv;
                              --no-passes leaves the passes out of pgn
who [--json]                  who is connected
standings [--month] [--json]  the members' ratings in each game; --month takes one like 2026-03
tournaments [ID] [--json]     the tournaments, or the table and games of one
invite [GAME] [CLOCK] [black|white] [casual]
                              a link and a QR code, for a friend to play you in a browser
plain                         play line by line, for a screen reader; it needs ssh -t
help                          this list
With no command, ssh opens the game.
"""
_FLAGS_BY_COMMAND = {
    "games": {"--json"},
    "who": {"--json"},
    "standings": {"--json", "--month"},
    "help": set(),
    PLAIN_COMMAND: set(),
}
_EXPORT_PATTERN = re.compile(
    r"export( (?P<id>[0-9]{1,18}))?( --to[ =](?P<to>pgn|sgf|ggf|text|json|transcript|csv))?( (?P<late_id>[0-9]{1,18}))?"
)
_TOURNAMENTS_PATTERN = re.compile(r"(?P<id>[0-9]{1,18})? ?(--json)?")
_MAX_INVITE_LENGTH = 100
_MONTH_PATTERN = re.compile(r"--month[ =](?P<month>[0-9]\S*)")
_UNKNOWN_COMMAND_MESSAGE = (
    "This server runs only the game, and games, export, who, standings, tournaments, invite, plain and help. "
    "To play, use: ssh -t"
)


class Command(NamedTuple):
    """A parsed SSH command, such as `games --json`. `id` is its game or tournament ID argument, or None."""

    name: str
    as_json: bool = False
    id: int | None = None
    format_name: str = "pgn"
    month: str | None = None
    invite_args: str = ""
    no_passes: bool = False


def parse_command(line: str) -> Command:
    """Parse the command `line`. Raise `LoaError` unless it has a form listed in `HELP_TEXT`."""
    name, *flags = line.split() or [""]
    if name == "invite" and len(line) <= _MAX_INVITE_LENGTH:
        return Command(name, invite_args=" ".join(flags).lower())
    if name == "standings" and (match := _MONTH_PATTERN.search(line)):
        return parse_command(_MONTH_PATTERN.sub("--month", line, 1))._replace(month=parse_month(match["month"]))
    if name == "tournaments" and (match := _TOURNAMENTS_PATTERN.fullmatch(" ".join(sorted(flags, reverse=True)))):
        return Command(name, "--json" in flags, id=int(match["id"]) if match["id"] else None)
    if name in _FLAGS_BY_COMMAND and _FLAGS_BY_COMMAND[name].issuperset(flags):
        return Command(name, "--json" in flags, month=get_current_month() if "--month" in flags else None)
    if name == "export" and "--no-passes" in flags:
        return parse_command(" ".join(argument for argument in line.split() if argument != "--no-passes"))._replace(
            no_passes=True
        )
    if (match := _EXPORT_PATTERN.fullmatch(" ".join([name, *flags]))) and not (match["id"] and match["late_id"]):
        id_text = match["id"] or match["late_id"]
        return Command(name, id=int(id_text) if id_text else None, format_name=match["to"] or "pgn")
    raise LoaError(_UNKNOWN_COMMAND_MESSAGE)


class _CommandBackend(Backend):
    is_remote = True


def run_command_process(request: dict[str, Any], stdout_fd: int, stderr_fd: int) -> NoReturn:
    """Run the SSH command in `request`, writing to `stdout_fd` and `stderr_fd`, and exit the process.

    This is the entry point of a fork server child. The server reports failure if anything is written to `stderr_fd`.
    """
    log = sys.stderr
    try:
        with open(stdout_fd, "w", encoding="utf-8") as sys.stdout, open(stderr_fd, "w", encoding="utf-8") as sys.stderr:
            try:
                _dispatch_ssh_command(Command(*request["command"]), request["fingerprint"])
            except LoaError as error:
                print_warning(error)
            except ConnectionError:
                pass  # The client has disconnected.
            except Exception:
                traceback.print_exc(file=log)
                print_warning("something went wrong here")
    finally:
        os._exit(0)


def _dispatch_ssh_command(command: Command, fingerprint: str | None) -> None:
    with contextlib.closing(UserSession.open_read_only(_CommandBackend(), fingerprint)) as user:
        if command.name == "help":
            sys.stdout.write(HELP_TEXT)
        elif command.name == "who":
            print_connected_players(lobby.list_online_players(user), command.as_json)
        elif command.name == "standings":
            print_standings(membership.list_standings_of_all_variants(user, command.month), command.as_json)
        elif command.name == "tournaments":
            _run_tournaments_command(user, command)
        elif not user.player.id:
            raise LoaError("that needs a member's key; to become a member, connect with a key and no command")
        elif command.name == "invite":
            _run_invite_command(command.invite_args, fingerprint)
        elif command.name == "games":
            print_games(user, command.as_json)
        else:
            print_record(
                build_game_tree(saved_games.get_game(user, command.id)),
                resolve_output_format(command.format_name, command.no_passes),
            )


def _run_tournaments_command(user: UserSession, command: Command) -> None:
    if command.id is None:
        print_tournaments(player_api.list_tournaments(user, max_finished_count=-1), command.as_json)
        return
    state = player_api.load_tournament_state(user, command.id)
    if command.as_json:
        print_lines([json.dumps(formatting.build_tournament_detail_json(state))])
    else:
        print_lines(
            formatting.format_tournament_report(
                state, player_api.get_tournament_timing(user, state), player_api.get_tournament_url(user, command.id)
            )
        )


def _run_invite_command(invite_args: str, fingerprint: str | None) -> None:
    """Create a game invitation from `invite_args` for the member with the key `fingerprint`, and print its link.

    This is the only SSH command that writes to the database.
    """

    def raise_error(error: LoaError) -> NoReturn:
        raise error

    with contextlib.closing(UserSession.open_on_server(_CommandBackend(), fingerprint, "", raise_error)) as user:
        invitation = create_invitation_from_args(user, invite_args.split())
        print(format_qr_text(invitation.url))
        print(invitation.sentence)
