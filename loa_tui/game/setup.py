"""Options for a new game."""

import secrets
from dataclasses import dataclass

from loa_tui.rules import BLACK, Game, GamePlayer, Position, Side, Variant, levels
from loa_tui.rules.time_control import TimeControl
from loa_tui.rules.variants import LOA
from loa_tui.storage import Player

_SEED_BITS = 62


@dataclass(frozen=True)
class GameSetup:
    """Options for a new game.

    `level` is the engine's difficulty level, `AUTO` to select the level automatically, or None for a game between two
    people at one keyboard.
    """

    variant: Variant = LOA
    level: str | None = None
    side: Side = BLACK
    mover_wins: bool = False
    clock: TimeControl | None = None
    random_opening: bool = False
    coach: bool = False

    @classmethod
    def from_game(cls, game: Game) -> GameSetup:
        """Return a setup with the options of `game`, omitting a correspondence time control."""
        mover_wins = game.history.start.get_options().get("mover_wins", False)
        return cls(
            game.variant,
            game.level,
            game.human_side or BLACK,
            mover_wins,
            None if game.is_correspondence else game.time_control,
            bool(game.given_ply_count),
            game.coached,
        )

    @property
    def has_mover_wins_rule(self) -> bool:
        """Whether the variant has the `mover_wins` option: if one move connects both sides' pieces, the mover wins."""
        return "mover_wins" in self.variant.create_position().get_options()

    @property
    def start_position(self) -> Position:
        """The standard start position, with the selected rule options."""
        return self.variant.create_position(None, {"mover_wins": self.mover_wins and self.has_mover_wins_rule})


def build_game_players(player: Player, level: str | None, side: Side) -> tuple[GamePlayer, GamePlayer]:
    """Return the Black and White players, with `player` on `side` and the engine at `level` on the other side.

    If `level` is None, `player` plays both sides.
    """
    if not level:
        return GamePlayer(player=player.id), GamePlayer(player=player.id)
    human, engine = player.game_player, GamePlayer(levels.format_level_title(level), level)
    return (human, engine) if side is BLACK else (engine, human)


def generate_seed() -> int:
    """Return a random seed for the engine's move selection in one game."""
    return secrets.randbits(_SEED_BITS)
