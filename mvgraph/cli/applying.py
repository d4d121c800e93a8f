"""The work of ``mvgraph predict`` and ``mvgraph impute``."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import mvgraph
from mvgraph.cli import inputs
from mvgraph.cli.outputs import MODEL, write_csv
from mvgraph.cluster.estimator import Estimator


def load(path: Path, device: str) -> Estimator:
    """Load a model from its file, or from the folder of results that holds it."""
    return mvgraph.load_model(path / MODEL if path.is_dir() else path, device=device)


def predict(model: Estimator, files: Sequence[str], keywords: dict[str, Any], path: Path) -> None:
    """Write the clusters of the samples in `files`."""
    graph = inputs.read_new(files, keywords, model.schema_)
    click.echo(graph)
    write_csv(model.to_frame(graph), path, float_format="%.4f")


def imputed_names(view: str) -> tuple[str, str]:
    """The file names for a view's values and their uncertainty, valid on any system."""
    stem = re.sub(r'[<>:"/\\|?*%\x00-\x1f]', lambda match: f"%{ord(match[0]):02X}", view)
    return f"{stem}.imputed.csv", f"{stem}.uncertainty.csv"


def impute(model: Estimator, files: Sequence[str], keywords: dict[str, Any], folder: Path) -> None:
    """Write every view of the samples in `files`, filled in, and the uncertainty of each value."""
    graph = inputs.read_new(files, keywords, model.schema_)
    click.echo(graph)
    imputed = model.impute(graph)
    for view in model.schema_.views:
        for name, tables in zip(imputed_names(view), imputed, strict=True):
            write_csv(tables[view], folder / name)
