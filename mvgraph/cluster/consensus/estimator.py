"""GraphConsensus: each view's kNN graph is one expert on a sample's cluster."""

from collections.abc import Mapping, Sequence

import pandas as pd
import torch
from torch import Tensor

from mvgraph._checks import check_count
from mvgraph._devices import pick_device
from mvgraph._memory import check_memory
from mvgraph._random import Seed
from mvgraph.cluster import footprint
from mvgraph.cluster.consensus.counting import gap_scores, searched_scores
from mvgraph.cluster.consensus.graphs import WIDTH, Geometry, ViewGraphs
from mvgraph.cluster.consensus.plain import are_plain, credited_weights, plain_survey
from mvgraph.cluster.consensus.predictor import ConsensusPredictor
from mvgraph.cluster.consensus.repeats import distinct_samples, find_places
from mvgraph.cluster.consensus.search import PROPOSALS, Search
from mvgraph.cluster.consensus.solution import Solution
from mvgraph.cluster.consensus.subsample import subsample, subsample_size
from mvgraph.cluster.consensus.survey import Survey, Views
from mvgraph.cluster.estimator import Clustering, Estimator
from mvgraph.features.order import canonical_order
from mvgraph.features.scaling import Scaling
from mvgraph.graph import MultiViewGraph

_FINAL_ROUNDS = 3  # on the graphs of all samples, if only some were searched
_FEW_PLACES = 40  # so few distinct rows are the clusters, unless they form plain groups


