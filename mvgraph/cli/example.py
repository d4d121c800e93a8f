"""The tables of ``mvgraph demo``."""

from pathlib import Path

import pandas as pd

from mvgraph import datasets
from mvgraph.cli.outputs import write_csv
from mvgraph.transforms import DropViews


def write_digits(folder: Path) -> None:
    """Write each view of the digits as a table of the samples that have it, and ``labels.csv``."""
    graph = DropViews(0.5, random_state=0)(datasets.load("digits"))
    ids = [f"image{row:04}" for row in graph.sample_ids]
    for view, values in graph.to_views().items():
        table = pd.DataFrame(values, index=ids).add_prefix(f"{view}_").dropna()
        write_csv(table, folder / f"{view}.csv", float_format="%.5g")
    write_csv(pd.DataFrame({"digit": graph.y}, index=ids), folder / "labels.csv")
