"""The figures still import these names from here."""

from labconsole.results.labels import *  # noqa: F403
