"""Tables as labs' programs write them, read through Python and through the command line."""

import ast
import gzip
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mvgraph as mvg
from mvgraph.cli.messages import KEYWORD, in_shell_terms

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
IDS = [f"K{7 * i + 20}" for i in range(10)]
GENES = ["ABL1", "MYC", "H3F3A", "KIT", "HLA-B", "NF2"]
#: Samples in rows. Each gene has its own level, as in real data.
X = pd.DataFrame((RNG.normal(size=(10, 6)) / 2 + [2, 9, 5, 12, 3, 7]).round(2), IDS, GENES)
P = pd.DataFrame(RNG.normal(size=(8, 3)).round(2), IDS[:1:-1], ["actin", "p_53", "Ki67"])
COUNTS = (X * 9).round().astype(int)
LARGE = (X * [400, 90, 150, 80, 300, 140]).round().astype(int)
ENTREZ = [25, 4609, 3020, 3815, 3106, 4771]
TISSUES = pd.DataFrame(
    (RNG.normal(size=(4, 120)) + RNG.normal(8, 2, 120)).round(2), ["liver", "lung", "gut", "skin"]
).add_prefix("M")
BARCODES = [f"TCGA-Q{i % 3}-{7000 + i}" for i in range(10)]


def csv(frame, corner="", sep=",", **options):
    return frame.to_csv(index_label=corner, sep=sep, lineterminator="\n", **options)


def in_columns(frame, corner, before=(), after=()):
    """A row for each feature, with annotation columns on both sides."""
    table = frame.T.assign(**dict(after))
    for position, (name, cells) in enumerate(dict(before).items()):
        table.insert(position, name, cells)
    return csv(table, corner, "\t", quoting=3)


def from_r(frame):
    """As write.table has it: spaces, quoted names, and none above the row names."""
    return frame.to_csv(sep=" ", quoting=2, index_label=False)


def grouped(frame, mark):
    return frame.map(lambda value: f"{value:,}".replace(",", mark))


def long(names):
    views = {"rna": X, "protein": P}
    rows = [(*key, v, x) for v, frame in views.items() for key, x in frame.stack().items()]
    return pd.DataFrame(rows, columns=names).to_csv(index=False)


def numbered(frame, name):
    """As write.csv has a data frame with a numeric ID."""
    table = by_number(frame).rename_axis(name).reset_index()
    return csv(table.set_axis(range(1, len(frame) + 1)))


def by_number(frame):
    return frame.rename(lambda name: str(int(name[1:]) ** 3 % 9973 + 1000))


def barcoded(frame, ending="", dash="-"):
    return frame.rename(lambda name: (BARCODES[IDS.index(name)] + ending).replace("-", dash))


def counted(frame, running, name):
    return csv(frame.reset_index(names=name).set_axis(range(1, len(frame) + 1)), running)


def ids_last(frame, name):
    return csv(frame.assign(**{name: by_number(frame).index}).set_axis(range(1, len(frame) + 1)))


def amid(frame, name, cells):
    return pd.concat([frame.iloc[:, :3].assign(**{name: cells}), frame.iloc[:, 3:]], axis=1)


def closed(frame, *names):
    return pd.concat([frame, *((frame.min() / 2).to_frame(name).T for name in names)])


def stacked(frame, name):
    return frame.stack().rename_axis([name, "Assay"]).reset_index(name="NPX")


def lfq(frame):
    return frame.rename("LFQ intensity {}".format)


GCT = "#1.2\n6\t10\n" + in_columns(X, "Name", {"Description": ['a 3" arm', *"bcdef"]})
GCT_3 = in_columns(X, "id", {"size": ENTREZ}).replace("\n", "\ndose\tna" + "\t1" * 10 + "\n", 1)
GEO = '!Series_title\t"A 5" probe"\n\n!Sample_channel_count' + '\t"1"' * 10
GEO += "\n!series_matrix_table_begin\n" + csv(X.T, "ID_REF", "\t", quoting=2)
MAXQUANT = in_columns(
    lfq(COUNTS),
    "Protein IDs",
    {"Fasta headers": "a; b", "Peptides": 3, **{f"Intensity {i}": 2 * COUNTS.T[i] for i in IDS}},
    {"Reverse": "", "id": range(6), "Peptide IDs": "1;2;3"},
)
FEATURE_COUNTS = '# Program:featureCounts; Command:"featureCounts" "-a"\n' + in_columns(
    COUNTS,
    "Geneid",
    {"Chr": [*"12X45", "6;6"], "Start": ENTREZ, "End": ENTREZ, "Strand": "+", "Length": 80},
)
RSEM = in_columns(X, "Hybridization REF").replace("\n", "\ngene_id" + "\tcount" * 10 + "\n", 1)
NAMELESS = X.set_axis(["ABL1", "", "KIT", "KIT", "HLA-B", "NF2"], axis=1)
SUMMARIES = pd.concat([X, X.agg(["mean", "std", "median"]).round(2).set_axis([*"μσm"])])

