"""What a clustering agrees with: known classes, and the missing pattern."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score

from mvgraph._arrays import to_numpy
from mvgraph.cluster.estimator import Estimator
from mvgraph.graph import MultiViewGraph
from mvgraph.metrics import evaluate
from mvgraph.plot._canvas import thin
from mvgraph.plot.patterns import rank_patterns

SCORE_NAMES = {"acc": "ACC", "nmi": "NMI", "ari": "ARI", "f_score": "F-score", "purity": "Purity"}
_MOSTLY = 0.5
_SMALLEST_PATTERN = 5  # the few samples of a rarer one share a cluster by luck too often
_MAX_COMPARED = 50_000  # samples; the correction for chance takes K steps for each


def pattern_dependence(labels: Any, mask: Any) -> float:
    """How closely cluster `labels` follow the ``[N, V]`` `mask`: about 0 by chance, 1 wholly.

    This is the adjusted mutual information of the clusters with the missing patterns, or with one
    view's presence if that is larger. It is normalised by the smaller entropy, so that it is 1
    also when each pattern is split into several clusters. Patterns of fewer than five samples
    are pooled. Of more than 50,000 samples, so many are drawn.

    Examples
    --------
    >>> mask = [[1, 1]] * 10 + [[1, 0]] * 10
    >>> round(pattern_dependence([0] * 10 + [1] * 10, mask), 2)
    1.0
    >>> pattern_dependence([0, 1] * 10, mask)
    0.0
    """
    labels, mask = to_numpy(labels), to_numpy(mask).astype(bool)
    if mask.ndim != 2 or labels.shape != mask.shape[:1]:
        raise ValueError(f"labels has shape {labels.shape}, but mask has shape {mask.shape}.")
    rows = thin(len(labels), _MAX_COMPARED)
    labels, mask = labels[rows], mask[rows]
    if not 1 < len(np.unique(labels)) < len(labels):
        return 0.0
    _, codes, counts = rank_patterns(mask)
    patterns = np.where(counts[codes] >= _SMALLEST_PATTERN, codes, -1)
    scores = [
        float(adjusted_mutual_info_score(groups, labels, average_method="min"))
        for groups in (patterns, *mask.T)
        if (groups != groups[0]).any()
    ]
    return max([0.0, *scores])


def pattern_warning(dependence: float) -> str | None:
    """What to tell a user whose `pattern_dependence` is 0.5 or more; None below that."""
    if dependence < _MOSTLY:
        return None
    return (
        f"The clusters mostly follow the missing pattern ({dependence:.2f}, where chance is 0 and "
        "the most is 1). They may show which views were measured, and not how the samples differ."
    )


def known_classes(graph: MultiViewGraph) -> pd.Series | None:
    """The graph's classes by sample ID, if it has any."""
    y, names = graph.y, graph.class_names
    return None if y is None or names is None else pd.Series(names[to_numpy(y)], graph.sample_ids)


def align_classes(model: Estimator, classes: pd.Series) -> pd.Series:
    """The known classes among the model's samples, indexed by those samples' rows."""
    classes = classes.dropna()
    places = classes.index.get_indexer(model.sample_ids_)
    rows = np.flatnonzero(places >= 0)
    if not len(rows):
        raise ValueError(
            f"No sample has a known class: their IDs are like {model.sample_ids_.tolist()[0]!r}, "
            f"and those of the classes like {classes.index[:1].tolist()}."
        )
    return classes.iloc[places[rows]].set_axis(rows)


def known_scores(model: Estimator, classes: pd.Series) -> pd.DataFrame:
    """Score a fitted model against `classes`, a Series by sample ID that may lack some samples.

    Returns
    -------
    pandas.DataFrame
        The scores of `metrics.evaluate` in a row for the model and, if it had a warm start, in one
        for that: their difference is what training added.
    """
    classes = align_classes(model, classes)
    rows = {type(model).__name__: model.labels_}
    if (start := getattr(model, "start_", None)) is not None:
        rows[f"its start ({type(start).__name__})"] = start.labels_
    scores = {name: evaluate(classes, labels[classes.index]) for name, labels in rows.items()}
    return pd.DataFrame.from_dict(scores, orient="index")
