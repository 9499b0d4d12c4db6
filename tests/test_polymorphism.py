"""Code asks a kind, a model or an engine to act, and does not test which one it has."""

import ast
from functools import cache
from pathlib import Path

import pytest

import mr_tbp
from mr_tbp import catalog

ROOT = Path(mr_tbp.__file__).parent
KINDS = {*catalog.DEFAULTS, "several"}
KIND_OBJECTS = {"NUMBERS", "CATEGORIES", "MIXED", "SEVERAL_TRUTHS", "ORDINAL", "PAIRWISE"}
# These are also the names of columns, baselines and other things, so only tests against them count.
COMMON_WORDS = {"text", "mixed", "tags", "mean", "median", "majority", "consensus"}

# Where a kind may be named outside `kinds`, and why.
MAY_NAME_KINDS = {
    "catalog.py": "lists the kinds that each model takes",
    "api/choosing.py": "chooses the kind from the flags",
    "api/subjects.py": "ranks the items of comparisons, the only kind with results by item",
    "io/read/choose_kind.py": "chooses the kind from the labels",
    "io/read/comparisons.py": "checks that comparisons have their two items",
    "io/read/prior.py": "reads probabilities as numbers",
    "io/read/rows.py": "makes a comparison's task from its two items",
    "io/stream/arrivals.py": "waits for enough labels to choose the kind",
    "models/weighted_loss/crh.py": "treats mixed claims apart from plain ones",
    "models/weighted_loss/model.py": "chooses the kind of each property",
    "report/views/__init__.py": "lists the view of each kind",
    "report/views/several.py": "scores single labels as sets, where several truths are known",
}
MAY_TEST_CLASSES = {
    "engines/online/learner.py": "the optional protocols of `core/online.py`",
    "engines/online/refit.py": "the same",
    "engines/online/state.py": "the same",
    "core/online.py": "the same",
    "storage/migration.py": "the optional protocol `Migrates`",
}


@cache
def modules():
    return {
        path.relative_to(ROOT).as_posix(): ast.parse(path.read_text("utf-8")) for path in ROOT.rglob("*.py")
    }


def literals(tree, names):
    """Those of these names that the code spells out."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and node.value in names - COMMON_WORDS:
            yield node.value
        elif isinstance(node, ast.Compare) and any(
            word in ast.unparse(node.left) for word in ("kind", "model")
        ):
            yield from (x.value for x in ast.walk(node) if isinstance(x, ast.Constant) and x.value in names)


def kinds_named(tree):
    yield from literals(tree, KINDS)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("mr_tbp.kinds"):
            yield from KIND_OBJECTS.intersection(alias.name for alias in node.names)
        elif isinstance(node, ast.Attribute) and node.attr in KIND_OBJECTS:
            yield node.attr


def classes_tested(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "issubclass"):
            yield from (
                x.id if isinstance(x, ast.Name) else getattr(x, "attr", "") for x in ast.walk(node.args[1])
            )


def families(trees):
    """The base classes that callers must not look behind, and all that derive from them."""
    found = {"Model", "Kind", "Engine", "View", "Subject", "Analysis", "Migrates"}
    found |= {node.name for node in trees["core/online.py"].body if isinstance(node, ast.ClassDef)}
    bases = [
        (node.name, ast.unparse(base))
        for tree in trees.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.ClassDef)
        for base in node.bases
    ]
    while more := {name for name, base in bases if base in found} - found:
        found |= more
    return found


def test_only_the_listed_files_name_a_kind():
    others = {name: tree for name, tree in modules().items() if not name.startswith("kinds/")}
    found = {name: set(kinds_named(tree)) for name, tree in others.items() if name not in MAY_NAME_KINDS}
    assert {name: kinds for name, kinds in found.items() if kinds} == {}


def test_only_the_catalog_names_a_model():
    """A kind names its baseline model too."""
    others = {name: tree for name, tree in modules().items() if not name.startswith(("kinds/", "catalog.py"))}
    found = {name: set(literals(tree, set(catalog.MODELS))) for name, tree in others.items()}
    assert {name: models for name, models in found.items() if models} == {}


def test_only_the_listed_files_test_the_class_of_a_model_kind_engine_or_view():
    trees = modules()
    hidden = families(trees)
    assert {"ItemModel", "TBP", "Pairwise", "MapReduce", "Ratings"} <= hidden
    found = {
        name: hidden & set(classes_tested(trees[name])) for name in trees.keys() - MAY_TEST_CLASSES.keys()
    }
    assert {name: classes for name, classes in found.items() if classes} == {}


@pytest.mark.parametrize(
    "code",
    [
        'kind == "text"',
        'read(path, "numeric")',
        "kinds.ORDINAL.name",
        "from mr_tbp.kinds.pairwise import PAIRWISE",
    ],
)
def test_the_search_finds_each_way_to_name_a_kind(code):
    assert list(kinds_named(ast.parse(code)))
