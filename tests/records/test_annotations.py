"""Tests of parsing and formatting comments, NAGs and variations."""

import json
import random

import pytest

from loa_tui import records
from loa_tui.rules import VARIANTS, Game, GamePlayer, History
from loa_tui.rules.game_tree import MAX_COMMENT_LENGTH, MAX_NODE_COUNT, GameTree, normalize_comment
from tests.support.helpers import CASES_DIRECTORY, build_random_history, run_cli

COMMENT_FRAGMENTS = [
    *("}", "{", "{}", "(", ")", "[", "]", "\\", "\\]", ";", "%", ">", "\n", "\n\n", "&#125;", "&#38;", "&", "$1", "??"),
    *('[Event "x"]', "(;GM[9]", "(;GM[9", "( ;FF[4]B[aa])", "Black: Ann", "1-0", "1. b1-b3", "f5", ":-)", "(resigns)"),
    *("[/]", "[@click=quit]", "naïve", "棋", '"', "word", "#", "//", "a long run of quite ordinary words"),
]


def list_node_fields(tree):
    nodes = tree.root.iter_nodes()
    return [(node.ply, node.move, node.nags, node.starting_comment, node.comment, len(node.children)) for node in nodes]


def generate_annotated_tree(variant_key, seed):
    rng = random.Random(seed)

    def generate_comment():
        return normalize_comment(rng.choice([" ", " ", ""]).join(rng.choices(COMMENT_FRAGMENTS, k=rng.randint(1, 14))))

    full_history = build_random_history(variant_key, seed, rng.choice([1, 8, 70]))
    first_ply = rng.choice([0, 0, len(full_history.moves) // 2])
    history = History.from_moves(full_history.positions[first_ply], full_history.moves[first_ply:])
    tags = {
        name: " ".join(generate_comment().split()) + "."
        for name in rng.sample(["Event", "Site", "Odd_1", "WhiteElo"], 2)
    }
    tree = GameTree(Game(VARIANTS[variant_key], history, (GamePlayer("Ann"), GamePlayer("Bob"))), tags)
    nodes = list(tree.root.iter_nodes())
    last_node = nodes[-1]
    for _ in range(rng.randint(0, 40)):
        node = rng.choice(nodes[-3:] if rng.random() < 0.6 else nodes)
        if node is not last_node and (moves := node.build_history().legal_moves()):
            nodes.append(node.add_variation(rng.choice(moves)))
    for node in nodes:
        node.comment = generate_comment() if rng.random() < 0.3 else ""
        node.starting_comment = generate_comment() if node.siblings[0] is not node and rng.random() < 0.5 else ""
        node.nags = tuple(rng.sample([1, 2, 3, 4, 5, 6, 14, 140], rng.choice([0, 0, 1, 2]))) if node.parent else ()
    return tree


@pytest.mark.parametrize(
    ("variant_key", "record_format"),
    [
        (variant_key, record_format)
        for variant_key in VARIANTS
        for record_format in ("pgn", "sgf", "json")
        if (variant_key, record_format) != ("rollover", "sgf")
    ],
)
def test_random_trees_round_trip(variant_key, record_format):
    for seed in range(60):
        tree = generate_annotated_tree(variant_key, seed)
        record_text = records.write_tree(tree, record_format)
        [parsed] = records.read_trees(records.decode_record(record_text.encode()))
        assert (list_node_fields(parsed), parsed.tags, parsed.warnings) == (list_node_fields(tree), tree.tags, []), (
            record_text
        )
        assert (parsed.game.history, parsed.game.names) == (tree.game.history, ["Ann", "Bob"])


def test_convert_preserves_annotations_or_reports_dropping_them():
    source = str(CASES_DIRECTORY / "records/loa-comments.pgn")
    status, sgf, errors = run_cli("convert", source, "--to", "sgf")
    pgn = run_cli("convert", "-", "--to", "pgn", text=run_cli("convert", "-", "--to", "json", text=sgf)[1])[1]
    assert (status, errors) == (0, "")
    assert '[Event "Casual game"]' in pgn
    assert "1. d1-b3 {or g1-g3} (1. c1-c3 h2-f2) 1... a5-c7! 2. b1-b4" in pgn
    status, _, errors = run_cli("convert", source, "--to", "text")
    assert status == 0
    assert "left out 1 tag, 1 comment, 1 mark and 1 variation" in errors


@pytest.mark.parametrize(
    "text",
    [
        "1. f5 d6 (1... f6 2. a1 {lost} (2. e6) b2) (1... f4 {kept}) 2. c3",
        "(;GM[2];B[f5](;W[d6];B[c3])(;W[f6];B[a1]C[lost];W[b2])(;W[f4]C[kept]))",
        json.dumps(
            {
                "game": "reversi",
                "moves": ["f5", "d6", "c3"],
                "nodes": [
                    {},
                    *({"parent": parent, "move": move} for parent, move in enumerate(["f5", "d6", "c3"])),
                    *({"parent": 1, "move": "f6"}, {"parent": 4, "move": "a1"}, {"parent": 5, "move": "b2"}),
                    {"parent": 1, "move": "f4", "comment": "kept"},
                ],
            }
        ),
    ],
)
def test_illegal_move_truncates_only_its_variation(text):
    status, output, errors = run_cli("convert", "-", "--to", "pgn", text=text)
    assert status == 0
    assert "1. f5 d6 (1... f6) (1... f4 {kept}) 2. c3 *" in output
    assert errors.count("\n") == 1
    assert "a variation stops" in errors
    assert "a1" in errors


def test_informal_annotations_are_parsed():
    [tree] = records.read_trees("My game (1994)!\n1. B1 - B3!? (a good start) h2 f2?? :-( 2. g1-g3 (2. c1-c3?)\n")
    assert [(node.move_text + node.nag_suffix, node.comment) for node in tree.root.iter_nodes()] == [
        ("", ""),
        ("b1-b3!?", "a good start"),
        ("h2-f2??", ""),
        ("g1-g3", ""),
        ("c1-c3?", ""),
    ]


def test_tree_size_limits_are_enforced():
    [tree] = records.read_trees("1. f5 " + "(1. d3 c3)\n" * (MAX_NODE_COUNT // 2 + 1) + "d6")
    assert "20,000 moves" in tree.warnings[0]
    assert not tree.count_annotations()
    assert len(tree.game.history.moves) == 2
    [error] = records.read_trees("1. f5 " + "(1. d3 " * 1001 + ")" * 1001)
    assert "1,000 deep" in str(error)
    [deep_tree] = records.read_trees("1. f5 " + "(1. d3 " * 1000 + ")" * 1000)
    assert deep_tree.count_annotations() == {"variation": 1000}


def test_oversized_comment_is_dropped_with_warning():
    [tree] = records.read_trees("1. f5 {short} {" + "x" * MAX_COMMENT_LENGTH + "} d6")
    assert "100,000 characters" in tree.warnings[0]
    assert tree.root.children[0].comment == "short"


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ('{"moves": "f5"}', "its moves should be a list"),
        ('[{"moves": [5]}]', "should all be text"),
        ('{"moves": ["f5"', "JSON can't be read"),
        ('{"game": "chess", "moves": []}', "not one of the games"),
        ('[{"a": ' + "[" * 100_000, "JSON can't be read"),
        ("[]", "no game was found"),
    ],
    ids=range(6),
)
def test_invalid_json_is_rejected(text, expected_error):
    [error] = records.read(text)
    assert expected_error in str(error)
