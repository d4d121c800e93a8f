import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import Batch
from torch_geometric.nn import GCNConv, HeteroConv, to_hetero

import mvgraph as mvg
from mvgraph.transforms import ScaleViews, ViewKNN

from_views = mvg.MultiViewGraph.from_views


def tables():
    rna = pd.DataFrame({"g1": [1.0, 2.0, 3.0], "g2": [4.0, 5.0, 6.0]}, index=["p", "q", "r"])
    protein = pd.DataFrame({"p53": [7.0, 8.0]}, index=["s", "q"])
    return {"rna": rna, "protein": protein}


def test_tables_are_joined_by_id():
    y = pd.Series({"s": "b", "r": "a", "q": "b", "p": "c"})
    graph = from_views(tables(), y=y)
    assert graph.sample_ids.tolist() == ["p", "q", "r", "s"]
    assert graph.mask.int().tolist() == [[1, 0], [1, 1], [1, 0], [0, 1]]
    assert graph["protein"].x.ravel().tolist() == [0, 8, 0, 7]
    assert graph.class_names[graph.y].tolist() == ["c", "b", "a", "b"]
    np.testing.assert_array_equal(graph.to_views()["protein"].ravel(), [np.nan, 8, np.nan, 7])
    assert "4 samples, 2 views; 3 samples incomplete" in repr(graph)


def test_mask_table_is_aligned_by_id_and_view():
    mask = pd.DataFrame({"protein": [1, 1, 1, 1], "rna": [1, 1, 0, 1]}, index=list("srqp"))
    assert from_views(tables(), mask).mask.int().tolist() == [[1, 0], [0, 1], [1, 0], [0, 1]]


def test_names_follow_their_samples():
    graph = from_views(tables(), y=["c", "b", "a", "b"])
    other = from_views(tables(), y=["z", "z", "a", "a"])
    part = graph.select([3, 0]).to("cpu")
    batch = Batch.from_data_list([part, other])
    assert part.sample_ids.tolist() == ["s", "p"]
    assert batch.sample_ids.tolist() == list("sppqrs")
    assert batch.class_names[batch.y].tolist() == list("bczzaa")
    assert batch.views == ["rna", "protein"]
    assert batch.column_names("rna").tolist() == ["g1", "g2"]
    assert batch.select([0, 2])["protein"].x.ravel().tolist() == [7, 0]
    assert batch.get_example(0).sample_ids.tolist() == ["s", "p"]


@pytest.mark.parametrize("index", [[1, 2], slice(1, 3), torch.tensor([False, True, True, False])])
def test_select_drops_edges(index):
    part = ViewKNN(k=1)(from_views(tables())).select(index)
    assert part.sample_ids.tolist() == ["q", "r"]
    assert part.edge_types == []


def read_only(x):
    x = x.astype(np.float32)
    x.flags.writeable = False
    return x


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.astype(np.int64),
        lambda x: x.astype(bool),
        lambda x: x.astype(np.float16),
        read_only,
        np.asfortranarray,
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.tolist(),
        lambda x: torch.tensor(x, requires_grad=True),
        lambda x: torch.tensor(x).bfloat16(),
        lambda x: torch.tensor(x).to_sparse_csr(),
        lambda x: pd.DataFrame(x).astype("Int64"),
        sp.csc_matrix,
    ],
)
@pytest.mark.filterwarnings("ignore:Sparse CSR")
def test_every_kind_of_array_gives_float32(convert):
    x = np.random.default_rng(0).integers(2, size=(20, 5)).astype(np.float64)
    store = from_views([convert(x)])["view_0"]
    assert store.x.dtype == torch.float32
    assert not store.x.requires_grad
    np.testing.assert_array_equal(store.x.to_dense(), x)


def test_the_graph_owns_its_data():
    x = np.ones((3, 2), dtype=np.float32)
    graph = from_views([x, x], mask=[[1, 0], [1, 1], [0, 1]])
    graph["view_0"].x += 1
    assert (x == 1).all()


