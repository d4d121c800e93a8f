"""Trials of estimators: a whole fit, and what a fitted model does."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import mvgraph as mvg
from experiments.methods import build
from experiments.speed.inputs import Data, Input, Planted
from experiments.speed.task import Task, Trial, Workspace

ESTIMATORS = ("GraphConsensus", "SI3", "LRGR")
_WARM_UP = Planted(100, (8, 8), clusters=2)


def fit_task(method: str, source: Input, *, keep: bool = False) -> Task:
    """Fit a method of `experiments.methods`. With `keep`, later tasks use this fit's model."""
    return Task(f"{method} fit", source, partial(fit, method, keep=keep))


def use_task(method: str, use: str, source: Input) -> Task:
    """Do one of `USES` with a fitted model."""
    return Task(f"{method} {use}", source, partial(_use, method, use))


def fit(method: str, workspace: Workspace, *, keep: bool = False) -> Trial:
    """From arrays to labels, graph included."""
    data = workspace.data()
    # A tiny fit takes care of what is imported or set up only on first use.
    warm_up = build(method, _WARM_UP.clusters, 0)
    if hasattr(warm_up, "epochs"):
        warm_up.set_params(pretrain_epochs=1, epochs=1)
    warm_up.fit_predict(_WARM_UP.make().graph())

    def score(result: tuple[Any, np.ndarray]) -> dict[str, float]:
        model, labels = result
        if keep:
            model.save(workspace.path(f"{method}.mvg"))
        return {"acc": mvg.metrics.evaluate(data.y, labels)["acc"]}

    return Trial(partial(_fitted, method, data, data.n_clusters), score)


def _fitted(method: str, data: Data, n_clusters: int) -> tuple[Any, np.ndarray]:
    model = build(method, n_clusters, 0)
    return model, model.fit_predict(data.graph())


def saved_model(method: str, workspace: Workspace) -> Path:
    """The path of the model that an earlier task kept, or else of one fitted now."""

    def write(path: Path) -> None:
        data = workspace.data()
        _fitted(method, data, data.n_clusters)[0].save(path)

    return workspace.file(f"{method}.mvg", write)


def _apply(action: str, count: int, path: Path, data: Data) -> Callable[[], Any]:
    """The samples are incomplete ones of the training data, which take the longest path."""
    rows = data.rows(np.flatnonzero(~data.mask.all(axis=1))[:count])
    new = mvg.MultiViewGraph.from_views(rows.views, rows.mask, allow_empty_views=True)
    call = getattr(mvg.load_model(path), action)
    call(new.select(slice(1)))  # what a loaded model builds on first use is not paid again
    return partial(call, new)


USES: dict[str, Callable[[Path, Data], Callable[[], Any]]] = {
    "predict 1": partial(_apply, "predict", 1),
    "predict 500": partial(_apply, "predict", 500),
    "impute 500": partial(_apply, "impute", 500),
    "save": lambda path, data: partial(mvg.load_model(path).save, path.with_name("copy.mvg")),
    "load": lambda path, data: partial(mvg.load_model, path),
}


def _use(method: str, use: str, workspace: Workspace) -> Trial:
    return Trial(USES[use](saved_model(method, workspace), workspace.data()))
