"""Files that earlier code saved still open, and answer as they did then."""

from pathlib import Path

import numpy as np
import pytest

import mvgraph as mvg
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
