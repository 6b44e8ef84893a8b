"""Handlers for the admin commands `loa club` and `loa club tournament`.

Each public function returns the command's exit status.
"""

import json
from argparse import Namespace
from collections.abc import Callable
from typing import Literal

from loa_tui import command_output
from loa_tui.club import admin, membership
from loa_tui.club.admin import get_result_override_tags, open_club_admin
from loa_tui.command_output import print_lines, print_tournaments
from loa_tui.records import resolve_output_format
from loa_tui.rules import VARIANTS, LoaError, Termination
from loa_tui.rules.game import GameConfig
from loa_tui.rules.tournament import PairingResult, PairingSystem, TournamentConfig
from loa_tui.storage.club_models import ClubGame
from loa_tui.storage.member_models import Device, Member
from loa_tui.storage.models import BROWSER_PREFIX
from loa_tui.text import join_words, pluralize
from loa_tui.tournament import formatting
from loa_tui.tournament.player_api import DEFAULT_TIME_CONTROL
lazy from loa_tui.server.access_control import KeyEntry, list_numbered_key_lines, parse_key_entry, read_key_file

_FINGERPRINT_PREFIX = "SHA256:"
_SHORT_FINGERPRINT_LENGTH = 15


def print_club_status(as_json: bool) -> int:
    with open_club_admin(read_only=True) as club_admin:
        connected_count, member_count, game_count = (
            len(club_admin.list_online_players()),
            len(club_admin.list_members()),
            len(club_admin.list_unfinished_games()),
        )
        is_paused, save_error, unverified_key_count = (
            club_admin.is_paused,
            club_admin.describe_write_outage(),
            len(club_admin.list_unverified_key_warnings()),
        )
    if as_json:
        fields = {
            "running": club_admin.is_server_running,
            "members": member_count,
            "connected": connected_count,
            "games": game_count,
        }
        return _print_success_message(
            json.dumps(
                fields | {"paused": is_paused, "trouble": save_error or None, "keys_to_look_over": unverified_key_count}
            )
        )
    state = "The server is running" if club_admin.is_server_running else "No server is running"
    lines = [
        f"{state}. {pluralize(member_count, 'member')}, {connected_count} connected, "
        f"{pluralize(game_count, 'open game')} between people.",
        save_error,
        "The club is paused, until `loa club resume`." if is_paused else "",
        f"`loa club members` has {pluralize(unverified_key_count, 'key')} to look over."
        if unverified_key_count
        else "",
    ]
    command_output.print_lines(filter(None, lines))
    return 0


def print_connected_players(as_json: bool) -> int:
    with open_club_admin(read_only=True) as club_admin:
        command_output.print_connected_players(club_admin.list_online_players(), as_json)
    return 0


def print_members(as_json: bool) -> int:
    with open_club_admin(read_only=True) as club_admin:
        member_devices, key_warnings = (
            [(member, club_admin.list_devices(member)) for member in club_admin.list_members()],
            club_admin.list_unverified_key_warnings(),
        )
    if as_json:
        command_output.print_json(_serialize_member(member, devices) for member, devices in member_devices)
        return 0
    lines = [f"{'Member':<16}  {'Last here':<10}  Keys"] if member_devices else ["There are no members yet."]
    for member, devices in member_devices:
        first_line, *other_lines = (
            map(_format_device_summary, devices) if devices else ["none; `loa club link` gives a code for one"]
        )
        lines += [
            f"{member.name:<16}  {membership.format_last_seen_date(member):<10}  {first_line}",
            *(f"{'':30}{line}" for line in other_lines),
        ]
    command_output.print_lines([*lines, *key_warnings])
    return 0


def _serialize_member(member: Member, devices: list[Device]) -> dict[str, object]:
    return {
        "name": member.name,
        "here": member.is_connected,
        "last_seen": round(member.last_seen) or None,
        "keys": [device.fingerprint for device in devices if device.kind == "key"],
        "devices": [
            {"fingerprint": device.fingerprint, "kind": device.kind, "label": device.label or None}
            | {
                "grounds": _classify_device_authorization(device),
                "stands_on": _find_authorizing_key_fingerprint(device),
                "look_over": device.is_unconfirmed,
            }
            for device in devices
        ],
    }


