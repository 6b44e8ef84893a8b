"""Tests of parsing pasted text: URLs, one-line formats, trailing player names and diagrams."""

import json
import re
from urllib.parse import quote

import pytest

from loa_tui import records
from loa_tui.records import RecordError, json_format, parsed_game
from loa_tui.rules import PASS, Game, History
from loa_tui.rules.game_tree import GameTree
from loa_tui.rules.variants import REVERSI
from tests.records.test_import_formats import REENCODERS
from tests.records.test_records import format_parse_results, read_record
from tests.support.helpers import CASES_DIRECTORY, build_random_history, run_cli

PASTED = CASES_DIRECTORY / "pasted"
EXPECTED = json.loads((PASTED / "expected.json").read_text())
SEEDS = range(12)


def format_transcript(history):
    return "".join(str(move) for move in history.moves if move != PASS)


def generate_reversi_history(seed, ply_count=70):
    history = build_random_history("reversi", seed, ply_count)
    return History.from_moves(history.start, history.moves[:-1]) if history.moves[-1] == PASS else history


def to_full_width(text):
    return "".join(chr(ord(char) + 0xFEE0) if "!" <= char <= "~" else char for char in text)


@pytest.mark.parametrize("encoding_name", ["as it is", "CRLF in UTF-16", "CR in UTF-8"])
@pytest.mark.parametrize("name", EXPECTED)
def test_pasted_samples_are_parsed(name, encoding_name):
    data = (PASTED / name).read_bytes()
    results = read_record(REENCODERS[encoding_name](data.decode()) if REENCODERS[encoding_name] else data)
    if "refusal" in EXPECTED[name]:
        assert re.search(EXPECTED[name]["refusal"], *format_parse_results(results), re.IGNORECASE)
        return
    for game, expected in zip(results, EXPECTED[name], strict=True):
        fields = json_format.game_to_dict(game) | ({"start": None} if game.has_standard_start else {})
        assert {key: fields[key] for key in expected} == expected


def format_logistello_line(history):
    moves = "".join(f"{'+-'[position.turn]}{move}" for position, move in history.iter_plies() if move != PASS)
    return f"{moves}: +02 10"


LINE_FORMATTERS = {
    "signed": format_logistello_line,
    "named": lambda history: f"No. 7 = {format_transcript(history).upper()}",
    "wide": lambda history: to_full_width(f"Game:{format_transcript(history)}"),
    "a query": lambda history: f"https://example.org/view?id=7&kifu={format_transcript(history)}",
    "any name in a query": lambda history: f"<https://example.org/?q={format_transcript(history).upper()}>",
    "a fragment": lambda history: f"See https://example.org/board#{format_transcript(history)}.",
    "a path": lambda history: f"www.example.org/play/{format_transcript(history)}/",
    "in Markdown": lambda history: f"[my game](https://example.org/?moves={format_transcript(history)})",
}


@pytest.mark.parametrize("format_name", LINE_FORMATTERS)
def test_one_line_formats_are_parsed(format_name):
    games = [generate_reversi_history(seed, 6 + 6 * seed) for seed in SEEDS]
    assert [game.history for game in read_record("\n".join(map(LINE_FORMATTERS[format_name], games)))] == games


def test_disc_difference_in_logistello_line_determines_result():
    assert [game.outcome.result for game in read_record("+f5-d6: -04 10\n+f5: +00 10")] == ["white", "draw"]


def test_loa_moves_are_parsed_after_name_with_equals_sign():
    assert format_parse_results(read_record("one=b1-b3 h2-f2\ntwo=d1-b3")) == ["b1b3 h2f2", "d1b3"]


def test_equals_sign_in_magic_disc_move_is_not_a_name_separator():
    history = build_random_history("rollover", 1, 70)
    assert "=" in format_transcript(history)
    assert [game.history for game in read_record("\n".join(map(str, history.moves)))] == [history]


@pytest.mark.parametrize("seed", SEEDS)
def test_position_in_url_is_parsed(seed):
    loa_position, reversi_position = (
        build_random_history("loa", seed, 9).position,
        generate_reversi_history(seed, 21).position,
    )
    squares, side = str(reversi_position).split()
    colour = reversi_position.turn.display_name
    urls = {
        f"https://example.org/analysis/linesOfAction/{str(loa_position).replace(' ', '_')}": loa_position,
        f"https://example.org/editor?fen={quote(str(loa_position))}": loa_position,
        f"https://example.org/?start_color={colour}&start_board={squares}": reversi_position,
        f"https://example.org/?b={squares}+{side}": reversi_position,
    }
    for url, position in urls.items():
        assert str(records.read_position(url).history.start) == str(position), url


