import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest

import mvgraph as mvg

CLEAN = "sample,a,b c,größe\nP1,1.5,-2,30\nP2,0.25,,40\nP3,7,8.125,50\n"
VALUES = [[1.5, -2, 30], [0.25, np.nan, 40], [7, 8.125, 50]]
HEADER, _, BODY = CLEAN.partition("\n")

FORMS = {
    "clean.csv": CLEAN,
    "tab.tsv": CLEAN.replace(",", "\t"),
    "tab_named_csv.csv": CLEAN.replace(",", "\t"),
    "semicolon.csv": CLEAN.replace(",", ";"),
    "decimal_comma.csv": CLEAN.replace(",", ";").replace(".", ","),
    "tab_decimal_comma.tsv": CLEAN.replace(",", "\t").replace(".", ","),
    "bom.csv": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "empty_rows.csv": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "title.csv": "Cohort A\n\n" + CLEAN,
    "padded_title.csv": "Cohort A,,,\nExported,2020,,\n" + CLEAN,
    "title_with_commas.csv": "Cohort A, visit 2, fasting\n" + CLEAN,
    "comments.csv": "# made by a script\n" + CLEAN + "# end\n",
    "r_header.tsv": '"a"\t"b c"\t"größe"\n' + BODY.replace(",,", ",NA,").replace(",", "\t"),
    "r_header_and_title.csv": "Cohort A\na,b c,größe\n" + BODY,
    "empty_corner.csv": CLEAN.removeprefix("sample"),
    "quoted.csv": "\n".join('"' + r.replace(",", '","') + '"' for r in CLEAN.splitlines()),
    "spaces.csv": CLEAN.replace(",", " , "),
    "trailing_separator.csv": CLEAN.replace("\n", ",\n"),
    "trailing_separator_in_rows.csv": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "row_numbers.csv": "".join(
        f"{n},{row}\n" for n, row in zip(["", 0, 1, 2], CLEAN.splitlines(), strict=True)
    ),
    "ids_last.csv": "a,b c,größe,id\n1.5,-2,30,P1\n0.25,,40,P2\n7,8.125,50,P3\n",
    "typeset_minus.csv": CLEAN.replace("-", "−"),
    "spaced.txt": 'sample a "b c" größe\n' + BODY.replace(",,", ",NA,").replace(",", "  "),
    "zipped.csv.gz": CLEAN,
    "no_suffix": CLEAN,
    "windows.csv": CLEAN.encode("cp1252"),
    "unicode.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "total.csv": CLEAN + "Gesamt,8.75,6.125,120\n",
    "footnote.csv": CLEAN + "Measured in 2020,,,\n",
    "units.csv": f"{HEADER}\n,mg,kg,cm\n{BODY}",
    "groups_above.csv": ",blood,,body\n" + CLEAN,
    "wide_comments.csv": "#Who,A,B,C\n#1,1,1,1\n" + CLEAN,
    "commented_header.csv": "# made by a script\n#" + CLEAN,
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_graph(name, write, assert_views):
    graph = mvg.read(write(name, FORMS[name]))
    assert graph.views == [name.partition(".")[0]]
    assert graph.sample_ids.tolist() == ["P1", "P2", "P3"]
    assert graph.column_names(graph.views[0]).tolist() == ["a", "b c", "größe"]
    assert_views(graph, [VALUES])


@pytest.mark.parametrize(
    ("text", "ids", "columns"),
    [
        (BODY, ["P1", "P2", "P3"], None),
        ("A title\n" + BODY, ["P1", "P2", "P3"], None),
        ("1.5,-2,30\n0.25,,40\n7,8.125,50\n", [0, 1, 2], None),
        ("a,b,c\n1.5,-2,30\n0.25,,40\n7,8.125,50\n", [0, 1, 2], ["a", "b", "c"]),
        ("id,400,410,420\n" + BODY, ["P1", "P2", "P3"], ["400", "410", "420"]),
    ],
)
def test_header_and_ids_may_be_absent(text, ids, columns, write, assert_views):
    graph = mvg.read(write("t.csv", text))
    names = graph.column_names("t")
    assert (graph.sample_ids.tolist(), None if names is None else names.tolist()) == (ids, columns)
    assert_views(graph, [VALUES])


@pytest.mark.parametrize("index", [True, False])
def test_pandas_default_names_are_no_data(index, xs, tmp_path, assert_views):
    pd.DataFrame(xs[0]).to_csv(tmp_path / "t.csv", index=index)
    assert_views(mvg.read(tmp_path / "t.csv"), xs[:1])


@pytest.mark.parametrize("text", ["400,410\n0.5,0.1\n0.3,0.9\n", "Spender,1,2\nP1,5,3\nP2,0,8\n"])
def test_a_doubtful_first_row_needs_the_option(text, write):
    path = write("t.csv", text)
    with pytest.raises(ValueError, match=r"t\.csv, line 1 .*header=True or header=False"):
        mvg.read(path)
    assert mvg.read(path, header=True).num_samples == 2
    assert mvg.read(path, header=False).num_samples == 3


@pytest.mark.parametrize("header", ["id", "", "Patient ID", "donor"])
@pytest.mark.parametrize(
    "ids", [["007", "1e5", "NA"], ["<script>", "=1+1", "#3"], ["5", "3", "4", "6", "2"]]
)
def test_ids_stay_as_typed(header, ids, write):
    graph = mvg.read(write("t.csv", f"{header},x\n" + "".join(f"{i},0.5\n" for i in ids)))
    assert graph.sample_ids.tolist() == ids
    assert graph.column_names("t").tolist() == ["x"]


def test_whole_numbers_are_ids_if_another_table_shares_them(write):
    a = write("a.csv", "pnr,x\n17,0.5\n93,1.5\n40,2.5\n")
    b = write("b.csv", "nr,y\n40,7.5\n17,8.5\n")
    assert mvg.read([a, b]).mask.tolist() == [[True, True], [True, False], [True, True]]
    with pytest.raises(ValueError, match=r"a\.csv .*id_column=0 or id_column=False"):
        mvg.read(a)
    assert mvg.read(a, id_column="pnr").sample_ids.tolist() == ["17", "93", "40"]
    assert mvg.read(a, id_column=False).column_names("a").tolist() == ["pnr", "x"]


def test_whole_numbers_that_recur_are_a_feature(write, assert_views):
    assert_views(mvg.read(write("t.csv", "g,h\n0,3\n2,1\n0,5\n")), [[[0, 3], [2, 1], [0, 5]]])


@pytest.mark.parametrize("text", ["sample,a,b\nP9,1.5,2\n", "id,a,b\n9,1.5,2", "a,b\n1.5,2\n"])
def test_a_single_row(text, write, assert_views):
    assert_views(mvg.read(write("t.csv", text)), [[[1.5, 2]]])


def test_truth_values_and_quoted_separators(write, assert_views):
    graph = mvg.read(write("t.csv", 'id,"a,\nb",c\n"Doe, J",TRUE,1\nRoe,,2\nPoe,FALSE,3\n'))
    assert graph.sample_ids.tolist() == ["Doe, J", "Roe", "Poe"]
    assert_views(graph, [[[1, 1], [np.nan, 2], [0, 3]]])


def test_a_text_column_can_be_skipped_or_be_the_labels(write, assert_views):
    path = write("t.csv", "id,a,site,b\nP1,1,Oslo,2\nP2,3,Rome,4\nP3,5,Oslo,6\n")
    with pytest.raises(ValueError, match=r"t\.csv, column 'site'.*skip_columns=\['site'\]"):
        mvg.read(path)
    assert_views(mvg.read(path, skip_columns=["site"]), [[[1, 2], [3, 4], [5, 6]]])
    graph = mvg.read(path, labels="site")
    assert graph.class_names[graph.y].tolist() == ["Oslo", "Rome", "Oslo"]


def test_one_text_cell_can_be_read_as_missing(write, assert_views):
    path = write("t.csv", "Title\n\n" + CLEAN.replace(",,", ",n.d.,"))
    with pytest.raises(ValueError, match=r"t\.csv, line 5, column 'b c'.*na_values=\['n\.d\.'\]"):
        mvg.read(path)
    assert_views(mvg.read(path, na_values=["n.d."]), [VALUES])


def test_a_comma_that_may_group_thousands_needs_the_option(write, assert_views):
    path = write("t.tsv", "id\ta\nP1\t1,250\nP2\t980\n")
    with pytest.raises(ValueError, match=r"1,250.*If it is 1250, pass decimal='\.'.*decimal=','"):
        mvg.read(path)
    assert_views(mvg.read(path, decimal="."), [[[1250], [980]]])
    assert_views(mvg.read(path, decimal=","), [[[1.25], [980]]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n,,\n", "has no rows"),
        (HEADER, "has a header but no rows"),
        (CLEAN[:-10], "line 4: the other rows have 4 cells, but this one 2"),
        (CLEAN + "P4,1,2,3,4\nP5,1,2,3\n", "line 5: .* but this one 5"),
        (CLEAN + "P1,1,2,3\n", "repeats the sample ID 'P1'"),
        (CLEAN + ",1,2,3\n", "line 5: the ID is empty"),
        (CLEAN + "Total,18,3,77\n", "line 5: 'Total' is named like a summary"),
        (CLEAN.replace("40", "1e300"), "line 3, column 'größe': .* not finite"),
        (CLEAN.replace("40", '"40,5"'), "'40,5' is not a number.*decimal mark"),
        (CLEAN.replace("P2", '"P2'), "line 3: a quote is never closed"),
        ("a,b\n0.5,1,2\n1.5,3,4\n", "no name for column 1.*id_column=0"),
        (CLEAN.replace("b c", ""), "no name for column 3"),
        ("sample,subtype\nP1,Basal\nP2,Her2\n", "labels="),
        ("diet\nfish\nsun\nfish\n", "no column of numbers"),
        (b"\x89PNG" + bytes(range(256)), "no kind of file that can be read"),
    ],
)
def test_a_bad_table_is_named_with_its_fault(text, message, write):
    with pytest.raises(ValueError, match=rf"bad\.csv.*{message}") as error:
        mvg.read(write("bad.csv", text))
    assert "\n" not in str(error.value)


def test_utf8_is_never_taken_for_a_code_page(write):
    names = [f"GRD{j}ä" for j in range(20)]
    path = write("t.csv", "|".join(["id", *names]) + "\nK1" + "|1.5" * 20)
    assert mvg.read(path).column_names("t").tolist() == names


def test_a_truncated_gzip_file_is_damaged(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-12])
    with pytest.raises(ValueError, match=r"t\.csv\.gz is damaged"):
        mvg.read(tmp_path / "t.csv.gz")


