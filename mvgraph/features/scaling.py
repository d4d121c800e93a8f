"""The fitted scaling of all views of a graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from mvgraph._arrays import take_rows
from mvgraph._checks import check_choice, check_count, per_view
from mvgraph.features.dense import observed_rows, spread_rows
from mvgraph.features.view_scaler import METHODS, ViewScaler
from mvgraph.graph import MultiViewGraph
from mvgraph.graph.schema import Schema


@dataclass
class Scaling:
    """What `ScaleViews` learns. Call it on a graph that `schema` has matched."""

    schema: Schema  #: the views and columns that it was learned from
    scalers: list[ViewScaler]  #: one for each view

    @classmethod
    def fit(
        cls, graph: MultiViewGraph, method: Any, max_width: Any = None, order: Tensor | None = None
    ) -> "Scaling":
        """Learn from the observed rows, in this `order`, with the options of `ScaleViews`."""
        graph.check_observed()
        if isinstance(method, Mapping):
            method = dict.fromkeys(graph.views, "auto") | dict(method)
        methods = per_view("scaling", method, graph.views)
        widths = per_view("max_width", max_width, graph.views)
        for method, width in zip(methods, widths, strict=True):
            check_choice("scaling", method, METHODS)
            if width is not None:
                check_count("max_width", width)
        options = zip(graph.node_stores, methods, widths, strict=True)
        return cls(
            Schema.of(graph), [ViewScaler.fit(observed_rows(s, order), *o) for s, *o in options]
        )

    def __call__(self, graph: MultiViewGraph) -> MultiViewGraph:
        """Scale the observed and imputed rows."""
        views = zip(self.scalers, graph.node_stores, graph.present.T, strict=True)
        return graph.with_features(scale_view(scaler, s.x, rows) for scaler, s, rows in views)


def scale_view(scaler: ViewScaler, x: Tensor, present: Tensor) -> Tensor:
    """Scale the rows that are `present`, and leave zeros in the others."""
    return spread_rows(scaler(take_rows(x, present)), present)
