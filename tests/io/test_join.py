import numpy as np
import pandas as pd
import pytest

import mvgraph as mvg

IDS = [f"A-{i:02}" for i in range(3, 15)]


@pytest.fixture
def frames(xs):
    """Three tables with different samples in different orders."""
    names = {"rna": "gene", "mirna": "mir", "protein": "p"}
    full = {
        view: pd.DataFrame(x, IDS, [f"{stem}{j}" for j in range(x.shape[1])])
        for (view, stem), x in zip(names.items(), xs, strict=True)
    }
    return {"rna": full["rna"][:10], "mirna": full["mirna"][:2:-1], "protein": full["protein"][::2]}


@pytest.fixture
def save(tmp_path):
    def make(frames, turned=(), **options):
        for name, frame in frames.items():
            (frame.T if name in turned else frame).to_csv(tmp_path / f"{name}.csv", **options)
        return [tmp_path / f"{name}.csv" for name in frames]

    return make


@pytest.mark.parametrize("turned", [(), ["rna"], ["mirna", "protein"], ["rna", "mirna", "protein"]])
def test_tables_join_by_id_whichever_way_they_lie(turned, frames, save, assert_views):
    graph = mvg.read(save(frames, turned))
    assert graph.views == list(frames)
    assert sorted(graph.sample_ids) == IDS
    assert graph.column_names("rna").tolist() == frames["rna"].columns.tolist()
    assert_views(graph, [frame.reindex(graph.sample_ids) for frame in frames.values()])


def test_a_dict_names_the_views(frames, save):
    paths = save(frames)
    assert mvg.read({"<script>": paths[0], "=1+1": paths[1]}).views == ["<script>", "=1+1"]


def test_labels_show_how_a_single_table_lies(frames, save, assert_views):
    labels = pd.Series(list("xy" * 6), IDS)
    graph = mvg.read(save(frames, ["rna"])[0], labels=labels)
    assert_views(graph, [frames["rna"]])


def test_a_single_table_of_genes_is_turned_unless_the_option_forbids(frames, save, assert_views):
    path = save(frames, ["rna"], index_label="Hugo_Symbol")[0]
    assert_views(mvg.read(path), [frames["rna"]])
    assert_views(mvg.read(path, transpose=False), [frames["rna"].T])
    with pytest.raises(ValueError, match="'gene' heads features"):  # a word alone only asks
        mvg.read(save(frames, ["rna"], index_label="gene")[0])


@pytest.mark.parametrize("transpose", [["cnv"], {"cnv": True}, {"rna": False}])
def test_the_option_can_name_the_turned_views(transpose, frames, save, assert_views):
    rna = frames["rna"].rename(columns=lambda name: name.replace("gene", "B-"))
    paths = save({"rna": rna, "cnv": 2 * rna}, ["cnv"])
    assert_views(mvg.read(paths, transpose=transpose), [rna, 2 * rna])


def test_a_few_shared_features_do_not_pass_for_samples(save):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("ABCDEFGH"), 6)) for _ in range(40)]
    tables = {
        name: pd.DataFrame(rng.normal(size=(12, len(columns))), IDS, columns)
        for name, columns in {"rna": words[:20], "protein": words[19:]}.items()
    }
    assert mvg.read(save(tables, tables)).sample_ids.tolist() == IDS


@pytest.mark.parametrize("same_columns", [False, True])
def test_tables_that_share_no_id_show_one_of_each(same_columns, frames, save):
    other = frames["rna" if same_columns else "mirna"]
    other = other.rename(lambda i: i.lower().replace("-", "."))
    with pytest.raises(
        ValueError, match=r"share no sample ID: .*rna.* 'A-(\d+)' .*other.* 'a\.\1'"
    ):
        mvg.read(save({"rna": frames["rna"], "other": other}))


def test_batches_of_the_same_features_are_not_turned(frames, save):
    paths = save({"first": frames["rna"][:5], "second": frames["rna"][5:]})
    with pytest.raises(ValueError, match="one has 'A-03' and the other 'A-08'"):
        mvg.read(paths)


def test_shared_columns_alone_turn_tables_only_if_nothing_speaks_against_it(write):
    def pair(header, first, second):
        return [write(f"{i}.csv", f"{header}\n{i},1.5,2.5\n") for i in (first, second)]

    with pytest.raises(ValueError, match=r"share no sample ID.*batches"):
        mvg.read(pair("sample,age,height", "P1", "X-77"))
    assert mvg.read(pair("sample,P1,P2", "EGFR", "let-7")).sample_ids.tolist() == ["P1", "P2"]


def test_new_samples_need_share_no_id(frames, save):
    paths = save({"rna": frames["rna"][:1], "mirna": frames["mirna"][:1]})
    assert mvg.read(paths, allow_empty_views=True).mask.tolist() == [[True, False], [False, True]]


def test_ids_that_lost_their_zeros_give_a_warning(write):
    paths = [write("a.csv", "id,x\n007,1\n100,2\n"), write("b.csv", "id,y\n7,3\n100,4\n")]
    with pytest.warns(UserWarning, match="'007' .* '7'. They are read as two samples"):
        assert mvg.read(paths).num_samples == 3


def test_tables_without_ids_must_be_equally_long(frames, save):
    with pytest.raises(ValueError, match=r"rna\.csv has 10 rows and no sample IDs, but .* has 9"):
        mvg.read(save(frames, index=False))
