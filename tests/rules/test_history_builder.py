import pytest

from loa_tui.rules import VARIANTS, IllegalMove
from loa_tui.rules.history import HistoryBuilder
from tests.support.helpers import build_random_history


@pytest.mark.parametrize("variant_key", VARIANTS)
def test_history_builder_gives_same_history_as_history_play(variant_key):
    expected = build_random_history(variant_key, 1)
    builder = HistoryBuilder(expected.start)
    for move in expected.moves:
        assert not builder.is_over
        builder.push(move)
    assert (builder.build(), builder.is_over) == (expected, bool(expected.outcome))
    builder.truncate(5)
    assert (builder.build(), builder.position) == (expected.get_prefix(5), expected.positions[5])


def test_truncate_resets_repetition_count():
    builder = HistoryBuilder(start := VARIANTS["loa"].create_position())
    cycle = [start.parse_move(text) for text in ("b1b3", "h2f2", "b3b1", "f2h2")]
    for _ in range(2):
        for move in 2 * cycle:
            builder.push(move)
        with pytest.raises(IllegalMove, match="the game is over"):
            builder.push(cycle[0])
        builder.truncate(0)