def test_sparse_views_stay_sparse():
    x = sp.csr_array(np.arange(12.0).reshape(4, 3))
    graph = from_views({"s": x, "d": np.ones((4, 1))}, mask=[[1, 1], [0, 1], [1, 1], [1, 1]])
    hidden = torch.tensor([[False, False], [False, False], [True, False], [False, False]])
    out = graph.hide(hidden).select([3, 2, 1]).to_views()["s"]
    assert out.format == "csr"
    assert out.toarray().tolist() == [[9, 10, 11], [0, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize("bad", [np.inf, -np.inf, 1e39])
@pytest.mark.parametrize("convert", [np.array, sp.csr_array])
def test_infinity_is_refused_with_its_place_unless_hidden(bad, convert):
    x = np.ones((4, 3))
    x[2, 1] = bad
    views = {"hog": convert(x), "lbp": np.ones((4, 1))}
    with pytest.raises(ValueError, match=r"'hog'.*row 2, column 1"):
        from_views(views, mask=[[0, 1], [1, 1], [1, 1], [1, 1]])
    graph = from_views(views, mask=[[1, 1], [1, 1], [0, 1], [1, 1]])
    assert graph["hog"].x.to_dense()[2].tolist() == [0, 0, 0]


def test_zero_rows_of_counts_are_observations():
    counts = np.random.default_rng(0).poisson(0.3, size=(100, 4))
    assert (counts.sum(axis=1) == 0).sum() > 10
    assert from_views([counts, counts > 0, counts[:, :1]]).mask.all()


def test_zero_rows_among_dense_ones_are_ambiguous():
    a, b = np.random.default_rng(0).normal(size=(2, 50, 4))
    a[:10] = 0
    with pytest.raises(ValueError, match=r"10 all-zero rows.*zero_rows='missing'"):
        from_views([a, b])
    assert from_views([a, b], zero_rows="missing").mask.sum() == 90
    assert from_views([a, b], zero_rows="observed").mask.all()
    assert from_views([a, b], mask=np.ones((50, 2))).mask.all()


ONES = np.ones((3, 2))


@pytest.mark.parametrize(
    ("views", "options", "message"),
    [
        ({"lbp": np.ones((2000, 1)), "hog": np.ones((1999, 1))}, {}, "'hog' has 1,999.*2,000"),
        ([pd.DataFrame(ONES), pd.DataFrame(ONES[:2])], {}, "2 rows.*has 3"),
        ([ONES, ONES], {"mask": [[1, 1], [0, 0], [1, 1]]}, "Sample 1 has no observed view"),
        ({"a": ONES, "b": ONES * np.nan}, {}, "'b' has no observed sample"),
        ([ONES], {"mask": np.ones((1, 3))}, r"\(1, 3\).*3 samples"),
        ([ONES], {"mask": [[2], [1], [1]]}, "mask must hold 1"),
        ([ONES], {"y": [0, 1]}, r"\(2,\).*3 samples"),
        ([ONES], {"y": ["a", None, "b"]}, "Sample 1 has no label"),
        ([np.ones(3)], {}, "samples × features"),
        ([ONES * 1j], {}, "real numbers"),
        ([], {}, "at least one view"),
        ([pd.DataFrame(ONES, index=list("aba"))], {}, "repeats the sample ID 'a'"),
        ([pd.DataFrame({"sex": ["f", "m"]})], {}, "Column 'sex'"),
        (
            [pd.DataFrame(ONES, list("abc")), pd.DataFrame(ONES, list("cba")), ONES],
            {},
            "no sample IDs",
        ),
    ],
)
def test_bad_input_is_named(views, options, message):
    with pytest.raises(ValueError, match=message):
        from_views(views, **options)


def test_a_mistyped_view_creates_nothing():
    graph = from_views(tables())
    for key in "RNA", ("RNA", "knn", "RNA"):
        with pytest.raises(KeyError, match="no view 'RNA'"):
            graph[key]
    assert graph.metadata() == (["rna", "protein"], [])


def test_validate_notices_misaligned_views():
    graph = from_views(tables()).subgraph({"rna": torch.tensor([0, 1])})
    with pytest.raises(ValueError, match=r"graph\.select"):
        graph.validate()


class GCN(torch.nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.first, self.second = GCNConv(-1, 16), GCNConv(16, classes)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


def test_a_stock_model_trains_and_predicts_for_missing_nodes(planted_graph):
    torch.manual_seed(0)
    graph = ViewKNN(k=5)(ScaleViews()(planted_graph(rate=0.6)))
    model = to_hetero(GCN(3), graph.metadata())

    def accuracy_where_missing():
        out = model(graph.x_dict, graph.edge_index_dict)
        hits = [(out[v].argmax(1) == graph.y)[~graph[v].observed] for v in graph.views]
        return torch.cat(hits).float().mean()

    before = accuracy_where_missing()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(30):
        optimizer.zero_grad()
        for view, logits in model(graph.x_dict, graph.edge_index_dict).items():
            seen = graph[view].observed
            torch.nn.functional.cross_entropy(logits[seen], graph.y[seen]).backward()
        optimizer.step()
    assert before < 0.7
    assert accuracy_where_missing() > 0.95


def test_awkward_view_names_work_under_to_hetero(planted):
    names = [
        "RNA-seq",
        "größe",
        "a.b",
        "type",
        "a b",
        "a_b",
        "y",
        "keys",
        "1",
        "基因",
        "a__b",
        "knn",
    ]
    views, y = planted(widths=range(2, 14))
    graph = ViewKNN(k=3)(from_views(dict(zip(names, views.values(), strict=True)), y=y))
    assert graph.validate()
    assert graph.views == list(graph.to_views()) == copy.deepcopy(graph).views == names
    assert graph.y.tolist() == y.tolist()
    out = to_hetero(GCN(2), graph.metadata())(graph.x_dict, graph.edge_index_dict)
    assert len({out[graph.node_type(name)].sum().item() for name in names}) == len(names)
    conv = HeteroConv({relation: GCNConv(-1, 2) for relation in graph.edge_types})
    assert len(conv(graph.x_dict, graph.edge_index_dict)) == len(names)
    for name, x in zip(names, views.values(), strict=True):
        np.testing.assert_array_equal(graph[name].x, x)
        assert graph[name, "knn", name].num_edges == 270


def test_the_builders_load_no_model_or_file_code():
    code = "import sys, mvgraph as m; m.transforms.ViewKNN; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "mvgraph.edges" in loaded
    assert not {"mvgraph.nn", "mvgraph.cluster", "mvgraph.io", "matplotlib"} & set(loaded)


def test_a_masked_array_keeps_its_mask():
    x = np.ma.masked_equal([[1, 2], [-999, -999], [3, 4]], -999)
    assert from_views([x, ONES]).mask[:, 0].tolist() == [True, False, True]


def test_names_that_disagree_are_never_matched_by_position():
    with pytest.raises(ValueError, match="mask has the columns"):
        from_views({"a": ONES, "b": ONES}, pd.DataFrame(ONES, columns=["b", "A"]))
    graphs = [from_views({"a": pd.DataFrame(ONES, columns=list(names))}) for names in ("pq", "qp")]
    with pytest.raises(ValueError, match="same views and columns"):
        Batch.from_data_list(graphs).column_names("a")


def test_images_are_flattened_and_a_bare_stack_is_ambiguous():
    images = np.arange(24).reshape(2, 3, 4)
    assert from_views([images])["view_0"].x.tolist() == images.reshape(2, 12).tolist()
    with pytest.raises(ValueError, match="several views or one view of images"):
        from_views(images)


@pytest.mark.parametrize("rows", [1, 500])
def test_float64_is_kept_only_where_float32_would_blur_a_column(rows):
    x = np.random.default_rng(0).normal(size=(rows, 3))
    assert from_views([x * [1e-9, 1, 1e3]])["view_0"].x.dtype == torch.float32
    np.testing.assert_array_equal(from_views([x + 1e9]).to_views()["view_0"], x + 1e9)


@pytest.mark.parametrize("rate", [0.15, 1])
def test_a_modality_padded_with_zeros_is_ambiguous_also_among_counts(rate):
    counts = np.random.default_rng(0).poisson(rate, size=(200, 80))
    assert from_views([sp.csr_array(counts)]).mask.all()
    counts[:60] = 0
    with pytest.raises(ValueError, match=r"60 all-zero rows.*zero_rows='missing'"):
        from_views([sp.csr_array(counts), np.ones((200, 1))])
