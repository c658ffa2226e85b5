"""The first rows of a file or sheet, from which the way it is written is worked out."""

from collections.abc import Iterable

from labconsole.data import limits
from labconsole.data.readers.layout import Record, TableLayout
from labconsole.data.readers.spelling import Decimals, find_decimals

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 1_000, 60, 60_000
_MOST_BLANK_ROWS = 100_000
_CELLS_FOR_DECIMALS = 3_000


def take_sample(records: Iterable[Record]) -> list[Record]:
    sample: list[Record] = []
    cells = blank = 0
    for record in records:
        if "".join(record.cells).strip():
            sample.append(record)
            cells += len(record.cells)
        elif (blank := blank + 1) > _MOST_BLANK_ROWS:
            break
        limits.check_cells(1, len(record.cells))
        if len(sample) >= (_FEWEST_ROWS if cells > _MOST_CELLS else _MOST_ROWS):
            break
    return sample


def sample_decimals(
    sample: list[Record], layout: TableLayout, option: str | None, *, semicolons: bool
) -> Decimals:
    rows = (record.cells for record in sample if record.line >= layout.first_line)
    marked = list(dict.fromkeys(cell for row in rows for cell in row if "." in cell or "," in cell))
    spread = marked[:: max(1, len(marked) // _CELLS_FOR_DECIMALS)]
    return find_decimals(map(str.strip, spread), option, semicolons=semicolons)


def describe_decimals(decimals: Decimals) -> list[str]:
    return ["decimal commas"] if decimals.mark == "," else []
