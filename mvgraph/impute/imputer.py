"""Fill missing views and cells, in the user's own units, from what a fitted model keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from mvgraph._arrays import to_numpy
from mvgraph._checks import check_choice
from mvgraph._memory import check_memory
from mvgraph.edges.support import support_blocks
from mvgraph.features.dense import REDUCED_WIDTH, observed_rows
from mvgraph.graph import MultiViewGraph, inputs
from mvgraph.graph.schema import Schema
from mvgraph.impute.codes import Forecaster
from mvgraph.impute.readout import ReadOut
from mvgraph.transforms import ScaleViews


class Imputation(NamedTuple):
    """What ``impute`` returns: for each view's name, a DataFrame indexed by sample ID."""

    values: dict[str, pd.DataFrame]  #: the observed values, with the gaps filled
    uncertainty: dict[str, pd.DataFrame]  #: each cell's standard deviation; 0 where observed


@dataclass
class Imputer:
    """The training samples' codes, and each view's way back from codes to columns."""

    codes: list[np.ndarray]
    mask: np.ndarray
    readouts: list[ReadOut]
    reduction: ScaleViews | None  #: from scaled views to codes, where they are not the same

    @classmethod
    def fit(cls, graph: MultiViewGraph, scaled: MultiViewGraph) -> "Imputer":
        """Do only what needs the unreduced data. The rest waits for a call that may never come."""
        wide = any(store.x.shape[1] > REDUCED_WIDTH for store in scaled.node_stores)
        reduction = ScaleViews("none", max_width=REDUCED_WIDTH).fit(scaled) if wide else None
        codes, mask = _codes(scaled, reduction), graph.mask.numpy()
        readouts = [
            ReadOut.fit(observed_rows(store), x[seen])
            for store, x, seen in zip(graph.node_stores, codes, mask.T, strict=True)
        ]
        return cls(codes, mask, readouts, reduction)

    @cached_property
    def _forecast(self) -> Forecaster:
        """Its indexes and regressions serve all later calls."""
        return Forecaster(self.codes, self.mask)

    def __call__(
        self, data: Any, views: str | Sequence[str] | None, schema: Schema, scaler: ScaleViews
    ) -> Imputation:
        """Complete the `views` of the samples in `data`, by default all views."""
        names = schema.views if views is None else [views] if isinstance(views, str) else views
        for name in names:
            check_choice("Each of views", name, schema.views)
        wanted = [schema.views.index(name) for name in names]
        graph = schema.match(data)
        values = _observed_values(data, graph, schema, wanted)
        deviations = {v: np.zeros_like(x) for v, x in values.items()}

        mask, codes = graph.mask.numpy(), _codes(scaler.apply(graph), self.reduction)
        for v, x in values.items():
            if len(rows := np.flatnonzero(mask[:, v] & np.isnan(x).any(axis=1))):
                self.readouts[v].fill(x, deviations[v], rows)
        for block in support_blocks(graph.mask[:0], graph.mask):
            pattern, rows = block.pattern.numpy(), block.targets.numpy()
            if targets := [v for v in values if not pattern[v]]:
                results = self._forecast([x[rows] for x in codes], pattern, targets)
                for v, result in zip(targets, results, strict=True):
                    values[v][rows], deviations[v][rows] = self.readouts[v].rows(*result)

        def tables(arrays: dict[int, np.ndarray]) -> dict[str, pd.DataFrame]:
            return {
                schema.views[v]: pd.DataFrame(
                    x, sample_index(graph.sample_ids), _header(schema.columns[v]), copy=False
                )
                for v, x in arrays.items()
            }

        return Imputation(tables(values), tables(deviations))


def sample_index(ids: np.ndarray) -> pd.Index:
    """The index of every table of results."""
    return pd.Index(ids, name="sample", tupleize_cols=False, copy=True)


def _header(columns: np.ndarray | None) -> pd.Index | None:
    """From a list, pandas makes tuples a MultiIndex again."""
    return None if columns is None else pd.Index(list(columns))


def _codes(scaled: MultiViewGraph, reduction: ScaleViews | None) -> list[np.ndarray]:
    reduced = scaled if reduction is None else reduction.apply(scaled)
    return [to_numpy(store.x) for store in reduced.node_stores]


def _observed_values(
    data: Any, graph: MultiViewGraph, schema: Schema, wanted: list[int]
) -> dict[int, np.ndarray]:
    """Each wanted view as a dense array, in whose observed rows the user's numbers stand.

    They are taken from `data` where possible, since `graph` has rounded them to float32.
    """
    given = {}
    if not isinstance(data, MultiViewGraph):
        parsed = inputs.parse_views(schema.name_views(data), None, None)
        given = {p.name: (p, rows) for p, rows in zip(parsed, inputs.align(parsed)[1], strict=True)}
    exact = all(np.can_cast(view.values.dtype, np.float32) for view, _ in given.values())
    dtype = np.dtype(np.float32 if exact else np.float64)

    size, width = graph.num_samples, sum(schema.widths[v] for v in wanted)
    check_memory(
        f"Imputing {size:,} samples × {width:,} columns",
        3 * dtype.itemsize * size * width,  # values, uncertainty, and a copy to work on
        "Name the views that you need with views=[...], or impute fewer samples at a time.",
    )
    values = {}
    for v in wanted:
        if schema.views[v] in given:
            view, rows = given[schema.views[v]]
            x = schema.order_columns(v, view.values, view.columns)
        else:
            store = graph.node_stores[v]
            x, rows = observed_rows(store), np.flatnonzero(store.observed)
        values[v] = np.zeros((size, schema.widths[v]), dtype)
        values[v][rows] = x.toarray() if sp.issparse(x) else x
    return values
