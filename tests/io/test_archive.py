import datetime
import errno
import json
import os
import pickle
import signal
import subprocess
import sys
import zipfile
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import Batch

import mvgraph as mvg
from mvgraph.io import atomic
from mvgraph.io.archive.container import open_archive, write_archive

from_views = mvg.MultiViewGraph.from_views
DAYS = pd.date_range("2020-03-28", periods=3)
INDEXES = {
    "text": pd.Index(["007", "1e5", "größe\0"]),
    "string": pd.Index(["007", "NA", ""], dtype="string"),
    "integers": pd.Index([7, -1, 2**62]),
    "floats": pd.Index([0.1, np.inf, 1e-300]),
    "mixed": pd.Index([1, "1", 1.5]),
    "days": DAYS,
    "zoned": DAYS.tz_localize("Europe/Berlin"),
    "dates": pd.Index(DAYS.date),
    "periods": DAYS.to_period(),
    "durations": DAYS - DAYS[0],
    "intervals": pd.interval_range(0, 3),
    "categories": pd.CategoricalIndex(["b", "a", "c"], ordered=True),
    "tuples": pd.MultiIndex.from_arrays([["p", "p", "q"], [1, 2, 1], DAYS], names=[*"xyz"]),
    "range": pd.RangeIndex(2, 8, 2, name="row"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.mvg"


@pytest.fixture
def again(path):
    def round_trip(value):
        write_archive(path, "value", value, {})
        with open_archive(path, "value") as archive:
            return archive.decode({})

    return round_trip


@pytest.fixture
def saved(path, planted_graph):
    mvg.save_graph(planted_graph(), path)
    return path


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def edit_manifest(path, **entries):
    def change(members):
        members["mvgraph.json"] = json.dumps(json.loads(members["mvgraph.json"]) | entries)

    rewrite(path, change)


def test_plain_values_keep_their_types(again):
    value = [
        *(None, True, 2**70, 0.1, -np.inf, np.nan, "007", b"\0\xff", range(2, 9, 3), {2, 3}),
        {"array": 0, 1: (2, [3]), (4, 5): {}},
        *(np.float32(0.1), np.float64(np.inf), np.int8(3), np.str_("a"), np.bool_(True)),
        *(np.datetime64("2020-01-02"), np.datetime64(5, "ns"), pd.NA, pd.NaT),
        *(datetime.datetime(2020, 1, 2, 3), Decimal("1.10"), UUID(int=5), torch.device("cuda:1")),
    ]
    assert repr(again(value)) == repr(value)


def test_arrays_and_tensors(again):
    x = np.arange(6.0).reshape(2, 3)
    for array in x, x.T, x[:, ::2], x[:0], np.array(1), x.astype(str), x.astype(object):
        np.testing.assert_array_equal(again(array), array, strict=True)
    dense = torch.tensor([[0.0, 1.5], [0.0, 0.0]])
    for tensor in dense.T, dense.bool(), dense.sum(), dense.to_sparse(), (0 * dense).to_sparse():
        torch.testing.assert_close(again(tensor), tensor, rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:Sparse CSR")
def test_a_sparse_layout_is_kept(again):
    torch.testing.assert_close(again(torch.eye(3).to_sparse_csr()), torch.eye(3).to_sparse_csr())


def test_shared_data_is_stored_once(again, path):
    x = torch.ones(100, 100)
    tensor, array = again([x, x.numpy()])
    assert np.shares_memory(tensor.numpy(), array)
    assert path.stat().st_size < 1.1 * x.nbytes


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_tables(again, index):
    columns = {"a": [1.5, np.nan, 2], "b": ["x", None, "z"], 3: pd.array([1, None, 2], "Int64")}
    frame = pd.DataFrame(columns, index)
    pd.testing.assert_frame_equal(again(frame), frame, check_freq=False)
    pd.testing.assert_series_equal(again(frame["a"]), frame["a"], check_freq=False)


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_ids_columns_and_classes_of_any_type(path, index):
    graph = from_views({"a": pd.DataFrame(np.eye(3), index, index)}, y=["007", "7", "007"])
    mvg.save_graph(graph, path)
    loaded = mvg.load_graph(path)
    assert repr(loaded.sample_ids) == repr(graph.sample_ids)
    assert repr(loaded.column_names("a")) == repr(graph.column_names("a"))
    assert loaded.class_names[loaded.y].tolist() == ["007", "7", "007"]


def test_a_graph_comes_back_whole(path, planted):
    views, y = planted()
    views["a"][:10, 0] = np.nan
    named = {"a b": views["a"], "a_b": views["b"], "type": sp.csr_array(views["c"].clip(0))}
    graph = mvg.transforms.DropViews(0.4, random_state=1)(from_views(named, y=y))
    with pytest.warns(UserWarning, match="NaN cells"):
        graph = mvg.transforms.ViewKNN(k=3)(graph)
    mvg.save_graph(graph, str(path))
    loaded = mvg.load_graph(str(path))
    assert (repr(loaded), loaded.metadata()) == (repr(graph), graph.metadata())
    for key in "x", "observed", "edge_index":
        expected = graph.collect(key)
        torch.testing.assert_close(loaded.collect(key), expected, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(loaded.y, graph.y)


def test_a_batch_becomes_one_graph(path):
    parts = [from_views([np.eye(2)], y=[*y], sample_ids=[*y.upper()]) for y in ("ab", "ca")]
    mvg.save_graph(Batch.from_data_list(parts), path)
    loaded = mvg.load_graph(path)
    assert loaded.sample_ids.tolist() == [*"ABCA"]
    assert loaded.class_names[loaded.y].tolist() == [*"abca"]


def test_what_cannot_be_saved_is_refused_before_writing(path):
    with pytest.raises(TypeError, match=r"builtins\.function cannot be saved"):
        write_archive(path, "value", {"f": lambda: 0}, {})
    with pytest.raises(TypeError, match="must be a MultiViewGraph, got dict"):
        mvg.save_graph({}, path)
    with pytest.raises(FileNotFoundError, match=r"no folder .*saved\.mvg to save inner"):
        write_archive(path / "inner", "value", 1, {})
    with pytest.raises(ValueError, match="is a folder"):
        write_archive(path.parent, "value", 1, {})
    assert list(path.parent.iterdir()) == []


class Toucher:
    """Unpickling it creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("form", ["pickle", "torch", "member"])
def test_pickled_code_is_refused_and_does_not_run(saved, tmp_path, form):
    payload = Toucher(tmp_path / "ran")
    if form == "pickle":
        saved.write_bytes(pickle.dumps(payload))
    elif form == "torch":
        torch.save(payload, saved)
    else:
        np.save(tmp_path / "x.npy", np.array([payload]))
        rewrite(saved, lambda members: members.update({"0.npy": (tmp_path / "x.npy").read_bytes()}))
    with pytest.raises(ValueError, match=r"saved\.mvg holds pickled objects"):
        mvg.load_graph(saved)
    assert not payload.path.exists()


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"version": 3}, "has format version 3, but this mvgraph reads up to 2"),
        ({"kind": "model"}, "holds a model, not a graph. Read it with mvgraph.load_model"),
        ({"content": {"pathlib.Path": "x"}}, "holds the unknown class 'pathlib.Path'"),
        ({"content": [1]}, "is damaged"),
        ({"arrays": 99}, "is damaged"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(saved, entries, message):
    edit_manifest(saved, **entries)
    with pytest.raises(ValueError, match=rf"saved\.mvg {message}"):
        mvg.load_graph(saved)


def test_damaged_and_foreign_files_are_named(saved, tmp_path):
    whole = saved.read_bytes()
    flipped = bytearray(whole)
    flipped[whole.index(b"NUMPY") + 200] ^= 1
    np.savez(tmp_path / "data.npz", x=np.eye(2))
    for data, message in [
        (b"", "is empty"),
        (whole[: len(whole) // 2], "is damaged"),
        (flipped, "is damaged.*CRC"),
        (b"id,a\n1,2\n", "is damaged, or is not an mvgraph graph"),
        ((tmp_path / "data.npz").read_bytes(), "is not an mvgraph graph. Read data files with"),
    ]:
        saved.write_bytes(data)
        with pytest.raises(ValueError, match=rf"saved\.mvg {message}"):
            mvg.load_graph(saved)
    with pytest.raises(FileNotFoundError, match=r"absent\.mvg"):
        mvg.load_graph(tmp_path / "absent.mvg")


def test_a_file_past_memory_is_refused(saved, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1000))
    with pytest.raises(MemoryError, match=r"saved\.mvg needs .* kB"):
        mvg.load_graph(saved)


@pytest.fixture(params=["unnamed draft", "named draft", "no links"])
def system(request, monkeypatch):
    def refuse(*args, **options):
        raise OSError(errno.EPERM, "Operation not permitted")

    if request.param == "named draft":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    elif request.param == "no links":
        monkeypatch.setattr(os, "link", refuse)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_save_leaves_the_earlier_file(saved, system, monkeypatch, error):
    def fail(*args, **options):
        raise error

    before = saved.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(type(error)) as caught:
        mvg.save_graph(from_views([np.eye(2)]), saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
    assert isinstance(error, KeyboardInterrupt) or saved.name in str(caught.value)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_saving_again_keeps_permissions_and_links(saved, system):
    saved.chmod(0o600)
    link = saved.with_name("link")
    link.symlink_to(saved)
    mvg.save_graph(from_views([np.eye(2)]), link)
    assert mvg.load_graph(saved).num_samples == 2
    assert saved.stat().st_mode & 0o777 == 0o600
    assert set(saved.parent.iterdir()) == {saved, link}


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_save_leaves_the_earlier_file(saved):
    script = """
import os, pathlib, runpy, signal, sys
replacing = runpy.run_path(sys.argv[1])["replacing"]  # by path, which spares importing torch
with replacing(pathlib.Path(sys.argv[2])) as file:
    file.write(bytes(100_000))
    os.kill(os.getpid(), signal.SIGKILL)
"""
    before = saved.read_bytes()
    child = subprocess.run([sys.executable, "-c", script, atomic.__file__, saved], check=False)
    assert child.returncode == -signal.SIGKILL
    assert saved.read_bytes() == before
    if unnamed := atomic._open_unnamed(saved.parent):
        unnamed.close()
        assert list(saved.parent.iterdir()) == [saved]
