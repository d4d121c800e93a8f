import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import mvgraph as mvg
from experiments.cases import Case
from experiments.methods import build
from experiments.peers import values
from experiments.scoring import score

PACKAGES = {
    "SNF": ["snf"],
    "MOFA": ["mofapy2"],
    "Leiden": ["scanpy", "igraph"],
    "Harmony": ["scanpy", "igraph", "harmonypy"],
}


def peer(name, n_clusters):
    for package in PACKAGES[name]:
        pytest.importorskip(package)
    return build(name, n_clusters, 0)


@pytest.fixture
def counts():
    rng = np.random.default_rng(0)
    return rng.poisson(rng.lognormal(1, 1, size=(200, 20))).astype(float)


def test_counts_are_told_from_flags_logs_and_pixels(counts):
    assert values.holds_counts(counts)
    assert values.holds_counts(counts * 10.3)
    pixels = np.random.default_rng(0).integers(256, size=(200, 20)).astype(float)
    for other in (counts > 20).astype(float), np.log1p(counts), counts - 1, pixels:
        assert not values.holds_counts(other)


def test_counts_are_normalized_as_scanpy_does(counts):
    scanpy = pytest.importorskip("scanpy")
    cells = scanpy.AnnData(counts.copy())
    scanpy.pp.normalize_total(cells)
    np.testing.assert_allclose(values.log_normalize(counts), np.log1p(cells.X), rtol=1e-6)


@pytest.mark.parametrize("layout", [np.array, sp.csr_array])
def test_only_observed_values_are_scaled(layout):
    x = layout([[-1.0, 5], [3, 5], [900, 900]])
    graph = mvg.MultiViewGraph.from_views([x, np.eye(3)], [[1, 1], [1, 1], [0, 1]])
    assert values.filled_views(graph)[0].tolist() == [[-1], [1], [0]]


@pytest.mark.parametrize("name", PACKAGES)
def test_a_peer_finds_planted_clusters(name, planted):
    views, y = planted(widths=(20, 20, 20))
    views["c"] = (views["c"] > 0).astype(float)
    views["a"][:9] = np.nan
    scores = score(
        peer(name, 3), Case("planted", data=mvg.MultiViewGraph.from_views(views, y=y)), 0
    )
    assert scores["clusters"] == 3
    assert scores["acc"] > 0.9


def test_leiden_gives_the_number_asked_or_the_nearest(planted_graph):
    graph = planted_graph(rate=0).without_labels()
    assert len(set(peer("Leiden", 6).fit_predict(graph))) == 6
    assert len(set(peer("Leiden", 2).fit_predict(graph))) == 3  # no edge joins the three


def test_harmony_brings_the_batches_together(planted):
    views, _ = planted(n=300, k=2, widths=(20,))
    second = np.arange(300) % 2 == 1
    shifted = views["a"] + 0.3 * np.outer(second, np.resize([1, -1], 20))
    graph = mvg.MultiViewGraph.from_views([shifted], obs=pd.DataFrame({"batch": second}))
    embeddings = [peer(name, 2).embed(graph) for name in ("Leiden", "Harmony")]
    before, after = (np.linalg.norm(z[second].mean(0) - z[~second].mean(0)) for z in embeddings)
    assert after < before / 3
