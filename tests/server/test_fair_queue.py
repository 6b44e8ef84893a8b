from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from loa_tui.server.http.workers import FairQueue

paths = st.tuples(st.integers(0, 3), st.integers(0, 3))


def pop_item_and_record_cost(queue, get_cost):
    item = queue.pop()
    queue.record_item_cost(get_cost(item))
    return item


@given(st.lists(paths | st.floats(0, 1), max_size=200))
def test_items_with_same_path_are_popped_in_push_order(steps):
    queue, pushed, popped = FairQueue(), [], []
    for index, step in enumerate(steps):
        if isinstance(step, tuple):
            pushed.append((step, index))
            queue.push(step, pushed[-1])
        elif queue:
            popped.append(pop_item_and_record_cost(queue, lambda item, cost=step: cost))
    while queue:
        popped.append(pop_item_and_record_cost(queue, lambda item: 1))
    assert sorted(popped, key=lambda item: item[0]) == sorted(pushed)


@given(st.integers(1, 50), st.integers(1, 20))
def test_client_addresses_get_equal_run_time_despite_item_cost(cookie_count, heavy_cost):
    queue, costs, totals = FairQueue(), {"heavy": heavy_cost, "light": 1}, Counter()
    for index in range(400):
        queue.push(("heavy", index % cookie_count), "heavy")
        queue.push(("light", 0), "light")
    for _ in range(400):
        address = pop_item_and_record_cost(queue, costs.get)
        totals[address] += costs[address]
        assert abs(totals["heavy"] - totals["light"]) <= heavy_cost


def test_newly_added_flows_do_not_starve_an_existing_flow():
    queue, order = FairQueue(), []
    for _ in range(5):
        queue.push(["old"], "old")
    for index in range(30):
        queue.push([index], "new")
        order.append(pop_item_and_record_cost(queue, lambda item: 1))
    assert order.count("old") == 5


def test_idle_flows_are_deleted_under_constant_load():
    queue = FairQueue()
    queue.push([-1], None)
    for index in range(1000):
        queue.push([index], None)
        pop_item_and_record_cost(queue, lambda item: 1)
    assert len(queue._flows) < 100
