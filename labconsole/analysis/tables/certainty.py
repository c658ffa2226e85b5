from collections.abc import Iterator

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables import differences, scored_rows
from labconsole.analysis.tables.table import ReportTable


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    yield from differences.tables(comparison)
    yield from scored_rows.tables(comparison)
