"""A line-based parser for both PGN and informal move lists, since records often mix the two."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise

from loa_tui.records import (
    diagrams,
    dialects,
    line_formats,
    move_syntax,
    movetext,
    pgn,
    positions,
    replay,
    text_format,
    tokenizer,
)
from loa_tui.records.movetext import MovetextBuffer
from loa_tui.records.parsed_game import (
    MAX_PLY_COUNT,
    MAX_TAG_COUNT,
    MAX_TEXT_LENGTH,
    TEXT_TOO_LONG_MESSAGE,
    TOO_MANY_MOVES_MESSAGE,
    TOO_MANY_TAGS_MESSAGE,
    MoveToken,
    ParsedGame,
)
from loa_tui.records.tokenizer import CommentStripper, Token
from loa_tui.rules import Side, Variant

_PLAIN_RESULTS = {"1-0", "0-1", "1/2-1/2"}
_LINE = re.compile(r"[^\n]*+\n?")
_BEFORE_MORE_TAGS = re.compile(r'(?<=[\d*]) (?= *+\[\w+ +")')
_COLUMNS = re.compile(r"\t|  |[,;|]")
_SOLUTION = re.compile(r"^(?:solution|answer|moves?|best(?: move| line)?)\s*:", re.IGNORECASE)
_GAME_TITLE = re.compile(r"^\W*(?:game|round|board|partie) \W?\d|\w (?:vs?|versus|against)\.? \w")
_SWAPPED_LEGEND_MESSAGE = (
    "its legend has X, * or B for White, or O or W for Black; here they are always the other way round"
)
_DISC_DIFFERENCE = re.compile(r"[-+]\d+")
# A list with no numbers yields its complete games whenever it has grown by this many words, to bound memory.
_WORDS_PER_BATCH = 2000
# A batch retains its last game and those that backtracking may change, and a move may be written as two words.
_MAX_RETAINED_WORD_COUNT = 2 * (1 + replay.MAX_BACKTRACK_GAME_COUNT) * MAX_PLY_COUNT


def parse_games(text: str, variant: Variant | None = None, is_fragment: bool = False) -> Iterator[ParsedGame]:
    """Yield the games in `text`, which is PGN or informal move lists.

    `variant` is the variant that the user specified, or None. `is_fragment` is true if `text` is only part of a record,
    such as a CSV cell, whose start position may be given elsewhere. The moves of a fragment are not replayed to find
    the boundaries between games.
    """
    if diagrams.has_commented_diagram(text):
        rest = diagrams.strip_commented_diagrams(text)
        text = (
            rest
            if _has_recognizable_start(next(_parse_games_line_by_line(rest), ParsedGame()))
            else diagrams.uncomment_diagrams(text)
        )
    return _parse_games_line_by_line(text, variant, is_fragment)


def _has_recognizable_start(parsed_game: ParsedGame) -> bool:
    """Return whether `parsed_game` has a start position, or opening moves that are legal from a standard start."""
    return "fen" in parsed_game.tags or replay.is_legal_from_standard_start(
        [move for group in parsed_game.move_groups[:20] for move in group]
    )


def _parse_games_line_by_line(
    text: str, variant: Variant | None = None, is_fragment: bool = False
) -> Iterator[ParsedGame]:
    parser = _TextParser(
        "\n" in text and line_formats.has_player_names_after_moves(text),
        line_formats.is_url_list(text),
        variant,
        is_fragment,
    )
    for line in diagrams.join_diagram_lines(_iter_lines(text)):
        yield from parser.feed_line(line)
    yield from parser.finish_game()


def _has_annotations(text: str) -> bool:
    return bool(movetext.ANNOTATION_PATTERN.search(text))


def _normalize_tags(parsed_game: ParsedGame) -> ParsedGame:
    dialects.normalize_dialect(parsed_game)
    parsed_game.tags = pgn.normalize_tag_names(parsed_game.tags)
    return parsed_game


def _iter_lines(text: str) -> Iterator[str]:
    for match in _LINE.finditer(text):
        line = match[0].strip()
        yield line.lstrip("> \t") if line.startswith(">") else line


class _TextParser:
    def __init__(self, has_trailing_names: bool, is_url_list: bool, variant: Variant | None, is_fragment: bool) -> None:
        self.has_trailing_names, self.is_url_list = has_trailing_names, is_url_list
        self.variant, self.is_fragment = variant, is_fragment
        self.current_line: str | None = None
        """The line of moves that is being parsed, or None between lines."""
        self.unsupported_variant = ""
        """The name of an unsupported variant, if a title has mentioned one."""
        self.next_turn: Side | None = None
        """The stated side to move of a position that has not been parsed yet."""
        self.has_swapped_legend = False
        """Whether a legend has assigned a piece symbol to the opposite side."""
        self.title = ""
        """The last line of prose, if no move has followed it."""
        self.last_line_has_title = False
        self._reset_game_state()

    def _reset_game_state(self) -> None:
        self.parsed_game = ParsedGame()
        self.movetext_buffer = MovetextBuffer()
        if self.current_line is None:
            self.comment_stripper = CommentStripper()
        else:
            self.movetext_buffer.append_line(self.current_line)
        self.group_offsets: list[int] = []
        """For each entry of `parsed_game.move_groups`, the offset in `movetext_buffer` of its first line."""
        self.last_token_offset = -1
        """The offset in `movetext_buffer` of the line that has the last move or result."""
        self.leading_tags: dict[str, str] = {}
        """The tags that came before the first move."""
        self.retained_word_count = 0
        self.has_tags = self.has_move_numbers = self.has_disc_counts = self.expects_move = False
        self.is_after_tags = False
        """Whether any text other than a tag has been parsed since the last tag."""
        self.has_name_suffix = False
        """Whether the last line had a title after its moves, as in "f5d6c3 Tiger", which ends that game."""
        self.is_complete = False
        """Whether the current game accepts no more moves, because it had a one-line format or trailing tags."""
        self.trailing_tags: dict[str, str] = {}
        self.result = ""
        """The result token after the moves, or "". A Result tag is stored separately, in `parsed_game.tags`."""
        self.move_number = self.word_count = self.batch_word_count = 0
        # Move-like prose, which may instead be the title of the next game.
        self.prose_tokens: list[MoveToken] = []

    def finish_game(self) -> Iterator[ParsedGame]:
        """Yield the current game and reset the per-game state. If its move list holds several games, yield each one."""
        raw_movetext = self.movetext_buffer.get_text()
        has_trailing_tags = self.result or self.trailing_tags or self.parsed_game.tags != self.leading_tags
        if (
            self.parsed_game.move_groups[1:]
            and not self.parsed_game.error
            and (has_trailing_tags or _has_annotations(raw_movetext))
        ):
            # Split the list now, so that trailing tags and annotations go to the right games.
            yield from self._pop_finished_games(self._list_game_start_indexes())
            raw_movetext = self.movetext_buffer.get_text()
        if self.current_line is not None and self.last_token_offset < self.movetext_buffer.line_offset:
            raw_movetext = raw_movetext[: self.movetext_buffer.line_offset]
        parsed_game = self.parsed_game
        if self.prose_tokens and parsed_game.move_groups and not self.result:
            parsed_game.move_groups.append(self.prose_tokens)
        if self.expects_move and not self.result:
            parsed_game.error_if_unfinished = (
                parsed_game.error_if_unfinished
                or f"it ends at the number of move {self.move_number}, so it may be cut off"
            )
        if self.current_line is None:
            # Otherwise `comment_stripper` has the state at the end of that line, which belongs to the next game.
            parsed_game.error = parsed_game.error or self.comment_stripper.get_nesting_error()
        if (
            parsed_game.move_groups
            or parsed_game.error
            or self.has_tags
            or parsed_game.tags.keys() & {"variant", "fen"}
        ):
            _normalize_tags(parsed_game)
            self._merge_result_into_tags()
            self._add_trailing_tags()
            yield self._finalize_parsed_game(parsed_game, raw_movetext)
        self._reset_game_state()

    def _finalize_parsed_game(self, parsed_game: ParsedGame, raw_movetext: str) -> ParsedGame:
        if self.has_swapped_legend and "fen" in parsed_game.tags:
            parsed_game.error = parsed_game.error or _SWAPPED_LEGEND_MESSAGE
        dialects.set_unsupported_variant_tag(
            parsed_game, self.unsupported_variant if parsed_game.move_groups or "fen" in parsed_game.tags else ""
        )
        if _has_annotations(raw_movetext):
            parsed_game.annotate = partial(
                movetext.annotate_tree, text=raw_movetext, has_semicolon_comments=self.has_tags
            )
        return parsed_game

    def _list_game_start_indexes(self) -> list[int]:
        """Replay the moves parsed so far, and return the indexes in `parsed_game.move_groups` at which new games start.

        Index 0 is not included.
        """
        if self.is_fragment:
            return []
        parsed_game = _normalize_tags(replace(self.parsed_game, tags=dict(self.leading_tags), warnings=[]))
        return [game.start for game in replay.split_into_replayed_games(parsed_game, self.variant)][1:]

    def _pop_finished_games(self, starts: list[int]) -> Iterator[ParsedGame]:
        """Split `self.parsed_game` into games at `starts`, which are indexes in its `move_groups`.

        Yield every game except the last, which becomes the new `self.parsed_game`.
        """
        if not starts:
            return
        parsed_game, raw_movetext, offsets = self.parsed_game, self.movetext_buffer.get_text(), self.group_offsets
        header = replace(parsed_game, tags=dict(self.leading_tags), error_if_unfinished="")
        for start, end in pairwise([0, *starts]):
            header.move_groups = parsed_game.move_groups[start:end]
            yield self._finalize_parsed_game(
                _normalize_tags(header), raw_movetext[offsets[start] if start else 0 : offsets[end]]
            )
            header = ParsedGame(follows_one_line_game=end == start + 1)
        trailing_tags = {
            name: value for name, value in parsed_game.tags.items() if self.leading_tags.get(name) != value
        }
        self.parsed_game = replace(
            header,
            tags=trailing_tags,
            move_groups=parsed_game.move_groups[end:],
            error_if_unfinished=parsed_game.error_if_unfinished,
        )
        self.leading_tags = {}
        self.movetext_buffer.discard_text_before(offsets[end])
        self.group_offsets = [offset - offsets[end] for offset in offsets[end:]]
        self.last_token_offset -= offsets[end]

    def _add_trailing_tags(self) -> None:
        if self.trailing_tags:
            dialects.add_aliased_tags(self.parsed_game, self.trailing_tags)
            dialects.normalize_result_tag(self.parsed_game)

    def _start_next_game(self) -> Iterator[ParsedGame]:
        self.prose_tokens = []
        yield from self.finish_game()

    def feed_line(self, line: str) -> Iterator[ParsedGame]:
        """Parse `line`, which is one line or a whole diagram, and yield any games that it completes."""
        if "\n" in line and not self.comment_stripper.is_inside_annotation:
            yield from self._handle_start_position(line)
        elif self.comment_stripper.in_braces and "}" not in line and not line.startswith("["):
            self.movetext_buffer.append_line(line)
        else:
            tag_offsets = (match.start() for match in _BEFORE_MORE_TAGS.finditer(line)) if '"' in line else ()
            self.comment_stripper.in_line_comment = False
            for start, end in pairwise(chain([0], tag_offsets, [len(line)])):
                # One game's tags may follow another's result on its line, but not inside a comment.
                parse_part = (
                    self._parse_move_line
                    if start and self.comment_stripper.is_inside_annotation
                    else self._parse_line_fragment
                )
                yield from parse_part(line[start:end].strip())
                if self.comment_stripper.in_line_comment:
                    break

    def _parse_line_fragment(self, line: str) -> Iterator[ParsedGame]:
        if self.has_trailing_names and self._try_parse_trailing_tags(line):
            return
        if pgn.starts_with_tag(line) and (
            not self.comment_stripper.is_inside_annotation or line[1:6].lower() == "event"
        ):
            raw_tags, line = pgn.parse_tags(line)
            yield from self._handle_tags(raw_tags)
            if pgn.starts_with_tag(line):
                self.parsed_game.error = self.parsed_game.error or pgn.describe_unclosed_tag(line)
            if not line or pgn.starts_with_tag(line):
                return
        self.is_after_tags = True
        if line and not (
            self.comment_stripper.is_inside_annotation
            or self.has_tags
            or text_format.is_comment_line(line)
            or self._parse_headings(line[:200])
        ):
            if game := line_formats.parse_one_line_game(line) or self._build_error_if_url_has_no_moves(line):
                yield from self._handle_one_line_game(game)
                return
            line = (
                line_formats.URL_PATTERN.sub("", line).strip()
                if "//" in line and not re.search("[{(;]", line)
                else line
            )
        if line and not self.comment_stripper.is_inside_annotation:
            is_name = line.startswith(("Black: ", "White: ")) and self._has_variant_tag_without_fen()
            position_match = None if is_name else positions.find_position(line[:MAX_TEXT_LENGTH])
            if position_match and not (
                text_format.is_comment_line(position_match.before) or re.search("[{;]", position_match.before)
            ):
                yield from self._handle_position_line(position_match)
                line = position_match.after + line[MAX_TEXT_LENGTH:]
            elif not is_name and self._try_parse_legend(line):
                return
            elif headings := self._parse_headings(line[: 2 * MAX_TEXT_LENGTH]):
                for heading in headings:
                    yield from self._handle_heading(*heading)
                return
            elif "fen" in self.parsed_game.tags:
                line = _SOLUTION.sub("", line, 1)
            if self._try_parse_side_to_move(line):
                return
        if line and (self.comment_stripper.is_inside_annotation or not text_format.is_comment_line(line)):
            yield from self._parse_move_line(
                line if self.comment_stripper.in_braces else text_format.strip_colour_prefix(line)
            )

    def _try_parse_trailing_tags(self, line: str) -> bool:
        """Store the tags in `line`, such as `Black: Ann`, for the game whose moves precede `line`.

        Return whether any tag was stored. Nothing is stored if the game had player names before its moves, or
        already has one of these tags.
        """
        if (
            not self.parsed_game.move_groups
            or self.comment_stripper.is_inside_annotation
            or self.parsed_game.tags.keys() & {"black", "white"}
        ):
            return False
        line_tags = line_formats.parse_line_tags(line[:MAX_TEXT_LENGTH])
        if not line_tags or line_tags.keys() & self.trailing_tags.keys() or len(self.trailing_tags) > MAX_TAG_COUNT:
            return False
        if any(dialects.resolve_tag_name(name) in ("fen", "moves") for name in line_tags):
            return False
        both_players = text_format.parse_tags_from_heading_line(line)
        self.trailing_tags |= dict(both_players) if len(both_players) > 1 else line_tags
        self.is_complete = True
        return True

    def _build_error_if_url_has_no_moves(self, line: str) -> ParsedGame | None:
        return (
            ParsedGame(error=line_formats.URL_WITHOUT_MOVES_MESSAGE)
            if self.is_url_list and line_formats.URL_PATTERN.search(line)
            else None
        )

    def _handle_one_line_game(self, game: ParsedGame) -> Iterator[ParsedGame]:
        """Make `game`, which was parsed from a single line, the current game, and yield the previous game if there is
        one.

        Headings that directly precede the line, such as `Black: Ann`, are merged into the tags of `game`.
        """
        if (
            self.parsed_game.move_groups
            or self.result
            or self.is_complete
            or "fen" in self.parsed_game.tags.keys() & game.tags
        ):
            yield from self._start_next_game()
        game.tags, game.turn = (
            self.parsed_game.tags | game.tags,
            self.parsed_game.turn if game.turn is None else game.turn,
        )
        self.parsed_game, self.is_complete, self.title = game, bool(game.move_groups or game.error), ""

    def _handle_tags(self, raw_tags: dict[str, str]) -> Iterator[ParsedGame]:
        """Add the PGN tags `raw_tags` to the current game. If they start a new game, first yield the previous game.

        A tag starts a new game if it follows moves, if it is a second Event tag, or if it repeats a tag name after a
        line that is not a tag.
        """
        tags = {name.lower(): value for name, value in raw_tags.items()}
        duplicate_names = self.parsed_game.tags.keys() & tags if self.has_tags else set()
        if (
            self.parsed_game.move_groups
            or self.result
            or self.comment_stripper.is_inside_annotation
            or (duplicate_names and (self.is_after_tags or "event" in duplicate_names))
        ):
            yield from self._start_next_game()
        parsed_game = self.parsed_game
        repeated = duplicate_names & parsed_game.tags.keys()
        for name in repeated & {"fen", "variant", "black", "white"}:
            if parsed_game.tags[name] != tags[name]:
                parsed_game.error = f"it has two {name.title()} tags, which differ"
        if len(parsed_game.tags) + len(tags) > MAX_TAG_COUNT:
            parsed_game.error = TOO_MANY_TAGS_MESSAGE
        else:
            parsed_game.tags |= {name: value for name, value in tags.items() if name not in repeated}
            parsed_game.raw_tags |= {
                name: value for name, value in raw_tags.items() if name not in parsed_game.raw_tags
            }
        self.has_tags, self.is_after_tags, self.prose_tokens, self.movetext_buffer = True, False, [], MovetextBuffer()

    def _has_variant_tag_without_fen(self) -> bool:
        return "variant" in self.parsed_game.tags and "fen" not in self.parsed_game.tags

    def _parse_headings(self, line: str) -> list[tuple[str, str]]:
        """Return the (tag name, value) pairs in a heading `line` such as `Black: Ann, White: Bob`.

        After a `Game:` heading, which identifies this project's text format, a heading line is not split into several
        pairs. This allows a player name to contain text such as "White:".
        """
        if self._has_variant_tag_without_fen() and (heading := text_format.parse_heading(line)):
            return [heading]
        return text_format.parse_tags_from_heading_line(line)

    def _try_parse_legend(self, line: str) -> bool:
        """Return whether `line` is the legend of a board diagram, such as "X = Black, O = White".

        Set `has_swapped_legend` if the legend reverses the standard symbols, as in "X = White". The parser then rejects
        every later game that specifies a start position.
        """
        agreements = (
            diagrams.compare_legend_to_standard_symbols(line[:200])
            if not (self.has_tags or self.parsed_game.move_groups)
            else []
        )
        if len(agreements) < 2 and not (agreements and "=" in line):
            return False
        self.has_swapped_legend |= not all(agreements)
        self._try_parse_side_to_move(line)
        return True

    def _handle_heading(self, name: str, value: str) -> Iterator[ParsedGame]:
        if name == "fen" and not value:
            return  # The position is on the next line.
        if name in self.parsed_game.tags or (
            self.parsed_game.move_groups and name not in ("result", "termination", "score")
        ):
            yield from self._start_next_game()
        self.parsed_game.tags[name] = value

    def _handle_position_line(self, line: positions.PositionMatch) -> Iterator[ParsedGame]:
        if tokenizer.count_square_names(line.before) > 1:
            yield from self._parse_move_line(line.before)
        yield from self._handle_start_position(line.position)
        self.parsed_game.fen_dialect = dialects.find_fen_dialect(line.before)
        self._try_parse_side_to_move(line.before)

    def _handle_start_position(self, position: str) -> Iterator[ParsedGame]:
        if self.has_tags and "fen" in self.parsed_game.tags and not (self.parsed_game.move_groups or self.result):
            self.parsed_game.error = "it has a FEN tag, and then another start position"
            return
        if self.parsed_game.move_groups or self.result or "fen" in self.parsed_game.tags:
            yield from self._start_next_game()
        self.parsed_game.tags["fen"], self.prose_tokens = position, []
        if "\n" in position and (game := dialects.find_variant_key(self.title)):
            self.parsed_game.tags.setdefault("variant", game)
        self.parsed_game.turn, self.next_turn = self.next_turn, None

    def _try_parse_side_to_move(self, line: str) -> bool:
        """Store the side to move if `line` states it, as in "White to play".

        Return True only if `line` is just a side's name or piece symbol, and so needs no further parsing.
        """
        parsed_game = self.parsed_game
        needs_turn = "fen" in parsed_game.tags and not parsed_game.move_groups and parsed_game.turn is None
        if needs_turn and not self.has_tags and (bare_side := diagrams.parse_side(line[:9])) is not None:
            parsed_game.turn = bare_side
            return True
        if (
            not (self.has_tags and parsed_game.move_groups)
            and (side := diagrams.find_side_to_move(line[:200])) is not None
        ):
            if needs_turn:
                parsed_game.turn = side
            else:
                self.next_turn = side
        return False

    def _parse_move_line(self, line: str) -> Iterator[ParsedGame]:
        for chunk in move_syntax.split_move_text_into_chunks(line):
            self.movetext_buffer.append_line(chunk)
            if len(chunk) > MAX_TEXT_LENGTH and not (self.comment_stripper.in_braces or "{" in chunk):
                self.parsed_game.error = TEXT_TOO_LONG_MESSAGE
                continue
            self.current_line = chunk
            yield from self._parse_movetext_chunk(chunk)
            self.current_line = None
            if self.comment_stripper.in_line_comment:
                return

    def _parse_movetext_chunk(self, line: str) -> Iterator[ParsedGame]:
        was_open = self.comment_stripper.is_inside_annotation
        if len(line := self.comment_stripper.strip_line(line, has_semicolon_comments=self.has_tags)) > MAX_TEXT_LENGTH:
            self.parsed_game.error = TEXT_TOO_LONG_MESSAGE
            return
        text = move_syntax.normalize_move_text(line)
        if self.has_tags and not self.result:
            if _DISC_DIFFERENCE.fullmatch(disc_difference := self.parsed_game.tags.get("result", "")):
                text = text.removesuffix(disc_difference)
            yield from self._handle_tokens(tokenizer.tokenize_line(text))
            return
        if self._can_start_reversi_transcript() and (
            row := tokenizer.find_transcript_with_title(text, bool(_COLUMNS.search(line.strip())))
        ):
            if self.parsed_game.move_groups and (
                self.has_name_suffix or replay.is_legal_reversi_opening(row.tokens[0][0])
            ):
                yield from self._start_next_game()
            yield from self._handle_tokens(row.tokens)
            self.has_name_suffix, self.title = row.has_name_suffix, ""
            if len(self.parsed_game.move_groups) == 1:
                self.parsed_game.raw_tags["Title"] = tokenizer.strip_first_opening_transcript(
                    move_syntax.to_half_width(line)
                )
            return
        tokens_after_title = tokenizer.tokenize_after_title(text) if self.result or not self.has_move_numbers else None
        tokens = tokens_after_title or tokenizer.strip_player_name_tokens(tokenizer.tokenize_line(text))
        if tokens_after_title or tokenizer.is_move_line(tokens):
            if self._is_title_start_of_new_game(tokens, bool(tokens_after_title)):
                yield from self._start_next_game()
            self.has_name_suffix, self.last_line_has_title, self.title = False, bool(tokens_after_title), ""
            yield from self._handle_tokens(tokens)
            return
        if text and diagrams.find_side_to_move(text[:200]) is None:
            self.title = text
            if variant_name := dialects.find_unsupported_variant(text):
                self.unsupported_variant = variant_name
        if text and not was_open and not self.comment_stripper.in_braces:
            self.comment_stripper = CommentStripper()  # Ignore an unclosed bracket in a title.
        # A title may contain one square name, such as a room or round number.
        if tokenizer.has_move_like_token(tokens) and (
            self.parsed_game.move_groups or tokenizer.count_square_names(text) > 1
        ):
            self.prose_tokens = self.prose_tokens or [MoveToken(text, is_prose=True)]

    def _is_title_start_of_new_game(self, tokens: list[Token], has_title: bool) -> bool:
        """Return whether the moves in `tokens` start a new game, based on a preceding title such as "Game 2".

        `has_title` is whether the title is on the same line as the moves. Titles are needed because the first moves of
        a Lines of Action game are often also legal as a continuation of the previous game.
        """
        if self.has_name_suffix and tokenizer.is_opening_transcript(tokens[0][0]):
            return True
        if (
            self.has_move_numbers
            or not self.parsed_game.move_groups
            or not ((has_title and self.last_line_has_title) or _GAME_TITLE.search(self.title))
        ):
            return False
        return replay.is_legal_from_standard_start([MoveToken(token["move"]) for token in tokens if token["move"]])

    def _can_start_reversi_transcript(self) -> bool:
        """Return whether the next line may be a new Reversi game written as concatenated moves, such as "f5d6c3".

        The result is True between games, and after a Reversi game that has the standard start position and no move
        numbers.
        """
        parsed_game = self.parsed_game
        if self.result or not (parsed_game.move_groups or "fen" in parsed_game.tags):
            return True
        return (
            not self.has_move_numbers
            and "fen" not in parsed_game.tags
            and tokenizer.is_opening_transcript(parsed_game.move_groups[0][0].text * 2)
        )

    def _flush_finished_games(self) -> Iterator[ParsedGame]:
        """Yield the complete games in the buffered moves, and remove those games from the buffer.

        This bounds memory use when the input is one long list of unnumbered moves.
        """
        move_groups = self.parsed_game.move_groups
        if (
            move_groups[1:]
            and replay.is_unambiguous_game_boundary(*move_groups[-2:])
            and not _has_annotations(self.movetext_buffer.get_text())
        ):
            # Skip the replay for one-game-per-line Reversi lists, which `indexing` replays faster in the kernel.
            yield from self._pop_finished_games([len(move_groups) - 1])
            self.parsed_game.follows_one_line_game = True
        elif self.parsed_game.error:
            # The error can't be attributed to one game, so none of these games is delivered.
            yield from self._pop_finished_games(self._list_game_start_indexes()[-1:])
        else:
            # An error in later moves can move the last starts, so those are provisional.
            yield from self._pop_finished_games(self._list_game_start_indexes()[: -replay.MAX_BACKTRACK_GAME_COUNT])
        self.batch_word_count, self.retained_word_count = 0, sum(map(len, self.parsed_game.move_groups))
        if self.retained_word_count > _MAX_RETAINED_WORD_COUNT:
            self.parsed_game.error = TOO_MANY_MOVES_MESSAGE
            del self.parsed_game.move_groups[1:], self.group_offsets[1:]
            self.retained_word_count = 0

    def _can_start_transcript_mid_line(self, word: str) -> bool:
        """Return whether `word`, in the middle of a line, may be the start of a new Reversi game such as "f5d6c3".

        A word such as "c4c5" could be two Reversi moves or one Lines of Action move. Return False for such a word if
        the preceding moves are Lines of Action moves.
        """
        if not tokenizer.is_opening_transcript(word):
            return False
        group_start = self.parsed_game.move_groups[-1][0].text if self.parsed_game.move_groups else word
        return not tokenizer.is_two_square_word(word) or tokenizer.is_opening_transcript(group_start * 2)

    def _handle_tokens(self, tokens: list[Token]) -> Iterator[ParsedGame]:
        is_line_start = True
        if self.is_complete and any(token["move"] for token in tokens):
            yield from self._start_next_game()
        for token in tokens:
            is_renumbered = token["number"] == "1" and (self.word_count > 2 or not token["white"]) and self.word_count
            if (is_renumbered and not self.has_tags) or (
                self.result and (token["number"] or token["move"]) and is_line_start
            ):
                yield from self._start_next_game()
            if token["number"]:
                self._handle_move_number(int(token["number"]))
            elif token["result"]:
                if (self.parsed_game.move_groups or self.has_tags) and not (
                    self.has_disc_counts and token["result"][0].isdigit()
                ):
                    self._handle_result_token(token["result"])
                    is_line_start = False
                elif not self.has_disc_counts:
                    self.parsed_game.tags["result"] = token["result"]
            elif token["move"]:
                can_start_game = not (self.has_move_numbers or self.has_tags) and (
                    is_line_start or self._can_start_transcript_mid_line(token["move"])
                )
                # The retained words are replayed again, so batches grow with them to keep the total linear.
                is_batch_full = self.batch_word_count > max(_WORDS_PER_BATCH, self.retained_word_count)
                if can_start_game and is_batch_full and not (self.prose_tokens or self.is_fragment):
                    yield from self._flush_finished_games()
                self._handle_move_token(token["move"], can_start_game)
                is_line_start = False

    def _handle_move_number(self, move_number: int) -> None:
        if move_number == 1 and not self.parsed_game.move_groups:
            self.prose_tokens = []  # What came before the first move was a title.
        if not 0 <= move_number - self.move_number <= 1 and (
            self.has_move_numbers or "fen" not in self.parsed_game.tags
        ):
            gap = (
                f"its numbers go from {self.move_number} to {move_number}"
                if self.has_move_numbers
                else f"its first number is {move_number}"
            )
            self.parsed_game.error_if_unfinished = (
                self.parsed_game.error_if_unfinished or f"{gap}, so moves may be missing"
            )
        self.move_number, self.has_move_numbers, self.expects_move = move_number, True, True

    def _handle_move_token(self, text: str, can_start_game: bool) -> None:
        if self.result:
            # What looked like a result, with a move after it on its line, was a count of the discs so far.
            self.result, self.has_disc_counts = "", True
        prose_tokens = self.prose_tokens
        if self.parsed_game.move_groups and not (self.has_move_numbers or self.has_tags):
            # Between unnumbered lines, prose with no move in it is the next game's title.
            prose_tokens = [
                token
                for token in prose_tokens
                if len(token.text) < 3 or any(map(tokenizer.is_mistyped_move, token.text.split()))
            ]
        if not self.parsed_game.move_groups:
            self.leading_tags = dict(self.parsed_game.tags)
        self.last_token_offset = self.movetext_buffer.line_offset
        if not self.parsed_game.move_groups or can_start_game:
            self.parsed_game.move_groups.append([])
            self.group_offsets.append(self.movetext_buffer.line_offset)
            if not self.has_move_numbers:
                self.word_count = 0
        self.prose_tokens, self.expects_move = [], False
        self.word_count, self.batch_word_count = self.word_count + 1, self.batch_word_count + 1
        if self.word_count <= 2 * MAX_PLY_COUNT:
            self.parsed_game.move_groups[-1] += [*prose_tokens, MoveToken(text)]
        else:
            self.parsed_game.error = TOO_MANY_MOVES_MESSAGE

    def _handle_result_token(self, result: str) -> None:
        """Store `result`, a game result such as "1-0" or "resigns" that follows the moves.

        If the game has two result tokens, as in "1-0 resigns", they are also stored together as the termination tag.
        """
        self.last_token_offset = self.movetext_buffer.line_offset
        if self.result:
            self.parsed_game.tags["termination"] = f"{self.result} {result}"
        if not self.result or result.startswith(("black", "white")) or self.result.startswith("resign"):
            self.result = result

    def _merge_result_into_tags(self) -> None:
        tags, tag_result = self.parsed_game.tags, self.parsed_game.tags.get("result", "*")
        if self.result in ("", "*"):
            return
        if len({tag_result, self.result} & _PLAIN_RESULTS) == 2:
            self.parsed_game.error_if_unfinished = (
                self.parsed_game.error_if_unfinished or f"it gives the result as both {tag_result} and {self.result}"
            )
        if "resign" in self.result or "resign" in tag_result:
            tags.setdefault("termination", "resigned")
        # A bare "resigns" does not identify the loser.
        if tag_result == "*" or not self.result.startswith("resign"):
            tags["result"] = self.result
