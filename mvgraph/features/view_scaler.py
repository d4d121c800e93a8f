"""The scaling of one view: what it learns from observed rows, and how it applies that."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from mvgraph._arrays import to_dense
from mvgraph._linalg import product
from mvgraph._memory import check_memory, row_slices
from mvgraph._random import fixed_sample
from mvgraph.features.columns import (
    Summary,
    clip_cells,
    column_means,
    fill_cells,
    in_parts,
    known_counts,
    map_cells,
    scale_rows,
    summarize,
)
from mvgraph.features.counts import (
    Unlog,
    depth_trust,
    look_like_counts,
    look_like_occurrences,
    whole_columns,
)
from mvgraph.features.factors import Factors
from mvgraph.features.ranks import SortedColumns
from mvgraph.features.reduction import REDUCED_WIDTH, leading_axes
from mvgraph.features.shaping import Shaping, tame_range
from mvgraph.features.structure import find_structure

KINDS = ("counts", "flags", "measurements")
METHODS = ("auto", *KINDS, "standard", "minmax", "none")
_DENSE_CELLS = 2**24
_SAMPLE_ROWS, _SAMPLE_VALUES = 20_000, 2**22  # a sample has at least so many of both
_FEW_NAN = 0.005  # of the cells, for which column means serve
_JUDGED_ROWS = 2000  # from which the columns' kinds and shapes are learned


@dataclass
class ViewScaler:
    """What one view's observed rows taught `ScaleViews`. Call it on rows of that view.

    ``docs/scaling.md`` has the steps. They go by the values, never by how those are stored.
    """

    fill: np.ndarray  #: the value for a NaN cell of each column, after `shaping`
    shift: np.ndarray
    weight: np.ndarray
    shaping: Shaping | None = None  #: clipping, roots and logarithms
    factors: Factors | None = None  #: they fill NaN cells in place of `fill`
    axes: np.ndarray | None = None  #: ``[d, width]``, if the view is reduced
    kind: str | None = None  #: ``"counts"``, ``"flags"`` or ``"measurements"``, if it was judged
    strength: float | None = None  #: as in `Structure`
    steps: np.ndarray | None = None  #: the scaled step of each column that has few values, or 0
    root: np.ndarray | None = None  #: in older models: columns that take a root after the fill
    idf: np.ndarray | None = None  #: in older models: TF-IDF weights, for rows of length 1
    unit: float | None = None  #: and the unit of their logarithm

    @classmethod
    def fit(cls, x: Any, method: str, max_width: int | None) -> "ViewScaler":
        """Learn from the rows of a NumPy array or SciPy CSR array."""
        max_width = max_width or (REDUCED_WIDTH if sp.issparse(x) else x.shape[1])
        sample = _sample(x, max(_SAMPLE_ROWS, _SAMPLE_VALUES * x.shape[0] // max(x.size, 1)))
        automatic = method == "auto" or method in KINDS
        scaler = cls._fit_kinds(sample, method) if automatic else cls._fit_units(x, method)
        if x.shape[1] > max_width:
            scaler.shift = scaler.fill
            # Centring would make a large sparse matrix dense, so one axis goes to its mean instead.
            if sp.issparse(x) and sample.shape[0] * x.shape[1] > _DENSE_CELLS:
                scaled = map_cells(
                    replace(scaler, factors=None)._filled(sample), np.multiply, scaler.weight
                )
            else:
                scaled = scaler(sample)
            scaler.axes = leading_axes(scaled, max_width)
        if automatic:
            size = np.sqrt(np.mean(scaler(_sample(sample, _JUDGED_ROWS)) ** 2, dtype=np.float64))
            scaler.weight /= size or 1.0
            scaler.steps = None if scaler.steps is None else scaler.steps / (size or 1.0)
        return scaler

    @classmethod
    def _fit_units(cls, x: Any, method: str) -> "ViewScaler":
        """One rule for all columns."""
        fill, (_, variance, low, high) = _summary(x)
        if method == "none":
            scaler = cls(fill, np.zeros_like(fill), np.ones_like(fill))
        elif method == "standard":
            scaler = cls(fill, fill, _inverse(np.sqrt(variance), low, high))
        else:
            scaler = cls(fill, low, _inverse(high.astype(np.float64) - low, low, high))
        judged = fill_cells(_sample(x, _JUDGED_ROWS), fill)
        steps = _steps(SortedColumns(judged))
        scaler.strength = find_structure(judged, _are_flags(steps, low, high), weigh=False).strength
        scaler.steps = (steps * scaler.weight).astype(np.float32) if steps.any() else None
        return scaler

    @classmethod
    def _fit_kinds(cls, x: Any, method: str) -> "ViewScaler":
        """A rule for each kind of column."""
        judged = _sample(x, _JUDGED_ROWS)
        unlog = Unlog.fit(judged) if method in ("auto", "counts") else None
        raw = unlog(judged) if unlog else judged
        counts = _count_columns(raw, "counts" if unlog else method)
        log = bool(counts.any())
        if method == "auto" and not log and look_like_occurrences(raw):
            counts = ((raw < 0).sum(axis=0) == 0) & (raw.shape[0] * 0.99 > (raw > 0).sum(axis=0))
        trust = 1.0 if method == "counts" else depth_trust(counts.sum())
        shaping = replace(Shaping.fit(raw, counts, trust, log=log), unlog=unlog)
        if method == "flags":
            shaping = _presence(x)
        x, judged = shaping(x), shaping(judged)
        fill, (_, variance, low, high) = _summary(x)
        variance = variance * x.shape[0] / np.maximum(known_counts(x), 1)
        steps = _steps(SortedColumns(judged)) * ~counts
        flags = _are_flags(steps, low, high)

        # Like z-scores this removes units, but it does not blow up a column that hardly varies.
        weight = _inverse(np.sqrt(np.sqrt(variance) * (high - low)), low, high)
        weight = np.minimum(weight, 1 / np.maximum(steps, 1e-37))  # a step is two SDs at most
        if counts.any():  # they share one unit, and rare ones tell more
            idf = (1 + np.log((1 + x.shape[0]) / (1 + (x > 0).sum(axis=0)))) * (high > low)
            size = np.sqrt(5 * np.mean((idf**2 * variance)[counts])) or 1.0
            weight = np.where(counts, idf / size, weight)
        strength, gains = find_structure(fill_cells(judged, fill), flags, weigh=True)
        weight = (weight * gains).astype(np.float32)

        only_flags = flags.any() and flags[high > low].all()
        kind = "counts" if counts.any() else "flags" if only_flags else "measurements"
        scaler = cls(fill, fill, weight, shaping, kind=kind, strength=strength)
        scaler.steps = (steps * weight).astype(np.float32) if steps.any() else None
        if known_counts(judged).mean() < (1 - _FEW_NAN) * judged.shape[0]:
            judged = _sample(judged, max(_DENSE_CELLS // judged.shape[1], 2))
            factors = Factors.fit((to_dense(judged) - fill) * weight)
            scaler.factors = factors and factors.in_units(weight)
        return scaler

    @property
    def width(self) -> int:
        """The number of columns that it returns."""
        return len(self.fill) if self.axes is None else self.axes.shape[1]

    def __call__(self, x: Any) -> np.ndarray:
        what = f"Scaling {x.shape[0]:,} rows into {self.width:,} dense columns"
        check_memory(what, 16 * x.shape[0] * self.width, "Lower max_width.")
        parts = in_parts(x) if self.factors is None else (x[rows] for rows in row_slices(*x.shape))
        return np.concatenate([self._project(self._filled(part)) for part in parts])

    def _filled(self, x: Any) -> Any:
        """The steps that are not linear. Only factors make a sparse matrix dense."""
        x = x if self.shaping is None else self.shaping(x)
        if self.factors is not None and np.isnan(x.data if sp.issparse(x) else x).any():
            return self.factors(to_dense(x) - self.fill) + self.fill
        x = fill_cells(x, self.fill)
        if self.root is not None:
            return Shaping(roots=self.root, origin=np.zeros_like(self.fill))(x)
        if self.idf is None:
            return x
        x = map_cells(x, lambda values, idf: np.log1p(values.clip(0) / self.unit) * idf, self.idf)
        return scale_rows(x, 1 / np.maximum(np.sqrt((x * x).sum(axis=1)), 1e-30))

    def _project(self, x: Any) -> np.ndarray:
        if sp.issparse(x) and self.axes is not None:
            axes = self.weight[:, None] * self.axes
            return x @ axes - product(self.shift, axes)
        x = ((to_dense(x) - self.shift) * self.weight).astype(np.float32, copy=False)
        return x if self.axes is None else product(x, self.axes)


def _sample(x: Any, size: int) -> Any:
    return x if x.shape[0] <= size else x[fixed_sample(x.shape[0], size).sort()[0].numpy()]


def _summary(x: Any) -> tuple[np.ndarray, Summary]:
    """The columns' means, and their summary once those have filled the NaN cells."""
    fill = column_means(x)
    return fill, summarize(fill_cells(part, fill) for part in in_parts(x))


