"""Gather a fit's facts and figures, and fill the page's template with them."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from mvgraph import __version__
from mvgraph._arrays import to_numpy
from mvgraph.cluster.estimator import Estimator
from mvgraph.graph import MultiViewGraph
from mvgraph.io.atomic import replacing
from mvgraph.plot import cluster_colors
from mvgraph.plot._canvas import MAX_DRAWN, short_names
from mvgraph.plot.samples import check_fitted_on
from mvgraph.report import figures, findings
from mvgraph.report.markers import marker_features


def render(
    model: Estimator,
    graph: MultiViewGraph,
    *,
    classes: pd.Series | None = None,
    title: str = "Clustering report",
) -> str:
    """Return the report as HTML, with no script and no link to another file.

    Parameters
    ----------
    model, graph
        A fitted estimator, and the data that it was fitted on.
    classes
        Known classes by sample ID, for all samples or some. By default the graph's, if it has any.
    title
        The page's heading.
    """
    check_fitted_on(model, graph)
    classes = findings.known_classes(graph) if classes is None else classes
    aligned = None if classes is None else findings.align_classes(model, classes)
    mask = to_numpy(graph.mask)
    dependence = findings.pattern_dependence(model.labels_, mask)
    environment = Environment(
        loader=PackageLoader("mvgraph.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": "{:,}".format, "percent": "{:.0%}".format}
    return environment.get_template("page.html").render(
        title=title,
        version=__version__,
        model=model,
        method=type(model).__name__,
        size=len(mask),
        incomplete=int((~mask).any(axis=1).sum()),
        confidence=model.probabilities_.max(axis=1).mean(),
        dependence=dependence,
        warning=findings.pattern_warning(dependence),
        labelled=0 if aligned is None else len(aligned),
        scores=None if classes is None else findings.known_scores(model, classes),
        score_names=findings.SCORE_NAMES,
        views=_views(graph),
        clusters=_clusters(model, graph, aligned),
        images=figures.draw_all(model, graph),
        max_drawn=MAX_DRAWN,
        max_scored=None if hasattr(model, "informativeness_") else figures.MAX_SCORED,
    )


def write(
    model: Estimator,
    graph: MultiViewGraph,
    path: str | PathLike[str],
    *,
    classes: pd.Series | None = None,
    title: str = "Clustering report",
) -> None:
    """Save the page of `render` at `path`, replacing an earlier file only once it is complete."""
    with replacing(Path(path).expanduser()) as file:
        file.write(render(model, graph, classes=classes, title=title).encode(errors="replace"))


def _views(graph: MultiViewGraph) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "width": store.x.shape[1],
            "observed": int(store.observed.sum()),
            "sparse": store.x.is_sparse,
        }
        for name, store in zip(graph.views, graph.node_stores, strict=True)
    ]


def _clusters(
    model: Estimator, graph: MultiViewGraph, classes: pd.Series | None
) -> list[dict[str, Any]]:
    """The contents of each cluster's card. A cluster that emptied has none."""
    labels, mask = model.labels_, to_numpy(graph.mask)
    markers: dict[tuple[int, str], list[Any]] = {}
    for row in marker_features(graph, labels, top=5 if len(graph.views) <= 4 else 2).itertuples():
        markers.setdefault((row.cluster, row.view), []).append(row)
    colors, names = cluster_colors(model.n_clusters_), short_names(graph.views)
    confidence, cards = model.probabilities_.max(axis=1), []
    known = {} if classes is None else dict(iter(classes.groupby(labels[classes.index])))
    for cluster, members in sorted(pd.Series(labels).groupby(labels).indices.items()):
        counts = known.get(cluster, pd.Series()).astype(str).value_counts()
        views = [
            {
                "name": name,
                "observed": share,
                "named": graph.column_names(view) is not None,
                "markers": markers.get((cluster, view), []),
            }
            for view, name, share in zip(graph.views, names, mask[members].mean(0), strict=True)
        ]
        cards.append(
            {
                "number": cluster,
                "color": colors[cluster],
                "size": len(members),
                "confidence": confidence[members].mean(),
                "classes": list(counts.items()),
                "views": views,
            }
        )
    return cards
