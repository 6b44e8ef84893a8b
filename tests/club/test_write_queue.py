"""Tests of write ordering, retries and shutdown in the server's write queue."""

from functools import partial
from unittest.mock import Mock

from loa_tui.club.db_worker import WriteQueue
from loa_tui.storage import StoreError
from tests.support.polling import wait_until

DISK_FULL_ERROR = StoreError("the disk is full")


def test_failed_write_is_retried_before_later_writes():
    calls = []
    write_queue = WriteQueue(partial(calls.append, "idle"), calls.append, calls.append)
    write_queue.enqueue_write(Mock(side_effect=[DISK_FULL_ERROR, DISK_FULL_ERROR, None]))
    write_queue.enqueue_write(partial(calls.append, "second write"))
    write_queue.start()
    wait_until(lambda: "idle" in calls)
    write_queue.close()
    assert calls[:6] == [False, DISK_FULL_ERROR, DISK_FULL_ERROR, "second write", True, "idle"]


def test_close_discards_writes_after_first_failure():
    write_queue = WriteQueue(Mock(), Mock(), Mock())
    writes = [Mock(), Mock(side_effect=DISK_FULL_ERROR), Mock()]
    for write in writes:
        write_queue.enqueue_write(write)
    write_queue.start()
    write_queue.close()
    assert [write.called for write in writes] == [True, True, False]
