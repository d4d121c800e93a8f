"""How a fitted SI³ places new samples: encode, score, impute the well supported, and fuse."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mvgraph._memory import row_slices
from mvgraph.cluster.predictor import Predictor
from mvgraph.cluster.si3.posteriors import Posteriors
from mvgraph.cluster.training.starts import NetworkInput
from mvgraph.edges.scores import Support
from mvgraph.graph import MultiViewGraph
from mvgraph.nn.si3.network import SI3Network, ViewEncoders


@dataclass
class SI3Predictor(Predictor):
    """The network, and what it made of the training samples."""

    input: NetworkInput
    network: SI3Network
    support: Support  #: the pretrained codes against which a missing position is scored
    threshold: float  #: the score above which it is imputed
    posteriors: Posteriors
    temperature: float

    def infer(self, scaled: MultiViewGraph) -> tuple[Tensor, Tensor]:
        network, graph = self.network, self.input(scaled, self.input.features(scaled))
        codes = [store.x for store in encode_graph(network.pretrained, graph).node_stores]
        selected = (self.support(codes, graph.mask) > self.threshold) & ~graph.imputed
        z = self.posteriors.fuse(encode(network.encoders, graph), graph.present, selected)
        return (network.prior.log_joint(z) / self.temperature).softmax(dim=1), z


@torch.no_grad()
def encode(encoders: ViewEncoders, graph: MultiViewGraph) -> tuple[Tensor, Tensor]:
    """``[N, V, d]`` means and variances of all samples, a few thousand at a time."""
    xs, present = [store.x for store in graph.node_stores], graph.present
    empty = encoders([x[:0] for x in xs], present[:0])[0]
    mean, var = (empty.new_empty(len(present), *empty.shape[1:]) for _ in range(2))
    for rows in row_slices(len(present), max(max(p.shape) for p in encoders.parameters())):
        mean[rows], var[rows] = encoders([x[rows] for x in xs], present[rows])
    return mean, var


def encode_graph(encoders: ViewEncoders, graph: MultiViewGraph) -> MultiViewGraph:
    """The graph with each view's features replaced by its encoder's means."""
    return graph.with_features(encode(encoders, graph)[0].unbind(dim=1))
