"""Anti-cheating checks, which block engine analysis of unfinished games.

A player may not analyze the positions of their own unfinished ranked daily challenge game, or of their own unfinished
game against another user. The restriction also applies if the positions are imported or typed.

No user may analyze a position within one move of the current position of an unfinished rated game between two users.
"""

import os
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from datetime import date
from functools import cached_property, partial

from loa_tui.rules import Game, History, LoaError, Position, daily
from loa_tui.rules.symmetry import PiecePlacement, compute_symmetric_placements, get_piece_placement
from loa_tui.session.retry_queue import WriteRetryQueue
from loa_tui.storage import AccessMode, Store, StoredGame, StoreError, get_data_directory
from loa_tui.storage.files import STORE_FILE_NAME
from loa_tui.storage.players import LOCAL_PLAYER_KEY
lazy from loa_tui.engine.book import list_book_moves

ANALYSABLE_OPENING_PLY_COUNT = 4
"""The number of opening plies of a ranked daily challenge or live game whose positions its players may always analyze.
"""
LOOKAHEAD_PLIES = 4
"""The number of plies after the current position of a ranked daily challenge or live game that its players may not
analyze.
"""
MAX_CHECKED_GAME_COUNT = 100
"""The maximum number of the player's unfinished games against the computer that each analysis is compared with."""


