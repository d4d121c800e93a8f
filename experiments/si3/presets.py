"""The settings of SI³ and of its hosts in each protocol. The paper's depend on the data set."""

from collections.abc import Callable
from functools import partial
from typing import Any

import mvgraph as mvg
from experiments.hosts import DCP, GIMVC
from experiments.si3.measures import WithPlugIn

Factory = Callable[..., Any]

_BY_DATASET: dict[str, dict[str, Any]] = {
    "caltech7": {"coherence_weight": 5.0, "epochs": 200},
    "coil100": {"coherence_weight": 10.0, "batch_size": 512},
    "multi_fashion": {"coherence_weight": 10.0, "likelihood": "bernoulli"},
}
_SI3: dict[str, Factory] = {
    "paper": mvg.SI3.paper,
    "default": mvg.SI3,
    # The paper's method in a small network. No warm start steers it, so the ablations can show.
    "cold": partial(
        mvg.SI3.paper,
        coherence_weight=10.0,
        hidden_sizes=(256, 256),
        pretrain_epochs=20,
        epochs=40,
        learning_rate=2e-3,
    ),
    "tiny": partial(mvg.SI3.paper, hidden_sizes=(8,), pretrain_epochs=1, epochs=1),
}
HOSTS: dict[str, dict[str, Factory]] = {
    "full": {"GIMVC": GIMVC, "DCP": DCP},
    "reduced": {
        "GIMVC": partial(GIMVC, widths=(64, 128), steps=300, learning_rate=0.01),
        "DCP": partial(
            DCP, widths=(128, 128, 128), predictor_widths=(128,), max_steps=500, learning_rate=0.003
        ),
    },
    "tiny": {
        "GIMVC": partial(GIMVC, widths=(8,), steps=2),
        "DCP": partial(DCP, widths=(8,), latent_size=8, predictor_widths=(8,), max_steps=2),
    },
}


def si3(preset: str, dataset: str) -> Factory:
    """A factory of SI³ for one data set."""
    return partial(_SI3[preset], **(_BY_DATASET.get(dataset, {}) if preset == "paper" else {}))


def with_plug_in(host: Factory, ratio: float, scores: str = "informativeness") -> Factory:
    """A factory of `host` behind the plug-in; at a ratio of 0, of the host alone."""

    def make(n_clusters: int, random_state: int) -> WithPlugIn:
        plug_in = mvg.transforms.SelectiveImpute(ratio, scores=scores, random_state=random_state)
        return WithPlugIn(plug_in, host(n_clusters, random_state=random_state))

    return make if ratio else host
