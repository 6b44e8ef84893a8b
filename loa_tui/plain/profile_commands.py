"""Plain-mode commands that are independent of the current game: statistics, daily challenge scores and settings."""

from collections.abc import Sequence
from datetime import date
from functools import partial

from loa_tui.plain import practice, study
from loa_tui.plain.console import run_interruptible
from loa_tui.presenters import experience, profile
from loa_tui.presenters.saved_games import GameList
from loa_tui.records.text_format import format_move_lines
from loa_tui.rules import LoaError, Variant, daily, levels
from loa_tui.rules.levels import ALL_LEVELS, AUTO
from loa_tui.session.settings import CHOICES, SERVER_ONLY_SETTINGS
from loa_tui.session.user_session import UserSession
from loa_tui.text import join_words, quote_input


def format_engine_level_ratings(variant: Variant) -> str:
    rating_texts = (
        f"{levels.format_level_name(level)} is rated {rating}"
        for level, rating in levels.get_level_ratings(variant).items()
    )
    return f"In {variant.title}, {join_words(rating_texts)}."


def format_daily_scores(user: UserSession, day: date) -> list[str]:
    """Return the lines of the daily challenge leaderboard for `day`, followed by each engine level's score."""
    leaderboard_lines = profile.format_leaderboard(user, day)
    scores = run_interruptible(partial(profile.list_benchmark_scores, user, day))
    benchmark_text = join_words(f"{levels.format_level_name(level)} scores {score}" for level, score in scores.items())
    return [*leaderboard_lines, f"Computers, which are not ranked: {benchmark_text}."]


def format_best_daily_win(user: UserSession, day: date) -> list[str]:
    win = run_interruptible(profile.create_shortest_win_task(user, day))
    return [win.summary, *format_move_lines(win.game.history)]


# The engine level is handled separately, since it is stored in two settings.
_SETTING_FIELDS = {name.replace("_", "-"): name for name in CHOICES if name not in ("level", "auto_level")}


def _format_setting_value(value: object) -> str:
    if value is None:
        return "not set"
    return ("on" if value else "off") if isinstance(value, bool) else str(value)


def format_experience_question(user: UserSession) -> str:
    """Return the question about the experience of `user`, with the command that answers it, or "" if it is not due."""
    if not experience.should_ask_experience(user):
        return ""
    return f"{experience.QUESTION} Type set experience {join_words(CHOICES['experience'], 'or')}."


def format_settings(user: UserSession) -> list[str]:
    lines = [
        f"name: {user.player.name}.",
        f"level: {user.settings.opponent_level}. It can be auto, 1 to 20, or a name.",
    ]
    for setting_name, field_name in _SETTING_FIELDS.items():
        if field_name in SERVER_ONLY_SETTINGS and not user.backend.is_remote:
            continue
        lines.append(
            f"{setting_name}: {_format_setting_value(getattr(user.settings, field_name))}. "
            f"It can be {join_words(map(_format_setting_value, CHOICES[field_name]), 'or')}."
        )
    return [*lines, "To change one, type set, its name and its value, such as set warn on."]


def change_setting(user: UserSession, setting_name: str, raw_value: str) -> str:
    """Set the user's setting `setting_name` to `raw_value`, and return a confirmation message.

    Raise `LoaError` if `setting_name` is unknown or `raw_value` is invalid.
    """
    value = raw_value.lower()
    if setting_name == "name":
        user.rename_player(raw_value)
        return f"Your name is {user.player.name}."
    if setting_name == "level":
        if value not in (AUTO, *ALL_LEVELS):
            raise LoaError("level can be auto, 1 to 20, easy, medium, hard or expert")
        user.set_opponent_level(value)
    elif setting_name in _SETTING_FIELDS:
        choices = {_format_setting_value(choice): choice for choice in CHOICES[_SETTING_FIELDS[setting_name]]}
        if value not in choices:
            raise LoaError(f"{setting_name} can be {join_words(choices, 'or')}")
        user.update_settings(**{_SETTING_FIELDS[setting_name]: choices[value]})
    else:
        raise LoaError(f"there is no setting called {quote_input(setting_name)}; type settings for the list")
    confirmation = f"{setting_name} is now {value}."
    if setting_name == "experience":
        level_name = experience.format_starting_level(value)
        return f"{confirmation} In a game that you have no rating in, new auto plays {level_name}."
    return confirmation


_MAX_LISTED_GAME_COUNT = 10


def run_read_only_profile_command(user: UserSession, variant: Variant, args: list[str]) -> Sequence[str] | None:
    """Return the output lines of the tokenized command `args`, such as `stats`, `scores` or `settings`.

    `variant` selects the engine ratings that `levels` lists. Return None if this module does not handle the command.
    """
    match args:
        case ["stats" | "record"]:
            return profile.format_statistics(user)
        case ["levels"]:
            return [format_engine_level_ratings(variant)]
        case ["scores" | "best" as command, *date_args] if len(date_args) < 2:
            format_lines = format_daily_scores if command == "scores" else format_best_daily_win
            return format_lines(user, daily.parse_date(date_args[0]) if date_args else daily.get_today())
        case ["games"]:
            return [entry.line for entry in GameList(_MAX_LISTED_GAME_COUNT).build_view(user).entries]
        case ["settings"]:
            return format_settings(user)
        case ["lessons"]:
            return practice.format_lesson_list(user)
        case ["drills"]:
            return practice.format_drill_list(user)
        case ["studies"]:
            return study.format_study_list(user)
    return None
