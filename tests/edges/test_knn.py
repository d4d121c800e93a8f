import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.spatial.distance import cdist

from mvgraph.edges import knn_edges, latent_edges


def dense_neighbours(x, k, metric):
    distance = cdist(x, x, metric)
    np.fill_diagonal(distance, np.inf)
    return distance.argsort(axis=1)[:, : min(k, len(x) - 1)]


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("seed", range(10))
def test_edges_agree_with_sorting_all_distances(seed, metric):
    rng = np.random.default_rng(seed)
    n, k = rng.integers(2, 80), int(rng.integers(1, 15))
    x = rng.normal(size=(n, rng.integers(3, 20)))
    expected = dense_neighbours(x, k, metric)
    source, target = knn_edges(x, k, metric)
    assert source.tolist() == expected.ravel().tolist()
    assert target.tolist() == np.repeat(np.arange(n), expected.shape[1]).tolist()


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("value", [0.0, 1.0])
def test_identical_rows_are_not_their_own_neighbours(metric, value):
    source, target = knn_edges(np.full((10, 4), value), 3, metric)
    assert target.bincount().tolist() == [3] * 10
    assert (source != target).all()
    assert len(set(zip(source.tolist(), target.tolist(), strict=True))) == 30


def test_an_offset_keeps_euclidean_neighbours():
    # Values on a grid that float32 holds exactly with and without the offset.
    x = np.round(np.random.default_rng(0).normal(size=(3000, 64)) * 1024) / 1024
    plain, moved = (knn_edges(data, 10, "euclidean")[0].view(-1, 10) for data in (x, x + 1000))
    assert (plain.sort().values == moved.sort().values).float().mean() > 0.999


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_extreme_units_keep_neighbours(metric, scale):
    x = np.random.default_rng(0).normal(size=(40, 5))
    assert torch.equal(knn_edges(x * scale, 3, metric), knn_edges(x, 3, metric))


def test_a_wide_sparse_matrix_of_low_rank_keeps_its_neighbours():
    x = sp.random_array((60, 2000), density=0.05, rng=0)
    assert (
        knn_edges(x, 3)[0].tolist() == dense_neighbours(x.toarray(), 3, "cosine").ravel().tolist()
    )


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([[0.0], [np.nan]], {}, "NaN"),
        ([[0.0], [1.0]], {"k": 0}, "k must be"),
        ([[0.0], [1.0]], {"metric": "l1"}, "metric must be"),
        ([0.0, 1.0], {}, "samples × features"),
    ],
)
def test_bad_input_is_refused(x, options, message):
    with pytest.raises(ValueError, match=message):
        knn_edges(x, **options)


@pytest.mark.parametrize("seed", range(8))
def test_latent_edges_agree_with_the_wasserstein_distance(seed):
    rng = np.random.default_rng(seed)
    mean, std = torch.tensor(rng.normal(size=(40, 4))), torch.tensor(rng.random((40, 4)))
    sources, targets = rng.random(40) < 0.3, rng.permutation(40)[:15]
    k = int(rng.integers(1, 20))
    w2 = np.sqrt(cdist(mean, mean, "sqeuclidean") + cdist(std, std, "sqeuclidean"))
    expected = [
        [j, i] for i in targets for j in [j for j in w2[i].argsort() if sources[j] and j != i][:k]
    ]
    assert latent_edges(mean, std, sources, targets, k).T.tolist() == expected
