import numpy as np
import pytest
import torch
from sklearn.metrics import mutual_info_score

from mvgraph.nn import Propagation
from mvgraph.nn.consensus import cluster_links, modularity, refine_beliefs, sharpness


def test_a_round_agrees_with_the_dense_product_of_experts(random_graph):
    torch.manual_seed(0)
    mask = random_graph.mask
    beliefs = torch.rand(len(mask), 2, 4).softmax(dim=2)
    views, product = [], beliefs.mean(dim=0).repeat(len(mask), 1, 1)
    for seen in mask.T:
        size = int(seen.sum())
        a = torch.rand(size, size) * (torch.rand(size, size) < 0.3) + torch.eye(size).roll(1, 0)
        a /= a.sum(dim=1, keepdim=True)
        views.append((seen.nonzero().ravel(), Propagation(a.nonzero().T.flip(0), a[a > 0], size)))
        votes = torch.einsum("ij,jpk->ipk", a, beliefs[seen])
        product[seen] *= 0.95 * votes / votes.mean(dim=0) + 0.05
    torch.testing.assert_close(refine_beliefs(beliefs, views, 1), product / product.sum(2, True))


@pytest.mark.parametrize("seed", range(4))
def test_scores_agree_with_their_definitions(seed):
    rng = np.random.default_rng(seed)
    a = np.triu(rng.random((30, 30)) < 0.2, 1)
    a, labels = a | a.T, rng.integers(3, size=30)
    ends = np.array(a.nonzero())
    links = cluster_links(torch.tensor(labels[:, None]), torch.tensor(ends), torch.ones(a.sum()), 4)
    same = labels[:, None] == labels
    beyond_chance = a / a.sum() - np.outer(a.sum(0), a.sum(0)) / a.sum() ** 2
    assert modularity(links).item() == pytest.approx(beyond_chance[same].sum(), abs=1e-6)
    expected = mutual_info_score(*labels[ends]) * same[a].mean() ** 2
    assert sharpness(links).item() == pytest.approx(expected, abs=1e-6)


def test_propagation_gives_the_same_sums_with_and_without_gradients():
    generator = torch.Generator().manual_seed(0)
    edge_index = torch.randint(1, 8, (2, 60), generator=generator)  # nodes 0 and 8 get nothing
    weight, x = torch.rand(60, generator=generator), torch.randn(9, 3, generator=generator)
    dense = torch.zeros(9, 9).index_put_(tuple(edge_index.flip(0)), weight, accumulate=True)
    propagate = Propagation(edge_index, weight, 9)
    torch.testing.assert_close(propagate(x), dense @ x)
    torch.testing.assert_close(propagate(x.requires_grad_()), dense @ x)
