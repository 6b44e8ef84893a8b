"""Authentication on a server: login by key, by link code or as a guest, and device linking."""

from collections.abc import Callable

from loa_tui.rules import LoaError
from loa_tui.session.backend import Backend, ChangeNotification, Topic
from loa_tui.storage import AccessMode, Player, Store, StoreError, get_data_directory
from loa_tui.storage.errors import DatabaseUnavailableError
from loa_tui.storage.files import STORE_FILE_NAME
from loa_tui.storage.member_models import RevocationReason, is_link_code


def link_device(store: Store, backend: Backend, fingerprint: str, code: str, abandon_account: bool = False) -> Player:
    """Add the device with the key `fingerprint` to the account that issued the one-time `code`, and return that member.

    The device's other connections are closed through `backend`. `abandon_account` is the user's confirmation that the
    device's current account may become inaccessible.
    """
    member = store.members.link_device(fingerprint, code.strip(), abandon_account, backend.rate_limit_key)
    backend.notify_device_linked()
    backend.publish_change(ChangeNotification(Topic.LOBBY))
    return member


def open_server_store(access: AccessMode = AccessMode.WRITE) -> Store:
    """Open the server's existing database with the access mode `access`.

    Raise `DatabaseUnavailableError` if the database file is missing. No new database is created, because it would
    assign player and game IDs that are already in use.
    """
    if not (path := get_data_directory() / STORE_FILE_NAME).exists():
        raise DatabaseUnavailableError("the file has been moved or deleted", path)
    return Store(get_data_directory(), access=access)


def log_in(
    store: Store, backend: Backend, key: str | None, name: str, prompt_name: Callable[[LoaError], str], by_code: bool
) -> Player:
    """Return the member who owns the SSH key fingerprint `key`, or a new guest if `key` is None.

    `name` is the name for a new member or guest, or a one-time code that links `key` to an existing member. Each time
    that `name` is rejected, `prompt_name` is called with the error and returns a replacement. If `by_code` is true,
    raise `LoaError` unless `name` is a valid code.
    """
    if key is None:
        return store.players.add_guest(name)
    player = (
        link_device(store, backend, key, name)
        if by_code
        else _get_or_register_member(store, backend, key, name, prompt_name)
    )
    return check_login_allowed(store, player, key)


def check_login_allowed(store: Store, player: Player, key: str | None) -> Player:
    """Return `player`. Raise `LoaError` if the admin has removed `player` or revoked `key`."""
    store.members.raise_if_device_revoked(key or "")
    if store.members.is_removed(player):
        raise LoaError(RevocationReason.REMOVED.description)
    return player


def _get_or_register_member(
    store: Store, backend: Backend, key: str, name: str, prompt_name: Callable[[LoaError], str]
) -> Player:
    while True:
        existing_player = store.players.find_by_key(key)
        try:
            if is_link_code(name):
                return link_device(store, backend, key, name)
            return existing_player or store.players.register_player(key, name)
        except StoreError:
            raise
        except LoaError as error:
            if existing_player:
                return existing_player  # A linked device may keep sending its code as `name`.
            name = prompt_name(_append_ssh_key_instructions(error, key) if store.players.find_by_name(name) else error)


def _append_ssh_key_instructions(name_error: LoaError, key: str) -> LoaError:
    return LoaError(
        f"{name_error}, by a member who does not have the key that your client offered first, {key}.\n"
        "If that member is you, connect with: ssh -i YOUR_KEY -o IdentitiesOnly=yes\n"
        "Or get a code from Your keys in the Club, on a device that is known here, and type it now"
    )
