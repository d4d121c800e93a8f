import re

import numpy as np
import pandas as pd
import pytest
import torch

import mvgraph as mvg
from experiments import fitted, panel, runner, stability
from experiments.cases import Case, grid
from experiments.methods import build
from experiments.scoring import score

CASE = "digits:samples:0.5:unequal"


def test_a_case_is_shuffled_thinned_and_the_same_for_every_method():
    first, again, other = (Case.parse(CASE).graph(seed) for seed in (0, 0, 1))
    assert torch.equal(first.mask, again.mask)
    assert first.sample_ids.tolist() == again.sample_ids.tolist() != other.sample_ids.tolist()
    sizes = np.sort(first.y.bincount())
    assert sizes[-1] / sizes[0] == pytest.approx(10, rel=0.1)
    assert (~first.mask).any(dim=1).float().mean() == pytest.approx(0.5, abs=0.01)


def last_row(text):
    return [cell.strip() for cell in text.strip().splitlines()[-1].strip("|").split("|")]


def test_a_case_may_be_a_file_or_a_graph(tmp_path, planted_graph):
    graph, path = planted_graph(rate=0), tmp_path / "data.npz"
    np.savez(path, **graph.to_views(), y=graph.y.numpy())
    cases = grid({"mine": graph}, ["samples", "entries"], [0.2, 0.4])
    assert list(map(str, cases))[1:3] == ["mine:samples:0.4", "mine:entries:0.2"]
    assert torch.equal(cases[1].graph(3).mask, Case.parse(f"{path}:samples:0.4").graph(3).mask)
    with pytest.raises(ValueError, match="no labels"):
        Case("mine", data=graph.without_labels()).load()


@pytest.fixture
def cohort(planted):
    """Three planted classes, of which every third sample's is unknown."""
    views, y = planted()
    classes = pd.Series(y).map(dict(enumerate("abc"))).where(np.arange(90) % 3 > 0)
    obs = pd.DataFrame({"class": classes, "batch": np.arange(90) % 2})
    return Case("cohort", data=mvg.MultiViewGraph.from_views(views, obs=obs))


class Blind(mvg.GraphConsensus):
    def fit_predict(self, graph):
        assert (graph.num_samples, graph.y, list(graph.obs)) == (90, None, ["batch"])
        return super().fit_predict(graph)


def test_all_samples_are_clustered_and_the_known_ones_scored(tmp_path, cohort):
    (run,) = runner.run({"blind": Blind}, [cohort], 1, tmp_path).itertuples()
    assert (run.clusters, run.acc, run.ari, run.doubtful_acc) == (3, 1, 1, 1)
    assert stability.labels_on_first_mask(Blind(3), cohort, 0)["acc"] == 1
    assert fitted.prediction(mvg.GraphConsensus(3), cohort, 0)["new"] == 100


def test_a_run_is_not_reused_for_other_attributes(tmp_path, cohort):
    runner.run(["kmeans"], [cohort], 1, tmp_path)
    assert runner.run(["kmeans"], [cohort], 1, tmp_path, fit=False)["status"][0] == "done"
    cohort.data.obs["batch"] = 0
    assert runner.run(["kmeans"], [cohort], 1, tmp_path, fit=False)["status"][0] == "not run"


@pytest.mark.parametrize("text", ["SI4", "SI3(3)", "SI3(epochs=x)", "SI3(", "no_module.Method"])
def test_a_mistyped_method_is_named(text):
    with pytest.raises(ValueError, match=re.escape(repr(text))):
        build(text, 3, 0)


def test_the_panel_stores_resumes_and_reports_failures(tmp_path, capsys):
    options = ["--cases", CASE, "--masks", "2", "--out", str(tmp_path)]
    panel.main(["GraphConsensus", "kmeans", *options])
    table = capsys.readouterr().out
    ours, baseline = map(float, last_row(table)[1:])
    assert ours > baseline > 30
    stored = runner.load(tmp_path).groupby("method")["acc"].mean()
    assert 100 * stored["kmeans"] == pytest.approx(baseline, abs=0.05)
    assert f"& {baseline:.1f}" in (tmp_path / "panel-acc.tex").read_text()

    with pytest.raises(SystemExit):
        panel.main(["GraphConsensus(n_starts=0)", *options])
    out = capsys.readouterr().out
    assert "| failed |" in out
    assert "mask 1: ValueError: n_starts" in out

    panel.main(["GraphConsensus", "kmeans", "--stored", *options])
    assert capsys.readouterr().out == table


def test_an_imml_method_runs_on_the_same_case():
    pytest.importorskip("imml")
    assert score(build("imml.EEIMVC", 10, 0), Case.parse(CASE), 0)["acc"] > 0.3


def test_stability_compares_seeds_on_one_mask(tmp_path, capsys):
    stability.main(["kmeans", "--cases", CASE, "--seeds", "2", "--out", str(tmp_path)])
    first, second = runner.load(tmp_path)["labels"]
    agreement = 100 * mvg.metrics.evaluate(first, second)["ari"]
    assert 30 < agreement < 100  # on two shuffles of the rows it would be about 0
    assert float(last_row(capsys.readouterr().out)[-1]) == pytest.approx(agreement, abs=0.05)


def test_imputation_is_scored_on_the_hidden_rows(tmp_path, capsys, planted):
    views, y = planted()
    np.savez(tmp_path / "data.npz", **views, y=y)
    case = f"{tmp_path / 'data.npz'}:samples:0.5"
    fitted.main(["impute", "--cases", case, "--masks", "1", "--out", str(tmp_path)])
    column_mean, _, ours, _ = map(float, last_row(capsys.readouterr().out)[2:])
    assert column_mean == pytest.approx(1, abs=0.15)
    assert 0.1 < ours < 0.6
