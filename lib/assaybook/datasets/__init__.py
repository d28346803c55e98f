"""A folder for each paper: the recipes of its inputs, readers of its corpora, and its stand-in data."""
