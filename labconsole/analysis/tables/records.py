from collections.abc import Iterator

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables import runs, setup
from labconsole.analysis.tables.table import ReportTable


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    yield from runs.tables(comparison)
    yield from setup.tables(comparison)
