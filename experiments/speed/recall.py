"""The group ``recall``: what the approximate searches and the sampled scores give up, and save."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from sklearn.neighbors import NearestNeighbors
from torch import Tensor

import mvgraph as mvg
from experiments.speed.inputs import FashionComponents, Input, Planted
from experiments.speed.task import Task, Trial, Workspace

K = 10
TARGET = 0.95  # for a recall, and for the share of a selection that is the exact one
_QUERIES = 1_000  # rows on which a search is checked
_SCORED = 4_000  # samples on which a selection is checked


def _sample(rows: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])


def knn_scorer(x: np.ndarray, metric: str) -> Callable[[np.ndarray], float]:
    """A function from a table of neighbours to its recall at `K`, on a sample of its rows.

    The truth comes from scikit-learn's exact search. A neighbour as near as the true K-th counts,
    since ties have no order; a row's own number does not.
    """
    rows = _sample(np.arange(len(x)), _QUERIES)
    if metric == "cosine":  # the same order as the Euclidean distance of unit rows
        x = x / np.linalg.norm(x, axis=1, keepdims=True)
    truth = NearestNeighbors(algorithm="brute").fit(x).kneighbors(x[rows], K + 1)[1]
    radii = np.linalg.norm(x[truth] - x[rows, None], axis=2).max(axis=1) * (1 + 1e-6)

    def recall(table: np.ndarray) -> float:
        hits = 0
        for row, radius in zip(rows, radii, strict=True):
            found = np.setdiff1d(table[row], [row, -1])
            hits += min(K, int((np.linalg.norm(x[found] - x[row], axis=1) <= radius).sum()))
        return hits / (K * len(rows))

    return recall


def knn(metric: str, workspace: Workspace, *, exact: bool | None) -> Trial:
    """`knn_edges` on all rows of the first view."""
    x = workspace.data().views["view_0"]
    return Trial(
        partial(mvg.edges.knn_edges, x, K, metric, exact=exact),
        lambda edges: {"recall": knn_scorer(x, metric)(edges[0].reshape(len(x), K).numpy())},
    )


def _transfer(workspace: Workspace, *, exact: bool) -> Trial:
    data = workspace.data()
    xs, mask = [torch.from_numpy(x) for x in data.views.values()], torch.from_numpy(data.mask)

    def score(found: list[Tensor]) -> dict[str, float]:
        rows = torch.from_numpy(_sample(np.flatnonzero(~data.mask.all(axis=1)), _QUERIES))
        queries = [x[rows] for x in xs], mask[rows]
        truth = mvg.edges.transfer_edges(xs, mask, K, queries=queries, exact=True)
        hits = [
            torch.isin(true[0] * len(mask) + rows[true[1]], edges[0] * len(mask) + edges[1])
            for true, edges in zip(truth, found, strict=True)
        ]
        return {"recall": float(torch.cat(hits).float().mean())}

    return Trial(partial(mvg.edges.transfer_edges, xs, mask, K, exact=exact), score)


def informativeness(workspace: Workspace, *, exact: bool) -> Trial:
    """`informativeness` of the z-scores, given the views' correlation."""
    graph = mvg.transforms.ScaleViews()(workspace.data().graph())
    call = partial(mvg.edges.informativeness, graph, mvg.edges.view_correlation(graph))

    def score(scores: Tensor) -> dict[str, float]:
        rows = _sample(np.flatnonzero(~graph.mask.all(dim=1).numpy()), _SCORED)
        truth, shares = call(queries=graph.select(rows), exact=True), {}
        for percent in 30, 50:
            true, found = (
                s > mvg.edges.selection_threshold(s, percent / 100) for s in (truth, scores[rows])
            )
            shares[f"same_{percent}"] = float(found[true].float().mean())
        return shares

    return Trial(partial(call, exact=exact), (lambda scores: {}) if exact else score)


def _approximate_and_exact(feature: str, setup: Callable[..., Trial], source: Input) -> list[Task]:
    scores = ["same_30", "same_50"] if setup is informativeness else ["recall"]
    approximate = Task(
        f"{feature}, approximate",
        source,
        partial(setup, exact=False),
        at_least=dict.fromkeys(scores, TARGET),
        limit=300,
    )
    exact = Task(f"{feature}, exact", source, partial(setup, exact=True), versus=approximate)
    return [approximate, exact]


def tasks() -> list[Task]:
    """The exact call is timed at the smallest size only; above it, it serves sampled queries."""
    cosine_knn, found = partial(knn, "cosine"), []
    for size in 20_000, 100_000:
        pairs = []
        for source in FashionComponents(size), Planted(size, (64,)):
            pairs.append(_approximate_and_exact("knn_edges", cosine_knn, source))
        for source in FashionComponents(size, bands=3), Planted(size):
            pairs.append(_approximate_and_exact("transfer_edges", _transfer, source))
            pairs.append(_approximate_and_exact("informativeness", informativeness, source))
        for approximate, exact in pairs:
            found += [approximate, exact] if size == 20_000 else [approximate]
    largest, _ = _approximate_and_exact("knn_edges", cosine_knn, Planted(1_000_000, (64,)))
    return [*found, largest]
