"""From the FILES of a command to a graph: naming views, ordering samples, and matching a model."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from mvgraph._arrays import to_numpy, to_scipy
from mvgraph.graph import MultiViewGraph
from mvgraph.graph.categories import level_name
from mvgraph.graph.schema import Schema
from mvgraph.io.reader import read_with_notes
from mvgraph.io.sources import view_name

_UNLABELLED = ""  # no table can hold this class, since an empty cell means none


def _sources(files: Sequence[str]) -> dict[str, str]:
    """The paths by view name. ``NAME=FILE`` gives a name, unless a file is called just that."""
    sources: dict[str, str] = {}
    for text in files:
        name, _, path = text.partition("=")
        if not (name and path) or Path(text).exists():
            name, path = view_name(Path(text)), text
        if name in sources:
            raise ValueError(
                f"{sources[name]} and {path} both give a view {name!r}. Name them as NAME=FILE."
            )
        sources[name] = path
    return sources


def read_labelled(
    files: Sequence[str], keywords: dict[str, Any]
) -> tuple[MultiViewGraph, pd.Series | None, dict[str, list[str]]]:
    """Read the samples, the known classes of those that have one, and the guesses made."""
    from mvgraph.report.findings import known_classes  # predict and impute need no matplotlib

    graph, notes = read_with_notes(_sources(files), unlabelled=_UNLABELLED, **keywords)
    classes = known_classes(graph)
    known = None if classes is None else classes[classes != _UNLABELLED]
    return graph.without_labels(), known, notes


def read_new(files: Sequence[str], keywords: dict[str, Any], schema: Schema) -> MultiViewGraph:
    """Read samples for a fitted model, and give their views the names that the model knows."""
    fitted = _fitted_columns(schema)
    graph, _ = read_with_notes(_sources(files), allow_empty_views=True, fitted=fitted, **keywords)
    given: dict[str, str] = {}
    for view in graph.views:
        known = view if view in schema.views else _recognise(view, Schema.of(graph), schema)
        if known in given:
            raise ValueError(
                f"{given[known]!r} and {view!r} are both the model's view {known!r}. Give one, or "
                "name them as NAME=FILE."
            )
        if known != view:
            click.echo(f"Taking {view!r} as the model's view {known!r}.")
        given[known] = view
    return graph.rename_views({old: new for new, old in given.items()})


def _fitted_columns(schema: Schema) -> dict[str, list[str]]:
    """The columns of a model's tables, each with its levels if it is a category."""
    fitted: dict[str, list[str]] = {c: [] for own in _table_columns(schema).values() for c in own}
    for levels in schema.levels or ():
        for category, level in filter(None, () if levels is None else levels):
            fitted[str(category)].append(level_name(category, level).removeprefix(f"{category}="))
    return fitted


def _table_columns(schema: Schema) -> dict[str, set[str]]:
    named = ((view, schema.table_columns(v)) for v, view in enumerate(schema.views))
    return {view: set(map(str, names)) for view, names in named if names is not None}


def _recognise(view: str, new: Schema, fitted: Schema) -> str:
    """The model's view whose columns these are. A width alone is too weak a sign."""
    have, wanted = _table_columns(new).get(view, set()), _table_columns(fitted)
    fitting = (
        [name for name, names in wanted.items() if names == have]
        or [name for name, names in wanted.items() if names <= have]
        or [name for name, names in wanted.items() if len(names & have) >= 0.75 * len(names)]
    )
    if len(fitting) != 1:
        raise ValueError(
            f"Neither its name nor its columns tell which of the model's views "
            f"({', '.join(fitted.views)}) {view!r} is. Say so as in {fitted.views[0]}=FILE."
        )
    return fitting[0]


def canonical(graph: MultiViewGraph, *, sort_views: bool) -> MultiViewGraph:
    """Put the data in an order that does not depend on that of the rows and the files.

    A seed makes a fit repeat only on the same order. Samples go by a hash of their values, which
    serves files without IDs too.
    """
    views = sorted(graph.views) if sort_views else graph.views
    rows = zip(*(_row_bytes(graph[view]) for view in views), strict=True)
    keys = np.fromiter((hashlib.sha256(b"".join(parts)).digest()[:8] for parts in rows), "S8")
    ordered = graph.select(np.lexsort([graph.sample_ids.astype(str), keys.view(">u8")]))
    for node_type in map(graph.node_type, views):  # each goes to the end, and nothing is copied
        store = ordered[node_type].to_dict()
        del ordered[node_type]
        ordered.get_node_store(node_type).update(store)
    return ordered


def _row_bytes(store: Any) -> Iterator[bytes]:
    """The values of each sample in one view; none where it is missing."""
    if store.x.is_sparse:
        x = to_scipy(store.x)
        return (x.indices[a:b].tobytes() + x.data[a:b].tobytes() for a, b in pairwise(x.indptr))
    rows = zip(to_numpy(store.x), store.observed.tolist(), strict=True)
    return (row.tobytes() if seen else b"" for row, seen in rows)
