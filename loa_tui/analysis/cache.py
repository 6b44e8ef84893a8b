"""Database cache of game analyses, so that reopening a review needs no search."""

import json
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from hashlib import sha256
from typing import Any, NamedTuple

from loa_tui.engine import weights
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.kernel.limits import COMPILED
from loa_tui.rules import History, LoaError, Position
from loa_tui.session.user_session import UserSession
from loa_tui.storage import StoreError
from loa_tui.version import VERSION


class CachedReview(NamedTuple):
    """The stored state of a review."""

    analyses: Mapping[int, Analysis]
    """The analysis of each ply that has been searched."""
    is_verified: bool = False
    """Whether `analyses` includes the results of the searches that verify the marks."""


@cache
def _compute_weights_checksum(family: str) -> int:
    return zlib.crc32(weights.get_weights_path(family).read_bytes())


def build_engine_fingerprint(start: Position) -> list[object]:
    """Return the JSON-serializable values that determine search results in the variant of `start`.

    The version stands for the search's code. The weights and parameters can also change between two releases.
    """
    return [VERSION, COMPILED, _compute_weights_checksum(start.FAMILY), get_adapter(start).search_params]


def build_cache_key(history: History) -> str:
    """Return the cache key of `history`, which changes with the engine and with the scale of win probabilities."""
    start = history.start
    key_parts = [*build_engine_fingerprint(start), get_adapter(start).human_score_scale]
    key_parts += [str(start), start.get_options(), *map(str, history.moves)]
    return sha256(json.dumps(key_parts).encode()).hexdigest()


def save_cache_entry(user: UserSession, key: str, text: str) -> None:
    """Save `text` under `key` in the analysis cache of `user`.

    A `StoreError` is ignored and the write is not retried, since the entry can be recomputed.
    """
    with suppress(StoreError), user.retry_queue.disable_busy_timeout_if_failing():
        user.store.learning.save_analysis(user.player.id, key, text)


def load_cache_entry(user: UserSession, key: str) -> str | None:
    """Return the text saved under `key` for `user`, or None if it is missing or unreadable."""
    with suppress(LoaError):
        return user.store.learning.find_analysis(user.player.id, key)
    return None


def save_review(user: UserSession, history: History, review: CachedReview) -> None:
    """Save `review`, the state of the review of the game `history`, in the analysis cache of `user`."""
    rows = [[ply, *serialize_analysis(analysis)] for ply, analysis in review.analyses.items()]
    save_cache_entry(user, build_cache_key(history), json.dumps({"analyses": rows, "verified": review.is_verified}))


def serialize_analysis(analysis: Analysis) -> list[object]:
    """Return the fields of `analysis` as JSON-serializable values."""
    line, capture = (
        " ".join(map(str, analysis.line)),
        serialize_analysis(analysis.capture_line) if analysis.capture_line else None,
    )
    return [line, analysis.score, analysis.exact, analysis.depth, analysis.second_best_score, capture]


def load_review(user: UserSession, history: History) -> CachedReview:
    """Return the cached review of `history`. It has no analyses if the entry is missing or any part is corrupt."""
    try:
        entry = json.loads(load_cache_entry(user, build_cache_key(history)) or "{}")
        analyses = {ply: deserialize_analysis(history, ply, *row) for ply, *row in entry["analyses"]}
        return CachedReview(analyses, entry["verified"] is True)
    except LoaError, ValueError, TypeError, AttributeError, LookupError, OverflowError, RecursionError:
        return CachedReview({})


def deserialize_analysis(
    history: History,
    ply: int,
    line: str,
    score: int,
    exact: bool,
    depth: int,
    second_best_score: int | None,
    capture_line_fields: list[Any] | None,
) -> Analysis:
    """Return the analysis of `history` at `ply` from the values that `serialize_analysis` returned.

    Raise `ValueError` or `LoaError` if they are invalid in that position.
    """
    moves = History.from_moves(history.positions[ply], line.split()).moves
    if not moves or ply < 0 or history.get_prefix(ply).outcome or max(abs(score), abs(second_best_score or 0)) > 1e6:
        raise ValueError(f"invalid cached analysis: {ply=}, {line=}, {score=}, {second_best_score=}")
    capture_analysis = deserialize_analysis(history, ply, *capture_line_fields) if capture_line_fields else None
    return Analysis(
        moves,
        int(score),
        bool(exact),
        int(depth),
        None if second_best_score is None else int(second_best_score),
        capture_analysis,
    )
