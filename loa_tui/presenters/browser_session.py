"""The login session of a web browser, and the controller of the games that are played in it.

A new browser is anonymous, and nothing is stored for it. A player is registered when the user makes their first move.
"""

import hashlib
import re
import secrets
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import cached_property
from typing import Self, override

from loa_tui.club import devices
from loa_tui.game import daily_attempts, new_games, saved_games
from loa_tui.game.permissions import GameAction
from loa_tui.game.session import GameSession
from loa_tui.game.setup import GameSetup
from loa_tui.presenters import events
from loa_tui.presenters.events import GameEvent
from loa_tui.presenters.game import GameController
from loa_tui.presenters.game_view import GameViewBuilder, ViewId, compute_view_id, find_move_played_from_view_position
from loa_tui.rules import LoaError, daily
from loa_tui.rules.time_control import SECONDS_PER_DAY
from loa_tui.session import auth
from loa_tui.session.backend import Backend, ChangeNotification, Topic
from loa_tui.session.user_session import UserSession
from loa_tui.storage import Player, Store, StoredGame, StoreError
from loa_tui.storage.models import APPROVAL_MESSAGE, BROWSER_PREFIX, GUEST_PREFIX

INACTIVE_RETENTION_DAYS = 30
"""Days until an inactive browser player is deleted, unless they have something to keep."""
_ANONYMOUS_PLAYER = Player(0, GUEST_PREFIX, "You")
_ADJECTIVES = ("bold", "brisk", "calm", "deft", "eager", "glad", "keen", "kind", "merry", "quick", "sly", "wise")
_ANIMALS = ("crane", "finch", "fox", "hare", "heron", "lynx", "mole", "newt", "otter", "owl", "seal", "wren")
_GENERATED_NAME_PATTERN = re.compile(rf"({'|'.join(_ADJECTIVES)})-({'|'.join(_ANIMALS)})\d{{0,3}}")
_MAX_NAME_ATTEMPTS = 50
_PLAYER_KEY_LENGTH = 16


def compute_browser_fingerprint(secret: str) -> str:
    """Return the device fingerprint for the cookie `secret`: a one-way hash, so the secret is never stored."""
    return BROWSER_PREFIX + hashlib.sha256(secret.encode()).hexdigest()


class BrowserStores:
    """The two databases that all browser sessions in one thread share.

    `club` is the server's on-disk database. `in_memory` holds new games until the user makes their first move.
    """

    def __init__(self, base_url: str) -> None:
        self.club, self.in_memory = auth.open_server_store(), Store(None)
        self.club.invitations.set_page_url(base_url)

    def delete_inactive_users(self) -> None:
        """Delete the browser-only players who have been inactive for `INACTIVE_RETENTION_DAYS`. Call it periodically.

        `MemberRepository.delete_inactive_browser_users` says who is kept.
        """
        with suppress(StoreError):  # The next call retries.
            self.club.members.delete_inactive_browser_users(INACTIVE_RETENTION_DAYS * SECONDS_PER_DAY)

    def close(self) -> None:
        """Close the on-disk database and the in-memory database."""
        self.club.close()
        self.in_memory.close()


