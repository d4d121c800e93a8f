"""How informativeness is spread over the missing positions (Fig. 5)."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import mvgraph as mvg
from experiments.figures import canvas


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
