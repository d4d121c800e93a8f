import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pooch
import pytest
import scipy.io
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from mvgraph import datasets

# Samples, classes, view widths, and the observed counts of those that are incomplete.
FACTS = {
    "digits": (1797, 10, [16, 32, 13]),
    "scene15": (4485, 15, [20, 59, 40]),
    "cub": (600, 10, [1024, 300]),
    "uci": (2000, 10, [240, 76, 6]),
    "coil20": (1440, 20, [30, 19, 30]),
    "handwritten": (2000, 10, [216, 76, 64, 6, 240, 47]),
    "landuse21": (2100, 21, [20, 59, 40]),
    "msrc": (210, 7, [24, 576, 512, 256, 254]),
    "leaves100": (1600, 100, [64, 64, 64]),
    "bbcsport": (544, 5, [3183, 3203]),
    "three_sources": (416, 6, [3560, 3631, 3068], [352, 302, 294]),
    "breast_tcga": (220, 3, [200, 184, 142], [220, 220, 150]),
    "bmmc_cite": (600, 41, [1000, 134]),
    "webkb": (203, 4, [1703, 230, 230]),
    "yaleb10": (640, 10, [1024, 1239, 256]),
    "protein_fold": (694, 27, [27] * 12),
    "cora": (2708, 7, [2708, 1433]),
    "acm": (3025, 3, [1870, 3025, 3025, 3025, 3025]),
    "cll": (184, 2, [320, 89]),
    "miniacc": (92, 2, [198, 198, 33, 97, 471], [79, 90, 46, 90, 80]),
    "pbmc_mosaic": (1600, 8, [500, 224], [1200, 1200]),
    "asap": (3000, 4, [216]),
    "multi_fashion": (10000, 10, [784, 784, 784]),
}
OBS_COLUMNS = {
    "cll": ["class", "sex", "age", "time", "event"],
    "miniacc": ["class", "sex", "age", "stage", "time", "event"],
    "pbmc_mosaic": ["batch"],
    "asap": ["batch"],
}


@pytest.mark.parametrize("name", datasets.NAMES)
def test_sizes(name):
    try:
        graph = datasets.load(name, download=False)
    except (FileNotFoundError, ImportError) as error:
        pytest.skip(str(error))
    size, classes, widths, *observed = FACTS[name]
    assert [store.x.shape for store in graph.node_stores] == [(size, width) for width in widths]
    assert graph.mask.sum(dim=0).tolist() == (observed or [[size] * len(widths)])[0]
    assert list(graph.obs) == OBS_COLUMNS.get(name, [])
    assert (graph.obs["class"] if graph.y is None else pd.Series(graph.y)).nunique() == classes


def test_the_digits_views_complement_each_other():
    graph = datasets.load("digits")
    views, y = list(graph.to_views().values()), graph.y.numpy()
    scores = []
    for x in *views, np.hstack(views):
        x = StandardScaler().fit_transform(x)
        scores.append(KNeighborsClassifier().fit(x[:900], y[:900]).score(x[900:], y[900:]))
    assert 0.6 < min(scores) <= max(scores[:-1]) < scores[-1]


def test_multi_fashion_deals_each_image_once_within_its_class(tmp_path, monkeypatch):
    labels = (np.arange(31000) % 10).astype(np.uint8)
    images = np.zeros((31000, 784), dtype=np.uint8)
    images[:, 0], images[:, 1] = np.divmod(np.arange(31000), 256)
    pins = {}
    for part, data in ("x", bytes(16) + images.tobytes()), ("y", bytes(8) + labels.tobytes()):
        (tmp_path / f"train-{part}-ubyte.gz").write_bytes(gzip.compress(data, compresslevel=1))
        pins[part] = hashlib.sha256(data).hexdigest()
    monkeypatch.setattr(datasets, "_FASHION", pins)
    monkeypatch.setenv("MVGRAPH_DATA", str(tmp_path))
    graph = datasets.load("multi_fashion")
    used = np.stack([(255 * s.x[:, :2].numpy()).round() @ [256, 1] for s in graph.node_stores])
    assert len(np.unique(used)) == 30000
    assert (used % 10 == graph.y.numpy()).all()


def test_another_export_of_breast_tcga_is_refused(tmp_path, monkeypatch):
    (tmp_path / "breast_tcga").mkdir()
    for name in "mrna", "mirna", "protein", "labels":
        (tmp_path / f"breast_tcga/{name}.csv").write_text(f"id,{name}\nA1,1\nA2,2\n")
    monkeypatch.setenv("MVGRAPH_DATA", str(tmp_path))
    with pytest.raises(ValueError, match=r"mrna\.csv has shape \(2, 1\).*\(220, 200\)"):
        datasets.load("breast_tcga")


