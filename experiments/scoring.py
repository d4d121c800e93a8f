"""What a run measures unless it is told otherwise."""

import time
from typing import Any

import numpy as np

import mvgraph as mvg
from experiments.cases import Case


def score(model: Any, case: Case, seed: int) -> dict[str, Any]:
    """Fit once, without the labels, and score the result on the samples whose class is known."""
    graph = case.graph(seed)
    y, unlabelled = case.classes(graph), graph.without_labels()
    wall, cpu = time.perf_counter(), time.process_time()
    labels = np.asarray(model.fit_predict(unlabelled))
    scores = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
    known = y >= 0
    scores |= {"clusters": len(np.unique(labels))} | mvg.metrics.evaluate(y[known], labels[known])
    if isinstance(start := getattr(model, "start_", None), mvg.GraphConsensus):
        scores["start_acc"] = mvg.metrics.evaluate(y[known], start.labels_[known])["acc"]
    if np.ndim(getattr(model, "probabilities_", 0)) == 2:
        scores |= mvg.metrics.calibration(y[known], model.probabilities_[known])
    return scores
