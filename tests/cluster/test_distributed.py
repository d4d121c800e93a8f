"""Two gloo ranks on loopback. Under torchrun, this file is also the script that they run."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch

import mvgraph as mvg

SMALL = {"hidden_sizes": (32,), "batch_size": 32, "pretrain_epochs": 10, "random_state": 0}
MODELS = {
    "SI3": lambda: mvg.SI3(3, **SMALL | {"pretrain_epochs": 1}, epochs=8),
    "SI3.paper": lambda: mvg.SI3.paper(
        3, **SMALL, epochs=12, learning_rate=5e-3, mixture_learning_rate=5e-3, coherence_weight=2
    ),
    "LRGR": lambda: mvg.LRGR(3, **SMALL, epochs=20, neighborhoods="sampled"),
    "LRGR.paper": lambda: mvg.LRGR.paper(3, **SMALL, epochs=20, neighborhoods="full"),
    "LRGR.paper, sampled": lambda: mvg.LRGR.paper(3, **SMALL, epochs=20, neighborhoods="sampled"),
    "unseeded": lambda: mvg.LRGR(3, epochs=20),
}


def work(folder):
    torch.distributed.init_process_group("gloo")
    rank, views, results = torch.distributed.get_rank(), dict(np.load(f"{folder}/views.npz")), {}
    batches, loss = [], mvg.SI3._loss
    mvg.SI3._loss = lambda *arguments: batches.append(arguments[-1]) or loss(*arguments)
    for name, make in MODELS.items():
        model = make().set_params(distributed=True, device="cpu").fit(views)
        results[name] = model.network_.state_dict(), torch.tensor(model.labels_)
    try:
        model.fit({name: x + rank for name, x in views.items()})
    except ValueError as error:
        results["refusal"] = str(error)
    torch.save(results | {"batches": batches}, f"{folder}/{rank}.pt")
    torch.distributed.destroy_process_group()


@pytest.fixture(scope="module")
def data(planted_graph):
    graph = planted_graph(n=120, widths=(6, 4, 5, 4))
    views = graph.to_views()
    views["d"][3:] = np.nan
    views["a"] = planted_graph(n=120, rate=0, widths=(6,)).to_views()["a"]
    return views, graph.y


@pytest.fixture(scope="module")
def ranks(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    np.savez(folder / "views.npz", **data[0])
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launch, __file__, folder],
        env=os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)},
        check=True,
        timeout=300,
    )
    return [torch.load(folder / f"{rank}.pt") for rank in range(2)]


@pytest.mark.parametrize("name", MODELS)
def test_both_ranks_end_alike_and_level_with_one_process(ranks, data, name):
    torch.testing.assert_close(ranks[0][name], ranks[1][name], rtol=0, atol=0)
    views, y = data
    alone, together = MODELS[name]().fit_predict(views), ranks[0][name][1]
    scores = [mvg.metrics.evaluate(y, labels)["acc"] for labels in (alone, together)]
    assert scores[1] >= max(scores[0] - 0.02, 0.9)


def test_the_ranks_split_each_batch_and_one_often_lacks_a_view(ranks):
    pairs = list(zip(ranks[0]["batches"], ranks[1]["batches"], strict=True))
    assert torch.cat([torch.cat(pair) for pair in pairs[:4]]).sort()[0].tolist() == [*range(120)]
    assert any((a < 3).any() != (b < 3).any() for a, b in pairs)


def test_different_data_is_refused_on_every_rank(ranks):
    assert all("different data" in results["refusal"] for results in ranks)


def test_a_process_group_is_asked_for(data):
    with pytest.raises(ValueError, match="init_process_group"):
        mvg.SI3(3, distributed=True).fit(data[0])


if __name__ == "__main__":
    work(sys.argv[1])
