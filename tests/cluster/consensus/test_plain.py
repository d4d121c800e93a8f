"""Where anyone would see the clusters, the defaults find them, however the data is stored."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import adjusted_rand_score as ari

import mvgraph as mvg
from tests.cluster.consensus import plain

from_views = mvg.MultiViewGraph.from_views
pytestmark = pytest.mark.filterwarnings("ignore:Filled")
each_kind = pytest.mark.parametrize("kind", plain.KINDS, ids=lambda kind: kind.__name__)


def fit(views, *args, **options):
    return mvg.GraphConsensus(*args, random_state=0, **options).fit(views)


def case(kind, seed):
    views, mask, y = plain.draw(kind, seed)
    return from_views(views, mask=None if mask.all() else mask), y


@pytest.fixture(scope="module")
def overlapping():
    """Clusters with no gaps, whose borders show any change."""
    rng = np.random.default_rng(0)
    y = plain.classes(rng, 6, 400)
    views = {v: rng.normal(0, 0.5, (6, 12))[y] + rng.normal(size=(400, 12)) for v in "abc"}
    views["a"][:80] = views["b"][80:150] = np.nan
    return views


@each_kind
@pytest.mark.parametrize("seed", range(4))
def test_the_clusters_and_their_number_are_found(kind, seed):
    graph, y = case(kind, seed)
    assert ari(y, fit(graph, y.max() + 1).labels_) >= 0.95
    chosen = fit(graph)
    assert chosen.n_clusters_ == chosen.k_scores_.idxmax() == y.max() + 1
    assert ari(y, chosen.labels_) >= 0.95


@each_kind
@pytest.mark.parametrize("method", [mvg.SI3, mvg.LRGR])
def test_the_networks_find_them_too(kind, method):
    graph, y = case(kind, 1)
    model = method(y.max() + 1, hidden_sizes=[32], pretrain_epochs=20, epochs=20, random_state=0)
    assert ari(y, model.fit_predict(graph)) >= 0.95


@each_kind
def test_new_samples_join_the_right_cluster(kind):
    graph, y = case(kind, 5)
    new = np.arange(len(y)) % 6 == 5
    model = fit(graph.select(~new), y.max() + 1)
    classes = pd.crosstab(model.labels_, y[~new]).idxmax(axis=1).to_numpy()
    assert np.mean(classes[model.predict(graph.select(new))] == y[new]) >= 0.95


@pytest.mark.parametrize("kind", [plain.unrelated_clinical_table, plain.unrelated_site])
def test_an_unrelated_view_counts_for_nearly_nothing(kind):
    graph, y = case(kind, 0)
    related, unrelated = fit(graph, y.max() + 1).view_weights_
    assert related == 1 and unrelated < 0.1


def test_views_that_each_show_half_count_in_full():
    assert fit(case(plain.crossed, 0)[0]).view_weights_.tolist() == [1, 1]


@pytest.mark.parametrize(("size", "share"), [(3000, 0.003), (100_000, 0.001)])
def test_a_rare_cluster_is_found(size, share):
    rng = np.random.default_rng(0)
    y = np.where(np.arange(size) < share * size, 3, plain.classes(rng, 3, size))
    labels = fit([plain.blobs(rng, y, 20) for _ in range(2)], 4).labels_
    assert mvg.metrics.evaluate(y, labels)["acc"] > 1 - share / 10


@pytest.mark.parametrize(("views", "k", "size"), [(50, 4, 200), (2, 500, 3000), (2, 2, 5)])
def test_extreme_numbers_of_views_clusters_and_samples(views, k, size):
    rng = np.random.default_rng(0)
    y = plain.classes(rng, k, size)
    assert ari(y, fit([plain.blobs(rng, y, 20) for _ in range(views)], k).labels_) >= 0.95


@pytest.mark.parametrize("seed", range(4))
def test_many_tight_clusters_are_no_repeats(seed):
    rng = np.random.default_rng(seed)
    y = plain.classes(rng, k := [13, 25, 41, 60][seed], 900)
    views = [rng.normal(size=(k, 20))[y] + rng.normal(0, 0.03, (len(y), 20)) for _ in range(2)]
    assert ari(y, fit(views, k).labels_) == ari(y, fit(views).labels_) == 1


@pytest.mark.parametrize("seed", range(24))
def test_k_asked_is_k_given(seed):
    rng = np.random.default_rng(seed)
    distinct, widths = rng.choice([5, 12, 60, 200]), rng.choice([1, 3, 30], rng.integers(1, 4))
    rows = np.arange(distinct).repeat(rng.integers(1, rng.choice([2, 30]), distinct))
    views = [rng.normal(size=(distinct, width))[rows] for width in widths]
    k = min(distinct, rng.choice([2, 5, 12, 40]))
    model = fit(views, k)
    assert len(set(model.labels_)) == k
    assert len(set(zip(rows, model.labels_, strict=True))) == distinct  # copies stay together
    assert ari(model.labels_, model.predict(views)) > 0.99


@pytest.mark.parametrize("k", [6, "auto"])
def test_the_order_of_rows_and_views_does_not_matter(overlapping, k):
    rows = np.random.default_rng(0).permutation(400)
    first, second = fit(overlapping, k), fit({v: overlapping[v][rows] for v in "cab"}, k)
    np.testing.assert_allclose(second.probabilities_, first.probabilities_[rows], atol=1e-4)
    np.testing.assert_allclose(second.transform(overlapping), first.embedding_, atol=1e-4)
    assert second.view_weights_.to_dict() == first.view_weights_.to_dict()


def test_units_and_offsets_do_not_matter(overlapping):
    rng = np.random.default_rng(0)
    other = {
        v: (x + rng.normal(0, 100, 12)) * rng.lognormal(0, 4, 12) for v, x in overlapping.items()
    }
    assert ari(fit(overlapping, 6).labels_, fit(other, 6).labels_) > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_counts_do_as_well_raw_as_logged_or_sparse(seed):
    rng = np.random.default_rng(seed)
    y = plain.classes(rng, 4)
    x = plain.counts(rng, y, 1)
    for form in x, sp.csr_array(x), np.log1p(1e4 * x / x.sum(axis=1, keepdims=True)):
        model = fit({"rna": form}, 4)
        assert model.view_kinds_ == {"rna": "counts"} and ari(y, model.labels_) >= 0.95


def test_one_more_flag_never_changes_the_kind():
    rng = np.random.default_rng(0)
    y = plain.classes(rng, 3, 200)
    x = np.hstack([100 + plain.blobs(rng, y, 5), rng.random((200, 40)) < 0.05])
    for width in range(20, 45, 2):
        model = fit({"lab": x[:, :width]}, 3)
        assert model.view_kinds_ == {"lab": "measurements"} and ari(y, model.labels_) >= 0.95


def test_the_default_dtype_does_not_matter(overlapping):
    expected = fit(overlapping, 6).labels_
    torch.set_default_dtype(torch.float64)
    try:
        model = fit(overlapping, 6)
        labels, again = model.labels_, model.predict(overlapping)
    finally:
        torch.set_default_dtype(torch.float32)
    assert ari(expected, labels) == ari(expected, again) == 1


def test_zero_padding_is_refused_by_name():
    views, _ = plain.two_views(np.random.default_rng(0))
    views[1][:100] = 0
    with pytest.raises(ValueError, match="zero_rows"):
        fit(views)


@pytest.mark.parametrize("seed", range(4))
def test_a_few_sharp_columns_do_not_outvote_many(seed):
    rng = np.random.default_rng(seed)
    y, sex = plain.classes(rng, 2 + seed // 2, 300), rng.integers(2, size=300)
    genes = rng.normal(0, 0.7, (3, 300))[y] + rng.normal(size=(300, 300))
    genes[:, :4] += 8 * sex[:, None]
    clinical = np.column_stack([sex, rng.normal(60, 10, 300)])
    assert ari(y, fit([genes, clinical], y.max() + 1).labels_) >= 0.95


@pytest.mark.parametrize("scaling", ["standard", "minmax", {"view_1": "none"}])
def test_views_are_weighed_under_any_scaling(scaling):
    graph, y = case(plain.unrelated_site, 0)
    assert ari(y, fit(graph, y.max() + 1, scaling=scaling).labels_) >= 0.95


def test_nan_cells_make_no_cluster_in_a_view_too_large_to_judge_whole(monkeypatch):
    monkeypatch.setattr("mvgraph.features.view_scaler._DENSE_CELLS", 30_000)
    rng = np.random.default_rng(0)
    x = plain.blobs(rng, y := plain.classes(rng, 2, 400), 300)
    x[:200, 60:] = np.nan
    assert ari(y, fit([x]).labels_) == 1


@pytest.mark.parametrize("form", [np.sign, np.log1p, lambda x: x * np.linspace(1, 3, 1500)])
def test_words_need_not_be_raw_counts(form):
    rng = np.random.default_rng(0)
    y = plain.classes(rng, 4, 400)
    rates = 0.02 * rng.lognormal(0, 1, 1500) * rng.lognormal(0, 0.8, (4, 1500))
    model = fit({"words": form(rng.poisson(rates[y] * rng.lognormal(0, 0.5, (400, 1))))}, 4)
    assert model.view_kinds_ == {"words": "counts"} and ari(y, model.labels_) >= 0.9


def test_a_view_of_one_sample_or_of_hardly_any_values():
    rng = np.random.default_rng(0)
    (x, lone), y = plain.two_views(rng, plain.classes(rng, 3, 200))
    lone[1:] = np.nan
    views = [x, lone, sp.random_array((200, 20), density=0.02, rng=rng)]
    assert ari(y, fit(views, 3).predict(views)) == 1


def weak_blobs(rng, y, width, spread):
    return rng.normal(0, spread, (y.max() + 1, width))[y] + rng.normal(size=(len(y), width))


SIDE_VIEWS = {
    "genotypes": lambda rng, n: rng.binomial(2, 0.3, (n, 3)) + rng.normal(0, 0.05, (n, 3)),
    "zeros": lambda rng, n: rng.lognormal(3, 0.3, (n, 5)) * (rng.random((n, 5)) > 0.3),
    "factors": lambda rng, n: (
        rng.normal(size=(n, 2)) @ rng.normal(size=(2, 20)) + rng.normal(size=(n, 20))
    ),
    "one odd row": lambda rng, n: rng.random((n, 200)) < np.r_[0.4, [0.02] * (n - 1)][:, None],
}


@pytest.mark.parametrize("side", SIDE_VIEWS)
@pytest.mark.parametrize("seed", range(2))
def test_an_unrelated_view_with_structure_of_its_own_does_not_win(side, seed):
    rng = np.random.default_rng(seed)
    y = plain.classes(rng, 3, 300)
    graph = from_views(
        [weak_blobs(rng, y, 50, 0.8), SIDE_VIEWS[side](rng, 300)], zero_rows="observed"
    )
    assert ari(y, fit(graph, 3).labels_) >= 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_bad_batch_does_not_take_a_cluster_from_overlapping_classes(seed):
    rng, (x, y) = np.random.default_rng(seed), load_breast_cancer(return_X_y=True)
    x[rng.choice(len(x), 10), :15] += 4 * x[:, :15].std(axis=0) * rng.choice([-1, 1], 15)
    assert ari(y, fit([x[:, :15], x[:, 15:]], 2).labels_) > 0.6


@pytest.mark.parametrize("seed", range(3))
def test_what_a_single_column_shows_is_kept_if_k_asks_for_it(seed):
    rng = np.random.default_rng(seed)
    y = plain.classes(rng, 4)
    assert ari(y, fit([plain.blobs(rng, y // 2), plain.blobs(rng, y % 2, 1)], 4).labels_) >= 0.95


@pytest.mark.parametrize("sizes", [(90, 7, 3), (40, 3), (40, 4), (5,) * 20])
def test_tiny_clusters(sizes):
    rng, y = np.random.default_rng(0), np.arange(len(sizes)).repeat(sizes)
    views = [plain.blobs(rng, y, 60) for _ in range(2)]
    assert ari(y, fit(views, len(sizes)).labels_) == 1
    assert min(sizes) < 4 or ari(y, fit(views).labels_) == 1


@pytest.mark.parametrize("seed", [300, 305])
def test_a_few_linking_samples_make_no_gap_between_the_views(seed):
    assert fit(case(plain.barely_linked, seed)[0]).n_clusters_ == 3
