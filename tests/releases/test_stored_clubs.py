"""Tests that each release's club data loads completely, from its data directory and from its backup."""

import json
from contextlib import AsyncExitStack

import aiohttp
import pytest
lazy import asyncssh

from loa_tui.analysis.study.study import list_studies
from loa_tui.game import saved_games
from loa_tui.rules import BLACK
from loa_tui.session.user_session import UserSession
from tests.support.helpers import RELEASE_2, WIPE_OUT, only_unix
from tests.support.polling import async_wait_until
from tests.support.releases import (
    RELEASE_3,
    assert_has_fields,
    extract_archive,
    load_release_json,
    run_command,
    run_json_command,
    start_server_at_time,
)
from tests.support.server_process import ServerProcess, derive_client_key
from tests.support.websocket_client import WebSocketClient

BROWSERS = load_release_json(RELEASE_3, "browsers")
ONE_HOUR_LATER = BROWSERS["timestamp"] + 3600
directory_only = pytest.mark.parametrize("install_club_data", ["directory"], indirect=True)


@pytest.fixture(params=["directory", "backup"])
def install_club_data(request, data_directory):
    def install_release_data(release):
        if request.param == "directory":
            extract_archive(release / "club.zip", data_directory)
        else:
            run_command("restore", release / "backup.zip")
        return data_directory

    return install_release_data


@pytest.fixture
def release_2_club(install_club_data):
    """Install the club data that release 2 wrote, and return the data directory.

    The authorized-keys file lists the members ann, bob, eve and fay. The admin added cy, issued a device link code to
    dee, and removed eve. Ann and fay each linked a second SSH key, and fay then unlinked her key that is in the file.
    """
    return install_club_data(RELEASE_2)


@pytest.fixture
def release_3_club(install_club_data):
    """Install the club data that release 3 wrote, and return the data directory.

    The members ann and bob each have an SSH key and a linked browser; cy and dee have only a browser. Cy has an open
    invitation. Tournament 1 is a Swiss in the first of two rounds: game 13 is finished, and game 14 has the first 4
    plies of the move sequence `WIPE_OUT`.
    """
    return install_club_data(RELEASE_3)


async def list_game_ids_over_ssh(server, key_name):
    async with await server.connect_ssh("anybody", derive_client_key(key_name)) as connection:
        return [game["id"] for game in json.loads((await connection.run("games --json")).stdout)]


async def assert_host_key_matches(server, release):
    key = await asyncssh.get_server_host_key(
        "127.0.0.1", server.port, server_host_key_algs=["ssh-ed25519"], config=None
    )
    assert key.get_fingerprint() == (release / "host_key.txt").read_text().strip()


@only_unix
async def test_server_loads_ssh_host_key_written_by_release_1(data_directory):
    key = asyncssh.generate_private_key("ssh-ed25519")
    data_directory.mkdir()
    key.write_private_key(data_directory / "ssh_host_ed25519_key")
    with ServerProcess(data_directory) as server:
        assert key.get_fingerprint() in server.banner


def test_club_listings_match_output_saved_by_release_2(release_2_club):
    for _ in ("before migration", "after migration"):
        for name in ("members", "games", "standings", "status"):
            assert_has_fields(
                run_json_command("club", name, "--json"), load_release_json(RELEASE_2, f"club_{name}"), name
            )
        run_command("club", "link", "ann")


@only_unix
async def test_migration_preserves_member_data_from_release_2(release_2_club, tmp_path):
    keys_path = tmp_path / "members"
    keys_path.write_bytes(
        b"".join(derive_client_key(name).export_public_key() for name in ("ann", "bob", "eve", "fay"))
    )
    with ServerProcess(release_2_club, "--authorized-keys", str(keys_path)) as server:
        assert (RELEASE_2 / "host_key.txt").read_text().strip() in server.banner
        for name, key_name in (("ann", "ann phone"), ("dee", "dee old"), ("fay", "fay phone")):
            with pytest.raises(asyncssh.PermissionDenied):
                await list_game_ids_over_ssh(server, key_name)
            run_command("club", "add", name, derive_client_key(key_name).get_fingerprint())
        assert (
            await list_game_ids_over_ssh(server, "ann")
            == await list_game_ids_over_ssh(server, "ann phone")
            == [10, 7, 6, 5, 3, 1]
        )
        assert await list_game_ids_over_ssh(server, "cy") == [9, 7, 5, 4, 2]
        assert await list_game_ids_over_ssh(server, "dee new") == [8, 4]
        assert await list_game_ids_over_ssh(server, "fay phone") == [9]
        with pytest.raises(asyncssh.PermissionDenied):
            await list_game_ids_over_ssh(server, "fay")
        ann = UserSession.open_read_only(key=derive_client_key("ann").get_fingerprint())
        assert 0 < saved_games.open_game(ann, 10).get_time_left(BLACK) <= 290
        assert [row.name for row in list_studies(ann)] == ["Lines of Action, ann v bob, 2026-09-14"]
        ann.close()


