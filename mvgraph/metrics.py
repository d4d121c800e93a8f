"""Scores of a clustering against known classes."""

from typing import Any

import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix, pair_confusion_matrix

from mvgraph._inputs import to_numpy


def evaluate(y: Any, labels: Any) -> dict[str, float]:
    """Compare cluster `labels` with the known classes `y`, sample by sample.

    Returns
    -------
    dict
        ``acc``, the accuracy under the best one-to-one matching of clusters to classes; ``nmi``,
        normalised by the mean of the entropies; ``ari``; ``f_score``, over pairs of samples; and
        ``purity``. Each is 1 for a perfect clustering.

    Examples
    --------
    >>> evaluate(["a", "a", "b", "b"], [1, 1, 1, 0])["acc"]
    0.75
    """
    if y is None:
        raise ValueError("There are no known classes to score against: y is None.")
    y, labels = (pd.factorize(to_numpy(values).ravel())[0] for values in (y, labels))
    if len(y) != len(labels) or len(y) == 0:
        raise ValueError(f"y has {len(y):,} entries, and labels has {len(labels):,}.")
    if min(y.min(), labels.min()) < 0:
        raise ValueError("y and labels must have no missing value. Score the labelled samples.")
    table = contingency_matrix(y, labels)
    (_, false_pairs), (missed_pairs, true_pairs) = pair_confusion_matrix(y, labels)
    errors = false_pairs + missed_pairs
    return {
        "acc": float(table[linear_sum_assignment(table, maximize=True)].sum() / len(y)),
        "nmi": float(normalized_mutual_info_score(y, labels)),
        "ari": float(adjusted_rand_score(y, labels)),
        "f_score": float(2 * true_pairs / (2 * true_pairs + errors)) if errors else 1.0,
        "purity": float(table.max(axis=0).sum() / len(y)),
    }
