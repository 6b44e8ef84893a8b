"""Helpers for the fixtures in tests/data/release_N: databases, records and JSON written by past releases.

The fixture files are never edited.
"""

import json
import os
import time
from pathlib import Path
from unittest import mock
from zipfile import ZipFile

from tests.support.helpers import RELEASE_1, RELEASE_2, TEST_DATA_DIRECTORY, run_cli
from tests.support.server_process import ServerProcess

RELEASE_3 = TEST_DATA_DIRECTORY / "release_3"
RELEASES = (RELEASE_1, RELEASE_2, RELEASE_3)


def load_release_json(release, name):
    return json.loads((release / f"{name}.json").read_text())


def extract_archive(archive_path, output_directory):
    with ZipFile(archive_path) as archive:
        archive.extractall(output_directory)


def run_command(*arguments, input_lines=()):
    """Run `loa` with `arguments` and the stdin lines `input_lines`, assert success, and return its stdout."""
    status, output, errors = run_cli(*arguments, text="".join(f"{line}\n" for line in input_lines))
    assert (status, errors) == (0, "")
    return output


def run_json_command(*arguments):
    return json.loads(run_command(*arguments))


def assert_has_fields(actual, expected, path="$"):
    """Assert that the JSON value `actual` equals `expected`, except that objects in `actual` may have additional keys.

    `path` is the JSONPath of the value, for failure messages.
    """
    if isinstance(expected, dict) and isinstance(actual, dict):
        assert actual.keys() >= expected.keys(), path
        for key, value in expected.items():
            assert_has_fields(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(actual, list):
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_has_fields(actual[index], value, f"{path}[{index}]")
    else:
        assert actual == expected, path


def start_server_at_time(timestamp, data_directory, *arguments):
    """Start `loa serve` on `data_directory` with its wall clock set to the Unix time `timestamp`.

    Setting the clock prevents the data in a fixture from expiring as the real date advances.
    """
    environment = {
        "PYTHONPATH": str(Path(__file__).parents[1] / "releases/shifted_clock"),
        "CLOCK_OFFSET_SECONDS": str(timestamp - time.time()),
    }
    with mock.patch.dict(os.environ, environment):
        return ServerProcess(data_directory, *arguments)
