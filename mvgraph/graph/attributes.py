"""How attributes of any kind, the user's own among them, follow a selection of samples."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch import Tensor


def take(value: Any, rows: np.ndarray, size: int) -> Any:
    """The `rows` of a value that has one for each of `size` samples; any other value as it is.

    A square matrix is taken to compare samples with samples, and is cut along both axes.
    """
    if isinstance(value, Mapping):
        return {key: take(item, rows, size) for key, item in value.items()}
    taken = take_rows(value, rows, size)
    return _along(1, taken, rows) if getattr(value, "shape", ()) == (size, size) else taken


def take_rows(value: Any, rows: np.ndarray, size: int) -> Any:
    """`take` for a value whose columns are known to be no samples."""
    if _length(value) != size:
        return value
    if isinstance(value, list | tuple):
        return type(value)(value[row] for row in rows)
    return _along(0, value, rows)


def _along(axis: int, value: Any, rows: np.ndarray) -> Any:
    if isinstance(value, Tensor):
        index = torch.tensor(rows, device=value.device)
        if value.layout == torch.strided:
            return value.index_select(axis, index)
        taken = value.to_sparse_coo().index_select(axis, index).coalesce()
        return taken.to_sparse(layout=value.layout)
    if sp.issparse(value):
        return value.tocsr()[:, rows] if axis else value.tocsr()[rows]
    return value.take(rows, axis=axis)


def _length(value: Any) -> int | None:
    if type(value) in (list, tuple):
        return len(value)
    return next(iter(getattr(value, "shape", ())), None)


def join_graphs(value: Any, sizes: list[int]) -> Any:
    """Join what a `Batch` of graphs of these `sizes` keeps as a list, if it describes samples."""
    if not isinstance(value, list) or list(map(_length, value)) != sizes:
        return value
    if isinstance(value[0], pd.Series | pd.DataFrame):
        return pd.concat(value)
    if sp.issparse(value[0]):
        return sp.vstack(value)
    return np.concatenate(value) if isinstance(value[0], np.ndarray) else list(chain(*value))


def take_edges(store: Mapping[str, Any], rows: np.ndarray, size: int) -> dict[str, Any]:
    """A relation among the `rows` of `size` samples. Each copy of a sample gets its edges."""
    if (edge_index := store.get("edge_index")) is None:  # as after PyG's ToSparseTensor
        return take(store, rows, size)
    copies = sp.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), (size, len(rows)))
    source, target = edge_index.cpu().numpy()
    edges, sources = copies[source].nonzero()
    pairs, targets = copies[target[edges]].nonzero()
    taken = {key: take_rows(value, edges[pairs], len(source)) for key, value in store.items()}
    return taken | {"edge_index": edge_index.new_tensor(np.stack([sources[pairs], targets]))}
