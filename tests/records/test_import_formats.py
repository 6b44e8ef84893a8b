"""Tests of importing game records in the formats of other programs."""

import json
import random
import re
import struct
import tracemalloc

import pytest

from loa_tui import records
from loa_tui.records import RecordError, json_format
from loa_tui.rules import BLACK, WHITE, Game, GamePlayer, History, Outcome, Termination
from loa_tui.rules.variants import LOA, REVERSI
from tests.records.test_records import SAMPLES, format_parse_results, generate_edge_case_game, read_record
from tests.support.helpers import CASES_DIRECTORY
from tools.bench.records import BIG_RECORDS

IMPORT_CASES = CASES_DIRECTORY / "brought"
EXPECTED = json.loads((IMPORT_CASES / "expected.json").read_text())
CASE_SENSITIVE_FILES = ("own-output.json", "quest.json", "slash-fen.pgn", "start-in-ip.sgf")
REENCODERS = {
    "as it is": None,
    "CRLF in UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "CR in UTF-8": lambda text: text.replace("\n", "\r").encode("utf-8-sig"),
    "upper case": lambda text: text.upper().encode(),
    "lower case": lambda text: text.lower().encode(),
}


def reencode_file(path, encoding_name):
    data = path.read_bytes()
    if not REENCODERS[encoding_name] or ("case" in encoding_name and path.name in CASE_SENSITIVE_FILES):
        return data
    return REENCODERS[encoding_name](records.decode_record(data))


@pytest.mark.parametrize("encoding_name", REENCODERS)
def test_sample_records_are_parsed_in_every_encoding(encoding_name):
    assert len(EXPECTED) == 28
    for name, games in EXPECTED.items():
        for game, expected in zip(read_record(reencode_file(IMPORT_CASES / name, encoding_name)), games, strict=True):
            assert isinstance(game, Game), (name, game)
            actual = json_format.game_to_dict(game) | ({"start": None} if game.has_standard_start else {})
            assert str({key: actual[key] for key in expected}).lower() == str(expected).lower(), name
            assert actual["start"] == expected["start"]
    for path in SAMPLES:
        assert format_parse_results(read_record(reencode_file(path, encoding_name))) == format_parse_results(
            read_record(path.read_bytes())
        ), path.name


