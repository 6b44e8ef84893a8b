"""Plain-mode commands for a server's lobby, members, invitations, keys and tournaments."""

from collections.abc import Callable

from loa_tui import command_output
from loa_tui.plain.console import Console, QuitInterrupt
from loa_tui.plain.study import parse_integer
from loa_tui.presenters import lobby, navigation, profile, saved_games, tournament
from loa_tui.presenters.game import GameController
from loa_tui.presenters.tournament import TournamentAction, TournamentController, TournamentSummary
from loa_tui.rules import LoaError, daily
from loa_tui.rules.tournament import PairingSystem
from loa_tui.session.user_session import UserSession
from loa_tui.text import join_words

_TOURNAMENT_COMMANDS = {"tournaments", "join", "leave", "table", "pairings", "organise", "start", "cancel"}


def _run_tournament_command(user: UserSession, args: list[str]) -> list[str]:
    """Run the tournament command in `args` and return its output lines, or an empty list if no command matches."""
    match args:
        case ["tournaments"]:
            lines = [
                f"Tournament {summary.id}, {summary.name}: {_describe_tournament_with_start_time(summary)}"
                for summary in tournament.list_open_tournament_summaries(user)
                + tournament.list_ended_tournament_summaries(user)
            ]
            return (
                [*lines, "Type join, leave, table or pairings, and a number."]
                if lines
                else ["There are no tournaments."]
            )
        case [action, id_text] if action in list(TournamentAction):
            controller = TournamentController(user, parse_integer(id_text))
            report = controller.perform_action(TournamentAction(action))
            return [report or "", "" if action == TournamentAction.LEAVE else controller.build_view(0).status_text]
        case ["table", id_text]:
            return _format_tournament_standings(TournamentController(user, parse_integer(id_text)))
        case ["pairings", id_text]:
            lines = []
            for title, pairings in TournamentController(user, parse_integer(id_text)).list_rounds():
                lines += [title, *(f"  {pairing}" for pairing in pairings)]
            return [*lines, "Type watch or review, and a game's number."] if lines else [tournament.NO_GAMES_TEXT]
        case ["organise", system, *options] if system in list(PairingSystem):
            delay = parse_integer(options[-1]) if options[-2:-1] == ["in"] else None
            new_id = tournament.create_tournament_from_args(
                user, PairingSystem(system), options if delay is None else options[:-2], delay
            )
            return [
                f"It is tournament {new_id}. Type start {new_id} to start it now, or cancel {new_id}.",
                *_format_tournament_standings(TournamentController(user, new_id)),
            ]
    return []


def _describe_tournament_with_start_time(summary: TournamentSummary) -> str:
    return f"{summary.description} {summary.start_time}." if summary.start_time else summary.description


def _format_tournament_standings(controller: TournamentController) -> list[str]:
    """Return the status and standings of the tournament in `controller` as lines of text.

    Each player's standing is a sentence rather than a table row, so that screen readers can read it.
    """
    view = controller.build_view()
    lines = [
        f"{view.summary.name}: {_describe_tournament_with_start_time(view.summary)}",
        view.status_text,
        view.url or "",
    ]
    if not view.has_pairings:
        return [*lines, f"Players: {join_words(row.name for row in view.standings)}."]
    lines += [
        f"{row.rank}. {row.name}: points {row.points:g}, {view.tie_break_name} {row.tie_break:g}."
        for row in view.standings
    ]
    lines += [f"Playing now: {pairing.players}. Type watch {pairing.game_id}." for pairing in view.ongoing_pairings]
    return lines + controller.describe_scoring_rules() if view.summary.is_over else lines


_CLUB_COMMANDS = {"who", "members", "offers", "tables", "standings", "member", "watch", "challenge", "accept"}
_CLUB_COMMANDS |= {
    "decline",
    "withdraw",
    "claim",
    "rematch",
    "say",
    "keys",
    "link",
    "unlink",
    "invite",
    "invitations",
    "uninvite",
    "qr",
}


