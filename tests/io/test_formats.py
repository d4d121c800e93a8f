"""Workbooks, Parquet and 10x."""

import gzip
import re
import sys
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

import mvgraph as mvg

IDS = ["007", *(f"P{i}" for i in range(11))]
TYPES = ["Gene Expression"] * 4 + ["Antibody Capture"] * 2
COUNTS = np.random.default_rng(0).poisson(1.5, size=(12, 6))


@pytest.fixture
def book(xs, tmp_path):
    pytest.importorskip("python_calamine")
    pytest.importorskip("openpyxl")
    rna = pd.DataFrame(xs[0].astype(float), IDS, ["a", 'b, "c"', "d\ne", "f"])
    with pd.ExcelWriter(path := tmp_path / "assays.xlsx") as writer:
        pd.DataFrame(["Read me", "Two assays"]).to_excel(
            writer, sheet_name="about", index=False, header=False
        )
        rna.to_excel(writer, sheet_name="rna", startrow=2, startcol=1)
        pd.DataFrame(xs[2][2:].T.astype(float), [*"uvwxy"], IDS[2:]).to_excel(
            writer, sheet_name="adt"
        )
        rna.to_excel(writer, sheet_name="draft")
        writer.book["draft"].sheet_state = "hidden"
    return path


def test_a_workbook_has_a_view_for_each_sheet(book, xs, assert_views, run):
    graph = mvg.read(book)
    assert (graph.views, graph.sample_ids.tolist()) == (["rna", "adt"], IDS)
    assert graph.column_names("rna").tolist() == ["a", 'b, "c"', "d e", "f"]
    xs[2][:2] = np.nan
    assert_views(graph, [xs[0], xs[2]])
    assert mvg.read(book, views=["draft"]).views == ["draft"]
    assert "5 features, 10 observed" in run(f"inspect {book} --for adt --transpose").out
    with pytest.raises(ValueError, match=r"views=\['dna'\] names no sheet"):
        mvg.read(book, views=["rna", "dna"])


def test_a_sheet_with_a_far_cell_is_refused_before_it_is_loaded(book, monkeypatch):
    workbook = sys.modules["openpyxl"].load_workbook(book)
    workbook["rna"]["XFD1000000"] = 1
    workbook.save(book)
    with zipfile.ZipFile(book) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(book, "w") as archive:  # a sheet need not state its size
        for name, data in members.items():
            archive.writestr(name, re.sub(rb"<dimension [^>]*>", b"", data))
    with pytest.raises(MemoryError, match=r"assays\.xlsx needs"):
        mvg.read(book)
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[tables\]"'):
        mvg.read(book)


def test_a_sheets_numbers_ignore_the_decimal_mark_and_its_suffix(book, write, assert_views):
    pd.DataFrame({"a": [1.125, 5.14], "b": ["2,5", 3]}).to_excel(book, index=False)
    graph = mvg.read(write("assays", book.read_bytes()), decimal=",")
    assert_views(graph, [[[1.125, 2.5], [5.14, 3]]])


def test_a_stray_cell_beside_a_sheets_table_is_named(book, xs):
    with pd.ExcelWriter(book) as writer:
        pd.DataFrame(xs[0], IDS, [*"abcd"]).to_excel(writer)
        writer.book.active["CV20"] = 1
    with pytest.raises(ValueError, match="line 20: the ID is empty"):
        mvg.read(book)


def test_parquet_keeps_its_types(tmp_path):
    pytest.importorskip("pyarrow")
    codes = {"dose": pd.Categorical([1, 2] * 2), "site": ["01", "01", "02", "02"]}
    frame = pd.DataFrame({"x": pd.array([-999, 1, None, 1], "Int64"), **codes}, IDS[1:5])
    frame.to_parquet(path := tmp_path / "clinic")
    with pytest.raises(ValueError, match="'site' holds numbers as text"):
        mvg.read(path)
    graph = mvg.read(path, categories="site", na_values="-999")
    assert graph.column_names("clinic").tolist() == ["x", "dose=1", "dose=2", "site=01", "site=02"]
    np.testing.assert_array_equal(graph.to_views()["clinic"][:, 0], [np.nan, 1, np.nan, 1])


