import numpy as np
import pytest
import torch
from torch_geometric.transforms import Compose

import mvgraph as mvg
from mvgraph.transforms import DropViews, ViewKNN


def complete(n, views):
    return mvg.MultiViewGraph.from_views([np.ones((n, 2))] * views)


@pytest.mark.parametrize("views", [2, 3, 5])
@pytest.mark.parametrize("rate", [0, 0.1, 0.5])
def test_rates_are_exact_and_every_sample_keeps_a_view(views, rate):
    graph = complete(600, views)
    samples, entries = (
        DropViews(rate, protocol=p, random_state=0)(graph) for p in ("samples", "entries")
    )
    assert (~samples.mask).any(dim=1).sum() == round(600 * rate)
    assert (~entries.mask).sum() == round(600 * views * rate)
    for result in samples, entries:
        assert result.mask.any(dim=1).all()
        assert torch.equal(result["view_0"].x[:, 0].bool(), result.mask[:, 0])
    assert graph.mask.all()


def test_samples_lose_a_uniform_number_of_views():
    missing = ~DropViews(1, random_state=0)(complete(6000, 4)).mask
    np.testing.assert_allclose(missing.sum(dim=1).bincount(), [0, 2000, 2000, 2000], atol=120)
    np.testing.assert_allclose(missing.sum(dim=0), 3000, atol=120)


def test_entries_match_the_counts_in_the_authors_log():
    graph = DropViews(0.5, protocol="entries", random_state=0)(complete(4485, 3))
    np.testing.assert_allclose((~graph.mask).sum(dim=0), [3680, 2490, 555], atol=60)


@pytest.mark.parametrize("protocol", ["samples", "entries"])
def test_what_is_missing_stays_missing_and_counts(protocol):
    first = DropViews(0.2, protocol=protocol, random_state=0)(complete(100, 3))
    second = DropViews(0.5, protocol=protocol, random_state=1)(first)
    assert not (second.mask & ~first.mask).any()
    missing = ~second.mask if protocol == "entries" else (~second.mask).any(dim=1)
    assert missing.float().mean() == 0.5
    with pytest.raises(ValueError, match=r"0\.1 is impossible.*already 0\.2"):
        DropViews(0.1, protocol=protocol)(first)


def test_impossible_rates_are_refused():
    with pytest.raises(ValueError, match=r"0\.7 is impossible.*0\.667"):
        DropViews(0.7, protocol="entries")(complete(10, 3))
    with pytest.raises(ValueError, match="impossible"):
        DropViews(0.5)(complete(10, 1))
    with pytest.raises(ValueError, match="from 0 to 1, got 50"):
        DropViews(50)(complete(10, 3))


def test_edges_are_dropped_and_the_input_is_left_alone(planted_graph):
    graph = planted_graph(rate=0)
    linked = ViewKNN()(graph)
    assert Compose([ViewKNN(), DropViews(0.5)])(graph).edge_types == []
    DropViews(0.5)(linked)
    assert graph.edge_types == []
    assert len(linked.edge_types) == 3
