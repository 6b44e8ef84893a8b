"""The Easy and Medium engine levels. The daily challenge opponent is Medium, with the date as its random seed.

FROZEN: a change of behaviour here or in kernel/fixed_depth.py would change the computer's moves in past daily
challenges.

Each legal move is scored by a fixed-depth minimax search. Pseudorandom noise, derived from the seed and the move
history, is added to each score, and the move with the highest total is played. The result does not depend on timing,
floating-point arithmetic or move order.
"""

from datetime import date
from hashlib import sha256

from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.kernel.fixed_depth import Minimax, SimpleLoaEvaluation, SimpleReversiEvaluation
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.rules import BLACK, WHITE, Game, History, LoaError, Move, Position, Termination, daily
from loa_tui.rules.errors import MoveError
from loa_tui.rules.variants import LOA

EVALUATIONS = {"loa": SimpleLoaEvaluation, "reversi": SimpleReversiEvaluation}
"""The simple evaluation of each family, which Easy and Medium use."""
# (search depth, maximum noise) by family and level.
_LEVEL_SETTINGS = {
    ("loa", "easy"): (1, 120),
    ("loa", "medium"): (3, 25),
    ("reversi", "easy"): (1, 200),
    ("reversi", "medium"): (3, 50),
}
_MIN_SCORE = -1_500_000


def choose_move(history: History, level: str, seed: int, search_limits: SearchLimits) -> Move:
    """Return the move that `level` ("easy" or "medium") plays after `history`, determined by `seed`.

    `search_limits` only lets the caller cancel the search, in which case the returned move is arbitrary.
    """
    position = history.position
    adapter = get_adapter(position)
    depth, max_noise = _LEVEL_SETTINGS[position.FAMILY, level]
    hash_prefix = " ".join([str(seed), *map(str, history.moves)])

    def compute_noise(move: Move) -> tuple[int, bytes]:
        digest = sha256(f"{hash_prefix} {move}".encode()).digest()
        return int.from_bytes(digest[:4], "big") % (max_noise + 1), digest

    minimax = Minimax(adapter.build_board(position), EVALUATIONS[position.FAMILY](), search_limits)
    # Moves with more noise come first, so they win ties.
    moves = sorted(((compute_noise(move), move) for move in position.legal_moves()), reverse=True)
    best_move, best_total = moves[0][1], _MIN_SCORE
    for (noise, _), move in moves:
        outcome = history.play(move).outcome
        is_repetition = outcome is not None and outcome.termination is Termination.REPETITION
        total = noise + (
            0 if is_repetition else minimax.search_move(adapter.encode_move(move), depth, best_total - noise)
        )
        if total > best_total:
            best_move, best_total = move, total
    return best_move


_reply_cache: dict[tuple[date, Position, tuple[Move, ...]], Move] = {}


def compute_daily_engine_reply(history: History, day: date, search_limits: SearchLimits | None = None) -> Move:
    """Return the computer's move after `history` in the daily challenge game of `day`.

    Moves are cached, because saving a daily challenge game recomputes them for validation, which is slow without the
    compiled kernel.
    """
    search_limits, key = search_limits or SearchLimits(), (day, history.start, history.moves)
    if not (move := _reply_cache.get(key)):
        move = choose_move(history, daily.LEVEL, daily.compute_seed(day), search_limits)
        if len(_reply_cache) > 1000:
            _reply_cache.clear()
        if not search_limits.should_stop:
            _reply_cache[key] = move
    return move


def check_daily_game_valid(game: Game, start_ply: int = 0) -> None:
    """Raise `LoaError` unless `game` is a valid daily challenge game.

    The game must be Lines of Action from the standard start position, with the human as Black. Every computer move at
    or after the index `start_ply` must equal the result of `compute_daily_engine_reply`.
    """
    history, declared_outcome = game.history, game.declared_outcome
    if (
        not game.daily
        or game.variant is not LOA
        or history.start != LOA.create_position()
        or game.human_side is not BLACK
    ):
        raise LoaError(f"the Daily is {LOA.title} as Black, from the usual start and on the default rules")
    if declared_outcome and declared_outcome.winner is not WHITE:
        raise LoaError("the Daily's computer never resigns or agrees to a draw")
    for ply in range(start_ply | 1, len(history.moves), 2):
        played_move, reply = history.moves[ply], compute_daily_engine_reply(history.get_prefix(ply), game.daily)
        if played_move == reply:
            continue
        if daily.is_day_open_for_ranking(game.daily):
            # This daily challenge can still be played for a rank, so the error reveals neither the reply nor its ply.
            raise LoaError(f"on {game.daily} the computer plays differently")
        raise MoveError(
            f"move {history.get_move_number(ply)}: on {game.daily} the computer plays {reply}, not {played_move}"
        )
