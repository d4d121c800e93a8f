import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import mvgraph as mvg

Y = np.arange(12) % 3 + 1
MASK = np.ones((12, 3), dtype=bool)
MASK[[0, 1, 5], 0] = MASK[[2, 5], 1] = MASK[7, 2] = False


def to_v5(value):
    if not isinstance(value, list):
        return value
    cell = np.empty((1, len(value)), dtype=object)
    for i, item in enumerate(value):
        cell[0, i] = item
    return cell


def put_v73(group, name, value):
    """Store a value as MATLAB does in version 7.3."""
    if isinstance(value, dict):
        node = group.create_group(name)
        for key, item in value.items():
            put_v73(node, key, item)
    elif isinstance(value, list):
        pool = group.file.require_group("#refs#")
        refs = [[put_v73(pool, f"{name}{i}", item).ref] for i, item in enumerate(value)]
        node = group.create_dataset(name, data=refs, dtype=h5py.ref_dtype)
    elif isinstance(value, str):
        node = group.create_dataset(
            name, data=np.frombuffer(value.encode("utf-16-le"), "<u2")[:, None]
        )
        node.attrs["MATLAB_class"] = np.bytes_("char")
    elif sp.issparse(value):
        node, value = group.create_group(name), sp.csc_array(value)
        node.update(data=value.data, ir=value.indices.astype("u8"), jc=value.indptr.astype("u8"))
        node.attrs["MATLAB_sparse"] = value.shape[0]
    else:
        node = group.create_dataset(name, data=np.atleast_2d(value).T)
    return node


@pytest.fixture(params=["v5", "v7.3"])
def save(request, tmp_path):
    def make(file="data.mat", /, **variables):
        if request.param == "v5":
            scipy.io.savemat(tmp_path / file, {k: to_v5(v) for k, v in variables.items()})
        else:
            with h5py.File(tmp_path / file, "w", userblock_size=512) as root:
                for name, value in variables.items():
                    put_v73(root, name, value)
        return tmp_path / file

    return make


def hidden(xs, fill=np.nan):
    return [np.where(seen[:, None], x, fill) for x, seen in zip(xs, MASK.T, strict=True)]


def indices():
    return [np.flatnonzero(seen) + 1 for seen in MASK.T]


COMPLETE = {
    "cell": lambda xs: {"foo": xs, "bar": Y[:, None]},
    "turned cell": lambda xs: {"foo": [x.T for x in xs], "bar": [Y, Y, Y]},
    "sparse": lambda xs: {"foo": [sp.csc_array(x.T.astype(float)) for x in xs], "bar": Y},
    "numbered": lambda xs: {"X10": xs[2].T, "X1": xs[0].T, "X2": xs[1].T, "gt": Y, "k": 3},
    "free names": lambda xs: {"colour": xs[0], "edge": xs[1], "shape": xs[2], "truth": Y},
    "mixed turns": lambda xs: {"foo": [xs[0], xs[1].T, xs[2]], "bar": Y},
    "struct": lambda xs: {"s": {"a": xs[0], "b": xs[1], "c": xs[2], "y": Y}},
    "one-hot classes": lambda xs: {"foo": xs, "bar": np.eye(3)[Y - 1]},
    "text classes": lambda xs: {"foo": xs, "bar": [f"class {c}" for c in Y]},
    "classes twice": lambda xs: {"foo": xs, "bar": Y, "baz": Y - 1.0, "row": np.arange(12)},
}
INCOMPLETE = {
    "NaN": lambda xs: {"foo": hidden(xs)},
    "NaN and a false mask": lambda xs: {"foo": hidden(xs), "status": np.roll(MASK, 1, axis=0)},
    "zeros": lambda xs: dict(zip(("V1", "V2", "V3"), hidden(xs, 0), strict=True), ind=MASK),
    "zeros, free names": lambda xs: dict(zip("abc", hidden(xs, 0), strict=True), m=MASK.T),
    "zeros, 1 for missing": lambda xs: {"foo": hidden(xs, 0), "gone": ~MASK},
    "zeros and indices": lambda xs: {"foo": hidden(xs, 0), "index": indices()},
    "observed rows only": lambda xs: {
        "foo": [x[seen].T for x, seen in zip(xs, MASK.T, strict=True)],
        "index": indices(),
    },
}


@pytest.mark.parametrize("layout", COMPLETE)
def test_complete_layouts(layout, xs, save, assert_views):
    graph = mvg.read(save(**COMPLETE[layout](xs)))
    assert_views(graph, xs)
    assert graph.y.tolist() == (Y - 1).tolist()
    assert graph.node_stores[0].x.is_sparse == (layout == "sparse")


@pytest.mark.parametrize("layout", INCOMPLETE)
def test_incomplete_layouts(layout, xs, save, assert_views):
    assert_views(mvg.read(save(**INCOMPLETE[layout](xs), y=Y)), hidden(xs))


def test_a_binary_view_is_not_taken_for_a_mask(xs, save, assert_views):
    assert_views(mvg.read(save(a=xs[0], b=xs[1], c=MASK, y=Y)), [*xs[:2], MASK])


def test_texts_name_views_and_samples(xs, save):
    ids = [f"s{i}" for i in range(12)]
    graph = mvg.read(save(X=xs, feas=["hog", "größe", "lbp"], who=ids))
    assert (graph.views, graph.sample_ids.tolist(), graph.y) == (["hog", "größe", "lbp"], ids, None)


