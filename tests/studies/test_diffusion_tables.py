"""Tables whose header, or whose kinds of column, show only beside the names that are asked for."""

import pytest

from assaybook.studies.diffusion_tables import read_columns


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
