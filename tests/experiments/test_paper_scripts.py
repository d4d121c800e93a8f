import re

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure

import mvgraph as mvg
from experiments import runner
from experiments.lrgr import __main__ as lrgr
from experiments.lrgr.measures import imputed_nodes
from experiments.si3 import __main__ as si3
from experiments.si3.measures import informativeness_statistics
from experiments.study import Study

# For each experiment, a setting or a measure, and values that its stored runs must have there.
SWEEPS = {
    (si3, "comparison"): ("selection_ratio", {0, 0.5}),
    (si3, "informativeness"): ("rate", {0.1, 0.5}),
    (si3, "selection"): ("selection", {"informativeness", "random"}),
    (si3, "plugin"): ("plug_in.state.scores", {"informativeness", "random"}),
    (si3, "overhead"): ("plug_in.state.ratio", {0.3}),
    (si3, "alpha"): ("coherence_weight", {1, 100}),
    (si3, "paper"): ("rate", {0.1, 0.5}),
    (lrgr, "comparison"): ("rate", {0, 0.5}),
    (lrgr, "rates"): ("rate", {0.1, 0.7}),
    (lrgr, "losses"): ("global_weight", {0, 1}),
    (lrgr, "parts"): ("shared_mlp", {True, False}),
    (lrgr, "weights"): ("local_weight", {1e-4, 1}),
    (lrgr, "similarity"): ("prototypes", {True, False}),
    (lrgr, "tsne"): ("local_weight", {0, 0.01}),
}
EXPERIMENTS = [(script, name) for script in (si3, lrgr) for name in script.EXPERIMENTS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("shared runs")


@pytest.mark.parametrize(("script", "name"), EXPERIMENTS, ids=lambda x: getattr(x, "__name__", x))
def test_a_tiny_run_of_each_experiment(script, name, folder):
    study = Study("tiny", 1, folder)
    results = [result for _, result in script.EXPERIMENTS[name](study)]
    runs = pd.concat(study.runs, ignore_index=True)
    assert set(runs["status"]) == {"done"}
    settings = pd.json_normalize([run["estimator"]["state"] for run in runs["settings"]])
    column, expected = SWEEPS[script, name]
    assert set(runs.join(settings)[column].dropna()) == expected
    assert results
    for result in results:
        if isinstance(result, Figure):
            assert result.axes[0].has_data()
        else:
            assert result.stack().str.fullmatch(r"-?\d+\.\d+").mean() > 0.5


def test_the_command_writes_tables_and_figures(folder, capsys):
    si3.main(["alpha", "--size", "tiny", "--out", str(folder)])
    stem = folder / "si3-tiny" / "alpha-tiny"
    assert stem.with_suffix(".md").read_text(encoding="utf-8") in capsys.readouterr().out
    assert "100.0 &" in stem.with_suffix(".tex").read_text()
    assert stem.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


def test_a_file_fills_a_row_and_absent_data_is_not_run(tmp_path, monkeypatch, capsys, planted):
    monkeypatch.setenv("MVGRAPH_DATA", str(tmp_path))
    monkeypatch.setattr("experiments.cases._load", mvg.datasets.load)  # without earlier loads
    monkeypatch.setitem(lrgr._PRESETS, "default", lrgr._PRESETS["tiny"])
    views, y = planted()
    np.savez(tmp_path / "dha.npz", **views, y=y)
    options = ["--preset", "default", "--masks", "1", "--data", f"dha={tmp_path / 'dha.npz'}"]
    lrgr.main(["comparison", *options, "--out", str(tmp_path)])
    out = capsys.readouterr().out
    assert re.search(r"^\| dha \| 0.5 \| \d+\.\d ", out, re.M)
    assert "| ytf10 | 0.5 | not run |" in out
    assert set(runner.load(tmp_path)["dataset"]) == {"dha"}


def test_imputed_nodes_are_compared_with_their_neighbours():
    z = torch.tensor([[[2.0, 0], [0, 1], [3, 4]]])  # node 2 is imputed, and lies nearer class 1
    edges, mask = [torch.tensor([[1, 0, 0], [2, 2, 1]])], torch.tensor([[True], [True], [False]])
    found = imputed_nodes(z, edges, mask, torch.tensor([0, 1, 0]))
    figures = [found[name] for name in ("same_class", "other_class", "wrong_edges", "imputed_acc")]
    assert figures == pytest.approx([0.6, 0.8, 50, 0])
    assert found["example"][0].tolist() == pytest.approx([1, 0.6, 0.8])


def test_the_share_of_informativeness_that_the_pattern_explains():
    found = informativeness_statistics([[0, np.nan], [2, np.nan], [np.nan, 4], [np.nan, 6]])
    assert (found["mean"], found["view 1"], found["by pattern"]) == pytest.approx((3, 5, 80))
