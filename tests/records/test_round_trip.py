"""Round-trip tests: any list of legal games parses back unchanged from every format, for any batch size."""

import random
from dataclasses import replace
from itertools import batched
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loa_tui import command_output, records
from loa_tui.records import indexing, move_syntax, text_parser
from loa_tui.rules import BLACK, PASS, VARIANTS, WHITE, Game, GamePlayer, History, Outcome, Termination
from loa_tui.rules.game_tree import GameTree
from loa_tui.rules.history import HistoryBuilder
from loa_tui.rules.time_control import TimeControl
from loa_tui.text import strip_control_chars
from tests.support.helpers import build_random_history, get_public_data_path

FORMAT_VARIANTS = dict.fromkeys(("pgn", "text", "json", "csv"), tuple(VARIANTS)) | {
    "sgf": ("loa", "scrambled", "reversi"),
    "ggf": ("reversi",),
    "transcript": ("reversi", "rollover"),
}
DECLARED_OUTCOMES = [
    *(
        Outcome(side, reason)
        for side in (BLACK, WHITE)
        for reason in (Termination.RESIGNED, Termination.ABANDONED, Termination.TIME)
    ),
    *(Outcome(side, Termination.FORFEIT) for side in (BLACK, WHITE)),
    *(Outcome(side, Termination.STATED) for side in (BLACK, WHITE, None)),
    Outcome(None, Termination.AGREED),
]
NAME_FRAGMENTS = [
    *"\"'\\[]{}();:,|=+-*#%@>/ ",
    *("f5", "f5d6c3", "b1-b3", "1. ", "1-0", "pass", "black", "White: ", "draw", "Ann", "李", "&#93;", "(;GM[2]"),
    *("http://example.com/?kifu=f5d6", "AntiOthello", "Scrambled Eggs", VARIANTS["reversi"].start_notation, "```json"),
]
names = (
    (st.text(max_size=12) | st.lists(st.sampled_from(NAME_FRAGMENTS), max_size=4).map("".join))
    .map(lambda text: strip_control_chars(text).strip())
    .filter(lambda name: name != "?")  # PGN's notation for an unknown name.
)


@st.composite
def generate_game(draw, variant_keys):
    key = draw(st.sampled_from(variant_keys))
    mover_wins = VARIANTS[key].position_class.HAS_MOVING_PIECES and draw(st.booleans())
    first_ply, ply_count = draw(st.just(0) | st.integers(0, 70)), draw(st.integers(0, 5) | st.integers(0, 150))
    source = build_random_history(key, draw(st.integers(0, 10_000)), first_ply + ply_count, mover_wins=mover_wins)
    first_ply = min(first_ply, max(len(source.moves) - 1, 0))
    history = History.from_moves(source.positions[first_ply], map(str, source.moves[first_ply:]))
    return Game(
        VARIANTS[key],
        history,
        (GamePlayer(draw(names)), GamePlayer(draw(names))),
        declared_outcome=None if history.outcome else draw(st.none() | st.sampled_from(DECLARED_OUTCOMES)),
        played_on=draw(st.sampled_from(["", "2021", "2021-04", "2026-03-14", "6 April"])),
        time_control=draw(st.sampled_from([None, TimeControl(5, 3), TimeControl(0.5, 0), TimeControl(0, 0, 3)])),
        given_ply_count=min(draw(st.just(0) | st.integers(0, 8)), len(history.moves)),
    )


def generate_long_history(seed, ply_count):
    """Return an unfinished Lines of Action history of `ply_count` plies, generated from the random seed `seed`."""
    rng, history = random.Random(seed), HistoryBuilder(VARIANTS["loa"].create_position())
    while len(history.moves) < ply_count:
        position = history.position
        history.push(
            rng.choice([move for move in position.legal_moves() if position.get_side_at(move.to_square) is None])
        )
        if history.is_over:
            history.truncate(len(history.moves) - 1)
    return history.build()


def format_games(games, record_format):
    writer = records.RecordWriter(record_format)
    return "".join(writer.format_tree(GameTree(game)) for game in games)


def format_space_separated_moves(history):
    return " ".join(map(str, history.moves))


def format_unnumbered_move_lines(histories, words_per_line=1):
    return "".join(
        " ".join(map(str, line_moves)) + "\n"
        for history in histories
        for line_moves in batched(history.moves, words_per_line, strict=False)
    )


def parse_games_from_text(text, variant_key=None):
    return list(records.read(records.decode_record(text.encode()), VARIANTS.get(variant_key)))


