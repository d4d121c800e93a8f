"""The commands, their options and their help. Each imports its work only when it runs."""

from pathlib import Path
from typing import Any

import click

from mvgraph import __version__
from mvgraph.cli import options, reading
from mvgraph.cli.outputs import CLUSTERS, MODEL, REPORT, staged

Files = tuple[str, ...]


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="mvgraph %(version)s")
def program() -> None:
    """Cluster samples that were measured in several ways, though not all in every way.

    \b
      mvgraph demo
      mvgraph cluster rna.csv mirna.csv protein.csv -k 3 -o out/
    """


@program.command()
@options.files
@click.option(
    "-k",
    "--clusters",
    default="auto",
    callback=options.parse_count,
    metavar="K",
    help="The number of clusters, or a range such as 2-9. By default it is chosen.",
)
@options.output("folder")
@click.option("--no-report", is_flag=True, help="Leave the report out.")
@options.scaling
@options.fitting
@reading.labels
@reading.options
def cluster(
    files: Files,
    clusters: int | range | str,
    output: Path,
    force: bool,
    no_report: bool,
    scaling: str | dict[str, str],
    method: str,
    seed: int,
    device: str,
    **given: Any,
) -> None:
    """Cluster the samples, and write a report.

    The results are clusters.csv, model.mvg and report.html.

    FILES are tables (text, Excel, Parquet), .mat or .npz files, or single-cell data (10x, .h5ad,
    .h5mu, zarr). They are joined by sample ID. A view is named after its file, unless you write
    NAME=FILE.
    """
    keywords = reading.keywords(given)
    # A report that is not made anew is claimed too, or it would stay beside another fit's clusters.
    with staged(output, [CLUSTERS, MODEL, REPORT], force) as stage:
        from mvgraph.cli import fitting

        estimator = fitting.estimator(method, clusters, seed, device, scaling)
        fitting.cluster(files, keywords, estimator, stage, with_report=not no_report)


@program.command()
@options.files
@reading.labels
@reading.options
def inspect(files: Files, **given: Any) -> None:
    """Say what is understood of the files, or describe a model.

    FILES are as for cluster, or else one saved model.
    """
    keywords = reading.keywords(given)
    from mvgraph.cli import describe

    describe.files(files, keywords)


@program.command()
@options.model
@options.files
@options.output("file")
@options.device
@reading.options
def predict(
    model: Path, files: Files, output: Path, force: bool, device: str, **given: Any
) -> None:
    """Assign new samples to a model's clusters.

    MODEL is a saved model, or the folder that cluster wrote. FILES may hold any of its views. Each
    is matched to a view by its name, or else by its column names; NAME=FILE says which it is.
    """
    keywords = reading.keywords(given)
    with staged(output.parent, [output.name], force) as stage:
        from mvgraph.cli import applying

        applying.predict(applying.load(model, device), files, keywords, stage / output.name)


@program.command()
@options.model
@options.files
@options.output("folder")
@options.device
@reading.options
def impute(model: Path, files: Files, output: Path, force: bool, device: str, **given: Any) -> None:
    """Estimate the views that samples lack.

    MODEL and FILES are as for predict; the files may be those that were clustered. For each view it
    writes VIEW.imputed.csv, in the view's own units, and VIEW.uncertainty.csv.
    """
    keywords = reading.keywords(given)
    from mvgraph.cli import applying

    fitted = applying.load(model, device)
    names = [name for view in fitted.schema_.views for name in applying.imputed_names(view)]
    with staged(output, names, force) as stage:
        applying.impute(fitted, files, keywords, stage)


@program.command()
@options.output("folder", default="mvgraph-demo")
@options.fitting
def demo(output: Path, force: bool, method: str, seed: int, device: str) -> None:
    """Write three example tables, and cluster them.

    They describe scikit-learn's handwritten digits, and half of the samples lack a view or two.
    Nothing is downloaded. To try other options on them, start from:

    \b
      cd mvgraph-demo
      mvgraph cluster profiles.csv gradients.csv fourier.csv -k 10 --labels labels.csv -o again/
    """
    tables = ["profiles.csv", "gradients.csv", "fourier.csv", "labels.csv"]
    with staged(output, [*tables, CLUSTERS, MODEL, REPORT], force) as stage:
        from mvgraph.cli import example, fitting

        example.write_digits(stage)
        *files, labels = (str(stage / name) for name in tables)
        fitting.cluster(
            files, {"labels": labels}, fitting.estimator(method, 10, seed, device), stage
        )
