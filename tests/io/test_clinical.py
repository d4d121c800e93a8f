"""Categories, attributes and labels from clinical tables."""

import numpy as np
import pandas as pd
import pytest

import mvgraph as mvg

CLINIC = "patient,age,sex,stage\nP1,60,F,I\nP2,71,M,II\nP3,55,f,\nP4,48,M ,None\n" + "".join(
    f"P{i},50,F,I\n" for i in range(5, 9)
)
DATA = "sample,x,y\nS1,1.5,2\nS2,2.5,3\nS3,0.5,1\nS4,4.5,2\n"
SHEET = "PATIENT_ID\tSAMPLE_ID\tKIND\tLAB_ID\n" + "".join(
    f"D{i}\tS{i}\t{'ab'[i % 2]}\tL{i}\n" for i in (4, 3, 2, 1)
)


def test_text_of_few_levels_becomes_categories(write):
    assert "sex=f" in mvg.read(write("c.csv", CLINIC), categories="sex").column_names("c")
    with pytest.warns(UserWarning, match="merged 'f' and 'F' in column 'sex'"):
        graph = mvg.read(write("c.csv", CLINIC))
    names = ["age", "sex=F", "sex=M", "stage=I", "stage=II", "stage=None"]
    assert graph.column_names("c").tolist() == names
    expected = [[55, 1, 0, np.nan, np.nan, np.nan], [48, 0, 1, 0, 0, 1]]
    np.testing.assert_array_equal(graph.to_views()["c"][2:4], expected)


@pytest.mark.parametrize("levels", [["A", "a"], ["AA", "Aa", "aa", "failed"]])
def test_levels_that_only_case_tells_apart_stay_apart(levels, write):
    rows = "".join(f"P{i},{'FM'[i % 2]},{g}\n" for i, g in enumerate(levels * 2))
    with pytest.warns(UserWarning, match="kept .* apart in column 'snp'"):
        names = mvg.read(write("c.csv", "id,sex,snp\n" + rows)).column_names("c")
    assert names[2:].tolist() == [f"snp={level}" for level in levels]


def test_codes_can_be_named_as_categories(write):
    graph = mvg.read(write("c.csv", "id,site\nP1,1\nP2,07\nP3,1\n"), categories="site")
    assert graph.column_names("c").tolist() == ["site=07", "site=1"]


@pytest.mark.parametrize(
    "cells", [["n.d.", 1, 2, 3], ["n.d.", "n.d.", "n.d.", 0.5], ["n.d.", "n.d.", 1]]
)
def test_numbers_among_words_are_no_categories(cells, write):
    rows = "".join(f"P{i},1,{cell}\n" for i, cell in enumerate(cells * 3))
    with pytest.raises(ValueError, match=r"column 'y': 'n\.d\.' is not a number"):
        mvg.read(write("c.csv", "id,x,y\n" + rows))


def test_a_few_text_columns_beside_many_measurements_may_be_the_classes(write):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 30))).add_prefix("m")
    texts = dict.fromkeys(["kind", "sex", "batch"], (*"ab",) * 4)
    path = write("c.csv", frame.assign(**texts).to_csv(index=False))
    with pytest.raises(ValueError, match="'kind', 'sex', 'batch' holds text that may be the"):
        mvg.read(path)
    assert mvg.read(path, obs=list(texts)).obs["kind"].tolist() == [*"ab"] * 4
    assert mvg.read(path, categories=list(texts))["c"].x.shape == (8, 36)


def test_the_column_of_the_labels_is_no_feature(write):
    table = pd.read_csv(write("c.csv", CLINIC)).assign(kind=[1, 2] * 4)
    path = write("c.csv", table.to_csv(index=False))
    with pytest.warns(UserWarning, match="left out column 'kind'"):
        graph = mvg.read(path, labels=path, label_column="kind")
    assert graph.y.tolist() == [0, 1] * 4
    assert graph.column_names("c")[-1] == "stage=II"


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        "#Person\tPiece\tKind\tLab\n#STRING\tSTRING\tSTRING\tSTRING\n#1\t1\t1\t1\n" + SHEET,
        '"who" "what"\n"1" "S4" "a"\n"2" "S3" "b"\n"3" "S2" "a"\n"4" "S1" "b"\n',
    ],
)
def test_the_labels_ids_are_those_that_the_data_has(text, write, run):
    data, labels = write("d.csv", DATA), write("clinical.txt", text)
    graph = mvg.read(data, labels=labels)
    assert graph.class_names[graph.y].tolist() == [*"baba"]
    assert "2 classes, for 4 samples" in run(f"inspect {data} --labels {labels}").out


def test_the_labels_ids_can_be_named(write):
    data, labels = (
        write("d.csv", DATA),
        write("y.csv", "a,b,y\nS1,S2,u\nS2,S1,v\nS3,S3,v\nS4,S4,v\n"),
    )
    graph = mvg.read(data, labels=labels, label_column="y", id_column={"y": "b"})
    assert graph.class_names[graph.y].tolist() == [*"vuvv"]
    assert mvg.io.read_labels(labels, "y", id_column="b").index[0] == "S2"


def test_attributes_are_aligned_and_are_no_features(write):
    data = write("d.csv", DATA)
    obs = write("o.csv", "sample,age,site,zip\nS9,1,x,1\nS3,40,Rome,0042\nS1,NA,Oslo,7\n")
    for given in obs, pd.read_csv(obs, index_col=0, dtype={"zip": str}):
        graph = mvg.read(data, obs=given)
        assert graph.column_names("d").tolist() == ["x", "y"]
        assert graph.obs.loc["S3"].tolist() == [40, "Rome", "0042"]
        assert graph.obs["age"].isna().tolist() == [True, True, False, True]


def test_a_pattern_cuts_the_ids_of_labels_and_attributes_too(write):
    data = write("d.csv", DATA.replace("\nS", "\nrun_S"))
    sheet = write("s.tsv", SHEET)
    with pytest.raises(ValueError, match=r"none of the samples"):
        mvg.read(data, obs=sheet)
    graph = mvg.read(data, obs=sheet, labels=sheet, id_pattern=r"S\d+")
    assert graph.obs["LAB_ID"].tolist() == ["L1", "L2", "L3", "L4"]
    assert graph.class_names[graph.y].tolist() == [*"baba"]
