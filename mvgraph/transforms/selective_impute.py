"""SI³'s plug-in (IBSI): impute only the missing positions that the data supports best."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch
from torch_geometric.transforms import BaseTransform

from mvgraph import edges
from mvgraph._arrays import coalesced, keep_rows, to_numpy, to_tensor
from mvgraph._checks import check_choice, check_count, check_number
from mvgraph._random import Seed, numpy_generator
from mvgraph.features.columns import column_means, fill_cells
from mvgraph.features.dense import observed_rows
from mvgraph.features.reduction import REDUCED_WIDTH
from mvgraph.graph import MultiViewGraph
from mvgraph.transforms.batches import each_graph
from mvgraph.transforms.scale_views import ScaleViews


class SelectiveImpute(BaseTransform):
    """Fill the best-supported missing positions with the mean of their transferred neighbours.

    Scores and neighbours come from scaled views, and the mean is taken of the features as they
    are. The filled rows are flagged in ``graph.imputed`` and stay out of ``graph.mask``. Only
    observed rows are read, so a second call replaces the first one's work. In a `Batch`, each
    graph is filled on its own.

    Parameters
    ----------
    ratio
        The share of missing positions to fill. Equal scores are selected together or not at all.
    k
        Neighbours for each position; see :func:`mvgraph.edges.transfer_edges`.
    scores
        What ranks the positions, highest first: ``"informativeness"`` (see
        :func:`mvgraph.edges.informativeness`), ``"random"`` as a control, or an ``[N, V]`` array.
    scaling
        A method of `ScaleViews`, or a dict with one for each view.
    random_state
        The seed of ``scores="random"``; None draws other positions at each call.

    Examples
    --------
    >>> a = [[0.0, 1.0], [0.0, 2.0], [9.0, 0.0], [0.0, 1.5]]
    >>> graph = MultiViewGraph.from_views({"a": a, "b": [[10.0], [20.0], [90.0], [np.nan]]})
    >>> filled = SelectiveImpute(ratio=1, k=2)(graph)
    >>> filled.to_views()["b"][3].tolist(), filled.imputed[3].tolist(), filled.mask[3].tolist()
    ([15.0], [False, True], [True, False])
    """

    def __init__(
        self,
        ratio: float = 0.3,
        *,
        k: int = 10,
        scores: Any = "informativeness",
        scaling: str | Mapping[str, str] = "auto",
        random_state: Seed = None,
    ) -> None:
        self.ratio = ratio
        self.k = k
        self.scores = scores
        self.scaling = scaling
        self.random_state = random_state

    def forward(self, graph: MultiViewGraph) -> MultiViewGraph:
        if isinstance(graph, Batch):
            return each_graph(self, graph)
        check_number("ratio", self.ratio, 0, 1)
        check_count("k", self.k)
        graph.check_linked()
        scaled = ScaleViews(self.scaling, max_width=REDUCED_WIDTH)(graph)
        scores = self._score(scaled)
        selected = scores > edges.selection_threshold(scores, self.ratio)
        links = edges.transfer_edges([store.x for store in scaled.node_stores], graph.mask, self.k)
        for store, imputed, edge_index in zip(graph.node_stores, selected.T, links, strict=True):
            store.x = _fill(store, edge_index[:, imputed[edge_index[1]]])
            store.imputed = imputed.contiguous()
        return graph

    def _score(self, scaled: MultiViewGraph) -> Tensor:
        """``[N, V]`` scores, NaN where observed. In float64 a threshold fits between any two."""
        mask, scores = scaled.mask, self.scores
        if isinstance(scores, str):
            check_choice("scores", scores, ("informativeness", "random"))
            if scores == "informativeness":
                return edges.informativeness(scaled).double()
            scores = numpy_generator(self.random_state).random(mask.shape)
        scores = torch.tensor(to_numpy(scores).astype(np.float64), device=mask.device)
        if scores.shape != mask.shape:
            raise ValueError(
                f"scores has shape {tuple(scores.shape)}, but there are {len(mask):,} samples "
                f"and {mask.shape[1]} views."
            )
        if not scores[~mask].isfinite().all():
            raise ValueError("scores must be finite at every missing position.")
        return scores.masked_fill(mask, torch.nan)

    def __repr__(self) -> str:
        scores = repr(self.scores) if isinstance(self.scores, str) else "array"
        return f"SelectiveImpute({self.ratio}, k={self.k}, scores={scores})"


def _fill(store: Any, edge_index: Tensor) -> Tensor:
    """A view's observed rows, and at each target its sources' mean. A sparse view stays sparse."""
    rows = observed_rows(store)
    rows = fill_cells(rows, column_means(rows))
    sources = to_tensor(rows) if store.x.is_sparse else torch.from_numpy(rows)
    source, target = edge_index
    among_observed = torch.stack([(store.observed.cumsum(0) - 1)[source], target])
    means = edges.neighbor_mean(sources.to(store.x.device), among_observed, len(store.x))
    return coalesced(keep_rows(store.x, store.observed) + means)
