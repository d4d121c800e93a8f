"""Files that earlier code saved still open, and answer as they did then."""

import importlib
import pkgutil
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
import pytest

import mvgraph as mvg
from mvgraph.impute.imputer import Imputer
from tests.frozen.freeze import answers, contents

HERE = Path(__file__).parent
pytestmark = pytest.mark.filterwarnings("ignore:Filled")


def each(pattern):
    paths = sorted(HERE.glob(pattern))
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.stem}")


def assert_answers_as_then(model, path):
    now = answers(model, mvg.load_graph(path.with_suffix(".new")))
    for name, then in np.load(path.with_suffix(".npz")).items():
        np.testing.assert_allclose(now[name], then, rtol=1e-3, atol=1e-4, err_msg=name)


@each("*/*.model")
def test_a_model_answers_as_it_did(path):
    assert_answers_as_then(mvg.load_model(path, "cpu"), path)


@each("*/*.model")
def test_a_model_can_be_saved_again(path, tmp_path):
    mvg.load_model(path, "cpu").save(tmp_path / "again")
    assert_answers_as_then(mvg.load_model(tmp_path / "again", "cpu"), path)


@each("*/*.graph")
def test_a_graph_opens_whole(path):
    graph = mvg.load_graph(path)
    now = contents(graph)
    for name, then in np.load(path.with_suffix(".npz")).items():
        np.testing.assert_array_equal(now[name], then, err_msg=name)
    assert graph["text"].x.is_sparse


FACTS = {"VERSION", "_LOG_TAU"}  # constants that nobody would tune


@each("*/*.model")
def test_no_constant_of_the_library_changes_a_saved_model(path, monkeypatch):
    for _, name, _ in pkgutil.walk_packages(mvg.__path__, "mvgraph."):
        if name.split(".")[1] in ("cli", "plot", "report", "__main__"):
            continue
        module = importlib.import_module(name)
        for key, value in list(vars(module).items()):
            if key.isupper() and type(value) in (int, float) and key not in FACTS:
                monkeypatch.setattr(module, key, value / 2 if type(value) is float else value // 2)
    assert_answers_as_then(mvg.load_model(path, "cpu"), path)


def writable(kind):
    """The keys that a part and those inside it can write, each with its class."""
    own = get_type_hints(kind) if is_dataclass(kind) else {}
    return {(kind, key) for key in own}.union(*map(writable, [*own.values(), *get_args(kind)]))


def in_use(value):
    if isinstance(value, list):
        return set().union(*map(in_use, value))
    own = {f.name: getattr(value, f.name) for f in fields(value)} if is_dataclass(value) else {}
    used = {(type(value), key) for key, part in own.items() if part is not None}
    return used.union(*map(in_use, own.values()))


def test_every_key_that_the_code_can_write_is_frozen_and_in_the_manual():
    parts = [method.predictor_class for method in (mvg.GraphConsensus, mvg.SI3, mvg.LRGR)]
    written = set().union(*map(writable, [*parts, Imputer]))
    models = [mvg.load_model(path, "cpu") for path in HERE.glob("*/*.model")]
    unfrozen = written - in_use([[model.predictor_, model.imputer_] for model in models])
    assert {key for _, key in unfrozen} == {"exact"}  # None is the only value that a model has
    manual = (HERE.parents[1] / "docs/saving.md").read_text(encoding="utf-8")
    assert {key for _, key in written if f"`{key}`" not in manual} == set()