def _classify_device_authorization(device: Device) -> str:
    if device.listed_key:
        return "list"
    if device.admitted:
        return "host"
    return "linked" if device.linked_by else "first"


def _find_authorizing_key_fingerprint(device: Device) -> str | None:
    """Return the fingerprint of the other key that authorized `device`, or None if no other key did.

    This is `device.linked_by`, the key whose link code added `device`. If that is None, it is `device.listed_key`, the
    key in the authorized-keys file from which `device` inherits its access.
    """
    return device.linked_by or (None if device.listed_key == device.fingerprint else device.listed_key)


def _format_device_summary(device: Device) -> str:
    source_labels = {"list": "on the list", "host": "let in by you", "linked": "linked", "first": "came first"}
    parent_suffix = (
        f" by {parent_fingerprint[:_SHORT_FINGERPRINT_LENGTH]}..."
        if (parent_fingerprint := _find_authorizing_key_fingerprint(device))
        else ""
    )
    return (
        f"{device.label or device.fingerprint}  {source_labels[_classify_device_authorization(device)]}{parent_suffix}"
    )


def print_games(include_finished: bool, as_json: bool) -> int:
    if include_finished:
        return _print_finished_and_unfinished_games(as_json)
    with open_club_admin(read_only=True) as club_admin:
        live_games = club_admin.list_unfinished_games()
    if as_json:
        command_output.print_json(
            {"id": game.id, "game": game.variant_key, "black": game.black_name, "white": game.white_name}
            | {"clock": game.clock or None, "plies": game.ply_count}
            for game in live_games
        )
    else:
        lines = [
            f"{game.id:>5}  {game.black_name} v {game.white_name}, "
            f"{VARIANTS[game.variant_key].title} {game.clock}".rstrip()
            for game in live_games
        ]
        command_output.print_lines(lines or ["No game between people is open."])
    return 0


def _print_finished_and_unfinished_games(as_json: bool) -> int:
    with open_club_admin(read_only=True) as club_admin:
        games = club_admin.list_game_summaries()
    if as_json:
        command_output.print_json(game._asdict() for game in games)
    else:
        command_output.print_lines(
            map(_format_game_summary, games) if games else ["No game has been played between people."]
        )
    return 0


def _format_game_summary(game: ClubGame) -> str:
    config_text = f"{VARIANTS[game.game].title} {game.clock or ''}".rstrip()
    result = {"black": f"{game.black} won", "white": f"{game.white} won", "draw": "drawn"}.get(game.result or "")
    state = f"{result} ({game.reason})" if result else "unfinished"
    unrated_label = "unrated" if game.reason == Termination.FORFEIT else "casual"
    rating_label = "void" if game.void else "rated" if game.rated else unrated_label
    return f"{game.id:>5}  {game.black} v {game.white}, {config_text}, {rating_label}: {state}"


def export_games(format_name: str, tournament_id: int | None = None, omit_passes: bool = False) -> int:
    with open_club_admin(read_only=True) as club_admin:
        return command_output.print_stored_games(
            club_admin.iter_stored_games(tournament_id),
            resolve_output_format(format_name, omit_passes),
            get_result_override_tags(club_admin),
        )


def print_standings(month: str | Literal[False], as_json: bool) -> int:
    with open_club_admin(read_only=True) as club_admin:
        standings = club_admin.get_standings(month or None)
    command_output.print_standings(standings, as_json)
    return 0


def void_game(game_id: int) -> int:
    with open_club_admin() as club_admin:
        club_admin.void_game(game_id)
    return _print_success_message(
        f"Game {game_id} is void. Ratings and standings are as they would have been without it."
    )


def pause_club() -> int:
    with open_club_admin() as club_admin:
        club_admin.pause_club()
    return _print_success_message("Every clock and tournament is stopped, until `loa club resume`.")


