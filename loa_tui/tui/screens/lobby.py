"""Screens for a server's lobby, the challenge form and invitation links."""

from functools import partial
from typing import override

from textual.content import Content

from loa_tui import command_output
from loa_tui.presenters import lobby, navigation
from loa_tui.presenters.lobby import ChallengeView, InvitationState, InvitationView, LiveGameRow, PlayerRow
from loa_tui.rules import LoaError
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.text import format_sentence
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.keys import Action, KeyBinding
from loa_tui.tui.text import format_muted_text, join_lines, style_text
from loa_tui.tui.widgets.menu import Form, Menu, Row, build_choice_row
from loa_tui.tui.widgets.preview import TextView

# A QR scanner needs this contrast in every theme.
_QR_STYLE = "#ffffff on #000000"


class ChallengeScreen(BaseScreen):
    """Form that creates a challenge to the player `receiver_id`, or an open challenge if `receiver_id` is None.

    If `is_invitation` is true, the form creates an invitation link instead.
    """

    ALLOWS_AUTO_NAVIGATION = True

    def __init__(self, receiver_id: int | None, receiver_name: str, is_invitation: bool = False) -> None:
        super().__init__()
        self.body = self.menu = Form(
            self._build_form_fields,
            lambda: self._parse_challenge_options()[0].variant.create_position(),
            "offer",
            self._create_invitation if is_invitation else self._create_challenge,
        )
        self._receiver_id, self._receiver_name = receiver_id, receiver_name
        self._values: dict[str, str] = {}

    @classmethod
    def build_push_screen_callback(
        cls, screen: BaseScreen, receiver_id: int | None, receiver_name: str, is_invitation: bool = False
    ) -> Action:
        """Return a callback that builds a `ChallengeScreen` from the other arguments and pushes it above `screen`."""
        return lambda: screen.app.push_screen(cls(receiver_id, receiver_name, is_invitation))

    @override
    def update_view(self) -> None:
        self.show_title("Offer a game", f"to {self._receiver_name}")
        self.menu.reload_rows()

    def _build_form_fields(self) -> list[Row]:
        fields = lobby.build_challenge_form(self.user, self._values, self._receiver_id)
        self._values.update((field.name, field.value) for field in fields)
        return [
            build_choice_row(label, options, value, partial(self._values.__setitem__, name), description)
            for name, label, options, value, description in fields
        ]

    def _parse_challenge_options(self) -> lobby.ChallengeOptions:
        return lobby.parse_challenge_form(self._values)

    def _create_challenge(self) -> None:
        lobby.create_challenge(self.user, self._parse_challenge_options(), self._receiver_id)
        self.go_back()
        self.app.notify(f"Offered to {self._receiver_name}.", markup=False, timeout=2)

    def _create_invitation(self) -> None:
        invitation = lobby.create_invitation(self.user, self._parse_challenge_options())
        self.go_back()
        self.app.push_screen(InvitationScreen(invitation))


class InvitationScreen(BaseScreen):
    ALLOWS_AUTO_NAVIGATION = True

    def __init__(self, invitation: InvitationView) -> None:
        super().__init__()
        self.body = self.text_view = TextView()
        self.text_view.resize_callback = self.update_view
        self._code, self._url = invitation.code, invitation.url

    @override
    def handle_notification(self, notification: ChangeNotification) -> None:
        if notification.topic is Topic.LOBBY and self.is_active:
            self.update_view()

    @override
    def update_view(self) -> None:
        try:
            view = lobby.get_invitation_view(self.user, self._code)
        except LoaError as error:
            self.text_view.set_content(Content(format_sentence(error)))
            return
        self.show_title("Invitation", view.config_text)
        if view.state is not InvitationState.SHAREABLE:
            self.text_view.set_content(Content(view.status_text or ""))
            return
        text = join_lines(f"Send your friend {view.url}", format_muted_text(view.abort_text or view.status_text or ""))
        self.text_view.set_content(
            text if self.app_base.only_ascii else join_lines(text, *self._build_qr_code_rows(text))
        )

    def _build_qr_code_rows(self, text: Content) -> list[Content]:
        """Return the text rows of the QR code for the invitation URL.

        If the QR code does not fit in the window below `text`, return one row that asks the user to enlarge the window.
        """
        rows, width = command_output.format_qr_text(self._url).splitlines(), self.text_view.text_width
        if len(rows[0]) > width or text.get_height({}, width) + len(rows) > self.text_view.size.height:
            return [format_muted_text("Enlarge the window to see its QR code.")]
        return [style_text(row, _QR_STYLE) for row in rows]

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        return [
            KeyBinding({"y": partial(self.copy_text, self._url, "link")}, "copy", "copy the link"),
            KeyBinding({"x": self._cancel_invitation}, "take back", "take it back"),
        ]

    def _cancel_invitation(self) -> None:
        lobby.cancel_invitation(self.user, self._code)
        self.go_back()


