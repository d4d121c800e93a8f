"""The two ways to train SI³'s mixture: guided by a warm start's clusters, or as in the paper."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import CosineAnnealingLR, LRScheduler, StepLR

from mvgraph import edges
from mvgraph.cluster.kmeans import kmeans
from mvgraph.cluster.training.ranks import Ranks
from mvgraph.graph import MultiViewGraph
from mvgraph.nn import MixturePrior

_CENTRE_RADIUS = 4.0
_COMPLETE_PER_CLUSTER = 10  # fewer complete samples than this are too few to start the mixture


@dataclass
class Guided:
    """Soft pseudo-labels draw each cluster to its own component."""

    targets: Tensor  #: ``[N, K]``

    @torch.no_grad()
    def start_mixture(
        self,
        prior: MixturePrior,
        graph: MultiViewGraph,
        codes: MultiViewGraph,
        generator: torch.Generator,
    ) -> None:
        """The components only have to lie far apart. Their weights stay the clusters' sizes."""
        directions = torch.nn.init.orthogonal_(torch.empty(prior.mean.shape), generator=generator)
        prior.mean.copy_(_CENTRE_RADIUS * torch.nn.functional.normalize(directions, dim=1))
        prior.weight.requires_grad_(False).copy_(self.targets.mean(dim=0))
        prior.renormalize()

    def schedule(self, optimizer: Optimizer, epochs: int) -> LRScheduler:
        return CosineAnnealingLR(optimizer, epochs + 1)

    def targets_of(self, rows: Tensor) -> Tensor | None:
        return self.targets[rows]


@dataclass
class Unguided:
    """The mixture starts from k-means on the pretrained codes, and learns by itself."""

    ranks: Ranks

    @torch.no_grad()
    def start_mixture(
        self,
        prior: MixturePrior,
        graph: MultiViewGraph,
        codes: MultiViewGraph,
        generator: torch.Generator,
    ) -> None:
        mask, zs = graph.mask, [store.x for store in codes.node_stores]
        complete, n_clusters = mask.all(dim=1), len(prior.mean)
        if complete.sum() >= _COMPLETE_PER_CLUSTER * n_clusters:
            zs = [z[complete] for z in zs]
        else:
            # The views' codes are not aligned yet: a mean of those that happen to be observed would
            # cluster by missing pattern.
            transferred = edges.transfer_edges([store.x for store in graph.node_stores], mask)
            zs = edges.complete_views(zs, mask, transferred)
        cluster = partial(kmeans, torch.stack(zs).mean(dim=0), n_clusters, generator)
        prior.mean.copy_(self.ranks.from_first(cluster, generator)[1])

    def schedule(self, optimizer: Optimizer, epochs: int) -> LRScheduler:
        return StepLR(optimizer, step_size=10, gamma=0.9)

    def targets_of(self, rows: Tensor) -> Tensor | None:
        return None
