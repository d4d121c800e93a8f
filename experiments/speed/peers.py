"""The group ``peers``: each speed target that is a ratio to another method."""

import time
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from sklearn.neighbors import kneighbors_graph
from torch import Tensor

import mvgraph as mvg
from experiments.cases import GROUPS, Case
from experiments.speed import models, recall
from experiments.speed.inputs import Benchmark, FashionComponents
from experiments.speed.task import Task, Trial, Workspace

#: iMML's quickest methods among those that need neither Octave nor R.
_QUICK_PEERS = ("imml.OPIMC", "imml.LFIMVC", "imml.EEIMVC", "imml.SIMCADC")
_LARGER_SETS = ("scene15", "uci", "handwritten", "landuse21")  # 2,000 samples or more
_FULL_BATCH = "LRGR(neighborhoods='full')"
_TREES, _ITERATIONS = (2, 3, 4, 6, 8), (1, 2, 3, 4, 6)


def _dense_lrgr(workspace: Workspace) -> Trial:
    """The same fit over the whole graph, with the network's products by Â made dense N × N ones.

    A `Propagation` turns dense once a gradient is to pass through it. So the search for edges, the
    warm start and the constant ÂX cost what they do in our own fit.
    """
    trial, views = models.fit(_FULL_BATCH, workspace), len(workspace.data().views)
    sparse_product = mvg.nn.Propagation.__call__

    def run() -> tuple[Any, int, int]:
        matrices: dict[Any, Tensor] = {}
        products = 0

        def product(propagation: Any, x: Tensor) -> Tensor:
            nonlocal products
            if propagation not in matrices:
                if not x.requires_grad:
                    return sparse_product(propagation, x)
                matrices[propagation] = sparse_product(propagation, torch.eye(len(x)).to(x))
            products += 1
            return matrices[propagation] @ x

        with patch.object(mvg.nn.Propagation, "__call__", product):
            return trial.run(), len(matrices), products

    def score(result: tuple[Any, int, int]) -> dict[str, Any]:
        fitted, matrices, products = result
        if matrices != views:
            raise RuntimeError(f"LRGR trained through {matrices} Propagations, not one a view.")
        return {**trial.score(fitted), "note": f"{products} dense products"}

    return Trial(run, score)


def _scikit_learn(workspace: Workspace) -> Trial:
    x = workspace.data().views["view_0"]
    return Trial(
        partial(kneighbors_graph, x, recall.K),
        lambda found: {
            "recall": recall.knn_scorer(x, "euclidean")(found.indices.reshape(len(x), recall.K))
        },
    )


def _descent_neighbors(
    x: np.ndarray, trees: int | None = None, iterations: int | None = None
) -> np.ndarray:
    from pynndescent import NNDescent  # optional

    index = NNDescent(
        x,
        n_neighbors=recall.K + 1,  # it counts a row as its own neighbour
        n_trees=trees,
        n_iters=iterations,
        n_jobs=torch.get_num_threads(),
        random_state=0,
    )
    return index.neighbor_graph[0]


def _pynndescent(workspace: Workspace, *, tuned: bool) -> Trial:
    """At its defaults or, if `tuned`, at the quickest setting that reaches the target recall."""
    x = workspace.data().views["view_0"]
    if workspace.wrote_file:  # this process is about to be replaced, and must not compile in vain
        return Trial(partial(_descent_neighbors, x))
    _descent_neighbors(x)  # at full size, since a small input leaves some of its code uncompiled
    recall_of, note = recall.knn_scorer(x, "euclidean"), ""
    passing: dict[tuple[int, int], float] = {}
    for trees in _TREES if tuned else ():
        for iterations in _ITERATIONS:
            started = time.perf_counter()
            table = _descent_neighbors(x, trees, iterations)
            seconds = time.perf_counter() - started
            if seconds > min(passing.values(), default=np.inf):
                break
            if recall_of(table) >= recall.TARGET:
                passing[trees, iterations] = seconds
                break
    setting = min(passing, key=passing.__getitem__, default=())
    if tuned:
        note = "n_trees={}, n_iters={}".format(*setting) if setting else "the defaults"
    return Trial(
        partial(_descent_neighbors, x, *setting),
        lambda table: {"recall": recall_of(table), "note": note},
    )


def _against(ours: Task, peer: Task, ratio: float) -> Task:
    """The peer's task, with the target that it takes at least `ratio` times as long as ours."""
    return replace(peer, versus=ours, at_least={"ratio": ratio}, repeat_for=ours.repeat_for)


def tasks() -> list[Task]:
    found = []
    for source in (Benchmark(case) for case in GROUPS["panel"] if case.dataset in _LARGER_SETS):
        ours = replace(models.fit_task("GraphConsensus", source), repeat_for=1)
        found += [ours, _against(ours, models.fit_task("imml.NEMO", source), 10)]
        for method in _QUICK_PEERS:
            found.append(_against(ours, replace(models.fit_task(method, source), limit=4), 2))

    scene = Benchmark(Case("scene15", "entries", 0.5))
    ours = models.fit_task("LRGR", scene)
    found += [ours, _against(ours, Task("LRGR fit, dense adjacency", scene, _dense_lrgr), 5)]
    found += [
        models.fit_task("SI3", scene),
        Task("informativeness, exact", scene, partial(recall.informativeness, exact=True)),
    ]

    images, search = FashionComponents(100_000), partial(recall.knn, "euclidean", exact=None)
    ours = Task("knn_edges", images, search, at_least={"recall": recall.TARGET}, repeat_for=2)
    peers = [Task("scikit-learn", images, _scikit_learn)]
    for name, tuned in ("PyNNDescent, defaults", False), ("PyNNDescent, cheapest", True):
        peers.append(Task(name, images, partial(_pynndescent, tuned=tuned), shared_process="numba"))
    return [*found, ours, *(_against(ours, peer, 2) for peer in peers)]
