import pytest
import torch

from mvgraph import nn
from mvgraph.edges import view_edges

close = torch.testing.assert_close


@pytest.fixture(params=[0, 1, 2], ids="depth {}".format)
def setting(request, random_graph):
    """An encoder, features, and edges of which each node has a number of its own."""
    torch.manual_seed(0)
    x, edge_index = random_graph["view_0"].x, view_edges(random_graph, 3)[0]
    edge_index = edge_index[:, torch.randperm(edge_index.shape[1])[5:]]
    return nn.GCNEncoder(x.shape[1], *[8] * request.param, 3), x, edge_index, request.param


def on_whole_graph(encoder, x, edge_index):
    propagate = nn.Propagation.gcn(edge_index, len(x))
    return encoder(propagate(x), propagate)


def test_a_batch_gets_the_codes_and_gradients_of_the_whole_graph(setting):
    encoder, x, edge_index, depth = setting
    table, rows = nn.Neighborhoods.of(edge_index, len(x)), torch.tensor([7, 0, 3])
    codes = encoder(*table.around(rows, x, depth)), on_whole_graph(encoder, x, edge_index)[rows]
    close(*codes)
    close(*(torch.autograd.grad(z.square().sum(), [*encoder.parameters()]) for z in codes))
    assert sorted(table.edge_index.T.tolist()) == sorted(edge_index.T.tolist())


def test_new_nodes_get_the_codes_that_the_enlarged_graph_gives(setting):
    encoder, x, edge_index, depth = setting
    new, incoming = torch.randn(2, x.shape[1]), torch.tensor([[4, 9, 4, 1, 2], [0, 0, 1, 1, 1]])
    kept, table = nn.Neighborhoods.of(edge_index, len(x)).with_new(incoming, 2, depth)
    codes = encoder(*table.around(len(kept) + torch.arange(2), torch.cat([x[kept], new]), depth))
    joined = torch.cat([edge_index, incoming + torch.tensor([[0], [len(x)]])], dim=1)
    close(codes, on_whole_graph(encoder, torch.cat([x, new]), joined)[-2:])
