"""Takes the table's rows from a text file or a sheet, and skips the rows that are no data."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow.compute as pc

from labconsole.data import limits
from labconsole.data.arrow_values import text_scalar, to_numpy
from labconsole.data.readers.cells import Batch, TextCellTable
from labconsole.data.readers.header import Record
from labconsole.data.readers.layout_search import find_layout
from labconsole.data.readers.spelling import is_value
from labconsole.data.table import Column, Role, distinct_names
from labconsole.errors import LabError
from labconsole.notices.reading import RowIndexLeftOut, RowsSkipped
from labconsole.text import plural

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS, _MOST_BLANK_ROWS = 1_000, 60, 60_000, 100_000
_TOTALS = ("total", "totals", "total:", "grand total", "sum", "summe", "gesamt")


def take_sample(records: Iterable[Record]) -> list[Record]:
    """Returns the first rows that are not blank, from which the layout is worked out."""
    sample: list[Record] = []
    cells = 0
    for count, record in enumerate(records):
        limits.check_cells(1, len(record.cells))
        if "".join(record.cells).strip():
            sample.append(record)
            cells += len(record.cells)
        enough = _FEWEST_ROWS if cells > _MOST_CELLS else _MOST_ROWS
        if len(sample) >= enough or count > _MOST_BLANK_ROWS:
            break
    return sample


class LaidOutTable(TextCellTable):
    """A table that people laid out, with titles, units, notes or totals around its rows."""

    def __init__(self, sample: list[Record], *, header: bool | None, titles: bool) -> None:
        self.layout = layout = find_layout(sample, header, self.line_word, titles=titles)
        super().__init__(layout.names, notes=[layout.note], warnings=layout.warnings)
        self.start = layout.margin + layout.indexed
        self.end = self.start + len(layout.names)
        self._skipped = set(layout.units)  # the lines that are neither data nor blank
        self._skipped_lines = 0

    def read(self, roles: Mapping[int, Role]) -> dict[int, Column]:
        if self.decimals.mark == ",":
            self.notes.append("decimal commas")
        columns = super().read({**roles, -1: Role.FEATURE} if self.layout.indexed else roles)
        if self.layout.indexed:
            self.row_index = columns.pop(-1)
            self.warnings.append(RowIndexLeftOut())
        if self._skipped:
            place = f"{self.line_word.lower()} {min(self._skipped):,}"
            self.warnings.append(RowsSkipped(len(self._skipped), place))
        return columns

    def fitting(self, records: Iterable[Record]) -> Iterator[tuple[int, list[str]]]:
        """Yields the records that fit the table. Any other is blank, a note or an error."""
        margin, end = self.layout.margin, self.end
        for line, cells in records:
            if len(cells) >= end and not "".join(cells[:margin] + cells[end:]).strip():
                yield line, cells[margin:end]
                continue
            filled = [cell.strip() for cell in cells if cell.strip()]
            if filled and not (filled[0].startswith("#") or self._is_note(filled)):
                raise LabError(
                    f"{self.line_word} {line:,} has {plural(len(cells), 'field')} where the table "
                    f"has {end:,}. Correct it, or quote cells that hold the delimiter. "
                    "If the table starts elsewhere, give --skip-rows or --delimiter."
                )
            self._skipped.update([line] if filled else [])
            self._skipped_lines += 1
            limits.check_skipped(self._skipped_lines)

    def data_rows(self, batch: Batch) -> Batch:
        """Drops blank rows, repeated headers, notes and a total, and puts a row index last."""
        index, columns = batch.columns[: self.layout.indexed], batch.columns[self.layout.indexed :]
        first, last = map(pc.utf8_trim_whitespace, (columns[0], columns[-1]))
        empty, name = text_scalar("", last), text_scalar(self.names[0], first)
        suspects = np.flatnonzero(to_numpy(pc.or_(pc.equal(last, empty), pc.equal(first, name))))
        keep = np.ones(len(first), dtype=bool)
        if len(suspects):
            rows = pc.binary_join_element_wise(*(column.take(suspects) for column in columns), "")
            blank = pc.equal(pc.utf8_trim_whitespace(rows), "").to_numpy(zero_copy_only=False)
            keep[suspects[blank]], suspects = False, suspects[~blank]
            self._skipped_lines += int(blank.sum())
            limits.check_skipped(self._skipped_lines)
        taken = (column.take(suspects).to_pylist() for column in columns if len(suspects))
        for row, cells in zip(suspects, zip(*taken, strict=True), strict=True):
            filled = [cell.strip() for cell in cells if cell.strip()]
            repeated = filled[:1] == self.names[:1] and distinct_names(cells) == self.names
            if repeated or (cells[0].strip() and self._is_note(filled)):
                keep[row] = False
                self._skipped.add(int(batch.lines[row]))
        for row in np.flatnonzero(keep)[-1:]:
            word = first[row].as_py()
            if word.casefold() in _TOTALS and pc.sum(pc.equal(first, word)).as_py() == 1:
                keep[row] = False
                self._skipped.add(int(batch.lines[row]))
        if keep.all():
            return Batch([*columns, *index], batch.lines)
        return Batch([column.filter(keep) for column in (*columns, *index)], batch.lines[keep])

    def _is_note(self, filled: Sequence[str]) -> bool:
        """In a table of two columns, a lone word may be a row that lacks its label."""
        return len(self.names) > 2 and len(filled) == 1 and not is_value(filled[0])
