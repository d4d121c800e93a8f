import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

import mvgraph as mvg
from mvgraph.cli.commands import program
from mvgraph.cli.inputs import canonical
from mvgraph.cli.messages import _OPTIONS, _PHRASES
from mvgraph.cli.outputs import write_csv

TABLES = "rna.csv mirna.csv protein.csv"
QUICK = "-k 3 --no-report"


def names_in(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def read_csv(path):
    return pd.read_csv(path, dtype={"sample": str}, keep_default_na=False).set_index("sample")


@pytest.fixture
def tables(run, planted):
    """Three tables of partly the same samples, and their classes, as files and as frames."""
    views, y = planted(n=60)
    ids = pd.Index(["007", "=1+1", "NA", *(f"P{i}" for i in range(57))], name="sample")
    frames = {"labels": pd.DataFrame({"kind": np.array(["x", "y", "z"])[y]}, ids)}
    rows = {"rna": slice(50), "mirna": slice(10, 60), "protein": slice(0, 60, 2)}
    for (name, kept), x in zip(rows.items(), views.values(), strict=True):
        frames[name] = pd.DataFrame(x, ids).add_prefix(f"@{name}").iloc[kept]
    for name, frame in frames.items():
        frame.to_csv(f"{name}.csv")
    return frames


@pytest.fixture
def clustered(run, tables):
    run(f"cluster {TABLES} {QUICK} -o out")
    return read_csv("out/clusters.csv")


def test_help_imports_nothing_heavy():
    calls = [[], ["--version"], *([command, "--help"] for command in program.commands)]
    code = (
        f"import sys; from mvgraph.cli import main; assert not any(map(main, {calls}))\n"
        "assert not {'torch', 'numpy', 'pandas', 'matplotlib'} & set(sys.modules)"
    )
    root = Path(mvg.__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=root)
    assert done.returncode == 0, done.stderr
    assert "--skip-column" in done.stdout


def test_tables_become_clusters_a_model_and_a_report(run, tables):
    tables["labels"].iloc[:40].to_csv("some.csv")
    result = run(f"cluster {TABLES} --labels some.csv -o deep/out")
    assert "3 clusters (chosen from the data)" in result.out
    assert "3 classes, for 40 samples" in result.out
    assert "GraphConsensus 100.0" in result.out
    assert not result.err
    assert names_in("deep/out") == ["clusters.csv", "model.mvg", "report.html"]
    assert "For the 40 samples" in Path("deep/out/report.html").read_text(encoding="utf-8")

    clusters = read_csv("deep/out/clusters.csv")
    assert clusters.index.tolist() == ["007", "'=1+1", *tables["labels"].index[2:]]
    assert clusters["views"].iloc[:2].tolist() == ["protein+rna", "rna"]
    assert mvg.metrics.evaluate(tables["labels"], clusters["cluster"])["acc"] == 1


def test_the_order_of_rows_and_files_does_not_matter(run, tables):
    rng = np.random.default_rng(0)
    results = []
    for files in TABLES, "protein.csv rna.csv mirna.csv":
        for name in "rna", "mirna", "protein":
            tables[name].sample(frac=1, random_state=rng).to_csv(f"{name}.csv")
        run(f"cluster {files} -k 7 --no-report -o out --force")  # too many to have one best answer
        results.append(read_csv("out/clusters.csv"))
    assert not results[0].index.equals(results[1].index)
    pd.testing.assert_frame_equal(results[0].sort_index(), results[1].sort_index())


def test_a_mat_file_brings_its_labels_and_keeps_its_order(run, planted):
    views, y = planted(n=60)
    scipy.io.savemat("set.mat", {"X1": views["a"], "X2": views["b"], "gt": y})
    assert "GraphConsensus 100.0" in run("cluster set.mat -k 2-4 --no-report -o out").out
    assert mvg.metrics.evaluate(y, read_csv("out/clusters.csv")["cluster"])["acc"] == 1
    assert "labels" not in run("inspect set.mat --no-labels").out


def test_a_network_is_scored_beside_its_start(run, tables):
    result = run(f"cluster {TABLES} {QUICK} --method lrgr --labels labels.csv --seed 5 -o out")
    assert "its start (GraphConsensus) 100.0" in result.out
    model = mvg.load_model("out/model.mvg")
    assert (type(model), model.random_state) == (mvg.LRGR, 5)


def test_warnings_take_one_line_each(run, tables):
    kinds = tables["labels"]["kind"]
    tables["rna"][kinds[tables["rna"].index] != "x"].to_csv("rna.csv")
    tables["mirna"].iloc[0, 0] = np.nan
    tables["mirna"].iloc[:40].to_csv("mirna.csv")
    first, second = run(f"cluster rna.csv mirna.csv {QUICK} -o out").err.splitlines()
    assert first.startswith("Warning: Filled 1 NaN")
    assert second.startswith("Warning: The clusters mostly follow the missing pattern")


def test_results_are_replaced_only_when_asked(run, clustered):
    Path("out/report.html").write_text("of an earlier fit")
    # The refusal comes before the files are even opened.
    assert "--force" in run("cluster absent.csv -o out", 1).err
    assert "--force" in run("predict out absent.csv -o rna.csv", 1).err
    assert "is no file" in run("predict out rna.csv -o out --force", 1).err
    assert "Cannot write in rna.csv" in run("cluster absent.csv -o rna.csv/out", 1).err
    assert read_csv("out/clusters.csv").equals(clustered)

    run(f"cluster {TABLES} -k 2 --no-report -o out --force")
    assert read_csv("out/clusters.csv")["cluster"].nunique() == 2
    assert names_in("out") == ["clusters.csv", "model.mvg"]


def test_replaced_results_keep_their_permissions(run, clustered):
    Path("out/model.mvg").chmod(0o600)
    Path("out/clusters.csv").chmod(0o640)
    run(f"cluster {TABLES} {QUICK} -o out --force")
    assert [path.stat().st_mode & 0o777 for path in sorted(Path("out").iterdir())] == [0o640, 0o600]


def test_a_terminated_run_leaves_nothing(tmp_path):
    code = (
        "import signal, sys, types, mvgraph.cli as cli\n"
        "def cluster(files, keywords, model, folder, with_report):\n"
        "    (folder / 'model.mvg').write_text('private')\n"
        "    signal.raise_signal(signal.SIGTERM)\n"
        "cli.fitting = types.SimpleNamespace(estimator=lambda *_: None, cluster=cluster)\n"
        "sys.exit(cli.main())"
    )
    line = [sys.executable, "-c", code, "cluster", "a.csv", "-o", tmp_path / "out"]
    assert subprocess.run(line, cwd=Path(mvg.__file__).parents[1]).returncode == 143
    assert names_in(tmp_path) == []


def test_a_late_failure_writes_nothing(run, clustered, monkeypatch):
    def fail(*arguments, **options):
        raise RuntimeError("out of ink\nand more")

    monkeypatch.setattr(mvg.report, "write", fail)
    before = sorted(Path().rglob("*"))
    for folder in "out", "new/out":
        error = run(f"cluster {TABLES} -k 2 -o {folder} --force", 1).err
        assert error.startswith("Error: RuntimeError: out of ink\n")
    assert sorted(Path().rglob("*")) == before
    assert read_csv("out/clusters.csv").equals(clustered)


def test_predict_matches_files_by_name_or_columns(run, tables, clustered):
    tables["rna"].iloc[:, ::-1].assign(extra=1.5).to_csv("batch2.csv")
    result = run("predict out batch2.csv -o new.csv")
    assert "Taking 'batch2' as the model's view 'rna'" in result.out
    new = read_csv("new.csv")
    assert new["cluster"].equals(clustered["cluster"].iloc[:50])
    assert set(new["views"]) == {"rna"}
    assert "are both the model's view 'rna'" in run("predict out rna.csv batch2.csv -o x", 1).err

    tables["rna"].to_csv("bare.csv", header=False)
    assert "mirna=FILE" in run("predict out/model.mvg bare.csv -o bare_out.csv", 1).err
    run("predict out/model.mvg rna=bare.csv -o bare_out.csv")
    assert read_csv("bare_out.csv").equals(new)


def test_predict_counts_the_columns_that_a_table_lacks(run, tables, clustered):
    tables["rna"].iloc[:, 1:].to_csv("batch2.csv")
    assert "lacks 1 of the 6 columns" in run("predict out batch2.csv -o new.csv").err
    assert (read_csv("new.csv")["cluster"] == clustered["cluster"].iloc[:50]).mean() > 0.9


def test_the_models_features_show_how_new_tables_lie(run, tables, clustered):
    tables["rna"].iloc[3:5].T.to_csv("two.csv")
    run("predict out two.csv -o new.csv")
    assert read_csv("new.csv")["cluster"].equals(clustered["cluster"].iloc[3:5])


def test_categories_are_clustered_predicted_and_imputed(run, tables):
    kinds = tables["labels"]["kind"]
    clinic = pd.DataFrame({"age": np.arange(60) % 7 + 50.5, "site": kinds.map("={}".format)})
    clinic.iloc[10:].to_csv("clinic.csv")
    line = f"cluster rna.csv clinic.csv {QUICK} --category site --obs labels.csv -o out"
    assert "obs: kind" in run(line).out
    run("impute out rna.csv -o filled")
    sites = read_csv("filled/clinic.imputed.csv")["site"]
    assert (sites.to_numpy() == "'=" + kinds.iloc[:50]).mean() > 0.9

    Path("new.csv").write_text("sample,age,site,remark\nN1,52.5,=X,late\nN2,52.5,moon,none\n")
    run("impute out new.csv -o new")
    assert read_csv("new/clinic.imputed.csv")["site"]["N1"] == "'=x"
    run("predict out new.csv -o new_clusters.csv")
    assert read_csv("new_clusters.csv").index.tolist() == ["N1", "N2"]


def test_a_model_knows_which_columns_are_categories(run, tables):
    grades = tables["labels"]["kind"].map({"x": "1", "y": "2", "z": "2b"}).rename("grade")
    grades.to_csv("clinic.csv")
    run(f"cluster rna.csv clinic.csv {QUICK} --category grade -o out")
    run("impute out clinic.csv -o filled")
    assert read_csv("filled/clinic.imputed.csv")["grade"].tolist() == grades.tolist()


def test_impute_fills_every_view_and_keeps_what_was_observed(run, tables, clustered):
    run("impute out rna.csv mirna.csv -o filled")
    assert len(names_in("filled")) == 6
    rna, doubt = (read_csv(f"filled/rna.{kind}.csv") for kind in ("imputed", "uncertainty"))
    assert rna.columns[0] == "'@rna0"
    np.testing.assert_array_equal(rna.iloc[:50].to_numpy(np.float32), tables["rna"])
    assert (doubt > 0).all(axis=1).tolist() == [False] * 50 + [True] * 10
    hidden = tables["protein"].to_numpy()
    error = read_csv("filled/protein.imputed.csv").to_numpy()[::2] - hidden
    assert error.std() < 0.5 * hidden.std(axis=0).mean()


def test_inspect_describes_data_and_models(run, clustered):
    out = run(f"inspect {TABLES} --labels labels.csv").out
    for fact in "60 samples, 3 views", "007, =1+1, NA", "@rna0, @rna1", "all views (20)":
        assert fact in out
    for guess in "separator comma", "header in line 1", "samples in rows", "column 'kind'":
        assert guess in out
    out = run("inspect out/model.mvg").out
    assert "3 clusters, of sizes 20, 20, 20" in out
    assert "rna: 6 features" in out


def test_rewritten_phrases_and_options_exist():
    sources = [p for p in Path(mvg.__file__).parent.rglob("*.py") if p.parent.name != "cli"]
    library = "".join(path.read_text(encoding="utf-8") for path in sources)
    assert [phrase for phrase in _PHRASES if phrase not in library] == []
    known = {name for p in program.commands["cluster"].params for name in p.opts + p.secondary_opts}
    assert set(_OPTIONS.values()) <= known


def test_a_label_column_is_chosen(run, tables):
    tables["labels"].assign(site="Oslo").to_csv("notes.csv")
    assert "--label-column" in run("inspect rna.csv --labels notes.csv", 1).err
    assert "3 classes" in run("inspect rna.csv --labels notes.csv --label-column kind").out


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("cluster rna.csv", 2, "'--output'"),
        ("cluster rna.csv -k 0 -o out", 2, "'0' is neither"),
        ("cluster rna.csv --method pca -o out", 2, "'consensus', 'si3', 'lrgr'"),
        ("inspect rna.csv --no-ids --id-column 0", 2, "--id-column and --no-ids contradict"),
        ("inspect rna.csv --for rna --seed=1", 2, "--for rna: No such option"),
        ("inspect rna.csv --for dna --header", 1, "given for 'dna', but there are only rna"),
        ("cluster absent.csv -o out", 1, "There is no file absent.csv"),
        ("cluster rna.csv -k 51 -o out", 1, "-k is 51, but there are 50 samples"),
        ("cluster rna.csv rna=mirna.csv -o out", 1, "both give a view 'rna'"),
        ("cluster rna.csv --labels other.csv -o out", 1, "Check their IDs"),
        ("predict rna.csv rna.csv -o out", 1, "rna.csv is damaged, or is not an mvgraph model"),
    ],
)
def test_errors_are_short_and_leave_nothing(line, code, message, run, tables):
    Path("other.csv").write_text("id,kind\nQ1,x\n")
    before = names_in()
    assert message in run(line, code).err
    assert names_in() == before


