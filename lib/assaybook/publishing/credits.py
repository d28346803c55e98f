"""The manual's list of data sets, from the registry."""

from html import escape

from assaybook.lab.inputs import registry


def credits() -> str:
    """HTML with each input's source, licence and credit."""
    items = [
        f"<dt>{escape(name)}</dt><dd>{escape(entry['source'].rstrip('.'))}."
        f"<br><em>Licence:</em> {escape(entry['licence'])}<br><em>Credit:</em> {escape(entry['credit'])}"
        f"<br><em>{'Shipped' if entry.get('shipped') else 'Outside data'}:</em> {escape(entry['file'])}</dd>"
        for name, entry in registry().items()
    ]
    return f'<dl style="overflow-wrap: anywhere">{"".join(items)}</dl>'
