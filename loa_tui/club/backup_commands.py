"""Signal-safe backup and restore of the data directory. A restore preserves member removals and device revocations."""

import shlex
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from loa_tui.club.admin import ClubAdmin
from loa_tui.session import processes
from loa_tui.storage import AccessMode, Store, StoreError, backup_archive, files, get_data_directory, revocations
from loa_tui.storage.errors import DatabaseUnavailableError
from loa_tui.storage.member_models import Device, RevocationReason
from loa_tui.storage.revocations import AccessSnapshot, MemberIdentity, Revocations
from loa_tui.text import join_words, pluralize

_NOT_PRESERVED_MESSAGE = (
    "so no removal or revocation since the backup is kept. Check `loa club members` before you serve."
)
_UPGRADED_MESSAGE = (
    "The backup's store was upgraded to record these. To go back to an older release, run that release's `loa restore`."
)


def preserve_revocations(data_directory: Path, staging_directory: Path) -> list[str]:
    """Copy the member removals and device revocations from the database in `data_directory` to the backup being
    restored.

    `staging_directory` holds the unpacked backup. Return report lines for the admin. If there is nothing to copy, the
    backup's store is not written, so its schema version is not upgraded.
    """
    with closing(Store(staging_directory, access=AccessMode.READ)) as store:
        backup, is_older_version = (
            revocations.load_access_snapshot(store.database),
            store.database.has_outdated_schema(),
        )
    try:
        with closing(Store(data_directory, access=AccessMode.READ)) as store:
            replaced = revocations.load_access_snapshot(store.database)
    except StoreError as error:
        cause = error.cause if isinstance(error, DatabaseUnavailableError) else str(error)
        return [f"The replaced store can't be read ({cause}), {_NOT_PRESERVED_MESSAGE}"] if backup.members else []
    if not files.get_file_size(data_directory / files.STORE_FILE_NAME):
        return [f"No store was here, {_NOT_PRESERVED_MESSAGE}"] if backup.members else []
    missing = revocations.find_missing_revocations(replaced, backup)
    if not (missing.members or missing.devices):
        return []
    with closing(Store(staging_directory)) as store, store.database.begin_transaction():
        lines = _apply_and_report_missing_revocations(store, missing)
    return [*lines, _UPGRADED_MESSAGE] if is_older_version else lines


def _apply_and_report_missing_revocations(store: Store, missing: Revocations) -> list[str]:
    revocations.apply_revocations(store.database, missing)
    ended_game_counts = {}
    for member in missing.members:
        backup_member = revocations.find_matching_member(member, missing.backup)
        if backup_member and not store.members.is_removed(backup_member.player):
            ended_game_counts[member.player.id] = ClubAdmin(store, is_server_running=False).remove_member(
                backup_member.player.name
            )
    revocations.copy_revoked_device_listed_flags(store.database, missing)

    restored = revocations.load_access_snapshot(store.database)
    lines = [
        _format_member_removal_report_line(member, ended_game_counts.get(member.player.id, 0), restored)
        for member in missing.members
    ]
    removed_ids = {member.player.id for member in missing.members}
    copied_fingerprints = {device.fingerprint for device in missing.devices}
    for fingerprint, device in restored.devices.items():
        in_backup, in_replaced = missing.backup.devices.get(fingerprint), missing.replaced.devices.get(fingerprint)
        has_changed = fingerprint in copied_fingerprints or (
            device.revocation_reason and in_backup and not in_backup.revocation_reason
        )
        is_reported = (
            device.revocation_reason is RevocationReason.REMOVED
            and in_replaced
            and in_replaced.player_id in removed_ids
        )
        if has_changed and not is_reported:
            owner = restored.members.get(device.player_id) or (
                in_replaced and missing.replaced.members.get(in_replaced.player_id)
            )
            lines.append(_format_device_revocation_report_line(device, owner.player.name if owner else None))
    return lines


def _format_member_removal_report_line(member: MemberIdentity, ended_game_count: int, restored: AccessSnapshot) -> str:
    backup_member = revocations.find_matching_member(member, restored)
    name = backup_member.player.name if backup_member else member.player.name
    former_name = f" ({name} in the backup)" if name != member.player.name else ""
    games_clause = f", which ended {pluralize(ended_game_count, 'game')}" if ended_game_count else ""
    device = next(
        (
            device
            for device in restored.devices.values()
            if device.revocation_reason is RevocationReason.REMOVED
            and device.fingerprint in member.fingerprints
            and (not backup_member or device.player_id == backup_member.player.id)
        ),
        None,
    )
    if device:
        # Without `backup_member`, the name is another member's in the backup.
        undo_command = _format_club_add_command(name if backup_member else None, device)
    else:
        undo_command = shlex.join(["loa", "club", "admit", name if backup_member else "NAME"])
    return f"{member.player.name}{former_name} stays removed{games_clause}. To undo that: {undo_command}"


def _format_device_revocation_report_line(device: Device, owner_name: str | None) -> str:
    owner = f"{owner_name}'s " if owner_name else ""
    state = "unlinked" if device.revocation_reason is RevocationReason.UNLINKED else "revoked"
    undo_command = _format_club_add_command(owner_name, device)
    return f"{owner}{device.label or device.fingerprint} stays {state}. To undo that: {undo_command}"


def _format_club_add_command(name: str | None, device: Device) -> str:
    return shlex.join(["loa", "club", "add", name or "NAME", device.label or device.fingerprint])


class BackupReport(NamedTuple):
    """Result of a backup or restore of the data directory `directory`. `summary` lists the backup's contents.

    After a restore, `replaced_store_path` is where the previous database was moved to. It is None after a backup.
    """

    summary: str
    directory: Path
    replaced_store_path: Path | None = None
    revocation_lines: tuple[str, ...] = ()
    """Messages about the removals and revocations that a restore preserved from the replaced database."""


def create_backup(target_path: Path) -> BackupReport:
    """Write the database and any SSH host key to the file `target_path`, and return a report."""
    directory = get_data_directory()
    with processes.exit_on_termination_signal():
        return BackupReport(_format_backup_summary(backup_archive.create_backup(directory, target_path)), directory)


def restore_backup(source_path: Path) -> BackupReport:
    """Replace the database with the backup at `source_path`, and return a `BackupReport`.

    Member removals and device revocations in the replaced database still apply after the restore.
    """
    directory = get_data_directory()
    lines: list[str] = []
    # Defer signals, so that none arrives between moving the old database and installing the new one.
    with processes.record_termination_signals():
        contents, replaced_store_path = backup_archive.restore_backup(
            directory,
            source_path,
            lambda staging_directory: lines.extend(preserve_revocations(directory, staging_directory)),
        )
    return BackupReport(_format_backup_summary(contents), directory, replaced_store_path, tuple(lines))


def _format_backup_summary(contents: backup_archive.BackupSummary) -> str:
    parts = [pluralize(contents.game_count, "game"), pluralize(contents.player_count, "player")]
    if contents.has_host_key:
        parts.append("the host key")
    return join_words(parts)
