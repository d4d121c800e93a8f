"""View correlation (SI³ Eq. 4, 5): how much two views agree, by canonical correlation."""

from itertools import combinations

import torch
from torch import Tensor

from mvgraph._arrays import to_numpy
from mvgraph.features.dense import dense_views
from mvgraph.features.reduction import leading_axes
from mvgraph.graph import MultiViewGraph

_WIDTH = 10  # with many more features than this, any two views correlate by chance
_RIDGE = 1e-4
_MIN_SHARED = 5


def view_correlation(graph: MultiViewGraph) -> Tensor:
    """Return the ``[V, V]`` correlations between views, with ones on the diagonal.

    Each is the mean of the first three canonical correlations, weighted 1 : 1/e : 1/e², over the
    samples that have both views, and 0 if fewer than five do. A view of more than ten features
    enters by its ten leading principal components.

    Examples
    --------
    >>> x = torch.arange(8.0)[:, None]
    >>> round(float(view_correlation(MultiViewGraph.from_views([x, 1 - 2 * x]))[0, 1]), 3)
    1.0
    """
    return correlate(dense_views(graph), graph.mask)


def correlate(xs: list[Tensor], mask: Tensor) -> Tensor:
    """`view_correlation` on dense views and their mask."""
    codes = [_leading_components(x, seen) for x, seen in zip(xs, mask.T, strict=True)]
    correlation = torch.eye(len(xs), dtype=torch.float32, device=mask.device)
    for u, v in combinations(range(len(xs)), 2):
        shared = mask[:, u] & mask[:, v]
        if shared.sum() >= _MIN_SHARED:
            product = _whiten(codes[u][shared]).T @ _whiten(codes[v][shared])
            leading = torch.linalg.svdvals(product)[:3]
            weights = torch.softmax(-torch.arange(len(leading)).to(leading), dim=0)
            correlation[u, v] = correlation[v, u] = (weights @ leading).float()
    return correlation


def _leading_components(x: Tensor, seen: Tensor) -> Tensor:
    if x.shape[1] <= _WIDTH:
        return x.double()
    x = x - x[seen].mean(dim=0)
    return (x @ torch.as_tensor(leading_axes(to_numpy(x[seen]), _WIDTH)).to(x)).double()


def _whiten(x: Tensor) -> Tensor:
    """An orthonormal basis of the centred columns, shrunk by a ridge relative to their variance."""
    basis, sizes, _ = torch.linalg.svd(x - x.mean(dim=0), full_matrices=False)
    ridge = _RIDGE * sizes.square().mean()
    return basis * sizes / (sizes.square() + ridge).sqrt().clamp_min(1e-300)
