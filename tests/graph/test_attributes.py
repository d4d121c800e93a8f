"""`obs`, and whatever else users put on a graph, follow their samples."""

import copy

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import Batch

import mvgraph as mvg
from mvgraph.graph.schema import Schema
from mvgraph.transforms import DropViews, ScaleViews, SelectiveImpute, ViewKNN

from_views = mvg.MultiViewGraph.from_views
N = 12


def marked(first=0):
    """Every attribute of sample i holds i, and a ring of links carries its source's."""
    numbers, rng = np.arange(first, first + N), np.random.default_rng(0)
    views = {"a": rng.normal(size=(N, N)), "b c": rng.normal(size=(N, 2))}
    views["b c"][0] = np.nan
    obs = pd.DataFrame(
        {"number": numbers, "site": pd.Categorical(numbers % 2)}, numbers.astype(str)
    )
    columns = {"a": [f"x{j}" for j in range(N)]}  # as many as there are samples
    graph = from_views(views, sample_ids=obs.index, obs=obs[::-1], columns=columns)
    graph.tensor, graph.array, graph.names = torch.tensor(numbers), numbers, list(obs.index)
    graph["a"].weight, graph.title = torch.tensor(numbers), "ring"
    graph["a", "next", "a"].edge_index = torch.stack([torch.arange(N), torch.arange(N).roll(-1)])
    graph["a", "next", "a"].edge_weight = torch.tensor(numbers)
    return graph


def saved(graph, path):
    mvg.save_graph(graph, path)
    return mvg.load_graph(path)


def assert_aligned(graph):
    graph = graph.select(slice(None)) if isinstance(graph.ids, list) else graph
    numbers = graph.sample_ids.astype(int).tolist()
    assert graph.obs.index.tolist() == graph.names == graph.sample_ids.tolist()
    for values in graph.obs["number"], graph.tensor, graph.array, graph["a"].weight:
        assert values.tolist() == numbers
    assert graph.obs["site"].dtype == "category"
    assert graph.column_names("a").tolist() == [f"x{j}" for j in range(N)]
    links = graph["a", "next", "a"]
    source, target = graph.tensor[links.edge_index]
    assert torch.equal(source, links.edge_weight)
    assert ((target - source) % N == 1).all()
    return links.num_edges


STEPS = {
    "DropViews": DropViews(0.5, random_state=0),
    "ScaleViews": ScaleViews(),
    "SelectiveImpute": SelectiveImpute(1),
    "ViewKNN": ViewKNN(2),
    "reversed": lambda graph: graph.select(slice(None, None, -1)),
    "matched": Schema(["b c", "other", "a"], [2, 1, N], [None] * 3).match,
    "clone": lambda graph: graph.clone().to("cpu"),
}


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
@pytest.mark.parametrize("batched", [False, True])
def test_attributes_follow_through_every_step_and_saving(step, batched, tmp_path):
    graph = Batch.from_data_list([marked(), marked(N)]) if batched else marked()
    result = step(graph)
    assert (
        assert_aligned(result) == assert_aligned(saved(result, tmp_path / "g")) == N * (1 + batched)
    )


def test_a_selection_keeps_the_links_inside_it_for_every_copy():
    part = marked().select([4, 3, 9, 3])
    assert assert_aligned(part) == 2
    assert part["a", "next", "a"].edge_index.tolist() == [[1, 3], [0, 0]]
    assert part.title == "ring"


def test_tables_sparse_matrices_and_dicts_follow():
    graph = marked()
    graph.extra = {"table": graph.obs, "sparse": sp.coo_array(np.diag(np.arange(N)))}
    part = graph.select([5, 2]).extra
    assert part["table"]["number"].tolist() == part["sparse"].diagonal().tolist() == [5, 2]


