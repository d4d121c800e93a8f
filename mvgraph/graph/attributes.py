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
    """The `rows` of a value that has one for each of `size` samples; any other value as it is."""
    if isinstance(value, Mapping):
        return {key: take(item, rows, size) for key, item in value.items()}
    if _length(value) != size:
        return value
    if isinstance(value, Tensor):
        taken = value.index_select(0, torch.tensor(rows, device=value.device))
        return taken.coalesce() if taken.is_sparse else taken
    if isinstance(value, list | tuple):
        return type(value)(value[row] for row in rows)
    if isinstance(value, pd.Series | pd.DataFrame):
        return value.take(rows)
    return value.tocsr()[rows] if sp.issparse(value) else value[rows]


def _length(value: Any) -> int | None:
    if isinstance(value, list | tuple):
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
    edge_index = store["edge_index"]
    copies = sp.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), (size, len(rows)))
    source, target = edge_index.cpu().numpy()
    edges, sources = copies[source].nonzero()
    pairs, targets = copies[target[edges]].nonzero()
    taken = {key: take(value, edges[pairs], len(source)) for key, value in store.items()}
    return taken | {"edge_index": edge_index.new_tensor(np.stack([sources[pairs], targets]))}
