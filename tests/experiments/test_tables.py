import numpy as np
import pandas as pd
import pytest

from experiments import figures, tables


@pytest.fixture
def runs():
    """Method b is one point over a on both masks of case y, and fails on one mask of case x."""
    rows = [
        ("y", 0.1, "b", 0, 0.51, "done"),
        ("y", 0.1, "b", 1, 0.71, "done"),
        ("y", 0.1, "a", 0, 0.5, "done"),
        ("y", 0.1, "a", 1, 0.7, "done"),
        ("x", 0.5, "b", 0, 0.9, "done"),
        ("x", 0.5, "b", 1, np.nan, "failed"),
        ("x", 0.5, "a", 0, 0.2, "done"),
        ("x", 0.5, "a", 1, 0.2, "done"),
    ]
    return pd.DataFrame(rows, columns=["case", "rate", "method", "mask", "acc", "status"])


def test_a_failed_run_is_never_averaged_away(runs):
    assert tables.markdown(tables.summarize(runs, mean=True)).splitlines() == [
        "| case | b | a |",
        "| --- | --- | --- |",
        "| y | 61.0 ± 14.1 | 60.0 ± 14.1 |",
        "| x | failed | 20.0 ± 0.0 |",
        "| mean | – | 40.0 |",
    ]


def test_a_lone_method_has_a_mean(runs):
    table = tables.summarize(runs[runs["method"] == "a"], mean=True)
    assert table.loc["mean"].tolist() == ["40.0"]


def test_gains_are_paired_by_mask(runs):
    table = tables.against(runs, "b")
    assert table.loc["a, less b"].to_dict() == {"y": "-1.0 ± 0.0", "x": "failed"}


def test_two_runs_of_one_mask_are_not_pooled(runs):
    with pytest.raises(ValueError, match="two runs of one mask"):
        tables.summarize(pd.concat([runs, runs]))


def test_names_are_escaped():
    table = pd.DataFrame({"a|b_c *50%*": ["1 ± 2"]}, pd.Index(["[α] & \\_x{}\n"], name="#"))
    assert tables.markdown(table).splitlines()[::2] == [
        r"| # | a\|b_c \*50%\* |",
        r"| \[α] \& \\\_x{} | 1 ± 2 |",
    ]
    assert tables.latex(table).splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"\# & a\textbar{}b\_c {*}50\%{*} \\",
        r"\midrule",
        r"{[}$\alpha${]} \& \textbackslash{}\_x\{\} & 1 $\pm$ 2 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_figures_draw_the_means_and_leave_out_failed_points(runs):
    runs["dataset"] = "one"
    b, a = (line.lines[0].get_xydata() for line in figures.lines(runs).axes[0].containers)
    np.testing.assert_allclose(b.astype(float), [[0.1, 61]])
    np.testing.assert_allclose(a.astype(float), [[0.1, 60], [0.5, 20]])
    heights = [bar.get_height() for bar in figures.bars(runs).axes[0].patches]
    np.testing.assert_allclose(heights, [61, np.nan, 60, 20])
    image = figures.heatmap(runs, "rate", "method", by="dataset").axes[0].images[0].get_array()
    np.testing.assert_allclose(image.filled(np.nan), [[61, np.nan], [60, 20]])
