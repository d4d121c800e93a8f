import numpy as np
import pytest
import torch

import mvgraph as mvg
from mvgraph.transforms import ScaleViews, ViewKNN


def small(**options):
    defaults = {"hidden_sizes": (16, 16), "latent_size": 8, "pretrain_epochs": 5, "epochs": 5}
    return mvg.LRGR.paper(3, random_state=0, **defaults | options)


def test_stage_two_moves_every_parameter(planted_graph):
    before, after = (small(epochs=epochs).fit(planted_graph()).network_ for epochs in (0, 3))
    pairs = zip(before.named_parameters(), after.parameters(), strict=True)
    assert [name for (name, old), new in pairs if torch.equal(old, new)] == []


@pytest.mark.parametrize(
    "switch", ["local_weight", "global_weight", "prototypes", "shared_mlp", "adaptive_fusion"]
)
def test_each_ablation_changes_the_model(planted_graph, switch):
    graph = planted_graph()
    off = 0.0 if switch.endswith("weight") else False
    full, ablated = small().fit(graph), small(**{switch: off}).fit(graph)
    assert not np.array_equal(full.embedding_, ablated.embedding_)
    assert mvg.metrics.evaluate(graph.y, ablated.labels_)["acc"] > 0.9


def test_it_runs_on_the_graphs_own_edges(planted_graph):
    graph = planted_graph()
    default = small().fit(graph)
    for k, same in (10, True), (3, False):
        linked = graph.clone()
        for relation, edge_index in ViewKNN(k)(ScaleViews()(graph)).edge_index_dict.items():
            linked[relation].edge_index = edge_index
        assert np.array_equal(small().fit(linked).embedding_, default.embedding_) == same


def test_training_improves_on_the_untrained_network():
    graph = mvg.datasets.load("digits").select(slice(400))
    graph = mvg.transforms.DropViews(0.5, random_state=0)(graph)
    rates = {"pretrain_learning_rate": 3e-3, "learning_rate": 1e-3}
    before, after = (
        small(pretrain_epochs=n, epochs=n, **rates).set_params(n_clusters=10).fit_predict(graph)
        for n in (0, 40)
    )
    scores = [mvg.metrics.evaluate(graph.y, labels)["nmi"] for labels in (before, after)]
    assert scores[1] > scores[0] + 0.03


def test_edges_that_leave_missing_nodes_out_are_refused(planted_graph):
    with pytest.raises(ValueError, match="transfer=True"):
        small().fit(ViewKNN(transfer=False)(planted_graph()))
