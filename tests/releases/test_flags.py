"""Tests that the command-line flags of earlier releases keep their defaults and choices."""

import pytest

from loa_tui.cli.arguments import build_parser
from tests.releases.flags import list_flags
from tests.support.releases import RELEASES, load_release_json


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_released_flags_stay_backward_compatible(release):
    flags = list_flags(build_parser())
    for name, expected in load_release_json(release, "flags").items():
        assert flags[name]["default"] == expected["default"], name
        assert flags[name]["required"] <= expected["required"], name
        assert not flags[name]["choices"] or set(expected["choices"]) <= set(flags[name]["choices"]), name
