"""Measure how much a method's result depends on its seed, with the rows and the mask fixed.

python -m experiments.stability GraphConsensus
"""

import argparse
from itertools import combinations

import numpy as np
import pandas as pd

import mvgraph as mvg
from experiments.cases import GROUPS, Case
from experiments.methods import build


def spread(method: str, case: Case, seeds: int) -> dict[str, float]:
    """The standard deviation of ACC over seeds, and the mean ARI between two seeds' labels."""
    graph = case.graph(0)
    n_clusters = len(np.unique(np.asarray(graph.y)))
    fits = [build(method, n_clusters, s).fit_predict(graph.without_labels()) for s in range(seeds)]
    accuracies = [mvg.metrics.evaluate(graph.y, labels)["acc"] for labels in fits]
    agreements = [mvg.metrics.evaluate(a, b)["ari"] for a, b in combinations(fits, 2)]
    return {
        "SD of ACC": 100 * float(np.std(accuracies, ddof=1)),
        "ARI between seeds": 100 * float(np.mean(agreements)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    table = pd.DataFrame(
        {str(c): spread(options.method, c, options.seeds) for c in GROUPS["panel"]}
    ).T
    table.loc["mean"] = table.mean()
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
