"""The work of ``mvgraph cluster``."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import mvgraph
from mvgraph import report
from mvgraph.cli import describe, inputs
from mvgraph.cli.options import METHODS
from mvgraph.cli.outputs import CLUSTERS, MODEL, REPORT, write_csv
from mvgraph.cluster.estimator import Estimator


def estimator(
    method: str, n_clusters: int | range | str, seed: int, device: str, scaling: Any = "auto"
) -> Estimator:
    """The estimator that the options ask for."""
    counts = list(n_clusters) if isinstance(n_clusters, range) else n_clusters
    return getattr(mvgraph, METHODS[method])(
        counts, scaling=scaling, random_state=seed, device=device
    )


def cluster(
    files: Sequence[str],
    keywords: dict[str, Any],
    model: Estimator,
    folder: Path,
    *,
    with_report: bool = True,
) -> None:
    """Read `files`, fit `model`, say what came out, and write the results into `folder`."""
    graph, classes, _ = inputs.read_labelled(files, keywords)
    describe.data(graph, classes)
    given_ids, graph = graph.sample_ids, inputs.canonical(graph, sort_views=len(files) > 1)
    model.fit(graph)

    describe.clusters(model)
    if classes is not None:
        scores = report.known_scores(model, classes).rename(columns=report.findings.SCORE_NAMES)
        click.echo((100 * scores).to_string(float_format="{:.1f}".format))
    if warning := report.pattern_warning(report.pattern_dependence(model.labels_, graph.mask)):
        warnings.warn(warning, stacklevel=1)

    write_csv(model.to_frame().loc[given_ids], folder / CLUSTERS, float_format="%.4f")
    model.save(folder / MODEL)
    if with_report:
        report.write(model, graph, folder / REPORT, classes=classes)
