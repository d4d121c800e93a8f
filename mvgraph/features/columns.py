"""Statistics of the columns of a dense or CSR matrix, in little more than its memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from mvgraph._arrays import to_dense
from mvgraph._memory import row_slices


class Summary(NamedTuple):
    """Each column's moments, in float64, and its extremes."""

    mean: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray


def in_parts(x: Any) -> Iterator[Any]:
    """Runs of rows that each store a few million values."""
    slices = row_slices(x.shape[0], x.size / max(x.shape[0], 1))
    return iter([x]) if len(slices) == 1 else (x[rows] for rows in slices)


def known_counts(x: Any) -> np.ndarray:
    """The number of each column's cells that are not NaN."""
    if sp.issparse(x):
        return x.shape[0] - np.bincount(x.indices[np.isnan(x.data)], minlength=x.shape[1])
    return x.shape[0] - np.isnan(x).sum(axis=0)


def column_means(x: Any) -> np.ndarray:
    """The mean of each column's known cells, or 0 if it has none."""
    sums = sum(zero_filled(part).sum(axis=0, dtype=np.float64) for part in in_parts(x))
    return (sums / np.maximum(known_counts(x), 1)).astype(np.result_type(x.dtype, np.float32))


def fill_cells(x: Any, fill: np.ndarray) -> Any:
    """Replace NaN cells by their column's entry in `fill`."""
    unknown = np.isnan(x.data if sp.issparse(x) else x)
    if not unknown.any():
        return x
    if sp.issparse(x):
        return sp.csr_array(
            (np.where(unknown, fill[x.indices], x.data), x.indices, x.indptr), x.shape
        )
    return np.where(unknown, fill, x)


def moments(x: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and variance."""
    x = x.astype(np.float64)
    mean = x.mean(axis=0)
    if not sp.issparse(x):
        return mean, np.square(x - mean).mean(axis=0)
    zeros = x.shape[0] - np.bincount(x.indices, minlength=len(mean))
    stored = np.bincount(x.indices, np.square(x.data - mean[x.indices]), len(mean))
    return mean, (stored + zeros * mean**2) / x.shape[0]


def summarize(parts: Iterable[Any]) -> Summary:
    """Summarise a matrix without NaN that comes as runs of rows."""
    found = [
        (x.shape[0], *moments(x), to_dense(x.min(axis=0)), to_dense(x.max(axis=0))) for x in parts
    ]
    counts, means, variances, lows, highs = map(np.array, zip(*found, strict=True))
    shares = counts / counts.sum()
    mean = shares @ means
    return Summary(mean, shares @ (variances + (means - mean) ** 2), lows.min(0), highs.max(0))


def observed_mean(x: Tensor, observed: Tensor) -> Tensor:
    """The mean of a dense tensor's observed rows, summed in float64 and on its device."""
    parts = row_slices(*x.shape)
    sums = [x[part][observed[part]].sum(dim=0, dtype=torch.float64) for part in parts]
    return (torch.stack(sums).sum(dim=0) / observed.sum().clamp_min(1)).float()


def map_cells(x: Any, function: Callable[..., np.ndarray], *by_column: np.ndarray) -> Any:
    """Apply `function` to the cells and their columns' entries of `by_column`. It must keep 0."""
    if not sp.issparse(x):
        return function(x, *by_column)
    values = function(x.data, *(entries[x.indices] for entries in by_column))
    return sp.csr_array((values, x.indices, x.indptr), x.shape)


def clip_cells(x: Any, low: np.ndarray, high: np.ndarray) -> Any:
    """Hold each column within its range. A sparse one whose range lacks 0 is written out."""
    low, high = low.astype(x.dtype), high.astype(x.dtype)
    clipped, zero = map_cells(x, np.clip, low, high), np.clip(0, low, high)
    if not sp.issparse(x) or not zero.any():
        return clipped
    everywhere = sp.csr_array(np.ones((x.shape[0], 1), x.dtype)) @ sp.csr_array(zero[None])
    return clipped + (everywhere - map_cells(x, lambda _, zero: zero, zero))


def scale_rows(x: Any, factors: np.ndarray) -> Any:
    """Multiply each row by its factor."""
    if not sp.issparse(x):
        return x * factors[:, None].astype(x.dtype)
    values = x.data * factors.astype(x.dtype).repeat(np.diff(x.indptr))
    return sp.csr_array((values, x.indices, x.indptr), x.shape)


def zero_filled(x: Any) -> Any:
    """Zeros in place of NaN."""
    return fill_cells(x, np.zeros(x.shape[1], x.dtype))
