"""GraphConsensus: each view's kNN graph is one expert on a sample's cluster."""

from collections.abc import Mapping, Sequence

import pandas as pd
import torch
from torch import Tensor

from mvgraph import edges
from mvgraph._checks import check_count
from mvgraph.cluster._base import Estimator
from mvgraph.cluster._calibration import fit_temperature
from mvgraph.cluster._links import Links, rank_weights
from mvgraph.cluster._search import PROPOSALS, Search
from mvgraph.cluster._spaces import ViewSpaces, principal_projection
from mvgraph.cluster._training import pick_device
from mvgraph.edges.views import nearest_with_repeats
from mvgraph.graph import MultiViewGraph
from mvgraph.nn.beliefs import view_evidence
from mvgraph.transforms import ScaleViews

_WIDTH = 64  # principal components kept of each view, and of their concatenation
_CLOSE_NEIGHBORS = 10  # for the metric, the transfer and the joint graph
_FINAL_ROUNDS = 3
_PATIENCE = 5  # candidates for K to try past the best so far


class GraphConsensus(Estimator):
    """Cluster by a product of experts over the views' kNN graphs. It trains no network.

    It learns each view's metric from the other views' neighbours, proposes partitions, refines each
    by message passing on the views' own graphs, and lets the best ones vote. See
    ``docs/consensus.md`` for the equations.

    Parameters
    ----------
    n_clusters
        K; or ``"auto"`` or a sequence of candidates, to choose it.
    n_neighbors
        Neighbours in each view's graph; fewer where the clusters are small.
    scaling
        A method of `ScaleViews`, or a dict with one for each view.
    learn_metric
        Off, neighbours are found by plain cosine.
    proposals
        ``"merged"`` joins 2K k-means pieces into K; ``"spectral"`` clusters eigenvectors.
    n_starts
        Random starts. Each gives two partitions of each kind.
    n_rounds
        Rounds of message passing on each partition.
    device
        ``"auto"`` takes CUDA where there is one.
    random_state
        The seed. Global random state is never used or changed.

    Attributes
    ----------
    agreement_ : float
        The mean share of samples on which the other partitions agreed with the best one.

    Examples
    --------
    >>> a = [[0.0], [0.1], [0.2], [0.3], [0.4], [5.0], [5.1], [5.2], [5.3], [5.4]]
    >>> labels = GraphConsensus(2, random_state=0).fit_predict([a, a])
    >>> (labels == labels[0]).astype(int).tolist()
    [1, 1, 1, 1, 1, 0, 0, 0, 0, 0]
    """

    def __init__(
        self,
        n_clusters: int | str | Sequence[int] = "auto",
        *,
        n_neighbors: int = 20,
        scaling: str | Mapping[str, str] = "auto",
        learn_metric: bool = True,
        proposals: Sequence[str] = PROPOSALS,
        n_starts: int = 3,
        n_rounds: int = 10,
        device: str | torch.device = "auto",
        random_state: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.scaling = scaling
        self.learn_metric = learn_metric
        self.proposals = proposals
        self.n_starts = n_starts
        self.n_rounds = n_rounds
        self.device = device
        self.random_state = random_state

    def _prepare(self, graph: MultiViewGraph, generator: torch.Generator) -> ScaleViews:
        check_count("n_neighbors", self.n_neighbors)
        check_count("n_starts", self.n_starts)
        check_count("n_rounds", self.n_rounds, low=0)
        if not self.proposals or not set(self.proposals) <= set(PROPOSALS):
            raise ValueError(f"proposals must list some of {PROPOSALS}, got {self.proposals!r}.")
        return ScaleViews(self.scaling, max_width=_WIDTH).fit(graph)

    def _fit(self, graph: MultiViewGraph, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        graph = graph.to(pick_device(self.device))
        candidates = self._candidates(graph.num_samples)
        self.n_clusters_ = candidates[0]
        self.k_scores_: pd.Series | None = None
        if len(candidates) > 1:
            # Neighbourhoods must fit inside a cluster, so they need a rough K before there is one.
            rough = min(max(round(graph.num_samples**0.5 / 2), candidates[0]), candidates[-1])
            self.k_scores_ = self._score_counts(self._link(graph, rough, generator), candidates)
            self.n_clusters_ = int(self.k_scores_.idxmax())

        search = self._link(graph, self.n_clusters_, generator)
        beliefs = search.propose(self.n_clusters_, self.proposals, self.n_starts)
        beliefs, self.agreement_ = search.vote(search.refine(beliefs, self.n_rounds))
        self.beliefs_ = search.refine(beliefs, min(_FINAL_ROUNDS, self.n_rounds))[:, 0]
        self.votes_ = [propagate(self.beliefs_[rows]) for rows, propagate in search.experts]
        logits = self._logits(self.votes_, self.mask_)
        self.temperature_ = fit_temperature(logits, self.agreement_)
        return (logits / self.temperature_).softmax(dim=1), search.fused

    def _link(self, graph: MultiViewGraph, n_clusters: int, generator: torch.Generator) -> Search:
        """Learn the spaces, and build the graphs in them."""

        def limit(k: int, size: int) -> int:  # half the mean cluster, or four if they fit in it
            mean = size // n_clusters
            return min(k, max(mean // 2, min(4, mean - 1), 1))

        xs, mask = [store.x for store in graph.node_stores], graph.mask
        sizes = mask.sum(dim=0).tolist()
        close = [limit(_CLOSE_NEIGHBORS, size) for size in sizes] if self.learn_metric else None
        self.spaces_ = ViewSpaces.fit(xs, mask, close)
        self.features_, self.mask_ = self.spaces_(xs, mask), mask
        self.view_neighbors_ = [limit(self.n_neighbors, size) for size in sizes]
        graphs = [
            Links.knn(x[seen], seen.nonzero().ravel(), k)
            for x, seen, k in zip(self.features_, mask.T, self.view_neighbors_, strict=True)
        ]
        self.close_neighbors_ = limit(_CLOSE_NEIGHBORS, len(mask))
        completed = self._complete(self.features_, mask)
        self.projection_ = principal_projection(completed, max(_WIDTH, n_clusters))
        fused = self.projection_(completed)
        joint = Links.knn(fused, torch.arange(len(mask), device=mask.device), self.close_neighbors_)
        return Search(graphs, mask, fused, joint, generator)

    def _complete(self, xs: list[Tensor], mask: Tensor) -> Tensor:
        """All views side by side, a missing one as the mean of its transferred neighbours."""
        found = edges.transfer_edges(
            self.features_, self.mask_, self.close_neighbors_, queries=(xs, mask)
        )
        return torch.cat(edges.complete_views(xs, mask, found, sources=self.features_), dim=1)

    def _score_counts(self, search: Search, candidates: list[int]) -> pd.Series:
        """Score rising K until the best lies well behind, then fill the gaps around the best."""
        scores: dict[int, float] = {}

        def add(k: int) -> None:
            beliefs = search.refine(search.propose(k, self.proposals, 1), self.n_rounds // 2)
            scores[k] = search.count_score(beliefs)

        def best() -> int:
            return max(sorted(scores), key=scores.__getitem__)

        for k in candidates:
            if k >= 1.1 * max(scores, default=0) or k == candidates[-1]:
                add(k)
                if sum(tried > best() for tried in scores) >= _PATIENCE and k >= 1.5 * best():
                    break
        while True:
            place = candidates.index(best())
            untried = [k for k in candidates[max(place - 1, 0) : place + 2] if k not in scores]
            if not untried:
                return pd.Series(scores, name="score").sort_index().rename_axis("n_clusters")
            add(untried[-1])

    def _logits(self, votes: list[Tensor], mask: Tensor) -> Tensor:
        """The last round, from the votes that each view's observed samples receive."""
        logits = self.beliefs_.mean(dim=0).clamp_min(1e-12).log().repeat(len(mask), 1)
        for received, known, seen in zip(votes, self.votes_, mask.T, strict=True):
            logits[seen] += view_evidence(received, known.mean(dim=0))
        # Views repeat each other in part, so n of them are worth about √n independent ones.
        return logits / mask.sum(dim=1, keepdim=True).sqrt()

    def _infer(self, graph: MultiViewGraph) -> tuple[Tensor, Tensor]:
        graph = graph.to(self.mask_.device)
        mask = graph.mask
        xs = self.spaces_([store.x for store in graph.node_stores], mask)
        votes = []
        for v, (x, seen) in enumerate(zip(xs, self.mask_.T, strict=True)):
            base, k = self.features_[v][seen], self.view_neighbors_[v]
            table, repeats = nearest_with_repeats(base, x[mask[:, v]], k, "cosine")
            received = rank_weights(table) @ self.beliefs_[seen][table]
            # A row that repeats a training row takes its place, with the edges that lead out of it.
            votes.append(self.votes_[v][table[:, 0]].where(repeats[:, :1], received))
        probabilities = (self._logits(votes, mask) / self.temperature_).softmax(dim=1)
        return probabilities, self.projection_(self._complete(xs, mask))
