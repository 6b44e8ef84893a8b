import json
from contextlib import contextmanager

import pytest

from loa_tui import records
from loa_tui.analysis.study import collection, live_analysis, study
from loa_tui.analysis.study.collection import Column, InMemoryCollection
from loa_tui.analysis.study.editor import PositionEditor
from loa_tui.analysis.study.live_analysis import LiveAnalyzer
from loa_tui.analysis.study.study import Study
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.game import daily_attempts, saved_games
from loa_tui.presenters import lifecycle
from loa_tui.rules import BLACK, VARIANTS, WHITE, Game, History, LoaError, MagicDiscType
from loa_tui.rules.bitboard import SQUARE_NAMES, SQUARES_BY_NAME
from loa_tui.rules.game_tree import GameTree
from loa_tui.rules.position import NO_SQUARE
from loa_tui.rules.variants import LOA, REVERSI, ROLLOVER
from loa_tui.session.backend import Backend
from loa_tui.session.user_session import UserSession
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.helpers import (
    SHORTEST_GAME,
    build_history,
    execute_sql,
    get_public_data_path,
    lock_store,
    play_moves,
    run_cli,
    start_game,
)


def open_reversi_study(user, moves="f5 d6 c3"):
    return Study.from_game(user, Game(REVERSI, build_history("reversi", moves)))


def play_study_moves(opened_study, moves):
    for text in moves.split():
        opened_study.play_move(opened_study.node.position.parse_move(text))


def get_movetext(opened_study):
    return " ".join(opened_study.to_record().partition("\n\n")[2].split())


def test_every_study_edit_is_saved(user):
    current_study = open_reversi_study(user)
    play_study_moves(current_study, "f5")
    assert not study.list_studies(user)
    texts = [get_movetext(current_study)]
    for action in (
        lambda: play_study_moves(current_study, "f6"),
        lambda: current_study.set_comment("Why {not}?"),
        lambda: current_study.set_glyph("!?"),
        current_study.promote_variation,
        current_study.delete_move,
    ):
        action()
        texts.append(get_movetext(current_study))
        assert get_movetext(Study.from_id(UserSession.open_local(), current_study.row.id)) == texts[-1]
    assert texts[-2:] == ["1. f5 f6!? {Why &#123;not&#125;?} (1... d6 2. c3) *", "1. f5 d6 2. c3 *"]
    for text in reversed(texts[:-1]):
        current_study.undo_change()
        assert get_movetext(Study.from_id(user, current_study.row.id)) == text
    assert current_study.node.move_text == "f5"
    assert len(study.list_studies(user)) == 1


def test_studying_same_game_reopens_existing_study(user):
    [tree] = records.read_trees("1. f5 {A note} d6")
    play_study_moves(first_study := Study.from_game(user, tree), "d3")
    assert tree.count_annotations() == {"comment": 1}
    assert Study.from_game(user, tree).row.id == first_study.row.id
    assert not open_reversi_study(user, "f5 d6").row.id


def test_only_owner_can_restore_study(user):
    play_study_moves(current_study := open_reversi_study(user), "d3")
    other_user = UserSession(user.store, user.store.players.register_player("key", "bob"))
    for action in (Study.from_id, study.delete_study):
        with pytest.raises(LoaError, match="no study"):
            action(other_user, current_study.row.id)
    study.delete_study(user, current_study.row.id)
    assert not study.list_studies(user)
    assert not study.find_last_deleted_study(other_user)
    assert study.restore_last_deleted_study(user).id == current_study.row.id
    assert get_movetext(Study.from_id(user, current_study.row.id)) == get_movetext(current_study)


def test_concurrent_edits_are_saved_as_separate_studies(user):
    play_study_moves(first_study := open_reversi_study(user), "d3")
    second_study = Study.from_id(UserSession.open_local(), first_study.row.id)
    play_study_moves(second_study, "c4")
    play_study_moves(first_study, "c3")
    assert first_study.row.id != second_study.row.id
    assert "saved as study" in user.retry_queue.pop_status_messages()[0]
    assert {get_movetext(Study.from_id(user, row.id)) for row in study.list_studies(user)} == {
        get_movetext(first_study),
        get_movetext(second_study),
    }


def test_locked_database_does_not_lose_study(user, data_directory):
    current_study, output_parts = open_reversi_study(user), []
    user.retry_queue.enable_interactive_mode()
    user.backend.shutdown_timeout_seconds = 0
    with lock_store(data_directory):
        play_study_moves(current_study, "d3")
        assert not lifecycle.shut_down_session(user, output_parts.append)
        assert "(1. d3)" in "".join(output_parts)
    user.retry_pending_writes()
    assert get_movetext(Study.from_id(user, current_study.row.id)) == get_movetext(current_study)