def drop_unsupported_fields(game, record_format):
    if record_format == "transcript":
        # A transcript has no passes, and the reader restores one only if a move follows it.
        history = game.history
        return Game(
            game.variant, history.get_prefix(len(history.moves) - 1) if history.moves[-1:] == (PASS,) else history
        )
    return replace(game, time_control=None, given_ply_count=0) if record_format == "ggf" else game


def patch_parser_batch_size(word_count):
    return patch.object(text_parser, "_WORDS_PER_BATCH", word_count)


@pytest.mark.parametrize("record_format", FORMAT_VARIANTS)
@settings(max_examples=40)
@given(data=st.data(), batch_size=st.integers(1, 50), chunk_length=st.integers(100, 400))
def test_written_games_round_trip(record_format, data, batch_size, chunk_length):
    games = data.draw(st.lists(generate_game(FORMAT_VARIANTS[record_format]), min_size=1, max_size=6))
    expected = [drop_unsupported_fields(game, record_format) for game in games]
    with patch_parser_batch_size(batch_size), patch.object(move_syntax, "_CHUNK_LENGTH", chunk_length):
        text = format_games(games, record_format)
        assert parse_games_from_text(text) == expected
        indexed_records = [indexed_game.record_json for indexed_game in indexing.index_games(text)]
    assert [game.history for record in indexed_records for game in parse_games_from_text(record)] == [
        game.history for game in expected
    ]


@given(
    specs=st.lists(st.tuples(st.sampled_from(list(VARIANTS)), st.integers(0, 10_000), st.integers(20, 90)), min_size=1),
    batch_size=st.integers(1, 300),
    words_per_line=st.sampled_from([1, 2, 10, 1000]),
)
def test_unnumbered_games_round_trip(specs, batch_size, words_per_line):
    histories = [build_random_history(*spec) for spec in specs]
    with patch_parser_batch_size(batch_size):
        games = parse_games_from_text(format_unnumbered_move_lines(histories, words_per_line))
    assert [game for game in games if not isinstance(game, Game)] == []
    assert " ".join(format_space_separated_moves(game.history) for game in games) == " ".join(
        map(format_space_separated_moves, histories)
    )
    # The games are legal and have every move, so other lengths mean that the list has a second error-free reading.
    # The documented one has the longer game at the first difference.
    assert [len(game.history.moves) for game in games] >= [len(history.moves) for history in histories]


@pytest.mark.parametrize("batch_size", [1, 7, 2000])
@pytest.mark.parametrize("repeat_count", [1, 20])
def test_backtracking_splits_games_with_ambiguous_boundary(batch_size, repeat_count):
    expected = [build_random_history("loa", seed, 20) for seed in (0, 1)] * repeat_count
    with patch_parser_batch_size(batch_size):
        assert parse_games_from_text(format_unnumbered_move_lines(expected)) == [
            Game(VARIANTS["loa"], history) for history in expected
        ]


def test_backtracking_still_reports_illegal_move_in_later_game():
    histories = [build_random_history("loa", seed, 20) for seed in (0, 1)]
    *games, error = parse_games_from_text(format_unnumbered_move_lines(histories) + "f5\nd6\nc3\nd3\na1\n")
    assert [game.history for game in games] == histories
    assert str(error).startswith("game 3, move 3 (Black), 'a1'")


def test_backtracking_does_not_parse_two_plies_as_separate_game():
    # Every move is legal if a second game starts at c1c3.
    [error] = parse_games_from_text("e1g3 h7f7 c1c3 h5f5 d8f6 h3e6 d1e2 h4f4 c3a3 a7c5".replace(" ", "\n"))
    assert str(error).startswith("game 1, move ")


def test_ambiguous_move_lines_parse_as_one_game():
    lines = ["b1b3 h2f2", "g8g6 a7c7", "d1d3 h5g4"]
    assert [format_space_separated_moves(game.history) for game in parse_games_from_text("\n".join(lines[1:]))] == [
        " ".join(lines[1:])
    ]
    assert [format_space_separated_moves(game.history) for game in parse_games_from_text("\n".join(lines))] == [
        " ".join(lines)
    ]


