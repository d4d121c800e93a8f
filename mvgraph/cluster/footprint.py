"""The bytes that a fit will hold beyond its graph, to refuse one that is too large at the start.

Each figure counts the large arrays alone, so a fit that is refused could not have run.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch

from mvgraph._memory import check_memory
from mvgraph.graph import MultiViewGraph

FLOAT = 4
_EDGE = 12  # two 32-bit ends and a weight


def check_fit(graph: MultiViewGraph, size: float, device: torch.device) -> None:
    check_memory(
        f"Clustering {graph.num_samples:,} samples with {len(graph.views)} views",
        size,
        "Fit on a part of them, from graph.select, and predict the others in parts; "
        "or give fewer views.",
        device,
    )


def searches(graph: MultiViewGraph, widths: Sequence[int]) -> float:
    """The largest index: of one view, or for transfer into one, which holds all the others."""
    mask, cells = graph.mask, []
    shared = mask[mask.sum(dim=1) > 1].sum(dim=0).tolist()
    for own, both, width in zip(mask.sum(dim=0).tolist(), shared, widths, strict=True):
        cells += [own * width, (own < len(mask)) * both * (sum(widths) - width)]
    return FLOAT * max(cells)


def consensus(graph: MultiViewGraph, widths: Sequence[int], k: int, n_clusters: int) -> float:
    """The scaled and the learned views, their searches and graphs, and the beliefs."""
    size, observed = graph.num_samples, int(graph.mask.sum())
    links = 2 * observed * min(k, observed // len(widths) // n_clusters // 2)
    cells = 2 * size * sum(widths) + n_clusters * (observed + 4 * size)
    return searches(graph, widths) + _EDGE * links + FLOAT * cells


def autoencoders(widths: Sequence[int], layers: Sequence[int], batch: int) -> float:
    """The weights, with their gradients and Adam's two moments, and one batch's activations."""
    weights = sum(a * b for width in widths for a, b in pairwise([width, *layers]))
    return FLOAT * (4 * 2 * weights + batch * len(widths) * sum(layers))
