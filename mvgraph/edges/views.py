"""The kNN edges of every view of a graph, own and transferred."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from mvgraph._checks import check_count
from mvgraph.edges.index import THOROUGH
from mvgraph.edges.knn import MetricIndex, drop_one, table_to_edges
from mvgraph.edges.support import sort_by_target
from mvgraph.edges.transfer import Transfer
from mvgraph.features.dense import dense_views
from mvgraph.graph import MultiViewGraph

Views = tuple[list[Tensor], Tensor]  # dense views and their mask
LARGE = 2**26  # values in all views, from which a fit holds one index at a time


def view_edges(
    graph: MultiViewGraph,
    k: int = 10,
    *,
    metric: str = "cosine",
    transfer: bool = True,
    queries: MultiViewGraph | None = None,
    exact: bool | None = None,
) -> list[Tensor]:
    """Build each view's kNN edges without storing them (LRGR Eq. 1, 2).

    Parameters
    ----------
    graph
        The samples that serve as neighbours.
    k, metric, exact
        As in `knn_edges`. Transfer always compares by cosine.
    transfer
        Also give neighbours to the samples that lack a view, by `transfer_edges`.
    queries
        Other samples with the same dense views, to link those to `graph` instead. A row that
        repeats one of `graph` counts as that sample, and so is not its own neighbour.

    Returns
    -------
    list of Tensor
        For each view, ``[2, E]`` edges from observed neighbour to node, sorted by node.
    """
    check_count("k", k)
    graph.check_linked() if transfer else graph.check_observed()
    others = None if queries is None else (query_views(graph, queries), queries.mask)
    neighbors = ViewNeighbors(dense_views(graph), graph.mask, k, metric, exact, keep=False)
    return neighbors.edges(k, others, transfer=transfer)


@dataclass
class ViewNeighbors:
    """Dense views and their mask, with the indexes in which old and new samples find neighbours.

    An index is built when it is first needed, and is no part of a copy or a saved file. Those of
    large views take gigabytes, so they are kept only once new samples have come.
    """

    xs: list[Tensor]
    mask: Tensor
    k: int  #: the number of neighbours for which approximate searches are tuned
    metric: str = "cosine"
    exact: bool | None = None
    scan: int = THOROUGH
    keep: bool = True  #: off, indexes and results are dropped after each search
    transfer_k: int = 1  #: transfer finds at least this many, so that a smaller k can reuse them

    @cached_property
    def rows(self) -> list[Tensor]:
        """Each view's observed samples."""
        return [seen.nonzero().ravel() for seen in self.mask.T]

    @property
    def _keep_own(self) -> bool:
        return self.keep and sum(x.numel() for x in self.xs) < LARGE

    @cached_property
    def _transfer(self) -> Transfer:
        k = self.transfer_k if self.transfer_k > 1 else self.k
        return Transfer(self.xs, self.mask, k, exact=self.exact, scan=self.scan)

    @cached_property
    def _indexes(self) -> dict[int, MetricIndex]:
        return {}

    @cached_property
    def _found(self) -> dict[int | str, Any]:
        """The last results for the samples themselves, which one more call may take over."""
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self.__dataclass_fields__)

    def _index(self, v: int, keep: bool) -> MetricIndex:
        index = self._indexes.get(v) or MetricIndex(
            self.xs[v][self.rows[v]], self.k, self.metric, self.exact, self.scan
        )
        if keep:
            self._indexes[v] = index
        return index

    def own(self, v: int, k: int) -> Tensor:
        """Each observed sample's neighbours in view v, by their places in ``rows[v]``."""
        table = self._found.pop(v, None)
        if table is None or table.shape[1] < k:
            table = self._index(v, self._keep_own).others(self.xs[v][self.rows[v]], k)
            if self.keep:
                self._found[v] = table.int()
        return table[:, :k].long()

    def search(self, v: int, queries: Tensor, k: int) -> Tensor:
        """The neighbours of other rows in view v, by their places in ``rows[v]``."""
        return self._index(v, self.keep)(queries, k)

    def repeats(self, v: int, queries: Tensor, table: Tensor) -> Tensor:
        """A flag for each neighbour in `table` that is its query itself, going by its values."""
        tolerance = 1e-4 * queries.norm(dim=1)  # a projection rounds differently in another batch
        gaps = [(self.xs[v][column] - queries).norm(dim=1) for column in self.rows[v][table].T]
        return torch.stack(gaps, dim=1) <= tolerance[:, None]

    def transferred(self, k: int, queries: Views | None = None) -> list[Tensor]:
        """`transfer_edges` into these samples, or into the `queries`."""
        edges = self._found.pop("transfer", None) if queries is None else None
        if edges is None or k > self.transfer_k:
            xs, mask = queries or (self.xs, self.mask)
            keep = self._keep_own if queries is None else self.keep
            edges = self._transfer(xs, mask, max(k, self.transfer_k), keep=keep)
            if self.keep and queries is None and k <= self.transfer_k:
                self._found["transfer"] = edges
        return edges if k >= self.transfer_k else [_first(edge_index, k) for edge_index in edges]

    def edges(self, k: int, queries: Views | None = None, *, transfer: bool = True) -> list[Tensor]:
        """`view_edges` into these samples, or into the `queries`."""
        xs, mask = queries or (self.xs, self.mask)
        edges = []
        for v, x in enumerate(xs):
            targets = mask[:, v].nonzero().ravel()
            if queries is None:
                table = self.own(v, k)
            else:
                table = self.search(v, x[targets], k + 1)
                table = drop_one(table, self.repeats(v, x[targets], table))
            edges.append(table_to_edges(self.rows[v][table], targets))
        if not transfer:
            return edges
        pairs = zip(edges, self.transferred(k, queries), strict=True)
        return [sort_by_target(torch.cat(pair, dim=1)) for pair in pairs]


def _first(edge_index: Tensor, k: int) -> Tensor:
    """Each target's first k edges, of edges that are sorted by target."""
    target = edge_index[1]
    return edge_index[:, target != torch.nn.functional.pad(target, (k, 0), value=-1)[:-k]]


def query_views(graph: MultiViewGraph, queries: MultiViewGraph) -> list[Tensor]:
    """The dense views of `queries`, checked to be comparable with those of `graph`."""
    shapes = [[(name, g[name].x.shape[1]) for name in g.views] for g in (graph, queries)]
    if shapes[0] != shapes[1]:
        raise ValueError(f"The queries have views and widths {shapes[1]}, the graph {shapes[0]}.")
    if any(store.x.is_sparse for store in (*graph.node_stores, *queries.node_stores)):
        raise ValueError("Sparse views must be reduced first, by one fitted ScaleViews for both.")
    return dense_views(queries)
