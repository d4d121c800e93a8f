"""Latent neighbours (SI³ Eq. 16): nearest Gaussian posteriors in the 2-Wasserstein distance."""

from typing import Any

import torch
from torch import Tensor

from mvgraph._checks import check_count
from mvgraph.edges.knn import nearest, table_to_edges


def latent_edges(mean: Tensor, std: Tensor, sources: Any, targets: Any, k: int = 10) -> Tensor:
    """Link each target to the k sources whose diagonal Gaussians are nearest to its own.

    The distance is ``W₂² = ‖mean_i − mean_j‖² + ‖std_i − std_j‖²``, which makes this a Euclidean
    kNN query. The edges carry no gradient.

    Parameters
    ----------
    mean, std
        ``[N, d]`` parameters of the Gaussians.
    sources, targets
        Positions or boolean masks. A target that is also a source is not its own neighbour.

    Returns
    -------
    Tensor
        ``[2, E]``, source → target, in the order of `targets` and then nearest first.

    Examples
    --------
    >>> mean, std = torch.zeros(3, 1), torch.tensor([[1.0], [5.0], [4.0]])
    >>> latent_edges(mean, std, [0, 1], [2], k=1).tolist()
    [[1], [2]]
    """
    check_count("k", k)
    points = torch.cat([torch.as_tensor(mean), torch.as_tensor(std)], dim=1).detach()
    sources, targets = (_positions(nodes, points.device) for nodes in (sources, targets))
    table = sources[nearest(points[sources], points[targets], k + 1, metric="euclidean")]
    other = table != targets[:, None]
    return table_to_edges(table, targets)[:, (other & (other.cumsum(dim=1) <= k)).ravel()]


def _positions(nodes: Any, device: torch.device) -> Tensor:
    nodes = torch.as_tensor(nodes, device=device)
    return nodes.nonzero().ravel() if nodes.dtype == torch.bool else nodes.long()
