"""Tests of the rules in docs/architecture.md that import-linter contracts can't check."""

import ast
import importlib
import inspect
import pkgutil
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

import loa_tui
from loa_tui.tui import screens
from loa_tui.tui.base_screen import BaseScreen

PACKAGE = Path(loa_tui.__file__).parent
FRONT_ENDS = ("api.py", "cli", "plain", "command_output.py", "protocols", "server", "tui", "web")


def test_import_graph_is_acyclic():
    graph = grimp.build_graph("loa_tui", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules  # Raises CycleError on a cycle.


@pytest.mark.parametrize(("packages", "attribute"), [(FRONT_ENDS, "store"), (("plain", "tui", "web"), "session")])
def test_front_ends_do_not_access_store_or_session_attributes(packages, attribute):
    files = [path for path in PACKAGE.rglob("*.py") if path.relative_to(PACKAGE).parts[0] in packages]
    violations = [
        f"{path}:{node.lineno}"
        for path in files
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and node.attr == attribute
    ]
    assert len(files) > 50
    assert not violations


def test_screens_inherit_only_from_base_screen():
    modules = [
        importlib.import_module(module_info.name)
        for module_info in pkgutil.iter_modules(screens.__path__, "loa_tui.tui.screens.")
    ]
    classes = [member for module in modules for member in vars(module).values() if inspect.isclass(member)]
    screen_classes = {
        member
        for member in classes
        if issubclass(member, BaseScreen) and member.__module__.startswith(screens.__name__)
    }
    assert len(screen_classes) > 10
    assert {screen_class.__bases__ for screen_class in screen_classes} == {(BaseScreen,)}
