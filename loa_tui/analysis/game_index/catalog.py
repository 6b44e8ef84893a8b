"""Catalog of game indexes: locating, listing and deleting them, and rebuilding stale ones."""

import json
import os
import sqlite3
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from hashlib import sha256
from pathlib import Path

from loa_tui import records
from loa_tui.analysis.game_index import index
from loa_tui.analysis.game_index.index import IndexedCollection, IndexFile, IndexWriter
from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.analysis.loading import load_games_from_text
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.records import indexing
from loa_tui.records.parsed_game import MAX_ERROR_COUNT
from loa_tui.records.wthor import NAME_FILE_SUFFIXES
from loa_tui.rules import VARIANTS, LoaError, Variant
from loa_tui.session.backend import Backend
from loa_tui.storage import files
from loa_tui.text import strip_control_chars
from loa_tui.version import VERSION

MAX_UNINDEXED_GAME_COUNT = 500
"""A single file with at most this many games is parsed each time instead of being indexed."""
type ProgressCallback = Callable[[int], object]
"""Callback that receives the number of games read so far."""


@dataclass
class IndexMetadata:
    """Metadata of a game index. The field names are the keys of the JSON object in the index's `about` table."""

    name: str
    paths: list[str]
    """Absolute paths of the source files and directories."""
    game: str | None
    """Default variant key, for records that specify none."""
    stamp: str = ""
    """Hash of the sources' paths, sizes and modification times, and of the program and format versions."""
    count: int = 0
    games: list[str] = field(default_factory=list)
    """Keys of the variants that occur in the index."""
    problems: list[str] = field(default_factory=list)
    sealed: dict[str, bool] = field(default_factory=dict)
    """For the date of each daily challenge game in the sources, whether that game was excluded to avoid revealing its
    moves.
    """

    @property
    def index_path(self) -> Path:
        """Path of the index file, derived from the source `paths` and the default variant key `game`."""
        key = sha256(json.dumps([sorted(self.paths), self.game]).encode()).hexdigest()[:24]
        return files.get_data_directory() / files.INDEX_DIRECTORY / f"{key}.sqlite3"


def build_index_metadata(names: Sequence[str], variant: Variant | None = None) -> IndexMetadata:
    """Return the metadata that identifies the index of the file and directory paths `names`.

    `variant` is the default for records that specify no variant. The index need not exist.
    """
    paths = list(dict.fromkeys(os.path.realpath(os.path.expanduser(name)) for name in names))
    title = Path(paths[0]).name + (f" and {len(paths) - 1} more" if paths[1:] else "")
    return IndexMetadata(strip_control_chars(title), paths, variant.key if variant else None)


def are_file_paths(names: Sequence[str]) -> bool:
    """Return whether the command-line arguments `names` should be treated as file paths.

    Return True for several names, or for one name of an existing file or directory. Return False for one name of a pipe
    or a game ID.
    """
    paths = list(map(os.path.expanduser, names))
    return len(paths) > 1 or any(os.path.isdir(path) or os.path.isfile(path) for path in paths)


def load_games_from_paths(
    names: Sequence[str],
    variant: Variant | None = None,
    restricted_daily_dates: Container[date] = (),
    progress: ProgressCallback | None = None,
    search_limits: SearchLimits | None = None,
) -> LoadedGames:
    """Load the games from the file and directory paths `names`.

    A single file with at most `MAX_UNINDEXED_GAME_COUNT` games is read directly, unless it already has an index. All
    other input is loaded through an index.

    `variant` is the default for records that specify no variant. Daily challenge games whose date is in
    `restricted_daily_dates` are excluded. `progress` is called with the number of games read so far. Raise `LoaError`
    if `search_limits` is cancelled.
    """
    requested = build_index_metadata(names, variant)
    if len(names) == 1 and not (os.path.isdir(requested.paths[0]) or requested.index_path.exists()):
        loaded_games = load_games_from_text(
            records.load_record(names[0], allow_pipes=False),
            variant,
            restricted_daily_dates,
            search_limits=search_limits,
            progress=progress,
            max_game_count=MAX_UNINDEXED_GAME_COUNT,
        )
        if not loaded_games.exceeds_limit:
            return replace(loaded_games, name=requested.name, is_for_study=True)
    return open_index(requested, restricted_daily_dates, progress, search_limits)


