"""Repeated samples, which would be each other's only neighbours, count as one place."""

import torch
from torch import Tensor

from mvgraph._memory import row_slices
from mvgraph._random import fixed_sample

_PROBES = 100
_JUMP = 6.0  # times as far as a sample's near copies lies the next sample
_FEWEST_PLACES = 12  # fewer tight bunches are clusters
_EXACT = 1e-3  # of a typical distance
_MOST_COPIES = 3  # of one place, which are too few to pass for a group


def find_places(xs: list[Tensor], mask: Tensor) -> tuple[Tensor, bool]:
    """``[N]`` sample that stands for each sample, and whether all copies are exact.

    A sample repeats one that has all its views and the same values in them. If most samples have
    near copies, those count too. Unless some place could make an island, none is looked for.
    """
    distances, own = _Distances(xs, mask), torch.arange(len(mask), device=mask.device)
    probes = fixed_sample(len(mask), _PROBES).to(mask.device)
    depth = min(len(mask) // _FEWEST_PLACES + 2, len(mask))
    nearest = distances(probes).topk(depth, largest=False).values.clamp_min(_EXACT / _JUMP)
    radius = _EXACT
    if depth > 3:
        jumps = (nearest[:, 3:] / nearest[:, 2:-1]).nan_to_num(0, 0)
        bunched = jumps.amax(dim=1) > _JUMP
        if bunched.float().mean() > 0.5:
            widths = nearest.gather(1, 2 + jumps.argmax(dim=1, keepdim=True))[bunched]
            radius = max(
                radius, float(widths.median() * jumps.amax(dim=1)[bunched].median() ** 0.5)
            )
    exact, asking, runs = radius == _EXACT, own, own
    if exact:  # identical samples are adjacent in the canonical order, so the first asks for all
        starts = distances.rows.diff(dim=0, prepend=distances.rows[:1] + 1).norm(dim=1) >= _EXACT
        runs = (own * starts).cummax(dim=0).values
        if runs.bincount().max() <= _MOST_COPIES:
            return own, exact
        asking = runs[~starts].unique()

    fullest_first = mask.sum(dim=1).argsort(descending=True, stable=True)
    places = own.clone()
    for part in row_slices(len(asking), len(mask)):
        rows = asking[part]
        close = distances(rows)[:, fullest_first] < radius
        places[rows] = fullest_first[close.byte().argmax(dim=1)].where(close.any(dim=1), rows)
    places = places[runs]
    return places[places], exact


def distinct_samples(places: Tensor) -> Tensor:
    """One sample for each place, and a few more for a place that has more than its share."""
    sizes, own = places.bincount(minlength=len(places)), torch.arange(len(places)).to(places)
    count = int((sizes > 0).sum())
    copies = (sizes * count / len(places)).round().clamp(1, _MOST_COPIES)
    order = (2 * places + (places != own)).argsort(stable=True)  # by place, its own sample first
    rank = own - (sizes.cumsum(dim=0) - sizes)[places[order]]
    return order[rank < copies[places[order]]].sort().values


class _Distances:
    """From some samples to all: over their own views, and infinite to a sample that lacks one."""

    def __init__(self, xs: list[Tensor], mask: Tensor) -> None:
        self.mask = mask.double()
        views = []
        for x, seen in zip(xs, mask.T, strict=True):
            size = x[seen].var(dim=0, correction=0).sum().sqrt().clamp_min(1e-12)
            views.append((x * seen[:, None] / size).double())
        self.rows = torch.cat(views, dim=1)
        self.norms = torch.stack([x.square().sum(dim=1) for x in views], dim=1)

    def __call__(self, rows: Tensor) -> Tensor:
        seen = self.mask[rows]
        squares = torch.addmm(seen @ self.norms.T, self.rows[rows], self.rows.T, alpha=-2)
        squares += self.norms[rows].sum(dim=1, keepdim=True)
        distances = (squares.clamp_min_(0) / seen.sum(dim=1, keepdim=True)).sqrt_()
        return distances.masked_fill_(seen @ (1 - self.mask).T > 0, torch.inf)


def pooled_over_copies(values: Tensor, x: Tensor, tolerance: float) -> Tensor:
    """Give the rows of `x` that repeat each other the mean of their `values`."""
    direction = torch.arange(1, x.shape[1] + 1).sin().to(x)
    keys, order = (x @ direction).sort()
    pairs = (keys.diff() < tolerance).nonzero().ravel()
    starts = torch.ones_like(keys, dtype=torch.bool)
    for part in row_slices(len(pairs), x.shape[1]):
        before, after = order[pairs[part]], order[pairs[part] + 1]
        starts[pairs[part] + 1] = (x[before] - x[after]).norm(dim=1) > tolerance
    if starts.all():
        return values
    places = (starts.cumsum(dim=0) - 1)[order.argsort()]
    sums = torch.zeros_like(values).index_add_(0, places, values)
    return sums[places] / places.bincount()[places, None]
