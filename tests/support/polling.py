"""The polling loop that tests and their clients use to wait for a condition."""

import asyncio
import time
from collections.abc import Awaitable, Callable

DEFAULT_TIMEOUT = 30.0
POLL_INTERVAL_SECONDS = 0.01


def wait_until[Result](
    predicate: Callable[[], Result],
    timeout: float = DEFAULT_TIMEOUT,
    *,
    between_polls: Callable[[], object] = lambda: time.sleep(POLL_INTERVAL_SECONDS),
    describe_failure: Callable[[], str] = lambda: "predicate was still false",
) -> Result:
    """Call `predicate` until it returns a truthy value, and return that value.

    `between_polls` is called after each false result. The default callback sleeps; a client can pass one that reads its
    input instead. After `timeout` seconds, raise `TimeoutError` with the message that `describe_failure` returns.
    """
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"timeout={timeout}s expired: {describe_failure()}")
        between_polls()
    return result


async def async_wait_until[Result](
    predicate: Callable[[], Result],
    timeout: float = DEFAULT_TIMEOUT,
    *,
    between_polls: Callable[[], Awaitable[object]] = lambda: asyncio.sleep(POLL_INTERVAL_SECONDS),
    describe_failure: Callable[[], str] = lambda: "predicate was still false",
) -> Result:
    """Poll `predicate` as `wait_until` does, but await `between_polls`, which is cancelled when `timeout` expires."""
    try:
        async with asyncio.timeout(timeout):
            while not (result := predicate()):
                await between_polls()
    except TimeoutError as error:
        raise TimeoutError(f"timeout={timeout}s expired: {describe_failure()}") from error
    return result
