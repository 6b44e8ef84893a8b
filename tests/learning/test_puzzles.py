from datetime import date

import pytest

from loa_tui.engine import analyzer
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.learning import puzzles
from loa_tui.learning.puzzles import PuzzleKind, goals, mistakes
from loa_tui.learning.puzzles.exercise import get_puzzle_strength
from loa_tui.learning.puzzles.goals import GOALS
from loa_tui.rules import VARIANTS, History
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.session.user_session import UserSession
from loa_tui.storage.files import STORE_FILE_NAME
from loa_tui.storage.models import Mistake
from tests.support.board_facts import (
    CORNERS,
    compute_edge_distance,
    get_move_destination_squares,
    is_win_forced_within_moves,
    list_safe_captures,
    solve_position,
)
from tests.support.helpers import THREATENED, execute_sql
from tools.puzzles import endings, middle_games

MIDDLEGAME_KINDS = list(dict.fromkeys(kind for kind, _ in GOALS))


def list_connect_puzzles_by_move_count(move_count):
    return [
        (LOA.create_position(puzzle.position), puzzle.solution)
        for puzzle in puzzles.list_connect_puzzles()
        if puzzle.move_count == move_count
    ]


def is_winning_move(position, move, move_count):
    position_after = position.play_unchecked(move)
    if outcome := position_after.get_outcome():
        return outcome.winner is position.turn
    return move_count > 1 and all(
        can_force_win(position_after.play_unchecked(reply), move_count - 1) for reply in position_after.legal_moves()
    )


def can_force_win(position, move_count):
    if outcome := position.get_outcome():
        return outcome.winner is position.turn
    return any(is_winning_move(position, move, move_count) for move in position.legal_moves())


def test_number_of_connect_puzzles_meets_minimum():
    assert (
        len({puzzle.position for puzzle in puzzles.list_connect_puzzles()})
        == sum(len(list_connect_puzzles_by_move_count(move_count)) for move_count in (1, 2, 3, 4))
        >= 200
    )


@pytest.mark.parametrize("move_count", [1, 2])
def test_brute_force_confirms_solutions_of_short_connect_puzzles(move_count):
    for position, solution in list_connect_puzzles_by_move_count(move_count):
        assert [str(move) for move in position.legal_moves() if is_winning_move(position, move, move_count)] == [
            solution
        ]
        assert move_count == 1 or not can_force_win(position, move_count - 1)


@pytest.mark.parametrize("move_count", [1, 2, 3, 4])
def test_proof_search_confirms_solutions_of_connect_puzzles(move_count):
    if move_count > 2 and not COMPILED:
        pytest.skip("too slow for the interpreted kernel")
    for position, solution in list_connect_puzzles_by_move_count(move_count):
        assert analyzer.find_win_distance(position, move_count, SearchLimits()) == move_count
        assert [str(move) for move in analyzer.list_winning_moves(position, move_count, SearchLimits())] == [solution]


def test_connect_exercise_accepts_any_win_within_move_limit(user):
    alternative_count = 0
    for puzzle in [puzzle for puzzle in puzzles.list_connect_puzzles() if puzzle.move_count == 3][:8]:
        exercise = puzzles.ConnectExercise(user, puzzle)
        while not exercise.is_solved:
            position = exercise.history.position
            assert (
                analyzer.find_win_distance(position, 3, SearchLimits()) == exercise.moves_left
                or exercise.history.moves[2:]
            )
            winning_moves = analyzer.list_winning_moves(position, exercise.moves_left, SearchLimits())
            alternative_count += len(winning_moves) - 1
            assert [
                move for move in position.legal_moves() if not exercise.evaluate_move(move, SearchLimits()).refutation
            ] == winning_moves
            exercise.apply_feedback(exercise.evaluate_move(winning_moves[-1], SearchLimits()))
        assert puzzle.position in user.store.players.get_completed_item_keys(user.player)
    assert alternative_count


def sample_puzzles_with_positions(kind, stride):
    return [(puzzle, kind.variant.create_position(puzzle.position)) for puzzle in puzzles.load_puzzles(kind)[::stride]]


def test_number_of_puzzles_meets_minimum():
    counts = {kind: len({puzzle.position for puzzle in puzzles.load_puzzles(kind)}) for kind in PuzzleKind}
    assert counts[PuzzleKind.REVERSI] >= 300
    assert counts[PuzzleKind.ROLLOVER] >= 100
    assert counts[PuzzleKind.DEFENCE] >= 200
    for kind in (PuzzleKind.WIN_A_PIECE, PuzzleKind.SAVE_A_PIECE, PuzzleKind.WIN_A_CORNER, PuzzleKind.WIN_A_TEMPO):
        assert counts[kind] >= 50
    assert min(counts.values()) >= 20


