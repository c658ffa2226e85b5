"""The drivers of the ElmorLabs meters, PMD-USB and PMD2. `detect` opens the one that answers."""
