"""Open a saved model of any of mvgraph's methods."""

import os

import torch

from mvgraph.cluster.consensus.estimator import GraphConsensus
from mvgraph.cluster.estimator import Estimator
from mvgraph.cluster.lrgr.estimator import LRGR
from mvgraph.cluster.si3.estimator import SI3
from mvgraph.io.archive.models import read_model


def load_model(path: str | os.PathLike[str], device: str | torch.device = "auto") -> Estimator:
    """Read an estimator that its ``save`` wrote. Nothing in the file can run as code.

    Parameters
    ----------
    path
        The file.
    device
        Where the model is to predict, wherever it was fitted; ``"auto"`` takes CUDA where there is
        one. It replaces the model's own `device` parameter, unless that names the same place.

    Examples
    --------
    >>> import tempfile
    >>> a = [[0.0], [0.1], [0.2], [0.3], [0.4], [5.0], [5.1], [5.2], [5.3], [5.4]]
    >>> model = GraphConsensus(2, random_state=0).fit([a, a])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/model.mvg")
    ...     load_model(f"{folder}/model.mvg")
    GraphConsensus(n_clusters=2, random_state=0)
    """
    builders = {method.__name__: method._from_state for method in (GraphConsensus, LRGR, SI3)}
    return read_model(path, builders, device)
