"""The contract that all estimators share."""

import inspect
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn import get_config
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from mvgraph._arrays import to_numpy
from mvgraph._checks import check_choice, check_count
from mvgraph._devices import pick_device
from mvgraph._random import Seed, torch_generator
from mvgraph._state import from_state, to_state
from mvgraph.cluster.predictor import Predictor, finite_arrays
from mvgraph.features.dense import warn_of_nan_cells
from mvgraph.graph import MultiViewGraph
from mvgraph.graph.alignment import sample_index
from mvgraph.graph.multi_view import as_graph
from mvgraph.graph.schema import Schema
from mvgraph.impute.imputer import Imputation, Imputer
from mvgraph.io.archive.models import read_model, write_model

_AUTO_CANDIDATES = range(2, 151)
_SMALLEST_MEAN_SIZE = 6


@dataclass
class Clustering:
    """What a method found in its training samples."""

    predictor: Predictor  #: for new samples
    scaled: MultiViewGraph  #: the training samples after the predictor's scaling, on the CPU
    probabilities: Tensor  #: ``[N, K]``
    embedding: Tensor  #: ``[N, d]``
    k_scores: pd.Series | None = None  #: the score of each candidate, if K was chosen
    details: dict[str, Any] = field(default_factory=dict)  #: more fitted attributes, by name

    def attributes(self) -> dict[str, Any]:
        """The fitted attributes of an estimator, by name."""
        probabilities, embedding = finite_arrays(self.probabilities, self.embedding)
        return self.details | {
            "predictor_": self.predictor,
            "labels_": probabilities.argmax(axis=1),
            "probabilities_": probabilities,
            "embedding_": embedding,
            "n_clusters_": probabilities.shape[1],
            "k_scores_": self.k_scores,
            "sample_ids_": self.scaled.sample_ids.copy(),
            "observed_": to_numpy(self.scaled.mask),
        }


