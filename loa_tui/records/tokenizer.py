"""Tokenization of lines into moves, move numbers, results and prose, and removal of comments and variations."""

import re
from typing import NamedTuple

from loa_tui.records.parsed_game import MAX_NESTING_DEPTH, TOO_DEEP_MESSAGE

type Token = re.Match[str]
"""A regex match with one of the groups `result`, `number` and `move` set, or none of them for punctuation.

Any word of prose matches the `move` group.
"""

_TERMINATION = r"(?: on time| by (?:resignation|forfeit|default))?"
_RESULT = (
    r"(?:1/2|½)-(?:1/2|½)|\d\d?-\d\d?|1:0|0:1|\*|(?:(?:black|white) )?resign(?:s|ed)?"
    r"|[^\W\d]{2,} resigns|^[^\W\d]{2,} resigned"
    rf"|(?:black|white) (?:wins|won|loses|lost){_TERMINATION}|(?:agreed )?drawn?(?: agreed| by agreement)?"
    # With a colon, only counts that sum to 64 are a score. Any other pair is a clock time.
    + "".join(f"|{discs}:{64 - discs}" for discs in range(65))
)
_TOKEN = re.compile(
    rf"(?P<result>{_RESULT})(?![^ .,!])|\d\d?(?::\d\d){{1,2}}(?![^ ,])"
    r"|(?P<number>\d{1,5})(?:[.):] ?(?P<white>\.\.+)?\.*|(?![^ ,]))"
    r"|\$\d+|[!?#+.,;|]+|(?P<move>[^ .,;|!?#+$]+|\$)"
)
_MOVE = re.compile(r"(?:l[a-h]?[1-8]?x?|p@)?(?:[a-z]\d\d?(?:=.|[-x:]|pass|pa|ps|--)?)+|pass|--")
_MISTYPED_MOVE = re.compile(r"[a-z\d]{1,2}[-x:][a-z\d]{1,2}|[a-z]{1,2}\d|(?:[a-h][1-8]){2,}.*|.*(?:[a-h][1-8]){3}.*")
_PIECE_MOVE = re.compile(r"(?:[a-h][1-8]){2}")
_TRANSCRIPT = re.compile(r"(?:[a-h][1-8]){3}")
_SQUARE = re.compile(r"(?<![a-z]{2})[a-h][1-8]")
_FIRST_MOVE = re.compile(r"(?:^| )1[.)] ?l?[a-hx]{1,3}[1-8]|(?<=: )(?:[a-h][1-8][- ]?){2}")
_OPENING_TRANSCRIPT = re.compile(r"(?<![^ ,;:|])(?:d3|c4|f5|e6)(?:[a-h][1-8])*+(?![^ ,;:|.])")
_TRANSCRIPT_START = re.compile(r"(?:d3|c4|f5|e6)(?:[a-h][1-8](?:=[rc])?)++(?![^ ,;:|.])")
_NAME = re.compile(r"(?<![^\W\d])(?!pass)(?:[a-z]{3}|[a-z]{2}[- ][a-z]{2}|[^\W\d\x00-\x7f])")
_MOVE_LIKE = re.compile(r"(?<![a-z]{2})[a-z]\d")


class TitledTranscript(NamedTuple):
    """The result of parsing a line that has concatenated Reversi moves and a title, such as "f5d6c3 Tiger".

    `tokens` holds the moves and any game result. `has_name_suffix` is true if title text follows the moves.
    """

    tokens: list[Token]
    has_name_suffix: bool


def tokenize_line(text: str) -> list[Token]:
    """Return the tokens of the normalized line `text`."""
    return list(_TOKEN.finditer(text))


def is_move(word: str) -> bool:
    """Return whether `word` has the syntax of a move, or of concatenated moves such as "f5d6c3"."""
    return bool(_MOVE.fullmatch(word))


def is_two_square_word(word: str) -> bool:
    """Return whether `word` consists of exactly two square names: one Lines of Action move, or two Reversi moves."""
    return bool(_PIECE_MOVE.fullmatch(word))


def is_mistyped_move(word: str) -> bool:
    """Return whether `word` resembles a move, or several concatenated moves, with a typing error."""
    return bool(_MISTYPED_MOVE.fullmatch(word))


def _looks_like_move(word: str) -> bool:
    return is_move(word) or is_mistyped_move(word)


def count_square_names(text: str) -> int:
    """Return the number of square names in `text`."""
    return len(_SQUARE.findall(text))


def _list_candidate_move_words(tokens: list[Token]) -> list[str]:
    return [token["move"] for token in tokens if token["move"]]


def tokenize_after_title(text: str) -> list[Token] | None:
    """Return the move tokens of `text`, skipping a title that precedes the move number "1." or a colon.

    Return None if no moves follow such a title, or if the title itself contains a move.
    """
    first_move = _FIRST_MOVE.search(text)
    if first_move and not any(map(is_move, text[: first_move.start()].split())):
        return list(_TOKEN.finditer(text, first_move.start()))
    return None


def strip_player_name_tokens(tokens: list[Token]) -> list[Token]:
    """Return `tokens` without the player names and dates that surround concatenated moves, as in "Ann Bob f5d6c3"."""
    transcript_indexes = [index for index, word in enumerate(tokens) if _TRANSCRIPT.search(word["move"] or "")]
    if not transcript_indexes:
        return tokens

    before, after = tokens[: transcript_indexes[0]], tokens[transcript_indexes[-1] + 1 :]
    if not any(map(_looks_like_move, _list_candidate_move_words(before))):
        before = []
    if not any(_looks_like_move(word) or len(word) == 1 for word in _list_candidate_move_words(after)):
        after = [word for word in after if word["result"]]
    return before + tokens[transcript_indexes[0] : transcript_indexes[-1] + 1] + after


