import json
import os
import random
import re
import threading
from dataclasses import replace

import pytest

from loa_tui import records
from loa_tui.game import daily_attempts
from loa_tui.records import RecordError, parsed_game
from loa_tui.rules import BLACK, VARIANTS, WHITE, Game, GamePlayer, History, Outcome, Termination
from tests.support.helpers import (
    BOTH_CONNECT,
    CASES_DIRECTORY,
    SAMPLE_GAMES,
    SHORTEST_GAME,
    WIPE_OUT,
    build_random_history,
    get_public_data_path,
    only_unix,
    play_until_game_over,
    run_cli,
)

SAMPLES = sorted((CASES_DIRECTORY / "records").glob("[lr]*"))
FORMAT_VARIANTS = {"pgn": VARIANTS, "text": VARIANTS, "sgf": ("loa", "scrambled", "reversi"), "ggf": ("reversi",)}
FORMAT_VARIANTS |= {"csv": VARIANTS}


def read_record(text, variant_key=None):
    data = text if isinstance(text, bytes) else text.encode()
    return list(records.read(records.decode_record(data), VARIANTS.get(variant_key)))


def format_parse_results(results):
    return [" ".join(map(str, game.history.moves)) if isinstance(game, Game) else f"! {game}" for game in results]


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_sample_records_are_parsed(path):
    [game], expected = read_record(path.read_bytes()), SAMPLE_GAMES[path.name.split("-")[0]]
    assert ([str(move) for move in game.history.moves], game.outcome.result) == (expected["moves"], expected["result"])


def test_winands_thesis_games_parse_with_all_moves():
    paths = sorted(get_public_data_path("winands-thesis").iterdir())
    assert len(paths) == 16
    for path in paths:
        [game] = read_record(path.read_bytes())
        assert len(game.history.moves) == len(re.findall(r"[a-h]\d[-x][a-h]\d", path.read_text()))
        assert bool(game.outcome) != ("incomplete" in path.name)


def test_wthor_games_replay_to_their_recorded_scores():
    text = get_public_data_path("wthor-2021.pgn").read_text()
    scores = [re.search(r'Result "(.*)"', records.WRITERS["pgn"](game))[1] for game in read_record(text)]
    assert len(scores) == 320
    assert scores == re.findall(r'Result "(.*)"', text)


def generate_edge_case_game(variant_key, seed):
    rng = random.Random(seed)
    full_history = build_random_history(
        variant_key, seed, 120, mover_wins=variant_key in ("loa", "scrambled") and seed % 3 == 0
    )
    first_ply, last_ply = rng.choice((0, 0, rng.randrange(20))), rng.choice((None, None, rng.randrange(20, 50), 0))
    history = History.from_moves(full_history.positions[first_ply], map(str, full_history.moves[first_ply:last_ply]))
    names = ['O"Neil [x] \\', "(;B[aa]) {", "Zoë 李", "1. b1-b3", "", "]\\", "Black: me", "f5", '"b1-b3"', "(;GM[2])"]
    outcomes = [
        None,
        Outcome(BLACK, Termination.RESIGNED),
        Outcome(WHITE, Termination.ABANDONED),
        Outcome(None, Termination.AGREED),
        Outcome(WHITE, Termination.STATED),
        Outcome(None, Termination.STATED),
    ]
    players, outcome = (
        (GamePlayer(rng.choice(names)), GamePlayer(rng.choice(names))),
        None if history.outcome else rng.choice(outcomes),
    )
    return Game(
        VARIANTS[variant_key],
        history,
        players,
        declared_outcome=outcome,
        played_on=rng.choice(("", "2021", "2021-04", "2026-03-14", "6 April")),
    )


