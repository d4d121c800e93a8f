"""What every script on the runner shares: its options, its workers and its exit status."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import joblib
import pandas as pd

from experiments import runner
from experiments.cases import Case
from experiments.scoring import score
from experiments.storage import DONE, FAILED, NOT_RUN


def storage_parser(description: str | None, folder: str = "results") -> argparse.ArgumentParser:
    """A parser that knows where runs are stored."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=folder, help="holds runs, tables and figures")
    parser.add_argument("--stored", action="store_true", help="run nothing; show the stored runs")
    return parser


def runner_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser that also knows where runs are made."""
    parser = storage_parser(description)
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--jobs", type=int, default=1, help="runs at a time; keep 1 for timings")
    place.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    return parser


def positive_int(text: str) -> int:
    """The type of an option that must be 1 or more."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, got {text}")
    return int(text)


@contextmanager
def workers(options: argparse.Namespace) -> Iterator[None]:
    """Send the runs to the processes or the cluster that the options name."""
    if options.scheduler is None:
        with joblib.parallel_config(n_jobs=options.jobs):
            yield
    else:
        from distributed import Client  # slow to import, and optional

        with Client(options.scheduler), joblib.parallel_config("dask", n_jobs=-1):
            yield


def run_with(
    options: argparse.Namespace,
    methods: Sequence[str],
    cases: Sequence[Case],
    masks: int,
    measure: runner.Measure = score,
) -> pd.DataFrame:
    """`runner.run`, in the folder and on the workers that the options name."""
    fit = not options.stored
    with workers(options):
        return runner.run(methods, cases, masks, options.out, measure=measure, fit=fit)


def report_unfinished(runs: pd.DataFrame) -> None:
    """Say which runs are lacking and why. Exit with 1 if one failed, or if there is none at all."""
    failed = runs[runs["status"] == FAILED].drop_duplicates(["method", "case", "mask"])
    for run in failed.itertuples():
        print(f"{run.method} failed on {run.case}, mask {run.mask}: {run.error}")
    for reason in dict.fromkeys(run.error for run in runs.itertuples() if run.status == NOT_RUN):
        print(f"Not run: {reason}")
    if len(failed) or not (runs["status"] == DONE).any():
        raise SystemExit(1)
