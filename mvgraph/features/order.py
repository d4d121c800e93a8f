"""An order of samples and views that follows from their values, and not from how they came."""

import numpy as np
import torch
from torch import Tensor

from mvgraph._arrays import to_numpy
from mvgraph._linalg import product
from mvgraph.features.columns import column_means, fill_cells, in_parts, summarize
from mvgraph.features.dense import observed_rows
from mvgraph.graph import MultiViewGraph


def canonical_order(graph: MultiViewGraph) -> tuple[Tensor, list[int]]:
    """The samples and the views, each in an order that no shuffle and no change of units alters.

    A seeded fit repeats only on the same order. Samples go by one fixed projection of their
    z-scores, so identical ones are next to each other.
    """
    mask = to_numpy(graph.mask)
    places = [_projection(observed_rows(store)) for store in graph.node_stores]
    traits = [
        (store.x.shape[1], len(place), float(np.mean(place**3)))
        for store, place in zip(graph.node_stores, places, strict=True)
    ]
    views = sorted(range(len(traits)), key=traits.__getitem__)
    keys, rng = np.zeros(len(mask)), np.random.default_rng(0)
    for v in views:
        keys[mask[:, v]] += rng.normal() * places[v] + rng.normal()
    return torch.from_numpy(keys.argsort(kind="stable")), views


def _projection(x: np.ndarray) -> np.ndarray:
    fill = column_means(x)
    mean, variance, low, high = summarize(fill_cells(part, fill) for part in in_parts(x))
    direction = np.random.default_rng(0).normal(size=(x.shape[1],)) / np.where(
        high > low, np.sqrt(variance), np.inf
    )
    parts = [product(fill_cells(part, fill), direction) for part in in_parts(x)]
    return np.concatenate(parts) - (mean * direction).sum()
