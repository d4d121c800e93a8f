"""Measure how much a method's result depends on its seed, with the rows and the mask fixed.

python -m experiments.stability GraphConsensus
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

import mvgraph as mvg
from experiments import tables
from experiments.cases import GROUPS, Case
from experiments.options import report_unfinished, run_with, runner_parser
from experiments.storage import DONE


def labels_on_first_mask(model: Any, case: Case, seed: int) -> dict[str, Any]:
    """The labels on mask 0, whatever the model's seed, and their ACC."""
    graph = case.graph(0)
    y, labels = case.classes(graph), np.asarray(model.fit_predict(graph.without_labels()))
    return {"labels": labels, "acc": mvg.metrics.evaluate(y[y >= 0], labels[y >= 0])["acc"]}


def spread(runs: pd.DataFrame) -> dict[str, float]:
    """The standard deviation of ACC over one case's seeds, and the mean ARI between two of them."""
    agreements = [mvg.metrics.evaluate(a, b)["ari"] for a, b in combinations(runs["labels"], 2)]
    return {
        "SD of ACC": 100 * runs["acc"].std(),
        "ARI between seeds": 100 * float(np.mean(agreements)),
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = runner_parser(__doc__)
    parser.add_argument("method")
    parser.add_argument("--cases", nargs="+", type=Case.parse, default=GROUPS["panel"])
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args(arguments)
    if options.seeds < 2:
        parser.error("a spread needs at least 2 seeds")

    runs = run_with(options, [options.method], options.cases, options.seeds, labels_on_first_mask)
    cases = runs.groupby("case", sort=False)
    table = pd.DataFrame({c: spread(r) for c, r in cases if (r["status"] == DONE).all()}).T
    if len(table) == len(cases):
        table.loc["mean"] = table.mean()
    print(tables.markdown(table.round(1).rename_axis("case")))
    report_unfinished(runs)


if __name__ == "__main__":
    main()
