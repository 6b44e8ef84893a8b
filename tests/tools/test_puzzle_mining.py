"""Smoke test of `python -m tools.puzzles.mine`."""

import random

import pytest

from loa_tui.engine.kernel.limits import COMPILED
from loa_tui.learning.puzzles import PuzzleKind, load_puzzles
from tools.puzzles import middle_games, mine


@pytest.mark.skipif(not COMPILED, reason="too slow for the interpreted kernel")
@pytest.mark.parametrize("kind", PuzzleKind)
def test_generated_puzzle_file_loads_with_legal_solution(kind, tmp_path, monkeypatch):
    config = mine.MINING_CONFIGS[kind]
    move_count = min(config.target_counts)
    monkeypatch.setitem(mine.MINING_CONFIGS, kind, config._replace(target_counts={move_count: 1}))
    monkeypatch.setattr(middle_games, "NODE_LIMITS", (300,))
    monkeypatch.setattr(PuzzleKind, "path", tmp_path / "puzzles.txt")
    mine.main([kind])
    [puzzle] = load_puzzles.__wrapped__(kind)
    position = kind.variant.create_position(puzzle.position)
    assert puzzle.move_count == move_count
    assert puzzle.solution in map(str, position.legal_moves())


@pytest.mark.skipif(not COMPILED, reason="too slow for the interpreted kernel")
def test_only_unsound_existing_puzzle_is_replaced(monkeypatch):
    kind = PuzzleKind.CONNECT
    monkeypatch.setitem(mine.MINING_CONFIGS, kind, mine.MINING_CONFIGS[kind]._replace(target_counts={1: 2}))
    sound, unsound = load_puzzles(kind)[0], load_puzzles(kind)[1]._replace(solution="a1a2")
    monkeypatch.setattr(mine, "load_puzzles", lambda kind: [sound, unsound])
    solutions = mine.load_solutions(kind, should_verify=True)
    assert list(mine.add_puzzles({kind: solutions}, random.Random(99))) == [kind]
    positions = list(map(str, solutions[1]))
    assert (len(positions), sound.position in positions, unsound.position in positions) == (2, True, False)
