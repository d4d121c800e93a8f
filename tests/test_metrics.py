from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest

from mvgraph.metrics import calibration, evaluate


@pytest.mark.parametrize("seed", range(5))
def test_scores_agree_with_counting(seed):
    y, labels = np.random.default_rng(seed).integers(4, size=(2, 30))
    pairs = np.array(
        [(y[i] == y[j], labels[i] == labels[j]) for i, j in combinations(range(30), 2)]
    )
    scores = evaluate(y, labels)
    assert scores["acc"] == max(np.mean(np.array(p)[labels] == y) for p in permutations(range(4)))
    assert scores["f_score"] == pytest.approx(2 * pairs.all(axis=1).sum() / pairs.sum())
    assert scores["purity"] == sum(np.bincount(y[labels == k]).max() for k in set(labels)) / 30


def test_names_of_clusters_do_not_matter():
    assert set(evaluate(list("aabbc"), [7, 7, -1, -1, 0]).values()) == {1.0}


@pytest.mark.parametrize("y", [None, [0, 1], [0, np.nan, 1]])
def test_unusable_classes_are_refused(y):
    with pytest.raises(ValueError, match="y "):
        evaluate(y, [0, 1, 1])


def test_calibration_measures_the_gap_between_confidence_and_accuracy():
    rng = np.random.default_rng(0)
    labels, confidence = rng.integers(2, size=20_000), rng.uniform(0.6, 1, 20_000)
    probabilities = np.where(np.eye(2)[labels], confidence[:, None], 1 - confidence[:, None])
    for gap in 0, 0.1:
        y = np.where(rng.random(20_000) < confidence - gap, 1 - labels, labels)
        expected = {"ece": gap, "confident_acc": 0.9 - gap, "doubtful_acc": 0.7 - gap}
        assert calibration(y, probabilities) == pytest.approx(expected, abs=0.015)


def test_series_are_aligned_by_sample_id():
    y = pd.Series(list("aabb"), index=list("pqrs"))
    assert evaluate(y, pd.Series([0, 1, 0, 1], index=list("prqs")))["acc"] == 1
    with pytest.raises(ValueError, match="no row for sample 't'"):
        evaluate(y, pd.Series([0, 1, 0, 1], index=list("prqt")))
