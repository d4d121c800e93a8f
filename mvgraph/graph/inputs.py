"""The door: users' arrays, tensors, sparse matrices and tables become checked, aligned tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch import Tensor

from mvgraph._arrays import to_numpy, to_scipy, to_tensor
from mvgraph._memory import check_memory

_FLOAT32_MAX = np.finfo(np.float32).max


@dataclass
class View:
    """One view as the user gave it, before its rows are aligned with the other views'."""

    name: str
    values: Any  # a 2-D NumPy array or SciPy CSR array of numbers
    ids: pd.Index | None
    columns: np.ndarray | None


def parse_views(views: Any, sample_ids: Any, columns: Mapping[str, Any] | None) -> list[View]:
    """Name the views and turn each into a matrix of numbers."""
    if isinstance(views, Mapping):
        named = [(str(name), values) for name, values in views.items()]
    elif isinstance(views, list | tuple):
        named = [(f"view_{v}", values) for v, values in enumerate(views)]
    else:
        raise TypeError(
            f"Views must come as a list or a dict of matrices, got {type(views).__name__}. "
            "Wrap a single view in a list."
        )
    names = [name for name, _ in named]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"Give at least one view, each under its own name; got {names}.")
    ids = sample_ids if isinstance(sample_ids, Mapping) else dict.fromkeys(names, sample_ids)
    return [_parse_view(name, x, ids.get(name), (columns or {}).get(name)) for name, x in named]


def _parse_view(name: str, values: Any, ids: Any, columns: Any) -> View:
    if isinstance(values, pd.DataFrame):
        ids = values.index if ids is None else ids
        columns = values.columns if columns is None else columns
        values = _table_values(name, values)
    elif isinstance(values, Tensor) and values.layout != torch.strided:
        values = to_scipy(values)
    elif not sp.issparse(values):
        values = to_numpy(values)
    if values.ndim != 2 or values.shape[1] == 0:
        raise ValueError(
            f"View {name!r} has shape {values.shape}, but must be samples × features. "
            "Reshape a single feature with x.reshape(-1, 1), a single sample with x.reshape(1, -1)."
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
        None if columns is None else pd.Index(columns).to_numpy(copy=True),
    )


def _table_values(name: str, table: pd.DataFrame) -> np.ndarray:
    for column, dtype in table.infer_objects().dtypes.items():
        if dtype.kind not in "biuf" and table[column].notna().to_numpy().any():
            raise ValueError(
                f"Column {column!r} of view {name!r} holds {dtype}, not numbers. "
                "Drop it, encode it, or make it the index if it holds the sample IDs."
            )
    return table.to_numpy(dtype=np.float64, na_value=np.nan)


def align(views: Sequence[View]) -> tuple[pd.Index, list[np.ndarray]]:
    """Join views by ID where all have IDs, and else by position.

    Returns the samples' IDs, in order of first appearance, and for each view its rows' samples.
    """
    indexes = [(view.name, view.ids) for view in views if view.ids is not None]
    for name, index in indexes:
        if index.has_duplicates:
            raise ValueError(
                f"View {name!r} repeats the sample ID {index[index.duplicated()].tolist()[0]!r}. "
                "Each sample needs one row."
            )
    # A default index only counts rows: joining on it would pair unrelated samples.
    counted = all(isinstance(i, pd.RangeIndex) and (i.start, i.step) == (0, 1) for _, i in indexes)
    if len(indexes) == len(views) and not counted:
        ids = indexes[0][1].append([index for _, index in indexes[1:]]).unique()
        return ids, [ids.get_indexer(index) for _, index in indexes]

    size = views[0].values.shape[0]
    for view in views:
        if view.values.shape[0] != size:
            raise ValueError(
                f"View {view.name!r} has {view.values.shape[0]:,} rows, but {views[0].name!r} has "
                f"{size:,}. Give DataFrames indexed by sample ID to align samples by ID."
            )
    if any(not index.equals(indexes[0][1]) for _, index in indexes):
        bare = next(view.name for view in views if view.ids is None)
        raise ValueError(
            f"View {bare!r} has no sample IDs, and the other views order theirs differently. "
            "Give every view as a DataFrame to align samples by ID."
        )
    return indexes[0][1] if indexes else pd.RangeIndex(size), [np.arange(size)] * len(views)


