"""What a network's training starts from: GraphConsensus's clusters, or only the scaled views."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from mvgraph.cluster.calibration import fit_temperature
from mvgraph.cluster.consensus.estimator import GraphConsensus
from mvgraph.cluster.consensus.graphs import ViewGraphs
from mvgraph.cluster.consensus.spaces import ViewSpaces
from mvgraph.edges.effort import Effort
from mvgraph.edges.views import ViewNeighbors
from mvgraph.features.scaling import Scaling
from mvgraph.features.view_scaler import ViewScaler
from mvgraph.graph import MultiViewGraph


@dataclass
class NetworkInput:
    """From scaled views to a network's input: each view's learned space, and then a factor."""

    spaces: ViewSpaces
    gains: list[float]  #: they give unit rows a variance of 1 in each column

    def features(self, scaled: MultiViewGraph) -> list[Tensor]:
        """The views in their spaces, in which neighbours are found."""
        return self.spaces([store.x for store in scaled.node_stores], scaled.present)

    def __call__(self, scaled: MultiViewGraph, features: list[Tensor]) -> MultiViewGraph:
        """The graph of the network's input, from the `features` of its samples."""
        graph = scaled.with_features(features)
        for store, gain in zip(graph.node_stores, self.gains, strict=True):
            store.x *= gain
        return graph


@dataclass
class Start(ABC):
    """The training samples, made ready for a network."""

    n_clusters: int
    k_scores: pd.Series | None
    scaling: Scaling
    scaled: MultiViewGraph  #: on the CPU
    input: NetworkInput
    features: list[Tensor]  #: as from `NetworkInput.features`, on the device
    model: GraphConsensus | None

    def bypass(self, v: int, scaler: ViewScaler, x: Tensor) -> None:
        """Let the network see view v as `scaler` made it, which is `x`, and in no learned space."""
        self.scaling.scalers[v], self.scaled.node_stores[v].x = scaler, x
        self.input.spaces.steps[v], self.input.gains[v] = [], 1.0
        self.features[v] = x.to(self.features[v].device)

    def network_graph(self) -> MultiViewGraph:
        """The network's input, on the device."""
        return self.input(copy.copy(self.scaled).to(self.features[0].device), self.features)

    @abstractmethod
    def neighbors(self, k: int) -> ViewNeighbors:
        """The samples among which k neighbours are found."""

    @abstractmethod
    def edges(self, k: int) -> list[Tensor]:
        """Each view's own and transferred edges."""

    @abstractmethod
    def temperature(self, logits: Tensor) -> float:
        """The divisor that calibrates the trained network's `logits`."""


@dataclass
class ColdStart(Start):
    """The papers' way: the network sees the scaled views, and finds the clusters by itself."""

    def neighbors(self, k: int) -> ViewNeighbors:
        mask = self.scaled.mask.to(self.features[0].device)
        return ViewNeighbors.of(self.features, mask, k, Effort.quick())

    def edges(self, k: int) -> list[Tensor]:
        known = self.neighbors(k)
        tables = [known.own(v, k) for v in range(len(self.features))]
        return known.edges(tables, known.transferred(k))

    def temperature(self, logits: Tensor) -> float:
        return 1.0


@dataclass
class WarmStart(Start):
    """GraphConsensus lends its metric, its neighbours and its clusters."""

    model: GraphConsensus
    graphs: ViewGraphs

    def neighbors(self, k: int) -> ViewNeighbors:
        return self.graphs.neighbors

    def edges(self, k: int) -> list[Tensor]:
        return self.graphs.edges(k)

    def temperature(self, logits: Tensor) -> float:
        """A network soon becomes sure of its pseudo-labels, so it is held to their confidence."""
        return fit_temperature(logits, float(self.model.probabilities_.max(axis=1).mean()))

    def sharp_probabilities(self) -> Tensor:
        """The start's probabilities without its temperature, and squared."""
        logits = torch.as_tensor(self.model.probabilities_).clamp_min(1e-30).log()
        return (2 * self.model.predictor_.temperature * logits).softmax(dim=1)
