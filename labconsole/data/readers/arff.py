"""Weka's ARFF, dense and sparse. Its declared types are trusted, and only ? is missing."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from labconsole.data.readers.cells import Gatherer, batched
from labconsole.data.readers.spelling import Decimals, as_floats, is_missing_number
from labconsole.data.readers.text_file import TextFile
from labconsole.data.table import Column, Role, Table, categories, distinct_names, quoted
from labconsole.errors import LabError
from labconsole.text import plural

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_CELL = re.compile(rf"(?:^|,)\s*({_QUOTED}(?=\s*(?:,|$))|[^,]*)\s*")
_SPACED_CELL = re.compile(rf"{_QUOTED}|\S+")
_SPARSE_CELL = re.compile(rf"\s*(\d{{1,9}})\s+({_QUOTED}|[^,]*)\s*(?:,|$)")
_BEFORE_COMMENT = re.compile(rf"((?:{_QUOTED}|[^%]|(?<=[^\s}}])%)*)")
_WEIGHT = re.compile(r",\s*\{[\d.eE+-]+\}$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_NUMERIC_TYPES = ("numeric", "real", "integer")
_LINES_A_REPORT = 5_000

Row = list[str | None]


@dataclass(frozen=True)
class _Attribute:
    name: str
    numeric: bool
    values: tuple[str, ...] | None  # those declared, if it is nominal

    @property
    def when_absent(self) -> str | None:
        """What a sparse row means by leaving it out."""
        return "0" if self.numeric else self.values[0] if self.values else None


def open_arff(text: TextFile) -> Table:
    attributes, data_line = _read_header(text)
    names = distinct_names(each.name for each in attributes)

    def refuse(place: int) -> LabError:
        """Finds the cell that its attribute's type does not allow."""
        attribute = attributes[place]
        for line, row in _rows(text, attributes, data_line):
            cell = row[place]
            if cell is not None and not _allows(attribute, cell):
                kind = "a number" if attribute.numeric else "among its declared values"
                return LabError(
                    f"Line {line:,} has {quoted(cell)} in column {quoted(names[place])}, which is "
                    f"not {kind}. Correct it, or write ? for a missing value."
                )
        return LabError(f"Column {quoted(names[place])} does not hold what its @attribute says.")

    def read(roles: Mapping[int, Role]) -> dict[int, Column]:
        text.survey(len(roles), data_line)
        gatherers = {
            at: Gatherer(Decimals("."), as_text=not attributes[at].numeric) for at in roles
        }
        for batch in batched(row for _, row in _rows(text, attributes, data_line)):
            for place, gatherer in gatherers.items():
                gatherer.add(batch[place])
                if gatherer.as_text and attributes[place].numeric:
                    raise refuse(place)
        columns: dict[int, Column] = {}
        for place in roles:
            gatherer, declared = gatherers.pop(place), attributes[place].values
            if attributes[place].numeric:
                columns[place] = gatherer.numbers()
                continue
            codes, texts = gatherer.text()
            levels = [level or None for level in texts.to_pylist()]
            if declared is not None and set(levels) - {*declared, None}:
                raise refuse(place)
            columns[place] = categories(codes, levels)
        table.warnings += text.warnings
        return columns

    table = Table(names, read, notes=["ARFF, with its declared types"])
    return table


def _allows(attribute: _Attribute, cell: str) -> bool:
    if not attribute.numeric:
        return not cell or cell in (attribute.values or ())
    try:
        as_floats(pa.array([cell]))
    except pa.ArrowInvalid:
        return is_missing_number(cell)
    return True


def _read_header(text: TextFile) -> tuple[list[_Attribute], int]:
    attributes: list[_Attribute] = []
    with text.open() as file:
        lines = enumerate(map(_without_comment, file), start=1)
        for number, line in lines:
            if line.lower() == "@data" and attributes:
                return attributes, number
            if found := _ATTRIBUTE.match(line):
                kind = found[2]
                while kind[:1] in ("", "{") and not kind.endswith("}"):  # it goes on below
                    kind += next(lines, (0, "}"))[1]
                attributes.append(_attribute(_unquote(found[1]), kind, number))
            elif line and not line.lower().startswith("@relation"):
                raise LabError(
                    f"Line {number:,} ({quoted(line)}) is not @relation, @attribute or @data. "
                    "Correct it, or start it with % if it is a comment."
                )
    raise LabError("The ARFF header has no @data line. The file may be cut off: copy it again.")


def _attribute(name: str, kind: str, line: int) -> _Attribute:
    if kind.startswith("{"):
        inner = kind[1:-1]
        cells = _CELL.findall(inner) if "," in inner else _SPACED_CELL.findall(inner)
        return _Attribute(name, False, tuple(_unquote(cell.strip()) for cell in cells))
    if kind.lower().startswith((*_NUMERIC_TYPES, "string", "date")):
        return _Attribute(name, kind.lower().startswith(_NUMERIC_TYPES), None)
    raise LabError(
        f"Line {line:,} gives {quoted(name)} the type {quoted(kind)}. "
        "Make it numeric, string, date or a list of values in braces."
    )


def _rows(text: TextFile, attributes: list[_Attribute], skip: int) -> Iterator[tuple[int, Row]]:
    absent = [each.when_absent for each in attributes]
    with text.open() as file:
        for number, line in enumerate(map(_without_comment, islice(file, skip, None)), skip + 1):
            if number % _LINES_A_REPORT == 0:
                text.report_progress()
            if line.endswith("}"):
                line = _WEIGHT.sub("", line)
            if line.startswith("{"):
                yield number, _sparse_row(line, absent, number)
            elif line:
                yield number, _dense_row(line, len(attributes), number)


def _dense_row(line: str, width: int, number: int) -> Row:
    has_quotes = "'" in line or '"' in line
    cells = _CELL.findall(line) if has_quotes else line.split(",")
    if len(cells) == 1 < width:
        cells = _SPACED_CELL.findall(line)
    if len(cells) == width + 1 and not cells[-1]:
        cells.pop()
    if len(cells) != width:
        raise LabError(
            f"Line {number:,} has {plural(len(cells), 'field')} where the header declares "
            f"{width:,}. Correct it, or quote values that hold commas."
        )
    return list(map(_value, cells)) if has_quotes or "?" in line or " " in line else list(cells)


def _sparse_row(line: str, absent: Row, number: int) -> Row:
    row, inner, position = absent.copy(), line[1:-1].strip(), 0
    while position < len(inner) or not line.endswith("}"):
        found = _SPARSE_CELL.match(inner, position)
        if not found or int(found[1]) >= len(row):
            raise LabError(
                f"Line {number:,} is not a whole sparse row of {len(row):,} attributes. "
                "Write it as {index value, index value}, counting from 0."
            )
        row[int(found[1])] = _value(found[2])
        position = found.end()
    return row


def _without_comment(line: str) -> str:
    line = line.strip()
    found = _BEFORE_COMMENT.match(line) if "%" in line else None
    return found[1].strip() if found else line


def _value(cell: str) -> str | None:
    cell = cell.strip()
    return None if cell == "?" else _unquote(cell)


def _unquote(cell: str) -> str:
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return cell
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1]).strip()
