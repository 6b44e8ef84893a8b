"""The pages for finding an opponent: creating an invitation, accepting one, and the lobby."""

from collections.abc import Callable, Mapping
from typing import override

from loa_tui import command_output, lessons
from loa_tui.presenters import lobby, profile
from loa_tui.presenters.browser_session import BrowserSession
from loa_tui.presenters.lobby import ChallengeView, InvitationState, InvitationView, ListPage, LiveGameRow
from loa_tui.rules import LoaError
from loa_tui.session.user_session import UserSession
from loa_tui.text import pluralize, quote_input
from loa_tui.web import components
from loa_tui.web.components import Component
from loa_tui.web.page import Page, Params
from loa_tui.web.pages.account import build_name_form
from loa_tui.web.pages.tournament import build_tournament_links
lazy from loa_tui.presenters.tournament import list_ended_tournament_summaries, list_open_tournament_summaries

_NAME_FORM = "name"


def build_live_game_link(game: LiveGameRow) -> Component:
    return components.build_link(game.label, f"/game/{game.id}", game.config_text)


def build_invitation_link(invitation: InvitationView) -> Component:
    note = invitation.abort_text or invitation.config_text
    return components.build_link(invitation.label, f"/join/{invitation.code}", note)


def _parse_integer_param(params: Params, name: str) -> int:
    """Return the non-negative integer `params[name]`, or 0 if it is missing. Raise `LoaError` if it is invalid."""
    if not ((text := params.get(name, "0")).isdecimal() and len(text) < 16):
        raise LoaError(f"{quote_input(text)} is not a number")
    return int(text)


def _register_player(browser: BrowserSession, params: Params) -> UserSession:
    return browser.register_with_name(params.get("name", ""))


class FriendPage(Page):
    path, title = "/friend", "Play a friend"
    allows_auto_navigation = True

    @override
    def get_handlers(self) -> Mapping[str, Callable[[Params], object]]:
        return {"invite": self._create_invitation, "challenge": self._create_challenge}

    def _create_invitation(self, params: Params) -> None:
        options = lobby.parse_challenge_form(params)
        self.next_path = f"/join/{lobby.create_invitation(_register_player(self.browser, params), options).code}"

    def _create_challenge(self, params: Params) -> None:
        options = lobby.parse_challenge_form(params)
        lobby.create_challenge(_register_player(self.browser, params), options)
        self.next_path = "/lobby"

    @override
    def build_components(self) -> list[Component]:
        prompt = profile.find_name_prompt(self.browser)
        form = components.build_form(
            *(
                components.build_select_field(field.name, field.label, field.options, field.value)
                for field in lobby.build_challenge_form(self.user, {})
            ),
            *([components.build_text_input("name", prompt.label)] if prompt else []),
            components.build_button("Make a link", "invite", is_primary=True),
            components.build_button("Offer it in the lobby", "challenge"),
        )
        return [components.build_paragraph(lobby.INVITATION_DESCRIPTION), form]


class InvitationPage(Page):
    """The page of the game invitation `code`. Opening it does not accept the invitation; its Accept button does."""

    title = "Invitation"
    stays_in_history = False  # Going back to it would redirect to its game again.
    allows_auto_navigation = True

    def __init__(self, browser: BrowserSession, code: str) -> None:
        super().__init__(browser)
        self.path, self._code = f"/join/{code}", code
        self.refresh_state()

    @override
    def refresh_state(self) -> bool:
        self._invitation = lobby.get_invitation_view(self.user, self._code)
        if self._invitation.game_id:
            self.next_path = f"/game/{self._invitation.game_id}"
        return True

    @override
    def get_handlers(self) -> Mapping[str, Callable[[Params], object]]:
        return {"accept": self._accept_invitation, "cancel": self._cancel_invitation}

    def _accept_invitation(self, params: Params) -> None:
        self.refresh_state()
        if self._invitation.accept_label:
            _register_player(self.browser, params)
        lobby.accept_invitation(self.user, self._code)
        self.refresh_state()

    def _cancel_invitation(self, params: Params) -> None:
        lobby.cancel_invitation(self.user, self._code)
        self.next_path = "/"

    @override
    def build_components(self) -> list[Component]:
        view = self._invitation
        texts = filter(None, (view.abort_text, view.description, view.status_text))
        items = [components.build_heading(view.label), *map(components.build_paragraph, texts)]
        if view.state is InvitationState.SHAREABLE:
            items.append(components.build_copy_box("link", view.url, is_shareable=True))
            items.append(components.build_image(command_output.build_qr_data_uri(view.url), "The link as a QR code"))
            items.append(components.build_paragraph("You can leave this page meanwhile.", is_muted=True))
        if view.cancel_label:
            items.append(components.build_button(view.cancel_label, "cancel"))
        if not view.accept_label:
            return items
        rules = [
            components.build_paragraph(text, lead)
            for lead, text in lessons.list_rules_introduction_paragraphs(view.variant)
        ]
        return [
            components.build_image("/static/banner.webp", ""),
            *items,
            build_name_form(self.browser, components.build_button(view.accept_label, "accept", is_primary=True)),
            *components.build_section("How to play", rules),
        ]


