"""The one graph that every builder, query and estimator works on."""

import copy
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from mvgraph._arrays import coalesced, keep_rows, to_numpy, to_scipy
from mvgraph._checks import check_choice
from mvgraph.graph import alignment, attributes, inputs
from mvgraph.graph.names import node_types
from mvgraph.graph.patterns import linked_views

# Everything else on a graph is the user's own.
_OF_COLUMNS = ("name", "columns", "levels")
_OF_VIEWS = ("x", "observed", "imputed", *_OF_COLUMNS)
_OF_GRAPH = ("ids", "y", "classes", "zero_rows", "sample_table")


class MultiViewGraph(HeteroData):
    """N samples seen through V views, some of them missing, as a PyG heterogeneous graph.

    Each view is a node type that holds all N samples in the same order:

    - ``graph[v].x``: ``[N, d_v]`` float32, dense or sparse COO, zero where the view is missing.
      It is float64 if float32 would blur a column whose offset dwarfs its spread;
    - ``graph[v].observed``: ``[N]`` bool;
    - ``graph[v].imputed``: ``[N]`` bool, once :class:`~mvgraph.transforms.SelectiveImpute` has
      run. Such rows hold estimates in ``x``, and stay unobserved;
    - ``graph[v, "knn", v].edge_index``: neighbour → node, once
      :class:`~mvgraph.transforms.ViewKNN` has run.

    Examples
    --------
    >>> graph = MultiViewGraph.from_views({"a": [[1.0], [2.0]], "b": [[3.0], [np.nan]]})
    >>> graph.mask.tolist()
    [[True, True], [True, False]]
    """

    @classmethod
    def from_views(
        cls,
        views: Any,
        mask: Any = None,
        y: Any = None,
        *,
        sample_ids: Any = None,
        columns: Mapping[str, Any] | None = None,
        obs: Any = None,
        zero_rows: str | None = None,
        allow_empty_views: bool = False,
        float64: Collection[str] = (),
    ) -> "MultiViewGraph":
        """Build a graph without edges from a copy of the data.

        Parameters
        ----------
        views
            A list or dict of ``[samples, features]`` arrays, tensors, sparse matrices or
            DataFrames. DataFrames are joined by index; a sample absent from one lacks that view,
            as does one whose row is all NaN. A DataFrame's categories, and its text columns of few
            levels, become a 0/1 column for each level. Images are flattened.
        mask
            ``[N, V]``, true where a view is observed. The other rows are never read.
        y
            Known classes, for scoring only. A Series is aligned by its index.
        sample_ids
            One ID for each sample, or a dict that gives each view's IDs to join the views by.
        columns
            Feature names by view, for views that are not DataFrames.
        obs
            A DataFrame of sample attributes, aligned by its index. They are never features.
        zero_rows
            Whether all-zero rows are ``"observed"`` or ``"missing"``. By default they are
            observed, but far more of them than the other rows make likely, and no mask, raise.
        allow_empty_views
            Accept a view that no sample has, as a few new samples may need.
        float64
            Dense views to keep in float64, even if their values show no need for it.
        """
        check_choice("zero_rows", zero_rows, (None, "observed", "missing"))
        parsed = inputs.parse_views(views, sample_ids, columns)
        names = [view.name for view in parsed]
        ids, rows = alignment.align(parsed)
        graph = cls()
        if zero_rows is not None:
            graph.zero_rows = zero_rows  # a fitted model reads new samples in the same way
        if mask is None:
            allowed = np.ones((len(ids), len(names)), dtype=bool)
        else:
            allowed, zero_rows = alignment.parse_mask(mask, ids, names), zero_rows or "observed"

        for v, (view, node_type) in enumerate(zip(parsed, node_types(names), strict=True)):
            store = graph.get_node_store(node_type)
            store.x, store.observed = inputs.place_view(
                view, rows[v], allowed[:, v], zero_rows, view.name in float64
            )
            store.name = view.name
            if view.columns is not None:
                store.columns = view.columns
            if view.levels is not None:
                store.levels = view.levels
        graph.ids = ids.to_numpy(copy=True)
        graph.sample_table = alignment.parse_obs(obs, ids)
        if y is not None:
            graph._global_store.y, graph.classes = alignment.parse_labels(y, ids)
        graph.check_observed(allow_empty_views=allow_empty_views)
        return graph

    @property
    def views(self) -> list[str]:
        """The views' names, as the user gave them."""
        return [_unbatched(store.get("name", key)) for key, store in self.node_items()]

    @property
    def num_samples(self) -> int:
        """N, the number of nodes of each type."""
        return len(self.node_stores[0].observed)

    @property
    def mask(self) -> Tensor:
        """``[N, V]`` bool, true where observed."""
        return torch.stack([store.observed for store in self.node_stores], dim=1)

    @property
    def imputed(self) -> Tensor:
        """``[N, V]`` bool, true where a missing row holds an estimate."""
        flags = [s.get("imputed", torch.zeros_like(s.observed)) for s in self.node_stores]
        return torch.stack(flags, dim=1)

    @property
    def present(self) -> Tensor:
        """``[N, V]`` bool, true where a row holds values, observed or imputed."""
        return self.mask | self.imputed

    @property
    def sample_ids(self) -> np.ndarray:
        """``[N]`` IDs as the user gave them, or else each sample's row in the data first given."""
        return np.concatenate(self.ids) if isinstance(self.ids, list) else self.ids

    @property
    def obs(self) -> pd.DataFrame:
        """The samples' attributes, in their order and indexed by ID. They are never features.

        Change the table in place, or assign another, which is aligned by ID. A `Batch` gives a
        joined copy of its graphs' tables, so there only assignment works.
        """
        table = self._global_store.get("sample_table")
        if isinstance(table, list):
            parts = zip(table, map(alignment.sample_index, self.ids), strict=True)
            return pd.concat([alignment.parse_obs(part, ids) for part, ids in parts])
        if table is None or not table.index.equals(alignment.sample_index(self.sample_ids)):
            self.obs = table  # its rows were sorted or dropped in place
            return self.obs
        return table

    @obs.setter
    def obs(self, obs: Any) -> None:
        table = alignment.parse_obs(obs, alignment.sample_index(self.sample_ids))
        if sizes := self._batch_sizes:
            ends = np.cumsum(sizes)
            table = [table.iloc[end - size : end] for size, end in zip(sizes, ends, strict=True)]
        self.sample_table = table

    @property
    def _batch_sizes(self) -> list[int]:
        """The number of samples in each graph of a `Batch`; empty for a single graph."""
        return [len(ids) for ids in self.ids] if isinstance(self.ids, list) else []

    @property
    def class_names(self) -> np.ndarray | None:
        """The classes that the codes in `y` stand for."""
        classes = self._global_store.get("classes")
        return np.unique(np.concatenate(classes)) if isinstance(classes, list) else classes

    @property
    def y(self) -> Tensor | None:
        """``[N]`` integer codes of the known classes, or None."""
        y, classes = self._global_store.get("y"), self._global_store.get("classes")
        if not isinstance(classes, list):
            return y
        # Each graph of a Batch numbered its own classes.
        parts = y.cpu().split(self._batch_sizes)
        names = np.concatenate([c[part.numpy()] for c, part in zip(classes, parts, strict=True)])
        return torch.as_tensor(pd.Index(self.class_names).get_indexer(names), device=y.device)

    @property
    def zero_rule(self) -> str | None:
        """The `zero_rows` that the graph was built with."""
        rule = self._global_store.get("zero_rows")
        return rule[0] if isinstance(rule, list) else rule

    def node_type(self, view: str) -> str:
        """The key of a view in ``x_dict`` and ``metadata()``: its name, made safe for PyG."""
        return self.node_types[self.view_index(view)]

    def view_index(self, view: str | int) -> int:
        """The column of `mask` for a view, given by name, node type or position."""
        options: list[list[Any]] = [self.views, self.node_types, [*range(len(self.node_types))]]
        for keys in options:
            if view in keys:
                return keys.index(view)
        raise KeyError(f"There is no view {view!r}; the views are {self.views}.")

    def column_names(self, view: str) -> np.ndarray | None:
        """A view's feature names, if it came with any."""
        return _unbatched(self[view].get("columns"))

    def column_levels(self, view: str) -> np.ndarray | None:
        """If a view has categories: for each column None, or its ``(category, level)``."""
        return _unbatched(self[view].get("levels"))

    def to_views(self) -> dict[str, Any]:
        """Copy the data out as ``{name: array}``, with NaN rows where a view is missing.

        Imputed rows come like observed ones. A sparse view comes as SciPy CSR with empty rows
        where it is missing, to be read with `present`.
        """
        views = {}
        for name, store, present in zip(self.views, self.node_stores, self.present.T, strict=True):
            if store.x.is_sparse:
                views[name] = to_scipy(keep_rows(store.x, present))
            else:
                views[name] = to_numpy(store.x.where(present[:, None], torch.nan))
        return views

    def select(self, index: Any) -> "MultiViewGraph":
        """Take the same samples from every view, by positions, a slice or a boolean mask.

        `obs`, your own attributes and your own relations follow their samples. The kNN edges are
        dropped, since they were chosen among samples that the result may lack.
        """
        size, sizes = self.num_samples, self._batch_sizes
        if isinstance(index, pd.Series) and index.dtype == bool:
            index = alignment.by_id("The mask", index, pd.Index(self.sample_ids))
        rows = np.arange(size)
        rows = np.atleast_1d(rows[index if isinstance(index, slice) else to_numpy(index)]).copy()

        def taken(store: Any, but: tuple[str, ...]) -> dict[str, Any]:
            return {
                key: attributes.take(attributes.join_graphs(value, sizes), rows, size)
                for key, value in store.items()
                if key not in but
            }

        graph = MultiViewGraph()
        for node_type, store in self.node_items():
            derived = ("num_nodes", "batch", "ptr") if "ptr" in store else ("num_nodes",)
            shared = {key: _unbatched(store[key]) for key in _OF_COLUMNS if key in store}
            shared["x"] = attributes.take_rows(store.x, rows, size)
            graph.get_node_store(node_type).update(shared | taken(store, (*shared, *derived)))
        for relation, store in self.edge_items():
            if relation[1] != "knn" and len(store):
                graph.get_edge_store(*relation).update(attributes.take_edges(store, rows, size))
        graph._global_store.update(taken(self._global_store, _OF_GRAPH))
        graph.ids, graph.sample_table = self.sample_ids[rows], self.obs.take(rows)
        if rule := self.zero_rule:
            graph.zero_rows = rule
        if (y := self.y) is not None:
            graph._global_store.y, graph.classes = attributes.take(y, rows, size), self.class_names
        return graph

    def hide(self, hidden: Tensor) -> "MultiViewGraph":
        """Copy the graph with the ``[N, V]`` positions in `hidden` erased.

        The result has no kNN edges and no imputed rows, since both were drawn from the erased rows.
        """
        graph = self.select(slice(None))
        for store, column in zip(graph.node_stores, hidden.T, strict=True):
            store.observed = store.observed & ~column.to(store.x.device)
            store.x = keep_rows(store.x, store.observed)
            del store.imputed
        graph.check_observed()
        return graph

    def with_features(self, xs: Iterable[Tensor]) -> "MultiViewGraph":
        """Copy the graph with other dense features, such as codes, for the same samples.

        Observed and imputed rows are taken from `xs`, and the others are set to zero.
        """
        graph = copy.copy(self)
        for store, x, present in zip(graph.node_stores, xs, self.present.T, strict=True):
            for key in ["levels"] if x.shape[1] == store.x.shape[1] else ["levels", "columns"]:
                if key in store:
                    # A Batch keeps an entry for each graph, or it could not be taken apart again.
                    store[key] = [None] * len(self._batch_sizes) or None
            store.x = keep_rows(x.to(present.device), present)
        return graph

    def with_views(self, stores: Mapping[str, Any]) -> "MultiViewGraph":
        """Copy the graph with these views, such as ``{"rna": graph["X"]}``, in this order.

        Relations between the views that stay are kept. No data is copied.
        """
        graph, types = MultiViewGraph(), {}
        graph._global_store.update(copy.copy(self)._global_store)
        for (view, store), node_type in zip(stores.items(), node_types([*stores]), strict=True):
            graph.get_node_store(node_type).update({**store, "name": view})
            types[getattr(store, "_key", None)] = node_type
        for (source, relation, target), store in self.edge_items():
            if source in types and target in types:
                graph.get_edge_store(types[source], relation, types[target]).update(store)
        return graph

    def rename_views(self, names: Mapping[str, str]) -> "MultiViewGraph":
        """Copy the graph with other names for the views that are keys of `names`."""
        renamed = {self.view_index(view): name for view, name in names.items()}
        views = [renamed.get(v, view) for v, view in enumerate(self.views)]
        if len(set(views)) < len(views):
            raise ValueError(f"Each view needs its own name, but they would be {views}.")
        return self.with_views(dict(zip(views, self.node_stores, strict=True)))

    def without_attributes(self) -> "MultiViewGraph":
        """Copy only the graph's views, IDs and kNN edges: no labels, `obs` or other attributes."""
        graph = MultiViewGraph()
        for node_type, store in self.node_items():
            kept = {key: _unbatched(store[key]) for key in _OF_VIEWS if key in store}
            graph.get_node_store(node_type).update(kept | {"x": coalesced(store.x)})
        for relation, store in self.edge_items():
            if relation[1] == "knn" and "edge_index" in store:
                graph.get_edge_store(*relation).edge_index = store.edge_index
        graph.ids, graph.obs = self.sample_ids, None
        if rule := self.zero_rule:
            graph.zero_rows = rule
        return graph

    def without_labels(self) -> "MultiViewGraph":
        """Copy the graph without its known classes."""
        graph = copy.copy(self)
        del graph.y, graph.classes
        return graph

    def check_observed(self, *, allow_empty_views: bool = False) -> None:
        """Raise if a sample has no view, or a view has no sample."""
        mask = self.mask.cpu()
        if len(mask) == 0:
            raise ValueError("There are no samples.")
        for name, seen in zip(self.views, mask.any(dim=0), strict=True):
            if not (seen or allow_empty_views):
                raise ValueError(f"View {name!r} has no observed sample. Leave it out.")
        unseen = self.sample_ids[~mask.any(dim=1).numpy()].tolist()
        if unseen:
            more = f", nor have {len(unseen) - 1:,} more" if len(unseen) > 1 else ""
            raise ValueError(f"Sample {unseen[0]!r} has no observed view{more}. Leave it out.")

    def check_linked(self) -> None:
        """Raise if the samples fall into groups that no view links."""
        self.check_observed()
        mask = self.mask.cpu()
        if len(linked := linked_views(mask)) > 1:
            groups = []
            for views in linked:
                ids = self.sample_ids[mask[:, views].any(dim=1).numpy()].tolist()
                names = [name for name, inside in zip(self.views, views, strict=True) if inside]
                groups.append(f"{len(ids):,} samples in {names} (such as {ids[0]!r})")
            raise ValueError(
                f"No view links these groups, so their clusters cannot be matched: "
                f"{'; '.join(groups)}. Check the sample IDs, or cluster each group alone."
            )

    def validate(self, raise_on_error: bool = True) -> bool:
        """Run PyG's checks, and check that the views still hold the same samples."""
        keys = ("x", "observed", "imputed")
        sizes = {len(store[key]) for store in self.node_stores for key in keys if key in store}
        if len(sizes) > 1 and raise_on_error:
            raise ValueError(f"The views hold {sorted(sizes)} samples. Subset with graph.select.")
        # Without edges PyG has nothing to check, and would only warn that there are none.
        linked = any("edge_index" in store for store in self.edge_stores)
        return len(sizes) <= 1 and (not linked or super().validate(raise_on_error))

    def _to_canonical(self, *args: Any) -> Any:
        key = args[0] if len(args) == 1 else args
        types = dict(zip(self.views, self.node_types, strict=True))
        if isinstance(key, str):
            key = types.get(key, key)
        elif isinstance(key, tuple):
            key = (types.get(key[0], key[0]), *key[1:-1], types.get(key[-1], key[-1]))
        return super()._to_canonical(key)

    def __setattr__(self, key: str, value: Any) -> None:
        if key == "obs":  # HeteroData never calls a property's setter
            object.__setattr__(self, key, value)
        else:
            super().__setattr__(key, value)

    def __setitem__(self, key: str, value: Any) -> None:
        setattr(self, key, value)

    def __inc__(self, key: str, value: Any, store: Any = None, *args: Any, **kwargs: Any) -> Any:
        # In a Batch, PyG renumbers whatever has "batch" in its name. Here that is a lab's batch.
        return 0 if "batch" in key else super().__inc__(key, value, store, *args, **kwargs)

    def __copy__(self) -> "MultiViewGraph":
        graph = super().__copy__()
        if isinstance(table := self._global_store.get("sample_table"), pd.DataFrame):
            graph.sample_table = table.copy()  # or a column added to one would appear in both
        return graph

    def __getitem__(self, *args: Any) -> Any:
        key = self._to_canonical(*args)
        if key not in self._global_store:
            # HeteroData would answer a mistyped name with a new, empty node type.
            for view in (key[0], key[-1]) if isinstance(key, tuple) else (key,):
                self.view_index(view)
        return super().__getitem__(key)

    def __repr__(self) -> str:
        if not self.node_types:
            return "MultiViewGraph()"
        mask, width = self.mask, max(map(len, self.views))
        lines = [
            f"MultiViewGraph: {len(mask):,} samples, {len(self.views)} views; "
            f"{int((~mask).any(dim=1).sum()):,} samples incomplete, "
            f"{float((~mask).float().mean()):.0%} of positions missing"
        ]
        for name, (key, store) in zip(self.views, self.node_items(), strict=True):
            facts = [f"{store.x.shape[1]:,} features", f"{int(store.observed.sum()):,} observed"]
            if "imputed" in store:
                facts.append(f"{int(store.imputed.sum()):,} imputed")
            if store.x.is_sparse:
                facts.append("sparse")
            if (key, "knn", key) in self.edge_types:
                facts.append(f"{self[key, 'knn', key].num_edges:,} edges")
            lines.append(f"  {name:{width}}  {', '.join(facts)}")
        if len(names := self.obs.columns):
            lines.append(f"  obs: {', '.join(map(str, names))}")
        if (classes := self.class_names) is not None:
            lines.append(f"  labels: {len(classes):,} classes")
        return "\n".join(lines)


def as_graph(data: Any) -> MultiViewGraph:
    """`data` if it is a graph, and else the graph of the views in it."""
    return data if isinstance(data, MultiViewGraph) else MultiViewGraph.from_views(data)


def _unbatched(value: Any) -> Any:
    """A Batch holds a list of its graphs' names, which must agree."""
    if not isinstance(value, list):
        return value
    if not all(np.array_equal(value[0], other) for other in value):
        raise ValueError("The graphs of a Batch need the same views and columns, in one order.")
    return value[0]
