"""Scale each view by the statistics of its observed rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch_geometric.transforms import BaseTransform

from mvgraph._arrays import take_rows
from mvgraph._checks import check_choice, check_count, per_view
from mvgraph.features import dense as features
from mvgraph.features.view_scaler import METHODS, ViewScaler
from mvgraph.graph import MultiViewGraph


class ScaleViews(BaseTransform):
    """Scale each view's columns, fill NaN cells with their column's mean, and reduce wide views.

    The statistics come from observed rows alone. Imputed rows are scaled by them too, and other
    missing rows stay zero. Each call learns from the graph that it is given, unless `fit` has
    fixed the statistics.

    Parameters
    ----------
    method
        ``"standard"`` for z-scores, ``"minmax"`` for the range 0 to 1, ``"none"``, or ``"auto"``
        (see `ViewScaler`); or a dict with one of these for each view. All but ``"none"`` set a
        constant column to zero.
    max_width
        Project wider views on this many leading axes. By default dense views keep their width,
        and sparse ones get 128. It can be a dict by view too.

    Examples
    --------
    >>> graph = MultiViewGraph.from_views({"a": [[1.0], [3.0]]})
    >>> ScaleViews("standard")(graph)["a"].x.tolist()
    [[-1.0], [1.0]]
    """

    def __init__(
        self,
        method: str | Mapping[str, str] = "standard",
        *,
        max_width: int | Mapping[str, int | None] | None = None,
    ) -> None:
        self.method = method
        self.max_width = max_width
        self.scalers: list[ViewScaler] | None = None
        self.columns: dict[str, Any] = {}  # of the fitted graph, by view

    def fit(self, graph: MultiViewGraph) -> "ScaleViews":
        """Fix the statistics, so that later graphs with the same views are scaled like this one."""
        self.scalers = self._learn(graph)
        self.columns = {view: graph.column_names(view) for view in graph.views}
        return self

    def _learn(self, graph: MultiViewGraph) -> list[ViewScaler]:
        graph.check_observed()
        methods = per_view("scaling", self.method, graph.views)
        widths = per_view("max_width", self.max_width, graph.views)
        scalers = []
        for store, method, width in zip(graph.node_stores, methods, widths, strict=True):
            check_choice("scaling", method, METHODS)
            if width is not None:
                check_count("max_width", width)
            scalers.append(ViewScaler.fit(features.observed_rows(store), method, width))
        return scalers

    def forward(self, graph: MultiViewGraph) -> MultiViewGraph:
        features.warn_of_nan_cells(graph)
        return self.apply(graph)

    def apply(self, graph: MultiViewGraph) -> MultiViewGraph:
        """Scale as a call does, but give no warning of NaN cells."""
        scalers = self.scalers or self._learn(graph)
        if self.columns:
            self._check_names(graph)
        widths = [len(s.fill) for s in scalers], [store.x.shape[1] for store in graph.node_stores]
        if widths[0] != widths[1]:
            raise ValueError(f"The fitted views have widths {widths[0]}, but these {widths[1]}.")
        return graph.with_features(
            [
                features.spread_rows(scaler(take_rows(store.x, rows)), rows)
                for scaler, store, rows in zip(
                    scalers, graph.node_stores, graph.present.T, strict=True
                )
            ]
        )

    def _check_names(self, graph: MultiViewGraph) -> None:
        if graph.views != list(self.columns):
            raise ValueError(f"The fitted views are {list(self.columns)}, but these {graph.views}.")
        for view, fitted in self.columns.items():
            given = graph.column_names(view)
            if fitted is not None and given is not None and not np.array_equal(fitted, given):
                raise ValueError(f"View {view!r} needs the columns of the fit, in their order.")

    def __repr__(self) -> str:
        return f"ScaleViews({self.method!r}, max_width={self.max_width})"
