"""Random tables read back equal or raise, and damaged ones raise nothing unexpected."""

import ast
import csv
import io
import warnings

import numpy as np
import pandas as pd
import pytest

import mvgraph as mvg
from mvgraph.cli.messages import KEYWORD

CASES = 25  # for each seed
LETTERS = list("ABCDEFGHKLMNPRSTVZ")


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def random_frame(rng):
    """Samples in rows. Each side has words or a series, and each feature its own level."""
    n, width = rng.integers(6, 30), pick(rng, *rng.integers(6, 25, 3), 300)
    numbers = rng.choice(900, n, replace=False) + 100
    style = pick(rng, "K-{}", "0{}", "Jörg {}", "TCGA-AB-1{}-01", "S{}", "{}_b", "50{}")
    words = ["".join(rng.choice(LETTERS, rng.integers(4, 7))) for _ in range(width + n)]
    samples = pick(rng, *[list(map(style.format, numbers))] * 3, [w.title() for w in words[width:]])
    features = pick(
        rng,
        [f"{word}{pick(rng, '', j, f'-{j}', f'{j}ä')}" for j, word in enumerate(words[:width])],
        [f"ENSG{rng.integers(10**10):011}" for _ in range(width)],
        [f"AT1G{j:05}" for j in range(width)] if width > 99 else words[:width],
        [f"{word} (µg, {j})" if j % 2 else word for j, word in enumerate(words[:width])],
    )
    values = rng.permutation(np.linspace(2, 30, width)) + rng.normal(size=(n, width)) * 0.3
    floored = np.where(rng.random(values.shape) < 0.05, 1, values.round(3))
    values = pick(rng, values.round(2), (values * 150).round(), (values - 9).round(4), floored)
    holes = rng.random(values.shape) < pick(rng, 0, 0.05)
    frame = pd.DataFrame(np.where(holes, np.nan, values), samples, features)
    return frame.loc[~frame.index.duplicated(), ~frame.columns.duplicated()]


def random_text(rng, frame):
    """The frame as some program might write it, with the file's suffix."""
    separator, decimal = pick(rng, ",.", ";,", ";.", "\t.", "\t,", "|.", " .")
    unknown = pick(rng, "NA", "NaN", *[""] * (separator != " "))
    whole, fraction = pick(rng, *[(".10g", ".10g")] * 3, (",.10g", ",.10g"), (".10g", ".3f"))
    marks = str.maketrans(",.", ".,") if decimal == "," else {}

    def cell(x):
        return unknown if x != x else format(x, fraction if x % 1 else whole).translate(marks)

    turned = rng.random() < 0.5
    table = frame.T if turned else frame
    if rng.random() < 0.15:
        closing = table.agg(pick(rng, ["sum"], ["mean", "std"])).round(2)
        table = pd.concat([table, closing.set_axis(["Somme", "Écart"][: len(closing)])])
    corners = ["gene", "Symbol", "sample", "ID", "Merkmal"] if turned else ["id", "patient", "Wer"]
    rows = [[pick(rng, "", *corners), *table.columns]]
    rows += [
        [name, *map(cell, values)] for name, values in zip(table.index, table.values, strict=True)
    ]
    if turned and rng.random() < 0.5:
        place = pick(rng, 1, len(rows[0]))
        rows[0].insert(place, pick(rng, "Entrez_Gene_Id", "Laenge", "info"))
        kind = pick(rng, "{}", "a 5' end; {}")
        for row in rows[1:]:
            row.insert(place, kind.format(rng.integers(10**5, 10**6)))
    if rng.random() < 0.2 and (rows[0][0] or separator != " "):  # R's row numbers
        rows = [[str(i or ""), *row] for i, row in enumerate(rows)]
    if not rows[0][0] and (separator == " " or rng.random() < 0.5):
        del rows[0][0]

    text = io.StringIO()
    text.write(pick(rng, "", "", "Cohort\n\n", "# made by a script, in 2020\n"))
    quoting = pick(rng, csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    end = pick(rng, "\n", "\r\n")
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=end).writerows(rows)
    return text.getvalue(), pick(rng, ".txt", ".txt.gz", "", *[".csv"] * (separator != " "))


