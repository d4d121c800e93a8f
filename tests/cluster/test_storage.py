import json
import random
import re
import zipfile
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from torch_geometric.data import Batch

import mvgraph as mvg
from mvgraph._state import from_state, to_state
from mvgraph.io.archive.models import write_model

TINY = {"hidden_sizes": (8,), "pretrain_epochs": 3, "epochs": 3, "random_state": 0}
MODELS = {
    "GraphConsensus": lambda: mvg.GraphConsensus(
        range(2, 5), scaling={"a": "standard", "b c": "auto", "text": "auto"}, random_state=0
    ),
    "SI3": lambda: mvg.SI3(3, **TINY, selection_ratio=0),
    "SI3.paper": lambda: mvg.SI3.paper(3, **TINY),
    "LRGR": lambda: mvg.LRGR([2, 3], **TINY),
    "LRGR.paper": lambda: mvg.LRGR.paper(3, **TINY, device=torch.device("cpu")),
}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(scope="module")
def graph(planted):
    views, y = planted()
    counts = np.random.default_rng(0).poisson(0.01 + 0.3 * np.eye(3).repeat(50, axis=1)[y])
    graph = mvg.MultiViewGraph.from_views(
        {"a": views["a"], "b c": views["b"], "text": sp.csr_array(counts)},
        sample_ids=[f"{i:03}" for i in range(90)],
        columns={"a": [*"uvwxyz"]},
    )
    return mvg.transforms.DropViews(0.4, random_state=0)(graph)


@pytest.fixture(params=MODELS, scope="module")
def model(request, graph):
    return MODELS[request.param]().fit(graph.select(slice(70)))


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.mvg"
    model.save(path)
    return path


def test_a_loaded_model_answers_identically(model, path, graph):
    loaded = mvg.load_model(path)
    if torch.cuda.is_available() and model.device != "auto":
        loaded = mvg.load_model(path, model.device)
    assert repr(loaded) == repr(model)
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict_proba(graph), model.predict_proba(graph))
    np.testing.assert_array_equal(loaded.transform(graph), model.transform(graph))
    pd.testing.assert_frame_equal(loaded.to_frame(), model.to_frame(), check_exact=True)
    for ours, theirs in zip(loaded.impute(graph), model.impute(graph), strict=True):
        for view in graph.views:
            pd.testing.assert_frame_equal(ours[view], theirs[view], check_exact=True)


def test_every_fitted_attribute_comes_back(model, path):
    def compare(ours, theirs):
        assert vars(ours).keys() == vars(theirs).keys()
        for name, value in vars(theirs).items():
            other = getattr(ours, name)
            assert type(other) is type(value), name
            if isinstance(value, mvg.GraphConsensus):
                compare(other, value)
            elif isinstance(value, pd.DataFrame | pd.Series):
                assert other.equals(value), name
            elif isinstance(value, np.ndarray | float):
                np.testing.assert_array_equal(other, value, strict=True)

    compare(mvg.load_model(path, model.device), model)


def test_loading_leaves_global_random_state_alone(path):
    def global_state():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return torch.get_rng_state().tolist(), str(numpy_state[1:3]), random.getstate()

    before = global_state()
    mvg.load_model(path)
    assert global_state() == before


@pytest.fixture
def consensus(graph):
    return mvg.GraphConsensus(3, device="cpu", random_state=0).fit(graph)


def test_a_key_from_a_newer_version_is_refused(consensus, tmp_path):
    state = consensus._state()
    state["predictor"]["neighbors"]["offsets"] = [1.0]
    write_model(tmp_path / "m", state)
    with pytest.raises(ValueError, match="holds 'offsets', from a newer mvgraph"):
        mvg.load_model(tmp_path / "m")


def test_the_manifest_names_the_library_and_no_class(path):
    manifest = json.loads(zipfile.ZipFile(path).read("mvgraph.json"))
    assert (manifest["version"], manifest["library"]) == (2, mvg.__version__)
    assert set(re.findall(r'{"([A-Z]\w+)":', json.dumps(manifest))) <= {"MultiViewGraph"}


