"""JSON lines: one object a row. Types are trusted, and a nested key becomes `outer.inner`."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from labconsole.data import limits
from labconsole.data.readers.text_file import TextFile
from labconsole.data.table import (
    Column,
    Role,
    Table,
    categories,
    distinct_names,
    number_name,
    numbers,
    quoted,
)
from labconsole.errors import LabError

_LINES_A_REPORT = 5_000
_BYTES_A_CELL = 44  # a Python float, its place in a list, and the arrays that it becomes


def is_json_lines(start: str) -> bool:
    first, *others = start.strip().splitlines()[:2] or [""]
    return first.startswith("{") and first.rstrip().endswith("}") and bool(others)


def open_json_lines(text: TextFile) -> Table:
    """It reads every row at once, since any of them may bring a new key."""
    cells: dict[str, list[Any]] = {}
    lines: list[int] = []
    last_keys: Counter[str] = Counter()
    for line, row in _rows(text):
        known = len(cells)
        for key, value in row.items():
            column = cells.setdefault(key, [])
            column += [None] * (len(lines) - len(column))
            column.append(value)
        last_keys.update(islice(reversed(row), 1))
        lines.append(line)
        if len(cells) > known or len(lines) % _LINES_A_REPORT == 0:
            limits.check_cells(len(lines), len(cells), bytes_a_cell=_BYTES_A_CELL)
            limits.check_stored_cells(len(lines), len(cells), text.content.packed_size)
            text.report_progress()
    if not cells:
        raise LabError("Its objects have no keys. Check the file.")
    last_key, [(usual, _)] = next(iter(last_keys)), last_keys.most_common(1)
    keys = sorted(cells, key=lambda key: key == last_key)  # a late key must not become the target
    names = distinct_names(keys)

    def read(roles: Mapping[int, Role]) -> dict[int, Column]:
        return {at: _column(names[at], cells[keys[at]], lines, roles[at]) for at in roles}

    likely = None if usual == last_key else names[keys.index(usual)]  # the first row may lack it
    notes = ["JSON lines, with its types"]
    return Table(names, read, likely_target=likely, notes=notes, warnings=text.warnings)


def _rows(text: TextFile) -> Iterator[tuple[int, dict[str, Any]]]:
    text.survey(1)
    with text.open() as file:
        for number, line in enumerate(file, 1):
            if line.isspace():
                continue
            try:
                row = json.loads(line)
                flat = dict(_flattened(row, "", 0)) if isinstance(row, dict) else None
            except RecursionError:
                raise LabError(
                    f"Line {number:,} nests deeper than the limit of {limits.MAX_NESTING}. "
                    "Save flat objects."
                ) from None
            except ValueError:
                flat = None
            if flat is None:
                raise LabError(f"Line {number:,} is not one whole JSON object. Correct it.")
            yield number, flat


def _flattened(row: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if depth > limits.MAX_NESTING:
        raise RecursionError
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{_encodable(key)}.", depth + 1)
        else:
            yield prefix + _encodable(key), value


def _encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no file or terminal takes."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _column(name: str, values: list[Any], lines: list[int], role: Role) -> Column:
    values = values + [None] * (len(lines) - len(values))
    kinds = set(map(type, values)) - {type(None)}

    def first(kind: type) -> str:
        row = next(row for row, value in enumerate(values) if type(value) is kind)
        return f"Line {lines[row]:,} has {quoted(str(values[row]))} in column {quoted(name)}"

    if list in kinds:
        raise LabError(f"{first(list)}, not a single value. Leave the column out with --drop.")
    if role is Role.NUMBER and kinds <= {int, float}:
        role = Role.FEATURE
    if role is Role.FEATURE and kinds & {int, float}:
        if kinds - {int, float}:
            raise LabError(
                f"{first(str if str in kinds else bool)}, which elsewhere holds numbers. "
                "Write null for a missing value, or name the column in --categorical or --drop."
            )
        return numbers(np.array([_float(value) for value in values]))
    code_of: dict[str | None, int] = {}
    codes = [code_of.setdefault(_level(value), len(code_of)) for value in values]
    return categories(np.array(codes), list(code_of))


def _float(value: float | None) -> float:
    try:
        return math.nan if value is None else float(value)
    except OverflowError:
        return math.nan


def _level(value: Any) -> str | None:
    if isinstance(value, str):
        return _encodable(value).strip() or None
    if isinstance(value, float):
        return number_name(value)
    return None if value is None else str(value).lower()
