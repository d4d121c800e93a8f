"""Time tasks in fresh processes, under limits on time and memory."""

import multiprocessing
import resource
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median_low
from typing import Any

import psutil

from experiments.speed.task import Task, Trial, Workspace
from experiments.storage import DONE, FAILED, Record

TIMED_OUT, OUT_OF_MEMORY = "timed out", "out of memory"
#: ``ru_maxrss`` counts bytes on macOS, and kibibytes on Linux.
GB_PER_RSS_UNIT = 1e-9 if sys.platform == "darwin" else 1024e-9
_MAX_RUNS = 5
_UNTIMED_LIMIT = 900  # seconds for making an input, compiling or scoring
_MEMORY_SHARE = 0.8  # of what is free; beyond it a task is stopped, before the system must do so
_PRELOADED = [__name__, "mvgraph.cluster", "mvgraph.io"]


def time_trial(
    trial: Trial, repeat_for: float, announce: Callable[[str], Any] = lambda stage: None
) -> Record:
    """The median time of the call, this process's peak memory after the first, and the scores."""
    walls: list[float] = []
    cpus: list[float] = []
    while not walls or (len(walls) < _MAX_RUNS and sum(walls) < repeat_for):
        result = None  # the last one must not stay in memory beside the next
        announce("timed")
        cpu, wall = _cpu_time(), time.perf_counter()
        result = trial.run()
        walls.append(time.perf_counter() - wall)
        cpus.append(_cpu_time() - cpu)
        if len(walls) == 1:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * GB_PER_RSS_UNIT
    announce("untimed")
    times = {"seconds": median_low(walls), "cpu_seconds": median_low(cpus), "runs": len(walls)}
    return {"status": DONE, **times, "peak": peak, **trial.score(result)}


def _cpu_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _work(tasks: Sequence[Task], folder: Path, pipe: Connection) -> None:
    """Run in the worker. It sends "timed" and "untimed" as its stage changes, and the records."""
    warnings.simplefilter("ignore")
    for task in tasks:
        workspace = Workspace(task.source, folder)
        try:
            trial = task.setup(workspace)
            if workspace.wrote_file:  # ask for a new process, whose peak memory is the task's
                pipe.send(None)
                return
            pipe.send(time_trial(trial, task.repeat_for, pipe.send))
        except Exception as error:  # one task's failure must not cost the others
            reason = traceback.format_exception_only(error)[-1].strip()
            pipe.send({"status": FAILED, "error": reason})


def measure(tasks: Sequence[Task], folder: Path) -> Iterator[Record]:
    """Yield a record for each task, from one fresh process unless it has to be replaced.

    On Linux the process is forked from a server that has imported mvgraph and run nothing, which
    saves seconds each time. Its peak memory then leaves out library code that it never runs.
    """
    context: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload(_PRELOADED)
    waiting = list(tasks)
    while waiting:
        receiver, sender = context.Pipe(duplex=False)
        worker = context.Process(target=_work, args=(waiting, folder, sender))
        worker.start()
        sender.close()
        try:
            while waiting and (record := _watch(worker, receiver, waiting[0].limit)):
                waiting.pop(0)
                yield record
                if record["status"] != DONE:
                    break
        finally:
            _stop(worker)
            receiver.close()


def _watch(worker: Any, pipe: Connection, limit: float) -> Record | None:
    """Wait for the next record; None if the worker only made files."""
    memory = _MEMORY_SHARE * psutil.virtual_memory().available / 1e9
    allowed, since = float(_UNTIMED_LIMIT), time.monotonic()
    while True:
        if pipe.poll(0.2):
            try:
                message = pipe.recv()
            except EOFError:
                worker.join()
                return {"status": FAILED, "error": f"Exit code {worker.exitcode}."}
            if not isinstance(message, str):
                return message
            allowed, since = limit if message == "timed" else _UNTIMED_LIMIT, time.monotonic()
        elif time.monotonic() - since > allowed:
            if allowed == limit:
                return {"status": TIMED_OUT, "limit": limit}
            return {"status": FAILED, "error": f"Its untimed part took over {allowed:g} s."}
        else:
            with suppress(psutil.NoSuchProcess):
                if psutil.Process(worker.pid).memory_info().rss / 1e9 > memory:
                    return {"status": OUT_OF_MEMORY, "limit": memory}


def _stop(worker: Any) -> None:
    """End the worker, and any command that it has started."""
    if worker.is_alive():
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(worker.pid).children(recursive=True):
                child.kill()
        worker.kill()
    worker.join()
