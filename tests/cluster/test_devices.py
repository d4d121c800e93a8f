"""What a GPU needs, as far as that can be shown without one; and the CUDA tests themselves."""

import copy

import numpy as np
import pytest
import torch

import mvgraph as mvg
from mvgraph.cluster.lrgr.labels import FixedLabels
from mvgraph.cluster.lrgr.passes import Sampled
from mvgraph.cluster.si3.guidance import Guided
from mvgraph.cluster.training import steps
from mvgraph.edges import exact

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def si3_step(model, graph, device):
    model = copy.deepcopy(model)
    model.network_.to(device).zero_grad()
    predictor = model.predictor_
    scaled = predictor.scaling(graph)
    graph = predictor.input(scaled, predictor.input.features(scaled)).to(device)
    scores = torch.as_tensor(model.informativeness_).to(device)
    guidance = Guided(torch.as_tensor(model.start_.probabilities_).to(device))
    data = list(graph.x_dict.values()), graph.mask, graph.present, scores, guidance
    rows, noise = torch.arange(5, 45, device=device), torch.Generator().manual_seed(0)
    return model.network_, model._loss(model.network_, *data, noise, rows)


def lrgr_step(model, graph, device):
    model = copy.deepcopy(model).set_params(input_noise=0)
    network, graph = model.network_.to(device), model.graph_.to(device)
    network.zero_grad()
    tables = [
        mvg.nn.Neighborhoods(t.sources.to(device), t.scale.to(device))
        for t in model.predictor_.tables
    ]
    passes = Sampled(network, list(graph.x_dict.values()), tables)
    labels = torch.as_tensor(model.labels_).to(device)
    source = FixedLabels(3, torch.arange(len(labels), device=device), labels)
    targets, rows = source.targets(passes, None), torch.arange(5, 45, device=device)
    return network, model._loss(passes, graph.mask, source, None, targets, rows)


@pytest.fixture(scope="module", params=["SI3", "LRGR"])
def step(request, planted):
    views, _ = planted()
    views["b"][4:], views["c"][::2] = np.nan, np.nan  # the batch lacks view b
    graph = mvg.MultiViewGraph.from_views(views)
    options = {"epochs": 1, "pretrain_epochs": 1, "random_state": 0, "device": "cpu"}
    if request.param == "SI3":
        model, function = mvg.SI3(3, selection_ratio=0.8, **options), si3_step
    else:
        model, function = mvg.LRGR(3, neighborhoods="sampled", **options), lrgr_step
    model.fit(graph)
    return lambda device: function(model, graph, device)


def test_a_training_step_never_asks_the_device_for_a_value(step):
    """Tensors on the meta device hold no values, so a round trip to the host would raise."""
    network, terms = step("meta")
    sum(terms.values()).backward()
    steps._clip(torch.optim.SGD(network.parameters()), 10)
    assert all(term.is_meta for term in terms.values())
    assert all(p.grad.is_meta for p in network.parameters() if p.requires_grad)


def test_the_fixed_shapes_of_a_gpu_give_the_losses_and_gradients_of_the_cpu(step, monkeypatch):
    def result():
        network, terms = step("cpu")
        sum(terms.values()).backward()
        return terms, [p.grad for p in network.parameters() if p.requires_grad]

    expected = result()
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    assert len(mvg.nn.rows.needed_rows(torch.zeros(3, dtype=torch.bool))) == 3
    torch.testing.assert_close(result(), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("estimator", [mvg.GraphConsensus, mvg.SI3, mvg.LRGR])
def test_a_whole_fit_takes_the_branches_of_a_gpu_to_the_same_clusters(
    estimator, planted_graph, monkeypatch
):
    graph, options = planted_graph(), {} if estimator is mvg.GraphConsensus else {"epochs": 20}
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    monkeypatch.delattr(exact.faiss, "knn")
    model = estimator(3, device="cpu", random_state=0, **options).fit(graph)
    assert mvg.metrics.evaluate(graph.y, model.labels_)["acc"] > 0.95
    np.testing.assert_array_equal(model.predict(graph), model.labels_)


@needs_cuda
@pytest.mark.parametrize("gpu_faiss", [True, False])
def test_the_builders_agree_on_cuda(random_graph, gpu_faiss, monkeypatch):
    if not gpu_faiss:
        monkeypatch.setattr(exact.faiss, "get_num_gpus", lambda: 0)
    elif exact.faiss.get_num_gpus() == 0:
        pytest.skip("needs faiss-gpu")
    on_cuda = random_graph.clone().to("cuda")
    for cpu, cuda in zip(
        *(mvg.edges.view_edges(g, 3) for g in (random_graph, on_cuda)), strict=True
    ):
        assert cuda.is_cuda
        assert (cpu == cuda.cpu()).float().mean() > 0.98
    cpu, cuda = (mvg.edges.informativeness(g) for g in (random_graph, on_cuda))
    torch.testing.assert_close(cuda, cpu.cuda(), equal_nan=True, atol=1e-3, rtol=1e-3)


@needs_cuda
@pytest.mark.parametrize("estimator", [mvg.GraphConsensus, mvg.SI3, mvg.LRGR])
def test_large_paths_and_saved_models_agree_on_cuda(estimator, planted_graph, tmp_path):
    graph = planted_graph(n=16_000)
    cpu, cuda = (estimator(3, device=d, random_state=0).fit(graph) for d in ("cpu", "cuda"))
    assert mvg.metrics.evaluate(cpu.labels_, cuda.labels_)["acc"] > 0.98
    cuda.save(tmp_path / "model.mvg")
    labels = mvg.load_model(tmp_path / "model.mvg", "cpu").predict(graph)
    assert (labels == cuda.labels_).mean() > 0.98
