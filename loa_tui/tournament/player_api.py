"""Tournament operations for players."""

import time
from collections.abc import Callable
from typing import Any

from loa_tui.rules import LoaError
from loa_tui.rules.game import GameConfig
from loa_tui.rules.time_control import TimeControl
from loa_tui.rules.tournament import EntrantStatus, PairingSystem, Tournament, TournamentConfig, TournamentStatus
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.session.user_session import UserSession
from loa_tui.storage import Store
from loa_tui.text import pluralize
from loa_tui.tournament import formatting, lifecycle, state
from loa_tui.tournament.state import TournamentState, TournamentTiming

DEFAULT_TIME_CONTROL = TimeControl(5, 3)
MAX_MEMBER_TOURNAMENTS = 20
"""Maximum total number of unfinished tournaments that were created by members, as opposed to the admin."""
MAX_LISTED_FINISHED = 10


def load_tournament_state(user: UserSession, tournament_id: int) -> TournamentState:
    """Return the current state of the tournament `tournament_id`. Raise `LoaError` if it does not exist."""
    return state.load_tournament_state(user.store, tournament_id)


def get_tournament_timing(user: UserSession, tournament_state: TournamentState) -> TournamentTiming:
    """Return the current countdown and pause status of `tournament_state`."""
    return state.get_tournament_timing(user.store, tournament_state.tournament)


def format_status_for_player(user: UserSession, tournament_id: int) -> str:
    """Return the status of the tournament `tournament_id`, followed by the standing of `user` in it."""
    tournament_state = load_tournament_state(user, tournament_id)
    status = formatting.build_status_message(tournament_state, get_tournament_timing(user, tournament_state))
    return f"{status} {formatting.format_player_status(tournament_state, user.player.id)}".rstrip()


def list_tournaments(user: UserSession, max_finished_count: int = MAX_LISTED_FINISHED) -> list[TournamentState]:
    """Return the states of all unfinished tournaments, followed by those of the `max_finished_count` newest ended
    tournaments.
    """
    return [
        load_tournament_state(user, tournament.id)
        for tournament in (
            *list_open_tournaments(user),
            *user.store.tournaments.list_ended_tournaments(max_finished_count),
        )
    ]


def list_member_tournament_ranks(user: UserSession, member_id: int) -> list[tuple[Tournament, str]]:
    """Return the recently finished tournaments of `member_id`, each with the member's rank as text, such as "2nd of 8".

    Tournaments without a winner are omitted.
    """
    tournaments = user.store.tournaments.list_for_player(member_id, MAX_LISTED_FINISHED)
    states = (
        load_tournament_state(user, tournament.id)
        for tournament in tournaments
        if tournament.stage is TournamentStatus.FINISHED
    )
    return [
        (
            tournament_state.tournament,
            formatting.format_rank_out_of_total(tournament_state.rows_by_player_id[member_id], tournament_state),
        )
        for tournament_state in states
        if tournament_state.winners
    ]


def get_tournament_url(user: UserSession, tournament_id: int) -> str:
    """Return the URL of the tournament `tournament_id`, or "" if the web server is disabled."""
    return state.get_tournament_url(user.store, tournament_id)


def can_join_tournament(user: UserSession, tournament_state: TournamentState) -> bool:
    """Return whether `user` can join or rejoin the tournament in `tournament_state`."""
    return tournament_state.find_entrant_status(
        user.player.id
    ) is not EntrantStatus.IN and not tournament_state.get_join_denial_reason(user.player.id)


def can_withdraw_from_tournament(user: UserSession, tournament_state: TournamentState) -> bool:
    """Return whether `user` is an active or paused entrant of `tournament_state`, and the tournament has not ended."""
    return not tournament_state.tournament.stage.is_over and tournament_state.find_entrant_status(user.player.id) in (
        EntrantStatus.IN,
        EntrantStatus.PAUSED,
    )


