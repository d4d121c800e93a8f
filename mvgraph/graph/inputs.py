"""The door: users' arrays, tensors, sparse matrices and tables become checked tensors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch import Tensor

from mvgraph._arrays import to_numpy, to_scipy, to_tensor
from mvgraph._memory import check_memory
from mvgraph.graph import categories

_FLOAT32_MAX = np.finfo(np.float32).max
_NUMBERS = ("floating", "integer", "mixed-integer-float")
_TOLERATED_ROUNDING = 1e-3  # of a column's spread


@dataclass
class View:
    """One view as the user gave it, before its rows are aligned with the other views'."""

    name: str
    values: Any  # a 2-D NumPy array or SciPy CSR array of numbers
    ids: pd.Index | None
    columns: np.ndarray | None
    levels: np.ndarray | None  # as from `categories.encode`


def is_matrix(data: Any) -> bool:
    """Whether `data` is one view as scikit-learn takes it, and no collection of views."""
    if isinstance(data, list | tuple):
        rows = len(data) and all(isinstance(row, list) for row in data)
        return bool(rows) and all(map(np.isscalar, data[0]))
    return sp.issparse(data) or hasattr(data, "__array__")


def parse_views(views: Any, sample_ids: Any, columns: Mapping[str, Any] | None) -> list[View]:
    """Name the views and turn each into a matrix of numbers."""
    if is_matrix(views):
        if len(shape := tuple(getattr(views, "shape", ()))) > 2:
            raise ValueError(
                f"An array of shape {shape} could be several views or one view of images. "
                "Give list(x) for the first, or [x] for the second."
            )
        views = [views]
    if isinstance(views, Mapping):
        named = [(str(name), values) for name, values in views.items()]
    elif isinstance(views, list | tuple):
        named = [(f"view_{v}", values) for v, values in enumerate(views)]
    else:
        raise TypeError(
            f"Views must come as a list or a dict of matrices, got {type(views).__name__}."
        )
    names = [name for name, _ in named]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"Give at least one view, each under its own name; got {names}.")
    ids = sample_ids if isinstance(sample_ids, Mapping) else dict.fromkeys(names, sample_ids)
    return [_parse_view(name, x, ids.get(name), (columns or {}).get(name)) for name, x in named]


def _parse_view(name: str, values: Any, ids: Any, columns: Any) -> View:
    levels = None
    if isinstance(values, pd.DataFrame):
        ids = values.index if ids is None else ids
        if columns is not None and len(columns) == values.shape[1]:
            values, columns = values.set_axis(columns, axis=1), None
        values, header, levels = categories.encode(name, values)
        columns = header if columns is None else columns
    elif isinstance(values, Tensor) and values.layout != torch.strided:
        values = to_scipy(values)
    elif not sp.issparse(values):
        values = to_numpy(values)
        if values.ndim > 2:  # images, or other arrays, one for each sample
            values = values.reshape(len(values), math.prod(values.shape[1:]))
        if values.dtype == object and pd.api.types.infer_dtype(values.ravel()) in _NUMBERS:
            values = values.astype(np.float64)
    if values.ndim != 2 or values.shape[1] == 0:
        raise ValueError(
            f"View {name!r} has shape {values.shape}, but must be samples × features. Reshape your "
            "data: a single feature with x.reshape(-1, 1), a single sample with x.reshape(1, -1)."
        )
    if values.dtype.kind not in "biuf":
        raise ValueError(f"View {name!r} must hold real numbers, but holds {values.dtype}.")
    for what, labels, size in ("IDs", ids, values.shape[0]), ("names", columns, values.shape[1]):
        if labels is not None and len(labels) != size:
            raise ValueError(f"View {name!r} has shape {values.shape}, but {len(labels):,} {what}.")
    return View(
        name,
        sp.csr_array(values) if sp.issparse(values) else values,
        ids if ids is None or isinstance(ids, pd.Index) else pd.Index(to_numpy(ids)),
        None if columns is None else pd.Index(columns, tupleize_cols=False).to_numpy(copy=True),
        levels,
    )


