"""Time each public feature with its peak memory, beside peers and baselines.

  python -m experiments.speed features peers
  python -m experiments.speed scale --skip 1,000,000
  python -m experiments.speed "read*csv" "LRGR fit*scene15"

A task is chosen by its group or by a part of its name, in which * stands for any text. A ratio is
the row's time over that of the row it names; both rows are then measured.
"""

import argparse
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from experiments.speed import features, figure, peers, recall, records, scale, tables
from experiments.speed.task import Task

GROUPS = {"features": features, "peers": peers, "recall": recall, "scale": scale}


def choose(wanted: Sequence[str], skipped: Sequence[str] = ()) -> dict[str, list[Task]]:
    """The tasks by group, with those that their ratios need unless these are skipped."""

    def matches(group: str, task: Task, patterns: Sequence[str]) -> bool:
        return any(
            p == group if p in GROUPS else fnmatchcase(task.name.lower(), f"*{p.lower()}*")
            for p in patterns
        )

    every = [(group, task) for group, module in GROUPS.items() for task in module.tasks()]
    for pattern in *wanted, *skipped:
        if not any(matches(*pair, [pattern]) for pair in every):
            raise ValueError(f"No task matches {pattern!r}. See their names with --list.")
    every = [pair for pair in every if not matches(*pair, skipped)]
    asked = [task for group, task in every if matches(group, task, wanted)]
    names = {t.name for task in asked for t in (task, task.versus) if t}
    chosen: dict[str, list[Task]] = {}
    for group, task in every:
        if task.name in names:
            chosen.setdefault(group, []).append(task)
    return chosen


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m experiments.speed",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("tasks", nargs="*", default=list(GROUPS), help=f"{', '.join(GROUPS)}; by default all")
    add("--skip", nargs="+", default=[], help="groups or parts of names to leave out")
    add("--list", action="store_true", help="print the tasks' names, and measure nothing")
    add("--stored", action="store_true", help="print the stored records, and measure nothing")
    add("--resume", action="store_true", help="measure only what has no record, or has failed")
    add("--cpu", action="store_true", help="print CPU time, which suits a busy machine")
    add("--out", type=Path, default=Path("results/speed"), help="for the records and the figure")
    options = parser.parse_args(arguments)
    try:
        chosen = choose(options.tasks, options.skip)
    except ValueError as error:
        parser.error(str(error))

    tasks = [task for group in chosen.values() for task in group]
    if options.list:
        print(*(f"{group}: {t.name}" for group in chosen for t in chosen[group]), sep="\n")
        return
    if not options.stored:
        earlier = records.load(options.out) if options.resume else {}
        done = {name for name, r in earlier.items() if r["status"] not in ("failed", "not run")}
        records.run([task for task in tasks if task.name not in done], options.out)

    stored = records.load(options.out)
    shown = [stored[task.name] for task in tasks if task.name in stored]
    if not shown:
        parser.error(f"{options.out} has no record of these tasks.")
    for group, members in chosen.items():
        if any(task.name in stored for task in members):
            print(f"## {group}\n\n{tables.table(members, stored, cpu=options.cpu)}\n")
    print(tables.conditions(shown))
    if any(task.name in stored for task in chosen.get("scale", [])):
        figure.growth(stored).savefig(options.out / "growth.png", dpi=130)
    if any(record["status"] == "failed" for record in shown):
        raise SystemExit(1)
