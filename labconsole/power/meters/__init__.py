"""One file for each meter. The registry imports a file only when its meter is opened."""
