import os
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

import mvgraph as mvg
from experiments import provenance, storage, tables
from experiments.speed import __main__ as command
from experiments.speed import figure, files, peers, recall, running, scale, summary
from experiments.speed.inputs import Planted
from experiments.speed.measuring import time_trial
from experiments.speed.task import Task, Trial, Workspace

TINY = Planted(120, (8, 6, 4), clusters=3)
TASKS = {
    task.name: task for group in command.choose(list(command.GROUPS)).values() for task in group
}
BY_FEATURE = {task.feature: task for task in TASKS.values()}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace(TINY, tmp_path_factory.mktemp("inputs"))


@pytest.fixture
def tiny(workspace):
    """Measure a feature in this process, on a tiny input."""
    return lambda feature: time_trial(BY_FEATURE[feature].setup(workspace), 0)


def test_planted_inputs_repeat_and_have_the_shape_that_they_are_named_for():
    source = Planted(400, (1000, 8, 8), clusters=4, density=0.02)
    data, again = source.make(), source.make()
    assert str(source) == "planted 400 × (1,000 at 2% + 2 of 8), K=4"
    counts = data.views["view_0"]
    assert counts.nnz == 0.02 * 400 * 1000
    assert counts.has_canonical_format
    assert (counts != again.views["view_0"]).nnz == 0
    assert (~data.mask).any(axis=1).mean() == 0.5
    assert np.bincount(data.y).tolist() == [100] * 4
    assert data.graph().y is None


def test_tasks_have_their_own_names_and_are_chosen_with_what_they_are_compared_to():
    assert len(TASKS) == sum(len(group.tasks()) for group in command.GROUPS.values())
    chosen = command.choose(["NEMO*uci"])
    assert [task.feature for task in chosen["peers"]] == ["GraphConsensus fit", "imml.NEMO fit"]
    assert not any("1,000,000" in t.name for t in command.choose(["scale"], ["1,000,000"])["scale"])
    with pytest.raises(ValueError, match="No task matches 'NEMOO'"):
        command.choose(["NEMOO"])


def test_the_features_run(tiny):
    left_out = ("SI3", "LRGR", "import", "from ", "mvgraph ", "report.render", "h5", "anndata")
    for feature in {task.feature for task in command.GROUPS["features"].tasks()}:
        if not any(part in feature for part in left_out):
            assert tiny(feature)["runs"] == 1, feature
    assert tiny("GraphConsensus fit")["acc"] > 0.5


@pytest.mark.parametrize("kind", files.FORMATS)
def test_each_format_holds_the_input(kind, workspace):
    pytest.importorskip(files.FORMATS[kind].package or "numpy")
    graph, data = mvg.read(files.written(kind, workspace)), workspace.data()
    rows = [int(str(name).lstrip("s")) for name in graph.sample_ids]
    for found, x, seen in zip(
        graph.to_views().values(), data.views.values(), data.mask[rows].T, strict=True
    ):
        assert found[seen] == pytest.approx(x[rows][seen], abs=1e-4)


def test_a_command_reports_its_own_memory_and_not_its_parents(tiny):
    assert 0 < tiny("mvgraph --help")["peak"] < 0.1 < tiny("from_views")["peak"]


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_recall_counts_true_neighbours_once_and_never_the_row_itself(metric):
    x = TINY.make().views["view_0"]
    ranked = NearestNeighbors(metric=metric).fit(x).kneighbors(x, 21)[1]
    recall_of = recall.knn_scorer(x, metric)
    assert recall_of(ranked[:, :11]) == recall_of(ranked[:, 1:11]) == 1
    assert recall_of(ranked[:, :10]) == 0.9
    assert recall_of(ranked[:, 6:16]) == 0.5
    assert recall_of(ranked[:, [1] * 10]) == 0.1


def test_the_searches_are_scored_against_exact_ones(tiny):
    for feature in "knn_edges, exact", "transfer_edges, exact", "scikit-learn":
        assert tiny(feature)["recall"] == 1
    assert 0.5 < tiny("transfer_edges, approximate")["recall"] <= 1
    assert 0.5 < tiny("informativeness, approximate")["same_30"] <= 1