@pytest.mark.parametrize("step", [ViewKNN(2), SelectiveImpute(1)])
def test_what_was_added_to_a_batch_stays(step):
    batch = Batch.from_data_list([marked(), marked(N)])
    batch.train_mask = batch["a"].test_mask = torch.arange(2 * N) < 15
    batch["a", "same", "b c"].edge_index = torch.arange(2 * N).repeat(2, 1)
    batch.obs = batch.obs.assign(late=1)
    result = step(batch)
    assert result.train_mask.sum() == result["a"].test_mask.sum() == 15
    assert result["a", "same", "b c"].num_edges == result.obs["late"].sum() == 2 * N


def test_obs_can_be_changed_in_place_without_touching_another_graph():
    graph = from_views([np.eye(3)], sample_ids=[*"pqr"])
    graph.obs["age"] = [3, 2, 1]
    for other in copy.copy(graph), ScaleViews()(graph), graph.select(slice(None)):
        other.obs["more"], other.obs.loc["p", "age"] = 0, 99
    graph.obs.sort_values("age", inplace=True)
    assert graph.select([0]).obs.to_dict() == {"age": {"p": 3}}


def test_obs_is_aligned_like_any_table():
    graph = from_views([np.eye(3)], sample_ids=[*"pqr"])
    graph.obs = pd.DataFrame({"age": [1, 2, 3]}, [*"rxp"])
    np.testing.assert_array_equal(graph.obs["age"], [3, np.nan, 1])
    graph.obs = {"age": [1, 2, 3]}
    assert graph.obs["age"].to_dict() == {"p": 1, "q": 2, "r": 3}
    for index, message in ([*"xy"], "none of"), ([*"pp"], "repeats"), (None, "2 rows and no"):
        with pytest.raises(ValueError, match=message):
            graph.obs = pd.DataFrame({"age": [1, 2]}, index)


def test_views_can_be_renamed_with_their_relations():
    graph = ViewKNN(2)(marked()).rename_views({"b c": "protein"})
    assert graph.views == ["a", "protein"]
    assert graph["protein", "knn", "protein"].num_edges == 2 * assert_aligned(graph)
    with pytest.raises(ValueError, match="its own name"):
        graph.rename_views({"a": "protein"})


def test_a_default_index_is_never_taken_for_shuffled_whole_ids():
    graph = from_views([np.eye(3)]).select([2, 0, 1])
    graph.obs = {"n": [2, 0, 1]}
    assert graph.obs["n"].tolist() == graph.sample_ids.tolist()
    table = pd.DataFrame({"n": [0, 1, 2]})
    with pytest.raises(ValueError, match="default index"):
        graph.obs = table
    graph["obs"] = table.rename_axis("sample")
    assert graph.obs["n"].tolist() == [2, 0, 1]
    assert graph.select(graph.obs.sort_index()["n"] > 1).sample_ids.tolist() == [2]


@pytest.mark.filterwarnings("ignore:Sparse CSR")
def test_a_square_matrix_is_cut_along_both_axes(tmp_path):
    graph, square = marked(), np.arange(N * N).reshape(N, N)
    graph.gaps, graph["a", "near", "a"].adj_t = (
        sp.csr_array(square),
        torch.tensor(square).to_sparse_csr(),
    )
    part = saved(graph.select([5, 2]), tmp_path / "g")
    for matrix in part.gaps.toarray(), part["a", "near", "a"].adj_t.to_dense():
        np.testing.assert_array_equal(matrix, square[[5, 2]][:, [5, 2]])
    assert part["a"].x.shape == (2, N)


def test_a_labs_batches_are_not_renumbered_and_a_fitted_scaling_keeps_a_batch():
    graph = marked()
    graph.batch_id = torch.arange(N) % 2
    batch = Batch.from_data_list([graph, graph])
    assert batch.batch_id.max() == 1
    scaled = ScaleViews().fit(graph.with_views({v: graph[v] for v in graph.views[::-1]}))(batch)
    assert (scaled.num_graphs, scaled.views) == (2, ["b c", "a"])
