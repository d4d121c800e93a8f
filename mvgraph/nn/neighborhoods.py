"""Graph convolution on a few nodes of a large graph, through their neighbourhoods alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch_geometric.utils import remove_self_loops, to_dense_batch

from mvgraph._memory import check_memory
from mvgraph.edges.lists import sort_by_target, table_to_edges, weighted_sums
from mvgraph.nn.propagation import gcn_scale
from mvgraph.nn.rows import distinct_rows

Hop = Callable[[Tensor], Tensor]


@dataclass
class Neighborhoods:
    """``Â = D^-½ (A + I) D^-½`` as a table. In a kNN graph, a neighbourhood is then a look-up.

    Examples
    --------
    >>> table = Neighborhoods.of(torch.tensor([[1, 0, 1], [0, 1, 2]]), 3)
    >>> smoothed, hops = table.around(torch.tensor([2]), torch.tensor([[2.0], [4.0], [8.0]]), 0)
    >>> smoothed
    tensor([[6.0000]])
    """

    sources: Tensor  #: ``[N, 1 + k]``: each node itself, then its sources, then −1
    scale: Tensor  #: ``[N]`` diagonal of ``D^-½``

    @classmethod
    def of(cls, edge_index: Tensor, num_nodes: int, first: int = 0) -> "Neighborhoods":
        """From the edges into `num_nodes` nodes, whose numbers start at `first`."""
        source, target = sort_by_target(remove_self_loops(edge_index)[0])
        degree = (target - first).bincount(minlength=num_nodes)
        what = f"A table of {num_nodes:,} nodes with up to {int(degree.max()):,} sources each"
        size = 16 * num_nodes * int(degree.max())
        check_memory(what, size, "Give LRGR directed kNN edges.", source.device)
        table = source.new_empty(num_nodes, 0)
        if len(source):
            table = to_dense_batch(source, target - first, -1, batch_size=num_nodes)[0]
        own = torch.arange(first, first + num_nodes, device=table.device)
        return cls(torch.cat([own[:, None], table], dim=1), gcn_scale(degree))

    @property
    def edge_index(self) -> Tensor:
        """The edges, sorted by node and without self-loops."""
        edges = table_to_edges(self.sources[:, 1:], self.sources[:, 0])
        return edges[:, edges[0] >= 0]

    def around(self, rows: Tensor, x: Tensor, depth: int) -> tuple[Tensor, list[Hop]]:
        """``ÂX`` on the nodes within `depth` hops of `rows`, and the hops that lead in from there.

        Each hop multiplies by the rows of Â that the next one needs, so the last gives exactly
        what the whole graph would give at `rows`.
        """
        hops: list[Hop] = []
        for _ in range(depth):
            sources, weight = self._incoming(rows)
            rows, places = distinct_rows(sources)
            hops.insert(0, partial(weighted_sums, places, weight))
        return weighted_sums(*self._incoming(rows), x), hops

    def _incoming(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        table = self.sources[rows]
        sources = table.where(table >= 0, rows[:, None])
        return sources, self.scale[rows, None] * self.scale[sources] * (table >= 0)

    def with_new(
        self, edge_index: Tensor, count: int, depth: int
    ) -> tuple[Tensor, "Neighborhoods"]:
        """Add `count` nodes that only receive edges, and cut off all that `around` cannot reach.

        Returns the old nodes that are kept, and a table of them followed by the new ones.
        """
        kept = edge_index[0].unique()
        for _ in range(depth):
            kept = self._incoming(kept)[0].unique()
        # The outermost nodes lose sources here, but only their own features are ever read.
        old = self.sources[kept]
        old = torch.searchsorted(kept, old).where(torch.isin(old, kept), -1)
        incoming = torch.stack([torch.searchsorted(kept, edge_index[0]), edge_index[1] + len(kept)])
        new = Neighborhoods.of(incoming, count, first=len(kept))
        width = max(old.shape[1], new.sources.shape[1])
        tables = [
            torch.nn.functional.pad(t, (0, width - t.shape[1]), value=-1)
            for t in (old, new.sources)
        ]
        return kept, Neighborhoods(torch.cat(tables), torch.cat([self.scale[kept], new.scale]))
