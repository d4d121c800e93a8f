"""Spaces, learned without labels, in which a cosine is a good similarity."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mvgraph._arrays import to_numpy
from mvgraph._memory import row_slices
from mvgraph.cluster.consensus.links import Links
from mvgraph.features.reduction import leading_axes, unit_rows
from mvgraph.nn import Propagation

_LEAST_LIFT, _LIFT = 2.0, 0.8  # the second is in units of a typical row's length
_NOISE_SHARE = 0.9
_SHRINKAGE = 0.5
_SHARED_POWER = 0.2


@dataclass
class Projection:
    """An affine map, followed by a map onto the unit sphere.

    One constant coordinate is appended first. With it, a row keeps its distance from the centre,
    while one that lies far out is no further from the others than a right angle.
    """

    centre: Tensor
    matrix: Tensor
    lift: float  #: the constant coordinate

    @classmethod
    def fit(cls, x: Tensor, matrix: Tensor, lifted: bool = True) -> "Projection":
        centre = x.mean(dim=0)
        size = ((x - centre) @ matrix).square().mean().sqrt()
        lift = max(_LEAST_LIFT, _LIFT * matrix.shape[1] ** 0.5 * lifted)
        return cls(centre, matrix / size.clamp_min(1e-6), lift)

    def __call__(self, x: Tensor) -> Tensor:
        return unit_rows(
            torch.nn.functional.pad((x - self.centre) @ self.matrix, (0, 1), value=self.lift)
        )


def noise_shrinkage(x: Tensor, reduced: bool) -> Tensor:
    """A map that shrinks a reduced view's components by the share of noise in them.

    The weakest component that was kept is taken for noise.
    """
    factors = x.new_ones(x.shape[1])
    if reduced and len(x) > 4:
        variance = x.var(dim=0).clamp_min(1e-12)
        noise = variance.sort(descending=True).values[min(x.shape[1], 3 * len(x) // 4) - 1]
        factors = 1 - _NOISE_SHARE * (noise / variance).clamp_max(1)
        return factors.diag()[:, : max(len(x), 8)]
    return factors.diag()


def shared_metric(x: Tensor, pairs: Links) -> Tensor:
    """A linear map under which `pairs` of rows come close.

    It whitens the differences within pairs, as discriminant analysis does within classes, and then
    leans towards the directions in which the two ends of a pair correlate.
    """
    x = x - x.mean(dim=0)
    total = ((x * pairs.degree(len(x))[:, None]).T @ x).double()
    shared = (x.T @ Propagation(*pairs, len(x))(x)).double()
    return _metric(total, shared, _SHARED_POWER)


def cluster_metric(x: Tensor, beliefs: Tensor, power: float) -> Tensor:
    """A linear map that whitens the rows within the clusters of their ``[N, K]`` `beliefs`."""
    x, beliefs = (x - x.mean(dim=0)).double(), beliefs.double()
    sums, total = beliefs.T @ x, x.T @ x
    between = (sums / beliefs.sum(dim=0).clamp_min(1e-9)[:, None]).T @ sums
    if power:  # it must not favour a direction in which the means differ only by chance
        spread, axes = torch.linalg.eigh(between)
        edge = (x.shape[1] ** 0.5 + len(sums) ** 0.5) ** 2 / len(x)
        between = (
            axes * spread.where(spread > edge * (total - between).diagonal().mean(), 0) @ axes.T
        )
    return _metric(total, between, power)


def _metric(total: Tensor, shared: Tensor, power: float) -> Tensor:
    """Whiten the scatter that is not `shared`, and weigh each direction by its shared part."""
    spread, axes = torch.linalg.eigh(total - shared)
    floor = _SHRINKAGE * spread.mean() + 1e-4 * total.diagonal().mean() + 1e-12
    matrix = axes * (spread.clamp_min(0) + floor).rsqrt()
    agreement, turn = torch.linalg.eigh(matrix.T @ shared @ matrix)
    matrix = matrix @ turn
    share = agreement / (matrix * (total @ matrix)).sum(dim=0).clamp_min(1e-12)
    matrix = matrix * (share.clamp_min(0) + 0.05) ** power
    return (matrix / matrix.abs().max()).float()


@dataclass
class ViewSpaces:
    """For each view, the projections after which a cosine is a good similarity."""

    steps: list[list[Projection]]

    def then(self, xs: list[Tensor], mask: Tensor, matrices: list[Tensor]) -> "ViewSpaces":
        """These spaces with one more step, which starts from the views `xs` as they lie in them."""
        views = zip(self.steps, xs, mask.T, matrices, strict=True)
        return ViewSpaces([[*own, Projection.fit(x[seen], m)] for own, x, seen, m in views])

    def last(self) -> "ViewSpaces":
        """Only the last step."""
        return ViewSpaces([own[-1:] for own in self.steps])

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


def principal_projection(x: Tensor, factors: Tensor, width: int) -> Projection:
    """The projection on the leading principal axes of `x`, with each column times its factor."""
    axes = leading_axes(to_numpy((x - x.mean(dim=0)) * factors), width)
    return Projection.fit(x, factors[:, None] * torch.as_tensor(axes).to(x), lifted=False)
