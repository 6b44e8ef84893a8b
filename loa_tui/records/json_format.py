"""Parsing and serialization of game records in JSON.

The project's own format is used for scripts and stored studies. The format of the Othello Quest app is also parsed.
Array elements are decoded one at a time, so a long array is never fully decoded in memory.
"""

import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from loa_tui.records import dialects, move_syntax, pgn_tags, positions, tokenizer
from loa_tui.records.decoding import strip_colour_codes
from loa_tui.records.movetext import add_comment
from loa_tui.records.parsed_game import (
    MAX_JSON_VALUE_COUNT,
    MAX_PLY_COUNT,
    MAX_TEXT_LENGTH,
    TEXT_TOO_LONG_MESSAGE,
    TOO_MANY_MOVES_MESSAGE,
    MoveToken,
    ParsedGame,
    RecordError,
)
from loa_tui.rules import BLACK, WHITE, Game, LoaError
from loa_tui.rules.game_tree import MAX_NODE_COUNT, GameNode, GameTree, TreeLimitError
from loa_tui.rules.opening_names import find_opening_name
from loa_tui.rules.variants import REVERSI
from loa_tui.text import quote_input

# A Markdown code fence or comments around the JSON.
_IGNORED_TEXT = r"(?:\s++|```\w*+|//.*+|#.*+|/\*(?s:.*?)\*/)*+"
_SKIPPED_TEXT = re.compile(_IGNORED_TEXT)
_JSON_START = re.compile(
    rf'(?:(?s:.{{0,1000}}?)^```json)?{_IGNORED_TEXT}(?=(?:\[\s*+)?\{{\s*+"|\[\s*+\]\s*+\Z)', re.M | re.I
)
_INITIAL_WINDOW_LENGTH = 2048
# Decoding a value that the window truncates fails within this many characters of its end, except in a string.
_MAX_TOKEN_LENGTH = 32
_TOO_MANY_VALUES_MESSAGE = f"its JSON has more than {MAX_JSON_VALUE_COUNT:,} values, which is the limit"
_TYPE_NAMES = {str: "text", list: "a list", dict: "an object", int: "a whole number", bool: "true or false"}
_TYPE_NAMES |= {float: "a fraction"}
_DECODER = json.JSONDecoder()


def is_json(text: str) -> bool:
    """Return whether `text` starts with a JSON object or an array of objects."""
    return bool(_JSON_START.match(text))


def iter_top_level_values(text: str) -> Iterator[object]:
    """Yield each top-level JSON object in `text`, and each element of a top-level JSON array.

    Raise `RecordError` at the first syntax error.
    """
    offset = start.end() if (start := _JSON_START.match(text)) else 0
    while text.startswith(("[", "{"), offset):
        if text[offset] == "{":
            value, offset = _decode_json_value(text, offset)
            yield value
        else:
            offset = _skip_whitespace_and_comments(text, offset + 1)
            while not text.startswith("]", offset):
                value, offset = _decode_json_value(text, offset)
                yield value
                if not text.startswith((",", "]"), offset := _skip_whitespace_and_comments(text, offset)):
                    raise _build_syntax_error(text, offset, "Expecting ',' or ']'")
                offset = _skip_whitespace_and_comments(text, offset + 1) if text[offset] == "," else offset
            offset += 1
        offset = _skip_whitespace_and_comments(text, offset)
    if (
        tokenizer.count_square_names(text[offset : offset + _INITIAL_WINDOW_LENGTH])
        or len(text) - offset > _INITIAL_WINDOW_LENGTH
    ):
        raise _build_syntax_error(text, offset, "Extra data")


def _skip_whitespace_and_comments(text: str, offset: int) -> int:
    return match.end() if (match := _SKIPPED_TEXT.match(text, offset)) else offset


