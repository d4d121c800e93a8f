import gzip
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest


@pytest.fixture
def write(tmp_path):
    """A function that writes text to a file, byte for byte, and returns its path."""

    def make(name, text):
        data = text.encode() if isinstance(text, str) else text
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return make


@pytest.fixture
def xs():
    """Three views of 12 samples."""
    rng = np.random.default_rng(0)
    return [rng.normal(size=(12, width)).astype(np.float32) for width in (4, 7, 5)]


@pytest.fixture
def assert_views():
    """A function that compares a graph's views with arrays that hold NaN where they are missing."""

    def check(graph, expected):
        for got, x, seen in zip(graph.to_views().values(), expected, graph.mask.T, strict=True):
            if not isinstance(got, np.ndarray):
                got = np.where(seen.numpy()[:, None], got.toarray(), np.nan)
            np.testing.assert_array_equal(got, np.asarray(x, dtype=np.float32), strict=True)

    return check


@pytest.fixture
def free_memory(monkeypatch):
    """A function that sets how many bytes the machine seems to have free."""

    def limit(size):
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=size))

    return limit


@pytest.fixture
def layouts():
    """The folder of published files in unusual layouts."""
    folder = Path(os.environ.get("MVGRAPH_DATA", "")) / "layouts"
    if not folder.is_dir():
        pytest.skip("MVGRAPH_DATA has no layouts folder")
    return folder
