import importlib
import os
import runpy
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch

import mvgraph as mvg
from experiments import panel, provenance, runner
from experiments.cases import Case, grid
from experiments.settings import describe

ROOT = Path(__file__).parents[2]
METHOD = """
import numpy as np
{header}

class Mine:
    def __init__(self, n_clusters, random_state):
        self.seed = random_state

    def fit_predict(self, graph):
        {body}
        return np.arange(graph.num_samples) % CLUSTERS
"""


class Stripes:
    def __init__(self, n_clusters, random_state=None, extra=None):
        self.n_clusters, self.random_state, self.extra = n_clusters, random_state, extra

    def fit_predict(self, graph):
        assert graph.y is None
        assert not hasattr(self, "labels_")
        self.labels_ = np.arange(graph.num_samples) % self.n_clusters
        return self.labels_


@pytest.fixture
def cases(planted_graph):
    return grid({"planted": planted_graph(rate=0)}, ["samples"], [0.5])


def test_text_factories_and_objects_run_on_every_combination(tmp_path, planted_graph):
    given = Stripes(2)
    methods = {"text": "kmeans", "class": Stripes, "object": given}
    cases = grid({"planted": planted_graph(rate=0)}, ["samples", "entries"], [0.2, 0.4])
    runs = runner.run(methods, cases, 2, tmp_path)
    assert len(runs.groupby(["method", "protocol", "rate", "mask"])) == len(runs) == 24
    assert runs.groupby("method")["clusters"].mean().to_dict() == {
        "text": 3,
        "class": 3,
        "object": 2,
    }
    assert not hasattr(given, "labels_")
    stored = runner.load(tmp_path).query("method == 'class' and mask == 1").iloc[0]
    assert stored.settings["estimator"]["state"] == vars(Stripes(3, 1))
    assert stored.versions["torch"].startswith(torch.__version__.split("+")[0])


def test_a_run_is_reused_only_for_the_same_settings_and_data(tmp_path, cases, planted_graph):
    def finished(method, cases=cases, name="mine"):
        return runner.run({name: method}, cases, 1, tmp_path)["finished"].item()

    first = finished(Stripes)
    assert finished(partial(Stripes, extra=None), name="renamed") == first
    assert finished(partial(Stripes, extra=1)) != first
    assert finished(Stripes, grid({"planted": planted_graph(0, 1)}, ["samples"], [0.5])) != first
    assert finished(Stripes) == first

    for path in tmp_path.glob("*.json"):
        path.write_text(path.read_text()[:40])
    assert finished(Stripes) > first


@pytest.mark.parametrize(
    "make",
    [
        lambda i: np.where(np.arange(5000) == 2500, i, 0),  # which repr would cut out
        lambda i: torch.full([2], i),
        lambda i: {(1, 2): {i}},
        lambda i: lambda x: x + i,
        lambda i: [np.sin, np.cos][i],
        lambda i: partial(max, i),
        lambda i: np.random.RandomState(i),
        lambda i: [torch.nn.ReLU(), torch.nn.Tanh()][i],
        lambda i: type("Local", (), {"rate": property(lambda self: i)})(),
    ],
)
def test_any_setting_is_part_of_the_description(make):
    assert describe(Stripes(2, extra=make(0))) == describe(Stripes(2, extra=make(0)))
    assert describe(Stripes(2, extra=make(0))) != describe(Stripes(2, extra=make(1)))


def test_what_cannot_be_described_matches_nothing():
    model = Stripes(2, extra=threading.Lock())
    assert describe(model) != describe(model)


