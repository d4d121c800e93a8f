import numpy as np
import pytest

import mvgraph as mvg
from mvgraph.nn.si3 import network as network_module


def small(**options):
    defaults = {"hidden_sizes": (32,), "pretrain_epochs": 10, "epochs": 10, "learning_rate": 5e-3}
    defaults |= {"mixture_learning_rate": 5e-3, "coherence_weight": 2}
    return mvg.SI3.paper(3, random_state=0, **defaults | options)


def test_scores_selection_and_correlations_are_exposed(planted_graph):
    graph = planted_graph(rate=0.6)
    model = small(selection_ratio=0.3).fit(graph)
    scores, selected, missing = model.informativeness_, model.selected_, ~graph.mask.numpy()
    np.testing.assert_array_equal(np.isnan(scores), ~missing)
    assert selected.sum() == round(0.3 * missing.sum())
    assert scores[selected].min() > scores[missing & ~selected].max()
    np.testing.assert_array_equal(model.view_correlation_, mvg.edges.view_correlation(model.codes_))
    np.testing.assert_array_equal(scores, mvg.edges.informativeness(model.codes_))

    tau = float(np.nanquantile(scores, 0.2))
    np.testing.assert_array_equal(small(selection_threshold=tau).fit(graph).selected_, scores > tau)


@pytest.mark.parametrize("ratio", [0, 0.5])
def test_neighbours_come_from_the_public_query_and_ratio_zero_needs_none(
    planted_graph, monkeypatch, ratio
):
    calls = []

    def spy(*args):
        calls.append(args)
        return mvg.edges.batch_latent_edges(*args)

    monkeypatch.setattr(network_module, "batch_latent_edges", spy)
    model = small(selection_ratio=ratio).fit(planted_graph())
    assert bool(calls) == model.selected_.any() == (ratio > 0)


def test_training_improves_on_the_untrained_network(planted_graph):
    graph = planted_graph(rate=0.8, n=150, widths=(3,) * 4)
    before, after = (small(epochs=epochs, batch_size=32).fit(graph) for epochs in (0, 30))
    scores = [mvg.metrics.evaluate(graph.y, m.labels_)["acc"] for m in (before, after)]
    assert scores[0] < 0.9 < scores[1]
    training = after.history_.query("stage == 'training'")
    assert len(training) == 30
    assert training.loss.iloc[-1] < 0.75 * training.loss.iloc[0]
    total = training.reconstruction + training.kl + 2 * training.coherence
    np.testing.assert_allclose(training.loss, total, rtol=1e-4)


def test_a_bernoulli_view_is_modelled_unscaled(planted):
    views, y = planted()
    views["a"] = np.random.default_rng(0).random((90, 30)) < 0.1 + 0.8 * np.eye(3).repeat(10, 1)[y]
    likelihood = {"a": "bernoulli", "b": "gaussian", "c": "gaussian"}
    model = small(likelihood=likelihood, batch_size=16).fit(views)
    assert mvg.metrics.evaluate(y, model.labels_)["acc"] > 0.9
    np.testing.assert_array_equal(
        model.predictor_.scaling(mvg.MultiViewGraph.from_views(views))["a"].x, views["a"]
    )
    with pytest.raises(ValueError, match=r"View 'b'.*from 0 to 1"):
        small(likelihood="bernoulli").fit(views)


def test_the_random_control_imputes_as_many_positions_but_others(planted_graph):
    graph = planted_graph()
    scored, control = (
        mvg.SI3(3, selection=selection, epochs=1, random_state=0).fit(graph).selected_
        for selection in ("informativeness", "random")
    )
    assert control.sum() == scored.sum()
    assert not (control & graph.mask.numpy()).any()
    assert 0.2 < control[scored].mean() < 0.8
