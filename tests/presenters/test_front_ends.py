"""Tests that the TUI, plain mode and the web page produce the same events and view models for the same script."""

import io
import random
from dataclasses import dataclass, field, replace
from functools import partial
from types import SimpleNamespace

import pytest

from loa_tui.club import live_games, lobby
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.game import new_games, saved_games
from loa_tui.game.setup import GameSetup
from loa_tui.plain.console import Console, QuitInterrupt
from loa_tui.plain.game import GameRepl
from loa_tui.presenters.browser_session import BrowserSession
from loa_tui.presenters.game import GameController
from loa_tui.presenters.game_view import MessageKind
from loa_tui.rules import WHITE
from loa_tui.rules.game import GameConfig
from loa_tui.rules.time_control import TimeControl
from loa_tui.rules.variants import LOA, REVERSI
from loa_tui.session.backend import Backend, ChangeNotification, Topic
from loa_tui.session.user_session import UserSession
from loa_tui.storage import Store
from loa_tui.web.tab import TabSession
from tests.plain.test_repl import ScriptedInput
from tests.support.app_driver import run_app
from tests.support.helpers import CONNECT_IN_ONE, THREATENED, WHITE_GETS_STUCK, play_moves
from tests.support.websocket_client import iter_components

KEYS = {"undo": "u", "redo": "r", "hint": "i", "coach": "z", "yes": "y", "no": "n", "resign": "Ry", "draw": "o"}
KEYS |= {"takeback": "u", "claim": "k", "abort": "R", "rematch": "p", "withdraw": "O", "decline": "O"}
BUTTONS = {"takeback": "Take back", "yes": "Play it anyway", "no": "Take it back"}


@dataclass
class Script:
    """A scripted game: its `start` options, its `steps`, and the space-separated class names of the expected `events`.

    Each step is a plain-mode command, a move, or a callable that receives the `Scenario`. `position` is the start
    position, and `keys` overrides the TUI keys for a command.
    """

    start: GameSetup | GameConfig
    steps: list
    events: str
    position: str | None = None
    keys: dict = field(default_factory=dict)


class RemoteBackend(Backend):
    is_remote = True
    claim_seconds = 0


class Scenario:
    """An in-memory database with one game and two users. The user bob performs the scripted steps, and cy is the
    opponent in a game between users.
    """

    def __init__(self, script, advance_clock):
        self.store, self.advance_clock = Store(None), advance_clock
        self.bob, self.cy = (
            UserSession(self.store, self.store.players.register_player(name, name), RemoteBackend())
            for name in ("bob", "cy")
        )
        self.bob.update_settings(animation=False)
        for user in (self.bob, self.cy):
            self.store.lobby.add_connection(user.player.id, user.player.id)
        if isinstance(script.start, GameConfig):
            self.session = saved_games.open_game(
                self.bob, new_games.create_live_game(self.store, self.bob.player, self.cy.player, script.start).id
            )
        else:
            self.session = new_games.start_game(
                self.bob, script.start, script.start.variant.create_position(script.position)
            )

    @property
    def opponent(self):
        return saved_games.open_game(self.cy, self.session.stored_game.id)


def build_opponent_move_step(move):
    return lambda scenario: play_moves(scenario.opponent, move)


def build_set_read_only_step(is_read_only):
    return lambda scenario: scenario.store.database.fetch_all(f"PRAGMA query_only = {is_read_only}")


SCRIPTS = {
    "replies, undo, redo and resigning": Script(
        GameSetup(REVERSI, "easy"),
        ["f5", "undo", "redo", "resign"],
        "MovePlayed MovePlayed MovesTakenBack MovePlayed MovePlayed GameEnded",
    ),
    "the computer starts": Script(GameSetup(LOA, "3", WHITE), ["resign"], "MovePlayed GameEnded"),
    "a hint and a win": Script(
        GameSetup(LOA, "1"),
        ["hint", "d1d3"],
        "HintReady MovePlayed GameEnded",
        CONNECT_IN_ONE,
    ),
    "the coach's question": Script(
        GameSetup(LOA, coach=True),
        ["b5b6", "no", "b5b6", "yes", "coach", "d4f6"],
        "CoachWarning CoachWarning MovePlayed MovePlayed GameEnded",
        THREATENED,
    ),
    "a pass at one keyboard": Script(GameSetup(LOA), ["h8h5"], "MovePlayed MovePlayed", WHITE_GETS_STUCK),
    "a draw at one keyboard": Script(
        GameSetup(LOA), ["b1b3", "a2c2", "draw"], "MovePlayed MovePlayed GameEnded", None, {"draw": "oy"}
    ),
    "a flag": Script(
        GameSetup(LOA, clock=TimeControl(1, 0)),
        ["b1b3", "a2c2", lambda scenario: scenario.advance_clock(61), "g1g3"],
        "MovePlayed MovePlayed GameEnded",
    ),
    "offers and a rematch": Script(
        GameConfig(LOA, casual=True),
        [
            *(
                "b1b3",
                build_opponent_move_step("a2c2"),
                "takeback",
                lambda scenario: scenario.opponent.request_takeback(),
            ),
            *(
                "g1g3",
                build_opponent_move_step("a2c2"),
                "draw",
                lambda scenario: scenario.opponent.offer_draw(),
                "rematch",
            ),
        ],
        "MovePlayed MovePlayed OfferMade MovesTakenBack MovePlayed MovePlayed OfferMade GameEnded OfferMade",
    ),
    "withdrawn and declined offers": Script(
        GameConfig(LOA),
        [
            *("b1b3", build_opponent_move_step("a2c2"), "draw", "withdraw"),
            *(lambda scenario: scenario.opponent.offer_draw(), "decline", "resign", "rematch"),
            lambda scenario: lobby.cancel_rematch_offer(scenario.opponent),
        ],
        "MovePlayed MovePlayed OfferMade OfferCancelled OfferMade OfferCancelled GameEnded OfferMade RematchDeclined",
    ),
    "a confirmed hint": Script(GameSetup(REVERSI, "1"), ["hint"], "HintReady", None, {"hint": "iy"}),
    "a claim": Script(
        GameConfig(LOA),
        [
            "b1b3",
            build_opponent_move_step("a2c2"),
            "g1g3",
            lambda scenario: scenario.store.lobby.remove_connection(scenario.cy.player.id),
            "claim",
        ],
        "MovePlayed MovePlayed MovePlayed PlayerDisconnected GameEnded",
    ),
    "a phrase and an abort": Script(
        GameConfig(LOA),
        [
            lambda scenario: live_games.send_chat_preset(scenario.opponent, "Hello"),
            lambda scenario: scenario.opponent.abort(),
        ],
        "ChatMessage GameAborted",
    ),
    "a move that is saved at a later try": Script(
        GameConfig(LOA),
        [build_set_read_only_step(True), "b1b3", build_set_read_only_step(False), build_opponent_move_step("a2c2")],
        "MovePlayed MovePlayed",
    ),
}


