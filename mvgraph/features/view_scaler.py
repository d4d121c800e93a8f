"""The scaling of one view: what it learns from observed rows, and how it applies that."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from mvgraph._arrays import to_dense
from mvgraph._linalg import product
from mvgraph._memory import check_memory
from mvgraph._random import fixed_sample
from mvgraph.features.columns import (
    column_means,
    fill_cells,
    in_parts,
    moments,
    summarize,
)
from mvgraph.features.reduction import REDUCED_WIDTH, leading_axes

METHODS = ("auto", "standard", "minmax", "none")
_DENSE_CELLS = 2**24
_SAMPLE_ROWS, _SAMPLE_VALUES = 20_000, 2**23  # a sample has at least so many of both
_COUNT_DENSITY = 0.3  # a non-negative view with fewer non-zeros than this is taken for counts


@dataclass
class ViewScaler:
    """What one view's observed rows taught `ScaleViews`. Call it on rows of that view.

    The method ``"auto"`` goes by the values, never by how they are stored:

    - Sparse counts (non-negative, over 70% zeros) get ``log1p``, TF-IDF and rows of unit length.
    - In other views, a non-negative column is replaced by its square root if that is less skewed.
      Each column is then divided by the geometric mean of its standard deviation and its range.
      Like z-scores this removes units, but it does not blow up a column that is nearly constant.

    Either way the result is centred, with a mean variance of 1 over its columns.

    Means, deviations and ranges come from all rows. In a view of over 20,000 rows and 8 million
    stored values, the axes and the choices of ``"auto"`` come from a fixed sample of that size.
    """

    fill: np.ndarray  #: the value for a NaN cell of each column
    shift: np.ndarray
    weight: np.ndarray
    root: np.ndarray | None = None  #: the columns that enter by their square root
    idf: np.ndarray | None = None  #: for counts
    unit: float = 1.0  #: for counts: the typical non-zero value
    axes: np.ndarray | None = None  #: ``[d, width]``, if the view is reduced

    @classmethod
    def fit(cls, x: Any, method: str, max_width: int | None) -> "ViewScaler":
        """Learn from the rows of a NumPy array or SciPy CSR array."""
        fill = column_means(x)
        max_width = max_width or (REDUCED_WIDTH if sp.issparse(x) else x.shape[1])
        scaler = cls(fill, np.zeros_like(fill), np.ones_like(fill))
        size = max(_SAMPLE_ROWS, _SAMPLE_VALUES * x.shape[0] // max(x.size, 1))
        sample = x if x.shape[0] <= size else x[fixed_sample(x.shape[0], size).sort()[0].numpy()]
        sample = fill_cells(sample, fill)
        if method == "auto":
            scaler._learn_shape(sample)

        mean, variance, low, high = summarize(scaler._reshaped(x))
        extent, x = high.astype(np.float64) - low, _stack(list(scaler._reshaped(sample)))
        if method != "none" and scaler.idf is None:
            deviation = np.sqrt(variance)
            spread = {"standard": deviation, "minmax": extent, "auto": np.sqrt(deviation * extent)}
            scaler.weight = ((extent > 0) / np.maximum(spread[method], 1e-37)).astype(np.float32)
        if x.shape[1] > max_width or method in ("auto", "standard"):
            scaler.shift = mean.astype(fill.dtype)
        elif method == "minmax":
            scaler.shift = low
        if x.shape[1] > max_width:
            # Centring would make a large sparse matrix dense, so one axis goes to its mean instead.
            large = sp.issparse(x) and x.shape[0] * x.shape[1] > _DENSE_CELLS
            scaled = (
                _with_values(x, x.data * scaler.weight[x.indices]) if large else scaler._project(x)
            )
            scaler.axes = leading_axes(scaled, max_width)
        if method == "auto":
            scaler.weight /= np.sqrt(np.mean(scaler._project(x) ** 2, dtype=np.float64)) or 1.0
        return scaler

    @property
    def width(self) -> int:
        """The number of columns that it returns."""
        return len(self.fill) if self.axes is None else self.axes.shape[1]

    def __call__(self, x: Any) -> np.ndarray:
        width = self.width
        what = f"Scaling {x.shape[0]:,} rows into {width:,} dense columns"
        check_memory(what, 16 * x.shape[0] * width, "Lower max_width.")
        return _stack([self._project(part) for part in self._reshaped(x)])

    def _reshaped(self, x: Any) -> Iterator[Any]:
        return (self._reshape(fill_cells(part, self.fill)) for part in in_parts(x))

    def _learn_shape(self, x: Any) -> None:
        non_negative, filled = to_dense(x.min(axis=0)) >= 0, (x != 0).sum(axis=0)
        if (
            non_negative.all()
            and 0 < filled.mean() < _COUNT_DENSITY * x.shape[0]
            and len(filled) > 30
        ):
            values = x.data if sp.issparse(x) else x
            self.unit = float(np.median(values[values > 0]))
            self.idf = (1 + np.log((1 + x.shape[0]) / (1 + filled))).astype(np.float32)
        elif non_negative.any():
            # The margin keeps rounding from deciding for a two-valued column, whose skew is fixed.
            self.root = non_negative & (_skew(abs(x) ** 0.5) < _skew(x) - 1e-3)

    def _reshape(self, x: Any) -> Any:
        """The steps that are not linear. They keep zeros, and so sparsity."""
        if self.idf is not None:
            x = sp.csr_array(x)
            values = np.log1p(x.data.clip(0) / np.float32(self.unit)) * self.idf[x.indices]
            lengths = np.sqrt(_with_values(x, values**2).sum(axis=1))
            return _with_values(x, values / np.maximum(lengths, 1e-30).repeat(np.diff(x.indptr)))
        if self.root is None:
            return x
        if sp.issparse(x):
            return _with_values(x, _root(x.data, self.root[x.indices]))
        return _root(x, self.root)

    def _project(self, x: Any) -> np.ndarray:
        if sp.issparse(x) and self.axes is not None:
            axes = self.weight[:, None] * self.axes
            return x @ axes - self.shift @ axes
        x = (to_dense(x) - self.shift) * self.weight
        return x if self.axes is None else product(x, self.axes)


def _stack(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    return sp.vstack(parts) if sp.issparse(parts[0]) else np.concatenate(parts)


def _with_values(x: sp.csr_array, values: np.ndarray) -> sp.csr_array:
    return sp.csr_array((values, x.indices, x.indptr), x.shape)


def _root(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    return np.where(where, np.copysign(np.sqrt(np.abs(values)), values), values)


def _skew(x: Any) -> np.ndarray:
    _, variance, third = moments(x, 3)
    return np.abs(third) / np.maximum(variance**1.5, 1e-300)
