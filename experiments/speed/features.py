"""The group ``features``: each public feature, on a few inputs of different shapes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

import mvgraph as mvg
from experiments.speed import files, models, subprocesses
from experiments.speed.inputs import Data, Planted
from experiments.speed.task import Task, Trial, Workspace

SMALL = Planted(1_000, (16, 16), clusters=5)
MANY = Planted(3_000, (32,) * 12, clusters=100)
WIDE = Planted(1_000, (5_000, 1_000))
SPARSE = Planted(5_000, (20_000, 64), density=0.02)
LARGE = Planted(100_000, (32, 16, 8))

Call = Callable[[], Any]


def _from_tables(data: Data) -> Call:
    tables = {
        name: pd.DataFrame(x[seen], np.flatnonzero(seen).astype(str))
        for (name, x), seen in zip(data.views.items(), data.mask.T, strict=True)
    }
    return partial(mvg.MultiViewGraph.from_views, tables)


def _on_graph(function: Callable[..., Any], *arguments: Any) -> Callable[[Data], Call]:
    return lambda data: partial(function, data.graph(), *arguments)


def _dense(data: Data) -> tuple[list[torch.Tensor], torch.Tensor]:
    return [torch.from_numpy(x) for x in data.views.values()], torch.from_numpy(data.mask)


def _nearest(data: Data) -> Call:
    x = _dense(data)[0][0]
    return partial(mvg.edges.nearest, x, x[:500])


def _latent_edges(data: Data) -> Call:
    xs, mask = _dense(data)
    mean, std = xs[0].chunk(2, dim=1)
    return partial(mvg.edges.latent_edges, mean, std.abs(), mask[:, 0], ~mask[:, 0])


def _complete_views(data: Data) -> Call:
    xs, mask = _dense(data)
    return partial(mvg.edges.complete_views, xs, mask, mvg.edges.transfer_edges(xs, mask))


def _support_edges(data: Data) -> Call:
    lacking = np.flatnonzero(~data.mask[:, 0])[:100]
    return partial(mvg.edges.support_edges, data.graph(), 0, lacking)


def _calibration(data: Data) -> Call:
    guesses = np.random.default_rng(0).dirichlet(np.ones(data.n_clusters), len(data.y))
    return partial(mvg.metrics.calibration, data.y, guesses)


#: For each feature, how to prepare its call from the arrays, and its inputs.
_CALLS: dict[str, tuple[Callable[[Data], Call], list[Planted]]] = {
    "from_views": (lambda data: data.graph, [SMALL, MANY, WIDE, SPARSE, LARGE]),
    "from_views, DataFrames": (_from_tables, [WIDE, LARGE]),
    "to_views": (_on_graph(mvg.MultiViewGraph.to_views), [SPARSE, LARGE]),
    "select": (_on_graph(mvg.MultiViewGraph.select, slice(None, None, 2)), [SPARSE, LARGE]),
    "DropViews": (_on_graph(mvg.transforms.DropViews(0.7, random_state=0)), [MANY, SPARSE, LARGE]),
    "DropViews, entries": (
        _on_graph(mvg.transforms.DropViews(0.5, protocol="entries", random_state=0)),
        [MANY, LARGE],
    ),
    "ScaleViews": (_on_graph(mvg.transforms.ScaleViews()), [WIDE, SPARSE, LARGE]),
    "ScaleViews, auto to 128": (
        _on_graph(mvg.transforms.ScaleViews("auto", max_width=128)),
        [WIDE, LARGE],
    ),
    "ViewKNN": (_on_graph(mvg.transforms.ViewKNN()), [SMALL, MANY, WIDE, SPARSE, LARGE]),
    "SelectiveImpute": (_on_graph(mvg.transforms.SelectiveImpute()), [SMALL, MANY, WIDE, LARGE]),
    "knn_edges": (
        lambda data: partial(mvg.edges.knn_edges, data.views["view_0"]),
        [SMALL, WIDE, SPARSE],
    ),
    "nearest, 500 queries": (_nearest, [LARGE]),
    "transfer_edges": (lambda data: partial(mvg.edges.transfer_edges, *_dense(data)), [MANY, WIDE]),
    "complete_views": (_complete_views, [WIDE]),
    "latent_edges": (_latent_edges, [SMALL, LARGE]),
    "support_blocks": (
        _on_graph(lambda graph: sum(1 for _ in mvg.edges.support_blocks(graph.mask))),
        [MANY, LARGE],
    ),
    "support_edges, 100 samples": (_support_edges, [MANY, LARGE]),
    "view_correlation": (_on_graph(mvg.edges.view_correlation), [MANY, WIDE, LARGE]),
    "informativeness": (_on_graph(mvg.edges.informativeness), [SMALL, MANY, SPARSE, LARGE]),
    "metrics.evaluate": (
        lambda data: partial(mvg.metrics.evaluate, data.y, data.y[::-1]),
        [MANY, LARGE],
    ),
    "metrics.calibration": (_calibration, [LARGE]),
    "report.marker_features": (
        lambda data: partial(mvg.report.marker_features, data.graph(), data.y),
        [MANY, SPARSE, LARGE],
    ),
    "report.pattern_dependence": (
        lambda data: partial(mvg.report.pattern_dependence, data.y, data.mask),
        [MANY, LARGE],
    ),
}
_READERS = {
    "CSV": [SMALL, WIDE, LARGE],
    "CSV.gz": [MANY],
    "MAT": [SPARSE, LARGE],
    "MAT 7.3": [WIDE],
    "NPZ": [LARGE],
    "h5ad": [SPARSE],
    "h5mu": [LARGE],
}
_USES = {
    "predict 1": [SMALL],
    "predict 500": [MANY, SPARSE],
    "impute 500": [MANY, WIDE],
    "save": [SPARSE],
    "load": [SPARSE],
}


def _call(feature: str, workspace: Workspace) -> Trial:
    return Trial(_CALLS[feature][0](workspace.data()))


def _save_graph(workspace: Workspace) -> Trial:
    return Trial(partial(mvg.save_graph, workspace.data().graph(), workspace.path("copy.mvg")))


def _load_graph(workspace: Workspace) -> Trial:
    path = workspace.file("graph.mvg", lambda to: mvg.save_graph(workspace.data().graph(), to))
    return Trial(partial(mvg.load_graph, path))


def _report(workspace: Workspace) -> Trial:
    model = mvg.load_model(models.saved_model("GraphConsensus", workspace))
    return Trial(partial(mvg.report.render, model, workspace.data().graph()))


def tasks() -> list[Task]:
    found = [
        Task(feature, source, partial(_call, feature))
        for feature, (_, sources) in _CALLS.items()
        for source in sources
    ]
    for method in models.ESTIMATORS:
        found += [models.fit_task(method, s, keep=True) for s in (SMALL, MANY, WIDE, SPARSE)]
        found += [models.use_task(method, use, s) for use in _USES for s in _USES[use]]
    found += [models.fit_task("GraphConsensus(n_clusters='auto')", SMALL)]
    found += [Task("report.render", source, _report) for source in (SMALL, MANY)]
    for feature, setup in ("save_graph", _save_graph), ("load_graph", _load_graph):
        found += [Task(feature, source, setup) for source in (SPARSE, LARGE)]
    for kind, sources in _READERS.items():
        found += [task for source in sources for task in files.read_tasks(kind, source)]
    ours = subprocesses.import_task("from mvgraph import GraphConsensus")
    found += [subprocesses.import_task("import mvgraph"), ours]
    found += [subprocesses.import_task("import torch_geometric", versus=ours)]
    found += [subprocesses.command_task("--help")]
    names = "inspect", "cluster -k 5", "predict", "impute"
    return found + [subprocesses.command_task(name, SMALL) for name in names]
