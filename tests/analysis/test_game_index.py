"""Tests of the SQLite game index, whose query results must equal those of an in-memory collection of the same games."""

import os
from dataclasses import replace

import pytest

from loa_tui import records
from loa_tui.analysis.game_index import catalog, index
from loa_tui.analysis.study.collection import Column, InMemoryCollection
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game import daily_attempts
from loa_tui.records import indexing
from loa_tui.rules import VARIANTS, Game, GamePlayer, LoaError, daily
from loa_tui.rules.game_tree import GameTree
from loa_tui.rules.symmetry import SYMMETRIES, transform_position
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.session.backend import Backend
from tests.support.helpers import CASES_DIRECTORY, NO_SUCH_FILE, build_random_history, play_until_game_over, run_cli
from tools.bench.database import write_pgn_files, write_wthor_files

UNUSUAL_RECORDS = [
    '[Black "A"]\n1. f5 d6 2. c3 d3 0-1\n\n[Black "B"]\n1. F5 D6\n2. C3 D3\n[Black "C"]\n1. f5 d6 3. c3 d3\n',
    '[Black "A"]\n[Result "maybe"]\n1. f5 d6 2. c3 d3\n',
    '[Black "A"]\n[TimeControl "300+2"]\n[Termination "time"]\n1. f5 d6 2. c3 d3 1-0\n',
    '[Black "A"]\n1. f5 d6 2. pass d3 3. c3 *\n',
    '[Black "A"]\n1. f5 d6 2. c3 d3 3. a1 *\n',
    '[Black "A"]\n1. f5 d6 2. c3 d3 {why} 3. c4 *\n',
    '[Variant "XOT"]\n1. f5 d6 2. c3 d3 *\n',
    "f5d6c3d3c4\ne6f4c3c4\nf5f6e6f4a1\nd3c3c4e3 Ann 0-1\n",
    "f5d6c3d3\nc4f4f6f3\n",
]


def open_index_for_paths(*paths, **options):
    return catalog.open_index(catalog.build_index_metadata(list(map(str, paths))), **options)


def serialize_parse_result(tree_or_error):
    return str(tree_or_error) if isinstance(tree_or_error, LoaError) else records.write_tree(tree_or_error, "json")


@pytest.fixture
def directory(tmp_path):
    (directory := tmp_path / "games").mkdir()
    write_wthor_files(directory, 2, 20)
    write_pgn_files(directory, 1, 10)
    other_games = [
        Game(variant, build_random_history(key, seed, max_plies=40), (GamePlayer("Zoë O'Neil"), GamePlayer("50% [b]")))
        for key, variant in VARIANTS.items()
        for seed in range(4)
    ]
    (directory / "others.pgn").write_text("\n".join(map(records.WRITERS["pgn"], other_games)))
    return directory


def load_in_memory_collection(directory):
    files = sorted(path for path in directory.iterdir() if path.suffix in (".wtb", ".pgn"))
    return InMemoryCollection(
        "", [tree for path in files for tree in records.read_trees(records.load_record(str(path)))]
    )


@pytest.mark.parametrize(
    "text",
    [
        *UNUSUAL_RECORDS,
        *(
            records.load_record(str(path))
            for path in sorted(CASES_DIRECTORY.glob("[br]*/*.*"))
            if path.stem != "expected"
        ),
    ],
    ids=lambda text: "",
)
def test_fast_indexer_matches_full_parser(text):
    parsed_games, indexed_games = list(records.read_trees(text)), list(indexing.index_games(text))
    reread = [
        indexed_game if isinstance(indexed_game, LoaError) else next(records.read_trees(indexed_game.record_json))
        for indexed_game in indexed_games
    ]
    assert list(map(serialize_parse_result, reread)) == list(map(serialize_parse_result, parsed_games))
    for tree, indexed_game in zip(parsed_games, indexed_games, strict=True):
        if isinstance(tree, GameTree):
            assert indexed_game.keys == list(indexing.iter_position_keys(tree.game.history.positions[:-1]))


def test_index_matches_in_memory_collection(directory, monkeypatch):
    monkeypatch.setattr(index, "_MAX_BUFFERED_ENTRY_COUNT", 2000)
    loaded_games, memory_collection = open_index_for_paths(directory), load_in_memory_collection(directory)
    games = loaded_games.to_collection()
    assert (games.game_count, loaded_games.problems) == (66, [])
    for game_index in range(games.game_count):
        tree = games.get_tree(game_index)
        assert serialize_parse_result(tree) == serialize_parse_result(memory_collection.get_tree(game_index))
        assert games.get_row_cells(game_index) == memory_collection.get_row_cells(game_index)
        for position in (*tree.game.history.positions[:3], tree.game.history.positions[-2]):
            transformed = transform_position(position, SYMMETRIES[game_index % 8])
            assert games.get_move_stats(transformed) == memory_collection.get_move_stats(transformed) != []
    for search in ("", "player1", "ZOË 50%", "o'neil rollover", "diagonal 1977", "_", "nobody"):
        for column in Column:
            assert list(games.search_game_indexes(search, column, True)) == memory_collection.search_game_indexes(
                search, column, True
            )
        assert games.filter_games(search).get_move_stats(REVERSI.create_position()) == memory_collection.filter_games(
            search
        ).get_move_stats(REVERSI.create_position())


