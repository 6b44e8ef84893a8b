"""Tests of playing games on the web pages, using a real server and simulated browser tabs."""

import asyncio
import json
import random

import pytest

from loa_tui import records
from loa_tui.rules import VARIANTS
from tests.support.helpers import SHORTEST_GAME, run_cli
from tests.support.lessons import TUTORIALS
from tests.support.server_process import ServerProcess
from tests.support.ssh_clients import add_ssh_members, needs_ssh, run_ssh_command
from tests.support.websocket_client import iter_components

GAME_PARAMS = {"game": "loa", "clock": "", "side": "black", "stakes": "rated"}
NEW_GAME_PATH = "/new?game=loa&level=1&side=black&n=1"


def get_club_json(*args):
    return json.loads(run_cli("club", *args, "--json")[1])


async def create_invitation(server, open_tab, **params):
    ann = await open_tab(server, "ann", "/friend")
    await ann.run_action("invite", **GAME_PARAMS | params)
    return ann, ann.copyable_text.removeprefix(server.page_url)


async def start_live_game(server, open_tab, moves="", **params):
    ann, path = await create_invitation(server, open_tab, **params)
    bob = await open_tab(server, "bob", path)
    await bob.run_action("accept")
    await ann.wait_for_view("/game/")
    for ply, move in enumerate(moves.split()):
        await (ann, bob)[ply % 2].play_move(move)
    return ann, bob


async def test_first_legal_move_registers_player(server, open_tab):
    ann = await open_tab(server, "ann")
    for path in ("/daily", "/lobby", "/you", "/learn/loa", "/rules", "/friend", NEW_GAME_PATH):
        assert (await ann.open_path(path))["path"].startswith(path)
    assert "exactly 2" in (await ann.play_move("b1b2"))["error"]
    await ann.run_action("action", "hint")
    await ann.wait_for_view("Hint: ")
    assert get_club_json("members") == []
    assert (await ann.play_move("b1b3"))["path"] == "/game/1"
    [member] = get_club_json("members")
    assert [device["kind"] for device in member["devices"]] == ["browser"]
    assert "Assisted" in json.dumps(await ann.run_action("action", "resign"))


@pytest.mark.parametrize("game", VARIANTS)
async def test_each_variant_is_playable_against_engine(server, open_tab, game):
    ann = await open_tab(server, "ann", "/setup")
    await ann.run_action("start", game=game, level="easy", side="white")
    first_view = await ann.wait_for_view(lambda view: view["board"]["moves"])
    assert (await ann.open_path(first_view["path"]))["board"]["turn"] == "b"
    assert (await ann.wait_for_view(lambda view: view["board"]["moves"]))["token"] == first_view["token"], (
        "a reload changed the game"
    )
    await ann.play_move()
    await ann.wait_for_view(lambda view: view["board"]["moves"])
    assert (await ann.run_action("action", "undo"))["board"]["cells"] == first_view["board"]["cells"]
    assert "You lose" in (await ann.run_action("action", "resign"))["message"]
    [record] = records.read(ann.copyable_text)
    assert record.variant.key == game
    assert (await ann.run_action("action", "rematch"))["path"].startswith(f"/new?game={game}&level=easy&side=white")


@pytest.mark.parametrize("path", [NEW_GAME_PATH, "/daily"])
async def test_resent_first_move_is_played_once(server, open_tab, path):
    ann = await open_tab(server, "ann", path)
    initial_token = ann.view["token"]
    view = await ann.play_move("b1b3")
    reconnected = await open_tab(server, "ann", path)
    assert reconnected.view["path"] == view["path"]
    await reconnected.wait_for_view(lambda view: view["board"]["moves"])
    token = reconnected.view["token"]
    assert (await reconnected.run_action("move", "c1c3", token=initial_token))["token"] == token
    await reconnected.open_path("/you")
    assert sum("·" in label for label in reconnected.button_labels) == 1


async def test_two_player_game_syncs_only_to_tabs_of_its_owner(server, open_tab):
    first_tab = await open_tab(server, "ann", NEW_GAME_PATH.replace("level=1", "level=none"))
    second_tab = await open_tab(server, "ann", first_tab.view["path"])
    await first_tab.play_move("b1b3")
    assert (await second_tab.play_move("g1g3"))["path"] == "/game/1"
    await second_tab.play_move("a2c2")
    await first_tab.wait_for_view("White moved a2 to c2")
    assert (await first_tab.run_action("seek", "earlier"))["message"] == "Looking back 1 move. Black moved b1 to b3."
    assert "no saved game 1" in json.dumps((await open_tab(server, "bob", "/game/1")).view)


