"""Test driver that sends input to the Textual app and reads its screen, built on Textual's `Pilot`."""

import asyncio
from contextlib import asynccontextmanager

from textual import events
from textual.dom import NoScreen

from loa_tui.game.session import GameSession
from loa_tui.presenters.game import GameController
from loa_tui.rules.bitboard import SQUARE_NAMES, SQUARES_BY_NAME
from loa_tui.tui.app import LoaApp
from loa_tui.tui.screens import home
from loa_tui.tui.screens.home import HomeScreen
from tests.support.polling import async_wait_until

_KEY_NAMES = {"?": "question_mark", "-": "minus", " ": "space", "=": "equals_sign", "/": "slash", ".": "full_stop"}


class AppDriver:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return self.app.screen

    @property
    def board(self):
        return self.screen.board

    @property
    def history(self):
        """The `History` that the board displays."""
        return self.board._history

    @property
    def border_line_labels(self):
        return self.board.query_one("BoardBorder").state.line_labels

    @property
    def key_bar_text(self):
        return self.text.splitlines()[-1]

    def render_strips(self):
        return self.screen._compositor.render_strips()

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.render_strips())

    @property
    def message(self):
        return self.screen.message.content.plain

    def send_keys(self, *keys):
        """Post a key event for each of `keys`, with no delay between them."""
        for key in keys:
            self.app.post_message(events.Key(_KEY_NAMES.get(key, key), key if len(key) == 1 else None))

    async def press_keys(self, *keys):
        self.send_keys(*keys)
        await self.wait_for_idle()

    async def wait_for_idle(self):
        done = asyncio.Event()
        self.app.call_later(done.set)
        await self.run_until(lambda: done.is_set() or not self.app.is_running)
        if self.app.is_running:
            await self.pilot.pause(0.001)

    async def wait_for_paint(self):
        """Wait until no widget has a pending message, layout or repaint."""

        def has_pending_work(node):
            return node.message_queue_size or node._repaint_required or node._layout_required

        await self.wait_for_idle()
        await self.run_until(
            lambda: (
                not (
                    self.screen._dirty_widgets or any(map(has_pending_work, self.screen.walk_children(with_self=True)))
                )
            )
        )

    async def play_moves(self, *moves):
        for move in (move_text for text in moves for move_text in str(text).split()):
            if move != "pass":
                # The x is ignored, but tells the parser that no magic suffix follows.
                self.send_keys(*move, "x")
        await self.wait_for_idle()

    async def run_until(self, predicate):
        """Run the app until `predicate()` returns true. On timeout, raise an error that includes the screen's text."""
        interval_seconds = 0.001

        def evaluate_predicate():
            try:
                return predicate()
            except NoScreen:
                return False  # A screen has been pushed, but its widgets are not mounted yet.

        async def sleep_with_backoff():
            # Rendering the screen for `predicate` takes longer than most of the awaited events.
            nonlocal interval_seconds
            await asyncio.sleep(interval_seconds := min(2 * interval_seconds, 0.05))

        await async_wait_until(
            evaluate_predicate,
            between_polls=sleep_with_backoff,
            describe_failure=lambda: f"predicate was still false on:\n{self.text}",
        )

    async def wait_for_text(self, text):
        await self.run_until(lambda: text in self.text)

    async def select_item(self, label):
        """Select the menu row or tab named `label` with the keyboard.

        If `label` is a tab of the home screen's "You" or "Learn" section, open that section first.
        """
        for section, tabs in (("You", home.get_profile_tabs), ("Learn", home.get_learning_tabs)):
            if isinstance(self.screen, HomeScreen) and label in tabs(self.app.user):
                await self.select_item(section)
        if label in self.screen.tabs:
            while self.screen.tab != label:
                await self.press_keys("tab")
            return await self.wait_for_paint()
        for _ in self.screen.menu.rows:
            if label in self.screen.menu.selected_row.label:
                return await self.press_keys("enter")
            await self.press_keys("down")
        raise AssertionError(f"no menu row has {label=} on this screen:\n{self.text}")

    def list_squares_with_state(self, **expected_state):
        """Return the sorted names of the squares whose state has the attribute values in `expected_state`."""
        cells = (
            cell
            for cell in self.board.cells
            if all(getattr(cell.state, name) == value for name, value in expected_state.items())
        )
        return sorted(f"{'abcdefgh'[cell.square % 8]}{cell.square // 8 + 1}" for cell in cells)

    def get_arrow_targets(self):
        """Return a mapping from the `MoveRole` of each arrow on the board to the name of its target square."""
        ends = (
            (arrow.role, cell.square)
            for cell in self.board.cells
            for arrow in cell.state.annotations
            if arrow.is_target
        )
        return {role: SQUARE_NAMES[square] for role, square in ends}

    async def send_mouse_action(self, action, square_name):
        """Call the `Pilot` method named `action` on the square `square_name`."""
        await getattr(self.pilot, action)(
            next(cell for cell in self.board.cells if cell.square == SQUARES_BY_NAME[square_name])
        )
        await self.wait_for_idle()

    async def click_square(self, square_name):
        await self.send_mouse_action("click", square_name)


@asynccontextmanager
async def run_app(user, startup_target=None, size=(80, 24), **options):
    if isinstance(startup_target, GameSession):
        startup_target = GameController(startup_target)
    async with LoaApp(user, startup_target, **options).run_test(size=size) as pilot:
        driver = AppDriver(pilot)
        await driver.wait_for_idle()
        yield driver
