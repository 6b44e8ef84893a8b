"""Detection of the mistake category (`MistakeTheme`) that causes a player's greatest loss in win probability, over one
or more games.
"""

import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from loa_tui.analysis import cache, judgment
from loa_tui.analysis.judgment import MoveAssessment
from loa_tui.analysis.review import Review
from loa_tui.engine.analyzer import PositionAnalyzer
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.game import saved_games
from loa_tui.lessons.course import Lesson, find_lesson
from loa_tui.rules import Game, Side
from loa_tui.storage import StoredGame, StoreError
from loa_tui.text import pluralize

RECENT_GAME_COUNT = 10
"""Number of recent games over which mistakes are counted."""
RECENT_GAME_NODE_LIMIT = 5_000
"""Node limit per position for a recent game that has not been reviewed."""
# Maximum number of saved games to scan, including unfinished games and other variants.
_MAX_SCANNED_GAME_COUNT = 60
# Minimum cost of a mistake, which applies where the win probability was already low.
_MIN_COST = 0.05
_MIN_SERIOUS_COST = 0.13

type MistakeCosts = list[tuple[str, float]]
"""Pairs of a mistake's `MistakeTheme` value and its cost, which is its loss in win probability."""


class RecurringMistake(NamedTuple):
    """The mistake category that caused the player's greatest loss in win probability.

    `lesson` is the lesson about that category, and `occurrence_count` is the number of mistakes in that category.
    """

    lesson: Lesson
    occurrence_count: int
    game_count: int = 1
    """Number of games that `occurrence_count` covers."""

    @property
    def sentence(self) -> str:
        """A message for the player that contains `lesson.advice` and the number of mistakes in this category."""
        scope_text = f" of your last {self.game_count} games" if self.game_count > 1 else ""
        return f"{self.lesson.advice} This came up in {pluralize(self.occurrence_count, 'move')}{scope_text}."


def list_mistake_costs(assessments: Iterable[MoveAssessment]) -> MistakeCosts:
    """Return a (category, cost) pair for each of `assessments` whose explanation has a mistake category.

    The category is a `MistakeTheme` value. The cost is the move's loss in win probability, from 0 to 1, but at least
    `_MIN_SERIOUS_COST` for a mistake or blunder and at least `_MIN_COST` for any other move.
    """
    return [
        (
            assessment.explanation.theme.value,
            max(assessment.loss, _MIN_SERIOUS_COST if assessment.judgment.is_serious else _MIN_COST),
        )
        for assessment in assessments
        if assessment.explanation.theme
    ]


def find_costliest_mistake(mistake_costs: MistakeCosts, game_count: int = 1) -> RecurringMistake | None:
    """Return the mistake category with the greatest weight in `mistake_costs`, or None if the list is empty.

    `mistake_costs` holds (`MistakeTheme` value, loss in win probability) pairs from `game_count` games. The weight of a
    category is the sum of the square roots of its losses.
    """

    def compute_theme_weight(theme: str) -> float:
        # The square root makes a repeated mistake outweigh a single large one.
        return sum(math.sqrt(mistake_cost) for mistake_theme, mistake_cost in mistake_costs if mistake_theme == theme)

    themes = [theme for theme, _ in mistake_costs]
    worst_theme = max(themes, key=compute_theme_weight, default="")
    lesson = find_lesson(worst_theme)
    return RecurringMistake(lesson, themes.count(worst_theme), game_count) if lesson else None


