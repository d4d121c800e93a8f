from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError

import mvgraph as mvg
from mvgraph.impute.ridge import Ridge

from_views = mvg.MultiViewGraph.from_views
TINY = {"hidden_sizes": (8,), "pretrain_epochs": 2, "epochs": 2, "random_state": 0}
MODELS = {
    "GraphConsensus": lambda: mvg.GraphConsensus(3, random_state=0),
    "SI3": lambda: mvg.SI3(3, **TINY),
    "SI3.paper": lambda: mvg.SI3.paper(3, **TINY),
    "LRGR": lambda: mvg.LRGR(3, **TINY),
    "LRGR.paper": lambda: mvg.LRGR.paper(3, **TINY),
}
pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore:Filled"),
]


def fit(data):
    return MODELS["GraphConsensus"]().fit(data)


@pytest.fixture(scope="module")
def truth():
    """Three noisy tables of the same three factors, in units from 0.01 to 100."""
    rng = np.random.default_rng(0)
    factors, tables = rng.normal(size=(300, 3)), {}
    for name, width in ("rna", 140), ("mirna", 6), ("protein", 8):
        x = factors @ rng.normal(size=(3, width)) + 0.4 * rng.normal(size=(300, width))
        table = pd.DataFrame((x + 3) * np.logspace(-2, 2, width), [f"{i:03}" for i in range(300)])
        tables[name] = table.add_prefix(name)
    return tables


@pytest.fixture(scope="module")
def tables(truth):
    mask = mvg.transforms.DropViews(0.5, random_state=0)(from_views(truth)).mask.numpy()
    return {name: t[seen] for (name, t), seen in zip(truth.items(), mask.T, strict=True)}


@pytest.fixture(scope="module")
def training(tables):
    return {name: table[table.index < "200"] for name, table in tables.items()}


@pytest.fixture(scope="module")
def model(training):
    return fit(training)


def scores(result, truth, view, rows):
    """RMSE in z-scores, on which the column mean scores 1, and in stated deviations."""
    error = result.values[view].loc[rows] - truth[view].loc[rows]
    units = truth[view].std(), result.uncertainty[view].loc[rows]
    return [np.sqrt((error / unit).pow(2).mean(axis=None)) for unit in units]


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_hidden_rows_are_recovered_with_honest_uncertainty(make, truth, tables, training):
    result = make().fit(training).impute(tables)
    for view, table in tables.items():
        hidden = truth[view].index.difference(table.index)
        for rows in hidden[hidden < "200"], hidden[hidden >= "200"]:
            error, in_deviations = scores(result, truth, view, rows)
            assert error < 0.5
            assert 0.7 < in_deviations < 1.3


def test_observed_values_are_untouched(model, tables):
    before = {view: table.copy() for view, table in tables.items()}
    values, uncertainty = model.impute({v: t.iloc[::-1, ::-1] for v, t in reversed(tables.items())})
    assert list(values) == list(uncertainty) == list(tables)
    for view, table in before.items():
        assert values[view].index.name == "sample"
        assert values[view].loc[table.index].equals(table)
        assert (uncertainty[view].loc[table.index] == 0).all(axis=None)
        assert (uncertainty[view].drop(table.index) > 0).all(axis=None)
        assert tables[view].equals(table)


def test_a_graph_gives_its_own_float32_values(model, tables):
    values = model.impute(from_views(tables)).values["mirna"]
    assert values.loc[tables["mirna"].index].equals(tables["mirna"].astype(np.float32))
    np.testing.assert_allclose(values, model.impute(tables).values["mirna"], rtol=1e-6)


def test_each_sample_stands_alone(model, tables):
    together = model.impute(tables)
    for sample in together.values["rna"].index[-4:]:
        alone = model.impute({v: t.loc[[sample]] for v, t in tables.items() if sample in t.index})
        for one, many in zip(alone, together, strict=True):
            for view in tables:
                pd.testing.assert_frame_equal(one[view], many[view].loc[[sample]], rtol=1e-3)


def test_less_evidence_gives_more_uncertainty(model, truth):
    weak, strong = (model.impute({v: truth[v][200:]}) for v in ("mirna", "rna"))
    spreads = [r.uncertainty["protein"].mean() / truth["protein"].std() for r in (weak, strong)]
    assert spreads[0].mean() > spreads[1].mean()


