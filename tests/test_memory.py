"""Work that cannot fit is refused before it starts, under each kind of cap."""

import re
import sys
from contextlib import contextmanager

import numpy as np
import psutil
import pytest

import mvgraph as mvg
from mvgraph import _memory
from mvgraph.cluster import footprint

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")


@contextmanager
def address_cap(spare):
    """What `ulimit -v` sets, at `spare` bytes above the present use."""
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + int(spare), before[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)


@pytest.fixture(scope="module")
def large():
    """A million samples, in views so narrow that the graph itself is small."""
    rng = np.random.default_rng(0)
    mask = np.ones((1_000_000, 3), bool)
    mask[::2, 0] = False
    return mvg.MultiViewGraph.from_views(list(rng.random((3, len(mask), 2), np.float32)), mask)


@pytest.mark.parametrize("estimator", [mvg.GraphConsensus, mvg.SI3, mvg.LRGR])
def test_a_fit_that_is_too_large_is_refused_before_any_work(estimator, large, monkeypatch):
    monkeypatch.delattr(mvg.cluster.Scaling, "fit")
    with address_cap(9e8), pytest.raises(MemoryError) as caught:
        estimator(10, device="cpu").fit(large)
    pattern = r"1,000,000 samples with 3 views needs (.*) GB, but (.*) MB is free.*graph.select"
    needed, free = map(float, re.search(pattern, str(caught.value)).groups())
    assert free / 1000 < 1 < needed < 3


@pytest.mark.parametrize("estimator", [mvg.SI3, mvg.LRGR])
@pytest.mark.parametrize("options", [{"batch_size": 50_000}, {"hidden_sizes": (20_000, 20_000)}])
def test_a_batch_or_network_that_is_too_large_is_refused(estimator, options, large):
    graph = large.select(slice(50_000))
    with address_cap(2e9), pytest.raises(MemoryError, match="Lower batch_size or hidden_sizes"):
        estimator(10, device="cpu", **options).fit(graph)


def test_a_search_that_is_too_large_is_refused(large):
    x = large.node_stores[1].x[:10_000]
    with address_cap(1e9), pytest.raises(MemoryError, match=r"needs 4.0 GB.* Lower k"):
        mvg.edges.knn_edges(x, k=9_999)


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/job/step", {"job/memory.max": "5000", "job/step/memory.max": "max"}, 5000),
        ("0::/", {"memory.max": "max"}, np.inf),
        ("5:cpu:/a\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "7000"}, 7000),
    ],
)
def test_a_containers_cap_counts(membership, files, limit, tmp_path, monkeypatch):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(_memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(_memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(_memory, "_cgroup_limit", _memory._cgroup_limit.__wrapped__)
    assert _memory._cgroup_limit() == limit
    assert (_memory.available_memory() == 0) == (limit < np.inf)


def test_a_large_fit_is_charged_for_one_index_at_a_time(large):
    assert footprint.searches(large, [64] * 3) == 4 * 64 * 1_000_000


@pytest.mark.parametrize(
    ("make", "remedy"),
    [
        (lambda: mvg.LRGR(10, neighborhoods="full"), "neighborhoods='sampled'"),
        (lambda: mvg.GraphConsensus(10, n_starts=1000), "Lower n_starts"),
    ],
)
def test_options_that_need_too_much_are_refused_before_any_work(make, remedy, large, monkeypatch):
    monkeypatch.delattr(mvg.cluster.Scaling, "fit")
    with address_cap(4e9), pytest.raises(MemoryError, match=remedy):
        make().set_params(device="cpu").fit(large)


def test_a_small_size_is_given_in_a_small_unit(monkeypatch):
    monkeypatch.setattr(_memory, "available_memory", lambda device: 512)
    with pytest.raises(MemoryError, match=r"needs 2\.5 MB, but 512 B is free"):
        _memory.check_memory("This", 2.5e6, "")
