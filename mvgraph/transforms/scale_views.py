"""Scale each view by the statistics of its observed rows."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, TransformerTags
from sklearn.utils.validation import check_is_fitted
from torch_geometric.data import Batch
from torch_geometric.transforms import BaseTransform

from mvgraph.features.dense import warn_of_nan_cells
from mvgraph.features.scaling import Scaling
from mvgraph.graph import MultiViewGraph
from mvgraph.graph.multi_view import as_graph
from mvgraph.transforms.batches import each_graph


class ScaleViews(BaseTransform, BaseEstimator):
    """Scale each view's columns, fill NaN cells, and reduce wide views.

    The statistics come from observed rows alone. Imputed rows are scaled by them too, and other
    missing rows stay zero. Each call learns from the graph that it is given, unless `fit` has
    fixed the statistics. It is also a step for scikit-learn's ``Pipeline``, and hands on a graph.

    Parameters
    ----------
    method
        ``"standard"`` for z-scores, ``"minmax"`` for the range 0 to 1, ``"none"``, or ``"auto"``,
        which takes a view for ``"counts"``, ``"flags"`` or ``"measurements"``; or one of those
        kinds (see ``docs/scaling.md``). In a dict by view, one that is left out gets ``"auto"``.
        All but ``"none"`` set a constant column to zero.
    max_width
        Project wider views on this many leading axes. By default dense views keep their width,
        and sparse ones get 128. It can be a dict by view too.

    Attributes
    ----------
    scaling_ : Scaling
        The statistics, after `fit`.

    Examples
    --------
    >>> graph = MultiViewGraph.from_views({"a": [[1.0], [3.0]]})
    >>> ScaleViews("standard")(graph)["a"].x.tolist()
    [[-1.0], [1.0]]
    """

    def __init__(
        self,
        method: str | Mapping[str, str] = "standard",
        *,
        max_width: int | Mapping[str, int | None] | None = None,
    ) -> None:
        self.method = method
        self.max_width = max_width

    def fit(self, graph: Any, y: Any = None) -> Self:
        """Fix the statistics, from a graph or whatever `MultiViewGraph.from_views` takes."""
        self.scaling_ = Scaling.fit(as_graph(graph), self.method, self.max_width)
        return self

    def transform(self, graph: Any) -> MultiViewGraph:
        """Scale by the statistics of `fit`. Views and columns are matched by name."""
        check_is_fitted(self)
        return self(self.scaling_.schema.build(graph))

    def fit_transform(self, graph: Any, y: Any = None) -> MultiViewGraph:
        """Fix the statistics, and scale by them."""
        graph = as_graph(graph)
        return self.fit(graph).transform(graph)

    def forward(self, graph: MultiViewGraph) -> MultiViewGraph:
        warn_of_nan_cells(graph)
        return self.apply(graph)

    def apply(self, graph: MultiViewGraph) -> MultiViewGraph:
        """Scale as a call does, but give no warning of NaN cells."""
        if not hasattr(self, "scaling_"):
            return Scaling.fit(graph, self.method, self.max_width)(graph)
        if isinstance(graph, Batch):
            return each_graph(self.apply, graph)
        return self.scaling_(self.scaling_.schema.match(graph))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """``view0``, ``view1``, ... for the scaled columns of each view."""
        check_is_fitted(self)
        views = zip(self.scaling_.schema.views, self.scaling_.scalers, strict=True)
        return np.array([f"{v}{j}" for v, scaler in views for j in range(scaler.width)], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing, so that a pipeline can set its last step's output: a graph is no table."""
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.dict = True
        return tags

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"ScaleViews({self.method!r}, max_width={self.max_width})"