def resume_club() -> int:
    with open_club_admin() as club_admin:
        club_admin.resume_club()
    return _print_success_message("The clocks run again.")


def add_member_with_key(name: str, key_file: str) -> int:
    is_browser, by_fingerprint = key_file.startswith(BROWSER_PREFIX), key_file.startswith(_FINGERPRINT_PREFIX)
    fingerprints = [key_file] if is_browser or by_fingerprint else _read_key_file_fingerprints(key_file)
    with open_club_admin() as club_admin:
        if by_fingerprint and not club_admin.is_known_device(key_file):
            raise LoaError(f"no key here has the fingerprint {key_file}; for a new key, give its .pub file")
        club_admin.add_member_with_devices(
            name, [club_admin.get_browser_fingerprint(key_file)] if is_browser else fingerprints
        )
    return _print_success_message(f"{name} can connect with {' or '.join(fingerprints)}.")


def _read_key_file_fingerprints(key_file: str) -> list[str]:
    if "PRIVATE KEY" in (text := read_key_file(key_file)):
        raise LoaError(f"{key_file} is a private key, which its owner should keep; give the .pub file")
    fingerprints = []
    for line_number, line in list_numbered_key_lines(text):
        try:
            entry = parse_key_entry(line)
            if entry != KeyEntry(entry.key):
                raise LoaError("a key with limits belongs in the file for --authorized-keys")
        except LoaError as error:
            raise LoaError(f"{key_file}, line {line_number}: {error}") from None
        fingerprints.append(entry.key.get_fingerprint())
    if not fingerprints:
        raise LoaError(f"there is no public key in {key_file}")
    return fingerprints


def remove_member(name: str) -> int:
    with open_club_admin() as club_admin:
        ended_game_count = club_admin.remove_member(name)
    return _print_success_message(f"{name} is removed, which ended {pluralize(ended_game_count, 'game')}.")


def revoke_device(device: str) -> int:
    with open_club_admin() as club_admin:
        member, (_, *linked_devices) = club_admin.revoke_device(device)
    linked_suffix = (
        f" So is what it linked: {join_words(linked.label or linked.fingerprint for linked in linked_devices)}."
        if linked_devices
        else ""
    )
    return _print_success_message(f"{member.name if member else 'Nobody'}'s {device} is revoked.{linked_suffix}")


def rename_member(old_name: str, new_name: str) -> int:
    with open_club_admin() as club_admin:
        club_admin.rename_member(old_name, new_name)
    return _print_success_message(f"{old_name} is now {new_name}.")


def kick_player(name: str) -> int:
    with open_club_admin() as club_admin:
        club_admin.kick_player(name)
    return _print_success_message(f"{name} is disconnected, and may come back.")


def add_member_and_print_link_code(name: str) -> int:
    with open_club_admin() as club_admin:
        return _print_success_message(club_admin.add_member_with_link_code(name))


def issue_link_code(name: str) -> int:
    with open_club_admin() as club_admin:
        return _print_success_message(club_admin.issue_link_code(name))


def broadcast_message(text: str) -> int:
    with open_club_admin() as club_admin:
        club_admin.post_announcement(text)
        return _print_success_message(f"Told {pluralize(len(club_admin.list_online_players()), 'player')}.")


def _print_success_message(line: str) -> int:
    command_output.print_lines([line])
    return 0


CLUB_COMMANDS: dict[str, Callable[..., int]] = {
    "status": print_club_status,
    "who": print_connected_players,
    "members": print_members,
    "games": print_games,
    "standings": print_standings,
    "export": export_games,
    "void": void_game,
    "add": add_member_with_key,
    "admit": add_member_and_print_link_code,
    "remove": remove_member,
    "revoke": revoke_device,
    "rename": rename_member,
    "kick": kick_player,
    "link": issue_link_code,
    "say": broadcast_message,
    "pause": pause_club,
    "resume": resume_club,
}

