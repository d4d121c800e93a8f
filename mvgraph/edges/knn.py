"""Nearest-neighbour search. This is the only module that imports FAISS."""

from typing import Any

import faiss
import torch
from torch import Tensor

from mvgraph._checks import check_choice, check_count, check_memory
from mvgraph.edges.features import as_matrix, unit_rows

METRICS = ("cosine", "euclidean")


def search(base: Tensor, queries: Tensor, k: int, *, inner_product: bool) -> Tensor:
    """Return ``[queries, min(k, len(base))]`` rows of `base`, best first, on the data as it is."""
    k = min(int(k), len(base))
    if k == 0 or len(queries) == 0:
        return torch.empty(len(queries), k, dtype=torch.long, device=base.device)
    check_memory(f"Finding {len(queries):,} × {k:,} neighbours", 40 * len(queries) * k, "Lower k.")
    wanted, rows = (x.detach().cpu().contiguous().numpy() for x in (queries, base))
    metric = faiss.METRIC_INNER_PRODUCT if inner_product else faiss.METRIC_L2
    index = torch.from_numpy(faiss.knn(wanted, rows, k, metric=metric)[1])
    if (index < 0).any():  # FAISS answers −1 where a distance is not a number
        raise ValueError("Cannot search for neighbours among values that are NaN or infinite.")
    return index.to(base.device)


def nearest(base: Tensor, queries: Tensor, k: int = 10, *, metric: str = "cosine") -> Tensor:
    """Find the rows of `base` that are nearest to each row of `queries`.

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
    check_count("k", k)
    check_choice("metric", metric, METRICS)
    same = queries is base
    base, queries = (torch.as_tensor(x).detach().float() for x in (base, queries))
    if metric == "cosine":
        base = unit_rows(base)
        queries = base if same else unit_rows(queries)
    elif len(base):
        # FAISS expands ‖a − b‖² into norms and a product, which cancel in float32 far from the
        # origin and overflow for large values. Neither step below changes the order.
        centre = base.mean(dim=0, dtype=torch.float64).float()
        base = base - centre
        size = float(base.abs().max()) or 1.0
        base = base / size
        queries = base if same else ((queries - centre) / size).clamp(-1e15, 1e15)
    return search(base, queries, k, inner_product=metric == "cosine")


def nearest_others(x: Tensor, k: int, *, metric: str = "cosine") -> Tensor:
    """Like `nearest` of `x` among itself, but no row gets its own number."""
    check_count("k", k)
    index = nearest(x, x, k + 1, metric=metric)
    return drop_one(index, index == torch.arange(len(x), device=x.device)[:, None])


def drop_one(index: Tensor, is_self: Tensor) -> Tensor:
    """Drop each row's first flagged hit, or else its last: among ties, self has no fixed rank."""
    width = index.shape[1]
    if width == 0:
        return index
    dropped = torch.where(is_self.any(dim=1), is_self.byte().argmax(dim=1), width - 1)
    columns = torch.arange(width - 1, device=index.device)
    return index.gather(1, columns + (columns >= dropped[:, None]))


def table_to_edges(sources: Tensor, targets: Tensor) -> Tensor:
    """Turn a ``[len(targets), k]`` table of neighbours into an `edge_index`."""
    return torch.stack([sources.reshape(-1), targets.repeat_interleave(sources.shape[1])])


def knn_edges(x: Any, k: int = 10, metric: str = "cosine") -> Tensor:
    """Link each row of `x` to the k other rows nearest to it.

    Parameters
    ----------
    x
        ``[N, d]`` array, tensor or sparse matrix. A wide sparse one is reduced by truncated SVD.
    k
        Neighbours for each node; all N − 1 if there are fewer.
    metric
        ``"cosine"`` or ``"euclidean"``.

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
    return table_to_edges(nearest_others(x, k, metric=metric), nodes)
