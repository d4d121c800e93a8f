"""The report's plots, as images that need no other file."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from mvgraph import edges, plot
from mvgraph._arrays import to_numpy
from mvgraph.cluster.estimator import Estimator
from mvgraph.graph import MultiViewGraph
from mvgraph.plot._canvas import thin

MAX_SCORED = 4000  # samples; informativeness takes time quadratic in them
_FEWEST_OBSERVED = 20
_INK = "#39414d"
_STYLE = {
    "svg.fonttype": "none",  # text stays text, so the browser's fonts draw every script
    "svg.hashsalt": "mvgraph",  # the same fit gives the same page
    "font.size": 9.5,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], _INK),
    "axes.edgecolor": "#aab0ba",
}


def draw_all(model: Estimator, graph: MultiViewGraph) -> dict[str, str]:
    """Draw what this model and data have to show; return ``data:`` addresses by name."""
    points, views = plot.layout(model), graph.views
    plots: dict[str, Callable[..., Any]] = {
        "clusters": partial(plot.embedding, model, points=points),
    }
    if len(views) > 1:
        correlation, scores = _support(model, graph)
        plots["agreement"] = partial(plot.view_agreement, correlation, views)
        if not graph.mask.all():
            plots["by_pattern"] = partial(plot.embedding_by_pattern, model, graph, points=points)
            plots["patterns"] = partial(plot.missing_patterns, graph)
            selected = getattr(model, "selected_", None)
            plots["heatmap"] = partial(plot.informativeness_heatmap, scores, views)
            plots["violins"] = partial(
                plot.informativeness_violins, scores, views, selected=selected
            )
    if model.k_scores_ is not None:
        plots["k_scores"] = partial(plot.k_scores, model)
    history = getattr(model, "history_", None)
    if history is not None and len(history):
        plots["loss"] = partial(plot.loss_history, model)
        plots["terms"] = partial(plot.loss_history, model, stage=history["stage"].iloc[-1])
    tall = {"clusters", "by_pattern", *(("patterns", "agreement") if len(views) > 6 else ())}
    return {name: _image(draw, 4.2 if name in tall else 3.1) for name, draw in plots.items()}


def _support(model: Any, graph: MultiViewGraph) -> tuple[Any, Any]:
    """View correlation and informativeness: the model's own, or those of its scaled views."""
    if hasattr(model, "informativeness_"):
        return model.view_correlation_, model.informativeness_
    # A rare view must not drop out of the subsample.
    kept = [np.flatnonzero(seen)[:_FEWEST_OBSERVED] for seen in to_numpy(graph.mask).T]
    rows = np.unique(np.concatenate([thin(graph.num_samples, MAX_SCORED), *kept]))
    scaled = model.predictor_.scaling(model.schema_.match(graph.select(rows).cpu()))
    correlation = edges.view_correlation(scaled)
    return correlation, edges.informativeness(scaled, correlation)


def _image(draw: Callable[..., Any], height: float) -> str:
    svg = io.BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = Figure(figsize=(5.4, height), layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(svg, format="svg", dpi=190, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