SIGNED = X[:6].set_axis([f"{a}_{b}" for a in ("CD", "WT") for b in ("pos", "start", "mass")])
ENSEMBL = X.set_axis([f"ENSG{n:011}" for n in ENTREZ], axis=1)
BATCHED = X.T.rename_axis("gene").set_axis(pd.MultiIndex.from_arrays([IDS, [1, 2] * 5]), axis=1)
FLOORED = csv(X.map("{:.3f}".format).mask(X < 3, "1"), "id", "\t")
FILLED = pd.concat([X[:8], X[:8].mean().to_frame(IDS[8]).T])
WORDS = [a + b + c for a in "bdfgklmn" for b in "aeiou" for c in "rst"]
NAMED = pd.DataFrame(RNG.normal(size=(40, 6)).round(2), WORDS[:40]).add_prefix("hog_")
SENSORS = NAMED.set_axis([f"engine{i}" for i in range(40)]).rename(columns=lambda c: f"s{c[-1]}")
MANY = pd.DataFrame(
    (RNG.normal(size=(1000, 6)) + range(6)).round(2), [f"CSM{i:03}" for i in range(1000)], GENES
)
RATIOS = pd.DataFrame(RNG.normal(size=(4, 120)).round(2), TISSUES.index, WORDS)
EMBEDDED = MANY.sub(np.arange(6)).round(2).set_axis(NAMED.columns, axis=1)
LOCI = EMBEDDED.T.set_axis(IDS[:6]).rename(columns=lambda c: "AT1G" + c[3:])
HITS = pd.DataFrame(np.eye(10, 6, dtype=int), [f"WT_{i + 1}" for i in range(10)], GENES)
CV = (100 * X.std() / X.mean()).to_frame("VK").T
DEEP = pd.concat([COUNTS, 40 * COUNTS[:1].set_axis(["Ctrl"])])
CODES = {
    "rising": [3, 17, 40, 41, 96, 230, 231, 500, 777, 1204],
    "shuffled": [4, 9, 1, 7, 10, 2, 6, 3, 8, 5],
    "of one length": [70412, 31877, 90233, 15508, 48821, 66019, 20774, 83150, 57346, 39902],
}
DOTTED = {
    "as typed": ["1.1", "1.2", "1.10", "1.11", "2.1", "2.4", "2.20", "3.3", "3.7", "3.12"],
    "padded": [f"{site}.{i:02}" for site in (1, 2) for i in range(1, 6)],
}
SPENT = amid(X, "cost", CODES["of one length"])
SIZED = amid(X, "cells", LARGE.KIT).reset_index(drop=True)
RANKS = X.rank(method="first").astype(int)
TALLIES = HITS.set_axis(IDS).set_axis(["run", "plate", "name", "goal", "team", "win"], axis=1)

