import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

import mvgraph as mvg
from mvgraph.edges import (
    informativeness,
    scores,
    selection_threshold,
    support_edges,
    view_correlation,
)


def support_set(mask, i, v):
    """SI³ Eq. 3."""
    return [j for j in range(len(mask)) if mask[j, v] and (mask[i] & mask[j]).any()]


def dense_informativeness(graph, corr):
    mask = graph.mask.numpy()
    distances = [cdist(x, x) for x in graph.to_views().values()]
    sim = np.stack([(1 - d / np.nanmax(d)) ** 2 for d in distances])  # Eq. 7
    info = np.where(mask, np.nan, 0.0)
    for i, v in np.argwhere(~mask):
        for j in support_set(mask, i, v):
            shared = mask[i] & mask[j]
            cross = (sim[shared, i, j] * corr[shared, v]).sum()  # Eq. 10
            info[i, v] += cross / corr[shared, v].sum() + cross  # Eq. 8, 9 and 11
    return info


def test_support_edges_agree_with_the_definition(random_graph):
    mask = random_graph.mask.numpy()
    for v, name in enumerate(random_graph.views):
        lacking = np.flatnonzero(~mask[:, v])
        for samples, asked in (None, lacking), (lacking[::2], lacking[::2]):
            expected = [[j, i] for i in asked for j in support_set(mask, i, v)]
            assert support_edges(random_graph, name, samples).T.tolist() == expected


def test_support_edges_refuse_observed_positions_and_huge_answers():
    x = np.ones((400_000, 1))
    graph = mvg.MultiViewGraph.from_views([x, x], np.tile([[1, 1], [1, 0]], (200_000, 1)))
    with pytest.raises(ValueError, match="Sample 2 has view 'view_1'"):
        support_edges(graph, 1, [1, 2])
    with pytest.raises(MemoryError, match=r"40,000,000,000 support edges needs .* GB"):
        support_edges(graph, 1)


def test_informativeness_agrees_with_the_equations(random_graph, monkeypatch):
    monkeypatch.setattr(scores, "_TILE", 100)
    corr = np.random.default_rng(0).uniform(0.1, 1, size=(len(random_graph.views),) * 2)
    corr = (corr + corr.T) / 2
    expected = dense_informativeness(random_graph, corr)
    np.testing.assert_allclose(informativeness(random_graph, corr), expected, rtol=1e-4)
    some = informativeness(random_graph, corr, queries=random_graph.select(slice(3, 9)))
    np.testing.assert_allclose(some, expected[3:9], rtol=1e-4)


def test_uncorrelated_views_count_alike(random_graph):
    views = len(random_graph.views)
    expected = dense_informativeness(random_graph, np.full((views, views), 1e-9))
    np.testing.assert_allclose(informativeness(random_graph, np.eye(views)), expected, rtol=1e-4)


def test_correlation_agrees_with_the_eigenproblem(planted_graph):
    graph = planted_graph(noise=1.0)
    views, mask = list(graph.to_views().values()), graph.mask.numpy()
    shared = mask[:, 0] & mask[:, 1]
    cov = np.cov(views[0][shared].T, views[1][shared].T)
    product = np.linalg.solve(cov[:6, :6], cov[:6, 6:]) @ np.linalg.solve(cov[6:, 6:], cov[6:, :6])
    canonical = np.sqrt(np.sort(np.linalg.eigvals(product).real)[::-1][:3])
    expected = np.average(canonical, weights=np.exp([0, -1, -2]))
    assert view_correlation(graph)[0, 1] == pytest.approx(expected, abs=1e-3)


def test_wide_noise_does_not_correlate_and_rare_pairs_get_zero():
    xs = list(np.random.default_rng(0).normal(size=(3, 300, 200)))
    mask = np.ones((300, 3))
    mask[4:, 2] = 0
    correlation = view_correlation(mvg.MultiViewGraph.from_views(xs, mask))
    assert 0 < correlation[0, 1] < 0.4
    assert correlation[2].tolist() == [0, 0, 1]


@pytest.mark.parametrize("ratio", [0, 0.01, 0.3, 0.5, 0.999, 1])
def test_the_threshold_selects_the_top_share(ratio):
    values = torch.cat([torch.arange(100.0), torch.full((20,), torch.nan)])
    selected = values[values > selection_threshold(values, ratio)]
    assert selected.tolist() == list(range(100 - round(100 * ratio), 100))
