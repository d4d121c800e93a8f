"""Turn a method, given as text, as a factory or as an object, into an estimator for one run."""

import ast
import copy
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import scipy.stats
from sklearn.cluster import KMeans

import mvgraph as mvg

_SHORT_NAMES = {
    "kmeans": f"{__name__}.MeanFillKMeans",
    "SNF": "experiments.peers.SNF",
    "MOFA": "experiments.peers.MOFA",
    "Leiden": "experiments.peers.Leiden",
    "Harmony": "experiments.peers.Harmony",
    "GIMVC": "experiments.hosts.GIMVC",
    "DCP": "experiments.hosts.DCP",
}


def _z_scores(graph: mvg.MultiViewGraph) -> list[np.ndarray]:
    """Each view at its full width, with NaN rows where it is missing."""
    widths = {view: graph[view].x.shape[1] for view in graph.views}
    return list(mvg.transforms.ScaleViews(max_width=widths)(graph).to_views().values())


@dataclass
class MeanFillKMeans:
    """k-means on the concatenated z-scores, with the column means for a missing view."""

    n_clusters: int
    random_state: int

    def fit_predict(self, graph: mvg.MultiViewGraph) -> np.ndarray:
        model = KMeans(self.n_clusters, n_init=10, random_state=self.random_state)
        return model.fit_predict(np.nan_to_num(np.hstack(_z_scores(graph))))


@dataclass
class OnTables:
    """An estimator that takes a list of DataFrames with NaN rows, as iMML's do, on z-scores."""

    estimator: Any

    def fit_predict(self, graph: mvg.MultiViewGraph) -> np.ndarray:
        return self.estimator.fit_predict([pd.DataFrame(x, dtype=float) for x in _z_scores(graph)])


def build(method: Any, n_clusters: int, seed: int) -> Any:
    """Make a fresh estimator.

    Parameters
    ----------
    method
        Text, such as ``SI3``, ``LRGR.paper(local_weight=0)``, ``imml.NEMO`` or
        ``my_module.MyMethod``; a class or function that takes `n_clusters` and `random_state`; or
        an object with `fit_predict`, which is copied with its own settings.
    """
    if isinstance(method, str):
        return _from_text(method, {"n_clusters": n_clusters, "random_state": seed})
    if hasattr(method, "fit_predict") and not isinstance(method, type):
        return copy.deepcopy(method)
    estimator = method(n_clusters=n_clusters, random_state=seed) if callable(method) else method
    if not hasattr(estimator, "fit_predict"):
        raise TypeError(f"An estimator needs fit_predict, and {estimator!r} has none.")
    return estimator


def _from_text(text: str, options: dict[str, Any]) -> Any:
    rule = f"A method is a name with optional literal keywords in parentheses, got {text!r}."
    try:
        call = ast.parse(text if "(" in text else f"{text}()", mode="eval").body
        if not isinstance(call, ast.Call) or call.args:
            raise ValueError(rule)
        options |= {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
    except (SyntaxError, ValueError) as error:
        raise ValueError(rule) from error
    name = ast.unparse(call.func)
    estimator = _factory(name)(**options)
    return OnTables(estimator) if name.startswith("imml.") else estimator


def _from_imml(name: str) -> Callable[..., Any]:
    """iMML 0.6 imports an `entropy` that scikit-learn 1.10 no longer has, so lend it one."""

    def entropy(labels: Any) -> float:
        return scipy.stats.entropy(np.unique_counts(labels).counts)

    with patch("sklearn.metrics.cluster.entropy", entropy, create=True):
        return resolve_name(f"imml.cluster:{name.removeprefix('imml.')}")


def _factory(name: str) -> Callable[..., Any]:
    path = _SHORT_NAMES.get(name, name)
    if name.partition(".")[0] in mvg.__all__:
        path = f"mvgraph:{name}"
    try:
        return _from_imml(name) if name.startswith("imml.") else resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(
            f"There is no method {name!r} ({error}). Give one of mvgraph's, "
            f"{', '.join(_SHORT_NAMES)}, imml.NAME or MODULE.NAME."
        ) from error
