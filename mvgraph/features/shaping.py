"""The steps of the automatic scaling that are not linear: clipping, roots and logarithms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mvgraph._arrays import to_dense
from mvgraph.features.columns import clip_cells, column_means, map_cells, scale_rows, zero_filled
from mvgraph.features.counts import Depth, Unlog, relative_totals
from mvgraph.features.ranks import SortedColumns

_WILD = 3.0  # times the usual largest deviation from the median: six SDs of a Gaussian
_WILD_SHARE = 0.04  # of the cells on one side of the median
_SKEW_MARGIN, _SECOND_MARGIN = 0.2, 0.5  # by which a root, and a second one, must lessen the skew


@dataclass
class Shaping:
    """What happens to a view's cells before they are centred. NaN stays as it is."""

    low: np.ndarray | None = None  #: wild values are clipped to this range
    high: np.ndarray | None = None
    roots: np.ndarray | None = None  #: how often each column takes a square root,
    origin: np.ndarray | None = None  #: of its distance from here
    log: np.ndarray | None = None  #: the columns that enter by ``log1p``,
    depth: Depth | None = None  #: at the typical depth
    profile: np.ndarray | None = None  #: the mean logged counts, to whose sum each row's is scaled
    shares: bool | None = None  #: whether those columns then take a root, in place of a logarithm
    unlog: Unlog | None = None  #: it comes first

    @classmethod
    def fit(cls, x: Any, counts: np.ndarray, trust: float, *, log: bool) -> "Shaping":
        """Learn from a view whose columns `counts` hold counts, which need a `log` if raw.

        `trust` is the share of their depth to remove.
        """
        columns = SortedColumns(x)
        low, high = tame_range(columns)
        shaping = cls(np.where(counts, -np.inf, low), np.where(counts, np.inf, high))
        origin = np.maximum(columns.at(0), low)
        if (roots := ~counts * _roots_against_skew(shaping(x), origin, columns)).any():
            shaping.roots, shaping.origin = roots, origin
        if counts.any() and log:
            shaping.log, shaping.depth = counts, Depth.fit(x, counts, trust)
        if counts.any() and trust == 1:  # a shallow row's zeros still lower its sum
            shaping.profile = np.where(counts, column_means(shaping(x)), np.nan)
            shaping.shares = not log
        return shaping

    def __call__(self, x: Any) -> Any:
        if self.unlog is not None:
            x = self.unlog(x)
        if self.low is not None and self.high is not None:
            x = clip_cells(x, self.low, self.high)
        if self.roots is not None and self.origin is not None:
            x = map_cells(x, _root, self.roots, self.origin)
        if self.log is not None:
            level = x if self.depth is None else scale_rows(x, self.depth.factors(x))
            x = _either(self.log, map_cells(level, lambda values: np.log1p(values.clip(0))), x)
        if self.profile is not None:
            level = scale_rows(x, 1 / relative_totals(x, self.profile))
            if self.shares:
                level = map_cells(level, lambda values: np.sqrt(values.clip(0)))
            x = _either(~np.isnan(self.profile), level, x)
        return x


def tame_range(columns: SortedColumns) -> tuple[np.ndarray, np.ndarray]:
    """The range beyond which a column's values are wild. It is open on a side with no values."""
    median = columns.quantile(0.5)
    fewer, more = columns.below(median), columns.above(median)
    lowest = columns.at(np.ceil(_WILD_SHARE * fewer).clip(max=fewer - 1))
    highest = columns.at(columns.known - 1 - np.ceil(_WILD_SHARE * more).clip(max=more - 1))
    low = np.where(fewer > 0, median + _WILD * (lowest - median), -np.inf)
    return low, np.where(more > 0, median + _WILD * (highest - median), np.inf)


def _roots_against_skew(x: Any, origin: np.ndarray, columns: SortedColumns) -> np.ndarray:
    """By the cells above the least one, so that many zeros do not get logged values a root too."""

    def rise(values: np.ndarray, origin: np.ndarray, extent: np.ndarray) -> np.ndarray:
        return ((values - origin) / extent).clip(0) * (values != 0)

    extent = np.maximum(to_dense(zero_filled(x).max(axis=0)) - origin, 1e-30)
    rises = zero_filled(map_cells(x, rise, origin, extent))
    count = (rises > 0).sum(axis=0)
    once = map_cells(rises, np.sqrt)
    skews = [_skew(v, np.maximum(count, 1)) for v in (rises, once, map_cells(once, np.sqrt))]
    # Where zeros lie above the least cell they are left out too, so they must be few.
    first = (skews[1] < skews[0] - _SKEW_MARGIN) & (2 * count > columns.above(origin))
    # A second root would part many ties at the least cell from all the rest.
    second = first & (skews[2] < skews[1] - _SECOND_MARGIN) & (count > 0.9 * columns.known)
    return first.astype(np.int8) + second


def _skew(x: Any, count: np.ndarray) -> np.ndarray:
    """The size of the skew of each column's `count` cells that are not zero."""
    square = x * x
    first, second, third = (
        p.sum(axis=0, dtype=np.float64) / count for p in (x, square, square * x)
    )
    variance = second - first**2
    skew = (third - 3 * first * second + 2 * first**3) / np.maximum(variance, 1e-30) ** 1.5
    return np.where(variance > 1e-5 * second, np.abs(skew), 0)


def _root(values: np.ndarray, roots: np.ndarray, origin: np.ndarray) -> np.ndarray:
    def root(x: np.ndarray) -> np.ndarray:
        once = np.sqrt(np.abs(x))
        return np.copysign(np.where(roots > 1, np.sqrt(once), once), x)

    return np.where(roots > 0, root(values - origin) - root(-origin), values)


def _either(where: np.ndarray, first: Any, second: Any) -> Any:
    """The columns of `first` in `where`, and those of `second` elsewhere."""

    def only(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
        return np.where(kept, values, 0)

    if where.all():
        return first
    return map_cells(first, only, where) + map_cells(second, only, ~where)
