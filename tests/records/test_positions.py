import json
import random

import pytest

from loa_tui import records
from loa_tui.rules import BLACK, VARIANTS, WHITE, Game, LoaError
from tests.records.test_records import format_parse_results, read_record
from tests.support import move_spellings
from tests.support.helpers import build_random_history, get_public_data_path, run_cli

CORNER_SQUARES = "X" + "-" * 26 + "OX------XO" + "-" * 27
AMBIGUOUS_DIAGRAM = "\n".join(
    " ".join(row) for row in move_spellings.format_rows(build_random_history("reversi", 1, 4).position)
)


@pytest.mark.parametrize("variant_key", ["loa", "reversi"])
def test_position_text_is_parsed_correctly_or_reported_ambiguous(variant_key):
    rng, rejected_texts = random.Random(variant_key), []
    positions = [
        position for seed in range(12) for position in build_random_history(variant_key, seed, 70).positions[1:-1]
    ]
    for position in positions:
        text = move_spellings.format_position_in_random_notation(position, rng)
        [result] = read_record(text)
        if isinstance(result, Game):
            assert (result.variant.key, result.history.start, result.history.moves) == (variant_key, position, ()), text
        else:
            assert "could be" in str(result), text
            rejected_texts.append(text)
    assert len(rejected_texts) < len(positions) / 4
    for text in rejected_texts:
        assert "/" in text or isinstance(read_record(text, variant_key)[0], Game), text


@pytest.mark.parametrize("variant_key", ["loa", "reversi"])
def test_moves_replay_from_given_position(variant_key):
    rng = random.Random(variant_key)
    for seed in range(60):
        game, ply = build_random_history(variant_key, seed, 40), rng.randrange(1, 12)
        moves, start = " ".join(map(str, game.moves[ply : ply + 8])), game.positions[ply]
        text = (
            move_spellings.format_diagram(start, rng)
            if variant_key == "loa" or seed % 2
            else move_spellings.format_single_line_position(start, rng)
        )
        [result] = read_record(f"{text}\n{moves}")
        assert isinstance(result, Game), text
        assert (result.history.start, format_parse_results([result])) == (start, [moves]), text


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        (f"{CORNER_SQUARES[1:-1]}O X", "64 squares, and this has 63"),
        (f"{CORNER_SQUARES}--- X", "64 squares, and this has 67"),
        (CORNER_SQUARES.replace("-", "0").replace("X", "1").replace("O", "2"), "hold '1'"),
        (CORNER_SQUARES.replace("X", "*", 1) + " X", "would each be Black"),
        (" ".join(CORNER_SQUARES[at : at + 8] for at in range(0, 56, 8)) + " X", "this has 56"),
        ("p7/8/8/3pP3/3Pp3/8/8/8 b", "Edax's or PlayStrategy's"),
        ("x7/8/8/3ox3/3xo3/8/8/8 x", "no form that is known"),
        ("1LLLLLL1/l6l/l6l/l6l/l6l/l6l/1LLLLLL1 w", "8 rows"),
        (AMBIGUOUS_DIAGRAM.replace("- ", "", 1), "7 squares, not 8"),
        (AMBIGUOUS_DIAGRAM.partition("\n")[2], "7 rows"),
        (".bbbbbb." + "w......w" * 6 + ".bbbbbb. b", "which row comes first"),
        (f"X = White, O = Black\n{AMBIGUOUS_DIAGRAM}", "legend"),
        (f"{AMBIGUOUS_DIAGRAM}\nWhite: x   Black: o", "legend"),
        (AMBIGUOUS_DIAGRAM.replace("X", "%"), "hold '%'"),
    ],
    ids=range(14),
)
def test_invalid_board_is_reported(text, expected_error):
    [result] = read_record(f"{text}\nf5 d6")
    assert expected_error in str(result)


def test_horizontal_rules_are_ignored():
    rules = ["-" * 64, "*" * 64, "-*" * 32, "=-" * 32, *["* * * * * * * *"] * 8]
    assert format_parse_results(read_record("\n".join([*rules, "1. f5 d6"]))) == ["f5 d6"]


def test_missing_side_to_move_is_inferred():
    position = build_random_history("loa", 3, 9).position
    rows, move = str(position).split()[0], position.legal_moves()[0]
    assert read_record(f"{rows}\n{move}")[0].history.start.turn is WHITE
    [tree] = records.read_trees(rows)
    assert tree.game.history.start.turn is BLACK
    assert "taken as Black's" in tree.warnings[0]
    assert read_record(CORNER_SQUARES)[0].history.start.turn is WHITE


def test_side_to_move_line_applies_to_adjacent_position():
    for order in (1, -1):
        puzzles = [[f"{side} to play", CORNER_SQUARES][::order] for side in ("Black", "White", "Black")]
        results = read_record("\n\n".join(map("\n".join, puzzles)))
        assert [game.history.start.turn for game in results] == [BLACK, WHITE, BLACK]


def test_obf_positions_are_parsed():
    lines = get_public_data_path("fforum-40-59.obf").read_text().splitlines()
    assert [str(game.history.start) for game in read_record("\n".join(lines))] == [line[:66] for line in lines if line]


def test_ambiguous_diagram_requires_explicit_variant():
    assert "Game: Reversi" in str(read_record(AMBIGUOUS_DIAGRAM)[0])
    assert read_record(f"Game: Reversi\n{AMBIGUOUS_DIAGRAM}")[0].variant.key == "reversi"
    [game] = read_record(f"An Othello problem\nBlack to move\n{AMBIGUOUS_DIAGRAM}\nBlack: 4 White: 4\nX = Black")
    assert (game.variant.key, game.names) == ("reversi", ["", ""])
    move = game.history.legal_moves()[0]
    assert format_parse_results(read_record(f"{AMBIGUOUS_DIAGRAM}\nSolution: {move}")) == [str(move)]
    assert records.read_position(AMBIGUOUS_DIAGRAM, VARIANTS["loa"]).variant.key == "loa"


@pytest.mark.parametrize("text", ["", "f5 d6", "junk", f"{CORNER_SQUARES} X\n{CORNER_SQUARES} O"])
def test_read_position_rejects_text_without_exactly_one_position(text):
    with pytest.raises(LoaError, match=r"position|squares"):
        records.read_position(text)


def test_position_flag_infers_variant():
    assert (
        run_cli("play", "--two-player", "--position", CORNER_SQUARES.replace("-", ".") + "black f5", text="f6\n")[0]
        == 0
    )
    [game] = json.loads(run_cli("games", "--json")[1])
    assert (game["game"], game["start"][:1], game["start"][-1], game["moves"]) == ("reversi", "X", "O", ["f6"])
    status, _, errors = run_cli("play", "--game", "loa", "--position", CORNER_SQUARES)
    assert status
    assert "a position of Reversi" in errors
