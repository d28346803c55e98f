"""A copy of the book with one quick notebook, for testing the commands."""

import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from assaybook.lab import project

CELLS = {
    "opening": """
import matplotlib.pyplot as plt, altair as alt, pandas as pd
from pathlib import Path
from assaybook.base.parameters import *
from assaybook.base.checks import whole_number
from assaybook.base.stats import wilson
from assaybook.page import Page, literal
page = Page("toy/coin")""",
    "parameters": """
heads: Annotated[int, Ge(0)] = 19  # Heads in 20 tosses, where a = b # c
label: str = "a coin"  # What to call it
# Sizes to add up
sizes: list[Count] = [1, 2]
rate: Fraction = 0.5  # A rate
side: Literal["up", "down"] = "up"  # A choice
loud: bool = False  # A switch
notes: ExistingPath | None = None  # A file""",
    "presets": 'presets = {"classroom": {"heads": 3}, "paper": {"notes": ...}}',
    "result": """
found = wilson(heads, 20)
verdict = page.claim("biased", found, text=label, stand_in=label, applies=side == "up")
page.answer(f"**{literal(label)}** lands heads {found:.2f}: {verdict}.")
page.keep("total", sum(sizes))
page.keep("notes", Path(notes).read_text() if notes else "")
fig, ax = plt.subplots()
ax.bar(["heads"], [heads])
page.figure("bar", fig, caption=literal(label), alt=label, data=[heads], lead=True)
frame = pd.DataFrame({"name": [label], "heads": [heads]})
page.table("counts", frame, caption=label)
bars = alt.Chart(frame).mark_bar().encode(x="heads", y="name")
page.chart("chart", bars, caption="c", alt=label, data=frame)
page.download("counts.csv", frame.to_csv(), label)
page.verdicts()""",
    "closing": "page.close()",
}
FRONT = """{# A template. #}
# Front

Heads came up {{ claim("toy/biased").value | as(".0%") }} of the time.

```{raw} html
:file: ledger.html
```
"""
CLAIMS = """
[biased]
statement = "The coin favours heads."
reported = "20/20"
read = "in the paper"
criterion = "Heads come up more than half the time."
at_least = 0.5
notebook = "coin"
"""


@pytest.fixture
def toy(tmp_path):
    root = tmp_path / "a book {n}"
    for folder in ("book/_ext", "book/_static"):
        shutil.copytree(project.installed() / folder, root / folder)
    for folder in ("book/toy", "notebooks/toy", "data/registry"):
        (root / folder).mkdir(parents=True)
    shutil.copy(project.installed() / "_config.yml", root)
    (root / "book/toy/claims.toml").write_text(CLAIMS)
    (root / "book/toy/index.md").write_text("# Coins\n")
    for file in project.installed().glob("book/*/references.bib"):
        (root / "book" / file.parent.name).mkdir()
        (root / "book" / file.parent.name / file.name).touch()
    (root / "book/index.md").write_text(FRONT)
    chapters = "chapters: [{file: book/toy/index}, {file: notebooks/toy/coin}]"
    (root / "book/_toc.yml").write_text(f"format: jb-book\nroot: book/index\n{chapters}\n")
    cells = [new_code_cell(source.strip(), metadata={"tags": [tag]}) for tag, source in CELLS.items()]
    title = new_markdown_cell("# Is the coin fair?\n\nA fair one has $p = 1/2$.")
    nbformat.write(new_notebook(cells=[title, *cells]), root / "notebooks/toy/coin.ipynb")
    return root