def test_columns_kept_as_typed_stay_in_their_places(write):
    path = write("t.csv", "x,y,id,z\n0.5,1 000,007,2 000\n1.5,3 000,008,4 000\n")
    graph = mvg.read(path)
    assert graph.sample_ids.tolist() == ["007", "008"]
    assert graph.to_views()["t"].tolist() == [[0.5, 1000, 2000], [1.5, 3000, 4000]]


def test_a_word_far_down_keeps_the_numbers_above_it(write, assert_views):
    rows = 300_000  # pandas parses so many in several batches, of which only the last has a word
    path = write("t.csv", "a;b\n" + "0,5;1\n" * rows + "?;2\n")
    with pytest.raises(ValueError, match="line 300002, column 'a'"):
        mvg.read(path)
    assert_views(mvg.read(path, na_values="?"), [[[0.5, 1]] * rows + [[np.nan, 2]]])


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("cell", ["1,5", "1234,567", "0,125"])
def test_only_groups_of_three_digits_are_thousands(cell, separator, write):
    rows = [["id", "a"], ["P1", '"1,234.5"'], ["P2", f'"{cell}"']]
    with pytest.raises(ValueError, match=f"'{cell}' is not a number"):
        mvg.read(write("t.txt", "\n".join(map(separator.join, rows))), decimal=".")


