"""Tests that the build requires Zig only if there is no suitable C compiler and pip can install Zig."""

import pytest

from build_backend import compilers
from tests.support.helpers import only_unix


@pytest.fixture
def set_available_programs(monkeypatch):
    """Return a function that mocks which build programs are installed.

    The function takes the names of the installed programs, and `has_zig`, which is whether pip can install Zig.
    """

    def configure_available_programs(*programs, has_zig=True):
        def fake_command_check(command, env=None):
            if "pip" in command:
                return "pip" in programs and (has_zig or "install" not in command)
            return command[0] in programs

        monkeypatch.setattr(compilers, "_is_command_successful", fake_command_check)

    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setitem(compilers.sysconfig.get_config_vars(), "CC", "cc")
    monkeypatch.setattr(compilers.shutil, "which", lambda name: None)
    return configure_available_programs


@only_unix
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_zig_is_not_required_if_system_compiler_exists(set_available_programs, compiler):
    set_available_programs(compiler, "pip")
    assert (compilers.find_system_compiler(), compilers.list_build_requirements()) == (compiler, [])


@only_unix
def test_compiler_command_from_sysconfig_keeps_its_flags(set_available_programs, monkeypatch):
    set_available_programs("gcc", "pip")
    monkeypatch.setitem(compilers.sysconfig.get_config_vars(), "CC", "gcc -pthread")
    assert compilers.find_system_compiler() == "gcc -pthread"


@pytest.mark.parametrize("programs", [["pip"], []])
def test_zig_is_required_if_no_compiler_is_installed(set_available_programs, programs):
    set_available_programs(*programs)
    assert compilers.list_build_requirements() == [compilers.ZIG_REQUIREMENT]


def test_zig_is_not_required_if_it_cannot_be_installed(set_available_programs):
    set_available_programs("pip", has_zig=False)
    assert compilers.list_build_requirements() == []


def test_cc_environment_variable_overrides_compiler_detection(set_available_programs, monkeypatch):
    set_available_programs("gcc", "pip")
    monkeypatch.setenv("CC", "false")
    assert (compilers.find_system_compiler(), compilers.list_build_requirements()) == ("false", [])


def test_windows_build_requires_zig_even_if_gcc_is_installed(set_available_programs, monkeypatch):
    set_available_programs("gcc", "pip")
    monkeypatch.setattr(compilers.sys, "platform", "win32")
    assert compilers.list_build_requirements() == [compilers.ZIG_REQUIREMENT]
