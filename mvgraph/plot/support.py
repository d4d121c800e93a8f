"""How well the views stand in for each other: their agreement, and informativeness."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from mvgraph._arrays import to_numpy
from mvgraph.plot._canvas import BLUE, ORANGE, PALE, axes, frameless, remark, thin, view_ticks

_NOTHING_MISSING = "No view is missing"


def view_agreement(correlation: Any, views: Sequence[str], *, ax: Axes | None = None) -> Axes:
    """Draw the ``[V, V]`` correlations of `edges.view_correlation` or `SI3.view_correlation_`."""
    correlation = _by_view("correlation", correlation, views)
    ax = axes(ax)
    others = np.where(np.eye(len(views), dtype=bool), np.nan, correlation)
    colors = colormaps["Blues"].with_extremes(bad=PALE)
    ax.imshow(others, cmap=colors, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    size = "medium" if len(views) <= 7 else "x-small"
    for u, v in np.argwhere(~np.isnan(others)).tolist():
        color = "white" if others[u, v] > 0.6 else "black"
        ax.text(v, u, f"{others[u, v]:.2f}", ha="center", va="center", color=color, size=size)
    ax.set_yticks(range(len(views)), view_ticks(ax, views))
    frameless(ax)
    return ax


def informativeness_heatmap(scores: Any, views: Sequence[str], *, ax: Axes | None = None) -> Axes:
    """Draw a row for each incomplete sample, by pattern and then score; observed views are grey.

    `scores` is the ``[N, V]`` result of `edges.informativeness`, or `SI3.informativeness_`.
    """
    scores = _by_view("scores", scores, views)
    ax = axes(ax)
    scores = scores[~np.isnan(scores).all(axis=1)]
    if not len(scores):
        return remark(ax, _NOTHING_MISSING)
    shown = scores[thin(len(scores))]
    shown = shown[np.lexsort([-np.nanmean(shown, axis=1), *np.isnan(shown).T[::-1]])]
    colors = colormaps["viridis"].with_extremes(bad=PALE)
    image = ax.imshow(shown, cmap=colors, vmin=0, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="informativeness").outline.set_visible(False)
    ax.set(yticks=[], ylabel=f"{len(scores):,} incomplete samples")
    view_ticks(ax, views)
    frameless(ax)
    return ax


def informativeness_violins(
    scores: Any, views: Sequence[str], *, selected: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw the spread and the median of the ``[N, V]`` `scores` in each view.

    With `selected`, such as `SI3.selected_`, a line marks the lowest score that was imputed.
    """
    scores = _by_view("scores", scores, views)
    ax = axes(ax)
    columns = {v: column[~np.isnan(column)] for v, column in enumerate(scores.T)}
    columns = {v: column for v, column in columns.items() if len(column)}
    if not columns:
        return remark(ax, _NOTHING_MISSING)
    shown = [column[thin(len(column))] for column in columns.values()]
    violins: Any = ax.violinplot(shown, list(columns), widths=0.7, showextrema=False)
    for body in violins["bodies"]:
        body.set(facecolor=BLUE, alpha=0.55)
    ax.scatter(list(columns), [np.median(c) for c in columns.values()], s=16, c="black", zorder=3)
    if selected is not None and (imputed := scores[to_numpy(selected)]).size:
        ax.axhline(imputed.min(), color=ORANGE, linestyle="--", label="imputed above this")
        ax.legend(frameon=False)
    ax.set(xlim=(-0.6, len(views) - 0.4), ylim=(0, None), ylabel="informativeness")
    view_ticks(ax, views)
    return ax


def _by_view(name: str, values: Any, views: Sequence[str]) -> np.ndarray:
    values = to_numpy(values)
    if values.ndim != 2 or values.shape[1] != len(views):
        raise ValueError(
            f"{name} has shape {values.shape}, but needs a column for each of {list(views)}."
        )
    return values
