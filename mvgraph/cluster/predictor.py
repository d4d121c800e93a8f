"""The part of a fitted model that places new samples."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from mvgraph._arrays import to_numpy
from mvgraph._state import from_state, to_state
from mvgraph.features.dense import warn_of_nan_cells
from mvgraph.features.scaling import Scaling
from mvgraph.graph import MultiViewGraph


@dataclass
class Predictor(ABC):
    """Everything that ``predict`` and ``transform`` read, constants included.

    A subclass is a dataclass, and its fields are its saved state. They may hold plain values,
    arrays, tensors, other dataclasses, and networks that keep their constructor's keywords in
    ``architecture``; and lists of all these. A field that is added later needs a default that
    changes nothing.
    """

    scaling: Scaling  #: from the user's units to the input of `infer`
    device: torch.device  #: where its tensors are; not saved

    @abstractmethod
    def infer(self, scaled: MultiViewGraph) -> tuple[Tensor, Tensor]:
        """The ``[M, K]`` probabilities and ``[M, d]`` embedding of scaled samples on `device`."""

    @torch.no_grad()
    def __call__(self, graph: MultiViewGraph) -> tuple[np.ndarray, np.ndarray]:
        """`infer` for samples in the user's units, which ``scaling.schema`` has matched."""
        warn_of_nan_cells(graph)
        scaled = self.scaling(copy.copy(graph).cpu()).to(self.device)
        return finite_arrays(*self.infer(scaled))

    def state(self) -> dict[str, Any]:
        """What a saved file holds of this predictor."""
        return {key: part for key, part in to_state(self).items() if key != "device"}

    @classmethod
    def from_state(cls, state: dict[str, Any], device: torch.device) -> Self:
        """Undo `state`, whose tensors are on `device`."""
        return from_state(cls, state | {"device": device})


def finite_arrays(probabilities: Tensor, embedding: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """A model's output for its user, or an error in place of labels that would mean nothing."""
    if not (probabilities.isfinite().all() and embedding.isfinite().all()):
        raise FloatingPointError(
            "The model's output is not finite: training diverged, or the values are far larger "
            "than those it was scaled for."
        )
    return to_numpy(probabilities), to_numpy(embedding)