#: The files, and the views that they hold. None needs an option.
SETTLED = {
    "genes in rows": ({"a.txt": in_columns(X, "Hugo_Symbol")}, [X]),
    "genes and samples shared": (
        {"a.txt": in_columns(X, "Hugo_Symbol"), "b.txt": in_columns(-X, "Hugo_Symbol")},
        [X, -X],
    ),
    "only samples shared": ({"a": from_r(X.T), "b.gz": in_columns(P, "sample")}, [X, P]),
    "both ways": ({"a.csv": csv(X, "patient"), "b.csv": csv(P.T)}, [X, P]),
    "Entrez": ({"a.txt": in_columns(X, "Hugo_Symbol", {"Entrez_Gene_Id": ENTREZ})}, [X]),
    "featureCounts": ({"a.txt": FEATURE_COUNTS}, [COUNTS]),
    "lists in cells": ({"a.txt": in_columns(X, "Protein", after={"hits": "1;2;" * 40})}, [X]),
    "blank and repeated genes": ({"a.txt": in_columns(NAMELESS, "Hugo_Symbol")}, [NAMELESS]),
    "two header rows": ({"a.txt": RSEM}, [X]),
    "GCT": ({"a.gct": GCT}, [X]),
    "GCT 1.3": ({"a.gct": "#1.3\n6\t10\t1\t1\n" + GCT_3}, [X]),
    "GEO": ({"a.txt.gz": GEO + "!series_matrix_table_end\n"}, [X]),
    "row numbers": (
        {"a.csv": numbered(X, "eid"), "b.csv": numbered(P, "eid")},
        [by_number(X), by_number(P)],
    ),
    "row numbers before counts": (
        {"a.csv": numbered(LARGE, "eid"), "b.csv": numbered(COUNTS[::-1], "eid")},
        [by_number(LARGE), by_number(COUNTS)],
    ),
    "one remark for all": ({"a.csv": csv(X.assign(remark="checked"), "id")}, [X]),
    "thousands by commas": ({"a.csv": csv(grouped(LARGE, ","), "id")}, [LARGE]),
    "thousands by spaces": ({"a.csv": csv(grouped(LARGE, "\u202f"), "id", ";")}, [LARGE]),
    "three decimals": ({"a.tsv": csv(X, "id", "\t", float_format="%.3f")}, [X]),
    "closing rows": ({"a.csv": csv(SUMMARIES, "id")}, [X]),
    "long": ({"a.csv": long(["sample", "feature", "view", "value"])}, [X, P]),
    "samples named like annotations": ({"a.txt": in_columns(SIGNED, "Hugo_Symbol")}, [SIGNED]),
    "accessions of genes": ({"a.csv": csv(ENSEMBL.T)}, [ENSEMBL]),
    "HTSeq's tallies": ({"a.csv": csv(ENSEMBL.T) + "__no_feature" + ",7" * 10}, [ENSEMBL]),
    "GEO SOFT": (
        {"a.soft": "^DATASET = 1\n!kind = x\n^SUBSET = 2\n" + in_columns(X, "ID_REF")},
        [X],
    ),
    "pandas' header rows": ({"a.csv": BATCHED.to_csv()}, [X]),
    "rows that end early": (
        {
            "a.txt": re.sub(
                "\t\n", "\n", in_columns(X, "Protein IDs", after={"No": ["+", *[""] * 5]})
            )
        },
        [X],
    ),
    "named people": ({"a.csv": csv(NAMED)}, [NAMED]),
    "compounds": ({"a.csv": csv(NAMED, "compound")}, [NAMED]),
    "sensors": ({"a.csv": csv(SENSORS, "identity")}, [SENSORS]),
    "many samples": ({"a.csv": csv(MANY, "ID")}, [MANY]),
    "embeddings": ({"a.csv": csv(EMBEDDED)}, [EMBEDDED]),
    "a floor among three decimals": ({"a.tsv": FLOORED}, [X.mask(X < 3, 1)]),
    "a running number before the IDs": (
        {"a.csv": counted(X, "ID", "SampleID"), "b.csv": counted(P, "Index", "SampleID")},
        [X, P],
    ),
    "IDs last, under two names": (
        {"a.csv": ids_last(X, "mrn"), "b.csv": ids_last(P, "record")},
        [by_number(X), by_number(P)],
    ),
    "counts of cells": (
        {"a.csv": csv(X.assign(cells=LARGE.KIT), "id")},
        [X.assign(cells=LARGE.KIT)],
    ),
    "last samples at the mean": ({"a.csv": csv(by_number(FILLED), "id")}, [by_number(FILLED)]),
    "closing rows before the IDs": (
        {"a.csv": SUMMARIES.assign(id=SUMMARIES.index).to_csv(index=False)},
        [X],
    ),
    "coefficients of variation": ({"a.csv": csv(pd.concat([SUMMARIES, CV]), "id")}, [X]),
    "text named for Excel": ({"a.xls": csv(X, "id", "\t")}, [X]),
    "TCGA's unknown cells": (
        {"a.txt": csv(X.mask(X < 2), "id", "\t", na_rep="[Not Available]")},
        [X.mask(X < 2)],
    ),
    "medians": ({"a.csv": csv(pd.concat([X, X.median().to_frame("Mediane").T]), "id")}, [X]),
    "long with a detection limit": (
        {"a.csv": stacked(X, "SampleID").assign(LOD=lambda t: t.Assay.map(X.min())).to_csv()},
        [X],
    ),
    "large numbers beside names": ({"a.csv": csv(SPENT, "id")}, [SPENT]),
    "counts amid fractions": ({"a.csv": SIZED.to_csv(index=False)}, [SIZED]),
    "ranks": ({"a.csv": csv(RANKS, "id")}, [RANKS]),
    "counts of words": ({"a.csv": csv(TALLIES, "id")}, [TALLIES]),
    "a measured run": ({"a.csv": csv(amid(X, "run", X.KIT), "id")}, [amid(X, "run", X.KIT)]),
    "dotted IDs that recur": (
        {f"{k}.csv": csv(x.set_axis(DOTTED["as typed"]), "tag") for k, x in enumerate([X, -X])},
        [X.set_axis(DOTTED["as typed"]), -X.set_axis(DOTTED["as typed"])],
    ),
    "long for one sample": ({"a.csv": stacked(X[:1], "sample").to_csv()}, [X[:1]]),
}