def random_file(rng, frame, write):
    kind = pick(rng, *["text"] * 6, "long", "gct", "xlsx", "parquet")
    table = pick(rng, frame, frame.T)
    if kind == "long":
        names = pick(rng, ["sample", "feature"], ["patient", "test"], ["Var1", "Var2"])
        rows = frame.melt(ignore_index=False).reset_index().set_axis([*names, "x"], axis=1)
        return write("t.csv", rows.to_csv(index=False))
    if kind == "gct":
        body = frame.T.assign(Description="none")[["Description", *frame.index]]
        return write("t.gct", "#1.2\n{1}\t{0}\n".format(*frame.shape) + body.to_csv(sep="\t"))
    if kind != "text":
        pytest.importorskip("python_calamine")
        (table.to_excel if kind == "xlsx" else table.to_parquet)(data := io.BytesIO())
        return write(f"t.{kind}", data.getvalue())
    text, suffix = random_text(rng, frame)
    return write(f"t{suffix}", text.encode(pick(rng, "utf-8", "utf-8-sig", "utf-16", "cp1252")))


def is_right(graph, frame):
    return (
        graph.sample_ids.tolist() == frame.index.tolist()
        and np.array_equal(graph.column_names("t"), frame.columns)
        and np.allclose(graph.to_views()["t"], frame, rtol=1e-6, atol=6e-4, equal_nan=True)
    )


def advice_helps(paths, frame, error, options, tries=4):
    """Whether some chain of the options that the errors name ends in the right graph."""
    for advice in (match for match in KEYWORD.finditer(str(error)) if match[2] and tries):
        more = options | {advice[1]: ast.literal_eval(advice[2])}
        try:
            if is_right(mvg.read(paths, **more), frame):
                return True
        except ValueError as further:
            if more != options and advice_helps(paths, frame, further, more, tries - 1):
                return True
    return False


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(8))
def test_a_table_reads_back_equal_or_its_error_leads_there(seed, write):
    rng = np.random.default_rng(seed)
    for _ in range(CASES):
        frame = random_frame(rng)
        paths = {"t": random_file(rng, frame, write)}
        if rng.random() < 0.5:
            other = frame.iloc[1:, :2].add_prefix("x_")
            paths["u"] = write("u.csv", other.to_csv(index_label="id"))
        try:
            graph = mvg.read(paths)
        except ValueError as error:
            assert advice_helps(paths, frame, error, {}), error
        else:
            assert is_right(graph, frame), paths["t"].read_bytes()[:600]


def damaged(rng, data):
    pieces = [
        b'"',
        b"\n",
        b",",
        b"\t",
        b";",
        b" ",
        b"#",
        b"\0",
        b"\xff",
        b"1e999",
        b"NA",
        b"id",
        b"",
    ]
    for _ in range(rng.integers(1, 5)):
        start = rng.integers(pick(rng, len(data), min(len(data), 80)) + 1)
        length = pick(rng, 0, 1, rng.integers(40), len(data))
        data = data[:start] + pick(rng, *pieces) * rng.integers(1, 4) + data[start + length :]
    return data


def read_damaged(rng, write):
    frame = random_frame(rng).iloc[: rng.integers(1, 9), : rng.integers(1, 6)]
    text = pick(
        rng,
        random_text(rng, frame)[0],
        frame.stack().rename_axis(["sample", "feature"]).to_csv(),
        frame.assign(sex="F").to_csv(),
        f"#1.2\n{len(frame)}\t{frame.shape[1] - 1}\n" + frame.to_csv(sep="\t"),
    )
    data = pick(rng, *[text.encode()] * 3, random_file(rng, frame, write).read_bytes())
    path, sound = write("t.txt", damaged(rng, data)), write("u.csv", frame.to_csv())
    options = pick(
        rng,
        *[{}] * 4,
        {"transpose": True},
        {"header": bool(rng.integers(2))},
        {"id_column": pick(rng, 0, 1, False)},
        {"id_pattern": r"\d+"},
        {"keep_columns": "*A*"},
    )
    call = pick(
        rng, *[{"source": path}] * 2, {"source": [path, sound]}, {"labels": path}, {"obs": path}
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", UserWarning)
            mvg.read(**{"source": sound, **call}, **options)
    except (ValueError, MemoryError) as error:
        assert any(word in str(error) for word in ("t.txt", "u.csv", "View", "Sample")), error


@pytest.mark.parametrize("seed", range(8))
def test_a_damaged_table_is_read_or_refused_by_name(seed, write):
    rng = np.random.default_rng(seed)
    for _ in range(CASES):
        read_damaged(rng, write)
