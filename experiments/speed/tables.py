"""Stored records as Markdown tables, with each ratio and target."""

import operator
from collections.abc import Mapping, Sequence

from experiments.speed.measuring import Record
from experiments.speed.task import Task

_HEAD = ["Feature", "Input", "Seconds", "Peak GB", "Result", "Ratio", "Target"]
# Scores are stored as shares, and shown in percent.
_SCORES = {
    "acc": "ACC",
    "acc_change": "ACC change",
    "recall": "recall",
    "same_30": "same top 30%",
    "same_50": "same top 50%",
}


def table(tasks: Sequence[Task], records: Mapping[str, Record], *, cpu: bool = False) -> str:
    """A row for each task that has a record. A ratio is the row's time over the named one's."""
    clock = "cpu_seconds" if cpu else "seconds"
    rows = [_row(task, records, clock) for task in tasks if task.name in records]
    head = [*_HEAD[:2], "CPU seconds", *_HEAD[3:]] if cpu else _HEAD
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def conditions(records: Sequence[Record]) -> str:
    """A line for each combination of hardware, threads and versions among the records."""
    lines = [
        f"{r['hardware']}; threads: {r['threads']}; "
        + ", ".join(f"{package} {version}" for package, version in r["versions"].items())
        for r in records
    ]
    return "\n\n".join(dict.fromkeys(lines))


def _row(task: Task, records: Mapping[str, Record], clock: str) -> list[str]:
    values, ratio = dict(records[task.name]), ""
    timed_out = values["status"] == "timed out"
    if task.versus and clock in (other := records.get(task.versus.name, {})):
        if clock in values or (timed_out and clock == "seconds"):
            values["ratio"] = values.get(clock, values.get("limit")) / other[clock]
            named = task.versus.source if task.versus.feature == task.feature else None
            ratio = f"{'> ' * timed_out}{_figure(values['ratio'])}× {named or task.versus.feature}"
        if "acc" in values and "acc_change" in task.at_least:
            values["acc_change"] = values["acc"] - other["acc"]
    seconds = _figure(values[clock]) if clock in values else ""
    return [
        task.feature,
        str(task.source),
        f"> {values['limit']:g}" if timed_out else seconds,
        f"{values['peak']:.2f}" if "peak" in values else "",
        _result(values),
        ratio,
        "; ".join(_verdicts(task, values)),
    ]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _result(values: Record) -> str:
    match values["status"]:
        case "ok":
            scores = [f"{name} {100 * values[k]:.1f}" for k, name in _SCORES.items() if k in values]
            return ", ".join(filter(None, [*scores, values.get("note")]))
        case "failed":
            return f"failed: {' '.join(values['reason'].replace('|', '/').split())[:120]}"
        case "out of memory":
            return f"stopped at {values['limit']:.0f} GB"
    return values["status"]


def _verdicts(task: Task, values: Record) -> list[str]:
    verdicts = []
    for sign, holds, bounds in ("≥", operator.ge, task.at_least), ("≤", operator.le, task.at_most):
        for key, bound in bounds.items():
            verdict = "unknown"
            if key in values:
                met = holds(values[key], bound)
                # After a time-out, the ratio is only a lower bound.
                if values["status"] == "ok" or met == (sign == "≥"):
                    verdict = "met" if met else "**missed**"
            shown = 100 * bound if key in _SCORES else bound
            verdicts.append(f"{_SCORES.get(key, key)} {sign} {shown:g}: {verdict}")
    return verdicts