def place_view(
    view: View, rows: np.ndarray, allowed: np.ndarray, zero_rows: str | None, float64: bool
) -> tuple[Tensor, Tensor]:
    """Put a view's observed rows at their samples, with zeros elsewhere; return x and observed.

    `allowed` is the view's column of the mask. No value of a row that it hides is looked at.
    """
    sparse, width = sp.issparse(view.values), view.values.shape[1]
    size = 36 * view.values.nnz if sparse else 4 * len(allowed) * width + 2 * view.values.nbytes
    what = f"View {view.name!r}, of {len(allowed):,} × {width:,},"
    check_memory(what, size, "Give fewer samples or features, or a sparse matrix.")
    kept = np.flatnonzero(allowed[rows])
    values = view.values if len(kept) == len(rows) and not sparse else view.values[kept]
    nonzeros = (values != 0).sum(axis=1)
    present = ~blank_rows(values)
    if zero_rows is None:
        _refuse_ambiguous_zeros(view.name, nonzeros[present], width)
    if zero_rows == "missing":
        present &= nonzeros > 0
    if not present.all():
        kept, values = kept[present], values[np.flatnonzero(present)]
    _refuse_overflow(view, kept, values)

    observed = np.zeros(len(allowed), dtype=bool)
    observed[rows[kept]] = True
    if sparse:
        if (np.diff(rows[kept]) < 0).any():
            values = values[rows[kept].argsort()]
        starts = values.indptr[np.concatenate([[0], observed.cumsum()])]
        x = sp.csr_array((values.data, values.indices, starts), shape=(len(allowed), width))
        return to_tensor(x), torch.from_numpy(observed)
    float64 = float64 or _needs_float64(values)
    x = np.zeros((len(allowed), width), np.float64 if float64 else np.float32)
    x[rows[kept]] = values
    return torch.from_numpy(x), torch.from_numpy(observed)


def blank_rows(values: Any) -> np.ndarray:
    """For each row of a dense or sparse matrix, whether it is all NaN."""
    if sp.issparse(values):
        return (values != values).sum(axis=1) == values.shape[1]
    blank = np.isnan(values[:, 0])
    blank[blank] = np.isnan(values[blank]).all(axis=1)
    return blank


def _needs_float64(values: np.ndarray) -> bool:
    """Whether float32 would blur some column, as it does time stamps or values plus 1e9."""
    if np.can_cast(values.dtype, np.float32) or len(values) == 0:
        return False
    sample = np.sort(values[:: -(-len(values) // 100)].astype(np.float64), axis=0)  # NaN goes last
    known = np.maximum((sample == sample).sum(axis=0), 1) - 1
    low, high = np.take_along_axis(sample, np.stack([known // 10, known - known // 10]), axis=0)
    rounding = np.maximum(*(abs(ends - ends.astype(np.float32)) for ends in (low, high)))
    # Where the rows show no spread, as one new sample does not, it is taken for 1.
    spread = np.where(high - low > 1e-13 * abs(high), high - low, 1)
    return bool((rounding > _TOLERATED_ROUNDING * spread).any())


def _refuse_ambiguous_zeros(name: str, nonzeros: np.ndarray, width: int) -> None:
    """Empty rows are ordinary where many other rows are nearly empty, as in sparse counts."""
    count, others = int((nonzeros == 0).sum()), nonzeros[nonzeros > 0]
    if count < max(3, len(nonzeros) / 100) or len(others) == 0:
        return
    usual = np.median(others)
    nearly_empty = (others <= max(1, usual / 5)).sum()
    full = width > 1 and others.mean() > 0.95 * width
    if full or (usual >= 10 and count >= len(nonzeros) / 20 and nearly_empty < count / 10):
        raise ValueError(
            f"View {name!r} has {count:,} all-zero rows and hardly any nearly empty ones, so they "
            "may stand for missing samples. Build the graph with zero_rows='missing' or "
            "zero_rows='observed', or give a mask."
        )


def overflows(values: np.ndarray) -> bool:
    """Whether any of these floats is infinite in float32."""
    ends = (extreme.reduce(values, axis=None, initial=0) for extreme in (np.fmin, np.fmax))
    return bool(max(map(abs, ends)) > _FLOAT32_MAX)


def _refuse_overflow(view: View, kept: np.ndarray, values: Any) -> None:
    if values.dtype.kind == "f" and overflows(values.data if sp.issparse(values) else values):
        too_large = (values > _FLOAT32_MAX) + (values < -_FLOAT32_MAX)
        row, column = (int(axis[0]) for axis in too_large.nonzero())
        place = int(kept[row]) if view.ids is None else view.ids.tolist()[kept[row]]
        name = column if view.columns is None else view.columns.tolist()[column]
        raise ValueError(
            f"View {view.name!r} holds {values[row, column]} in row {place!r}, column {name!r}. "
            "Values must be finite in float32; use NaN for an unknown one."
        )
