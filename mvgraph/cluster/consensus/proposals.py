"""Rough partitions for GraphConsensus to refine and choose from. Labels are ``[N, P]``."""

import numpy as np
import torch
from torch import Tensor

from mvgraph._arrays import to_numpy
from mvgraph.cluster.consensus.links import Links
from mvgraph.cluster.kmeans import kmeans_runs
from mvgraph.features.reduction import unit_rows
from mvgraph.nn import Propagation
from mvgraph.nn.consensus import cluster_links


def spectral_embedding(graph: Links, size: int, width: int, generator: torch.Generator) -> Tensor:
    """The leading eigenvectors of ``D^-½ A D^-½``, by Chebyshev-filtered subspace iteration.

    Unlike Lanczos, a block method finds every copy of a repeated eigenvalue, and well-separated
    clusters give exactly those. It is also quicker than SciPy's and PyTorch's LOBPCG.
    """
    multiply = Propagation(*graph.scaled(graph.degree(size).clamp_min(1e-12).rsqrt()), size)

    def stretched(x: Tensor) -> Tensor:  # maps the eigenvalues to damp, −1 to 0.6, onto −1 to 1
        return multiply(x).add_(x, alpha=0.2).div_(0.8)

    basis = torch.randn(size, min(size, width + 10), generator=generator).to(graph.weight)
    for _ in range(4):
        previous, current = basis, stretched(basis)
        for _ in range(7):
            previous, current = current, stretched(current).mul_(2).sub_(previous)
        basis = torch.linalg.qr(current).Q.contiguous()
    _, turn = torch.linalg.eigh((basis.T @ multiply(basis)).double())
    return basis @ turn.flip(1)[:, :width].float()


def spectral_partitions(
    embedding: Tensor, n_clusters: int, starts: int, generator: torch.Generator
) -> Tensor:
    """k-means on the unit rows of the first K eigenvectors."""
    return kmeans_runs(unit_rows(embedding[:, :n_clusters]), n_clusters, starts, generator, 20)[0]


def merged_partitions(
    x: Tensor, graph: Links, n_clusters: int, starts: int, generator: torch.Generator
) -> Tensor:
    """Cut `x` into 2K pieces by k-means, and join those into K along the graph, in two ways.

    k-means alone would split the large clusters and miss the small ones.
    """
    count = min(2 * n_clusters, len(x))
    pieces = kmeans_runs(x, count, starts, generator, 8)[0]
    partitions = [
        torch.as_tensor(_agglomerate(links, n_clusters, by_ratio)).to(run)[run]
        for run, links in zip(pieces.T, to_numpy(cluster_links(pieces, *graph, count)), strict=True)
        for by_ratio in (False, True)
    ]
    return torch.stack(partitions, dim=1)


def _agglomerate(links: np.ndarray, n_clusters: int, by_ratio: bool) -> np.ndarray:
    """Keep joining the two pieces whose link most exceeds chance, by difference or by ratio."""
    links, owner = links.astype(np.float64), np.arange(len(links))
    barred = np.where(np.eye(len(links)), -np.inf, 0)
    for _ in range(len(links) - n_clusters):
        volume = links.sum(axis=1)
        chance = np.outer(volume, volume)
        gain = (
            (links + 1e-3 * chance.min() + 1e-20) / (chance + 1e-30) if by_ratio else links - chance
        )
        kept, gone = divmod(int((gain + barred).argmax()), len(links))
        links[kept] += links[gone]
        links[:, kept] += links[:, gone]
        links[gone] = links[:, gone] = 0
        barred[gone] = barred[:, gone] = -np.inf
        owner[owner == gone] = kept
    return np.unique(owner, return_inverse=True)[1]