def test_only_would_be_formulas_get_an_apostrophe(tmp_path):
    cells = ["=1+1", "+A1", "-2+3", "@x", " =1", "-7", "007", "a-b"]
    write_csv(pd.DataFrame({"=c": cells, "n": -1.5}, index=cells), tmp_path / "t.csv")
    safe = [*(f"'{cell}" for cell in cells[:5]), *cells[5:]]
    expected = ["sample,'=c,n", *(f"{cell},{cell},-1.5" for cell in safe)]
    assert (tmp_path / "t.csv").read_text().splitlines() == expected


def test_the_demo_leaves_tables_and_results(run, monkeypatch):
    digits = mvg.datasets.load("digits").select(slice(400))
    monkeypatch.setattr(mvg.datasets, "load", lambda name: digits)
    run("demo")
    assert len(names_in("mvgraph-demo")) == 7
    clusters, labels = (read_csv(f"mvgraph-demo/{name}.csv") for name in ("clusters", "labels"))
    assert mvg.metrics.evaluate(labels.loc[clusters.index], clusters["cluster"])["acc"] > 0.6


def test_breast_tcga_finds_the_subtypes(run):
    folder = Path(os.environ.get("MVGRAPH_DATA", "")) / "breast_tcga"
    if not folder.is_dir():
        pytest.skip("MVGRAPH_DATA has no breast_tcga folder")
    files = shlex.join(str(folder / f"{view}.csv") for view in ("mrna", "mirna", "protein"))
    run(f"cluster {files} {QUICK} -o out")
    clusters, labels = read_csv("out/clusters.csv"), read_csv(folder / "labels.csv")
    assert mvg.metrics.evaluate(labels.loc[clusters.index], clusters["cluster"])["acc"] >= 0.88


