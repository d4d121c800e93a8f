"""One rule that normalises every data set for the peers. It is independent of mvgraph's scaling."""

import numpy as np
import scipy.sparse as sp
from scipy.stats import skew

import mvgraph as mvg

_LARGEST_LOG = 50  # no logged value is greater


def dense_views(graph: mvg.MultiViewGraph) -> list[np.ndarray]:
    """Each view as a dense array, with NaN rows where it is not observed."""
    views = [x.toarray() if sp.issparse(x) else x for x in graph.to_views().values()]
    return [
        np.where(observed[:, None], x.astype(float), np.nan)
        for x, observed in zip(views, np.asarray(graph.mask).T, strict=True)
    ]


def filled_views(graph: mvg.MultiViewGraph) -> list[np.ndarray]:
    """Each view after `normalize`, with its column's mean for a missing value."""
    return [np.nan_to_num(normalize(x)) for x in dense_views(graph)]


def normalize(x: np.ndarray) -> np.ndarray:
    """Z-scores, after `log_normalize` for counts. NaN stays, and constant columns are left out."""
    x = varying_columns(log_normalize(x) if holds_counts(x) else x)
    return (x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0)


def holds_flags(x: np.ndarray) -> bool:
    """Whether every known value is 0 or 1."""
    return bool(np.isin(x[~np.isnan(x)], (0, 1)).all())


def holds_counts(x: np.ndarray) -> bool:
    """Whether values are raw counts, whole or estimated, and not flags, logs or measurements.

    Counts are never negative, and most of their columns have a long right tail.
    """
    values = x[~np.isnan(x)]
    whole = (values == values.round()).all()
    if values.min() < 0 or values.max() <= (1 if whole else _LARGEST_LOG):
        return False
    return bool(np.median(skew(varying_columns(x), nan_policy="omit")) > 1)


def log_normalize(counts: np.ndarray) -> np.ndarray:
    """Scale each row to the median total and take log(1 + x), as scanpy does by default."""
    totals = np.nansum(counts, axis=1, keepdims=True)
    return np.log1p(counts / np.where(totals > 0, totals, 1) * np.median(totals[totals > 0]))


def varying_columns(x: np.ndarray) -> np.ndarray:
    """The columns with more than one known value."""
    return x[:, np.fmax.reduce(x) > np.fmin.reduce(x)]  # these skip NaN without a warning