class BrowserSession:
    """Identity and login state of one web connection, whose browser is identified by `fingerprint`.

    `check_registration_allowed` is called before a new player is created, and raises to prevent that. `is_locked` is
    true if a private server has not authorized the browser, which then stays anonymous and can only submit a link code.
    """

    def __init__(
        self,
        stores: BrowserStores,
        backend: Backend,
        fingerprint: str,
        check_registration_allowed: Callable[[], object],
        is_locked: bool = False,
        user_agent: str = "",
    ) -> None:
        self.fingerprint, self.is_locked = fingerprint, is_locked
        self._description = devices.describe_browser(user_agent)
        self.user = UserSession(stores.club, _ANONYMOUS_PLAYER, backend)
        """The user's session on the club's store. It is read-only while the browser is anonymous."""
        self._stores, self._check_registration_allowed = stores, check_registration_allowed
        stores.club.members.raise_if_device_revoked(fingerprint)
        if is_locked and stores.club.members.get_device_authorization(fingerprint).awaits_approval:
            raise LoaError(APPROVAL_MESSAGE)
        self.log_in_if_registered()

    @property
    def is_registered(self) -> bool:
        """Whether the browser is logged in as a stored player."""
        return self.user.player.id != _ANONYMOUS_PLAYER.id

    @property
    def has_chosen_name(self) -> bool:
        """Whether the player is registered and has chosen their own name, rather than keeping an automatically
        generated name.
        """
        return self.is_registered and not _GENERATED_NAME_PATTERN.fullmatch(self.user.player.name)

    @property
    def player_key(self) -> str:
        """An opaque ID of the browser's player. The ID is the same before and after registration, and changes when the
        browser is linked to another player.
        """
        key = self.user.player.key if self.is_registered else self.fingerprint
        return hashlib.sha256(key.encode()).hexdigest()[:_PLAYER_KEY_LENGTH]

    @cached_property
    def in_memory_session(self) -> UserSession:
        """A guest `UserSession` on the in-memory database, which holds a new game until the user makes their first
        move.
        """
        store = self._stores.in_memory
        guest = store.players.add_guest()
        store.lobby.add_connection(guest.id, guest.id)
        return UserSession(store, guest, self.user.backend, server_store=self._stores.club)

    def log_in_if_registered(self) -> None:
        """Log in as the player who owns `self.fingerprint`, if there is one.

        Another tab may have registered that player.
        """
        if not (self.is_registered or self.is_locked) and (
            player := self._stores.club.players.find_by_key(self.fingerprint)
        ):
            self._log_in(player)

    def get_or_register_user(self) -> UserSession:
        """Return the user's session, first registering an anonymous browser under a generated name."""
        self.log_in_if_registered()
        if not self.is_registered:
            self._check_registration_allowed()
            self._log_in(self._register_player())
        return self.user

    def set_name(self, name: str) -> None:
        """Rename the player to `name`, or register an anonymous browser as a new player called `name`.

        Raise `LoaError`, and store nothing, if `name` is invalid or taken.
        """
        self.log_in_if_registered()
        if self.is_registered:
            self.user.rename_player(name)
            return
        players = self._stores.club.players
        players.check_name_available(
            name.strip(), self.fingerprint
        )  # A rejected name must not count as a registration.
        self._check_registration_allowed()
        self._log_in(players.register_player(self.fingerprint, name.strip()))

    def register_with_name(self, name: str) -> UserSession:
        """Register the browser if it is anonymous, and return its user session. A non-blank `name` becomes the player's
        name.

        Raise `LoaError`, and store nothing, if `name` is invalid or taken.
        """
        if name.strip():
            self.set_name(name)
        return self.get_or_register_user()

    def link_device(self, code: str, abandon_account: bool = False) -> None:
        """Link this browser to the member who issued the link code `code`. The page must then reconnect to log in as
        that member.

        Raise `OrphanedAccountError` if the browser's current player would lose access to their games, unless
        `abandon_account` is true.
        """
        auth.link_device(self._stores.club, self.user.backend, self.fingerprint, code, abandon_account)

    def close(self) -> None:
        """Delete the in-memory guest's data, if `in_memory_session` was created."""
        if "in_memory_session" in vars(self):
            self._stores.in_memory.lobby.remove_connection(self.in_memory_session.player.id)

    def _log_in(self, player: Player) -> None:
        store, backend = self._stores.club, self.user.backend
        self.user = UserSession(store, auth.check_login_allowed(store, player, self.fingerprint), backend)
        self.user.key_fingerprint = self.fingerprint
        devices.record_login(self.user, self._description)
        backend.on_login(player)

    def _register_player(self) -> Player:
        for attempt_index in range(_MAX_NAME_ATTEMPTS):
            suffix = str(secrets.randbelow(1000)) if attempt_index > 1 else ""
            try:
                name = f"{secrets.choice(_ADJECTIVES)}-{secrets.choice(_ANIMALS)}{suffix}"
                return self._stores.club.players.register_player(self.fingerprint, name)
            except StoreError:
                raise
            except LoaError:
                continue  # The name is already in use.
        raise LoaError("no free name could be found; please try again")


