"""The figures still import these names from here."""

from labconsole.results.measures import *  # noqa: F403
