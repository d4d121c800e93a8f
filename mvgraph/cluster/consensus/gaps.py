"""Plain groups: those that a real gap parts from each other, as anyone would see in a plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from mvgraph._arrays import to_numpy
from mvgraph._random import fixed_sample
from mvgraph.cluster.consensus.proposals import join_pieces
from mvgraph.cluster.kmeans import kmeans_runs
from mvgraph.features.reduction import leading_axes
from mvgraph.graph.patterns import rows_by_pattern

_PIECES, _SMALLEST_PIECE = 40, 3
_FEW_SAMPLES = 300  # among so few, k-means would mix clusters in its tiny pieces
_GAP, _DIP = 0.25, 0.55  # the density between two groups, over the lower of their peaks
_SURE = 2.8  # standard errors by which it must lie below that peak
_LUMPY, _COMPONENTS, _JUDGED_ROWS, _SHUFFLES = 0.07, 6, 1000, 3
_WIDE = 0.4  # of the distance between two centres: so wide an empty stretch needs few samples
_FEWEST = 4  # samples on each side of it
_ENOUGH_GAPS = 6  # to a group's nearest, after which the farther ones need no test
_BINS = 12  # from one group's centre to the other's
_DECIDING = 0.3  # the share of the distance between two groups that a sample's views must hold


@dataclass
class Groups:
    """The samples, cut at every gap and nowhere else."""

    labels: Tensor
    count: int
    simple: bool  #: whether each group is one blob, and not several that overlap


def find_groups(
    xs: list[Tensor],
    mask: Tensor,
    fewest: int,
    generator: torch.Generator,
    cuts: Sequence[Tensor] = (),
) -> Groups:
    """Cut the samples into many pieces, and join the nearest ones until a gap parts all the rest.

    `xs` are completed views, but only the positions in `mask` can show a gap. The pieces are at
    least twice as many as `fewest`, and as the groups. None has two labels of any of `cuts`.
    """
    joined, count = torch.cat(xs, dim=1), max(_PIECES, 2 * fewest)
    most = max(len(mask) // _SMALLEST_PIECE, min(2 * fewest, len(mask) // 2), 1)
    while True:
        count = min(count, most)
        if len(mask) <= _FEW_SAMPLES:
            pieces = _ward(joined, count)
        else:
            pieces = kmeans_runs(joined, count, 1, generator, rounds=5)[0][:, 0]
        pieces = torch.stack([_by_observed(xs, mask, pieces), *cuts], dim=1)
        pieces = _linked_parts(mask, pieces.unique(dim=0, return_inverse=True)[1])
        labels, dipped = _Pieces(xs, mask, pieces, cuts).join()
        if 2 * (labels.max() + 1) <= count or count == most:
            found, count = torch.as_tensor(labels).to(pieces), int(labels.max()) + 1
            limit = _LUMPY / 3 if dipped else _LUMPY  # a dip alone may be chance
            simple = count > 1 and _lumpiness(xs, mask, found, generator) < limit
            return Groups(found, count, simple)
        count *= 2


def separated_groups(xs: list[Tensor], mask: Tensor, count: int) -> Groups | None:
    """Ward's `count` clusters of a few samples, if each is clear of all the others.

    Knowing their number, one needs less evidence than `find_groups` does.
    """
    if len(mask) > _FEW_SAMPLES:
        return None
    labels = _ward(torch.cat(xs, dim=1), count)
    pieces, pairs = _Pieces(xs, mask, labels), combinations(range(count), 2)
    clear = all(_clearance(*pieces.positions(a, b)) > _WIDE / 2 for a, b in pairs)
    return Groups(labels, count, True) if clear else None


def residuals(x: Tensor, labels: Tensor) -> Tensor:
    """Each row less the mean of its group."""
    sizes = labels.bincount()
    sums = x.new_zeros(len(sizes), x.shape[1]).index_add_(0, labels, x)
    return x - sums[labels] / sizes[labels, None]


def _ward(x: Tensor, count: int) -> Tensor:
    return join_pieces(torch.arange(len(x), device=x.device), x, count, "ward")


def _clearance(left: np.ndarray, right: np.ndarray) -> float:
    """The empty stretch between two groups' positions. One row, or its copies, is no group."""
    real = all(len(side) and np.ptp(side) > 0.01 for side in (left, right))
    return float(right.min() - left.max()) if real else 0.0


