"""Each view's neighbours in its learned space."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from mvgraph._memory import row_slices
from mvgraph.cluster.consensus.links import Links, expert
from mvgraph.cluster.consensus.spaces import Projection, ViewSpaces, principal_projection
from mvgraph.edges import complete_views
from mvgraph.edges.effort import Effort
from mvgraph.edges.lists import edges_into, first_edges, sort_by_target
from mvgraph.edges.views import ViewNeighbors
from mvgraph.nn.consensus import Expert

CLOSE_NEIGHBORS = 10  # for the metric, the transfer and the joint graph
WIDTH = 64  # principal components kept of each view, and of their concatenation


class ViewGraphs:
    """Samples and their neighbours: k in each view, or as many as fit into a cluster.

    Each search runs when its result is first needed.
    """

    def __init__(
        self, xs: list[Tensor], mask: Tensor, weights: list[float], k: int, n_clusters: int
    ) -> None:
        close = fitting_k(CLOSE_NEIGHBORS, len(mask), n_clusters)
        self.neighbors = ViewNeighbors.of(xs, mask, k, Effort.quick(), "cosine", close, weights)
        self.ks = [fitting_k(k, size, n_clusters) for size in mask.sum(dim=0).tolist()]

    @cached_property
    def tables(self) -> list[Tensor]:
        """As from `ViewNeighbors.own`."""
        return [self.neighbors.own(v, k).int() for v, k in enumerate(self.ks)]

    @cached_property
    def transferred(self) -> list[Tensor]:
        return self.neighbors.transferred(self.neighbors.transfer_k)

    def experts(self) -> list[Expert]:
        known = self.neighbors
        return list(map(expert, self.tables, known.rows, known.view_weights))

    def edges(self, k: int) -> list[Tensor]:
        """Each view's own and transferred edges, k for each node. It searches only if it must."""
        known = self.neighbors
        tables = [
            t[:, :k] if t.shape[1] >= k else known.own(v, k) for v, t in enumerate(self.tables)
        ]
        if k > known.transfer_k:
            return known.edges(tables, known.transferred(k))
        return known.edges(tables, [first_edges(edges, k) for edges in self.transferred])

    def reordered(self, samples: Tensor, views: list[int]) -> "ViewGraphs":
        """The same graphs, with the `samples` and `views` at these positions in this order."""
        old, new = self.neighbors, copy.copy(self)
        new.neighbors = replace(
            old,
            features=[old.features[v][samples] for v in views],
            observed=old.observed[samples][:, views],
            weights=[old.view_weights[v] for v in views],
        )
        position, tables = samples.argsort(), []
        for v, rows, seen in zip(views, new.neighbors.rows, new.neighbors.observed.T, strict=True):
            old_place = (old.observed[:, v].cumsum(0) - 1)[samples[rows]]
            new_place = (seen.cumsum(0) - 1)[position[old.rows[v]]].int()
            tables.append(new_place[self.tables[v][old_place]])
        new.ks, new.tables = [self.ks[v] for v in views], tables
        new.transferred = [sort_by_target(position[self.transferred[v]]) for v in views]
        return new


class Geometry:
    """Samples in their views' spaces, with the joint embedding and graph that follow from those."""

    def __init__(
        self, spaces: ViewSpaces, graphs: ViewGraphs, present: Tensor, n_clusters: int
    ) -> None:
        self.spaces, self.graphs, known = spaces, graphs, graphs.neighbors
        self.weights = known.features[0].new_tensor(known.view_weights)
        joined = torch.cat(list(completed(known.features, present, graphs.transferred, known)))
        widths = torch.tensor([x.shape[1] for x in known.features], device=joined.device)
        factors = self.weights.sqrt().repeat_interleave(widths)
        self.projection: Projection = principal_projection(joined, factors, max(WIDTH, n_clusters))
        self.fused = self.projection(joined)

    @cached_property
    def joint(self) -> Links:
        samples = torch.arange(len(self.fused), device=self.fused.device)
        return Links.knn(self.fused, samples, self.graphs.neighbors.transfer_k)


def completed(
    xs: list[Tensor], present: Tensor, transferred: list[Tensor], known: ViewNeighbors
) -> Iterator[Tensor]:
    """Runs of rows with all views side by side, a missing one as its neighbours' mean."""
    for rows in row_slices(len(present), sum(x.shape[1] for x in xs)):
        incoming = [edges_into(edge_index, rows) for edge_index in transferred]
        parts = [x[rows] for x in xs]
        yield torch.cat(complete_views(parts, present[rows], incoming, sources=known.features), 1)


def fitting_k(k: int, size: int, n_clusters: int) -> int:
    """At most half the mean cluster, or four if they fit in it."""
    mean = size // n_clusters
    return min(k, max(mean // 2, min(4, mean - 1), 1))
