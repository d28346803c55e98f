"""`assaybook accept` and `vouch`: the two commands that change a book's stored outputs and records."""

import tempfile

from assaybook.base.errors import unknown
from assaybook.base.files import content_hash
from assaybook.lab import project
from assaybook.publishing import PublishingError
from assaybook.publishing.copies import own_copy
lazy from assaybook.publishing.execute import execute


def accept_notebook(name: str, settings: dict[str, str]) -> None:
    """Execute a notebook with its defaults, and make its outputs and values the stored ones."""
    own_copy()
    path = project.notebook(name)
    before = content_hash(path)
    if settings.get("ASSAYBOOK_RECORD"):
        execute(name, {}, settings)  # the page that is kept then reads the record, as every later run will
        settings = {}
    with tempfile.TemporaryDirectory() as empty:  # as in the tests, nothing may come from the cache
        done = execute(name, {}, settings | {"ASSAYBOOK_CACHE": empty})
    if content_hash(path) != before:
        raise PublishingError(f"{path} was edited while it ran, and is left as it is; accept it again")
    done.save(path)


def vouch_for(names: list[str]) -> None:
    """Stamp these records, or all, with today's code."""
    from assaybook.lab import recheck
    from assaybook.lab.records import Record

    own_copy()
    known = Record.names()
    for name in (name for name in names if name not in known):
        raise unknown("record", name, known)
    for name in names or known:
        recheck.vouch(Record(name))
        print(name)
