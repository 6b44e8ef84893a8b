"""Tests of reading and writing CSV records."""

import csv
import io
import random
import re

import pytest

from loa_tui import records
from loa_tui.records import csv_format
from loa_tui.rules import Game, GamePlayer
from loa_tui.rules.variants import REVERSI
from tests.records.test_pasted_text import format_transcript, generate_reversi_history
from tests.records.test_records import format_parse_results, read_record
from tests.support.helpers import build_random_history, run_cli

NAMES = ['O"Neil, Pat', "Zoë; 李", "a1", "Ann|Bob", "two\tparts"]


def format_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("seed", range(40))
def test_random_csv_layouts_are_parsed(seed):
    rng, variant_key = random.Random(seed), ("reversi", "loa")[seed % 2]
    games = [build_random_history(variant_key, seed + index, rng.choice([4, 12])) for index in range(rng.randint(1, 5))]
    names = [rng.sample(NAMES[:4], 2) for _ in games]
    header = [rng.choice(["Moves", "transcript", "how it went"]), "Black Player", "white_name", "venue", "Winner"]
    rows = [
        [rng.choice([" ", ", "]).join(map(str, game.moves)), *pair, "Oslo", rng.choice(["white", "-1", pair[1]])]
        for game, pair in zip(games, names, strict=True)
    ]
    order = rng.sample(range(len(header)), len(header))
    rows = [[row[column] for column in order] for row in (header, *rows)]
    rows.insert(rng.randint(1, len(rows)), rng.choice([[], [""] * 5]))
    title = rng.choice([[], [["Club games, 2025"]], [["Club games", "", "", "", ""], []]])
    text = format_csv(
        title + rows, delimiter=rng.choice(",;\t|"), quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    )
    trees = list(records.read_trees(records.normalize_text(text)))
    assert [tree.game.history for tree in trees] == games, text
    assert [tree.game.names for tree in trees] == names
    assert {(tree.tags["Venue"], tree.game.outcome.result) for tree in trees} == {("Oslo", "white")}


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Ann,f5d6c3", "Ann"),
        ("Ann,Bob,f5d6c3", "Ann,Bob"),
        ("name,moves\nAnn,f5d6c3", "Ann"),
        ("player,moves\nAnn,f5d6c3", "Ann"),
        ("Ann;Bob;34;F5-D6-C3", "Ann;Bob;34"),
        ('"Smith, Ann",Bob,f5 d6 c3', "Smith, Ann,Bob"),
    ],
)
def test_cells_without_known_header_become_title_tag(text, title):
    [tree] = records.read_trees(text)
    assert (format_parse_results([tree.game]), tree.tags) == (["f5 d6 c3"], {"Title": title})


@pytest.mark.parametrize("text", ["f5,d6,c3,d3", "f5 d6, c3 d3", "Move,Black,White\n1. f5, d6\n2. c3, d3"])
def test_comma_separated_moves_are_parsed_as_one_game(text):
    assert format_parse_results(read_record(text)) == ["f5 d6 c3 d3"]


def test_move_count_column_is_ignored():
    assert format_parse_results(read_record("black,moves,transcript\nAnn,2,f5d6")) == ["f5 d6"]


def test_cell_with_position_or_list_literal_is_parsed():
    position = generate_reversi_history(1, 20).position
    assert read_record(f"id,name,position\n1,a puzzle,{position}")[0].history.start == position
    assert format_parse_results(read_record("black,moves\nAnn,\"['f5', 'd6']\"")) == ["f5 d6"]


@pytest.mark.parametrize(
    ("row", "expected_error"),
    [
        ("Ann,Bob,f5a1", "'a1'"),
        ("Ann,Bob,", "nothing in the column"),
        ("Smith, Ann,Bob,f5d6", "4 cells"),
        ('"Ann"e,Bob,f5d6', "line 3.*quote"),
        ("Ann,Bob,see me", "not a list of moves"),
    ],
)
def test_parsing_resumes_after_invalid_row(row, expected_error):
    summaries = format_parse_results(read_record(f"black,white,moves\nAl,Di,f5d6\n{row}\nAl,Di,d3c3\nTotal,,"))
    assert summaries[::2] == ["f5 d6", "d3 c3"]
    assert re.match(f"! game 2.*{expected_error}", summaries[1])


def test_csv_header_is_written_once():
    games = [generate_reversi_history(seed) for seed in range(3)]
    status, text, _ = run_cli("convert", "-", "--to", "csv", text="\n".join(map(format_transcript, games)))
    rows = list(csv.DictReader(io.StringIO(text)))
    assert status == 0
    assert [row["Result"] for row in rows] == [game.outcome.result for game in games]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "'=1", "a;=1", 'a;"=1', "＝1", "'quoted'"])
def test_formula_in_name_is_escaped(name):
    text = csv_format.format_game(Game(REVERSI, generate_reversi_history(1, 4), (GamePlayer(name), GamePlayer("Bob"))))
    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@", "＝"))]
    assert read_record(text)[0].names[0] == name


@pytest.mark.parametrize(
    ("column", "cell"),
    [("winner", "−1"), ("winner", "-1.0"), ("result", "ｗｈｉｔｅ"), ("black_score", "20.0"), ("score", "20-44")],
)
def test_winner_notations_are_parsed(column, cell):
    assert read_record(f"moves,{column}\nf5d6,{cell}")[0].outcome.result == "white"
