"""Fill missing views and cells, in the user's own units, from what a fitted model keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from mvgraph._arrays import to_dense, to_numpy
from mvgraph._checks import check_choice
from mvgraph._memory import check_memory
from mvgraph.features.dense import observed_rows
from mvgraph.features.reduction import REDUCED_WIDTH
from mvgraph.features.scaling import Scaling
from mvgraph.graph import MultiViewGraph
from mvgraph.graph.alignment import align, sample_index
from mvgraph.graph.categories import level_columns, level_name
from mvgraph.graph.inputs import parse_views
from mvgraph.graph.patterns import rows_by_pattern
from mvgraph.graph.schema import Schema
from mvgraph.impute.codes import BlendRules, CodeBlender
from mvgraph.impute.readout import ReadOut


class Imputation(NamedTuple):
    """What ``impute`` returns: for each view's name, a DataFrame indexed by sample ID."""

    values: dict[str, pd.DataFrame]  #: the observed values, with the gaps filled
    uncertainty: dict[str, pd.DataFrame]  #: each cell's standard deviation; 0 where observed


@dataclass
class Imputer:
    """The training samples' codes, and each view's way back from codes to columns."""

    codes: list[np.ndarray]
    observed: np.ndarray
    readouts: list[ReadOut]
    rules: BlendRules
    reduction: Scaling | None = None  #: from scaled views to codes, where they are not the same

    @classmethod
    def fit(cls, graph: MultiViewGraph, scaled: MultiViewGraph) -> "Imputer":
        """Do only what needs the unreduced data. The rest waits for a call that may never come."""
        wide = any(store.x.shape[1] > REDUCED_WIDTH for store in scaled.node_stores)
        reduction = Scaling.fit(scaled, "none", REDUCED_WIDTH) if wide else None
        codes, mask = _codes(scaled, reduction), graph.mask.numpy()
        readouts = [
            ReadOut.fit(observed_rows(store), x[seen])
            for store, x, seen in zip(graph.node_stores, codes, mask.T, strict=True)
        ]
        return cls(codes, mask, readouts, BlendRules.default(), reduction)

    @cached_property
    def _blender(self) -> CodeBlender:
        """Its indexes and regressions serve all later calls."""
        return CodeBlender(self.codes, self.observed, self.rules)

    def __call__(
        self, data: Any, views: str | Sequence[str] | None, scaling: Scaling
    ) -> Imputation:
        """Complete the `views` of the samples in `data`, by default all views."""
        schema = scaling.schema
        names = schema.views if views is None else [views] if isinstance(views, str) else views
        for name in names:
            check_choice("Each of views", name, schema.views)
        wanted = [schema.views.index(name) for name in names]
        given = schema.build(data)
        graph = schema.match(given).cpu()
        values = _observed_values(data, graph, schema, wanted)
        deviations = {v: np.zeros_like(x) for v, x in values.items()}

        mask, codes = graph.mask.numpy(), _codes(scaling(graph), self.reduction)
        for v, x in values.items():
            if len(rows := np.flatnonzero(mask[:, v] & np.isnan(x).any(axis=1))):
                self.readouts[v].fill(x, deviations[v], rows)
        for rows in map(to_numpy, rows_by_pattern(graph.mask)):
            pattern = mask[rows[0]]
            if targets := [v for v in values if not pattern[v]]:
                results = self._blender([x[rows] for x in codes], pattern, targets)
                for v, result in zip(targets, results, strict=True):
                    values[v][rows], deviations[v][rows] = self.readouts[v].rows(*result)

        index = sample_index(graph.sample_ids)
        tables = {
            schema.views[v]: _tables(values[v], deviations[v], index, schema, v) for v in values
        }
        for view in set(tables) & set(given.views):
            _keep_unseen_levels(*tables[view], given, view)
        return Imputation(*({name: pair[i] for name, pair in tables.items()} for i in range(2)))


def _tables(
    values: np.ndarray, deviations: np.ndarray, index: pd.Index, schema: Schema, v: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """View v's values and uncertainty, with each category back in one column."""
    # From a list, pandas makes tuples a MultiIndex again.
    header = None if (names := schema.table_columns(v)) is None else pd.Index(names)
    if (levels := schema.levels_of(v)) is None:
        frames = [pd.DataFrame(x, index, header, copy=False) for x in (values, deviations)]
        return frames[0], frames[1]
    filled, doubts = (
        {j: x[:, j] for j, level in enumerate(levels) if not level} for x in (values, deviations)
    )
    for places in level_columns(levels).values():
        shares, estimated = values[:, places], deviations[:, places].any(axis=1)
        names = [level for _, level in levels[places]]
        filled[places[0]] = pd.Categorical.from_codes(shares.argmax(axis=1), names)
        chance = shares.max(axis=1) / shares.sum(axis=1).clip(1e-12)
        doubts[places[0]] = np.where(estimated, 1 - chance, 0)
    frames = [pd.DataFrame(x, index).sort_index(axis=1) for x in (filled, doubts)]
    return frames[0].set_axis(header, axis=1), frames[1].set_axis(header, axis=1)


def _keep_unseen_levels(
    values: pd.DataFrame, doubts: pd.DataFrame, given: MultiViewGraph, view: str
) -> None:
    """A level that the fit never saw is unknown to the model, but is still what was observed."""
    levels = given.column_levels(view)
    for j, pair in enumerate(() if levels is None else levels):
        if pair is not None and pair[0] in values and values[pair[0]].dtype == "category":
            name, level = pair
            if level_name(name, level) not in [
                level_name(name, c) for c in values[name].cat.categories
            ]:
                rows = to_numpy(given[view].x[:, j] == 1)
                values[name] = values[name].cat.add_categories([level]).mask(rows, level)
                doubts[name] = doubts[name].mask(rows, 0)


def _codes(scaled: MultiViewGraph, reduction: Scaling | None) -> list[np.ndarray]:
    reduced = scaled if reduction is None else reduction(scaled)
    return [to_numpy(store.x) for store in reduced.node_stores]


def _observed_values(
    data: Any, graph: MultiViewGraph, schema: Schema, wanted: list[int]
) -> dict[int, np.ndarray]:
    """Each wanted view as a dense array, in whose observed rows the user's numbers stand.

    They are taken from `data` where possible, since `graph` has rounded them to float32.
    """
    given = {}
    if not isinstance(data, MultiViewGraph):
        parsed = parse_views(schema.name_views(data), None, None)
        given = {p.name: (p, rows) for p, rows in zip(parsed, align(parsed)[1], strict=True)}
    exact = all(np.can_cast(view.values.dtype, np.float32) for view, _ in given.values())
    exact &= all(store.x.dtype == torch.float32 for store in graph.node_stores)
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
        values[v][rows] = to_dense(x)
    return values