def test_a_mask_that_hides_data_needs_the_option(xs, save, assert_views):
    path = save(X=xs, m=MASK)
    with pytest.raises(ValueError, match=r"mask='m'.*mask=False"):
        mvg.read(path)
    assert_views(mvg.read(path, mask="m"), hidden(xs))
    assert_views(mvg.read(path, mask=False), xs)


def test_a_mask_file_and_fold(xs, save, assert_views):
    path, folds = save(X=xs), save("folds.mat", folds=[MASK[::-1], MASK])
    assert_views(mvg.read(path, mask=str(folds), fold=1), hidden(xs))
    for fold in None, 2:
        with pytest.raises(ValueError, match=r"folds\.mat holds 2 masks.*fold=, from 0 to 1"):
            mvg.read(path, mask=folds, fold=fold)
    with pytest.raises(ValueError, match=r"short\.mat needs .* 12 samples and 3 views"):
        mvg.read(path, mask=save("short.mat", m=MASK[1:]))


def test_zero_rows_without_a_mask_need_the_option(xs, save, assert_views):
    path = save(X=hidden(xs, 0))
    with pytest.raises(ValueError, match="zero_rows='missing'"):
        mvg.read(path)
    assert_views(mvg.read(path, zero_rows="missing"), hidden(xs))


@pytest.mark.parametrize("other", ["cell", "matrix"])
def test_ambiguous_views_are_listed(other, xs, save, assert_views):
    path = save(raw=xs, scaled=xs[:2] if other == "cell" else np.hstack(xs), y=Y)
    with pytest.raises(ValueError, match=r"data\.mat .*raw \(cell of 3\), scaled .*views="):
        mvg.read(path)
    assert_views(mvg.read(path, views=["raw"]), xs)


def test_ambiguous_orientation_is_settled_by_labels_or_the_option(xs, save, assert_views):
    views = [xs[0], 2 * xs[0]]
    assert_views(mvg.read(save(X=[x.T for x in views], y=Y)), views)
    path = save(X=views)
    with pytest.raises(ValueError, match=r"data\.mat .*X \(cell of 2\).*transpose="):
        mvg.read(path)
    assert_views(mvg.read(path, transpose=False), views)
    assert_views(mvg.read(path, transpose=True), [x.T for x in views])


def test_a_square_view_lies_as_the_others_do(xs, save, assert_views):
    square = np.hstack(xs[1:])
    assert_views(mvg.read(save(X=[xs[0].T, square.T])), [xs[0], square])
    with pytest.raises(ValueError, match="transpose="):
        mvg.read(save(X=[square, square], y=Y))


def test_a_training_and_a_test_set_are_not_views(xs, save):
    with pytest.raises(ValueError, match=r"Cannot tell.*views="):
        mvg.read(save(train=xs[1][:8], test=xs[1][8:], y_train=Y[:8], y_test=Y[8:]))


def test_rival_labels_need_the_option(xs, save):
    path = save(X=xs, kind=Y, site=np.arange(12) // 6)
    with pytest.raises(ValueError, match=r"kind, site.*labels="):
        mvg.read(path)
    assert mvg.read(path, labels="site").y.tolist() == [0] * 6 + [1] * 6
    assert mvg.read(path, labels=False).y is None


def test_a_truncated_file_is_damaged(xs, save):
    path = save(X=xs, y=Y)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(ValueError, match=r"data\.mat is damaged"):
        mvg.read(path)


def test_a_file_beyond_memory_is_refused(save, free_memory):
    path = save(X=np.zeros((300, 200)))
    free_memory(1e5)
    with pytest.raises(MemoryError, match=r"data\.mat needs .*B, but"):
        mvg.read(path)


def test_a_compressed_cell_that_unpacks_beyond_memory_is_refused(tmp_path, free_memory):
    path = tmp_path / "data.mat"
    views = to_v5([np.ones((300, 200)), np.ones((300, 100))])  # 0.72 MB
    scipy.io.savemat(path, {"Y": np.arange(300) % 3, "X": views}, do_compression=True)
    free_memory(1e6)
    with pytest.raises(MemoryError, match=r"data\.mat needs .*B, but"):
        mvg.read(path)
    free_memory(3e6)
    assert mvg.read(path).num_samples == 300


@pytest.mark.parametrize("samples_last", [False, True])
@pytest.mark.parametrize("in_cell", [False, True])
def test_images_are_flattened(samples_last, in_cell, save, assert_views, run):
    rng = np.random.default_rng(0)
    images = [rng.random((12, side, side, 3), dtype=np.float32) for side in (4, 5)]
    stored = [np.moveaxis(x, 0, -1) if samples_last else x for x in images]
    path = save(Y=Y, **({"X": stored} if in_cell else {"X1": stored[0], "X2": stored[1]}))
    assert_views(mvg.read(path), [x.reshape(12, -1) for x in images])
    assert "3 classes, for 12 samples" in run(f"inspect {path}").out


@pytest.mark.parametrize("labels", [{"truth": Y}, {}])
def test_triplets_are_sparse_views(labels, save, assert_views, run):
    rng = np.random.default_rng(0)
    counts = [rng.poisson(1, size=(12, width)) for width in (9, 20)]
    en, fr = (np.column_stack([np.argwhere(x) + 1.0, x[x > 0]]) for x in counts)
    graph = mvg.read(path := save(en=en, fr=fr, **labels))
    assert graph["en"].x.is_sparse
    assert_views(graph, counts)
    assert "12 samples" in run(f"inspect {path}").out


def test_three_features_of_whole_numbers_are_no_triplets(save, assert_views):
    x = np.arange(1.0, 37).reshape(12, 3)
    assert_views(mvg.read(save(X1=x, X2=x + 1, Y=Y)), [x, x + 1])
