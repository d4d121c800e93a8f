"""SI³: a multi-view variational mixture that imputes only the well-supported missing views."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from mvgraph import edges
from mvgraph._arrays import to_numpy
from mvgraph._checks import check_choice, check_number, per_view
from mvgraph._memory import check_memory
from mvgraph._random import Seed, build_seeded
from mvgraph.cluster.estimator import Clustering
from mvgraph.cluster.footprint import FLOAT
from mvgraph.cluster.si3.guidance import Guided, Unguided
from mvgraph.cluster.si3.posteriors import Posteriors
from mvgraph.cluster.si3.predictor import SI3Predictor, encode, encode_graph
from mvgraph.cluster.training.estimator import NetworkEstimator
from mvgraph.cluster.training.starts import WarmStart
from mvgraph.cluster.training.steps import History, adam, batches, noise_generator, with_noise
from mvgraph.edges.scores import Support, threshold_on_device
from mvgraph.features.dense import observed_rows
from mvgraph.features.view_scaler import ViewScaler
from mvgraph.graph import MultiViewGraph
from mvgraph.nn import SI3Network

_PRETRAIN_RATE = 1e-3
_PRETRAIN_STEPS, _TRAIN_STEPS = 30, 300  # the default budgets
_USUAL_EPOCH, _LONGEST_EPOCH = 30, 100  # batches; large data keeps the epochs of the usual
_PAPER: dict[str, Any] = {
    "init": "kmeans",
    "coherence_weight": 20.0,
    "scaling": "standard",
    "input_noise": 0.0,
    "hidden_sizes": (500, 500, 2000),
    "latent_size": 10,
    "pretrain_epochs": 200,
    "epochs": 300,
    "learning_rate": 5e-4,
    "mixture_learning_rate": 0.05,
}


class SI3(NetworkEstimator):
    """Cluster with a multi-view variational mixture that imputes only well-supported positions.

    The defaults are compact and start from `GraphConsensus`; `SI3.paper` has the paper's settings.
    See ``docs/si3.md`` for the equations and the departures from the paper.

    Parameters
    ----------
    n_clusters
        K; or ``"auto"`` or a sequence of candidates, for `GraphConsensus` to choose from.
    init
        ``"consensus"`` takes the metric and soft pseudo-labels of `GraphConsensus`. ``"kmeans"``
        is the paper's start from the pretrained codes.
    selection_ratio
        The share of missing positions to impute, from the most informative down. 0 gives DVIMC.
    selection_threshold
        If given, impute the positions that score above this instead.
    selection
        ``"random"`` shuffles the training samples' scores, and so imputes the same share at random.
        It is the control for ``"informativeness"``.
    coherence_weight, guidance_weight
        Weights of the coherence term (the paper's α) and of the warm start's pseudo-labels.
    likelihood
        ``"gaussian"`` or ``"bernoulli"``; one for all views, or a list or dict with one for each.
        A Bernoulli view holds values from 0 to 1, and is not scaled.
    scaling
        A method of `ScaleViews`, or a dict with one for each view.
    input_noise
        Standard deviation of the noise on the encoders' input during training.
    n_neighbors
        Latent neighbours for each imputed position.
    hidden_sizes, latent_size
        Widths of each encoder; decoders mirror them.
    pretrain_epochs, epochs
        By default as many as make 30 and 300 batches, and at least 1 and 10; an epoch then
        draws at most 100 batches. An epoch that you ask for passes over all samples.
    batch_size, learning_rate, mixture_learning_rate
        For Adam. Pretraining always runs at 1e-3.
    distributed
        Train together with the other ranks of a ``torchrun`` job. Each must be given all the
        data, and takes its share of each batch.
    device, progress, random_state
        ``"auto"`` takes CUDA where there is one. Progress bars show on a terminal, unless
        `progress` says otherwise. Global random state is never changed.

    Attributes
    ----------
    informativeness_, selected_ : ndarray
        ``[N, V]`` scores, NaN where observed, and the positions imputed for `labels_`.
    view_correlation_ : ndarray
        ``[V, V]`` canonical correlations of the pretrained codes.
    codes_ : MultiViewGraph
        Those codes, on which the scores were computed.
    """

    predictor_class = SI3Predictor
    informativeness_: np.ndarray
    selected_: np.ndarray
    view_correlation_: np.ndarray
    codes_: MultiViewGraph

    def __init__(
        self,
        n_clusters: int | str | Sequence[int] = "auto",
        *,
        init: str = "consensus",
        selection_ratio: float = 0.5,
        selection_threshold: float | None = None,
        selection: str = "informativeness",
        coherence_weight: float = 10.0,
        guidance_weight: float = 200.0,
        likelihood: str | Sequence[str] | Mapping[str, str] = "gaussian",
        scaling: str | Mapping[str, str] = "auto",
        input_noise: float = 0.5,
        n_neighbors: int = 10,
        hidden_sizes: Sequence[int] = (256,),
        latent_size: int = 32,
        pretrain_epochs: int | None = None,
        epochs: int | None = None,
        batch_size: int = 256,
        learning_rate: float = 4e-3,
        mixture_learning_rate: float = 0.01,
        distributed: bool = False,
        device: str | torch.device = "auto",
        progress: bool | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.selection_ratio = selection_ratio
        self.selection_threshold = selection_threshold
        self.selection = selection
        self.coherence_weight = coherence_weight
        self.guidance_weight = guidance_weight
        self.likelihood = likelihood
        self.scaling = scaling
        self.input_noise = input_noise
        self.n_neighbors = n_neighbors
        self.hidden_sizes = hidden_sizes
        self.latent_size = latent_size
        self.pretrain_epochs = pretrain_epochs
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.mixture_learning_rate = mixture_learning_rate
        self.distributed = distributed
        self.device = device
        self.progress = progress
        self.random_state = random_state

    @classmethod
    def paper(cls, n_clusters: int, **overrides: Any) -> Self:
        """The settings behind the paper's figures for Scene-15; keywords override them."""
        return cls(n_clusters, **_PAPER | overrides)

    @property
    def threshold_(self) -> float:
        """The score above which a position is imputed, in new samples too."""
        return self.predictor_.threshold

    def _cluster(self, graph: MultiViewGraph, generator: torch.Generator) -> Clustering:
        likelihoods = per_view("likelihood", self.likelihood, graph.views)
        self._check(graph)
        raw = {
            v: _bernoulli_scaler(graph, v) for v, k in enumerate(likelihoods) if k == "bernoulli"
        }
        start = self._start(graph, generator, raw)
        inputs, history = start.network_graph(), History(self.progress, self._ranks)
        mask, present = inputs.mask, inputs.present
        build = partial(
            SI3Network,
            [store.x.shape[1] for store in inputs.node_stores],
            n_clusters=start.n_clusters,
            hidden_sizes=self.hidden_sizes,
            latent_size=self.latent_size,
            likelihoods=likelihoods,
            n_neighbors=self.n_neighbors,
        )
        network = build_seeded(build, generator).to(mask.device)
        guidance: Guided | Unguided = Unguided(self._ranks)
        if isinstance(start, WarmStart):
            guidance = Guided(start.sharp_probabilities().to(mask.device))

        self._pretrain(network, inputs, history, generator)
        codes = encode_graph(network.pretrained, inputs)
        guidance.start_mixture(network.prior, inputs, codes, generator)
        correlation = edges.view_correlation(codes)
        support, scores = self._score(codes, correlation, generator)
        threshold = float(self._threshold(scores))
        selected = (scores > threshold) & ~inputs.imputed
        self._train(network, inputs, scores, guidance, history, generator)

        with torch.no_grad():
            experts = encode(network.encoders, inputs)
            del inputs  # the searches below are the peak of a large fit
            posteriors = Posteriors.of(experts, present, mask, self.n_neighbors)
            z = posteriors.fuse(experts, present, selected, keep=False)
            logits = network.prior.log_joint(z)
        temperature = start.temperature(logits)
        parts = start.input, network, support, threshold, posteriors, temperature
        details = {
            "start_": start.model,
            "history_": history.table(),
            "codes_": codes,
            "view_correlation_": to_numpy(correlation),
            "informativeness_": to_numpy(scores),
            "selected_": to_numpy(selected),
        }
        predictor = SI3Predictor(start.scaling, mask.device, *parts)
        probabilities = (logits / temperature).softmax(dim=1)
        return Clustering(predictor, start.scaled, probabilities, z, start.k_scores, details)

    def _check(self, graph: MultiViewGraph) -> None:
        check_number("selection_ratio", self.selection_ratio, 0, 1)
        check_choice("selection", self.selection, ("informativeness", "random"))
        if self.selection_threshold is not None:
            check_number("selection_threshold", self.selection_threshold)
        for name in "coherence_weight", "guidance_weight", "mixture_learning_rate":
            check_number(name, getattr(self, name))
        for likelihood in per_view("likelihood", self.likelihood, graph.views):
            check_choice("likelihood", likelihood, ("gaussian", "bernoulli"))
        super()._check(graph)

    def _own_memory(self, graph: MultiViewGraph, widths: list[int]) -> tuple[float, float]:
        """Codes, means and variances; and two distances from each selected position."""
        share = self.selection_ratio if self.selection_threshold is None else 0
        selected = share * float((~graph.mask).sum()) / graph.num_samples
        return 3 * FLOAT * graph.mask.numel() * self.latent_size, 2 * FLOAT * selected

    def _score(
        self, codes: MultiViewGraph, correlation: Tensor, generator: torch.Generator
    ) -> tuple[Support, Tensor]:
        """What scores a missing position (Eq. 11), and the training samples' scores."""
        zs, mask = [store.x for store in codes.node_stores], codes.mask
        support = Support.fit(zs, mask, correlation)
        scores = support(zs, mask)
        if self.selection == "random":  # from a copy, so that training draws as it otherwise would
            order = torch.randperm(int((~mask).sum()), generator=generator.clone_state())
            scores[~mask] = scores[~mask][order]
        return support, scores

    def _threshold(self, scores: Tensor) -> Tensor | float:
        if self.selection_threshold is not None:
            return self.selection_threshold
        return threshold_on_device(scores, self.selection_ratio)

    def _budget(self, given: int | None, steps: int, rows: int) -> tuple[int, int | None]:
        """The epochs asked for, or else enough for `steps`; and the most batches in one."""
        if given is not None:
            return given, None
        enough = math.ceil(steps / math.ceil(rows / self.batch_size))
        return max(enough, steps // _USUAL_EPOCH), _LONGEST_EPOCH

    def _pretrain(
        self,
        network: SI3Network,
        graph: MultiViewGraph,
        history: History,
        generator: torch.Generator,
    ) -> None:
        """Train each view's autoencoder alone on its observed rows (Eq. 6), and keep a copy."""
        ranks = self._ranks
        for v, (store, name) in enumerate(zip(graph.node_stores, graph.views, strict=True)):
            parts = torch.nn.ModuleList([network.encoders[v], network.decoders[v]])
            autoencode = ranks.parallel(partial(network.autoencode, v), parts)
            optimizer = adam(parts.parameters(), _PRETRAIN_RATE)
            observed = store.observed.nonzero().ravel()
            epochs, most = self._budget(self.pretrain_epochs, _PRETRAIN_STEPS, len(observed))
            for _ in history.epochs(f"pretraining {name}", epochs):
                for rows in batches(observed, self.batch_size, generator, most):
                    batch = store.x[ranks.share(rows)]
                    loss = torch.nn.functional.mse_loss(autoencode(batch), batch)
                    history.step(optimizer, {"reconstruction": loss})
        network.pretrained.load_state_dict(network.encoders.state_dict())

    def _train(
        self,
        network: SI3Network,
        graph: MultiViewGraph,
        scores: Tensor,
        guidance: Guided | Unguided,
        history: History,
        generator: torch.Generator,
    ) -> None:
        """Maximise Eq. 22: lines 4 to 17 of Algorithm 1."""
        ranks, samples = self._ranks, torch.arange(len(scores), device=scores.device)
        groups = [
            {"params": [*network.encoders.parameters(), *network.decoders.parameters()]},
            {"params": network.prior.parameters(), "lr": self.mixture_learning_rate},
        ]
        optimizer = adam(groups, self.learning_rate)
        epochs, most = self._budget(self.epochs, _TRAIN_STEPS, len(samples))
        schedule = guidance.schedule(optimizer, epochs)
        weights = {"coherence": self.coherence_weight, "guidance": self.guidance_weight}
        data = [store.x for store in graph.node_stores], graph.mask, graph.present, scores
        noise = noise_generator(generator, scores.device, ranks)
        loss = ranks.parallel(partial(self._loss, network, *data, guidance, noise), network)

        for _ in history.epochs("training", epochs):
            for rows in batches(samples, self.batch_size, generator, most):
                history.step(optimizer, loss(ranks.share(rows)), weights, max_norm=10)
                network.prior.renormalize()
            schedule.step()

    def _loss(
        self,
        network: SI3Network,
        xs: list[Tensor],
        mask: Tensor,
        present: Tensor,
        scores: Tensor,
        guidance: Guided | Unguided,
        generator: torch.Generator,
        rows: Tensor,
    ) -> dict[str, Tensor]:
        """The loss's terms on the batch `rows`."""
        batch, scores = [x[rows] for x in xs], scores[rows]
        return network(
            batch,
            mask[rows],
            selected=scores > self._threshold(scores),
            noise=scores.new_empty(2, len(rows), self.latent_size).normal_(generator=generator),
            inputs=with_noise(batch, self.input_noise, generator),
            present=present[rows],
            targets=guidance.targets_of(rows),
        )


def _bernoulli_scaler(graph: MultiViewGraph, v: int) -> ViewScaler:
    """A scaler that leaves view v's values as they are, once they are known to be fit for that."""
    store, name = graph.node_stores[v], graph.views[v]
    remedy = "Give it the Gaussian likelihood, under which it is reduced."
    check_memory(f"Making the Bernoulli view {name!r} dense", 12 * store.x.numel(), remedy)
    values = store.x.values() if store.x.is_sparse else store.x
    if ((values < 0) | (values > 1)).any():
        raise ValueError(
            f"View {name!r} has the Bernoulli likelihood, so its values must run from 0 to 1."
        )
    return ViewScaler.fit(observed_rows(store), "none", store.x.shape[1])
