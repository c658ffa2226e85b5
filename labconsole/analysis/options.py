"""The figures still import these names from here."""

from labconsole.results.options import *  # noqa: F403
