"""Figures of the mean and the standard deviation over masks, drawn from the runner's rows."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import mvgraph as mvg
from experiments.storage import DONE
from experiments.tables import values

_MARKERS = "osD^vP"


def canvas(panels: int, *, width: float = 3.3, height: float = 2.9) -> tuple[Figure, list[Axes]]:
    """A figure with rows of up to four panels. It does not go through pyplot."""
    columns, rows = min(panels, 4), math.ceil(panels / 4)
    figure = Figure((width * columns + 1, height * max(rows, 1)), layout="constrained")
    if not panels:
        figure.suptitle("No run")
    axes = [figure.add_subplot(rows, columns, panel + 1) for panel in range(panels)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def lines(runs: pd.DataFrame, x: str = "rate", measure: str = "acc", by: str = "dataset") -> Figure:
    """A line for each method along `x`, in a panel for each value of `by`."""
    figure, panels = _panels(runs, x, measure, by)
    for ax, mean, spread in panels:
        for i, (method, color) in enumerate(_colors(mean)):
            y, error = mean[method].dropna(), spread[method]
            marker = _MARKERS[i % len(_MARKERS)]
            ax.errorbar(
                y.index,
                y,
                error[y.index],
                label=method,
                color=color,
                marker=marker,
                ms=4,
                capsize=2,
            )
    return _with_legend(figure)


def bars(runs: pd.DataFrame, x: str = "rate", measure: str = "acc", by: str = "dataset") -> Figure:
    """A bar for each method at each `x`, in a panel for each value of `by`."""
    figure, panels = _panels(runs, x, measure, by)
    for ax, mean, spread in panels:
        places, width = np.arange(len(mean)), 0.8 / mean.shape[1]
        for i, (method, color) in enumerate(_colors(mean)):
            middles = places - 0.4 + (i + 0.5) * width
            ax.bar(middles, mean[method], width, yerr=spread[method], color=color, label=method)
        ax.set_xticks(places, map(str, mean.index))
    return _with_legend(figure)


def heatmap(runs: pd.DataFrame, x: str, y: str, measure: str = "acc", by: str = "case") -> Figure:
    """The mean at each `x` and `y`, in a panel for each value of `by`."""
    figure, panels = _panels(runs.assign(method=runs[y]), x, measure, by, ylabel=y)
    for ax, mean, _ in panels:
        image = ax.imshow(mean.T, cmap="Blues", origin="lower", aspect="auto")
        for (i, j), value in np.ndenumerate(mean):
            box = {"fc": "white", "lw": 0, "alpha": 0.8}
            ax.text(i, j, f"{value:.1f}", ha="center", va="center", size="small", bbox=box)
        ax.set_xticks(range(len(mean)), map(str, mean.index))
        ax.set_yticks(range(mean.shape[1]), map(str, mean.columns))
        figure.colorbar(image, label=measure)
    return figure


def first_mask_panels(
    runs: pd.DataFrame, column: str, *, width: float = 3.3, height: float = 2.9
) -> tuple[Figure, list[tuple[Axes, Any]]]:
    """A titled panel for each run on the first mask that measured `column`, and that run's row."""
    shown = runs[runs.reindex(columns=[column])[column].notna() & (runs["mask"] == 0)]
    figure, axes = canvas(len(shown), width=width, height=height)
    panels = list(zip(axes, shown.itertuples(), strict=True))
    for ax, run in panels:
        ax.set_title(f"{run.method}\n{run.case}", size="medium")
    return figure, panels


def _panels(
    runs: pd.DataFrame, x: str, measure: str, by: str, ylabel: str | None = None
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame, pd.DataFrame]]]:
    """Axes, means and deviations, by `x` and method. A point with an unfinished run is NaN."""
    runs = runs.assign(value=values(runs, measure).where(runs["status"] == DONE))
    groups = [pair for pair in runs.groupby(by, sort=False) if pair[1]["value"].notna().any()]
    figure, axes = canvas(len(groups))
    panels = []
    for ax, (name, group) in zip(axes, groups, strict=True):
        ax.set(title=str(name), xlabel=x, ylabel=ylabel or measure)
        cells = group.groupby([x, "method"])["value"]
        mean, spread = (
            statistic.unstack().reindex(columns=runs["method"].unique())
            for statistic in (cells.apply(lambda cell: cell.mean(skipna=False)), cells.std())
        )
        panels.append((ax, mean, spread.fillna(0)))
    return figure, panels


def _colors(mean: pd.DataFrame) -> Iterator[tuple[str, str]]:
    return zip(mean.columns, mvg.plot.cluster_colors(mean.shape[1]), strict=True)


def _with_legend(figure: Figure) -> Figure:
    handles, labels = figure.axes[0].get_legend_handles_labels() if figure.axes else ([], [])
    if len(labels) > 1:
        columns = min(len(labels), 2 * len(figure.axes))
        figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
    return figure