def _by_observed(xs: list[Tensor], mask: Tensor, pieces: Tensor) -> Tensor:
    """Move each sample to the piece that is nearest in its own views: completion can mislead."""
    for _ in range(0 if mask.all() else 3):
        members = torch.nn.functional.one_hot(pieces.unique(return_inverse=True)[1]).to(xs[0])
        distances = torch.zeros_like(members)
        for x, seen in zip(xs, mask.T, strict=True):
            # A piece that lacks the view falls back on its completed rows.
            votes = members * (seen[:, None].to(x) + 1e-3)
            centres = votes.T @ x / votes.sum(dim=0)[:, None]
            distances[seen] += torch.addmm(
                centres.square().sum(dim=1), x[seen], centres.T, alpha=-2
            )
        pieces = distances.argmin(dim=1)
    return pieces


def _linked_parts(mask: Tensor, pieces: Tensor) -> Tensor:
    """Split a piece whose views no member links: they may show different clusters."""
    count, (samples, views) = mask.shape[1], mask.nonzero().T
    first = pieces * count + mask.byte().argmax(dim=1)
    ends, size = (first[samples], pieces[samples] * count + views), (int(pieces.max()) + 1) * count
    links = sp.coo_array((np.ones(len(samples)), tuple(map(to_numpy, ends))), shape=(size, size))
    return torch.as_tensor(sp.csgraph.connected_components(links)[1]).to(pieces)[first]