def test_values_stay_in_the_observed_range(model, truth, training):
    values = model.impute({"mirna": 1e3 * truth["mirna"]}).values["protein"]
    seen = training["protein"].astype(np.float32)
    assert ((values >= seen.min()) & (values <= seen.max())).all(axis=None)


def test_a_relation_that_no_line_fits_is_left_to_the_neighbours():
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, (400, 1))
    circle, wave = np.hstack([np.cos(angle), np.sin(angle)]), np.sin(3 * angle)
    values = fit({"circle": circle[:300], "wave": wave[:300]}).impute({"circle": circle[300:]})[0]
    assert np.sqrt(np.mean((values["wave"] - wave[300:]) ** 2)) < 0.3 * wave.std()


def test_an_unrelated_view_gets_its_mean_and_its_whole_spread():
    a, b = np.random.default_rng(0).normal(size=(2, 200, 20))
    values, uncertainty = fit({"a": a[:100], "b": b[:100]}).impute({"a": a[100:]})
    assert values["b"].std().max() < 0.15
    assert 0.93 < uncertainty["b"].mean(axis=None) < 1.07


@pytest.mark.parametrize("view", ["rna", "protein"])
def test_scattered_cells_are_filled_from_their_row(truth, view):
    gaps = np.random.default_rng(0).random(truth[view].shape) < 0.05
    tables = truth | {view: truth[view].mask(gaps)}
    values, uncertainty = (part[view].to_numpy() for part in fit(tables).impute(tables))
    error = values - truth[view].to_numpy()
    assert not error[~gaps].any()
    assert not uncertainty[~gaps].any()
    assert np.sqrt(np.mean((error / truth[view].std().to_numpy())[gaps] ** 2)) < 0.5
    assert np.mean(abs(error[gaps]) <= 2 * uncertainty[gaps]) > 0.9


def test_constant_and_wholly_unknown_columns(planted):
    views = planted()[0]
    views["a"][:, :2] = 5, np.nan
    views["b"][:] = 1
    views["a"][:10] = views["b"][:10] = views["a"][20, 0] = np.nan
    values, uncertainty = fit(views).impute(views)
    assert (values["a"][0] == 5).all()
    assert (values["b"] == 1).all(axis=None)
    assert (uncertainty["a"][0] == 0).all()
    assert values["a"].isna().sum().tolist() == [0, 90, 0, 0, 0, 0]
    assert uncertainty["a"].isna().equals(values["a"].isna())


def test_views_never_seen_together(planted):
    views = planted(n=120)[0]
    graph = from_views(views, np.array([[1, 1, 0], [0, 1, 1]]).repeat(60, axis=0))
    values, uncertainty = fit(graph).impute({"a": views["a"][:60]})
    error = values["c"].to_numpy() - views["c"][:60]
    assert np.sqrt(np.mean(error**2)) < 0.5 * views["c"].std()
    assert np.mean(abs(error) <= 2 * uncertainty["c"].to_numpy()) > 0.9


@pytest.mark.parametrize("rows", [1, 3, 6])
def test_a_view_of_few_rows(planted, rows):
    views = planted()[0]
    views["b"][rows:] = np.nan
    values, uncertainty = fit(views).impute(views)
    assert np.isfinite(values["b"]).all(axis=None)
    assert (uncertainty["b"][rows:] > 0).all(axis=None) or rows == 1


def test_any_mask_is_filled(random_graph):
    values, uncertainty = fit(random_graph).impute(random_graph)
    for view, seen in zip(random_graph.views, random_graph.mask.T.numpy(), strict=True):
        assert np.isfinite(values[view]).all(axis=None)
        np.testing.assert_array_equal((uncertainty[view] > 0).all(axis=1), ~seen)


def test_hidden_rows_and_labels_are_never_read(planted_graph):
    graph = planted_graph()
    other = from_views(
        {v: np.nan_to_num(x, nan=1e30) for v, x in graph.to_views().items()}, graph.mask
    )
    assert fit(graph).impute(graph).values["a"].equals(fit(other).impute(other).values["a"])


