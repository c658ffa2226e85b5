"""Emulates a PMD-USB on a pseudo-terminal, so that labconsole can be tried without hardware."""
