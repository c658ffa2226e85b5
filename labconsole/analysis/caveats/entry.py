"""What every check gives."""

from collections.abc import Iterator

import pandas as pd

from labconsole.text import listed, plural

Caveats = Iterator[tuple[str, str]]  # kinds and messages


def runs_of(runs: pd.DataFrame) -> str:
    return f"{plural(len(runs), 'run')} of {listed(runs['model'].unique())}"
