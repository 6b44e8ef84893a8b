"""The public Python API for playing and analyzing games. The `loa_tui` package re-exports these functions."""

import os
from collections.abc import Iterator

from loa_tui import records
from loa_tui.engine import move_selection
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import VARIANTS, Game, History, LoaError, Move, Position, Variant
from loa_tui.rules.game_tree import GameTree
from loa_tui.rules.levels import check_level_exists
from loa_tui.text import join_words, quote_input

_ANALYSIS_SECONDS = 1.0
# The kernel stores search limits in 64-bit integers.
_MAX_SEARCH_LIMIT = 1e18


def new_game(game: str = "loa", position: str | None = None, *, mover_wins: bool = False) -> History:
    """Return an empty history of the variant `game`, from `position` or else from the standard start.

    If `mover_wins` is true, a Lines of Action move that connects both sides' pieces at once wins for the mover. Raise
    `LoaError` if an argument is invalid.
    """
    return History.from_moves(_get_variant(game).create_position(position, {"mover_wins": bool(mover_wins)}))


def choose_move(
    history: History | Game,
    level: str | int = "medium",
    *,
    seed: int = 0,
    seconds: float = move_selection.EXPERT_SECONDS,
) -> Move:
    """Return the move that the computer at `level` plays after `history`.

    The same `seed` gives the same move, except at the Expert level, which searches for `seconds`. Raise `LoaError` if
    an argument is invalid or the game is over.
    """
    check_level_exists(level := str(level))
    _check_search_limits_in_range(seconds=seconds)
    history = _get_unfinished_history(history)
    return move_selection.choose_move(history, level, seed, SearchLimits(), seconds=seconds)


def analyse(history: History | Game, *, seconds: float | None = None, nodes: int | None = None) -> Analysis:
    """Search the last position of `history`, and return the engine's best line with its score for the side to move.

    The search stops at `seconds` or `nodes`, whichever is reached first, or after one second if neither is given. With
    only `nodes`, the result is deterministic. Raise `LoaError` if a limit is invalid or the game is over.
    """
    _check_search_limits_in_range(seconds=seconds, nodes=nodes)
    history = _get_unfinished_history(history)
    search_limits = SearchLimits(nodes, _ANALYSIS_SECONDS if seconds is None and nodes is None else seconds)
    return Engine(history.start, move_selection.EXPERT_HASH_KILOBYTES).search_position(history, search_limits)


def read_games(text: str, game: str | None = None) -> Iterator[Game]:
    """Yield each game in the record `text`. Raise `LoaError` at the first invalid game.

    `game` is the variant key to assume if the record does not specify one.
    """
    for result in records.read(records.normalize_text(text), _get_variant(game) if game else None):
        if isinstance(result, LoaError):
            raise result
        yield result


def load_games(path: str | os.PathLike[str], game: str | None = None) -> Iterator[Game]:
    """Yield each game in the file at `path`, whose encoding is detected. Raise `LoaError` at the first invalid game.

    `game` is the variant key to assume if the record does not specify one.
    """
    return read_games(records.load_record(os.fspath(path)), game)


def write_game(game: Game | History, to: str = "pgn") -> str:
    """Return `game` as a record in the format `to`: `pgn`, `sgf`, `ggf`, `text`, `transcript` or `csv`."""
    _check_value_in_choices(to, tuple(records.WRITERS), "format")
    tree = GameTree(game if isinstance(game, Game) else Game(_infer_variant(game.start), game))
    return records.RecordWriter(to).format_tree(tree)


def _get_variant(key: str) -> Variant:
    _check_value_in_choices(key, tuple(VARIANTS), "game")
    return VARIANTS[key]


def _infer_variant(start: Position) -> Variant:
    """Return the variant whose standard start position is `start`, or else the first variant that uses the class of
    `start`.
    """
    candidates = [variant for variant in VARIANTS.values() if variant.position_class is type(start)]
    return next((variant for variant in candidates if variant.start_notation == str(start)), candidates[0])


def _check_value_in_choices(value: str, choices: tuple[str, ...], label: str) -> None:
    if value not in choices:
        raise LoaError(f"{quote_input(str(value))} is not a {label}; choose {join_words(choices, 'or')}")


def _check_search_limits_in_range(**limits: float | None) -> None:
    for name, limit in limits.items():
        if limit is not None and not 0 < limit < _MAX_SEARCH_LIMIT:
            raise LoaError(f"{name} must be a number above 0 and under {_MAX_SEARCH_LIMIT:.0e}, not {limit}")


def _get_unfinished_history(game: History | Game) -> History:
    """Return the `History` of `game`, which is a `Game` or a `History`.

    Raise `LoaError` if the game is over, and `TypeError` if `game` has any other type.
    """
    history = game.history if isinstance(game, Game) else game
    if not isinstance(history, History):
        raise TypeError(f"expected a History or a Game, not {type(game).__name__}")
    if history.outcome:
        raise LoaError(f"the game is over: {history.outcome.headline}")
    return history