@pytest.fixture(scope="module")
def counts(planted):
    views, y = planted()
    rates = 0.02 + 2 * np.eye(3, 6).repeat(50, axis=1)[y] * (np.arange(300) % 2)
    return {"a": views["a"], "text": sp.csr_array(np.random.default_rng(0).poisson(rates))}


def test_sparse_counts(counts):
    graph = from_views(counts, np.column_stack([np.ones(90), np.arange(90) >= 20]))
    model, truth = fit(graph), counts["text"].toarray()
    values = model.impute(graph).values["text"].to_numpy()
    np.testing.assert_array_equal(values[20:], truth[20:])
    assert values.min() == 0
    assert ((values - truth)[:20] ** 2).mean() < 0.6 * ((truth.mean(0) - truth)[:20] ** 2).mean()
    np.testing.assert_array_equal(model.impute(counts).values["text"], truth)


def test_a_result_past_memory_is_refused_with_a_way_out(counts, monkeypatch):
    model, new = fit(counts), {"text": sp.vstack([counts["text"]] * 20)}
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=5e6))
    with pytest.raises(MemoryError, match=r"1,800 samples × 306 columns needs .* views=\["):
        model.impute(new)
    assert {v: t.shape for v, t in model.impute(new, views=["a"]).values.items()} == {
        "a": (1800, 6)
    }


def test_an_absent_wide_view_is_never_made_dense(model, tables):
    assert model.schema_.match({"mirna": tables["mirna"]})["rna"].x.is_sparse


def test_tuples_as_ids_and_column_names(planted):
    views = planted()[0]
    ids = pd.MultiIndex.from_product([range(45), ["left", "right"]])
    columns = pd.MultiIndex.from_product([["x", "y"], [1, 2]])
    tables = {"a": pd.DataFrame(views["a"], ids), "b": pd.DataFrame(views["b"], ids, columns)[5:]}
    model = fit(tables)
    values = model.impute(tables, views="b").values["b"]
    pd.testing.assert_index_equal(values.columns, columns)
    assert values.index.tolist() == model.to_frame().index.tolist() == ids.tolist()


def test_refusals(model, tables, training):
    with pytest.raises(ValueError, match=r"Each of views must be one of 'rna'.*got 'RNA'"):
        model.impute(tables, views=["RNA"])
    with pytest.raises(NotFittedError):
        mvg.GraphConsensus(3).impute(tables)
    with pytest.raises(NotFittedError):
        mvg.GraphConsensus(3).to_frame()
    with pytest.raises(ValueError, match="warm start cannot impute"):
        MODELS["LRGR"]().fit(training).start_.impute(tables)


def test_leave_one_out_agrees_with_refitting():
    x, y = np.random.default_rng(0).normal(size=(2, 12, 3))
    penalty = 0.5 * np.square(x - x.mean(axis=0)).sum() / 3
    a, b = x[1:] - x[1:].mean(axis=0), y[1:] - y[1:].mean(axis=0)
    weights = np.linalg.solve(a.T @ a + penalty * np.eye(3), a.T @ b)
    expected = (x[:1] - x[1:].mean(axis=0)) @ weights + y[1:].mean(axis=0)
    np.testing.assert_allclose(Ridge(x, y, np.array([0.5])).left_out(x[:1], y[:1]), expected)


def test_the_result_as_a_table(model, tables):
    frame = model.to_frame()
    assert (frame.index.name, [*frame]) == ("sample", ["cluster", "confidence", "views"])
    assert frame.index.tolist() == model.sample_ids_.tolist()
    np.testing.assert_array_equal(frame["cluster"], model.labels_)
    np.testing.assert_array_equal(frame["confidence"], model.probabilities_.max(axis=1))
    for sample, views in frame["views"].items():
        assert views == "+".join(view for view in tables if sample in tables[view].index)

    new = {"protein": tables["protein"][-2:], "rna": tables["rna"][:1]}
    frame = model.to_frame(new)
    assert frame.index.tolist() == [*new["protein"].index, *new["rna"].index]
    assert frame["views"].tolist() == ["protein", "protein", "rna"]
    np.testing.assert_array_equal(frame["cluster"], model.predict(new))
