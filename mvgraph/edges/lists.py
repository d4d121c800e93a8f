"""Small operations on edge lists and on tables of neighbours, which have a row for each node."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from mvgraph._arrays import to_numpy, to_scipy, to_tensor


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


def sort_by_target(edge_index: Tensor) -> Tensor:
    """Group edges by target, and keep their order within each group."""
    return edge_index.index_select(1, edge_index[1].argsort(stable=True))


def edges_into(edge_index: Tensor, rows: slice) -> Tensor:
    """Of edges sorted by target, those into a run of `rows`, which are numbered anew."""
    first, last = torch.searchsorted(edge_index[1], edge_index.new_tensor([rows.start, rows.stop]))
    source, target = edge_index[:, first:last]
    return torch.stack([source, target - rows.start])


def first_edges(edge_index: Tensor, k: int) -> Tensor:
    """Each target's first k edges, of edges that are grouped by target."""
    target = edge_index[1]
    return edge_index[:, target != torch.nn.functional.pad(target, (k, 0), value=-1)[:-k]]


def neighbor_mean(x: Tensor, edge_index: Tensor, num_targets: int) -> Tensor:
    """Average the rows of `x` over each target's incoming edges; zero where there is none.

    A sparse `x` gives a sparse result.
    """
    source, target = sort_by_target(edge_index)
    degree = target.bincount(minlength=num_targets)
    if not x.is_sparse:
        return embedding_bag(source, x, degree.cumsum(0) - degree, mode="mean")
    shares = to_numpy(1 / degree[target]).astype(np.float32)
    average = sp.csr_array((shares, (to_numpy(target), to_numpy(source))), (num_targets, len(x)))
    return to_tensor(average @ to_scipy(x)).to(x.device)


def weighted_sums(table: Tensor, weight: Tensor, x: Tensor) -> Tensor:
    """For each row of `table`, the sum of those rows of `x`, each times its `weight`."""
    weight = weight.expand(table.shape).contiguous()
    if x.requires_grad:  # embedding_bag's backward pass sorts, and on a GPU waits for the host
        messages = x.index_select(0, table.ravel()).view(*table.shape, -1)
        return (weight[..., None] * messages).sum(dim=1)
    return embedding_bag(table, x, per_sample_weights=weight, mode="sum")
