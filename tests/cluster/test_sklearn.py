"""scikit-learn's contract."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import mvgraph as mvg
from mvgraph.transforms import DropViews, ScaleViews, SelectiveImpute

WORDING = "It raises, but names the view in place of scikit-learn's own sentence."
CLASSIFIER = "The check takes whatever has predict_proba for a classifier; see the test below."
CANNOT_APPLY = {
    "check_n_features_in_after_fitting": WORDING,
    "check_complex_data": WORDING,
    "check_estimators_empty_data_messages": WORDING,
    "check_dtype_object": "It wants a TypeError for a dict among numbers; ours is a ValueError.",
    "check_estimator_sparse_array": CLASSIFIER,
    "check_estimator_sparse_matrix": CLASSIFIER,
}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [mvg.GraphConsensus(3), mvg.SI3(3, epochs=20, pretrain_epochs=1), mvg.LRGR(3, epochs=5)],
    expected_failed_checks=lambda _: CANNOT_APPLY,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [sp.csr_array, sp.coo_matrix, sp.lil_array, np.ndarray.tolist])
def test_one_matrix_is_one_view(planted, form):
    views, y = planted()
    model = mvg.GraphConsensus(3, random_state=0).fit(form(views["a"]))
    assert mvg.metrics.evaluate(y, model.predict(form(views["a"])))["acc"] == 1


@pytest.fixture(scope="module")
def tables(planted):
    ids = [f"s{i}" for i in range(90)]
    a, b, _ = (pd.DataFrame(x, ids) for x in planted()[0].values())
    return {"a": a[:70], "b": b[20:]}


def test_pandas_output_is_indexed_by_sample(tables):
    model = mvg.GraphConsensus(3, random_state=0).set_output(transform="pandas")
    frame = model.fit_transform(tables)
    assert frame.index.tolist() == model.sample_ids_.tolist()
    assert frame.columns[0] == "graphconsensus0"
    np.testing.assert_array_equal(frame, model.embedding_)
    assert model.transform({"b": tables["b"][-2:]}).index.tolist() == ["s88", "s89"]
    with sklearn.config_context(transform_output="pandas"):
        assert mvg.GraphConsensus(3).fit_transform(tables).index[-1] == "s89"


def test_scale_views_is_a_pipeline_step(tables, planted):
    steps = ScaleViews("minmax"), mvg.GraphConsensus(3, scaling="none", random_state=0)
    pipeline = clone(make_pipeline(*steps)).set_params(scaleviews__method="standard")
    labels = pipeline.set_output(transform="pandas").fit_predict(tables)
    assert mvg.metrics.evaluate(planted()[1], labels)["acc"] == 1
    assert pipeline.predict({"b": tables["b"][-1:]}) == labels[-1]
    assert pipeline.transform(tables).index[0] == "s0"
    with pytest.raises(NotFittedError):
        ScaleViews().transform(tables)


def test_a_random_state_seeds_like_a_number(planted_graph):
    def results(seed):
        state = np.random.RandomState(seed)
        graph = DropViews(0.5, random_state=state)(planted_graph(rate=0))
        graph = SelectiveImpute(scores="random", random_state=state)(graph)
        return mvg.LRGR(3, epochs=2, random_state=state).fit(graph).embedding_

    np.testing.assert_array_equal(results(0), results(0))
    assert not np.array_equal(results(0), results(1))
