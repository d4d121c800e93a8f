"""What every estimator promises, whatever its method."""

import copy
import random
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mvgraph as mvg
from mvgraph.transforms import DropViews, SelectiveImpute, ViewKNN

from_views = mvg.MultiViewGraph.from_views
SMALL = {"hidden_sizes": (32, 32), "pretrain_epochs": 15, "epochs": 15, "random_state": 0}
MODELS = {
    "GraphConsensus": lambda: mvg.GraphConsensus(3, random_state=0),
    "SI3": lambda: mvg.SI3(3, **SMALL | {"pretrain_epochs": 2, "epochs": 25}),
    "LRGR": lambda: mvg.LRGR(3, epochs=15, random_state=0),
    "SI3.paper": lambda: mvg.SI3.paper(
        3,
        **SMALL,
        learning_rate=5e-3,
        mixture_learning_rate=5e-3,
        coherence_weight=2,
        batch_size=32,
    ),
    "LRGR.paper": lambda: mvg.LRGR.paper(3, **SMALL),
}


@pytest.fixture(params=MODELS, scope="module")
def make(request):
    return MODELS[request.param]


@pytest.fixture(scope="module")
def graph(planted_graph):
    return planted_graph()


@pytest.fixture(scope="module")
def fitted(make, graph):
    return make().fit(graph)


def accuracy(y, labels):
    return mvg.metrics.evaluate(y, labels)["acc"]


def assert_same_fit(a, b):
    np.testing.assert_array_equal(a.labels_, b.labels_)
    np.testing.assert_array_equal(a.embedding_, b.embedding_)


def test_planted_clusters_are_found(fitted, graph):
    assert accuracy(graph.y, fitted.labels_) > 0.9
    np.testing.assert_allclose(fitted.probabilities_.sum(axis=1), 1, rtol=1e-5)
    assert len(fitted.embedding_) == 90


@pytest.mark.parametrize("filler", [np.nan, 0, 1e30, np.inf])
def test_hidden_rows_are_never_read(make, fitted, graph, filler):
    views = {name: np.nan_to_num(x, nan=filler) for name, x in graph.to_views().items()}
    assert_same_fit(make().fit(from_views(views, graph.mask)), fitted)


def test_no_edge_survives_from_rows_hidden_later(make, fitted, planted_graph):
    graph = DropViews(0.4, random_state=0)(ViewKNN()(planted_graph(rate=0)))
    assert_same_fit(make().fit(graph), fitted)


def test_imputed_rows_are_input_but_no_observation(make, fitted, graph):
    filled = SelectiveImpute(0.5)(graph)
    model = make().fit(filled)
    assert accuracy(graph.y, model.labels_) > 0.9
    assert not np.array_equal(model.embedding_, fitted.embedding_)
    np.testing.assert_array_equal(model.observed_, graph.mask)
    np.testing.assert_allclose(model.transform(filled), model.embedding_, atol=1e-3)
    for scalers in zip(
        model.predictor_.scaling.scalers, fitted.predictor_.scaling.scalers, strict=True
    ):
        np.testing.assert_array_equal(*(scaler.weight for scaler in scalers))


def test_labels_are_never_read(make, fitted, graph):
    shuffled = np.random.default_rng(0).permutation(graph.y)
    assert_same_fit(make().fit(graph.to_views()), fitted)
    assert_same_fit(make().fit(from_views(graph.to_views(), y=shuffled), shuffled), fitted)


def test_a_fit_is_repeatable_and_changes_nothing_outside(fitted, graph):
    def global_state():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return torch.get_rng_state().tolist(), str(numpy_state[1:3]), random.getstate()

    before, data = global_state(), copy.deepcopy(graph)
    with torch.no_grad():
        assert_same_fit(clone(fitted).fit(graph), fitted)
    assert global_state() == before
    torch.testing.assert_close(graph.x_dict, data.x_dict, rtol=0, atol=0)
    assert graph.edge_types == []
    assert torch.equal(graph.y, data.y)