def count_games_parsed_by_indexing(directory, **options):
    counts = []
    open_index_for_paths(directory, progress=counts.append, **options)
    return len(counts)


def test_index_is_rebuilt_only_if_source_files_change(directory):
    assert [count_games_parsed_by_indexing(directory), count_games_parsed_by_indexing(directory)] == [66, 0]
    (directory / "more.txt").write_text("f5d6c3d3")
    assert [count_games_parsed_by_indexing(directory), count_games_parsed_by_indexing(directory)] == [67, 0]
    os.utime(directory / "WTHOR.JOU", (1, 1))
    assert count_games_parsed_by_indexing(directory) == 67
    (directory / "more.txt").unlink()
    assert count_games_parsed_by_indexing(directory) == 66


def test_index_is_listed_locally_until_deleted(directory, data_directory):
    source_files = sorted(directory.iterdir())
    open_index_for_paths(directory)
    [metadata] = catalog.list_available_indexes(LOA, Backend())
    assert (metadata.name, metadata.count, metadata.index_path.parent.parent) == ("games", 66, data_directory)
    assert catalog.list_available_indexes(None, type("Remote", (Backend,), {"is_remote": True})()) == []
    catalog.delete_index(metadata)
    assert catalog.list_indexes() == []
    assert sorted(directory.iterdir()) == source_files


@pytest.mark.parametrize(
    "corrupt_bytes", [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: b"x" * 5000]
)
def test_corrupt_index_is_rebuilt(directory, corrupt_bytes):
    file = catalog.build_index_metadata([str(directory)]).index_path
    open_index_for_paths(directory)
    file.write_bytes(corrupt_bytes(file.read_bytes()))
    assert count_games_parsed_by_indexing(directory) == 66


def test_cancelled_indexing_leaves_no_file(directory, data_directory):
    search_limits = SearchLimits()
    with pytest.raises(LoaError, match="stopped"):
        open_index_for_paths(
            directory, progress=lambda count: count == 5 and search_limits.cancel(), search_limits=search_limits
        )
    assert list((data_directory / "databases").iterdir()) == []


def test_reopened_index_reports_names_of_unreadable_files(directory):
    (directory / "bad.pgn").write_text("1. f5 a1 *")
    (directory / "photo.jpg").write_bytes(bytes(range(256)))
    for _ in range(2):
        assert [problem.split(":")[0] for problem in open_index_for_paths(directory).problems] == [
            "bad.pgn",
            "photo.jpg",
        ]


def test_index_excludes_daily_game_during_embargo(user, tmp_path):
    game = play_until_game_over(daily_attempts.open_daily_attempt(user)).game
    (tmp_path / "daily.pgn").write_text(records.WRITERS["pgn"](game))
    (tmp_path / "other.pgn").write_text(records.WRITERS["pgn"](replace(game, daily=None)))
    paths = (tmp_path / "daily.pgn", tmp_path / "other.pgn")
    counts = [
        open_index_for_paths(*paths, restricted_daily_dates=days).to_collection().game_count
        for days in ([], [daily.get_today()], [])
    ]
    assert counts == [2, 1, 2]


def test_collection_of_one_small_file_is_not_indexed(directory, monkeypatch):
    monkeypatch.setattr(catalog, "MAX_UNINDEXED_GAME_COUNT", 16)
    name_lists = [["others.pgn"], ["WTH_1977.wtb"], ["."], ["others.pgn", "WTH_1977.pgn"]]
    results = [catalog.load_games_from_paths([str(directory / name) for name in names]) for names in name_lists]
    assert [
        (bool(loaded_games.indexed_collection), loaded_games.to_collection().game_count) for loaded_games in results
    ] == [
        (False, 16),
        (True, 20),
        (True, 66),
        (True, 26),
    ]


def test_plain_mode_searches_indexed_games(directory):
    _, output, _ = run_cli("study", str(directory), text="find zoë rollover\n63\nplayed\n")
    assert "There are 66 games." in output
    assert "Found 4 games." in output
    _, output, _ = run_cli("study", "--game", "reversi", text="databases\nplayed\ndatabase 0\nplayed\ndatabase 2\n")
    assert "1. games, 66 games" in output
    assert ": 54 games, won " in output
    assert "No game in Your games came here." in output
    assert "There is no database 2" in output


@pytest.mark.parametrize(("names", "cause"), [(["empty"], "no file of games"), (["empty", "gone"], NO_SUCH_FILE)])
def test_empty_or_missing_source_path_reports_error(tmp_path, names, cause):
    (tmp_path / "empty").mkdir()
    status, _, error = run_cli("study", *(str(tmp_path / name) for name in names))
    assert status == 1
    assert cause in error


@pytest.mark.parametrize("indexed", [False, True])
def test_player_name_search_ignores_accents(tmp_path, indexed):
    pairs = [("Lévy Ann", "Bob"), ("Bob", "Lévy Ann"), ("Bob", "Mr Black")]
    text = "".join(f'[Black "{black}"]\n[White "{white}"]\n\n1. f5 d6\n\n' for black, white in pairs)
    (directory := tmp_path / "games").mkdir()
    (file := directory / "club.pgn").write_text(text, "utf-8")
    for search, count in (("levy", 2), ("LÉVY", 2), ("white:levy", 1), ("black:bob white:ann", 1), ("black", 1)):
        assert f"Found {count} game" in run_cli("study", directory if indexed else file, text=f"find {search}\n")[1]
