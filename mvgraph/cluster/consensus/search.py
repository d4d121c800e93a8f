"""GraphConsensus's search for a partition: propose, refine, score and vote."""

import math
from collections.abc import Sequence
from functools import cached_property

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from mvgraph._arrays import to_numpy
from mvgraph.cluster.consensus import proposals
from mvgraph.cluster.consensus.graphs import Geometry
from mvgraph.cluster.consensus.links import Links
from mvgraph.cluster.consensus.repeats import pooled_over_copies
from mvgraph.cluster.kmeans import kmeans_runs
from mvgraph.nn.consensus import (
    all_filled,
    cluster_links,
    compactness,
    neighbor_kappa,
    refine_beliefs,
    sharpness,
)

#: The kinds of proposal, and how many partitions each gives for one start.
PROPOSALS = {"merged": 2 * len(proposals.LINKAGES), "spectral": 2}
_PIECE_ROUNDS = 3
_SAME = 1e-6  # a distance in the embedding
_KAPPA_WEIGHT, _LOG_WEIGHT, _CRUMB_WEIGHT = 0.6, 2.0, 5.0  # in the score, beside 1 for compactness


class Search:
    """The graphs of one `Geometry`, on which partitions of any K can be tried."""

    def __init__(self, geometry: Geometry, generator: torch.Generator) -> None:
        self.geometry, self.fused, self.generator = geometry, geometry.fused, generator
        self.experts = geometry.graphs.experts()
        self._embeddings: list[Tensor] = []

    @cached_property
    def union(self) -> Links:
        views = zip(self.geometry.graphs.tables, self.experts, strict=True)
        return Links.total([Links.of_table(t, e.rows).times(e.weight) for t, e in views])

    @cached_property
    def pooled(self) -> Links:
        """The views' graphs together, with every sample weighing about alike."""
        mask = self.geometry.graphs.neighbors.observed
        return self.union.scaled((mask.float() @ self.geometry.weights).rsqrt())

    def propose(self, n_clusters: int, kinds: Sequence[str], starts: int) -> Tensor:
        """``[N, P, K]`` one-hot beliefs of these `kinds`."""
        labels, count = [], min(3 * n_clusters // 2 + 1, len(self.fused))
        embeddings = self._eigenvectors(count)
        if "spectral" in kinds:
            labels += [
                proposals.spectral_partitions(embedding, n_clusters, starts, self.generator)
                for embedding in embeddings
            ]
        if "merged" in kinds:
            pieces = [
                proposals.spectral_partitions(embeddings[0], count, starts, self.generator),
                kmeans_runs(self.fused, count, starts, self.generator, 10)[0],
            ]
            refined = self.refine(self.one_hot(torch.cat(pieces, dim=1), count), _PIECE_ROUNDS)
            graph = Links.total([self.geometry.joint, self.pooled])
            labels.append(
                proposals.merged_partitions(refined.argmax(dim=2), self.fused, graph, n_clusters)
            )
        return self.one_hot(torch.cat(labels, dim=1), n_clusters)

    def one_hot(self, labels: Tensor, n_clusters: int) -> Tensor:
        return self.fused.new_zeros(*labels.shape, n_clusters).scatter_(-1, labels[..., None], 1.0)

    def _eigenvectors(self, width: int) -> list[Tensor]:
        if not self._embeddings or self._embeddings[0].shape[1] < width:
            width *= 2 if self._embeddings else 1  # K is rising, so compute ahead
            self._embeddings = [
                proposals.spectral_embedding(graph, len(self.fused), width, self.generator)
                for graph in (self.geometry.joint, self.pooled)
            ]
        return self._embeddings

    def refine(self, beliefs: Tensor, rounds: int) -> Tensor:
        """Copies of a sample end with the same beliefs, so none is a cluster's only member."""
        refined = refine_beliefs(beliefs, self.experts, rounds)
        return pooled_over_copies(refined.flatten(1), self.fused, _SAME).view_as(beliefs)

    def score(self, beliefs: Tensor) -> Tensor:
        """``[P]`` how compact each partition is, and how well the views' neighbours agree with it.

        Both count as z-scores among the partitions. A partition also loses by log(1 − κ), and if it
        is one lump with crumbs, which amount to under K / 2 clusters. One with an empty cluster
        comes last.
        """
        members = self.one_hot(beliefs.argmax(dim=2), beliefs.shape[2])
        found = [neighbor_kappa(members, expert) for expert in self.experts]
        weights = self.geometry.weights
        kappa = torch.stack(found, dim=1) @ (weights / weights.sum())
        score = _z_scores(compactness(members, self.fused)) + _KAPPA_WEIGHT * _z_scores(kappa)
        entropy = torch.special.entr(members.mean(dim=0)).sum(dim=1)
        crumbs = (math.log(beliefs.shape[2] / 2) - entropy).clamp_min(0)
        score -= _LOG_WEIGHT * (1.01 - kappa).log() + _CRUMB_WEIGHT * crumbs
        return score - 100 * ~all_filled(beliefs)

    def count_score(self, beliefs: Tensor) -> float:
        """How well K suits the data: the best `sharpness` on the views' own graphs.

        Those, unlike the joint graph, disagree about a cut that goes through a cluster. Partitions
        with an empty cluster do not count.
        """
        links = cluster_links(beliefs.argmax(dim=2), *self.union, beliefs.shape[2])
        return float((sharpness(links) * (links.sum(dim=2) > 0).all(dim=1)).max())

    def vote(self, beliefs: Tensor) -> tuple[Tensor, float]:
        """Average the best quarter of the partitions, with their clusters numbered like the best's.

        Returns ``[N, 1, K]`` beliefs, and the mean share of samples on which another partition
        agrees with the best.
        """
        best, *others = beliefs[:, self.score(beliefs).argsort(descending=True)].unbind(1)
        others = [
            q[:, linear_sum_assignment(to_numpy(best.T @ q), maximize=True)[1]] for q in others
        ]
        agreement = (torch.stack(others).argmax(dim=2) == best.argmax(dim=1)).float().mean()
        mean = torch.stack([best, *others[: len(others) // 4]]).mean(dim=0)[:, None]
        return mean if all_filled(mean) else best[:, None], float(agreement)


def _z_scores(x: Tensor) -> Tensor:
    return (x - x.mean()) / (x.std() + 1e-6)
