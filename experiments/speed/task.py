"""What a measurement is: a task, the workspace that holds its input, and the call to be timed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import joblib

from experiments.speed.inputs import Data, Input


class Trial(NamedTuple):
    """A call that is ready to be timed."""

    run: Callable[[], Any]
    score: Callable[[Any], Mapping[str, Any]] = lambda result: {}  #: not timed


@dataclass
class Workspace:
    """An input and the files made from it, each made once for all tasks of a run."""

    source: Input
    folder: Path
    wrote_file: bool = False  #: if so, this process's peak memory may be the writing's

    def path(self, name: str) -> Path:
        folder = self.folder / joblib.hash(str(self.source))
        folder.mkdir(exist_ok=True)
        return folder / name

    def file(self, name: str, write: Callable[[Path], Any]) -> Path:
        """The file or folder of this name, which `write` makes unless it is there."""
        path = self.path(name)
        if not path.exists():
            draft = self.path(f"draft.{name}")
            write(draft)
            draft.replace(path)
            self.wrote_file = True
        return path

    def data(self) -> Data:
        return joblib.load(self.file("data", lambda path: joblib.dump(self.source.make(), path)))


@dataclass(frozen=True)
class Task:
    """One row of a table.

    Attributes
    ----------
    setup
        Loads the input and returns the `Trial`. It goes to another process, so it is a module's
        function or a `partial` of one.
    versus
        The task whose time divides this one's, to give its ``ratio``.
    at_least, at_most
        Targets for ``ratio``, ``peak`` in GB, ``acc_change`` from `versus`, or a score.
    limit
        Seconds that one call may take.
    repeat_for
        A call is repeated, five times at most, until this many seconds are spent.
    smaller
        A smaller case of the same work: if that did not finish, this one is not tried.
    shared_process
        Consecutive tasks with the same name here run in one process, and so compile only once.
    """

    feature: str
    source: Input
    setup: Callable[[Workspace], Trial]
    versus: "Task | None" = None
    at_least: Mapping[str, float] = field(default_factory=dict)
    at_most: Mapping[str, float] = field(default_factory=dict)
    limit: float = 120
    repeat_for: float = 0.5
    smaller: "Task | None" = None
    shared_process: str | None = None

    @property
    def name(self) -> str:
        return f"{self.feature} on {self.source}"
