"""GraphConsensus: each view's kNN graph is one expert on a sample's cluster."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from mvgraph import edges
from mvgraph._checks import check_count
from mvgraph._memory import row_slices
from mvgraph.cluster import footprint
from mvgraph.cluster.calibration import fit_temperature
from mvgraph.cluster.consensus.links import Links, expert, rank_weights
from mvgraph.cluster.consensus.search import PROPOSALS, Search
from mvgraph.cluster.consensus.spaces import ViewSpaces, principal_projection
from mvgraph.cluster.consensus.subsample import subsample
from mvgraph.cluster.estimator import Estimator
from mvgraph.cluster.training.steps import pick_device
from mvgraph.edges.index import QUICK
from mvgraph.edges.knn import MetricIndex
from mvgraph.edges.support import edges_into
from mvgraph.edges.views import ViewNeighbors
from mvgraph.graph import MultiViewGraph
from mvgraph.nn.consensus import refine_beliefs, view_evidence
from mvgraph.transforms import ScaleViews

_WIDTH = 64  # principal components kept of each view, and of their concatenation
_CLOSE_NEIGHBORS = 10  # for the metric, the transfer and the joint graph
_ANCHORS = 5  # samples of the subsample from which each sample takes its first beliefs
_FINAL_ROUNDS = 3
_PATIENCE = 5  # candidates for K to try past the best so far


class GraphConsensus(Estimator):
    """Cluster by a product of experts over the views' kNN graphs. It trains no network.

    It learns each view's metric from the other views' neighbours, proposes partitions, refines each
    by message passing on the views' own graphs, and lets the best ones vote. Above 15,000 samples
    it does that on a subsample, and refines the result on the graphs of all. See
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
        footprint.check_fit(graph, self._footprint(graph)[0], pick_device(self.device))
        return ScaleViews(self.scaling, max_width=_WIDTH).fit(graph)

    def _footprint(self, graph: MultiViewGraph) -> tuple[float, list[int]]:
        """The bytes that a fit needs, and the widths to which it reduces the views."""
        widths = [min(store.x.shape[1], _WIDTH) for store in graph.node_stores]
        n_clusters = self._candidates(graph.num_samples)[0]
        return footprint.consensus(graph, widths, self.n_neighbors, n_clusters), widths

    def _fit(self, graph: MultiViewGraph, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        xs, mask, present = [store.x for store in graph.node_stores], graph.mask, graph.present
        candidates = self._candidates(graph.num_samples)
        sample = subsample(mask, candidates[-1], generator)
        part = [x[sample] for x in xs], mask[sample], present[sample]
        self.n_clusters_ = candidates[0]
        self.k_scores_: pd.Series | None = None
        if len(candidates) > 1:
            # Neighbourhoods must fit inside a cluster, so they need a rough K before there is one.
            rough = min(max(round(len(part[1]) ** 0.5 / 2), candidates[0]), candidates[-1])
            self.k_scores_ = self._score_counts(self._link(*part, rough, generator), candidates)
            self.n_clusters_ = int(self.k_scores_.idxmax())

        search = self._link(*part, self.n_clusters_, generator)
        beliefs = search.propose(self.n_clusters_, self.proposals, self.n_starts)
        beliefs, self.agreement_ = search.vote(search.refine(beliefs, self.n_rounds))
        experts, fused = search.experts, search.fused
        if len(fused) < len(mask):
            anchors = MetricIndex(fused, _ANCHORS, "cosine", exact=False, scan=QUICK // 2)
            tables = self._search_views(xs, mask, present, self.n_clusters_)
            fused = self._embed(self.neighbors_.xs, present)
            beliefs = embedding_bag(anchors(fused, _ANCHORS), beliefs[:, 0], mode="mean")[:, None]
            experts = list(map(expert, tables, self.neighbors_.rows))

        self.beliefs_ = refine_beliefs(beliefs, experts, min(_FINAL_ROUNDS, self.n_rounds))[:, 0]
        self.votes_ = [propagate(self.beliefs_[rows]) for rows, propagate in experts]
        self.shares_ = self.beliefs_.mean(dim=0)
        self.backgrounds_ = [votes.mean(dim=0) for votes in self.votes_]
        logits = self._logits(self.votes_, mask)
        self.temperature_ = fit_temperature(logits, self.agreement_)
        return (logits / self.temperature_).softmax(dim=1), fused

    def _link(
        self,
        xs: list[Tensor],
        mask: Tensor,
        present: Tensor,
        n_clusters: int,
        generator: torch.Generator,
    ) -> Search:
        """Learn the spaces, and build the graphs in them."""
        close = [_limit(_CLOSE_NEIGHBORS, size, n_clusters) for size in mask.sum(dim=0).tolist()]
        self.spaces_ = ViewSpaces.fit(xs, mask, close if self.learn_metric else None)
        tables = list(self._search_views(xs, mask, present, n_clusters))
        completed = torch.cat(list(self._completed(self.neighbors_.xs, present)))
        self.projection_ = principal_projection(completed, max(_WIDTH, n_clusters))
        fused, samples = self.projection_(completed), torch.arange(len(mask), device=mask.device)
        joint = Links.knn(fused, samples, self.neighbors_.transfer_k)
        return Search(tables, mask, fused, joint, generator)

    def _search_views(
        self, xs: list[Tensor], mask: Tensor, present: Tensor, n_clusters: int
    ) -> Iterator[Tensor]:
        """Make these the samples in which all searches look, and find their own neighbours."""
        sizes, close = mask.sum(dim=0).tolist(), _limit(_CLOSE_NEIGHBORS, len(mask), n_clusters)
        self.view_neighbors_ = [_limit(self.n_neighbors, size, n_clusters) for size in sizes]
        self.neighbors_ = ViewNeighbors(
            self.spaces_(xs, present), mask, self.n_neighbors, scan=QUICK, transfer_k=close
        )
        return (self.neighbors_.own(v, k) for v, k in enumerate(self.view_neighbors_))

    def _completed(
        self, xs: list[Tensor], present: Tensor, mask: Tensor | None = None
    ) -> Iterator[Tensor]:
        """Runs of rows with all views side by side, a missing one as its neighbours' mean.

        `mask` is that of new samples, and None for the training samples.
        """
        known = self.neighbors_
        found = known.transferred(known.transfer_k, None if mask is None else (xs, mask))
        for rows in row_slices(len(present), sum(x.shape[1] for x in xs)):
            incoming = [edges_into(edge_index, rows) for edge_index in found]
            parts = [x[rows] for x in xs]
            yield torch.cat(
                edges.complete_views(parts, present[rows], incoming, sources=known.xs), 1
            )

    def _embed(self, xs: list[Tensor], present: Tensor, mask: Tensor | None = None) -> Tensor:
        return torch.cat([self.projection_(x) for x in self._completed(xs, present, mask)])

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
        logits = self.shares_.clamp_min(1e-12).log().repeat(len(mask), 1)
        for received, background, seen in zip(votes, self.backgrounds_, mask.T, strict=True):
            logits[seen] += view_evidence(received, background)
        # Views repeat each other in part, so n of them are worth about √n independent ones.
        return logits / mask.sum(dim=1, keepdim=True).sqrt()

    def _infer(self, graph: MultiViewGraph) -> tuple[Tensor, Tensor]:
        known, mask, present = self.neighbors_, graph.mask, graph.present
        xs = self.spaces_([store.x for store in graph.node_stores], present)
        votes = []
        for v, (x, k) in enumerate(zip(xs, self.view_neighbors_, strict=True)):
            queries = x[mask[:, v]]
            table = known.search(v, queries, k)
            weights = rank_weights(table).repeat(len(table), 1)
            received = embedding_bag(
                known.rows[v][table], self.beliefs_, per_sample_weights=weights, mode="sum"
            )
            # A row that repeats a training row takes its place, with the edges that lead out of it.
            repeats = known.repeats(v, queries, table[:, :1])
            votes.append(self.votes_[v][table[:, 0]].where(repeats, received))
        probabilities = (self._logits(votes, mask) / self.temperature_).softmax(dim=1)
        return probabilities, self._embed(xs, present, mask)


def _limit(k: int, size: int, n_clusters: int) -> int:
    """At most half the mean cluster, or four if they fit in it."""
    mean = size // n_clusters
    return min(k, max(mean // 2, min(4, mean - 1), 1))