def list_indexes() -> list[IndexMetadata]:
    """Return the metadata of every readable index, most recently used first."""
    metadata_by_time = {}
    for path in (files.get_data_directory() / files.INDEX_DIRECTORY).glob("*.sqlite3"):
        with suppress(OSError):
            if existing := _open_existing_index(path):
                existing[0].close()
                metadata_by_time[path.stat().st_mtime_ns, path] = existing[1]
    return [metadata_by_time[sort_key] for sort_key in sorted(metadata_by_time, reverse=True)]


def list_available_indexes(variant: Variant | None, backend: Backend) -> list[IndexMetadata]:
    """Return the metadata of the indexes that contain games of `variant`, or of all indexes if `variant` is None.

    Return an empty list if `backend` is remote, since server users must not see local files.
    """
    if backend.is_remote:
        return []
    return [metadata for metadata in list_indexes() if not variant or variant.key in metadata.games]


def delete_index(metadata: IndexMetadata) -> None:
    """Delete the index that `metadata` identifies, but not its source files. Raise `LoaError` on failure."""
    IndexFile.close_connections(metadata.index_path)
    try:
        metadata.index_path.unlink(missing_ok=True)
    except OSError as error:
        raise LoaError(f"can't delete the index: {error.strerror}") from None


def _open_existing_index(path: Path) -> tuple[IndexFile, IndexMetadata] | None:
    with suppress(LoaError, sqlite3.Error, ValueError, TypeError):
        [(text,)] = (file := IndexFile(path)).fetch_all("SELECT json FROM about")
        return file, IndexMetadata(**json.loads(text))
    return None


def open_index(
    requested: IndexMetadata,
    restricted_daily_dates: Container[date] = (),
    progress: ProgressCallback | None = None,
    search_limits: SearchLimits | None = None,
) -> LoadedGames:
    """Return the games in the index that the metadata `requested` identifies. Build the index first if it is missing or
    stale.

    Games of the daily challenge whose date is in `restricted_daily_dates` are excluded. `progress` is called with the
    number of games read so far. Raise `LoaError` if `search_limits` is cancelled.
    """
    sources = _list_source_files(requested.paths)
    fingerprint, existing = _compute_source_fingerprint(sources), _open_existing_index(requested.index_path)
    if not (existing and _is_index_up_to_date(existing[1], fingerprint, restricted_daily_dates)):
        if existing:
            existing[0].close()
        _build_index_file(
            IndexMetadata(requested.name, requested.paths, requested.game, fingerprint),
            sources,
            restricted_daily_dates,
            progress,
            search_limits,
        )
        if not (existing := _open_existing_index(requested.index_path)):
            raise LoaError("the index was made, but can't be read back")
    file, metadata = existing
    with suppress(OSError):
        requested.index_path.touch()
    return LoadedGames(
        [],
        metadata.problems,
        is_for_study=True,
        name=metadata.name,
        indexed_collection=IndexedCollection(file, metadata.name, metadata.count),
    )


def _is_index_up_to_date(metadata: IndexMetadata, fingerprint: str, restricted_daily_dates: Container[date]) -> bool:
    are_restrictions_unchanged = all(
        (date.fromisoformat(day) in restricted_daily_dates) == was_restricted
        for day, was_restricted in metadata.sealed.items()
    )
    return metadata.stamp == fingerprint and are_restrictions_unchanged


def _list_source_files(paths: Sequence[str]) -> list[Path]:
    """Return the files in `paths`, and the non-hidden files in the directories in `paths`.

    The player and tournament name lists of the WTHOR database format are excluded, because they contain no games.
    """
    source_files: list[Path] = []
    for path in map(Path, paths):
        try:
            path.stat()
            children = sorted(path.iterdir()) if path.is_dir() else None
        except OSError as error:
            raise LoaError(f"can't read {path}: {error.strerror}") from None
        source_files += (
            [path] if children is None else [child for child in children if child.is_file() and child.name[0] != "."]
        )
    return [path for path in dict.fromkeys(source_files) if path.suffix.lower() not in NAME_FILE_SUFFIXES]


