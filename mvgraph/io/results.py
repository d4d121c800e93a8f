"""Write clusters, an embedding and the graph into an AnnData or MuData, in scanpy's form."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from mvgraph._arrays import to_numpy
from mvgraph.graph import MultiViewGraph


def annotate(
    data: Any,
    graph: MultiViewGraph,
    labels: Any,
    *,
    confidence: Any = None,
    embedding: Any = None,
    key: str = "mvgraph",
) -> None:
    """Store results in `data`, in place, matching its ``obs_names`` with the graph's sample IDs.

    Cells that the graph lacks get NaN and no edges, and samples that `data` lacks are left out.
    Earlier results under the same `key` are removed.

    Parameters
    ----------
    data
        An AnnData or a MuData.
    graph
        The samples that were clustered. If it has kNN edges, they are merged over the views into
        ``obsp`` and ``uns[key]``, for ``scanpy.tl.umap(data, neighbors_key=key)`` and Leiden.
    labels
        ``[N]`` clusters in the graph's order, for ``obs[key]``.
    confidence
        ``[N]``, for ``obs[key + "_confidence"]``.
    embedding
        ``[N, d]``, for ``obsm["X_" + key]``. scanpy's UMAP needs it when `data` is a MuData.
    key
        The name that all entries carry.
    """
    rows = _match(data.obs_names, graph)
    # Everything is checked before anything is written.
    clusters = pd.Categorical(_per_sample("labels", labels, graph, ndim=1))
    obs: dict[str, Any] = {key: clusters.rename_categories(str).take(rows, allow_fill=True)}
    obsm, obsp = {}, {}
    uns: dict[str, Any] = {}
    if confidence is not None:
        obs[f"{key}_confidence"] = _take(_per_sample("confidence", confidence, graph, 1), rows)
    if embedding is not None:
        obsm[f"X_{key}"] = _take(_per_sample("embedding", embedding, graph, ndim=2), rows)
    if relations := [r for r in graph.edge_types if r[1] == "knn" and r[0] == r[2]]:
        edges = [to_numpy(graph[relation].edge_index) for relation in relations]
        obsp[f"{key}_connectivities"], obsp[f"{key}_distances"] = _merge(edges, rows, graph)
        k = max(int(np.bincount(targets, minlength=1).max()) for _, targets in edges)
        uns[key] = {
            "connectivities_key": f"{key}_connectivities",
            "distances_key": f"{key}_distances",
            # scanpy counts a cell among its own neighbours, and its UMAP expects this method.
            "params": {"n_neighbors": k + 1, "method": "umap"},
        }
        if obsm:
            uns[key]["params"]["use_rep"] = f"X_{key}"

    for slot, names, entries in (
        (data.obs, [key, f"{key}_confidence"], obs),
        (data.obsm, [f"X_{key}"], obsm),
        (data.obsp, [f"{key}_connectivities", f"{key}_distances"], obsp),
        (data.uns, [key], uns),
    ):
        for name in names:
            if name in entries:
                slot[name] = entries[name]
            elif name in slot:
                del slot[name]


def _match(names: pd.Index, graph: MultiViewGraph) -> np.ndarray:
    """Each cell's row in the graph, or −1."""
    ids = pd.Index(graph.sample_ids).astype(str)
    for what, index in ("obs_names", names), ("The graph", ids):
        if index.has_duplicates:
            raise ValueError(
                f"{what} repeats the sample ID {index[index.duplicated()][0]!r}. Rename one."
            )
    rows = ids.get_indexer(names)
    if (rows < 0).all():
        raise ValueError(
            f"The graph's sample IDs (such as {ids[0]!r}) are not among the obs_names (such as "
            f"{names[0]!r}). Build the graph with mvgraph.read, or with sample_ids=data.obs_names."
        )
    return rows


def _per_sample(name: str, values: Any, graph: MultiViewGraph, ndim: int) -> np.ndarray:
    array = to_numpy(values)
    if array.ndim != ndim or len(array) != graph.num_samples:
        raise ValueError(
            f"{name} has shape {array.shape}, but needs one {'value' if ndim == 1 else 'row'} "
            f"for each of the graph's {graph.num_samples:,} samples."
        )
    return array


def _take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    taken = values[rows].astype(np.result_type(values, np.float32))
    taken[rows < 0] = np.nan
    return taken


def _merge(
    edges: list[np.ndarray], rows: np.ndarray, graph: MultiViewGraph
) -> tuple[sp.csr_matrix, sp.csr_matrix]:
    """Return connectivities and distances, with a row for each cell.

    A neighbour's weight w is the share of the views that name it, and its distance is 1 / w. As
    in UMAP, the two directions unite to the connectivity w + w' − w w'.
    """
    cells = np.full(graph.num_samples, -1)
    cells[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    pairs = cells[np.hstack(edges)]
    sources, targets = pairs[:, (pairs >= 0).all(axis=0)]
    votes = np.full(len(sources), 1 / len(edges), dtype=np.float32)
    weights = sp.csr_matrix((votes, (targets, sources)), shape=(len(rows), len(rows)))
    return (weights + weights.T - weights.multiply(weights.T)).tocsr(), weights.power(-1.0)
