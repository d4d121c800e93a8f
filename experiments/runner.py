"""Run methods on cases and masks. Each finished run is stored, so a second call resumes."""

import copy
import json
import os
import socket
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from experiments import provenance, storage
from experiments.cases import Case
from experiments.methods import build
from experiments.scoring import score
from experiments.settings import describe
from experiments.storage import DONE, FAILED, NOT_RUN, Record, load

__all__ = ["Measure", "load", "run"]

Measure = Callable[[Any, Case, int], Mapping[str, Any]]
_NOT_STORED = {"status": NOT_RUN, "error": "No run is stored for these settings and this code."}


@dataclass(frozen=True)
class _Job:
    """All that a worker needs, the data included: it may not see the client's disk."""

    model: Any
    case: Case
    seed: int
    measure: Measure
    identity: Record
    key: str
    modules: frozenset[str]
    client: tuple[str, int]


def run(
    methods: Sequence[str] | Mapping[str, Any],
    cases: Sequence[Case],
    masks: int = 5,
    folder: str | Path = "results",
    *,
    measure: Measure = score,
    jobs: int | None = None,
    fit: bool = True,
) -> pd.DataFrame:
    """Measure every method on every case and mask, but for the runs that `folder` already holds.

    A stored run is used only if its estimator's settings, its data, its mask and the code behind
    them are those asked for now. A run that raises is stored as failed, and tried again next time.

    Parameters
    ----------
    methods
        Texts, or a dict from a name for the tables to whatever `methods.build` takes.
    masks
        Mask i seeds the shuffle, the missing views and the estimator with i.
    measure
        Takes the unfitted estimator, the case and the seed; returns numbers or arrays by name.
    jobs
        Runs at a time. By default one, or as `joblib.parallel_config` says.
    fit
        If false, only read the stored runs.

    Returns
    -------
    pandas.DataFrame
        A row for each method, case and mask, with the measures and a ``status``: "done"; or
        "failed" or "not run", with the reason in ``error``.
    """
    named = _named(methods)
    if masks < 1 or not named or not cases:
        raise ValueError(f"{len(named)} methods, {len(cases)} cases and {masks} masks make no run.")
    folder = Path(folder)
    plan = list(_plan(named, list(dict.fromkeys(cases)), masks, measure))
    records = {job.key: storage.read(folder, job.identity) or _NOT_STORED for _, job in plan if job}
    # Two names for the same settings share one run.
    due = {job.key: (row, job) for row, job in plan if job and records[job.key]["status"] != DONE}
    if fit and due:
        folder.mkdir(parents=True, exist_ok=True)
        parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
        results = parallel(joblib.delayed(_run_job)(job) for _, job in due.values())
        for key, result in tqdm(results, "runs", len(due), leave=False, disable=None):
            row, job = due[key]
            records[key] = storage.write(folder, job.identity, result | row)
    # The row comes first to order the columns, and last since a run may be stored by another name.
    return pd.DataFrame(row | (records[job.key] if job else {}) | row for row, job in plan)


def _named(methods: Sequence[str] | Mapping[str, Any]) -> Mapping[str, Any]:
    if isinstance(methods, Mapping):
        return methods
    if isinstance(methods, str) or not all(isinstance(method, str) for method in methods):
        raise TypeError('Give the methods as a list of texts, or by name: {"mine": MyMethod}.')
    return {method: method for method in methods}


def _plan(
    methods: Mapping[str, Any], cases: Sequence[Case], masks: int, measure: Measure
) -> Iterator[tuple[Record, _Job | None]]:
    """Each run's row and job, mask by mask. A method that cannot be built raises before any fit."""

    @cache
    def with_data(case: Case) -> tuple[Case, int, str]:
        """The case with its data inside, its number of classes, and a hash of the data."""
        graph = case.load()
        y = case.classes(graph)
        digest = joblib.hash([graph.to_views(), np.asarray(graph.mask), y, graph.obs.to_csv()])
        return replace(case, data=graph), len(np.unique(y[y >= 0])), digest

    code = cache(provenance.code)
    for seed, case, name in product(range(masks), cases, methods):
        row = {"method": name, "case": str(case), "dataset": case.dataset}
        row |= {"protocol": case.protocol, "rate": case.rate, "mask": seed}
        try:
            loaded, n_clusters, digest = with_data(case)
        except FileNotFoundError as error:
            yield row | {"status": NOT_RUN, "error": str(error)}, None
            continue
        model = build(methods[name], n_clusters, seed)
        parts = {"estimator": model, "case": replace(case, data=None), "measure": measure}
        settings, found = describe(parts)
        modules = frozenset(found)
        identity = {"settings": settings, "data": digest, "mask": seed} | code(modules)
        yield (
            row,
            _Job(
                model,
                loaded,
                seed,
                measure,
                identity,
                storage.key(identity),
                modules,
                _host_and_pid(),
            ),
        )


def _host_and_pid() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


def _run_job(job: _Job) -> tuple[str, Record]:
    """Run on a worker. A fitted copy is dropped at once, so that memory does not grow."""
    try:
        if (
            job.client != _host_and_pid()
            and provenance.sources(job.modules) != job.identity["code"]
        ):
            raise RuntimeError("The worker's source files differ from the client's. Update them.")
        measured = job.measure(copy.deepcopy(job.model), job.case, job.seed)
        result = json.loads(json.dumps(dict(measured), default=lambda array: array.tolist()))
        result["status"] = DONE
    except Exception as error:  # one method's failure must not cost the other runs
        reason = f"{type(error).__name__}: {error}"
        result = {"status": FAILED, "error": reason, "traceback": traceback.format_exc()}
    return job.key, result | {
        "versions": provenance.versions(job.modules)
    } | provenance.conditions()