def _decode_json_value(text: str, offset: int) -> tuple[object, int]:
    """Decode the JSON value at `offset` in `text`, and return it with its end offset.

    Decoding is attempted on successively longer slices of `text`, so that an oversized value raises `RecordError`
    before all of it is decoded.
    """
    window_length = _INITIAL_WINDOW_LENGTH
    while True:
        window = text[offset : offset + window_length]
        try:
            value, length = _DECODER.raw_decode(window)
            return value, offset + length
        except json.JSONDecodeError as error:
            is_truncated = error.pos > len(window) - _MAX_TOKEN_LENGTH or error.msg.startswith("Unterminated")
            if not is_truncated or len(window) < window_length:
                raise _build_syntax_error(text, offset + error.pos, error.msg) from None
        except ValueError, RecursionError:
            raise _build_syntax_error(text, offset, "Too deep a list, or too long a number") from None
        if sum(map(window.count, "[{")) + window.count('"') // 2 > MAX_JSON_VALUE_COUNT:
            raise RecordError(_TOO_MANY_VALUES_MESSAGE)
        window_length += window_length // 2


def _build_syntax_error(text: str, offset: int, cause: str) -> RecordError:
    return RecordError(f"its JSON can't be read: {json.JSONDecodeError(cause, text, offset)}")


def get_type_checked_field(json_object: object, name: str, expected_type: type) -> Any:
    """Return `json_object[name]`, or `expected_type()` if the field is missing or null.

    Raise `RecordError` if `json_object` is not a dict, or if the field's type is not `expected_type`.
    """
    if not isinstance(json_object, dict):
        raise RecordError("a game, and each of its parts, is a JSON object")
    if (value := json_object.get(name)) is None:
        return expected_type()
    if type(value) is not expected_type:
        raise RecordError(f"its {name} should be {_TYPE_NAMES[expected_type]}, not {_TYPE_NAMES[type(value)]}")
    return value


_QUEST_TERMINATIONS = {"RESIGN": "resigned", "TIMEUP": "time", "TIME": "time", "DISCONNECT": "abandoned"}


def is_othello_quest_game(game: object) -> bool:
    """Return whether the JSON value `game` is in Othello Quest's format."""
    return isinstance(game, dict) and isinstance(game.get("position"), dict)


def parse_othello_quest_game(game: object) -> ParsedGame:
    """Convert `game`, a JSON object exported by the Othello Quest app, to a `ParsedGame`.

    The first entry of "players" is Black. The result is taken from a status such as "LOSE:RESIGN" in the move list.
    """
    position, game_type = get_type_checked_field(game, "position", dict), get_type_checked_field(game, "gtype", str)
    if (game_type and "reversi" not in game_type.lower()) or get_type_checked_field(position, "size", int) not in (
        0,
        8,
    ):
        raise RecordError(f"the type {quote_input(game_type)} is not Reversi on 8 by 8 squares")
    names = [
        get_type_checked_field(player, "name", str) for player in get_type_checked_field(game, "players", list)[:2]
    ]
    tags = dict(zip(("black", "white"), names, strict=False))
    tags |= {"variant": REVERSI.key, "date": str(get_type_checked_field(game, "created", str))}
    move_texts = []
    # A preset opening is stored separately from the players' moves.
    if start := get_type_checked_field(position, "startPos", str)[:MAX_TEXT_LENGTH]:
        if positions.find_position(start):
            tags["fen"] = start
        else:
            move_texts += start.split()
            tags["givenplies"] = str(len(re.findall(r"[a-h][1-8]", start.lower())))
    for entry in get_type_checked_field(position, "moves", list):
        move_texts += [move] if (move := get_type_checked_field(entry, "m", str)) else []
        status, _, termination = get_type_checked_field(entry, "s", str).upper().partition(":")
        if status in ("LOSE", "WIN"):
            tags |= {
                "result": f"mover {'wins' if status == 'WIN' else 'loses'}",
                "termination": _QUEST_TERMINATIONS.get(termination, ""),
            }
        elif status == "DRAW":
            tags["result"] = "draw"
    if len(move_texts) > MAX_PLY_COUNT:
        raise RecordError(TOO_MANY_MOVES_MESSAGE)
    return ParsedGame(
        tags, [[MoveToken(move_syntax.normalize_move_text(text[:MAX_TEXT_LENGTH])) for text in move_texts]]
    )


