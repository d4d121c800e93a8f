from itertools import permutations

import pytest
import torch
from torch.nn.functional import cosine_similarity
from torch_geometric.nn import GCNConv

from mvgraph import nn
from mvgraph.edges import view_edges

close = torch.testing.assert_close


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_the_encoder_agrees_with_dense_matrices_and_gcnconv(random_graph):
    x, edge_index = random_graph["view_0"].x, view_edges(random_graph, 4)[0]
    a = torch.eye(len(x))
    a[edge_index[1], edge_index[0]] = 1
    a_hat = a / a.sum(1, keepdim=True).sqrt() / a.sum(1).sqrt()
    encoder, propagate = nn.GCNEncoder(x.shape[1], 8, 8, 3), nn.Propagation.gcn(edge_index, len(x))
    dense = stock = x
    for depth, layer in enumerate(encoder.layers):
        torch.nn.init.normal_(layer.bias)
        conv = GCNConv(layer.in_features, layer.out_features)
        conv.lin.weight, conv.bias = layer.weight, layer.bias
        dense = layer(a_hat @ (dense.relu() if depth else dense))
        stock = conv(stock.relu() if depth else stock, edge_index)
    z = encoder(propagate(x), propagate)
    close(z, dense)
    close(z, stock)
    close(
        *(torch.autograd.grad(out.square().mean(), [*encoder.parameters()]) for out in (z, dense))
    )


@pytest.mark.parametrize("views", [1, 2, 5])
def test_fusion_is_two_convolutions_that_start_as_the_mean(views):
    fusion, h = nn.AdaptiveFusion(views), torch.randn(views, 7, 4)
    close(fusion(h), h.mean(dim=0))
    for parameter in fusion.parameters():
        torch.nn.init.normal_(parameter)
    conv = torch.nn.functional.conv1d
    hidden = conv(h.transpose(0, 1), fusion.expand.weight[..., None], fusion.expand.bias).relu()
    close(fusion(h), conv(hidden, fusion.merge.weight[..., None], fusion.merge.bias)[:, 0])


def test_reconstruction_reads_observed_rows_only(random_graph):
    xs, mask = [torch.tensor(x) for x in random_graph.to_views().values()], random_graph.mask
    network = nn.LRGRNetwork([x.shape[1] for x in xs], hidden_sizes=[8], latent_size=3)
    h = torch.randn(len(xs), len(mask), 3)
    errors = [(network.decoders[v](h[v]) - x).square().nanmean() for v, x in enumerate(xs)]
    close(network.reconstruction(h, xs, mask), sum(errors))


def test_local_refinement(random_graph):
    mask = random_graph.mask
    n, views = mask.shape
    z, prototypes = torch.randn(views, n, 5), torch.randn(views, 4, 5)
    p = (cosine_similarity(z[:, :, None], prototypes[:, None], dim=3) / 0.5).softmax(dim=2)
    close(nn.prototype_assignment(z, prototypes, 0.5), p)
    losses = []
    for v, u in permutations(range(views), 2):
        group = (~mask[:, v] & mask[:, u]).nonzero().ravel().tolist()
        for i in group:
            similarity = (cosine_similarity(p[v, i], p[u], dim=1) / 0.5).exp()
            losses.append(-(similarity[i] / similarity[group].sum()).log())
    close(nn.local_refinement_loss(p, mask, 0.5), torch.stack(losses).mean())
    assert nn.local_refinement_loss(p, torch.ones_like(mask), 0.5) == 0


def test_global_realignment(random_graph):
    n, views = random_graph.mask.shape
    h, fused, centres = torch.randn(views, n, 5), torch.randn(n, 5), torch.randn(4, 5)
    labels = torch.randint(4, (n,))
    q = 1 / (1 + (h[:, :, None] - centres).square().sum(dim=3))
    q = q / q.sum(dim=2, keepdim=True)
    close(nn.student_assignment(h, centres), q)
    total = 0
    for v in range(views):
        for i in range(n):
            similarity = (cosine_similarity(h[v, i], fused, dim=1) / 0.5).exp()
            total -= (
                q[v, i, labels[i]]
                * (similarity / similarity.sum())[labels == labels[i]].log().mean()
            )
    loss = nn.global_realignment_loss(h, fused, labels, q[:, range(n), labels], 0.5)
    close(loss, total / (views * n))
