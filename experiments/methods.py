"""The methods that the runner knows by name: ours, iMML's, and k-means on mean-filled views."""

import ast
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

import mvgraph as mvg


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


def build(method: str, n_clusters: int, seed: int) -> Any:
    """Make an estimator from text: ``SI3``, ``LRGR.paper(local_weight=0)`` or ``imml.NEMO``."""
    call = ast.parse(method if "(" in method else f"{method}()", mode="eval").body
    if not isinstance(call, ast.Call) or call.args:
        raise ValueError(f"A method is a name with optional keywords in brackets, got {method!r}.")
    name = ast.unparse(call.func)
    options = {"n_clusters": n_clusters, "random_state": seed}
    options |= {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    if name == "kmeans":
        return MeanFillKMeans(**options)
    if name.startswith("imml."):
        import imml.cluster  # slow to import, and optional

        return OnTables(getattr(imml.cluster, name.removeprefix("imml."))(**options))
    return attrgetter(name)(mvg)(**options)
