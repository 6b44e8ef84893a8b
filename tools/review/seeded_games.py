"""Reproducible games between engine levels, and their reviews."""

import random
from contextlib import closing

from loa_tui.analysis.review import Review
from loa_tui.rules import VARIANTS, Game, History
from loa_tui.session.user_session import UserSession
from tools.engine.players import InProcessPlayer

FAMILIES = {"loa": ("loa", "loa", "scrambled"), "reversi": ("reversi", "reversi", "rollover")}
"""The variant keys of each group of related variants, repeated in proportion to their share of the sampled games."""
MAX_LEVEL = 12


def play_seeded_game(variant_key: str, seed: int, max_level: int = MAX_LEVEL) -> Game:
    """Play and return an engine-versus-engine game of the variant `variant_key`, determined by `seed`.

    The two difficulty levels are at most `max_level`, and differ by at most 2.
    """
    rng, history = random.Random(f"{variant_key} {seed}"), History.from_moves(VARIANTS[variant_key].create_position())
    level = rng.randint(1, max_level)
    players = [InProcessPlayer(str(min(max(level + rng.randint(-1, 1), 1), max_level))) for _ in range(2)]
    for player in players:
        player.start_game(rng.getrandbits(32))
    while not history.outcome:
        history = history.play(players[history.position.turn].choose_move(history))
    return Game(VARIANTS[variant_key], history)


def run_review(game: Game) -> Review:
    """Return the completed review of `game`, using an in-memory database."""
    with closing(UserSession.open_in_memory()) as user:
        review = Review(user, game)
        review.run_pending_stages()
    return review
