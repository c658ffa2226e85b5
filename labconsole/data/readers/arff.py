"""Reads Weka's ARFF, dense and sparse, and KEEL's form of it. Declared types are trusted."""

import csv
import re
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# liac-arff's decoder refuses dates, KEEL and repeated names, so only its line parser is used.
from arff import ArffException, _parse_values
from numpy.typing import NDArray

from labconsole.data import limits
from labconsole.data.arrow_values import from_texts, nulled, to_numpy
from labconsole.data.readers.arrow import MANY_CELLS, text_categories
from labconsole.data.readers.cells import Batch, TextCellTable, batched
from labconsole.data.readers.delimited import parse_block
from labconsole.data.readers.spelling import missing_numbers, read_numbers
from labconsole.data.readers.text_file import TextFile
from labconsole.data.table import Column, Role, distinct_names, numbers
from labconsole.errors import LabError
from labconsole.text import plural, quoted

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%]|(?<=[^\s}}])%)*")
_MISSING = "?", "<null>"
_NUMERIC = "numeric", "real", "integer"


def is_arff(start: str) -> bool:
    return bool(re.match(r"(?i)(\s*+%[^\r\n]*+)*+\s*+@(relation|attribute)\s", start))


class ArffTable(TextCellTable):
    def __init__(self, text: TextFile) -> None:
        super().__init__([], notes=["ARFF, with its declared types"])
        self._text = text
        self._numeric: list[bool] = []
        self._declared: list[list[str]] = []  # the values of each nominal attribute
        keel: dict[str, list[str]] = {"input": [], "output": []}
        labels, lines = 0, enumerate(map(_without_comment, text.lines()), start=1)
        for number, line in lines:
            limits.check_skipped(number)
            if line.lower() == "@data" and self.names:
                self._data_line = number
                break
            if match := re.match(r"(?i)@(input|output)s?\b(.*)", line):
                keel[match[1].lower()] = distinct_names(_words(match[2], number))
            elif match := re.match(r"(?i)@relation\s.*[:\s]-C\s+(-?\d{1,6})", line):
                labels = int(match[1])
            elif match := _ATTRIBUTE.match(line):
                kind = match[2]
                while kind[:1] in ("", "{") and not kind.endswith("}"):  # It goes on below.
                    kind += next(lines, (0, "}"))[1]
                self._declare("".join(_words(match[1], number)), kind, number)
            elif line and not line.lower().startswith("@relation"):
                raise LabError(
                    f"Line {number:,} ({quoted(line)}) is not @relation, @attribute or @data. "
                    "Correct it, or start it with % if it is a comment."
                )
        else:
            raise LabError("The ARFF header has no @data line. It may be cut off: copy it again.")
        self.names = distinct_names(self.names)
        self._apply_roles(set(keel["input"]), keel["output"], labels)

    def _declare(self, name: str, kind: str, line: int) -> None:
        limits.check_cells(1, len(self.names))
        if not kind.lower().startswith((*_NUMERIC, "string", "date", "{")):
            raise LabError(
                f"Line {line:,} gives {quoted(name)} the type {quoted(kind)}. "
                "Make it numeric, string, date or a list of values in braces."
            )
        self.names.append(name)
        self._numeric.append(kind.lower().startswith(_NUMERIC))
        self._declared.append(_words(kind[1:-1], line) if kind.startswith("{") else [])

    def _apply_roles(self, inputs: set[str], outputs: list[str], meka_labels: int) -> None:
        """MEKA's labels are the first so many attributes, or the last if the number is negative."""
        names = self.names
        if outputs and outputs[0] in names:
            unused = set(names) - inputs if inputs and inputs <= set(names) else set(outputs)
            self.target, self.ignored = outputs[0], frozenset(unused - {outputs[0]})
            self.notes.append("KEEL's inputs and outputs")
        self.labels = tuple(names[:meka_labels] if meka_labels >= 0 else names[meka_labels:])

    def read(self, roles: Mapping[int, Role]) -> dict[int, Column]:
        columns = super().read(
            {at: Role.NUMBER if self._numeric[at] else Role.SEGMENT for at in roles}
        )
        self.warnings += self._text.warnings()
        return columns

    def batches(self) -> Iterator[Batch]:
        content, width = self._text.content, len(self.names)
        for before, block in self._text.blocks(self._data_line, min(16, 2 + width // 500)):
            limits.check_stored_cells(
                before - self._data_line + block.count("\n"), width, content.size
            )
            plain = not any(mark in block for mark in ('"', "{", "%", "\\", "'?'", "\n\n"))
            if (
                plain
                and block[0] != "\n"
                and (batch := parse_block(block, before, width, ",", "'"))
            ):
                marked = "?" in block or "<" in block
                columns = [_with_gaps(cells) if marked else cells for cells in batch.columns]
                yield Batch(columns, batch.lines, content.share_read())
            else:
                yield from batched(self._rows(before, block))

    def _rows(self, before: int, block: str) -> Iterator[tuple[int, list[str | None]]]:
        width = len(self.names)
        kinds = zip(self._numeric, self._declared, strict=True)
        absent = ["0" if numeric else next(iter(values), None) for numeric, values in kinds]
        for number, line in enumerate(map(_without_comment, block.split("\n")), before + 1):
            if not (line := re.sub(r",\s*\{[\d.eE+-]+\}$", "", line) if line[-1:] == "}" else line):
                continue  # An instance's weight, in braces at the end, is ignored.
            cells = _values(line, number)
            if isinstance(cells, dict):
                if max(cells, default=0) >= width:
                    raise _bad_line(number)
                sparse, cells = cells, absent.copy()
                for at, cell in sparse.items():
                    cells[at] = cell
            elif len(cells) == width + 1 and line.endswith(","):
                cells.pop()
            if len(cells) != width:
                raise LabError(
                    f"Line {number:,} has {plural(len(cells), 'field')} where the header declares "
                    f"{width:,}. Correct it, or quote values that hold commas."
                )
            yield number, cells

    def typed(self, at: int, role: Role, codes: NDArray[np.int32], texts: pa.Array) -> Column:
        if self._numeric[at]:
            values = read_numbers(texts, ".")
            bad = np.isnan(values) & ~to_numpy(missing_numbers(texts))
        else:
            allowed = pc.is_in(texts, from_texts([*self._declared[at], ""]))
            bad = ~to_numpy(allowed) & bool(self._declared[at])
        if bad.any():
            kind = "a number" if self._numeric[at] else "among its declared values"
            raise LabError(
                f"{self.locate(at, codes, texts, bad)}, which is not {kind}. "
                "Correct it, or write ? for a missing value."
            )
        if self._numeric[at]:
            return numbers(np.append(values, np.nan)[codes])
        return text_categories(codes, texts, role)


def _with_gaps(cells: pa.Array) -> pa.Array:
    text = cells.buffers()[2]  # The columns of a wide file share one, which is not searched.
    if len(cells) > MANY_CELLS and not any(map(text.to_pybytes().__contains__, b"?<")):
        return cells
    return nulled(cells, pc.is_in(pc.ascii_trim_whitespace(cells), from_texts(_MISSING)))


def _values(line: str, number: int) -> list[str | None] | dict[int, str | None]:
    """Parses a dense or sparse row, once it is spelled as liac-arff expects."""
    line = line.replace("<null>", "?")
    if not line.startswith("{") and (" " in line or "\t" in line):
        gap = r"\s*,\s*" if "," in re.sub(_QUOTED, "", line) else r"\s+"
        line = re.sub(rf"({_QUOTED})|{gap}", lambda match: match[1] or ",", line.strip())
    try:
        return _parse_values(line)
    except (ArffException, ValueError, csv.Error):
        if line.startswith("{"):
            raise _bad_line(number) from None
        cells = re.findall(rf"(?:^|,)({_QUOTED}(?=,|$)|[^,]*)", line)  # Some lack their quotes.
        return [None if cell == "?" else _unquoted(cell) for cell in cells]


def _unquoted(cell: str) -> str:
    return re.sub(r"\\(.)", r"\1", cell[1:-1]) if re.fullmatch(_QUOTED, cell) else cell


def _words(text: str, number: int) -> list[str]:
    return [("?" if word is None else str(word)).strip() for word in _values(text.strip(), number)]


def _bad_line(number: int) -> LabError:
    return LabError(
        f"Line {number:,} is not a whole sparse row of the declared attributes. "
        "Write it as {index value, index value}, counting from 0."
    )


def _without_comment(line: str) -> str:
    match = _BEFORE_COMMENT.match(line) if "%" in line else None
    return (match[0] if match else line).strip()