def test_a_subclass_is_loaded_through_itself(graph, tmp_path):
    class Custom(mvg.GraphConsensus):
        pass

    model = Custom(3, random_state=np.random.RandomState(0)).fit(graph)
    model.save(tmp_path / "m")
    with pytest.raises(ValueError, match=r"Open it with Custom\.load"):
        mvg.load_model(tmp_path / "m")
    loaded = Custom.load(tmp_path / "m")
    assert type(loaded) is Custom
    np.testing.assert_array_equal(loaded.predict_proba(graph), model.predict_proba(graph))


def test_a_device_that_is_not_used_is_not_claimed(consensus, graph, tmp_path):
    consensus.set_params(device="cuda").save(tmp_path / "m")
    loaded = mvg.load_model(tmp_path / "m", device="cpu")
    assert loaded.device == "cpu"
    np.testing.assert_array_equal(clone(loaded).fit_predict(graph), consensus.labels_)


def test_refusals(consensus, graph, tmp_path):
    with pytest.raises(NotFittedError):
        mvg.GraphConsensus(3).save(tmp_path / "m")
    assert list(tmp_path.iterdir()) == []

    consensus.save(tmp_path / "m.mvg")
    mvg.save_graph(graph, tmp_path / "g.mvg")
    with pytest.raises(ValueError, match=r"m\.mvg holds a model, not a graph"):
        mvg.load_graph(tmp_path / "m.mvg")
    with pytest.raises(ValueError, match=r"g\.mvg holds a graph, not a model"):
        mvg.load_model(tmp_path / "g.mvg")


@needs_cuda
@pytest.mark.parametrize(("home", "away"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_model_moves_between_devices(model, graph, tmp_path, home, away):
    fitted = clone(model).set_params(device=home).fit(graph)
    fitted.save(tmp_path / "m")
    loaded = mvg.load_model(tmp_path / "m", device=away)
    tensors = [value for value in vars(loaded.predictor_).values() if torch.is_tensor(value)]
    tensors += loaded.network_.parameters() if hasattr(loaded, "network_") else []
    assert {tensor.device.type for tensor in tensors} == {away}
    np.testing.assert_array_equal(loaded.predict(graph), fitted.predict(graph))
    np.testing.assert_allclose(loaded.predict_proba(graph), fitted.predict_proba(graph), atol=1e-3)
    pd.testing.assert_frame_equal(
        loaded.impute(graph).values["a"], fitted.impute(graph).values["a"]
    )


class Noisy(torch.nn.Sequential):
    def __init__(self, width):
        super().__init__(torch.nn.Linear(width, 2), torch.nn.Dropout())
        self.architecture = {"width": width}


@dataclass
class Holder:
    network: Noisy | None
    anything: torch.nn.Module | None = None


def test_a_network_keeps_its_mode_and_type_and_a_vague_annotation_is_refused():
    holder, x = Holder(Noisy(3).double().eval()), torch.ones(9, 3).double()
    assert torch.equal(from_state(Holder, to_state(holder)).network(x), holder.network(x))
    with pytest.raises(TypeError, match="Noisy must be annotated"):
        to_state(Holder(None, Noisy(3)))


def test_an_option_that_no_longer_exists_does_not_lock_a_file(consensus, tmp_path):
    state = consensus._state()
    write_model(tmp_path / "m", state | {"options": state["options"] | {"retired": 1}})
    assert mvg.load_model(tmp_path / "m", "cpu").get_params() == consensus.get_params()


def test_one_new_sample_keeps_the_precision_of_the_fit(planted):
    x = 1e4 + 1e-4 * planted()[0]["a"].astype(float)
    model = mvg.GraphConsensus(3, random_state=0).fit(x)
    assert [model.predict(row[None])[0] for row in x[:9]] == model.labels_[:9].tolist()


def test_a_graph_from_a_batch_with_a_sparse_view_is_predicted(consensus, graph):
    first = Batch.from_data_list([graph, graph])[0]
    np.testing.assert_array_equal(consensus.predict(first), consensus.labels_)
