"""Imports point one way, as docs/architecture.md says."""

import ast
from pathlib import Path

import mr_tbp

# A package may import those in the rows below its own, and none beside it.
LAYERS = [
    ["cli"],
    ["api", "simulation"],
    ["engines", "report"],
    ["io", "models"],
    ["results"],
    ["kinds", "storage", "grouping"],
    ["catalog"],
    ["core"],
    ["native"],
    ["errors"],
]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer}
ROOT = Path(mr_tbp.__file__).parent


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("mr_tbp."))


def test_every_package_imports_only_those_below_it():
    wrong = []
    for path in ROOT.rglob("*.py"):
        own = path.relative_to(ROOT).parts[0].removesuffix(".py")
        if not own.startswith("__"):
            others = {name for name in imported_packages(path) if name != own and not name.startswith("__")}
            wrong += [(str(path.relative_to(ROOT)), name) for name in others if DEPTH[name] <= DEPTH[own]]
    assert wrong == []
