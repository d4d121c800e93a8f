"""How a fitted GraphConsensus places new samples: one search in each view, and one round."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from mvgraph._memory import row_slices
from mvgraph.cluster.consensus.spaces import Projection, ViewSpaces
from mvgraph.cluster.predictor import Predictor
from mvgraph.edges import complete_views
from mvgraph.edges.lists import edges_into, weighted_sums
from mvgraph.edges.views import ViewNeighbors
from mvgraph.graph import MultiViewGraph
from mvgraph.nn.consensus import view_evidence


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

    def logits(self, votes: list[Tensor], mask: Tensor) -> Tensor:
        """The last round, from the votes that each view's observed samples receive."""
        logits = self.shares.clamp_min(1e-12).log().repeat(len(mask), 1)
        for received, background, seen in zip(votes, self.backgrounds, mask.T, strict=True):
            logits[seen] += view_evidence(received, background, self.doubt)
        return logits / mask.sum(dim=1, keepdim=True) ** self.redundancy

    def infer(self, scaled: MultiViewGraph) -> tuple[Tensor, Tensor]:
        known, mask, present = self.neighbors, scaled.mask, scaled.present
        xs = self.spaces([store.x for store in scaled.node_stores], present)
        votes = []
        for v, (x, weights) in enumerate(zip(xs, self.rank_weights, strict=True)):
            queries = x[mask[:, v]]
            table = known.search(v, queries, len(weights))
            received = weighted_sums(known.rows[v][table], weights, self.beliefs)
            # A row that repeats a training row takes its place, with the edges that lead out of it.
            repeats = known.repeats(v, queries, table[:, :1])
            votes.append(self.votes[v][table[:, 0]].where(repeats, received))
        probabilities = (self.logits(votes, mask) / self.temperature).softmax(dim=1)
        parts = completed(xs, present, known.transferred_to(xs, mask, known.transfer_k), known)
        return probabilities, torch.cat([self.projection(part) for part in parts])


def completed(
    xs: list[Tensor], present: Tensor, transferred: list[Tensor], known: ViewNeighbors
) -> Iterator[Tensor]:
    """Runs of rows with all views side by side, a missing one as its neighbours' mean."""
    for rows in row_slices(len(present), sum(x.shape[1] for x in xs)):
        incoming = [edges_into(edge_index, rows) for edge_index in transferred]
        parts = [x[rows] for x in xs]
        yield torch.cat(complete_views(parts, present[rows], incoming, sources=known.features), 1)
