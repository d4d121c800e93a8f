"""Measure what a fitted model does for missing views and for new samples.

python -m experiments.fitted impute
python -m experiments.fitted cells
python -m experiments.fitted predict
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment
from sklearn.impute import KNNImputer
from sklearn.metrics import confusion_matrix

import mvgraph as mvg
from experiments import tables
from experiments.cases import Case
from experiments.options import positive_int, report_unfinished, run_with, runner_parser
from experiments.runner import Measure

_FITTED_SHARE = 0.8
_HIDDEN_CELL_SHARE = 0.05
_DATASETS = (
    "handwritten",
    "scene15",
    "cub",
    "landuse21",
    "msrc",
    "leaves100",
    "bbcsport",
    "bmmc_cite",
)


def imputation(model: Any, case: Case, seed: int) -> dict[str, float]:
    """Fit on the masked data, and impute the rows that the mask hid."""
    return _imputation_errors(model, case, seed, _dense_views(case.graph(seed)))


def cell_imputation(model: Any, case: Case, seed: int) -> dict[str, float]:
    """Hide scattered cells as well, and score only those."""
    views, rng = _dense_views(case.graph(seed)), np.random.default_rng(seed)
    cells = {v: (rng.random(x.shape) < _HIDDEN_CELL_SHARE) & ~np.isnan(x) for v, x in views.items()}
    views = {v: np.where(cells[v], np.nan, x) for v, x in views.items()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Filled")
        return _imputation_errors(model, case, seed, views, np.hstack(list(cells.values())))


def _dense_views(graph: mvg.MultiViewGraph) -> dict[str, np.ndarray]:
    return {
        name: np.where(np.asarray(seen)[:, None], x.toarray() if sp.issparse(x) else x, np.nan)
        for (name, x), seen in zip(graph.to_views().items(), graph.mask.T, strict=True)
    }


def _imputation_errors(
    model: Any, case: Case, seed: int, views: dict[str, np.ndarray], cells: Any = True
) -> dict[str, float]:
    """RMSE on the hidden cells, in z-scores of the complete data, and the coverage of ±2 sd.

    KNNImputer gets z-scores of the observed values, and as many neighbours as the model takes.
    """
    whole = replace(case, protocol=None).graph(seed)
    model.fit(views)
    values, uncertainty = (np.hstack(list(part.values())) for part in model.impute(views))
    truth, given = (np.hstack(list(d.values()), dtype=float) for d in (_dense_views(whole), views))
    mean, spread = np.nanmean(given, axis=0), np.nanstd(given, axis=0)
    spread[spread == 0] = 1
    neighbours = KNNImputer(n_neighbors=10).fit_transform((given - mean) / spread) * spread + mean

    unit = np.nanstd(truth, axis=0)
    scored = np.isnan(given) & ~np.isnan(truth) & (unit > 0) & cells
    guesses = {"column mean": mean, "KNNImputer": neighbours, "impute": values}
    scores = {
        name: np.sqrt(np.mean(((x - truth) / np.where(unit > 0, unit, 1))[scored] ** 2))
        for name, x in guesses.items()
    }
    return scores | {"within 2 sd": np.mean((abs(values - truth) <= 2 * uncertainty)[scored])}


def prediction(model: Any, case: Case, seed: int) -> dict[str, float]:
    """ACC of the fitted samples, and of the others under the fitted samples' matching."""
    graph = case.graph(seed)
    y, cut = case.classes(graph), round(_FITTED_SHARE * graph.num_samples)
    known, unlabelled = y >= 0, graph.without_labels()
    model.fit(unlabelled.select(slice(cut)))
    table = confusion_matrix(model.labels_, y[:cut], labels=np.unique(y[known]))
    matched = linear_sum_assignment(table, maximize=True)[1]
    predicted = model.predict(unlabelled.select(slice(cut, None)))
    fitted = 100 * np.mean(matched[model.labels_] == y[:cut], where=known[:cut])
    new = 100 * np.mean(matched[predicted] == y[cut:], where=known[cut:])
    return {"fitted": fitted, "new": new, "gap": fitted - new}


_ERRORS = ("column mean", "KNNImputer", "impute", "within 2 sd")
#: For each study, its measure, and its default methods and cases.
_STUDIES: dict[str, tuple[Measure, list[str], list[str]]] = {
    "impute": (
        imputation,
        ["GraphConsensus"],
        [
            *(f"{name}:samples:0.5" for name in _DATASETS),
            "scene15:entries:0.5",
            "breast_tcga:samples:0.6",
        ],
    ),
    "cells": (
        cell_imputation,
        ["GraphConsensus"],
        ["leaves100:samples:0.5", "msrc:samples:0.5", "breast_tcga"],
    ),
    "predict": (prediction, ["GraphConsensus", "SI3", "LRGR"], ["handwritten:samples:0.5"]),
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = runner_parser(__doc__)
    parser.add_argument("study", choices=_STUDIES)
    parser.add_argument("--methods", nargs="+")
    parser.add_argument("--cases", nargs="+", type=Case.parse, help="name[:protocol:rate]")
    parser.add_argument("--masks", type=positive_int, default=3)
    options = parser.parse_args(arguments)

    measure, methods, case_names = _STUDIES[options.study]
    cases = options.cases or [Case.parse(name) for name in case_names]
    runs = run_with(options, options.methods or methods, cases, options.masks, measure)
    shown, digits = (("fitted", "new", "gap"), 1) if measure is prediction else (_ERRORS, 3)
    print(tables.markdown(tables.compare(runs, shown, digits=digits)))
    report_unfinished(runs)


if __name__ == "__main__":
    main()
