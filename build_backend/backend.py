"""PEP 517 backend that wraps setuptools, and adds Zig as a build requirement if there is no C compiler.

An older Python must be able to parse this file in order to print the version error, so it uses no newer syntax.
"""

from setuptools import build_meta
from setuptools.build_meta import (
    build_editable,
    build_sdist,
    build_wheel,
    get_requires_for_build_sdist,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

import loa_tui  # noqa: F401 (exits with the version error on an older Python)
from build_backend import compilers

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]


def get_requires_for_build_wheel(config_settings: dict[str, str | list[str] | None] | None = None) -> list[str]:
    return [*build_meta.get_requires_for_build_wheel(config_settings), *compilers.list_build_requirements()]


def get_requires_for_build_editable(config_settings: dict[str, str | list[str] | None] | None = None) -> list[str]:
    return [*build_meta.get_requires_for_build_editable(config_settings), *compilers.list_build_requirements()]
