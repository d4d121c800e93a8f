"""Predict the codes of missing views, by blending transferred neighbours with ridge regressions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import nnls

from mvgraph import edges
from mvgraph.edges.effort import Effort
from mvgraph.edges.transfer import LIFT, NEUTRAL, Transfer
from mvgraph.impute.ridge import Ridge


@dataclass
class BlendRules:
    """The constants of `CodeBlender`."""

    neighbors: int
    most_probes: int  #: training rows on which the predictors are tried, for each pattern and view
    few_probes: int  #: with fewer, rows that have only part of the pattern are tried too
    few_pairs: int  #: two views that share fewer rows get no regression
    penalties: np.ndarray  #: for `Ridge`
    neutral: float  #: for `Transfer`
    effort: Effort
    lift: float | None = None  #: for `Transfer`

    @classmethod
    def default(cls) -> "BlendRules":
        return cls(
            neighbors=10,
            most_probes=256,
            few_probes=30,
            few_pairs=5,
            penalties=np.logspace(-4, 3, 15),
            neutral=NEUTRAL,
            effort=Effort.thorough(),
            lift=LIFT,
        )


class CodeBlender:
    """Training codes ``[N, w_v]`` and their ``[N, V]`` mask, made ready to predict from.

    For each pattern of observed views, the predictors of another view are the mean of a sample's
    transferred neighbours, and one regression from each view of the pattern. They are blended by
    non-negative least squares on probes: training rows that are cut down to the pattern, and are
    left out of their own neighbours and regressions.
    """

    def __init__(self, codes: list[np.ndarray], mask: np.ndarray, rules: BlendRules) -> None:
        self.codes, self.mask, self.rules = codes, mask, rules
        self.centres = [x[seen].mean(axis=0) for x, seen in zip(codes, mask.T, strict=True)]
        self.sources = [torch.from_numpy(x) for x in codes]
        self.transfer = Transfer(
            self.sources,
            torch.from_numpy(mask),
            rules.neighbors,
            rules.neutral,
            rules.effort,
            lift=rules.lift,
        )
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
        found = self.transfer(queries, torch.from_numpy(known), self.rules.neighbors)
        own = torch.from_numpy(np.concatenate([pool, np.full(len(codes[0]), -1)]))
        for v, rows in zip(targets, probes, strict=True):
            others = found[v][:, found[v][0] != own[found[v][1]]]
            means = edges.neighbor_mean(self.sources[v], others, len(own)).numpy()
            of_probes = means[pool.searchsorted(rows)]
            yield self._blend(codes, means[len(pool) :], rows, of_probes, pattern, v)

    def _probes(self, pattern: np.ndarray, v: int) -> np.ndarray:
        """Training rows that have view v, and as much of `pattern` as enough of them do."""
        shared = (self.mask[:, pattern].sum(axis=1) * self.mask[:, v])[self.order]
        needed = max(np.sort(shared)[-self.rules.few_probes :][0], 1)
        best = np.argsort(-shared, kind="stable")[: self.rules.most_probes]
        return self.order[best[shared[best] >= needed]]

    def _ridge(self, u: int, v: int) -> Ridge | None:
        """The regression of view v on view u, if enough rows have both."""
        if (u, v) not in self.ridges:
            both = self.mask[:, u] & self.mask[:, v]
            if both.sum() >= self.rules.few_pairs:
                self.ridges[u, v] = Ridge(
                    self.codes[u][both], self.codes[v][both], self.rules.penalties
                )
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
        if len(probes) < self.rules.few_pairs:  # nothing to learn weights or errors from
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
