"""The screen on which the user configures and starts a new game."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, override

from loa_tui.game.setup import GameSetup
from loa_tui.presenters import navigation, profile
from loa_tui.presenters.lobby import TIME_CONTROLS
from loa_tui.rules import VARIANTS, Game, Position, Side, Variant, levels
from loa_tui.rules.game import NAMED_LEVELS
from loa_tui.rules.levels import AUTO, NUMBERED_LEVELS
from loa_tui.rules.time_control import TimeControl
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.widgets.menu import Form, Row, build_choice_row


def _list_engine_level_choices(current_level: str | None) -> list[str]:
    """Return the selectable engine levels: auto, easy to expert, and `current_level` if it is a numbered level."""
    return [AUTO, *([current_level] if current_level in NUMBERED_LEVELS else []), *NAMED_LEVELS]


_OPENING_DESCRIPTION = "A random opening is a few moves that the computer finds about even."
_COACH_DESCRIPTION = "It marks what is under attack, and asks before a blunder. The game is unrated."
# Used to estimate a game's duration.
_TYPICAL_MOVES_PER_SIDE = 25


def build_variant_field(variant: Variant, on_change: Callable[[Variant], object]) -> Row:
    """Return a selector for the game variant, initially set to `variant`. `on_change` is called with each selection."""
    return build_choice_row(
        "Game", {option: option.title for option in VARIANTS.values()}, variant, on_change, variant.goal
    )


class NewGameScreen(BaseScreen):
    """A screen for configuring a new game, with initial values from `setup`.

    If `source_game` is given, the new game starts from the last position of `source_game`.
    """

    def __init__(self, setup: GameSetup, source_game: Game | None = None) -> None:
        super().__init__()
        self.body = self.menu = Form(self._build_form_fields, self._get_start_position, "start", self._start_game)
        self._setup, self._source_game = setup, source_game

    @override
    def update_view(self) -> None:
        self.show_title("Play on from here" if self._source_game else "New game")
        self.menu.reload_rows()

    def _build_form_fields(self) -> list[Row]:
        setup = self._setup
        rows = (
            [] if self._source_game else [build_variant_field(setup.variant, self._build_setup_field_setter("variant"))]
        )
        rows.append(self._build_opponent_field())
        if setup.level:
            side_labels = {side: side.display_name for side in Side}
            rows.append(self._build_engine_level_field(setup.level))
            rows.append(
                build_choice_row(
                    "You play", side_labels, setup.side, self._build_setup_field_setter("side"), "Black moves first."
                )
            )
            rows.append(
                build_choice_row(
                    "Coach",
                    {False: "Off", True: "On"},
                    setup.coach,
                    self._build_setup_field_setter("coach"),
                    _COACH_DESCRIPTION,
                )
            )
        rows.append(self._build_time_control_field())
        if not self._source_game:
            opening_labels = {False: "The usual start", True: "Random"}
            rows.append(
                build_choice_row(
                    "Opening",
                    opening_labels,
                    setup.random_opening,
                    self._build_setup_field_setter("random_opening"),
                    _OPENING_DESCRIPTION,
                )
            )
        if setup.has_mover_wins_rule and not self._source_game:
            rule_labels, description = (
                {False: "A draw", True: "The mover wins"},
                "What happens when one move joins both sides.",
            )
            rows.append(
                build_choice_row(
                    "If both join",
                    rule_labels,
                    setup.mover_wins,
                    self._build_setup_field_setter("mover_wins"),
                    description,
                )
            )
        return rows

    def _build_opponent_field(self) -> Row:
        variant, level = self._setup.variant, self._setup.level
        names: dict[str | None, str] = {
            name: levels.format_level_title(name) for name in _list_engine_level_choices(level)
        }
        description = (
            profile.describe_engine_level(variant, level) if level else "Two people take turns at this keyboard."
        )
        return build_choice_row(
            "Opponent", names | {None: "Two players"}, level, self._build_setup_field_setter("level"), description
        )

    def _build_engine_level_field(self, requested_level: str) -> Row:
        user, variant = self.user, self._setup.variant
        level = user.resolve_opponent_level(variant, requested_level)

        def step_engine_level(step: int) -> None:
            self._build_setup_field_setter("level")(
                profile.compute_adjacent_engine_level(user, variant, requested_level, step)
            )

        return Row(
            "Level",
            f"{level.title()}, rated {levels.get_level_ratings(variant)[level]}",
            on_step=step_engine_level,
            description=profile.describe_engine_opponent(user, variant, level),
        )

    def _build_time_control_field(self) -> Row:
        time_control, description = self._setup.clock, "With no clock, take as long as you like."
        if time_control:
            human_count = 1 if self._setup.level else 2
            minutes = math.ceil(
                human_count * (time_control.minutes + _TYPICAL_MOVES_PER_SIDE * time_control.increment / 60)
            )
            description = (
                f"{time_control.minutes:g} min each, and {time_control.increment} s a move. "
                f"A game takes about {minutes} min at most."
            )
        names: dict[TimeControl | None, str] = {
            option: str(option) for option in sorted({*TIME_CONTROLS, time_control or TIME_CONTROLS[0]})
        }
        return build_choice_row(
            "Clock", {None: "None", **names}, time_control, self._build_setup_field_setter("clock"), description
        )

    def _build_setup_field_setter(self, field_name: str) -> Callable[[Any], None]:
        def set_field(value: Any) -> None:
            self._setup = replace(self._setup, **{field_name: value})

        return set_field

    def _get_start_position(self) -> Position:
        return self._source_game.history.position if self._source_game else self._setup.start_position

    def _start_game(self) -> None:
        setup, user = self._setup, self.user
        if self._source_game:
            self.app_base.open_game(navigation.start_game_from_existing_moves(user, self._source_game, setup))
        else:
            self.app_base.open_game(navigation.start_game(user, setup))
