import pickle

import numpy as np
import pytest
import scipy.sparse as sp

import mvgraph as mvg


def test_si3_layout_with_many_views_and_one_of_a_single_feature(xs, tmp_path, assert_views):
    views = [xs[0] + v for v in range(11)] + [xs[1][:, :1]]
    arrays = dict(sorted((f"view_{v}", x) for v, x in enumerate(views)))
    np.savez(tmp_path / "d.npz", **arrays, n_views=12, labels=np.arange(12) % 2)
    graph = mvg.read(tmp_path / "d.npz")
    assert_views(graph, views)
    assert graph.y.tolist() == [0, 1] * 6


@pytest.mark.parametrize("rows", [1, 4, 12])
def test_samples_are_rows_without_labels_to_say_so(rows, xs, tmp_path, assert_views):
    views = [xs[0][:rows], 2 * xs[0][:rows]]
    np.savez(tmp_path / "d.npz", *views)
    assert_views(mvg.read(tmp_path / "d.npz"), views)


def test_views_of_unequal_length_are_not_turned(xs, tmp_path):
    np.savez(tmp_path / "d.npz", a=xs[0], b=xs[0][:9])
    with pytest.raises(ValueError, match=r"a \(12 × 4\), b \(9 × 4\).*transpose="):
        mvg.read(tmp_path / "d.npz")


def test_one_file_for_each_view(xs, tmp_path, assert_views):
    np.save(tmp_path / "image.npy", xs[0])
    sp.save_npz(tmp_path / "text.npz", sp.csr_array(xs[1]))
    graph = mvg.read([tmp_path / "image.npy", tmp_path / "text.npz"])
    assert graph.views == ["image", "text"]
    assert graph["text"].x.is_sparse
    assert_views(graph, xs[:2])


def test_an_array_of_more_axes_beside_matrices_is_a_view_only_by_name(xs, tmp_path):
    np.savez(path := tmp_path / "d.npz", a=xs[0], b=xs[1], photos=np.ones((12, 3, 3)) / 2)
    with pytest.warns(UserWarning, match="left out photos"):
        assert mvg.read(path).views == ["a", "b"]
    assert mvg.read(path, views=["a", "photos"])["photos"].x.shape == (12, 9)


def test_images_that_may_have_their_samples_last_ask(tmp_path):
    np.save(path := tmp_path / "d.npy", np.ones((8, 8, 50)) / 2)
    with pytest.raises(ValueError, match=r"8 × 8 × 50 .*transpose=True for the last"):
        mvg.read(path)
    assert mvg.read(path, transpose=True)["d"].x.shape == (50, 64)


def test_a_stack_of_views_is_not_taken_for_a_few_images(tmp_path):
    np.save(path := tmp_path / "d.npy", np.ones((3, 40, 5)) / 2)
    with pytest.raises(ValueError, match=r"3 views or 3 images.*transpose=False"):
        mvg.read(path)
    assert mvg.read(path, transpose=False)["d"].x.shape == (3, 200)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("whole_file", [False, True])
def test_pickled_code_is_refused_and_does_not_run(whole_file, xs, tmp_path):
    code, path = Touch(tmp_path / "ran"), tmp_path / "d.npz"
    np.savez(path, view_0=xs[0], view_1=np.array([code]))
    if whole_file:
        path.write_bytes(pickle.dumps(code))
    with pytest.raises(ValueError, match=r"d\.npz holds pickled objects"):
        mvg.read(path)
    assert not code.path.exists()


def test_a_truncated_file_is_damaged(xs, tmp_path):
    np.savez(path := tmp_path / "d.npz", *xs)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match=r"d\.npz is damaged"):
        mvg.read(path)


def test_a_file_that_unpacks_beyond_memory_is_refused(tmp_path, free_memory):
    np.savez_compressed(tmp_path / "d.npz", np.zeros((1000, 500)))
    free_memory(1e6)
    with pytest.raises(MemoryError, match=r"d\.npz needs .*B, but"):
        mvg.read(tmp_path / "d.npz")