def build_othello_quest_json(*moves, **extra_fields):
    position = {"moves": [{"s" if ":" in move else "m": move} for move in moves]} | extra_fields
    return json.dumps({"players": [{"name": "Ann"}, {"name": "Bob"}], "position": position})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(;GM[Othello]RE[+12.000:t]B[f5];)", (BLACK, Termination.TIME)),
        ("(;GM[Othello]RE[+12.000:l]B[f5];)", None),
        ("(;GM[Othello]RE[aborted]B[f5];)", None),
        ("(;GM[Othello]PC[loa-tui]ENDING[agreed]RE[+0.000:s]B[f5];)", (None, Termination.AGREED)),
        ("(;GM[Othello]PC[loa-tui]ENDING[abandoned]RE[-64.000:t]B[f5];)", (WHITE, Termination.ABANDONED)),
        ("(;GM[9]SU[Loa];B[1 B1-B3];W[2 WinOnTime])", (WHITE, Termination.TIME)),
        ("(;GM[loa];B[0 Start P0];B[1 Select B1];B[2 B1-B3]B[time 0:05];W[3 Resign])", (BLACK, Termination.RESIGNED)),
        ('(;GM[9]RE[Game won by Bob]P0[id "Ann"]P1[id "Bob"];B[1 B1-B3])', (WHITE, Termination.STATED)),
        ("(;GM[9];B[b1-b3];W[forfeit])", (BLACK, Termination.ABANDONED)),
        (build_othello_quest_json("f5", "LOSE:RESIGN"), (BLACK, Termination.RESIGNED)),
        (build_othello_quest_json("f5", "d6", "LOSE:TIMEUP"), (WHITE, Termination.TIME)),
        (build_othello_quest_json("f5", "WIN:DISCONNECT"), (WHITE, Termination.ABANDONED)),
        ('[Site "CuteGames"]\n[Result "1-0"]\n[Adjudicated "Out of time"]\n1. b1b3 1-0', (BLACK, Termination.TIME)),
        ("Black: Ann   White: Bob\nf5d6c3\nBob resigned", (BLACK, Termination.RESIGNED)),
        ("Black: Ann, White: Bob\nWinner: Bob\nf5d6c3", (WHITE, Termination.STATED)),
        ("Ann 0-1 Bob f5d6c3", (WHITE, Termination.STATED)),
        ('[Result "-2"]\n1. f5 d6 -2', None),
    ],
    ids=range(17),
)
def test_result_notations_of_other_programs_are_parsed(text, expected):
    [game] = read_record(text)
    assert game.outcome == expected


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("(;GM[Othello]TY[8k]KM[1.5]B[f5];)", "komi of '1.5'"),
        ("(;GM[9]SU[LOAP];B[1 B1-B3])", "'LOAP' is not played"),
        ("(;GM[9]SU[Loa];B[1 Edit];B[2 B1-B3])", "'edit'"),
        ("(;GM[2]IP[junk];B[f5])", "squares hold"),
        ('[Black "a"]\n[Black "b"]\n1. f5', "two Black tags"),
        ('{"gtype": "go9", "position": {"moves": []}}', "'go9' is not Reversi"),
        ('[{"moves": ["f5"', "JSON can't be read"),
        ('{"moves": [' + '"f5",' * 400_000 + '"f5"]}', "more than 200,000 values"),
        ("".join(f'[T{number} "a"]\n' for number in range(1002)), "more than 1,000 tags"),
        (f"(;GM[2]PB[{'a' * 100_001}];B[f5])", "more than 100,000 characters"),
    ],
    ids=range(10),
)
def test_record_error_message_states_its_cause(text, expected_error):
    [result] = read_record(text)
    assert isinstance(result, RecordError)
    assert expected_error in str(result)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("f5d6c3d3c4\nf5f6\nc4e3", ["f5 d6 c3 d3 c4", "f5 f6", "c4 e3"]),
        ("f5d6 Next of the long names\nc4e3 Wren\ne6\tOnly one", ["f5 d6", "c4 e3", "e6"]),
        ("Otter   f5d6\nWren    c4e3", ["f5 d6", "c4 e3"]),
        ("f5d6c3\nd3c4 Tiger\nc4c3 Diagonal", ["f5 d6 c3 d3 c4", "c4 c3"]),
        ("Diagonal f5f6\nParallel f5f4\nCy-Di f5d6c3d3 1-0", ["f5 f6", "f5 f4", "f5 d6 c3 d3"]),
        ("Tiger: f5 d6 c3 d3 c4\nCow: f5 d6 c5", ["f5 d6 c3 d3 c4", "f5 d6 c5"]),
        ("Game 1\nc1-c3 a2-c2\n\nAnn vs Bob\nf1-f3 h7-f7", ["c1c3 a2c2", "f1f3 h7f7"]),
        ("c1-c3 a2-c2\nSo far so good\nf1-f3 h7-f7", ["c1c3 a2c2 f1f3 h7f7"]),
        ("f5d6 c3d3 c4f4", ["f5 d6 c3 d3 c4 f4"]),
        ("f5d6c3, f5f6e6 " * 1500, ["f5 d6 c3", "f5 f6 e6"] * 1500),
        ('[Event "a"] 1. f5 d6 * ' * 900, ["f5 d6"] * 900),
        ("1. b1-b3 h2-f2 " * 1500, ["b1b3 h2f2"] * 1500),
        ('My game:\n```json\n{"moves": ["f5"]}\n```\nThanks!', ["f5"]),
        ('// two\n{"moves": ["f5"]}\n{"moves": ["b1b3"]}', ["f5", "b1b3"]),
        ('[{"moves": ["f5"]}, {"moves": ["d3"]}, {"mov', ["f5", "d3", "! game 3"]),
        (build_othello_quest_json("c3", startPos="F5D6"), ["f5 d6 c3"]),
        ('[P1 "a"]\n1. P@f4 (1. P@d6) P@f3 *', ["f5 f6"]),
    ],
    ids=range(17),
)
def test_multi_game_record_yields_every_game(text, expected):
    assert [summary.partition(":")[0] for summary in format_parse_results(read_record(text))] == expected


@pytest.mark.parametrize("site", ["CuteGames", "www.littlegolem.net"])
def test_first_mover_tagged_white_is_imported_as_black(site):
    text = f'[Site "{site}"]\n[White "Ann"]\n[Black "Bob"]\n[WhiteElo "9"]\n[Result "1-0"]\n1. b1-b3 1-0'
    [tree] = records.read_trees(text)
    assert (tree.game.names, tree.game.outcome.winner, tree.tags["BlackElo"]) == (["Ann", "Bob"], BLACK, "9")
    for record_format in ("pgn", "sgf", "json"):
        assert read_record(records.write_tree(tree, record_format)) == [tree.game]