@pytest.mark.parametrize("variant_key", VARIANTS)
@pytest.mark.parametrize("record_format", FORMAT_VARIANTS)
def test_games_of_supported_variants_round_trip(variant_key, record_format):
    games = [generate_edge_case_game(variant_key, seed) for seed in range(40)]
    if variant_key not in FORMAT_VARIANTS[record_format]:
        with pytest.raises(RecordError, match="use pgn or text"):
            records.WRITERS[record_format](games[0])
        return
    for game in games:
        assert read_record(records.WRITERS[record_format](game)) == [game]
    assert read_record("\n".join(map(records.WRITERS[record_format], games))) == games


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. d1 - b3 h5 – g4\n2. b1 b4", ["d1b3 h5g4 b1b4"]),
        ("1) d1-b3, h5-g4; 2) b1-b4", ["d1b3 h5g4 b1b4"]),
        ("1\td1-b3\th5-g4\n2\tb1-b4", ["d1b3 h5g4 b1b4"]),
        ("> My game :)\n> 1. d1-b3 h5-g4\n> White is in trouble now.\n> 2. b1-b4", ["d1b3 h5g4 b1b4"]),
        ("Ann v Bob, at the club 1. d1-b3", ["d1b3"]),
        ("1. d1-b3 {a remark\n1. over two lines} (1. c1-c3 (1. b1-b3)\n) 1... h5-g4", ["d1b3 h5g4"]),
        ("Game 1\n1. d1-b3 h5-g4\n\nGame 2\n1. b1-b3", ["d1b3 h5g4", "b1b3"]),
        (f"{SHORTEST_GAME}\n{SHORTEST_GAME}", [SHORTEST_GAME, SHORTEST_GAME]),
        (f"{SHORTEST_GAME}\n\nAnn", [SHORTEST_GAME]),
        ("f5d6c3d3c4\nf5f6e6f4e3", ["f5 d6 c3 d3 c4", "f5 f6 e6 f4 e3"]),
        ("f5d6c3\nd3c4", ["f5 d6 c3 d3 c4"]),
        ("Round 1\nf5d6c3d3c4\nRound 2\nf5f6e6f4e3", ["f5 d6 c3 d3 c4", "f5 f6 e6 f4 e3"]),
        ("The tiger: f5 d6 c3", ["f5 d6 c3"]),
        ("Moves: F5-D6-C3", ["f5 d6 c3"]),
        ("f5\nd6\nc3", ["f5 d6 c3"]),
        ("f5 f6=c", ["f5 f6=C"]),
        ("(;gm[2];b[f5](;w[f6];b[e6])(;w[d6]))", ["f5 f6 e6"]),
        ("(;GM[9]SU[Scrambled-eggs];B[A3-C3];W[resign])", ["a3c3"]),
        ("(;GM[9]AB[A1][C1]AW[A8][H8]PL[W];W[H8-H7])", ["h8h7"]),
        ("Ann v Bob f5f6e6f4e3\nf5d6c3d3c4", ["f5 f6 e6 f4 e3", "f5 d6 c3 d3 c4"]),
        ('Ann,Bob,"f5f6e6f4e3",2021\nf5d6c3d3c4 54-10 Cy Di', ["f5 f6 e6 f4 e3", "f5 d6 c3 d3 c4"]),
        ("**1. d1-b3** h5-g4\n#2 b1 to b4", ["d1b3 h5g4 b1b4"]),
        ("Black: d1-b3\nWhite: h5-g4\nBlack: b1-b4", ["d1b3 h5g4 b1b4"]),
        ("1. d1-b3 0:05 h5-g4 12:30 ;-) 2. b1-b4\nBest regards\n-- \nAnn", ["d1b3 h5g4 b1b4"]),
        ("Why b1-b3 is not my favourite\n1. d1-b3", ["d1b3"]),
        (f"{BOTH_CONNECT}\n7. b4xd4", ["b4d4"]),
        (f"Position: {BOTH_CONNECT}\nb4xd4", ["b4d4"]),
        ("Scrambled Eggs\n1. a3-c3", ["a3c3"]),
        ('[Event "a"]\n1. f5 *\n\nAnd this (:\n(;GM[9];B[b1-b3])\n1. d1-b3', ["f5", "b1b3", "d1b3"]),
        ('[Event "a"] [Variant "Flipello"] 1. P@f5 P@f6 *', ["f5 f6"]),
    ],
)
def test_informal_move_lists_are_parsed(text, expected):
    assert format_parse_results(read_record(text)) == expected


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("1. d1-b3 h5-g4 2. b1-b5", r"game 1, move 2 \(Black\), 'b1-b5': 3 pieces stand on this column"),
        ("1. d1-b3 h5-g4 2. b1-b9", r"move 2 \(Black\).*not a move"),
        ("1. dl-b3 h5-g4", r"move 1 \(Black\), 'dl-b3'"),
        ("1. d1-b3 h5-g4\n2. oops\n", r"move 2 \(Black\)"),
        ("1. d1-b3 h5-g4\nand then he played b1-b4 here\n", "put a remark in"),
        ("f5\nd6\nzz\nc3", r"move 2 \(Black\), 'zz'"),
        ("f5d6c3z9c4", r"move 2 \(White\)"),
        ("f5 d6 pass c3", "may not pass"),
        ("1. Lb3", "ambiguous: it could be b1-b3 or d1-b3"),
        ("1. Ld4", "no black piece can reach d4"),
        (f"{SHORTEST_GAME} a2c2", r"move 5 \(White\).*the game is over"),
        ("(;GM[2];B[f5];B[f6])", "out of turn"),
        ("(;GM[1];B[dd])", "another game"),
        ("(;GM[2]SZ[10])", "size"),
        ("(;GM[2];B[f5];W[f", "cut off"),
        ("(;GM[Othello]TY[8a]B[f5];)", "not Reversi"),
        ('[Variant "Chess"]\n1. e4', "not one of the games"),
        ('[Event "x"]\n[Black "An', "cut off"),
        ("1. d1-b3 {and then", "never closed"),
        ("We began b1-b3 h2-f2 and then went on\ng1-g3 a7-c7", "put a remark in"),
        ("fSd6c3d3c4f4", "not a move"),
        ("1. b1-b3 h2-f2\n3. g1-g3 a7-c7", "from 1 to 3, so moves may be missing"),
        ("5. b1-b3 h2-f2", "first number is 5"),
        ('[Result "28-36"]\n1. f5 d6 2.', "may be cut off"),
        ('[Result "1-0"]\n1. f5 d6 0-1', "both 1-0 and 0-1"),
        ("(;GM[9];B[b1-b3]C[good]);W[h2-f2])", "after its closing bracket"),
        ('[FEN "junk"]\n1. b1-b3', "8 rows"),
        ("1. d1-b3 h5-", "not a move"),
        ("Dear Ann, how are you?", "no game was found"),
        ("1. d1-b3 " + "(" * 2000, "nest more than"),
        ("(;GM[2]" + "(;B[f5]" * 2000, "nest more than"),
        ("b1b3 " * 25_000, "more than 10,000 moves"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_record_is_reported(text, expected_error):
    [result] = read_record(text)
    assert isinstance(result, RecordError)
    assert re.search(expected_error, str(result))


def test_result_in_record_applies_only_if_moves_do_not_end_game():
    assert read_record(f'[Result "0-1"]\n{SHORTEST_GAME} 0-1')[0].outcome == (BLACK, Termination.JOINED)
    assert read_record('[Result "0-1"]\n1. d1-b3 0-1')[0].outcome.winner is WHITE
    assert read_record("1. d1-b3 resigns")[0].outcome == (BLACK, Termination.RESIGNED)
    assert read_record("1. d1-b3 Black resigns")[0].outcome == (WHITE, Termination.RESIGNED)
    assert read_record("(;GM[9];B[D1-B3];W[resign])")[0].outcome == (BLACK, Termination.RESIGNED)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[Result "1-0"]\n1. b1-b3 0:05 h2-f2 0:12', (BLACK, Termination.STATED)),
        ("f5 4-1 d6 3-3 c3 5-2", None),
        ("1. b1-b3 h2-f2\nNever resign!", None),
        ("f5 d6 24:40", (WHITE, Termination.STATED)),
        ('[Result "1-0"]\n1. b1-b3 h2-f2 Black resigns', (WHITE, Termination.RESIGNED)),
        ("1. b1-b3 h2-f2 1-0 (resigns)", (BLACK, Termination.RESIGNED)),
        ("1. b1-b3 h2-f2 resigns 1-0", (BLACK, Termination.RESIGNED)),
        ("Black: Ann\nWhite: Bob Ray\n1. b1-b3 h2-f2\nBob resigns.", (BLACK, Termination.RESIGNED)),
        ("1. b1-b3 h2-f2\nWhite lost on time.", (BLACK, Termination.TIME)),
        ("1. b1-b3 h2-f2\nBlack wins by resignation", (BLACK, Termination.RESIGNED)),
        ("1. b1-b3 h2-f2\nDraw agreed", (None, Termination.AGREED)),
    ],
)
def test_informal_results_are_parsed(text, expected):
    [game] = read_record(text)
    assert game.outcome == expected


