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

LINKAGES = ("ratio", "cosine", "ward")


def spectral_embedding(graph: Links, size: int, width: int, generator: torch.Generator) -> Tensor:
    """The leading eigenvectors of ``D^-½ A D^-½``, by Chebyshev-filtered subspace iteration.

    Unlike Lanczos, a block method finds every copy of a repeated eigenvalue, and well-separated
    clusters give exactly those. It is also quicker than SciPy's and PyTorch's LOBPCG.
    """
    multiply = Propagation(*graph.scaled(graph.degree(size).clamp_min(1e-12).rsqrt()), size)

    def stretched(x: Tensor) -> Tensor:  # maps the eigenvalues to damp, −1 to 0.6, onto −1 to 1
        return multiply(x).add_(x, alpha=0.2).div_(0.8)

    shape = size, min(size, width + 10)
    basis = torch.randn(shape, generator=generator, dtype=torch.float32).to(graph.weight)
    for _ in range(3):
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


def merged_partitions(pieces: Tensor, x: Tensor, graph: Links, n_clusters: int) -> Tensor:
    """Join each of the partitions `pieces` into `n_clusters` clusters, in three ways.

    k-means alone would split the large clusters and miss the small ones.
    """
    links = to_numpy(cluster_links(pieces, *graph, int(pieces.max()) + 1))
    partitions = [
        join_pieces(run, x, n_clusters, linkage, between)
        for run, between in zip(pieces.T, links, strict=True)
        for linkage in LINKAGES
    ]
    return torch.stack(partitions, dim=1)


def join_pieces(
    pieces: Tensor, x: Tensor, n_clusters: int, linkage: str, links: np.ndarray | None = None
) -> Tensor:
    """Keep joining the two closest pieces.

    By ``"ward"`` they are those that add least to the spread of `x`. Else they have the most
    `links`, over the product of their volumes (``"ratio"``) or over its root (``"cosine"``).
    """
    count = int(pieces.max()) + 1 if links is None else len(links)
    sums = x.new_zeros(count, x.shape[1]).index_add_(0, pieces, x).double()
    sizes = to_numpy(pieces.bincount(minlength=count)) + 1e-9
    table = to_numpy(sums @ sums.T) if linkage == "ward" else np.array(links, dtype=np.float64)
    owner, volume = np.arange(count), table.sum(axis=1) + 1e-15

    def gains(a: int) -> np.ndarray:
        if linkage == "ward":
            norms = table.diagonal() / sizes**2
            distances = norms[a] + norms - 2 * table[a] / (sizes[a] * sizes)
            gain = -distances / (1 / sizes[a] + 1 / sizes)
        else:
            gain = (table[a] + 1e-12) / (volume[a] * volume) ** (1 if linkage == "ratio" else 0.5)
        return np.where((owner == np.arange(count)) & (owner != a), gain, -np.inf)

    gain = np.array([gains(a) for a in range(count)])
    for _ in range(count - n_clusters):
        kept, gone = divmod(int(gain.argmax()), count)
        for totals in table, table.T, sizes, volume:
            totals[kept] += totals[gone]
        owner[owner == gone] = kept
        gain[gone] = gain[:, gone] = -np.inf
        gain[kept] = gain[:, kept] = gains(kept)
    return torch.as_tensor(np.unique(owner, return_inverse=True)[1]).to(pieces)[pieces]
