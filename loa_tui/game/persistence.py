"""Persistence of games with optimistic concurrency, and with retries when the database fails.

Other processes may write the same game: another window of the user or, in a live game, the opponent and the server.
"""

import json
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import islice

from loa_tui.rules import Game, Outcome, Side, Termination
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.session.user_session import UserSession
from loa_tui.storage import CorruptGameError, RevisionConflictError, StoredGame, StoreError
from loa_tui.storage.game_rows import parse_game_row, to_game_row
from loa_tui.storage.games import GameRepository


def save_live_game(
    repository: GameRepository, stored_game: StoredGame, game: Game, draw_offer: Side | None, was_displayed: bool
) -> StoredGame:
    """Save `game` and `draw_offer` to the row of `stored_game`, a game between two users, and return the updated
    `StoredGame`.

    Concurrent updates that do not conflict are merged. Raise `RevisionConflictError` if the stored game was aborted,
    was voided or has different moves.

    Pass `was_displayed=True` when retrying a failed write of moves that the user has already seen. It is then not a
    conflict if another process has already saved those moves.
    """
    latest, requested = stored_game, replace(stored_game, game=game, draw_offer=draw_offer)
    merged = requested
    while True:
        try:
            return repository.save_game(latest, merged.game, merged.draw_offer)
        except RevisionConflictError:
            if not (reloaded := repository.find_by_id(stored_game.id)):
                raise RevisionConflictError("this game was aborted") from None
        latest = reloaded
        is_same_history = latest.game.history == stored_game.game.history or (
            was_displayed and latest.game.history == game.history
        )
        if latest.is_over or not is_same_history:
            if (was_displayed or game.declared_outcome) and is_continuation_of(latest.game, game):
                return latest
            raise RevisionConflictError(
                "the host has voided this game" if latest.void else "the game has gone on since; look again"
            )
        if (merged := _merge_concurrent_game_updates(stored_game, requested, latest)) == latest:
            return latest


def _merge_concurrent_game_updates(base: StoredGame, requested: StoredGame, latest: StoredGame) -> StoredGame:
    """Three-way merge: apply the changes from `base` to `requested` onto `latest`, which another process has saved.

    The draw offer, takeback request and clock times in `latest` are kept unless `requested` changes them. Return
    `requested` if it has a declared outcome, or different moves from `latest`.
    """
    if requested.game.declared_outcome or requested.game.history != latest.game.history:
        return requested
    game, draw_offer = latest.game, latest.draw_offer
    if requested.draw_offer is not None and requested.draw_offer is not base.draw_offer:
        if draw_offer is requested.draw_offer.opponent:
            # Concurrent draw offers from both sides are an agreed draw.
            return replace(
                latest, game=replace(game, declared_outcome=Outcome(None, Termination.AGREED)), draw_offer=None
            )
        draw_offer = requested.draw_offer
    elif requested.draw_offer is None and draw_offer is base.draw_offer:
        draw_offer = None
    requester, base_requester = requested.game.takeback_requester, base.game.takeback_requester
    if requester is not base_requester and (requester is not None or game.takeback_requester is base_requester):
        game = replace(game, takeback_requester=requester)
    return replace(latest, game=game, draw_offer=draw_offer)


def is_continuation_of(candidate: Game, game: Game) -> bool:
    """Return whether `candidate` already contains everything that saving `game` would write.

    If `game` has a declared outcome, such as a resignation, `candidate` must have the same moves and the same outcome.
    Otherwise `candidate` must start with the moves of `game`, and `candidate.assisted` must be true if `game.assisted`
    is true.
    """
    if game.declared_outcome:
        return (candidate.history, candidate.declared_outcome) == (game.history, game.declared_outcome)
    return candidate.history.get_prefix(len(game.history.moves)) == game.history and candidate.assisted >= game.assisted


def has_user_progress(game: Game) -> bool:
    """Return whether `game` has ended, or a human player has moved after the preset opening of `game.given_ply_count`
    plies.
    """
    plies = islice(game.history.iter_plies(), game.given_ply_count, None)
    return bool(game.outcome) or any(not game.players[position.turn].level for position, _ in plies)


def serialize_update(base: StoredGame, requested: StoredGame) -> str:
    """Serialize a game update as a JSON array of two database rows: `base` (before the update) and `requested` (after
    it).

    If a user's process fails to save the update, it sends this JSON to the server process, which retries the write.
    """
    return json.dumps(
        [to_game_row(version) | {"id": version.id, "void": version.void} for version in (base, requested)]
    )


