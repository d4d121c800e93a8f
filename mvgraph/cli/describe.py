"""Data and models in a few lines of text, for ``mvgraph inspect`` and as a fit goes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from mvgraph.cli import applying, inputs
from mvgraph.cli.outputs import MODEL
from mvgraph.cluster.estimator import Estimator
from mvgraph.graph import MultiViewGraph
from mvgraph.io.excerpts import listing
from mvgraph.plot import pattern_names


def files(paths: Sequence[str], keywords: dict[str, Any]) -> None:
    """Describe one saved model, or data with enough of its names to show a misreading."""
    path = Path(paths[0])
    if len(paths) == 1 and (path.suffix == Path(MODEL).suffix or (path / MODEL).is_file()):
        model = applying.load(path, "cpu")
        clusters(model)
        schema = model.schema_
        for view, width, names in zip(schema.views, schema.widths, schema.columns, strict=True):
            click.echo(f"  {view}: {width:,} features, {_columns(names)}")
        return
    graph, classes, notes = inputs.read_labelled(paths, keywords)
    data(graph, classes)
    click.echo(f"Sample IDs: {listing(graph.sample_ids, 3)}")
    for view in graph.views:
        click.echo(f"Columns of {view}: {_columns(graph.column_names(view))}")
    counts = pattern_names(graph).value_counts()
    click.echo(f"Patterns: {listing([f'{name} ({n:,})' for name, n in counts.items()], 8)}")
    for origin, guesses in notes.items():
        click.echo("\n  ".join([f"Read {origin} with", *guesses]))
    graph.check_linked()


def _columns(names: np.ndarray | None) -> str:
    return "unnamed" if names is None else listing(names, 3)


def data(graph: MultiViewGraph, classes: pd.Series | None) -> None:
    """Print the samples and views, and how many samples have a known class."""
    click.echo(graph)
    if classes is not None:
        click.echo(f"  labels: {classes.nunique():,} classes, for {len(classes):,} samples")


def clusters(model: Estimator) -> None:
    """Print a fitted model's number of clusters and their sizes."""
    sizes = np.bincount(model.labels_, minlength=model.n_clusters_)
    chosen = "" if model.k_scores_ is None else " (chosen from the data)"
    click.echo(
        f"{type(model).__name__}: {model.n_clusters_} clusters{chosen}, of sizes {listing(sizes)}"
    )
    weights = getattr(model, "view_weights_", None)
    if weights is not None:
        for view, kind in model.view_kinds_.items():
            click.echo(f"  {view}: weight {weights[view]:.2f}" + (f", as {kind}" if kind else ""))
