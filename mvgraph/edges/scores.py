"""Informativeness (SI³ Eq. 7–11): how well the data supports imputing each missing position."""

import math
from typing import Any

import torch
from torch import Tensor

from mvgraph._checks import check_number
from mvgraph.edges.correlation import correlate
from mvgraph.edges.features import dense_views
from mvgraph.edges.support import support_blocks
from mvgraph.edges.views import query_views
from mvgraph.graph import MultiViewGraph

_TILE = 2**19  # pairs at a time: small enough to stay in the processor's cache


def informativeness(
    graph: MultiViewGraph, correlation: Any = None, *, queries: MultiViewGraph | None = None
) -> Tensor:
    """Score every missing position by the evidence in its support set.

    With ``sim_ij^u = (1 − ‖x_i^u − x_j^u‖ / the largest distance in view u)²``, position (i, v)
    gets from each support sample j the sum of ``sim_ij^u · corr_uv`` over their shared views u,
    plus the mean of ``sim_ij^u`` weighted by ``corr_uv``. Time is quadratic in N, memory linear.

    Parameters
    ----------
    graph
        Its features are taken as they are: to score codes, pass a graph of codes.
    correlation
        ``[V, V]`` values from 0 to 1; by default `view_correlation` of the graph.
    queries
        Other samples with the same dense views, to score those against `graph` instead.

    Returns
    -------
    Tensor
        ``[N, V]``, NaN where observed.

    Examples
    --------
    >>> x = torch.tensor([[0.0], [1.0], [2.0]])
    >>> graph = MultiViewGraph.from_views([x, x], mask=[[1, 0], [1, 1], [1, 1]])
    >>> informativeness(graph, [[1, 1], [1, 1]])[0].tolist()
    [nan, 0.5]
    """
    graph.check_observed()
    xs, mask = dense_views(graph), graph.mask
    query_xs, query_mask = (
        (xs, mask) if queries is None else (query_views(graph, queries), queries.mask)
    )
    correlation = correlate(xs, mask) if correlation is None else correlation
    correlation = torch.as_tensor(correlation, dtype=torch.float32, device=mask.device)
    if (
        correlation.shape != (len(xs),) * 2
        or not ((correlation >= 0) & (correlation <= 1.001)).all()
    ):
        raise ValueError(
            f"correlation must be {len(xs)} × {len(xs)} values from 0 to 1, got {correlation}."
        )
    # Where all shared views have correlation 0, Eq. 8 becomes their plain mean rather than 0 / 0.
    correlation = correlation.clamp_min(1e-12)

    scores = torch.zeros(query_mask.shape, device=mask.device)
    spaces = [_normalize(*view) for view in zip(xs, mask.T, query_xs, strict=True)]
    for pattern, targets, support in support_blocks(mask, query_mask):
        lacking = (~pattern).nonzero().ravel()
        total = mask[:, pattern].float() @ correlation[pattern][:, lacking]  # Eq. 8's denominator
        weights = (1 + 1 / total).where(support[:, lacking], 0)
        for u in pattern.nonzero().ravel().tolist():
            base, points = spaces[u]
            weight = weights[mask[:, u]] * correlation[u, lacking]
            useful = weight.any(dim=1)
            sums = _similarity_sums(points[targets], base[useful], weight[useful])
            scores[targets[:, None], lacking] += sums
    return scores.masked_fill(query_mask, torch.nan)


def _normalize(x: Tensor, seen: Tensor, queries: Tensor) -> tuple[Tensor, Tensor]:
    """Centre a view's observed rows, and the queries, in units of its largest distance."""
    centre = x[seen].mean(dim=0, dtype=torch.float64)
    base = x[seen] - centre
    size = _diameter(base) or 1.0
    return (base / size).float(), ((queries - centre) / size).float()


def _diameter(x: Tensor) -> float:
    """The largest distance between rows. Only rows far from the origin can be part of it."""
    radius = x.norm(dim=1)
    reached = (x - x[radius.argmax()]).norm(dim=1).max()
    outer = x[radius + radius.max() >= reached * (1 - 1e-9)]
    tiles = outer.split(max(1, _TILE // len(outer)))
    return max(float(torch.cdist(tile, outer).max()) for tile in tiles)


def _similarity_sums(points: Tensor, base: Tensor, weight: Tensor) -> Tensor:
    """``sim(points, base) @ weight``, a tile of the similarity at a time."""
    ones = base.new_ones
    left = torch.cat([points, points.square().sum(1, keepdim=True), ones(len(points), 1)], dim=1)
    right = torch.cat([-2 * base, ones(len(base), 1), base.square().sum(1, keepdim=True)], dim=1).T
    # The upper bound matters to new samples only, which can lie farther out than any old pair.
    return torch.cat(
        [
            (tile @ right).clamp_(0, 1).sqrt_().sub_(1).square_() @ weight
            for tile in left.split(max(1, _TILE // max(len(base), 1)))
        ]
    )


def selection_threshold(scores: Tensor, ratio: float) -> float:
    """The τ for which ``scores > τ`` selects the top `ratio` of the missing positions.

    It lies midway between the last score in and the first one out. Equal scores are selected
    together or not at all.

    Examples
    --------
    >>> selection_threshold(torch.tensor([1.0, 2.0, torch.nan, 4.0, 8.0]), 0.5)
    3.0
    """
    check_number("ratio", ratio, 0, 1)
    ranked = scores[~scores.isnan()].sort(descending=True).values
    count = round(ratio * len(ranked))
    if ratio == 1 or 0 < count == len(ranked):
        return -math.inf
    return float(ranked[count - 1 : count + 1].mean()) if count else math.inf
