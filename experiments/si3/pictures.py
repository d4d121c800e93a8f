"""How informativeness is spread over the missing positions (Fig. 5)."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import mvgraph as mvg
from experiments.figures import canvas


def statistics(scores: Any) -> dict[str, float]:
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


def informativeness(runs: pd.DataFrame) -> Figure:
    """On the first mask, a heat map at the highest rate, and a violin for each rate."""
    first = runs[runs["mask"] == 0].sort_values("rate")
    figure, axes = canvas(2 if len(first) else 0)
    if len(first):
        scores = [np.asarray(run) for run in first["informativeness"]]
        views = [f"view {v}" for v in range(scores[-1].shape[1])]
        mvg.plot.informativeness_heatmap(scores[-1], views, ax=axes[0])
        axes[0].set_title(first["case"].iloc[-1])
        columns = np.column_stack([rate.ravel() for rate in scores])
        mvg.plot.informativeness_violins(columns, first["rate"].astype(str).tolist(), ax=axes[1])
        axes[1].set(title=first["dataset"].iloc[-1], xlabel="rate")
    return figure
