"""Parsing of record formats that have one game per line, such as game URLs. URLs are only parsed, and never fetched.

This module also detects game lists in which the player names follow the moves.
"""

import re
from itertools import islice
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from loa_tui.records import dialects, move_syntax, pgn, pgn_tags, positions, replay, tokenizer
from loa_tui.records.parsed_game import MoveToken, ParsedGame
from loa_tui.records.positions import FenDialect

URL_PATTERN = re.compile(r"""(?:https?://|(?<![\w./])www\.)[^\s<>"`()]*[^\s<>"`().,;!?']""", re.IGNORECASE)
"""A URL, excluding trailing sentence punctuation."""
URL_WITHOUT_MOVES_MESSAGE = (
    "the link carries no moves, and nothing is fetched; open it, copy the game's moves or record, and paste that"
)
_PLAYSTRATEGY_PAGES = ("analysis", "editor")
_SAMPLE_WORD_COUNT = 100
_URL_SAMPLE_LENGTH = 100_000
_MAX_URL_PART_COUNT = 40


def is_url_list(text: str) -> bool:
    """Return whether the first `_SAMPLE_WORD_COUNT` words of `text` are all URLs."""
    first_words = islice(re.compile(r"[^\s<>]+").finditer(text, 0, _URL_SAMPLE_LENGTH), _SAMPLE_WORD_COUNT)
    return all(URL_PATTERN.fullmatch(match[0]) for match in first_words)


def contains_url(text: str) -> bool:
    """Return whether the first `_URL_SAMPLE_LENGTH` characters of `text` contain a URL."""
    return bool(URL_PATTERN.search(text, 0, _URL_SAMPLE_LENGTH))


def parse_url(url: str) -> ParsedGame | None:
    """Return the game or position encoded in `url`, or None if it has neither."""
    try:
        parts = urlsplit(url.replace("&amp;", "&"))
    except ValueError:
        return None
    parsed_game, segments = ParsedGame(), _list_url_path_segments(parts)
    _set_position_from_url_path(parsed_game, segments, dialects.find_fen_dialect(parts.netloc))
    fields = [*parse_qsl(parts.query), *parse_qsl(parts.fragment.rpartition("?")[2])][:_MAX_URL_PART_COUNT]
    for name, value in fields:
        _apply_url_query_parameter(parsed_game, name, value)
    for value in (*segments, unquote(parts.query)):
        _apply_url_query_parameter(parsed_game, "", value)
    if not (parsed_game.move_groups or "fen" in parsed_game.tags):
        return None
    dialects.normalize_result_tag(parsed_game)
    if unsupported_variant := dialects.find_unsupported_variant(unquote(f"{parts.path} {parts.query}")):
        parsed_game.tags["variant"] = unsupported_variant
    return parsed_game


def _list_url_path_segments(parts: SplitResult) -> list[str]:
    """Return the path segments of the split URL `parts`. A path in the URL's fragment, such as "#/game/f5d6", is
    included.
    """
    path = f"{parts.path}/{parts.fragment.partition('?')[0]}"
    return [segment for segment in unquote(path).split("/") if segment][:_MAX_URL_PART_COUNT]


def _set_position_from_url_path(parsed_game: ParsedGame, segments: list[str], fen_dialect: FenDialect | None) -> None:
    """Set the FEN, FEN dialect and variant of `parsed_game` if the URL path `segments` end with a board position.

    A path of the form /analysis/VARIANT/FEN or /editor/VARIANT/FEN is in the FEN dialect of the PlayStrategy website.
    Any other path is given `fen_dialect`.
    """
    parsed_game.fen_dialect = (
        FenDialect.PLAYSTRATEGY if any(segment in _PLAYSTRATEGY_PAGES for segment in segments) else fen_dialect
    )
    for index in range(len(segments)):
        if position := _extract_position_from_url_value("/".join(segments[index:])):
            parsed_game.tags["fen"] = position
            if index and (
                pgn_tags.find_variant(segments[index - 1]) or (index > 1 and segments[index - 2] in _PLAYSTRATEGY_PAGES)
            ):
                parsed_game.tags["variant"] = segments[index - 1]
            return


def _extract_position_from_url_value(value: str) -> str:
    """Return the URL component `value` if it consists of a board position and nothing else, and "" otherwise.

    Underscores are replaced with spaces if that makes `value` a board position.
    """
    for text in (value.strip(), value.replace("_", " ").strip()):
        if positions.find_position(text) == ("", text, "") and not tokenizer.is_move(text.lower()):
            return text
    return ""


def _apply_url_query_parameter(parsed_game: ParsedGame, name: str, value: str) -> None:
    """Store the URL query parameter `name`=`value` in `parsed_game`.

    If `name` is unknown, the parameter is used only if `value` is a board position or a move sequence that is legal
    from a standard start position.
    """
    tag_name = dialects.resolve_tag_name(name)
    if position := _extract_position_from_url_value(value):
        parsed_game.tags.setdefault("fen", position)
    elif tag_name == "moves" or not (tag_name or parsed_game.move_groups):
        tokens = tokenizer.tokenize_line(move_syntax.normalize_move_text(value.replace("_", " ")))
        moves = [MoveToken(token["move"]) for token in tokens if token["move"]]
        if moves and (tag_name or replay.is_legal_from_standard_start(moves)):
            parsed_game.move_groups = [moves]
    if tag_name not in ("", "moves"):
        dialects.add_aliased_tags(parsed_game, {name: value})


