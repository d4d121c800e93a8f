"""The views and columns that a model was fitted on, and the matching of new samples to them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch

from mvgraph.graph.multi_view import MultiViewGraph


@dataclass
class Schema:
    """Each view's name, width and column names (None where it had none)."""

    views: list[str]
    widths: list[int]
    columns: list[np.ndarray | None]
    zero_rows: str | None

    @classmethod
    def of(cls, graph: MultiViewGraph) -> "Schema":
        widths = [store.x.shape[1] for store in graph.node_stores]
        columns = [graph.column_names(view) for view in graph.views]
        return cls(graph.views, widths, columns, graph.zero_rule)

    def name_views(self, data: Any) -> Any:
        """Give the views in a list the model's names, by position."""
        if not isinstance(data, list | tuple):
            return data
        if len(data) != len(self.views):
            raise ValueError(
                f"The list holds {len(data)} views, but the model has {self.views}. "
                "Give a dict by view name to leave some out."
            )
        return dict(zip(self.views, data, strict=True))

    def match(self, data: Any) -> MultiViewGraph:
        """Arrange new samples as the training data was: by name, or by position for a list."""
        if not isinstance(data, MultiViewGraph):
            data = MultiViewGraph.from_views(
                self.name_views(data), zero_rows=self.zero_rows, allow_empty_views=True
            )
        if unknown := [view for view in data.views if view not in self.views]:
            raise ValueError(f"The model has no view {unknown[0]!r}; its views are {self.views}.")

        given, mask = (
            data.to_views(),
            torch.zeros(data.num_samples, len(self.views), dtype=torch.bool),
        )
        views, present = {}, data.present.cpu()
        for v, name in enumerate(self.views):
            if name in given:
                views[name] = self.order_columns(v, given[name], data.column_names(name))
                mask[:, v] = present[:, data.view_index(name)]
            else:
                views[name] = sp.csr_array((len(mask), self.widths[v]), dtype=np.float32)
        graph = MultiViewGraph.from_views(views, mask, allow_empty_views=True)
        graph.ids = data.sample_ids
        for name, imputed in zip(data.views, data.imputed.cpu().T, strict=True):
            if imputed.any():
                graph[name].observed, graph[name].imputed = graph[name].observed & ~imputed, imputed
        return graph

    def order_columns(self, v: int, x: Any, columns: np.ndarray | None) -> Any:
        """Put the `columns` of `x` in the order that view v had in fit."""
        name, wanted = self.views[v], self.columns[v]
        if wanted is None or columns is None or np.array_equal(wanted, columns):
            if x.shape[1] != self.widths[v]:
                raise ValueError(
                    f"View {name!r} has {x.shape[1]:,} columns, but had {self.widths[v]:,} in fit."
                )
            return x
        # As text, since a file turns the column 0 into "0".
        have, want = (pd.Index(names).map(str) for names in (columns, wanted))
        if have.equals(want):
            return x
        if have.has_duplicates or want.has_duplicates:
            raise ValueError(f"View {name!r} repeats column names, so keep their order from fit.")
        order = have.get_indexer(want)
        if (order < 0).any():
            raise ValueError(
                f"View {name!r} lacks {(order < 0).sum():,} of the columns that it had in fit, "
                f"such as {want[order < 0][0]!r}."
            )
        return x[:, order]