#: What the one warning must say. The other cases give none.
REMARKS = {
    "Entrez": "left out column 'Entrez_Gene_Id'",
    "featureCounts": "left out columns 'Chr', 'Start', 'End', 'Strand', 'Length'",
    "lists in cells": "left out column 'hits'",
    "two header rows": "left out line 2",
    "GCT": "left out column 'Description'",
    "GCT 1.3": "left out line 4; left out column 'size'",
    "one remark for all": "left out column 'remark'",
    "closing rows": "left out closing lines 12, 13, 14",
    "closing rows before the IDs": "left out closing lines 12, 13, 14",
    "coefficients of variation": "left out closing lines 12, 13, 14, 15",
    "medians": "left out closing line 12",
    "accessions of genes": "took the columns for the samples",
    "HTSeq's tallies": "left out closing line 8",
    "pandas' header rows": "left out lines 2, 3",
    "rows that end early": "lines 3, 4, 5 and 2 more end early",
    "a running number before the IDs": "left out column 'ID'. b.csv: left out column 'Index'",
    "long with a detection limit": "left out column 'LOD'",
}

#: Files that allow two readings: which of the error's options to follow, and the views then.
ASKING = {
    "a bare corner": ({"a.csv": csv(X.T)}, 0, [X]),
    "a bare corner, the other way": ({"a.csv": csv(X.T)}, 1, [X.T]),
    "tissues as samples": ({"a.csv": csv(TISSUES.T, "ID")}, 0, [TISSUES]),
    "Xena's corner": ({"a.tsv": in_columns(X, "sample")}, 0, [X]),
    "all names shared": ({"a.csv": csv(X.T), "b.csv": csv(-X.T)}, 0, [X, -X]),
    "an odd name": ({"a.txt": in_columns(X, "gene", {"GC": X.mean() / 20})}, 0, [X]),
    "an odd sample": (
        {"a.txt": in_columns(X.rename({"K83": "Pool"}), "gene", {"Entrez": ENTREZ})},
        1,
        [X.rename({"K83": "Pool"})],
    ),
    "lengths beside counts": ({"a.txt": in_columns(COUNTS, "Geneid", {"bp": ENTREZ})}, 0, [COUNTS]),
    "a deep control": ({"a.txt": in_columns(DEEP, "Geneid")}, 1, [DEEP]),
    "means beside tissues": (
        {"a.txt": in_columns(TISSUES, "Geneid", {"Mittel": TISSUES.mean().round(2)})},
        0,
        [TISSUES],
    ),
    "a statistic among the samples": (
        {"a.txt": in_columns(X, "Geneid", {"K1_mean": X.mean() + 1})},
        0,
        [X],
    ),
    "counts and their scaled copies": (
        {"a.txt": in_columns(pd.concat([COUNTS, X.rename("{}_norm".format)]), "Geneid")},
        1,
        [COUNTS],
    ),
    "a measure after each sample": (
        {
            "a.txt": in_columns(
                X.rename("{} Razor Intensity".format),
                "Protein IDs",
                {"Kept Total Count": 3, "Kept Unique Count": 2},
            )
        },
        0,
        [X.rename("{} Razor Intensity".format)],
    ),
    "log ratios": ({"a.csv": csv(RATIOS.T, "name")}, 0, [RATIOS]),
    "numbered loci": ({"a.csv": csv(LOCI.T, "cellular_id")}, 0, [LOCI]),
    "people and their repeats": (
        {"a.csv": csv(NAMED.rename(columns=lambda c: f"rep{c[-1]}"))},
        1,
        [NAMED.rename(columns=lambda c: f"rep{c[-1]}")],
    ),
    "classes in a row": (
        {"a.txt": in_columns(X.assign(Label=[0, 1] * 5), "Hugo_Symbol")},
        1,
        [X],
    ),
    "classes as numbers": ({"a.csv": csv(X.assign(Class=[0, 1] * 5), "id")}, 0, [X]),
    "a score called class": (
        {"a.csv": csv(X.assign(Class=[0, 1] * 5), "id")},
        3,
        [X.assign(Class=[0, 1] * 5)],
    ),
    "counts before the IDs": (
        {"a.csv": X.assign(cells=LARGE.KIT, patient=IDS).iloc[:, [6, 0, 7]].to_csv(index=False)},
        3,
        [X.assign(cells=LARGE.KIT)[["cells", "ABL1"]]],
    ),
    "a lone column of text": ({"a.csv": csv(P.assign(variety=[*"xy"] * 4), "id")}, 0, [P]),
    "thousands by points": ({"a.tsv": csv(grouped(LARGE, "."), "id", "\t")}, 0, [LARGE]),
    "thousands beside decimal commas": (
        {"a.csv": "id;x;y\nK1;0,5;1.167\nK2;2,25;7.055\n"},
        0,
        [pd.DataFrame({"x": [0.5, 2.25], "y": [1167, 7055]}, ["K1", "K2"])],
    ),
    "sums without IDs": (
        {"a.csv": pd.concat([X, X.sum().to_frame().T]).to_csv(index=False)},
        0,
        [X.reset_index(drop=True)],
    ),
    "a last sample at the mean": (
        {"a.csv": FILLED.to_csv(index=False)},
        1,
        [FILLED.reset_index(drop=True)],
    ),
    "row numbers before lone counts": ({"a.csv": numbered(LARGE, "eid")}, 0, [by_number(LARGE)]),
    "row numbers twice": (
        {"a.csv": counted(by_number(X), "X", "eid"), "b.csv": counted(by_number(P), "X", "eid")},
        1,
        [by_number(X), by_number(P)],
    ),
    "long in other words": ({"a.csv": long(["donor", "what", "how", "level"])}, 0, [X, P]),
    "long with units": (
        {"a.csv": stacked(X, "SampleID").assign(Unit=[*"gggggl"] * 10).to_csv()},
        1,
        [X],
    ),
    "long with numeric IDs": (
        {"a.csv": stacked(by_number(X), "eid").to_csv(index=False)},
        0,
        [by_number(X)],
    ),
    "paths of two groups": (
        {
            "a.txt": in_columns(SIGNED.rename("/bam/{}.sorted.bam".format), "Geneid"),
            "b.csv": csv(-SIGNED, "patient"),
        },
        0,
        [SIGNED, -SIGNED],
    ),
    "MaxQuant": ({"a.txt": MAXQUANT}, 0, [lfq(COUNTS)]),
    "row numbers, alone": ({"a.csv": numbered(X, "eid")}, 0, [by_number(X)]),
    "numbers before names": (
        {"a.csv": csv(by_number(X).assign(born=[f"May {i}" for i in range(10)]), "pnr")},
        1,
        [
            by_number(X)
            .rename(int)
            .reset_index(names="pnr")
            .set_axis([f"May {i}" for i in range(10)])
        ],
    ),
    "one table's header": (
        {"a.csv": csv(X, "id"), "b.csv": csv(P.set_axis([4, 5, 6], axis=1), "wer")},
        0,
        [X, P.set_axis(["4", "5", "6"], axis=1)],
    ),
    "a title like a header": ({"a.csv": "in,a,few,more,words,or,so\n" + csv(X, "id")}, 1, [X]),
    "a remark below": ({"a.csv": csv(X, "id") + "Source: us\n"}, 0, [X]),
    "extremes": ({"a.csv": csv(pd.concat([X, X.agg(["min", "max"])]), "id")}, 0, [X]),
    "a dog called Max": ({"a.csv": csv(X.rename({"K83": "Max"}))}, 1, [X.rename({"K83": "Max"})]),
    "mutated genes": ({"a.csv": csv(HITS.T)}, 0, [HITS]),
    "long in numbers alone": (
        {"a.csv": stacked(by_number(X).set_axis(ENTREZ, axis=1), "eid").to_csv(index=False)},
        0,
        [by_number(X).set_axis(map(str, ENTREZ), axis=1)],
    ),
    "long with the IDs last": (
        {"a.csv": stacked(by_number(X), "eid")[["Assay", "NPX", "eid"]].to_csv(index=False)},
        0,
        [by_number(X)],
    ),
    "long without a header": (
        {"a.csv": stacked(X, "id").to_csv(index=False, header=False)},
        0,
        [X],
    ),
    **{
        f"IDs in the middle, {how}": (
            {"a.csv": amid(X, "tag", codes).to_csv(index=False)},
            1,
            [X.set_axis(map(str, codes))],
        )
        for how, codes in CODES.items()
    },
    "a feature like IDs": ({"a.csv": SPENT.to_csv(index=False)}, 3, [SPENT.reset_index(drop=True)]),
    "IDs amid counts": (
        {"a.csv": amid(COUNTS, "MRN", by_number(X).index).to_csv(index=False)},
        1,
        [by_number(COUNTS)],
    ),
    "IDs that repeat": ({"a.csv": csv(amid(X, "donor_id", [4, 8, 15, 16, 23] * 2), "id")}, 0, [X]),
    **{
        f"dotted IDs, {how}": ({"a.csv": csv(X.set_axis(names), "tag")}, 0, [X.set_axis(names)])
        for how, names in DOTTED.items()
    },
    **{
        f"numbers under {name}": ({"a.csv": csv(amid(X, name, [1, 2] * 5), "id")}, 0, [X])
        for name in ("Batch", "Plate No.", "Run", "seq_batch", "PlateID")
    },
    "batches as a feature": (
        {"a.csv": csv(amid(X, "Batch", [1, 2] * 5), "id")},
        3,
        [amid(X, "Batch", [1, 2] * 5)],
    ),
    "a detection limit": ({"a.csv": csv(closed(X, "LOD"), "id")}, 0, [X]),
    "a limit below numbers": ({"a.csv": csv(closed(by_number(X), "LOD"), "id")}, 0, [by_number(X)]),
    "limits among the samples": (
        {"a.txt": in_columns(amid(X.T, "LOD", X.min()).T, "Geneid")},
        0,
        [X],
    ),
    "batches in a row": ({"a.txt": in_columns(X.assign(Batch=[1, 2] * 5), "Geneid")}, 0, [X]),
    "dotted IDs after row numbers": (
        {"a.csv": counted(X.set_axis(DOTTED["as typed"]), "", "tag")},
        0,
        [X.set_axis(DOTTED["as typed"])],
    ),
    "a sample called LOD": ({"a.csv": csv(closed(X, "LOD"), "id")}, 1, [closed(X, "LOD")]),
    "limits below names": ({"a.csv": csv(closed(NAMED, "LOD (3 SD)", "LLOQ", "Lot"))}, 0, [NAMED]),
    "stale totals below names": ({"a.csv": csv(closed(NAMED, "Total", "Mean"))}, 0, [NAMED]),
    "a stale total": ({"a.csv": csv(X, "id") + "Total,1,2,3,4,5,6\n"}, 0, [X]),
    "a few thousands": (
        {"a.tsv": "id\tx\nK1\t1.167\nK2\t862\n"},
        0,
        [pd.DataFrame({"x": [1167, 862]}, ["K1", "K2"])],
    ),
    "stray words": (
        {"a.csv": "id,x,y\nK1,n.d.,1\nK2,2,<5\nK3,3,4\n"},
        0,
        [pd.DataFrame({"x": [np.nan, 2, 3], "y": [1, np.nan, 4]}, ["K1", "K2", "K3"])],
    ),
    "names and notes": (
        {"a.csv": csv(X.assign(**{"it's": [*"abcdefghij"], "a b": [*"klmnopqrst"]}), "id")},
        0,
        [X],
    ),
    "classes among the features": ({"a.csv": csv(X.assign(label=[*"xy"] * 5), "id")}, 1, [X]),
    "long without a clue": ({"a.csv": long([*"abcd"])}, 0, [X, P]),
    "barcodes of two assays": (
        {
            "a.txt": in_columns(barcoded(X, "-01A-11R"), "gene"),
            "b.txt": in_columns(barcoded(P, "-01B-21", "."), "protein"),
        },
        0,
        [barcoded(X), barcoded(P)],
    ),
    "paths as names": (
        {"a.txt": in_columns(X.rename("out/{}.bam".format), "gene"), "b.csv": csv(P, "patient")},
        0,
        [X, P],
    ),
    "another code page": (
        {"a.csv": csv(P.set_axis(["вес", "рост", "возраст"], axis=1), "id").encode("cp1251")},
        0,
        [P.set_axis(["вес", "рост", "возраст"], axis=1)],
    ),
}


