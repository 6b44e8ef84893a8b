"""Tests that a tournament finishes on a real server that is killed repeatedly and is restored once from a backup."""

import asyncio
import json
import signal

from tests.support.helpers import run_cli
from tests.support.server_process import ServerProcess
from tests.web.test_tournament_e2e import get_tournament_json


async def test_tournament_finishes_despite_server_crashes(data_directory, tmp_path, open_tab):
    names, servers = [f"p{index}" for index in range(6)], []

    async def start_server_and_open_tabs(path):
        servers.append(ServerProcess(data_directory, "--web", "0", "--no-ssh", "--limit", "first-move-seconds=20"))
        return [await open_tab(servers[-1], name, path) for name in names]

    def kill_server():
        servers[-1].signal_all_processes(signal.SIGKILL)
        servers[-1].process.communicate()

    async def play_round(tabs):
        async def play_one_move_and_resign_if_white(tab):
            await tab.wait_for_view(lambda view: view["path"].startswith("/game/"))
            await tab.play_move()
            if tab.view["board"]["turn"] == "b":  # This is White's tab, and both sides have moved.
                await tab.run_action("action", "resign")

        await asyncio.gather(*map(play_one_move_and_resign_if_white, tabs))

    try:
        tabs = await start_server_and_open_tabs("/")
        run_cli("club", "tournament", "new", "Cup", "--system", "swiss", "--break", "0")
        for tab in tabs:
            await tab.open_path("/tournament/1")
            await tab.run_action("join")
        run_cli("club", "tournament", "start", "1")
        await asyncio.sleep(0.2)  # The server is now creating pairings.
        kill_server()
        await play_round(await start_server_and_open_tabs("/"))
        assert run_cli("backup", str(tmp_path / "backup.zip"))[0] == 0
        kill_server()
        await play_round(await start_server_and_open_tabs("/"))
        kill_server()
        assert run_cli("restore", str(tmp_path / "backup.zip"))[0] == 0
        for _ in (2, 3):
            await play_round(await start_server_and_open_tabs("/"))
            kill_server()
    finally:
        if servers[-1].process.poll() is None:
            kill_server()
    games = [game for games in get_tournament_json()["rounds"] for game in games]
    assert [(game["result"], game["forfeit"]) for game in games] == [("black", False)] * 9
    assert [row["id"] for row in json.loads(run_cli("club", "games", "--all", "--json")[1])] == [
        game["game"] for game in games
    ]
    assert "Traceback" not in servers[-1].log_path.read_text()