def test_a_change_in_an_imported_file_is_run_again(tmp_path, cases, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    source = METHOD.format(header="from my_constants import CLUSTERS", body="")
    (tmp_path / "my_method.py").write_text(source)
    for clusters in 2, 4:
        (tmp_path / "my_constants.py").write_text(f"CLUSTERS = {clusters}")
        importlib.invalidate_caches()
        assert runner.run(["my_method.Mine"], cases, 1, tmp_path)["clusters"].item() == clusters
        del sys.modules["my_method"], sys.modules["my_constants"]


def test_a_change_in_a_notebook_is_run_again(tmp_path, cases):
    def run(header, body=""):
        exec(METHOD.format(header=header, body=body), names := {"__name__": "__main__"})
        return runner.run({"mine": names["Mine"]}, cases, 1, tmp_path).iloc[0]

    first = run("CLUSTERS = 2")
    assert run("CLUSTERS = 2\nunrelated = 1").finished == first.finished
    assert run("CLUSTERS = 4").clusters == 4
    assert run("CLUSTERS = 2", "return np.zeros(graph.num_samples)").clusters == 1


def test_a_change_in_mvgraph_is_run_again(tmp_path, cases, monkeypatch):
    monkeypatch.setattr(mvg, "__file__", str(tmp_path / "__init__.py"))
    for source in "a = 1", "a = 2":
        (tmp_path / "any.py").write_text(source)
        runner.run({"mine": Stripes}, cases, 1, tmp_path)
    assert len(runner.load(tmp_path)) == 2


def test_a_failure_is_stored_and_tried_again(tmp_path, cases):
    class Fragile(Stripes):
        def fit_predict(self, graph):
            if self.random_state == 0:
                (tmp_path / "needed").read_text()
            return super().fit_predict(graph)

    runs = runner.run({"mine": Fragile}, [*cases, Case("absent")], 2, tmp_path)
    assert runs["status"].tolist() == ["failed", "not run", "done", "not run"]
    failed = runner.load(tmp_path).iloc[0]
    assert failed.error.startswith("FileNotFoundError")
    assert "fit_predict" in failed.traceback

    (tmp_path / "needed").touch()
    assert runner.run({"mine": Fragile}, cases, 1, tmp_path, fit=False).status.item() == "failed"
    assert runner.run({"mine": Fragile}, cases, 1, tmp_path).status.item() == "done"


@pytest.mark.parametrize("methods", [[Stripes], "kmeans", {"mine": 3}, {"mine": dict}])
def test_a_wrong_method_is_refused_before_any_run(tmp_path, cases, methods):
    with pytest.raises(TypeError, match=r"by name|needs fit_predict"):
        runner.run(methods, cases, 1, tmp_path)


def test_a_killed_script_resumes(tmp_path, monkeypatch):
    header = "import os, time\nfrom experiments import cases, runner\nCLUSTERS = 2"
    body = "time.sleep(600 * (self.seed == 2 and 'HANG' in os.environ))"
    script = tmp_path / "script.py"
    script.write_text(
        METHOD.format(header=header, body=body)
        + "runs = runner.run({'mine': Mine}, [cases.Case('digits', 'samples', 0.5)], 4, 'out')"
    )
    monkeypatch.chdir(tmp_path)
    environment = os.environ | {"HANG": "1", "PYTHONPATH": str(ROOT)}
    with subprocess.Popen([sys.executable, script], env=environment) as process:
        try:
            while len(list(tmp_path.glob("out/*.json"))) < 2 and process.poll() is None:
                time.sleep(0.05)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL

    before = runner.load("out")["finished"].tolist()
    runs = runpy.run_path(str(script), run_name="__main__")["runs"]
    assert runs["status"].tolist() == ["done"] * 4
    assert runs["finished"].tolist()[:2] == before
    assert len(runner.load("out")) == 4


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    # Two threads, since with one in all joblib would run the jobs in the client.
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1"}
    with distributed.LocalCluster(
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        **options,
    ) as cluster:
        yield cluster


def test_a_dask_cluster_gives_the_same_table(cluster, tmp_path, monkeypatch, capsys, planted):
    monkeypatch.chdir(tmp_path)  # the worker stays behind, and so cannot see these relative paths
    views, y = planted(noise=2)
    np.savez("data.npz", **views, y=y)
    command = ["kmeans", "--cases", "data.npz:samples:0.5", "--masks", "2"]
    panel.main([*command, "--out", "there", "--scheduler", cluster.scheduler_address])
    panel.main([*command, "--out", "here"])
    there, here = capsys.readouterr().out.strip().split("\n\n")
    assert there == here
    assert len(runner.load("there")) == 2
    with cluster.get_client() as client:
        assert all(client.run(lambda: "experiments.methods" in sys.modules).values())


def test_the_client_stores_a_workers_runs_as_they_arrive(cluster, tmp_path, cases, monkeypatch):
    def measure(model, case, seed):
        for _ in range(600):
            if seed == 0 or list(tmp_path.glob("*.json")):
                return {"process": os.getpid()}
            time.sleep(0.05)
        raise TimeoutError

    with cluster.get_client(), joblib.parallel_config("dask"):
        runs = runner.run(["kmeans"], cases, 2, tmp_path, measure=measure)
        assert runs["status"].tolist() == ["done", "done"]
        assert os.getpid() not in runs["process"].tolist()

        monkeypatch.setattr(provenance, "sources", lambda modules: {"mvgraph": "newer"})
        assert "source files differ" in runner.run(["kmeans"], cases, 1, tmp_path)["error"].item()
