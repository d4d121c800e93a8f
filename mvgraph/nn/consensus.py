"""GraphConsensus's equations: each view's neighbours are one expert on a sample's cluster.

Beliefs are ``[N, P, K]``: P partitions of N samples into K clusters, all refined at once.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from mvgraph.nn.propagation import Propagation

DOUBT = 0.05  # the chance that a view's neighbours say nothing, which keeps one view from a veto


def view_evidence(votes: Tensor, background: Tensor, doubt: float) -> Tensor:
    """``log((1 − ε) · votes / background + ε)``: zero where neighbours vote as everyone does."""
    return (votes * ((1 - doubt) / background.clamp_min(1e-9))).add_(doubt).log_()


def refine_beliefs(
    beliefs: Tensor, views: Sequence[tuple[Tensor, Propagation]], rounds: int
) -> Tensor:
    """Repeat ``Q_i = softmax(log π + Σ_v view_evidence(P_i^v, mean P^v))``, with ``P^v = A^v Q``.

    Parameters
    ----------
    beliefs
        Q at the start; π is its mean over samples.
    views
        For each view, its observed samples and the row-normalised adjacency A among them. A view
        that a sample lacks is simply no term of its sum.
    """
    for _ in range(rounds):
        flat = beliefs.flatten(1)
        logits = flat.mean(dim=0).log().repeat(len(flat), 1)
        for rows, propagate in views:
            votes = propagate(flat.index_select(0, rows))
            logits.index_add_(0, rows, view_evidence(votes, votes.mean(dim=0), DOUBT))
        # The floor keeps the products clear of denormal numbers, which are slow.
        beliefs = logits.view_as(beliefs).softmax(dim=2).add_(1e-12)
    return beliefs


def cluster_links(labels: Tensor, edge_index: Tensor, weight: Tensor, n_clusters: int) -> Tensor:
    """``[P, K, K]`` share of the edge weight between each two clusters of ``[N, P]`` labels."""
    tables = [
        torch.bincount(run[edge_index[0]] * n_clusters + run[edge_index[1]], weight, n_clusters**2)
        for run in labels.T.contiguous()
    ]
    return torch.stack(tables).view(-1, n_clusters, n_clusters) / weight.sum().clamp_min(1e-30)


def inside_share(links: Tensor) -> Tensor:
    """``[P]`` share of the edge weight that lies inside clusters."""
    return links.diagonal(dim1=1, dim2=2).sum(dim=1)


def modularity(links: Tensor) -> Tensor:
    """``[P]`` `inside_share`, less the share that chance would give."""
    return inside_share(links) - links.sum(dim=2).square().sum(dim=1)


def sharpness(links: Tensor) -> Tensor:
    """``[P]`` mutual information between the clusters at an edge's ends, times (weight inside)².

    The first factor rewards each further cluster that neighbours agree on, and the second charges
    for the edges that it cuts.

    Examples
    --------
    >>> sharpness(torch.tensor([[[0.5, 0.0], [0.0, 0.5]]]))  # log 2
    tensor([0.6931])
    """
    volume = links.sum(dim=2)
    information = links.xlogy(links).sum(dim=(1, 2)) - 2 * volume.xlogy(volume).sum(dim=1)
    return information * inside_share(links).square()
