"""Time each public feature with its peak memory, beside peers and baselines.

  python -m experiments.speed features peers
  python -m experiments.speed scale --skip 1,000,000
  python -m experiments.speed "read*csv" "LRGR fit*scene15"

A task is chosen by its group or by a part of its name, in which * stands for any text. A ratio is
the row's time over that of the row it names; both rows are then measured.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from experiments import tables
from experiments.options import storage_parser
from experiments.speed import features, figure, peers, recall, running, scale, summary
from experiments.speed.task import Task
from experiments.storage import FAILED, NOT_RUN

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
    parser = storage_parser(__doc__, "results/speed")
    add = parser.add_argument
    add("tasks", nargs="*", default=list(GROUPS), help=f"{', '.join(GROUPS)}; by default all")
    add("--skip", nargs="+", default=[], help="groups or parts of names to leave out")
    add("--list", action="store_true", help="print the tasks' names, and measure nothing")
    add("--resume", action="store_true", help="measure only what has no record, or has failed")
    add("--cpu", action="store_true", help="print CPU time, which suits a busy machine")
    options = parser.parse_args(arguments)
    try:
        chosen = choose(options.tasks, options.skip)
    except ValueError as error:
        parser.error(str(error))

    tasks = [task for group in chosen.values() for task in group]
    if options.list:
        print(*(f"{group}: {t.name}" for group in chosen for t in chosen[group]), sep="\n")
        return
    identities = running.identify(task for group in GROUPS.values() for task in group.tasks())
    if not options.stored:
        earlier = running.stored(identities, options.out) if options.resume else {}
        kept = {name for name, run in earlier.items() if run["status"] not in (FAILED, NOT_RUN)}
        running.run([task for task in tasks if task.name not in kept], identities, options.out)

    records = running.stored(identities, options.out)
    shown = [records[task.name] for task in tasks if task.name in records]
    if not shown:
        parser.error(f"{options.out} has no record of these tasks from the present code.")
    for group, members in chosen.items():
        if measured := [task for task in members if task.name in records]:
            table = summary.summarize(measured, records, cpu=options.cpu)
            tables.save(table, options.out / group)
            print(f"## {group}\n\n{tables.markdown(table)}\n")
            if group == "scale":
                figure.growth(records).savefig(options.out / "growth.png", dpi=130)
    print(summary.conditions(shown))
    if any(record["status"] == FAILED for record in shown):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