def test_dense_adjacency_gives_the_same_fit(workspace, monkeypatch):
    monkeypatch.setattr(peers, "_FULL_BATCH", "LRGR(neighborhoods='full', epochs=4)")
    trial = BY_FEATURE["LRGR fit, dense adjacency"].setup(workspace)
    result = trial.run()
    sparse = mvg.LRGR(3, neighborhoods="full", epochs=4, random_state=0)
    assert result[0][0].embedding_ == pytest.approx(
        sparse.fit_transform(workspace.data().graph()), abs=0.02
    )
    assert trial.score(result)["note"] == "15 dense products"  # 3 views × (4 steps + the result)


def test_the_command_stores_what_finishes_and_what_does_not(tmp_path, capsys, monkeypatch):
    def calling(name, *call, **options):
        # A worker cannot import this file. None of these gets as far as to need a score.
        return Task(name, TINY, partial(Trial, partial(*call)), **options)

    ours = replace(BY_FEATURE["GraphConsensus fit"], source=TINY, repeat_for=0, smaller=None)
    stuck = calling("stuck", time.sleep, 60, limit=0.1, versus=ours)
    tasks = [
        ours,
        stuck,
        replace(stuck, feature="larger", smaller=stuck),
        calling("raises", int, "x"),
        calling("dies", os._exit, 3),
    ]
    monkeypatch.setattr(peers, "tasks", lambda: tasks)
    with pytest.raises(SystemExit):
        command.main(["peers", "--out", str(tmp_path)])
    fit, *others = storage.load(tmp_path).to_dict("records")
    assert fit["acc"] > 0.5
    assert fit["peak"] > 0.1
    assert fit["versions"]["mvgraph"] == mvg.__version__
    assert [r["status"] for r in others] == ["timed out", "not run", "failed", "failed"]
    assert [r["error"][:11] for r in others[2:]] == ["ValueError:", "Exit code 3"]
    assert {path.name for path in tmp_path.iterdir() if path.suffix != ".json"} == {
        "peers.md",
        "peers.tex",
    }

    printed = capsys.readouterr().out
    assert f"| stuck | {TINY} | > 0.1 |" in printed
    monkeypatch.setattr(running, "measure", None)  # nothing may run again
    with pytest.raises(SystemExit):
        command.main(["peers", "--stored", "--out", str(tmp_path)])
    assert capsys.readouterr().out == printed
    command.main(["stuck", "--resume", "--out", str(tmp_path)])

    monkeypatch.setattr(provenance, "sources", lambda modules: {"mvgraph": "newer"})
    with pytest.raises(SystemExit):
        command.main(["stuck", "--stored", "--out", str(tmp_path)])
    assert "no record of these tasks from the present code" in capsys.readouterr().err


def test_a_record_belongs_to_a_tasks_settings_and_not_to_its_targets():
    task = BY_FEATURE["GraphConsensus fit"]
    assert running.identify(TASKS.values()) == running.identify(TASKS.values())
    assert running.identify([task]) == running.identify([replace(task, at_most={"peak": 1})])
    assert running.identify([task]) != running.identify([replace(task, limit=1)])


def test_tables_and_the_figure_show_ratios_targets_and_time_outs():
    curves = scale.curves()
    *_, tenth, largest = curves["GraphConsensus"]
    peer = replace(curves["imml.NEMO"][-2], at_least={"ratio": 2})
    stored = {
        tenth.name: {"status": "done", "seconds": 5, "peak": 1, "acc": 0.9},
        largest.name: {"status": "done", "seconds": 70, "peak": 6, "acc": 0.895},
        peer.name: {"status": "timed out", "limit": 20},
    }

    def cells(task):
        return summary.summarize([task], stored).iloc[0].tolist()

    assert cells(largest) == [
        *("70", "6.00", "ACC 89.5, ACC change -0.5", f"14× {tenth.source}"),
        "ACC change ≥ -1: met; ratio ≤ 13: MISSED; peak ≤ 8: met",
    ]
    assert cells(peer) == ["> 20", "", "timed out", "> 4× GraphConsensus fit", "ratio ≥ 2: met"]
    assert cells(replace(peer, at_least={"ratio": 10}))[-1] == "ratio ≥ 10: unknown"

    assert tables.latex(summary.summarize([largest, peer], stored)).isascii()

    seconds, memory = figure.growth(stored).axes
    assert [line.get_xydata().tolist() for line in seconds.lines[:2]] == [
        [[100_000, 5], [1_000_000, 70]],
        [[100_000, 20]],
    ]
    assert memory.lines[0].get_ydata().tolist() == [1, 6]
    assert seconds.get_xscale() == memory.get_yscale() == "log"
