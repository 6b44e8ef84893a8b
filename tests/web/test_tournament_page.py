"""Tests of the tournament web page, using a WebSocket client."""

import json
import time

import pytest

from tests.support.helpers import run_cli
from tests.support.websocket_client import iter_components

PATH = "/tournament/1"


def create_arena(*flags):
    run_cli("club", "tournament", "new", "Cup", "--system", "arena", *flags)


def list_component_timestamps(view):
    return [component["timestamp"] for component in iter_components(view) if "timestamp" in component]


async def test_joining_sets_player_name_only_if_valid(server, open_tab):
    create_arena()
    tab = await open_tab(server, "phone", PATH)
    assert "Your name" in json.dumps(tab.view)
    assert "error" in await tab.run_action("join", name="Black")
    assert "Join" in tab.button_labels
    assert "ann (you)" in json.dumps(await tab.run_action("join", name="ann"))


async def test_tournament_pages_show_the_start_time(server, open_tab):
    start_timestamp = int(time.time()) + 3600
    create_arena("--starts", time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(start_timestamp)))
    tab = await open_tab(server, "phone", PATH)
    assert list_component_timestamps(tab.view) == [start_timestamp]
    run_cli("club", "tournament", "cancel", "1")
    await tab.open_path("/lobby")
    assert ("Cup" in tab.button_labels, list_component_timestamps(tab.view)) == (True, [start_timestamp])


@pytest.mark.parametrize("reopens_page", [False, True])
async def test_leaving_tournament_forfeits_newly_paired_game(server, open_tab, reopens_page):
    create_arena()
    ann, bob = [await open_tab(server, name, PATH) for name in ("ann", "bob")]
    await ann.run_action("join", name="ann")
    await bob.run_action("join", name="bob")
    run_cli("club", "tournament", "start", "1")
    for tab in (ann, bob):
        await tab.wait_for_view(lambda view: "board" in view)
    if reopens_page:
        await ann.open_path(PATH)
    await ann.run_action("leave", path=PATH)
    await bob.wait_for_view("You win")
    standings = json.loads(run_cli("club", "tournament", "show", "1", "--json")[1])["standings"]
    assert [(row["name"], row["attendance"]) for row in standings] == [("bob", "in"), ("ann", "left")]
