"""Run methods on cases and masks. Each finished run is stored, so a second call resumes."""

import hashlib
import json
import time
import traceback
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from joblib import Parallel, delayed

import mvgraph as mvg
from experiments.cases import Case
from experiments.methods import build


def measure(method: str, case: Case, seed: int) -> dict[str, float]:
    """Fit once, without the labels, and score the result against them."""
    graph = case.graph(seed)
    y = np.asarray(graph.y)
    model = build(method, len(np.unique(y)), seed)
    started = time.perf_counter()
    labels = np.asarray(model.fit_predict(graph.without_labels()))
    scores = {"seconds": time.perf_counter() - started, "clusters": len(np.unique(labels))}
    scores |= mvg.metrics.evaluate(y, labels)
    if (start := getattr(model, "start_", None)) is not None:
        scores["start_acc"] = mvg.metrics.evaluate(y, start.labels_)["acc"]
    if hasattr(model, "probabilities_"):
        scores |= mvg.metrics.calibration(y, model.probabilities_)
    return scores


@cache
def _fingerprint() -> str:
    """A hash of mvgraph's source, so that a stored run is not taken for one of changed code."""
    files = sorted(Path(mvg.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


def _stored_run(method: str, case: Case, seed: int, folder: Path) -> dict[str, Any]:
    record: dict[str, Any] = {
        "method": method,
        "case": str(case),
        "mask": seed,
        "code": _fingerprint(),
    }
    path = folder / f"{hashlib.sha256(json.dumps(record).encode()).hexdigest()[:16]}.json"
    if path.exists() and "error" not in (stored := json.loads(path.read_text())):
        return stored
    record["versions"] = {name: version(name) for name in ("mvgraph", "torch", "torch-geometric")}
    record["threads"] = torch.get_num_threads()
    try:
        record |= measure(method, case, seed)
    except Exception as error:  # one method's failure must not cost the other runs
        record["error"] = traceback.format_exception_only(error)[-1].strip()
    draft = path.with_suffix(".part")
    draft.write_text(json.dumps(record))
    draft.replace(path)
    return record


def run(
    methods: Sequence[str], cases: Sequence[Case], masks: int, folder: Path, jobs: int = 1
) -> pd.DataFrame:
    """One row for each method, case and mask. A failed run has an ``error``, and is tried again."""
    folder.mkdir(parents=True, exist_ok=True)
    runs = (
        delayed(_stored_run)(m, c, s, folder) for s in range(masks) for c in cases for m in methods
    )
    return pd.DataFrame(Parallel(jobs)(runs))


def table(runs: pd.DataFrame, column: str) -> str:
    """A Markdown table of mean ± standard deviation over masks, cases down and methods across.

    A cell with a failed run says so, and leaves its method without a mean.
    """
    unit = 1 if column in ("seconds", "clusters") else 100
    groups = runs.assign(value=unit * runs.get(column, np.nan)).groupby(["case", "method"]).value
    cases, methods = runs["case"].unique(), runs["method"].unique()
    failed = (
        set(runs.loc[runs["error"].notna(), ["case", "method"]].itertuples(False, None))
        if "error" in runs
        else set()
    )

    def cell(case: str, method: str) -> str:
        values = groups.get_group((case, method))
        if values.isna().any():
            return "failed" if (case, method) in failed else "–"
        return f"{values.mean():.1f}" + (f" ± {values.std():.1f}" if len(values) > 1 else "")

    means = [np.mean([groups.get_group((case, m)).to_numpy() for case in cases]) for m in methods]
    rows = [
        [column, *methods],
        ["---"] * (len(methods) + 1),
        *([case, *(cell(case, method) for method in methods)] for case in cases),
        ["mean", *("–" if np.isnan(mean) else f"{mean:.1f}" for mean in means)],
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
