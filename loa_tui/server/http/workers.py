"""Worker threads and a fair queue for database calls and searches, which must not block the event loop."""

import asyncio
import heapq
import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from enum import Enum, auto
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from loa_tui.server.limits import Limits

_MIN_PRUNE_COUNT = 64


class FairQueue[Item]:
    """A queue that implements hierarchical start-time fair queueing, for items whose run time is not known in advance.

    The queue is a tree of sub-queues, called flows. The `path` argument of `push` selects a flow with one key for each
    tree level, and must always have the same length. Non-empty flows with the same parent receive equal shares of the
    parent's run time. Items with the same `path` are popped in FIFO order.

    After each `pop`, report the item's run time to `record_item_cost` before calling `pop` again.
    """

    def __init__(self) -> None:
        self._item_count = 0
        """The number of queued items, including a popped item whose cost has not yet been recorded."""
        self._items: deque[Item] = deque()
        self._flows: dict[Hashable, FairQueue[Item]] = {}
        self._waiting_flows: list[tuple[float, int, FairQueue[Item]]] = []
        self._running_flow: FairQueue[Item] | None = None
        self._sequence = itertools.count()
        self._virtual_time = 0.0
        self._start_tag = 0.0
        """The virtual time, in the parent queue, at which this flow's next item is due."""

    def __len__(self) -> int:
        return self._item_count

    def push(self, path: Sequence[Hashable], item: Item) -> None:
        self._item_count += 1
        if not path:
            self._items.append(item)
            return
        if (flow := self._flows.get(path[0])) is None:
            flow = self._flows[path[0]] = FairQueue()
        if not flow:
            flow._start_tag = max(flow._start_tag, self._virtual_time)
            self._enqueue_flow(flow)
        flow.push(path[1:], item)

    def pop(self) -> Item:
        """Select the flow that has consumed the least run time, and remove and return that flow's oldest item.

        A flow is the sub-queue of the items that have the same `path`.
        """
        if self._items:
            return self._items.popleft()
        start_tag, _, self._running_flow = heapq.heappop(self._waiting_flows)
        self._virtual_time = max(self._virtual_time, start_tag)
        return self._running_flow.pop()

    def record_item_cost(self, cost: float) -> None:
        """Add `cost`, the run time of the last popped item, to the consumed run time of each flow (sub-queue) that held
        the item.
        """
        self._item_count -= 1
        flow, self._running_flow = self._running_flow, None
        if flow is None:
            return
        flow.record_item_cost(cost)
        flow._start_tag += cost
        # Otherwise a stream of new flows would hold the virtual time still, and starve every older flow.
        self._virtual_time += cost / (len(self._waiting_flows) + 1)
        if flow:
            self._enqueue_flow(flow)
        self._prune_idle_flows()

    def _enqueue_flow(self, flow: FairQueue[Item]) -> None:
        heapq.heappush(self._waiting_flows, (flow._start_tag, next(self._sequence), flow))

    def _prune_idle_flows(self) -> None:
        """Delete the empty flows (sub-queues) whose consumed run time no longer affects the scheduling order."""
        if not self._item_count:
            self._flows.clear()
        elif len(self._flows) > 2 * len(self._waiting_flows) + _MIN_PRUNE_COUNT:
            self._flows = {
                key: flow for key, flow in self._flows.items() if flow or flow._start_tag > self._virtual_time
            }


# Background calls get at most 25% of the database thread's time.
_BACKGROUND_SLEEP_RATIO = 3
# How long foreground calls may delay a background call that is due.
_BACKGROUND_DEFERRAL_SECONDS = 0.05


class Sender(NamedTuple):
    """The client for which a database call runs.

    `address_key` is the rate limit key of the client's IP address. `fingerprint` identifies the client's browser.
    """

    address_key: str
    fingerprint: str


_SERVER = Sender("", "")


class SchedulingClass(Enum):
    """The category of a database call, which determines how the call is scheduled.

    The database thread's time for one client IP address is divided equally between `MOVE` calls and `REQUEST` calls.
    `BACKGROUND` calls have a lower priority than both.
    """

    MOVE = auto()
    """Calls that play a move or send one to the opponent. Page loads can't starve these calls, however many tabs make
    them.
    """
    REQUEST = auto()
    BACKGROUND = auto()


class _Call(NamedTuple):
    function: Callable[[], Any]
    result: Future[Any]

    def run(self) -> None:
        if self.result.set_running_or_notify_cancel():
            try:
                self.result.set_result(self.function())
            except Exception as error:
                self.result.set_exception(error)


class WorkerPool:
    """The worker threads of the HTTP listener.

    One database thread runs all `TabSession` calls. Each engine search runs in a separate thread.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        # A search occupies its thread while it waits for a slot, and quick searches must not queue behind it.
        self._search_executor = ThreadPoolExecutor(limits.browsers, "search")
        self._search_semaphores: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._foreground, self._background = FairQueue[_Call](), FairQueue[_Call]()
        self._background_due_at = 0.0
        self._is_closed = False
        self._condition = threading.Condition()
        self._database_thread = threading.Thread(target=self._run_queued_calls, name="tabs", daemon=True)
        self._database_thread.start()

    def run_in_database_thread[Result](
        self,
        function: Callable[[], Result],
        sender: Sender = _SERVER,
        scheduling_class: SchedulingClass = SchedulingClass.REQUEST,
    ) -> asyncio.Future[Result]:
        """Queue `function` for the database thread on behalf of the client `sender`, and return a future of its result.

        The thread's time is shared fairly at three nested levels: first by `sender.address_key`, then by
        `scheduling_class`, and then by `sender.fingerprint`.
        """
        queue = self._background if scheduling_class is SchedulingClass.BACKGROUND else self._foreground
        with self._condition:
            queue.push((sender.address_key, scheduling_class, sender.fingerprint), call := _Call(function, Future()))
            self._condition.notify()
        return asyncio.wrap_future(call.result)

    def _run_queued_calls(self) -> None:
        while True:
            with self._condition:
                if (queue := self._wait_for_queue_with_runnable_call()) is None:
                    return
                call = queue.pop()
            started_at = time.monotonic()
            call.run()
            finished_at = time.monotonic()
            with self._condition:
                queue.record_item_cost(finished_at - started_at)
            if queue is self._background:
                self._background_due_at = finished_at + _BACKGROUND_SLEEP_RATIO * (finished_at - started_at)

    def _wait_for_queue_with_runnable_call(self) -> FairQueue[_Call] | None:
        """Block until a call is ready to run, and return the queue that holds it. Return None after `close`."""
        while not self._is_closed:
            seconds_until_due = self._background_due_at - time.monotonic()
            deferral_seconds = _BACKGROUND_DEFERRAL_SECONDS if self._foreground else 0
            if self._background and seconds_until_due + deferral_seconds <= 0:
                return self._background
            if self._foreground:
                return self._foreground
            self._condition.wait(seconds_until_due if self._background else None)
        return None

    async def run_search[Result](self, address_key: str, function: Callable[[], Result]) -> Result:
        """Run `function` in a search thread, and return its result.

        A semaphore limits the client address `address_key` to `limits.searches_per_address` concurrent searches.
        """
        async with self._search_semaphores.setdefault(
            address_key, asyncio.Semaphore(self._limits.searches_per_address)
        ):
            return await asyncio.get_running_loop().run_in_executor(self._search_executor, function)

    def close(self) -> None:
        self._search_executor.shutdown(cancel_futures=True)
        with self._condition:
            self._is_closed = True
            self._condition.notify()
        self._database_thread.join()
