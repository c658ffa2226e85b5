"""Weka's ARFF, dense and sparse, and KEEL's form of it. Declared types are trusted."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

import pyarrow as pa

from labconsole.data import limits
from labconsole.data.readers.cells import Gatherer, batched
from labconsole.data.readers.spelling import Decimals, as_floats, is_missing_number
from labconsole.data.readers.text_file import TextFile
from labconsole.data.table import Column, Role, Table, categories, distinct_names, listed, quoted
from labconsole.errors import LabError
from labconsole.text import plural

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_CELL = re.compile(rf"(?:^|,)\s*({_QUOTED}(?=\s*(?:,|$))|[^,]*)\s*")
_SPACED_CELL = re.compile(rf"{_QUOTED}|\S+")
_SPARSE_CELL = re.compile(rf"\s*(\d{{1,9}})\s+({_QUOTED}|[^,]*)\s*(?:,|$)")
_BEFORE_COMMENT = re.compile(rf"((?:{_QUOTED}|[^%]|(?<=[^\s}}])%)*)")
_WEIGHT = re.compile(r",\s*\{[\d.eE+-]+\}$")
_KEEL_ROLE = re.compile(r"@(input|output)s?\b(.*)", re.IGNORECASE)
_KEEL_MISSING = "<null>"
_MEKA_LABELS = re.compile(r"@relation\s.*[:\s]-C\s+(-?\d{1,6})", re.IGNORECASE)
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


@dataclass
class _Header:
    attributes: list[_Attribute] = field(default_factory=list)
    data_line: int = 0
    roles: dict[str, list[str]] = field(default_factory=dict)  # KEEL's inputs and outputs
    labels: int = 0  # MEKA's: the first so many attributes, or if negative the last


def is_arff(start: str) -> bool:
    return bool(re.match(r"(\s*+%[^\r\n]*+)*+\s*+@(relation|attribute)\s", start, re.IGNORECASE))


def open_arff(text: TextFile) -> Table:
    header = _read_header(text)
    attributes, data_line = header.attributes, header.data_line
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
        lines = text.survey(len(roles), data_line)
        limits.check_stored_cells(lines, len(attributes), text.content.packed_size)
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
    _apply_roles(table, header)
    return table


def _apply_roles(table: Table, header: _Header) -> None:
    names = table.names
    inputs, outputs = (header.roles.get(role, []) for role in ("input", "output"))
    if outputs and outputs[0] in names:
        table.target = outputs[0]
        unused = set(names) - set(inputs) if inputs and set(inputs) <= set(names) else set(outputs)
        table.ignored = frozenset(unused - {table.target})
        table.notes.append("KEEL's inputs and outputs")
    if header.labels:
        labels = names[: header.labels] if header.labels > 0 else names[header.labels :]
        table.likely_target = names[-1] if names[-1] in labels else labels[0]
        if len(labels) > 1:
            table.warnings.append(
                f"Its header makes {listed(labels)} labels, as in MEKA. Only one is the target: "
                "leave the others out with --drop, or they are features."
            )


def _allows(attribute: _Attribute, cell: str) -> bool:
    if not attribute.numeric:
        return not cell or cell in (attribute.values or ())
    try:
        as_floats(pa.array([cell]))
    except pa.ArrowInvalid:
        return is_missing_number(cell)
    return True


def _read_header(text: TextFile) -> _Header:
    header = _Header()
    attributes = header.attributes
    with text.open() as file:
        lines = enumerate(map(_without_comment, file), start=1)
        for number, line in lines:
            if line.lower() == "@data" and attributes:
                header.data_line = number
                return header
            limits.check_skipped(number)
            if found := _KEEL_ROLE.match(line):
                cells = [_unquote(cell.strip()) for cell in found[2].split(",")]
                header.roles[found[1].lower()] = distinct_names(cells)
            elif found := _MEKA_LABELS.match(line):
                header.labels = int(found[1])
            elif found := _ATTRIBUTE.match(line):
                limits.check_cells(1, len(attributes))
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
    skipped = 0
    with text.open() as file:
        for number, line in enumerate(map(_without_comment, islice(file, skip, None)), skip + 1):
            if number % _LINES_A_REPORT == 0:
                limits.check_skipped(skipped)
                text.report_progress()
            skipped += not line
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
    plain = not (has_quotes or "?" in line or " " in line or _KEEL_MISSING in line)
    return list(cells) if plain else list(map(_value, cells))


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
    return None if cell in ("?", _KEEL_MISSING) else _unquote(cell)


def _unquote(cell: str) -> str:
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return cell
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1]).strip()