async def test_ranked_daily_game_rejects_assistance(server, open_tab):
    ann = await open_tab(server, "ann", "/daily")
    assert "error" in await ann.run_action("action", "hint")
    assert "ranked" in (await ann.play_move("b1b3"))["heading"]
    await ann.wait_for_view(lambda view: view["board"]["moves"])
    for action in ("hint", "undo"):
        assert "ranked Daily" in (await ann.run_action("action", action))["error"]
    played_moves = ["b1b3", ann.view["board"]["last"]]
    for _ in range(3):
        played_moves.append((await ann.play_move())["board"]["last"])
        played_moves.append((await ann.wait_for_view(lambda view: view["board"]["moves"]))["board"]["last"])
    await ann.open_path(NEW_GAME_PATH.replace("level=1", "level=none"))
    for move in played_moves:
        await ann.play_move(move)
    assert "a position from" in (await ann.run_action("action", "hint"))["error"]
    await ann.open_path("/daily")
    await ann.run_action("action", "resign")
    assert "Score" in ann.copyable_text
    assert "b1" not in ann.copyable_text
    assert get_club_json("members")[0]["name"] in run_cli("scores")[1]
    assert "(you)" in json.dumps(ann.view)


async def test_finished_invitation_game_can_be_rematched(server, open_tab):
    ann, bob = await start_live_game(server, open_tab, "d1b3 h5g4")
    await ann.wait_for_view("Your move - ")
    spectator = await open_tab(server, "cy", "/game/1")
    assert "watching" in (await spectator.run_action("move", "b1b4", token=spectator.view["token"]))["error"]
    assert "once this game is over" in json.dumps(await (await open_tab(server, "cy")).open_path("/game/1/review"))
    assert "live game" in (await ann.run_action("action", "hint"))["error"]
    for ply, move in enumerate(SHORTEST_GAME.split()[2:]):
        await (ann, bob)[ply % 2].play_move(move)
    await spectator.wait_for_view("Black wins")
    assert [row["games"] for row in get_club_json("standings")] == [1, 1]
    await spectator.open_path("/game/1/review")
    view = await spectator.wait_for_view("Moment 3")
    moves_by_role = {arrow["role"]: arrow["move"] for arrow in view["board"]["arrows"]}
    assert {"played", "better"} <= moves_by_role.keys()
    assert all(move[:2] in view["message"] and move[2:] in view["message"] for move in moves_by_role.values())
    assert "moves exactly" in (await spectator.run_action("explain"))["message"]
    await ann.run_action("action", "rematch")
    await bob.wait_for_view("Accept rematch")
    assert (
        (await bob.run_action("action", "rematch"))["path"] == (await ann.wait_for_view("/game/2"))["path"] == "/game/2"
    )


async def test_invitation_to_timed_game_waits_until_sender_is_online(server, open_tab):
    ann, path = await create_invitation(server, open_tab, clock="5+3")
    await ann.socket.close()
    await (await open_tab(server, "cy", "/lobby")).wait_for_view("0 players here")
    bob = await open_tab(server, "bob", path)
    assert "Waiting for" in json.dumps(await bob.run_action("accept"))
    assert get_club_json("games") == []
    assert "Somebody else" in json.dumps((await open_tab(server, "cy", path)).view)
    ann = await open_tab(server, "ann", path)
    for tab in (ann, bob):
        assert [player["seconds"] for player in (await tab.wait_for_view("/game/1"))["players"]] == [300, 300]


async def test_game_started_from_lobby_can_end_in_agreed_draw(server, open_tab):
    bob, ann = await open_tab(server, "bob", "/lobby"), await open_tab(server, "ann", "/friend")
    await ann.run_action("challenge", **GAME_PARAMS | {"clock": "3d"})
    await bob.wait_for_view("Accept ")
    await bob.run_action("accept", 1)
    await ann.play_move("b1b3")
    await bob.play_move("a2c2")
    await ann.wait_for_view("a2 to c2")
    await ann.run_action("action", "draw")
    await bob.wait_for_view("Accept draw")
    await bob.run_action("action", "draw")
    assert get_club_json("games", "--all")[0]["result"] == "draw"


@pytest.mark.parametrize("lesson", TUTORIALS, ids=lambda lesson: lesson.variant.key)
async def test_finishing_a_lesson_starts_a_game(server, open_tab, lesson):
    ann = await open_tab(server, "ann", f"/learn/{lesson.variant.key}")
    for step in lesson.steps:
        wrong_move = next((move for move in ann.view["board"]["moves"] if move not in step.answers), None)
        assert not wrong_move or (await ann.play_move(wrong_move))["board"]["moves"]
        assert not (await ann.play_move(step.answers[0]))["board"]["moves"]
        await ann.run_action("next")
    assert ann.view["path"].startswith(f"/new?game={lesson.variant.key}")


async def test_linked_browser_shares_account(server, open_tab):
    ann, tablet = await open_tab(server, "ann", "/you"), await open_tab(server, "tablet", "/you")
    assert "letters" in (await ann.run_action("rename", name="<b>\ud800"))["error"]
    await ann.run_action("rename", name="ann")
    await ann.run_action("code")
    assert await tablet.run_action("link", code=ann.copyable_text) == {"restart": True}
    tablet = await open_tab(server, "tablet", "/you")
    await tablet.wait_for_view("You are ann.")
    await ann.run_action("unlink", get_club_json("members")[0]["devices"][1]["fingerprint"])
    await tablet.wait_for_view("goodbye")


