"""A model's embedding in two dimensions, coloured by cluster or by missing pattern."""

import colorsys

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D
from sklearn.manifold import TSNE
from sklearn.utils.validation import check_is_fitted

from mvgraph._checks import check_count
from mvgraph.cluster.estimator import Estimator
from mvgraph.graph import MultiViewGraph
from mvgraph.plot._canvas import MAX_DRAWN, PALETTE, axes, frameless, label, thin
from mvgraph.plot.patterns import pattern_names

_PATTERN_COLORS = (*PALETTE[4:9], *PALETTE[1:4])  # the first are not those of the first clusters
_COMPLETE, _RARE = "#b4bac4", PALETTE[-1]
_MAX_BADGES = 25  # among more clusters, a badge would hide the one that it names
_GOLDEN = 0.618034  # steps of this share of the colour wheel never come back to a hue


def cluster_colors(n_clusters: int) -> list[str]:
    """The colour of each cluster in `embedding` and in the report, as ``"#rrggbb"``."""
    more = [
        to_hex(colorsys.hls_to_rgb(c * _GOLDEN % 1, (0.68, 0.36, 0.52)[c % 3], 0.6))
        for c in range(len(PALETTE), n_clusters)
    ]
    return [*PALETTE[:n_clusters], *more]


def layout(model: Estimator, *, max_samples: int = MAX_DRAWN) -> pd.DataFrame:
    """Place a fitted model's `embedding_` in the plane by t-SNE.

    This is the slow part of `embedding` and `embedding_by_pattern`, so do it once for both.

    Returns
    -------
    pandas.DataFrame
        Columns ``x`` and ``y`` for at most `max_samples` random samples, indexed by their rows in
        `labels_`. The result is the same at each call.
    """
    check_is_fitted(model, "labels_")
    check_count("max_samples", max_samples)
    rows = thin(len(model.embedding_), max_samples)
    z = model.embedding_[rows]
    if z.shape[1] <= 2 or len(z) < 5 or not np.ptp(z, axis=0).any():
        plane = np.pad(z, [(0, 0), (0, 1)])[:, :2]
    else:
        perplexity = min(30, (len(z) - 1) / 3)
        plane = TSNE(perplexity=perplexity, max_iter=450, angle=0.8, random_state=0).fit_transform(
            z
        )
    return pd.DataFrame(plane, index=rows, columns=["x", "y"])


def embedding(
    model: Estimator, *, points: pd.DataFrame | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the samples by cluster, with each cluster's number on it.

    `points` is the result of `layout`, or any frame like it, such as one of UMAP coordinates.
    """
    points = layout(model) if points is None else points
    labels, plane = model.labels_[points.index], points[["x", "y"]].to_numpy()
    colors = np.array(cluster_colors(model.n_clusters_))
    ax = _scatter(ax, plane, colors[labels])
    for cluster in np.unique(labels):
        members = plane[labels == cluster]
        # On a member: the middle of a cluster in two pieces may lie among other clusters.
        middle = members[np.abs(members - np.median(members, axis=0)).sum(axis=1).argmin()]
        number = ax.annotate(str(cluster), middle, (0, 0), textcoords="offset points", ha="center")
        if model.n_clusters_ <= _MAX_BADGES:
            badge = {"boxstyle": "circle,pad=0.25", "fc": "white", "ec": colors[cluster]}
            number.set(size="small", weight="bold", va="center", bbox=badge)
        else:
            number.set(size="x-small", y=5)
    return ax


def embedding_by_pattern(
    model: Estimator,
    graph: MultiViewGraph,
    *,
    points: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the samples by missing pattern. Where the model copes with them, the colours mix.

    `graph` is the data that `model` was fitted on, and `points` is as in `embedding`.
    """
    check_fitted_on(model, graph)
    points = layout(model) if points is None else points
    names = pattern_names(graph)
    incomplete = ~graph.mask.all(dim=1).cpu().numpy()
    colors = dict.fromkeys(names[~incomplete][:1], _COMPLETE)
    colors |= zip(names[incomplete].value_counts().index, _PATTERN_COLORS, strict=False)
    shown = names.map(colors).fillna(_RARE).to_numpy()[points.index]
    ax = _scatter(ax, points[["x", "y"]].to_numpy(), shown)
    if names.nunique() > len(colors):
        colors["rarer patterns"] = _RARE
    ax.legend(
        [Line2D([], [], color=color, marker="o", linestyle="") for color in colors.values()],
        [label(name, 24) for name in colors],
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=3,
        frameon=False,
        fontsize="small",
        handletextpad=0,
        columnspacing=1,
    )
    return ax


def check_fitted_on(model: Estimator, graph: MultiViewGraph) -> None:
    """Refuse a graph whose rows or views are not those of the model's attributes."""
    check_is_fitted(model, "labels_")
    if graph.views != model.schema_.views or not np.array_equal(
        graph.sample_ids, model.sample_ids_
    ):
        raise ValueError(
            f"The graph has {graph.num_samples:,} samples in {graph.views}, and the model was "
            f"fitted on {len(model.labels_):,} in {model.schema_.views}. Give the data of the fit, "
            "with the same IDs in the same order."
        )


def _scatter(ax: Axes | None, plane: np.ndarray, colors: np.ndarray) -> Axes:
    ax = axes(ax)
    order = np.random.default_rng(0).permutation(len(plane))  # so that no group lies on top
    size = float(np.clip(14_000 / len(plane), 8, 36))
    x, y = plane[order].T
    ax.scatter(x, y, s=size, c=list(colors[order]), linewidths=0, rasterized=True)
    ax.set(xticks=[], yticks=[])
    frameless(ax)
    return ax
