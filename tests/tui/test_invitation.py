"""Tests of the invitation QR code."""

import pytest

from loa_tui import command_output
from tests.support.app_driver import run_app
from tests.support.screen_tour import navigate_to_screen, populate_user_session

TYPICAL_ORIGIN = "http://192.168.100.100:8080"
LONG_ORIGIN = "https://games.lines-of-action.example.org"


def test_qr_code_quiet_zone_is_four_modules_wide():
    rows = command_output.format_qr_text(TYPICAL_ORIGIN).splitlines()
    assert set(rows[0] + rows[1]) == {"█"}
    assert rows[2].startswith("████ ▄▄▄▄▄ ")
    assert rows[2].endswith(" ▄▄▄▄▄ ████")


@pytest.mark.parametrize(
    ("origin", "size", "is_shown"),
    [
        (TYPICAL_ORIGIN, (80, 24), True),
        (TYPICAL_ORIGIN, (80, 23), False),
        (LONG_ORIGIN, (40, 40), False),
        (LONG_ORIGIN, (80, 24), False),
        (LONG_ORIGIN, (100, 30), True),
    ],
)
async def test_qr_code_is_never_cropped(user, origin, size, is_shown):
    user = populate_user_session(user, is_remote=True)
    user.store.invitations.set_page_url(origin)
    async with run_app(user, size=size) as app:
        await navigate_to_screen(app, "InvitationScreen")
        await app.run_until(lambda: ("█" if is_shown else "Enlarge the window") in app.text)
        [invitation] = user.store.invitations.list_open_invitations(user.player.id)
        expected_rows = (
            command_output.format_qr_text(f"{origin}/join/{invitation.code}").splitlines() if is_shown else []
        )
        assert [row.strip() for row in app.text.splitlines() if "▀" in row or "█" in row] == expected_rows
