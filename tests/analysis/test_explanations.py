import json
import re
from collections import Counter

import pytest

from loa_tui import records
from loa_tui.analysis import explanations, judgment, reports, review
from loa_tui.analysis.explanations import MistakeTheme
from loa_tui.analysis.explanations.best_move import describe_best_move
from loa_tui.analysis.review import Review
from loa_tui.analysis.review_summary import build_summary
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.analyzer import PositionAnalyzer
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.game import daily_attempts, saved_games
from loa_tui.learning import coach
from loa_tui.rules import BLACK, PASS, WHITE, Game, GamePlayer
from loa_tui.rules.bitboard import SQUARES_BY_NAME
from loa_tui.rules.variants import LOA
from loa_tui.session.backend import Backend
from loa_tui.session.user_session import UserSession
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support import explanation_checker
from tests.support.board_facts import get_move_destination_squares, parse_board_line
from tests.support.helpers import (
    BOTH_CONNECT,
    SHORTEST_GAME,
    THREATENED,
    build_history,
    build_random_history,
    execute_sql,
    lock_store,
    play_engine_games,
    play_moves,
    run_cli,
    start_game,
)
from tools.review import check_explanations

CORNER_AT_STAKE = "--O-OX----OOOX--XXO-OXOO-OXXOX--OXXXOX--X-X-OX-----XXOX-------OX O"


def run_review(user, game):
    game_review = Review(user, game)
    game_review.run_pending_stages()
    game_review.save_analyses()
    return game_review


def assess_move_in_position(position, move, variant_key="loa"):
    history = build_history(variant_key, position=position)
    return judgment.assess_move_with_shallow_search(history, history.start.parse_move(move), Backend(), SearchLimits())


@pytest.mark.skipif(not COMPILED, reason="too slow for the interpreted kernel")
@pytest.mark.parametrize(("variant_key", "game_count"), [("loa", 6), ("scrambled", 2), ("reversi", 3), ("rollover", 2)])
def test_explanations_of_sampled_games_match_board(variant_key, game_count):
    counts = sum(
        (check_explanations.count_explanations_by_category(variant_key, seed) for seed in range(game_count)), Counter()
    )
    assert not counts["false"]
    assert counts["faults"] >= 10
    assert counts["specific"] >= 0.7 * counts["serious"]


@pytest.mark.parametrize(
    "reason",
    [
        "b5-c5 lets White join with d4-f6, and win. f8-g7 holds out longer.",
        "b5-a5 lets White take a piece with d4-f6, which splits Black's group. "
        "f8-g7 keeps the group safe from being split.",
        "b5-a5 misses a win: f8-g7 joins all of Black's pieces at once.",
        "b5-a5 misses a link: f8-g7 leaves Black only 2 groups to join, not 9.",
        "b5-a5 lets White join with d4-f6, and win. f8-g7 takes that piece first.",
    ],
)
def test_checker_rejects_false_explanation(reason):
    entry = {"move": "b5b6", "best": "f8g7", "refutation": ["d4f6"], "line": ["f8g7"]}
    position, true_reason = (
        LOA.create_position(THREATENED),
        "b5-b6 lets White join with d4-f6, and win. f8-g7 stops that move.",
    )
    assert explanation_checker.check_explanation(position, entry | {"reason": true_reason})
    with pytest.raises(AssertionError):
        explanation_checker.check_explanation(position, entry | {"reason": reason.replace("b5-a5", "b5-b6")})


def test_explanation_names_missed_or_allowed_win_in_one(user, monkeypatch):
    monkeypatch.setattr(review, "NODES_PER_POSITION", 300)
    oversight_count = 0
    for seed in range(12):
        full_history = build_random_history("loa", seed)
        final_moves_history = build_history(
            "loa", " ".join(map(str, full_history.moves[-16:])), str(full_history.positions[-17])
        )
        entries = reports.as_json(run_review(user, Game(LOA, final_moves_history)))["review"]
        for position, entry in zip(final_moves_history.positions, entries, strict=False):
            explanation_checker.check_explanation_names_immediate_win(position, entry)
            oversight_count += "at once" in entry["reason"] or "join with" in entry["reason"]
    assert oversight_count > 10