_RESULTS = {"black": "1-0", "white": "0-1", "draw": "1/2-1/2"}
_TEXT_FIELDS = {"game": "variant", "reason": "termination", "black": "black", "white": "white"}
_TEXT_FIELDS |= {"date": "date", "daily": "daily"}
# "start" is this project's field name. The others are accepted so that a start position is never ignored.
_TEXT_FIELDS |= dict.fromkeys(("board", "position", "fen", "start"), "fen")
_MAX_NAG = 255


def game_to_dict(game: Game) -> dict[str, object]:
    """Return `game` as a JSON-serializable dict, in the format of the CLI's JSON output."""
    outcome, score = game.outcome, game.score
    json_object: dict[str, object] = {
        "game": game.variant.key,
        "start": str(game.history.start),
        "options": game.history.start.get_options(),
        "moves": [str(move) for move in game.history.moves],
        "result": outcome.result if outcome else None,
        "reason": outcome.termination.value if outcome else None,
        "black": game.players[BLACK].name or None,
        "white": game.players[WHITE].name or None,
        "date": game.played_on or None,
        "daily": str(game.daily) if game.daily else None,
        "opening": find_opening_name(game.history),
    }
    if score:
        json_object["score"] = score.points
    if game.given_ply_count:
        json_object["given_plies"] = game.given_ply_count
    return json_object


def tree_to_dict(tree: GameTree) -> dict[str, object]:
    """Return `tree` as a JSON-serializable dict: the fields of `game_to_dict`, plus "tags" and "nodes" if non-empty.

    "nodes" is a flat list of the tree's nodes, in which each node has the list index of its parent.
    """
    game = tree.game
    json_object = game_to_dict(game)
    if tags := tree.tags | (
        {"TimeControl": pgn_tags.format_time_control(game.time_control)} if game.time_control else {}
    ):
        json_object["tags"] = tags
    if tree.count_annotations():
        node_indexes = {id(node): index for index, node in enumerate(tree.root.iter_nodes())}
        json_object["nodes"] = [_node_to_dict(node, node_indexes) for node in tree.root.iter_nodes()]
    return json_object


def format_transcript_json(game: Game, transcript: str, raw_tags: Mapping[str, str]) -> str:
    """Serialize a Reversi game as compact JSON.

    The players, date and result come from `game`, and the PGN tags from `raw_tags`. `transcript` is the concatenated
    moves from the standard start position, such as "f5d6c3".
    """
    outcome_fields = (
        {"result": game.declared_outcome.result, "reason": game.declared_outcome.termination.value}
        if game.declared_outcome
        else {}
    )
    players = {side.display_name.lower(): game.names[side] for side in (BLACK, WHITE)}
    json_object = {"game": game.variant.key, "moves": [transcript], "date": game.played_on, "tags": raw_tags}
    return json.dumps(json_object | players | outcome_fields)


def _node_to_dict(node: GameNode, node_indexes: dict[int, int]) -> dict[str, object]:
    json_object: dict[str, object] = (
        {"parent": node_indexes[id(node.parent)], "move": str(node.move)} if node.parent else {}
    )
    annotations = {"marks": list(node.nags), "comment": node.comment, "preface": node.starting_comment}
    return json_object | {name: value for name, value in annotations.items() if value}


def parse_games(text: str) -> Iterator[ParsedGame]:
    """Yield a parsed game for each JSON object in `text`, with its `error` set if the object is invalid."""
    try:
        for game in iter_top_level_values(text):
            try:
                yield parse_othello_quest_game(game) if is_othello_quest_game(game) else _parse_game_object(game)
            except LoaError as error:
                yield ParsedGame(error=str(error))
    except LoaError as error:
        yield ParsedGame(error=str(error))