class GraphConsensus(Estimator):
    """Cluster by a product of experts over the views' kNN graphs. It trains no network.

    It weighs the views, and looks for groups that gaps set apart. Where clusters overlap, it learns
    each view's metric from the other views' neighbours, proposes partitions, refines each by
    message passing on the views' own graphs, and lets the best ones vote. Above 15,000 samples it
    does that on a subsample, and refines the result on the graphs of all. The order of samples and
    views does not matter. See ``docs/consensus.md`` for the equations.

    Parameters
    ----------
    n_clusters
        K; or ``"auto"`` or a sequence of candidates, to choose it.
    n_neighbors
        Neighbours in each view's graph; fewer where the clusters are small.
    scaling
        A method of `ScaleViews`, or a dict by view. `view_kinds_` tells what ``"auto"`` chose.
    learn_metric
        Off, no metric is learned for clusters that overlap.
    proposals
        ``"merged"`` joins 1.5 K pieces into K; ``"spectral"`` clusters eigenvectors.
    n_starts
        Random starts. Each gives six merged partitions and two spectral ones.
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
    view_weights_ : pandas.Series
        How much each view counted, from 0.02 for an unrelated one to 1.

    Examples
    --------
    >>> a = [[0.0], [0.1], [0.2], [0.3], [0.4], [5.0], [5.1], [5.2], [5.3], [5.4]]
    >>> labels = GraphConsensus(2, random_state=0).fit_predict([a, a])
    >>> (labels == labels[0]).astype(int).tolist()
    [1, 1, 1, 1, 1, 0, 0, 0, 0, 0]
    """

    predictor_class = ConsensusPredictor
    agreement_: float
    view_weights_: pd.Series

    def __init__(
        self,
        n_clusters: int | str | Sequence[int] = "auto",
        *,
        n_neighbors: int = 20,
        scaling: str | Mapping[str, str] = "auto",
        learn_metric: bool = True,
        proposals: Sequence[str] = tuple(PROPOSALS),
        n_starts: int = 2,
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
        order, view_order = canonical_order(graph)
        scaling = Scaling.fit(graph, self.scaling, WIDTH, order)
        scaled = scaling(graph)
        everyone = Views(
            torch.arange(graph.num_samples, device=device),
            [scaled.node_stores[v].x.to(device) for v in view_order],
            scaled.mask[:, view_order].to(device),
            scaled.present[:, view_order].to(device),
            [scaling.scalers[v] for v in view_order],
        )
        order = order.to(device)
        sample = order[subsample(everyone.mask[order], candidates[-1], generator)]
        survey = self._survey(everyone.take(sample), candidates, generator)

        count, k_scores = survey.groups.count, None
        if len(candidates) == 1:
            chosen = plain_survey(survey, generator)
            survey, plain = chosen or survey, chosen is not None
        else:
            allowed = count in candidates or isinstance(self.n_clusters, str)
            plain = allowed and are_plain(survey, count, given=False)
            if plain:
                k_scores = gap_scores(survey, candidates)
            else:
                k_scores = self._score_counts(survey, candidates, generator)
        n_clusters = candidates[0] if k_scores is None else int(k_scores.idxmax())
        found, beliefs, agreement = self._partition(survey, n_clusters, plain, generator)

        samples, whole = survey.views.samples, len(sample) == len(order)
        solved = Solution(
            samples, found.spaces, found.projection, found.graphs, found.fused, beliefs
        )
        if len(samples) < len(order):
            solved = solved.extended(everyone, order, self.n_neighbors, copies=whole)
        rounds = 0 if whole else min(_FINAL_ROUNDS, self.n_rounds)
        solved = solved.in_given_order(view_order)
        predictor, probabilities = solved.predictor(scaling, rounds, agreement, plain=plain)
        weights = pd.Series(predictor.neighbors.view_weights, graph.views, name="weight")
        details = {"agreement_": agreement, "view_weights_": weights}
        clustering = Clustering(predictor, scaled, probabilities, solved.fused, k_scores, details)
        return clustering, solved.graphs

    def _survey(self, views: Views, candidates: list[int], generator: torch.Generator) -> Survey:
        """Of one sample for each place, unless the places themselves are the clusters."""
        places, exact = find_places(views.xs, views.mask)
        count = len(places.unique())
        if 2 * candidates[0] < count < len(places):
            distinct = views.take(distinct_samples(places))
            survey = Survey(distinct, _rough_count(distinct, candidates), generator)
            most = _FEW_PLACES if exact else candidates[-1]
            if len(candidates) == 1 or count > most or survey.groups.simple:
                return survey
        return Survey(views, _rough_count(views, candidates), generator)

    def _score_counts(
        self, survey: Survey, candidates: list[int], generator: torch.Generator
    ) -> pd.Series:
        search = Search(
            survey.geometry(self.n_neighbors, survey.n_clusters, learn=self.learn_metric), generator
        )

        def score(k: int) -> float:
            beliefs = search.propose(k, self.proposals, 1)
            return search.count_score(search.refine(beliefs, self.n_rounds // 2))

        return searched_scores(score, [k for k in candidates if k <= len(search.fused)])

    def _partition(
        self, survey: Survey, n_clusters: int, plain: bool, generator: torch.Generator
    ) -> tuple[Geometry, Tensor, float]:
        """The final geometry, the ``[N, K]`` beliefs, and the agreement of the proposals."""
        k, rounds = self.n_neighbors, self.n_rounds
        if plain:
            labels = survey.joined_groups(n_clusters)
            survey.weights = credited_weights(survey, labels)
            beliefs = torch.nn.functional.one_hot(labels).float()
            return survey.fit_metric(beliefs, k, power=0.5), beliefs, 1.0

        search = Search(survey.geometry(k, n_clusters, learn=self.learn_metric), generator)
        pool = search.propose(n_clusters, self.proposals, self.n_starts)
        if survey.groups.count >= n_clusters:
            pool = torch.cat(
                [pool, search.one_hot(survey.joined_groups(n_clusters)[:, None], n_clusters)], 1
            )
        pool = search.refine(pool, rounds)
        beliefs, agreement = search.vote(pool)
        if self.learn_metric and len(survey.xs) > 1:  # a lone view would only confirm itself
            search = Search(survey.fit_metric(beliefs[:, 0], k, power=0), generator)
            beliefs, agreement = search.vote(search.refine(pool, rounds // 2))
        return search.geometry, search.refine(beliefs, min(1, rounds))[:, 0], agreement

    def _check(self, graph: MultiViewGraph, device: torch.device) -> None:
        check_count("n_neighbors", self.n_neighbors)
        check_count("n_starts", self.n_starts)
        check_count("n_rounds", self.n_rounds, low=0)
        if not self.proposals or not set(self.proposals) <= set(PROPOSALS):
            raise ValueError(f"proposals must list some of {[*PROPOSALS]}, got {self.proposals!r}.")
        footprint.check_fit(graph, self._footprint(graph)[0], device)
        n_clusters = self._candidates(graph.num_samples)[0]
        partitions = self.n_starts * sum(PROPOSALS[kind] for kind in set(self.proposals))
        beliefs = subsample_size(graph.num_samples, n_clusters) * n_clusters * partitions
        what = f"Refining {partitions:,} partitions of {n_clusters:,} clusters"
        check_memory(what, 6 * footprint.FLOAT * beliefs, "Lower n_starts.", device)

    def _footprint(self, graph: MultiViewGraph) -> tuple[float, list[int]]:
        """The bytes that a fit needs, and the widths to which it reduces the views."""
        widths = [min(store.x.shape[1], WIDTH) for store in graph.node_stores]
        n_clusters = self._candidates(graph.num_samples)[0]
        return footprint.consensus(graph, widths, self.n_neighbors, n_clusters), widths


def _rough_count(views: Views, candidates: list[int]) -> int:
    """Neighbourhoods must fit inside a cluster, so they need a rough K before there is one."""
    return min(max(round(len(views.mask) ** 0.5 / 2), candidates[0]), candidates[-1])
