"""Engine scores of the moves in a lesson's position, cached on disk, and the moves that a learner is likely to try."""

import json
import random
from collections.abc import Collection
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from loa_tui.analysis import cache
from loa_tui.analysis.explanations import loa_features, reversi_features
from loa_tui.analysis.judgment import compute_win_probability
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.constants import DISC, WIN
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.learning.puzzles import goals
from loa_tui.rules import History, Move, Position
from tools.engine import beginners, player_model

CACHE_DIRECTORY = Path("build/course-cache")
HASH_KILOBYTES = 4096
MAX_SOLVED_EMPTY_COUNT = 14
EQUAL_MARGIN = 0.03
"""The difference in win probability within which two moves are equally good."""

_THEME_PREDICATES = {
    "capturing": loa_features.is_capture,
    "cutting": goals.describe_cut,
    "walls": goals.describe_block,
    "counts": goals.describe_count_change,
    "centre": goals.describe_centre_move,
    "stragglers": goals.describe_straggler_move,
    "quiet-moves": goals.describe_waiting_move,
    "mobility": goals.describe_mobility_move,
    "edges": lambda position, move: not loa_features.compute_edge_distance(move.to_square),
    "parity": goals.is_odd_region_move,
}


def list_theme_moves(theme: str, position: Position) -> list[Move]:
    """Return the legal moves in `position` that apply the idea of `theme`, or all of them if it has no predicate."""
    predicate = _THEME_PREDICATES.get(theme)
    return [move for move in position.legal_moves() if not predicate or predicate(position, move)]


class MoveScore(NamedTuple):
    """The score of the first move of `line`, and its win probability, both for the side that plays it."""

    line: tuple[str, ...]
    score: int
    is_exact: bool
    probability: float

    def is_as_good_as(self, other: MoveScore, margin: float = EQUAL_MARGIN) -> bool:
        """Return whether this move loses at most `margin` beside `other`. Proven scores allow no loss."""
        if self.is_exact and other.is_exact:
            return self.score >= other.score
        return self.probability >= other.probability - margin and not (other.is_exact and other.score > 0)


def _search_lines(position: Position, node_limit: int, line_count: int, excluded: Collection[Move]) -> list[MoveScore]:
    key_parts = [cache.build_engine_fingerprint(position), str(position), node_limit, line_count, sorted(excluded)]
    path = CACHE_DIRECTORY / sha256(json.dumps(key_parts).encode()).hexdigest()
    if not path.exists():
        engine, history = Engine(position, HASH_KILOBYTES), History.from_moves(position)
        if position.count_empty_squares() <= MAX_SOLVED_EMPTY_COUNT:
            lines = [line for line in engine.solve_moves(history, SearchLimits()) or () if line.move not in excluded]
        else:
            *_, lines = engine.iterate_multipv(history, SearchLimits(node_limit), line_count, excluded_moves=excluded)
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_suffix(f".{random.SystemRandom().getrandbits(32)}")
        temporary_path.write_text(json.dumps([[list(map(str, line.line)), line.score, line.exact] for line in lines]))
        temporary_path.replace(path)
    return [
        MoveScore(tuple(line), score, is_exact, compute_win_probability(position, score, is_exact))
        for line, score, is_exact in json.loads(path.read_text())[:line_count]
    ]


def search_best_moves(position: Position, moves: Collection[Move], node_limit: int, line_count: int) -> list[MoveScore]:
    """Return the scores of the best `line_count` of `moves` in `position`, best first."""
    excluded = [move for move in position.legal_moves() if move not in moves]
    return _search_lines(position, node_limit, line_count, excluded) if moves else []


def score_move(position: Position, move: Move, node_limit: int) -> MoveScore:
    """Return the score of `move` in `position`, from a search of `node_limit` nodes after it."""
    child = position.play(move)
    if not (outcome := child.get_outcome()):
        [reply] = _search_lines(child, node_limit, 1, ())
        return MoveScore((str(move), *reply.line), -reply.score, reply.is_exact, 1 - reply.probability)
    if position.HAS_MOVING_PIECES:
        score = 0 if outcome.winner is None else WIN if outcome.winner is position.turn else -WIN
    else:
        score = DISC * reversi_features.compute_final_disc_margin(child, position.turn)
    return MoveScore((str(move),), score, True, compute_win_probability(position, score, True))


def list_likely_wrong_moves(theme: str, position: Position, answers: Collection[Move]) -> list[Move]:
    """Return the moves other than `answers` that a learner is most likely to try in `position`.

    They are the likeliest for the model of the lower levels, the likeliest of those on `theme`, and the greedy move.
    """
    probabilities = player_model.compute_move_probabilities(position)
    ranked = sorted((move for move in probabilities if move not in answers), key=lambda move: -probabilities[move])
    theme_moves = list_theme_moves(theme, position)
    greedy_move = beginners.choose_greedy_move(History.from_moves(position), random.Random(1))
    moves = [*ranked[:1], *[move for move in ranked if move in theme_moves][:1], greedy_move]
    return [move for move in dict.fromkeys(moves) if move not in answers]
