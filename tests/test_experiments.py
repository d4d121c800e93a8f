import json

import numpy as np
import pytest
import torch

from experiments import panel, runner, stability
from experiments.cases import Case

CASE = "digits:samples:0.5:unequal"


def test_a_case_is_shuffled_thinned_and_the_same_for_every_method():
    first, again, other = (Case.parse(CASE).graph(seed) for seed in (0, 0, 1))
    assert torch.equal(first.mask, again.mask)
    assert first.sample_ids.tolist() == again.sample_ids.tolist() != other.sample_ids.tolist()
    sizes = np.sort(first.y.bincount())
    assert sizes[-1] / sizes[0] == pytest.approx(10, rel=0.1)
    assert (~first.mask).any(dim=1).float().mean() == pytest.approx(0.5, abs=0.01)


def test_the_panel_stores_resumes_and_reports_failures(tmp_path, capsys, monkeypatch):
    options = ["--cases", CASE, "--masks", "2", "--out", str(tmp_path)]
    panel.main(["GraphConsensus", "kmeans", *options])
    table = capsys.readouterr().out
    ours, baseline = map(float, table.splitlines()[-1].strip("| ").split(" | ")[1:])
    assert ours > baseline > 30
    stored = [json.loads(path.read_text()) for path in tmp_path.glob("*.json")]
    assert np.mean([r["acc"] for r in stored if r["method"] == "kmeans"]) * 100 == pytest.approx(
        baseline, abs=0.05
    )

    with pytest.raises(SystemExit):
        panel.main(["GraphConsensus(n_starts=0)", *options])
    assert "| failed |" in capsys.readouterr().out

    monkeypatch.setattr(runner, "measure", None)  # nothing may run again
    panel.main(["GraphConsensus", "kmeans", *options])
    assert capsys.readouterr().out == table


def test_an_imml_method_runs_on_the_same_case():
    pytest.importorskip("imml")
    assert runner.measure("imml.EEIMVC", Case.parse(CASE), 0)["acc"] > 0.3


def test_stability_compares_seeds_on_one_mask():
    result = stability.spread("GraphConsensus", Case.parse(CASE), seeds=2)
    assert 50 < result["ARI between seeds"] <= 100
