import shlex
from types import SimpleNamespace

import numpy as np
import pytest

import mvgraph as mvg
from mvgraph.cli import main


def make_views(n=90, k=3, widths=(6, 4, 5), noise=0.3, seed=0):
    """Planted clusters that every view shows."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % k)
    views = {}
    for name, width in zip("abcdefghijklmnop", widths, strict=False):
        centres = rng.normal(size=(k, width))
        if width >= k:  # equally far apart, so that no seed draws two clusters together
            centres = 3 * np.linalg.qr(centres.T)[0].T
        views[name] = (centres[y] + noise * rng.normal(size=(n, width))).astype(np.float32)
    return views, y


@pytest.fixture(scope="session")
def planted():
    """A function that returns views and classes of planted clusters."""
    return make_views


@pytest.fixture(scope="session")
def planted_graph():
    """A function that returns planted clusters as a labelled graph with missing views."""

    def make(rate=0.4, seed=0, **options):
        views, y = make_views(seed=seed, **options)
        graph = mvg.MultiViewGraph.from_views(views, y=y)
        return mvg.transforms.DropViews(rate, random_state=seed)(graph)

    return make


@pytest.fixture(params=range(12))
def random_graph(request):
    """Noise in views of random number, width and offset, under a random mask."""
    rng = np.random.default_rng(request.param)
    n, views = rng.integers(12, 60), rng.integers(2, 6)
    xs = [rng.normal(rng.normal(), 1, size=(n, rng.integers(2, 8))) for _ in range(views)]
    mask = rng.random((n, views)) < rng.uniform(0.2, 0.8)
    mask[np.arange(n), rng.integers(views, size=n)] = True
    mask[:2] = True
    return mvg.MultiViewGraph.from_views(xs, mask)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """A function that runs a command line in an empty folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MVGRAPH_TRACEBACK", raising=False)

    def call(line, code=0):
        returned = main(shlex.split(line))
        out, err = capsys.readouterr()
        assert returned == code, err
        if code:
            assert err.startswith("Error: ") and len(err.splitlines()) <= 2
        return SimpleNamespace(out=out, err=err)

    return call