class RecentGames:
    """Collector of the user's mistakes in a reviewed game and in the user's recent saved games.

    Each mistake is a pair of its category (`MistakeTheme`) and its loss in win probability. Recent games are included
    only if the user played in the reviewed game, and only if they have the same rules as the reviewed game.
    """

    def __init__(self, review: Review) -> None:
        self._review, self._user = review, review.user
        self._games = self._load_recent_finished_games() if self._list_sides_of_user_if_exactly_one(review.game) else []
        self._costs_by_game: dict[Game, MistakeCosts] = {}
        for game in self._games:
            if (
                mistake_costs := _parse_mistake_costs(
                    cache.load_cache_entry(self._user, self._build_mistake_costs_cache_key(game))
                )
            ) is not None:
                self._costs_by_game[game] = mistake_costs
        self._saved_costs = dict(self._costs_by_game)

    def _list_sides_of_user_if_exactly_one(self, game: Game) -> list[Side]:
        """Return a one-element list of the side that the user played in `game`.

        Return an empty list if the user played both sides or neither side.
        """
        sides = [side for side in Side if game.players[side].player == self._user.player.id]
        return sides if len(sides) == 1 else []

    def _load_recent_finished_games(self) -> list[Game]:
        position_class = self._review.game.variant.position_class
        pages = (
            saved_games.list_recent_games(self._user, RECENT_GAME_COUNT, offset)
            for offset in range(0, _MAX_SCANNED_GAME_COUNT, RECENT_GAME_COUNT)
        )
        games = (stored_game.game for page in pages for stored_game in page if isinstance(stored_game, StoredGame))
        matching_games = (
            game
            for game in games
            if game.outcome and game.both_players_have_moved and game.variant.position_class is position_class
        )
        with suppress(StoreError):
            return list(islice(filter(self._list_sides_of_user_if_exactly_one, matching_games), RECENT_GAME_COUNT))
        return []

    def _build_mistake_costs_cache_key(self, game: Game) -> str:
        side_names = " ".join(side.display_name for side in self._list_sides_of_user_if_exactly_one(game))
        return f"{cache.build_cache_key(game.history)} faults of {side_names}"

    def _list_other_recent_games(self) -> list[Game]:
        return [game for game in self._games if game.history != self._review.history]

    @property
    def is_complete(self) -> bool:
        """Whether every recent game has been analyzed.

        Always true if the engine is not compiled, because analyzing recent games is then too slow and is skipped.
        """
        return not COMPILED or all(game in self._costs_by_game for game in self._list_other_recent_games())

    def analyze_recent_games(self, search_limits: SearchLimits) -> None:
        """Find the user's mistakes in the recent games that have no cached results, using shallow searches.

        Stop when `search_limits` is cancelled. Safe to call from any thread.
        """
        for game in self._list_other_recent_games() if COMPILED else ():
            if game not in self._costs_by_game:
                with self._user.backend.acquire_search_slot(search_limits):
                    if search_limits.cancelled:
                        return
                    self._costs_by_game[game] = list_mistake_costs(
                        _assess_moves_played_by_sides(game, self._list_sides_of_user_if_exactly_one(game))
                    )

    def _list_reviewed_game_mistake_costs(self) -> MistakeCosts:
        assessments = self._review.get_assessments().values()
        return list_mistake_costs(
            assessment for assessment in assessments if assessment.context.mover in self._review.advised_sides
        )

    def find_recurring_mistake(self) -> RecurringMistake | None:
        """Return the mistake category that caused the user's greatest loss in win probability, or None if there are no
        mistakes.

        Mistakes are counted in the reviewed game and in the recent games that have been analyzed so far.
        """
        other_costs = [
            self._costs_by_game[game]
            for game in self._list_other_recent_games()[: RECENT_GAME_COUNT - 1]
            if game in self._costs_by_game
        ]
        return find_costliest_mistake(sum(other_costs, self._list_reviewed_game_mistake_costs()), 1 + len(other_costs))

    def save_mistake_costs(self) -> None:
        """Save the category and the loss in win probability of each game's mistakes to the analysis cache.

        Data that is unchanged since the last save is not written again.
        """
        costs_by_game: Mapping[Game, MistakeCosts] = dict(self._costs_by_game)
        if self._games and self._review.is_complete:
            costs_by_game = {**costs_by_game, self._review.game: self._list_reviewed_game_mistake_costs()}
        for game, mistake_costs in costs_by_game.items():
            if mistake_costs != self._saved_costs.get(game):
                cache.save_cache_entry(self._user, self._build_mistake_costs_cache_key(game), json.dumps(mistake_costs))
                self._saved_costs[game] = mistake_costs


def _assess_moves_played_by_sides(game: Game, sides: list[Side]) -> list[MoveAssessment]:
    history, analyzer = game.history, PositionAnalyzer(game.history.start, RECENT_GAME_NODE_LIMIT)
    assessments = []
    for ply in reversed(range(game.given_ply_count, len(history.moves))):
        history_before, move = history.get_prefix(ply), history.moves[ply]
        if history_before.position.turn in sides:
            reply_analysis = analyzer.analyze_position_after_move(history_before, move)
            assessments.append(
                judgment.assess_move(history_before, move, analyzer.analyze_position(history_before), reply_analysis)
            )
    return assessments


def _parse_mistake_costs(text: str | None) -> MistakeCosts | None:
    """Parse the cached JSON `text` into (`MistakeTheme` value, loss in win probability) pairs.

    Return None if `text` is None or corrupt.
    """
    try:
        mistake_costs = [(str(theme), float(cost)) for theme, cost in json.loads(text or "null")]
    except ValueError, TypeError, OverflowError, RecursionError:
        return None
    return mistake_costs if all(0 <= cost <= 1 for _, cost in mistake_costs) else None
