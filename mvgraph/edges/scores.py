"""Informativeness (SI³ Eq. 7–11): how well the data supports imputing each missing position."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import torch
from torch import Tensor

from mvgraph._checks import check_number
from mvgraph.edges.correlation import correlate
from mvgraph.edges.effort import Effort
from mvgraph.edges.support import support_blocks
from mvgraph.edges.views import query_views
from mvgraph.features.dense import dense_views
from mvgraph.graph import MultiViewGraph
from mvgraph.graph.patterns import pattern_numbers
from mvgraph.graph.schema import Schema

_TILE = 2**19  # pairs at a time: small enough to stay in the processor's cache
_SAMPLE = 4096  # of the rows that have a pair of views, where the sums are estimated
_OUTERMOST = 2048
_SWEEPS = 3


def informativeness(
    graph: MultiViewGraph,
    correlation: Any = None,
    *,
    queries: MultiViewGraph | None = None,
    exact: bool | None = None,
) -> Tensor:
    """Score every missing position by the evidence in its support set.

    With ``sim_ij^u = (1 − ‖x_i^u − x_j^u‖ / the largest distance in view u)²``, position (i, v)
    gets from each support sample j the sum of ``sim_ij^u · corr_uv`` over their shared views u,
    plus the mean of ``sim_ij^u`` weighted by ``corr_uv``.

    Parameters
    ----------
    graph
        Its features are taken as they are: to score codes, pass a graph of codes.
    correlation
        ``[V, V]`` values from 0 to 1; by default `view_correlation` of the graph.
    queries
        Other samples with the same dense views, to score those against `graph` instead.
    exact
        The exact score takes quadratic time, and is the default up to 10,000 samples. Above that,
        each sum is estimated from one fixed sample with about 4,096 rows for each pair of views.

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
    query_xs, query_mask = xs, mask
    if queries is not None:
        queries = Schema.of(graph).match(queries)
        query_xs, query_mask = query_views(graph, queries), queries.mask
    correlation = correlate(xs, mask) if correlation is None else correlation
    correlation = torch.as_tensor(correlation, dtype=torch.float32, device=mask.device)
    if (
        correlation.shape != (len(xs),) * 2
        or not ((correlation >= 0) & (correlation <= 1.001)).all()
    ):
        raise ValueError(
            f"correlation must be {len(xs)} × {len(xs)} values from 0 to 1, got {correlation}."
        )
    return Support.fit(xs, mask, correlation, exact)(query_xs, query_mask)


@dataclass
class Support:
    """All that `informativeness` needs of the samples that give support. Call it on queries."""

    points: list[Tensor]  #: each view's observed rows, centred, in units of its largest distance
    observed: Tensor
    counts: Tensor  #: the number of samples that each row of `observed` stands for
    centres: list[Tensor]
    diameters: list[float]
    correlation: Tensor

    @classmethod
    def fit(
        cls, xs: list[Tensor], mask: Tensor, correlation: Tensor, exact: bool | None = None
    ) -> "Support":
        exact = Effort.thorough(exact).is_exact(len(mask))
        counts = mask.new_ones(len(mask)).float() if exact else _sample(mask)
        drawn = counts > 0
        points, centres, diameters = [], [], []
        for x, seen in zip(xs, mask.T, strict=True):
            centres.append(x[seen].mean(dim=0, dtype=torch.float64))
            base = x[seen] - centres[-1]
            diameters.append(_diameter(base, exact) or 1.0)
            points.append((base[drawn[seen]] / diameters[-1]).float())
        # Where all shared views have correlation 0, Eq. 8 becomes their mean rather than 0 / 0.
        correlation = correlation.clamp_min(1e-12)
        return cls(points, mask[drawn], counts[drawn], centres, diameters, correlation)

    def __call__(self, xs: list[Tensor], mask: Tensor) -> Tensor:
        scores = torch.zeros_like(mask, dtype=torch.float32)
        for pattern, targets, support in support_blocks(self.observed, mask):
            lacking = (~pattern).nonzero().ravel()
            # Eq. 8's denominator
            total = self.observed[:, pattern].float() @ self.correlation[pattern][:, lacking]
            weights = ((1 + 1 / total) * self.counts[:, None]).where(support[:, lacking], 0)
            for u in pattern.nonzero().ravel().tolist():
                points = ((xs[u][targets] - self.centres[u]) / self.diameters[u]).float()
                weight = weights[self.observed[:, u]] * self.correlation[u, lacking]
                useful = weight.any(dim=1)
                sums = _similarity_sums(points, self.points[u][useful], weight[useful])
                scores[targets[:, None], lacking] += sums
        return scores.masked_fill(mask, torch.nan)