def save_serialized_update(repository: GameRepository, update_json: str) -> StoredGame:
    """Save `update_json`, the output of `serialize_update` in a user's process, and return the stored game."""
    base, requested = map(parse_game_row, json.loads(update_json))
    return save_live_game(repository, base, requested.game, requested.draw_offer, was_displayed=True)


class PersistentGame:
    """A game that is kept in sync with the database.

    Each update is saved before it is applied in memory. If the save fails, the update is applied anyway, and the game
    is added to the user's retry queue.
    """

    def __init__(self, user: UserSession, stored_game: StoredGame, is_draft: bool = False) -> None:
        """Open `stored_game` for `user`.

        If `stored_game` has no ID, it is inserted into the database now or, if `is_draft` is true, after the user's
        first move.
        """
        self.user = user
        self.stored_game = stored_game
        """The current state, including any change that awaits a retry."""
        self.committed_game = stored_game
        """The last version that was saved: the base of the next compare-and-swap."""
        self.save_error = user.store_error
        """The error message if the current state could not be saved."""
        self.is_aborted = False
        """Whether the game was live, and has been deleted from the database."""
        self._is_draft = is_draft
        if not stored_game.id:
            self._commit_update(stored_game.game)

    @property
    def game(self) -> Game:
        return self.stored_game.game

    @property
    def is_over(self) -> bool:
        """Whether the game has an outcome, or was aborted or voided."""
        return bool(self.game.outcome or self.is_aborted or self.stored_game.void)

    @property
    def has_pending_write(self) -> bool:
        """Whether the game has unsaved changes in the user's retry queue."""
        return self in self.user.retry_queue.pending_games

    def delete_if_unplayed(self) -> None:
        """Delete the game from the database if the game has no moves and no outcome.

        Daily challenge games, games between two users and games from a custom position are kept. Store errors are
        ignored.
        """
        game = self.game
        was_played = len(game.history.moves) > game.given_ply_count or game.declared_outcome
        if game.has_standard_start and not (was_played or game.daily or self.stored_game.is_live):
            with suppress(StoreError):
                self._delete_game()

    def _delete_game(self) -> None:
        with self.user.retry_queue.disable_busy_timeout_if_failing():
            self.user.store.games.delete_game_if_unchanged(self.committed_game)
        self.user.retry_queue.remove_write(self)
        if self.user.latest_game is self:
            self.user.latest_game = None

    def sync_with_store(self) -> None:
        """Retry any pending write, and then load the changes that other processes have saved."""
        if self.has_pending_write:
            self._commit_update(self.game, self.stored_game.draw_offer)
        latest = None if self.has_pending_write else self.user.store.games.find_by_id(self.stored_game.id)
        if latest and latest.revision != self.stored_game.revision:
            self._apply_external_update(latest)
        elif not (latest or self.has_pending_write) and self.stored_game.is_live:
            self.is_aborted = True

    def discard_pending_changes(self) -> None:
        """Revert to `committed_game`, the last saved version, and remove the game from the retry queue."""
        self._reset_to_stored_game(self.committed_game)

    def enqueue_retry(self, error: StoreError) -> None:
        """Record `error` as the save error, and add the game to the user's retry queue."""
        self.save_error = self.user.format_store_error(error)
        self.user.retry_queue.enqueue_write(self, self._retry_write, error)

    def _commit_update(self, game: Game, draw_offer: Side | None = None) -> None:
        """Save `game` and `draw_offer` to the database, and make them the in-memory state.

        If the write fails, update the in-memory state anyway, and add the write to the user's retry queue.
        """
        user = self.user
        user.latest_game = self
        self._is_draft = self._is_draft and not (has_user_progress(game) or game.assisted)
        if self._is_draft:
            self._reset_to_stored_game(StoredGame(game))
            return
        if self.game.outcome and game != self.game:
            self._switch_to_new_stored_game(game)
        try:
            with user.retry_queue.disable_busy_timeout_if_failing():
                user.retry_queue.retry_writes(skipped_subject=self)
                self._write_update(game, draw_offer)
        except StoreError as error:
            has_changed = (game, draw_offer) != (self.game, self.stored_game.draw_offer)
            self.stored_game = replace(self.committed_game, game=game, draw_offer=draw_offer)
            self.enqueue_retry(error)
            if self.stored_game.is_live and has_changed:
                user.backend.forward_failed_write(serialize_update(self.committed_game, self.stored_game))

    def _switch_to_new_stored_game(self, game: Game) -> None:
        """Make `game` the current game, to be saved in a new database row.

        The row of the previous, finished game is not modified. A pending write of that game stays in the retry queue.
        """
        if self.has_pending_write and (error := self.user.retry_queue.error):
            copy(self).enqueue_retry(error)
            self.user.retry_queue.remove_write(self)
        self.stored_game = self.committed_game = StoredGame(game)

    def _retry_write(self) -> None:
        try:
            self._write_update(self.game, self.stored_game.draw_offer)
        except StoreError as error:
            self.save_error = self.user.format_store_error(error)
            raise

    def _write_update(self, game: Game, draw_offer: Side | None) -> None:
        store, was_displayed = self.user.store, self.has_pending_write
        if self.stored_game.id and (game, draw_offer) == (self.committed_game.game, self.committed_game.draw_offer):
            store.database.check_file_identity()
            self._reset_to_stored_game(self.committed_game)
            return
        try:
            result = save_game(store.games, self.committed_game, game, draw_offer, was_displayed)
        except RevisionConflictError:
            latest = store.games.find_by_id(self.stored_game.id)
            self.is_aborted = self.stored_game.is_live and not latest
            self._apply_external_update(latest or self.committed_game)
            if was_displayed:
                raise RevisionConflictError(
                    "the game went on elsewhere before your last moves could be saved; they are dropped"
                ) from None
            raise
        if was_displayed and 0 < self.stored_game.id < result.id:
            self.user.retry_queue.add_status_message(
                f"game {self.stored_game.id} was changed elsewhere, so yours is saved as game {result.id}"
            )
        self._reset_to_stored_game(result)
        if self.stored_game.is_live:
            self._publish_change_notification(notify_lobby=bool(game.outcome))

    def _publish_change_notification(self, notify_lobby: bool) -> None:
        """Publish a change notification to this game's viewers, to its two players and, if `notify_lobby`, to the
        lobby.
        """
        backend = self.user.backend
        backend.publish_change(ChangeNotification(Topic.GAME, self.stored_game.id))
        for game_player in self.game.players:
            backend.publish_change(ChangeNotification(Topic.OWN_GAMES, game_player.player or 0))
        if notify_lobby:
            backend.publish_change(ChangeNotification(Topic.LOBBY))

    def _apply_external_update(self, latest: StoredGame) -> None:
        """Replace the local state with `latest`, which another process has saved."""
        self._reset_to_stored_game(latest)

    def _reset_to_stored_game(self, stored_game: StoredGame) -> None:
        """Reset the local state to `stored_game`, and remove the game from the retry queue."""
        self.stored_game = self.committed_game = stored_game
        self.save_error = self.user.store_error
        self.user.retry_queue.remove_write(self)


