"""A PMD-USB on a pseudo-terminal, for trying labconsole and its driver without hardware."""
