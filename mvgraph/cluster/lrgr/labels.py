"""The two sources of LRGR's pseudo-labels: a warm start's clusters, or k-means as in the paper."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from mvgraph.cluster.kmeans import kmeans, nearest_centres
from mvgraph.cluster.lrgr.passes import Passes
from mvgraph.cluster.training.ranks import Ranks


class Targets(NamedTuple):
    """What the contrastive losses aim at, until it is renewed."""

    of_anchors: Tensor  #: pseudo-labels of the samples from which the centres came
    of_all: Tensor | None  #: None where a sample takes the label of the nearest centre
    centres: Tensor
    prototypes: Tensor


def cluster_means(x: Tensor, labels: Tensor, n_clusters: int) -> Tensor:
    """Means over one set of pseudo-labels make prototype k the same cluster in every view."""
    return scatter(x, labels, dim=-2, dim_size=n_clusters, reduce="mean")


@dataclass
class FixedLabels:
    """A warm start's clusters. They need no pretraining, and let the learning rate fall to zero."""

    n_clusters: int
    anchors: Tensor
    labels: Tensor
    pretrain_steps = 0
    final_rate_share = 0.0

    def targets(self, passes: Passes, previous: Targets | None) -> Targets:
        z, fused = passes.summarize(self.anchors)
        means = partial(cluster_means, labels=self.labels[self.anchors], n_clusters=self.n_clusters)
        return Targets(self.labels[self.anchors], self.labels, means(fused), means(z))

    def weigh(self, confidence: Tensor) -> Tensor:
        """Confidences shrink as K grows, and the default weight of their loss must suit any K."""
        return confidence / confidence.mean()

    def clusters(self, fused: Tensor, last: Targets) -> tuple[Tensor, Tensor, Tensor]:
        """All samples' labels, the centres, and the log of the clusters' sizes."""
        shares = self.labels.bincount(minlength=self.n_clusters) / len(self.labels)
        centres = cluster_means(fused, self.labels, self.n_clusters)
        return self.labels, centres, shares.clamp_min(1e-30).log()


@dataclass
class KMeansLabels:
    """k-means on the fused codes, each time from the last labels, at a constant learning rate."""

    n_clusters: int
    anchors: Tensor
    ranks: Ranks
    generator: torch.Generator
    pretrain_steps = 50
    final_rate_share = 1.0

    def _kmeans(self, fused: Tensor, labels: Tensor | None) -> tuple[Tensor, Tensor]:
        centres = None if labels is None else cluster_means(fused, labels, self.n_clusters)
        cluster = partial(kmeans, fused, self.n_clusters, self.generator, centres=centres)
        return self.ranks.from_first(cluster, self.generator)

    def targets(self, passes: Passes, previous: Targets | None) -> Targets:
        z, fused = passes.summarize(self.anchors)
        labels, centres = self._kmeans(fused, None if previous is None else previous.of_anchors)
        prototypes = cluster_means(z, labels, self.n_clusters)
        return Targets(labels, labels if passes.whole else None, centres, prototypes)

    def weigh(self, confidence: Tensor) -> Tensor:
        return confidence

    def clusters(self, fused: Tensor, last: Targets) -> tuple[Tensor, Tensor, Tensor]:
        """All samples' labels, the centres, and zeros: k-means gives sizes no say."""
        labels = last.of_all
        if labels is None:
            centres = cluster_means(fused[self.anchors], last.of_anchors, self.n_clusters)
            labels = nearest_centres(fused, centres)
        return *self._kmeans(fused, labels), fused.new_zeros(self.n_clusters)
