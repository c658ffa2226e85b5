"""This package finds datasets, reads them and turns them into streams of segments."""
