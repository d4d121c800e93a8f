"""How a fit went: the choice of K, and the loss."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter
from sklearn.utils.validation import check_is_fitted

from mvgraph._checks import check_choice
from mvgraph.cluster.estimator import Estimator
from mvgraph.plot._canvas import BLUE, ORANGE, axes, label
from mvgraph.plot.samples import cluster_colors


def k_scores(model: Estimator, *, ax: Axes | None = None) -> Axes:
    """Draw the score of each K that the model tried, and mark the one that it chose."""
    check_is_fitted(model, "labels_")
    scores, chosen = model.k_scores_, model.n_clusters_
    if scores is None:
        raise ValueError(f"K was given as {chosen}. Fit with n_clusters='auto' to have it scored.")
    ax = axes(ax)
    ax.plot(scores.index, scores.to_numpy(), color=BLUE, marker="o", markersize=4)
    ax.axvline(chosen, color=ORANGE, linestyle="--", zorder=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel=f"number of clusters (chosen: {chosen})", ylabel="score")
    return ax


def loss_history(model: Estimator, *, stage: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw each stage's loss in `history_` by epoch, or the loss of one `stage` and its terms."""
    check_is_fitted(model, "labels_")
    history = getattr(model, "history_", None)
    if history is None or history.empty:
        raise ValueError(f"This {type(model).__name__} trained no epoch, so it has no loss.")
    stages = dict(iter(history.set_index("epoch").groupby("stage", sort=False)))
    if stage is None:
        curves = {name: epochs["loss"] for name, epochs in stages.items()}
    else:
        check_choice("stage", stage, list(stages))
        curves = dict(stages[stage].drop(columns="stage").dropna(axis=1, how="all").items())
    ax = axes(ax)
    for (name, curve), color in zip(curves.items(), cluster_colors(len(curves)), strict=True):
        ax.plot(curve.index, curve.to_numpy(), ".-", color=color, ms=3, label=label(name, 24))
    low, high = ax.dataLim.intervaly
    if 0 < 100 * low < high:  # stages and terms can differ by orders of magnitude
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter(NullFormatter())
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="epoch", ylabel="loss")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return ax
