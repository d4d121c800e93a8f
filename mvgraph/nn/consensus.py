"""GraphConsensus's equations: each view's neighbours are one expert on a sample's cluster.

Beliefs are ``[N, P, K]``: P partitions of N samples into K clusters, all refined at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from mvgraph.nn.propagation import Propagation

DOUBT = 0.01  # the chance that a view's neighbours say nothing, which keeps one view from a veto
LEAST_EVIDENCE = 1.6  # as in `combine`
_RIDGE = 0.3


def view_evidence(votes: Tensor, background: Tensor, doubt: float) -> Tensor:
    """``log((1 − ε) · votes / background + ε)``: zero where neighbours vote as everyone does."""
    return (votes * ((1 - doubt) / background.clamp_min(1e-9))).add_(doubt).log_()


def background(votes: Tensor, shares: Tensor) -> Tensor:
    """The mean of a view's votes, or half a cluster's share if that is more.

    If a cluster lacks the view, the faintest vote for it would else be strong evidence.
    """
    return votes.mean(dim=0).maximum(shares / 2)


class Expert(NamedTuple):
    """One view in the product."""

    rows: Tensor  #: its observed samples
    average: Propagation  #: the row-normalised adjacency among them
    weight: float


def combine(log_prior: Tensor, evidence: Tensor, totals: Tensor, least: float) -> Tensor:
    """The logits of samples whose views have the weights `totals` and gave `evidence`.

    With a total of 1 or less, a round would only blur the beliefs, until the largest cluster had
    them all. So the evidence counts for at least `least`, and the prior then follows in part.
    """
    power = (least / totals).clamp_min(1)
    return torch.addcmul(power.clamp_max(least).sqrt() * log_prior, power, evidence)


def refine_beliefs(beliefs: Tensor, experts: Sequence[Expert], rounds: int) -> Tensor:
    """Repeat ``Q_i = softmax(log π + Σ_v w_v view_evidence(P_i^v, mean P^v))``, ``P^v = A^v Q``.

    `beliefs` is Q at the start, and π its mean over samples. A view that a sample lacks is no term
    of its sum. A partition stops before the round that would empty one of its clusters.
    """
    totals = beliefs.new_zeros(len(beliefs), 1)
    for expert in experts:
        totals[expert.rows] += expert.weight
    for _ in range(rounds):
        flat = beliefs.flatten(1)
        evidence, shares = torch.zeros_like(flat), flat.mean(dim=0)
        for rows, average, weight in experts:
            votes = average(flat.index_select(0, rows))
            own = view_evidence(votes, background(votes, shares), DOUBT)
            evidence.index_add_(0, rows, own, alpha=weight)
        logits = combine(shares.log(), evidence, totals, LEAST_EVIDENCE).view_as(beliefs)
        # The floor keeps the products clear of denormal numbers, which are slow.
        refined = logits.softmax(dim=2).add_(1e-12)
        if (emptied := ~all_filled(refined)).any():
            refined[:, emptied] = beliefs[:, emptied]
        beliefs = refined
    return beliefs


def all_filled(beliefs: Tensor) -> Tensor:
    """``[P]`` whether each cluster of a partition is the likeliest for some sample."""
    filled = beliefs.amax(dim=0) > 0.5
    if not filled.all():
        filled.scatter_(1, beliefs.argmax(dim=2).T, True)
    return filled.all(dim=1)


def cluster_links(labels: Tensor, edge_index: Tensor, weight: Tensor, n_clusters: int) -> Tensor:
    """``[P, K, K]`` share of the edge weight between each two clusters of ``[N, P]`` labels."""
    tables = [
        torch.bincount(run[edge_index[0]] * n_clusters + run[edge_index[1]], weight, n_clusters**2)
        for run in labels.T.contiguous()
    ]
    return torch.stack(tables).view(-1, n_clusters, n_clusters) / weight.sum().clamp_min(1e-30)


def neighbor_kappa(members: Tensor, expert: Expert) -> Tensor:
    """``[P]`` Cohen's κ between a sample's cluster and its neighbours', from one-hot beliefs."""
    own = members[expert.rows]
    votes = expert.average(own.flatten(1)).view_as(own)
    chance = (own.mean(dim=0) * votes.mean(dim=0)).sum(dim=1)
    share = (own * votes).mean(dim=0).sum(dim=1)
    return (share - chance) / (1 - chance + 1e-6)


def compactness(members: Tensor, x: Tensor) -> Tensor:
    """``[P]`` minus the log determinant of the scatter of `x` within clusters, with a ridge.

    Unlike k-means' sum of squares, it gains little from cutting a long cluster in two.
    """
    x, sizes = x - x.mean(dim=0), members.sum(dim=0)
    sums, total = (members.flatten(1).T @ x).view(*sizes.shape, -1), x.T @ x
    within = total - sums.mT @ (sums / sizes.clamp_min(1)[..., None])
    within.diagonal(dim1=1, dim2=2).add_(_RIDGE * total.diagonal().mean() + 1e-9)
    return -within.double().logdet().float()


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
    return information * links.diagonal(dim1=1, dim2=2).sum(dim=1).square()
