"""Smoke test that runs a scaled-down soak test against a real server.

The run has SSH and browser players, the load generator and one injected fault.
"""

import sys

import pytest

from loa_tui.server.limits import Limits
from tests.support.polling import async_wait_until
from tools.soak import __main__ as soak
from tools.soak import clients, heavy_client, players, server
from tools.soak.journal import Action, GamePlan

PAIR_COUNT = 4


def run_scaled_down_load_generator(*args):
    """Call `heavy_client._run_load_generator(*args)` limited to one browser and 8 HTTP requests per second."""
    heavy_client.LIMITS = Limits(browsers_per_address=1, requests_a_second=8)
    heavy_client._run_load_generator(*args)


@pytest.mark.skipif(sys.platform != "linux", reason="the soak needs Linux")
def test_short_soak_test_reports_no_failure(monkeypatch, capsys):
    inject_faults = soak.inject_faults

    async def inject_faults_after_warmup(context, load, duration_seconds):
        """Call `inject_faults` once every pair of players has a game and the load generator `load` has received a
        board.

        The soak test reports a failure unless both conditions are met.
        """
        await async_wait_until(lambda: len(context.journal.entries) >= PAIR_COUNT)
        await async_wait_until(lambda: load.counts[heavy_client.LoadCounter.BOARD_VIEWS])
        return await inject_faults(context, load, duration_seconds)

    monkeypatch.setattr(soak, "inject_faults", inject_faults_after_warmup)
    monkeypatch.setattr(soak, "ENTRANT_COUNT", 2)
    monkeypatch.setattr(soak, "ROUND_COUNT", 1)
    monkeypatch.setattr(soak, "FAULTS", ("lock",))
    monkeypatch.setattr(soak, "FAULT_INTERVAL_RANGE", (0.5, 0.5))
    monkeypatch.setattr(server, "FAULT_SECONDS_RANGE", (0.3, 0.3))
    monkeypatch.setattr(heavy_client, "PLY_COUNT", 10)
    monkeypatch.setattr(heavy_client, "_run_load_generator", run_scaled_down_load_generator)
    # A long clock and no stalling, so that no result depends on the machine's speed.
    for module in (soak, clients):
        monkeypatch.setattr(module, "CLOCK", "10+0")
    monkeypatch.setattr(players, "plan_game", lambda *_: GamePlan(2, Action.RESIGN))
    monkeypatch.setattr(sys, "argv", ["soak", "--minutes", "0.005", "--pairs", str(PAIR_COUNT)])

    with pytest.raises(SystemExit) as exit_info:
        soak.main()

    output = capsys.readouterr().out
    assert not exit_info.value.code, output
    assert "1 faults: {'lock': 1}" in output
    assert "1 tournaments with 1 of the games" in output
