"""Saved models: the state of an estimator, which names its method and no class."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import torch

from mvgraph._devices import pick_device
from mvgraph._state import NewerFormat
from mvgraph.io.archive import version1
from mvgraph.io.archive.container import open_archive, write_archive
from mvgraph.io.archive.encoding import Refusal, tensor_codec
from mvgraph.io.archive.graphs import GRAPH_CODECS


def write_model(path: str | os.PathLike[str], state: dict[str, Any]) -> None:
    """Write an estimator's state to one file."""
    write_archive(path, "model", state, GRAPH_CODECS)


def read_model[Model](
    path: str | os.PathLike[str],
    builders: Mapping[str, Callable[[dict[str, Any], str | torch.device], Model]],
    device: str | torch.device,
) -> Model:
    """Read a state of any format version onto `device`, and hand it to its method's builder."""
    codecs = GRAPH_CODECS | {"tensor": tensor_codec(pick_device(device))}
    with open_archive(path, "model") as archive:
        state = archive.decode(codecs | version1.CODECS if archive.version == 1 else codecs)
        if (method := str(state["method"])[:80]) not in builders:
            raise Refusal(
                f"holds a model of the method {method}. Open it with {method}.load; or upgrade, "
                "if a newer mvgraph saved it."
            )
        try:
            return builders[method](state, device)
        except NewerFormat as error:
            raise Refusal(f"holds {error.args[0]!r}, from a newer mvgraph. Upgrade.") from None
