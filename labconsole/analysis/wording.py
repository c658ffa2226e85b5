"""The figures still import these names from here."""

from labconsole.results.wording import *  # noqa: F403
