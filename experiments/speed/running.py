"""Measure tasks, and store each one's record as the runner stores a run."""

import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

from experiments import provenance, storage
from experiments.settings import describe
from experiments.speed.measuring import measure
from experiments.speed.task import Task
from experiments.storage import DONE, NOT_RUN, Record

# A time depends on these too, though no task imports them: tasks name iMML's methods as text.
_UNIMPORTED = frozenset({measure.__module__, "imml"})
_TOO_LARGE = {"status": NOT_RUN, "error": "A smaller case of the same work did not finish."}


def identify(tasks: Iterable[Task]) -> dict[str, Record]:
    """By name, all that each task's record depends on. Its targets are no part of that."""
    code = cache(provenance.code)
    identities = {}
    for task in tasks:
        settings, modules = describe([task.source, task.setup, task.limit, task.repeat_for])
        identities[task.name] = {"task": task.name, "settings": settings}
        identities[task.name] |= code(_UNIMPORTED | modules)
    return identities


def stored(identities: Mapping[str, Record], folder: Path) -> dict[str, Record]:
    """By name, the records that `folder` holds for these tasks and this code."""
    records = {name: storage.read(folder, identity) for name, identity in identities.items()}
    return {name: record for name, record in records.items() if record}


def run(tasks: Sequence[Task], identities: Mapping[str, Record], folder: Path) -> None:
    """Measure each task, and store its record as soon as it is there."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="inputs-", dir=folder) as scratch:
        for _, sharing in groupby(tasks, lambda task: task.shared_process or task.name):
            batch = list(sharing)
            smaller = batch[0].smaller
            earlier = storage.read(folder, identities[smaller.name]) if smaller else None
            if earlier and earlier["status"] != DONE:
                results: Iterable[Record] = [_TOO_LARGE] * len(batch)
            else:
                results = measure(batch, Path(scratch).absolute())
            for result, task in zip(results, batch, strict=True):
                storage.write(folder, identities[task.name], result | provenance.conditions())
                outcome = f"{result['seconds']:.3g} s" if "seconds" in result else result["status"]
                print(f"{task.name}: {outcome}", file=sys.stderr)
