import gzip

import numpy as np
import pandas as pd
import pytest

from assaybook.base.errors import InputError
from assaybook.base.table_cells import locate, numbers
from assaybook.base.tables import how_read, read_table

CLEAN = "name,score,count\na,0.5,3\nb,-1.25,4\nc,1234.5,5\n"
HOUSES = "id,district,price\n" + "1,north,250\n" * 40
EXPECTED = {"name": ["a", "b", "c"], "score": [0.5, -1.25, 1234.5], "count": [3, 4, 5]}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(tmp_path / "table.csv", **options)

    return read


SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": CLEAN.replace(",", "   ").replace("\n", " \n "),
    "space after comma": CLEAN.replace(",", ", "),
    "no-break spaces": CLEAN.replace("b,", "\xa0b,"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "grouped": CLEAN.replace("1234.5", '"1,234.5"'),
    "grouped in Europe": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "minus sign": CLEAN.replace("-", "−"),
    "title": "Scores for 2026\n\n" + CLEAN,
    "padded titles": "Scores,,\nExported,2026,\n,,\n" + CLEAN,
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# made today\n" + CLEAN.replace("b,", "# checked\nb,"),
    "numpy header": "# " + CLEAN,
    "blank rows": CLEAN.replace("b,", "\n,,\n  \nb,") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on rows": CLEAN.replace("\n", ",\n").replace("count,", "count"),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_table(read, form):
    assert read(SAVED[form]).to_dict("list") == EXPECTED


@pytest.mark.parametrize("width", [2, 5, 100])
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("header", [False, True])
def test_matrices_from_pandas_return_exactly(read, header, index, width):
    matrix = np.random.default_rng(width).normal(size=(30, width))
    frame = read(pd.DataFrame(matrix).to_csv(header=header, index=index))
    np.testing.assert_array_equal(frame.to_numpy()[:, int(index) :], matrix)
    assert (frame.columns[0] == "Unnamed: 0") == (header and index)


@pytest.mark.parametrize(
    "text",
    ["0,4,2\n3,4,5\n6,7,8\n", "#1,0.5\n#2,0.7\n#3,0.1\n", "a x\nb y\nc z\n", "1\n2\n3\n"],
)
def test_a_first_row_of_data_is_not_taken_for_a_header(read, text):
    assert len(read(text)) == 3


def test_a_bad_first_row_stays_under_its_header(read):
    assert read("id,score\na,oops\nb,0.5\nc,0.7\n")["id"].tolist() == ["a", "b", "c"]


def test_uneven_spacing_is_found_anywhere_in_a_long_file(read):
    frame = read("a 1.5\n" * 50_000 + "b  2.5\n")
    assert frame.shape == (50_001, 2) and frame.iloc[-1].tolist() == ["b", 2.5]


def test_header_can_be_stated(read):
    assert list(read("id,label\na,spoof\n", header=True)) == ["id", "label"]
    assert len(read("a,b,\n1,2,3\n4,5,6\n", header=True)) == 2
    assert len(read(CLEAN, header=False)) == 4


def test_as_text_keeps_cells_as_typed(read):
    frame = read("id;score\n007;0,5\nNA;\n", as_text=True)
    assert frame.to_dict("list") == {"id": ["007", "NA"], "score": ["0,5", ""]}
    np.testing.assert_array_equal(numbers(frame["score"]), [0.5, np.nan])


@pytest.mark.parametrize("text", ["1.5,2\nnan,nan\n,\n3,4\n", 'a\n1.5\n""\n3\n', "#N/A,0.5\nb,1.5\nc,2.5\n"])
def test_rows_of_missing_values_are_not_mistaken_for_blank_rows(read, text):
    frame = read(text)
    assert len(frame) == 3 and frame.iloc[:, 0].isna().sum() == 1


def test_missing_cells_keep_their_rows(read):
    frame = read("a,b\n1.5,\nNA,2\n3,4\n")
    np.testing.assert_array_equal(frame, [[1.5, np.nan], [np.nan, 2], [3, 4]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        (CLEAN + "\nd,1\n", r"line 6: 'd,1' has 2 cell"),
        (CLEAN + "d,1,2,3\n", r"line 5: 'd,1,2,3' has 4 cell"),
        ("id1\nid2 0.5\nid3 0.7\n", r"line 1: 'id1' has 1 cell"),
        ("a;b\n\n1;12\n2;1,234\n", r"line 4: the comma in '1,234'"),
        ("area;price\n80;250.000\n45;99.500\n12;950\n", r"line 2: the point in '250\.000'"),
        ("lat;weight;height\n52.5201;1,250;0,5\n48.1372;2,375;1,5\n", "line 2: the comma in '1,250'"),
        (HOUSES + ",Total,10010\n", "line 42: 10010 is its column's sum"),
        ("0,1,2\n3,4,5\n6,7,8\n", "line 1: 0, 1, 2 may name the columns or be a row; set header"),
        ("0.1,oops,0.3\n" + "1.5,2.5,3.5\n" * 2, "set header"),
        ("400.5,410.5\n" + "0.1,0.2\n" * 9, "set header"),
        ("land,2019,2021\n" + "a,1.5,2.5\n" * 9, "set header"),
        (HOUSES + ",,10000\n", "line 42: 10000 is its column's sum"),
        (HOUSES + "41,Total (all),10000\n", "line 42: 10000 is its column's sum"),
        (CLEAN + "Total,1233.75,12\n", "line 5: 12 is its column's sum"),
        (CLEAN.encode() + b"a,1,1\n" * 5000 + b"caf\xe9,1,1\n", "not UTF-8"),
        ("a,a\n1.5,2\n", "two columns are called 'a'"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3: a quotation mark"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_doubtful_files_are_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_word_among_numbers_is_named_with_its_line(read):
    frame = read("Title of it\n\na,b\n1,2\n\n3,4\n5,oops\n7,8\n")
    assert locate(frame, 0).endswith("line 4")
    with pytest.raises(InputError, match="line 7: 'oops' in column 'b' is not a number"):
        numbers(frame["b"].iloc[::-1])


def test_parquet_and_absent_files(tmp_path):
    pd.DataFrame(EXPECTED).set_index("name").to_parquet(tmp_path / "table.parquet")
    assert read_table(tmp_path / "table.parquet").to_dict("list") == EXPECTED
    with pytest.raises(InputError, match="cannot read"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("area;price\n80,5;250.000\n" + "45;99.500\n" * 40, [80.5, 250_000]),
        ("area;price\n80;1.250\n" + "45;1.500\n" * 90 + "45;0.125\n", [80, 1.25]),
        ("house id,tags,price\n" + '1,"pool;garden",250\n' * 40, [1, "pool;garden", 250]),
        ("notes,consonance\n" + "60 64 67,5\n" * 40, ["60 64 67", 5]),
        ("Scores, final\n" + "a b 0,5\n" * 40, ["a", "b", 0.5]),
        (HOUSES + "2,Total Recall,300\n", [1, "north", 250]),
        (HOUSES + "2,sum,300\n", [1, "north", 250]),
        (
            "id,kids,note\n" + "1,1,\n" * 3 + "2,0,\n" * 9 + "3,3,\n4,0,a\n5,6,\n",
            [1, 1, pytest.approx(np.nan, nan_ok=True)],
        ),
        ('w,h\n10",11"\n12",13"\n', ["w", "h"]),
        (HOUSES + "2,,10001\n", [1, "north", 250]),
    ],
)
def test_one_line_anywhere_can_settle_what_a_mark_means(read, text, first):
    assert read(text).iloc[0].tolist() == first


@pytest.mark.parametrize("cells", [["new york", "los angeles"], [50.5, 60.25]])
def test_one_named_column_is_not_split(read, cells):
    text = "\n".join(["name", *map(str, cells)]).replace(".", ",")
    assert read(text, header=True).to_dict("list") == {"name": cells}


def test_years_may_be_a_header_and_a_sum_may_be_an_operation(case):
    with pytest.raises(InputError, match="set header"):
        read_table(case("years-as-header.csv"))
    assert [len(read_table(case("years-as-header.csv"), header=choice)) for choice in (True, False)] == [
        40,
        41,
    ]
    assert read_table(case("operation-called-sum.csv")).op.tolist() == ["matmul", "conv", "relu", "sum"]


def test_each_option_settles_its_doubt(read):
    assert read("a;b\n1;1,234\n", decimal=",").b[0] == 1.234
    assert read("a;b\n1;1,234\n", decimal=".").b[0] == 1234
    assert read("a;b\n1;250.000\n", decimal=",").b[0] == 250_000
    assert read("1,5\n2,5\n", separator="tab", decimal=",")[0].tolist() == [1.5, 2.5]
    assert read("code,n\n007,1\n7,2\n", categories=["code"]).code.tolist() == ["007", "7"]
    with pytest.raises(InputError, match="did you mean 'tab'"):
        read(CLEAN, separator="tabs")


def test_the_marks_of_a_gap_can_be_named(read):
    text = "region,sales\nNA,?\nEU,2.5\n?,999.0\nEU,1\n"
    with pytest.raises(InputError, match=r"line 2: '\?' .* set missing"):
        numbers(read(text).sales)
    assert read(text).region[0] == "NA"
    frame = read(text, missing=["?", "999"])
    assert frame.isna().to_dict("list") == {"region": [0, 0, 1, 0], "sales": [1, 0, 1, 0]}
    assert read(text, missing=["NA", "?"]).region.isna().tolist() == [1, 0, 1, 0]


def test_a_compressed_table_is_read_and_its_lines_are_found(tmp_path):
    (path := tmp_path / "table.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert read_table(path).to_dict("list") == EXPECTED
    assert locate(read_table(path), 2).endswith("line 4")


def test_what_was_read_and_left_out_is_told(read):
    assert how_read(read("My scores\n\na;b\n1;0,5\n# checked\n2;1,5\n")) == (
        "table.csv has 2 rows and 2 column(s), read with a header on line 3, ';' between cells and ',' as the "
        "decimal mark. Titles and comments left out: 'My scores', '# checked'."
    )


@pytest.mark.parametrize("seed", range(30))
def test_a_saved_frame_of_any_kind_keeps_its_rows_or_is_refused(read, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(6, 80), rng.integers(2, 9)
    matrix = [rng.poisson(2, shape), rng.normal(50, 9, shape).round(1), rng.integers(2, size=shape)][seed % 3]
    for header in (True, False):
        text = pd.DataFrame(matrix).to_csv(header=header, index=False, sep=",;\t "[seed % 4])
        try:
            frame = read(text)
        except InputError as error:
            assert "set header" in str(error)
            frame = read(text, header=header)
        np.testing.assert_array_equal(frame, matrix)
