"""Run the experiments of the SI³ paper, under its "entries" protocol.

python -m experiments.si3                        # all but "paper", reduced to fit two cores
python -m experiments.si3 paper                  # SI3.paper itself, which takes over an hour
python -m experiments.si3 selection --size full  # the paper's networks, data sets and ten masks
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import pandas as pd

from experiments import figures, tables
from experiments.si3 import pictures
from experiments.si3.measures import informativeness_statistics, score_with_details
from experiments.si3.presets import HOSTS, Factory, si3, with_plug_in
from experiments.storage import DONE
from experiments.study import Results, Study, run_script

_DATASETS = ("caltech7", "scene15", "coil100", "multi_fashion")
_MEASURES = ("acc", "nmi", "ari")
_RATES = (0.1, 0.2, 0.3, 0.4, 0.5)
_TENTHS = tuple(step / 10 for step in range(11))
_PLUG_IN_RATIO = 0.3


def _runs(
    study: Study, methods: Mapping[str, Factory], dataset: str, rates: Sequence[float]
) -> pd.DataFrame:
    if study.size == "reduced" and dataset == "multi_fashion":  # by far the slowest set
        study, rates = replace(study, masks=min(study.masks, 2)), rates[-1:]
    return study.run(methods, study.cases([dataset], "entries", rates), score_with_details)


def _datasets(study: Study, full: Sequence[str], reduced: Sequence[str] = ()) -> Sequence[str]:
    return study.pick(full=full, reduced=reduced or full, tiny=["digits"])


def comparison(study: Study) -> Results:
    """Table II and Fig. 4: SI³, DVIMC and the two hosts at each missing rate."""
    rates = study.pick(full=_RATES)
    for preset in study.presets("default"):
        parts = []
        for dataset in _datasets(study, _DATASETS):
            ours = si3(preset, dataset)
            methods: dict[str, Factory] = {
                **HOSTS[study.size],
                "DVIMC": partial(ours, selection_ratio=0.0),
                "SI3": ours,
            }
            parts.append(_runs(study, methods, dataset, rates))
        runs = pd.concat(parts)
        by_rate = partial(tables.summarize, rows=["dataset", "method"], columns="rate")
        for measure in _MEASURES:
            yield f"{preset}-{measure}", by_rate(runs, measure)
        yield f"{preset}-less-SI3", by_rate(tables.gains(runs, "SI3"))
        yield preset, figures.bars(runs)


def paper(study: Study) -> Results:
    """Table II's row for Scene-15, with the paper's own network at any size but tiny."""
    methods = {"SI3.paper": si3("tiny" if study.size == "tiny" else "paper", "scene15")}
    runs = _runs(study, methods, "scene15", study.pick(full=_RATES, reduced=[0.1, 0.5]))
    yield "scores", tables.compare(runs, [*_MEASURES, "seconds"])


def informativeness(study: Study) -> Results:
    """Fig. 5: the scores of the missing positions at each rate."""
    rates = study.pick(full=_RATES)
    for preset in study.presets("default"):
        runs = _runs(study, {"SI3": si3(preset, "scene15")}, "scene15", rates)
        done = runs[runs["status"] == DONE]
        scores = done.get("informativeness", [])
        found = pd.DataFrame([informativeness_statistics(run) for run in scores], done.index)
        yield preset, tables.compare(runs.join(found), list(found) or ["mean"], rows="case")
        yield preset, pictures.informativeness(done)


def selection(study: Study) -> Results:
    """Fig. 6: the selection ratio, beside the same share of positions selected at random."""
    halves, quarters = [0.0, 0.5, 1.0], [0.0, 0.25, 0.5, 0.75, 1.0]
    for preset in study.presets("default", "cold"):
        slow = study.size == "reduced" and preset != "default"
        ratios_by_rate = {0.5: halves} if slow else {0.1: halves, 0.5: quarters}
        parts = []
        for dataset in _datasets(study, ["caltech7", "scene15"]):
            for rate, reduced in ratios_by_rate.items():
                ratios = study.pick(full=_TENTHS, reduced=reduced, tiny=halves)
                ours = si3(preset, dataset)
                for way, ratio in _selections(ratios, ratios[1:-1]):
                    method = partial(ours, selection_ratio=ratio, selection=way)
                    parts.append(_runs(study, {way: method}, dataset, [rate]).assign(ratio=ratio))
        yield from _ratio_results(preset, pd.concat(parts), "case")


def _selections(ratios: Sequence[float], at_random: Sequence[float]) -> list[tuple[str, float]]:
    """Pairs of a way to select and a ratio: by informativeness, and at random as a control."""
    return [("informativeness", r) for r in ratios] + [("random", r) for r in at_random]


def _ratio_results(name: str, runs: pd.DataFrame, panel: str) -> Results:
    """ACC by ratio, its gain over imputing nothing, and informativeness's gain over random."""
    runs = runs.sort_values([panel, "method", "ratio"])
    by_ratio = partial(tables.summarize, rows=[panel, "method"], columns="ratio")
    yield name, by_ratio(runs).sort_index(axis=1)
    over_none = tables.gains(runs, 0.0, of="ratio", within=[panel])
    yield f"{name}-less-none", by_ratio(over_none).sort_index(axis=1)
    yield f"{name}-less-random", by_ratio(tables.gains(runs, "random", within=[panel, "ratio"]))
    yield name, figures.lines(runs, "ratio", by=panel)


