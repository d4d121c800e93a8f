"""Scores of a clustering against known classes."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix, pair_confusion_matrix

from mvgraph._arrays import to_numpy
from mvgraph.graph.alignment import by_id


def evaluate(y: Any, labels: Any) -> dict[str, float]:
    """Compare cluster `labels` with the known classes `y`, sample by sample.

    Two Series that are indexed by sample ID are aligned; anything else goes by position.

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
    y, labels = _codes(y, labels)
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


def calibration(y: Any, probabilities: Any) -> dict[str, float]:
    """Measure how well the ``[N, K]`` cluster probabilities foretell which samples are right.

    A sample's confidence is its largest probability, and it is right if the matching behind ACC
    pairs its cluster with its class.

    Returns
    -------
    dict
        ``ece``, the mean gap between confidence and accuracy over ten bins of equal size; and
        ``confident_acc`` and ``doubtful_acc``, the accuracy of the more and less confident half.

    Examples
    --------
    >>> calibration([0, 0, 1, 1], [[1, 0], [0.25, 0.75], [0.25, 0.75], [0, 1]])
    {'ece': 0.25, 'confident_acc': 1.0, 'doubtful_acc': 0.5}
    """
    probabilities = to_numpy(probabilities)
    y, labels = _codes(y, probabilities.argmax(axis=1))
    table = contingency_matrix(y, labels)
    matched = np.zeros_like(table)
    matched[linear_sum_assignment(table, maximize=True)] = 1
    right, confidence = matched[y, labels], probabilities.max(axis=1)
    order = confidence.argsort(kind="stable")
    gaps = [abs((right - confidence)[rows].sum()) for rows in np.array_split(order, 10)]
    doubtful, confident = np.array_split(right[order], 2)
    return {
        "ece": float(sum(gaps) / len(y)),
        "confident_acc": float(confident.mean()),
        "doubtful_acc": float(doubtful.mean()),
    }


def _codes(y: Any, labels: Any) -> tuple[np.ndarray, np.ndarray]:
    if y is None:
        raise ValueError("There are no known classes to score against: y is None.")
    if all(
        isinstance(s, pd.Series) and not s.index.equals(pd.RangeIndex(len(s))) for s in (y, labels)
    ):
        y = y if y.index.equals(labels.index) else by_id("y", y, labels.index)
    y, labels = (pd.factorize(to_numpy(values).ravel())[0] for values in (y, labels))
    if len(y) != len(labels) or len(y) == 0:
        raise ValueError(f"y has {len(y):,} entries, and labels has {len(labels):,}.")
    if min(y.min(), labels.min()) < 0:
        raise ValueError("y and labels must have no missing value. Score the labelled samples.")
    return y, labels
