from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import mvgraph as mvg
from mvgraph import plot

NAMES = [r"$\oops$", "_größe", "遺伝子\n"]


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


@pytest.fixture(scope="module")
def graph(planted_graph):
    graph = planted_graph(n=60)
    return mvg.MultiViewGraph.from_views(dict(zip(NAMES, graph.to_views().values(), strict=True)))


@pytest.fixture(scope="module")
def model(graph):
    return mvg.SI3([2, 3, 4], pretrain_epochs=2, epochs=3, random_state=0).fit(graph)


def texts(artists):
    return [artist.get_text() for artist in artists]


def masked(mask, names=None):
    mask = np.array(mask)
    names = names or [f"v{v}" for v in range(mask.shape[1])]
    return mvg.MultiViewGraph.from_views(dict.fromkeys(names, np.ones((len(mask), 1))), mask)


def fitted(graph, labels, embedding):
    """What the plots read of a model."""
    model = mvg.GraphConsensus()
    model.labels_, model.embedding_, model.n_clusters_ = labels, embedding, labels.max() + 1
    model.sample_ids_ = graph.sample_ids
    model.predictor_ = SimpleNamespace(scaling=mvg.cluster.Scaling.fit(graph, "none"))
    return model


@pytest.mark.filterwarnings("ignore:Glyph")
def test_every_plot_draws_odd_names_and_leaves_the_settings(model, graph):
    before = dict.copy(matplotlib.rcParams)
    calls = [
        (plot.missing_patterns, graph),
        (plot.embedding, model),
        (plot.embedding_by_pattern, model, graph),
        (plot.view_agreement, model.view_correlation_, NAMES),
        (plot.informativeness_heatmap, model.informativeness_, NAMES),
        (plot.informativeness_violins, model.informativeness_, NAMES),
        (plot.k_scores, model),
        (plot.loss_history, model),
    ]
    for function, *arguments in calls:
        ax = Figure().subplots()
        assert function(*arguments, ax=ax) is ax
        ax.figure.draw_without_rendering()
        assert ax.has_data()
    assert dict.copy(matplotlib.rcParams) == before


def test_without_axes_a_plot_makes_a_pyplot_figure(model):
    from matplotlib import pyplot

    ax = plot.k_scores(model)
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)
    assert ax.lines[0].get_xdata().tolist() == [2, 3, 4]
    assert list(ax.lines[1].get_xdata()) == [model.n_clusters_] * 2


def test_patterns_come_by_falling_count(ax):
    plot.missing_patterns(masked([[0, 1], [1, 1], [0, 1], [0, 1]]), ax=ax)
    assert ax.collections[0].get_array().tolist() == [[False, True], [True, True]]
    assert texts(ax.texts) == ["3 (75%)", "1 (25%)"]


def test_long_names_lose_what_they_share(ax):
    names = [f"a_long_name_of_a_study.{view}" for view in ("rna", "ribo")]
    plot.missing_patterns(masked([[1, 1]], names), ax=ax)
    assert texts(ax.get_xticklabels()) == ["rna", "ribo"]


def test_twelve_views_and_a_hundred_clusters():
    rng = np.random.default_rng(0)
    graph = masked((rng.random((5000, 12)) < 0.6) | (np.arange(12) == 0))
    model = fitted(graph, np.arange(5000) % 100, rng.normal(size=(5000, 2)))
    left, middle, right = Figure().subplots(1, 3)

    plot.embedding(model, ax=left)
    assert len(left.collections[0].get_offsets()) == 2000
    assert len({to_hex(color) for color in left.collections[0].get_facecolors()}) == 100
    assert texts(left.texts) == [str(cluster) for cluster in range(100)]

    legend = texts(plot.embedding_by_pattern(model, graph, ax=middle).get_legend().texts)
    assert (legend[0], legend[-1], len(legend)) == ("all views", "rarer patterns", 10)
    assert len(plot.missing_patterns(graph, ax=right).patches) == 12
    assert "rarer patterns" in right.get_xlabel()


def test_the_layout_keeps_clusters_apart(planted):
    views, y = planted()
    points = plot.layout(fitted(masked(np.ones((90, 1))), y, views["a"]), max_samples=50)
    nearest = mvg.edges.knn_edges(points.to_numpy(), k=1, metric="euclidean")
    assert len(points) == 50
    assert np.array_equal(*y[points.index][nearest])


def test_points_take_the_colours_of_their_samples():
    graph = masked([[1, 1], [1, 0], [1, 1]])
    model = fitted(graph, np.array([1, 0, 0]), np.zeros((3, 4)))
    points = pd.DataFrame({"x": [0, 1], "y": [0, 0]}, index=[0, 1])

    def colors(ax):
        dots = ax.collections[0]
        return [to_hex(c) for c in dots.get_facecolors()[dots.get_offsets()[:, 0].argsort()]]

    left, right = Figure().subplots(1, 2)
    assert colors(plot.embedding(model, points=points, ax=left)) == plot.cluster_colors(2)[::-1]
    legend = plot.embedding_by_pattern(model, graph, points=points, ax=right).get_legend()
    assert texts(legend.texts) == ["all views", "no v1"]
    assert colors(right) == [handle.get_color() for handle in legend.legend_handles]


def test_informativeness_shows_only_missing_positions():
    scores = np.array([[np.nan, 1.0], [np.nan, np.nan], [np.nan, 3.0], [2.0, np.nan]])
    left, right = Figure().subplots(1, 2)
    plot.informativeness_heatmap(scores, ["a", "b"], ax=left)
    assert left.images[0].get_array().tolist() == [[2, None], [None, 3], [None, 1]]
    plot.informativeness_violins(scores, ["a", "b"], selected=scores > 1.5, ax=right)
    assert right.collections[-1].get_offsets().tolist() == [[0, 2], [1, 2]]
    assert list(right.lines[0].get_ydata()) == [2, 2]


@pytest.mark.parametrize("draw", [plot.informativeness_heatmap, plot.informativeness_violins])
def test_complete_data_says_so(draw, ax):
    assert texts(draw(np.full((4, 1), np.nan), ["a"], ax=ax).texts) == ["No view is missing"]


def test_a_stage_shows_its_terms(model, ax):
    stage = model.history_["stage"].iloc[-1]
    plot.loss_history(model, stage=stage, ax=ax)
    curves = {line.get_label(): line.get_ydata().tolist() for line in ax.lines}
    assert curves["loss"] == model.history_.query("stage == @stage")["loss"].tolist()
    assert "reconstruction" in curves


def test_what_cannot_be_drawn_is_refused(model, graph, ax):
    plain = mvg.GraphConsensus(3, random_state=0).fit(graph)
    with pytest.raises(ValueError, match="K was given as 3"):
        plot.k_scores(plain, ax=ax)
    with pytest.raises(ValueError, match="GraphConsensus trained no epoch"):
        plot.loss_history(plain, ax=ax)
    with pytest.raises(ValueError, match="same IDs in the same order"):
        plot.embedding_by_pattern(model, graph.select(slice(None, None, -1)), ax=ax)
    with pytest.raises(ValueError, match="needs a column for each"):
        plot.view_agreement(np.eye(2), NAMES, ax=ax)