def plugin(study: Study) -> Results:
    """Fig. 1 and 7: the plug-in's gain on both hosts, by missing rate and by selection ratio."""
    hosts, rates = HOSTS[study.size], study.pick(full=_RATES, reduced=[0.1, 0.5])
    parts = []
    for (name, host), ratio in product(hosts.items(), [0.0, _PLUG_IN_RATIO]):
        runs = _runs(study, {name: with_plug_in(host, ratio)}, "scene15", rates)
        parts.append(runs.assign(ratio=ratio))
    runs = pd.concat(parts)
    gains = tables.gains(runs, 0.0, of="ratio", within=["case", "method"])
    yield "rates", tables.summarize(runs, rows=["method", "ratio"], columns="rate")
    yield "rates-less-none", tables.summarize(gains, rows="method", columns="rate")
    named = runs["ratio"].map({0.0: "alone", _PLUG_IN_RATIO: "with the plug-in"})
    yield "rates", figures.bars(runs.assign(host=runs["method"], method=named), by="host")

    ratios = study.pick(full=_TENTHS, reduced=[0.0, 0.3, 1.0], tiny=[0.0, 0.3])
    sweep = _selections(ratios, study.pick(full=_TENTHS[1:-1], reduced=[_PLUG_IN_RATIO]))
    parts = []
    for (name, host), (way, ratio) in product(hosts.items(), sweep):
        methods = {way: with_plug_in(host, ratio, way)}
        runs = _runs(study, methods, "scene15", study.pick(full=_RATES, reduced=[0.5]))
        parts.append(runs.assign(ratio=ratio, host=f"{name}, " + runs["case"]))
    yield from _ratio_results("ratios", pd.concat(parts), "host")

    # At this rate Scene-15 has too few complete samples for one full batch of DCP's.
    methods = {"DCP": hosts["DCP"], "DCP, untrained": partial(hosts["DCP"], epochs=0)}
    yield "untrained", tables.compare(_runs(study, methods, "scene15", [0.5]), _MEASURES)


def overhead(study: Study) -> Results:
    """Fig. 8: CPU seconds of each host alone and behind the plug-in, and the plug-in's own part."""
    methods: dict[str, Factory] = {}
    for name, host in HOSTS[study.size].items():
        methods |= {name: host, f"{name} with the plug-in": with_plug_in(host, _PLUG_IN_RATIO)}
    datasets = _datasets(study, _DATASETS)
    runs = pd.concat(_runs(study, methods, dataset, [0.5]) for dataset in datasets)
    measures = ["cpu_seconds", "plug_in_seconds", "acc"]
    yield "seconds", tables.compare(runs, measures, rows=["dataset", "method"], digits=2)
    yield "seconds", figures.bars(runs, measure="cpu_seconds")


def alpha(study: Study) -> Results:
    """Fig. 9: the weight of the coherence term."""
    steps = study.pick(full=[0.1, 1.0, 5.0, 10.0, 20.0, 100.0], reduced=[1.0, 10.0, 100.0])
    for preset in study.presets("default", "cold"):
        parts = []
        for dataset, weight in product(_datasets(study, _DATASETS, ["scene15"]), steps):
            methods = {"SI3": partial(si3(preset, dataset), coherence_weight=weight)}
            parts.append(_runs(study, methods, dataset, [0.5]).assign(α=weight))
        runs = pd.concat(parts)
        yield preset, tables.compare(runs, _MEASURES, rows=["dataset", "α"])
        yield preset, figures.bars(runs, "α")


EXPERIMENTS = {
    f.__name__: f for f in (comparison, informativeness, selection, plugin, overhead, alpha, paper)
}


def main(arguments: Sequence[str] | None = None) -> None:
    run_script(
        __doc__,
        EXPERIMENTS,
        arguments,
        paper="si3",
        datasets=_DATASETS,
        presets=["paper", "default", "cold"],
        full_masks=10,
        on_request=["paper"],
    )


if __name__ == "__main__":
    main()