@pytest.mark.parametrize(
    "url",
    ["https://example.org/game/12", "http://10.0.0.2:8080/game/3/review", "https://example.org/Ab3dE4f5/white"],
)
def test_url_without_moves_is_rejected(url):
    for text in (url, f"Look at {url} when you can"):
        assert re.search("nothing is fetched.*paste", *format_parse_results(read_record(text)))
    assert format_parse_results(read_record(f"From {url}\nf5d6c3")) == ["f5 d6 c3"]
    assert "paste" in format_parse_results(read_record(f"{url}\nhttps://example.org/?kifu=f5"))[0]


def test_url_in_comment_is_ignored():
    assert format_parse_results(read_record("1. f5 {as https://example.org/?kifu=d3c3} d6")) == ["f5 d6"]


def test_illegal_move_in_url_is_reported():
    assert "'a1'" in format_parse_results(read_record("https://example.org/?kifu=f5d6a1"))[0]


@pytest.mark.parametrize("separator", ["\n", "\n\n"])
@pytest.mark.parametrize("names", ["Black: {}\nWhite: {}", "Black: {}, White: {}", '[Black "{}"]\n[White "{}"]'])
@pytest.mark.parametrize("variant_key", ["loa", "reversi"])
def test_player_names_are_assigned_to_adjacent_game(variant_key, names, separator):
    games = [build_random_history(variant_key, seed, 12) for seed in range(3)]
    players = [[f"Ann {index}th", f"Bob {index}th"] for index in range(3)]
    pairs = [(" ".join(map(str, game.moves)), names.format(*pair)) for game, pair in zip(games, players, strict=True)]
    for order in (1, -1):
        results = read_record(separator.join("\n".join(pair[::order]) for pair in pairs))
        assert [(game.history, game.names) for game in results] == list(zip(games, players, strict=True))


def test_game_without_player_names_does_not_inherit_adjacent_names():
    assert [game.names[0] for game in read_record("f5d6c3d3\n\nBlack: Ann\nWhite: Bob\nd3c3c4")] == ["", "Ann"]
    assert [game.names[0] for game in read_record("f5d6c3d3\nBlack: Ann\nWhite: Bob\n\nd3c3c4")] == ["Ann", ""]


def test_disc_counts_after_moves_determine_result():
    [tree] = records.read_trees("f5d6\nRound: 2\nBlack：Ann\nWhite: Bob\nBlack disks: 20\nWhite disks: 44")
    assert (tree.game.names, tree.game.outcome.result, tree.tags["Round"]) == (["Ann", "Bob"], "white", "2")


@pytest.mark.parametrize(
    "text",
    [
        '[Event "Rated Anti-Othello game"]\n1. f5 d6 *',
        '[Variant "AntiOthello"]\n1. f5 d6 *',
        "(;GM[2]RU[Anti];B[fe])",
        "(;GM[2]GN[AntiReversi];B[fe])",
        "(;GM[Othello]TY[8a]B[f5];)",
        "Game: Anti Reversi\nf5d6",
        "My game of anti-reversi\nf5d6",
        "variant,moves\nantiothello,f5d6",
        "Anti-Othello night,\nblack,moves\nAnn,f5d6",
        '{"variant": "antiflipello", "moves": ["f5"]}',
        "https://example.org/analysis/antiflipello/8/8/8/3pP3/3Pp3/8/8/8_w_-_-_0_1",
    ],
)
def test_unsupported_variant_is_rejected(text):
    assert re.match("! .*anti.* played here", *format_parse_results(read_record(text)), re.IGNORECASE)


@pytest.mark.parametrize("record_format", ["pgn", "sgf", "json", "csv"])
def test_event_tag_does_not_override_explicit_variant(record_format):
    tree = GameTree(Game(REVERSI, generate_reversi_history(1)), {"Event": "After the AntiOthello night"})
    assert format_parse_results(read_record(records.write_tree(tree, record_format))) == format_parse_results(
        [tree.game]
    )


def format_diagram(position, symbols, prefix=""):
    squares = str(position)[:64].translate(str.maketrans("XO-", symbols))
    rows = [" ".join(squares[start : start + 8]) for start in range(0, 64, 8)]
    return "".join(f"{prefix}{line}\n" for line in [*rows, f"{position.turn.display_name} to play"])


