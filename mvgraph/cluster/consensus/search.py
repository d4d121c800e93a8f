"""GraphConsensus's search for a partition: propose, refine, score and vote."""

from collections.abc import Sequence

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from mvgraph._arrays import to_numpy
from mvgraph.cluster.consensus import proposals
from mvgraph.cluster.consensus.links import Links, expert
from mvgraph.nn.consensus import cluster_links, inside_share, modularity, refine_beliefs, sharpness

PROPOSALS = ("merged", "spectral")
_EMPTY_PENALTY = 0.5  # in units of 1 / K, which is what an average cluster can add to modularity
_STRAY_SHARE = 0.005  # of the edge weight: cuts that differ by less count as alike


class Search:
    """The graphs of one data set, on which partitions of any K can be tried.

    Parameters
    ----------
    tables, mask
        Each view's neighbours among its observed samples, and the ``[N, V]`` mask.
    fused, joint
        ``[N, d]`` features from all views, and the graph on them.
    """

    def __init__(
        self,
        tables: list[Tensor],
        mask: Tensor,
        fused: Tensor,
        joint: Links,
        generator: torch.Generator,
    ) -> None:
        views = [
            (table, seen.nonzero().ravel()) for table, seen in zip(tables, mask.T, strict=True)
        ]
        self.experts = [expert(*view) for view in views]
        self.union = Links.total([Links.of_table(*view) for view in views])
        self.pooled = self.union.scaled(mask.sum(dim=1).rsqrt())  # every sample weighs about alike
        self.fused, self.joint, self.generator = fused, joint, generator
        self._embeddings: list[Tensor] = []

    def propose(self, n_clusters: int, kinds: Sequence[str], starts: int) -> Tensor:
        """``[N, P, K]`` one-hot beliefs: two partitions of each kind for each start."""
        labels = []
        if "merged" in kinds:
            graph = Links.total([self.joint, self.pooled])
            labels.append(
                proposals.merged_partitions(self.fused, graph, n_clusters, starts, self.generator)
            )
        if "spectral" in kinds:
            labels += [
                proposals.spectral_partitions(embedding, n_clusters, starts, self.generator)
                for embedding in self._eigenvectors(n_clusters)
            ]
        return torch.eye(n_clusters, device=self.fused.device)[torch.cat(labels, dim=1)]

    def _eigenvectors(self, width: int) -> list[Tensor]:
        if not self._embeddings or self._embeddings[0].shape[1] < width:
            width *= 2 if self._embeddings else 1  # K is rising, so compute ahead
            self._embeddings = [
                proposals.spectral_embedding(graph, len(self.fused), width, self.generator)
                for graph in (self.joint, self.pooled)
            ]
        return self._embeddings

    def refine(self, beliefs: Tensor, rounds: int) -> Tensor:
        return refine_beliefs(beliefs, self.experts, rounds)

    def score(self, beliefs: Tensor) -> Tensor:
        """``[P]`` modularity on the joint graph, less penalties for empty clusters and wide cuts.

        Modularity alone would rather split a large cluster than keep a small one, so a partition
        that cuts over twice the weight that another needs to cut goes to the back.
        """
        n_clusters = beliefs.shape[2]
        links = cluster_links(beliefs.argmax(dim=2), *self.joint, n_clusters)
        empty, cut = (links.sum(dim=2) == 0).sum(dim=1), 1 - inside_share(links)
        wasteful = cut > 2 * cut[empty == empty.min()].min() + _STRAY_SHARE
        return modularity(links) - _EMPTY_PENALTY * empty / n_clusters - wasteful.float()

    def count_score(self, beliefs: Tensor) -> float:
        """How well K suits the data: the best `sharpness` on the views' own graphs.

        Those, unlike the joint graph, disagree about a cut that goes through a cluster. Partitions
        with an empty cluster do not count.
        """
        links = cluster_links(beliefs.argmax(dim=2), *self.union, beliefs.shape[2])
        return float((sharpness(links) * (links.sum(dim=2) > 0).all(dim=1)).max())

    def vote(self, beliefs: Tensor) -> tuple[Tensor, float]:
        """Average the best third of the partitions, with their clusters numbered like the best's.

        Returns ``[N, 1, K]`` beliefs, and the mean share of samples on which another partition
        agrees with the best.
        """
        best, *others = beliefs[:, self.score(beliefs).argsort(descending=True)].unbind(1)
        others = [
            q[:, linear_sum_assignment(to_numpy(best.T @ q), maximize=True)[1]] for q in others
        ]
        agreement = (torch.stack(others).argmax(dim=2) == best.argmax(dim=1)).float().mean()
        return torch.stack([best, *others[: len(others) // 3]]).mean(dim=0)[:, None], float(
            agreement
        )
