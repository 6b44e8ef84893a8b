import pytest

from loa_tui.analysis import judgment, review
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.game import new_games
from loa_tui.game.setup import GameSetup
from loa_tui.learning import coach
from loa_tui.profile import progression
from loa_tui.rules.variants import LOA
from loa_tui.session.backend import Backend
from tests.support.helpers import CONNECT_IN_ONE, build_history, play_moves, run_cli
from tools.review import check_coach

requires_compiled = pytest.mark.skipif(not COMPILED, reason="too slow for the interpreted kernel")
INTO_A_CAPTURE = "1L1LLL2/l6l/l1L2lL1/l4l2/l4l1l/lL5l/l7/2LLLLL1 w"
PIECE_IN_DANGER = "2LL1l2/7l/2l5/lLl1L2l/lL4Ll/lL1l4/l7/2L1LL2 w"


@requires_compiled
@pytest.mark.parametrize(
    ("position", "move", "level", "expects_warning"),
    [
        (INTO_A_CAPTURE, "e1-c3", "8", True),
        (INTO_A_CAPTURE, "e1-c3", "easy", True),
        (INTO_A_CAPTURE, "e1-c3", "9", False),
        (PIECE_IN_DANGER, "g4-g3", "1", True),
        (PIECE_IN_DANGER, "g4-g3", "9", True),
    ],
)
def test_coach_does_not_warn_of_material_loss_above_engine_level_8(position, move, level, expects_warning):
    output = run_cli("play", "--coach", "--level", level, "--position", position, text=move)[1]
    assert (f"Careful: {move}" in output) == expects_warning


def test_coach_gives_no_warning_in_lost_position():
    lost_history = build_history("loa", "d3d7", "1L1L1L2/8/3LLL2/2LL4/1ll5/2lL4/6l1/8 w")
    assert all(
        coach.assess_move_for_warning(lost_history, move, Backend(), SearchLimits()) is None
        for move in lost_history.legal_moves()[:3]
    )


@requires_compiled
def test_coach_warnings_match_review_judgments(monkeypatch):
    monkeypatch.setattr(review, "NODES_PER_POSITION", judgment.SHALLOW_NODE_LIMIT)
    counts, _ = check_coach.measure_coach_warnings_in_game("loa", 3)
    assert counts["warned blunders"] == counts["blunders"] > 0
    assert counts["warned material losses"] == counts["material losses"] > 0
    assert counts["warned unmarked moves"] == 0 < counts["unmarked moves"]


def test_unrated_win_with_coach_suggests_next_engine_level(user):
    session = new_games.start_game(user, GameSetup(LOA, "1", coach=True), LOA.create_position(CONNECT_IN_ONE))
    play_moves(session, "d1d3")
    assert not session.stored_game.is_rated
    assert progression.suggest_next_game(session) == GameSetup(LOA, "2", coach=True)