def _compute_source_fingerprint(sources: list[Path]) -> str:
    """Return a hash of the path, size and modification time of each file in `sources`.

    The hash also covers any WTHOR player and tournament name files in the same directories, because WTHOR game files
    refer to those files for names.
    """
    fingerprint_parts: list[object] = [VERSION, index.FORMAT_VERSION]
    directories = {path.parent for path in sources}
    name_list_paths = (
        path for directory in directories for path in directory.glob("*") if path.suffix.lower() in NAME_FILE_SUFFIXES
    )
    for path in (*sources, *sorted(name_list_paths)):
        with suppress(OSError):
            fingerprint_parts.append([str(path), path.stat().st_size, path.stat().st_mtime_ns])
    return sha256(json.dumps(fingerprint_parts).encode()).hexdigest()


class _RestrictedDateLookupRecorder:
    """A wrapper around the date container `restricted_daily_dates`. It stores the result of each `in` test in
    `lookups`.
    """

    def __init__(self, restricted_daily_dates: Container[date], lookups: dict[str, bool]) -> None:
        self._restricted_daily_dates, self._lookups = restricted_daily_dates, lookups

    def __contains__(self, day: object) -> bool:
        return self._lookups.setdefault(str(day), day in self._restricted_daily_dates)


def _build_index_file(
    metadata: IndexMetadata,
    sources: list[Path],
    restricted_daily_dates: Container[date],
    progress: ProgressCallback | None,
    search_limits: SearchLimits | None,
) -> None:
    index_directory = metadata.index_path.parent
    try:
        index_directory.parent.mkdir(files.PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
        index_directory.mkdir(files.PRIVATE_DIRECTORY_MODE, exist_ok=True)
        with files.create_temporary_directory(index_directory) as temporary_directory:
            files.create_private_file(temporary_path := temporary_directory / "index.new")
            with closing(sqlite3.connect(temporary_path)) as connection:
                _write_games_to_index(
                    IndexWriter(connection),
                    metadata,
                    _read_source_games(sources, metadata, restricted_daily_dates),
                    progress,
                    search_limits,
                )
            IndexFile.close_connections(metadata.index_path)
            files.replace_atomically(temporary_path, metadata.index_path)
    except (OSError, sqlite3.Error) as error:
        raise LoaError(f"can't write the index in {index_directory}: {getattr(error, 'strerror', error)}") from None


def _write_games_to_index(
    writer: IndexWriter,
    metadata: IndexMetadata,
    games: Iterator[indexing.IndexedGame],
    progress: ProgressCallback | None,
    search_limits: SearchLimits | None,
) -> None:
    for indexed_game in games:
        if search_limits and search_limits.cancelled:
            raise LoaError("stopped reading")
        writer.add_game(indexed_game)
        if progress:
            progress(writer.game_count)
    if not writer.game_count:
        raise LoaError(metadata.problems[0] if metadata.problems else f"there is no file of games in {metadata.name}")
    metadata.count = writer.game_count
    writer.finalize_index(json.dumps(asdict(metadata)))


def _read_source_games(
    sources: list[Path], metadata: IndexMetadata, restricted_daily_dates: Container[date]
) -> Iterator[indexing.IndexedGame]:
    """Yield the games in the files `sources`, except daily challenge games whose date is in `restricted_daily_dates`.

    Record the variants found, the daily challenge dates found and any read errors in `metadata`.
    """
    restricted_daily_dates = _RestrictedDateLookupRecorder(restricted_daily_dates, metadata.sealed)
    unlisted_count = 0
    for path in sources:
        try:
            results = indexing.index_games(
                records.load_record(str(path), allow_pipes=False),
                VARIANTS.get(metadata.game or ""),
                restricted_daily_dates,
            )
        except LoaError as error:
            results = iter([records.RecordError(str(error))])
        for indexed_game in results:
            if isinstance(indexed_game, indexing.IndexedGame):
                if (variant_key := indexed_game.summary_tree.game.variant.key) not in metadata.games:
                    metadata.games.append(variant_key)
                yield indexed_game
            elif isinstance(indexed_game, records.TruncationError):
                metadata.problems.insert(0, strip_control_chars(f"{path.name}: {indexed_game}"))
            elif len(metadata.problems) < MAX_ERROR_COUNT:
                metadata.problems.append(strip_control_chars(f"{path.name}: {indexed_game}"))
            else:
                unlisted_count += 1
    if unlisted_count:
        metadata.problems.append(f"{unlisted_count:,} more could not be read, and are not listed")
