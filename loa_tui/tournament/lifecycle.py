"""Tournament state changes, shared by the admin and player APIs.

The caller must publish a change notification after each commit.
"""

import time
from contextlib import suppress

from loa_tui.rules import LoaError, Side
from loa_tui.rules.time_control import SECONDS_PER_DAY
from loa_tui.rules.tournament import (
    EntrantStatus,
    PairingResult,
    PairingSystem,
    Tournament,
    TournamentConfig,
    TournamentStatus,
)
from loa_tui.storage import CorruptGameError, Player, Store, StoredGame
from loa_tui.text import strip_control_chars
from loa_tui.tournament import state

MAX_NAME_LENGTH = 40
MAX_ROUND_COUNT = 50
"""Maximum number of rounds in a Swiss tournament."""
MIN_WARNING_SECONDS = 10.0
"""Minimum delay in seconds before a round starts, if an entrant is playing another timed game."""
MIN_ABSENCE_SECONDS = 30.0
"""Minimum seconds offline after which a login reactivates a tournament entry that was paused while the player was
online.
"""
NO_GUESTS_MESSAGE = "a guest can't come back, and so can't be in a tournament; connect with a key, or in a browser"
_MIN_ARENA_MINUTES, _MAX_ARENA_MINUTES = 0.05, 24 * 60
_MAX_START_DELAY_SECONDS = 366 * SECONDS_PER_DAY


def create_tournament(store: Store, config: TournamentConfig, creator_id: int | None = None) -> int:
    """Validate `config`, insert a tournament, and return its ID. `creator_id` is None for the admin.

    Raise `LoaError` if the name, time control, round count, duration or start time is invalid.
    """
    config = config._replace(name=" ".join(strip_control_chars(config.name).split()))
    if not 0 < len(config.name) <= MAX_NAME_LENGTH:
        raise LoaError(f"a tournament's name has 1 to {MAX_NAME_LENGTH} characters")
    if not config.game_config.time_control:
        raise LoaError("a tournament needs a clock")
    if config.is_correspondence and config.system is PairingSystem.ARENA:
        raise LoaError("an arena needs a clock in minutes, like 5+3")
    if config.rounds is not None and not 0 < config.rounds <= MAX_ROUND_COUNT:
        raise LoaError(f"a Swiss has 1 to {MAX_ROUND_COUNT} rounds")
    if not _MIN_ARENA_MINUTES <= config.minutes <= _MAX_ARENA_MINUTES:
        raise LoaError(f"an arena lasts from {_MIN_ARENA_MINUTES} to {_MAX_ARENA_MINUTES} minutes")
    if config.starts_at is not None and not time.time() - 1 < config.starts_at < time.time() + _MAX_START_DELAY_SECONDS:
        raise LoaError("a tournament starts at some time in the coming year, and that time is not")
    return store.tournaments.add_tournament(config, creator_id)


def _get_unfinished_tournament(store: Store, tournament_id: int) -> Tournament:
    if (tournament := store.tournaments.get_by_id(tournament_id)).stage.is_over:
        raise LoaError(f"{tournament.plan.name} is {tournament.stage}")
    return tournament


def start_tournament(store: Store, tournament_id: int) -> None:
    """Start the tournament `tournament_id` now, regardless of its scheduled start time.

    The server pairs the first round later. Raise `LoaError` if the tournament has already started, or if it is not an
    arena and has fewer than two entrants.
    """
    with store.database.begin_transaction():
        if (tournament := _get_unfinished_tournament(store, tournament_id)).stage is TournamentStatus.RUNNING:
            raise LoaError(f"{tournament.plan.name} has started already")
        if tournament.plan.system is PairingSystem.ARENA:
            mark_arena_as_running(store, tournament)
        elif len(store.tournaments.list_entrants(tournament_id)) < len(Side):
            raise LoaError(f"{tournament.plan.name} needs two players before it can start")
        else:
            schedule_round(store, tournament, 0)


def mark_arena_as_running(store: Store, tournament: Tournament) -> None:
    """Mark the arena `tournament` as running, and set its end time."""
    end_time = store.server_clock.get_time() + 60 * tournament.plan.minutes
    store.tournaments.save_tournament_progress(
        tournament._replace(stage=TournamentStatus.RUNNING, round=1, due=end_time)
    )


