import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

import mvgraph as mvg
from mvgraph.edges import complete_views, transfer_edges, view_edges
from mvgraph.edges.transfer import NEUTRAL


def dense_transfer(graph, v, k):
    mask = graph.mask.numpy()
    score = np.zeros((len(mask), len(mask)))
    for x, seen in zip(graph.to_views().values(), mask.T, strict=True):
        centred = x - np.nanmean(x, axis=0)
        cosine = np.where(seen, 1 - cdist(centred, centred, "cosine"), NEUTRAL)
        score[seen] += cosine[seen]
    allowed = (mask.astype(int) @ mask.T > 0) & mask[:, v]
    return [
        [j, i]
        for i in np.flatnonzero(~mask[:, v])
        for j in [j for j in (-score[i]).argsort() if allowed[i, j]][:k]
    ]


@pytest.mark.parametrize("k", [1, 4, 30])
def test_transfer_agrees_with_the_dense_similarity(random_graph, k):
    xs = list(random_graph.x_dict.values())
    for v, edge_index in enumerate(transfer_edges(xs, random_graph.mask, k)):
        assert edge_index.T.tolist() == dense_transfer(random_graph, v, k)


def test_every_node_has_up_to_k_observed_sources(random_graph):
    for v, (source, target) in enumerate(view_edges(random_graph, 4)):
        degree = target.bincount(minlength=random_graph.num_samples)
        assert random_graph.mask[source, v].all()
        assert (source != target).all()
        assert degree.min() >= 1
        assert degree.max() <= 4


def test_known_samples_as_queries_get_their_own_edges(random_graph):
    queried = view_edges(random_graph, 4, queries=random_graph)
    for own, other in zip(view_edges(random_graph, 4), queried, strict=True):
        assert torch.equal(own, other)


def test_completion_is_the_mean_of_the_neighbours(random_graph):
    xs, mask = list(random_graph.x_dict.values()), random_graph.mask
    edges = transfer_edges(xs, mask, 3)
    for v, filled in enumerate(complete_views(xs, mask, edges)):
        for i, row in enumerate(filled):
            sources = [i] if mask[i, v] else edges[v][0, edges[v][1] == i]
            torch.testing.assert_close(row, xs[v][sources].mean(dim=0))


def test_a_view_of_three_rows_gives_every_neighbour_that_exists(planted):
    views, _ = planted(n=20)
    views["b"][3:] = np.nan
    source, target = view_edges(mvg.MultiViewGraph.from_views(views), 10)[1]
    assert set(source.tolist()) == {0, 1, 2}
    assert target.bincount().tolist() == [2] * 3 + [3] * 17


def test_a_chain_of_views_carries_neighbours_to_its_far_end(planted):
    views, y = planted(n=200, widths=(5,) * 5)
    patterns = np.array([[1, 0, 0, 0, 0], *(np.eye(4, 5) + np.eye(4, 5, 1))])
    graph = mvg.MultiViewGraph.from_views(views, patterns.repeat(40, axis=0))
    for v, (source, target) in enumerate(view_edges(graph, 5)):
        assert target.bincount().tolist() == [5] * 200
        assert graph.mask[source, v].all()
        assert (y[source] == y[target]).mean() > 0.95


def test_unlinked_groups_are_named(planted):
    mask = np.array([[1, 1, 0], [0, 0, 1]]).repeat([60, 30], axis=0)
    graph = mvg.MultiViewGraph.from_views(planted()[0], mask)
    with pytest.raises(ValueError, match=r"60 samples in \['a', 'b'\].*30 samples in \['c'\]"):
        view_edges(graph)
    assert view_edges(graph, 2, transfer=False)[2].shape == (2, 60)


def test_a_lone_column_transfers_by_its_value_and_not_its_sign():
    values = torch.tensor([[1.0], [2.0], [4.0], [9.0], [-16.0], [3.9]])
    mask = torch.tensor([[True, True]] * 5 + [[True, False]])
    edges = transfer_edges([values, torch.eye(6)], mask, 1)
    assert edges[1].tolist() == [[2], [5]]
