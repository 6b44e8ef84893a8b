"""Very long games of Lines of Action, for tests and benchmarks."""

import random
from functools import cache

from loa_tui.rules import Game, GamePlayer, History
from loa_tui.rules.variants import LOA
from loa_tui.storage import Store


@cache
def generate_capture_free_history(ply_count: int, seed: int = 1) -> History:
    """Return an unfinished history of `ply_count` random moves, with no capture and no repeated position."""
    rng, history = random.Random(seed), History.from_moves(LOA.create_position())
    seen_positions = {history.position}
    for _ in range(ply_count):
        position = history.position
        moves = position.legal_moves()
        rng.shuffle(moves)
        move = next(
            move
            for move in moves
            if not position.compute_captured_mask(move)
            and position.play_unchecked(move) not in seen_positions
            and not position.play_unchecked(move).get_outcome()
        )
        history = history.play(move)
        seen_positions.add(history.position)
    return history


def store_long_game(store: Store, player_id: int, ply_count: int, seed: int = 1) -> int:
    """Store a game of `ply_count` plies in which `player_id` plays both sides, and return its ID."""
    game_player = GamePlayer(player=player_id)
    return store.games.add_game(
        Game(LOA, generate_capture_free_history(ply_count, seed), (game_player, game_player), seed=seed)
    ).id