def test_a_first_sample_of_one_word_is_no_row_of_units(write):
    a = write("a.csv", "name,x,y\nann,n.d.,n.d.\nbob,1.5,2\ncy,2.5,3\n")
    b = write("b.csv", "name,z\nann,1\nbob,2\n")
    with pytest.raises(ValueError, match=r"line 2, column 'x': 'n\.d\.' is not a number"):
        mvg.read([a, b])
    assert mvg.read([a, b], na_values="n.d.").sample_ids.tolist() == ["ann", "bob", "cy"]


def test_a_sample_without_any_value_is_left_out_aloud(write, assert_views):
    with pytest.warns(UserWarning, match="left out empty sample P4"):
        assert_views(mvg.read(write("t.csv", CLEAN + "P4,,NA,\n")), [VALUES])


@pytest.mark.parametrize("suffix", [".bz2", ".xz", ""])
@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compression_is_told_by_the_first_bytes(module, suffix, write, assert_views):
    assert_views(mvg.read(write(f"t{suffix}", module.compress(CLEAN.encode()))), [VALUES])


def test_a_code_page_is_announced_and_can_be_named(write):
    path = write("t.csv", "id,věk,čas\nP1,1,2\n".encode("cp1250"))
    with pytest.warns(UserWarning, match="read as Windows-1252.*encoding="):
        mvg.read(path)
    assert mvg.read(path, encoding="cp1250").column_names("t").tolist() == ["věk", "čas"]


def test_utf16_without_a_mark_can_be_named(write, assert_views):
    path = write("t.csv", CLEAN.encode("utf-16-le"))
    with pytest.raises(ValueError, match="encoding='utf-16-le'"):
        mvg.read(path)
    assert_views(mvg.read(path, encoding="utf-16-le"), [VALUES])


def test_a_table_that_unpacks_beyond_memory_is_refused(write, free_memory):
    path = write("big.csv.gz", ("0," * 999 + "0\n") * 1500)
    free_memory(1e6)
    with pytest.raises(MemoryError, match=r"big\.csv\.gz needs .*B, but"):
        mvg.read(path)
