"""One `Recording` measures every kind of run: models, searches and users' own code."""
