"""The kNN edges of every view of a graph, own and transferred."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from mvgraph._checks import check_count
from mvgraph._state import KeepsNoCaches
from mvgraph.edges.effort import Effort
from mvgraph.edges.knn import MetricIndex, telling_metric
from mvgraph.edges.lists import drop_one, first_edges, sort_by_target, table_to_edges
from mvgraph.edges.transfer import LIFT, NEUTRAL, Transfer
from mvgraph.features.dense import dense_views
from mvgraph.graph import MultiViewGraph
from mvgraph.graph.schema import Schema

_REPEAT_TOLERANCE = 1e-4  # a projection rounds differently in another batch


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
    neighbors = ViewNeighbors.of(dense_views(graph), graph.mask, k, Effort.thorough(exact), metric)
    if queries is not None:
        queries = Schema.of(graph).match(queries)
        return neighbors.edges_to(query_views(graph, queries), queries.mask, k, transfer=transfer)
    tables = [neighbors.own(v, k) for v in range(len(graph.views))]
    return neighbors.edges(tables, neighbors.transferred(k) if transfer else None)


@dataclass
class ViewNeighbors(KeepsNoCaches):
    """The samples among which old and new samples find their neighbours.

    Searches for these samples themselves keep no index, since those of large views take gigabytes.
    Searches for new samples keep theirs, but not in a copy or a saved file.
    """

    features: list[Tensor]  #: dense ``[N, d_v]`` views
    observed: Tensor  #: ``[N, V]``
    k: int  #: the number of neighbours for which approximate searches are tuned
    transfer_k: int  #: the same for transfer, which never looks for fewer
    metric: str
    neutral: float  #: as in `Transfer`
    repeat_tolerance: float  #: the share of its length within which a row repeats another
    effort: Effort
    weights: list[float] | None = None  #: as in `Transfer`
    lift: float | None = None  #: as there; with it, a lone column is also searched by distance

    @classmethod
    def of(
        cls,
        xs: list[Tensor],
        mask: Tensor,
        k: int,
        effort: Effort,
        metric: str = "cosine",
        transfer_k: int | None = None,
        weights: list[float] | None = None,
    ) -> "ViewNeighbors":
        rules = metric, NEUTRAL, _REPEAT_TOLERANCE, effort, weights, LIFT
        return cls(xs, mask, k, transfer_k or k, *rules)

    @property
    def view_weights(self) -> list[float]:
        return self.weights or [1.0] * len(self.features)

    @cached_property
    def rows(self) -> list[Tensor]:
        """Each view's observed samples."""
        return [seen.nonzero().ravel() for seen in self.observed.T]

    @cached_property
    def _transfer(self) -> Transfer:
        rules = self.transfer_k, self.neutral, self.effort, self.weights, self.lift
        return Transfer(self.features, self.observed, *rules)

    @cached_property
    def _indexes(self) -> dict[int, MetricIndex]:
        return {}

    def _index(self, x: Tensor) -> MetricIndex:
        metric = telling_metric(x, self.metric) if self.lift else self.metric
        return MetricIndex(x, self.k, metric, self.effort)

    def own(self, v: int, k: int) -> Tensor:
        """Each observed sample's neighbours in view v, by their places in ``rows[v]``."""
        x = self.features[v][self.rows[v]]
        return self._index(x).others(x, k)

    def transferred(self, k: int) -> list[Tensor]:
        """`transfer_edges` into these samples."""
        return self.transferred_to(self.features, self.observed, k, keep=False)

    def edges(self, tables: list[Tensor], transferred: list[Tensor] | None) -> list[Tensor]:
        """Join the results of `own` and `transferred` into each view's edges."""
        own = [table_to_edges(rows[t], rows) for rows, t in zip(self.rows, tables, strict=True)]
        return _joined(own, transferred)

    def search(self, v: int, queries: Tensor, k: int) -> Tensor:
        """The neighbours of new rows in view v, by their places in ``rows[v]``."""
        if v not in self._indexes:
            x = self.features[v][self.rows[v]]
            self._indexes[v] = self._index(x)
        return self._indexes[v](queries, k)

    def repeats(self, v: int, queries: Tensor, table: Tensor) -> Tensor:
        """A flag for each neighbour in `table` that is its query itself, going by its values."""
        x, tolerance = self.features[v], self.repeat_tolerance * queries.norm(dim=1)
        gaps = [(x[column] - queries).norm(dim=1) for column in self.rows[v][table].T]
        return torch.stack(gaps, dim=1) <= tolerance[:, None]

    def transferred_to(
        self, xs: list[Tensor], mask: Tensor, k: int, *, keep: bool = True
    ) -> list[Tensor]:
        """`transfer_edges` into the new samples `xs`."""
        found = self._transfer(xs, mask, max(k, self.transfer_k), keep=keep)
        return found if k >= self.transfer_k else [first_edges(edges, k) for edges in found]

    def edges_to(
        self, xs: list[Tensor], mask: Tensor, k: int, *, transfer: bool = True
    ) -> list[Tensor]:
        """`view_edges` into the new samples `xs`."""
        own = []
        for v, x in enumerate(xs):
            targets = mask[:, v].nonzero().ravel()
            table = self.search(v, x[targets], k + 1)
            table = drop_one(table, self.repeats(v, x[targets], table))
            own.append(table_to_edges(self.rows[v][table], targets))
        return _joined(own, self.transferred_to(xs, mask, k) if transfer else None)


def _joined(own: list[Tensor], transferred: list[Tensor] | None) -> list[Tensor]:
    if transferred is None:
        return own
    return [sort_by_target(torch.cat(pair, dim=1)) for pair in zip(own, transferred, strict=True)]


def query_views(graph: MultiViewGraph, queries: MultiViewGraph) -> list[Tensor]:
    """The dense views of `queries`, which are matched to `graph`, on the same axes as its own."""
    given = [store for store in queries.node_stores if store.observed.any()]
    if any(store.x.is_sparse for store in (*graph.node_stores, *given)):
        raise ValueError("Sparse views must be reduced first, by one fitted ScaleViews for both.")
    if any(store.x.dtype == torch.float64 for store in (*graph.node_stores, *given)):
        raise ValueError("float64 views must be centred first, by one fitted ScaleViews for both.")
    dense = queries.with_features(store.x.to_dense() for store in queries.node_stores)
    return dense_views(dense)
