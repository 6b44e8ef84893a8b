"""Parsing of games for the position index, which needs only a hash key for each position.

Most games in a large collection are unannotated Reversi games, which the engine's kernel replays several times faster
than the `rules` package does. All other games, and any with an illegal move, are replayed by `records.replay`.
"""

import json
import re
import zlib
from collections.abc import Container, Iterable, Iterator
from datetime import date
from functools import cache
from itertools import cycle
from operator import xor
from typing import NamedTuple

from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.kernel import constants
from loa_tui.records import json_format, pgn_tags, reader, replay
from loa_tui.records.parsed_game import MAX_TEXT_LENGTH, ParsedGame, RecordError
from loa_tui.rules import BLACK, WHITE, Game, History, LoaError, Position, Side, Variant
from loa_tui.rules.bitboard import SQUARES_BY_NAME
from loa_tui.rules.game_tree import GameTree
from loa_tui.rules.opening_names import find_opening_name, load_named_openings
from loa_tui.rules.reversi import ReversiPosition
from loa_tui.rules.symmetry import SYMMETRIES, transform_position
from loa_tui.rules.variants import REVERSI

_START_POSITION = REVERSI.create_position()
_MOVE_CODES = SQUARES_BY_NAME | {"pass": constants.PASS}
_MOVE = re.compile("[a-h][1-8]|pass")
_MOVE_NUMBER = re.compile(r"(\d+)\.")
_NUMBERS_IN_ORDER = [str(number) for number in range(1, 64)]
# A line with fewer than four moves may be a continuation of the previous game.
_TRANSCRIPT = re.compile("(?:[a-h][1-8]|pass){4,}")
_SLOW_PATH_TAGS = {"fen", "daily", "rules", "givenplies"}
_NUMBERED_MOVES = re.compile(
    r"(?<=\]\n)\s*+(?=1\. ?(?:d3|c4|f5|e6)\s)(?:\d+\. ?(?:(?:[a-h][1-8]|pass)\s++){1,2}+)++"
    r"(?=(?:[-\d/*]++\s*+)?(?:\[|\Z))",
    re.IGNORECASE,
)


class IndexedGame(NamedTuple):
    """One game's entry in the index that is used to look up games by position."""

    summary_tree: GameTree
    """A tree with the players, date, tags and result. Its history may have only the final position."""
    opening: str | None
    keys: list[int]
    """The hash key of the position before each move."""
    moves: list[int]
    """The moves in the kernel's integer encoding."""
    record_json: str
    """The complete game, serialized as JSON."""


def iter_position_keys(positions: Iterable[Position]) -> Iterator[int]:
    """Yield a 64-bit hash key for each of `positions`, which must be of one variant.

    A rotated or reflected position has a different key.
    """
    board = None
    for position in positions:
        adapter = get_adapter(position)
        adapter.set_position(board := board or adapter.build_board(position), position)
        yield board.get_root_key() ^ _compute_position_key_salt(type(position), position.turn)


@cache
def _compute_position_key_salt(position_class: type[Position], turn: Side) -> int:
    """Return a constant to XOR into the engine's position hash key, distinct for each `position_class` and `turn`."""
    return zlib.crc32(f"{position_class.__name__} {turn.display_name}".encode()) << 32


def index_games(
    text: str, variant: Variant | None = None, restricted_daily_dates: Container[date] = ()
) -> Iterator[IndexedGame | RecordError]:
    """Parse the game records in `text`, and yield an `IndexedGame` for each valid game or else a `RecordError`.

    `variant` is the variant to assume, or None to infer it. A daily challenge game whose date is in
    `restricted_daily_dates` is rejected.
    """
    fast_indexer = _FastReversiIndexer()

    def replay_games(parsed_game: ParsedGame) -> Iterable[IndexedGame | Game | LoaError]:
        return (variant in (None, REVERSI) and fast_indexer.index_games(parsed_game)) or replay.replay_games(
            parsed_game, variant, restricted_daily_dates
        )

    for result, parsed_game in reader.iter_games(
        _NUMBERED_MOVES.sub(_convert_to_transcript, text), variant, replay_games
    ):
        yield _index_game_tree(reader.build_annotated_tree(result, parsed_game)) if isinstance(result, Game) else result


