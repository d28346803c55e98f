"""Tables for `assaybook.diffusion.fit`: a reader for the user's own, and daily weather as an example."""

from assaybook.datasets.diffusion.tables import Table, load_table
from assaybook.datasets.diffusion.weather import weather_table

__all__ = ["Table", "load_table", "weather_table"]
