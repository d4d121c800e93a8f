import pandas as pd
import pytest

import mvgraph as mvg
from mvgraph.io import read_labels


@pytest.mark.parametrize(
    "text",
    [
        "sample,subtype\n007,Basal\nNA,Lum A\nP3,\nP4,Basal\n",
        "007;Basal\r\nNA;Lum A\r\nP3;NA\r\nP4;Basal\r\n",
        "Cohort A\n\ndonor\tkind\n007\tBasal\nNA\tLum A\nP4\tBasal\n",
        '"x"\n"007","Basal"\n"NA","Lum A"\n"P4","Basal"\n',
        "subtype,id\nBasal,007\nLum A,NA\nBasal,P4\n",
    ],
)
def test_labels_come_by_id_and_may_be_partial(text, write):
    assert read_labels(write("y.csv", text)).to_dict() == {
        "007": "Basal",
        "NA": "Lum A",
        "P4": "Basal",
    }


@pytest.mark.parametrize("header", ["", "class\n"])
def test_one_column_gives_labels_by_position(header, write):
    assert read_labels(write("y.csv", header + "10\n2\n10\n")).to_dict() == {0: 10, 1: 2, 2: 10}


def test_several_columns_need_a_choice(write):
    path = write("y.csv", "id,site,stage\nP1,Oslo,I\nP2,Rome,II\n")
    with pytest.raises(ValueError, match=r"y\.csv has the columns id, site, stage.*column="):
        read_labels(path)
    assert read_labels(path, "site").to_dict() == {"P1": "Oslo", "P2": "Rome"}


def test_a_repeated_id_is_named(write):
    with pytest.raises(ValueError, match=r"y\.csv repeats the sample ID 'P1'"):
        read_labels(write("y.csv", "id,y\nP1,a\nP1,b\n"))


def test_two_spellings_of_a_class_give_a_warning(write):
    with pytest.warns(UserWarning, match="'Basal' and 'BASAL' as two classes"):
        read_labels(write("y.csv", "id,y\nP1,Basal\nP2,BASAL\nP3,Basal\n"))


def test_read_aligns_labels_by_id(write):
    table = write("t.csv", "id,x\n1,0.5\n2,1.5\n")
    for labels in str(write("y.csv", "id,y\n9,c\n2,a\n1,b\n")), pd.Series({2: "a", 1: "b"}):
        graph = mvg.read(table, labels=labels)
        assert graph.class_names[graph.y].tolist() == ["b", "a"]
    with pytest.raises(ValueError, match=r"y\.csv has no label for 1 of the samples, such as '2'"):
        mvg.read(table, labels=write("y.csv", "id,y\n1,b\n"))


def test_unlabelled_names_the_class_of_the_rest(write):
    table = write("t.csv", "id,x\n0,0.5\n1,1.5\n2,2.5\n")
    graph = mvg.read(table, labels=write("y.csv", "id,y\n2,7\n0,8\n"), unlabelled="?")
    assert graph.class_names[graph.y].tolist() == [8, "?", 7]
    for text in "id,y\nP1,a\n", "class\n7\nNA\n7\n":  # other IDs, and positions
        with pytest.raises(ValueError, match="has no label for"):
            mvg.read(table, labels=write("y.csv", text), unlabelled="?")


def test_partial_labels_name_the_option_that_takes_them(write):
    with pytest.raises(ValueError, match="unlabelled='unknown'"):
        mvg.read(write("t.csv", "id,x\nP1,0.5\nP2,1.5\n"), labels=write("y.csv", "id,y\nP1,a\n"))


def test_two_columns_that_both_hold_the_ids_ask(write):
    table = write("t.csv", "id,x\n" + "".join(f"{i},0.5\n" for i in range(1, 7)))
    rows = "".join(f"{7 - i},{i},{'ab'[i > 3]}\n" for i in range(1, 7))
    labels = write("y.csv", "rank,eid,cls\n" + rows)
    with pytest.raises(ValueError, match=r"{'y': 'rank'} or id_column={'y': 'eid'}"):
        mvg.read(table, labels=labels)
    assert mvg.read(table, labels=labels, id_column={"y": "eid"}).y.tolist() == [0, 0, 0, 1, 1, 1]


def test_labels_by_position_need_one_order(write):
    tables = [write("a.csv", "id,x\nP1,1\nP2,2\n"), write("b.csv", "id,y\nP2,3\nP1,4\n")]
    with pytest.raises(ValueError, match=r"y\.csv has no sample IDs"):
        mvg.read(tables, labels=write("y.csv", "class\n1\n2\n"))
