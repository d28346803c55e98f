"""Running notebooks, and making the site, ledger, run pages, slides and class folder of them."""


class PublishingError(Exception):
    """A notebook or the book's build failed for a reason other than bad input."""