def by_id(what: str, table: Any, ids: pd.Index) -> Any:
    """Order a pandas object's rows like `ids`, unless its index only counts rows."""
    if table.index.equals(pd.RangeIndex(len(ids))) and not ids.isin(table.index).all():
        return table
    absent = ids[~ids.isin(table.index)]
    if len(absent):
        raise ValueError(f"{what} has no row for sample {absent.tolist()[0]!r}.")
    if table.index.has_duplicates:
        repeated = table.index[table.index.duplicated()].tolist()[0]
        raise ValueError(f"{what} repeats the sample ID {repeated!r}.")
    return table.loc[ids]


def parse_mask(mask: Any, ids: pd.Index, names: list[str]) -> np.ndarray:
    """Return the mask as booleans of shape [N, V]."""
    if isinstance(mask, pd.DataFrame):
        mask = by_id("mask", mask, ids).rename(columns=str)
        if set(mask.columns) == set(names):
            mask = mask[names]
        elif set(mask.columns) & set(names):
            raise ValueError(
                f"mask has the columns {list(mask.columns)}, but the views are {names}."
            )
    mask = to_numpy(mask)
    if mask.shape != (len(ids), len(names)):
        raise ValueError(
            f"mask has shape {mask.shape}, but there are {len(ids):,} samples "
            f"and {len(names)} views."
        )
    if not np.isin(mask, (0, 1)).all():
        raise ValueError("mask must hold 1 or True where a view is observed, and else 0 or False.")
    return mask.astype(bool)


def parse_labels(y: Any, ids: pd.Index) -> tuple[Tensor, np.ndarray]:
    """Return integer codes and the sorted class names that they index."""
    labels = to_numpy(by_id("y", y, ids) if isinstance(y, pd.Series | pd.DataFrame) else y)
    if labels.shape not in ((len(ids),), (len(ids), 1), (1, len(ids))):
        raise ValueError(f"y has shape {labels.shape}, but there are {len(ids):,} samples.")
    codes, classes = pd.factorize(labels.ravel(), sort=True)
    if (codes < 0).any():
        raise ValueError(
            f"Sample {ids[codes < 0].tolist()[0]!r} has no label. Label every sample or none; "
            "clustering needs none."
        )
    return torch.from_numpy(codes.astype(np.int64)), classes


def place_view(
    view: View, rows: np.ndarray, allowed: np.ndarray, zero_rows: str | None
) -> tuple[Tensor, Tensor]:
    """Put a view's observed rows at their samples, with zeros elsewhere; return x and observed.

    `allowed` is the view's column of the mask. No value of a row that it hides is looked at.
    """
    sparse, width = sp.issparse(view.values), view.values.shape[1]
    size = 36 * view.values.nnz if sparse else 4 * len(allowed) * width + 2 * view.values.nbytes
    what = f"View {view.name!r}, of {len(allowed):,} × {width:,},"
    check_memory(what, size, "Give fewer samples or features, or a sparse matrix.")
    kept = np.flatnonzero(allowed[rows])
    values = view.values[kept]
    nans = (values != values).sum(axis=1)
    nonzeros = (values != 0).sum(axis=1)
    present = nans < width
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
    else:
        x = np.zeros((len(allowed), width), dtype=np.float32)
        x[rows[kept]] = values
    return to_tensor(x), torch.from_numpy(observed)


def _refuse_ambiguous_zeros(name: str, nonzeros: np.ndarray, width: int) -> None:
    count, others = int((nonzeros == 0).sum()), nonzeros[nonzeros > 0]
    many = count >= max(3, len(nonzeros) / 100)
    if width > 1 and many and len(others) and others.mean() > 0.95 * width:
        raise ValueError(
            f"View {name!r} has {count:,} all-zero rows and hardly any other zero, so they may "
            "stand for missing samples. Build the graph with zero_rows='missing' or "
            "zero_rows='observed', or give a mask."
        )


def _refuse_overflow(view: View, kept: np.ndarray, values: Any) -> None:
    if values.dtype.kind != "f":
        return
    too_large = abs(values) > _FLOAT32_MAX
    if too_large.sum():
        row, column = (int(axis[0]) for axis in too_large.nonzero())
        place = int(kept[row]) if view.ids is None else view.ids.tolist()[kept[row]]
        name = column if view.columns is None else view.columns.tolist()[column]
        raise ValueError(
            f"View {view.name!r} holds {values[row, column]} in row {place!r}, column {name!r}. "
            "Values must be finite in float32; use NaN for an unknown one."
        )
