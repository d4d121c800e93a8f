"""Scale each view by the statistics of its observed rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from torch_geometric.transforms import BaseTransform

from mvgraph._checks import check_count, per_view
from mvgraph.edges import features
from mvgraph.graph import MultiViewGraph

METHODS = ("standard", "minmax", "none")


@dataclass
class ViewScaler:
    """What one view's observed rows taught `ScaleViews`. Call it on rows of that view."""

    fill: np.ndarray  #: the value for a NaN cell of each column
    shift: np.ndarray
    weight: np.ndarray
    axes: np.ndarray | None = None  #: ``[d, width]``, if the view is reduced

    @classmethod
    def fit(cls, x: Any, method: str, max_width: int | None) -> "ViewScaler":
        """Learn from the rows of a NumPy array or SciPy CSR array."""
        fill = features.column_means(x)
        x = features.fill_cells(x, fill)
        low, high = _dense(x.min(axis=0)), _dense(x.max(axis=0))
        if method == "standard":
            shift, spread = fill, _deviation(x, fill)
        else:
            shift, spread = low, high.astype(np.float64) - low
        weight = ((high > low) / np.maximum(spread, 1e-37)).astype(np.float32)
        scaler = cls(fill, shift, weight)
        if method == "none":
            scaler = cls(fill, np.zeros_like(fill), np.ones_like(fill))

        max_width = max_width or (features.REDUCED_WIDTH if sp.issparse(x) else x.shape[1])
        if x.shape[1] > max_width:
            scaler.shift = fill
            scaled = x * scaler.weight if sp.issparse(x) else scaler(x)
            scaler.axes = features.leading_axes(scaled, max_width)
        return scaler

    def __call__(self, x: Any) -> np.ndarray:
        x = features.fill_cells(x, self.fill)
        if sp.issparse(x) and self.axes is not None:
            axes = self.weight[:, None] * self.axes
            return x @ axes - self.shift @ axes
        x = (_dense(x) - self.shift) * self.weight
        return x if self.axes is None else x @ self.axes


def _dense(x: Any) -> np.ndarray:
    return x.toarray() if sp.issparse(x) else x


def _deviation(x: Any, mean: np.ndarray) -> np.ndarray:
    if not sp.issparse(x):
        return x.std(axis=0, dtype=np.float64)
    squares = x.astype(np.float64).power(2).mean(axis=0)
    return np.sqrt(np.maximum(squares - mean.astype(np.float64) ** 2, 0))


class ScaleViews(BaseTransform):
    """Scale each view's columns, fill NaN cells with their column's mean, and reduce wide views.

    Only observed rows are read, and missing rows stay zero. Each call learns from the graph that
    it is given, unless `fit` has fixed the statistics.

    Parameters
    ----------
    method
        ``"standard"`` for z-scores, ``"minmax"`` for the range 0 to 1, or ``"none"``; or a dict
        with one of these for each view. The first two set a constant column to zero.
    max_width
        Project wider views on this many leading axes. By default dense views keep their width,
        and sparse ones get 128.

    Examples
    --------
    >>> graph = MultiViewGraph.from_views({"a": [[1.0], [3.0]]})
    >>> ScaleViews("standard")(graph)["a"].x.tolist()
    [[-1.0], [1.0]]
    """

    def __init__(
        self, method: str | Mapping[str, str] = "standard", *, max_width: int | None = None
    ) -> None:
        self.method = method
        self.max_width = max_width
        self.scalers: list[ViewScaler] | None = None

    def fit(self, graph: MultiViewGraph) -> "ScaleViews":
        """Fix the statistics, so that later graphs with the same views are scaled like this one."""
        self.scalers = self._learn(graph)
        return self

    def _learn(self, graph: MultiViewGraph) -> list[ViewScaler]:
        graph.check_observed()
        if self.max_width is not None:
            check_count("max_width", self.max_width)
        methods = per_view("scaling", self.method, graph.views, METHODS)
        return [
            ViewScaler.fit(features.observed_rows(store), method, self.max_width)
            for store, method in zip(graph.node_stores, methods, strict=True)
        ]

    def forward(self, graph: MultiViewGraph) -> MultiViewGraph:
        scalers = self.scalers or self._learn(graph)
        widths = [len(s.fill) for s in scalers], [store.x.shape[1] for store in graph.node_stores]
        if widths[0] != widths[1]:
            raise ValueError(f"The fitted views have widths {widths[0]}, but these {widths[1]}.")
        features.warn_of_nan_cells(graph)
        return graph.with_features(
            [
                features.spread_rows(scaler(features.observed_rows(store)), store.observed)
                for scaler, store in zip(scalers, graph.node_stores, strict=True)
            ]
        )

    def __repr__(self) -> str:
        return f"ScaleViews({self.method!r}, max_width={self.max_width})"
