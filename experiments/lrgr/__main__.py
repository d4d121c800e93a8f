"""Run the experiments of the LRGR paper, under its "samples" protocol.

python -m experiments.lrgr                     # all, reduced to fit two cores
python -m experiments.lrgr losses --size full  # the paper's data sets and grid
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import pandas as pd

import mvgraph as mvg
from experiments import figures, tables
from experiments.lrgr import pictures
from experiments.lrgr.measures import score_with_layout, score_with_neighbors
from experiments.runner import Measure
from experiments.study import Results, Study, run_script

_DATASETS = ("cub", "dha", "coil20", "ytf10", "uci")
_MEASURES = ("acc", "nmi", "f_score")
_PRESETS: dict[str, Any] = {
    "paper": mvg.LRGR.paper,
    "default": mvg.LRGR,
    "tiny": partial(mvg.LRGR.paper, hidden_sizes=(8,), latent_size=8, pretrain_epochs=1, epochs=2),
}
_WHOLE, _RECONSTRUCTION = "LRGR", "reconstruction alone"
_VARIANTS: dict[str, dict[str, Any]] = {
    _WHOLE: {},
    _RECONSTRUCTION: {"local_weight": 0.0, "global_weight": 0.0},
    "no local loss": {"local_weight": 0.0},
    "no global loss": {"global_weight": 0.0},
    "no prototypes": {"prototypes": False},
    "no adaptive fusion": {"adaptive_fusion": False},
    "no shared MLP": {"shared_mlp": False},
}


def _runs(
    study: Study,
    variants: Sequence[str] | Mapping[str, dict[str, Any]],
    datasets: Sequence[str],
    rates: Sequence[float] = (0.5,),
    measure: Measure = score_with_neighbors,
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each preset, and the runs of its `variants`."""
    if not isinstance(variants, Mapping):
        variants = {name: _VARIANTS[name] for name in variants}
    for preset in study.presets("paper", "default"):
        methods = {name: partial(_PRESETS[preset], **change) for name, change in variants.items()}
        yield preset, study.run(methods, study.cases(datasets, "samples", rates), measure)


def comparison(study: Study) -> Results:
    """Table 1: complete against half-incomplete data."""
    for preset, runs in _runs(study, [_WHOLE], _DATASETS, [0.0, 0.5]):
        measures = [*_MEASURES, "start_acc"] if "start_acc" in runs else _MEASURES
        yield preset, tables.compare(runs, measures, rows=["dataset", "rate"])


def rates(study: Study) -> Results:
    """Fig. 4: missing rates from 0.1 to 0.7."""
    steps = study.pick(full=[0.1, 0.3, 0.5, 0.7])
    for preset, runs in _runs(study, [_WHOLE], ["coil20", "uci"], steps):
        yield preset, tables.compare(runs, _MEASURES, rows=["dataset", "rate"])
        stacked = pd.concat(runs.assign(method=m, score=tables.values(runs, m)) for m in _MEASURES)
        yield preset, figures.lines(stacked, measure="score")


def losses(study: Study) -> Results:
    """Table 2: each combination of the losses."""
    variants = [_WHOLE, "no local loss", "no global loss", _RECONSTRUCTION]
    datasets = study.pick(full=["cub", "coil20", "uci"], reduced=["cub", "uci"])
    yield from _ablation(study, variants, datasets)


def parts(study: Study) -> Results:
    """§4.3: without the adaptive fusion, the shared MLP or the prototypes."""
    variants = [_WHOLE, "no adaptive fusion", "no shared MLP", "no prototypes"]
    datasets = study.pick(full=["cub", "dha", "coil20", "uci"], reduced=["cub"])
    yield from _ablation(study, variants, datasets)


def _ablation(study: Study, variants: Sequence[str], datasets: Sequence[str]) -> Results:
    for preset, runs in _runs(study, variants, datasets):
        yield preset, tables.compare(runs, _MEASURES, rows=["dataset", "method"])
        yield f"{preset}-gain", tables.against(runs, _WHOLE)


def weights(study: Study) -> Results:
    """Fig. 7: the grid of α and β."""
    steps = study.pick(full=[1e-4, 1e-3, 1e-2, 1e-1, 1.0], reduced=[1e-4, 1e-2, 1.0])
    points = {f"α {a:g}, β {b:g}": (a, b) for a, b in product(steps, steps)}
    variants = {name: {"local_weight": a, "global_weight": b} for name, (a, b) in points.items()}
    for preset, runs in _runs(study, variants, study.pick(full=["cub", "uci"], reduced=["cub"])):
        runs = runs.join(pd.DataFrame(points, index=["α", "β"]).T, on="method")
        table = tables.summarize(runs, rows=["dataset", "α"], columns="β")
        yield preset, table.add_prefix("β ")
        yield preset, figures.heatmap(runs, "β", "α")


def similarity(study: Study) -> Results:
    """Fig. 1 and 6: how like its neighbours an imputed node is."""
    variants = [_RECONSTRUCTION, "no local loss", "no prototypes", _WHOLE]
    for preset, runs in _runs(study, variants, ["cub"], [0.5, 0.7]):
        cosines = ["same_class", "other_class"]
        runs = runs.assign(**{m: 100 * tables.values(runs, m) for m in cosines})
        measures = [*cosines, "imputed_acc"]
        yield preset, tables.compare(runs, ["wrong_edges", *measures], rows=["rate", "method"])
        for measure in measures:
            yield f"{preset}-gain-{measure}", tables.against(runs, _WHOLE, measure)
        yield preset, pictures.neighborhoods(runs)


def tsne(study: Study) -> Results:
    """Fig. 5: the fused representation in the plane, on the first mask."""
    first, datasets = replace(study, masks=1), ["ytf10", "uci"]
    for preset, runs in _runs(
        first, [_RECONSTRUCTION, _WHOLE], datasets, measure=score_with_layout
    ):
        yield preset, tables.summarize(runs, "silhouette", digits=2)
        yield preset, pictures.layouts(runs)


EXPERIMENTS = {f.__name__: f for f in (comparison, rates, losses, parts, weights, similarity, tsne)}


def main(arguments: Sequence[str] | None = None) -> None:
    run_script(
        __doc__,
        EXPERIMENTS,
        arguments,
        paper="lrgr",
        datasets=_DATASETS,
        presets=["paper", "default"],
        full_masks=5,
    )


if __name__ == "__main__":
    main()