def schedule_round(store: Store, tournament: Tournament, delay_seconds: float) -> None:
    """Schedule the next round of `tournament` to start in `delay_seconds`.

    The delay is raised to at least `MIN_WARNING_SECONDS` if the tournament is real-time and an active entrant is still
    playing a real-time game.
    """
    active_player_ids = {
        entrant.player_id
        for entrant in store.tournaments.list_entrants(tournament.id)
        if entrant.attendance is EntrantStatus.IN
    }
    if (
        not tournament.plan.is_correspondence
        and active_player_ids & store.tournaments.get_ids_of_players_in_real_time_games()
    ):
        delay_seconds = max(delay_seconds, MIN_WARNING_SECONDS)
    store.tournaments.save_tournament_progress(
        tournament._replace(stage=TournamentStatus.RUNNING, due=store.server_clock.get_time() + delay_seconds)
    )


def cancel_tournament(store: Store, tournament_id: int) -> None:
    """End the tournament `tournament_id` without a winner. Started games continue, and unstarted games are voided."""
    with store.database.begin_transaction():
        tournament = _get_unfinished_tournament(store, tournament_id)
        for stored_game in _list_unstarted_games(store, tournament_id):
            store.games.void_game(stored_game.id)
        store.tournaments.save_tournament_progress(tournament._replace(stage=TournamentStatus.CANCELLED, due=None))


def _list_unstarted_games(store: Store, tournament_id: int) -> list[StoredGame]:
    games = []
    for game_id in store.pairings.list_game_ids_without_result(tournament_id):
        with suppress(CorruptGameError):
            games.append(store.games.find_by_id(game_id))
    return [
        stored_game
        for stored_game in games
        if stored_game and not (stored_game.is_over or stored_game.game.both_players_have_moved)
    ]


def add_entrant(store: Store, tournament_id: int, player: Player) -> None:
    """Add `player` to the tournament `tournament_id`, or reactivate them after a withdrawal or a pause.

    Raise `LoaError` if `player` is a guest or already active, or if the tournament is full or closed to entries.
    """
    if player.is_guest:
        raise LoaError(NO_GUESTS_MESSAGE)
    with store.database.begin_transaction():
        tournament, entrants = (
            _get_unfinished_tournament(store, tournament_id),
            store.tournaments.list_entrants(tournament_id),
        )
        config, existing_entrant = (
            tournament.plan,
            next((entrant for entrant in entrants if entrant.player_id == player.id), None),
        )
        if existing_entrant and existing_entrant.attendance is EntrantStatus.IN:
            raise LoaError(f"{player.name} is in {config.name} already")
        if denial_reason := state.load_tournament_state(store, tournament_id).get_join_denial_reason(player.id):
            raise LoaError(denial_reason)
        store.tournaments.add_entrant(
            tournament_id, player.id, store.standings.get_rating(player.id, config.game_config.variant.key)
        )


def withdraw_entrant(store: Store, tournament_id: int, player: Player) -> int:
    """Withdraw `player` from the tournament `tournament_id`, and forfeit their games in which a side has not yet moved.

    Return the number of forfeited games.
    """
    with store.database.begin_transaction():
        tournament = _get_unfinished_tournament(store, tournament_id)
        if tournament_id not in (
            joined.id for joined in store.tournaments.get_entrant_status_by_open_tournament(player.id)
        ):
            raise LoaError(f"{player.name} is not in {tournament.plan.name}")
        store.tournaments.withdraw_entrant(tournament, player.id)
        open_game_count = len(store.pairings.list_game_ids_without_result(tournament_id))
        store.games.forfeit_unstarted_games(player.id, tournament_id)
        return open_game_count - len(store.pairings.list_game_ids_without_result(tournament_id))


def reactivate_paused_entries_on_login(store: Store, player_id: int) -> None:
    """Reactivate the player `player_id` in the tournaments in which they were paused for missing games.

    Call this function at login, before the new connection is stored. The player is reactivated only if they have been
    offline for at least `MIN_ABSENCE_SECONDS`, or were paused while offline. This prevents a page reload or a second
    connection from reactivating the player.
    """
    if (offline_seconds := store.lobby.get_offline_seconds(player_id)) is not None:
        paused_after = None if offline_seconds >= MIN_ABSENCE_SECONDS else time.time() - offline_seconds
        store.tournaments.resume_paused_entries(player_id, paused_after)


def override_result(store: Store, game_id: int, result: PairingResult) -> int:
    """Make `result` the tournament result of the game `game_id`, and return the tournament's ID.

    An unfinished game is voided. A finished game keeps its stored outcome, and only the standings use `result`.
    """
    with store.database.begin_transaction():
        if any(
            live_game.id == game_id and live_game.tournament_id for live_game in store.lobby.list_all_active_games()
        ):
            store.games.void_game(game_id)
        return store.pairings.override_result(game_id, result)
