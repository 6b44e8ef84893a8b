import pytest

from loa_tui.rules import (
    BLACK,
    PASS,
    VARIANTS,
    WHITE,
    Game,
    GamePlayer,
    IllegalMove,
    InvalidMoveError,
    InvalidPositionError,
    Termination,
)
from tests.support.helpers import (
    BOTH_CONNECT,
    SHORTEST_GAME,
    WHITE_GETS_STUCK,
    WIPE_OUT,
    build_history,
    load_variant_test_cases,
)

PERFT = {
    "loa": [36, 1244, 44952, 1563208, 55963132],
    "scrambled": [32, 992, 32000, 1002260, 32396552],
    "reversi": [4, 12, 56, 244, 1396, 8200, 55092, 390216, 3005288, 24571056],
    "rollover": [4, 20, 120, 908, 8552, 83552, 984908, 10769208],
}


def count_leaf_nodes(position, depth):
    moves = position.legal_moves()
    return (
        len(moves) if depth == 1 else sum(count_leaf_nodes(position.play_unchecked(move), depth - 1) for move in moves)
    )


@pytest.mark.parametrize("variant_key", ["loa", "reversi", "rollover"])
def test_rules_match_independent_implementation(variant_key):
    for case in load_variant_test_cases(variant_key):
        position = VARIANTS[variant_key].create_position(case["position"])
        assert str(position) == case["position"]
        assert sorted(map(str, position.legal_moves())) == sorted(case["moves"]), case
        move = position.parse_move(case["play"])
        next_position = position.play(move)
        assert str(next_position) == case["after"]
        assert (next_position.get_outcome() and next_position.get_outcome().result) == case["result"], case
        if "counts" in case:
            assert position.count_line_pieces(move.from_square) == case["counts"]


@pytest.mark.parametrize("variant_key", ["loa", "reversi", "rollover"])
def test_play_accepts_only_legal_moves(variant_key):
    squares = [f"{column}{row}" for column in "abcdefgh" for row in "12345678"]
    move_texts = [a + b for a in squares for b in (squares if variant_key == "loa" else ("", "=R", "=C"))]
    for case in load_variant_test_cases(variant_key)[::6]:
        position, accepted = VARIANTS[variant_key].create_position(case["position"]), []
        for text in [*move_texts, "pass"]:
            try:
                position.play(position.parse_move(text))
                accepted.append(text)
            except IllegalMove:
                continue
        assert sorted(accepted) == sorted(case["moves"])


@pytest.mark.parametrize(("variant_key", "depth"), [("loa", 3), ("scrambled", 3), ("reversi", 6), ("rollover", 5)])
def test_perft_matches_known_node_counts(variant_key, depth):
    assert [count_leaf_nodes(VARIANTS[variant_key].create_position(), n + 1) for n in range(depth)] == PERFT[
        variant_key
    ][:depth]


@pytest.mark.parametrize(
    ("variant_key", "previous_moves", "move", "expected_error"),
    [
        ("loa", "", "b1b4", "2 pieces stand on this column, so it moves exactly 2"),
        ("loa", "", "b1c3", "along its row, its column or a diagonal"),
        ("loa", "", "a2c2", "is White's, and Black is to move"),
        ("loa", "", "d4d5", "no piece on d4"),
        ("loa", "b1b3", "a3d3", "the enemy on b3 blocks the way"),
        ("loa", "", "pass", "may not pass"),
        ("loa", SHORTEST_GAME, "a2c2", "the game is over"),
        ("reversi", "", "a1", "would enclose no white discs"),
        ("reversi", "", "d4", "already has a disc"),
        ("reversi", "", "f5=R", "only Force Rollover"),
        ("rollover", "", "f5=R", "row 5 has none to force"),
    ],
)
def test_illegal_move_error_names_cause(variant_key, previous_moves, move, expected_error):
    with pytest.raises(IllegalMove, match=expected_error):
        build_history(variant_key, f"{previous_moves} {move}")


@pytest.mark.parametrize(
    ("variant_key", "text"), [("loa", "b1"), ("loa", "b1-b9"), ("reversi", "f5f6"), ("rollover", "f5=X")]
)
def test_invalid_move_text_is_rejected(variant_key, text):
    with pytest.raises(InvalidMoveError):
        build_history(variant_key, text)


@pytest.mark.parametrize(
    ("variant_key", "text", "expected_error"),
    [
        ("loa", "", "8 rows"),
        ("loa", "8/8/8/8/8/8/8/8 w", "no pieces"),
        ("loa", "9/8/8/8/8/8/8/Ll6 w", "holds '9'"),
        ("loa", "7/8/8/8/8/8/8/Ll6 w", "row 8 has 7 squares"),
        ("loa", "8/8/8/8/8/8/8/Ll6", "side to move"),
        ("loa", "8/8/8/8/8/8/8/Ll6 w junk", "junk"),
        ("reversi", "", "64 squares"),
        ("reversi", "X" * 64, "side to move"),
        ("reversi", "-" * 64 + " X", "no discs"),
        ("reversi", "X" * 64 + " X 2 2", "ends with the side to move"),
        ("rollover", "X" * 64 + " X 3 2", "each 0 to 2"),
    ],
)
def test_invalid_position_is_rejected(variant_key, text, expected_error):
    with pytest.raises(InvalidPositionError, match=expected_error):
        VARIANTS[variant_key].create_position(text)


def test_mover_wins_option_decides_simultaneous_connection():
    assert build_history("loa", "b4d4", BOTH_CONNECT).outcome == (None, Termination.BOTH_JOINED)
    assert build_history("loa", "b4d4", BOTH_CONNECT, mover_wins=True).outcome == (BLACK, Termination.BOTH_JOINED)
    with pytest.raises(InvalidPositionError, match="no mover-wins rule"):
        build_history("reversi", mover_wins=True)


def test_threefold_repetition_is_a_draw():
    history = build_history("loa", "b1b3 a2c2 b3b1 c2a2 " * 2)
    assert history.outcome == (None, Termination.REPETITION)
    assert not history.legal_moves()
    assert history.get_prefix(7).outcome is None


def test_forced_pass_is_not_counted_as_move():
    history = build_history("loa", "h8h5", WHITE_GETS_STUCK).with_forced_passes()
    assert history.moves[-1] == PASS
    assert (history.count_moves_by(BLACK), history.count_moves_by(WHITE)) == (1, 0)


def test_game_points_match_scoring_rules():
    def compute_game_points(variant_key, history, side):
        players = (GamePlayer(), GamePlayer(level="easy"))
        return Game(VARIANTS[variant_key], history, players[::-1] if side is WHITE else players).score.points

    won_history = build_history("loa", SHORTEST_GAME)
    assert compute_game_points("loa", won_history, BLACK) == 145
    assert (
        compute_game_points("loa", won_history, WHITE)
        == 2 * won_history.position.list_groups(WHITE)[0].bit_count()
        == 8
    )
    assert compute_game_points("loa", build_history("loa", "b4d4", BOTH_CONNECT), BLACK) == 50
    assert [
        won_history.position.compute_score(BLACK, won_history.outcome, move_count).points for move_count in (23, 50, 70)
    ] == [127, 100, 100]
    assert [compute_game_points("reversi", build_history("reversi", WIPE_OUT), side) for side in (BLACK, WHITE)] == [
        64,
        0,
    ]
