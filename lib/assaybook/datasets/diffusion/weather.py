"""The table that stands in when the user gives none."""

from importlib.metadata import distribution
from pathlib import Path


def weather_table() -> Path:
    """Daily weather in Seattle, 2012 to 2015: NOAA's records, as the package vega-datasets ships them.

    Taught in :doc:`/notebooks/diffusion/fit`.

    Returns
    -------
    pathlib.Path
        A CSV file with a row for each of 1,461 days. Its columns are `date`, `precipitation`, `temp_max`,
        `temp_min`, `wind` and `weather`, which is a word such as "rain".
    """
    return Path(str(distribution("vega_datasets").locate_file("vega_datasets/_data/seattle-weather.csv")))
