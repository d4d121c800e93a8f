"""What SI³'s experiments read from a fitted model, and the plug-in in front of a host."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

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


def score_with_details(model: Any, case: Case, seed: int) -> dict[str, Any]:
    """The scores, with SI³'s ``[N, V]`` informativeness or the plug-in's time."""
    scores = score(model, case, seed)
    if isinstance(model, mvg.SI3):
        scores["informativeness"] = model.informativeness_.astype(float).round(2)
    if isinstance(model, WithPlugIn):
        scores["plug_in_seconds"] = model.seconds_
    return scores


def informativeness_statistics(scores: Any) -> dict[str, float]:
    """Summarise ``[N, V]`` scores that are NaN where observed.

    ``by pattern`` is the percentage of their variance that the view and the sample's missing
    pattern explain, without a look at any feature.
    """
    scores = np.asarray(scores)
    sample, view = np.nonzero(~np.isnan(scores))
    pattern = np.unique(np.isnan(scores), axis=0, return_inverse=True)[1][sample]
    values = pd.Series(scores[sample, view])
    return {
        "mean": values.mean(),
        **{f"view {v}": mean for v, mean in values.groupby(view).mean().items()},
        "sd / mean, %": 100 * values.std() / values.mean(),
        "by pattern": 100 * values.groupby([view, pattern]).transform("mean").var() / values.var(),
    }