def can_manage_tournament(user: UserSession, tournament_state: TournamentState) -> bool:
    """Return whether `user` can start or cancel the tournament: they created it, and it has not started."""
    return (
        tournament_state.tournament.maker == user.player.id
        and tournament_state.tournament.stage is TournamentStatus.WAITING
    )


def join_tournament(user: UserSession, tournament_id: int) -> None:
    """Add `user` to the tournament `tournament_id`, or reactivate their entry. Publish a lobby notification."""
    lifecycle.add_entrant(user.store, tournament_id, user.player)
    user.backend.publish_change(ChangeNotification(Topic.LOBBY))


def withdraw_from_tournament(user: UserSession, tournament_id: int) -> int:
    """Withdraw `user` from the tournament `tournament_id`, and publish a lobby change notification.

    Return the number of games that `user` forfeits by withdrawing.
    """
    forfeit_count = lifecycle.withdraw_entrant(user.store, tournament_id, user.player)
    user.backend.publish_change(ChangeNotification(Topic.LOBBY))
    return forfeit_count


def create_tournament(
    user: UserSession,
    system: PairingSystem,
    game_config: GameConfig,
    start_delay_minutes: float | None,
    **config_fields: Any,
) -> int:
    """Create a tournament with the pairing system `system` and with `user` as an entrant, and return the tournament's
    ID.

    `game_config` is the configuration of every game. The tournament starts after `start_delay_minutes`, or when its
    creator starts it if that is None. `config_fields` are passed to `TournamentConfig`. The tournament's name is
    generated from the user's name, so that the admin has no text to moderate. Raise `LoaError` if `user` is a guest, or
    if a limit on unfinished tournaments is reached.
    """
    start_time = None if start_delay_minutes is None else time.time() + 60 * start_delay_minutes
    game_config = game_config._replace(time_control=game_config.time_control or DEFAULT_TIME_CONTROL)
    config = TournamentConfig(
        f"{user.player.name}'s {system.display_name}", system, game_config, starts_at=start_time, **config_fields
    )
    with user.store.database.begin_transaction():
        creator_ids = [tournament.maker for tournament in list_open_tournaments(user) if tournament.maker]
        if creator_ids.count(user.player.id) >= (max_count := user.backend.max_open_tournaments):
            raise LoaError(f"you have {pluralize(max_count, 'tournament')} of your own open, which is the limit")
        if len(creator_ids) >= MAX_MEMBER_TOURNAMENTS:
            raise LoaError(
                f"members have {MAX_MEMBER_TOURNAMENTS} tournaments open, which is the limit; join one of those"
            )
        if user.player.is_guest:
            raise LoaError(lifecycle.NO_GUESTS_MESSAGE)
        lifecycle.add_entrant(
            user.store, tournament_id := lifecycle.create_tournament(user.store, config, user.player.id), user.player
        )
    user.backend.publish_change(ChangeNotification(Topic.LOBBY))
    return tournament_id


def start_tournament(user: UserSession, tournament_id: int) -> None:
    """Start the tournament `tournament_id`. Raise `LoaError` unless `user` created it and it has not started."""
    _run_creator_only_operation(user, tournament_id, lifecycle.start_tournament)


def cancel_tournament(user: UserSession, tournament_id: int) -> None:
    """Cancel the tournament `tournament_id`. Raise `LoaError` if `user` is not its creator, or if it has already
    started.
    """
    _run_creator_only_operation(user, tournament_id, lifecycle.cancel_tournament)


def _run_creator_only_operation(user: UserSession, tournament_id: int, operation: Callable[[Store, int], None]) -> None:
    with user.store.database.begin_transaction():
        if not can_manage_tournament(user, load_tournament_state(user, tournament_id)):
            raise LoaError("only its maker can start or cancel a tournament, and only while it is waiting")
        operation(user.store, tournament_id)
    user.backend.publish_change(ChangeNotification(Topic.LOBBY))


def list_open_tournaments(user: UserSession) -> list[Tournament]:
    """Return the tournaments in the database of `user` that have not started or are in progress, oldest first."""
    return user.store.tournaments.list_open_tournaments()
