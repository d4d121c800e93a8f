"""How a fitted GraphConsensus places new samples: one search in each view, and one round."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mvgraph.cluster.consensus.graphs import completed
from mvgraph.cluster.consensus.spaces import Projection, ViewSpaces
from mvgraph.cluster.predictor import Predictor
from mvgraph.edges.lists import weighted_sums
from mvgraph.edges.views import ViewNeighbors
from mvgraph.graph import MultiViewGraph
from mvgraph.nn.consensus import combine, view_evidence


@dataclass
class ConsensusPredictor(Predictor):
    """The training samples in each view's learned space, with their beliefs."""

    spaces: ViewSpaces
    neighbors: ViewNeighbors
    projection: Projection  #: from the completed views to the embedding
    rank_weights: list[Tensor]  #: in each view, the weight of the first neighbour, the second, ...
    beliefs: Tensor  #: ``[N, K]``
    votes: list[Tensor]  #: in each view, the mean belief of each observed sample's neighbours
    backgrounds: list[Tensor]  #: the ``[K]`` means of those votes
    shares: Tensor  #: ``[K]`` sizes of the clusters
    doubt: float  #: as in `view_evidence`
    redundancy: float  #: the evidence of n views is divided by n to this power
    temperature: float
    least_evidence: float | None = None  #: as in `combine`

    def logits(self, votes: list[Tensor], mask: Tensor) -> Tensor:
        """The last round, from the votes that each view's observed samples receive."""
        weights = self.neighbors.view_weights
        evidence = self.shares.new_zeros(len(mask), len(self.shares))
        for received, background, seen, weight in zip(
            votes, self.backgrounds, mask.T, weights, strict=True
        ):
            evidence[seen] += weight * view_evidence(received, background, self.doubt)
        totals = mask.to(evidence) @ evidence.new_tensor(weights)[:, None]
        log_prior = self.shares.clamp_min(1e-12).log()
        logits = combine(log_prior, evidence, totals, self.least_evidence or 1)
        # A sample with only a weak view follows it, but is not sure of it.
        return logits * torch.minimum(totals, 1 / totals) ** self.redundancy

    def infer(self, scaled: MultiViewGraph) -> tuple[Tensor, Tensor]:
        known, mask, present = self.neighbors, scaled.mask, scaled.present
        xs = self.spaces([store.x for store in scaled.node_stores], present)
        votes = []
        for v, (x, weights) in enumerate(zip(xs, self.rank_weights, strict=True)):
            queries = x[mask[:, v]]
            weights = weights if len(weights) else x.new_ones(1)  # a view of one training sample
            table = known.search(v, queries, len(weights))
            received = weighted_sums(known.rows[v][table], weights, self.beliefs)
            # A row that repeats a training row takes its place, with the edges that lead out of it.
            repeats = known.repeats(v, queries, table[:, :1])
            votes.append(self.votes[v][table[:, 0]].where(repeats, received))
        probabilities = (self.logits(votes, mask) / self.temperature).softmax(dim=1)
        parts = completed(xs, present, known.transferred_to(xs, mask, known.transfer_k), known)
        return probabilities, torch.cat([self.projection(part) for part in parts])
