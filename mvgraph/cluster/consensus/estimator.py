"""GraphConsensus: each view's kNN graph is one expert on a sample's cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from mvgraph._checks import check_count
from mvgraph._devices import pick_device
from mvgraph._memory import check_memory
from mvgraph._random import Seed
from mvgraph.cluster import footprint
from mvgraph.cluster.calibration import fit_temperature
from mvgraph.cluster.consensus.graphs import CLOSE_NEIGHBORS, ViewGraphs, fitting_k
from mvgraph.cluster.consensus.links import Links, expert, rank_weights
from mvgraph.cluster.consensus.predictor import ConsensusPredictor, completed
from mvgraph.cluster.consensus.search import PROPOSALS, Search
from mvgraph.cluster.consensus.spaces import Projection, ViewSpaces, principal_projection
from mvgraph.cluster.consensus.subsample import subsample, subsample_size
from mvgraph.cluster.estimator import Clustering, Estimator
from mvgraph.edges.effort import Effort
from mvgraph.edges.knn import MetricIndex
from mvgraph.features.scaling import Scaling
from mvgraph.graph import MultiViewGraph
from mvgraph.nn.consensus import DOUBT, refine_beliefs

_WIDTH = 64  # principal components kept of each view, and of their concatenation
_ANCHORS = 5  # samples of the subsample from which each sample takes its first beliefs
_FINAL_ROUNDS = 3
_PATIENCE = 5  # candidates for K to try past the best so far
_REDUNDANCY = 0.5  # views repeat each other in part, so n of them are worth about √n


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

    predictor_class = ConsensusPredictor
    agreement_: float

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
        random_state: Seed = None,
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

    def _cluster(self, graph: MultiViewGraph, generator: torch.Generator) -> Clustering:
        return self._cluster_and_link(graph, generator)[0]

    def _cluster_and_link(
        self, graph: MultiViewGraph, generator: torch.Generator
    ) -> tuple[Clustering, ViewGraphs]:
        """The clusters, and the graphs on which they were found."""
        device, candidates = pick_device(self.device), self._candidates(graph.num_samples)
        self._check(graph, device)
        scaling = Scaling.fit(graph, self.scaling, _WIDTH)
        scaled = scaling(graph)
        xs = [store.x.to(device) for store in scaled.node_stores]
        mask, present = scaled.mask.to(device), scaled.present.to(device)

        sample = subsample(mask, candidates[-1], generator)
        part = [x[sample] for x in xs], mask[sample], present[sample]
        n_clusters, k_scores = candidates[0], None
        if len(candidates) > 1:
            # Neighbourhoods must fit inside a cluster, so they need a rough K before there is one.
            rough = min(max(round(len(part[1]) ** 0.5 / 2), candidates[0]), candidates[-1])
            k_scores = self._score_counts(self._link(*part, rough, generator)[-1], candidates)
            n_clusters = int(k_scores.idxmax())

        spaces, graphs, projection, search = self._link(*part, n_clusters, generator)
        beliefs = search.propose(n_clusters, self.proposals, self.n_starts)
        beliefs, agreement = search.vote(search.refine(beliefs, self.n_rounds))
        experts, fused = search.experts, search.fused
        if len(fused) < len(mask):
            effort = replace(Effort.quick(), exact=False, scan=Effort.quick().scan // 2)
            anchors = MetricIndex(fused, _ANCHORS, "cosine", effort)
            graphs = ViewGraphs.search(spaces(xs, present), mask, self.n_neighbors, n_clusters)
            parts = completed(
                graphs.neighbors.features, present, graphs.transferred, graphs.neighbors
            )
            fused = torch.cat([projection(part) for part in parts])
            beliefs = embedding_bag(anchors(fused, _ANCHORS), beliefs[:, 0], mode="mean")[:, None]
            experts = list(map(expert, graphs.tables, graphs.neighbors.rows))

        beliefs = refine_beliefs(beliefs, experts, min(_FINAL_ROUNDS, self.n_rounds))[:, 0]
        votes = [propagate(beliefs[rows]) for rows, propagate in experts]
        predictor = ConsensusPredictor(
            scaling,
            device,
            spaces,
            graphs.neighbors,
            projection,
            rank_weights=[rank_weights(table) for table in graphs.tables],
            beliefs=beliefs,
            votes=votes,
            backgrounds=[received.mean(dim=0) for received in votes],
            shares=beliefs.mean(dim=0),
            doubt=DOUBT,
            redundancy=_REDUNDANCY,
            temperature=1.0,
        )
        logits = predictor.logits(votes, mask)
        predictor.temperature = fit_temperature(logits, agreement)
        probabilities = (logits / predictor.temperature).softmax(dim=1)
        details = {"agreement_": agreement}
        return Clustering(predictor, scaled, probabilities, fused, k_scores, details), graphs

    def _check(self, graph: MultiViewGraph, device: torch.device) -> None:
        check_count("n_neighbors", self.n_neighbors)
        check_count("n_starts", self.n_starts)
        check_count("n_rounds", self.n_rounds, low=0)
        if not self.proposals or not set(self.proposals) <= set(PROPOSALS):
            raise ValueError(f"proposals must list some of {PROPOSALS}, got {self.proposals!r}.")
        footprint.check_fit(graph, self._footprint(graph)[0], device)
        n_clusters = self._candidates(graph.num_samples)[0]
        partitions = 2 * len(self.proposals) * self.n_starts
        beliefs = subsample_size(graph.num_samples, n_clusters) * n_clusters * partitions
        what = f"Refining {partitions:,} partitions of {n_clusters:,} clusters"
        check_memory(what, 6 * footprint.FLOAT * beliefs, "Lower n_starts.", device)

    def _footprint(self, graph: MultiViewGraph) -> tuple[float, list[int]]:
        """The bytes that a fit needs, and the widths to which it reduces the views."""
        widths = [min(store.x.shape[1], _WIDTH) for store in graph.node_stores]
        n_clusters = self._candidates(graph.num_samples)[0]
        return footprint.consensus(graph, widths, self.n_neighbors, n_clusters), widths

    def _link(
        self,
        xs: list[Tensor],
        mask: Tensor,
        present: Tensor,
        n_clusters: int,
        generator: torch.Generator,
    ) -> tuple[ViewSpaces, ViewGraphs, Projection, Search]:
        """Learn the spaces, and build the graphs in them."""
        close = [fitting_k(CLOSE_NEIGHBORS, size, n_clusters) for size in mask.sum(dim=0).tolist()]
        spaces = ViewSpaces.fit(xs, mask, close if self.learn_metric else None)
        graphs = ViewGraphs.search(spaces(xs, present), mask, self.n_neighbors, n_clusters)
        known = graphs.neighbors
        side_by_side = torch.cat(
            list(completed(known.features, present, graphs.transferred, known))
        )
        projection = principal_projection(side_by_side, max(_WIDTH, n_clusters))
        fused, samples = projection(side_by_side), torch.arange(len(mask), device=mask.device)
        joint = Links.knn(fused, samples, known.transfer_k)
        return spaces, graphs, projection, Search(graphs.tables, mask, fused, joint, generator)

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