def test_corrupt_study_raises_error(user, data_directory):
    play_study_moves(current_study := open_reversi_study(user), "d3")
    execute_sql(
        data_directory / STORE_FILE_NAME, "UPDATE studies SET text = '{\"moves\": 3}', name = x'ff00', position = 7"
    )
    with pytest.raises(LoaError):
        Study.from_id(user, current_study.row.id)


@pytest.mark.skipif(not COMPILED, reason="too slow for the interpreted kernel")
def test_live_analysis_matches_scores_of_ffo_endgame_suite():
    analyzer = LiveAnalyzer(REVERSI.create_position(), Backend())
    for line in get_public_data_path("fforum-1-19.obf").read_text().splitlines():
        position, *expected_scores = (part.strip() for part in line.split(";") if part.strip())
        history = History.from_moves(REVERSI.create_position(position))
        *_, result = analyzer.iter_analysis(history, SearchLimits())
        scores = {
            SQUARE_NAMES[square]: live_analysis.format_score(history.start, analysis)
            for square, analysis in result.get_variations_by_target_square(NO_SQUARE, MagicDiscType.NONE).items()
        }
        assert result.is_exact
        assert scores.items() >= dict(move.lower().split(":") for move in expected_scores).items()
        assert History.from_moves(history.start, result.lines[0].line).outcome


def test_server_analysis_releases_search_slot_periodically(monkeypatch):
    class Server(Backend):
        is_remote, search_thread_count, turns = True, 1, 0

        @contextmanager
        def acquire_search_slot(self, search_limits, is_quick=False):
            assert not is_quick
            self.turns += 1
            yield
            if self.turns == 4:
                search_limits.cancel()

    monkeypatch.setattr(live_analysis, "SERVER_SLICE_SECONDS", 0.01)
    server = Server()
    depths = [
        result.depth
        for result in LiveAnalyzer(LOA.create_position(), server).iter_analysis(build_history("loa"), SearchLimits())
    ]
    assert server.turns == 4
    assert depths == sorted(depths)


def test_live_analysis_stops_after_idle_timeout(monkeypatch):
    monkeypatch.setattr(live_analysis, "IDLE_SECONDS", 0.02)
    *_, last_result = LiveAnalyzer(LOA.create_position(), Backend()).iter_analysis(
        build_history("loa"), search_limits := SearchLimits()
    )
    assert len(last_result.list_displayed_lines()) == 3
    assert not last_result.is_exact
    assert not search_limits.cancelled


def test_editor_reports_why_position_is_unplayable():
    editor = PositionEditor(LOA)
    editor.clear_board()
    problems = [editor.validation_error]
    for name, side in (("a1", BLACK), ("h8", WHITE), ("c1", BLACK), ("h1", WHITE)):
        editor.set_piece(SQUARES_BY_NAME[name], side)
        problems.append(editor.validation_error.removeprefix("the game is already over: "))
    assert problems == [
        "Black has no pieces",
        "White has no pieces",
        "Black and White are joined",
        "White is joined",
        "",
    ]
    editor.mirror_board()
    editor.switch_side_to_move()
    assert str(editor.build_game().history.start) == "l7/8/8/8/8/8/8/l4L1L b - - 0 1"
    editor.load_position(ROLLOVER.start_notation)
    editor.cycle_magic_disc_count(WHITE)
    assert editor.variant is ROLLOVER
    assert str(editor.position).endswith("X 2 0")
    editor.undo_change()
    editor.undo_change()
    assert editor.variant is LOA
    with pytest.raises(LoaError, match="8 rows"):
        editor.load_position("8/8 w")


def build_collection_from_move_lists(key, *texts):
    return InMemoryCollection("Some", (GameTree(Game(VARIANTS[key], build_history(key, text))) for text in texts))


def list_game_counts_by_move(game_collection, key, moves):
    return [
        (str(stats.move), stats.game_count)
        for stats in game_collection.get_move_stats(build_history(key, moves).position)
    ]


def test_move_stats_merge_symmetric_or_transposed_positions():
    game_collection = build_collection_from_move_lists("reversi", "f5 d6 c3", "f5 f6", "d3 c5 f6", "c4 e3 f5")
    assert list_game_counts_by_move(game_collection, "reversi", "") == [("f5", 4)]
    assert list_game_counts_by_move(game_collection, "reversi", "f5") == [("d6", 3), ("f6", 1)]
    assert list_game_counts_by_move(game_collection, "reversi", "e6 f4") == [("c3", 2), ("d3", 1)]
    game_collection = build_collection_from_move_lists(
        "loa", "b1b3 h2f2 g1g3 a2c2 b3b5", "g1g3 a2c2 b1b3 h2f2 g3g5", "b1b3 a2c2"
    )
    assert list_game_counts_by_move(game_collection, "loa", "b1b3 a2c2 g1g3 h2f2") == [("b3b5", 2)]
    assert not list_game_counts_by_move(game_collection, "reversi", "")


