"""What the estimators that train a network share: their options, and the warm start."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from mvgraph._checks import check_choice, check_count, check_number
from mvgraph.cluster._base import Estimator
from mvgraph.cluster._calibration import fit_temperature
from mvgraph.cluster._training import pick_device
from mvgraph.cluster.consensus import GraphConsensus
from mvgraph.graph import MultiViewGraph


class NetworkEstimator(Estimator):
    """An estimator whose clusters come from a trained network.

    Attributes
    ----------
    network_ : torch.nn.Module
    start_ : GraphConsensus or None
        The warm start. Score ``start_.labels_`` beside `labels_` to see what training added.
    history_ : pandas.DataFrame
        The loss and its terms in each epoch of each stage.
    """

    init: str
    scaling: str | Mapping[str, str]
    max_width: int | None
    n_neighbors: int
    hidden_sizes: Sequence[int]
    latent_size: int
    pretrain_epochs: int | None
    epochs: int | None
    batch_size: int
    learning_rate: float
    device: str | torch.device

    def _start(self, graph: MultiViewGraph, generator: torch.Generator) -> None:
        """Check the shared options, and run GraphConsensus if it is to choose K or to start."""
        check_choice("init", self.init, ("consensus", "kmeans"))
        for name in "n_neighbors", "latent_size", "batch_size":
            check_count(name, getattr(self, name))
        for name in "pretrain_epochs", "epochs":
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), low=0)
        if not isinstance(self.hidden_sizes, Sequence):
            raise ValueError(f"hidden_sizes must be a list of widths, got {self.hidden_sizes!r}.")
        for size in self.hidden_sizes:
            check_count("Each of hidden_sizes", size)
        check_number("learning_rate", self.learning_rate)
        pick_device(self.device)

        candidates = self._candidates(graph.num_samples)
        self.n_clusters_, self.k_scores_, self.start_ = candidates[0], None, None
        if self.init == "consensus" or len(candidates) > 1:
            start = GraphConsensus(
                self.n_clusters, device=self.device, random_state=self.random_state
            )
            start._fit_checked(graph, generator)
            self.n_clusters_, self.k_scores_ = start.n_clusters_, start.k_scores_
            self.start_ = start if self.init == "consensus" else None

    def _calibrate(self, logits: Tensor) -> Tensor:
        """Probabilities that are on average no more confident than the warm start's.

        A network soon becomes sure of its own pseudo-labels, right or wrong.
        """
        self.temperature_ = 1.0
        if self.start_ is not None:
            confidence = float(self.start_.probabilities_.max(axis=1).mean())
            self.temperature_ = fit_temperature(logits, confidence)
        return (logits / self.temperature_).softmax(dim=1)