# Logistello's format: + before Black's moves and - before White's, then Black's disc difference and an unused number.
_LOGISTELLO_LINE = re.compile(r"(?P<moves>(?:[-+][a-h][1-8] ?)++): ?(?P<lead>[-+]?\d{1,2})(?: \d+)*")
_NAME_EQUALS_MOVES = re.compile(r"(?P<name>[^=＝{;]{1,200}?)\s*[=＝]\s*(?P<moves>\S.*)")
_MAX_LINE_LENGTH = 100_000


def parse_one_line_game(line: str) -> ParsedGame | None:
    """Parse `line` as a complete game in a single-line format, or return None if `line` is in no such format.

    The formats are a URL that contains moves, the Logistello program's `+f5-d6: +02`, and `TITLE=MOVES`.
    """
    if len(line) > _MAX_LINE_LENGTH:
        return None
    if url_match := URL_PATTERN.search(line):
        # A URL next to moves or inside a comment is not a game.
        is_in_prose = re.search("[{;]", line[: url_match.start()]) or tokenizer.count_square_names(
            URL_PATTERN.sub(" ", line)
        )
        return None if is_in_prose else parse_url(url_match[0])
    if line.startswith(("+", "-")) and (logistello_match := _LOGISTELLO_LINE.fullmatch(" ".join(line.lower().split()))):
        disc_difference = int(logistello_match["lead"])
        result = "1-0" if disc_difference > 0 else "0-1" if disc_difference < 0 else "draw"
        return ParsedGame({"result": result}, [[MoveToken(re.sub("[-+ ]", "", logistello_match["moves"]))]])
    return _parse_name_equals_moves_line(line)


def _parse_name_equals_moves_line(line: str) -> ParsedGame | None:
    if not (match := _NAME_EQUALS_MOVES.fullmatch(line)):
        return None
    tokens = tokenizer.tokenize_line(move_syntax.normalize_move_text(match["moves"]))
    parsed_game = ParsedGame(move_groups=[[MoveToken(token["move"]) for token in tokens if token["move"]]])
    # A magic disc such as f5=r also contains "=", but the text after it is not a legal opening.
    if not (tokenizer.is_move_line(tokens) and replay.has_playable_start(parsed_game)):
        return None
    parsed_game.tags = {"result": next((token["result"] for token in tokens if token["result"]), "*")}
    parsed_game.raw_tags = {"Title": match["name"]}
    return parsed_game


_PLAYER_NAME_LINE = re.compile(
    r"""^[ \t>]*+\[?(?:black|white)(?: player)? *[:："](?! *l?[a-h][1-8]\b).*""", re.I | re.M
)
_LABELLED_LINE = re.compile(r"([^\W\d][\w .]{0,30}?)\s*[:：]\s*(.*)")
_NAME_SAMPLE_LENGTH = 5000


def has_player_names_after_moves(text: str) -> bool:
    """Return whether each game in `text` has its player names after its moves.

    Only the end of `text` and its first paragraph are examined.
    """
    tail = text[-_NAME_SAMPLE_LENGTH:]
    if (names := list(_PLAYER_NAME_LINE.finditer(tail))) and not _contains_moves(tail[names[-1].end() :]):
        before_names = tail[: names[-1].start()]
        return _contains_moves(before_names) and not _has_no_moves_after_last_game_heading(text, before_names)
    first_paragraph = text[:_NAME_SAMPLE_LENGTH].strip().partition("\n\n")[0]
    names = list(_PLAYER_NAME_LINE.finditer(first_paragraph))
    return (
        bool(names)
        and _contains_moves(first_paragraph[: names[0].start()])
        and not _contains_moves(first_paragraph[names[0].end() :])
    )


def _has_no_moves_after_last_game_heading(text: str, before_names: str) -> bool:
    """Return whether `text` starts with "Game: ", and its last game has no moves before the "Black: " line.

    The last game starts at the last "Game: " line in `before_names`, which is the end of `text` up to the last line
    that names a player. Return False if `before_names` has no "Game: " line.
    """
    _, heading, rest = before_names.rpartition("\nGame: ")
    before_black = rest.partition("\nBlack: ")[0]
    return text.startswith("Game: ") and bool(heading) and not _contains_moves(f"Game: {before_black}")


def _contains_moves(text: str) -> bool:
    return any(
        tokenizer.count_square_names(move_syntax.normalize_move_text(line))
        for line in text.split("\n")
        if not parse_line_tags(line.strip())
    )


def parse_line_tags(line: str) -> dict[str, str]:
    """Return the tags in a `line` such as `Round: 1` or `[Black "Ann"]`, or an empty dict if it also has moves."""
    if pgn.starts_with_tag(line):
        tags, rest = pgn.parse_tags(line)
        return {} if rest else tags
    if not (match := _LABELLED_LINE.fullmatch(line)):
        return {}
    tokens = tokenizer.tokenize_line(move_syntax.normalize_move_text(match[2]))
    has_moves = tokenizer.count_square_names(move_syntax.normalize_move_text(match[2])) and tokenizer.is_move_line(
        tokens
    )
    return {} if has_moves else {match[1]: match[2]}
