"""Music for the Dissonance Spectrum chapter: recipes, readers of labelled corpora, and stand-ins."""