def save_game(
    repository: GameRepository, stored_game: StoredGame, game: Game, draw_offer: Side | None, was_displayed: bool
) -> StoredGame:
    """Update `stored_game` in `repository` with `game` and `draw_offer`, and return the updated `StoredGame`.

    Raise `RevisionConflictError` if another process has saved different moves. `was_displayed` is true if this call
    retries a failed write of moves that the user has already seen. In that case a conflict saves `game` as a separate
    game instead of raising, unless the game counts for a daily leaderboard or is between two users.
    """
    if game.outcome and game.assisted and (original := repository.find_duplicate_game(game)):
        repository.delete_game_if_unchanged(stored_game)
        return original
    if not stored_game.id:
        return repository.add_game(game)
    if stored_game.is_live:
        try:
            return save_live_game(repository, stored_game, game, draw_offer, was_displayed)
        except CorruptGameError:
            return repository.add_game(game)  # The row is corrupt, but the game is still in progress.
    try:
        return repository.save_game(stored_game, game, draw_offer)
    except RevisionConflictError:
        latest = None
        with suppress(CorruptGameError):
            latest = repository.find_by_id(stored_game.id)
        if not latest:
            return repository.add_game(game)  # The row was deleted or corrupted, but the game is still in progress.
        is_assisted = game.assisted or latest.game.assisted
        if (latest.game.history, latest.game.declared_outcome) == (
            stored_game.game.history,
            stored_game.game.declared_outcome,
        ):
            # The concurrent update changed only the draw offer, the assisted flag or the clock times.
            return repository.save_game(latest, replace(game, assisted=is_assisted), draw_offer)
        if was_displayed and is_continuation_of(latest.game, game):
            return latest
        if was_displayed and not stored_game.ranked:
            # Marked as assisted because it is a second attempt at one game, like the fork after an undo.
            return repository.add_game(replace(game, assisted=True))
        raise