@pytest.mark.parametrize("form", ["index", "column", "turned"])
def test_parquet_is_read_like_text(form, xs, tmp_path, assert_views, run, free_memory):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame(xs[0], IDS).add_prefix("gene")
    forms = {"index": frame, "column": frame.reset_index(names="id"), "turned": frame.T}
    forms[form].to_parquet(path := tmp_path / "rna.parquet")
    graph = mvg.read(path, transpose=form == "turned")
    assert graph.sample_ids.tolist() == IDS
    assert_views(graph, xs[:1])
    assert "12 samples" in run(f"inspect {path}" + " --transpose" * (form == "turned")).out
    free_memory(100)
    with pytest.raises(MemoryError, match=r"rna\.parquet needs"):
        mvg.read(path)


def save_h5(folder):
    matrix = sp.csr_array(COUNTS)
    with h5py.File(folder / "cells.h5", "w") as file:
        group = file.create_group("matrix")
        group.update(data=matrix.data, indices=matrix.indices, indptr=matrix.indptr)
        texts = {"barcodes": IDS, "features/name": [*"abcdef"], "features/feature_type": TYPES}
        group.update({key: np.array(names, dtype="S") for key, names in texts.items()})
    return folder / "cells.h5"


def save_mtx(folder, prefix=""):
    with gzip.open(folder / f"{prefix}matrix.mtx.gz", "wb") as file:
        scipy.io.mmwrite(file, sp.coo_array(COUNTS.T))
    (folder / f"{prefix}barcodes.tsv").write_text("\n".join(IDS))
    features = pd.DataFrame({"id": range(6), "name": [*"abcdef"], "type": TYPES})
    features.to_csv(folder / f"{prefix}features.tsv.gz", sep="\t", header=False, index=False)
    return folder / f"{prefix}matrix.mtx.gz" if prefix else folder


def save_h5ad(folder):
    var = pd.DataFrame({"feature_types": pd.Categorical(TYPES)}, [*"abcdef"])
    data = pytest.importorskip("anndata").AnnData(
        sp.csr_matrix(COUNTS), pd.DataFrame(index=IDS), var
    )
    data.write_h5ad(folder / "cells.h5ad")
    return folder / "cells.h5ad"


@pytest.mark.parametrize("save", [save_h5, save_mtx, lambda f: save_mtx(f, "GSM1_"), save_h5ad])
def test_10x_has_a_sparse_view_for_each_feature_type(save, tmp_path, assert_views, run):
    graph = mvg.read(path := save(tmp_path))
    assert (graph.views, graph.sample_ids.tolist()) == (TYPES[3:5], IDS)
    assert graph.column_names("Antibody Capture").tolist() == ["e", "f"]
    assert all(store.x.is_sparse for store in graph.node_stores)
    assert_views(graph, [COUNTS[:, :4], COUNTS[:, 4:]])
    assert "2 features" in run(f"inspect {path} --view 'Antibody Capture'").out


def test_a_matrix_needs_its_own_names(tmp_path):
    (save_mtx(tmp_path) / "barcodes.tsv").write_text("A\nB\n")
    with pytest.raises(ValueError, match=r"matrix\.mtx\.gz is damaged.*2 barcodes"):
        mvg.read(tmp_path)
    (tmp_path / "barcodes.tsv").unlink()
    with pytest.raises(FileNotFoundError, match=r"needs barcodes\.tsv"):
        mvg.read(tmp_path)


def test_the_ends_of_peaks_are_no_feature_types(tmp_path):
    (save_mtx(tmp_path) / "features.tsv.gz").unlink()
    (tmp_path / "features.tsv").write_text("".join(f"chr1\t{i}00\t{i}50\n" for i in range(1, 7)))
    graph = mvg.read({"atac": tmp_path})
    assert graph.views == ["atac"]
    assert graph.column_names("atac")[0] == "chr1:100-150"
