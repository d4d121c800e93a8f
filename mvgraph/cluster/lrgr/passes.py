"""Two ways to run LRGR's network on some samples, which give the same codes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor

from mvgraph.nn import LRGRNetwork, Neighborhoods, Propagation

Perturb = Callable[[list[Tensor]], list[Tensor]]
_VALUES = 2**25  # in the widest layer of one pass without gradients


class Passes(ABC):
    """A network, with each view's features and edges."""

    whole: ClassVar[bool]  #: whether every pass encodes all nodes

    def __init__(self, network: LRGRNetwork, xs: list[Tensor], tables: list[Neighborhoods]) -> None:
        self.network, self.xs, self.tables = network, xs, tables

    @abstractmethod
    def __call__(self, rows: Tensor, perturb: Perturb = list) -> tuple[Tensor, Tensor]:
        """Z of `rows`, or of all nodes if it was computed; and H of `rows`."""

    @torch.no_grad()
    def summarize(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Z as above, and the fused H of `rows`."""
        z, h = self(rows)
        return z, self.network.fuse(h)

    def embed(self, rows: Tensor | None = None) -> Tensor:
        """The fused H of `rows`, by default of all samples."""
        rows = torch.arange(len(self.xs[0]), device=self.xs[0].device) if rows is None else rows
        return torch.cat([self.summarize(part)[1] for part in rows.split(self._most_rows())])

    def _most_rows(self) -> int:
        return len(self.xs[0])


class WholeGraph(Passes):
    """Encode every node, whichever are asked for."""

    whole = True

    def __init__(self, network: LRGRNetwork, xs: list[Tensor], tables: list[Neighborhoods]) -> None:
        super().__init__(network, xs, tables)
        size = len(xs[0])
        self.propagations = [Propagation.gcn(table.edge_index, size) for table in tables]
        self.smoothed = [propagate(x) for propagate, x in zip(self.propagations, xs, strict=True)]

    def __call__(self, rows: Tensor, perturb: Perturb = list) -> tuple[Tensor, Tensor]:
        return self.network(perturb(self.smoothed), self.propagations, rows)


class Sampled(Passes):
    """Encode only the nodes on which the rows draw. Negative rows count from each view's end."""

    whole = False

    def __call__(self, rows: Tensor, perturb: Perturb = list) -> tuple[Tensor, Tensor]:
        depth = self.network.depth
        found = [
            t.around(rows % len(x), x, depth) for t, x in zip(self.tables, self.xs, strict=True)
        ]
        return self.network(
            perturb([smoothed for smoothed, _ in found]), [hops for _, hops in found]
        )

    def _most_rows(self) -> int:
        hidden = self.network.architecture["hidden_sizes"]
        reach = max(table.sources.shape[1] for table in self.tables) ** len(hidden)
        width = max(
            self.network.architecture["latent_size"], *hidden, *(x.shape[1] for x in self.xs)
        )
        return max(_VALUES // (reach * width), 256)
