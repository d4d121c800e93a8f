import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from scipy.spatial.distance import pdist
from scipy.stats import skew

import mvgraph as mvg
from mvgraph.transforms import ScaleViews, ViewKNN

from_views = mvg.MultiViewGraph.from_views


def scaled(x, *args, **options):
    return ScaleViews(*args, **options)(from_views([x], zero_rows="observed"))["view_0"].x.numpy()


@pytest.mark.parametrize("method", ["standard", "minmax"])
def test_statistics_come_from_observed_rows(random_graph, method):
    result = ScaleViews(method)(random_graph)
    for name, x in random_graph.to_views().items():
        low, high = np.nanmin(x, axis=0), np.nanmax(x, axis=0)
        z_scores = (x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0)
        expected = z_scores if method == "standard" else (x - low) / (high - low)
        np.testing.assert_allclose(result[name].x, np.nan_to_num(expected), atol=1e-4)


def test_auto_takes_roots_of_skewed_columns_and_removes_units():
    rng = np.random.default_rng(0)
    x = np.stack([rng.lognormal(size=200), rng.normal(size=200), 1 - rng.random(200) ** 4], axis=1)
    result = np.asarray(scaled(x, "auto"))
    assert abs(skew(result[:, 0])) < skew(x[:, 0]) / 2
    np.testing.assert_allclose(np.corrcoef(result.T, x.T).diagonal(3)[1:], 1, atol=1e-5)
    np.testing.assert_allclose(scaled((x - 7) * [1e-6, 1e6, 3], "auto"), result, atol=1e-2)


def test_auto_removes_the_depth_of_counts():
    rng = np.random.default_rng(0)
    depth = rng.choice([1, 4], 200)
    x = rng.poisson(np.outer(depth, rng.lognormal(4, 1, 60)))

    def gap(method):
        result = np.asarray(scaled(x, method))
        return np.abs(result[depth == 1].mean(0) - result[depth == 4].mean(0)).mean()

    assert gap("auto") == gap("counts") < 0.2 < 1 < gap("measurements")


def test_flags_keep_only_whether_a_value_is_positive():
    x = np.random.default_rng(0).poisson(0.7, (100, 8))
    np.testing.assert_allclose(scaled(x, "flags"), scaled(x > 0, "auto"), atol=1e-4)


def test_a_dict_leaves_the_other_views_to_auto():
    views = {"a": np.arange(9.0)[:, None], "b": np.arange(9.0)[:, None] % 2}
    scalers = ScaleViews({"a": "minmax"}).fit(views).scaling_.scalers
    assert [scaler.kind for scaler in scalers] == [None, "flags"]


@pytest.mark.parametrize("method", ["auto", "standard", "minmax", "none"])
@pytest.mark.parametrize("rate", [0.2, 2])
@pytest.mark.parametrize("width", [5, 60])
def test_storage_does_not_matter(method, rate, width):
    x = np.random.default_rng(0).poisson(rate, size=(80, 60))
    dense, sparse = (scaled(a, method, max_width=width) for a in (x, sp.csr_array(x)))
    np.testing.assert_allclose(sparse, dense, atol=2e-3)


@pytest.mark.parametrize("shape", [(40, 9), (9, 40)])
def test_reduction_keeps_the_leading_components(shape):
    x = np.random.default_rng(0).normal(5, size=shape)
    u, s, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(
        pdist(scaled(x, "none", max_width=3)), pdist((u * s)[:, :3]), atol=1e-4
    )


def test_a_wide_sparse_view_is_never_dense(monkeypatch):
    x = sp.random_array((1100, 30_000), density=1e-3, rng=0)
    monkeypatch.setattr(torch.Tensor, "to_dense", None)
    original = sp.csr_array.toarray

    def guarded(self, *args, **options):
        assert self.shape != x.shape
        return original(self, *args, **options)

    monkeypatch.setattr(sp.csr_array, "toarray", guarded)
    assert scaled(x, "auto", max_width=8).shape == (1100, 8)


def test_a_fitted_scaling_fills_new_cells_with_old_means():
    scaling = ScaleViews("none").fit(from_views([[[1.0, 2.0], [3.0, 6.0]]]))
    with pytest.warns(UserWarning, match="Filled 1 NaN cells"):
        assert scaling(from_views([[[9.0, np.nan]]]))["view_0"].x.tolist() == [[9, 4]]
    with pytest.raises(ValueError, match="has 1 columns, but had 2 in fit"):
        scaling(from_views([[[9.0]]]))


@pytest.mark.parametrize("filler", [np.nan, 0, 1e30])
def test_builders_never_read_hidden_rows(random_graph, filler):
    views = {name: np.nan_to_num(x, nan=filler) for name, x in random_graph.to_views().items()}
    graphs = random_graph, from_views(views, random_graph.mask)
    results = [
        (ViewKNN(3)(ScaleViews()(g)).edge_index_dict, mvg.edges.informativeness(g)) for g in graphs
    ]
    torch.testing.assert_close(*results, rtol=0, atol=0, equal_nan=True)


def test_a_fitted_scaling_matches_views_and_columns_by_name():
    table = pd.DataFrame({"p": [1.0, 2.0], "q": [30.0, 10.0]})
    scaling = ScaleViews().fit(from_views({"a": table, "b": 2 * table}))
    turned = scaling(from_views({"b": 2 * table[["q", "p"]], "a": table}))
    assert turned.views == ["a", "b"]
    assert turned["a"].x.tolist() == turned["b"].x.tolist() == [[-1, 1], [1, -1]]
    assert scaling(from_views({"b": table})).mask.tolist() == [[False, True]] * 2


def test_wild_zeros_are_clipped_however_they_are_stored():
    rng = np.random.default_rng(0)
    x = rng.normal(100, 1, (300, 6)) * (rng.random((300, 6)) > 0.01)
    dense = np.asarray(scaled(x, "auto"))
    np.testing.assert_allclose(scaled(sp.csr_array(x), "auto"), dense, atol=1e-3)
    assert abs(dense).max() < 8


def test_flags_may_be_coded_one_and_two():
    x = np.random.default_rng(0).integers(2, size=(100, 4))
    np.testing.assert_allclose(scaled(x + 1, "flags"), scaled(x, "flags"), atol=1e-4)
