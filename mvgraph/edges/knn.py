"""Nearest neighbours by cosine or Euclidean distance."""

from typing import Any

import torch
from torch import Tensor

from mvgraph._checks import check_choice, check_count
from mvgraph._random import fixed_sample
from mvgraph.edges.effort import Effort
from mvgraph.edges.index import Index
from mvgraph.edges.lists import drop_one, table_to_edges
from mvgraph.features.dense import as_matrix
from mvgraph.features.reduction import unit_rows

METRICS = ("cosine", "euclidean")
_CENTRE_ROWS = 10_000


class MetricIndex:
    """An `Index` of the rows of `base` under a metric. Call it with queries and a k."""

    def __init__(self, base: Tensor, k: int, metric: str, effort: Effort) -> None:
        check_count("k", k)
        check_choice("metric", metric, METRICS)
        base, self.cosine = _finite(base), metric == "cosine"
        # FAISS expands ‖a − b‖² into norms and a product, which cancel in float32 far from the
        # origin and overflow for large values. Neither step below changes the order.
        self.centre, self.size = base.new_zeros(()), 1.0
        if len(base) and not self.cosine:
            self.centre = base[fixed_sample(len(base), _CENTRE_ROWS)].double().mean(dim=0).float()
            self.size = float((base - self.centre).abs_().max()) or 1.0
        self.index = Index(self._place(base), k, inner_product=self.cosine, effort=effort)

    def _place(self, x: Tensor) -> Tensor:
        if self.cosine:
            return unit_rows(x)
        return (x - self.centre).div_(self.size).clamp_(-1e15, 1e15)

    def __call__(self, queries: Tensor, k: int) -> Tensor:
        return self.index.search(self._place(_finite(queries)), k)

    def others(self, base: Tensor, k: int) -> Tensor:
        """The neighbours of the indexed rows themselves, of which none gets its own number."""
        table = self(base, k + 1)
        return drop_one(table, table == torch.arange(len(base), device=table.device)[:, None])


def telling_metric(x: Tensor, metric: str) -> str:
    """The cosine of a lone column would see only its sign, so that is searched by distance."""
    return "euclidean" if metric == "cosine" and x.shape[1] == 1 else metric


def _finite(x: Any) -> Tensor:
    x = torch.as_tensor(x).detach().float()
    if x.numel() and not torch.stack(x.aminmax()).isfinite().all():
        raise ValueError("Cannot search for neighbours among values that are NaN or infinite.")
    return x


def nearest(
    base: Tensor, queries: Tensor, k: int = 10, *, metric: str = "cosine", exact: bool | None = None
) -> Tensor:
    """Find the rows of `base` that are nearest to each row of `queries`.

    `metric` and `exact` are as in `knn_edges`, except that by default up to 500 queries are always
    answered exactly.

    Returns
    -------
    Tensor
        ``[len(queries), min(k, len(base))]`` row numbers, nearest first.

    Examples
    --------
    >>> base = torch.tensor([[0.0], [1.0], [3.0]])
    >>> nearest(base, torch.tensor([[2.5]]), 2, metric="euclidean").tolist()
    [[2, 1]]
    """
    base, effort = torch.as_tensor(base), Effort.for_queries(len(queries), exact)
    return MetricIndex(base, k, telling_metric(base, metric), effort)(queries, k)


def knn_edges(x: Any, k: int = 10, metric: str = "cosine", *, exact: bool | None = None) -> Tensor:
    """Link each row of `x` to the k other rows nearest to it.

    Parameters
    ----------
    x
        ``[N, d]`` array, tensor or sparse matrix. A wide sparse one is reduced by truncated SVD.
    k
        Neighbours for each node; all N − 1 if there are fewer.
    metric
        ``"cosine"`` or ``"euclidean"``. A single column always takes the second.
    exact
        By default the search is exact up to 10,000 rows. Above that it is approximate, and tuned
        on `x` to find 95% of the true neighbours. On a GPU and on macOS it is always exact.

    Returns
    -------
    Tensor
        ``[2, N * k]``, neighbour → node, sorted by node and then by distance. No self-loops.

    Examples
    --------
    >>> knn_edges([[0.0], [1.0], [3.0], [7.0]], k=1, metric="euclidean").tolist()
    [[1, 0, 1, 2], [0, 1, 2, 3]]
    """
    x = as_matrix(x)
    nodes = torch.arange(len(x), device=x.device)
    index = MetricIndex(x, k, telling_metric(x, metric), Effort.thorough(exact))
    return table_to_edges(index.others(x, k), nodes)
