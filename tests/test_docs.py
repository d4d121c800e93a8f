"""Run the Python blocks of the pages that users copy from."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

import mvgraph as mvg

ROOT = Path(__file__).parents[1]


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    """A function that runs a page's blocks in order in an empty folder, and returns their names."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MVGRAPH_DATA", str(tmp_path))  # so that a download is an error

    def run(page):
        text, names = (ROOT / page).read_text(encoding="utf-8"), {}
        with torch.random.fork_rng(devices=[]):
            for block in re.finditer(r"^```python\n(.*?)^```", text, re.M | re.S):
                # The padding makes a traceback give the page's own line numbers.
                code = "\n" * text.count("\n", 0, block.start(1)) + block[1]
                exec(compile(code, str(ROOT / page), "exec"), names)
        return names

    return run


def test_the_examples_do_what_they_say(run_page):
    pytest.importorskip("mudata")
    names = run_page("docs/examples.md")
    assert names["scores"]["acc"] > 0.95
    assert "What marks each cluster" in Path("report.html").read_text(encoding="utf-8")
    assert names["values"]["protein"].shape == (5, 12)
    assert np.isfinite(names["values"]["protein"].to_numpy()).all()
    assert mvg.metrics.evaluate(names["cell_type"], names["mdata"].obs["mvgraph"])["acc"] > 0.95
    assert names["accuracy"] > 0.7


def test_the_readme_runs(run_page):
    names = run_page("README.md")
    assert mvg.metrics.evaluate(names["graph"].y, names["labels"])["acc"] > 0.75


def test_the_page_on_fitted_models_runs(run_page):
    assert len(run_page("docs/fitted-models.md")["table"]) == 297


def test_the_page_on_experiments_runs(run_page):
    names = run_page("docs/experiments.md")
    assert names["runs"]["status"].tolist() == ["done"] * 8
    assert float(names["gain"].iloc[1, 1].split()[0]) > 10
    assert Path("nmi.tex").exists()


def test_the_guide_to_choosing_runs(run_page):
    names = run_page("docs/choosing.md")
    assert names["chosen"].n_clusters_ == names["chosen"].k_scores_.idxmax()
    assert names["stability"] > 0.7
    assert names["dependence"] < 0.1


def test_the_added_method_clusters_and_is_saved(run_page):
    names = run_page("docs/adding-a-method.md")
    assert mvg.metrics.evaluate(names["graph"].y, names["labels"])["acc"] > 0.5
