"""The score of each candidate K. The highest is chosen."""

from collections.abc import Callable

import pandas as pd
import torch

from mvgraph.cluster.consensus.survey import Survey

_PATIENCE = 5  # candidates to try past the best so far


def searched_scores(score: Callable[[int], float], candidates: list[int]) -> pd.Series:
    """Score rising K until the best lies well behind, then fill the gaps around the best."""
    scores: dict[int, float] = {}

    def best() -> int:
        return max(sorted(scores), key=scores.__getitem__)

    for k in candidates:
        if k >= 1.1 * max(scores, default=0) or k == candidates[-1]:
            scores[k] = score(k)
            if sum(tried > best() for tried in scores) >= _PATIENCE and k >= 1.5 * best():
                break
    while True:
        place = candidates.index(best())
        untried = [k for k in candidates[max(place - 1, 0) : place + 2] if k not in scores]
        if not untried:
            return _series(scores)
        scores[untried[-1]] = score(untried[-1])


def gap_scores(survey: Survey, candidates: list[int]) -> pd.Series:
    """For plain groups: the entropy of the clusters, and 0 for a K that would cut a group.

    The entropy is what `sharpness` gives when no edge is cut.
    """

    def score(k: int) -> float:
        if k > survey.groups.count:
            return 0.0
        labels = survey.joined_groups(k)
        return float(torch.special.entr(labels.bincount().double() / len(labels)).sum())

    candidates = sorted({*candidates, survey.groups.count})
    place = candidates.index(survey.groups.count)
    return _series({k: score(k) for k in candidates[max(place - 20, 0) : place + _PATIENCE]})


def _series(scores: dict[int, float]) -> pd.Series:
    return pd.Series(scores, name="score").sort_index().rename_axis("n_clusters")
