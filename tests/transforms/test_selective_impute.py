import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import Batch

import mvgraph as mvg
from mvgraph.transforms import DropViews, ScaleViews, SelectiveImpute, ViewKNN

from_views = mvg.MultiViewGraph.from_views


def values(graph):
    return torch.cat([store.x.to_dense() for store in graph.node_stores], dim=1)


def assert_same(graph, other):
    assert torch.equal(graph.mask, other.mask)
    assert torch.equal(graph.imputed, other.imputed)
    torch.testing.assert_close(values(graph), values(other))


@pytest.fixture(params=[np.asarray, sp.csr_array], ids=["dense", "sparse"])
def graph(request, planted):
    views, y = planted()
    views["a"], views["b"] = pd.DataFrame(views["a"]), request.param(views["b"])
    return DropViews(0.6, random_state=0)(from_views(views, y=y))


def test_fill_is_the_mean_of_raw_neighbours():
    a = [[0.0, 1.0], [0.0, 2.0], [9.0, 0.0], [8.0, 0.0], [0.0, 1.5], [8.5, 0.0]]
    b = [[10.0, 1.0], [20.0, np.nan], [90.0, 4.0], [70.0, 4.0], [np.nan] * 2, [np.nan] * 2]
    with pytest.warns(UserWarning, match="1 NaN cells") as caught:
        filled = SelectiveImpute(1, k=2)(from_views([a, b]))
    assert len(caught) == 1
    assert filled["view_1"].x[4:].tolist() == [[15, 2], [80, 4]]  # the NaN cell counts as 3
    assert filled["view_1"].x[1, 1].isnan()


def test_top_share_is_filled_and_the_rest_left(graph):
    before = values(graph)
    filled = SelectiveImpute(0.3)(graph)
    scores = mvg.edges.informativeness(ScaleViews("auto")(graph))
    assert filled.imputed.sum() == round(0.3 * int((~graph.mask).sum()))
    assert scores[filled.imputed].min() > scores[~filled.present].max()
    assert torch.equal(filled.mask, graph.mask)
    for view, x, present in zip(
        graph.views, filled.to_views().values(), filled.present.T, strict=True
    ):
        store = filled[view]
        assert store.x.is_sparse == graph[view].x.is_sparse == sp.issparse(x)
        assert torch.equal(store.x.to_dense().any(dim=1), present)
        assert torch.equal(*(g[view].x.to_dense()[store.observed] for g in (graph, filled)))
        rows = x.sum(axis=1) != 0 if sp.issparse(x) else ~np.isnan(x).all(axis=1)
        assert rows.tolist() == present.tolist()
    assert torch.equal(values(graph), before)
    assert not graph.imputed.any()


def test_fills_beat_the_column_mean(planted):
    views, _ = planted()
    filled = SelectiveImpute(1)(DropViews(0.5, random_state=0)(from_views(views)))
    for name, x in filled.to_views().items():
        truth, rows = views[name], filled[name].imputed.numpy()
        assert np.square(x - truth)[rows].sum() < 0.2 * np.square(truth.mean(0) - truth)[rows].sum()


def test_the_ends_of_the_ratio(random_graph):
    assert_same(SelectiveImpute(0)(random_graph), random_graph)
    assert torch.equal(SelectiveImpute(1)(random_graph).imputed, ~random_graph.mask)


def test_complete_graph_is_unchanged(planted):
    graph = from_views(planted()[0])
    assert_same(SelectiveImpute()(graph), graph)


def test_column_units_do_not_matter(planted_graph):
    graph = planted_graph()
    units = [torch.logspace(-3, 3, store.x.shape[1]) for store in graph.node_stores]

    def convert(graph):
        return graph.with_features(
            [s.x * unit for s, unit in zip(graph.node_stores, units, strict=True)]
        )

    first, second = SelectiveImpute()(convert(graph)), convert(SelectiveImpute()(graph))
    assert torch.equal(first.imputed, second.imputed)
    torch.testing.assert_close(values(first), values(second), rtol=1e-3, atol=1e-6)


