"""Tables of mean ± standard deviation over masks, in Markdown and LaTeX."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.storage import DONE, FAILED, NOT_RUN

_SHARES = ("acc", "nmi", "ari", "f_score", "purity", "ece")
_ABSENT = "–"
_LATEX = {
    **{c: f"\\{c}" for c in "&%$#_{}"},
    **{c: f"{{{c}}}" for c in "[]*"},  # at the start of a row, these would belong to the \\
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "−": "$-$",
    "–": "--",
    "³": "$^3$",
    "α": r"$\alpha$",
    "β": r"$\beta$",
}


def values(runs: pd.DataFrame, measure: str) -> pd.Series:
    """One measure of each run, NaN where there is none. Scores against classes are in percent."""
    unit = 100 if measure in _SHARES or measure.endswith("_acc") else 1
    return unit * runs.reindex(columns=[measure])[measure].astype(float)


def summarize(
    runs: pd.DataFrame,
    measure: str = "acc",
    *,
    rows: str | Sequence[str] = "case",
    columns: str = "method",
    digits: int = 1,
    mean: bool = False,
) -> pd.DataFrame:
    """A table of "mean ± sd" over masks, with `rows` down and `columns` across in the runs' order.

    A cell with a run that failed or was not run says so: a mean of the rest would flatter it. With
    `mean`, a last row averages each column whose cells are all there.
    """
    keys = [rows] if isinstance(rows, str) else list(rows)
    if runs.duplicated([*keys, columns, "mask"]).any():
        raise ValueError(
            f"Some cell of {keys} by {columns!r} has two runs of one mask, from other cases or "
            "other code. Choose among the runs, or add a column to rows."
        )
    runs = runs.assign(value=values(runs, measure))
    runs = runs.astype(dict.fromkeys([*keys, columns], str))
    groups = runs.groupby([*keys, columns], sort=False)
    order = {"index": runs.set_index(keys).index.unique(), "columns": runs[columns].unique()}
    table = groups[["value", "status"]].apply(_cell, digits).unstack().reindex(**order)
    if mean:
        means = groups["value"].apply(lambda cell: cell.mean(skipna=False)).unstack()
        last = "mean" if len(keys) == 1 else ("mean", *[""] * (len(keys) - 1))
        table = table.astype(object)  # pandas 3.1 fails to add a row to a lone column of text
        table.loc[last, :] = means.mean(skipna=False).dropna().map(f"{{:z.{digits}f}}".format)
    return table.fillna(_ABSENT)


def compare(
    runs: pd.DataFrame,
    measures: Sequence[str],
    *,
    rows: str | Sequence[str] = ("case", "method"),
    digits: int = 1,
) -> pd.DataFrame:
    """As `summarize`, with a column for each of the `measures`."""
    parts = (
        summarize(runs.assign(name=m), m, rows=rows, columns="name", digits=digits)
        for m in measures
    )
    return pd.concat(parts, axis=1)


def _cell(runs: pd.DataFrame, digits: int) -> str:
    for status in FAILED, NOT_RUN:
        if (runs["status"] == status).any():
            return status
    if (value := runs["value"]).isna().any():
        return _ABSENT
    spread = f" ± {value.std():.{digits}f}" if len(value) > 1 else ""
    return f"{value.mean():z.{digits}f}{spread}"


def gains(
    runs: pd.DataFrame,
    baseline: Any,
    measure: str = "acc",
    *,
    of: str = "method",
    within: Sequence[str] = ("case",),
) -> pd.DataFrame:
    """The other runs, with `measure` less that of the `baseline` method on the same case and mask.

    Masks differ more than close methods do, so these pairs show what two means would hide. To pair
    by other columns, name the one that holds `baseline` in `of`, and those to match in `within`.
    """
    runs = runs.assign(**{measure: runs.get(measure, float("nan"))})
    is_baseline, keys = runs[of] == baseline, [*within, "mask"]
    if not is_baseline.any():
        raise ValueError(f"{baseline!r} is not among {runs[of].unique().tolist()}.")
    base = runs.loc[is_baseline, [*keys, "status", measure]]
    pairs = runs[~is_baseline].merge(base, on=keys, suffixes=("", "_base"), validate="m:1")
    status = pairs["status"].where(pairs["status"] != DONE, pairs["status_base"])
    return pairs.assign(status=status, **{measure: pairs[measure] - pairs[f"{measure}_base"]})


def against(runs: pd.DataFrame, baseline: str, measure: str = "acc") -> pd.DataFrame:
    """A table of `baseline`'s figure on each case, and below it each other method's `gains`."""
    first = runs[runs["method"] == baseline]
    others = gains(runs, baseline, measure)
    others["method"] += f", less {baseline}"
    return summarize(pd.concat([first, others]), measure, rows="method", columns="case")


def markdown(table: pd.DataFrame) -> str:
    """The table in GitHub's Markdown."""
    # An underscore inside a word is no emphasis, and stays readable on a terminal.
    special = re.compile(r"[\\|*`<\[$~&]|(?<![^\W_])_|_(?![^\W_])")
    head, *body = ([special.sub(r"\\\g<0>", cell) for cell in row] for row in _lines(table))
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))


def latex(table: pd.DataFrame) -> str:
    """The table as a ``tabular`` for the package booktabs."""
    escapes = str.maketrans(_LATEX)
    head, *body = (
        " & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in _lines(table)
    )
    begin = rf"\begin{{tabular}}{{{'l' * table.index.nlevels}{'r' * table.shape[1]}}}"
    return "\n".join(
        [begin, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    )


def save(table: pd.DataFrame, stem: str | Path) -> None:
    """Write ``stem.md`` and ``stem.tex``."""
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    for suffix, render in ("md", markdown), ("tex", latex):
        Path(f"{stem}.{suffix}").write_text(render(table) + "\n", encoding="utf-8")


def _lines(table: pd.DataFrame) -> list[list[str]]:
    flat = table.reset_index(allow_duplicates=True)
    lines = [flat.columns, *flat.itertuples(index=False)]
    return [[" ".join(str(cell).split()) for cell in line] for line in lines]