def test_the_canonical_order_keeps_each_samples_values_and_the_rule_for_zero_rows(planted):
    views, _ = planted(n=30)
    views["a"][:5] = 0
    views = {"c": views["c"], "b b": scipy.sparse.csr_array(views["b"]), "a": views["a"]}
    graph = mvg.MultiViewGraph.from_views(views, zero_rows="missing")
    ordered = canonical(graph, sort_views=True)
    assert (ordered.views, ordered.zero_rule) == (["a", "b b", "c"], "missing")
    assert sorted(ordered.sample_ids) == list(range(30)) != ordered.sample_ids.tolist()
    for view in views:
        assert ordered[view].x.to_dense().equal(graph[view].x.to_dense()[ordered.sample_ids])
    again = canonical(graph.select(slice(None, None, -1)), sort_views=True)
    assert again.sample_ids.tolist() == ordered.sample_ids.tolist()


def test_a_views_kind_can_be_named(run, clustered):
    view = mvg.load_model("out/model.mvg").schema_.views[0]
    said = run(f"cluster {TABLES} -k 2 -o named --no-report --scaling {view}=flags").out
    kinds = mvg.load_model("named/model.mvg").view_kinds_
    assert kinds.pop(view) == "flags" and set(kinds.values()) == {"measurements"}
    assert ", as flags" in said
    assert "scaling" in run(f"cluster {TABLES} -o other --scaling count", 1).err