def test_gap_in_move_numbers_is_ignored_in_finished_game():
    assert format_parse_results(read_record(f"1. {SHORTEST_GAME[:9]} 7. {SHORTEST_GAME[9:]} 8.")) == [SHORTEST_GAME]


def test_parsing_resumes_after_truncated_game():
    results = format_parse_results(read_record("(;GM[9];B[d1-b3])\n(;GM[9];B[b1-b3]\n(;GM[9];B[c1-c3])"))
    assert results == ["d1b3", "! game 2: it is cut off", "c1c3"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_common_encodings_are_detected(encoding):
    [game] = read_record('[Black "Zoë"]\r\n[P2 "René"]\r\n\r\n1. d1–b3\r\n'.encode(encoding))
    assert (game.names, len(game.history.moves)) == (["Zoë", "René"], 1)


def test_ansi_colour_codes_are_ignored():
    coloured = "d3c3c4  Otter\n\x1b[01;31m\x1b[Kc4c5\x1b[m\x1b[Kc6  Mink\nf5f4c3  Vole\n"
    assert format_parse_results(read_record(coloured)) == ["d3 c3 c4", "c4 c5 c6", "f5 f4 c3"]


@pytest.mark.parametrize(
    ("data", "expected_error"),
    [(b"", "empty"), (b" \n", "empty"), (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" * 9, "binary"), (b"\xff\xfe1\0.", "cut off")],
)
def test_non_text_data_is_rejected(data, expected_error):
    with pytest.raises(RecordError, match=expected_error):
        records.decode_record(data)


def test_oversized_record_is_rejected():
    assert parsed_game.MAX_RECORD_BYTES >= 50_000_000
    with pytest.raises(RecordError, match="larger than 64 MB"):
        records.decode_record(b" " * (parsed_game.MAX_RECORD_BYTES + 1))


@pytest.mark.parametrize("record_format", FORMAT_VARIANTS)
def test_convert_skips_only_invalid_games(record_format):
    valid_record = records.WRITERS[record_format](read_record(WIPE_OUT)[0])
    invalid_record = valid_record.replace("[ec]", "[aa]").replace("e3", "a1")
    status, output, errors = run_cli("convert", "-", "--to", "json", text=valid_record + invalid_record + valid_record)
    assert status == 1
    assert [game["moves"] for game in json.loads(output)] == [WIPE_OUT.split()] * 2
    assert re.fullmatch(r"loa: game 2, move 2 \(Black\), 'a1': a disc on a1 would enclose no white discs\n", errors)


def test_parsing_resumes_after_invalid_transcript():
    results = format_parse_results(read_record("f5d6c3d3c4\nf5f6e6f4a1c5\nf5f4e3f6d3"))
    assert results[::2] == ["f5 d6 c3 d3 c4", "f5 f4 e3 f6 d3"]
    assert results[1].startswith("! game 2, move 3")


@pytest.mark.parametrize("record_format", ["pgn", "sgf", "text"])
def test_imported_daily_game_is_revalidated_against_engine(user, set_daily_clock, record_format):
    game = play_until_game_over(daily_attempts.open_daily_attempt(user)).game
    text = records.WRITERS[record_format](game)
    [imported] = read_record(re.sub(r"(Score:? \"?)\d+", r"\g<1>149", text))
    assert (imported.daily, imported.score) == (game.daily, game.score)
    [forged] = read_record(records.WRITERS[record_format](replace(game, daily=game.daily.replace(day=1))))
    assert "the computer plays" in str(forged)


@only_unix
def test_named_pipe_read_times_out_only_without_writer(tmp_path, monkeypatch):
    os.mkfifo(pipe := tmp_path / "pipe")
    text = "f5 d6 " * 50_000
    writer = threading.Thread(target=pipe.write_text, args=(text,), daemon=True)
    writer.start()
    assert records.load_record(str(pipe)) == text
    writer.join()
    monkeypatch.setattr("loa_tui.records.decoding.PIPE_TIMEOUT_SECONDS", 0)
    with pytest.raises(RecordError, match="nothing was written"):
        records.load_record(str(pipe))


def test_requested_variant_must_match_record():
    assert read_record("f5", "rollover")[0].variant.key == "rollover"
    assert "says Reversi" in str(read_record("(;GM[2];B[f5])", "loa")[0])


@pytest.mark.parametrize("seed", range(4))
def test_fuzzed_record_yields_only_games_or_record_errors(seed):
    rng = random.Random(seed)
    sources = [path.read_bytes() for path in SAMPLES]
    sources += [write(generate_edge_case_game("reversi", seed)).encode() for write in records.WRITERS.values()]
    fragments = [
        *(bytes([byte]) for byte in b'(){}[];\\"\n=-.:/0\xff '),
        b"AB[zz]",
        b"1.",
        b"Daily: 1\n",
        b"Date: 9999999999\n",
        "²٣".encode(),
    ]
    result_types = set()
    for _ in range(600):
        data = bytearray(rng.choice(sources))
        for _ in range(rng.randint(1, 5)):
            offset, donor = rng.randrange(len(data) + 1), rng.choice(sources)
            data[offset : offset + rng.choice((0, 1, 9, 900))] = rng.choice(
                (b"", rng.choice(fragments), donor[offset // 2 : offset])
            )
        try:
            results = read_record(bytes(data))
        except RecordError as error:
            results = [error]
        assert results
        for game in results:
            result_types.add(type(game))
            assert records.WRITERS["pgn"](game) if isinstance(game, Game) else str(game).isprintable()
    assert result_types == {Game, RecordError}