def test_diagonal_reflection_swaps_magic_disc_direction():
    def transpose_square(text):
        return f"{'abcdefgh'[int(text[1]) - 1]}{'abcdefgh'.index(text[0]) + 1}"

    opening_moves = "f5 d6 c3 d3"
    row = next(
        str(move) for move in build_history("rollover", opening_moves).legal_moves() if move.magic is MagicDiscType.ROW
    )
    move_counts = list_game_counts_by_move(
        build_collection_from_move_lists("rollover", f"{opening_moves} {row}"),
        "rollover",
        " ".join(map(transpose_square, opening_moves.split())),
    )
    assert move_counts == [(f"{transpose_square(row)}=C", 1)]


def test_collection_search_sorts_results_by_column(user):
    text = '[Event "Open"]\n[Black "Zoë"]\n1. f5 0-1\n\n[Event "Cup"]\n[Black "ann"]\n1. f5 1-0\n\n'
    text += '[White "ZOË"]\n1. d3 1/2-1/2'
    game_collection = InMemoryCollection("Some", records.read_trees(text))

    def search_game_numbers(*query):
        return "".join(entry.cells[Column.NUMBER] for entry in game_collection.search_entries(*query))

    assert (
        search_game_numbers("zoë"),
        search_game_numbers("open ZO"),
        search_game_numbers("", Column.BLACK),
        search_game_numbers("", Column.SCORE, True),
    ) == (
        "13",
        "1",
        "321",
        "231",
    )
    assert game_collection.get_move_stats(REVERSI.create_position())[0][1:] == (3, 1, 1, 1)


def test_collection_of_user_games_excludes_unfinished_games(user):
    play_moves(start_game(user, LOA, None), SHORTEST_GAME)
    play_moves(daily_attempts.open_daily_attempt(user), "b1b3")
    assert [
        entry.game.outcome.winner for entry in collection.create_user_games_loader(user)(SearchLimits()).entries
    ] == [BLACK]


def test_study_can_be_edited_in_plain_mode(tmp_path):
    input_text = "f5\nd6\nback\nf6\ncomment The {Diagonal}\nmark ?!\nmain\nback\nnext 2\npromote\ntree\nlines\nvalues\n"
    input_text += f"name My lines\nexport {tmp_path}/a.sgf\nexport {tmp_path}/a.sgf\n"
    input_text += "studies\nplayed\nnext 9\n"
    status, output, _ = run_cli("study", "--game", "reversi", text=input_text)
    expected_texts = [
        "Next: 1 d6 or 2 f6?!.",
        "This is a variation.\nThe {Diagonal}",
        "1. f5 f6?! {The &#123;Diagonal&#125;} (1... d6)",
    ]
    expected_texts += [
        "For Black, from the book",
        " discs.",
        "Wrote",
        "is there already",
        "1. My lines",
        "No game in",
        "0 moves can follow",
    ]
    assert status == 0
    for expected_text in expected_texts:
        output = output[output.index(expected_text) :]
    [tree] = records.read_trees((tmp_path / "a.sgf").read_text())
    assert json.loads(run_cli("export", "--study", "--to", "json")[1]) == json.loads(records.write_tree(tree, "json"))
    assert "left out 1 comment" in run_cli("export", "--study", "1", "--to", "ggf")[2]
    assert "White played f6" in run_cli("play", text="study 1\nend\nstop\n")[1]


def test_study_commands_reject_unfinished_ranked_daily_attempt(user, tmp_path):
    attempt = daily_attempts.open_daily_attempt(user)
    for _ in range(3):
        play_moves(attempt, str(attempt.history.legal_moves()[0]))
    moves = list(map(str, attempt.history.moves))
    (path := tmp_path / "game.txt").write_text(" ".join(moves))
    for args in ([str(attempt.stored_game.id)], [str(path)], ["--position", str(attempt.history.position)]):
        status, output, errors = run_cli("study", *args, text="lines\n")
        assert status == 1
        assert "ranked Daily" in errors
        assert not output
    output = run_cli("study", text="\n".join([*moves, "lines", "values", "best", "played"]))[1]
    assert output.count("Finish your ranked Daily first") == 4
    assert "depth" not in output
    assert "ranked Daily" in run_cli("daily", text="study\n")[1].splitlines()[-2]


def test_analyzing_unfinished_game_marks_it_assisted(user):
    session = start_game(user, LOA, "1")
    play_moves(session, "b1b3")
    run_cli("resume", text="study\nlines\nstop\nresign\n")
    assert saved_games.get_game(user).game.assisted
    assert saved_games.get_game(user).game.outcome
    assert not user.get_rating(LOA).games