async def test_linking_browser_that_has_games_needs_confirmation(server, open_tab):
    ann, phone = await open_tab(server, "ann", "/you"), await open_tab(server, "phone", NEW_GAME_PATH)
    await ann.run_action("code")
    await phone.play_move()
    await phone.open_path("/you")
    await phone.run_action("link", code=ann.copyable_text)
    assert len(get_club_json("members")) == 2
    [confirm_button] = [component for component in iter_components(phone.view) if component.get("cmd") == "force-link"]
    await phone.open_path("/you")
    assert await phone.run_action("force-link", confirm_button["value"]) == {"restart": True}
    assert [len(member["devices"]) for member in get_club_json("members")] == [2]


async def test_other_pages_link_to_timed_game_in_which_user_is_to_move(server, open_tab):
    ann, path = await create_invitation(server, open_tab, clock="5+3")
    await ann.open_path(NEW_GAME_PATH)
    await (await open_tab(server, "bob", path)).run_action("accept")
    await ann.wait_for_view("Your move against")
    assert (await ann.open_path("/rules"))["urgent"][0]["href"] == "/game/1"
    assert "urgent" not in await ann.open_path("/game/1")


async def test_pending_write_is_saved_after_tab_closes(server, open_tab):
    ann = await open_tab(server, "ann", NEW_GAME_PATH.replace("level=1", "level=none"))
    await ann.play_move("b1b3")
    with server.lock_store():
        assert "not being saved" in (await ann.play_move("a2c2"))["message"]
        await ann.socket.close()
    await (await open_tab(server, "ann", "/game/1")).wait_for_view("White moved a2 to c2")


async def test_random_requests_cause_no_server_error(data_directory, open_tab):
    rng = random.Random(1)
    commands = (
        "move action seek rematch next chat start invite challenge accept cancel rename unlink code more link"
        " select-ply show play"
    )
    values = [
        "",
        "1",
        "-1",
        "9" * 30,
        "b1b3",
        "earlier",
        "pass",
        "hint",
        "undo",
        "resign",
        "abort",
        "draw",
        "claim",
        "\0",
        "é",
    ]
    paths = [
        "/",
        "/daily",
        "/lobby",
        "/you",
        "/friend",
        "/setup",
        "/learn/loa/99",
        "/learn/x",
        "/learn",
        "/learn/walls/99?moves=a1a2",
        "/puzzles/walls/joins-0",
        "/puzzles/mistakes",
        "/join/x",
        NEW_GAME_PATH,
        "/new?",
    ]
    paths += ["/game/1", "/game/1", "/game/2", "/game/1/review", "/game/0", "//", "/game/" + "9" * 15]

    async def send_random_requests(tab):
        for _ in range(400):
            params = {name: rng.choice([default, default, *values[:3]]) for name, default in GAME_PARAMS.items()}
            params |= {"level": "easy", "token": tab.view.get("token", ""), "name": rng.choice(values)}
            if rng.random() < 0.15:
                await tab.open_path(rng.choice(paths))
            assert "path" in await tab.run_action(
                rng.choice(commands.split() + ["action"] * 6), rng.choice(values), **params
            )

    with ServerProcess(data_directory, "--web", "0", "--no-ssh", "--limit", "wishes-a-second=1000") as server:
        await asyncio.gather(
            *map(send_random_requests, [*await start_live_game(server, open_tab), await open_tab(server, "cy")])
        )
    assert "fault" not in server.log_path.read_text()


@needs_ssh
async def test_ssh_invite_command_creates_link(server, open_tab, get_key_path):
    assert "member's key" in run_ssh_command(server, "ann", get_key_path("ann"), "invite").stderr
    add_ssh_members(get_key_path, "ann")
    assert "not a game" in run_ssh_command(server, "ann", get_key_path("ann"), "invite chess").stderr
    output = run_ssh_command(server, "ann", get_key_path("ann"), "invite reversi 3d white casual").stdout
    assert "█ ▄▄▄▄▄ █" in output
    bob = await open_tab(server, "bob", output.split()[-1].removeprefix(server.page_url))
    assert (await bob.run_action("accept"))["heading"] == "Reversi · 3d · casual"
    assert bob.view["board"]["moves"]


async def test_new_player_sees_instructions_when_invited(server, open_tab):
    ann, path = await create_invitation(server, open_tab, side="white")
    bob = await open_tab(server, "bob", path)
    await bob.wait_for_view("exactly as many squares")
    await bob.run_action("accept")
    await bob.wait_for_view("Tap a black piece.")
    await ann.wait_for_view("/game/")
    await bob.play_move("b1b3")
    await ann.play_move("a2c2")
    await bob.wait_for_view(lambda view: "Resign" in json.dumps(view) and "/rules" in json.dumps(view))
    await bob.run_action("action", "resign")
    await ann.wait_for_view("Rematch")
    await bob.open_path("/")
    await ann.run_action("action", "rematch")
    await bob.wait_for_view("offers you a rematch")
