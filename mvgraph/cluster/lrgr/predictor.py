"""How a fitted LRGR places new samples: link them to the training graph, and encode."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mvgraph.cluster.lrgr.passes import Sampled
from mvgraph.cluster.predictor import Predictor
from mvgraph.cluster.training.starts import NetworkInput
from mvgraph.edges.views import ViewNeighbors
from mvgraph.graph import MultiViewGraph
from mvgraph.nn import LRGRNetwork, Neighborhoods


@dataclass
class LRGRPredictor(Predictor):
    """The network, the graph that it was trained on, and the clusters in its output."""

    input: NetworkInput
    network: LRGRNetwork
    features: list[Tensor]  #: the training samples' input to the network
    tables: list[Neighborhoods]  #: and their edges
    neighbors: ViewNeighbors  #: the same samples, in the spaces in which new ones find them
    k: int  #: the neighbours of a new sample
    centres: Tensor  #: ``[K, d]``
    precision: float  #: the logit that a unit of squared distance from a centre costs
    log_prior: Tensor  #: ``[K]``
    temperature: float

    def logits(self, fused: Tensor) -> Tensor:
        """``[M, K]`` nearness to the centres, before calibration."""
        return -torch.cdist(fused, self.centres).square() * self.precision + self.log_prior

    def infer(self, scaled: MultiViewGraph) -> tuple[Tensor, Tensor]:
        features, count = self.input.features(scaled), scaled.num_samples
        incoming = self.neighbors.edges_to(features, scaled.mask, self.k)
        xs, tables = [], []
        for v, new in enumerate(self.input(scaled, features).node_stores):
            kept, joined = self.tables[v].with_new(incoming[v], count, self.network.depth)
            xs.append(torch.cat([self.features[v][kept], new.x]))
            tables.append(joined)
        fused = Sampled(self.network, xs, tables).embed(torch.arange(-count, 0, device=self.device))
        return (self.logits(fused) / self.temperature).softmax(dim=1), fused
