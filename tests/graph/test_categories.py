"""Text columns of DataFrames, from the graph to `predict` and `impute`."""

import numpy as np
import pandas as pd
import pytest

import mvgraph as mvg

from_views = mvg.MultiViewGraph.from_views
pytestmark = pytest.mark.filterwarnings("ignore:Filled")


def test_each_level_gets_a_column_and_an_unknown_cell_is_nan():
    table = pd.DataFrame(
        {"sex": [*"fmfmf"], "age": range(5), "stage": ["I", None, "II", "I", "II"]}
    )
    graph = from_views({"clinical": table})
    names = graph.column_names("clinical").tolist()
    assert names == ["sex=f", "sex=m", "age", "stage=I", "stage=II"]
    np.testing.assert_array_equal(
        graph["clinical"].x[:2], [[1, 0, 0, 1, 0], [0, 1, 1, np.nan, np.nan]]
    )


@pytest.mark.parametrize(
    ("name", "cells", "width", "reason"),
    [
        ("dose", ["1", "2", "n.d."] * 4, 2, "text among numbers"),
        ("note", [*"abcdefghijkl"], 2, "12 different texts"),
        ("group", [*"ab"] * 6, 40, "may be the samples' classes"),
        ("purity", ["12%", "<5"] * 6, 2, "numbers as text"),
        ("variety", [*"ab"] * 6, 2, "may be the samples' classes"),
        ("Class", [*"ab"] * 6, 2, "may be the samples' classes"),
        ("day", pd.date_range("2020", periods=12), 2, "not numbers"),
    ],
)
def test_doubtful_text_asks_and_the_advice_works(name, cells, width, reason):
    table = pd.DataFrame(np.ones((12, width))).assign(**{name: cells})
    with pytest.raises(ValueError, match=f"Column '{name}' .*{reason}.*astype"):
        from_views([table])
    graph = from_views([table.astype({name: "category"})])
    assert graph["view_0"].x.shape[1] == width + len(set(cells))


@pytest.fixture(scope="module")
def tables(planted):
    views, y = planted()
    clinical = pd.DataFrame({"age": 50.0 + y, "stage": np.array(["I", "II", "III"])[y]})
    return {"a": pd.DataFrame(views["a"]), "clinical": clinical.assign(grade=pd.Categorical(y % 2))}


@pytest.fixture(scope="module")
def model(tables, tmp_path_factory):
    path = tmp_path_factory.mktemp("categories") / "model"
    mvg.GraphConsensus(3, random_state=0).fit(tables).save(path)
    return mvg.load_model(path)


def test_one_new_sample_has_the_levels_of_the_fit(model, tables):
    for i in range(4):
        new = tables["clinical"][i : i + 1].astype({"grade": float}).assign(name="ignored")
        assert model.predict({"clinical": new}) == model.labels_[i]


def test_an_unseen_level_is_unknown(model, tables):
    unseen, unknown = (tables["clinical"][:3].assign(stage=[s, "I", "I"]) for s in ("IV", None))
    with pytest.warns(UserWarning, match="Filled|never saw: ..stage=IV") as caught:
        found = model.transform({"clinical": unseen})
        values, doubt = (part["clinical"]["stage"] for part in model.impute({"clinical": unseen}))
    assert "never saw" in str(caught[0].message)
    np.testing.assert_array_equal(found, model.transform({"clinical": unknown}))
    assert (values.tolist(), doubt.tolist()) == (["IV", "I", "I"], [0, 0, 0])
    np.testing.assert_allclose(model.transform({"clinical": unknown[:1]}), found[:1], atol=1e-5)


def test_the_type_of_a_new_column_does_not_matter(tables):
    table = tables["clinical"].assign(smoker=tables["clinical"]["age"] > 50)
    model, new = mvg.GraphConsensus(3, random_state=0).fit([table]), table[:20]
    blank = new.assign(smoker=new["smoker"].astype(object).where(new.index < 19))
    numbered = new.astype({"grade": int, "stage": "category"})
    for other in blank, new.astype({"age": "category"}), from_views([numbered]):
        np.testing.assert_allclose(
            model.transform(other)[:19], model.transform(new)[:19], atol=1e-5
        )


def test_categories_are_imputed_as_categories(model, tables):
    truth = tables["clinical"]
    for new in (
        {"a": tables["a"]},
        {"clinical": truth.assign(stage=truth["stage"].where(truth.index < 1))},
        tables,
    ):
        values, doubt = (part["clinical"] for part in model.impute(new))
        assert [*values] == [*doubt] == ["age", "stage", "grade"]
        assert values["stage"].dtype == "category"
        assert (values["stage"].astype(str).to_numpy() == truth["stage"].to_numpy()).mean() > 0.95
        assert doubt["stage"].mean() < 0.3
    assert not doubt.any(axis=None)
