"""Running notebooks, and making the site, ledger, run pages, slides and class folder of them."""
