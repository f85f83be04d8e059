"""Imports run one way."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import networkx as nx

PACKAGE = Path(__file__).parents[1] / "adjpossible"
LAYERS = [
    {"errors"},
    {"support"},
    {"strategies", "events"},
    {"engine", "storage", "theory"},
    {"model", "analysis", "readers"},
    {"experiments", "inference", "presets"},
    {"calibration"},
    {"report"},
    {"viz"},
    {"cli"},
    {"__main__", "__init__"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}


def list_imports(file):
    package = ".".join(file.relative_to(PACKAGE.parent).parent.parts)
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_each_package_imports_only_from_lower_layers():
    violations = []
    for file in PACKAGE.rglob("*.py"):
        part = file.relative_to(PACKAGE).with_suffix("").parts[0]
        for name in list_imports(file):
            top, other, *_ = [*name.split("."), ""]
            if top == "adjpossible" and other not in (part, "__version__", ""):
                allowed = LEVEL.get(other, len(LAYERS)) < LEVEL[part]
            else:
                allowed = True
            if not allowed or (part == "analysis" and (top == "mesa" or other == "engine")):
                violations.append(f"{file.relative_to(PACKAGE)} imports {name}")
    assert violations == []


def test_no_files_import_each_other_in_a_cycle():
    files = {
        ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts): file
        for file in PACKAGE.rglob("*.py")
        if file.name != "__init__.py"
    }
    graph = nx.DiGraph(
        (name, module)
        for name, file in files.items()
        for other in list_imports(file)
        for module in (other, other.rpartition(".")[0])
        if module in files
    )
    assert len(graph) > 100
    assert list(nx.simple_cycles(graph)) == []
