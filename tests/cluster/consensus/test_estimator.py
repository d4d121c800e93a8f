import numpy as np
import pytest
import torch

import mvgraph as mvg
from mvgraph.cluster.consensus.links import Links
from mvgraph.cluster.consensus.proposals import spectral_embedding
from mvgraph.cluster.kmeans import kmeans
from mvgraph.transforms import DropViews

from_views = mvg.MultiViewGraph.from_views


def accuracy(graph, *args, seed=0, **options):
    labels = mvg.GraphConsensus(*args, random_state=seed, **options).fit_predict(graph)
    return mvg.metrics.evaluate(graph.y, labels)["acc"]


@pytest.fixture(scope="module")
def digits():
    return DropViews(0.5, random_state=0)(mvg.datasets.load("digits"))


def test_real_digits_are_clustered(digits):
    assert np.mean([accuracy(digits, 10, seed=seed) for seed in range(3)]) > 0.82


def test_confidence_foretells_accuracy(digits):
    model = mvg.GraphConsensus(10, random_state=0).fit(digits)
    scores = mvg.metrics.calibration(digits.y, model.probabilities_)
    assert scores["confident_acc"] > scores["doubtful_acc"] + 0.05
    assert scores["ece"] < 0.1


def test_one_weak_view_gives_less_confidence_than_one_strong_view(planted):
    views, _ = planted(n=300)
    views["c"] += np.random.default_rng(0).normal(0, 3, views["c"].shape)
    model = mvg.GraphConsensus(3, random_state=0).fit({name: x[:200] for name, x in views.items()})
    strong, weak = (model.predict_proba({v: views[v][200:]}).max(axis=1).mean() for v in "ac")
    assert weak < 0.75 < 0.9 < strong


@pytest.mark.parametrize("sizes", [(300, 100, 40, 20), (500, 50, 20), (950, 50)])
def test_unequal_clusters_are_found(planted, sizes):
    views, y = planted(n=sizes[0] * len(sizes), k=len(sizes), noise=0.6)
    rows = np.concatenate([np.flatnonzero(y == c)[:n] for c, n in enumerate(sizes)])
    assert (
        accuracy(DropViews(0.5, random_state=0)(from_views(views, y=y).select(rows)), len(sizes))
        > 0.99
    )


def test_the_metric_ignores_what_only_one_view_shows(planted):
    views, y = planted(n=400, widths=(6, 6), noise=0.8)
    rng = np.random.default_rng(0)
    for name, x in views.items():  # strong directions that no other view shares
        views[name] = x + 4 * rng.normal(size=(400, 2)) @ rng.normal(size=(2, 6))
    graph = from_views(views, y=y)
    assert accuracy(graph, 3) > accuracy(graph, 3, learn_metric=False) + 0.1


@pytest.mark.parametrize("k", [2, 3, 7, 13, 26])
def test_k_is_found_on_planted_clusters(planted_graph, k):
    graph = planted_graph(n=max(300, 40 * k), k=k, widths=(30, 30, 30), noise=0.25)
    model = mvg.GraphConsensus(random_state=0).fit(graph)
    assert model.n_clusters_ == model.k_scores_.idxmax() == k
    assert mvg.metrics.evaluate(graph.y, model.labels_)["acc"] > 0.99


def test_k_is_chosen_among_the_candidates(planted_graph):
    model = mvg.GraphConsensus([5, 2, 3], random_state=0).fit(planted_graph())
    assert model.k_scores_.index.tolist() == [2, 3, 5]
    assert model.n_clusters_ == 3


def test_the_eigensolver_agrees_with_a_dense_one(planted):
    x = torch.tensor(planted(n=150, k=5, noise=0.5)[0]["a"])
    graph = Links.knn(x, torch.arange(150), 10)
    a = torch.zeros(150, 150).index_put_(tuple(graph.edge_index), graph.weight, accumulate=True)
    exact = torch.linalg.eigh(a / a.sum(0).sqrt() / a.sum(1, True).sqrt())[1][:, -5:]
    found = spectral_embedding(graph, 150, 5, torch.Generator().manual_seed(0))
    torch.testing.assert_close(found @ found.T, exact @ exact.T, atol=1e-3, rtol=0)


def test_kmeans_reseeds_an_empty_cluster(planted):
    views, y = planted()
    x = torch.tensor(views["a"])
    stranded = torch.stack([x[y == 0][0], x[y == 1][0], torch.full((6,), 1e3)])
    labels, centres = kmeans(x, 3, torch.Generator(), centres=stranded)
    assert mvg.metrics.evaluate(y, labels)["acc"] == 1
    torch.testing.assert_close(centres, torch.stack([x[labels == c].mean(0) for c in range(3)]))


def test_new_zero_rows_are_read_as_in_the_fit(planted_graph):
    views = {name: np.nan_to_num(x) for name, x in planted_graph().to_views().items()}
    model = mvg.GraphConsensus(3, random_state=0).fit(from_views(views, zero_rows="missing"))
    assert model.to_frame(views).views.tolist() == model.to_frame().views.tolist()


@pytest.mark.parametrize(("n", "k"), [(4, 2), (9, 3)])
def test_a_handful_of_samples(planted_graph, n, k):
    assert accuracy(planted_graph(rate=0, n=n, k=k, noise=0.05), k, n_starts=np.int64(2)) == 1
