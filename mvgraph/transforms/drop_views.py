"""Simulate missing views under the protocols of the two papers."""

from collections.abc import Sequence

import numpy as np
import torch
from torch_geometric.transforms import BaseTransform

from mvgraph._checks import check_choice, check_number
from mvgraph._random import Seed, numpy_generator
from mvgraph.graph import MultiViewGraph

_SI3_WEIGHTS = {3: (1, 3, 9), 5: (1, 1, 2, 4, 8)}


class DropViews(BaseTransform):
    """Erase views at random. Every sample keeps at least one; kNN edges and imputed rows go.

    Parameters
    ----------
    rate
        The missing rate of the result. What the graph already lacks counts towards it.
    protocol
        ``"samples"`` (LRGR): `rate` is the share of samples that are incomplete, and each loses
        1 to V − 1 views, uniformly. ``"entries"`` (SI³, far harsher): `rate` is the share of all
        N × V positions that are missing, and views are kept in proportion to `weights`.
    weights
        For ``"entries"``: 1:3:9 for three views, 1:1:2:4:8 for five, and else 1:2:4:….
    random_state
        The seed; None draws another mask at each call.

    Examples
    --------
    >>> graph = MultiViewGraph.from_views([torch.ones(10, 2)] * 3)
    >>> int(DropViews(0.5, protocol="entries", random_state=0)(graph).mask.sum())
    15
    """

    def __init__(
        self,
        rate: float,
        *,
        protocol: str = "samples",
        weights: Sequence[float] | None = None,
        random_state: Seed = None,
    ) -> None:
        self.rate = rate
        self.protocol = protocol
        self.weights = weights
        self.random_state = random_state

    def forward(self, graph: MultiViewGraph) -> MultiViewGraph:
        check_number("rate", self.rate, 0, 1)
        check_choice("protocol", self.protocol, ("samples", "entries"))
        draw = self._drop_samples if self.protocol == "samples" else self._drop_entries
        kept = draw(graph.mask.cpu().numpy(), numpy_generator(self.random_state))
        return graph.hide(torch.from_numpy(~kept))

    def _count(self, total: int, missing: int, limit: float, views: int) -> int:
        """How many of `total` samples or positions are to be missing."""
        if self.rate > limit + 1e-9:
            raise ValueError(
                f"A missing rate of {self.rate:g} is impossible under {self.protocol!r}: each "
                f"sample keeps a view, so with {views} the most is {limit:.3g}."
            )
        if round(self.rate * total) < missing:
            raise ValueError(
                f"A missing rate of {self.rate:g} is impossible under {self.protocol!r}: "
                f"the graph's is already {missing / total:.3g}."
            )
        return round(self.rate * total)

    def _drop_samples(self, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.weights is not None:
            raise ValueError("weights apply to protocol='entries' only.")
        n, views = mask.shape
        complete = np.flatnonzero(mask.all(axis=1))
        already = n - len(complete)
        count = self._count(n, already, float(views > 1), views) - already
        if count:
            ranks = rng.permuted(np.tile(np.arange(views), (count, 1)), axis=1)
            lost = rng.integers(1, views, size=(count, 1))
            mask[rng.choice(complete, count, replace=False)] = ranks >= lost
        return mask

    def _drop_entries(self, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        n, views = mask.shape
        default = _SI3_WEIGHTS.get(views, 2.0 ** np.arange(views))
        weights = np.asarray(default if self.weights is None else self.weights, dtype=float)
        if weights.shape != (views,) or not (np.isfinite(weights) & (weights > 0)).all():
            raise ValueError(f"weights must be {views} positive numbers, got {self.weights}.")
        count = self._count(mask.size, int((~mask).sum()), 1 - 1 / views, views)
        # Sorting exponential clocks that run at these rates is a weighted draw without replacement.
        first, clocks = np.where(mask, rng.exponential(size=(2, n, views)) / weights, np.inf)
        clocks[np.arange(n), first.argmin(axis=1)] = -1
        kept = np.zeros(mask.size, dtype=bool)
        kept[np.argsort(clocks, axis=None)[: mask.size - count]] = True
        return kept.reshape(mask.shape)

    def __repr__(self) -> str:
        return f"DropViews({self.rate}, protocol={self.protocol!r})"
