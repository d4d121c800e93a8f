import numpy as np
import pandas as pd
import pytest

import mvgraph as mvg
from mvgraph.io import annotate

anndata = pytest.importorskip("anndata")
mudata = pytest.importorskip("mudata")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

EMBEDDING = np.arange(8.0).reshape(4, 2)


def cells(names):
    return anndata.AnnData(np.ones((len(names), 1)), pd.DataFrame(index=list(names)))


@pytest.fixture
def graph():
    """Both views say a ↔ b. For c, one says b and the other d; for d, both say c."""
    views = {"u": [[0.0], [1.0], [3.0], [7.0]], "v": [[0.0], [1.0], [6.0], [7.0]]}
    plain = mvg.MultiViewGraph.from_views(views, sample_ids=list("abcd"))
    return mvg.transforms.ViewKNN(k=1, metric="euclidean")(plain)


@pytest.mark.parametrize("kind", ["h5ad", "h5mu"])
def test_results_follow_the_ids_and_survive_saving(kind, graph, tmp_path):
    data = cells("dxbca") if kind == "h5ad" else mudata.MuData({"rna": cells("dxbca")})
    annotate(data, graph, [2, 2, 10, 10], confidence=[0.9, 0.8, 0.7, 0.6], embedding=EMBEDDING)
    data.write(tmp_path / f"out.{kind}")
    data = (anndata.read_h5ad if kind == "h5ad" else mudata.read_h5mu)(tmp_path / f"out.{kind}")

    order = data.obs_names.get_indexer(list("abcdx"))
    obs = data.obs.iloc[order]
    assert obs["mvgraph"].cat.categories.tolist() == ["2", "10"]
    assert obs["mvgraph"].cat.codes.tolist() == [0, 0, 1, 1, -1]
    np.testing.assert_array_equal(obs["mvgraph_confidence"], [0.9, 0.8, 0.7, 0.6, np.nan])
    np.testing.assert_array_equal(data.obsm["X_mvgraph"][order], [*EMBEDDING, [np.nan] * 2])
    entry = data.uns["mvgraph"]
    assert entry["params"] == {"n_neighbors": 2, "method": "umap", "use_rep": "X_mvgraph"}
    for key, expected in {
        "connectivities_key": [[0, 1, 0, 0], [1, 0, 0.5, 0], [0, 0.5, 0, 1], [0, 0, 1, 0]],
        "distances_key": [[0, 1, 0, 0], [1, 0, 0, 0], [0, 2, 0, 2], [0, 0, 1, 0]],
    }.items():
        matrix = data.obsp[entry[key]].toarray()[np.ix_(order, order)]
        np.testing.assert_array_equal(matrix, np.pad(expected, (0, 1)))


def test_samples_that_the_data_lacks_are_left_out(graph):
    annotate(data := cells("cb"), graph, [0, 1, 2, 3], key="k")
    assert data.obs["k"].tolist() == ["2", "1"]
    assert data.obsp["k_distances"].toarray().tolist() == [[0, 2], [0, 0]]


def test_earlier_results_do_not_go_stale(graph):
    annotate(data := cells("abcd"), graph, [0] * 4, confidence=[1] * 4, embedding=EMBEDDING)
    annotate(data, graph.select(slice(None)), [1] * 4)
    assert [*data.obs.columns, *data.obsm, *data.obsp, *data.uns] == ["mvgraph"]


def test_a_mismatch_writes_nothing(graph):
    with pytest.raises(ValueError, match=r"such as 'a'.*such as 'x'"):
        annotate(cells("xy"), graph, [0] * 4)
    with pytest.raises(ValueError, match=r"embedding has shape \(3, 2\).* 4 samples"):
        annotate(data := cells("abcd"), graph, [0] * 4, embedding=EMBEDDING[:3])
    assert data.obs.columns.empty
