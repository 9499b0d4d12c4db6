"""The estimator classes agree with the models, the reader and their own documentation."""

import doctest
import inspect
import pickle
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import mr_tbp
from mr_tbp import catalog
from mr_tbp.api import classes
from mr_tbp.api.arguments import Arguments
from mr_tbp.api.docstrings import parameters
from mr_tbp.api.reference import own_fields, reference
from mr_tbp.io.read.options import ReadOptions

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", catalog.MODELS)
def test_each_model_has_a_class_with_an_argument_for_each_setting(name):
    class_name = catalog.MODELS[name].class_name
    assert hasattr(classes, class_name), "add the class to mr_tbp/api/classes.py"
    assert class_name in mr_tbp.__all__, "add the name to mr_tbp/__init__.py"
    estimator = getattr(mr_tbp, class_name)
    own = [f for f in fields(catalog.create(name, {})) if f.name not in ("experts", "order")]
    settings = {f.name: (f.type, f.default) for f in own}
    assert {field.name: (field.type, field.default) for field in own_fields(estimator)} == settings
    signature = inspect.signature(estimator).parameters
    assert signature.keys() == parameters(estimator.__doc__).keys()
    assert {argument.kind for argument in signature.values()} == {inspect.Parameter.KEYWORD_ONLY}


def test_each_reading_option_is_an_argument():
    arguments = {field.name: field.default for field in fields(Arguments)}
    assert {field.name: field.default for field in fields(ReadOptions)}.items() <= arguments.items()


def test_the_reference_is_up_to_date():
    stored = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert stored == reference() + "\n", "run: python -m mr_tbp.api.reference > docs/api.md"


def test_the_docstrings_examples_are_true():
    failed, tried = doctest.testmod(classes)
    assert tried and not failed


def test_a_star_import_gives_every_public_name():
    names = {}
    exec("from mr_tbp import *", names)
    assert names.keys() >= {"TBP", "Consensus", "Estimator", "load", "InputError"}
    assert not hasattr(mr_tbp, "Plan")


def test_importing_the_package_loads_no_numerical_library():
    code = "import sys, mr_tbp; dir(mr_tbp); print(*{'numpy', 'polars', 'pandas'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split() == []


def test_a_copy_has_the_very_same_arguments():
    """As scikit-learn's `clone` demands."""
    model = mr_tbp.TBP(levels=2, task=["a", "b"], expert=["x"])
    copy = type(model)(**model.get_params(deep=False))
    assert all(value is getattr(model, name) for name, value in copy.get_params().items())
    assert pickle.loads(pickle.dumps(model)).get_params() == model.get_params()


def test_a_refused_argument_changes_nothing():
    model = mr_tbp.TBP(levels=2)
    with pytest.raises(mr_tbp.InputError, match="robust takes bool"):
        model.set_params(levels=3, robust="very")
    with pytest.raises(mr_tbp.InputError, match="TBP has no argument 'n_iter'"):
        model.set_params(n_iter=3)
    assert repr(model) == "TBP(levels=2)"


def test_a_users_subclass_is_the_same_model():
    class Mine(mr_tbp.Median):
        pass

    assert Mine().fit_predict({"task": [1] * 3, "worker": [1, 2, 3], "label": [1.0, 2.0, 9.0]})[1] == 2
