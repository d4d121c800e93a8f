"""Compare methods on the same shuffled rows and masks.

python -m experiments.panel GraphConsensus SI3 "LRGR(local_weight=0)" imml.NEMO kmeans
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from experiments.cases import GROUPS, Case
from experiments.methods import build
from experiments.runner import run, table


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="+")
    parser.add_argument(
        "--cases",
        nargs="+",
        default=["panel"],
        help=f"{', '.join(GROUPS)}, or name[:protocol:rate[:unequal]]",
    )
    parser.add_argument("--masks", type=int, default=5)
    parser.add_argument(
        "--show",
        nargs="+",
        default=["acc"],
        help="acc, nmi, ari, f_score, purity, start_acc, ece, confident_acc, doubtful_acc, "
        "clusters, seconds",
    )
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time; keep 1 for timings")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("results"),
        help="runs stored here are not repeated until mvgraph changes",
    )
    options = parser.parse_args(arguments)

    for method in options.methods:
        build(method, 2, 0)  # a mistyped name fails now, not after the other methods' runs
    cases = [case for name in options.cases for case in GROUPS.get(name) or [Case.parse(name)]]
    runs = run(
        options.methods, list(dict.fromkeys(cases)), options.masks, options.out, options.jobs
    )
    runs.drop(columns="versions").to_csv(options.out / "runs.csv", index=False)
    print(*(table(runs, column) for column in options.show), sep="\n\n")
    if "error" in runs:
        for failure in runs.dropna(subset="error").itertuples():
            print(
                f"{failure.method} failed on {failure.case}, mask {failure.mask}: {failure.error}"
            )
        raise SystemExit(1)


if __name__ == "__main__":
    main()