def saved(files):
    for name, text in files.items():
        data = text.encode() if isinstance(text, str) else text
        Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return list(files)


def check(graph, out, frames):
    """Compare a graph, and what `inspect` printed of the same files, with the expected views."""
    assert set(graph.sample_ids) == set().union(*(frame.index for frame in frames))
    assert f"{graph.num_samples:,} samples, {len(frames)} view" in out
    for (view, values), frame in zip(graph.to_views().items(), frames, strict=True):
        assert graph.column_names(view).tolist() == frame.columns.tolist()
        np.testing.assert_allclose(values, frame.reindex(graph.sample_ids), rtol=1e-6)
        assert re.search(rf"{view} +{frame.shape[1]:,} features?, {len(frame):,} observed", out)


@pytest.mark.parametrize("case", SETTLED)
def test_a_layout_that_settles_itself(case, run):
    files, frames = SETTLED[case]
    paths = saved(files)
    result = run(f"inspect {' '.join(paths)}")
    check(mvg.read(paths), result.out, frames)
    assert len(result.err.splitlines()) == (case in REMARKS)
    assert REMARKS.get(case, "") in result.err


@pytest.mark.parametrize("case", ASKING)
def test_following_the_advice_gives_the_right_views(case, run):
    files, choice, frames = ASKING[case]
    paths = saved(files)
    with pytest.raises(ValueError) as error:
        mvg.read(paths)
    advice = [match for match in KEYWORD.finditer(str(error.value)) if match[2]][choice]
    line, options = f"inspect {' '.join(paths)}", in_shell_terms(advice[0])
    assert options in run(line, 1).err
    graph = mvg.read(paths, **{advice[1]: ast.literal_eval(advice[2])})
    check(graph, run(f"{line} {options}").out, frames)


