"""Compare methods on the same shuffled rows and masks.

python -m experiments.panel GraphConsensus SI3 "LRGR(local_weight=0)" imml.NEMO kmeans
"""

from collections.abc import Sequence

from experiments import tables
from experiments.cases import GROUPS, Case
from experiments.methods import build
from experiments.options import positive_int, report_unfinished, run_with, runner_parser


def main(arguments: Sequence[str] | None = None) -> None:
    parser = runner_parser(__doc__)
    parser.add_argument("methods", nargs="+")
    parser.add_argument(
        "--cases",
        nargs="+",
        default=["panel"],
        help=f"{', '.join(GROUPS)}, or name[:protocol:rate[:unequal]], where a name may be a file",
    )
    parser.add_argument("--masks", type=positive_int, default=5)
    parser.add_argument(
        "--show",
        nargs="+",
        default=["acc"],
        help="acc, nmi, ari, f_score, purity, start_acc, ece, confident_acc, doubtful_acc, "
        "clusters, seconds, cpu_seconds",
    )
    options = parser.parse_args(arguments)
    try:
        cases = [case for name in options.cases for case in GROUPS.get(name) or [Case.parse(name)]]
        for method in options.methods:
            build(method, 2, 0)
    except (TypeError, ValueError) as error:
        parser.error(str(error))

    runs = run_with(options, options.methods, cases, options.masks)
    for measure in options.show:
        table = tables.summarize(runs, measure, mean=True).rename_axis(index=measure)
        tables.save(table, options.out / f"panel-{measure}")
        print(tables.markdown(table), end="\n\n")
    details = ["settings", "code", "versions", "traceback"]
    runs.drop(columns=details, errors="ignore").to_csv(options.out / "runs.csv", index=False)
    report_unfinished(runs)


if __name__ == "__main__":
    main()
