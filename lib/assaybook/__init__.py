"""The methods of five machine-learning papers, and the machinery of the book that tests them."""

__version__ = "0.5.0"
