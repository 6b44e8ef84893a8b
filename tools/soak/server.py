"""The server under test, with admin commands and fault injection."""

import asyncio
import os
import random
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from tests.support.server_process import ServerProcess

FAULTS = ("lock", "full disk", "freeze", "kill", "lock, then freeze", "full disk, then kill", "pause")
FAULT_SECONDS_RANGE = (0.2, 14)
_COMMAND_TIMEOUT_SECONDS = 60


class Server:
    """A `loa serve` process that can be killed and restarted.

    The `per-address` limit is set to 128, and all other server limits have their default values.
    """

    def __init__(self, program: Sequence[str], data_directory: Path) -> None:
        self._program, self.data_directory = program, data_directory
        self.kill_count = 0
        self.is_listening = asyncio.Event()
        """Set while the server is listening. Clients wait for this event, since another program may take a killed
        server's ports.
        """
        self.server_process = self._start_process()
        self.is_listening.set()

    def _start_process(self) -> ServerProcess:
        return ServerProcess(self.data_directory, "--web", "0", "--limit", "per-address=128", program=self._program)

    def kill(self) -> None:
        self.is_listening.clear()
        if self.server_process.process.poll() is None:
            self.server_process.signal_all_processes(signal.SIGKILL)
            self.server_process.process.communicate()

    async def run_club_command(self, *arguments: object) -> str:
        """Run `loa club` with `arguments`, and return its standard output."""
        process = await asyncio.to_thread(
            subprocess.run,
            [*self._program, "club", *map(str, arguments)],
            env=os.environ | {"LOA_HOME": str(self.data_directory)},
            check=True,
            stdout=subprocess.PIPE,
            text=True,
            timeout=_COMMAND_TIMEOUT_SECONDS,
        )
        return str(process.stdout)

    async def inject_fault(self, fault: str, rng: random.Random, on_kill: Callable[[], object]) -> None:
        """Apply each step of `fault`, an entry of `FAULTS`, for a duration drawn from `rng`, and then undo all steps.

        `on_kill` is called after a step kills the server.
        """
        contexts = {
            "lock": self.server_process.lock_store,
            "full disk": self.server_process.simulate_full_disk,
            "freeze": self.server_process.suspend_processes,
        }
        with ExitStack() as stack:
            for part in fault.split(", then "):
                if part == "kill":
                    self.kill_count += 1
                    self.kill()
                    on_kill()
                elif part == "pause":
                    await self.run_club_command("pause")
                else:
                    stack.enter_context(contexts[part]())
                await asyncio.sleep(rng.uniform(*FAULT_SECONDS_RANGE))
        if fault == "pause":
            await self.run_club_command("resume")
        elif fault.endswith("kill"):
            self.server_process = await asyncio.to_thread(self._start_process)
            self.is_listening.set()