def _convert_to_transcript(moves: re.Match[str]) -> str:
    """Convert the numbered move list in the regex match `moves` to concatenated squares, such as "f5d6c3".

    The concatenated form parses faster. Return the matched text unchanged if its move numbers are not consecutive.
    """
    parts = _MOVE_NUMBER.split(moves[0])
    move_numbers, move_text = parts[1::2], "".join(parts[::2])
    if move_numbers != _NUMBERS_IN_ORDER[: len(move_numbers)]:
        return moves[0]
    return "".join(move_text.lower().split()) + "\n"


def _index_game_tree(tree: GameTree) -> IndexedGame:
    history = tree.game.history
    keys, moves = (
        list(iter_position_keys(history.positions[:-1])),
        list(map(get_adapter(history.start).encode_move, history.moves)),
    )
    return IndexedGame(tree, find_opening_name(history), keys, moves, json.dumps(json_format.tree_to_dict(tree)))


@cache
def _build_opening_names_by_key() -> dict[int, str]:
    names_by_position = {
        transform_position(opening.position, symmetry): opening.name
        for opening in load_named_openings()
        for symmetry in SYMMETRIES
    }
    return dict(zip(iter_position_keys(names_by_position), names_by_position.values(), strict=True))


class _FastReversiIndexer:
    """A fast path for indexing unannotated Reversi games, which replays them on the engine's compiled board."""

    def __init__(self) -> None:
        self._board = get_adapter(_START_POSITION).build_board(_START_POSITION)

    def index_games(self, parsed_game: ParsedGame) -> list[IndexedGame]:
        """Return an `IndexedGame` for each game in `parsed_game`.

        Return an empty list unless every game is legal, unannotated Reversi from the standard start position. The
        caller must then use the slower general parser.
        """
        tags = parsed_game.tags
        if (
            parsed_game.error
            or parsed_game.error_if_unfinished
            or parsed_game.annotate
            or not _SLOW_PATH_TAGS.isdisjoint(tags)
        ):
            return []
        if tags.get("variant", "reversi").lower() not in ("reversi", "othello"):
            return []
        if any(len(text) > MAX_TEXT_LENGTH for text in (*tags.values(), *parsed_game.raw_tags.values())):
            return []
        games: list[IndexedGame] = []
        for group in parsed_game.move_groups:
            is_single_token = len(group) == 1 and group[0].side is None and not group[0].is_prose
            if not (is_single_token and _TRANSCRIPT.fullmatch(group[0].text)):
                return []
            if not (game := self._index_transcript(group[0].text, ParsedGame() if games else parsed_game)):
                return []
            games.append(game)
        return games

    def _index_transcript(self, transcript: str, parsed_game: ParsedGame) -> IndexedGame | None:
        if not (replayed := self._replay_transcript(transcript)):
            return None
        (keys, moves), (own, enemy, _), names = replayed, self._board.get_root_position(), _build_opening_names_by_key()
        black, white, turn = (enemy, own, WHITE) if len(moves) % 2 else (own, enemy, BLACK)
        game = replay.build_game(REVERSI, History((ReversiPosition(black, white, turn),)), parsed_game)
        opening = next((names[key] for key in reversed(keys) if key in names), None)
        summary_tree = GameTree(game, pgn_tags.select_extra_tags(parsed_game.raw_tags, game))
        return IndexedGame(
            summary_tree,
            opening,
            keys[:-1],
            moves,
            json_format.format_transcript_json(game, transcript, parsed_game.raw_tags),
        )

    def _replay_transcript(self, transcript: str) -> tuple[list[int], list[int]] | None:
        """Replay the Reversi `transcript`, such as "f5d6c3", and return its position hash keys and encoded moves.

        Forced passes are inserted. Return None if a move is illegal.
        """
        board, moves = self._board, []
        board.set_position(_START_POSITION.black, _START_POSITION.white, 0)
        keys = [board.get_root_key()]
        for move in map(_MOVE_CODES.__getitem__, _MOVE.findall(transcript)):
            if move not in (legal_moves := board.list_legal_moves()):
                if legal_moves != [constants.PASS]:
                    return None
                board.advance_root(constants.PASS)
                moves.append(constants.PASS)
                keys.append(board.get_root_key())
                if move not in board.list_legal_moves():
                    return None
            board.advance_root(move)
            moves.append(move)
            keys.append(board.get_root_key())
        salts = cycle([_compute_position_key_salt(type(_START_POSITION), side) for side in Side])
        return list(map(xor, keys, salts, strict=False)), moves
