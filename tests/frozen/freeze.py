"""Save small models and a graph, with what they answer now, for `test_frozen.py` to hold them to.

Run ``python tests/frozen/freeze.py NAME`` whenever the format gains a key, and commit the new
folder. Never change or delete an old one: it stands for the files that users have.

``version-1/approximate.model`` was fitted on 10,060 samples, so that it needs an inverted file.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch

import mvgraph as mvg

TINY = {"hidden_sizes": (8,), "latent_size": 4, "pretrain_epochs": 10, "random_state": 0}
LIKELIHOODS = {"lab values": "gaussian", "flags": "bernoulli", "text": "gaussian"}
MODELS = {
    "consensus": mvg.GraphConsensus(range(2, 5), random_state=0),
    "si3": mvg.SI3(3, **TINY, epochs=40, likelihood=LIKELIHOODS),
    "si3-paper": mvg.SI3.paper(3, **TINY, epochs=10, likelihood=LIKELIHOODS),
    "lrgr": mvg.LRGR(3, **TINY, epochs=20),
    "lrgr-paper": mvg.LRGR.paper(3, **TINY | {"hidden_sizes": (8, 8)}, epochs=10),
}
ATTRIBUTES = (
    "labels_ probabilities_ embedding_ n_clusters_ observed_ agreement_ informativeness_ selected_ "
    "threshold_ view_correlation_ centres_ view_weights_"
)


def small_graph():
    """Overlapping clusters, so that probabilities lie between 0 and 1 and show any change."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=72)
    values = np.exp(0.5 * (rng.normal(size=(3, 5))[y] + rng.normal(size=(72, 5))))
    values[[3, 60, 65], [0, 2, 4]] = np.nan
    views = {
        "lab values": values,
        "flags": rng.random((72, 8)) < rng.uniform(0.2, 0.8, size=(3, 8))[y],
        "text": sp.csr_array(rng.poisson(rng.gamma(0.5, 0.2, size=(3, 130))[y])),
    }
    graph = mvg.MultiViewGraph.from_views(
        views,
        y=np.array(["x", "y", "z"])[y],
        sample_ids=[f"{i:03}" for i in range(72)],
        columns={"lab values": [*"abcde"]},
    )
    return mvg.transforms.DropViews(0.4, random_state=0)(graph)


def table_graph():
    """A clinical table with categories, beside values whose offset needs float64."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=72)
    stage = np.array(["I", "II", "III"])[(y + (rng.random(72) < 0.3)) % 3]
    clinical = pd.DataFrame({"age": rng.normal(50 + 5 * y, 5), "stage": pd.Categorical(stage)})
    times = 1e9 + rng.normal(size=(3, 4))[y] + rng.normal(size=(72, 4))
    wide = rng.normal(size=(3, 130))[y] + 3 * rng.normal(size=(72, 130))
    graph = mvg.MultiViewGraph.from_views(
        {"clinical": clinical, "times": times, "wide": wide}, zero_rows="observed"
    )
    return mvg.transforms.DropViews(0.4, random_state=0)(graph)


def counts_graph():
    """Raw counts, logged ones, words, one column, and measurements with many NaN cells."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=72)
    rates = rng.lognormal(1, 1, 30) * rng.lognormal(0, 0.3, (3, 30))[y]
    raw, other = rng.poisson(rates * rng.lognormal(0, 0.5, (2, 72, 1)))
    holed = y[:, None] * rng.normal(size=12) + rng.normal(size=(72, 12))
    views = {
        "raw": raw,
        "logged": np.log1p(1e4 * other / other.sum(axis=1, keepdims=True)),
        "words": rng.random((72, 120)) < 0.17 * rng.lognormal(0, 0.4, (72, 1)),
        "single": rng.lognormal(y, 1)[:, None],
        "holed": np.where(rng.random(holed.shape) < 0.2, np.nan, holed),
    }
    return mvg.transforms.DropViews(0.4, random_state=0)(mvg.MultiViewGraph.from_views(views))


def as_numbers(table):
    return table.apply(lambda c: c.cat.codes if c.dtype == "category" else c).to_numpy()


def answers(model, new):
    """All that a fitted model tells, as arrays by name."""
    found = {"predict_proba": model.predict_proba(new), "transform": model.transform(new)}
    for kind, tables in model.impute(new)._asdict().items():
        found |= {f"{kind} {view}": as_numbers(table) for view, table in tables.items()}
    for name in filter(lambda name: hasattr(model, name), ATTRIBUTES.split()):
        found[name] = np.atleast_1d(np.asarray(getattr(model, name)))[:100]
    if start := getattr(model, "start_", None):
        found["start"] = start.predict_proba(new)
    return found


def contents(graph):
    """All that a graph holds, as arrays by name."""
    found = {"mask": graph.mask, "imputed": graph.imputed, "y": graph.y, "train": graph.train_mask}
    for view in graph.views:
        found[f"x {view}"] = graph[view].x.to_dense()
        found[f"edges {view}"] = graph[view, "knn", view].edge_index
    found = {name: tensor.numpy() for name, tensor in found.items()}
    names = {"ids": graph.sample_ids, "classes": graph.class_names}
    names |= {f"obs {name}": column for name, column in graph.obs.items()}
    names["columns"] = graph.column_names("lab values")
    return found | {name: np.array(list(values)) for name, values in names.items()}


def freeze(folder):
    folder.mkdir()
    small = small_graph()
    fits = {name: (model, small, 50) for name, model in MODELS.items()}
    fits["table"] = mvg.LRGR.paper(3, **TINY, epochs=5), table_graph(), 50
    fits["counts"] = mvg.GraphConsensus(3, random_state=0), counts_graph(), 50
    for name, (model, graph, size) in fits.items():
        model.fit(graph.select(slice(size))).save(folder / f"{name}.model")
        new = graph.select(slice(size - 5, None))  # five of them are training samples
        mvg.save_graph(new, folder / f"{name}.new")
        np.savez_compressed(folder / f"{name}.npz", **answers(model, new))

    graph = mvg.transforms.ViewKNN(3)(mvg.transforms.SelectiveImpute(0.5)(small))
    graph.train_mask, graph.obs["site"] = torch.arange(72) < 50, pd.Categorical([*"pqr"] * 24)
    mvg.save_graph(graph, folder / "whole.graph")
    np.savez_compressed(folder / "whole.npz", **contents(graph))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Filled")
    freeze(Path(__file__).with_name(sys.argv[1]))