class Estimator(ClusterMixin, TransformerMixin, BaseEstimator, ABC):
    """A scikit-learn clusterer of incomplete multi-view data.

    A method of your own needs a `Predictor` and ``_cluster``: see ``docs/adding-a-method.md``.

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
    predictor_ : Predictor
        All that new samples meet. An option that is set after `fit` does not change it.
    """

    predictor_class: ClassVar[type[Predictor]]  #: the class of `predictor_`

    n_clusters: int | str | Sequence[int]
    random_state: Seed
    device: str | torch.device

    predictor_: Any
    imputer_: Imputer
    labels_: np.ndarray
    probabilities_: np.ndarray
    embedding_: np.ndarray
    n_clusters_: int
    k_scores_: pd.Series | None
    sample_ids_: np.ndarray
    observed_: np.ndarray

    @abstractmethod
    def _cluster(self, graph: MultiViewGraph, generator: torch.Generator) -> Clustering:
        """Check the options; cluster `graph`, which is unscaled, unlabelled and on the CPU."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster a `MultiViewGraph`, or whatever `MultiViewGraph.from_views` takes.

        `y` is there for scikit-learn's pipelines, and is never read. Nor are the graph's labels.
        """
        for name in self._fitted():
            delattr(self, name)  # a fit that fails must not leave an earlier one's results
        graph = as_graph(X).without_attributes().cpu()
        graph.validate()
        graph.check_linked()
        self._candidates(graph.num_samples)
        generator = torch_generator(self.random_state)
        warn_of_nan_cells(graph)

        with torch.enable_grad():
            found = self._cluster(graph, generator)
        self._take(found.attributes() | {"imputer_": Imputer.fit(graph, found.scaled)})
        if (count := len(np.unique(self.labels_))) < self.n_clusters_:
            warnings.warn(
                f"Only {count} of the {self.n_clusters_} clusters have samples; the rest emptied. "
                "The data may hold fewer distinct samples or clusters.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def _take(self, fitted: dict[str, Any]) -> None:
        for name, value in fitted.items():
            setattr(self, name, value)

    def _fitted(self) -> dict[str, Any]:
        """The attributes that `fit` set."""
        options = self.get_params(deep=False)
        return {k: value for k, value in vars(self).items() if k.endswith("_") and k not in options}

    @property
    def schema_(self) -> Schema:
        """The views and columns of the fit."""
        return self.predictor_.scaling.schema

    @property
    def view_kinds_(self) -> dict[str, str | None]:
        """What the scaling took each view for; None under a method such as ``"standard"``."""
        kinds = [scaler.kind for scaler in self.predictor_.scaling.scalers]
        return dict(zip(self.schema_.views, kinds, strict=True))

    @property
    def n_features_in_(self) -> int:
        """The number of columns in all views together."""
        return sum(self.schema_.widths)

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

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return `embedding_`."""
        return self._as_output(self.fit(X).embedding_, self.sample_ids_)

    def predict(self, X: Any) -> np.ndarray:
        """Assign new samples, with any subset of the views, to the clusters of `labels_`.

        Views and columns are matched by name. A new sample receives edges from training samples
        only, so its result does not depend on the others in the call.
        """
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """``[M, K]`` probability of each cluster for new samples."""
        graph = self._match(X)
        return self.predictor_(graph)[0]

    def transform(self, X: Any) -> Any:
        """``[M, d]`` place of new samples in the space of `embedding_`."""
        graph = self._match(X)
        return self._as_output(self.predictor_(graph)[1], graph.sample_ids)

    def _as_output(self, embedding: np.ndarray, ids: np.ndarray) -> Any:
        """Index a table by sample ID. scikit-learn finds an index only on a single DataFrame."""
        own = getattr(self, "_sklearn_output_config", {})
        if own.get("transform", get_config()["transform_output"]) == "pandas":
            return pd.DataFrame(embedding, sample_index(ids).rename(None), copy=True)
        return embedding

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names for the columns of `transform`, as ``set_output`` uses them."""
        check_is_fitted(self, "labels_")
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{j}" for j in range(self.embedding_.shape[1])], dtype=object)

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
            ids, mask, probabilities = (
                graph.sample_ids,
                to_numpy(graph.mask),
                self.predictor_(graph)[0],
            )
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
            a standard deviation, or for a category the chance of another level; 0 where observed.
        """
        check_is_fitted(self, "labels_")
        if not hasattr(self, "imputer_"):
            raise ValueError("A warm start cannot impute. Call impute on the model that holds it.")
        return self.imputer_(X, views, self.predictor_.scaling)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, for `mvgraph.load_model`.

        An earlier file at `path` is replaced only once the new one is whole. The file holds the
        training samples' IDs and their reduced data, so guard it as you do that data.
        """
        check_is_fitted(self, "labels_")
        write_model(path, self._state())

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str | torch.device = "auto") -> Self:
        """Read a model of this class, as `mvgraph.load_model` reads one of mvgraph's own."""
        return read_model(path, {cls.__name__: cls._from_state}, device)

    def _state(self) -> dict[str, Any]:
        """What a saved file holds."""
        results = {name.removesuffix("_"): value for name, value in self._fitted().items()}
        options = self.get_params(deep=False)
        if isinstance(options.get("random_state"), np.random.RandomState | np.random.Generator):
            options["random_state"] = None  # it has moved on, and would not repeat the fit
        return {
            "method": type(self).__name__,
            "options": options,
            "predictor": results.pop("predictor").state(),
            "imputer": to_state(results.pop("imputer", None)),
            "results": results,
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any], device: str | torch.device) -> Self:
        known = inspect.signature(cls).parameters  # no prediction reads an option that is dropped
        model = cls(**{name: value for name, value in state["options"].items() if name in known})
        place, saved = pick_device(device), state["options"].get("device", device)
        if (pick_device(saved) if saved == "auto" else torch.device(saved)) != place:
            model.device = device
        model._take({f"{name}_": value for name, value in state["results"].items()})
        model.predictor_ = cls.predictor_class.from_state(state["predictor"], place)
        if state["imputer"] is not None:
            model.imputer_ = from_state(Imputer, state["imputer"])
        return model

    def _match(self, X: Any) -> MultiViewGraph:
        check_is_fitted(self, "labels_")
        return self.schema_.match(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.dict = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