def test_one_error_lists_all_columns_in_doubt(write):
    text = in_columns(X, "gene", {"GC": X.mean() / 20}, {"spread": X.std(), "rank": X.mean()})
    with pytest.raises(ValueError, match="GC, spread, rank may be none"):
        mvg.read(write("a.txt", text))


def test_files_of_one_sample_each_are_to_be_merged(write):
    paths = [write(f"{i}.txt", csv(ENSEMBL.T[i], sep="\t", header=False)) for i in IDS[:3]]
    with pytest.raises(ValueError, match="If each file is one sample, merge"):
        mvg.read(paths)


def test_accessions_turn_a_table_without_a_header(write, assert_views):
    assert_views(mvg.read(write("a.csv", csv(ENSEMBL.T, header=False))), [ENSEMBL])


def test_a_second_header_row_tells_a_samples_measures_apart(write, assert_views):
    both = pd.concat({"raw_count": COUNTS, "scaled_estimate": X}).swaplevel().T
    path = write("a.txt", csv(both.rename_axis(columns=["Hybridization REF", "gene"]), None, "\t"))
    with pytest.raises(ValueError, match=r"keep_columns=\['\* raw_count'\]"):
        mvg.read(path)
    assert_views(mvg.read(path, keep_columns="* raw_count"), [COUNTS])


