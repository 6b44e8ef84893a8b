"""Tests of the shared polling loops."""

import asyncio

import pytest

from tests.support.polling import async_wait_until, wait_until


def test_wait_until_returns_first_truthy_value():
    values = [None, 0, "ready", "unused"]
    assert wait_until(lambda: values[0], between_polls=lambda: values.pop(0)) == "ready"


def test_wait_until_raises_after_timeout():
    with pytest.raises(TimeoutError, match="timeout=0s expired: no reply"):
        wait_until(lambda: False, 0, describe_failure=lambda: "no reply")


async def test_async_wait_until_returns_first_truthy_value():
    values = iter([None, 0, "ready", "unused"])
    assert await async_wait_until(lambda: next(values)) == "ready"


async def test_async_timeout_cancels_blocked_read():
    with pytest.raises(TimeoutError, match="timeout=0s expired: no reply"):
        await async_wait_until(
            lambda: False, 0, between_polls=asyncio.Event().wait, describe_failure=lambda: "no reply"
        )