def _lumpiness(xs: list[Tensor], mask: Tensor, labels: Tensor, generator: torch.Generator) -> float:
    """How much better k-means fits a group than the same with its principal components shuffled.

    It is about 0 for blobs of any shape, and more where overlapping clusters make up a group. A
    group is judged by its commonest pattern, and counts by its size.
    """
    total = 0.0
    for group in labels.unique():
        members = (labels == group).nonzero().ravel()
        rows = members[max(rows_by_pattern(mask[members]), key=len)]
        rows = rows[fixed_sample(len(rows), _JUDGED_ROWS).to(rows)]
        if len(rows) < 30:
            continue
        x = torch.cat([x[rows] for x, seen in zip(xs, mask[rows[0]], strict=True) if seen], dim=1)
        x = x - x.mean(dim=0)
        x = x @ torch.as_tensor(leading_axes(to_numpy(x), _COMPONENTS)).to(x)
        x = x.clamp(*x.quantile(x.new_tensor([0.02, 0.98]), dim=0))
        draws = torch.rand(_SHUFFLES, *x.shape, generator=generator, dtype=torch.float32)
        shuffled = [x.gather(0, order) for order in draws.argsort(dim=1).to(rows)]
        count = min(len(x) // 15, 8)
        errors = torch.stack(
            [kmeans_runs(z, count, 3, generator, 10)[2].min() for z in (x, *shuffled)]
        )
        own, null = errors[0], errors[1:].mean()
        total += float((null - own) / null.clamp_min(1e-12)) * len(members)
    return total / len(labels)


class _Pieces:
    """Groups of samples, with each view's sum over each."""

    def __init__(
        self, xs: list[Tensor], mask: Tensor, pieces: Tensor, cuts: Sequence[Tensor] = ()
    ) -> None:
        self.labels = to_numpy(pieces.unique(return_inverse=True)[1])
        members = torch.nn.functional.one_hot(torch.as_tensor(self.labels)).to(xs[0])
        widths = torch.tensor([x.shape[1] for x in xs], device=mask.device)
        self.starts = to_numpy(widths.cumsum(0) - widths)
        known = mask.repeat_interleave(widths, dim=1)
        x = torch.cat(xs, dim=1)
        self.x, self.mask = to_numpy(x * known), to_numpy(mask)
        self.sums, self.counts = (to_numpy(members.T @ v) for v in (x * known, known.to(x)))
        self.sizes = to_numpy(members.sum(dim=0))
        # Pieces on the same side of every cut are nearer, and so are joined first.
        x = torch.cat([x, *(x.abs().max() * cut[:, None] * 10 for cut in cuts)], dim=1)
        self.centres = to_numpy(members.T @ x) / self.sizes[:, None]

    def join(self) -> tuple[np.ndarray, bool]:
        """The groups that are left when no two can be joined, and whether a dip was crossed."""
        alive, dipped = np.ones(len(self.sizes), dtype=bool), False
        apart = np.array([self._distances(a) for a in range(len(alive))])
        gaps = np.zeros(len(alive), dtype=int)
        while np.isfinite(apart.min()):
            a, b = divmod(int(apart.argmin()), len(apart))
            comparable = (self.counts[a] * self.counts[b]).any()
            depth = self._valley(a, b) if comparable else 0
            if depth <= _GAP:
                apart[a, b] = apart[b, a] = np.inf
                gaps[[a, b]] += comparable
                apart[np.ix_(gaps >= _ENOUGH_GAPS, gaps >= _ENOUGH_GAPS)] = np.inf
                continue
            dipped |= depth <= _DIP
            pair = [a, b]
            self.centres[a] = np.average(self.centres[pair], axis=0, weights=self.sizes[pair])
            for totals in self.sums, self.counts, self.sizes:
                totals[a] += totals[b]
            self.labels[self.labels == b], alive[b], gaps[a] = a, False, 0
            apart[b] = apart[:, b] = np.inf
            apart[a] = apart[:, a] = np.where(alive, self._distances(a), np.inf)
        return np.unique(self.labels, return_inverse=True)[1], bool(dipped)

    def _distances(self, a: int) -> np.ndarray:
        distances = np.square(self.centres - self.centres[a]).sum(axis=1)
        distances[a] = np.inf
        return distances

    def positions(self, a: int, b: int) -> list[np.ndarray]:
        """Each group's positions on the line from a's centre, at 0, to b's, at 1.

        Each is left out of its own centre: in many dimensions, it would else make a gap of any cut.
        """
        shared = (self.counts[a] > 0) & (self.counts[b] > 0)
        means = self.sums[[a, b]] * shared / np.maximum(self.counts[[a, b]], 1)
        spans = np.add.reduceat(np.square(means[1] - means[0]), self.starts)
        sides, scatter = [], np.zeros(len(spans))
        for side, group in enumerate((a, b)):
            rows = np.flatnonzero(self.labels == group)
            x, counts = self.x[rows], self.counts[group, self.starts]
            own, other = (
                np.add.reduceat(np.square(x - means[i]), self.starts, axis=1)
                for i in (side, 1 - side)
            )
            used = self.mask[rows] & shared[self.starts] & (counts > 1)
            sides.append((other - own * (counts / np.maximum(counts - 1, 1)) ** 2, used))
            scatter += (own * used).sum(axis=0)
        # A centre of few samples seems far from everyone, and in each view by another amount.
        sizes = np.maximum(self.counts[[a, b]][:, self.starts], 1)
        bias = scatter / np.maximum(sizes.sum(axis=0) - 2, 1) * (1 / sizes[1] - 1 / sizes[0])
        positions = []
        for sign, (margins, used) in zip((-1, 1), sides, strict=True):
            margin, span = ((margins + sign * bias) * used).sum(axis=1), (used * spans).sum(axis=1)
            deciding = span > _DECIDING * span.max()
            positions.append(0.5 + sign / 2 * margin[deciding] / span[deciding])
        return positions

    def _valley(self, a: int, b: int) -> float:
        """The least density between two groups over the lower peak, if surely below it; else 1."""
        left, right = self.positions(a, b)
        if _clearance(left, right) > _WIDE and min(len(left), len(right)) >= _FEWEST:
            return 0.0
        bins = np.floor(np.concatenate([left, right]) * _BINS + _BINS // 2)
        bins = bins[(bins >= 0) & (bins < 2 * _BINS)].astype(np.int64)
        totals = np.concatenate([[0], np.bincount(bins, minlength=2 * _BINS).cumsum()])
        depth = 1.0
        for width, errors in (2, _SURE + 1), (4, _SURE):  # narrow dips come more often by chance
            counts = totals[width:] - totals[:-width]
            peaks = np.minimum(
                np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1]
            )
            between = slice(_BINS // 2, _BINS // 2 + _BINS - width + 1)
            counts, peaks = counts[between], peaks[between]
            sure = peaks - counts > errors * np.sqrt(peaks + counts)
            depth = min([depth, *(counts[sure] / peaks[sure])])
        return depth
