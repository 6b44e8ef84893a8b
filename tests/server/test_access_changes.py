"""Tests of what happens to open SSH and WebSocket connections when a device is linked or its authorization changes."""

import asyncio
from contextlib import closing
from datetime import UTC, datetime, timedelta

import aiohttp
import asyncssh
import pytest

from loa_tui.club.devices import DeviceRegistry
from loa_tui.presenters.browser_session import compute_browser_fingerprint
from loa_tui.server.access_control import AccessControl, AuthorizedConnection, AuthorizedKeys
from loa_tui.storage import Store
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.helpers import RELEASE_2, execute_sql, run_cli
from tests.support.releases import extract_archive
from tests.support.server_process import ServerProcess, derive_client_key
from tests.support.ssh_clients import SshClient
from tests.support.websocket_client import WebSocketClient, derive_cookie


@pytest.fixture
async def open_account_tab():
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:

        async def open_account_page(server, name):
            tab = await WebSocketClient.connect(session, server.page_url, name)
            await tab.open_path("/you")
            return tab

        yield open_account_page


@pytest.fixture
def keys_file(tmp_path):
    write_authorized_keys(path := tmp_path / "authorized_keys")
    return path


@pytest.fixture
def private_server(data_directory, keys_file):
    with ServerProcess(data_directory, "--web", "0", "--authorized-keys", str(keys_file)) as server:
        yield server
    assert "Traceback" not in server.log_path.read_text()


def write_authorized_keys(path, ann_options=""):
    ann_line, bob_line = (derive_client_key(name).export_public_key().decode() for name in ("ann", "bob"))
    path.write_text(f"{ann_options} {ann_line}{bob_line}")


def issue_link_code(data_directory, name):
    with closing(Store(data_directory)) as store:
        return store.members.issue_link_code(store.players.find_by_name(name))


async def open_plain_mode_ssh_session(server, name, key_name=None):
    return await SshClient.open_session(
        server, name, derive_client_key(key_name or name), expected_output=b"to move", command="plain"
    )


@pytest.mark.parametrize(
    ("options", "reason"),
    [('expiry-time="{soon}"', "it expired on"), ('from="10.0.0.0/8"', "it may not come from 127.0.0.1")],
    ids=["expiry", "from"],
)
async def test_all_connections_of_a_key_close_when_it_loses_access(
    private_server, data_directory, keys_file, open_account_tab, options, reason
):
    ann, bob = [await open_plain_mode_ssh_session(private_server, name) for name in ("ann", "bob")]
    await (await open_account_tab(private_server, "phone")).run_action(
        "link", code=issue_link_code(data_directory, "ann")
    )
    phone = await open_account_tab(private_server, "phone")
    await phone.wait_for_view("You are ann.")
    without_session = await private_server.connect_ssh("ann", derive_client_key("ann"))
    write_authorized_keys(keys_file, options.format(soon=f"{datetime.now(UTC) + timedelta(seconds=3):%Y%m%d%H%M%S}Z"))
    assert reason in (await phone.wait_for_view("goodbye"))["goodbye"]
    await ann.wait_for_output(reason.encode())
    await asyncio.wait_for(without_session.wait_closed(), 10)
    await bob.send_keys("keys\r", b"Key 1")


async def test_adding_no_pty_option_ends_terminal_session(private_server, keys_file):
    ann = await open_plain_mode_ssh_session(private_server, "ann")
    write_authorized_keys(keys_file, "no-pty")
    await ann.wait_for_output(b"no longer gives this key a terminal")


async def test_session_of_linked_device_inherits_key_restrictions(private_server, data_directory, keys_file):
    await open_plain_mode_ssh_session(private_server, "ann")
    bob = await open_plain_mode_ssh_session(private_server, "bob")
    with closing(Store(data_directory)) as store:
        store.members.admit_member("cy", derive_client_key("cy").get_fingerprint())
    cy, code = await open_plain_mode_ssh_session(private_server, "cy"), issue_link_code(data_directory, "ann")
    write_authorized_keys(keys_file, 'from="10.0.0.0/8"')
    await cy.send_keys(f"link {code}\r", b"it may not come from 127.0.0.1")
    await bob.send_keys("keys\r", b"Key 1")


async def test_connections_stay_open_if_keys_file_or_database_is_unreadable(data_directory, keys_file):
    reasons = []
    with closing(DeviceRegistry(data_directory)) as device_registry:
        access_control = AccessControl(AuthorizedKeys(str(keys_file)), device_registry)
        access_control.connections[1] = AuthorizedConnection(
            derive_client_key("ann").get_fingerprint(), "127.0.0.1", reasons.append
        )
        keys_file.unlink()
        await access_control.disconnect_unauthorized_connections()
        execute_sql(data_directory / STORE_FILE_NAME, "ALTER TABLE devices RENAME TO renamed")
        write_authorized_keys(keys_file, 'expiry-time="20200101"')
        await access_control.disconnect_unauthorized_connections()
        assert not reasons
        execute_sql(data_directory / STORE_FILE_NAME, "ALTER TABLE renamed RENAME TO devices")
        await access_control.disconnect_unauthorized_connections()
    assert reasons == ["The host's list no longer admits this device: it expired on 2020-01-01."]


async def test_linking_a_device_closes_its_other_connections(data_directory, open_account_tab):
    with ServerProcess(data_directory, "--web", "0") as server:
        ann = await open_plain_mode_ssh_session(server, "ann")
        first_tab = await open_account_tab(server, "phone")
        await first_tab.run_action("rename", name="old")
        second_tab = await open_account_tab(server, "phone")
        assert await first_tab.run_action("link", code=issue_link_code(data_directory, "ann")) == {"restart": True}
        await second_tab.wait_for_view("linked in another window")
        await (await open_account_tab(server, "phone")).wait_for_view("You are ann.")

        first_session = await open_plain_mode_ssh_session(server, "laptop")
        second_session = await open_plain_mode_ssh_session(server, issue_link_code(data_directory, "ann"), "laptop")
        await first_session.wait_for_output(b"linked in another window")
        for session in (ann, second_session):
            await session.send_keys("keys\r", b"Key 3")


async def test_key_migrated_by_release_1_2_needs_admin_approval(data_directory, keys_file, open_account_tab):
    extract_archive(RELEASE_2 / "club.zip", data_directory)
    ann_key, phone_key = derive_client_key("ann"), derive_client_key("ann phone")
    # As a private server of 1.2 left it: the key's authorization was guessed, and it then linked a browser.
    with closing(Store(data_directory)) as store:
        store.devices.sync_authorized_keys({ann_key.get_fingerprint()})
        code = store.members.issue_link_code(
            store.players.find_by_name("ann"), issuer_fingerprint=phone_key.get_fingerprint()
        )
        store.members.link_device(compute_browser_fingerprint(derive_cookie("tablet").removeprefix("loa=")), code)
    with ServerProcess(data_directory, "--web", "0", "--authorized-keys", str(keys_file)) as server:
        with pytest.raises(asyncssh.PermissionDenied):
            await server.connect_ssh("ann", phone_key)
        assert "waiting for the host to approve it" in (await open_account_tab(server, "tablet")).view["goodbye"]
        assert run_cli("club", "add", "ann", phone_key.get_fingerprint())[0] == 0
        (await server.connect_ssh("ann", phone_key)).close()
        await (await open_account_tab(server, "tablet")).wait_for_view("You are ann.")
