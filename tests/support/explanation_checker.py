"""An independent checker of review explanations, which parses their text and shares no code with their generator.

`check_explanation` takes a position and its entry from `loa analyse --to json`, and raises `AssertionError` for a false
explanation. The check for each sentence pattern is in `claims/`.
"""

import re

from loa_tui.rules.bitboard import SQUARES_BY_NAME
from tests.support.board_facts import CORNERS, is_loss_forced_within_moves, is_won_by_side
from tests.support.claims import CLAIMS, ReviewEntry, endings, loa, reversi  # noqa: F401 (each registers its claims)

MAX_MOVE_COUNT = 3
MAX_SENTENCE_COUNT = 2
# Two lines in an 80-column terminal.
MAX_EXPLANATION_LENGTH = 152


def _parse_regex_group(text):
    if text and text.isdecimal():
        return int(text)
    return SQUARES_BY_NAME.get(text, text)


def check_explanation_length(position, explanation):
    move_pattern = r"[a-h][1-8][-x][a-h][1-8]" if position.HAS_MOVING_PIECES else r"[a-h][1-8](?:=[RC])?"
    assert len(set(re.findall(move_pattern, explanation))) <= MAX_MOVE_COUNT
    assert explanation.endswith(".")
    assert explanation.count(". ") < MAX_SENTENCE_COUNT
    assert len(explanation) <= MAX_EXPLANATION_LENGTH


def _strip_result_suffix(review_entry, sentence):
    """Return `sentence` without its trailing result clause, such as ", which keeps the win".

    Assert that the clause agrees with the final disc margins of `review_entry`.
    """
    match = re.search(r"(?:, which keeps|\. That throws away) the (win|draw)$", sentence)
    if not match:
        return sentence
    best, played = endings.compute_exact_disc_margins(review_entry)
    assert played < best
    assert played <= 0 <= best
    assert match[1] == ("win" if best else "draw")
    return sentence[: match.start()]


def check_explanation(position, entry):
    """Raise `AssertionError` if the explanation in the JSON `entry` is false in `position` or matches no known pattern.

    Return whether the explanation gives a specific reason, rather than only naming the best move.
    """
    review_entry = ReviewEntry(position, entry)
    placeholders = {
        "M": position.format_move(review_entry.move),
        "B": position.format_move(review_entry.best),
        "E": review_entry.opponent.display_name,
        "I": review_entry.mover.display_name,
    }
    placeholders["R"] = review_entry.after_move.format_move(review_entry.reply) if review_entry.reply else "no reply"

    def build_regex(pattern):
        expanded = re.sub(
            r"\b[MBREI]\b", lambda letter: re.escape(placeholders[letter[0]]), pattern.replace(". ", r"\. ")
        )
        return expanded.replace("#", r"(\d+)").replace("@", "[a-h][1-8]")

    check_explanation_length(position, entry["reason"])
    sentence = _strip_result_suffix(review_entry, entry["reason"][:-1])
    if " takes a corner, but " in sentence:
        assert review_entry.move.to_square in CORNERS
        sentence = sentence.replace(" takes a corner, but ", " ")
    for pattern, check_claim, is_specific in CLAIMS:
        if match := re.fullmatch(build_regex(pattern), sentence):
            check_claim(review_entry, *map(_parse_regex_group, match.groups()))
            return is_specific
    raise AssertionError(f"no pattern in CLAIMS matches {sentence=}")


def check_explanation_names_immediate_win(position, entry):
    """Assert that the explanation in the JSON review `entry` mentions a winning move that the player overlooked.

    The overlooked move is either an immediate win in `position` that was not played, or an avoidable immediate win for
    the opponent after the played move.
    """

    def list_winning_moves(current_position):
        return [
            current_position.format_move(move)
            for move in current_position.legal_moves()
            if is_won_by_side(current_position.play_unchecked(move), current_position.turn)
        ]

    move = position.parse_move(entry["move"])
    if entry["best"] == entry["move"] and not position.HAS_MOVING_PIECES:
        return  # The move keeps the best exact score.
    if wins := list_winning_moves(position):
        assert position.format_move(move) in wins or any(win in entry["reason"] for win in wins)
    elif (replies := list_winning_moves(position.play_unchecked(move))) and not is_loss_forced_within_moves(
        position, 1
    ):
        everything_loses = entry["exact"] and not entry["fault"]
        assert everything_loses or any(reply in entry["reason"] for reply in replies)