@pytest.mark.parametrize("seed", SEEDS)
def test_diagram_styles_are_parsed(seed):
    history = generate_reversi_history(seed, 31)
    position, move = history.positions[-2], history.moves[-1]
    for text in (
        format_diagram(position, "BWx"),
        format_diagram(position, "XO-", "# "),
        format_diagram(position, "#O.", "// "),
    ):
        assert read_record(text)[0].history.start == position
        assert read_record(f"{text}{move}")[0].history.position == history.position
    assert read_record(to_full_width(format_diagram(position, "XO-")))[0].history.start == position


def test_diagram_in_comment_before_moves_is_ignored():
    history = generate_reversi_history(3, 30)
    assert [
        game.history for game in read_record(format_diagram(history.position, "XO-", "# ") + format_transcript(history))
    ] == [history]


def test_sgf_ip_property_may_contain_fen():
    assert format_parse_results(read_record("(;FF[4]GM[9]SZ[8]SU[Standard]IP[End];B[b1-b3];W[h2-f2])")) == ["b1b3 h2f2"]
    [game] = read_record("(;FF[4]GM[2]IP[P7/8/8/3pP3/3Pp3/8/8/8[PPpp] w - - 0 1]PB[Ann];B[ef])")
    assert (str(game.history.start)[:2], game.names[0], format_parse_results([game])) == ("X-", "Ann", ["e6"])


@pytest.mark.parametrize(
    ("date_text", "expected_values"),
    [("2025.03.04", ["2025-03-04"]), ("2025.??.??", ["2025"]), ("4 March 2025", []), ("2025.13.45", [])],
)
def test_sgf_date_round_trips(date_text, expected_values):
    [game] = read_record(f'[Date "{date_text}"]\n1. f5 *')
    sgf = records.WRITERS["sgf"](game)
    assert re.findall(r"DT\[(.*?)\]", sgf) == expected_values
    assert read_record(sgf)[0].played_on == game.played_on


def test_sgf_rank_is_not_parsed_as_elo():
    [tree] = records.read_trees("(;GM[2]BR[5k]WR[1500];B[fe])")
    assert tree.tags == {"BlackRank": "5k", "WhiteElo": "1500"}
    assert "BR[5k]WR[1500]" in records.write_tree(tree, "sgf")


@pytest.mark.parametrize("record_format", ["pgn", "sgf", "json"])
def test_starting_comment_round_trips(record_format):
    moves = "1. f5 d6 {usual} ({or else} 1... f6 {diagonal} 2. e6) 2. c3"
    [tree] = records.read_trees(moves)
    [parsed] = records.read_trees(records.write_tree(tree, record_format))
    assert moves in records.write_tree(parsed, "pgn")


def test_pgn_without_passes_has_two_plies_per_move_number():
    games = [history for seed in range(40) if PASS in (history := generate_reversi_history(seed)).moves]
    assert len(games) > 3
    for history in games:
        text = run_cli("convert", "-", "--to", "pgn", "--no-passes", text=format_transcript(history))[1]
        words = text.partition("\n\n")[2].split()[:-1]
        assert words[::3] == [f"{index + 1}." for index in range(len(words[::3]))]
        assert "".join(word for word in words if "." not in word) == format_transcript(history)
        assert read_record(text)[0].history == history


def test_no_passes_flag_is_rejected_unless_output_is_pgn():
    assert "is for pgn" in run_cli("convert", "-", "--to", "sgf", "--no-passes", text="f5")[2]


@pytest.mark.parametrize("line", ["word\n", "a1\n", "room a1 is free\n", "word "])
def test_preamble_is_limited_to_one_megabyte(line):
    text = line * (parsed_game.MAX_PREAMBLE_LENGTH // len(line) + 1) + "\nf5d6c3"
    assert "first megabyte" in format_parse_results(read_record(text))[-1]


def test_game_after_long_preamble_is_found():
    assert format_parse_results(read_record(("word " * 200 + "\n") * 900 + "f5d6c3")) == ["f5 d6 c3"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("name", ["Hélène", "€", "ÀÉ", "Ñandú", "Øystein", "Müller", "“½”"])
def test_non_ascii_name_in_short_record_is_decoded(name, encoding):
    for text in (f"Black: {name}\n\n1. d1-b3 h5-g4\n", f"(;GM[2]PB[{name}];B[fe])", f"{name} f5d6c3"):
        assert records.decode_record(text.encode(encoding)) == text


def test_pasted_nul_characters_are_rejected():
    with pytest.raises(RecordError, match="binary"):
        records.normalize_text("f\x005\x00d\x006")