async def run_script_in_tui(scenario, script, check_output):
    async with run_app(scenario.bob, scenario.session) as app:
        screen = app.screen
        await app.run_until(lambda: not screen.game_controller.task)
        for step in script.steps:
            if callable(step):
                step(scenario)
                screen.perform_action(partial(screen.handle_notification, ChangeNotification(Topic.LOBBY)))
                await app.run_until(
                    lambda: (
                        all(clock.seconds for clock in screen.game_controller.build_clock_views().values())
                        or screen.game_controller.is_over
                    )
                )
            elif keys := (KEYS | script.keys).get(step):
                await app.press_keys(*keys)
            else:
                await app.play_moves(step)
            await app.run_until(lambda: not screen.game_controller.task and app.screen is screen)
            await app.wait_for_idle()
            check_output(app.message)


async def run_script_in_plain_mode(scenario, script, check_output):
    output = io.StringIO()
    # An empty line makes the REPL poll for the events of a callable step.
    lines = [(partial(step, scenario), "") if callable(step) else (step,) for step in script.steps]
    steps = [item for line in lines for item in (*line, lambda: check_output(output.getvalue()))]
    with pytest.raises(QuitInterrupt):
        GameRepl(Console(ScriptedInput(*steps), output), scenario.bob, GameController(scenario.session)).run()


async def run_script_in_page(scenario, script, check_output):
    stores = SimpleNamespace(club=scenario.store, in_memory=Store(None))
    tab = TabSession(BrowserSession(stores, RemoteBackend(), "bob", lambda: None))

    def send_request(**params):
        view = tab.handle_request(params)
        while task := tab.background_task:
            view = tab.on_task_done(task, task.run(SearchLimits()))
        return view

    view = send_request(cmd="open", value=f"/game/{scenario.session.stored_game.id}")
    for step in script.steps:
        view_fields = {name: view[name] for name in ("path", "token", "offersToken")}
        if callable(step):
            step(scenario)
            view = send_request(cmd="refresh")
        elif step in KEYS:
            label = BUTTONS.get(step, step.capitalize())
            [button] = (button for button in iter_components(view) if button.get("label", "").startswith(label))
            view = send_request(cmd=button["cmd"], value=button["value"], **view_fields)
        else:
            view = send_request(cmd="move", value=step, **view_fields)
        check_output(" ".join([view["message"], *(action.get("text", "") for action in view["actions"])]))


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
async def test_front_ends_agree_after_every_step(script, monkeypatch, rng, advance_game_clock):
    runs, poll_events = [], GameController.poll_events

    def poll_and_record_events(controller):
        runs[-1].controller = controller
        runs[-1].events += (new_events := poll_events(controller))
        return new_events

    def check_and_record_view(displayed_text):
        view = runs[-1].controller.build_view()
        for message in view.messages:
            if message.kind in (MessageKind.NOTICE, MessageKind.RESULT, MessageKind.HINT, MessageKind.CHAT):
                assert message.text in displayed_text
        runs[-1].views.append(replace(view, game=replace(view.game, clock_updated_at=None)))

    monkeypatch.setattr(GameController, "poll_events", poll_and_record_events)
    for run_script in (run_script_in_tui, run_script_in_plain_mode, run_script_in_page):
        rng.setstate(random.Random(1).getstate())
        runs.append(SimpleNamespace(events=[], views=[]))
        await run_script(Scenario(script, advance_game_clock), script, check_and_record_view)
    tui, plain, page = runs
    assert " ".join(type(event).__name__ for event in tui.events) == script.events
    assert tui.events == plain.events == page.events
    assert len(tui.views) == len(script.steps)
    assert tui.views == plain.views == page.views
