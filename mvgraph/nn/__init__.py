"""Torch modules, and the papers' equations as pure functions."""

from mvgraph.edges.latent import latent_points
from mvgraph.nn.lrgr.contrastive import (
    global_realignment_loss,
    local_refinement_loss,
    prototype_assignment,
    student_assignment,
)
from mvgraph.nn.lrgr.network import AdaptiveFusion, GCNEncoder, LRGRNetwork
from mvgraph.nn.neighborhoods import Neighborhoods
from mvgraph.nn.propagation import Propagation
from mvgraph.nn.si3.gaussian import (
    add_experts,
    coherence,
    gaussian_kl,
    impute_posterior,
    product_of_experts,
)
from mvgraph.nn.si3.mixture import MixturePrior
from mvgraph.nn.si3.network import SI3Network

__all__ = [
    "AdaptiveFusion",
    "GCNEncoder",
    "LRGRNetwork",
    "MixturePrior",
    "Neighborhoods",
    "Propagation",
    "SI3Network",
    "add_experts",
    "coherence",
    "gaussian_kl",
    "global_realignment_loss",
    "impute_posterior",
    "latent_points",
    "local_refinement_loss",
    "product_of_experts",
    "prototype_assignment",
    "student_assignment",
]