def test_name_adjacent_to_transcript_becomes_title_tag():
    trees = records.read_trees((IMPORT_CASES / "named-lines.txt").read_text())
    assert [tree.tags["Title"] for tree in trees][:3] == ["Otter", "Wren", "Red Otter / Mink"]


def test_each_sgf_game_is_decoded_with_its_own_charset():
    games = [("Shift_JIS", "表"), ("KOI8-R", "Юля"), ("UTF-8", "Zoë"), ("ISO-2022-JP", "李"), ("gb2312", "棋")]
    data = b"".join(f"(;GM[2]PB[{name}]CA[{charset}];B[fe])".encode(charset) for charset, name in games)
    assert [game.names[0] for game in read_record(data)] == [name for _, name in games]
    for name in ("klingon", "utf-16", "hex", "unicode_escape"):
        with pytest.raises(RecordError, match="character set"):
            records.decode_record(b"(;GM[2]CA[%b]PB[\xe9])" % name.encode())


def test_truncated_wthor_file_yields_complete_games_with_names(tmp_path):
    data = (IMPORT_CASES / "games.wtb").read_bytes()
    (games_path := tmp_path / "WTH_2025.wtb").write_bytes(data[:-9])
    (tmp_path / "WTHOR.JOU").write_bytes(data[:16] + struct.pack("20s20s", b'Ren\xe9 "R"', b"Bob"))
    (tmp_path / "wthor.trn").write_bytes(data[:16] + struct.pack("26s", b"Paris Open"))
    tree, error = records.read_trees(records.load_record(str(games_path)))
    assert (tree.game.names, tree.tags, tree.game.played_on) == (['René "R"', "Bob"], {"Event": "Paris Open"}, "2025")
    assert "cut off" in str(error)


def test_ggf_output_uses_only_widely_supported_properties():
    games = [generate_edge_case_game("reversi", seed) for seed in range(40)]
    games.append(
        Game(
            REVERSI,
            History.from_moves(REVERSI.create_position()),
            (GamePlayer("a]"), GamePlayer()),
            declared_outcome=Outcome(BLACK, Termination.TIME),
        )
    )
    for game in games:
        text = records.WRITERS["ggf"](game)
        assert re.fullmatch(r"\(;(?:(?:GM|PC|PB|PW|DT|CO|TY|RE|BO|B|W)\[[^][\\]*\])+;\)\n", text)
        assert re.search(r"RE\[(\?|[-+][\d.]+(:[rt])?)\]", text)
        assert read_record(text) == [game]
    assert ":t]" in text


def test_game_over_2000_plies_round_trips():
    rng, history = random.Random(1), History.from_moves(LOA.create_position())
    while len(history.moves) < 2100:
        position = history.position
        extended = history.play(move := rng.choice(position.legal_moves()))
        history = history if position.compute_captured_mask(move) or extended.outcome else extended
    [tree] = records.read_trees(records.WRITERS["text"](game := Game(LOA, history)))
    assert [read_record(records.write_tree(tree, record_format)) for record_format in ("pgn", "sgf", "json")] == [
        [game]
    ] * 3


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("SGF, one game with variations", 300_000),
        ("JSON, one game of empty lists", 3_000_000),
        ("PGN, one comment", 60_000),
    ],
)
def test_huge_game_uses_bounded_memory(name, size):
    text = records.decode_record(BIG_RECORDS[name](size))
    tracemalloc.start()
    results = list(records.read(text))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(results) == 1
    assert peak < 8 * len(text)


@pytest.mark.parametrize("seed", range(4))
def test_fuzzed_import_yields_only_games_or_record_errors(seed):
    rng, result_types = random.Random(seed), set()
    sources = [(IMPORT_CASES / name).read_bytes() for name in EXPECTED]
    fragments = [
        *(bytes([byte]) for byte in b'(){}[];\\"\n=-.:/08*|pX\xff '),
        b"null",
        b"CA[x]",
        b"1e999",
        "İ²".encode(),
    ]
    for _ in range(700):
        data = bytearray(rng.choice(sources))
        for _ in range(rng.randint(1, 4)):
            offset, donor = rng.randrange(len(data) + 1), rng.choice(sources)
            data[offset : offset + rng.choice((0, 1, 1, 9))] = rng.choice(
                (b"", rng.choice(fragments), donor[offset // 2 : offset])
            )
        try:
            results = list(records.read_trees(records.decode_record(bytes(data))))
        except RecordError as error:
            results = [error]
        assert results
        for tree in results:
            result_types.add(isinstance(tree, RecordError))
            assert str(tree).isprintable() if isinstance(tree, RecordError) else records.write_tree(tree, "pgn")
    assert result_types == {True, False}