class LobbyPage(Page):
    """The lobby page. If `query["offers"]` or `query["games"]` is a page index above 0, only that page of the challenge
    list or the game list is shown.
    """

    title = "Lobby"
    allows_auto_navigation = depends_on_lobby = True

    def __init__(self, browser: BrowserSession, query: Params) -> None:
        super().__init__(browser)
        self._offer_page, self._game_page = (_parse_integer_param(query, name) for name in ("offers", "games"))
        list_name = "offers" if self._offer_page else "games"
        self.path = _build_lobby_path(list_name, self._offer_page or self._game_page)

    @override
    def get_handlers(self) -> Mapping[str, Callable[[Params], object]]:
        return {
            "accept": self._accept_challenge,
            "cancel": lambda params: lobby.cancel_challenge(self.user, _parse_integer_param(params, "value")),
            "rename": lambda params: _register_player(self.browser, params),
        }

    def _accept_challenge(self, params: Params) -> None:
        lobby.check_challenge_open(self.user, challenge_id := _parse_integer_param(params, "value"))
        self.next_path = f"/game/{lobby.accept_challenge(_register_player(self.browser, params), challenge_id).game_id}"

    @override
    def build_components(self) -> list[Component]:
        if self._offer_page or self._game_page:
            return self._build_challenge_section() if self._offer_page else self._build_live_games_section()
        player_count = len(lobby.list_online_player_names(self.user))
        return [
            components.build_paragraph(f"{pluralize(player_count, 'player')} here.", is_muted=True),
            components.build_link("Offer a game", FriendPage.path, is_primary=True),
            *components.build_section("Tournaments", build_tournament_links(list_open_tournament_summaries(self.user))),
            *self._build_challenge_section(),
            *self._build_live_games_section(),
            *components.build_section(
                "Finished tournaments", build_tournament_links(list_ended_tournament_summaries(self.user))
            ),
        ]

    def _build_live_games_section(self) -> list[Component]:
        page = lobby.build_live_game_list_page(self.user, self._game_page)
        return components.build_section(
            "Games", [*map(build_live_game_link, page.rows), *_build_pagination_links(page, "games")]
        )

    def _build_challenge_section(self) -> list[Component]:
        page = lobby.build_challenge_list_page(self.user, self._offer_page)
        items = [*map(_build_challenge_buttons, page.rows), *_build_pagination_links(page, "offers")]
        if any(row.accept_label for row in page.rows) and (prompt := profile.find_name_prompt(self.browser)):
            # The buttons are outside the form, so that typed text outlasts a change to the offers.
            fields = components.build_text_input("name", prompt.label), components.build_button("Set name", "rename")
            items.insert(0, components.build_form(*fields) | {"name": _NAME_FORM})
        placeholder = components.build_paragraph("There are none just now.", is_muted=True)
        return components.build_section("Offers", items or [placeholder])


def _build_lobby_path(list_name: str, page_index: int) -> str:
    return f"/lobby?{list_name}={page_index}" if page_index else "/lobby"


def _build_pagination_links[Row](page: ListPage[Row], list_name: str) -> list[Component]:
    return [components.build_link(label, _build_lobby_path(list_name, index)) for label, index in page.links]


def _build_challenge_buttons(view: ChallengeView) -> Component:
    if not view.accept_label:
        return components.build_button(view.cancel_label or "", "cancel", view.id, view.description)
    button = components.build_button(view.accept_label, "accept", view.id, view.description) | {"form": _NAME_FORM}
    if not view.cancel_label:
        return button
    return components.build_button_row(button, components.build_button(view.cancel_label, "cancel", view.id))
