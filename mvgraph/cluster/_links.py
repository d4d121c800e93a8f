"""The weighted, undirected graphs that GraphConsensus passes its messages on."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from mvgraph.edges.knn import knn_edges, table_to_edges
from mvgraph.nn import Propagation


class Links(NamedTuple):
    """An undirected, weighted graph, with each edge listed in both directions."""

    edge_index: Tensor
    weight: Tensor

    @classmethod
    def knn(cls, x: Tensor, rows: Tensor, k: int) -> "Links":
        """Link the samples `rows`, whose features are `x`, by cosine; weigh the edges by rank."""
        table = knn_edges(x, k)[0].view(len(x), min(k, len(x) - 1))
        directed = table_to_edges(rows[table], rows)
        weight = rank_weights(table).repeat(2 * len(table))
        return cls(torch.cat([directed, directed.flip(0)], dim=1), weight)

    @classmethod
    def total(cls, graphs: list["Links"]) -> "Links":
        return cls(
            torch.cat([g.edge_index for g in graphs], 1), torch.cat([g.weight for g in graphs])
        )

    def degree(self, size: int) -> Tensor:
        return scatter(self.weight, self.edge_index[1], dim_size=size)

    def scaled(self, factor: Tensor) -> "Links":
        """Multiply each edge by the factors of both its ends."""
        source, target = self.edge_index
        return Links(self.edge_index, self.weight * factor[source] * factor[target])

    def among(self, observed: Tensor) -> "Links":
        """The edges between observed samples, which are numbered anew."""
        inside = observed[self.edge_index].all(dim=0).nonzero().ravel()
        return Links((observed.cumsum(0) - 1)[self.edge_index[:, inside]], self.weight[inside])

    def averaging(self, size: int) -> Propagation:
        """The weighted mean over each node's neighbours."""
        return Propagation(
            self.edge_index, self.weight / self.degree(size)[self.edge_index[1]], size
        )


def rank_weights(table: Tensor) -> Tensor:
    """Weights for a table's columns that sum to 1. Unlike distances, ranks compare across views."""
    k = table.shape[1]
    weights = 1 / (torch.arange(k, device=table.device) + k / 3)
    return weights / weights.sum()
