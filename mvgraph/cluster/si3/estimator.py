"""SI³: a multi-view variational mixture that imputes only the well-supported missing views."""

import copy
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor
from torch.optim.lr_scheduler import CosineAnnealingLR, LRScheduler, StepLR

from mvgraph import edges
from mvgraph._arrays import to_numpy
from mvgraph._checks import check_choice, check_number, per_view
from mvgraph._memory import check_memory, row_slices
from mvgraph.cluster.consensus.estimator import GraphConsensus
from mvgraph.cluster.footprint import FLOAT
from mvgraph.cluster.kmeans import kmeans
from mvgraph.cluster.si3.posteriors import Posteriors
from mvgraph.cluster.training.estimator import NetworkEstimator
from mvgraph.cluster.training.steps import History, adam, batches, build_seeded, noise_generator
from mvgraph.edges.scores import Support, threshold_on_device
from mvgraph.features.dense import observed_rows
from mvgraph.graph import MultiViewGraph
from mvgraph.nn import SI3Network
from mvgraph.nn.si3.network import ViewEncoders
from mvgraph.transforms import ScaleViews, ViewScaler

_PRETRAIN_RATE = 1e-3
_COMPLETE_PER_CLUSTER = 10  # fewer complete samples than this are too few to start the mixture

_PRETRAIN_STEPS, _TRAIN_STEPS = 30, 300  # the default budgets
_LONGEST_EPOCH = 100  # batches, under those budgets
_CENTRE_RADIUS = 4.0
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
    threshold_ : float
        The score above which a position is imputed, in new samples too.
    view_correlation_ : ndarray
        ``[V, V]`` canonical correlations of the pretrained codes.
    codes_ : MultiViewGraph
        Those codes, on which the scores were computed.
    """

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
        random_state: int | None = None,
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

    def _likelihoods(self) -> list[str]:
        return per_view("likelihood", self.likelihood, self.schema_.views)

    def _bernoulli_views(self) -> list[int]:
        return [v for v, kind in enumerate(self._likelihoods()) if kind == "bernoulli"]

    def _prepare(self, graph: MultiViewGraph, generator: torch.Generator) -> ScaleViews:
        check_number("selection_ratio", self.selection_ratio, 0, 1)
        check_choice("selection", self.selection, ("informativeness", "random"))
        if self.selection_threshold is not None:
            check_number("selection_threshold", self.selection_threshold)
        for name in "coherence_weight", "guidance_weight", "mixture_learning_rate":
            check_number(name, getattr(self, name))
        for likelihood in self._likelihoods():
            check_choice("likelihood", likelihood, ("gaussian", "bernoulli"))
        unscaled = {v: _bernoulli_scaler(graph, v) for v in self._bernoulli_views()}
        scaling = self._start(graph, generator)
        scaling.scalers = [
            unscaled.get(v, scaler) for v, scaler in enumerate(scaling.scalers or [])
        ]
        return scaling

    def _own_memory(self, graph: MultiViewGraph, widths: list[int]) -> tuple[float, float]:
        """Codes, means and variances; and two distances from each selected position."""
        share = self.selection_ratio if self.selection_threshold is None else 0
        selected = share * float((~graph.mask).sum()) / graph.num_samples
        return 3 * FLOAT * graph.mask.numel() * self.latent_size, 2 * FLOAT * selected

    def _fit(self, graph: MultiViewGraph, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        if self.start_ is not None:  # a copy has no indexes, which SI³ never asks again
            self.start_.neighbors_ = copy.copy(self.start_.neighbors_)
        graph = self._inputs(graph, raw=self._bernoulli_views())
        xs, mask = [store.x for store in graph.node_stores], graph.mask
        build = partial(
            SI3Network,
            [x.shape[1] for x in xs],
            n_clusters=self.n_clusters_,
            hidden_sizes=self.hidden_sizes,
            latent_size=self.latent_size,
            likelihoods=self._likelihoods(),
            n_neighbors=self.n_neighbors,
        )
        network = self.network_ = build_seeded(build, generator).to(mask.device)
        history = History(self.progress, self._ranks)

        self._pretrain(xs, mask, history, generator)
        network.pretrained.load_state_dict(network.encoders.state_dict())
        self.codes_ = _codes(network.pretrained, graph)
        self._start_mixture(graph, generator)

        correlation = edges.view_correlation(self.codes_)
        codes = [store.x for store in self.codes_.node_stores]
        self.support_ = Support.fit(codes, mask, correlation)
        scores = self.support_(codes, mask)
        if self.selection == "random":  # from a copy, so that training draws as it otherwise would
            order = torch.randperm(int((~mask).sum()), generator=generator.clone_state())
            scores[~mask] = scores[~mask][order]
        self.threshold_ = float(self._threshold(scores))
        selected = (scores > self.threshold_) & ~graph.imputed
        self.view_correlation_, self.informativeness_ = to_numpy(correlation), to_numpy(scores)
        self.selected_ = to_numpy(selected)

        self._train(graph, scores, history, generator)
        self.history_ = history.table()
        with torch.no_grad():
            experts, present = _encode(network.encoders, graph), graph.present
            del graph, xs  # the searches below are the peak of a large fit
            self.posteriors_ = Posteriors.of(experts, present, mask, self.n_neighbors)
            z = self.posteriors_.fuse(experts, present, selected, keep=False)
            return self._calibrate(network.prior.log_joint(z)), z

    def _threshold(self, scores: Tensor) -> Tensor | float:
        if self.selection_threshold is not None:
            return self.selection_threshold
        return threshold_on_device(scores, self.selection_ratio)

    def _budget(self, given: int | None, steps: int, rows: int) -> tuple[int, int | None]:
        """The epochs asked for, or else enough for `steps`; and the most batches in one."""
        if given is not None:
            return given, None
        enough = math.ceil(steps / math.ceil(rows / self.batch_size))
        return max(enough, steps // 30), _LONGEST_EPOCH

    def _pretrain(
        self, xs: list[Tensor], mask: Tensor, history: History, generator: torch.Generator
    ) -> None:
        """Train each view's autoencoder alone, on its observed rows (Eq. 6)."""
        network, ranks = self.network_, self._ranks
        for v, (x, name) in enumerate(zip(xs, self.schema_.views, strict=True)):
            parts = torch.nn.ModuleList([network.encoders[v], network.decoders[v]])
            autoencode = ranks.parallel(partial(network.autoencode, v), parts)
            optimizer, observed = (
                adam(parts.parameters(), _PRETRAIN_RATE),
                mask[:, v].nonzero().ravel(),
            )
            epochs, most = self._budget(self.pretrain_epochs, _PRETRAIN_STEPS, len(observed))
            for _ in history.epochs(f"pretraining {name}", epochs):
                for rows in batches(observed, self.batch_size, generator, most):
                    batch = x[ranks.share(rows)]
                    loss = torch.nn.functional.mse_loss(autoencode(batch), batch)
                    history.step(optimizer, {"reconstruction": loss})

    @torch.no_grad()
    def _start_mixture(self, graph: MultiViewGraph, generator: torch.Generator) -> None:
        prior = self.network_.prior
        if self.start_ is not None:
            # Guidance draws each cluster to its component, so those only have to lie far apart.
            directions = torch.nn.init.orthogonal_(
                torch.empty(prior.mean.shape), generator=generator
            )
            prior.mean.copy_(_CENTRE_RADIUS * torch.nn.functional.normalize(directions, dim=1))
            prior.weight.requires_grad_(False).copy_(self._targets(self.start_).mean(dim=0))
            prior.renormalize()
            return
        mask, codes = graph.mask, [store.x for store in self.codes_.node_stores]
        complete = mask.all(dim=1)
        if complete.sum() >= _COMPLETE_PER_CLUSTER * self.n_clusters_:
            codes = [code[complete] for code in codes]
        else:
            # The views' codes are not aligned yet: a mean of those that happen to be observed would
            # cluster by missing pattern.
            transferred = edges.transfer_edges([store.x for store in graph.node_stores], mask)
            codes = edges.complete_views(codes, mask, transferred)
        start = partial(kmeans, torch.stack(codes).mean(dim=0), self.n_clusters_, generator)
        prior.mean.copy_(self._ranks.from_first(start, generator)[1])

    @staticmethod
    def _targets(start: GraphConsensus) -> Tensor:
        """The warm start's probabilities without its temperature, and squared."""
        logits = torch.as_tensor(start.probabilities_).clamp_min(1e-30).log()
        return (2 * start.temperature_ * logits).softmax(dim=1)

    def _train(
        self, graph: MultiViewGraph, scores: Tensor, history: History, generator: torch.Generator
    ) -> None:
        """Maximise Eq. 22: lines 4 to 17 of Algorithm 1."""
        network, ranks, samples = (
            self.network_,
            self._ranks,
            torch.arange(len(scores), device=scores.device),
        )
        groups = [
            {"params": [*network.encoders.parameters(), *network.decoders.parameters()]},
            {"params": network.prior.parameters(), "lr": self.mixture_learning_rate},
        ]
        optimizer = adam(groups, self.learning_rate)
        epochs, most = self._budget(self.epochs, _TRAIN_STEPS, len(samples))
        schedule: LRScheduler = StepLR(optimizer, step_size=10, gamma=0.9)
        targets = None
        if self.start_ is not None:
            schedule = CosineAnnealingLR(optimizer, epochs + 1)
            targets = self._targets(self.start_).to(scores.device)
        weights = {"coherence": self.coherence_weight, "guidance": self.guidance_weight}
        data = [store.x for store in graph.node_stores], graph.mask, graph.present, scores, targets
        noise = noise_generator(generator, scores.device, ranks)
        loss = ranks.parallel(partial(self._loss, *data, noise), network)

        for _ in history.epochs("training", epochs):
            for rows in batches(samples, self.batch_size, generator, most):
                history.step(optimizer, loss(ranks.share(rows)), weights, max_norm=10)
                network.prior.renormalize()
            schedule.step()

    def _loss(
        self,
        xs: list[Tensor],
        mask: Tensor,
        present: Tensor,
        scores: Tensor,
        targets: Tensor | None,
        generator: torch.Generator,
        rows: Tensor,
    ) -> dict[str, Tensor]:
        """The loss's terms on the batch `rows`."""
        batch, scores = [x[rows] for x in xs], scores[rows]
        return self.network_(
            batch,
            mask[rows],
            selected=scores > self._threshold(scores),
            noise=scores.new_empty(2, len(rows), self.latent_size).normal_(generator=generator),
            inputs=self._perturb(batch, generator),
            present=present[rows],
            targets=None if targets is None else targets[rows],
        )

    def _infer(self, graph: MultiViewGraph) -> tuple[Tensor, Tensor]:
        network, raw = self.network_, self._bernoulli_views()
        graph = self._inputs(graph, self._features(graph, raw), raw)
        codes = [store.x for store in _codes(network.pretrained, graph).node_stores]
        selected = (self.support_(codes, graph.mask) > self.threshold_) & ~graph.imputed
        z = self.posteriors_.fuse(_encode(network.encoders, graph), graph.present, selected)
        return (network.prior.log_joint(z) / self.temperature_).softmax(dim=1), z


@torch.no_grad()
def _encode(encoders: ViewEncoders, graph: MultiViewGraph) -> tuple[Tensor, Tensor]:
    """``[N, V, d]`` means and variances of all samples, a few thousand at a time."""
    xs, present = [store.x for store in graph.node_stores], graph.present
    empty = encoders([x[:0] for x in xs], present[:0])[0]
    mean, var = (empty.new_empty(len(present), *empty.shape[1:]) for _ in range(2))
    for rows in row_slices(len(present), max(max(p.shape) for p in encoders.parameters())):
        mean[rows], var[rows] = encoders([x[rows] for x in xs], present[rows])
    return mean, var


def _codes(encoders: ViewEncoders, graph: MultiViewGraph) -> MultiViewGraph:
    """The graph with each view's features replaced by its encoder's means."""
    return graph.with_features(_encode(encoders, graph)[0].unbind(dim=1))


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
