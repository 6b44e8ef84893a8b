import sys

import pytest


@pytest.fixture
def run_tool(monkeypatch, capsys):
    """Return a function that calls `module.main()` with command-line `args`, and returns its status and stdout."""

    def run_main(module, *args):
        monkeypatch.setattr(sys, "argv", [module.__name__, *map(str, args)])
        status = module.main()
        return status or 0, capsys.readouterr().out

    return run_main
