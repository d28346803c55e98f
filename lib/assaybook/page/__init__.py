"""What a notebook shows: its answer, figures, tables, sound and claims."""

from assaybook.base.csv_text import as_csv, no_formulas
from assaybook.base.latex import as_latex
from assaybook.lab.claims import verdict_label
from assaybook.page.page import Page
from assaybook.page.text import counted, listed, literal
from assaybook.page.theme import colour

__all__ = [
    "Page",
    "as_csv",
    "as_latex",
    "colour",
    "counted",
    "listed",
    "literal",
    "no_formulas",
    "verdict_label",
]