def find_transcript_with_title(text: str, has_columns: bool) -> TitledTranscript | None:
    """Parse a line `text` that has a title and concatenated Reversi opening moves, such as "Tiger f5d6c3".

    Return None if `text` does not match. To avoid matching prose, at least three moves are required, or two if the
    title is only before or only after the moves. One move is sufficient if `has_columns` is true, which means that the
    line has column separators such as tabs.
    """
    if not (match := _OPENING_TRANSCRIPT.search(text)):
        return None
    before, after = text[: match.start()], text[match.end() :]
    name, ply_count = f"{before} {after}", len(match[0]) // 2
    if not _NAME.search(name) or _MOVE_LIKE.search(name):
        return None
    if not (ply_count > 2 or has_columns or (ply_count == 2 and not (before and _NAME.search(after)))):
        return None
    scores = [token for token in tokenize_line(before) if token["result"] and token[0][0].isdigit()]
    results = [token for token in tokenize_line(after) if token["result"]] or scores[:1]
    return TitledTranscript([*tokenize_line(match[0]), *results], bool(_NAME.search(after)))


def strip_first_opening_transcript(line: str) -> str:
    """Remove the first sequence of concatenated Reversi opening moves, such as "f5d6c3", from `line`, and return the
    rest.
    """
    return " ".join(
        re.sub(_OPENING_TRANSCRIPT.pattern, " ", " ".join(line.split()), count=1, flags=re.I).split()
    ).strip(" ,;:|")


def is_opening_transcript(word: str) -> bool:
    """Return whether `word` has two or more concatenated moves, and starts with a legal first move of Reversi."""
    return bool(_TRANSCRIPT_START.match(word))


def is_move_line(tokens: list[Token]) -> bool:
    """Return whether the line with `tokens` should be parsed as moves or a game result, rather than as a title or
    prose.
    """
    if not (words := _list_candidate_move_words(tokens)):
        return any(token["result"] for token in tokens) and not any(token["number"] for token in tokens)
    move_count = sum(map(_looks_like_move, words))
    return 2 * move_count >= len(words) or move_count >= 3 or (bool(tokens[0]["number"]) and is_move(words[0]))


def has_move_like_token(tokens: list[Token]) -> bool:
    """Return whether `tokens`, which are a line of prose, contain a word that could be a move or a mistyped move."""
    words = _list_candidate_move_words(tokens)
    if any(map(_looks_like_move, words)):
        return True
    return any(map(str.isalnum, "".join(words))) and bool(tokens[0]["number"] or len("".join(words)) < 3)


_DELIMITER = re.compile(r"[{}();]|\[[^][]*\]")
# In an informal list, a semicolon that is followed by a move is a separator and not a comment.
_MORE_MOVES = re.compile(r"\s*(?:\d+[.)]|l?[a-z]{1,2}\d|pass\b|$)", re.IGNORECASE)
_NO_VARIATION = re.compile(r"(?<!\S)[:;]-[()]|\(((?:black |white )?resign(?:s|ed))\.?\)", re.IGNORECASE)
_BRACKETED_MOVES = re.compile(r"\[\s*(?:[a-h][1-8][-x:, ]*)+\]", re.IGNORECASE)


class CommentStripper:
    """A filter that removes {comments} and (variations), and tracks their nesting across lines."""

    def __init__(self) -> None:
        self.in_braces = False
        self.variation_depth = 0
        self.is_too_deep = False
        self.in_line_comment = False
        """Whether the last line ended in a semicolon comment."""

    @property
    def is_inside_annotation(self) -> bool:
        """Whether a comment or a variation is unclosed."""
        return self.in_braces or self.variation_depth > 0

    def get_nesting_error(self) -> str:
        """Return an error message if a comment or variation is unclosed or nested too deeply, and "" otherwise."""
        if self.is_too_deep:
            return TOO_DEEP_MESSAGE
        if self.is_inside_annotation:
            return f"a {'{comment' if self.in_braces else '(variation'} is never closed, so the record may be cut off"
        return ""

    def strip_line(self, line: str, has_semicolon_comments: bool) -> str:
        """Return the movetext `line` without its comments and variations.

        If `has_semicolon_comments` is true, every ";" starts a comment. Otherwise a ";" that is followed by a move is
        only a separator.
        """
        line, parts, offset = _NO_VARIATION.sub(r" \1 ", line), [], 0
        self.in_line_comment = False
        while not self.is_too_deep:
            if self.in_braces:
                if not (offset := line.find("}", offset) + 1):
                    break
                self.in_braces = False
            match = _DELIMITER.search(line, offset)
            if not self.variation_depth:
                parts.append(line[offset : match.start() if match else None])
            self.in_line_comment = bool(
                match and match[0] == ";" and (has_semicolon_comments or not _MORE_MOVES.match(line, match.end()))
            )
            if not match or self.in_line_comment:
                break
            offset = match.end()
            if match[0] == "{":
                self.in_braces = True
            elif match[0] == "(":
                self.variation_depth += 1
                self.is_too_deep = self.variation_depth > MAX_NESTING_DEPTH
            elif match[0] == ")" and self.variation_depth:
                self.variation_depth -= 1
            elif not self.variation_depth and (match[0] in ")}" or _BRACKETED_MOVES.fullmatch(match[0])):
                parts[-1] += match[0]
        return " ".join(parts)
