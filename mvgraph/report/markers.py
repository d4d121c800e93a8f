"""The features that set each cluster apart from the other samples."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from mvgraph._arrays import to_dense, to_numpy
from mvgraph._checks import check_count
from mvgraph._memory import row_slices
from mvgraph.features.columns import zero_filled
from mvgraph.features.dense import observed_rows
from mvgraph.graph import MultiViewGraph

_FEWEST_VALUES = 3
_VARIANCE_FLOOR = 0.01  # of the feature's variance, so that a perfect marker's effect is finite
_COLUMNS = ["cluster", "view", "feature", "effect", "mean", "mean_elsewhere"]


def marker_features(graph: MultiViewGraph, labels: Any, *, top: int = 5) -> pd.DataFrame:
    """Find the `top` features of each view in which each cluster differs most from the rest.

    The effect is the difference between the mean inside the cluster and outside it, divided by the
    root of the mean of the two variances. Only observed values count, at least three on each side,
    and a sparse view stays sparse. The clusters came from these same features, so an effect
    describes a cluster and is no test of it.

    Returns
    -------
    pandas.DataFrame
        ``cluster``, ``view``, ``feature`` (its name, or else its column), ``effect``, ``mean`` and
        ``mean_elsewhere``; within a cluster and view, by falling size of the effect.

    Examples
    --------
    >>> x = [[0, 7], [1, 8], [2, 9], [4, 7], [5, 8], [6, 9]]
    >>> graph = MultiViewGraph.from_views({"a": x}, columns={"a": ["gene", "noise"]})
    >>> marker_features(graph, [0, 0, 0, 1, 1, 1]).round(1)
       cluster view feature  effect  mean  mean_elsewhere
    0        0    a    gene    -4.9   1.0             5.0
    1        1    a    gene     4.9   5.0             1.0
    """
    check_count("top", top)
    clusters, codes = np.unique(to_numpy(labels), return_inverse=True)
    if codes.shape != (graph.num_samples,):
        raise ValueError(f"labels has shape {codes.shape}, but N is {graph.num_samples:,}.")
    members = sp.eye_array(len(clusters), format="csc")[:, codes]
    rows = []
    for view, store in zip(graph.views, graph.node_stores, strict=True):
        observed = members[:, np.flatnonzero(to_numpy(store.observed))]
        effect, inside, outside = _effects(_sums(observed_rows(store), observed))
        names = graph.column_names(view)
        for c, cluster in enumerate(clusters):
            for j in np.argsort(-np.abs(effect[c]), kind="stable")[:top]:
                if effect[c, j]:
                    feature = int(j) if names is None else names[j]
                    rows.append((cluster, view, feature, effect[c, j], inside[c, j], outside[c, j]))
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return table.sort_values("cluster", kind="stable", ignore_index=True)


def _sums(x: Any, members: Any) -> np.ndarray:
    """``[3, K, d]`` count, sum and sum of squares of the known cells, a run of rows at a time."""
    sums = np.zeros((3, members.shape[0], x.shape[1]))
    for rows in row_slices(x.shape[0], x.size / max(x.shape[0], 1)):
        part, inside = x[rows], members[:, rows]
        known = zero_filled(part).astype(np.float64)
        for total, values in zip(sums, (part != part, known, known * known), strict=True):
            total += to_dense(inside @ values)
    sums[0] = members.sum(axis=1)[:, None] - sums[0]
    return sums


def _effects(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """``[K, d]`` effects, 0 where there is none to tell, and the means inside and outside."""
    counts = sums[0]
    total = sums.sum(axis=1, keepdims=True)
    inside, inner = _moments(sums)
    outside, outer = _moments(total - sums)
    mean, variance = _moments(total)

    spread = np.sqrt(np.maximum((inner + outer) / 2, _VARIANCE_FLOOR * variance))
    varies = variance > 1e-13 * mean**2  # below this it is rounding
    valid = varies & (np.minimum(counts, total[0] - counts) >= _FEWEST_VALUES)
    effect = np.divide(inside - outside, spread, out=np.zeros_like(spread), where=valid)
    return effect, inside, outside


def _moments(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mean and variance from the stacked count, sum and sum of squares."""
    mean, square = sums[1:] / np.maximum(sums[0], 1)
    return mean, np.maximum(square - mean**2, 0)