class ClubCommands:
    """Dispatcher for the server-only commands. It calls `enter_game` to switch to another game."""

    def __init__(self, console: Console, user: UserSession, enter_game: Callable[[GameController], object]) -> None:
        self._print_lines, self._user, self._enter_game = console.print_lines, user, enter_game
        self.challenge_selector = lobby.ChallengeSelector(user)
        self._listed_devices: list[profile.DeviceView] = []

    def print_greeting(self) -> None:
        """Print the user's name and the games that finished while the user was offline."""
        self._print_lines(f"You are {self._user.player.name}.", *saved_games.format_and_mark_unseen_results(self._user))

    def dispatch_command(self, args: list[str], controller: GameController) -> bool:
        """Run the tokenized command `args` if it is a server-only command, and return whether the command was handled.

        `controller` is the current game, which receives chat messages. Raise `LoaError` if the arguments are invalid or
        the session is local.
        """
        if args[0] not in _CLUB_COMMANDS | _TOURNAMENT_COMMANDS:
            return False
        if not self._user.backend.is_remote:
            raise LoaError(f"{args[0]} is for a server, where there are other people")
        if lines := _run_tournament_command(self._user, args):
            self._print_lines(*lines)
        elif not (
            self._dispatch_lobby_query(args)
            or self._dispatch_challenge_command(args, controller)
            or self._dispatch_invitation_command(args)
            or self._dispatch_ssh_key_command(args)
        ):
            raise LoaError(f"that is not how {args[0]} is used; type help {args[0]}")
        return True

    def _dispatch_lobby_query(self, args: list[str]) -> bool:
        user, print_lines = self._user, self._print_lines
        match args:
            case ["who"]:
                print_lines(f"Here: {join_words(lobby.list_online_player_names(user))}.")
            case ["members"]:
                print_lines(f"Members: {join_words(row.name for row in profile.build_member_list_view(user).rows)}.")
            case ["offers"]:
                lines = [
                    f"Offer {view.id}: {view.sentence}"
                    for view in self.challenge_selector.list_challenges_and_mark_shown()
                ]
                print_lines(*lines or ["No offers."])
            case ["tables"]:
                lines = [
                    f"Game {row.id}: {row.title}, {row.config_text}."
                    for row in lobby.build_live_game_list_page(user).rows
                ]
                print_lines(*lines or ["No games are being played."], lobby.format_your_turn_notice(user))
            case ["standings"] | ["standings", "month"]:
                print_lines(*profile.format_standings(user, daily.get_current_month() if "month" in args else None))
            case ["standings", month] | ["standings", "month", month]:
                print_lines(*profile.format_standings(user, daily.parse_month(month)))
            case ["member", name]:
                print_lines(*profile.format_member_profile(user, name))
            case ["watch", id_text]:
                self._enter_game(navigation.open_game(user, parse_integer(id_text)))
            case _:
                return False
        return True

    def _dispatch_challenge_command(self, args: list[str], controller: GameController) -> bool:
        challenges = self.challenge_selector
        match args:
            case ["challenge", name, *options]:
                self._print_lines(challenges.send_challenge(name, options).sentence)
            case ["accept", *selector] if len(selector) < 2:
                self._enter_game(challenges.accept_challenge(*selector))
            case ["decline", *selector] if len(selector) < 2:
                self._print_lines(challenges.decline_challenge(*selector))
            case ["withdraw", *selector] if len(selector) < 2:
                self._print_lines(challenges.withdraw_challenge(*selector))
            case ["say", *phrase]:
                controller.send_chat_preset(" ".join(phrase).strip(".!").capitalize())
            case _:
                return False
        return True

    def _dispatch_invitation_command(self, args: list[str]) -> bool:
        user = self._user
        match args:
            case ["invite", *options]:
                view = lobby.create_invitation_from_args(user, options)
                self._print_lines(f"{view.status_text} Type qr to show it as a QR code.", view.sentence)
            case ["invitations"]:
                self._print_lines(*[view.sentence for view in lobby.list_sent_invitations(user)] or ["No invitations."])
            case ["qr"]:
                self._print_lines(command_output.format_qr_text(self._get_latest_sent_invitation().url))
            case ["uninvite"]:
                lobby.cancel_invitation(user, self._get_latest_sent_invitation().code)
                self._print_lines("Your latest invitation is taken back.")
            case _:
                return False
        return True

    def _get_latest_sent_invitation(self) -> lobby.InvitationView:
        if not (sent_invitations := lobby.list_sent_invitations(self._user)):
            raise LoaError("you have no invitation open; type invite")
        return sent_invitations[-1]

    def _dispatch_ssh_key_command(self, args: list[str]) -> bool:
        user = self._user
        match args:
            case ["keys"]:
                self._listed_devices = profile.list_devices(user)
                for number, device in enumerate(self._listed_devices, 1):
                    self._print_lines(f"Key {number}: {device.summary}, {device.identifier}.")
            case ["link"]:
                self._print_lines(" ".join(profile.issue_link_code(user)))
            case ["link", *code]:
                profile.link_ssh_key(user, " ".join(code))
                self._print_lines("This key is linked.")
                raise QuitInterrupt
            case ["unlink", key_number]:
                devices = self._listed_devices or profile.list_devices(user)
                if not 1 <= parse_integer(key_number) <= len(devices):
                    raise LoaError(f"you have no key {key_number}; type keys")
                profile.remove_device(user, devices[parse_integer(key_number) - 1].fingerprint)
                self._print_lines(f"Key {key_number} is removed.")
            case _:
                return False
        return True
