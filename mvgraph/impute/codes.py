"""Predict the codes of missing views, by blending transferred neighbours with ridge regressions."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.optimize import nnls

from mvgraph import edges
from mvgraph.edges.transfer import Transfer
from mvgraph.impute.ridge import Ridge

_NEIGHBORS = 10
_MOST_PROBES = 256  # training rows on which the predictors are tried, for each pattern and view
_FEW_PROBES = 30  # with fewer, rows that have only part of the pattern are tried too
_FEW_PAIRS = 5  # two views that share fewer rows get no regression


class Forecaster:
    """Training codes ``[N, w_v]`` and their ``[N, V]`` mask, made ready to predict from.

    For each pattern of observed views, the predictors of another view are the mean of a sample's
    transferred neighbours, and one regression from each view of the pattern. They are blended by
    non-negative least squares on probes: training rows that are cut down to the pattern, and are
    left out of their own neighbours and regressions.
    """

    def __init__(self, codes: list[np.ndarray], mask: np.ndarray) -> None:
        self.codes, self.mask = codes, mask
        self.centres = [x[seen].mean(axis=0) for x, seen in zip(codes, mask.T, strict=True)]
        self.sources = [torch.from_numpy(x) for x in codes]
        self.transfer = Transfer(self.sources, torch.from_numpy(mask), _NEIGHBORS)
        self.ridges: dict[tuple[int, int], Ridge] = {}
        # Files are often sorted by class, so the first rows would be no fair probes.
        self.order = np.random.default_rng(0).permutation(len(mask))

    def __call__(
        self, codes: list[np.ndarray], pattern: np.ndarray, targets: list[int]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each target view, yield the samples' predicted codes and the probes' errors.

        All samples in `codes` have the views in the ``[V]`` `pattern`, and none of the `targets`.
        """
        probes = [self._probes(pattern, v) for v in targets]
        pool = np.unique(np.concatenate(probes))
        known = np.vstack([self.mask[pool] & pattern, np.tile(pattern, (len(codes[0]), 1))])
        xs = [np.vstack([old[pool], new]) for old, new in zip(self.codes, codes, strict=True)]
        queries = [torch.from_numpy(x) for x in xs]
        found = self.transfer(queries, torch.from_numpy(known), _NEIGHBORS)
        own = torch.from_numpy(np.concatenate([pool, np.full(len(codes[0]), -1)]))
        for v, rows in zip(targets, probes, strict=True):
            others = found[v][:, found[v][0] != own[found[v][1]]]
            means = edges.neighbor_mean(self.sources[v], others, len(own)).numpy()
            of_probes = means[pool.searchsorted(rows)]
            yield self._blend(codes, means[len(pool) :], rows, of_probes, pattern, v)

    def _probes(self, pattern: np.ndarray, v: int) -> np.ndarray:
        """Training rows that have view v, and as much of `pattern` as enough of them do."""
        shared = (self.mask[:, pattern].sum(axis=1) * self.mask[:, v])[self.order]
        needed = max(np.sort(shared)[-_FEW_PROBES:][0], 1)
        best = np.argsort(-shared, kind="stable")[:_MOST_PROBES]
        return self.order[best[shared[best] >= needed]]

    def _ridge(self, u: int, v: int) -> Ridge | None:
        """The regression of view v on view u, if enough rows have both."""
        if (u, v) not in self.ridges:
            both = self.mask[:, u] & self.mask[:, v]
            if both.sum() >= _FEW_PAIRS:
                self.ridges[u, v] = Ridge(self.codes[u][both], self.codes[v][both])
        return self.ridges.get((u, v))

    def _blend(
        self,
        codes: list[np.ndarray],
        neighbors: np.ndarray,
        probes: np.ndarray,
        probe_neighbors: np.ndarray,
        pattern: np.ndarray,
        v: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        truth, centre = self.codes[v][probes], self.centres[v]
        if len(probes) < _FEW_PAIRS:  # nothing to learn weights or errors from
            return neighbors, truth[:0]
        made, tried = [neighbors - centre], [probe_neighbors - centre]
        for u in np.flatnonzero(pattern).tolist():
            if ridge := self._ridge(u, v):
                made.append(ridge(codes[u]) - centre)
                left_out = ridge.left_out(self.codes[u][probes], truth) - centre
                tried.append(np.where(self.mask[probes, u, None], left_out, 0))
        design, goal = np.stack(tried, axis=2), truth - centre
        weights = nnls(design.reshape(goal.size, -1), goal.ravel())[0]
        return centre + np.stack(made, axis=2) @ weights, goal - design @ weights
