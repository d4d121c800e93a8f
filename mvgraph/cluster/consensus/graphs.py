"""Each view's neighbours in its learned space."""

from typing import NamedTuple

from torch import Tensor

from mvgraph.edges.effort import Effort
from mvgraph.edges.lists import first_edges
from mvgraph.edges.views import ViewNeighbors

CLOSE_NEIGHBORS = 10  # for the metric, the transfer and the joint graph


class ViewGraphs(NamedTuple):
    """Samples, and the neighbours that were found for them."""

    neighbors: ViewNeighbors
    tables: list[Tensor]  #: as from `ViewNeighbors.own`
    transferred: list[Tensor]

    @classmethod
    def search(cls, xs: list[Tensor], mask: Tensor, k: int, n_clusters: int) -> "ViewGraphs":
        """Find k neighbours in each view, or as many as fit into one of `n_clusters` clusters."""
        close = fitting_k(CLOSE_NEIGHBORS, len(mask), n_clusters)
        neighbors = ViewNeighbors.of(xs, mask, k, Effort.quick(), transfer_k=close)
        sizes = enumerate(mask.sum(dim=0).tolist())
        tables = [neighbors.own(v, fitting_k(k, size, n_clusters)).int() for v, size in sizes]
        return cls(neighbors, tables, neighbors.transferred(close))

    def edges(self, k: int) -> list[Tensor]:
        """Each view's own and transferred edges, k for each node. It searches only if it must."""
        known = self.neighbors
        tables = [
            t[:, :k] if t.shape[1] >= k else known.own(v, k) for v, t in enumerate(self.tables)
        ]
        if k > known.transfer_k:
            return known.edges(tables, known.transferred(k))
        return known.edges(tables, [first_edges(edges, k) for edges in self.transferred])


def fitting_k(k: int, size: int, n_clusters: int) -> int:
    """At most half the mean cluster, or four if they fit in it."""
    mean = size // n_clusters
    return min(k, max(mean // 2, min(4, mean - 1), 1))