class FairPlay:
    """The checks that block engine assistance for the player `player_id` in unfinished ranked, rated or live games.

    `store` contains the player's games. `list_unsaved_games` returns the games that have pending writes in
    `retry_queue`. `can_rank` is whether the player may start a ranked attempt at the daily challenge.
    `is_store_unreadable` is true if the on-disk store could not be opened, in which case an unfinished ranked attempt
    may exist. `server_store` contains every user's games, and differs from `store` only if `store` is in memory.
    """

    def __init__(
        self,
        store: Store,
        player_id: int,
        retry_queue: WriteRetryQueue,
        list_unsaved_games: Callable[[], list[StoredGame]],
        *,
        can_rank: bool,
        is_store_unreadable: bool,
        server_store: Store,
    ) -> None:
        self._store = store
        self._server_store = server_store
        self._player_id = player_id
        self._retry_queue = retry_queue
        self._list_unsaved_games = list_unsaved_games
        self._can_rank = can_rank
        self._is_store_unreadable = is_store_unreadable
        self._cached_blocked_games: list[StoredGame] = []
        self._unrestricted_daily_dates: set[date] = set()

    def is_daily_date_restricted(self, day: date | None) -> bool:
        """Return whether the player is forbidden to practise, review or import the daily challenge game for the date
        `day`.

        The result is true while the player's ranked attempt for `day` is unfinished or can still be started. It is also
        true if the state of that attempt is unknown because the database is unreadable.
        """
        if not day or day in self._unrestricted_daily_dates or not daily.is_day_open_for_ranking(day):
            return False
        if self._is_store_unreadable:
            return True
        try:
            attempt = self._store.games.find_ranked_attempt(self._player_id, day)
        except StoreError:
            return True
        is_restricted = not attempt.game.outcome if attempt else day >= daily.get_today() and self._can_rank
        if not is_restricted:
            self._unrestricted_daily_dates.add(day)
        return is_restricted

    def list_restricted_daily_dates(self) -> list[date]:
        """Return the dates of the daily challenges that the player may not practise, review or import.

        The restriction on a date ends when the player's ranked attempt for that date ends.
        """
        return list(filter(self.is_daily_date_restricted, daily.list_days_open_for_ranking()))

    def is_daily_open_for_ranking(self, day: date) -> bool:
        """Return whether any user may still start or finish a ranked attempt at the daily challenge for `day`."""
        if day >= daily.get_today():
            return True
        try:
            return daily.is_day_open_for_ranking(day) and self._server_store.results.has_unfinished_ranked_attempts(day)
        except StoreError:
            return True

    def is_any_position_blocked_from_analysis(self, *positions: Position) -> bool:
        """Return whether any of `positions` is within one move of the current position of a rated game between two
        users.

        Only unfinished games are checked. A match is ignored if either position is in the opening book.
        """
        index = self._server_store.rated_positions.get_position_index()
        return any(
            not (list_book_moves(current_position) or list_book_moves(position))
            for position in positions
            for current_position in index.iter_positions_within_one_move(position)
        )

    def check_positions_not_blocked_from_analysis(self, *positions: Position) -> None:
        """Raise `LoaError` if any of `positions` is within one move of an unfinished rated live game's current
        position.
        """
        if self.is_any_position_blocked_from_analysis(*positions):
            raise LoaError("a position from an open rated game is not analysed; try again once that game has moved on")

    def describe_game_that_blocks_analysis(self, history: History) -> str:
        """Describe the unfinished game that blocks analysis of the last position of `history`, or return "" if none
        does.

        The blocking game is one of the player's ranked daily challenge games or live games, and the description is a
        phrase such as "your game against Bob".
        """
        return self._describe_blocked_game_matching_positions(
            [history.position], history.positions[-1 - LOOKAHEAD_PLIES :]
        )

    def check_analysis_allowed(self, history: History) -> None:
        """Raise `LoaError` if analyzing the last position of `history` could help in a ranked, rated or live game.

        If the analysis is allowed, find the player's unfinished games against the computer that are currently at that
        position, and set their `assisted` flag.
        """
        _raise_if_game_blocks_analysis(self.describe_game_that_blocks_analysis(history))
        self.check_positions_not_blocked_from_analysis(history.position)
        placements = compute_symmetric_placements(history.position)
        self._mark_analyzed_games_as_assisted(
            lambda open_game: _has_position_in_placement_set(_list_positions_after_opening(open_game)[-1:], placements)
        )

    def check_review_allowed(self, game: Game) -> None:
        """Raise `LoaError` if an engine review of `game` could be used to cheat in an unfinished game.

        If the review is allowed but would analyze one of the player's unfinished games against the computer, set that
        game's `assisted` flag to record that engine help was used.
        """
        if self._matches_unfinished_rated_game_of_others(game):
            raise LoaError("that game is rated and still being played, so it is not analysed until it is over")
        positions = game.history.positions
        _raise_if_game_blocks_analysis(self._describe_blocked_game_matching_positions(positions, positions))
        self.check_positions_not_blocked_from_analysis(*positions)
        all_placements, final_placements = (
            _collect_symmetric_piece_placements(positions),
            compute_symmetric_placements(game.history.position),
        )

        def matches_reviewed_game(open_game: Game) -> bool:
            if open_game.history == game.history and not game.outcome:
                return bool(game.history.moves) or open_game.seed == game.seed
            identifying_positions = _list_positions_after_opening(open_game)
            return _has_position_in_placement_set(
                identifying_positions[-1:], all_placements
            ) or _has_position_in_placement_set(identifying_positions, final_placements)

        self._mark_analyzed_games_as_assisted(matches_reviewed_game)

    def _matches_unfinished_rated_game_of_others(self, game: Game) -> bool:
        """Return whether `game` has the player names and moves of an unfinished rated game between two other users."""
        player_ids = {game_player.player for game_player in game.players}
        if game.outcome or self._player_id in player_ids or not all(game.names):
            return False
        try:
            rated_games = self._store.games.list_unfinished_rated_games(*game.names)
        except StoreError:
            return StoredGame(game).is_live and not game.casual
        other_games = (
            stored_game.game
            for stored_game in rated_games
            if all(game_player.player != self._player_id for game_player in stored_game.game.players)
        )
        return any(_is_one_history_prefix_of_other(game.history, other.history) for other in other_games)

    def _list_games_blocked_from_analysis(self) -> list[StoredGame]:
        """Return the player's unfinished ranked daily challenge games and unfinished games against other users.

        A game counts as unfinished until its result is committed to the database. If the database cannot be read, use
        the cached result of the last successful query.
        """
        with suppress(StoreError):
            self._cached_blocked_games = self._store.games.list_games_blocked_from_analysis(self._player_id)
        games_by_id = {stored_game.id: stored_game for stored_game in self._cached_blocked_games}
        for stored_game in self._list_unsaved_games():
            if (
                stored_game.id in games_by_id
                or stored_game.is_open_ranked_attempt
                or (stored_game.is_live and not stored_game.is_over)
            ):
                games_by_id[stored_game.id] = stored_game
        return list(games_by_id.values())

    def _describe_blocked_game_matching_positions(
        self, analyzed_positions: Iterable[Position], preceding_positions: Iterable[Position]
    ) -> str:
        if not (blocked_games := self._list_games_blocked_from_analysis()):
            return ""
        analyzed_placements, preceding_placements = (
            _collect_symmetric_piece_placements(analyzed_positions),
            _collect_symmetric_piece_placements(preceding_positions),
        )
        for stored_game in blocked_games:
            if not (identifying_positions := _list_positions_after_opening(stored_game.game)):
                continue
            current_position = identifying_positions[-1]
            # Analyzing the position after a candidate move also counts as analyzing the game.
            child_positions = map(current_position.play_unchecked, current_position.legal_moves())
            if _has_position_in_placement_set(
                [*identifying_positions, *child_positions], analyzed_placements
            ) or _has_position_in_placement_set([current_position], preceding_placements):
                return _describe_game_from_player_perspective(stored_game, self._player_id)
        return ""

    def _mark_analyzed_games_as_assisted(self, is_analyzed: Callable[[Game], bool]) -> None:
        games = self._store.games
        with suppress(StoreError):
            unsaved_by_id = {stored_game.id: stored_game for stored_game in self._list_unsaved_games()}
            for stored_game in games.list_unfinished_unassisted_games(self._player_id, MAX_CHECKED_GAME_COUNT):
                if is_analyzed(stored_game.game) or (
                    stored_game.id in unsaved_by_id and is_analyzed(unsaved_by_id[stored_game.id].game)
                ):
                    subject = f"the mark of help on game {stored_game.id}"
                    self._retry_queue.write_with_retry(subject, partial(games.mark_game_assisted, stored_game.id))


