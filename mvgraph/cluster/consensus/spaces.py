"""Spaces, learned without labels, in which a cosine is a good similarity."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mvgraph._arrays import to_numpy
from mvgraph._memory import row_slices
from mvgraph.cluster.consensus.links import Links
from mvgraph.features.reduction import leading_axes, unit_rows
from mvgraph.nn import Propagation

_OWN_SHARE = 0.1  # weight of a view's own edges in its metric: all that a lone view has
_LIFT = 2.0
_SHRINKAGE = 0.5
_SHARED_POWER = 0.2


@dataclass
class Projection:
    """An affine map, followed by a map onto the unit sphere.

    One constant coordinate is appended first. It leaves a wide view's cosines nearly as they are,
    and lets a narrow view keep the distance from its centre, which is much of what it knows.
    """

    centre: Tensor
    matrix: Tensor
    lift: float  #: the constant coordinate

    @classmethod
    def fit(cls, x: Tensor, matrix: Tensor) -> "Projection":
        centre = x.mean(dim=0)
        size = ((x - centre) @ matrix).square().mean().sqrt()
        return cls(centre, matrix / size.clamp_min(1e-6), _LIFT)

    def __call__(self, x: Tensor) -> Tensor:
        return unit_rows(
            torch.nn.functional.pad((x - self.centre) @ self.matrix, (0, 1), value=self.lift)
        )


def shared_metric(x: Tensor, pairs: Links) -> Tensor:
    """A linear map under which `pairs` of rows that other views call neighbours come close.

    It whitens the differences within pairs, as discriminant analysis does within classes, and then
    leans towards the directions in which the two ends of a pair correlate.
    """
    x = x - x.mean(dim=0)
    total = ((x * pairs.degree(len(x))[:, None]).T @ x).double()
    shared = (x.T @ Propagation(*pairs, len(x))(x)).double()
    spread, axes = torch.linalg.eigh(total - shared)
    floor = _SHRINKAGE * spread.mean() + 1e-4 * total.diagonal().mean() + 1e-12
    matrix = axes * (spread.clamp_min(0) + floor).rsqrt()
    agreement, turn = torch.linalg.eigh(matrix.T @ shared @ matrix)
    matrix = matrix @ turn
    correlation = agreement / (matrix * (total @ matrix)).sum(dim=0).clamp_min(1e-12)
    matrix = matrix * (correlation.clamp_min(0) + 0.05) ** _SHARED_POWER
    return (matrix / matrix.abs().max()).float()


@dataclass
class ViewSpaces:
    """For each view, the projections after which a cosine is a good similarity."""

    steps: list[list[Projection]]

    @classmethod
    def fit(cls, xs: list[Tensor], mask: Tensor, ks: list[int] | None) -> "ViewSpaces":
        """Learn each view's metric from the others' `ks` nearest neighbours, if given."""
        rows = [seen.nonzero().ravel() for seen in mask.T]
        parts = [x[r] for x, r in zip(xs, rows, strict=True)]
        steps = [[Projection.fit(x, torch.eye(x.shape[1]).to(x))] for x in parts]
        if ks is not None:
            parts = [step[0](x) for step, x in zip(steps, parts, strict=True)]
            graphs = [Links.knn(x, r, k) for x, k, r in zip(parts, ks, rows, strict=True)]
            for v, x in enumerate(parts):
                own = Links(graphs[v].edge_index, _OWN_SHARE * graphs[v].weight)
                pairs = Links.total([own, *graphs[:v], *graphs[v + 1 :]]).among(mask[:, v])
                steps[v].append(Projection.fit(x, shared_metric(x, pairs)))
        return cls(steps)

    def __call__(self, xs: list[Tensor], mask: Tensor) -> list[Tensor]:
        return [self.project(v, x, mask[:, v]) for v, x in enumerate(xs)]

    def project(self, v: int, x: Tensor, observed: Tensor) -> Tensor:
        """View v as unit rows, and zeros where it is missing. Without steps, it stays as it is."""
        if not self.steps[v]:
            return x
        result = x.new_zeros(len(x), self.steps[v][-1].matrix.shape[1] + 1)
        for rows in row_slices(*x.shape):
            part = x[rows][observed[rows]]
            for step in self.steps[v]:
                part = step(part)
            result[rows][observed[rows]] = part
        return result


def principal_projection(x: Tensor, width: int) -> Projection:
    """The projection on the leading principal axes of `x`."""
    axes = leading_axes(to_numpy(x - x.mean(dim=0)), width)
    return Projection.fit(x, torch.as_tensor(axes).to(x))
