"""The group ``scale``: whole fits as N grows, and the largest shapes."""

from dataclasses import replace

from experiments.speed.inputs import FashionPixels, Input, Planted
from experiments.speed.models import ESTIMATORS, fit_task, use_task
from experiments.speed.task import Task

SIZES = (1_000, 3_000, 10_000, 30_000, 100_000, 1_000_000)
PEERS = ("imml.NEMO", "imml.EEIMVC", "imml.SIMCADC", "imml.OPIMC")
_PREDICT_SIZES = (10_000, 100_000)
_LIMIT, _PEER_LIMIT = 900, 20
_LARGE_INPUTS: dict[Input, dict[str, float]] = {  # with the gigabytes that each may take
    Planted(38_654, (512,) * 4, clusters=31): {"peak": 3},
    Planted(100_000, (30_000, 64), density=0.02): {"peak": 4},
    FashionPixels(): {},
}


def curves() -> dict[str, list[Task]]:
    """Each method's fits at `SIZES`. A peer's ratio is to `GraphConsensus`."""
    found: dict[str, list[Task]] = {}
    for method in *ESTIMATORS, *PEERS:
        fits = found[method] = []
        for i, size in enumerate(SIZES):
            ours = method in ESTIMATORS
            task = replace(
                fit_task(method, Planted(size), keep=ours and size in _PREDICT_SIZES),
                limit=_LIMIT if ours else _PEER_LIMIT,
                versus=None if ours else found["GraphConsensus"][i],
                smaller=fits[-1] if fits else None,
            )
            fits.append(task)
    for method in ESTIMATORS:
        *_, tenth, largest = found[method]
        found[method][-1] = replace(
            largest, versus=tenth, at_most={"ratio": 13, "peak": 8}, at_least={"acc_change": -0.01}
        )
    return found


def tasks() -> list[Task]:
    found = [task for fits in curves().values() for task in fits]
    for method in ESTIMATORS:
        smaller, larger = (use_task(method, "predict 1", Planted(size)) for size in _PREDICT_SIZES)
        found += [smaller, replace(larger, versus=smaller)]
    for source, bounds in _LARGE_INPUTS.items():
        found += [replace(fit_task(m, source), limit=_LIMIT, at_most=bounds) for m in ESTIMATORS]
    return found