@pytest.mark.skipif(not COMPILED, reason="too slow for the interpreted kernel")
@pytest.mark.parametrize("kind", [PuzzleKind.DEFENCE, PuzzleKind.REVERSI, PuzzleKind.PARITY, PuzzleKind.ROLLOVER])
def test_engine_confirms_each_puzzle_solution_is_unique(kind):
    for puzzle, position in sample_puzzles_with_positions(kind, 1):
        if kind is PuzzleKind.DEFENCE:
            correct_moves = list(endings.iter_moves_avoiding_forced_loss(position, puzzle.move_count))
        else:
            lines = Engine(position, 256).solve_moves(History.from_moves(position), SearchLimits())
            correct_moves = [line.move for line in lines if line.score > 0]
        assert list(map(str, correct_moves)) == [puzzle.solution]


@pytest.mark.parametrize(
    ("kind", "max_move_count"), [(PuzzleKind.DEFENCE, 1), (PuzzleKind.REVERSI, 6), (PuzzleKind.ROLLOVER, 4)]
)
def test_brute_force_confirms_short_puzzle_solutions(kind, max_move_count):
    def is_puzzle_goal_reached(position_after):
        return (
            not is_win_forced_within_moves(position_after, 1)
            if kind is PuzzleKind.DEFENCE
            else solve_position(position_after) < 0
        )

    for puzzle, position in sample_puzzles_with_positions(kind, 4):
        if puzzle.move_count <= max_move_count:
            assert [
                str(move) for move in position.legal_moves() if is_puzzle_goal_reached(position.play_unchecked(move))
            ] == [puzzle.solution]


@pytest.mark.parametrize("kind", PuzzleKind)
def test_following_hints_solves_puzzle_after_wrong_move(user, kind):
    for puzzle, position in sample_puzzles_with_positions(kind, 45)[:4]:
        exercise = puzzles.create_exercise(user, puzzle)
        wrong_move = next(move for move in position.legal_moves() if str(move) != puzzle.solution)
        exercise.apply_feedback(feedback := exercise.evaluate_move(wrong_move, SearchLimits()))
        assert feedback.refutation
        assert feedback.refutation_history.moves[0] == wrong_move
        assert not exercise.history.moves
        if kind is PuzzleKind.DEFENCE:
            assert feedback.refutation_history.outcome.winner is position.turn.opponent
        while not exercise.is_solved:
            move = exercise.find_correct_move(SearchLimits())
            move_text = exercise.history.position.format_move(move)
            (first_hint, is_revealed), second_hint = exercise.reveal_hint(move), exercise.reveal_hint(move)
            assert move_text not in first_hint
            assert not is_revealed
            assert second_hint == (f"Try {move_text}.", True)
            exercise.apply_feedback(exercise.evaluate_move(move, SearchLimits()))
        assert kind in (PuzzleKind.DEFENCE, *MIDDLEGAME_KINDS) or exercise.history.outcome.winner is position.turn
        assert puzzle.position in user.get_completed_item_keys()


@pytest.mark.parametrize("kind", MIDDLEGAME_KINDS)
def test_middlegame_solutions_achieve_stated_goal(kind):
    for puzzle, position in sample_puzzles_with_positions(kind, 3):
        mover, opponent, move = position.turn, position.turn.opponent, position.parse_move(puzzle.solution)
        position_after = position.play(move)
        reply_positions = [position_after.play_unchecked(reply) for reply in position_after.legal_moves()]
        if kind is PuzzleKind.WIN_A_PIECE:
            assert (
                move in list_safe_captures(position)
                if puzzle.move_count == 1
                else all(map(list_safe_captures, reply_positions))
            )
        elif kind is PuzzleKind.SAVE_A_PIECE:
            assert any(
                compute_edge_distance(square) and position.get_side_at(square) is mover
                for square in get_move_destination_squares(position, opponent)
            )
            assert not any(
                compute_edge_distance(square) and position_after.get_side_at(square) is mover
                for square in get_move_destination_squares(position_after, opponent)
            )
        elif kind is PuzzleKind.WIN_A_CORNER:
            assert all(
                CORNERS & get_move_destination_squares(reply_position, mover) for reply_position in reply_positions
            )
        elif kind is PuzzleKind.WIN_A_TEMPO:
            assert get_move_destination_squares(position_after, opponent) <= get_move_destination_squares(
                position, opponent
            )
        elif kind is PuzzleKind.CUTTING:
            assert len(position_after.list_groups(opponent)) > len(position.list_groups(opponent))
        elif kind is PuzzleKind.STRAGGLERS:
            assert len(position_after.list_groups(mover)) < len(position.list_groups(mover))
        elif kind is PuzzleKind.MOBILITY:
            assert move == min(position.legal_moves(), key=lambda option: len(position.play(option).legal_moves()))
        elif kind in (PuzzleKind.CENTRE, PuzzleKind.EDGES):
            assert compute_edge_distance(move.to_square) == (3 if kind is PuzzleKind.CENTRE else 0)
        else:
            assert GOALS[kind, 1].describe_move(position, move)