@pytest.mark.parametrize(
    ("variant_key", "position", "move", "expected_text"),
    [
        ("loa", THREATENED, "b5b6", "b5-b6 lets White join with d4-f6, and win. f8-g7 stops that move."),
        ("loa", "8/5ll1/8/8/1L1l4/8/2L5/6L1 w", "b4d4", "b4xd4 leaves all of White's pieces joined, so White wins."),
        ("loa", "6ll/8/8/4L3/3l1L2/8/8/2L5 w", "e5e6", "misses a win: c1-e3 joins all of Black's pieces at once."),
        ("loa", "4l3/4l1l1/3Ll1L1/1l2LlLL/3LllLl/6L1/8/8 w", "d4g7", "d4xg7 takes a stray piece, so White has one"),
        ("reversi", CORNER_AT_STAKE, "a2", "a2 lets Black take the corner a1, the safest square there is. a4 keeps"),
        (
            "reversi",
            "OXXXXXXX-OXOXOOXO-OXOOOXOOOOOOXXOXOOOXXXOXOOXOXXOXOOOOOXOXXXXXXX X",
            "b3",
            "with a2, and win. a2 takes that square first.",
        ),
        (
            "rollover",
            "---XXX----O-X----XOOXXXX-XOXXXXXXOOXOOOXOO-OOOOXO---O--X----O--- X 2 2",
            "a8=R",
            "but spends a magic disc for only 1",
        ),
    ],
)
def test_mistake_explanation_contains_expected_text(variant_key, position, move, expected_text):
    assert (
        expected_text
        in explanations.explain_mistake(assess_move_in_position(position, move, variant_key).context).sentence
    )


@pytest.mark.parametrize(
    ("position", "played_line", "best_line", "expected_text"),
    [
        ("----O---X---O----X-XO-----XXX-----XXOX----XOOOOO-X-OO-O-X---XOOO X", "h7 d8", "d8 c7", "d8 was urgent"),
        ("---------------------------OX-----XXO------OOO------------------ X", "e3 c4", "c4 e3", "both sides want"),
        ("-------------------X-------XX------XO--------------------------- O", "e3 f4", "c5 f6", "lines White's"),
        ("-X---OX--XX-OOO--OOOXOOO---XO------OXO-----O-X--------X--------X X", "f4 h1", "e1 d1", "ignores White's"),
        ("OX---OOOXXX-OOOOXXXXOOOO--XXXOO----XOO-----OXOX---O-OXXO-O--O-XX O", "h5 h6", "c6 e1", "touch 3 empty"),
        ("---------X--------X-------XXXXX----XO-------O-------O----------- O", "a1 d3", "c5 f7", "was no hurry"),
        ("----O-------O-----OOO-----XOXXX----OO------OX------------------- X", "c6 f5", "c2 b4", "only 6 moves"),
        ("O---O---OXX-O---OXXOO-----XXOOOO--OXX-----XXXX-----X-------X---- X", "f3 f2", "f5 b4", "2 directions"),
        ("3L4/7l/l2LL2l/l1L1L3/l1l1L3/4ll2/8/3L1LL1 b", "a6d3 d8d4", "f3d3 c5f5", "f3 under attack from d1"),
    ],
)
def test_positional_explanation_is_true(position, played_line, best_line, expected_text):
    start = records.read_position(position).history.position
    (move, reply), line = (tuple(map(start.parse_move, moves.split())) for moves in (played_line, best_line))
    context = explanations.MoveContext(start, move, Analysis(line, 0, False), Analysis((reply,), 0, False))
    reason = explanations.explain_mistake(context).sentence
    assert expected_text in reason
    entry = {"move": str(move), "best": str(line[0]), "refutation": [str(reply)], "line": best_line.split()}
    assert explanation_checker.check_explanation(start, entry | {"reason": reason})


def test_reply_onto_own_piece_is_not_described_as_blocked():
    position = "2LL4/l7/l2Lll2/4ll1l/l7/l3L3/l7/1L1LLL2 w"
    assert "blocks the way" not in assess_move_in_position(position, "e1e5").explanation.sentence


def test_simultaneous_connection_is_not_mistake_if_mover_wins():
    history = build_history("loa", position=BOTH_CONNECT, mover_wins=True)
    assert not judgment.assess_move_with_shallow_search(
        history, history.start.parse_move("b4d4"), Backend(), SearchLimits()
    ).judgment


def test_review_reports_moves_that_lose_undefended_pieces(user):
    game_review = run_review(user, Game(LOA, build_history("loa", "g1e3 h3e3 b1d3 a6d3")))
    assert [game_review.get_assessment(ply).explanation.theme for ply in (1, 3)] == [MistakeTheme.SAFE_SQUARES] * 2
    assert build_summary(game_review).recurring_mistake.lesson.theme == MistakeTheme.SAFE_SQUARES


def test_preset_opening_is_not_assessed(user):
    game_review = run_review(user, Game(LOA, build_history("loa", "g1e3 h3e3 b1d3 a6d3"), given_ply_count=4))
    assert not build_summary(game_review).critical_plies
    assert game_review.format_comment(1) == "1. Black: g1-e3 (given, not chosen)."
    assert [entry["fault"] for entry in reports.as_json(game_review)["review"]] == [None] * 4


