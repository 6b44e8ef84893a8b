"""Creation of games: against the engine, hotseat, and live between two users of a server."""

from dataclasses import replace

from loa_tui.game import daily_attempts
from loa_tui.game.session import GameSession
from loa_tui.game.setup import GameSetup, build_game_players, generate_seed
from loa_tui.rules import BLACK, VARIANTS, Game, History, LoaError, Position, Side, daily
from loa_tui.rules.game import GameConfig
from loa_tui.rules.time_control import TimeControl
from loa_tui.rules.tournament import TournamentRef
from loa_tui.session.user_session import UserSession
from loa_tui.storage import Player, Store, StoredGame
from loa_tui.storage.lobby import GUEST_CORRESPONDENCE_MESSAGE
lazy from loa_tui.engine.random_openings import generate_random_opening


def start_game(
    user: UserSession, setup: GameSetup, position: Position | None = None, is_draft: bool = False
) -> GameSession:
    """Start a game with `setup`, from `position` or else the standard start position, and return its session.

    With `is_draft`, the game is not stored until the user moves.
    Raise `LoaError` if `setup` has a random opening and `position` is not the standard start position.
    """
    game = Game(setup.variant, History.from_moves(position or setup.start_position))
    if setup.random_opening:
        if not game.has_standard_start:
            raise LoaError("a random opening begins from the usual start, so it can't go with a position")
        history = generate_random_opening(game.history.start, generate_seed())
        return _create_game_session_from_setup(
            user, replace(game, history=history, given_ply_count=len(history.moves)), setup, is_draft
        )
    return start_game_from_moves(user, game, setup.level, setup.side, setup.clock, setup.coach, is_draft)


def start_game_from_moves(
    user: UserSession,
    game: Game,
    level: str | None,
    side: Side,
    clock: TimeControl | None = None,
    coach: bool = False,
    is_draft: bool = False,
) -> GameSession:
    """Start a game that begins with the moves of `game`, with `user` on `side`, and return its session.

    `level` is the engine level, or None for two players at one keyboard. `clock` is the time control, and `coach`
    enables warnings about mistakes. With `is_draft`, the game is not stored until the user moves.

    If `game` has moves, the new game is marked as assisted and reuses the seed of `game`, so that statistics count the
    original and the continuation as one game. Raise `LoaError` if the position is terminal, or if the fair-play rules
    forbid playing the engine from that position.
    """
    if outcome := game.history.outcome:
        raise LoaError(f"that position is already over: {outcome.headline}")
    if level and (game.history.moves or not game.has_standard_start):
        user.fair_play.check_analysis_allowed(game.history)
    has_initial_moves = bool(game.history.moves)
    new_game = Game(
        game.variant,
        game.history.with_forced_passes(),
        seed=game.seed if has_initial_moves else 0,
        assisted=has_initial_moves,
    )
    return _create_game_session_from_setup(
        user, new_game, GameSetup(game.variant, level, side, clock=clock, coach=coach), is_draft
    )


def _create_game_session_from_setup(
    user: UserSession, game: Game, setup: GameSetup, is_draft: bool = False
) -> GameSession:
    level = user.resolve_opponent_level(game.variant, setup.level) if setup.level else None
    new_game = replace(
        game,
        players=build_game_players(user.player, level, setup.side),
        seed=game.seed or generate_seed(),
        played_on=str(daily.get_today()),
        time_control=setup.clock,
        time_left=(setup.clock.seconds, setup.clock.seconds) if setup.clock else None,
        casual=user.player.is_guest,
        coached=setup.coach,
    )
    return GameSession(user, StoredGame(new_game), is_draft)


def start_seeded_game(user: UserSession, setup: GameSetup, seed: int) -> GameSession:
    """Start a game with `setup` from the standard start position, and return its session.

    `seed` determines the engine's random choices.
    """
    return _create_game_session_from_setup(
        user, Game(setup.variant, History.from_moves(setup.start_position), seed=seed), setup
    )


def save_game_copy_for_user(user: UserSession, game: Game) -> GameSession:
    """Save a copy of `game`, which was created under another account, with `user` as its human player.

    Return the session of the copy. The human player must not have moved in `game` yet.
    """
    adopted_game = replace(
        game, players=build_game_players(user.player, game.level, game.human_side or BLACK), casual=user.player.is_guest
    )
    return GameSession(user, StoredGame(adopted_game))


def start_rematch(user: UserSession, game: Game) -> GameSession:
    """Start a game for `user` with the same configuration as `game`, and return its session.

    The new game is not stored until the user moves. `game` must not be a game between two users of a server.
    """
    if game.daily:
        return daily_attempts.open_daily_attempt(user, game.daily)
    return start_game(user, GameSetup.from_game(game), game.history.start, is_draft=True)


def create_live_game(
    store: Store, black: Player, white: Player, config: GameConfig, tournament_ref: TournamentRef | None = None
) -> StoredGame:
    """Insert and return a server game between the players `black` and `white`, with the options in `config`.

    A game with a guest is always unrated. The caller must publish a change notification after the commit. Raise
    `LoaError` if `black` and `white` are the same player, or if a guest would play a correspondence game.
    """
    has_guest = black.is_guest or white.is_guest
    if black.id == white.id:
        raise LoaError("you can't play yourself")
    if has_guest and config.time_control and config.time_control.days:
        raise LoaError(GUEST_CORRESPONDENCE_MESSAGE)
    game = config._replace(casual=config.casual or has_guest).create_game(black.game_player, white.game_player)
    return store.games.add_game(game, tournament_ref=tournament_ref)


def create_game_from_challenge(store: Store, challenge_id: int, player: Player) -> StoredGame:
    """Accept the challenge `challenge_id` as `player`, and create its game in the same transaction."""
    with store.database.begin_transaction():
        challenge, black, white = store.lobby.consume_challenge(challenge_id, player)
        config = GameConfig(VARIANTS[challenge.variant_key], challenge.clock, challenge.casual)
        stored_game = create_live_game(store, black, white, config)
        if challenge.previous_game_id:
            store.lobby.record_rematch_response(challenge.previous_game_id, next_game_id=stored_game.id)
        return stored_game
