"""The approximate searches and sampled scores that large inputs get, tried on small ones."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch

import mvgraph as mvg
from mvgraph.edges import index as index_module
from mvgraph.edges import informativeness, knn_edges, scores, selection_threshold, transfer_edges
from mvgraph.edges.effort import Effort
from mvgraph.edges.exact import tiled_search

faiss = pytest.importorskip("faiss")


def make_index(base, k, inner_product, exact=None, **changes):
    effort = replace(Effort.thorough(exact), **changes)
    return index_module.Index(base, k, inner_product=inner_product, effort=effort)


def shared_edges(found, true):
    return np.isin(true[0] * 10**6 + true[1], found[0] * 10**6 + found[1]).mean()


def cloud(n, width=8, seed=0):
    return torch.randn(n, width, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("gap", [0, 100])
def test_the_search_is_tuned_to_find_most_neighbours(metric, gap):
    x = cloud(4000) + gap * cloud(5, seed=1).repeat_interleave(800, dim=0)
    found, true = (knn_edges(x, 10, metric, exact=exact) for exact in (False, True))
    assert 0.95 <= shared_edges(found, true) < 1
    assert torch.equal(found[1], true[1])
    assert torch.equal(found, knn_edges(x, 10, metric, exact=False))


def test_the_size_chooses_the_search():
    approximate = [make_index(cloud(n, 2), 5, inner_product=False).cells for n in (10_000, 10_001)]
    assert [cells is not None for cells in approximate] == [False, True]
    with pytest.raises(ValueError, match="exact must be one of"):
        knn_edges(cloud(5), exact="no")


def test_too_few_hits_are_made_up():
    x = cloud(2000)
    index = make_index(x, 1, inner_product=False, exact=False, scan=1)
    assert index.cells.probes * index.cells.longest < 500
    table = index.search(x[:50], 500)
    assert table.min() >= 0
    assert all(len(set(row)) == 500 for row in table.tolist())

    among = torch.arange(2000) % 400 == 0
    table = index.search(x[:50], 10, among)
    assert table.sort().values.tolist() == [[0, 400, 800, 1200, 1600]] * 50


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_identical_rows_get_neighbours(metric):
    x = torch.cat([torch.zeros(1500, 4), torch.ones(1500, 4), cloud(20, 4)])
    source, target = knn_edges(x, 5, metric, exact=False)
    assert target.bincount().tolist() == [5] * len(x)
    assert (source != target).all()
    assert (x[source] == 1).all(dim=1)[5 * 1500 : 5 * 3000].all()


def test_a_cell_of_identical_rows_is_not_read_to_its_end(monkeypatch):
    index = make_index(torch.ones(5000, 4), 3, inner_product=False, exact=False, scan=50)
    monkeypatch.setattr(faiss, "pairwise_distances", spy := Mock(wraps=faiss.pairwise_distances))
    index.search(torch.ones(10, 4), 3)
    assert 0 < sum(len(call.args[0]) * len(call.args[1]) for call in spy.mock_calls) <= 10 * 200


@pytest.mark.parametrize("inner_product", [False, True])
@pytest.mark.parametrize("scan", [1, 1000])
def test_the_scan_by_cells_finds_what_faiss_does(inner_product, scan, monkeypatch):
    monkeypatch.setattr("mvgraph.edges.ivf._CELL_TILE", 5000)
    monkeypatch.setattr(faiss, "omp_get_max_threads", lambda: 3)
    index = make_index(cloud(3000), 5, inner_product=inner_product, exact=False, scan=scan)
    queries, cells = cloud(2500, seed=1), index.cells
    cells.longest, centres = 3000, faiss.IndexFlatL2(8)
    centres.add(cells.centres.numpy())
    metric = faiss.METRIC_INNER_PRODUCT if inner_product else faiss.METRIC_L2
    theirs = faiss.IndexIVFFlat(centres, 8, centres.ntotal, metric)
    theirs.add(cloud(3000).numpy())
    distances, probes = centres.search(queries.numpy(), cells.probes)
    theirs.nprobe = cells.probes
    expected = theirs.search_preassigned(queries.numpy(), 5, probes, distances)[1]
    whole = (expected >= 0).all(axis=1)
    assert (index.search(queries, 5).numpy() == expected)[whole].mean() > 0.999  # but for rounding


@pytest.mark.parametrize("exact", [False, True])
def test_ties_do_not_go_to_the_first_rows(exact):
    x = torch.cat([torch.ones(2000, 4), cloud(500, 4)])
    source = knn_edges(x, 20, exact=exact)[0, : 20 * 2000]
    assert 0.2 < (source < 1000).float().mean() < 0.8


def test_distinct_rows_keep_their_recall_among_many_repeats():
    x = torch.cat([cloud(400, 16), torch.full((7600, 16), 9.0)])
    found, true = (knn_edges(x, 10, "euclidean", exact=exact)[:, :4000] for exact in (False, True))
    assert shared_edges(found, true) >= 0.95


@pytest.mark.parametrize("step", [4, 100])
def test_a_search_among_some_rows_keeps_its_recall(step, monkeypatch):
    monkeypatch.setattr("mvgraph.edges.effort.EXACT_ROWS", 500)
    x, among = cloud(4000), torch.arange(4000) % step == 0
    found, true = (
        make_index(x, 10, inner_product=False, exact=exact).search(cloud(200, seed=1), 10, among)
        for exact in (False, True)
    )
    assert among[found].all()
    assert (found[:, :, None] == true[:, None]).any(dim=2).float().mean() >= 0.97


def test_values_that_are_not_finite_are_refused():
    x, broken = cloud(500), torch.full((1, 8), torch.nan)
    with pytest.raises(ValueError, match="not finite"):
        make_index(x, 5, inner_product=True, exact=False).search(broken, 5)
    with pytest.raises(ValueError, match="not finite"):
        make_index(torch.cat([x, broken]), 5, inner_product=True, exact=False)


def test_a_search_leaves_the_number_of_threads_alone():
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(2)
    try:
        knn_edges(cloud(3000), exact=False)
        assert faiss.omp_get_max_threads() == 2
    finally:
        faiss.omp_set_num_threads(before)


def test_a_query_finds_the_same_alone():
    index, queries = make_index(cloud(3000), 5, inner_product=True, exact=False), cloud(40, seed=1)
    alone = torch.cat([index.search(query[None], 5) for query in queries])
    assert torch.equal(alone, index.search(queries, 5))


@pytest.mark.parametrize("inner_product", [False, True])
def test_the_tiled_search_agrees_with_faiss(inner_product, monkeypatch):
    monkeypatch.setattr("mvgraph.edges.exact._CPU_TILE", 1000)
    base, queries = cloud(300), cloud(50, seed=1)
    expected = make_index(base, 7, inner_product=inner_product).search(queries, 7)
    assert torch.equal(tiled_search(base, queries, 7, inner_product), expected)


@pytest.mark.parametrize(("widths", "noise"), [((6, 6), 1), ((6, 4, 5), 1), ((40,) * 4, 3)])
def test_approximate_transfer_stays_inside_the_support_sets(planted_graph, widths, noise):
    graph = planted_graph(rate=0.8, n=3000, widths=widths, noise=noise)
    xs, mask = list(graph.x_dict.values()), graph.mask
    found, true = (transfer_edges(xs, mask, 5, exact=exact) for exact in (False, True))
    for v, (source, target) in enumerate(found):
        assert torch.equal(target, true[v][1])
        assert mask[source, v].all()
        assert (mask[source] & mask[target]).any(dim=1).all()
        assert shared_edges(found[v], true[v]) > 0.9


def test_sampled_informativeness_selects_the_same_positions(monkeypatch):
    monkeypatch.setattr(scores, "_SAMPLE", 400)
    graph = mvg.transforms.DropViews(0.5, random_state=0)(mvg.datasets.load("digits"))
    true, sampled = (informativeness(graph, exact=exact) for exact in (True, False))
    assert 0 < ((sampled - true) / true).abs().nanmean() < 0.05
    wanted, chosen = (s > selection_threshold(s, 0.5) for s in (true, sampled))
    assert chosen[wanted].float().mean() >= 0.95


@pytest.mark.parametrize("common", [False, True])
def test_the_few_samples_that_link_two_views_are_all_drawn(common, planted, monkeypatch):
    monkeypatch.setattr(scores, "_SAMPLE", 50)
    views, _ = planted(n=1000, widths=(4, 4))
    views["b"][20 : 500 if common else None] = np.nan
    if common:
        views["a"][500:] = np.nan
    graph = mvg.MultiViewGraph.from_views(views)
    true, sampled = (informativeness(graph, exact=exact) for exact in (True, False))
    torch.testing.assert_close(sampled, true, equal_nan=True)