@pytest.mark.parametrize("seed", range(3))
def test_explanation_states_correct_piece_count_for_line(user, monkeypatch, seed):
    monkeypatch.setattr(review, "NODES_PER_POSITION", 300)
    game_review = run_review(user, Game(LOA, build_random_history("loa", seed, 30)))
    assessments = [game_review.get_assessment(ply) for ply in range(1, 31) if game_review.get_judgment(ply)]
    assert assessments
    for assessment in assessments:
        text = judgment.format_line_piece_count_sentence(assessment)
        position = (
            assessment.context.position_after if assessment.explanation.mentions_reply else assessment.context.position
        )
        line, count = parse_board_line(position, re.search(r"row \d|column \w|the diagonal \w+-\w+", text)[0])
        piece, squares = re.search(r"piece on (..) moves exactly (\d)", text).groups()
        assert SQUARES_BY_NAME[piece] in line
        assert int(squares) == count


def test_hint_includes_explanation():
    history = build_history("loa", position=THREATENED)
    hint = coach.format_hint(history, PositionAnalyzer(history.start, 5000).analyze_position(history))
    assert hint.startswith("Hint: f8-g7. It stops White from joining next move.")


def test_summary_lists_only_own_mistakes(user):
    players = GamePlayer("Level 9", "9"), GamePlayer("ann", player=user.player.id)
    game_review = run_review(user, Game(LOA, next(play_engine_games("loa", "9", "3", 1)), players))
    summary = build_summary(game_review)
    assert game_review.advised_sides == [WHITE]
    assert 0 <= summary.accuracy[WHITE] < summary.accuracy[BLACK] <= 100
    assert summary.mistakes
    assert all(game_review.get_assessment(ply).context.mover is WHITE for ply in summary.mistakes)
    assert len(summary.critical_plies) == 3
    assert summary.recurring_mistake.occurrence_count >= 1
    assert max(summary.mistakes, key=lambda ply: game_review.get_assessment(ply).loss) in summary.critical_plies


def test_sole_non_losing_move_is_marked_as_good(user):
    game_review = run_review(user, Game(LOA, build_history("loa", "f8g7", THREATENED)))
    assert build_summary(game_review).good_move_plies == [1]
    assert game_review.format_comment(1).startswith("1. Black: f8-g7! (good move). It stops White from joining")


def test_cached_analysis_is_not_used_for_other_player_or_game(user, data_directory):
    game = Game(LOA, build_history("loa", SHORTEST_GAME))
    first_review = run_review(user, game)
    cached_review = Review(UserSession.open_local(), game)
    assert cached_review.is_complete
    assert cached_review.analyses == first_review.analyses
    assert not list(cached_review.analyze_positions(SearchLimits()))
    assert not Review(user, Game(LOA, game.history.get_prefix(3))).analyses
    assert not Review(UserSession(user.store, user.store.players.add_guest()), game).analyses
    corrupt_rows = ("[0, 1]", '[0, "a1a1", 0, false, 1, null, null]', '[-1, "b1b3", 0, false, 1, null, null]')
    for text in ("nonsense", "7", "[]", *(f'{{"analyses": [{row}], "verified": true}}' for row in corrupt_rows)):
        execute_sql(data_directory / STORE_FILE_NAME, f"UPDATE analyses SET text = '{text}'")
        assert not Review(user, game).analyses
    user.retry_queue.enable_interactive_mode()
    with lock_store(data_directory):
        assert run_review(user, game).is_complete


def test_analyse_command_gives_same_explanation_in_all_formats(user, tmp_path):
    (path := tmp_path / "games.txt").write_text(
        f'[Black "A{{n}}n \u202e"]\n{SHORTEST_GAME} 1-0\n\n1. f5 d6 2. a1\n', encoding="utf-8"
    )
    status, output, errors = run_cli("analyse", str(path), "--to", "json")
    [game] = json.loads(output)
    assert status == 1
    assert errors.count("\n") == 1
    assert "game 2" in errors
    assert [entry["move"] for entry in game["review"]] == game["moves"]
    assert set(game["accuracy"]) == {"black", "white"}
    for entry in game["review"]:
        assert entry["fault"] in (None, "inaccuracy", "mistake", "blunder")
        assert bool(entry["reason"]) == bool(entry["refutation"]) == bool(entry["fault"])
    pgn, text = run_cli("analyse", str(path), "--to", "pgn")[1], run_cli("analyse", str(path))[1]
    reason = next(entry["reason"] for entry in game["review"] if entry["fault"])
    assert f"{{{reason}}} (" in " ".join(pgn.split())
    assert reason.partition(" ")[2] in text
    assert "\u202e" not in text + pgn
    assert text.index("Turning points") < text.index("accuracy") < text.index("Now:")
    assert [parsed_game.history for parsed_game in records.read(pgn)] == [build_history("loa", SHORTEST_GAME)]


