"""Checks by simulation that the `auto` difficulty setting selects a computer level that matches a new player's
strength, both with a fitting `experience` setting and with none.

The exit status is 1 if the check fails.
"""

import argparse
import random
import sys
from contextlib import closing
from functools import partial
from itertools import product
from multiprocessing import Pool
from statistics import mean
from unittest.mock import patch

from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game import new_games
from loa_tui.game.setup import GameSetup
from loa_tui.rules import BLACK, VARIANTS, Side
from loa_tui.rules.levels import AUTO
from loa_tui.session.user_session import UserSession
from loa_tui.storage import Store
from tools.engine.match import report_check_result
from tools.engine.players import InProcessPlayer

EXPERIENCE_BY_STRENGTH = {2: "new", 9: "club", 16: "strong"}
PLACEMENT_GAMES = 4
MAX_LEVEL_ERROR, MIN_PLACED_FRACTION = 2, 0.80
FAIR_SCORE_RANGE = (0.35, 0.65)
POINTS = {"win": 1, "draw": 0.5, "loss": 0}


def play_auto_level_game(user: UserSession, variant_key: str, player: InProcessPlayer, side: Side) -> float:
    session = new_games.start_game(user, GameSetup(VARIANTS[variant_key], AUTO, side))
    while not (outcome := session.game.outcome):
        if session.is_own_turn:
            session.play_move(player.choose_move(session.history))
        else:
            task = session.create_search_task()
            session.apply_engine_move(task, task.run(SearchLimits()))
    return POINTS[outcome.get_result_for(side)]


def simulate_new_player(
    variant_key: str, strength: int, experience: str | None, scored_game_count: int, run_index: int
) -> tuple[int, list[float]]:
    """Simulate a new player against the `auto` level, which selects the computer level nearest to the player's rating.

    The player has the setting `experience`, and moves like the level `strength`, as Black in `variant_key`. Return the
    level that `auto` selects after `PLACEMENT_GAMES` games, and the player's points in the next `scored_game_count`
    games. `run_index` seeds the simulation.
    """
    rng, player = random.Random(f"{variant_key} {strength} {run_index}"), InProcessPlayer(str(strength))
    with closing(Store(None)) as store, patch("secrets.randbits", rng.getrandbits):
        user = UserSession(store, store.players.register_player("key", "newcomer"))
        if experience:
            user.update_settings(experience=experience)

        def play_games(game_count: int) -> list[float]:
            points = []
            for _ in range(game_count):
                player.start_game(rng.getrandbits(40))
                points.append(play_auto_level_game(user, variant_key, player, BLACK))
            return points

        play_games(PLACEMENT_GAMES)
        return int(user.resolve_opponent_level(VARIANTS[variant_key])), play_games(scored_game_count)


def check_placement(label: str, strength: int, runs: list[tuple[int, list[float]]]) -> bool:
    """Print the line `label` with a summary of `runs`, the results of `simulate_new_player` for the level `strength`.

    Return whether the results meet the targets.
    """
    placed_count = sum(abs(offered_level - strength) <= MAX_LEVEL_ERROR for offered_level, _ in runs)
    is_in_range = placed_count / len(runs) >= MIN_PLACED_FRACTION
    description = f"{label}: {placed_count} of {len(runs)} placed"
    if all_points := [value for _, points in runs for value in points]:
        is_in_range &= FAIR_SCORE_RANGE[0] <= (score := mean(all_points)) <= FAIR_SCORE_RANGE[1]
        description += f", then scores {score:.0%}"
    return report_check_result(is_in_range, description)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--scored-games", type=int, default=8, help="games after placement whose score is checked")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    has_failed = False
    with Pool(args.jobs) as pool:
        for (strength, fitting_experience), variant_key in product(EXPERIENCE_BY_STRENGTH.items(), ("loa", "reversi")):
            for experience in (fitting_experience, None):
                simulate = partial(simulate_new_player, variant_key, strength, experience, args.scored_games)
                label = f"{variant_key}, as level {strength}, experience {experience or 'not set'}"
                has_failed |= not check_placement(label, strength, pool.map(simulate, range(args.runs), 1))
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
