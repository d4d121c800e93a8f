"""Directions and principal axes of rows."""

from typing import Any

import numpy as np
from torch import Tensor

from mvgraph._arrays import to_dense
from mvgraph._linalg import eigenpairs, product
from mvgraph.features.columns import in_parts

REDUCED_WIDTH = 128  # of a sparse view, unless another is asked for
_EXACT_SIDE = 1024  # up to this side, decomposing a Gram matrix beats a randomised SVD


def unit_rows(x: Tensor) -> Tensor:
    """Scale rows to length 1. Zero rows stay zero, and no square overflows."""
    largest = x.amax(dim=1, keepdim=True).maximum(-x.amin(dim=1, keepdim=True))
    x = x / largest.clamp_min(1e-37)
    return x.div_(x.norm(dim=1, keepdim=True).clamp_min(1e-12))


def leading_axes(x: Any, count: int) -> np.ndarray:
    """The ``[d, ≤ count]`` leading right singular vectors of a NumPy or SciPy matrix, uncentred."""
    count = min(count, *x.shape)
    if min(x.shape) > _EXACT_SIDE:
        from sklearn.utils.extmath import randomized_svd  # slow to import, and rarely needed

        return np.ascontiguousarray(randomized_svd(x, count, n_iter=4, random_state=0)[2].T)
    tall = x.shape[0] >= x.shape[1]
    if tall:
        gram: Any = sum(product(p.T, p) for p in (part.astype(np.float64) for part in in_parts(x)))
    else:
        x = x.astype(np.float64)
        gram = product(x, x.T)
    values, vectors = eigenpairs(to_dense(gram))
    values, vectors = values[:count], vectors[:, :count]
    if not tall:
        lengths = np.sqrt(np.where(values > 1e-12 * values[0], values, np.inf))
        vectors = product(x.T, vectors) / lengths
    # An eigenvector's sign is arbitrary; fixing it makes the result independent of row order.
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
    return np.ascontiguousarray(vectors * signs, dtype=np.float32)
