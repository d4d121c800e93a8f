import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch

import mvgraph as mvg

anndata = pytest.importorskip("anndata")
mudata = pytest.importorskip("mudata")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

CELLS = [f"cell{i}" for i in range(12)]


@pytest.fixture
def modalities(xs):
    obs = pd.DataFrame({"kind": pd.Categorical(list("BT" * 6))}, CELLS)
    rna = anndata.AnnData(sp.csr_matrix(xs[0]), obs, pd.DataFrame(index=list("wxyz")))
    return {"rna": rna[:10].copy(), "adt": anndata.AnnData(xs[1], obs)[:3:-1].copy()}


@pytest.mark.parametrize("form", ["objects", "h5ad", "backed", "MuData", "h5mu"])
def test_modalities_join_by_cell_and_stay_sparse(form, modalities, xs, tmp_path, assert_views):
    source = modalities
    if form in ("h5ad", "backed"):
        source = [tmp_path / f"{name}.h5ad" for name in modalities]
        for path, data in zip(source, modalities.values(), strict=True):
            data.write_h5ad(path)
        if form == "backed":
            source = {path.stem: anndata.read_h5ad(path, backed="r") for path in source}
    elif form != "objects":
        source = mudata.MuData(modalities)
        if form == "h5mu":
            source.write(tmp_path / "both.h5mu")
            source = tmp_path / "both.h5mu"
    graph = mvg.read(source, labels="kind")
    graph = graph.select(pd.Index(graph.sample_ids).get_indexer(CELLS))
    assert graph.views == ["rna", "adt"]
    assert graph["rna"].x.is_sparse
    assert graph.column_names("rna").tolist() == list("wxyz")
    assert graph.class_names[graph.y].tolist() == list("BT" * 6)
    xs[0][10:] = xs[1][:4] = np.nan
    assert_views(graph, xs[:2])


def test_views_from_layers_and_obsm(xs, assert_views):
    data = anndata.AnnData(xs[0], layers={"counts": 2 * xs[0]}, obsm={"protein": xs[1]})
    assert_views(mvg.read(data), xs[:1])
    assert_views(mvg.read(data, views=["counts", "protein"]), [2 * xs[0], xs[1]])
    with pytest.raises(ValueError, match=r"no 'adt'\. Choose views= from X, counts, protein"):
        mvg.read(data, views=["adt"])


def test_a_table_joins_an_anndata(modalities, xs, tmp_path):
    pd.DataFrame(xs[2], CELLS, list("abcde")).T.to_csv(tmp_path / "t.csv")
    graph = mvg.read({"rna": modalities["rna"], "extra": tmp_path / "t.csv"})
    assert graph.mask.sum(dim=0).tolist() == [10, 12]


def test_labels_that_disagree_are_refused(modalities):
    modalities["adt"].obs["kind"] = "B"
    with pytest.raises(ValueError, match="'cell9' has two different labels"):
        mvg.read(modalities, labels="kind")


def test_bad_files_are_named(modalities, tmp_path, free_memory, monkeypatch):
    modalities["rna"].write_h5ad(path := tmp_path / "rna.h5ad")
    for name, data in ("cut.h5ad", path.read_bytes()[:3000]), ("single.h5mu", path.read_bytes()):
        (tmp_path / name).write_bytes(data)
        with pytest.raises(ValueError, match=f"{name} is damaged, or is not an"):
            mvg.read(tmp_path / name)
    free_memory(100)
    with pytest.raises(MemoryError, match=r"rna\.h5ad needs"):
        mvg.read(path)
    monkeypatch.setitem(sys.modules, "anndata", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[omics\]"'):
        mvg.read(path)


def test_a_modalitys_layers_and_embeddings_are_views(modalities, xs, assert_views):
    modalities["rna"].obsm["X_pca"] = xs[2][:10]
    modalities["rna"].layers["twice"] = 2 * modalities["rna"].X
    graph = mvg.read(mudata.MuData(modalities), views=["rna:X_pca", "rna:twice"], obs="kind")
    assert_views(graph, [xs[2][:10], 2 * xs[0][:10]])
    assert graph.obs["kind"].tolist() == list("BT" * 5)


def test_the_command_line_takes_modalities_and_embeddings(modalities, xs, run):
    modalities["rna"].obsm["X_pca"] = xs[2][:10]
    mudata.MuData(modalities).write("cells.h5mu")
    out = run("inspect cells.h5mu --view rna:X_pca --view adt --labels kind").out
    for fact in "5 features, 10 observed", "7 features, 8 observed", "2 classes, for 12 samples":
        assert fact in out


def test_batches_of_the_same_features_are_one_view(modalities, xs, assert_views):
    rna = modalities["rna"]
    data = mudata.MuData({"early": rna[:4].copy(), "late": rna[4:, ::-1].copy()}, axis=1)
    graph = mvg.read({"rna": data})
    assert (graph.views, graph.sample_ids.tolist()) == (["rna"], CELLS[:10])
    assert_views(graph, [xs[0][:10]])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("several", [False, True])
def test_zarr_is_read_like_the_object(several, modalities, tmp_path, free_memory):
    data = mudata.MuData(modalities) if several else modalities["adt"]
    data.write_zarr(path := tmp_path / "cells.zarr")
    expected = [store.x.to_dense() for store in mvg.read(data).node_stores]
    assert all(map(torch.equal, [s.x.to_dense() for s in mvg.read(path).node_stores], expected))
    free_memory(100)
    with pytest.raises(MemoryError, match=r"cells\.zarr needs"):
        mvg.read(path)
