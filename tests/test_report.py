import base64
import re
import tracemalloc
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import mvgraph as mvg
from mvgraph import report
from mvgraph.report import figures

WARNING = "mostly follow the missing pattern"
ODD = '<script>"$x^$"&遺伝子'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.images, self.text = set(), {}, ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.images[dict(attributes)["alt"]] = dict(attributes)["src"]

    def handle_data(self, data):
        self.text += data

    def image_text(self, name):
        head, _, data = self.images[name].partition(",")
        assert head == "data:image/svg+xml;base64"
        return "".join(ElementTree.fromstring(base64.b64decode(data)).itertext())


@pytest.fixture(scope="module")
def graph(planted_graph):
    planted = planted_graph()
    return mvg.MultiViewGraph.from_views(
        dict(zip([ODD, "b", "c"], planted.to_views().values(), strict=True)),
        y=[f"<i>class {code}" for code in planted.y.tolist()],
        columns={"b": [f"<u>{column}" for column in range(4)]},
    )


@pytest.fixture(scope="module")
def trained(graph):
    return mvg.SI3([2, 3, 4], pretrain_epochs=2, epochs=3, random_state=0).fit(graph)


def test_the_page_holds_everything_and_escapes_it(trained, graph, tmp_path, recwarn):
    report.write(trained, graph, tmp_path / "report.html", title="<h4>Title")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    page = Page(html)
    assert not page.tags & {"script", "link", "a", "u", "h4"}
    assert not re.search(r"https?:|url\(|<i>class", html)
    for text in ODD, "<u>0", "<i>class 1", "<h4>Title", "its start (GraphConsensus)":
        assert text in page.text
    assert len(page.images) == 9
    assert all(page.image_text(name).strip() for name in page.images)
    assert ODD in page.image_text("Missing patterns")
    assert not recwarn


def test_the_page_warns_only_when_clusters_follow_the_pattern(planted, monkeypatch):
    monkeypatch.setattr(figures, "_image", lambda draw, height: "")
    views, y = planted()
    for lacking, warned in (y == 0, True), (np.arange(90) % 2 == 0, False):
        graph = mvg.MultiViewGraph.from_views(views, np.c_[np.ones((90, 2)), ~lacking])
        model = mvg.GraphConsensus(3, random_state=0).fit(graph)
        assert (WARNING in report.render(model, graph)) == warned


def test_one_complete_view_has_no_plots_of_missing_views(planted):
    graph = mvg.MultiViewGraph.from_views(planted(n=12, k=2, widths=(1,))[0])
    page = Page(report.render(mvg.GraphConsensus(2, random_state=0).fit(graph), graph))
    assert list(page.images) == ["Samples by cluster"]
    assert "known classes" not in page.text


def test_a_subsample_is_scored_and_keeps_a_rare_view(planted, monkeypatch):
    monkeypatch.setattr(figures, "MAX_SCORED", 10)
    monkeypatch.setattr(figures, "_FEWEST_OBSERVED", 2)
    graph = mvg.MultiViewGraph.from_views(planted()[0], np.c_[np.ones((90, 2)), np.arange(90) > 86])
    _, scores = figures._support(mvg.GraphConsensus(3, random_state=0).fit(graph), graph)
    assert 10 <= len(scores) <= 14
    assert scores[:, 2].nansum() > 0


def test_dependence_is_corrected_for_chance():
    rng = np.random.default_rng(0)
    mask, labels = rng.random((200, 12)) < 0.5, rng.integers(30, size=200)
    assert report.pattern_dependence(labels, mask) < 0.15
    # Nearly every sample has a pattern of its own, and yet one view decides its cluster.
    assert report.pattern_dependence(labels % 3 + 3 * mask[:, 4], mask) == pytest.approx(1)
    assert report.pattern_dependence(mask[:, 0] ^ mask[:, 1], mask[:, :2]) == pytest.approx(1)
    assert report.pattern_dependence(labels, np.ones((200, 2))) == 0
    assert report.pattern_dependence(np.zeros(200), mask) == 0


def test_scores_count_the_labelled_samples_by_id(trained):
    classes = pd.Series(trained.start_.labels_, trained.sample_ids_).iloc[::-2]
    scores = report.known_scores(trained, pd.concat([classes, pd.Series({999: 0})]))
    assert scores.index.tolist() == ["SI3", "its start (GraphConsensus)"]
    assert scores["acc"].iloc[1] == 1
    with pytest.raises(ValueError, match="No sample has a known class"):
        report.known_scores(trained, pd.Series({"P1": "a"}))


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_markers_match_the_formula_on_observed_values(store):
    rng = np.random.default_rng(0)
    labels, observed = np.arange(60) % 3, rng.random(60) < 0.7
    x = rng.poisson(1 + 4 * np.eye(3, 6)[labels]).astype(float)
    x[:, 5], x[~observed], x[np.flatnonzero(observed)[:4], 0] = 0.1, 1e30, np.nan
    graph = mvg.MultiViewGraph.from_views(
        {"a": store(x), "b": np.ones((60, 1))}, np.c_[observed, np.ones(60)]
    )
    markers = report.marker_features(graph, labels, top=6)
    assert markers.groupby("cluster")["feature"].first().tolist() == [0, 1, 2]
    assert len(markers) == 15  # constant columns mark nothing
    for row in markers.itertuples():
        inside, outside = (
            x[observed & rows, row.feature]
            for rows in (labels == row.cluster, labels != row.cluster)
        )
        spread = np.sqrt((np.nanvar(inside) + np.nanvar(outside)) / 2)
        assert row.effect == pytest.approx((np.nanmean(inside) - np.nanmean(outside)) / spread)


def test_markers_keep_a_sparse_view_sparse():
    labels = np.arange(5000) % 2
    x = sp.csr_array((np.ones(5000), (np.arange(5000), 7 + labels)), shape=(5000, 30_000))
    graph = mvg.MultiViewGraph.from_views([x])
    tracemalloc.start()
    markers = report.marker_features(graph, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # a dense copy takes 600 MB
    assert markers.query("effect > 0")["feature"].tolist() == [7, 8]


def test_dependence_of_many_samples_is_that_of_a_draw(monkeypatch):
    rng = np.random.default_rng(0)
    labels = np.arange(6000) // 2000  # sorted, so that the first rows would not do
    mask = rng.random((6000, 2)) < np.array([0.1, 0.9, 0.9])[labels, None]
    whole = mvg.report.pattern_dependence(labels, mask)
    monkeypatch.setattr(mvg.report.findings, "_MAX_COMPARED", 1500)
    assert 0 < abs(mvg.report.pattern_dependence(labels, mask) - whole) < 0.05 < whole


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_markers_are_the_same_when_summed_in_runs_of_rows(store, planted, monkeypatch):
    views, y = planted()
    views["a"][::7, 2] = np.nan
    graph = mvg.MultiViewGraph.from_views({name: store(x) for name, x in views.items()})
    whole = mvg.report.marker_features(graph, y)
    monkeypatch.setattr("mvgraph._memory._CELLS", 50)
    pd.testing.assert_frame_equal(mvg.report.marker_features(graph, y), whole)
