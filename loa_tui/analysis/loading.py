"""Loading of games for review or study from a record, a saved game, a position or pasted text."""

import os
import re
import shlex
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from urllib.parse import urlsplit
lazy from urllib.request import url2pathname

from loa_tui import records
from loa_tui.analysis.loaded_games import LoadedGames
from loa_tui.analysis.study.collection import MAX_GAME_COUNT
from loa_tui.analysis.study.editor import PositionEditor
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game.saved_games import check_review_allowed, get_game
from loa_tui.rules import Game, LoaError, Variant
from loa_tui.rules.variants import LOA
from loa_tui.session.backend import Backend
from loa_tui.session.user_session import UserSession
from loa_tui.storage import StoredGame
from loa_tui.text import strip_control_chars


def load_games_from_text(
    text: str,
    variant: Variant | None,
    restricted_daily_dates: Container[date],
    *,
    search_limits: SearchLimits | None = None,
    progress: Callable[[int], object] | None = None,
    max_game_count: int = MAX_GAME_COUNT,
) -> LoadedGames:
    """Parse the game record `text`, and return its first `max_game_count` valid games and the errors of its invalid
    games.

    `variant` is the default for records that specify no variant. A daily challenge game is excluded if its date is in
    `restricted_daily_dates`. `progress` is called with the number of games read so far. Raise `LoaError` if no game is
    valid, or if `search_limits` is cancelled.
    """
    loaded_games = LoadedGames([])
    for result in records.read_trees(text, variant, restricted_daily_dates):
        if search_limits and search_limits.cancelled:
            raise LoaError("stopped reading")
        if isinstance(result, LoaError):
            loaded_games.add_error_message(str(result), isinstance(result, records.TruncationError))
        elif len(loaded_games.trees) < max_game_count:
            loaded_games.trees.append(result)
            if progress:
                progress(len(loaded_games.trees))
        else:
            notice = (
                f"only the first {max_game_count:,} games were read; "
                "`loa study FILE` and `loa convert` read all of them"
            )
            loaded_games.add_error_message(notice, is_truncation=True)
            loaded_games.exceeds_limit = True
            break
    if not loaded_games.trees:
        raise LoaError(loaded_games.problems[0])
    return loaded_games


def get_reviewable_game(user: UserSession, stored_game: StoredGame) -> Game:
    """Return `stored_game.game`.

    Raise `LoaError` if the game is still being played on a server, or if the fair-play rules forbid `user` to review
    the game.
    """
    if stored_game.is_live and not stored_game.is_over:
        raise LoaError("there is no review of a live game until it is over")
    check_review_allowed(user, stored_game.game)
    return stored_game.game


def load_games_for_review(
    user: UserSession,
    source: str | None,
    variant: Variant | None = None,
    progress: Callable[[int], object] | None = None,
) -> LoadedGames:
    """Load the games in `source`, a file path or game ID, or `user`'s latest game if `source` is None.

    `variant` is the default for records that specify no variant. `progress` is called with the number of games read so
    far. Raise `LoaError` if exactly one game is loaded and the fair-play rules forbid `user` to review that game.
    """
    if source is None or _is_game_id(source):
        return LoadedGames.from_game(get_reviewable_game(user, get_game(user, None if source is None else int(source))))
    loaded_games = load_games_for_display(user, source, variant, progress)
    if len(loaded_games.trees) == 1:
        check_review_allowed(user, loaded_games.games[0])
    return loaded_games


def load_games_for_display(
    user: UserSession, source: str, variant: Variant | None = None, progress: Callable[[int], object] | None = None
) -> LoadedGames:
    """Load the games in `source`, a file path or game ID, without checking that `user` is allowed to analyze them.

    Use this function only for features that show no analysis, such as a diagram. `variant` is the default for records
    that specify no variant. `progress` is called with the number of games read so far.
    """
    if _is_game_id(source):
        return LoadedGames.from_game(get_game(user, int(source)).game)
    loaded_games = load_games_from_text(
        records.load_record(source), variant, user.fair_play.list_restricted_daily_dates(), progress=progress
    )
    loaded_games.name = strip_control_chars(Path(source).name)
    return loaded_games


