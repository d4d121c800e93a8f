"""Random tables read back equal or raise, and damaged ones raise nothing unexpected."""

import csv
import io
import warnings

import numpy as np
import pandas as pd
import pytest

import mvgraph as mvg

CASES = 25  # for each seed
LETTERS = list("ABCDEFGHKLMNPRSTVZ")


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def random_frame(rng):
    """Samples in rows. Samples are named in a series, and each feature has its own level."""
    n, width = rng.integers(6, 30), rng.integers(5, 25)
    numbers = rng.choice(900, n, replace=False) + 100
    style = pick(rng, "K-{}", "0{}", "Jörg {}", "TCGA-AB-1{}-01", "S{}", "{}_b", "50{}")
    words = ["".join(rng.choice(LETTERS, rng.integers(3, 6))) for _ in range(width)]
    features = pick(
        rng,
        [f"{word}{pick(rng, '', j, f'-{j}', f'{j}ä')}" for j, word in enumerate(words)],
        [f"ENSG{rng.integers(10**10):011}" for _ in words],
        [f"{word} (µg, {j})" if j % 2 else word for j, word in enumerate(words)],
    )
    levels = rng.permutation(np.linspace(1, 30, width))
    values = levels + rng.normal(size=(n, width)) * 0.3
    values = pick(rng, values.round(2), (values * 150).round(), (values - 9).round(4))
    holes = rng.random(values.shape) < pick(rng, 0, 0.05)
    frame = pd.DataFrame(np.where(holes, np.nan, values), map(style.format, numbers), features)
    return frame.loc[:, ~frame.columns.duplicated()]


def random_text(rng, frame):
    """The frame as some program might write it, with the file's suffix."""
    separator, decimal = pick(rng, ",.", ";,", ";.", "\t.", "\t,", "|.", " .")
    unknown = pick(rng, "NA", "NaN", *[""] * (separator != " "))
    grouped = rng.random() < 0.2
    marks = str.maketrans(",.", ".,") if decimal == "," else {}

    def cell(x):
        return unknown if x != x else format(x, ",.10g" if grouped else ".10g").translate(marks)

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
    if rng.random() < 0.2:  # R's row numbers
        rows = [[str(i or ""), *row] for i, row in enumerate(rows)]
    if not rows[0][0] and (separator == " " or rng.random() < 0.5):
        del rows[0][0]

    text = io.StringIO()
    text.write(pick(rng, "", "", "Cohort\n\n", "# made by a script, in 2020\n"))
    quoting = pick(rng, csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    end = pick(rng, "\n", "\r\n")
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=end).writerows(rows)
    return text.getvalue(), pick(rng, ".txt", ".txt.gz", "", *[".csv"] * (separator != " "))


def outcome(rng, write):
    frame = random_frame(rng)
    text, suffix = random_text(rng, frame)
    encoding = pick(rng, "utf-8", "utf-8-sig", "utf-16", "cp1252")
    paths = {"t": write(f"t{suffix}", text.encode(encoding))}
    if rng.random() < 0.5:
        paths["u"] = write("u.csv", frame.iloc[1:, :2].add_prefix("x_").to_csv(index_label="id"))
    try:
        graph = mvg.read(paths)
    except ValueError as error:
        return str(error)
    assert graph.sample_ids.tolist() == frame.index.tolist(), text
    assert graph.column_names("t").tolist() == frame.columns.tolist(), text
    np.testing.assert_allclose(graph.to_views()["t"], frame, rtol=1e-6, err_msg=text)
    return None


@pytest.mark.parametrize("seed", range(8))
def test_a_table_reads_back_equal_or_raises(seed, write):
    rng = np.random.default_rng(seed)
    errors = [error for _ in range(CASES) if (error := outcome(rng, write))]
    assert len(errors) < CASES / 2, errors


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


def survives(rng, write):
    frame = random_frame(rng).iloc[: rng.integers(1, 9), : rng.integers(1, 6)]
    text = pick(
        rng,
        random_text(rng, frame)[0],
        frame.stack().rename_axis(["sample", "feature"]).to_csv(),
        frame.assign(sex="F").to_csv(),
        f"#1.2\n{len(frame)}\t{frame.shape[1] - 1}\n" + frame.to_csv(sep="\t"),
    )
    path, sound = write("t.txt", damaged(rng, text.encode())), write("u.csv", frame.to_csv())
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
            return mvg.read(**{"source": sound, **call}, **options).num_samples > 0
    except (ValueError, MemoryError) as error:
        if not any(word in str(error) for word in ("t.txt", "u.csv", "View", "Sample")):
            raise
        return True


@pytest.mark.parametrize("seed", range(8))
def test_a_damaged_table_is_read_or_refused_by_name(seed, write):
    rng = np.random.default_rng(seed)
    assert all(survives(rng, write) for _ in range(CASES))
