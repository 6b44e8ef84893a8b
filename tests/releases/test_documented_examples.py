"""Tests that the examples in the manual of each release still run. An example that several releases share runs once.

Commands run on a data directory created by release 3. Each release has its doctests in api_examples.txt, and its other
examples in examples.toml under these keys:

- `executed_commands`: command lines that must succeed. Commands that depend on each other are joined by `&&`.
- `parsed_commands`: command lines that are only parsed, because they start a server or need a running server.
- `ssh_commands`: commands that must succeed over SSH.
- `default_limits`: `--limit` values that must equal the defaults.
- `machine_dependent_limits`: `--limit` values whose defaults depend on the machine.
- `plain_sessions`, `club_sessions`: `input` lines for plain mode, run locally and over SSH respectively. Each line must
  be recognized, and the output must match the `expected` patterns in order.
- `protocol_sessions`: `exchanges`, each with an input line and the patterns that its response must match. No output
  line may match the `error` pattern.
"""

import asyncio
import doctest
import re
import shlex
import shutil
import tomllib
from subprocess import PIPE

import pytest

from loa_tui.cli import arguments
from loa_tui.server.limits import Limits
from tests.support.helpers import CASES_DIRECTORY, RELEASE_2, only_unix
from tests.support.program import LOA_COMMAND
from tests.support.releases import (
    RELEASE_3,
    RELEASES,
    extract_archive,
    load_release_json,
    run_command,
    start_server_at_time,
)
from tests.support.server_process import derive_client_key

MANUALS = [tomllib.loads((release / "examples.toml").read_text()) for release in RELEASES]
UNRECOGNIZED_COMMAND = re.compile(r"not a move|not how \w+ is used")


def list_documented_examples(key):
    """Return the distinct examples under `key` in the examples.toml files of all releases."""
    return list({repr(example): example for manual in MANUALS for example in manual.get(key, [])}.values())


def split_command_arguments(command):
    return shlex.split(command.removeprefix("loa"))


def assert_output_matches_expected_patterns(output, session):
    assert not UNRECOGNIZED_COMMAND.search(output), output
    offset = 0
    for pattern in session["expected"]:
        match = re.compile(pattern).search(output, offset)
        assert match, f"no match for {pattern!r} after offset {offset} of:\n{output}"
        offset = match.end()


@pytest.mark.parametrize("release", RELEASES[RELEASES.index(RELEASE_2) :], ids=lambda release: release.name)
def test_documented_api_doctests_pass(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = release / "api_examples.txt"
    result = doctest.testfile(str(path), module_relative=False, optionflags=doctest.ELLIPSIS)
    assert (result.failed, result.attempted) == (0, path.read_text().count(">>> "))


@pytest.fixture
def example_files(tmp_path, monkeypatch):
    """Create the files that the documented examples refer to, in a directory that becomes the working directory and
    `~`.
    """
    (tmp_path / "WTHOR").mkdir()
    for name in ("WTHOR/2024.wtb", "2025.wtb", "2026.wtb"):
        shutil.copy(CASES_DIRECTORY / "brought/games.wtb", tmp_path / name)
    for name in ("game.pgn", "club.pgn"):
        shutil.copy(RELEASE_3 / "records/2.pgn", tmp_path / name)
    (tmp_path / "game.txt").write_text("1. d1-b3 h5-g4 2. b1-b4\n")
    (tmp_path / "ann.pub").write_text(
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIJGcCN2Ckgfc66jHwKdIE/jfDcX73yAceg2Te4a9U+O0\n"
    )
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))


@pytest.mark.parametrize("commands", list_documented_examples("executed_commands"))
def test_documented_command_succeeds(commands, example_files, data_directory):
    extract_archive(RELEASE_3 / ("club.zip" if commands.startswith("loa club") else "home.zip"), data_directory)
    for command in commands.split(" && "):
        assert run_command(*split_command_arguments(command))


@pytest.mark.parametrize("command", list_documented_examples("parsed_commands"))
def test_documented_command_line_parses(command):
    assert callable(arguments.parse_args(split_command_arguments(command)).run)


def test_documented_defaults_of_server_limits_are_unchanged():
    for limit in list_documented_examples("default_limits"):
        assert Limits().apply_overrides([limit]) == Limits(), limit


@pytest.mark.parametrize(
    "session", list_documented_examples("plain_sessions"), ids=lambda session: ",".join(session["input"][:3])
)
def test_documented_plain_mode_commands_are_recognized(session, data_directory):
    extract_archive(RELEASE_3 / "home.zip", data_directory)
    assert_output_matches_expected_patterns(
        run_command(*split_command_arguments(session["command"]), input_lines=session["input"]), session
    )


def test_unknown_plain_mode_command_matches_error_pattern():
    assert UNRECOGNIZED_COMMAND.search(run_command("play", input_lines=["nonsense"]))


@only_unix
async def test_server_accepts_documented_examples(data_directory):
    extract_archive(RELEASE_3 / "club.zip", data_directory)
    limits = [
        f"--limit={limit}"
        for key in ("default_limits", "machine_dependent_limits")
        for limit in list_documented_examples(key)
    ]
    with start_server_at_time(
        load_release_json(RELEASE_3, "browsers")["timestamp"] + 3600, data_directory, "--web", "0", *limits
    ) as server:

        async def run_ssh_command(command, **options):
            async with await server.connect_ssh("ann", derive_client_key("ann")) as connection:
                result = await connection.run(command, timeout=120, **options)
            assert result.exit_status == 0, (command, result.stdout, result.stderr)
            return result.stdout

        async def run_plain_mode_over_ssh(input_lines):
            return await run_ssh_command("plain", term_type="dumb", input="\n".join([*input_lines, "quit\n"]))

        for command in list_documented_examples("ssh_commands"):
            assert await run_ssh_command(command), command
        for session in list_documented_examples("club_sessions"):
            assert_output_matches_expected_patterns(await run_plain_mode_over_ssh(session["input"]), session)
        assert UNRECOGNIZED_COMMAND.search(await run_plain_mode_over_ssh(["join"]))


@pytest.mark.parametrize(
    "session", list_documented_examples("protocol_sessions"), ids=lambda session: session["command"]
)
async def test_engine_protocol_gives_documented_responses(session):
    process = await asyncio.create_subprocess_exec(
        *LOA_COMMAND, *split_command_arguments(session["command"]), stdin=PIPE, stdout=PIPE
    )
    try:
        async with asyncio.timeout(30):
            for request, *patterns in session["exchanges"]:
                process.stdin.write(f"{request}\n".encode())
                while patterns:
                    line = (await process.stdout.readline()).decode()
                    assert line, f"the engine exited before {request!r} matched {patterns}"
                    assert not re.search(session["error"], line), (request, line)
                    matched = next((pattern for pattern in patterns if re.search(pattern, line.rstrip())), None)
                    if matched:
                        patterns.remove(matched)
            assert await process.wait() == 0
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
