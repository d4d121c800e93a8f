"""Save and load estimators: their parameters, and whatever fitted attributes they have."""

import os
from dataclasses import fields
from typing import Any

import torch

from mvgraph.cluster.consensus.estimator import GraphConsensus
from mvgraph.cluster.consensus.spaces import Projection, ViewSpaces
from mvgraph.cluster.estimator import Estimator
from mvgraph.cluster.lrgr.estimator import LRGR
from mvgraph.cluster.si3.estimator import SI3
from mvgraph.cluster.si3.posteriors import Posteriors
from mvgraph.cluster.training.steps import build_seeded, pick_device
from mvgraph.edges.scores import Support
from mvgraph.edges.views import ViewNeighbors
from mvgraph.graph.schema import Schema
from mvgraph.impute.imputer import Imputer
from mvgraph.impute.readout import ReadOut
from mvgraph.io.archive.container import read_archive, write_archive
from mvgraph.io.archive.encoding import Codec, tensor_codec
from mvgraph.nn import LRGRNetwork, Neighborhoods, SI3Network
from mvgraph.transforms import ScaleViews, ViewScaler

# With `ScaleViews` and the archive's own, these are all the classes that a file can ask for.
_ESTIMATORS = (GraphConsensus, LRGR, SI3)
_NETWORKS = (LRGRNetwork, SI3Network)
_DATACLASSES = (
    Imputer,
    Neighborhoods,
    Posteriors,
    Projection,
    ReadOut,
    Schema,
    Support,
    ViewNeighbors,
    ViewScaler,
    ViewSpaces,
)


def save_model(model: Estimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to one file."""
    write_archive(path, "model", model, _codecs("cpu"))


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
    return read_archive(path, "model", Estimator, _codecs(device))


def _codecs(device: str | torch.device) -> dict[str, Codec]:
    place = pick_device(device)
    codecs = [
        *(_estimator_codec(cls, device) for cls in _ESTIMATORS),
        *(_network_codec(cls, place) for cls in _NETWORKS),
        *map(_dataclass_codec, _DATACLASSES),
        Codec(ScaleViews, vars, _join_scaling),
    ]
    return {codec.cls.__name__: codec for codec in codecs} | {"tensor": tensor_codec(place)}


def _estimator_codec(cls: type, device: str | torch.device) -> Codec:
    def split(model: Estimator) -> list[Any]:
        return [model.get_params(deep=False), model._fitted()]

    def join(parts: list[Any]) -> Estimator:
        parameters, fitted = parts
        model = cls(**parameters)
        vars(model).update(fitted)
        if not _same_place(model.device, device):
            model.device = device
        return model

    return Codec(cls, split, join)


def _same_place(saved: str | torch.device, device: str | torch.device) -> bool:
    return (pick_device(saved) if saved == "auto" else torch.device(saved)) == pick_device(device)


def _network_codec(cls: type, place: torch.device) -> Codec:
    def join(parts: list[Any]) -> torch.nn.Module:
        options, weights, training = parts
        network = build_seeded(lambda: cls(**options), torch.Generator())
        network.load_state_dict(weights)
        return network.to(place).train(training)

    return Codec(cls, lambda net: [net.options, net.state_dict(), net.training], join)


def _dataclass_codec(cls: type) -> Codec:
    def split(value: Any) -> dict[str, Any]:
        return {field.name: getattr(value, field.name) for field in fields(value)}

    return Codec(cls, split, lambda parts: cls(**parts))


def _join_scaling(state: dict[str, Any]) -> ScaleViews:
    scaling = ScaleViews()
    scaling.__dict__.update(state)
    return scaling
