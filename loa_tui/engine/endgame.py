"""Iterative Reversi endgame solver.

The solver first runs selective searches with decreasing pruning. It then proves whether the position is a win, draw or
loss, and finally computes the exact score.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from loa_tui.engine.kernel.constants import DISC, MAX_CONFIDENCE
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.engine.kernel.search import Search
from loa_tui.engine.kernel.solver import Solver
from loa_tui.engine.threads import run_helper_threads


class SolverStage(NamedTuple):
    """Settings of one run of the endgame solver.

    A higher `confidence` prunes fewer moves, and `MAX_CONFIDENCE` disables pruning. The run ends once the final disc
    difference is known to be at most `lower_bound` or at least `upper_bound`.
    """

    confidence: int
    lower_bound: int = -66
    upper_bound: int = 64


EXACT = SolverStage(MAX_CONFIDENCE)
"""The last stage, which proves the score."""
SELECTIVE = tuple(SolverStage(confidence) for confidence in range(MAX_CONFIDENCE))
"""The stages that use ProbCut, fastest first."""
WIN_DRAW_OR_LOSS = SolverStage(MAX_CONFIDENCE, -2, 2)
"""The stage that proves only the result."""


class StageResult(NamedTuple):
    """The result of one endgame solver run.

    `move` is the best move, encoded as an integer. `disc_difference` is the predicted final score, and `exact` is true
    if that score is proven.
    """

    move: int
    disc_difference: int
    exact: bool


def run_solver_stages(
    searches: Sequence[Search], stages: Sequence[SolverStage], search_limits: SearchLimits
) -> Iterator[StageResult]:
    """Run the endgame solver once with each of the settings in `stages`, and yield the result of each run.

    `searches` has one search per thread, all set to the same root position. `searches[0]` supplies the initial best
    move and score estimate. A run that `search_limits` interrupts yields a result only if it changed the best move.
    """
    board, move, score = searches[0].board, searches[0].best_move, round(searches[0].score / DISC)
    main_solver, *helpers = solvers = [Solver(search.evaluation, search.tt, len(searches) > 1) for search in searches]
    for stage in stages:
        for solver in solvers:
            solver.set_root(*board.get_root_position(), move, score)
        with run_helper_threads(partial(_run_solver_stage, helper, stage) for helper in helpers):
            finished = _run_solver_stage(main_solver, stage, search_limits)
        if not finished:
            if main_solver.best_move != move:
                yield StageResult(main_solver.best_move, score, False)
            return
        # A score outside the stage's window is only a bound.
        if main_solver.score >= stage.upper_bound:
            score = max(score, main_solver.score)
        elif main_solver.score <= stage.lower_bound:
            score = min(score, main_solver.score)
        else:
            score = main_solver.score
        move = main_solver.best_move
        yield StageResult(move, score, stage == EXACT)


def _run_solver_stage(solver: Solver, stage: SolverStage, search_limits: SearchLimits) -> bool:
    return solver.solve_root(stage.confidence, search_limits, stage.lower_bound, stage.upper_bound)
