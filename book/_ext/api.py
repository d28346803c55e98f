"""In the API reference, a type leads only to an entry of its own package, since two packages may share a name."""

from sphinx.addnodes import pending_xref


def stay_in_the_package(app: object, tree: object) -> None:
    for link in tree.findall(pending_xref):
        if link.get("refdomain") == "py":
            link.attributes.pop("refspecific", None)


def setup(app: object) -> dict:
    app.connect("doctree-read", stay_in_the_package)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