_SYSTEM_BY_LENGTH_OPTION = {
    "rounds": PairingSystem.SWISS,
    "twice": PairingSystem.ROUND_ROBIN,
    "minutes": PairingSystem.ARENA,
}
_RESULTS_WITHOUT_WINNER = {
    PairingResult.DRAW: "a draw",
    PairingResult.NEITHER: "a loss for both",
    PairingResult.VOID: "void",
}


def _create_tournament(args: Namespace) -> None:
    system = PairingSystem(args.system)
    length_options = {
        flag: value
        for flag in _SYSTEM_BY_LENGTH_OPTION
        if (value := getattr(args, flag)) is not None and value is not False
    }
    for flag in length_options:
        if _SYSTEM_BY_LENGTH_OPTION[flag] is not system:
            raise LoaError(f"--{flag} is for --system {_SYSTEM_BY_LENGTH_OPTION[flag]}")
    length_options["is_double_round_robin"] = length_options.pop("twice", False)
    game_config = GameConfig(VARIANTS[args.game], args.clock or DEFAULT_TIME_CONTROL, args.casual)
    config = TournamentConfig(
        args.name, system, game_config, break_seconds=args.break_seconds, starts_at=args.starts, **length_options
    )
    tournament_id, link = admin.create_tournament(config)
    location_text = f"At {link} and in the Club" if link else "In the Club"
    start_text = f", on {formatting.format_date_and_time(config.starts_at)}" if config.starts_at else ""
    # A round robin of n players lasts n rounds if n is odd, and n - 1 if n is even.
    min_player_count = (config.rounds or 0) // 2 * 2 + 1
    warning = f"With fewer than {min_player_count} players, some will meet twice. " if min_player_count > 1 else ""
    print_lines(
        [
            f"{formatting.format_tournament_config(config)}{start_text}. "
            f"{warning}{location_text}, players can join tournament {tournament_id}"
        ]
    )


def _print_tournament_report(args: Namespace) -> None:
    state, lines = admin.load_tournament_state_and_report(args.id)
    print_lines([json.dumps(formatting.build_tournament_detail_json(state))] if args.json else lines)


def _print_with_round_count_warning(line: str, tournament_id: int) -> None:
    warning = admin.find_excess_round_count_warning(tournament_id)
    print_lines([line, warning] if warning else [line])


def _start_tournament(args: Namespace) -> None:
    is_server_running = admin.start_tournament(args.id)
    condition = "" if is_server_running else ", and will be paired once a server runs"
    _print_with_round_count_warning(f"Tournament {args.id} has started{condition}.", args.id)


def _cancel_tournament(args: Namespace) -> None:
    admin.cancel_tournament(args.id)
    print_lines([f"Tournament {args.id} is cancelled."])


def _add_entrant(args: Namespace) -> None:
    admin.add_entrant(args.id, args.name)
    print_lines([f"{args.name} is in tournament {args.id}."])


def _withdraw_entrant(args: Namespace) -> None:
    admin.withdraw_entrant(args.id, args.name)
    _print_with_round_count_warning(f"{args.name} is out of tournament {args.id}.", args.id)


def _override_tournament_game_result(args: Namespace) -> None:
    state = admin.override_result(args.game, PairingResult(args.result))
    pairing = next(candidate for candidate in state.pairings if candidate.game == args.game)
    winner = pairing.black if args.result == PairingResult.BLACK else pairing.white
    result_text = _RESULTS_WITHOUT_WINNER.get(args.result, f"a win for {state.get_player_name(winner)}")
    players = formatting.format_pairing_player_names(state, pairing)
    summary = f"Game {args.game}, {players}, counts as {result_text}. No rating has changed."
    print_lines([summary, formatting.format_final_result(state)] if state.tournament.stage.is_over else [summary])


TOURNAMENT_COMMANDS: dict[str, Callable[[Namespace], None]] = {
    "new": _create_tournament,
    "list": lambda args: print_tournaments(admin.list_tournaments(), args.json),
    "show": _print_tournament_report,
    "start": _start_tournament,
    "cancel": _cancel_tournament,
    "add": _add_entrant,
    "withdraw": _withdraw_entrant,
    "result": _override_tournament_game_result,
}