def _is_game_id(source: str) -> bool:
    return source.isdecimal() and len(source) < 19 and not Path(source).is_file()


def load_games_for_study(
    user: UserSession,
    source: str | None,
    variant: Variant | None,
    position: str | None,
    progress: Callable[[int], object],
) -> LoadedGames:
    """Load the games that the command `loa study` opens for `user`.

    They come from `source` (a file path or game ID), or else from the position notation `position`, or else from the
    start position of `variant`. `progress` is called with the number of games read so far. Raise `LoaError` if both
    `source` and `position` are given.
    """
    if source is not None:
        if position is not None:
            raise LoaError("give a game to study or a position, not both")
        return replace(load_games_for_review(user, source, variant, progress), is_for_study=True)
    if position is None:
        game = PositionEditor(variant or LOA).build_game()
    elif not (game := records.read_position(position, variant)).history.moves:
        editor = PositionEditor(game.variant)
        editor.position = game.history.start
        game = editor.build_game()
    check_review_allowed(user, game)
    return LoadedGames.from_game(game, is_for_study=True)


_MAX_PATH_LENGTH = 4096


def find_pasted_path(pasted: str, backend: Backend) -> str | None:
    """Return the file path in `pasted`. Return None if `pasted` is record text, or if `backend` is remote."""
    return unquote_file_path(pasted) if not backend.is_remote and _is_probable_file_path(pasted.strip()) else None


def read_pasted_record(pasted: str, backend: Backend) -> str:
    """Return the normalized record text: the file's contents if `pasted` is a file path, and otherwise `pasted` itself.

    If `backend` is remote, `pasted` is never treated as a path, so that users cannot discover the server's files.
    """
    if find_pasted_path(pasted, backend):
        return read_record_file(pasted)
    return records.normalize_text(pasted)


def parse_game_link(pasted: str, user: UserSession) -> int | None:
    """Return the game ID if `pasted` is the URL of a game on this server, otherwise None."""
    base_url = user.store.invitations.get_page_url() if user.backend.is_remote else ""
    match = (
        re.fullmatch(rf"{re.escape(base_url)}/game/([0-9]{{1,15}})(?:/review)?/?", pasted.strip()) if base_url else None
    )
    return int(match[1]) if match else None


def read_record_file(path_text: str) -> str:
    """Return the text of the record file at `path_text`."""
    return records.load_record(unquote_file_path(path_text), allow_pipes=False)


def unquote_file_path(path_text: str) -> str:
    """Return `path_text` without the quoting or escaping that a terminal adds. Raise `LoaError` if it is empty."""
    if (path_text := path_text.strip()).strip("'\"") in ("", "-"):
        raise LoaError("type the path of a file")
    candidates = _list_path_candidates(path_text)
    return next(filter(_is_existing_path, candidates), candidates[0])


def _is_probable_file_path(text: str) -> bool:
    if "\n" in text or "\r" in text or not 1 < len(text) <= _MAX_PATH_LENGTH:
        return False
    name = _list_path_candidates(text)[0]
    has_path_prefix = (os.path.isabs(name) or name.startswith(("~/", "./"))) and not text.startswith(("//", "/*"))
    return has_path_prefix or any(map(_is_existing_path, _list_path_candidates(text)))


def _list_path_candidates(path_text: str) -> list[str]:
    """Return the possible paths for `path_text`, which a terminal may have quoted, escaped or written as a file URL."""
    candidates = [path_text.strip("'\"")]
    with suppress(ValueError):
        if candidates[0].startswith("file://"):
            return [url2pathname(urlsplit(candidates[0]).path)]
        if len(tokens := shlex.split(path_text)) == 1:
            candidates += tokens
    return candidates


def _is_existing_path(name: str) -> bool:
    return bool(name) and os.path.exists(os.path.expanduser(name))
