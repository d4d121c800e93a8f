"""Raw counts: how they are told from other whole numbers, and the depth of their rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from mvgraph._arrays import to_dense
from mvgraph._linalg import product
from mvgraph._random import fixed_sample
from mvgraph.features.columns import column_means, map_cells, zero_filled

_ROWS, _COLUMNS = 500, 1000  # enough to judge by
_MOST_FILLED = 0.25
_FEWEST_COLUMNS, _SURE_COLUMNS = 4, 16  # between these, ever more of the depth is removed


def whole_columns(x: Any) -> np.ndarray:
    """The columns with no negative value, and mostly whole ones. Estimated counts pass too."""
    broken = map_cells(x, lambda values: values - np.floor(values) > 0).sum(axis=0)
    return ((x < 0).sum(axis=0) == 0) & (2 * broken <= (x > 0).sum(axis=0))


def look_like_counts(x: Any) -> bool:
    """Whether columns of whole numbers behave as counts with a depth do.

    Their rows' totals vary, and not only through a few columns; they scatter about as much as a
    Poisson variable or more; and larger values scatter more. Scores, ages and 0/1 flags fail.
    """
    used = np.flatnonzero((x > 0).sum(axis=0))
    if len(used) < _FEWEST_COLUMNS or np.mean((x > 1).sum(axis=0)[used] > 0) < 0.03:
        return False
    rows, columns = fixed_sample(x.shape[0], _ROWS), fixed_sample(len(used), _COLUMNS)
    x = to_dense(x[rows.numpy()][:, used[columns.numpy()]]).astype(np.float64)
    x = np.where(np.isnan(x), column_means(x), x)
    x = x[x.any(axis=1)][:, x.any(axis=0)]
    if min(x.shape) < _FEWEST_COLUMNS:
        return False
    totals, means = x.sum(axis=1), x.mean(axis=0)
    expected = np.outer(totals, means / means.sum())
    scatter = np.square(x - expected)
    first, second = np.quantile(expected, [1 / 3, 2 / 3])
    low, high = (  # the scatter of small and of large values, over the root of their size
        scatter[part].mean() / expected[part].mean() ** 0.5
        for part in (expected <= first, expected >= second)
    )
    coupled = _halves_correlate(np.log1p(x))
    poisson = np.median(scatter.mean(axis=0) / means) > 0.5
    return bool(totals.std() > 0.15 * totals.mean() and coupled and poisson and high > low)


def look_like_occurrences(x: Any) -> bool:
    """Whether many columns are mostly zero, and some rows fill more of all of them than others.

    So it is for words that are flagged, logged or weighted, and for open chromatin.
    """
    filled = (x > 0).astype(np.float32)
    usual = np.median(filled.sum(axis=1))
    return _SURE_COLUMNS <= usual < _MOST_FILLED * x.shape[1] and _halves_correlate(filled)


def _halves_correlate(x: Any) -> bool:
    """Whether the rows' sums over the odd columns go with those over the even ones."""
    first, second = (x[:, start::2].sum(axis=1) for start in (0, 1))
    covariance = np.mean((first - first.mean()) * (second - second.mean()))
    return bool(covariance > max(0.2, 2 / len(first) ** 0.5) * first.std() * second.std())


@dataclass
class Unlog:
    """From counts that were scaled to one total and logged, as scanpy does it, back to counts."""

    base: float
    unit: float  #: what one count had become in a typical row

    @classmethod
    def fit(cls, x: Any) -> "Unlog | None":
        """None, unless the rows have one total once a logarithm is undone."""
        x = zero_filled(x[fixed_sample(x.shape[0], _ROWS).numpy()]).astype(np.float64)
        if x.shape[0] < 3 or x.shape[1] < _SURE_COLUMNS or x.min() < 0 or not 2 < x.max() < 30:
            return None
        if np.isin(x.data if sp.issparse(x) else x, (0, x.max())).all():
            return None  # one-hot rows have one total in any base
        for base in math.e, 2.0, 10.0:
            scaled = sp.csr_array(cls(base, 1.0)(x))
            low, high = np.quantile(scaled.sum(axis=1), [0.1, 0.9])
            if high < 1.03 * low and x.sum(axis=1).std() > 0:
                scaled.eliminate_zeros()
                return cls(base, float(np.median(scaled.min(axis=1, explicit=True).data)))
        return None

    def __call__(self, x: Any) -> Any:
        return map_cells(x, lambda values: (self.base ** values.clip(0, 30) - 1) / self.unit)


def depth_trust(columns: int) -> float:
    """The share of the depth to remove from so many columns of counts. Few tell it poorly."""
    return float(np.clip((columns - _FEWEST_COLUMNS) / (_SURE_COLUMNS - _FEWEST_COLUMNS), 0, 1))


@dataclass
class Depth:
    """A row's depth is the geometric mean of its counts, which a few huge ones cannot rule."""

    profile: np.ndarray  #: each column's mean ``log1p``; NaN for one that holds no counts
    typical: float  #: the median depth
    share: float  #: the power of the depth that is divided out

    @classmethod
    def fit(cls, x: Any, counts: np.ndarray, share: float) -> "Depth":
        """Learn from the columns `counts`."""
        depth = cls(np.where(counts, column_means(_logs(x)), np.nan), 1.0, share)
        depth.typical = float(np.median(depth.of(x)))
        return depth

    def of(self, x: Any) -> np.ndarray:
        return np.expm1(relative_totals(_logs(x), self.profile) * np.nanmean(self.profile))

    def factors(self, x: Any) -> np.ndarray:
        """What takes each row to the typical depth."""
        return (self.typical / np.maximum(self.of(x), 1e-12)) ** self.share


def relative_totals(x: Any, profile: np.ndarray) -> np.ndarray:
    """Each row's sum over that of `profile`, in the columns that both know; 1 if it has none."""
    means = np.nan_to_num(profile).astype(np.float64)
    known = means.sum() - product(map_cells(x, np.isnan).astype(np.float32), means)
    sums = product(zero_filled(x), (~np.isnan(profile)).astype(np.float64))
    return np.where((sums > 0) & (known > 1e-9), sums / np.maximum(known, 1e-9), 1)


def _logs(x: Any) -> Any:
    return map_cells(x, lambda values: np.log1p(values.clip(0)))
