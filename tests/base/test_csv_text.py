import json

import pandas as pd

from assaybook.base.csv_text import as_csv
from assaybook.lab import project


def test_no_cell_name_or_label_is_a_formula_and_numbers_stay_numbers():
    frame = pd.DataFrame(
        {
            "=1+1": [-1.5, 2],
            "attack": ["-", "-2+3"],
            "kind": pd.Categorical(["@a", None]),
            "file": ["=a.wav", "b"],
        },
        index=pd.Index(["+x", "-1e3"], name="row"),
    )
    assert as_csv(frame, index=True, paths=["file"]).splitlines() == [
        "row,'=1+1,attack,kind,file",
        "'+x,-1.5,-,'@a,./=a.wav",
        "-1e3,2.0,'-2+3,,b",
    ]


def test_every_page_offers_its_tables_through_it():
    for name, path in project.notebooks().items():
        for cell in json.loads(path.read_bytes())["cells"]:
            source = "".join(cell["source"])
            assert not ("page.download(" in source and ".to_csv(" in source), name
