"""The names by which a page's parameters refer to the book's own models."""

from pathlib import Path

from assaybook.lab.inputs import Input, registry


def checkpoint(name: str) -> str | Path:
    """What `tube.load` takes for a model's name, which may be that of one of the book's models.

    Taught in :doc:`/notebooks/tube/evaluate`.

    Parameters
    ----------
    name
        One of the book's models, such as "kjv-block8", or else a hub name, a folder or a file.

    Returns
    -------
    str or pathlib.Path
        The file of the book's model. Any other name comes back as it is.
    """
    if name.startswith("kjv-") and (name in registry() or not Path(name).exists()):
        return Input(name).path()
    return name
