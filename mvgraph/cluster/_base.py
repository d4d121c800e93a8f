"""The contract that all estimators share."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from mvgraph._checks import check_choice, check_count
from mvgraph._inputs import to_numpy
from mvgraph.cluster._schema import Schema
from mvgraph.edges.features import warn_of_nan_cells
from mvgraph.graph import MultiViewGraph
from mvgraph.transforms import ScaleViews

_AUTO_CANDIDATES = range(2, 151)
_SMALLEST_MEAN_SIZE = 6


class Estimator(ClusterMixin, BaseEstimator, ABC):
    """A scikit-learn clusterer of incomplete multi-view data.

    Attributes
    ----------
    labels_ : ndarray
        ``[N]`` cluster of each sample.
    probabilities_ : ndarray
        ``[N, K]`` probability of each cluster; `labels_` is its largest entry.
    embedding_ : ndarray
        ``[N, d]`` representation of each sample, fused over its views.
    n_clusters_ : int
        K, as given or as chosen.
    k_scores_ : pandas.Series or None
        The score of each candidate K, if K was chosen.
    sample_ids_ : ndarray
        ``[N]`` ID of each sample, in the order of the other attributes.
    """

    n_clusters: int | str | Sequence[int]
    random_state: int | None
    n_clusters_: int

    @abstractmethod
    def _prepare(self, graph: MultiViewGraph, generator: torch.Generator) -> ScaleViews:
        """Check the options, do what needs the unscaled `graph`, and say how to scale it."""

    @abstractmethod
    def _fit(self, graph: MultiViewGraph, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Learn from the scaled `graph`; return its samples' probabilities and embedding."""

    @abstractmethod
    def _infer(self, graph: MultiViewGraph) -> tuple[Tensor, Tensor]:
        """Return the probabilities and embedding of new, scaled samples."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster a `MultiViewGraph`, or whatever `MultiViewGraph.from_views` takes.

        `y` is there for scikit-learn's pipelines, and is never read. Nor are the graph's labels.
        """
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)  # a fit that fails must not leave an earlier one's results
        graph = X if isinstance(X, MultiViewGraph) else MultiViewGraph.from_views(X)
        graph = graph.without_labels().cpu()
        graph.validate()
        graph.check_linked()
        self._candidates(graph.num_samples)
        generator = torch.Generator()
        if self.random_state is None:
            generator.seed()
        else:
            check_count("random_state", self.random_state, low=0)
            generator.manual_seed(int(self.random_state))

        warn_of_nan_cells(graph)
        self._fit_checked(graph, generator)
        if (found := len(np.unique(self.labels_))) < self.n_clusters_:
            warnings.warn(
                f"Only {found} of the {self.n_clusters_} clusters have samples; the rest emptied. "
                "The data may hold fewer clusters.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def _fit_checked(self, graph: MultiViewGraph, generator: torch.Generator) -> Self:
        self.schema_ = Schema.of(graph)
        self.scaler_ = self._prepare(graph, generator).fit(graph)
        with torch.enable_grad():
            results = self._fit(self.scaler_.apply(graph), generator)
        self.probabilities_, self.embedding_ = _finite(*results)
        self.sample_ids_ = graph.sample_ids
        self.labels_ = self.probabilities_.argmax(axis=1)
        return self

    def _candidates(self, num_samples: int) -> list[int]:
        """The values of K that `n_clusters` allows, in rising order."""
        if isinstance(self.n_clusters, str):
            check_choice("n_clusters, unless a number,", self.n_clusters, ["auto"])
            largest = min(max(2, num_samples // _SMALLEST_MEAN_SIZE), num_samples)
            return [k for k in _AUTO_CANDIDATES if k <= largest] or [1]
        many = isinstance(self.n_clusters, Iterable)
        counts: list[Any] = [*self.n_clusters] if many else [self.n_clusters]  # type: ignore[misc]
        for count in counts or [self.n_clusters]:
            check_count("n_clusters", count)
            if count > num_samples:
                raise ValueError(f"n_clusters is {count:,}, but there are {num_samples:,} samples.")
        return sorted({int(count) for count in counts})

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and return `embedding_`."""
        return self.fit(X).embedding_

    def predict(self, X: Any) -> np.ndarray:
        """Assign new samples, with any subset of the views, to the clusters of `labels_`.

        Views and columns are matched by name. A new sample receives edges from training samples
        only, so its result does not depend on the others in the call.
        """
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """``[M, K]`` probability of each cluster for new samples."""
        return self._apply(X)[0]

    def transform(self, X: Any) -> np.ndarray:
        """``[M, d]`` place of new samples in the space of `embedding_`."""
        return self._apply(X)[1]

    def _apply(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self, "labels_")
        with torch.no_grad():
            return _finite(*self._infer(self.scaler_(self.schema_.match(X))))


def _finite(probabilities: Tensor, embedding: Tensor) -> tuple[np.ndarray, np.ndarray]:
    if not (probabilities.isfinite().all() and embedding.isfinite().all()):
        raise FloatingPointError(
            "The model's output is not finite: training diverged, or the values are far larger "
            "than those it was scaled for."
        )
    return to_numpy(probabilities), to_numpy(embedding)
