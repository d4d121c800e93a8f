"""The weighted, undirected graphs that GraphConsensus passes its messages on."""

from typing import NamedTuple

import torch
from torch import Tensor

from mvgraph.edges.effort import Effort
from mvgraph.edges.knn import MetricIndex
from mvgraph.edges.lists import table_to_edges
from mvgraph.nn import Propagation
from mvgraph.nn.consensus import Expert


class Links(NamedTuple):
    """An undirected, weighted graph, with each edge listed in both directions."""

    edge_index: Tensor
    weight: Tensor

    @classmethod
    def knn(cls, x: Tensor, rows: Tensor, k: int) -> "Links":
        """Link the samples `rows`, whose features are `x`, by cosine."""
        return cls.of_table(MetricIndex(x, k, "cosine", Effort.quick()).others(x, k), rows)

    @classmethod
    def of_table(cls, table: Tensor, rows: Tensor) -> "Links":
        """Link the samples `rows` to the places in their `table`; weigh the edges by rank."""
        directed = table_to_edges(rows[table], rows)
        weight = rank_weights(table).repeat(2 * len(table))
        return cls(torch.cat([directed, directed.flip(0)], dim=1), weight)

    @classmethod
    def total(cls, graphs: list["Links"]) -> "Links":
        return cls(
            torch.cat([g.edge_index for g in graphs], 1), torch.cat([g.weight for g in graphs])
        )

    def degree(self, size: int) -> Tensor:
        return self.weight.new_zeros(size).index_add_(0, self.edge_index[1], self.weight)

    def scaled(self, factor: Tensor) -> "Links":
        """Multiply each edge by the factors of both its ends."""
        source, target = self.edge_index
        return Links(self.edge_index, self.weight * factor[source] * factor[target])

    def times(self, factor: Tensor | float) -> "Links":
        return Links(self.edge_index, self.weight * factor)

    def within(self, groups: Tensor) -> "Links":
        """Give no weight to the edges between two of the `groups`."""
        source, target = groups[self.edge_index]
        return self.times(source == target)

    def among(self, observed: Tensor) -> "Links":
        """The edges between observed samples, which are numbered anew."""
        inside = observed[self.edge_index].all(dim=0).nonzero().ravel()
        return Links((observed.cumsum(0) - 1)[self.edge_index[:, inside]], self.weight[inside])

    def averaging(self, size: int) -> Propagation:
        """The weighted mean over each node's neighbours."""
        weight = self.weight / self.degree(size)[self.edge_index[1]]
        return Propagation(self.edge_index, weight, size)


def expert(table: Tensor, rows: Tensor, weight: float) -> Expert:
    """One view as `refine_beliefs` takes it, from its samples `rows` and their neighbours."""
    places = torch.arange(len(rows), dtype=torch.int32, device=rows.device)
    return Expert(rows, Links.of_table(table, places).averaging(len(rows)), weight)


def rank_weights(table: Tensor) -> Tensor:
    """Weights for a table's columns that sum to 1. Unlike distances, ranks compare across views."""
    k = table.shape[1]
    weights = 1 / (torch.arange(k, device=table.device).float() + k / 3)
    return weights / weights.sum()
