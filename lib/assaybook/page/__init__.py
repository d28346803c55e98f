"""What a notebook shows: its answer, figures, tables, sound and claims."""

from assaybook.page.page import Page
from assaybook.page.text import counted, listed, literal, no_formulas
from assaybook.page.theme import colour

__all__ = ["Page", "colour", "counted", "listed", "literal", "no_formulas"]
