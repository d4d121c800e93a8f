import numpy as np
import pytest
import torch
from sklearn.metrics import cohen_kappa_score, mutual_info_score

from mvgraph.nn import Propagation
from mvgraph.nn.consensus import (
    Expert,
    cluster_links,
    compactness,
    neighbor_kappa,
    refine_beliefs,
    sharpness,
)


def test_a_round_agrees_with_the_dense_product_of_experts(random_graph):
    torch.manual_seed(0)
    mask = random_graph.mask[random_graph.mask.sum(dim=1) > 1]
    beliefs = torch.rand(len(mask), 2, 4).softmax(dim=2)
    views, product = [], beliefs.mean(dim=0).repeat(len(mask), 1, 1)
    for seen in mask.T:
        size = int(seen.sum())
        a = torch.rand(size, size) * (torch.rand(size, size) < 0.3) + torch.eye(size).roll(1, 0)
        a /= a.sum(dim=1, keepdim=True)
        average = Propagation(a.nonzero().T.flip(0), a[a > 0], size)
        views.append(Expert(seen.nonzero().ravel(), average, 0.9))
        votes = torch.einsum("ij,jpk->ipk", a, beliefs[seen])
        product[seen] *= (0.99 * votes / votes.mean(dim=0) + 0.01) ** 0.9
    for p in range(2):  # a round that would empty a cluster is not taken
        expected = product[:, p] if len(product[:, p].argmax(1).unique()) == 4 else beliefs[:, p]
        found = refine_beliefs(beliefs, views, 1)[:, p]
        torch.testing.assert_close(found, expected / expected.sum(1, True))


@pytest.mark.parametrize("seed", range(4))
def test_scores_agree_with_their_definitions(seed):
    rng = np.random.default_rng(seed)
    a = np.triu(rng.random((30, 30)) < 0.2, 1)
    a, labels = a | a.T, rng.integers(3, size=30)
    ends = np.array(a.nonzero())
    links = cluster_links(torch.tensor(labels[:, None]), torch.tensor(ends), torch.ones(a.sum()), 4)
    same = labels[:, None] == labels
    expected = mutual_info_score(*labels[ends]) * same[a].mean() ** 2
    assert sharpness(links).item() == pytest.approx(expected, abs=1e-6)


def test_kappa_and_compactness_agree_with_their_definitions():
    rng = np.random.default_rng(0)
    labels, partners, x = rng.integers(3, size=40), rng.permutation(40), rng.normal(size=(40, 4))
    members, rows = torch.eye(3)[labels][:, None], torch.arange(40)
    average = Propagation(torch.stack([torch.tensor(partners), rows]), torch.ones(40), 40)
    kappa = neighbor_kappa(members, Expert(rows, average, 1.0))
    assert kappa.item() == pytest.approx(cohen_kappa_score(labels, labels[partners]), abs=1e-5)
    within = sum(np.cov(x[labels == c].T, bias=True) * (labels == c).sum() for c in range(3))
    expected = -np.linalg.slogdet(within + 0.3 * 40 * x.var(axis=0).mean() * np.eye(4))[1]
    assert compactness(members, torch.tensor(x).float()).item() == pytest.approx(expected, 1e-5)


def test_propagation_gives_the_same_sums_with_and_without_gradients():
    generator = torch.Generator().manual_seed(0)
    edge_index = torch.randint(1, 8, (2, 60), generator=generator)  # nodes 0 and 8 get nothing
    weight, x = torch.rand(60, generator=generator), torch.randn(9, 3, generator=generator)
    dense = torch.zeros(9, 9).index_put_(tuple(edge_index.flip(0)), weight, accumulate=True)
    propagate = Propagation(edge_index, weight, 9)
    torch.testing.assert_close(propagate(x), dense @ x)
    torch.testing.assert_close(propagate(x.requires_grad_()), dense @ x)
