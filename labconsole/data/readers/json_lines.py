"""Reads JSON lines: one object a row. Types are trusted, and a nested key becomes `outer.inner`."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.json

from labconsole.data import limits
from labconsole.data.readers.arrow import joined, to_column
from labconsole.data.readers.text_file import TextFile
from labconsole.data.table import Column, Role, Table, distinct_names
from labconsole.errors import LabError
from labconsole.text import quoted

_FIRST_LINES = 200  # from which the types are learnt


def is_json_lines(start: str) -> bool:
    first, _, others = start.strip().partition("\n")
    return first.startswith("{") and first.rstrip().endswith("}") and bool(others)


class JsonTable(Table):
    """Reads every row at once, since any of them may bring a new key.

    Arrow parses a block that has only the keys and types seen so far. The json module parses any
    other, because Arrow would turn zoned times into UTC and cannot name a bad line.
    """

    def __init__(self, text: TextFile) -> None:
        self._text, self._schema = text, pa.schema([])
        self._last_keys: Counter[str] = Counter()
        self._pieces: list[tuple[int, dict[str, pa.Array]]] = []  # rows, and columns by key
        self._mixed: set[str] = set()
        self._seen: dict[str, None] = {}
        self._rows = 0
        for before, block in text.blocks():
            if not self._pieces:
                rest = block.split("\n", _FIRST_LINES)[-1]
                self._add(before, block.removesuffix(rest))
                before, block = before + _FIRST_LINES, rest
            self._add(before, block)
        if not self._seen:
            raise LabError("Its objects have no keys. Check the file.")
        last, usual = next(iter(self._last_keys)), self._last_keys.most_common(1)[0][0]
        self._keys = sorted(self._seen, key=last.__eq__)  # A late key must not become the target.
        names = distinct_names(self._keys)
        super().__init__(names, notes=["JSON lines, with its types"], warnings=text.warnings())
        self.labels = () if usual == last else (names[self._keys.index(usual)],)

    def _add(self, before: int, block: str) -> None:
        known = pyarrow.json.ParseOptions(
            explicit_schema=self._schema, unexpected_field_behavior="error"
        )
        whole = pyarrow.json.ReadOptions(use_threads=False, block_size=4 * len(block) + 1)
        self._check(block.count("\n"))
        try:
            table = pyarrow.json.read_json(pa.BufferReader(block.encode()), whole, known)
            table.validate(full=True)
            while any(map(pa.types.is_struct, table.schema.types)):
                table = table.flatten()
            rows, columns = table.num_rows, dict(zip(table.schema.names, table, strict=True))
        except pa.ArrowException:
            objects, flat = [], []
            for _, parsed, row in _objects(before, block):
                objects.append(parsed)
                flat.append(row)
                self._last_keys.update([*row][-1:])
                if row.keys() - self._seen.keys():
                    self._seen |= dict.fromkeys(row)
                    self._check(len(flat))
            self._check(rows := len(flat))
            columns = {key: self._array(key, [row.get(key) for row in flat]) for key in self._seen}
            with suppress(pa.ArrowException, TypeError, OverflowError, UnicodeError):
                self._schema = pa.schema(pa.array(objects).type)
        self._pieces.append((rows, columns))
        self._rows += rows

    def _check(self, more_rows: int) -> None:
        limits.check_stored_cells(self._rows + more_rows, len(self._seen), self._text.content.size)

    def _array(self, key: str, values: list[Any]) -> pa.Array:
        kinds = set(map(type, values)) - {type(None)}
        if kinds <= {int, float} or kinds == {bool}:
            with suppress(pa.ArrowException, OverflowError):
                return pa.array(values)
            return pa.array([None if v is None else str(v) for v in values]).cast(pa.float64())
        if kinds & {int, float, list}:
            self._mixed.add(key)
        return pa.array(map(_as_text, values), pa.string())

    def read(self, roles: Mapping[int, Role]) -> dict[int, Column]:
        columns = {}
        for at, role in roles.items():
            key = self._keys[at]
            pieces = [held.get(key, pa.nulls(rows)) for rows, held in self._pieces]
            cells = joined(pieces)
            if cells is None or key in self._mixed or pa.types.is_nested(cells.type):
                self._refuse_mixed(key, role)
                texts = [_as_text(value) for piece in pieces for value in piece.to_pylist()]
                cells = pa.chunked_array([texts], pa.string())
            columns[at] = to_column(self.names[at], cells, role, self._text.content.size)
        return columns

    def _refuse_mixed(self, key: str, role: Role) -> None:
        """Refuses lists, and words among a feature's numbers."""
        first: dict[type, str] = {}
        for block in self._text.blocks():
            for line, _, row in _objects(*block):
                if type(value := row.get(key)) not in first:
                    where = f"Line {line:,} has {quoted(str(value))} in column {quoted(key)}"
                    first[type(value)] = where
        if list in first:
            raise LabError(f"{first[list]}, not a single value. Leave the column out with --drop.")
        word = first.get(str) or first.get(bool)
        if role is Role.FEATURE and word and first.keys() & {int, float}:
            raise LabError(
                f"{word}, which elsewhere holds numbers. "
                "Write null for a missing value, or name the column in --categorical or --drop."
            )


def _objects(before: int, block: str) -> Iterator[tuple[int, Any, dict[str, Any]]]:
    """Yields each object's line, and the object as it is and flattened."""
    for number, line in enumerate(block.split("\n"), before + 1):
        try:
            if line.strip():
                yield number, (row := json.loads(line)), dict(_flattened(row, "", 0))
        except RecursionError:
            raise LabError(
                f"Line {number:,} nests deeper than the limit of {limits.MAX_NESTING}. "
                "Save flat objects."
            ) from None
        except (ValueError, AttributeError):
            raise LabError(f"Line {number:,} is not one whole JSON object. Correct it.") from None


def _flattened(row: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if depth > limits.MAX_NESTING:
        raise RecursionError
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{_as_text(key)}.", depth + 1)
        else:
            yield f"{prefix}{_as_text(key)}", value


def _as_text(value: Any) -> str | None:
    if isinstance(value, str):  # JSON can spell half of a surrogate pair, which UTF-8 cannot.
        return value if value.isascii() else value.encode(errors="replace").decode()
    return None if value is None or value != value else str(value).lower().removesuffix(".0")
