"""Tables whose header, or whose kinds of column, show only beside the names that are asked for."""

import pytest

from assaybook.base.errors import InputError
from assaybook.datasets.diffusion import load_table
from assaybook.datasets.diffusion.tables import read_columns


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "district,kind\nnorth,flat\nsouth,house\n",
            {"district": ["north", "south"], "kind": ["flat", "house"]},
        ),
        ("district\nnew york\nlos angeles\n", {"district": ["new york", "los angeles"]}),
        ("land,2019,2021\na,1,2\nb,3,4\n", {"2021": [2, 4]}),
        ("1,0\n5,6\n", {"1": [0, 6]}),
        ("code,size\n01,1.5\n02,2.5\n", {"code": ["01", "02"], "size": [1.5, 2.5]}),
    ],
)
def test_the_named_columns_are_found(tmp_path, text, expected):
    (tmp_path / "rows.csv").write_text(text)
    frame = read_columns(tmp_path / "rows.csv", expected, categories={"code"} & set(expected))
    assert frame[list(expected)].to_dict("list") == expected


def test_prices_keep_the_decimal_mark_of_their_file(tmp_path):
    (path := tmp_path / "rents.csv").write_text(
        "rent;size\n" + "950 €;1,5\n1.250 €;2,5\n0;3,5\n" * 10, "utf-8"
    )
    assert load_table(path, targets=["size"], conditions=["rent"]).y.rent[:3].tolist() == [950, 1250, 0]


@pytest.fixture
def houses(tmp_path):
    rows = ["10,007,a", ",7,a", "30,007,b", "?,7,b", "50,7,a", "60,7,b"]
    (tmp_path / "houses.csv").write_text("\n".join(["price,code,street", *rows]))
    return tmp_path / "houses.csv"


def test_rows_without_a_target_are_counted_and_traced(houses):
    table = load_table(
        houses, targets="price", conditions=["code", "code"], categories=["code"], missing=["?"]
    )
    assert table.x.to_dict("list") == {"price": [10, 30, 50, 60]}
    assert table.y.to_dict("list") == {"code": ["007", "007", "7", "7"]}
    assert (table.set_aside, table.first_set_aside, table.unused) == (2, "line 3", ["street"])


def test_new_rows_are_read_as_the_table_was(houses, tmp_path):
    table = load_table(houses, targets=["price"], categories=["code"], missing=["?"])
    (tmp_path / "new.csv").write_text("street,code\na,007\n?,7\n")
    new = table.read_conditions(tmp_path / "new.csv")
    assert new.code.tolist() == ["007", "7"]
    assert new.street.isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": ["prices"]}, "did you mean 'price'"),
        ({"targets": ["price"], "conditions": ["price"]}, "both a target and a condition"),
        ({"targets": []}, "at least one target"),
        ({"targets": ["price"]}, r"line 5: '\?' in column 'price'"),
    ],
)
def test_unusable_columns_are_refused_with_the_cause(houses, options, message):
    with pytest.raises(InputError, match=message):
        load_table(houses, **options)
