"""The question about a new player's experience, whose answer selects their starting rating."""

from contextlib import suppress

from loa_tui.game.persistence import has_user_progress
from loa_tui.rules import levels, placement
from loa_tui.session.user_session import UserSession
from loa_tui.storage import StoredGame, StoreError

QUESTION = "Played before?"
DESCRIPTION = "Chooses your first level in each game that you have no rating in."
LABELS = {"new": "New to it", "casual": "A few games", "club": "Club player", "strong": "Strong player"}
"""The label of each answer, by its value of the `experience` setting."""
# The newest game may be one that plain mode has just created.
_CHECKED_GAME_COUNT = 2


def should_ask_experience(user: UserSession) -> bool:
    """Return whether to show `QUESTION`: `user` has not answered it, and has not moved in a game."""
    if not user.settings.experience:
        with suppress(StoreError):
            games = user.store.games.list_for_player(user.player.id, _CHECKED_GAME_COUNT, 0)
            return all(isinstance(game, StoredGame) and not has_user_progress(game.game) for game in games)
    return False


def format_starting_level(experience: str) -> str:
    """Return the name of the first opponent of a player with `experience`, such as "level 10"."""
    return levels.format_level_name(placement.get_starting_level(experience))


def answer_question(user: UserSession, experience: str) -> None:
    """Store `experience` for `user`, and set their level to `AUTO`, so that the answer selects their next opponent."""
    user.update_settings(experience=experience, auto_level=True)
