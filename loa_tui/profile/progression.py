"""Level progression: the rating change from a game, and the suggested next opponent."""

from contextlib import suppress
from dataclasses import replace

from loa_tui.game.session import GameSession
from loa_tui.game.setup import GameSetup
from loa_tui.rules import levels
from loa_tui.storage import StoreError
from loa_tui.storage.models import RatingChange


def find_rating_change(session: GameSession) -> RatingChange | None:
    """Return the user's rating change from `session`, or None if the game is unfinished, unrated or unsaved."""
    if session.game.outcome and session.stored_game.is_rated and not session.has_pending_write:
        with suppress(StoreError):
            store = session.user.store
            return (store.standings if session.stored_game.is_live else store.ratings).find_rating_change(
                session.stored_game, session.user.player.id
            )
    return None


def suggest_next_game(session: GameSession) -> GameSetup | None:
    """Return a `GameSetup` for the user's next game. Return None unless `session` is a finished game against the
    engine.

    After a rated game or a daily challenge, the engine level is chosen from the user's rating. After an unrated win,
    the level is raised by one if the game was unassisted or the coach was enabled. Games with the coach qualify because
    the program recommends the coach to new players. Otherwise the level is unchanged.
    """
    game = session.game
    if not (game.outcome and game.level and session.own_sides):
        return None
    if game.daily or find_rating_change(session):
        level = session.user.resolve_opponent_level(game.variant)
    elif game.outcome.winner is game.human_side and (game.coached or not game.assisted):
        level = levels.find_next_stronger_level(game.variant, game.level)
    else:
        level = game.level
    return replace(GameSetup.from_game(game), level=level)


def format_rating_change(session: GameSession) -> str:
    """Describe the user's rating change from `session`, or why the game is unrated. Return "" if neither applies."""
    if session.stored_game.is_live:
        return _format_club_rating_change(session)
    if not (session.game.outcome and session.game.level):
        return ""
    if change := find_rating_change(session):
        before, after = round(change.before), round(change.after)
        if change.is_first_game:
            level = session.game.level
            level_rating = levels.get_level_ratings(session.game.variant)[level]
            return f"First rating: {after}. {levels.format_level_title(level)} has {level_rating}."
        return f"Your rating: {after} ({after - before:+})."
    if session.user.player.is_guest:
        return "Unrated: a guest has no rating."
    reason = session.stored_game.unrated_reason
    return f"Unrated: {reason}." if reason else ""


def _format_club_rating_change(session: GameSession) -> str:
    if not (change := find_rating_change(session)):
        return "Unrated: a casual game." if session.game.outcome and session.game.casual and session.own_sides else ""
    return f"Your club rating: {change.after:.0f} ({round(change.after) - round(change.before):+})."


def format_suggested_level_name(setup: GameSetup, session: GameSession) -> str:
    """Return the name of the engine level in `setup`, followed by " again" if the game of `session` used the same
    level.
    """
    suffix = " again" if setup.level == session.game.level else ""
    return f"{levels.format_level_name(setup.level or '')}{suffix}"