def test_random_and_given_scores(graph):
    best = SelectiveImpute()(graph).imputed
    first, again, other = (
        SelectiveImpute(scores="random", random_state=seed)(graph).imputed for seed in (0, 0, 1)
    )
    assert first.sum() == other.sum() == best.sum()
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert not torch.equal(first, best)
    last = SelectiveImpute(scores=np.arange(270).reshape(90, 3))(graph).imputed
    assert torch.equal(last.nonzero(), (~graph.mask).nonzero()[-int(best.sum()) :])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ratio": 1.5}, "ratio must be a number from 0 to 1"),
        ({"k": 0}, "k must be"),
        ({"scores": "best"}, "scores must be one of"),
        ({"scores": np.ones((3, 90))}, "90 samples and 3 views"),
        ({"scores": np.full((90, 3), np.nan)}, "finite at every missing"),
        ({"scaling": "robust"}, "scaling must be one of"),
    ],
)
def test_bad_options(planted_graph, options, message):
    with pytest.raises(ValueError, match=message):
        SelectiveImpute(**options)(planted_graph())


def test_second_call_starts_from_observed_rows(graph):
    assert_same(SelectiveImpute(0.2)(SelectiveImpute(0.9)(graph)), SelectiveImpute(0.2)(graph))


def test_imputed_rows_feed_no_statistic_score_or_edge(graph):
    filled = SelectiveImpute(0.8)(graph)
    linked = [ViewKNN(k=3)(g).edge_index_dict for g in (graph, filled)]
    torch.testing.assert_close(*linked)
    scores = [mvg.edges.informativeness(g) for g in (graph, filled)]
    torch.testing.assert_close(*scores, equal_nan=True)

    scaled = ScaleViews("standard")(filled)
    for store, result, present in zip(
        filled.node_stores, scaled.node_stores, filled.present.T, strict=True
    ):
        x = store.x.to_dense()
        deviation, mean = torch.std_mean(x[store.observed], dim=0, correction=0)
        torch.testing.assert_close(result.x, (x - mean) / deviation * present[:, None])
    assert torch.equal(scaled.imputed, filled.imputed)


def test_hiding_drops_what_was_drawn_from_hidden_rows(graph):
    drop = DropViews(0.9, random_state=1)
    assert_same(drop(SelectiveImpute(1)(graph)), drop(graph))


def test_imputed_rows_follow_their_samples(graph, tmp_path):
    filled = SelectiveImpute(0.5)(graph)
    rows = np.random.default_rng(0).permutation(90)
    part = filled.select(rows).to("cpu")
    assert torch.equal(part.imputed, filled.imputed[rows])
    assert torch.equal(values(part), values(filled)[rows])
    batch = Batch.from_data_list([filled.select(slice(40)), filled.select(slice(40, None))])
    assert_same(batch, filled)
    assert_same(filled.with_features([s.x.to_dense() for s in filled.node_stores]), filled)
    mvg.save_graph(filled, tmp_path / "graph.mvg")
    assert_same(mvg.load_graph(tmp_path / "graph.mvg"), filled)
    assert f"{int(filled['b'].imputed.sum())} imputed" in repr(filled)


def test_misaligned_flag_is_invalid(graph):
    filled = SelectiveImpute()(graph)
    filled["a"].imputed = filled["a"].imputed[:5]
    with pytest.raises(ValueError, match=r"\[5, 90\] samples"):
        filled.validate()


def test_each_graph_of_a_batch_is_filled_alone(graph):
    parts = [graph.select(slice(40)), graph.select(slice(40, None))]
    batch = SelectiveImpute()(Batch.from_data_list(parts))
    for part, result in zip(parts, batch.to_data_list(), strict=True):
        assert_same(result, SelectiveImpute()(part))
