"""A CLI runner that forks from a process with `loa_tui` preloaded, which saves a third of a second per run."""

import multiprocessing
import os
import sys
import tempfile

lazy from loa_tui import cli

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [__name__, "loa_tui.cli", "loa_tui.cli.output_commands", "loa_tui.plain", "loa_tui.club.backup_commands"]
)
_TIMEOUT_SECONDS = 120


def _run_cli_in_child(arguments, directory, environment, working_directory):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(working_directory)
    for descriptor, (name, mode) in enumerate((("stdin", "r"), ("stdout", "w"), ("stderr", "w"))):
        with open(os.path.join(directory, name), mode) as file:
            stream = open(os.dup(file.fileno()), mode)  # noqa: SIM115
            os.dup2(file.fileno(), descriptor)
        setattr(sys, name, stream)
    sys.exit(cli.main(arguments))


def run_cli_in_fork(arguments, input_bytes):
    """Run `loa` with `arguments` and `input_bytes`, and return its exit status, standard output and standard error."""
    with tempfile.TemporaryDirectory() as directory:
        with open(os.path.join(directory, "stdin"), "wb") as file:
            file.write(input_bytes)
        process = _context.Process(
            target=_run_cli_in_child, args=(list(map(str, arguments)), directory, dict(os.environ), os.getcwd())
        )
        process.start()
        process.join(_TIMEOUT_SECONDS)
        if process.exitcode is None:
            process.kill()
            raise TimeoutError(f"loa with {arguments=} did not exit within {_TIMEOUT_SECONDS} seconds")
        with (
            open(os.path.join(directory, "stdout"), "rb") as output,
            open(os.path.join(directory, "stderr"), "rb") as errors,
        ):
            return process.exitcode, output.read().decode(), errors.read().decode()