def test_a_table_that_describes_the_features_is_no_view(write):
    paths = [write("a.csv", csv(X, "patient")), write("b.csv", csv(X.describe().T[["min"]]))]
    with pytest.raises(ValueError, match=r"b\.csv has a row for each feature of .*a\.csv"):
        mvg.read(paths)


def test_two_columns_that_pair_the_rows_differently_ask(write):
    wells = [f"A{i:02}" for i in range(8)]
    tables = {"a.csv": X[2:], "b.csv": P}
    paths = [
        write(k, csv(x.reset_index(names="Strain").set_axis(wells), "Well"))
        for k, x in tables.items()
    ]
    with pytest.raises(ValueError, match=r"{'a': 'Well'} or id_column={'a': 'Strain'}"):
        mvg.read(paths)


def test_views_picks_from_a_long_table(write):
    path = write("a.csv", long(["sample", "feature", "view", "value"]))
    assert mvg.read(path, views=["protein"]).views == ["protein"]


def test_a_pattern_leaves_dots_as_they_are(write):
    path = write("a.csv", "sample,x\ns.1.bam,1\ns.2.bam,2\n")
    assert mvg.read(path, id_pattern=r"(.*).bam").sample_ids.tolist() == ["s.1", "s.2"]


def test_a_sample_of_words_is_no_annotation(write):
    with pytest.raises(ValueError, match=r"column 'K83': 'n\.d\.' is not a number"):
        mvg.read(write("a.txt", in_columns(X, "gene", after={"K83": "n.d."})))


def test_tables_that_only_number_their_rows_must_be_equally_long(write):
    paths = [write(f"{len(f)}.csv", csv(f.reset_index(drop=True))) for f in (X, P)]
    with pytest.raises(ValueError, match=r"both only number them.*id_column=0"):
        mvg.read(paths)
    assert mvg.read(paths, id_column=0).mask.sum(dim=0).tolist() == [10, 8]


@pytest.mark.parametrize("last", [[0, 0, 0, 0], [1, 1, 1, 1]])
def test_a_last_sample_that_happens_to_be_typical_stays(last, write):
    rows = [[0, 0, 0, 1], [1, 0, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0], last]
    frame = pd.DataFrame(rows, [*"uvwxyz"], [*"abcd"])
    assert mvg.read(write("a.csv", csv(frame, "patient"))).num_samples == 6


def test_a_mark_for_thousands_is_noticed_in_any_row(write):
    text = "id\tx\n" + "".join(f"K{i}\t{'1.234' if i == 77 else i % 9 + 1}\n" for i in range(400))
    with pytest.raises(ValueError, match="If it is 1234"):
        mvg.read(write("a.tsv", text))


def test_a_cut_gct_file_is_refused(write):
    with pytest.raises(ValueError, match="has 5 rows, but its second line says 6"):
        mvg.read(write("a.gct", GCT[: GCT.index("NF2")]))


def test_a_long_table_has_one_value_for_each_pair(write):
    text = long(["sample", "feature", "view", "value"]) + "K20,MYC,rna,1\n"
    with pytest.raises(ValueError, match="line 86: 'K20' has a second value for 'MYC'"):
        mvg.read(write("a.csv", text))


