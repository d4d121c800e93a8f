"""Latent neighbours (SI³ Eq. 16): nearest Gaussian posteriors in the 2-Wasserstein distance."""

from typing import Any

import torch
from torch import Tensor

from mvgraph._checks import check_count
from mvgraph.edges.effort import Effort
from mvgraph.edges.knn import MetricIndex
from mvgraph.edges.lists import first_edges, table_to_edges


def latent_points(mean: Tensor, var: Tensor) -> Tensor:
    """``[N, 2d]`` points between which the Euclidean distance is the Gaussians' W₂ (SI³ Eq. 16)."""
    return torch.cat([mean, var.sqrt()], dim=1)


class LatentIndex:
    """The `latent_points` of the samples `sources`, made ready for many searches."""

    def __init__(self, points: Tensor, sources: Tensor, k: int, effort: Effort) -> None:
        self.sources, self.index = sources, MetricIndex(points[sources], k, "euclidean", effort)

    def __call__(self, points: Tensor, k: int) -> Tensor:
        """``[M, ≤ k]`` sources, nearest first."""
        return self.sources[self.index(points, k)]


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
    points = latent_points(torch.as_tensor(mean), torch.as_tensor(std).square()).detach()
    sources, targets = (_positions(nodes, points.device) for nodes in (sources, targets))
    index = LatentIndex(points, sources, k + 1, Effort.for_queries(len(targets)))
    places = torch.arange(len(targets), device=points.device)
    edge_index = table_to_edges(index(points[targets], k + 1), places)
    source, place = first_edges(edge_index[:, edge_index[0] != targets[edge_index[1]]], k)
    return torch.stack([source, targets[place]])


def _positions(nodes: Any, device: torch.device) -> Tensor:
    nodes = torch.as_tensor(nodes, device=device)
    return nodes.nonzero().ravel() if nodes.dtype == torch.bool else nodes.long()


def batch_latent_edges(
    points: Tensor, sources: Tensor, samples: Tensor, views: Tensor, k: int
) -> tuple[Tensor, Tensor]:
    """`latent_edges` inside one batch, for all views at once and without leaving the device.

    Parameters
    ----------
    points
        ``[N, 2d]`` means and standard deviations, side by side.
    sources
        ``[N, V]`` bool: the positions that may be neighbours.
    samples, views
        The M positions to link.

    Returns
    -------
    tuple of Tensor
        ``[2, M * min(k, N)]`` edges from sample to the number of a position, and a flag for each
        that is false where the batch has too few sources and the edge only fills its place.
    """
    points = points.detach() - points.detach().mean(dim=0)
    nearness = torch.addmm(points.square().sum(dim=1) / -2, points[samples], points.T)
    table = nearness.where(sources.T[views], -torch.inf).topk(min(k, len(points))).indices
    positions = torch.arange(len(samples), device=points.device)
    return table_to_edges(table, positions), sources[table, views[:, None]].ravel()
