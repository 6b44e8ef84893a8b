"""Tests of player names, and of the presenters for devices, statistics and club members."""

import re
from contextlib import closing
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loa_tui.club import devices
from loa_tui.presenters import profile
from loa_tui.presenters.browser_session import BrowserSession, BrowserStores, compute_browser_fingerprint
from loa_tui.rules import LoaError, daily
from loa_tui.session.backend import Backend
from loa_tui.session.user_session import UserSession
from loa_tui.storage import Store

WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko)"
ANDROID_CHROME = f"Mozilla/5.0 (Linux; Android 10; K) {WEBKIT} Chrome/140.0.0.0 Mobile Safari/537.36"


@pytest.fixture
def stores(data_directory):
    Store(data_directory).close()
    with closing(BrowserStores("http://localhost")) as browser_stores:
        yield browser_stores


def open_browser_session(stores, secret="ann", check_registration_allowed=lambda: None):
    return BrowserSession(stores, Backend(), compute_browser_fingerprint(secret), check_registration_allowed)


def test_name_prompt_is_shown_until_name_is_chosen(stores):
    browser = open_browser_session(stores)
    assert "made-up" in profile.find_name_prompt(browser).note
    browser.register_with_name(" ")
    assert browser.user.player.name in profile.find_name_prompt(browser).note
    browser.register_with_name("ann ")
    assert (browser.user.player.name, profile.find_name_prompt(browser)) == ("ann", None)


@pytest.mark.parametrize("name", ["You", "BLACK", "white", "bob", "a b"])
def test_rejected_name_creates_no_player(stores, name):
    open_browser_session(stores, "bob").register_with_name("bob")
    browser = open_browser_session(stores, check_registration_allowed=pytest.fail)
    with pytest.raises(LoaError, match="name"):
        browser.register_with_name(name)
    assert [member.name for member in stores.club.members.list_all()] == ["bob"]


@pytest.mark.parametrize("name", ["you", "BLACK", "White", "Ｙｏｕ", "\N{MATHEMATICAL BOLD CAPITAL B}lack", "ＥＡＳＹ"])
def test_local_player_cannot_be_renamed_to_reserved_name(user, name):
    with pytest.raises(LoaError, match="is kept for"):
        user.rename_player(name)


def test_reserved_os_login_name_is_replaced_by_generated_name(data_directory, monkeypatch):
    monkeypatch.setattr("getpass.getuser", lambda: "white")
    with closing(UserSession.open_local()) as user:
        assert user.player.name.startswith("player-")


def test_guest_cannot_display_a_reserved_name(stores):
    assert stores.club.players.add_guest("You").name.startswith("guest-")


def test_existing_player_with_reserved_name_can_log_in(stores):
    player = open_browser_session(stores).get_or_register_user().player
    stores.club.database.execute("UPDATE players SET name = 'White', folded_name = 'white' WHERE id = ?", [player.id])
    assert open_browser_session(stores).user.player.name == "White"
    assert stores.club.members.admit_member("white", "SHA256:key").id == player.id


@pytest.mark.parametrize(
    ("user_agent", "expected"),
    [
        (ANDROID_CHROME, "Chrome on Android"),
        (f"Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) {WEBKIT} Version/18.0 Safari/604.1", "Safari on iOS"),
        (f"Mozilla/5.0 (Windows NT 10.0; Win64) {WEBKIT} Chrome/140.0 Safari/537.36 Edg/140.0", "Edge on Windows"),
        ("Mozilla/5.0 (Macintosh; Intel Mac OS X 10.15; rv:140.0) Gecko/20100101 Firefox/140.0", "Firefox on macOS"),
        ("", None),
    ],
)
def test_user_agent_is_parsed_into_device_description(user_agent, expected):
    assert devices.describe_browser(user_agent) == expected


@given(st.integers(0, len(ANDROID_CHROME)), st.text())
def test_device_description_excludes_raw_user_agent_text(index, text):
    description = devices.describe_browser(f"{ANDROID_CHROME[:index]}<{text}>{ANDROID_CHROME[index:]}")
    assert re.fullmatch(r"[A-Za-z0-9. ]{0,60}", description or "")


@pytest.mark.parametrize(
    ("version", "expected"),
    [("SSH-2.0-OpenSSH_9.9p1 Debian", "OpenSSH key"), ("SSH-2.0-PuTTY_Release", "PuTTY key"), ("SSH-2.0-[b]", None)],
)
def test_ssh_version_is_parsed_into_device_description(version, expected):
    assert devices.describe_ssh_client(version) == expected


def test_device_list_shows_last_login_date_of_each_client(stores, monkeypatch):
    phone = BrowserSession(stores, Backend(), "browser:phone", lambda: None, user_agent=ANDROID_CHROME)
    laptop, today = open_browser_session(stores), daily.get_today()
    laptop.link_device(profile.issue_link_code(phone.get_or_register_user()).code)
    laptop.log_in_if_registered()
    for day_count, expected in enumerate(("today", "yesterday", "2 days ago")):
        monkeypatch.setattr(daily, "get_today", lambda day_count=day_count: today + timedelta(day_count))
        summaries = [device.summary for device in profile.list_devices(laptop.user)]
        assert summaries == [f"Chrome on Android, last seen {expected}", "A browser, this device"]
    BrowserSession(stores, Backend(), "browser:phone", lambda: None, user_agent=ANDROID_CHROME)
    assert profile.list_devices(laptop.user)[0].status == "last seen today"


def test_reconnection_on_the_same_day_writes_nothing(stores):
    change_count = open_browser_session(stores).get_or_register_user().count_changed_rows()
    assert open_browser_session(stores).user.count_changed_rows() == change_count
