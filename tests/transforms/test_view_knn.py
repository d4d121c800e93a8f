import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import Batch

import mvgraph as mvg
from mvgraph.transforms import DropViews, ScaleViews, ViewKNN


def test_no_edge_crosses_the_graphs_of_a_batch():
    graph = mvg.MultiViewGraph.from_views({"a": [[0.0], [1.0], [3.0]]})
    batch = Batch.from_data_list([graph, graph])
    linked = ViewKNN(k=1, metric="euclidean")(batch)
    assert linked["a", "knn", "a"].edge_index.tolist() == [[1, 0, 1, 4, 3, 4], [0, 1, 2, 3, 4, 5]]
    assert batch.edge_types == []


@pytest.mark.parametrize(
    "change",
    [lambda g: g, ScaleViews(max_width=2), ViewKNN(k=1), mvg.MultiViewGraph.without_labels],
    ids=["plain", "reduced", "linked", "unlabelled"],
)
def test_batch_gets_the_edges_of_its_graphs(planted, change):
    views, y = planted()
    views["a"], views["b"] = pd.DataFrame(views["a"]), sp.csr_array(views["b"])
    graph = DropViews(0.4, random_state=0)(mvg.MultiViewGraph.from_views(views, y=y))
    batch = change(Batch.from_data_list([graph.select(slice(40)), graph.select(slice(40, None))]))
    linked = ViewKNN(k=3)(batch)
    for result, rows in zip(linked.to_data_list(), [slice(40), slice(40, None)], strict=True):
        alone = ViewKNN(k=3)(batch.select(rows))
        torch.testing.assert_close(result.edge_index_dict, alone.edge_index_dict)
        assert result.sample_ids.tolist() == alone.sample_ids.tolist()
