"""Tests of the JSON description of the page's board."""

from loa_tui.web.components import build_board
from tests.support.helpers import build_history

START = build_history("loa", "")


def test_marked_squares_are_listed_by_name():
    assert build_board(START, marked_squares={63, 1})["marked"] == "b1h8"


def test_no_square_is_marked_by_default():
    assert build_board(START)["marked"] == ""
