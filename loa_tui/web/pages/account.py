"""The account page (name, games and devices), and the link code page of a private server."""

from collections.abc import Callable, Mapping
from typing import override

from loa_tui.presenters import experience, profile, saved_games
from loa_tui.presenters.browser_session import BrowserSession
from loa_tui.presenters.saved_games import GameEntry, GameList
from loa_tui.web import components
from loa_tui.web.components import Component
from loa_tui.web.page import Page, Params, parse_choice

_GAME_PAGE_SIZE = 20


class RelinkedError(Exception):
    """Raised when a link code has assigned the browser to another player, so that the tab must reconnect."""


def build_name_form(browser: BrowserSession, button: Component) -> Component:
    """Return a form that contains a text input for the player's name, followed by `button`.

    If the player of the session `browser` already has a name, return only `button`.
    """
    if not (prompt := profile.find_name_prompt(browser)):
        return button
    return components.build_form(
        components.build_text_input("name", prompt.label),
        components.build_paragraph(prompt.note, is_muted=True),
        button,
    )


def parse_experience(params: Params, name: str) -> str:
    """Return `params[name]`. Raise `LoaError` if that is not a value of the `experience` setting."""
    return parse_choice(
        {"experience": params.get(name, "")}, "experience", {value: value for value in experience.LABELS}
    )


def build_game_row(entry: GameEntry, link: Component) -> Component:
    """Return a row component that contains `link` and a delete button for the saved game `entry`.

    Pressing the button asks for confirmation. If the game can't be deleted, pressing the button shows the reason
    instead.
    """
    command, prompt = ("check-delete", "") if entry.deletion_denial_reason else ("delete", entry.delete_prompt)
    button = components.build_button(f"Delete game {entry.id}", command, entry.id, confirmation=prompt)
    return components.build_button_row(link, button | {"icon": "×"})


def build_game_list_handlers(browser: BrowserSession, games: GameList) -> Mapping[str, Callable[[Params], object]]:
    """Return the request handlers for the saved game list `games`, by command name.

    "delete" deletes a game, "check-delete" reports why a game can't be deleted, and "more" lists older games.
    """
    return {
        "delete": lambda params: saved_games.delete_game(
            browser.user, saved_games.parse_game_id(params.get("value", ""))
        ),
        "check-delete": lambda params: saved_games.check_game_deletable(
            browser.user, saved_games.parse_game_id(params.get("value", ""))
        ),
        "more": lambda params: games.load_more_games(),
    }


class LinkCodePage(Page):
    """The page with the form for entering a device link code. A private server shows only this page to an unauthorized
    browser.
    """

    title = "A private club"

    def __init__(self, browser: BrowserSession, path: str) -> None:
        super().__init__(browser)
        self.path = path
        self._warning: str | None = None
        """Why the valid `_code` needs confirmation, if it does."""
        self._code = ""

    @override
    def get_handlers(self) -> Mapping[str, Callable[[Params], object]]:
        return {
            "link": lambda params: self._link_device(params.get("code", ""), is_confirmed=False),
            # The button carries the code, since the tab may have reconnected while the player read the warning.
            "force-link": lambda params: self._link_device(params.get("value", ""), is_confirmed=True),
        }

    def _link_device(self, code: str, is_confirmed: bool) -> None:
        self._code, self._warning = code, None
        self._warning = profile.link_browser(self.browser, code, is_confirmed)
        if not self._warning:
            raise RelinkedError

    def _build_link_code_form(self) -> Component:
        if warning := self._warning:
            confirm_button = components.build_button(
                "Link it anyway", "force-link", self._code, confirmation="Give up those games?"
            )
            return components.build_form(components.build_paragraph(warning), confirm_button)
        return components.build_form(
            components.build_text_input("code", "I have a code", is_numeric=True),
            components.build_button("Link this browser", "link"),
        )

    @override
    def build_components(self) -> list[Component]:
        instructions = (
            "Ask the host for a code. If you are a member already, get one from Your keys, on your other device."
        )
        return [components.build_paragraph(instructions), self._build_link_code_form()]


class AccountPage(LinkCodePage):
    title = "You"

    def __init__(self, browser: BrowserSession) -> None:
        super().__init__(browser, "/you")
        self._games = GameList(_GAME_PAGE_SIZE)
        self._issued_code: profile.LinkCode | None = None

    @override
    def get_handlers(self) -> Mapping[str, Callable[[Params], object]]:
        return {
            **super().get_handlers(),
            **build_game_list_handlers(self.browser, self._games),
            "rename": lambda params: self.browser.set_name(params.get("name", "")),
            "experience": self._set_experience,
            "unlink": lambda params: profile.remove_device(self.user, params.get("value", "")),
            "code": self._issue_link_code,
        }

    def _set_experience(self, params: Params) -> None:
        answer = parse_experience(params, "experience")
        self.browser.get_or_register_user().update_settings(experience=answer)

    def _issue_link_code(self, params: Params) -> None:
        self._issued_code = profile.issue_link_code(self.browser.get_or_register_user())

    @override
    def build_components(self) -> list[Component]:
        name = self.user.player.name if self.browser.is_registered else ""
        return [
            components.build_paragraph(
                f"You are {name}." if name else "You get a made-up name with your first move, or choose one."
            ),
            components.build_form(
                components.build_text_input("name", "Your name", name), components.build_button("Change name", "rename")
            ),
            self._build_experience_form(),
            *components.build_section("Your games", self._build_game_list()),
            *components.build_section("Your devices", self._build_device_list()),
        ]

    def _build_experience_form(self) -> Component:
        return components.build_form(
            components.build_select_field(
                "experience", "Experience", experience.LABELS, self.user.settings.experience or ""
            ),
            components.build_paragraph(experience.DESCRIPTION, is_muted=True),
            components.build_button("Change experience", "experience"),
        )

    def _build_game_list(self) -> list[Component]:
        view = self._games.build_view(self.user)
        rows = [
            build_game_row(entry, components.build_link(entry.title, f"/game/{entry.id}", entry.summary))
            for entry in view.entries
        ]
        return [*rows, components.build_button("Older games", "more")] if view.has_older else rows

    def _build_device_list(self) -> list[Component]:
        section = []
        for device in profile.list_devices(self.user) if self.browser.is_registered else []:
            if prompt := device.removal_prompt:
                note = f"Remove {device.identifier}"
                section.append(
                    components.build_button(device.summary, "unlink", device.fingerprint, note, confirmation=prompt)
                )
            else:
                section.append(components.build_paragraph(device.summary))
        explanation = "A code joins this browser and a terminal, or another browser, as one player."
        section.append(components.build_paragraph(explanation, is_muted=True))
        if code := self._issued_code:
            section += [components.build_paragraph(code.instructions), components.build_copy_box("code", code.code)]
        else:
            section.append(components.build_button("Get a code for another device", "code"))
        return [*section, self._build_link_code_form()]
