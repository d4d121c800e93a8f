import pytest

import mvgraph as mvg

TABLE = "id,a,b\nP1,1.5,2\nP2,3.5,4\n"


@pytest.mark.parametrize("suffix", [".mat", ".npz", ".npy", ".xlsx", ".xls", ".csv.gz"])
@pytest.mark.parametrize("text", ["", "<html>" + "Not found. " * 20])
def test_an_empty_or_wrong_kind_of_file_is_named(suffix, text, tmp_path):
    (path := tmp_path / f"bad{suffix}").write_text(text)
    with pytest.raises(ValueError, match=f"bad{suffix} .*Save"):
        mvg.read(path)


def test_what_is_no_file(tmp_path, xs):
    with pytest.raises(FileNotFoundError, match=r"no file .*absent\.csv"):
        mvg.read(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="is a folder"):
        mvg.read(tmp_path)
    with pytest.raises(TypeError, match="from_views"):
        mvg.read(xs)


@pytest.mark.parametrize(
    "option",
    [
        {"views": ["typo"]},
        {"labels": "typo"},
        {"mask": "typo"},
        {"fold": 1},
        {"transpose": ["typo"]},
        {"id_column": "typo"},
        {"skip_columns": ["typo"]},
        {"keep_columns": ["a", "typo"]},
        {"keep_columns": {"t": "typo"}},
        {"decimal": ";"},
    ],
)
def test_an_option_that_names_nothing_is_refused(option, write):
    with pytest.raises(ValueError, match=next(iter(option))):
        mvg.read(write("t.csv", TABLE), **option)


def test_two_views_of_one_name_are_refused(write):
    with pytest.raises(ValueError, match=r"t\.csv and .*t\.tsv both give a view 't'"):
        mvg.read([write("t.csv", TABLE), write("t.tsv", TABLE)])


@pytest.mark.parametrize(
    ("file", "widths", "observed", "classes"),
    [
        ("uci-digit.mat", [216, 76, 64], [2000] * 3, 10),
        ("handwritten1031_v73.mat", [240, 76, 216, 47, 64, 6], [2000] * 6, 10),
        ("BBCSport_sparse.mat", [3183, 3203], [544] * 2, 5),
        ("Data_3Sources.mat", [3560, 3631, 3068], [352, 302, 294], 6),
        ("MSRCV1_3v_Per0.5.mat", [1302, 512, 256], [170, 156, 157], 7),
        ("bbcsport4vbigRnSp.mat", [1991, 2063, 2113, 2158], [116] * 4, 5),
    ],
)
def test_published_layouts(file, widths, observed, classes, layouts):
    graph = mvg.read(layouts / file)
    assert [store.x.shape[1] for store in graph.node_stores] == widths
    assert graph.mask.sum(dim=0).tolist() == observed
    assert len(graph.class_names) == classes
    assert graph.node_stores[0].x.is_sparse == ("sparse" in file)


def test_published_copies_agree(layouts, assert_views):
    turned, plain = mvg.read(layouts / "my_UCI.mat"), mvg.read(layouts.parent / "UCI.mat")
    assert_views(turned, plain.to_views().values())
    assert turned.y.equal(plain.y)


@pytest.mark.parametrize(("rate", "observed"), [(0.3, 82), (0.5, 58)])
def test_published_mask_files(rate, observed, layouts):
    masks = layouts / f"bbcsport4vbigRnSp_percentDel_{rate}.mat"
    graph = mvg.read(layouts / "bbcsport4vbigRnSp.mat", mask=masks, fold=3)
    assert graph.mask.sum(dim=0).tolist() == [observed] * 4


def test_published_damaged_file(layouts):
    with pytest.raises(ValueError, match=r"BBC4view\.mat is damaged"):
        mvg.read(layouts / "BBC4view.mat")


def test_published_tables_without_ids(layouts):
    folder = layouts / "nutrimouse"
    graph = mvg.read([folder / "gene.csv", folder / "lipid.csv"], labels=folder / "genotype.csv")
    assert [store.x.shape for store in graph.node_stores] == [(40, 120), (40, 21)]
    assert graph.class_names.tolist() == ["ppar", "wt"]


def test_files_whose_graph_would_not_fit_are_refused(write, free_memory):
    long = write("long.csv", "id,x\n" + "".join(f"P{i},0.5\n" for i in range(1000)))
    names = ",".join(f"g{j}" for j in range(500))
    wide = write("wide.csv", f"id,{names}\nP1{',0.5' * 500}\nP2{',1.5' * 500}\n")
    free_memory(1e6)
    assert mvg.read(wide).num_samples == 2
    with pytest.raises(MemoryError, match=r"wide\.csv needs .*B, but"):
        mvg.read([long, wide])