_SEED_LOOKUP_GAME_COUNT = 5
_MAX_CACHED_HINT_COUNT = 4096
# Recent hints by browser fingerprint and position, so that one outlasts a reload. All tabs run in one thread.
_hint_cache: OrderedDict[tuple[str, ViewId], events.HintReady] = OrderedDict()


class BrowserGameController(GameController):
    """Controller of a game in a browser tab.

    A new game is a preview: it belongs to a temporary guest in the in-memory database, and is copied to the database at
    the user's first move.
    """

    def __init__(self, browser: BrowserSession, session: GameSession) -> None:
        self._browser = browser
        super().__init__(session)

    @classmethod
    def from_id(cls, browser: BrowserSession, game_id: int) -> Self:
        return cls(browser, saved_games.open_game(browser.user, game_id))

    @classmethod
    def from_seed(cls, browser: BrowserSession, setup: GameSetup, seed: int) -> Self:
        """Return a controller for the user's recent stored game whose random seed is `seed`. If there is none, start an
        in-memory game with `setup` and `seed`.
        """
        session = _find_game_by_seed(browser.user, seed)
        return cls(browser, session or new_games.start_seeded_game(browser.in_memory_session, setup, seed))

    @classmethod
    def from_daily(cls, browser: BrowserSession, day: date | None, is_practice: bool = False) -> Self:
        """Return a controller for a game of the daily challenge.

        Resume the user's ranked (leaderboard) game of `day`, or else their ranked game of today. If neither exists,
        start today's challenge in memory, so that opening the page does not consume the user's only ranked attempt. If
        `is_practice` is true and a registered user can no longer play `day` for ranking, open an unranked game of `day`
        instead.
        """
        user = browser.user
        if is_practice and day and browser.is_registered and not user.fair_play.is_daily_date_restricted(day):
            return cls(browser, daily_attempts.open_daily_attempt(user, day))
        return cls(
            browser,
            _find_ranked_daily_session(user, day) or daily_attempts.open_daily_attempt(browser.in_memory_session),
        )

    @property
    def _is_in_memory_preview(self) -> bool:
        return self.session.user is not self._browser.user

    @override
    def enter_game(self) -> None:
        super().enter_game()
        self._published_game = self.session.stored_game
        self._try_subscribe_to_game_updates()
        if (hint := _hint_cache.get(self._hint_cache_key)) and self.session.permissions.is_allowed(GameAction.HINT):
            self.session.record_hint_use()
            self._show_hint(hint)

    @property
    @override
    def game_id(self) -> int | None:
        return None if self._is_in_memory_preview else super().game_id

    def sync_game(self, notified_at: float | None) -> bool:
        """Reload the game from the database, and return whether the game or `session.save_error` changed.

        `notified_at` is the Unix time at which the server was notified of the change, or None. If the moves changed,
        the time since `notified_at` is credited to the user's clock as lag compensation.
        """
        session = self.session
        previous_game, previous_error = session.stored_game, session.save_error
        if not (self._is_in_memory_preview or session.stored_game.is_live):
            session.sync_with_store()
            self._published_game = session.stored_game
        self.refresh_game()
        if notified_at and session.history != previous_game.game.history:
            session.compensate_notification_lag(notified_at)
        return (previous_game, previous_error) != (session.stored_game, session.save_error)

    @override
    def poll_events(self) -> list[GameEvent]:
        new_events, stored_game = super().poll_events(), self.session.stored_game
        if stored_game != self._published_game and self._try_subscribe_to_game_updates():
            self._published_game = stored_game
            self._browser.user.backend.publish_change(ChangeNotification(Topic.GAME, stored_game.id))
        return new_events

    def _try_subscribe_to_game_updates(self) -> bool:
        """Subscribe to changes that other tabs make to the game, and return True. Return False instead if the game is
        unsaved or is a live game between two users.
        """
        stored_game = self.session.stored_game
        if self._is_in_memory_preview or stored_game.is_live or not stored_game.id:
            return False
        self._browser.user.backend.set_viewed_game(stored_game.id)
        return True

    @override
    def _create_view_builder(self) -> GameViewBuilder:
        self._state = self._state._replace(is_preview=self._is_in_memory_preview)
        return super()._create_view_builder()

    def submit_move_idempotently(self, move_text: str, view_id: ViewId) -> None:
        """Submit the move `move_text`, which the user chose in the position that `view_id` identifies.

        Do nothing if that move has already been played in that position, as when a request is resent. Raise `LoaError`
        if a different move was played, or the game has ended.
        """
        if self._is_in_memory_preview and self.is_view_current(view_id, GameAction.MOVE):
            history = self.session.history
            history.play(history.position.parse_move(move_text))  # An illegal move raises before registration.
            self._copy_preview_game_to_database()
        if self.is_view_current(view_id, GameAction.MOVE):
            self.submit_move(self.session.history.position.parse_move(move_text))
        elif (move := find_move_played_from_view_position(self._poller, view_id)) is None or str(move) != move_text:
            raise LoaError(f"the game {'ended' if self.is_over else 'changed'} before that move arrived")

    @override
    def perform_action(self, action: GameAction, view_id: ViewId | None = None) -> BrowserGameController | None:
        if self._is_in_memory_preview and (action is not GameAction.HINT or self.session.game.daily):
            raise LoaError("make a move first")
        if self._is_in_memory_preview and self._browser.is_registered:
            self._copy_preview_game_to_database()  # Fair-play checks need the persistent user's other games.
        controller = super().perform_action(action, view_id)
        return BrowserGameController(self._browser, controller.session) if controller else None

    def _copy_preview_game_to_database(self) -> None:
        """Copy the in-memory game to the database, first registering the browser as a player if it is anonymous."""
        user, game = self._browser.get_or_register_user(), self.session.game
        # Another tab may have persisted it already.
        if game.daily:
            self._set_session(_find_ranked_daily_session(user, game.daily) or daily_attempts.open_daily_attempt(user))
        else:
            self._set_session(_find_game_by_seed(user, game.seed) or new_games.save_game_copy_for_user(user, game))
        self.enter_game()

    @property
    def _hint_cache_key(self) -> tuple[str, ViewId]:
        return self._browser.fingerprint, compute_view_id(self._poller)

    @override
    def _show_hint(self, hint: events.HintReady) -> None:
        super()._show_hint(hint)
        _hint_cache[self._hint_cache_key] = hint
        if len(_hint_cache) > _MAX_CACHED_HINT_COUNT:
            _hint_cache.popitem(last=False)


def _find_game_by_seed(user: UserSession, seed: int) -> GameSession | None:
    """Return the session of the recent game of `user` whose random seed is `seed`, or None."""
    for stored_game in saved_games.list_recent_games(user, _SEED_LOOKUP_GAME_COUNT):
        if isinstance(stored_game, StoredGame) and stored_game.game.seed == seed:
            return saved_games.get_or_create_session(user, stored_game)
    return None


def _find_ranked_daily_session(user: UserSession, day: date | None) -> GameSession | None:
    """Return the session of the ranked (leaderboard) game of `user` in the daily challenge of `day`.

    If there is no such game, return the session of today's ranked game. Return None if neither game exists.
    """
    for candidate_day in filter(None, (day, daily.get_today())):
        if stored_game := daily_attempts.find_ranked_attempt(user, candidate_day):
            return saved_games.get_or_create_session(user, stored_game)
    return None
