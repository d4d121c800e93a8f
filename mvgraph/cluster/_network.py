"""What the estimators that train a network share: their options, and the warm start."""

import copy
from collections.abc import Collection, Mapping, Sequence

import pandas as pd
import torch
from torch import Tensor

from mvgraph._checks import check_choice, check_count, check_number
from mvgraph.cluster._base import Estimator
from mvgraph.cluster._calibration import fit_temperature
from mvgraph.cluster._training import pick_device
from mvgraph.cluster.consensus import GraphConsensus
from mvgraph.graph import MultiViewGraph
from mvgraph.transforms import ScaleViews


class NetworkEstimator(Estimator):
    """An estimator whose clusters come from a trained network.

    Attributes
    ----------
    network_ : torch.nn.Module
    start_ : GraphConsensus or None
        The warm start. Score ``start_.labels_`` beside `labels_` to see what training added.
    history_ : pandas.DataFrame
        The loss and its terms in each epoch of each stage.
    """

    init: str
    scaling: str | Mapping[str, str]
    input_noise: float
    n_neighbors: int
    hidden_sizes: Sequence[int]
    latent_size: int
    pretrain_epochs: int | None
    epochs: int | None
    batch_size: int
    learning_rate: float
    device: str | torch.device

    def _start(self, graph: MultiViewGraph, generator: torch.Generator) -> ScaleViews:
        """Check the shared options, run GraphConsensus if it is needed, and fit the scaling."""
        check_choice("init", self.init, ("consensus", "kmeans"))
        for name in "n_neighbors", "latent_size", "batch_size":
            check_count(name, getattr(self, name))
        for name in "pretrain_epochs", "epochs":
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), low=0)
        if not isinstance(self.hidden_sizes, Sequence):
            raise ValueError(f"hidden_sizes must be a list of widths, got {self.hidden_sizes!r}.")
        for size in self.hidden_sizes:
            check_count("Each of hidden_sizes", size)
        check_number("learning_rate", self.learning_rate)
        check_number("input_noise", self.input_noise)
        pick_device(self.device)

        candidates = self._candidates(graph.num_samples)
        self.n_clusters_ = candidates[0]
        self.k_scores_: pd.Series | None = None
        self.start_: GraphConsensus | None = None
        if self.init == "consensus" or len(candidates) > 1:
            start = GraphConsensus(
                self.n_clusters,
                scaling=self.scaling,
                device=self.device,
                random_state=self.random_state,
            )
            start._fit_checked(graph, generator)
            self.n_clusters_, self.k_scores_ = start.n_clusters_, start.k_scores_
            if self.init == "consensus":
                self.start_ = start
                return copy.copy(start.scaler_)
        return ScaleViews(self.scaling).fit(graph)

    def _inputs(self, graph: MultiViewGraph, raw: Collection[int] = ()) -> MultiViewGraph:
        """The network's input: all scaled views but the `raw` ones in the warm start's metric."""
        graph = graph.to(pick_device(self.device))
        if self.start_ is None:
            return graph
        xs = [store.x for store in graph.node_stores]
        for v, store in enumerate(graph.node_stores):
            if v not in raw:
                x = self.start_.spaces_.project(v, store.x, store.observed)
                xs[v] = x * x.shape[1] ** 0.5
        return graph.with_features(xs)

    def _perturb(self, xs: list[Tensor], generator: torch.Generator) -> list[Tensor]:
        """Add `input_noise`, which makes a network learn a cluster's shape, not its samples."""
        if self.input_noise == 0:
            return xs
        return [x + self.input_noise * torch.randn(x.shape, generator=generator).to(x) for x in xs]

    def _calibrate(self, logits: Tensor) -> Tensor:
        """Probabilities that are on average no more confident than the warm start's.

        A network soon becomes sure of its own pseudo-labels, right or wrong.
        """
        self.temperature_ = 1.0
        if self.start_ is not None:
            confidence = float(self.start_.probabilities_.max(axis=1).mean())
            self.temperature_ = fit_temperature(logits, confidence)
        return (logits / self.temperature_).softmax(dim=1)
