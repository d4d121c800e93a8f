"""What the two papers' scripts share: the size of a protocol, the command line, and the output."""

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import mvgraph as mvg
from experiments import runner, tables
from experiments.cases import Case, grid
from experiments.options import positive_int, report_unfinished, runner_parser, workers

Results = Iterator[tuple[str, pd.DataFrame | Figure]]
_TINY_CLASSES, _TINY_SAMPLES = 3, 60


@dataclass
class Study:
    """One call of a paper's script.

    Attributes
    ----------
    size
        ``"full"`` is the paper's protocol, ``"reduced"`` fits two cores, and ``"tiny"`` only shows
        that an experiment works: 60 digits, a few steps, and the two ends of each sweep.
    files
        Graphs that take the place of the data sets of these names.
    runs
        All that `run` has returned.
    """

    size: str
    masks: int
    folder: Path
    fit: bool = True
    preset: str | None = None
    files: Mapping[str, mvg.MultiViewGraph] = field(default_factory=dict)
    runs: list[pd.DataFrame] = field(default_factory=list)

    def pick[T](
        self, *, full: Sequence[T], reduced: Sequence[T] = (), tiny: Sequence[T] = ()
    ) -> Sequence[T]:
        """A sweep's points at this size. `reduced` defaults to `full`, and `tiny` to its ends."""
        reduced = reduced or full
        if self.size == "tiny":
            return tiny or list(dict.fromkeys([reduced[0], reduced[-1]]))
        return full if self.size == "full" else reduced

    def presets(self, *reduced: str) -> Sequence[str]:
        """The user's preset, or else the paper's at full size and these at the reduced size."""
        if self.size == "tiny":
            return ["tiny"]
        return [self.preset] if self.preset else self.pick(full=["paper"], reduced=reduced)

    def cases(self, datasets: Sequence[str], protocol: str, rates: Sequence[float]) -> list[Case]:
        """Each data set at each rate."""
        if self.size == "tiny":
            digits = Case("digits").load()
            rows = np.flatnonzero(np.asarray(digits.y) < _TINY_CLASSES)[:_TINY_SAMPLES]
            return grid({"digits": digits.select(rows)}, [protocol], rates)
        cases = grid(datasets, [protocol], rates)
        return [replace(case, data=self.files.get(case.dataset)) for case in cases]

    def run(
        self, methods: Mapping[str, Any], cases: Sequence[Case], measure: runner.Measure
    ) -> pd.DataFrame:
        """`runner.run` with this study's masks and folder."""
        runs = runner.run(methods, cases, self.masks, self.folder, measure=measure, fit=self.fit)
        self.runs.append(runs)
        return runs


def run_script(
    description: str | None,
    experiments: Mapping[str, Callable[[Study], Results]],
    arguments: Sequence[str] | None,
    *,
    paper: str,
    datasets: Sequence[str],
    presets: Sequence[str],
    full_masks: int,
    on_request: Sequence[str] = (),
) -> None:
    """Run the experiments that `arguments` name, or else all but those `on_request`."""
    parser = runner_parser(description)
    parser.add_argument("names", nargs="*", metavar="EXPERIMENT", help=", ".join(experiments))
    parser.add_argument("--size", choices=["reduced", "full", "tiny"], default="reduced")
    parser.add_argument("--preset", choices=presets, help="use these settings alone")
    parser.add_argument("--masks", type=positive_int, help=f"3, or {full_masks} at full size")
    parser.add_argument(
        "--data",
        action="append",
        default=[],
        metavar="NAME=FILE",
        help=f"a labelled file for one of {', '.join(datasets)}",
    )
    options = parser.parse_intermixed_args(arguments)
    if unknown := [name for name in options.names if name not in experiments]:
        parser.error(f"there is no experiment {unknown[0]!r}; choose from {', '.join(experiments)}")
    masks = options.masks or {"full": full_masks, "reduced": 3, "tiny": 1}[options.size]
    files = _read_files(options.data, datasets, parser)
    study = Study(options.size, masks, options.out, not options.stored, options.preset, files)

    with workers(options):
        for name in options.names or [name for name in experiments if name not in on_request]:
            for part, result in experiments[name](study):
                _save(result, options.out / f"{paper}-{options.size}" / f"{name}-{part}")
    report_unfinished(pd.concat(study.runs))


def _read_files(
    pairs: Sequence[str], datasets: Sequence[str], parser: argparse.ArgumentParser
) -> dict[str, mvg.MultiViewGraph]:
    files = {}
    for pair in pairs:
        name, _, path = pair.partition("=")
        if name not in datasets or not path:
            parser.error(f"--data takes NAME=FILE for one of {', '.join(datasets)}, got {pair!r}")
        try:
            files[name] = Case(path).load()
        except (OSError, ValueError) as error:
            parser.error(str(error))
    return files


def _save(result: pd.DataFrame | Figure, stem: Path) -> None:
    if isinstance(result, Figure):
        stem.parent.mkdir(parents=True, exist_ok=True)
        result.savefig(f"{stem}.png", dpi=90)
        print(f"Drew {stem}.png\n", flush=True)
    else:
        tables.save(result, stem)
        print(f"{stem.name}\n\n{tables.markdown(result)}\n", flush=True)
