"""From the clusters of the samples that were searched, to those of all, and to a predictor."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from mvgraph.cluster.calibration import fit_temperature
from mvgraph.cluster.consensus.graphs import ViewGraphs, completed, fitting_k
from mvgraph.cluster.consensus.links import rank_weights
from mvgraph.cluster.consensus.predictor import ConsensusPredictor
from mvgraph.cluster.consensus.repeats import pooled_over_copies
from mvgraph.cluster.consensus.spaces import Projection, ViewSpaces
from mvgraph.cluster.consensus.survey import Views
from mvgraph.edges.effort import Effort
from mvgraph.edges.knn import MetricIndex
from mvgraph.features.scaling import Scaling
from mvgraph.nn.consensus import (
    DOUBT,
    LEAST_EVIDENCE,
    Expert,
    all_filled,
    background,
    refine_beliefs,
)

_ANCHORS = 5  # searched samples from which another sample takes its first beliefs
_REDUNDANCY = 0.5  # views repeat each other in part, so n of them are worth about √n


@dataclass
class Solution:
    """Samples in their learned spaces, with their beliefs."""

    samples: Tensor  #: their rows in the graph
    spaces: ViewSpaces
    projection: Projection  #: from the completed views to `fused`
    graphs: ViewGraphs
    fused: Tensor
    beliefs: Tensor  #: ``[N, K]``

    def extended(self, everyone: Views, order: Tensor, k: int, *, copies: bool) -> "Solution":
        """For all samples, in this `order`. A further one takes the beliefs of its nearest.

        If they are all `copies` of these samples, the very nearest is enough.
        """
        mask, present, n_clusters = everyone.mask[order], everyone.present[order], self.n_clusters
        xs = [self.spaces.project(v, x[order], present[:, v]) for v, x in enumerate(everyone.xs)]
        graphs = ViewGraphs(xs, mask, self.graphs.neighbors.view_weights, k, n_clusters)
        parts = completed(xs, present, graphs.transferred, graphs.neighbors)
        fused = torch.cat([self.projection(part) for part in parts])

        effort = replace(Effort.quick(), scan=Effort.quick().scan // 2, exact_rows=2000)
        anchors = MetricIndex(self.fused, _ANCHORS, "cosine", effort)
        nearest = anchors(
            fused, 1 if copies else fitting_k(_ANCHORS, len(self.samples), n_clusters)
        )
        beliefs = embedding_bag(nearest, self.beliefs, mode="mean")
        beliefs[order.argsort()[self.samples]] = self.beliefs
        return Solution(order, self.spaces, self.projection, graphs, fused, beliefs)

    def in_given_order(self, view_order: list[int]) -> "Solution":
        """With samples and views as the graph has them. Here the views are in `view_order`."""
        rows, views = self.samples.argsort(), [view_order.index(v) for v in sorted(view_order)]
        centre, widths = (
            self.projection.centre,
            [x.shape[1] for x in self.graphs.neighbors.features],
        )
        blocks = torch.arange(len(centre), device=centre.device).split(widths)
        columns = torch.cat([blocks[v] for v in views])
        return Solution(
            self.samples[rows],
            ViewSpaces([self.spaces.steps[v] for v in views]),
            replace(
                self.projection, centre=centre[columns], matrix=self.projection.matrix[columns]
            ),
            self.graphs.reordered(rows, views),
            self.fused[rows],
            self.beliefs[rows],
        )

    @property
    def n_clusters(self) -> int:
        return self.beliefs.shape[1]

    def predictor(
        self, scaling: Scaling, rounds: int, confidence: float, *, plain: bool
    ) -> tuple[ConsensusPredictor, Tensor]:
        """After so many more `rounds`: the predictor, and its probabilities for these samples."""
        experts, mask = self.graphs.experts(), self.graphs.neighbors.observed
        beliefs = refine_beliefs(self.beliefs[:, None], experts, rounds)[:, 0]
        # A few neighbours must not by chance outvote a gap.
        votes = self._votes(beliefs, experts, own_share=0.25 if plain else 0)
        predictor = ConsensusPredictor(
            scaling,
            beliefs.device,
            self.spaces,
            self.graphs.neighbors,
            self.projection,
            rank_weights=[rank_weights(table) for table in self.graphs.tables],
            beliefs=beliefs,
            votes=votes,
            backgrounds=[background(received, beliefs.mean(dim=0)) for received in votes],
            shares=beliefs.mean(dim=0),
            doubt=DOUBT,
            redundancy=_REDUNDANCY,
            temperature=1.0,
            least_evidence=LEAST_EVIDENCE,
        )
        logits = predictor.logits(votes, mask)
        for share in 0.25, 0.5, 1:  # if that round empties a cluster, each sample votes for its own
            if all_filled(logits.softmax(dim=1)[:, None]):
                break
            predictor.votes = self._votes(beliefs, experts, share)
            logits = predictor.logits(predictor.votes, mask)
        predictor.temperature = fit_temperature(logits, confidence)
        return predictor, (logits / predictor.temperature).softmax(dim=1)

    def _votes(self, beliefs: Tensor, experts: list[Expert], own_share: float) -> list[Tensor]:
        """What each view's samples hear from their neighbours. Identical rows hear the same."""
        known, votes = self.graphs.neighbors, []
        for x, (rows, average, _) in zip(known.features, experts, strict=True):
            own = beliefs[rows]
            heard = average(own).mul_(1 - own_share)
            heard[torch.arange(len(own), device=own.device), own.argmax(dim=1)] += own_share
            votes.append(pooled_over_copies(heard, x[rows], known.repeat_tolerance))
        return votes