@pytest.mark.parametrize(
    ("describe_move", "position", "move", "expected"),
    [
        (
            goals.describe_block,
            "2L3L1/2l2L2/3lllL1/2Ll3l/l5L1/L6L/l6l/3LL3 w",
            "g8g5",
            "leaves White's piece on h5 no move off the edge",
        ),
        (goals.describe_block, "8/3l4/1ll5/LlLL4/lLL4L/Lll5/3L4/5l2 w", "d2e2", "stands in the way of f1xc4"),
        (goals.describe_block, THREATENED, "f8g7", ""),
        (
            goals.describe_count_change,
            THREATENED,
            "f8g7",
            "changes the count on the diagonal a1-h8 from 2 to 3, which stops d4-f6",
        ),
        (goals.describe_count_change, THREATENED, "b5b6", ""),
    ],
)
def test_goal_describes_move(describe_move, position, move, expected):
    position = LOA.create_position(position)
    assert describe_move(position, position.parse_move(move)) == expected


@pytest.mark.skipif(not COMPILED, reason="too slow for the interpreted kernel")
@pytest.mark.parametrize("kind", MIDDLEGAME_KINDS)
def test_search_confirms_middlegame_solutions(kind):
    for puzzle, position in sample_puzzles_with_positions(kind, 2):
        assert str(middle_games.find_clear_best_move(position, bool, middle_games.NODE_LIMITS[:1])) == puzzle.solution


def solve_exercise(exercise):
    while not exercise.is_solved:
        exercise.apply_feedback(exercise.evaluate_move(exercise.find_correct_move(SearchLimits()), SearchLimits()))
    return exercise


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_daily_puzzle_does_not_repeat(variant):
    daily_puzzles = [puzzles.get_daily_puzzle(variant, date(2026, 3, day)) for day in range(1, 31)]
    assert len(set(daily_puzzles)) == 30
    assert {puzzle.kind.variant.position_class for puzzle in daily_puzzles} == {variant.position_class}


def test_puzzle_difficulty_adapts_to_player_strength(user, set_daily_clock):
    exercise = puzzles.create_adaptive_exercise(user, REVERSI)
    assert (exercise.title, exercise.puzzle) == (
        "Puzzle of the day",
        puzzles.get_daily_puzzle(REVERSI, date(2026, 3, 14)),
    )
    seen_puzzles = []
    for _ in range(10):
        seen_puzzles.append((exercise := puzzles.create_next_exercise(solve_exercise(exercise))).puzzle)
    assert len(set(seen_puzzles)) == 10
    assert seen_puzzles[0].difficulty < 0.1
    assert seen_puzzles[-1].difficulty > 0.3
    initial_strength = get_puzzle_strength(user, REVERSI)
    for _ in range(4):
        exercise.reveal_hint(exercise.find_correct_move(SearchLimits()))
    solve_exercise(exercise)
    assert get_puzzle_strength(UserSession.open_local(), REVERSI) == pytest.approx(initial_strength - 0.08)
    assert not get_puzzle_strength(user, LOA)
    assert puzzles.create_adaptive_exercise(user, REVERSI).title != "Puzzle of the day"


def test_solved_puzzle_shows_updated_puzzle_rating(user):
    first, second = (
        puzzles.create_exercise(user, puzzle) for puzzle in puzzles.load_puzzles(PuzzleKind.WIN_A_TEMPO)[:2]
    )
    assert not first.result_text
    assert solve_exercise(first).result_text == "Your puzzle rating: 664 (+64)."
    for _ in range(2):
        second.reveal_hint(second.find_correct_move(SearchLimits()))
    assert solve_exercise(second).result_text == "It counts as missed. Your puzzle rating: 600 (-64)."


def test_failed_mistake_exercise_repeats_until_third_success(user, set_daily_clock, data_directory):
    mistake = Mistake("loa", THREATENED, False, "b5b6", "f8g7")
    solve_exercise(mistakes.MistakeExercise(user, [mistake]))
    assert not user.store.learning.list_mistakes(user.player.id)
    exercise = mistakes.MistakeExercise(user, [mistake])
    exercise.apply_feedback(
        feedback := exercise.evaluate_move(exercise.history.start.parse_move("b5b6"), SearchLimits())
    )
    assert feedback.refutation_history.outcome
    assert "f8" not in feedback.refutation
    assert puzzles.create_next_exercise(solve_exercise(exercise)) is None
    for previous_day, day in (("14", "15"), ("17", "18"), ("24", "25")):
        set_daily_clock(f"2026-03-{previous_day}T12:00")
        assert not mistakes.list_due_mistakes(user)
        set_daily_clock(f"2026-03-{day}T12:00")
        solve_exercise(mistakes.MistakeExercise(user, mistakes.list_due_mistakes(user)))
    assert not user.store.learning.list_mistakes(user.player.id)
    execute_sql(
        data_directory / STORE_FILE_NAME,
        f"INSERT INTO mistakes VALUES ({user.player.id}, 'loa', 'x', 0, 'y', 'w', '2020', 'z')",
    )
    assert not mistakes.list_due_mistakes(user)


def test_mistake_exercise_accepts_move_that_is_nearly_best(user):
    exercise = mistakes.MistakeExercise(user, [Mistake("loa", LOA.start_notation, False, "b1h1", "d1b3")])
    praises = [
        exercise.evaluate_move(exercise.history.start.parse_move(move), SearchLimits()).praise
        for move in ("d1b3", "e1g3", "b1h1")
    ]
    assert praises[0]
    assert praises[1]
    assert not praises[2]
