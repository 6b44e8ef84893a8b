"""The simulated players' plan for each game, and the log of their actions."""

import random
from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from loa_tui.rules import Side
from loa_tui.rules.tournament import MIN_DRAW_OFFER_MOVE_NUMBER

CLOCK = "0.15+0"
CLOCK_SECONDS = 9.0
_PLY_COUNT_RANGE = (6, 24)


class Action(StrEnum):
    MOVE = "move"
    RESIGN = "resign"
    DRAW = "draw"
    STALL = "stall"
    """The player sends no move and loses on time, which verifies that the server runs the clocks."""


class GamePlan(NamedTuple):
    """How a simulated game ends: after `ply_count` plies, the side to move performs `final_action`.

    If `final_action` is `Action.DRAW`, both sides perform it.
    """

    ply_count: int
    final_action: Action


def plan_game(seed: int, game_id: int, is_tournament_game: bool) -> GamePlan:
    rng = random.Random(f"{seed} {game_id}")
    final_action = rng.choice([Action.RESIGN, Action.RESIGN, Action.DRAW, Action.DRAW, Action.STALL])
    min_ply_count = 2 * MIN_DRAW_OFFER_MOVE_NUMBER if is_tournament_game and final_action is Action.DRAW else 0
    return GamePlan(max(rng.randint(*_PLY_COUNT_RANGE), min_ply_count), final_action)


class JournalEntry(NamedTuple):
    """A log entry for an `action` that the simulated player of `side` performed after `ply` plies.

    `sent_at` is the Unix time at which the player's client sent the action.
    """

    side: Side
    ply: int
    action: Action
    shown_at: float
    """Unix time at which the player's client received the position after `ply` plies."""
    sent_at: float
    move: str | None = None


@dataclass
class Journal:
    entries: defaultdict[int, list[JournalEntry]] = field(default_factory=lambda: defaultdict(list))
    """The logged actions by game ID. Every game that a player has seen has a list, which may be empty."""
    voided_game_ids: set[int] = field(default_factory=set)
    tournament_ids: list[int] = field(default_factory=list)
