"""What the two estimators that train a network share."""

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

import mvgraph as mvg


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