def _inverse(spread: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """1 / `spread`, and 0 for a column that is constant but for float64's rounding."""
    varies = high.astype(np.float64) - low > 1e-13 * np.abs(high)
    return (varies / np.maximum(spread, 1e-37)).astype(np.float32)


def _count_columns(x: Any, method: str) -> np.ndarray:
    """The columns that hold raw counts. Another column among them stays a measurement."""
    if method == "counts":
        if not (counts := (x < 0).sum(axis=0) == 0).any():
            raise ValueError(
                f"A view of {x.shape[1]:,} columns is to be scaled as 'counts', but each has "
                "negative values. Scale it as 'measurements'."
            )
        return counts
    whole = whole_columns(x) & (method == "auto")
    if 2 * whole.sum() <= len(whole):
        return np.zeros_like(whole)
    counts = x[:, np.flatnonzero(whole)]
    return whole & look_like_counts(clip_cells(counts, *tame_range(SortedColumns(counts))))


def _presence(x: Any) -> Shaping:
    """Clip all positive values to the least of them, unless a column has only two values."""
    columns, zero = SortedColumns(x), np.zeros(x.shape[1], dtype=x.dtype)
    two = columns.above(columns.at(0)) + columns.below(columns.at(columns.known)) <= columns.known
    least = columns.at(columns.known - columns.above(zero)).clip(0)
    return Shaping(np.where(two, -np.inf, zero), np.where(two, np.inf, least))


def _are_flags(steps: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (steps > 0) & (steps >= 0.999 * (high - low))


def _steps(columns: SortedColumns) -> np.ndarray:
    """The step up from the median, or else down, if a column has many ties; and else 0."""
    median = columns.quantile(0.5)
    fewer, more = columns.below(median), columns.above(median)
    step = np.maximum(columns.at(columns.known - more) - median, median - columns.at(fewer - 1))
    return np.where(columns.known - fewer - more > np.maximum(columns.known / 20, 1), step, 0)