@pytest.mark.parametrize("record_format", FORMAT_VARIANTS)
@pytest.mark.parametrize(
    "name", ["black", "draw", VARIANTS["reversi"].start_notation, "X = black, O = white", "Bob,black"]
)
def test_player_name_is_not_parsed_as_result_or_position(record_format, name):
    first = Game(VARIANTS["reversi"], build_random_history("reversi", 1, 6), (GamePlayer("Ann"), GamePlayer(name)))
    outcomes = (Outcome(BLACK, Termination.FORFEIT), Outcome(None, Termination.AGREED))
    games = [
        *(replace(first, declared_outcome=outcome) for outcome in outcomes),
        replace(first, history=first.history.get_prefix(0)),
    ]
    expected = [drop_unsupported_fields(game, record_format) for game in games]
    assert parse_games_from_text(format_games(games, record_format)) == expected


def test_magic_disc_in_next_game_does_not_split_scrambled_eggs_game():
    expected = [build_random_history(variant_key, 0, 20) for variant_key in ("scrambled", "rollover")]
    games = parse_games_from_text(format_unnumbered_move_lines(expected))
    assert [game.history for game in games] == expected


def test_scrambled_eggs_variant_is_inferred_from_late_move():
    # The first 16 plies are also legal in Lines of Action.
    expected = Game(VARIANTS["scrambled"], build_random_history("scrambled", 5837, 20))
    assert parse_games_from_text(format_space_separated_moves(expected.history)) == [expected]


def test_rollover_game_is_not_split_at_embedded_reversi_opening():
    # Plies 3 to 6, f5 f6 e6 d6, are also legal from the start position.
    expected = [Game(VARIANTS[key], build_random_history(key, 335, 20)) for key in ("reversi", "rollover", "reversi")]
    assert parse_games_from_text(format_unnumbered_move_lines(game.history for game in expected)) == expected


@pytest.fixture(scope="module")
def long_game():
    return Game(VARIANTS["loa"], generate_long_history(1, 5000))


@pytest.mark.parametrize("record_format", ["pgn", "text", "json", "csv", "sgf"])
def test_long_game_round_trips(long_game, record_format):
    assert parse_games_from_text(format_games([long_game], record_format)) == [long_game]


@pytest.mark.parametrize("separator", [" ", "\n"])
def test_long_unnumbered_move_list_parses_as_one_game(long_game, separator):
    assert parse_games_from_text(separator.join(map(str, long_game.history.moves))) == [long_game]


def test_human_games_without_results_parse_as_one_game_per_line():
    move_lines = [
        line.rpartition(" ")[0] for line in get_public_data_path("loa-human-games.txt").read_text().splitlines()[:300]
    ]
    assert [
        format_space_separated_moves(game.history) for game in parse_games_from_text("\n".join(move_lines))
    ] == move_lines


@pytest.mark.parametrize("batch_size", [1, 2000])
def test_annotations_attach_to_correct_game(batch_size):
    text = "f5d6c3d3 {tiger}\nf5f6e6f4\nf5f4e3f6 {parallel,\non two lines}\nc4c3d3c5\nd3c3c4e3 {last} 0-1\n"
    with patch_parser_batch_size(batch_size):
        trees = list(records.read_trees(text))
    assert [tree.root.get_last_node().comment for tree in trees] == ["tiger", "", "parallel, on two lines", "", "last"]
    assert [tree.game.outcome and tree.game.outcome.winner for tree in trees] == [None, None, None, None, WHITE]


@pytest.mark.parametrize("second_game", ["1. e6 f4 {note}", "1. e6 f4 {note\n}", "1. e6\nf4 {note}"])
def test_comment_attaches_to_second_of_two_numbered_games(second_game):
    trees = records.read_trees(f"1. f5 d6\n{second_game}")
    assert [[node.comment for node in tree.root.iter_nodes()] for tree in trees] == [["", "", ""], ["", "", "note"]]


def test_illegal_loa_move_is_reported_even_if_it_resembles_reversi_opening():
    [error] = parse_games_from_text("b1b3\nh2f2\nc4c5\n")
    assert "'c4c5'" in str(error)


def test_ansi_escapes_are_removed_from_player_names_in_json():
    [game] = parse_games_from_text('{"moves": ["f5"], "black": "\\u001b[32mAnn\\u001b[0m"}')
    assert game.names == ["Ann", ""]


def test_export_warns_of_oversized_game(long_game, monkeypatch, capsys):
    monkeypatch.setattr(command_output, "MAX_PLY_COUNT", 4999)
    command_output.print_records([(7, GameTree(long_game))], "pgn", command_output.ErrorReporter())
    assert "game 7: the record is whole, but" in capsys.readouterr().err
