"""What the two estimators that train a network share."""

import numpy as np
import pytest
import torch
from sklearn.exceptions import NotFittedError

import mvgraph as mvg
from mvgraph.cluster.training.steps import History, adam


@pytest.fixture(params=[mvg.SI3.paper, mvg.LRGR.paper], ids=["SI3", "LRGR"])
def model(request):
    return request.param(3, hidden_sizes=(16,), pretrain_epochs=3, epochs=3, random_state=0)


@pytest.mark.parametrize("batch_size", [1, 4, 20])
def test_batches_of_one_and_batches_that_lack_a_view(model, planted, batch_size):
    views, _ = planted(n=21)
    views["b"][2:] = np.nan
    history = model.set_params(batch_size=batch_size).fit(views).history_
    assert np.isfinite(history.query("stage == 'training'").drop(columns="stage")).all(axis=None)


def test_a_loss_that_turns_nan_leaves_no_labels(model, planted_graph):
    graph = planted_graph()
    model.fit(graph)
    with pytest.raises(FloatingPointError, match="learning rate"):
        model.set_params(learning_rate=1e30).fit(graph)
    with pytest.raises(NotFittedError):
        model.predict(graph)


@pytest.mark.parametrize(
    "option",
    [
        {"epochs": -1},
        {"batch_size": 0},
        {"learning_rate": -1},
        {"hidden_sizes": 5},
        {"scaling": "z"},
    ],
)
def test_bad_options_are_named(model, planted_graph, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        model.set_params(**option).fit(planted_graph())


def test_progress_shows_only_when_asked_or_on_a_terminal(model, planted_graph, capsys):
    model.fit(planted_graph())
    assert capsys.readouterr().err == ""
    model.set_params(progress=True).fit(planted_graph())
    assert "training" in capsys.readouterr().err


@pytest.mark.parametrize("estimator", [mvg.SI3, mvg.LRGR])
def test_the_warm_start_is_graph_consensus_and_the_network_gives_the_labels(
    estimator, planted_graph
):
    graph = planted_graph(n=200, k=5, widths=(8, 8), noise=0.7)
    start = mvg.GraphConsensus(5, random_state=0).fit(graph)
    untrained, trained = (estimator(5, epochs=n, random_state=0).fit(graph) for n in (0, 40))
    np.testing.assert_array_equal(trained.start_.probabilities_, start.probabilities_)
    np.testing.assert_array_equal(trained.predict(graph), trained.labels_)
    assert trained.history_.query("stage == 'training'").loss.iloc[[0, -1]].is_monotonic_decreasing
    assert np.abs(untrained.probabilities_ - trained.probabilities_).max() > 0.1
    assert (trained.labels_ == start.labels_).mean() > 0.95
    confidence = [m.probabilities_.max(axis=1).mean() for m in (trained, start)]
    assert confidence[0] <= confidence[1] + 1e-3


@pytest.mark.parametrize("init", ["consensus", "kmeans"])
def test_k_is_chosen_under_either_start(model, planted_graph, init):
    model.set_params(n_clusters="auto", init=init).fit(planted_graph())
    assert model.n_clusters_ == model.k_scores_.idxmax() == model.probabilities_.shape[1] == 3
    assert (model.start_ is None) == (init == "kmeans")


def test_clipping_inside_adam_agrees_with_clipping_before_it():
    fast, plain = (torch.nn.Parameter(torch.arange(1.0, 7.0).view(2, 3)) for _ in range(2))
    optimizers = adam([fast], 0.1), torch.optim.Adam([plain], 0.1)
    for size in 100, 0.1, 5, 1000, 0.01:
        History(False).step(optimizers[0], {"square": size * fast.square().sum()}, max_norm=10)
        optimizers[1].zero_grad()
        (size * plain.square().sum()).backward()
        torch.nn.utils.clip_grad_norm_([plain], 10)
        optimizers[1].step()
    torch.testing.assert_close(fast, plain)
