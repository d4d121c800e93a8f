"""Kinds of data whose clusters anyone would see in a plot, each drawn with random sizes.

A kind takes a generator and returns views, classes, and the views that a sample can lack while
the others still decide its class.
"""

import numpy as np
import pandas as pd
import scipy.sparse as sp


def classes(rng, k=None, n=None):
    k, n = k or rng.integers(2, 7), n or rng.integers(250, 700)
    return rng.permutation(np.arange(n) % k)


def blobs(rng, y, width=None):
    """Centres from N(0, 1.5²) in each column, at least 8 apart, plus N(0, 1)."""
    centres = rng.normal(0, 1.5, (y.max() + 1, width or rng.choice([20, 60, 200])))
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
    centres *= max(1, 8 / gaps[gaps > 0].min())
    return centres[y] + rng.normal(size=(len(y), centres.shape[1]))


def two_views(rng, y=None):
    y = classes(rng) if y is None else y
    return [blobs(rng, y), blobs(rng, y)], y


def crossed(rng):
    a, b = rng.integers(2, 4, 2)
    y = classes(rng, a * b)
    return [blobs(rng, y // b), blobs(rng, y % b)], y, []


def crossed_in_three_views(rng):
    y = classes(rng, 4)
    return [blobs(rng, part) for part in (y // 2, y % 2, (y // 2) ^ (y % 2))], y, [0, 1, 2]


def overlapping_splits(rng):
    y = classes(rng, 3)
    return [blobs(rng, 1 * (y > 0)), blobs(rng, 1 * (y > 1))], y, []


def one_view_is_coarse(rng):
    y = classes(rng, rng.choice([4, 6]))
    return [blobs(rng, y), blobs(rng, y % 2)], y, [1]


def beside(rng, small):
    y = classes(rng)
    return [blobs(rng, y, rng.choice([40, 500])), small(len(y))], y, [1]


def unrelated_clinical_table(rng):
    def table(n):
        columns = {"age": rng.normal(60, 10, n).round(), "sex": rng.choice([*"fm"], n)}
        return pd.DataFrame(columns | {"stage": rng.integers(1, 5, n)})

    return beside(rng, table)


def unrelated_site(rng):
    levels = rng.integers(2, 7)
    return beside(rng, lambda n: np.eye(levels)[rng.integers(levels, size=n)])


def unrelated_noise(rng):
    return beside(rng, lambda n: rng.normal(size=(n, rng.integers(1, 6))))


def ten_noise_views(rng):
    views, y = two_views(rng)
    noise = [rng.normal(size=(len(y), rng.choice([3, 20, 80]))) for _ in range(10)]
    return views + noise, y, list(range(1, 12))


def narrow_beside_wide_noise(rng):
    y = classes(rng)
    return [blobs(rng, y, rng.integers(1, 4)), rng.normal(size=(len(y), 100))], y, [1]


def stages(rng, axis):
    y = classes(rng, rng.integers(3, 6))
    widths = rng.choice([40, 150, 500], 2)
    return [8 * y[:, None] * axis(d) + rng.normal(size=(len(y), d)) for d in widths], y, [0, 1]


def stages_along_any_axis(rng):
    return stages(rng, lambda d: np.linalg.qr(rng.normal(size=(d, 1)))[0].T)


def stages_in_one_column(rng):
    return stages(rng, lambda d: np.eye(d)[0])


def one_view(rng):
    y = classes(rng, rng.integers(2, 16))
    return [blobs(rng, y)], y, []


def few_informative_columns(rng):
    y = classes(rng)
    noise = rng.normal(size=(len(y), rng.choice([100, 600, 2000])))
    return [rng.permutation(np.hstack([blobs(rng, y, 10), noise]), axis=1)], y, []


def counts(rng, y, level):
    width = rng.choice([100, 400])
    rates = level * rng.lognormal(0, 1.2, width) * rng.lognormal(0, 0.8, (y.max() + 1, width))
    depth = rng.choice([1, 3], len(y)) if rng.random() < 0.5 else rng.lognormal(0, 0.5, len(y))
    return rng.poisson(rates[y] * depth[:, None] * rng.gamma(10, 0.1, (len(y), width)))


def bulk_counts(rng):
    y = classes(rng, 3, rng.choice([60, 300]))
    return [counts(rng, y, 100)], y, []


def sparse_counts(rng):
    y = classes(rng)
    return [sp.csr_array(counts(rng, y, 1)), counts(rng, y, 5)], y, [1]


def logged_counts(rng):
    y = classes(rng)
    x = counts(rng, y, 2)
    return [np.log1p(1e4 * x / x.sum(axis=1, keepdims=True))], y, []


def lab_values_beside_rare_flags(rng):
    y = classes(rng)
    flags = rng.random((len(y), rng.integers(10, 60))) < 0.05
    return [np.hstack([100 + blobs(rng, y, 5) * [1, 10, 0.1, 5, 2], flags])], y, []


def assayed_or_not(rng):
    y = classes(rng, rng.integers(2, 5))
    rates = (
        rng.choice([0.05, 0.6], (y.max() + 1, 90)) if rng.random() < 0.5 else np.full((9, 90), 0.1)
    )
    flags = 1.0 * (rng.random((len(y), 90)) < rates[y])
    flags[rng.random(len(y)) < 0.5, 15:] = np.nan
    return [blobs(rng, y), flags], y, [1]


def one_wild_row(rng):
    views, y = two_views(rng)
    views[0][rng.integers(len(y)), : rng.choice([1, 999])] = 999_999_999
    return views[: rng.integers(1, 3)], y, []


def large_offset(rng):
    views, y = two_views(rng)
    return [x + 1e9 for x in views], y, [0, 1]


def repeats(rng):
    views, y = two_views(rng, classes(rng, 3, rng.choice([30, 60])))
    rows, noise = np.arange(len(y)).repeat(rng.integers(22, 32)), rng.choice([0, 0.02])
    return [x[rows] + rng.normal(0, noise, x[rows].shape) for x in views], y[rows], [0, 1]


def one_row_repeated(rng):
    views, y = two_views(rng)
    rows = np.concatenate([np.arange(len(y)), np.zeros(150, dtype=int)])
    return [x[rows] for x in views], y[rows], [0, 1]


def low_dimension(rng):
    y = classes(rng, rng.integers(2, 4))
    plane = rng.normal(size=(len(y), 2)) + 20 * np.array([[0, 0], [1, 0], [0, 1]])[y]
    views = [plane @ rng.normal(size=(2, d)) for d in rng.choice([2, 10, 50], 2)]
    return [x + rng.normal(0, 0.05, x.shape) for x in views], y, [0, 1]


def one_broad_cluster(rng):
    y = rng.permutation(np.arange(5).repeat(np.array([80, 10, 5, 3, 2]) * rng.integers(6, 15)))
    spread = np.where(y == 0, rng.uniform(1.5, 3), 1)[:, None]
    widths = rng.choice([10, 40], 2)
    return (
        [rng.normal(0, 5, (5, d))[y] + spread * rng.normal(size=(len(y), d)) for d in widths],
        y,
        [0, 1],
    )


def a_view_twice(rng):
    views, y = two_views(rng)
    return [*views, views[0]], y, [0, 1, 2]


def mostly_nan_cells(rng):
    y = classes(rng)
    views = [blobs(rng, y, 300) for _ in range(2)]
    return [np.where(rng.random(x.shape) < 0.9, np.nan, x) for x in views], y, [0, 1]


def missing_by_cluster(rng):
    views, y = two_views(rng, classes(rng, 4))
    views[0][(y == 0) & (rng.random(len(y)) < 0.9)] = views[1][y == 1] = np.nan
    return views, y, []


def barely_linked(rng):
    views, y = two_views(rng, classes(rng, 3, 1000))
    views[0][20:510] = views[1][510:] = np.nan
    return views, y, []


def small_and_unequal(rng):
    y = rng.permutation(np.arange(3).repeat([rng.integers(20, 40), rng.integers(6, 15), 5]))
    return [blobs(rng, y, 100), blobs(rng, y, 30)], y, []


def a_few_samples_in_each(rng):
    return *two_views(rng, classes(rng, 10, rng.integers(62, 90))), []


def sex_in_two_small_views(rng):
    y = classes(rng, rng.integers(2, 5))
    sex, n = rng.integers(2, size=len(y)), len(y)
    clinical = np.column_stack([rng.normal(60, 10, n), sex, rng.integers(1, 5, n)])
    body = np.column_stack([rng.normal(165 + 13 * sex, 7), rng.normal(68 + 14 * sex, 11)])
    return [blobs(rng, y, 100), clinical, body], y, [1, 2]


def sex_in_a_few_genes(rng):
    y = classes(rng, rng.integers(2, 5))
    sex, n = rng.integers(2, size=len(y)), len(y)
    genes = rng.normal(0, 0.7, (y.max() + 1, 300))[y] + rng.normal(size=(n, 300))
    linked = rng.normal(3 * sex[:, None], 1, (n, 4))
    return [np.hstack([genes, linked]), np.column_stack([sex, rng.normal(60, 10, n)])], y, [1]


def crossed_in_narrow_views(rng):
    y = classes(rng, 4)
    shifts = rng.uniform(2.5, 5, (2, 5))  # in every column: a lone one counts for little
    halves = zip((y // 2, y % 2), shifts, strict=True)
    return [rng.normal(np.outer(half, shift)) for half, shift in halves], y, []


def open_chromatin(rng):
    y = classes(rng)
    rates = 0.04 * rng.lognormal(0, 0.7, 2000) * rng.lognormal(0, 0.9, (y.max() + 1, 2000))
    x = rng.random((len(y), 2000)) < rates[y] * rng.lognormal(0, 0.5, (len(y), 1))
    return [sp.csr_array(x)], y, []


KINDS = [
    small_and_unequal,
    a_few_samples_in_each,
    sex_in_two_small_views,
    sex_in_a_few_genes,
    crossed_in_narrow_views,
    open_chromatin,
    crossed,
    crossed_in_three_views,
    overlapping_splits,
    one_view_is_coarse,
    unrelated_clinical_table,
    unrelated_site,
    unrelated_noise,
    ten_noise_views,
    narrow_beside_wide_noise,
    stages_along_any_axis,
    stages_in_one_column,
    one_view,
    few_informative_columns,
    bulk_counts,
    sparse_counts,
    logged_counts,
    lab_values_beside_rare_flags,
    assayed_or_not,
    one_wild_row,
    large_offset,
    repeats,
    one_row_repeated,
    low_dimension,
    one_broad_cluster,
    a_view_twice,
    mostly_nan_cells,
    missing_by_cluster,
    barely_linked,
]


def draw(kind, seed):
    """Views, their mask and the classes. With an odd seed, 40% of the samples lack a view."""
    rng = np.random.default_rng(seed)
    views, y, spare = kind(rng)
    mask = np.ones((len(y), len(views)), dtype=bool)
    if spare and seed % 2:
        rows = np.flatnonzero(rng.random(len(y)) < 0.4)
        mask[rows, rng.choice(spare, len(rows))] = False
    return views, mask, y
