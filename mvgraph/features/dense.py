"""Features made fit for a search: dense, finite and of a modest width."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from mvgraph._arrays import coalesced, take_rows, to_dense, to_numpy, to_scipy, to_tensor
from mvgraph.features.columns import column_means, fill_cells
from mvgraph.features.reduction import REDUCED_WIDTH, leading_axes
from mvgraph.graph import MultiViewGraph


def observed_rows(store: Any, order: Tensor | None = None) -> Any:
    """Copy a view's observed rows out as a NumPy array, or as SciPy CSR if it is sparse."""
    return take_rows(store.x, store.observed if order is None else order[store.observed[order]])


def warn_of_nan_cells(graph: MultiViewGraph) -> None:
    """Give one warning that counts the NaN cells in all observed rows."""
    counts = {}
    for name, store in zip(graph.views, graph.node_stores, strict=True):
        x = coalesced(store.x)
        unknown = (
            x.values().isnan() if x.is_sparse else x.isnan().logical_and_(store.observed[:, None])
        )
        if count := int(unknown.count_nonzero()):
            counts[name] = count
    if counts:
        places = ", ".join(f"{count:,} in {name!r}" for name, count in counts.items())
        warnings.warn(
            f"Filled {sum(counts.values()):,} NaN cells from the observed values ({places}).",
            stacklevel=3,
        )


def spread_rows(rows: Any, observed: Tensor) -> Tensor:
    """Put the dense observed `rows` back at their samples, with zeros between them."""
    x = torch.zeros(len(observed), rows.shape[1], dtype=torch.float32, device=observed.device)
    x[observed] = torch.as_tensor(rows, dtype=torch.float32, device=observed.device)
    return x


def _densify(x: Any) -> np.ndarray:
    if not sp.issparse(x):
        return x
    return to_dense(x) if x.shape[1] <= REDUCED_WIDTH else x @ leading_axes(x, REDUCED_WIDTH)


def dense_views(graph: MultiViewGraph) -> list[Tensor]:
    """Each view as a dense tensor: NaN cells filled, and wide sparse views reduced.

    A float64 view is centred, since its offsets would leave nothing of it in float32.
    """
    warn_of_nan_cells(graph)
    views = []
    for store in graph.node_stores:
        x = store.x.detach()
        if x.is_sparse or x.isnan().any() or x.dtype == torch.float64:
            rows = observed_rows(store)
            means = column_means(rows)
            rows = _densify(fill_cells(rows, means))
            views.append(
                spread_rows(rows - means if x.dtype == torch.float64 else rows, store.observed)
            )
        else:
            views.append(x.where(store.observed[:, None], 0))
    return views


def as_matrix(x: Any) -> Tensor:
    """Turn one array, tensor or sparse matrix into a dense, finite float32 tensor."""
    device = x.device if isinstance(x, Tensor) else "cpu"
    if isinstance(x, Tensor) and x.layout != torch.strided:
        x = to_scipy(x)
    x = sp.csr_array(x, dtype=np.float32) if sp.issparse(x) else np.array(to_numpy(x), np.float32)
    if x.ndim != 2 or x.shape[1] == 0:
        raise ValueError(f"x has shape {x.shape}, but must be samples × features.")
    if not np.isfinite(x.data if sp.issparse(x) else x).all():
        raise ValueError(
            "x holds NaN or infinity. For data with missing rows, build a MultiViewGraph and use "
            "ViewKNN."
        )
    return to_tensor(_densify(x)).to(device)
