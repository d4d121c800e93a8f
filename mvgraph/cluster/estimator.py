"""The contract that all estimators share."""

import copy
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from mvgraph._arrays import to_numpy
from mvgraph._checks import check_choice, check_count
from mvgraph.cluster.training.steps import pick_device
from mvgraph.features.dense import warn_of_nan_cells
from mvgraph.graph import MultiViewGraph
from mvgraph.graph.schema import Schema
from mvgraph.impute.imputer import Imputation, Imputer, sample_index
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
    observed_ : ndarray
        ``[N, V]`` bool, true where a sample had a view.
    """

    n_clusters: int | str | Sequence[int]
    random_state: int | None
    device: str | torch.device
    n_clusters_: int

    @abstractmethod
    def _prepare(self, graph: MultiViewGraph, generator: torch.Generator) -> ScaleViews:
        """Check the options, do what needs the unscaled `graph`, and fit its scaling."""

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
        for name in self._fitted():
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
        scaled = self._scale(graph, generator)
        self.imputer_ = Imputer.fit(graph, scaled)
        del graph  # if it was built here, its memory is free for the fit
        self._fit_scaled(scaled, generator)
        if (found := len(np.unique(self.labels_))) < self.n_clusters_:
            warnings.warn(
                f"Only {found} of the {self.n_clusters_} clusters have samples; the rest emptied. "
                "The data may hold fewer clusters.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def _fitted(self) -> dict[str, Any]:
        """The attributes that `fit` set."""
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def _fit_checked(self, graph: MultiViewGraph, generator: torch.Generator) -> Self:
        """Fit as a part of another estimator, which checks the graph and does the imputing."""
        return self._fit_scaled(self._scale(graph, generator), generator)

    def _scale(self, graph: MultiViewGraph, generator: torch.Generator) -> MultiViewGraph:
        self.schema_ = Schema.of(graph)
        self.scaler_ = self._prepare(graph, generator)
        return self.scaler_.apply(graph)

    def _fit_scaled(self, graph: MultiViewGraph, generator: torch.Generator) -> Self:
        self.sample_ids_, self.observed_ = graph.sample_ids.copy(), to_numpy(graph.mask)
        with torch.enable_grad():
            self.probabilities_, self.embedding_ = _finite(
                *self._fit(self._placed(graph), generator)
            )
        self.labels_ = self.probabilities_.argmax(axis=1)
        return self

    def _placed(self, graph: MultiViewGraph) -> MultiViewGraph:
        return copy.copy(graph).to(pick_device(self.device))

    def _candidates(self, num_samples: int) -> list[int]:
        """The values of K that `n_clusters` allows, in rising order."""
        if isinstance(self.n_clusters, str):
            check_choice("n_clusters, unless a number,", self.n_clusters, ["auto"])
            largest = min(max(2, num_samples // _SMALLEST_MEAN_SIZE), num_samples)
            return [k for k in _AUTO_CANDIDATES if k <= largest] or [1]
        counts = np.atleast_1d(to_numpy(self.n_clusters)).tolist()
        for count in counts or [self.n_clusters]:
            check_count("n_clusters", count)
            if count > num_samples:
                raise ValueError(f"n_clusters is {count:,}, but there are {num_samples:,} samples.")
        return sorted({int(count) for count in counts})

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and return `labels_`."""
        return self.fit(X).labels_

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
        return self._apply(self._match(X))[0]

    def transform(self, X: Any) -> np.ndarray:
        """``[M, d]`` place of new samples in the space of `embedding_`."""
        return self._apply(self._match(X))[1]

    def to_frame(self, X: Any = None) -> pd.DataFrame:
        """The result by sample ID, for the training samples or else for the new samples `X`.

        Returns
        -------
        pandas.DataFrame
            ``cluster``; ``confidence``, that cluster's probability; and ``views``, the names of
            the sample's observed views, joined by ``+``.
        """
        if X is None:
            check_is_fitted(self, "labels_")
            ids, mask, probabilities = self.sample_ids_, self.observed_, self.probabilities_
        else:
            graph = self._match(X)
            ids, mask, probabilities = graph.sample_ids, to_numpy(graph.mask), self._apply(graph)[0]
        columns = {
            "cluster": probabilities.argmax(axis=1),
            "confidence": probabilities.max(axis=1),
            "views": ["+".join(compress(self.schema_.views, seen)) for seen in mask.tolist()],
        }
        return pd.DataFrame(columns, sample_index(ids))

    def impute(self, X: Any, *, views: str | Sequence[str] | None = None) -> Imputation:
        """Fill the missing views and NaN cells of training samples or new ones, without refitting.

        A sample's result does not depend on the others in the call. See ``docs/fitted-models.md``
        for the method and its measured error.

        Parameters
        ----------
        X
            Samples with any subset of the views, as for `predict`.
        views
            The views to return; by default all. The others still inform them.

        Returns
        -------
        Imputation
            ``values`` and ``uncertainty``, each a dict of dense DataFrames by view name, with the
            units and columns from `fit`. Observed values are as `X` holds them. The uncertainty is
            a standard deviation, and 0 for an observed cell.
        """
        check_is_fitted(self, "labels_")
        if not hasattr(self, "imputer_"):
            raise ValueError("A warm start cannot impute. Call impute on the model that holds it.")
        return self.imputer_(X, views, self.schema_, self.scaler_)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, for `mvgraph.load_model`.

        An earlier file at `path` is replaced only once the new one is whole. The file holds the
        training samples' IDs and their reduced data, so guard it as you do that data.
        """
        from mvgraph.cluster.loading import save_model  # it imports this class's subclasses

        check_is_fitted(self, "labels_")
        save_model(self, path)

    def _match(self, X: Any) -> MultiViewGraph:
        check_is_fitted(self, "labels_")
        return self.schema_.match(X)

    def _apply(self, graph: MultiViewGraph) -> tuple[np.ndarray, np.ndarray]:
        with torch.no_grad():
            return _finite(*self._infer(self._placed(self.scaler_(graph))))


def _finite(probabilities: Tensor, embedding: Tensor) -> tuple[np.ndarray, np.ndarray]:
    if not (probabilities.isfinite().all() and embedding.isfinite().all()):
        raise FloatingPointError(
            "The model's output is not finite: training diverged, or the values are far larger "
            "than those it was scaled for."
        )
    return to_numpy(probabilities), to_numpy(embedding)