def _parse_game_object(game: object) -> ParsedGame:
    moves, raw_tags = get_type_checked_field(game, "moves", list), get_type_checked_field(game, "tags", dict)
    if not all(isinstance(text, str) for text in (*moves, *raw_tags.values())):
        raise LoaError("its moves and its tags should all be text")
    if len(moves) > MAX_PLY_COUNT:
        raise LoaError(TOO_MANY_MOVES_MESSAGE)
    if any(len(text) > MAX_TEXT_LENGTH for text in moves):
        raise LoaError(TEXT_TOO_LONG_MESSAGE)
    tags = {
        tag: strip_colour_codes(text)
        for name, tag in _TEXT_FIELDS.items()
        if (text := get_type_checked_field(game, name, str))
    }
    if unsupported_variant := dialects.find_unsupported_variant(get_type_checked_field(game, "variant", str)):
        tags["variant"] = unsupported_variant
    result = get_type_checked_field(game, "result", str)
    tags |= {"result": _RESULTS.get(result, result), "timecontrol": raw_tags.get("TimeControl", "")}
    tags["givenplies"] = str(get_type_checked_field(game, "given_plies", int) or "")
    if "daily" in tags and isinstance(game, dict):
        tags["score"] = str(game.get("score"))
    if get_type_checked_field(get_type_checked_field(game, "options", dict), "mover_wins", bool):
        tags["rules"] = pgn_tags.MOVER_WINS
    nodes = get_type_checked_field(game, "nodes", list)
    move_groups = [[MoveToken(text.lower()) for text in moves]]
    return ParsedGame(
        tags, move_groups, raw_tags=raw_tags, annotate=partial(_add_json_annotations_to_tree, nodes) if nodes else None
    )


def _add_json_annotations_to_tree(entries: list[object], tree: GameTree) -> None:
    if len(entries) > MAX_NODE_COUNT + 1:
        tree.warnings.append(f"{TreeLimitError()}; only the main line is kept")
        return
    unmatched_ids = {id(node) for node in tree.root.iter_nodes()}
    nodes: list[GameNode | None] = []
    for index, entry in enumerate(entries):
        node = None
        try:
            node = _get_or_create_game_node(entry, nodes, unmatched_ids) if index else tree.root
            if node:
                nags = get_type_checked_field(entry, "marks", list)
                node.nags = tuple(nag for nag in nags if type(nag) is int and 0 <= nag <= _MAX_NAG)
                add_comment(tree, node, get_type_checked_field(entry, "comment", str))
                add_comment(tree, node, get_type_checked_field(entry, "preface", str), is_starting_comment=bool(index))
        except LoaError as error:
            tree.warnings.append(f"a variation stops before node {index}: {error}")
        nodes.append(node)


def _get_or_create_game_node(
    entry: object, previous_nodes: list[GameNode | None], unmatched_ids: set[int]
) -> GameNode | None:
    """Return the game tree node for `entry`, an element of the JSON "nodes" list, adding a variation if necessary.

    `previous_nodes` holds the node of each earlier element, or None for an invalid element. Return None if the parent
    of `entry` is invalid.

    `unmatched_ids` holds the `id()` values of the mainline nodes that this function has not returned yet. When a
    mainline node is returned, its `id()` is removed from the set.
    """
    if not 0 <= (parent_index := get_type_checked_field(entry, "parent", int)) < len(previous_nodes):
        raise LoaError(f"its parent should be the number of an earlier node, not {parent_index}")
    parent: GameNode | None = previous_nodes[parent_index]
    if not parent:
        return None
    move = parent.position.parse_move(get_type_checked_field(entry, "move", str))
    for child in parent.children[:1]:
        if id(child) in unmatched_ids and child.move == move:
            unmatched_ids.remove(id(child))
            return child
    if not parent.children and parent.is_mainline:
        raise LoaError("it goes on after the end of the game")
    return parent.add_variation(move)
