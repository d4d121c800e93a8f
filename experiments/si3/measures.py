"""What SI³'s experiments read from a fitted model, and the plug-in in front of a host."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

import mvgraph as mvg
from experiments.cases import Case
from experiments.scoring import score


@dataclass
class WithPlugIn:
    """Any estimator behind `SelectiveImpute`. A fit leaves the plug-in's CPU time in `seconds_`."""

    plug_in: mvg.transforms.SelectiveImpute
    host: Any

    def fit_predict(self, graph: mvg.MultiViewGraph) -> np.ndarray:
        started = time.process_time()
        filled = self.plug_in(graph)
        self.seconds_ = time.process_time() - started
        return self.host.fit_predict(filled)


def with_details(model: Any, case: Case, seed: int) -> dict[str, Any]:
    """The scores, with SI³'s ``[N, V]`` informativeness or the plug-in's time."""
    scores = score(model, case, seed)
    if isinstance(model, mvg.SI3):
        scores["informativeness"] = model.informativeness_.astype(float).round(2)
    if isinstance(model, WithPlugIn):
        scores["plug_in_seconds"] = model.seconds_
    return scores