def test_units_and_constant_columns_do_not_matter(make, graph):
    def widen(x, scale):
        return np.hstack([x, x[:, :1] * 0 + 5]) * scale(x.shape[1] + 1)

    fits = [
        make().fit_predict([widen(x, scale) for x in graph.to_views().values()])
        for scale in (np.ones, lambda width: np.logspace(-6, 6, width))
    ]
    assert accuracy(*fits) == 1
    assert accuracy(graph.y, fits[1]) > 0.9


def test_no_complete_sample_and_views_never_seen_together(make, planted):
    views, y = planted(n=120)
    mask = np.array([[1, 1, 0], [0, 1, 1]]).repeat(60, axis=0)
    assert accuracy(y, make().fit_predict(from_views(views, mask))) > 0.9


@pytest.mark.parametrize(
    ("widths", "rate"), [((6,), 0), ((4,) * 12, 0.5), ((6, 5, 1), 0.2), ((6, 5), 0)]
)
def test_any_number_and_width_of_views(make, planted_graph, widths, rate):
    graph = planted_graph(rate=rate, widths=widths)
    assert accuracy(graph.y, make().fit_predict(graph)) > 0.85


def test_a_view_of_three_rows(make, planted):
    views, y = planted()
    views["b"][3:] = np.nan
    assert accuracy(y, make().fit_predict(views)) > 0.85


def test_nan_cells_are_filled_with_one_warning(make, graph):
    views = graph.to_views()
    for name, count in ("a", 3), ("c", 2):
        views[name][np.flatnonzero(graph[name].observed)[:count], 1] = np.nan
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        labels = make().fit_predict(views)
    assert [str(w.message)[:18] for w in caught] == ["Filled 5 NaN cells"]
    assert accuracy(graph.y, labels) > 0.9


def test_sparse_counts_are_clustered(make, planted):
    views, y = planted()
    topics = np.eye(3).repeat(50, axis=1)[y]
    views["text"] = sp.csr_array(np.random.default_rng(0).poisson(0.001 + 1.5 * topics))
    graph = DropViews(0.3, random_state=0)(from_views(views))
    model = make().fit(graph)
    assert accuracy(y, model.labels_) > 0.85
    assert (model.predict(graph) == model.labels_).mean() > 0.95


def test_impossible_requests_are_refused(make, graph, planted):
    with pytest.raises(ValueError, match="n_clusters is 91, but there are 90"):
        make().set_params(n_clusters=91).fit(graph)
    with pytest.raises(ValueError, match="n_clusters must be"):
        make().set_params(n_clusters=2.5).fit(graph)
    with pytest.raises(ValueError, match="'b' has no observed sample"):
        make().fit(graph.select(~graph["b"].observed))
    mask = np.array([[1, 1, 0], [0, 0, 1]]).repeat(45, axis=0)
    with pytest.raises(ValueError, match=r"No view links.*\['a', 'b'\].*\['c'\]"):
        make().fit(from_views(planted()[0], mask))
    with pytest.raises(NotFittedError):
        make().predict(graph)


def test_numpy_and_torch_integers_are_options(make, fitted, graph):
    model = make().set_params(n_clusters=graph.y.max() + 1, random_state=np.int64(0))
    assert_same_fit(model.set_params(n_neighbors=np.int64(model.n_neighbors)).fit(graph), fitted)


def test_a_look_at_absent_edges_changes_nothing(make, fitted, graph):
    graph = graph.clone()
    assert "edge_index" not in graph["a", "knn", "a"]
    assert_same_fit(make().fit(graph), fitted)


def test_clusters_never_empty_in_silence(make):
    with pytest.warns(ConvergenceWarning, match="Only 1 of the 3 clusters"):
        make().fit([np.ones((30, 2)), np.ones((30, 3))])


