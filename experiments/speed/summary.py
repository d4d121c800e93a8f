"""What the records say: each task's time, its ratio to another's, and whether it met its target."""

import operator
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from experiments.speed.measuring import OUT_OF_MEMORY, TIMED_OUT
from experiments.speed.task import Task
from experiments.storage import DONE, FAILED, Record

# Scores are stored as shares, and shown in percent.
_SCORES = {
    "acc": "ACC",
    "acc_change": "ACC change",
    "recall": "recall",
    "same_30": "same top 30%",
    "same_50": "same top 50%",
}


def summarize(
    tasks: Sequence[Task], records: Mapping[str, Record], *, cpu: bool = False
) -> pd.DataFrame:
    """A table for `experiments.tables`, with a row for each of the tasks."""
    clock = "cpu_seconds" if cpu else "seconds"
    rows = []
    for task in tasks:
        record = records[task.name] | _comparison(task, records, clock)
        rows.append(
            {
                "Feature": task.feature,
                "Input": str(task.source),
                "CPU seconds" if cpu else "Seconds": _time(record, clock),
                "Peak GB": f"{record['peak']:.2f}" if "peak" in record else "",
                "Result": _result(record),
                "Ratio": _ratio(task, record),
                "Target": _verdicts(task, record),
            }
        )
    return pd.DataFrame(rows).set_index(["Feature", "Input"])


def conditions(records: Iterable[Record]) -> str:
    """A line for each combination of hardware and threads, with the packages' versions."""
    machines: dict[str, dict[str, str]] = {}
    for record in records:
        machine = f"{record['hardware']}; threads: {record['threads']}"
        machines.setdefault(machine, {}).update(record["versions"])
    return "\n\n".join(
        f"{machine}; {', '.join(map(' '.join, versions.items()))}"
        for machine, versions in machines.items()
    )


def _comparison(task: Task, records: Mapping[str, Record], clock: str) -> Record:
    """The ``ratio`` and ``acc_change`` from `task.versus`, as far as both records allow."""
    own, other = records[task.name], records.get(task.versus.name, {}) if task.versus else {}
    found: Record = {}
    if clock in other and clock in own:
        found["ratio"] = own[clock] / other[clock]
    elif clock in other and own["status"] == TIMED_OUT and clock == "seconds":
        found["ratio"] = own["limit"] / other[clock]
    if "acc_change" in task.at_least and "acc" in own and "acc" in other:
        found["acc_change"] = own["acc"] - other["acc"]
    return found


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _time(record: Record, clock: str) -> str:
    if record["status"] == TIMED_OUT:
        return f"> {record['limit']:g}"
    return _rounded(record[clock]) if clock in record else ""


def _ratio(task: Task, record: Record) -> str:
    if task.versus is None or "ratio" not in record:
        return ""
    other = task.versus.source if task.versus.feature == task.feature else task.versus.feature
    ratio = f"{_rounded(record['ratio'])}× {other}"
    return f"> {ratio}" if record["status"] == TIMED_OUT else ratio


def _result(record: Record) -> str:
    if record["status"] == DONE:
        scores = [f"{name} {100 * record[k]:.1f}" for k, name in _SCORES.items() if k in record]
        return ", ".join(filter(None, [*scores, record.get("note")]))
    if record["status"] == FAILED:
        return f"{FAILED}: {record['error'][:120]}"
    if record["status"] == OUT_OF_MEMORY:
        return f"stopped at {record['limit']:.0f} GB"
    return record["status"]


def _verdicts(task: Task, record: Record) -> str:
    verdicts = []
    for sign, holds, bounds in ("≥", operator.ge, task.at_least), ("≤", operator.le, task.at_most):
        for key, bound in bounds.items():
            verdict = "unknown"
            if key in record:
                met = holds(record[key], bound)
                # After a time-out, a longer run could only have raised the ratio.
                if record["status"] == DONE or met == holds(float("inf"), bound):
                    verdict = "met" if met else "MISSED"
            shown = 100 * bound if key in _SCORES else bound
            verdicts.append(f"{_SCORES.get(key, key)} {sign} {shown:g}: {verdict}")
    return "; ".join(verdicts)
