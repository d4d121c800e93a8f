"""Trials that start a new interpreter: imports, and the command line."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import mvgraph as mvg
from experiments.speed.files import written
from experiments.speed.inputs import Data, Input
from experiments.speed.measuring import GB_PER_RSS_UNIT
from experiments.speed.task import Task, Trial, Workspace

# A child's peak memory starts at its parent's, so a bare interpreter stands between the two.
_LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", usage.ru_maxrss)
sys.exit(status != 0)
"""


class _Nothing:
    """The input of a task that reads none."""

    def __str__(self) -> str:
        return "no input"

    def make(self) -> Data:
        raise ValueError("This task has no input.")


_NOTHING = _Nothing()


def import_task(statement: str, versus: Task | None = None) -> Task:
    """Start Python, run an import statement, and exit."""
    return Task(statement, _NOTHING, partial(_import, statement), versus)


def command_task(command: str, source: Input = _NOTHING) -> Task:
    """Run ``mvgraph`` with this command and any options, on the input as CSV tables."""
    return Task(f"mvgraph {command}", source, partial(_command, command))


def _import(statement: str, workspace: Workspace) -> Trial:
    return _python(["-c", statement])


def _command(command: str, workspace: Workspace) -> Trial:
    name, *options = command.split()
    tables = [] if name.startswith("-") else written("CSV", workspace)
    model = []
    if name in ("predict", "impute"):
        model = [workspace.file("CSV.mvg", partial(_fit_tables, tables))]
    if name in ("cluster", "predict", "impute"):
        options += ["--force", "-o", str(workspace.path(f"{name}.out"))]
    return _python(["-m", "mvgraph", name, *map(str, model + tables), *options])


def _fit_tables(tables: list[Path], path: Path) -> None:
    mvg.GraphConsensus(random_state=0).fit(mvg.read(tables)).save(path)


def _python(arguments: list[str]) -> Trial:
    def run() -> str:
        command = [sys.executable, "-IS", "-c", _LAUNCHER, sys.executable, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr.strip().rpartition("\n")[2])
        return done.stdout

    return Trial(run, lambda output: {"peak": int(output.split()[-1]) * GB_PER_RSS_UNIT})