def test_analyse_command_rejects_unfinished_ranked_daily_game(user, tmp_path):
    session = daily_attempts.open_daily_attempt(user)
    for _ in range(3):
        play_moves(session, str(session.history.legal_moves()[0]))
    (path := tmp_path / "two.txt").write_text(f"1. {' '.join(map(str, session.history.moves))} *\n\n1. f5 *\n")
    for source in (str(session.stored_game.id), str(path)):
        status, output, errors = run_cli("analyse", source)
        assert status == 1
        assert "ranked Daily" in errors
        assert "Lines of Action" not in output


def test_coach_warns_only_about_losing_move(user):
    session = start_game(user, LOA, "1", start=LOA.create_position(THREATENED))
    assert not coach.find_threatened_squares(session)
    assert not coach.format_threat_warning(session)
    session.set_coach_enabled(True)
    assert saved_games.resume_game(user).game.coached
    assert session.game.assisted
    assert "d4-f6" in coach.format_threat_warning(session)
    history, parse_move = session.history, session.history.start.parse_move
    assert coach.assess_move_for_warning(history, parse_move("f8g7"), Backend(), SearchLimits()) is None
    assessment = coach.assess_move_for_warning(history, parse_move("b5b6"), Backend(), SearchLimits())
    assert coach.format_move_warning(assessment) == "Careful: b5-b6 lets White join with d4-f6, and win."
    assert explanations.is_win_in_one_oversight(assessment.context)


def test_plain_mode_reviews_game_played_with_coach():
    input_text = "b5b6\nno\nyes\nrow 5\ncolumn a\nb5b6\nyes\nreview\nwhy 1\nretry\nb5b6\nhint\nf8g7\nmistakes\n"
    status, output, _ = run_cli("play", "--coach", "--level", "9", "--position", THREATENED, text=input_text)
    expected_texts = [
        "Careful: b5-b6 lets White join with d4-f6, and win.\nType yes",
        "not a move or a command",
        "Row 5, 4 pieces: b5 black, e5 white, f5 black, g5 white.\nColumn a is empty.",
        "White wins",
        "Turning points: Black's move 1.\n1. Black: b5-b6?? (blunder).",
        "It lets White join with d4-f6, and win. f8-g7 stops that move.",
        "(lesson threats, puzzle threats)",
        "so the piece on d4 moves exactly 2 squares along it.\nWhat follows: d4-f6.\nThe best line: f8-g7",
        "Black played b5-b6 here.",
        "Look at the piece on f8.",
        "f8-g7 is best",
        "No mistake is due today",
    ]
    assert status == 0
    for expected_text in expected_texts:
        output = output[output.index(expected_text) :]


def test_plain_mode_runs_non_game_commands():
    input_text = "set name Zoë Q\nset warn on\nset level 7\nset theme plaid\nsettings\n"
    input_text += "lessons\nlesson reversi\nf5\ne4\na1\nlessons\n"
    output = run_cli("play", text=input_text)[1]
    assert "name: Zoë Q.\nlevel: 7." in output
    assert "warn: on." in output
    assert "Theme can be classic" in output
    assert output.index("reversi: The rules, 3 steps.") < output.index("reversi: The rules, done.")
    status, output, _ = run_cli("puzzle", "--game", "reversi", text="hint\nhint\nskip\n")
    assert status == 0
    assert output.index("Puzzle of the day") < output.index("Look at ") < output.index("Try ")
    assert output.count(" to play") == 2


@pytest.mark.parametrize("variant_key", ["loa", "reversi", "rollover"])
def test_move_description_matches_board(variant_key):
    """Check that the text from `describe_best_move` is true for each move of several random games.

    Claims that only an engine search could verify are not checked.
    """
    checked = set()
    for seed in range(6):
        history = build_random_history(variant_key, seed, 70)
        for position, move in history.iter_plies():
            text, position_after = (
                describe_best_move(position, Analysis((move,), 0, False)),
                position.play_unchecked(move),
            )
            mover, stated_count = position.turn, int([0, *re.findall(r"\b\d+\b", text)][-1])
            claims = {
                "takes a corner": move.to_square in (0, 7, 56, 63),
                "is the only move": position.legal_moves() == [move],
                "makes": position_after.legal_moves() == [PASS],
                "links pieces up": len(position.list_groups(mover))
                > len(position_after.list_groups(mover))
                == stated_count,
                "takes a piece, and splits": len(position_after.list_groups(mover.opponent))
                > len(position.list_groups(mover.opponent)),
                "takes a piece": position.compute_captured_mask(move),
                "gives": get_move_destination_squares(position_after, mover.opponent)
                <= get_move_destination_squares(position, mover.opponent),
            }
            for claim, is_true in claims.items():
                if text.startswith(claim):
                    checked.add(claim)
                    assert is_true, (position, move, text)
    assert len(checked) >= 2
