"""Tests of opening names, Reversi move numbering, transcripts and board symmetry."""

import json

import pytest

from loa_tui import records
from loa_tui.rules import PASS, Game, GamePlayer, LoaError
from loa_tui.rules.game_tree import GameTree
from loa_tui.rules.history import Numbering
from loa_tui.rules.opening_names import find_opening_name, load_named_openings
from loa_tui.rules.symmetry import (
    SYMMETRIES,
    compute_canonical_position,
    list_invariant_symmetries,
    list_symmetric_bitboards,
    transform_history,
    transform_position,
)
from loa_tui.rules.variants import LOA, REVERSI, ROLLOVER, VARIANTS
from tests.support.helpers import SHORTEST_GAME, build_history, build_random_history, run_cli

TIGER = "f5 d6 c3 d3 c4"
HISTORY_WITH_PASS = next(game for seed in range(99) if PASS in (game := build_random_history("reversi", seed)).moves)


@pytest.mark.parametrize("variant_key", VARIANTS)
def test_symmetric_positions_share_one_canonical_form(variant_key):
    positions = set(build_random_history(variant_key, 1, max_plies=30).positions[10:])
    for position in positions:
        copies = [transform_position(position, symmetry) for symmetry in SYMMETRIES]
        assert list_symmetric_bitboards(position.black) == [copy.black for copy in copies]
        assert {compute_canonical_position(copy) for copy in copies} == {compute_canonical_position(position)}
    assert len(set(map(compute_canonical_position, positions))) == len(positions)


def test_opening_name_ignores_orientation():
    for opening in load_named_openings():
        history = build_history("reversi", " ".join(opening.moves))
        names = {
            find_opening_name(transform_history(history, symmetry))
            for symmetry in list_invariant_symmetries(history.start)
        }
        assert names == {opening.name}


@pytest.mark.parametrize(
    ("variant_key", "moves", "expected"),
    [
        ("reversi", "", None),
        ("reversi", "f5", None),
        ("reversi", "f5 d6 c4 d3 c3", "Tiger"),
        ("reversi", f"{TIGER} b5 b4", "Tiger"),
        ("reversi", f"{TIGER} b3", "Aubrey / Tanaka"),
        ("rollover", TIGER, "Tiger"),
        ("loa", SHORTEST_GAME, None),
    ],
)
def test_opening_name_comes_from_last_named_position(variant_key, moves, expected):
    assert find_opening_name(build_history(variant_key, moves)) == expected


@pytest.mark.parametrize("record_format", ["pgn", "sgf", "text", "json"])
def test_games_with_named_openings_round_trip_through_records(record_format):
    games = [
        Game(REVERSI, build_history("reversi", " ".join(opening.moves)), (GamePlayer("A"), GamePlayer("B")))
        for opening in load_named_openings()
    ]
    record_texts = [records.write_tree(GameTree(game), record_format) for game in games]
    trees = (
        [next(records.read_trees(text)) for text in record_texts]
        if record_format == "json"
        else list(records.read_trees("\n".join(record_texts)))
    )
    assert [opening.name in text for opening, text in zip(load_named_openings(), record_texts, strict=True)] == [
        True
    ] * len(games)
    assert [(tree.game, tree.tags, tree.warnings) for tree in trees] == [(game, {}, []) for game in games]


@pytest.mark.parametrize("record_format", ["pgn", "sgf"])
def test_custom_opening_tag_is_preserved(record_format):
    tree = next(records.read_trees('[Opening "Mine"]\n1. f5 d6 *'))
    assert next(records.read_trees(records.write_tree(tree, record_format))).tags == {"Opening": "Mine"}


def test_per_ply_move_numbering_skips_passes():
    history = HISTORY_WITH_PASS
    move_numbers = [
        Numbering.SINGLE.get_move_number(history, ply) for ply, move in enumerate(history.moves) if move != PASS
    ]
    assert move_numbers == list(range(1, len(move_numbers) + 1))
    assert [Numbering.PAIRS.get_move_number(history, ply) for ply in range(4)] == [1, 1, 2, 2]
    assert [Numbering.SINGLE.get_move_number(build_history("loa", SHORTEST_GAME), ply) for ply in range(4)] == [
        1,
        1,
        2,
        2,
    ]


@pytest.mark.parametrize(
    "game",
    [
        Game(REVERSI, HISTORY_WITH_PASS),
        Game(ROLLOVER, build_random_history("rollover", 1)),
        Game(
            REVERSI,
            build_history(
                "reversi", " ".join(map(str, HISTORY_WITH_PASS.moves[21:])), str(HISTORY_WITH_PASS.positions[21])
            ),
        ),
    ],
)
def test_transcript_format_round_trips_moves(game):
    text = records.WRITERS["transcript"](game)
    assert text.count("\n") == 1
    assert "pass" not in text
    assert [result.history for result in records.read(text)] == [game.history]


def test_transcript_format_rejects_lines_of_action():
    with pytest.raises(LoaError, match="holds only Reversi"):
        records.WRITERS["transcript"](Game(LOA, build_history("loa", SHORTEST_GAME)))


def test_convert_outputs_opening_name_of_each_game():
    text = "1. f5 d6 2. c3 d3 3. c4\n\n1. e6 f6\n"
    assert run_cli("convert", "-", "--to", "transcript", text=text) == (0, "f5d6c3d3c4\ne6f6\n", "")
    games = json.loads(run_cli("convert", "-", "--to", "json", text=text)[1])
    assert [game["opening"] for game in games] == ["Tiger", "Diagonal Opening"]