def test_after_an_imml_transformer(make, fitted, graph):
    preprocessing = pytest.importorskip("imml.preprocessing")
    tables = [pd.DataFrame(x) for x in graph.to_views().values()]
    pipeline = make_pipeline(preprocessing.MMTransformer(StandardScaler()), make())
    assert accuracy(fitted.labels_, pipeline.fit_predict(tables)) > 0.9


def test_training_samples_are_predicted_as_fitted(fitted, graph):
    np.testing.assert_array_equal(fitted.predict(graph), fitted.labels_)
    np.testing.assert_allclose(fitted.transform(graph), fitted.embedding_, atol=1e-3)


def test_new_samples_are_matched_by_name_and_stand_alone(make, planted_graph):
    graph = planted_graph(n=120)
    tables = {name: pd.DataFrame(x).add_prefix(name) for name, x in graph.to_views().items()}
    model = make().fit({name: table[:90] for name, table in tables.items()})
    new = {name: table[90:] for name, table in tables.items()}
    proba = model.predict_proba(new)
    assert accuracy(graph.y, np.concatenate([model.labels_, proba.argmax(axis=1)])) > 0.9

    turned = {name: table.iloc[:, ::-1] for name, table in reversed(new.items())}
    np.testing.assert_array_equal(model.predict_proba(turned), proba)
    for i in 0, 1, 2:
        alone = {name: t[i : i + 1] for name, t in new.items() if t.iloc[i].notna().any()}
        np.testing.assert_allclose(model.predict_proba(alone)[0], proba[i], atol=1e-4)
    only = new["c"].dropna()
    assert (model.predict({"c": only}) == proba.argmax(axis=1)[only.index - 90]).mean() > 0.8
    with pytest.raises(ValueError, match="no view 'C'"):
        model.predict({"C": only})
    with pytest.raises(ValueError, match=r"lacks 2 of the 5 columns.*such as 'c1'"):
        model.predict({"c": only.drop(columns=["c1", "c2"])})


def test_a_few_absent_columns_count_as_unknown(make, graph):
    tables = {name: pd.DataFrame(x).add_prefix(name) for name, x in graph.to_views().items()}
    model, new = make().fit(tables), tables["a"].dropna()
    with pytest.warns(UserWarning, match="Filled"):
        expected = model.predict_proba({"a": new.assign(a2=np.nan)})
    with pytest.warns(UserWarning, match="lacks 1 of the 6 columns|Filled") as caught:
        np.testing.assert_array_equal(model.predict_proba({"a": new.drop(columns="a2")}), expected)
    assert "such as 'a2'" in str(caught[0].message)


def test_options_set_after_fit_change_no_prediction(fitted, graph):
    model = copy.deepcopy(fitted)
    model.set_params(**dict.fromkeys(model.get_params(), "nonsense"))
    np.testing.assert_array_equal(model.predict_proba(graph), fitted.predict_proba(graph))
    np.testing.assert_array_equal(model.transform(graph), fitted.transform(graph))


def test_attributes_reach_no_fit_and_no_saved_model(make, fitted, graph, tmp_path):
    graph = copy.copy(graph)
    graph.obs["diagnosis"] = [f"secret {code}" for code in graph.y.tolist()]
    graph.callback, graph["a"].note = print, "secret"
    graph["a", "secret", "a"].edge_index = torch.zeros(2, 1).long()
    model = make().fit(graph)
    assert_same_fit(model, fitted)
    model.save(tmp_path / "model")
    assert b"secret" not in (tmp_path / "model").read_bytes()
    table = model.to_frame(graph.select(slice(None, None, -1))).join(graph.obs)
    assert accuracy(table["diagnosis"], table["cluster"]) > 0.9


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_agrees_with_the_cpu(make, graph):
    cpu, cuda = (make().set_params(device=device).fit(graph) for device in ("cpu", "cuda"))
    assert accuracy(cpu.labels_, cuda.labels_) > 0.95
    assert (cuda.predict(graph) == cuda.labels_).mean() > 0.95
