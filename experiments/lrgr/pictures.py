"""LRGR's pictures of single runs."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import mvgraph as mvg
from experiments.figures import first_mask_panels


def neighborhoods(runs: pd.DataFrame) -> Figure:
    """Cosines among one imputed node, marked ?, and its neighbours. Ticks give the classes."""
    figure, panels = first_mask_panels(runs, "example", width=2.1, height=2.4)
    lowest = min((np.min(run.example) for _, run in panels), default=0)
    for ax, run in panels:
        image = ax.imshow(run.example, cmap="Blues", vmin=lowest, vmax=1)
        own, *others = map(str, run.example_classes)
        ticks = range(len(others) + 1), [f"{own}?", *others]
        ax.set_xticks(*ticks, size="x-small")
        ax.set_yticks(*ticks, size="x-small")
    if panels:
        figure.colorbar(image, ax=figure.axes, label="cosine", shrink=0.7)
    return figure


def layouts(runs: pd.DataFrame) -> Figure:
    """Each run's t-SNE, coloured by class."""
    figure, panels = first_mask_panels(runs, "points")
    for ax, run in panels:
        colors = np.array(mvg.plot.cluster_colors(max(run.classes) + 1))
        x, y = np.transpose(run.points)
        ax.scatter(x, y, s=5, c=colors[run.classes], linewidths=0)
        ax.set_axis_off()
    return figure
