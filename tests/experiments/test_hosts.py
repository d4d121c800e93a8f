import math

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.nn.functional import mse_loss

import mvgraph as mvg
from experiments.hosts import DCP, GIMVC
from experiments.hosts.dcp import DCPNetwork, contrast
from experiments.hosts.gimvc import view_loss
from experiments.hosts.layers import seeded_generator

from_views = mvg.MultiViewGraph.from_views


def gimvc(steps):
    return GIMVC(3, widths=(16,), latent_size=4, steps=steps, learning_rate=0.03, random_state=0)


def dcp(steps):
    sizes = {"widths": (16,), "latent_size": 3, "predictor_widths": (16,)}
    return DCP(3, epochs=steps, learning_rate=0.03, random_state=0, **sizes)


def embedding(host, graph):
    host.fit_predict(graph)
    return host.embedding_


hosts = pytest.mark.parametrize("host", [gimvc, dcp])


def test_gimvc_loss_by_hand():
    x, decoded = torch.tensor([[1.0, 2.0], [0.0, 0.0]]), torch.tensor([[0.0, 0.0], [0.0, 3.0]])
    codes, edge_index = torch.tensor([[0.0, 0.0], [3.0, 4.0]]), torch.tensor([[0], [1]])
    assert view_loss(x, decoded, codes, edge_index, 2.0) == (5 + 9 + 2 * 25) / 2


def test_contrast_by_hand():
    one_hot, flat = torch.eye(2), torch.full((2, 2), 0.5)
    assert contrast(one_hot, one_hot).item() == pytest.approx(-19 * math.log(2))
    assert contrast(flat, flat).item() == pytest.approx(-18 * math.log(2))
    # P = [[1/2, 1/4], [1/4, 0]] once symmetric, with marginals 3/4 and 1/4.
    expected = 1.5 * math.log(2) + 20 * (0.75 * math.log(0.75) + 0.25 * math.log(0.25))
    assert contrast(one_hot[[0, 0]], one_hot).item() == pytest.approx(expected)


@pytest.fixture
def network():
    generator = seeded_generator(0)
    xs = [torch.randn(4, width, generator=generator) for width in (2, 3, 4)]
    network = DCPNetwork([2, 3, 4], [8], 5, [8], generator).eval().requires_grad_(False)
    return network, xs, [encoder(x) for encoder, x in zip(network.encoders, xs, strict=True)]


def test_dcp_loss_weights(network):
    network, xs, z = network
    errors = sum(mse_loss(network.decoders[v](z[v]), xs[v]) for v in range(3))
    early = (contrast(z[0], z[1]) + 0.1 * contrast(z[0], z[2])) / 2 + 0.1 * errors
    misses = sum(
        mse_loss(network.from_core[j - 1](z[0]), z[j])
        + mse_loss(network.to_core[j - 1](z[j]), z[0])
        for j in (1, 2)
    )
    torch.testing.assert_close(network.loss(xs, predict=False), early)
    torch.testing.assert_close(
        network.loss(xs, predict=True) - early, 0.1 * misses / 2, rtol=0, atol=1e-5
    )


def test_dcp_predicts_the_core_first(network):
    network, xs, z = network
    present = torch.tensor([[1, 1, 1], [0, 1, 1], [0, 0, 1], [1, 0, 1]]).bool()
    via_1, via_2 = network.to_core[0](z[1]), network.to_core[1](z[2])
    core = torch.stack([z[0][0], (via_1[1] + via_2[1]) / 2, via_2[2], z[0][3]])
    second = torch.cat([z[1][:2], network.from_core[0](core[2:])])
    torch.testing.assert_close(network.embed(xs, present), torch.cat([core, second, z[2]], dim=1))


@hosts
def test_training_beats_the_untrained_score(host, planted_graph):
    graph = planted_graph(rate=0.6)
    before, after = (mvg.metrics.evaluate(graph.y, host(n).fit_predict(graph)) for n in (0, 90))
    assert before["acc"] < 0.85
    assert after["acc"] > 0.95


@hosts
def test_labels_hidden_rows_and_the_global_seed_play_no_part(host, planted_graph):
    graph, other = planted_graph(), planted_graph().without_labels()
    for store in other.node_stores:
        store.x[~store.observed] = 1e6
    state = torch.get_rng_state()
    np.testing.assert_array_equal(embedding(host(3), graph), embedding(host(3), other))
    assert torch.equal(state, torch.get_rng_state())


@hosts
def test_imputed_rows_pass_for_observed_ones(host, planted_graph):
    graph, model = planted_graph(), host(3)
    filled, model.scaling = mvg.transforms.SelectiveImpute(0.5)(graph), "none"
    result = embedding(model, filled)
    np.testing.assert_array_equal(result, embedding(model, from_views(filled.to_views())))
    assert not np.allclose(result, embedding(model, graph))


@hosts
def test_sparse_views_give_the_dense_result(host, planted):
    views = list(planted()[0].values())
    dense, sparse = from_views(views), from_views([sp.csr_array(x) for x in views])
    np.testing.assert_allclose(embedding(host(3), sparse), embedding(host(3), dense), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "steps"),
    [({}, 2), ({"batch_size": 20}, 4), ({"batch_size": 20, "max_steps": 3}, 3)],
)
def test_dcp_steps_through_full_batches_of_complete_samples(planted_graph, options, steps):
    model = DCP(3, widths=(4,), predictor_widths=(4,), epochs=2, random_state=0, **options)
    model.fit_predict(planted_graph())  # 54 complete samples
    assert len(model.losses_) == steps


def test_dcp_refuses_data_without_complete_samples(planted_graph):
    with pytest.raises(ValueError, match="2 complete samples, got 3 and 0"):
        dcp(1).fit_predict(planted_graph(rate=1))
