"""The views and columns that a fit had, and the matching of new samples to them."""

import copy
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch

from mvgraph._arrays import coalesced, keep_rows, to_numpy, to_scipy, to_tensor
from mvgraph._memory import check_memory
from mvgraph.graph.categories import level_columns, level_name
from mvgraph.graph.inputs import is_matrix
from mvgraph.graph.multi_view import MultiViewGraph

_MOST_LACKING = 0.25  # of a view's columns; a table that lacks more is probably another one


@dataclass
class Schema:
    """Each view's name, width and column names (None where it had none)."""

    views: list[str]
    widths: list[int]
    columns: list[np.ndarray | None]
    zero_rows: str | None = None
    levels: list[np.ndarray | None] | None = None  #: as from `MultiViewGraph.column_levels`
    float64: list[str] | None = None  #: the views that float32 would blur

    @classmethod
    def of(cls, graph: MultiViewGraph) -> "Schema":
        widths = [store.x.shape[1] for store in graph.node_stores]
        columns = [graph.column_names(view) for view in graph.views]
        levels = [graph.column_levels(view) for view in graph.views]
        any_levels = any(found is not None for found in levels)
        float64 = [view for view in graph.views if graph[view].x.dtype == torch.float64] or None
        known = graph.zero_rule, levels if any_levels else None, float64
        return cls(graph.views, widths, columns, *known)

    def levels_of(self, v: int) -> np.ndarray | None:
        return None if self.levels is None else self.levels[v]

    def table_columns(self, v: int) -> list[Any] | None:
        """The names of view v's columns as its table had them, with each category once."""
        columns, levels = self.columns[v], self.levels_of(v)
        if columns is None or levels is None:
            return None if columns is None else list(columns)
        first = {places[0]: name for name, places in level_columns(levels).items()}
        return [first.get(j, name) for j, name in enumerate(columns) if j in first or not levels[j]]

    def name_views(self, data: Any) -> Any:
        """Give the views in a list the fitted names, by position, and tables the fitted types."""
        data = [data] if is_matrix(data) else data
        if isinstance(data, list | tuple):
            if len(data) != len(self.views):
                raise ValueError(
                    f"Got {len(data)} views without names, but the model has {self.views}. "
                    "Give a dict by view name to leave some out."
                )
            data = dict(zip(self.views, data, strict=True))
        if not isinstance(data, dict):
            return data
        return {name: self._typed(str(name), x) for name, x in data.items()}

    def _typed(self, name: str, table: Any) -> Any:
        """A few new samples cannot show which columns are categories, but the fit knows."""
        if not isinstance(table, pd.DataFrame) or name not in self.views:
            return table
        v = self.views.index(name)
        wanted = table.columns.map(str).isin(list(map(str, self.table_columns(v) or ())))
        table = table.loc[:, wanted] if wanted.any() and not wanted.all() else table
        categories = level_columns(self.levels_of(v))
        types = {c: "category" for c in categories if c in table.columns}
        for column, dtype in table.dtypes.items():
            if column not in categories and dtype == "category":
                types[column] = "object" if dtype.categories.dtype.kind == "O" else "float64"
        return table.astype(types) if types else table

    def build(self, data: Any) -> MultiViewGraph:
        """The graph of new samples as they come, read by the rules of the fit."""
        if isinstance(data, MultiViewGraph):
            return data
        return MultiViewGraph.from_views(
            self.name_views(data),
            zero_rows=self.zero_rows,
            allow_empty_views=True,
            float64=self.float64 or (),
        )

    def match(self, data: Any) -> MultiViewGraph:
        """Arrange new samples as the fitted ones were: by name, or by position for a list.

        A graph keeps its attributes and edges, and a view that it lacks is added as missing.
        """
        data = self.build(data)
        if unknown := [view for view in data.views if view not in self.views]:
            raise ValueError(f"The model has no view {unknown[0]!r}; its views are {self.views}.")
        data.validate()
        data.check_observed(allow_empty_views=True)
        if data.views != self.views:
            data = self._with_all_views(data)
        graph = copy.copy(data).apply(coalesced, "x")
        for v, (name, store) in enumerate(zip(self.views, graph.node_stores, strict=True)):
            if not self._in_order(v, store.x.shape[1], columns := graph.column_names(name)):
                x = to_scipy(store.x) if store.x.is_sparse else to_numpy(store.x)
                x = self.order_columns(v, x, columns, warn=True)
                x = to_tensor(x) if sp.issparse(x) else torch.from_numpy(x)
                store.x = keep_rows(x.to(store.x.device), graph.present[:, v])
                store.columns, store.levels = self.columns[v], self.levels_of(v)
        return graph

    def _with_all_views(self, data: MultiViewGraph) -> MultiViewGraph:
        nobody = torch.zeros_like(data.node_stores[0].observed)

        def absent(width: int) -> dict[str, Any]:
            x = to_tensor(sp.csr_array((len(nobody), width)))
            return {"x": x.to(nobody.device), "observed": nobody}

        widths = zip(self.views, self.widths, strict=True)
        return data.with_views({v: data[v] if v in data.views else absent(d) for v, d in widths})

    def _in_order(self, v: int, width: int, columns: np.ndarray | None) -> bool:
        """Whether the columns are view v's as they stand. Without names, they have to be."""
        wanted = self.columns[v]
        if wanted is not None and columns is not None:
            # As text too, since a file turns the column 0 into "0".
            return np.array_equal(wanted, columns) or [*map(str, wanted)] == [*map(str, columns)]
        if width != self.widths[v]:
            raise ValueError(
                f"View {self.views[v]!r} has {width:,} columns, but had {self.widths[v]:,} in fit."
            )
        return True

    def order_columns(self, v: int, x: Any, columns: Any, *, warn: bool = False) -> Any:
        """Put the `columns` of `x` in view v's order, with NaN for absent ones and new levels."""
        if self._in_order(v, x.shape[1], columns) or (wanted := self.columns[v]) is None:
            return x
        have, want = (pd.Index(list(map(str, names))) for names in (columns, wanted))
        categories = level_columns(self.levels_of(v))
        for category in (c for c in categories if str(c) in have and not sp.issparse(x)):
            x, have = _with_levels(x, have, category)
        if have[have.isin(want)].has_duplicates or want.has_duplicates:
            raise ValueError(
                f"View {self.views[v]!r} repeats column names, so keep their order from fit."
            )
        places = pd.Series(np.arange(len(have)), have)[~have.duplicated()]
        order = places.reindex(want, fill_value=-1).to_numpy()
        plain = np.ones(len(want), dtype=bool)
        plain[[j for levels in categories.values() for j in levels]] = False
        lacking = [*want[plain & (order < 0)]]
        lacking += [str(c) for c in categories if not have.str.startswith(f"{c}=").any()]
        self._check_lacking(v, lacking, warn)
        unseen = have[have.str.startswith(tuple(f"{c}=" for c in categories)) & ~have.isin(want)]
        if warn and len(unseen := unseen[~unseen.str.endswith("=nan")]):
            fact = f"View {self.views[v]!r} has levels that the fit never saw: {unseen.tolist()}."
            warnings.warn(f"{fact} They count as unknown.", stacklevel=4)

        if (order < 0).any():
            x = _with_unknown_column(x, int((order < 0).sum()))
        x = x[:, order % x.shape[1]]
        for levels in categories.values():
            block = np.nan_to_num(x[:, levels])
            x[:, levels] = np.where(block.any(axis=1, keepdims=True), block, np.nan)
        return x

    def _check_lacking(self, v: int, lacking: list[str], warn: bool) -> None:
        if lacking:
            count = len(self.table_columns(v) or ())
            fact = (
                f"View {self.views[v]!r} lacks {len(lacking):,} of the {count:,} columns that it "
                f"had in fit, such as {lacking[0]!r}."
            )
            if len(lacking) > _MOST_LACKING * count:
                raise ValueError(f"{fact} At most a quarter may be absent.")
            if warn:
                warnings.warn(f"{fact} They count as unknown.", stacklevel=5)


def _with_levels(x: np.ndarray, names: pd.Index, category: Any) -> tuple[np.ndarray, pd.Index]:
    """Append the levels of a category that came as one column of numbers, or of unknown cells."""
    cells = x[:, names.get_loc(str(category))]
    levels = np.unique(cells)
    added = pd.Index([level_name(category, level) for level in levels])
    return np.hstack([x, cells[:, None] == levels]), names.append(added)


def _with_unknown_column(x: Any, copies: int) -> Any:
    """Append a column of NaN, which the caller repeats."""
    check_memory(f"Adding {copies:,} absent columns", 40 * copies * x.shape[0], "Give fewer rows.")
    unknown = np.full((x.shape[0], 1), np.nan, dtype=np.float32)
    if sp.issparse(x):
        return sp.hstack([x, sp.csr_array(unknown)], format="csr")
    return np.hstack([x, unknown])