def test_a_pattern_may_not_merge_samples(write):
    path = write("a.csv", "sample,x\nTCGA-AA-0001-01,1\nTCGA-AA-0001-11,2\n")
    with pytest.raises(ValueError, match="'TCGA-AA-0001-01' and 'TCGA-AA-0001-11'"):
        mvg.read(path, id_pattern="TCGA-..-....")
    assert mvg.read(path, id_pattern=r"-(\d\d)$").sample_ids.tolist() == ["01", "11"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("junk,1\n" + csv(X, "id"), {"skip_lines": 1}),
        (csv(X, "id", " "), {"separator": "space"}),
        (csv(X.assign(extra=1.5), "id"), {"keep_columns": ["*[A-Z]*"]}),
        (csv(X, "id") + "K99,1,2,3,4,5,6\n", {"closing_rows": 1}),
    ],
)
def test_options_override_the_guesses(text, options, write, assert_views):
    assert_views(mvg.read(write("a.csv", text), **options), [X])


def test_closing_rows_can_be_kept(write):
    assert mvg.read(write("a.csv", csv(SUMMARIES, "id")), closing_rows=0).num_samples == 13


def test_summaries_among_the_samples_are_named(write):
    rows = [X.sum().to_frame("Total").T, X[:5], X[:5].mean().to_frame("Mean of WT").T, X[5:]]
    with pytest.warns(UserWarning, match="kept 'Total', 'Mean of WT' among the samples"):
        mvg.read(write("a.csv", csv(pd.concat(rows), "id")))


def test_a_limit_above_the_samples_is_named(write):
    with pytest.warns(UserWarning, match="kept 'LOD' among the samples"):
        mvg.read(write("a.csv", csv(closed(X, "LOD")[::-1], "id")))


def test_a_list_of_mutations_is_no_matrix(write):
    events = {"Start_Position": ENTREZ, "End_Position": ENTREZ, "Tumor_Sample_Barcode": IDS[:2] * 3}
    with pytest.raises(ValueError, match="names samples in column 'Tumor_Sample_Barcode'"):
        mvg.read(write("a.txt", csv(pd.DataFrame(events, GENES), "Hugo_Symbol", "\t")))


def test_running_numbers_under_any_heading_do_not_join_unequal_tables(write):
    paths = [write(f"{len(t)}.csv", csv(t.set_axis(range(1, len(t) + 1)), "No")) for t in (X, P)]
    with pytest.raises(ValueError, match="both only number them"):
        mvg.read(paths)
    assert mvg.read(paths, id_column=0).num_samples == 10


def test_a_long_table_names_every_feature(write):
    with pytest.raises(ValueError, match="line 3: the sample or the feature has no name"):
        mvg.read(write("a.csv", stacked(NAMELESS.iloc[:, :3], "sample").to_csv()))


def test_a_long_table_gives_each_sample_one_class(write):
    table = stacked(X, "sample").assign(arm=np.repeat(["a", "b"], 30))
    assert mvg.read(write("a.csv", table.to_csv()), labels="arm").y.tolist() == [0] * 5 + [1] * 5
    table.loc[1, "arm"] = "b"
    with pytest.raises(ValueError, match="line 3: 'K20' has a second 'arm'"):
        mvg.read(write("a.csv", table.to_csv()), labels="arm")


@pytest.mark.parametrize("cells", [[7, 3] * 5, [*"uv"] * 5])
def test_the_labels_are_noticed_under_another_name(cells, write):
    path = write("a.csv", csv(P.reindex(IDS).assign(code=cells, sex=[*"fffmm"] * 2), "id"))
    labels = pd.Series([*"ab"] * 5, IDS).iloc[::-1]
    with pytest.warns(UserWarning, match=r"a.csv: column 'code' gives the labels away[^;]*$"):
        mvg.read(path, labels=labels, categories="sex")


def test_a_table_whose_columns_are_all_skipped_is_no_view(write):
    design = pd.DataFrame({"arm": [*"ab"] * 5}, IDS)
    paths = [write("a.csv", csv(X, "id")), write("design.csv", csv(design, "id"))]
    assert list(mvg.read(paths, skip_columns={"design": ["arm"]}).views) == ["a"]


def test_parquet_takes_closing_rows_and_its_index(tmp_path, assert_views):
    pytest.importorskip("pyarrow")
    table = by_number(X).rename(int).rename_axis("eid")
    table.to_parquet(tmp_path / "a.parquet")
    graph = mvg.read(tmp_path / "a.parquet", closing_rows=2)
    assert_views(graph, [X[:8]])
    assert graph.sample_ids.tolist() == by_number(X).index[:8].tolist()
    X.T.rename_axis("Hugo_Symbol").to_parquet(tmp_path / "b.parquet")
    assert_views(mvg.read(tmp_path / "b.parquet"), [X])


@pytest.mark.parametrize(("mark", "separator"), [(".", "\t"), (",", ";")])
def test_one_row_of_small_counts_puts_thousands_in_doubt(mark, separator, write):
    counts = (MANY[:50] * 100 + 2000).astype(int)
    counts.iloc[37] = 640
    with pytest.raises(ValueError, match="could mark thousands or decimals"):
        mvg.read(write("a.csv", csv(grouped(counts, mark), "id", separator)))
