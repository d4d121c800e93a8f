"""The scaling of one view: what it learns from observed rows, and how it applies that."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from mvgraph.edges import features

METHODS = ("auto", "standard", "minmax", "none")
_DENSE_CELLS = 2**24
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
        fill = features.column_means(x)
        x = features.fill_cells(x, fill)
        max_width = max_width or (features.REDUCED_WIDTH if sp.issparse(x) else x.shape[1])
        scaler = cls(fill, np.zeros_like(fill), np.ones_like(fill))
        if method == "auto":
            scaler._learn_shape(x)
            x = scaler._reshape(x)

        mean, variance = _moments(x, 2)
        low = _dense(x.min(axis=0))
        extent = _dense(x.max(axis=0)).astype(np.float64) - low
        if method != "none" and scaler.idf is None:
            deviation = np.sqrt(variance)
            spread = {"standard": deviation, "minmax": extent, "auto": np.sqrt(deviation * extent)}
            scaler.weight = ((extent > 0) / np.maximum(spread[method], 1e-37)).astype(np.float32)
        if x.shape[1] > max_width or method in ("auto", "standard"):
            scaler.shift = mean.astype(np.float32)
        elif method == "minmax":
            scaler.shift = low
        if x.shape[1] > max_width:
            # Centring would make a large sparse matrix dense, so one axis goes to its mean instead.
            large = sp.issparse(x) and x.shape[0] * x.shape[1] > _DENSE_CELLS
            scaled = x * scaler.weight if large else scaler._project(x)
            scaler.axes = features.leading_axes(scaled, max_width)
        if method == "auto":
            scaler.weight /= np.sqrt(np.mean(scaler._project(x) ** 2, dtype=np.float64)) or 1.0
        return scaler

    def __call__(self, x: Any) -> np.ndarray:
        return self._project(self._reshape(features.fill_cells(x, self.fill)))

    def _learn_shape(self, x: Any) -> None:
        non_negative, filled = _dense(x.min(axis=0)) >= 0, (x != 0).sum(axis=0)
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
            x = (sp.csr_array(x).maximum(0) / self.unit).log1p() * self.idf
            lengths = np.sqrt(x.power(2).sum(axis=1))
            return sp.csr_array(x / np.maximum(lengths, 1e-30)[:, None], dtype=np.float32)
        if self.root is None:
            return x
        if sp.issparse(x):
            return sp.csr_array((_root(x.data, self.root[x.indices]), x.indices, x.indptr), x.shape)
        return _root(x, self.root)

    def _project(self, x: Any) -> np.ndarray:
        if sp.issparse(x) and self.axes is not None:
            axes = self.weight[:, None] * self.axes
            return x @ axes - self.shift @ axes
        x = (_dense(x) - self.shift) * self.weight
        return x if self.axes is None else x @ self.axes


def _dense(x: Any) -> np.ndarray:
    return x.toarray() if sp.issparse(x) else x


def _root(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    return np.where(where, np.copysign(np.sqrt(np.abs(values)), values), values)


def _moments(x: Any, order: int) -> list[np.ndarray]:
    """Each column's mean, and its central moments from the second to `order`."""
    x = x.astype(np.float64)
    mean = x.mean(axis=0)
    gaps = x.data - mean[x.indices] if sp.issparse(x) else x - mean
    moments, power = [mean], gaps
    for exponent in range(2, order + 1):
        power = power * gaps
        if sp.issparse(x):
            zeros = x.shape[0] - np.bincount(x.indices, minlength=len(mean))
            total = np.bincount(x.indices, power, len(mean)) + zeros * (-mean) ** exponent
        else:
            total = power.sum(axis=0)
        moments.append(total / x.shape[0])
    return moments


def _skew(x: Any) -> np.ndarray:
    _, variance, third = _moments(x, 3)
    return np.abs(third) / np.maximum(variance**1.5, 1e-300)
