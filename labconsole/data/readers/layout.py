"""Where the table lies in a text file or a sheet, and which rows among it are no data."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from labconsole.data import limits
from labconsole.data.readers.cells import Batch
from labconsole.data.readers.spelling import is_value
from labconsole.data.table import distinct_names, listed
from labconsole.errors import LabError
from labconsole.text import plural

_FEWEST_COLUMNS_FOR_NOTES = 3  # with two, a lone word may be a row that lacks its label
_LISTED_NOTES = 3
_TOTALS = ("total", "totals", "total:", "grand total", "sum", "summe", "gesamt")


class Record(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]
    lines: int = 1  # more if a quoted cell holds line breaks


@dataclass
class TableLayout:
    names: list[str]
    header: Record | None
    first_line: int  # of the data
    margin: int  # empty columns on the left
    index: bool  # the first column is a data frame's row names, saved with it
    unit: str  # what `Record.line` counts: "line" or "row"
    skipped_above: int
    skipped_within: dict[str, None] = field(default_factory=dict)  # first cells, in order
    doubts: list[str] = field(default_factory=list)  # warnings of what may be misjudged
    _skipped: int = 0

    @property
    def start(self) -> int:
        return self.margin + self.index

    @property
    def end(self) -> int:
        return self.start + len(self.names)

    def notes(self) -> list[str]:
        header = f"header on {self.unit} {self.header.line}" if self.header else "no header"
        above = f", {plural(self.skipped_above, self.unit)} above it skipped"
        return [header + (above if self.skipped_above else "")]

    def warnings(self) -> list[str]:
        found = list(self.doubts)
        if self.index:
            found.append("Left out the unnamed first column: it is a saved row index.")
        if self.skipped_within:
            found.append(
                "Skipped units, notes, totals or repeated headers among the rows: "
                f"{listed(list(self.skipped_within), _LISTED_NOTES)}."
            )
        return found

    def rows(self, records: Iterable[Record]) -> Iterator[list[str]]:
        """The table's cells of each record. One that does not fit is an error, never lost."""
        margin, start, end = self.margin, self.start, self.end
        for line, cells, _ in records:
            if len(cells) >= end and not "".join(cells[:margin] + cells[end:]).strip():
                yield cells[start:end]
                continue
            filled = [cell.strip() for cell in cells if cell.strip()]
            if filled and not (filled[0].startswith("#") or _is_note(filled, end - start)):
                raise LabError(
                    f"{self.unit.capitalize()} {line:,} has {plural(len(cells), 'field')} where "
                    f"the table has {end:,}. Correct it, or quote cells that hold the delimiter. "
                    "If the table starts elsewhere, give --skip-rows or --delimiter."
                )
            if filled:
                self.skipped_within[filled[0]] = None
            self._skipped += 1
            limits.check_skipped(self._skipped)

    def data_rows(self, batch: Batch) -> Batch:
        """Takes out blank rows, repeated headers, lone notes and a closing total."""
        first = pc.utf8_trim_whitespace(batch[0])
        last = pc.utf8_trim_whitespace(batch[-1])
        suspect = pc.equal(last, "")
        if self.header:
            suspect = pc.or_(suspect, pc.equal(first, self.names[0]))
        suspects = np.flatnonzero(suspect.to_numpy(zero_copy_only=False))
        keep = np.ones(len(first), dtype=bool)
        if len(suspects):
            columns = (column.take(suspects).to_pylist() for column in batch)
            for row, cells in zip(suspects, zip(*columns, strict=True), strict=True):
                filled = [cell.strip() for cell in cells if cell.strip()]
                lone = bool(cells[0].strip()) and _is_note(filled, len(cells))
                keep[row] = bool(filled) and not lone and distinct_names(cells) != self.names
                if filled and not keep[row]:
                    self.skipped_within[filled[0]] = None
        if keep.any():
            row = np.flatnonzero(keep)[-1]
            word = first[row].as_py()
            if word.casefold() in _TOTALS and pc.sum(pc.equal(first, word)).as_py() == 1:
                keep[row] = False
                self.skipped_within[word] = None
        return batch if keep.all() else [column.filter(keep) for column in batch]


def _is_note(filled: Sequence[str], width: int) -> bool:
    return width >= _FEWEST_COLUMNS_FOR_NOTES and len(filled) == 1 and not is_value(filled[0])
