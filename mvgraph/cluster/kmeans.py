"""k-means from many starts at once, on the data's device."""

import math

import torch
from torch import Tensor

from mvgraph._random import fixed_sample
from mvgraph.edges.exact import tiled_search

_ROWS = 20_000


def kmeans_runs(
    x: Tensor, n_clusters: int, starts: int | Tensor, generator: torch.Generator, rounds: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Run Lloyd's algorithm from a number of k-means++ `starts`, or from ``[P, K, d]`` centres.

    Returns ``[N, P]`` labels, ``[P, K, d]`` centres and the ``[P]`` sums of squared distances.
    """
    if not x.isfinite().all():
        raise FloatingPointError("Training diverged. Lower the learning rate, or scale the views.")
    origin = x.mean(dim=0)
    x = x - origin
    centres = (
        starts - origin if isinstance(starts, Tensor) else _seed(x, n_clusters, starts, generator)
    )
    runs, norms = len(centres), x.square().sum(dim=1, keepdim=True)
    offsets = n_clusters * torch.arange(runs, device=x.device)
    labels = torch.full((len(x), runs), -1, device=x.device)
    for _ in range(rounds):
        flat, previous = centres.flatten(0, 1), labels
        gaps = torch.addmm(flat.square().sum(dim=1), x, flat.T, alpha=-2)
        distances, labels = gaps.view(len(x), runs, n_clusters).min(dim=2)
        distances += norms
        members = gaps.zero_().scatter_(1, labels + offsets, 1.0)
        sizes = members.sum(dim=0).view(runs, n_clusters)
        centres = (members.T @ x).view_as(centres) / sizes.clamp_min(1)[..., None]
        if (sizes == 0).any():  # an empty cluster starts again at a point that is badly served
            farthest = distances.T.topk(n_clusters, dim=1).indices
            picks = farthest.gather(1, ((sizes == 0).cumsum(dim=1) - 1).clamp_min(0))
            centres = centres.where(sizes[..., None] > 0, x[picks])
        elif (labels != previous).float().mean() < 1e-3:
            break
    return labels, centres + origin, distances.sum(dim=0)


def kmeans(
    x: Tensor, n_clusters: int, generator: torch.Generator, *, centres: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return labels and centres, from the best of ten starts or from the given `centres`."""
    starts = 10 if centres is None else centres[None]
    if len(x) > (size := max(_ROWS, 100 * n_clusters)):  # more rows would hardly move a centre
        found = kmeans(x[fixed_sample(len(x), size)], n_clusters, generator, centres=centres)[1]
        return nearest_centres(x, found), found
    labels, found, errors = kmeans_runs(x, n_clusters, starts, generator, rounds=100)
    return labels[:, errors.argmin()], found[errors.argmin()]


def nearest_centres(x: Tensor, centres: Tensor) -> Tensor:
    """``[N]`` number of the centre that is nearest to each row."""
    return tiled_search(centres, x, 1, inner_product=False)[:, 0]


def _seed(x: Tensor, n_clusters: int, runs: int, generator: torch.Generator) -> Tensor:
    """Greedy k-means++: of a few points drawn by squared distance, keep the most useful."""
    shape = n_clusters, runs, 2 + int(math.log(n_clusters))
    draws = torch.rand(shape, generator=generator, dtype=torch.float32).to(x)
    norms, ones = x.square().sum(dim=1, keepdim=True), x.new_ones(len(x), 1)
    left, right = torch.cat([-2 * x, norms, ones], dim=1), torch.cat([x, ones, norms], dim=1).T
    run = torch.arange(runs, device=x.device)
    chosen = [(draws[0, :, 0] * len(x)).long().clamp_max(len(x) - 1)]
    nearest = (left[chosen[0]] @ right).clamp_min(0)
    for draw in draws[1:]:
        totals = nearest.cumsum(dim=1)
        tried = torch.searchsorted(totals, draw * totals[:, -1:]).clamp_max(len(x) - 1)
        distances = (left[tried] @ right).clamp_min_(0).minimum(nearest[:, None])
        best = distances.sum(dim=2).argmin(dim=1)
        nearest = distances[run, best]
        chosen.append(tried[run, best])
    return x[torch.stack(chosen, dim=1)]