def test_club_listings_match_output_saved_by_release_3(release_3_club):
    commands = {
        "club_games": "games --json",
        "club_all_games": "games --all --json",
        "club_standings": "standings --json",
        "club_month_standings": "standings --month 2026-10 --json",
        "club_tournaments": "tournament list --json",
        "club_tournament": "tournament show 1 --json",
        "club_export": "export --to json",
        "club_status": "status --json",
    }
    # The backup was made while the members were connected, so it has an earlier `last_seen`.
    members = [
        {name: member[name] for name in member if name != "last_seen"}
        for member in load_release_json(RELEASE_3, "club_members")
    ]
    for _ in ("before migration", "after migration"):
        for name, command in commands.items():
            assert_has_fields(run_json_command("club", *command.split()), load_release_json(RELEASE_3, name), name)
        assert_has_fields(run_json_command("club", "members", "--json"), members)
        run_command("club", "link", "ann")


@only_unix
async def test_release_3_ssh_keys_still_authenticate(release_3_club):
    with start_server_at_time(ONE_HOUR_LATER, release_3_club) as server:
        await assert_host_key_matches(server, RELEASE_3)
        assert sorted(await list_game_ids_over_ssh(server, "ann")) == [1, 3, 6, 7, 9, 11, 12, 13]


@pytest.fixture
async def open_tab(release_3_club):
    """Start a server on release 3's club data, and return a function that opens a browser tab.

    The function requests `path` with the stored cookie of the member `name`.
    """
    async with AsyncExitStack() as stack:
        server = stack.enter_context(start_server_at_time(ONE_HOUR_LATER, release_3_club, "--web", "0", "--no-ssh"))
        client = await stack.enter_async_context(aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()))

        async def open_tab_as_member(name, path):
            async with client.get(server.page_url + path, headers={"Cookie": BROWSERS["cookies"][name]}) as response:
                assert response.status == 200
                cookie = "; ".join(f"{key}={morsel.value}" for key, morsel in response.cookies.items())
            tab = await WebSocketClient.connect(client, server.page_url, name, Cookie=cookie)
            await tab.open_path(path)
            return tab

        yield open_tab_as_member
    assert "Traceback" not in server.log_path.read_text()


@directory_only
async def test_release_3_browser_cookies_still_authenticate(open_tab):
    for name in ("ann", "cy"):
        assert f'"{name}"' in json.dumps((await open_tab(name, "/you")).view)


@directory_only
async def test_release_3_invitation_is_accepted(open_tab):
    tab = await open_tab("ann", BROWSERS["invitation"])
    assert (await tab.run_action("accept"))["path"] == "/game/15"
    expected = {"id": 15, "game": "reversi", "black": "cy", "white": "ann", "clock": "3d"}
    assert_has_fields(run_json_command("club", "games", "--json")[-1], expected)


async def wait_for_tournament_state(predicate):
    """Poll `loa club tournament show 1 --json` until `predicate` accepts the parsed output, and return that output."""

    def find_matching_tournament():
        tournament = run_json_command("club", "tournament", "show", "1", "--json")
        return tournament if predicate(tournament) else None

    return await async_wait_until(find_matching_tournament)


async def play_pairing_moves(tabs, pairing, moves):
    """Play `moves` in the game of `pairing`, starting with Black. `tabs` maps player names to browser tabs."""
    players = [tabs[pairing["black"]], tabs[pairing["white"]]]
    for tab in players:
        await tab.open_path(f"/game/{pairing['game']}")
    for ply, move in enumerate(moves):
        assert "error" not in await players[ply % 2].play_move(move)


async def test_release_3_tournament_can_be_played_to_completion(open_tab):
    tabs = {name: await open_tab(name, "/tournament/1") for name in BROWSERS["cookies"]}
    await play_pairing_moves(
        tabs, load_release_json(RELEASE_3, "club_tournament")["rounds"][0][1], WIPE_OUT.split()[4:]
    )
    tournament = await wait_for_tournament_state(lambda tournament: len(tournament["rounds"]) == 2)
    for pairing in tournament["rounds"][1]:
        await play_pairing_moves(tabs, pairing, WIPE_OUT.split())
    tournament = await wait_for_tournament_state(lambda tournament: tournament["state"] == "finished")
    assert [(pairing["result"], pairing["forfeit"]) for pairings in tournament["rounds"] for pairing in pairings] == [
        ("black", False)
    ] * 4
    assert [row["points"] for row in tournament["standings"]] == [2, 1, 1, 0]
    assert tournament["standings"][0]["name"] in ("cy", "dee")
