"""The page that configures a game against the engine or between two players on one device, and the `/new` URLs that
start one.
"""

import hashlib
import secrets
from collections.abc import Callable, Mapping
from typing import override
from urllib.parse import parse_qsl, urlencode

from loa_tui.game.setup import GameSetup
from loa_tui.presenters.browser_session import BrowserGameController, BrowserSession
from loa_tui.rules import VARIANTS, Side, levels
from loa_tui.session.user_session import UserSession
from loa_tui.web import components
from loa_tui.web.components import Component
from loa_tui.web.page import Page, Params, parse_choice

VARIANT_OPTIONS = {key: variant.title for key, variant in VARIANTS.items()}
SIDES_BY_NAME = {side.display_name.lower(): side for side in Side}
_TWO_PLAYER_LEVEL = "none"
_LEVEL_OPTIONS = {
    level: levels.format_level_title(level) for level in ("easy", "medium", "hard", *levels.NUMBERED_LEVELS)
}
_OPPONENT_OPTIONS = {
    levels.AUTO: "The level that suits you",
    _TWO_PLAYER_LEVEL: "A friend at this screen",
    **_LEVEL_OPTIONS,
}
_SEED_BYTES = 7
_NEW_GAME_PREFIX = "/new?"
_COACH_SETTINGS = {"off": False, "on": True}


def _parse_game_setup(params: Params) -> GameSetup:
    level = parse_choice(
        params, "level", {level: None if level == _TWO_PLAYER_LEVEL else level for level in _OPPONENT_OPTIONS}
    )
    return GameSetup(
        parse_choice(params, "game", VARIANTS),
        level,
        parse_choice(params, "side", SIDES_BY_NAME),
        coach=parse_choice({"coach": "off", **params}, "coach", _COACH_SETTINGS),
    )


def _format_new_game_path(query: Params, is_coached: bool) -> str:
    return _NEW_GAME_PREFIX + urlencode(_remove_coach_param(query) | ({"coach": "on"} if is_coached else {}))


def _remove_coach_param(query: Params) -> dict[str, str]:
    return {name: value for name, value in query.items() if name != "coach"}


def find_path_with_coach_setting(path: str, is_coached: bool) -> str | None:
    """Return the `/new` URL `path` with its coach setting replaced by `is_coached`, or None for any other URL."""
    if not path.startswith(_NEW_GAME_PREFIX):
        return None
    return _format_new_game_path(dict(parse_qsl(path.removeprefix(_NEW_GAME_PREFIX))), is_coached)


def build_new_game_path(user: UserSession, setup: GameSetup) -> str:
    """Return a `/new` URL path that starts a game with the settings `setup`.

    The path includes a random nonce, so each call identifies a different game. If `setup` selects the engine level
    automatically, the path contains the level that matches the rating of `user`.
    """
    level = user.resolve_opponent_level(setup.variant, setup.level) if setup.level else _TWO_PLAYER_LEVEL
    query = {
        "game": setup.variant.key,
        "level": level,
        "side": setup.side.display_name.lower(),
        "n": secrets.token_hex(4),
    }
    return _format_new_game_path(query, setup.coach)


def find_new_game_path(user: UserSession, setup: GameSetup) -> str | None:
    """Return a `/new` URL path that starts a game with `setup`, or None if `setup` has an option that a URL can't
    express.
    """
    is_expressible = setup == GameSetup(setup.variant, setup.level, setup.side, coach=setup.coach)
    return build_new_game_path(user, setup) if is_expressible and setup.level in (None, *_LEVEL_OPTIONS) else None


def open_new_game(browser: BrowserSession, query: Params) -> BrowserGameController:
    """Return the game controller for a `/new` URL with the query parameters `query`.

    A hash of `query` and `browser.fingerprint` is used as the game's random seed. If a recently saved game has that
    seed, that game is resumed, so reloading the URL does not create a duplicate. Otherwise a new, unsaved game is
    started. The coach setting is not hashed, so changing it keeps the game.
    """
    digest = hashlib.sha256(repr((browser.fingerprint, sorted(_remove_coach_param(query).items()))).encode()).digest()
    seed = int.from_bytes(digest[:_SEED_BYTES])
    return BrowserGameController.from_seed(browser, _parse_game_setup(query), seed)


class SetupPage(Page):
    path, title = "/setup", "Set up a game"

    @override
    def get_handlers(self) -> Mapping[str, Callable[[Params], object]]:
        return {"start": self._start_game}

    def _start_game(self, params: Params) -> None:
        self.next_path = build_new_game_path(self.user, _parse_game_setup(params))

    @override
    def build_components(self) -> list[Component]:
        form = components.build_form(
            components.build_select_field("game", "Game", VARIANT_OPTIONS),
            components.build_select_field("level", "Opponent", _OPPONENT_OPTIONS),
            components.build_select_field(
                "side", "You play", {name: side.display_name for name, side in SIDES_BY_NAME.items()}
            ),
            components.build_select_field("coach", "Coach", {"off": "Off", "on": "On, in an unrated game"}),
            components.build_button("Start", "start", is_primary=True),
        )
        goals = [
            components.build_paragraph(variant.goal, f"{variant.title}.", is_muted=True)
            for variant in VARIANTS.values()
        ]
        return [form, *goals, components.build_link("Rules and keys", "/rules")]
