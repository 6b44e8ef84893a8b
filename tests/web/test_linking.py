"""Tests of the one-time codes that link a new device to a member, using real clients.

The tests cover the limit on incorrect codes, and the data that is transferred when a browser is linked.
"""

import json

import pytest

from tests.support.helpers import run_cli
from tests.support.server_process import ServerProcess, derive_client_key
from tests.support.ssh_clients import SshClient
from tests.web.test_playing import create_invitation


async def create_member(server, open_tab, name):
    """Register the member `name` on `server`, and return a simulated browser tab that shows the member's link code."""
    member = await open_tab(server, name, "/you")
    await member.run_action("rename", name=name)
    await member.run_action("code")
    return member


async def test_wrong_link_codes_block_only_their_source_address(data_directory, open_tab):
    with ServerProcess(data_directory, "--web", "0", "--no-ssh", "--behind-proxy") as server:

        async def submit_code(cookie_name, address, code):
            browser = await open_tab(server, cookie_name, "/you", **{"X-Forwarded-For": address})
            view = await browser.run_action("link", code=code)
            await browser.socket.close()
            return view

        code = (await create_member(server, open_tab, "ann")).copyable_text
        for network in range(21):
            for index in range(5):
                view = await submit_code(f"{network} {index}", f"fd00:{network}::{index}", f"0000-0000-000{index}")
                assert "wrong, used or out of date" in view["error"]
        assert "wrong codes have come from your address" in (await submit_code("new", "fd00:0::99", code))["error"]
        assert await submit_code("phone", "fd00:99::1", code) == {"restart": True}


@pytest.mark.usefixtures("get_key_path")
async def test_wrong_link_codes_over_http_also_block_ssh(server, open_tab):
    code = (await create_member(server, open_tab, "ann")).copyable_text
    for index in range(5):
        await (await open_tab(server, f"stranger {index}", "/you")).run_action("link", code=f"0000-0000-000{index}")
    await SshClient.open_session(
        server, code, derive_client_key("laptop"), expected_output=b"wrong codes have come from your address"
    )


async def test_linking_transfers_tournament_entry_to_member(server, open_tab):
    phone, invitation_path = await create_invitation(server, open_tab, clock="3d")
    assert run_cli("club", "tournament", "new", "Cup", "--system", "swiss")[0] == 0
    await phone.open_path("/tournament/1")
    await phone.run_action("join")
    code = (await create_member(server, open_tab, "bob")).copyable_text
    await phone.open_path("/you")
    assert await phone.run_action("link", code=code) == {"restart": True}
    standings = json.loads(run_cli("club", "tournament", "show", "1", "--json")[1])["standings"]
    assert [row["name"] for row in standings] == ["bob"]
    await (await open_tab(server, "cy", invitation_path)).run_action("accept")
    [game] = json.loads(run_cli("club", "games", "--json")[1])
    assert "bob" in (game["black"], game["white"])
