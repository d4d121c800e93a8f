"""Which views the samples have: the missing patterns, by name and as a picture."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from mvgraph._arrays import to_numpy
from mvgraph.graph import MultiViewGraph
from mvgraph.plot._canvas import BLUE, GREY, PALE, axes, frameless, short_names, view_ticks

_MAX_PATTERNS = 12


def rank_patterns(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ``[P, V]`` patterns from the commonest down, each sample's, and their counts."""
    # Far quicker than numpy.unique along an axis, which sorts the rows as records.
    codes = pd.DataFrame(~mask).groupby(list(range(mask.shape[1]))).ngroup().to_numpy()
    counts = np.bincount(codes)
    patterns = np.empty((len(counts), mask.shape[1]), dtype=bool)
    patterns[codes] = mask
    order = np.argsort(-counts, kind="stable")
    return patterns[order], order.argsort()[codes], counts[order]


def pattern_names(graph: MultiViewGraph) -> pd.Series:
    """Name each sample's missing pattern, such as ``"no protein"`` or ``"only rna"``.

    Examples
    --------
    >>> views = dict.fromkeys("abc", [[1.0], [2.0], [3.0]])
    >>> graph = MultiViewGraph.from_views(views, mask=[[1, 1, 1], [1, 0, 1], [0, 0, 1]])
    >>> pattern_names(graph).tolist()
    ['all views', 'no b', 'only c']
    """
    views = np.array(short_names(graph.views), dtype=object)

    def name(seen: np.ndarray) -> str:
        if seen.all():
            return "all views"
        word, listed = ("only", seen) if seen.mean() < 0.5 else ("no", ~seen)
        return f"{word} {', '.join(views[listed])}"

    patterns, codes, _ = rank_patterns(to_numpy(graph.mask))
    names = np.array([name(seen) for seen in patterns], dtype=object)
    return pd.Series(names[codes], index=graph.sample_ids, name="pattern")


def missing_patterns(graph: MultiViewGraph, *, ax: Axes | None = None) -> Axes:
    """Draw the twelve commonest missing patterns, a row each, beside their numbers of samples.

    A filled cell is an observed view.
    """
    ax = axes(ax)
    patterns, _, counts = rank_patterns(to_numpy(graph.mask))
    patterns = patterns[:_MAX_PATTERNS]
    counts, rest = np.split(counts, [_MAX_PATTERNS])
    height, width = patterns.shape
    ax.pcolormesh(
        np.arange(width + 1) - 0.5,
        np.arange(height + 1) - 0.5,
        patterns,
        cmap=ListedColormap([PALE, BLUE]),
        vmin=0,
        vmax=1,
        edgecolors="white",
        linewidth=2,
    )
    # The bars share the cells' axes, so their lengths are in units of the grid's width.
    lengths = 0.5 * width * counts / counts[0]
    bars = ax.barh(range(height), lengths, height=0.5, left=1.04 * width - 0.5, color=GREY)
    ax.bar_label(bars, [f"{n:,} ({n / graph.num_samples:.0%})" for n in counts], padding=4)
    ax.set(xlim=(-0.5, 2 * width - 0.5), ylim=(height - 0.5, -0.5), yticks=[])
    if height < 5:  # or else a few rows would stretch to fill the axes
        ax.set_box_aspect(0.12 * height)
    if len(rest):
        ax.set_xlabel(f"and {rest.sum():,} samples in {len(rest):,} rarer patterns")
    view_ticks(ax, graph.views)
    frameless(ax)
    return ax
