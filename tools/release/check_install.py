"""Installs the project in two ways, and tests each installation outside the checkout.

The first is a compiled wheel that is built from the sdist. The second is from a local git URL, with the C compiler
disabled.
"""

import argparse
import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import urlopen

import aiohttp

from tests.support.terminal import Terminal
from tests.support.websocket_client import WebSocketClient
from tools.release import commits

IGNORE_ARTIFACTS = shutil.ignore_patterns(".*", "build", "dist", "*.so", "*.egg-info", "__pycache__", "node_modules")


def run_command(*command: str | Path, stdin_text: str | None = None, **env: str) -> str:
    result = subprocess.run(command, input=stdin_text, capture_output=True, text=True, env=os.environ | env, cwd="/")
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def check_terminal_ui_runs(executable: Path, kernel: str) -> None:
    """Assert that the `play`, `puzzle` and `study` commands of the installed `executable` work.

    These commands need the package's data files. `kernel` is the build type that `--version` must report: "compiled" or
    "interpreted".
    """
    with tempfile.TemporaryDirectory() as data_directory:
        assert kernel in (version := run_command(executable, "--version")), version
        output = run_command(
            executable,
            "play",
            "--level",
            "hard",
            stdin_text="b1-b3\nnew reversi\nf5\npuzzle\nstop\npuzzle 1\n",
            LOA_HOME=data_directory,
        )
        assert all(expected in output for expected in ("White moved", "White played", "join in 1 move")), output
        # The puzzle's type depends on the date, but it is always a Reversi puzzle.
        assert re.search(r"Puzzle of the day.*\nBlack, \d+ discs?:", output), output
        for command, expected_text in (("puzzle", "Puzzle of the day"), ("study", "Black, book")):
            with Terminal([str(executable), command], cwd=Path(data_directory), LOA_HOME=data_directory) as terminal:
                terminal.wait_for_text(expected_text)
        with Terminal([str(executable), "play"], cwd=Path(data_directory), LOA_HOME=data_directory) as terminal:
            terminal.wait_for_text("to move")
            terminal.send_keys("b1b3")
            terminal.wait_for_text("White moved")
            terminal.send_keys("q")
            assert terminal.wait_for_exit() == 0, terminal.text


def check_web_server_runs(executable: Path) -> None:
    """Check that the server of `executable` serves every static file and can import its server-only dependencies."""
    with tempfile.TemporaryDirectory() as data_directory:
        command, env = (
            [str(executable), "serve", "--port", "0", "--web", "0"],
            os.environ | {"LOA_HOME": data_directory},
        )
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=data_directory, env=env) as server:
            try:
                assert server.stdout
                base_url = (server.stdout.readline() + server.stdout.readline()).split()[-1]
                for file in (commits.CHECKOUT / "loa_tui/web/static").iterdir():
                    if file.suffix != ".ts":
                        assert urlopen(f"{base_url}/static/{file.name}").read() == file.read_bytes()
                asyncio.run(create_friend_invitation(base_url))
            finally:
                server.terminate()


async def create_friend_invitation(base_url: str) -> None:
    async with aiohttp.ClientSession() as session:
        tab = await WebSocketClient.connect(session, base_url, "ann")
        await tab.open_path("/friend")
        await tab.run_action("invite", game="loa", side="black", stakes="rated")
        await tab.wait_for_view("QR code")


def check_installation(python: str, source: str, directory: Path, kernel: str, **env: str) -> None:
    run_command(python, "-m", "venv", "--without-pip", directory)
    pip = (python, "-m", "pip", "--python", directory / "bin/python")
    run_command(*pip, "install", "--no-compile", "--no-cache-dir", source, **env)
    check_terminal_ui_runs(directory / "bin/loa", kernel)
    check_web_server_runs(directory / "bin/loa")
    print(f"ok: {source} plays {kernel}")


def create_git_repository_from_checkout(output_directory: Path) -> str:
    """Commit a copy of the working tree to a new git repository in `output_directory`, and return its URL for pip."""
    shutil.copytree(commits.CHECKOUT, output_directory, ignore=IGNORE_ARTIFACTS)
    shutil.copy(commits.CHECKOUT / ".gitignore", output_directory)
    git = ("git", "-C", str(output_directory), "-c", "user.name=loa-tui", "-c", "user.email=loa-tui@localhost")
    for arguments in (("init",), ("add", "--all"), ("commit", "--message=Copy the working tree")):
        # The user's configuration could require a signature or run hooks.
        run_command(*git, *arguments, GIT_CONFIG_GLOBAL=os.devnull)
    return f"git+{output_directory.as_uri()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="the Python to install into")
    python = parser.parse_args().python
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        git_url = create_git_repository_from_checkout(directory / "source")
        run_command(sys.executable, "-m", "build", "--sdist", "--outdir", directory, directory / "source")
        [sdist] = directory.glob("*.tar.gz")

        def check_wheel_installation() -> None:
            run_command(python, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", "--wheel-dir", directory, sdist)
            check_installation(python, str(next(directory.glob("*.whl"))), directory / "wheel", "compiled")

        with ThreadPoolExecutor() as pool:
            checks = [
                pool.submit(check_wheel_installation),
                pool.submit(check_installation, python, git_url, directory / "git", "interpreted", CC="false"),
            ]
        for check in checks:
            check.result()


if __name__ == "__main__":
    main()
