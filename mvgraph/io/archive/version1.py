"""The migration of models from format version 1, which dumped the attributes of their classes.

Each class's parts become its state in version 2. The numbers here are the constants with which
those models predicted, and so must never follow the library's.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from mvgraph.io.archive.encoding import Codec

State = dict[str, Any]


def _effort(scan: int, exact: bool | None = None) -> State:
    fixed = {"exact_rows": 10_000, "recall": 0.97, "trials": 256, "smallest_cell": 96}
    return fixed | {"exact": exact, "scan": scan}


def _neighbors(old: State) -> State:
    return {
        "features": old["xs"],
        "observed": old["mask"],
        "k": old["k"],
        "transfer_k": old["transfer_k"],
        "metric": old["metric"],
        "neutral": 0.5,
        "repeat_tolerance": 1e-4,
        "effort": _effort(old["scan"], old["exact"]),
    }


def _scaling(old: State) -> State:
    schema = {
        "views": list(old["columns"]),
        "widths": [len(scaler["fill"]) for scaler in old["scalers"]],
        "columns": list(old["columns"].values()),
    }
    return {"schema": schema, "scalers": old["scalers"]}


def _imputer(old: State) -> State:
    rules: State = {"neighbors": 10, "most_probes": 256, "few_probes": 30, "few_pairs": 5}
    rules |= {"penalties": np.logspace(-4, 3, 15), "neutral": 0.5, "effort": _effort(16_384)}
    return _mask_renamed(old) | {"rules": rules}


def _mask_renamed(old: State) -> State:
    return {"observed" if key == "mask" else key: part for key, part in old.items()}


def _posteriors(old: State) -> State:
    neighbors = old["neighbors"]
    kept = {key: neighbors[key] for key in ("observed", "k", "effort")}
    return kept | {"mean": old["mean"], "var": old["var"], "points": neighbors["features"][0]}


def _network(parts: list[Any], **constants: float) -> State:
    return {"architecture": parts[0] | constants, "weights": parts[1]}


def _consensus(options: State, fitted: State) -> State:
    weights = [1 / (torch.arange(k).float() + k / 3) for k in fitted.pop("view_neighbors")]
    kept = "spaces neighbors projection beliefs votes shares backgrounds"
    predictor = {key: fitted.pop(key) for key in kept.split()}
    weights = [(w / w.sum()).to(predictor["beliefs"].device) for w in weights]
    return predictor | {"rank_weights": weights, "doubt": 0.05, "redundancy": 0.5}


def _input(start: State | None, num_views: int, unprojected: list[bool]) -> State:
    """What takes scaled views to a network's input."""
    steps = start["predictor"]["spaces"]["steps"] if start else [[]] * num_views
    steps = [[] if skipped else own for own, skipped in zip(steps, unprojected, strict=True)]
    gains = [(own[-1]["matrix"].shape[1] + 1) ** 0.5 if own else 1.0 for own in steps]
    return {"spaces": {"steps": steps}, "gains": gains}


def _si3(options: State, fitted: State) -> State:
    predictor = {key: fitted.pop(key) for key in ("network", "support", "posteriors", "threshold")}
    raw = [kind == "bernoulli" for kind in predictor["network"]["architecture"]["likelihoods"]]
    return predictor | {"input": _input(fitted["start"], len(raw), raw)}


def _lrgr(options: State, fitted: State) -> State:
    predictor = {key: fitted.pop(key) for key in ("network", "neighbors", "tables", "centres")}
    features, start = [store.x for store in fitted["graph"].node_stores], fitted["start"]
    log_shares = fitted.pop("shares").clamp_min(1e-30).log()
    if start is None:  # there, a 1 stood for k
        predictor["neighbors"]["transfer_k"] = predictor["neighbors"]["k"]
    return predictor | {
        "input": _input(start, len(features), [False] * len(features)),
        "features": features,
        "k": options["n_neighbors"],
        "precision": 4.0 / fitted.pop("spread"),
        "log_prior": log_shares if start else torch.zeros_like(log_shares),
    }


def _model(method: str, predictor_of: Callable[[State, State], State]) -> Callable[[Any], State]:
    def join(parts: list[Any]) -> State:
        options, fitted = parts[0], {name[:-1]: value for name, value in parts[1].items()}
        scaling = {"schema": fitted.pop("schema"), "scalers": fitted.pop("scaler")["scalers"]}
        predictor = {"scaling": scaling, "temperature": fitted.pop("temperature")}
        predictor |= predictor_of(options, fitted)
        state = {"method": method, "options": options, "predictor": predictor}
        return state | {"imputer": fitted.pop("imputer", None), "results": fitted}

    return join


_JOINS: dict[str, Callable[[Any], Any]] = {
    "GraphConsensus": _model("GraphConsensus", _consensus),
    "SI3": _model("SI3", _si3),
    "LRGR": _model("LRGR", _lrgr),
    "SI3Network": _network,
    "LRGRNetwork": lambda parts: _network(parts, radius=4.0),
    "Imputer": _imputer,
    "Posteriors": _posteriors,
    "Projection": lambda old: old | {"lift": 2.0},
    "ScaleViews": _scaling,
    "Support": _mask_renamed,
    "ViewNeighbors": _neighbors,
    **dict.fromkeys(["Neighborhoods", "ReadOut", "Schema", "ViewScaler", "ViewSpaces"], dict),
}
CODECS = {name: Codec(dict, dict, join) for name, join in _JOINS.items()}  # only for reading
