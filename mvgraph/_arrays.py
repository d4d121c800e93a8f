"""Conversions between tensors, NumPy arrays and SciPy's sparse arrays."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor


def to_dense(x: Any) -> np.ndarray:
    """Convert a SciPy array, and leave a NumPy array as it is."""
    return x.toarray() if sp.issparse(x) else x


def to_scipy(x: Tensor) -> sp.csr_array:
    """Convert a sparse tensor of any layout."""
    x = x.detach().cpu().to_sparse_coo().coalesce()
    rows, columns = x.indices().numpy()
    dtype = sp.get_index_dtype(maxval=max(len(rows), *x.shape))
    starts = rows.searchsorted(np.arange(x.shape[0] + 1)).astype(dtype)
    return sp.csr_array((x.values().float().numpy().copy(), columns.astype(dtype), starts), x.shape)


def to_tensor(x: Any) -> Tensor:
    """Convert a NumPy array to a dense float32 tensor, and a SciPy array to a COO one."""
    if not sp.issparse(x):
        return torch.from_numpy(np.ascontiguousarray(x, dtype=np.float32))
    x = sp.csr_array(x)
    if not x.has_canonical_format:
        x = x.tocoo().astype(np.float32).tocsr()  # sorts each row, and sums repeated entries
    indices = np.empty((2, x.nnz), dtype=np.int64)
    indices[1] = x.indices
    indices[0] = np.arange(x.shape[0], dtype=x.indices.dtype).repeat(np.diff(x.indptr))
    parts = torch.from_numpy(indices), torch.from_numpy(x.data.astype(np.float32)), x.shape
    return torch.sparse_coo_tensor(*parts, is_coalesced=True, check_invariants=False)


def to_numpy(values: Any) -> np.ndarray:
    """Convert a sequence or a dense tensor, on any device and with or without gradient."""
    if isinstance(values, Tensor):
        values = values.detach().cpu()
        values = values.float() if values.dtype == torch.bfloat16 else values
    if np.ma.is_masked(values):
        return values.astype(np.float64).filled(np.nan)
    return np.asarray(values)


def take_rows(x: Tensor, rows: Tensor) -> Any:
    """Copy rows out, by flags or positions, as a NumPy array, or as SciPy CSR if `x` is sparse."""
    index = rows.nonzero().ravel() if rows.dtype == torch.bool else rows
    return to_scipy(x)[to_numpy(index)] if x.is_sparse else to_numpy(x[index])


def keep_rows(x: Tensor, rows: Tensor) -> Tensor:
    """Copy a dense or sparse `x` with zeros outside the flagged rows."""
    if not x.is_sparse:
        return x.where(rows[:, None], 0)
    x = x.coalesce()
    kept = rows[x.indices()[0]]
    parts = x.indices()[:, kept], x.values()[kept], x.shape
    return torch.sparse_coo_tensor(*parts, is_coalesced=True, check_invariants=False)


def coalesced(x: Tensor) -> Tensor:
    """A sparse tensor with its entries in order, which PyG's slices of a batch are not."""
    return x.coalesce() if x.is_sparse else x