class OpenRankedAttemptDays:
    """A container of the dates on which the local player has an unfinished ranked daily challenge game.

    The database is read lazily, at the first `in` test that needs it.
    """

    @cached_property
    def _open_attempt_days(self) -> list[date]:
        if not os.path.lexists(get_data_directory() / STORE_FILE_NAME):
            return []
        try:
            with closing(Store(get_data_directory(), access=AccessMode.READ)) as store:
                local_player = store.players.find_by_key(LOCAL_PLAYER_KEY)
                blocked_games = store.games.list_games_blocked_from_analysis(local_player.id) if local_player else []
        except StoreError:
            return list(daily.list_days_open_for_ranking())
        return [stored_game.game.daily for stored_game in blocked_games if stored_game.game.daily]

    def __contains__(self, day: object) -> bool:
        return day in daily.list_days_open_for_ranking() and day in self._open_attempt_days


def _raise_if_game_blocks_analysis(game_description: str) -> None:
    if game_description:
        raise LoaError(f"finish {game_description} first: until then its positions are not analysed")


def _is_one_history_prefix_of_other(first: History, second: History) -> bool:
    common_length = min(len(first.moves), len(second.moves))
    return first.get_prefix(common_length) == second.get_prefix(common_length)


def _list_positions_after_opening(game: Game) -> tuple[Position, ...]:
    """Return the positions of `game` after its first `ANALYSABLE_OPENING_PLY_COUNT` plies."""
    return game.history.positions[1 + ANALYSABLE_OPENING_PLY_COUNT :]


def _collect_symmetric_piece_placements(positions: Iterable[Position]) -> set[PiecePlacement]:
    return {image for position in positions for image in compute_symmetric_placements(position)}


def _has_position_in_placement_set(positions: Iterable[Position], placements: set[PiecePlacement]) -> bool:
    """Return whether `placements` contains `get_piece_placement(position)` for any position in `positions`."""
    return not placements.isdisjoint(map(get_piece_placement, positions))


def _describe_game_from_player_perspective(stored_game: StoredGame, player_id: int) -> str:
    if stored_game.ranked:
        return "your ranked Daily"
    [opponent] = (game_player.name for game_player in stored_game.game.players if game_player.player != player_id)
    return f"your game against {opponent}"