def _sample(mask: Tensor) -> Tensor:
    """``[N]`` inverse probabilities of the rows in a systematic sample, and 0 for the others.

    Support comes from rows that have two views, so a row's chance is set by its rarest pair. The
    rows are taken pattern by pattern, so that each gets its share, and in random order within one.
    """
    seen = mask.cpu()
    chance = torch.zeros(len(mask), dtype=torch.float64)
    for u, v in combinations_with_replacement(seen.T.contiguous(), 2):
        both = u & v
        chance.clamp_(min=both.double() * (_SAMPLE / max(int(both.sum()), _SAMPLE)))
    order = torch.randperm(len(mask), generator=torch.Generator().manual_seed(0))
    order = order[pattern_numbers(seen)[order].argsort(stable=True)]
    drawn = order[(chance[order].cumsum(0) + 0.5).floor().diff(prepend=chance.new_zeros(1)) > 0]
    return torch.zeros_like(chance).index_copy(0, drawn, 1 / chance[drawn]).float().to(mask.device)


def _diameter(x: Tensor, exact: bool) -> float:
    """The largest distance between rows. Only rows far from the origin can be part of it.

    In many dimensions that rules out few, so the estimate compares the outermost ones alone.
    """
    radius = x.norm(dim=1)
    end, reached = radius.argmax(), 0.0
    for _ in range(_SWEEPS):
        distance, end = (radius.square() + radius[end].square() - 2 * (x @ x[end])).max(dim=0)
        reached = max(reached, float(distance.clamp_min(0).sqrt()))
    count = max(int((radius + radius.max() >= reached * (1 - 1e-6)).sum()), 1)
    outer = x[radius.topk(count if exact else min(count, _OUTERMOST)).indices]
    tiles = outer.split(max(1, _TILE // len(outer)))
    return max(reached, *(float(torch.cdist(tile, outer).max()) for tile in tiles))


def _similarity_sums(points: Tensor, base: Tensor, weight: Tensor) -> Tensor:
    """``sim(points, base) @ weight``, a tile of the similarity at a time."""
    ones = base.new_ones
    left = torch.cat([points, points.square().sum(1, keepdim=True), ones(len(points), 1)], dim=1)
    right = torch.cat([-2 * base, ones(len(base), 1), base.square().sum(1, keepdim=True)], dim=1).T
    pairs = _TILE if base.is_cpu else 128 * _TILE
    # The upper bound matters to new samples only, which can lie farther out than any old pair.
    return torch.cat(
        [
            (tile @ right).clamp_(0, 1).sqrt_().sub_(1).square_() @ weight
            for tile in left.split(max(1, pairs // max(len(base), 1)))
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
    return float(threshold_on_device(scores, ratio))


def threshold_on_device(scores: Tensor, ratio: float) -> Tensor:
    """`selection_threshold` as a tensor, for which no step of training has to wait."""
    flat = scores.ravel()
    total = (~flat.isnan()).sum()
    count = (ratio * total.double()).round().long()
    ranked = flat.masked_fill(flat.isnan(), -torch.inf).sort(descending=True).values
    around = (count - torch.arange(2, device=count.device)).clamp(0, len(flat) - 1)
    between = ranked[around].mean().where(count < total, -torch.inf)
    return between.where((count > 0) | (ratio == 1), torch.inf)