def test_a_patient_without_a_class_is_kept(tmp_path, monkeypatch):
    (folder := tmp_path / "cll").mkdir()
    (folder / "drugs.csv").write_text("patient,d1,d2\nH1,0.5,1\nH2,0.25,2\nH3,0.75,3\n")
    (folder / "clinical.csv").write_text("patient,IGHV,age\nH3,U,70\nH2,,60\nH1,M,50\n")
    monkeypatch.setitem(datasets._EXPORTS, "cll", datasets._Export("it", {"drugs": (3, 2)}))
    monkeypatch.setenv("MVGRAPH_DATA", str(tmp_path))
    graph = datasets.load("cll")
    assert graph.y is None
    assert graph.obs.fillna("?").to_dict("list") == {"class": ["M", "?", "U"], "age": [50, 60, 70]}
    (folder / "clinical.csv").write_text("patient,age\nH1,50\n")
    with pytest.raises(ValueError, match=r"clinical\.csv has no column 'IGHV'"):
        datasets.load("cll")


def test_cells_keep_their_batch_and_no_other_column(tmp_path, monkeypatch):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"cell_type": [*"TBT"], "batch": [*"yyx"], "fine": [*"abc"]}, index=[*"cab"])
    anndata.AnnData(np.eye(3) + 1, obs).write_h5ad(tmp_path / "asap.h5ad")
    monkeypatch.setitem(datasets._EXPORTS, "asap", datasets._Export("it", {"protein": (3, 3)}))
    monkeypatch.setenv("MVGRAPH_DATA", str(tmp_path))
    graph = datasets.load("asap")
    assert graph.y.tolist() == [1, 0, 1]
    assert graph.obs.to_dict() == {"batch": {"c": "y", "a": "y", "b": "x"}}


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ValueError, match=r"'digits', 'scene15'.*got 'scene'"):
        datasets.load("scene")


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Serve a small file from loopback as "uci", with an empty cache; yield the file's path."""
    path = tmp_path / "site/owner/repo/commit/data/toy.mat"
    path.parent.mkdir(parents=True)
    scipy.io.savemat(path, {"a": np.eye(4, 2), "b": np.ones((4, 3)), "y": [1, 1, 2, 2]})
    pin = datasets._File(path.name, pooch.file_hash(path), "owner/repo/commit", "data")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(datasets, "_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setitem(datasets._MAT_FILES, "uci", pin)
        monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
        monkeypatch.delenv("MVGRAPH_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield path
        server.shutdown()


def test_a_download_happens_once_and_only_if_allowed(served):
    with pytest.raises(FileNotFoundError, match="download=True"):
        datasets.load("uci", download=False)
    assert datasets.load("uci").views == ["a", "b"]
    served.unlink()
    for download in True, False:
        assert datasets.load("uci", download=download).y.tolist() == [0, 0, 1, 1]


def test_a_download_is_kept_under_our_name(served, tmp_path, monkeypatch):
    pin = datasets._MAT_FILES["uci"]._replace(name="ours.mat", name_there=served.name)
    monkeypatch.setitem(datasets._MAT_FILES, "uci", pin)
    assert datasets.load("uci").num_samples == 4
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["ours.mat"]


def test_a_wrong_or_failed_download_leaves_nothing(served, tmp_path):
    served.write_bytes(served.read_bytes()[:-8])
    with pytest.raises(ValueError, match=r"toy\.mat .*wrong SHA-256"):
        datasets.load("uci")
    served.unlink()
    with pytest.raises(FileNotFoundError, match=r"Could not download .*toy\.mat.*MVGRAPH_DATA"):
        datasets.load("uci")
    assert not list((tmp_path / "cache").iterdir())


def test_the_data_folder_is_verified_and_never_written(served, tmp_path, monkeypatch):
    (folder := tmp_path / "mine").mkdir()
    monkeypatch.setenv("MVGRAPH_DATA", str(folder))
    monkeypatch.setattr(datasets, "_DEBIAN_FASHION", folder)
    remedies = {"uci": "unset MVGRAPH_DATA", "breast_tcga": "mixOmics", "multi_fashion": "Debian"}
    remedies |= {"miniacc": r"miniacc/clinical\.csv", "asap": r"asap\.h5ad"}
    for name, remedy in remedies.items():
        with pytest.raises(FileNotFoundError, match=remedy):
            datasets.load(name)
    assert not list(folder.iterdir())
    (folder / "toy.mat").write_bytes(b"other")
    with pytest.raises(ValueError, match=r"toy\.mat is not the pinned file"):
        datasets.load("uci")
    assert (folder / "toy.mat").read_bytes() == b"other"
    (folder / "toy.mat").write_bytes(served.read_bytes())
    assert datasets.load("uci").num_samples == 4
    assert not (tmp_path / "cache").exists()