class LobbyScreen(BaseScreen):
    ALLOWS_AUTO_NAVIGATION = True
    STAYS_OPEN_BELOW_GAME_SCREEN = True

    def __init__(self) -> None:
        super().__init__()
        self.body = self.menu = Menu(self._build_rows, label_width=27)

    @override
    def update_view(self) -> None:
        self.menu.reload_rows()

    @override
    def handle_notification(self, notification: ChangeNotification) -> None:
        if notification.topic is not Topic.GAME and self.is_active:
            self.menu.reload_rows(is_external_change=True)

    def _build_rows(self) -> list[Row]:
        user = self.user
        self.show_title("Lobby", f"{len(lobby.list_online_player_names(user))} here")
        sections = {
            "Offers": list(map(self._build_challenge_row, lobby.build_challenge_list_page(user).rows)),
            "Your links": list(map(self._build_invitation_row, lobby.list_sent_invitations(user))),
            "Games": list(map(self._build_game_row, lobby.build_live_game_list_page(user).rows)),
            "Players": list(map(self._build_player_row, lobby.list_player_rows(user)))
            or [Row("  Nobody else is here yet.")],
        }
        description = "The first player to accept it plays you. You can do other things while you wait."
        open_form = ChallengeScreen.build_push_screen_callback(self, None, "anyone")
        rows = [Row("Offer a game to anyone…", on_select=open_form, description=description)]
        if lobby.can_create_invitation(user):
            open_form = ChallengeScreen.build_push_screen_callback(
                self, None, "a friend, by a link", is_invitation=True
            )
            rows.append(Row("Invite a friend by a link…", "", open_form, description=lobby.INVITATION_DESCRIPTION))
        for title, section in sections.items():
            if section:
                rows += [Row(), Row(title), *section]
        return rows

    def _build_player_row(self, player: PlayerRow) -> Row:
        return Row(
            f"  {player.name}",
            "playing" if player.is_playing else "",
            ChallengeScreen.build_push_screen_callback(self, player.id, player.name),
            description=f"Offer {player.name} a game.",
            item_id=("player", player.id),
            removed_message="that player has left",
        )

    def _build_challenge_row(self, view: ChallengeView) -> Row:
        cancel = partial(self._cancel_challenge, view.id)
        keys = [KeyBinding({"x": cancel, "delete": cancel}, "drop the offer", "drop the offer")]
        return Row(
            f"  {view.title}",
            view.summary,
            partial(self._accept_challenge, view.id) if view.accept_label else cancel,
            description=f"{view.description}\nEnter {'accepts' if view.accept_label else 'withdraws it'}.",
            position=view.variant.create_position(),
            bindings=keys if view.cancel_label else (),
            item_id=("offer", view.id),
            removed_message="that offer is gone",
        )

    def _build_invitation_row(self, view: InvitationView) -> Row:
        return Row(
            f"  {view.code}",
            view.summary,
            lambda: self.app.push_screen(InvitationScreen(view)),
            description=f"{view.abort_text or view.description}\nEnter shows the link, and its QR code.",
            removed_message="that invitation is gone",
        )

    def _build_game_row(self, game: LiveGameRow) -> Row:
        return Row(
            f"  {game.title}",
            "your move" if game.is_own_turn else game.config_text,
            lambda: self.app_base.open_game(navigation.open_game(self.user, game.id)),
            description="Your game: Enter goes back to it." if game.opponent_name else "Enter to watch.",
            item_id=("game", game.id),
            removed_message="that game is no longer being played",
        )

    def _accept_challenge(self, challenge_id: int) -> None:
        self.app_base.open_game(lobby.accept_challenge(self.user, challenge_id))

    def _cancel_challenge(self, challenge_id: int) -> None:
        lobby.cancel_challenge(self.user, challenge_id)
        self.update_view()
