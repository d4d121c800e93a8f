"""The estimators' paths for large data, on a small set under lowered thresholds."""

import pickle

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import mvgraph as mvg
from mvgraph._random import fixed_sample

N = 1500
MODELS = {
    "GraphConsensus": lambda: mvg.GraphConsensus(3, random_state=0),
    "SI3": lambda: mvg.SI3(3, hidden_sizes=(32,), latent_size=8, epochs=4, random_state=0),
    "LRGR": lambda: mvg.LRGR(3, batch_size=64, epochs=20, random_state=0),
    "LRGR.paper": lambda: mvg.LRGR.paper(
        3, hidden_sizes=(16, 16), n_neighbors=3, pretrain_epochs=10, epochs=10, random_state=0
    ),
}


@pytest.fixture(scope="module", autouse=True)
def everything_is_large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mvgraph._memory._CELLS", 4000)
        patch.setattr("mvgraph.edges.effort.EXACT_ROWS", 400)
        patch.setattr("mvgraph.edges.scores._SAMPLE", 200)
        patch.setattr("mvgraph.features.view_scaler._SAMPLE_ROWS", 500)
        patch.setattr("mvgraph.features.view_scaler._SAMPLE_VALUES", 0)
        patch.setattr("mvgraph.cluster.consensus.subsample._SIZE", 300)
        patch.setattr("mvgraph.cluster.consensus.subsample._PER_PAIR", 10)
        patch.setattr("mvgraph.cluster.kmeans._ROWS", 400)
        patch.setattr("mvgraph.cluster.lrgr.estimator._LARGEST_WHOLE", 400)
        patch.setattr("mvgraph.cluster.lrgr.estimator._ANCHORS", 200)
        yield


@pytest.fixture(scope="module")
def graph(planted_graph):
    return planted_graph(n=N, noise=0.6)


@pytest.fixture(params=MODELS, scope="module")
def fitted(request, graph, everything_is_large):
    return MODELS[request.param]().fit(graph)


def accuracy(y, labels):
    return mvg.metrics.evaluate(y, labels)["acc"]


def test_planted_clusters_are_found_and_predicted_as_fitted(fitted, graph):
    assert accuracy(graph.y, fitted.labels_) > 0.97
    # An approximate search may find a few other neighbours than it did in the fit.
    assert np.mean(fitted.predict(graph) == fitted.labels_) > 0.997
    moved = np.linalg.norm(fitted.transform(graph) - fitted.embedding_, axis=1)
    moved /= np.linalg.norm(fitted.embedding_, axis=1)
    assert np.median(moved) < 1e-3 and np.quantile(moved, 0.99) < 0.1


def test_indexes_are_built_again_after_loading(fitted, planted_graph, tmp_path):
    new = planted_graph(n=50, noise=0.6)
    fitted.save(tmp_path / "model.mvg")
    for loaded in mvg.load_model(tmp_path / "model.mvg"), pickle.loads(pickle.dumps(fitted)):
        np.testing.assert_array_equal(loaded.predict_proba(new), fitted.predict_proba(new))
        np.testing.assert_array_equal(loaded.transform(new), fitted.transform(new))


class LongestResult(TorchDispatchMode):
    length = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        made = [x for x in tree_leaves(result) if isinstance(x, torch.Tensor)]
        read = [x for x in tree_leaves(args) if isinstance(x, torch.Tensor)]
        looks_up = any(word in str(operation) for word in ("index", "embedding_bag"))
        for x in [] if operation.is_view else made if looks_up else made + read:
            self.length = max(self.length, *x.shape, 0)
        return result


def test_predicting_one_sample_passes_over_no_training_data(fitted, graph):
    samples = [graph.select([i]) for i in range(12)]
    fitted.predict(graph)
    with LongestResult() as longest:
        for sample in samples:
            fitted.predict(sample)
    assert 0 < longest.length < N / 3


def test_a_view_that_few_samples_have_or_link_survives_the_subsample(planted):
    views, y = planted(n=N)
    views["b"][3:] = np.nan
    views["a"][N - 200 :], views["c"][: N - 203] = np.nan, np.nan
    labels = mvg.GraphConsensus(3, random_state=0).fit_predict(views)
    assert accuracy(y[: N - 200], labels[: N - 200]) > 0.97


def test_k_is_chosen_on_the_subsample(graph):
    assert mvg.GraphConsensus(range(2, 7), random_state=0).fit(graph).n_clusters_ == 3


def test_a_default_epoch_of_si3_is_bounded_and_a_given_one_is_not(graph, monkeypatch):
    monkeypatch.setattr("mvgraph.cluster.si3.estimator._LONGEST_EPOCH", 1)
    sizes, forward = [], mvg.nn.SI3Network.forward

    def counted(network, xs, *args, **options):
        sizes.append(len(xs[0]))
        return forward(network, xs, *args, **options)

    monkeypatch.setattr(mvg.nn.SI3Network, "forward", counted)
    model = mvg.SI3(3, init="kmeans", hidden_sizes=(4,), pretrain_epochs=0, batch_size=50)
    model.fit(graph)
    assert sizes == [50] * 10
    model.set_params(epochs=1).fit(graph)
    assert sum(sizes[10:]) == N


def test_sampled_lrgr_ends_from_its_pseudo_labels_when_all_samples_are_anchors(graph, monkeypatch):
    train, kept = mvg.LRGR._train, []
    monkeypatch.setattr(mvg.LRGR, "_train", lambda *given: kept.append(train(*given)) or kept[0])
    model = MODELS["LRGR.paper"]().set_params(n_clusters=8, neighborhoods="sampled")
    labels = model.fit_predict(graph.select(slice(200)))
    assert (labels[fixed_sample(200, 200)] == kept[0].of_anchors.numpy()).mean() > 0.9
