"""Reads and encodes new rows for a saved model, in the same way as its training rows."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labconsole.data.columns.date_parts import joined_dates
from labconsole.data.columns.dates import without_words
from labconsole.data.columns.times import read_clock
from labconsole.data.encoding.encoder import SURPRISED_UP_TO
from labconsole.data.encoding.level_matching import LevelMatcher, Matched, value_of
from labconsole.data.encoding.one_row import gap_codes
from labconsole.data.encoding.preprocessing import LARGEST
from labconsole.data.encoding.raw_rows import GAP, RawRows, Schema
from labconsole.data.encoding.schema import date_values
from labconsole.data.options import DataOptions
from labconsole.data.readers import spelling
from labconsole.data.sources.names import naming_errors, open_table, resolve
from labconsole.data.table import (
    Categories,
    Column,
    Numbers,
    Role,
    as_categories,
    categories,
    distinct_names,
    numbers,
    unnamed,
)
from labconsole.errors import LabError, suggest
from labconsole.notices.reading import RowIndexLeftOut
from labconsole.progress import no_progress
from labconsole.tasks import ColumnKind, column_types
from labconsole.text import plural, printable, quoted, quoted_list

Encoding = Sequence[Mapping[str, Any]]

_CALLER = 6  # frames from a warning up to the code that called the model


class UnknownValuesWarning(UserWarning):
    """Rows hold categories that training did not, or that cannot be told apart."""


class KnownLevels:
    """Holds an encoder's levels by column, and builds each column's matcher once."""

    def __init__(self, levels: Mapping[str, Sequence[str]]) -> None:
        self.levels = levels
        self.matcher = cache(
            lambda name, from_frame: LevelMatcher(self.levels[name], from_frame=from_frame, gap=GAP)
        )


class NewRows:
    """Takes the columns that `encoding` names from a DataFrame, a dict of one row or a file.

    The column of a step with `may_lack` becomes gaps if it is absent, unless most such columns are.
    That of a step with `extra` may always be absent.
    """

    def __init__(
        self, source: Any, encoding: Encoding, origin: Mapping[str, Any], *, quiet: bool = False
    ) -> None:
        """`origin` says how the training file was read. `quiet` lets unknown values pass unsaid."""
        self._quiet = quiet
        self.unknown_rows: dict[str, int] = {}  # `matrix` counts these for each column.
        self._warnings: list[str] = []
        self._unknown: list[str] = []
        self.from_frame = not isinstance(source, str | os.PathLike)
        steps = {step["name"]: step for step in encoding}
        reading, replaced = origin.get("reading", {}), origin.get("replaced", {})
        wanted = steps | {name: {**steps[name], "levels": ()} for name in replaced if name in steps}
        if isinstance(source, Mapping):
            import pandas as pd

            source = pd.DataFrame([source])
        if self.from_frame:
            self.columns = _frame_columns(source, wanted)
        else:
            self.columns, self._warnings = _file_columns(os.fspath(source), wanted, reading)
        self.rows = len(next(iter(self.columns.values())))
        self.absent = [name for name in wanted if name not in self.columns]
        gaps = numbers(np.full(self.rows, np.nan))
        for name in self.absent:
            self.columns[name] = as_categories(gaps) if "levels" in wanted[name] else gaps
        for name in replaced.keys() & steps.keys():
            self.columns[name] = _replaced(steps[name], self.columns[name], replaced[name])

    def matrix(self, encoding: Encoding, features: int) -> NDArray[np.float32]:
        """Encode the rows as the study's matrix, which has no place for an unknown category."""
        rows = self.rows
        matrix = np.zeros((rows, features), dtype=np.float32)
        for step, place in zip(encoding, column_types(encoding), strict=True):
            column = self.columns[place.name]
            if place.kind is ColumnKind.NUMERIC:
                assert isinstance(column, Numbers)
                filled = np.where(np.isnan(column.values), step["median"], column.values)
                scaled = (filled - step["mean"]) / step["scale"]
                matrix[:, place.start] = scaled.clip(-LARGEST, LARGEST)
                continue
            first = [step["first"]] if "first" in step else []
            matcher = LevelMatcher([*step["levels"], *first], from_frame=self.from_frame)
            matched = matcher.match(as_categories(column), lacks_first=not first)
            hot = np.flatnonzero((matched.places >= 0) & (matched.places < place.width))
            matrix[hot, place.start + matched.places[hot]] = 1
            self.unknown_rows[place.name] = sum(matched.unknown.values())
            if matched.unknown and not self._quiet:
                raise LabError(
                    f"{_has(place.name, 'unknown values', matched.unknown, rows)}, and this model "
                    "has no place for them. Leave those rows out, or train it again with "
                    "--preprocess running."
                )
            self._note_ambiguous(place.name, matched)
        self._warn()
        return matrix

    def raw_rows(self, schema: Schema, known: KnownLevels) -> RawRows:
        """Read the dates, and spell each category as the encoder knows it."""
        columns = dict(self.columns)
        for described in schema:
            name, column = described.name, columns.get(described.name)
            if column is not None and described.kind == "date":
                if parts := described.parts:
                    column = joined_dates(parts, [self.columns[part] for part in parts])
                worded = without_words(as_categories(column))
                column = worded if worded.levels or self._quiet else column
                columns[name] = dates = date_values(described, column)
                if clock := described.clock:
                    columns[name] = Numbers(dates.values + read_clock(clock, self.columns[clock]))
            elif column is not None and name in known.levels:
                column, levels = as_categories(column), known.levels[name]
                matched = known.matcher(name, self.from_frame).match(column)
                places = np.where(
                    matched.places < 0, len(levels) + 1 + column.codes, matched.places
                )
                used, codes = np.unique(places, return_inverse=True)
                new = (GAP if text in spelling.MISSING_WORDS else text for text in column.levels)
                texts = [*levels, GAP, *new]
                columns[name] = categories(codes, [texts[at] or None for at in used.tolist()])
                self._note_ambiguous(name, matched)
                if matched.unknown and len(levels) <= SURPRISED_UP_TO and not self._quiet:
                    self._unknown.append(_averaged(name, matched.unknown, len(column)))
        self._warn()
        return RawRows.from_columns(schema, columns)

    def _note_ambiguous(self, name: str, matched: Matched) -> None:
        if matched.ambiguous:
            self._unknown.append(
                f"{_has(name, 'values', matched.ambiguous, len(matched.places))} that could each "
                "be several of its categories. Pass the file's path, or read the file with "
                "dtype=str and keep_default_na=False."
            )

    def _warn(self) -> None:
        for message in self._warnings:
            warnings.warn(printable(message), stacklevel=_CALLER)
        for message in self._unknown:
            warnings.warn(message, UnknownValuesWarning, stacklevel=_CALLER)


def warn_of_unknown(cells: Mapping[str, str]) -> None:
    """Warn as `NewRows` would of these cells of a single row."""
    for name, text in cells.items():
        warnings.warn(_averaged(name, {text: 1}, 1), UnknownValuesWarning, stacklevel=_CALLER - 2)


def _averaged(name: str, rows_by_value: Mapping[str, int], rows: int) -> str:
    problem = _has(name, "unknown values", rows_by_value, rows)
    return f"{problem}. They count as an average category."


def _replaced(step: Mapping[str, Any], column: Column, by: Mapping[str, str | None]) -> Column:
    cells, by_value = as_categories(column), {value_of(old): new for old, new in by.items()}
    cells = categories(cells.codes, [by_value.get(value_of(text), text) for text in cells.levels])
    if "levels" in step:
        return cells
    read = _spelled_numbers(step["name"], cells, step.get("decimal", "."), step.get("unit", ""))
    return numbers(np.where(np.isin(read.values, gap_codes(by)), np.nan, read.values))


def _has(name: str, what: str, rows_by_value: Mapping[str, int], rows: int) -> str:
    return (
        f"Column {quoted(name)} has {what} in {sum(rows_by_value.values()):,} of "
        f"{plural(rows, 'row')} ({quoted_list(list(rows_by_value))})"
    )


def reading_steps(schema: Schema, *, unused: bool) -> list[dict[str, Any]]:
    """Say how `NewRows` reads each column. Dates are read as text."""
    return [
        {"name": c.name, "decimal": c.decimal} | ({"unit": c.unit} if c.unit else {})
        if c.kind == "number"
        else {"name": c.name, "levels": ()}
        for c in schema
        if c.used or unused
    ] + [{"name": name, "levels": ()} for c in schema for name in (c.clock, *c.parts[1:]) if name]


def series_categories(values: Any) -> Categories:
    """Reads a pandas Series or any sequence, with each value spelled as Python spells it."""
    import pandas as pd

    try:
        codes, levels = pd.Series(values).factorize()
    except (TypeError, ValueError) as error:
        raise _not_single(error) from error
    return Categories(codes.astype(np.int32), [str(level) for level in levels])


def series_numbers(name: str, values: Any, decimal: str, unit: str = "") -> Numbers:
    """Reads a pandas Series or any sequence, in which numbers may be spelled as text."""
    import pandas as pd

    try:
        series = pd.Series(values)
    except (TypeError, ValueError) as error:
        raise _not_single(error) from error
    if series.dtype == object:
        # A Boolean is 0 or 1, whatever the other rows hold.
        series = series.map(lambda cell: int(cell) if isinstance(cell, bool | np.bool_) else cell)
    if series.dtype.kind in "biuf":
        return numbers(series.to_numpy(dtype=np.float64, na_value=np.nan))
    return _spelled_numbers(name, series_categories(series), decimal, unit)


def _spelled_numbers(name: str, column: Categories, mark: str, unit: str) -> Numbers:
    texts = pc.utf8_trim_whitespace(pa.array(column.levels, pa.string()))
    read = spelling.read_numbers(texts, mark, unit)
    read = np.where(np.isnan(read), spelling.read_numbers(texts, ".", unit), read)
    stray = np.isnan(read) & ~spelling.missing_numbers(texts).to_numpy(zero_copy_only=False)
    if stray.any():
        raise _not_numbers(name, column.levels[int(stray.argmax())])
    return numbers(np.append(read, np.nan)[column.codes])


def _not_single(error: Exception) -> LabError:
    return LabError(f"These are not single values ({error}). Pass one for each row.")


def _frame_columns(frame: Any, wanted: Mapping[str, Mapping[str, Any]]) -> dict[str, Column]:
    series = [values for _, values in frame.items()]
    by_name = {}
    for label, values in zip(frame.columns, series, strict=True):
        if alias := _name_in_file(label):
            by_name[alias] = values
    by_name |= dict(zip(distinct_names(map(str, frame.columns)), series, strict=True))
    _check_present(wanted, list(by_name))
    return {
        name: series_categories(by_name[name])
        if "levels" in step
        else series_numbers(name, by_name[name], step.get("decimal", "."), step.get("unit", ""))
        for name, step in wanted.items()
        if name in by_name
    }


def _name_in_file(label: object) -> str | None:
    """Returns labconsole's name for a column that pandas had to name itself."""
    if isinstance(label, int | np.integer):
        return unnamed(int(label))
    if match := re.fullmatch(r"Unnamed: (\d{1,9})", str(label)):
        return unnamed(int(match[1]))
    match = re.fullmatch(r"(.*)\.(\d{1,9})", str(label))
    return f"{match[1]} ({int(match[2]) + 1})" if match else None


def _not_numbers(name: str, example: str) -> LabError:
    return LabError(
        f"Column {quoted(name)} held numbers in training, and has {quoted(example)}. "
        "Convert it first."
    )


def _file_columns(
    path: str, wanted: Mapping[str, Mapping[str, Any]], reading: Mapping[str, Any]
) -> tuple[dict[str, Column], list[str]]:
    named = not all(re.fullmatch(r"column \d+", name) for name in wanted)
    commas = any(step.get("decimal") == "," for step in wanted.values())
    detected = DataOptions(header=named)
    as_trained = replace(detected, **{"decimal": "," if commas else ".", **reading})
    # A few new rows say less about how they are written than the training file did, so that is
    # tried first. One column has no delimiter to detect.
    attempts = [as_trained, detected]
    if len(wanted) == 1:
        attempts.append(replace(as_trained, delimiter="\t"))
    source = resolve(str(Path(path).expanduser().absolute()))  # never a name from the catalogue
    failures = []
    with naming_errors(source):
        for options in attempts:
            try:
                table = open_table(source, options, no_progress)
                if not table.sparse:
                    _check_present(wanted, table.names)
                steps = {
                    table.names.index(name): step
                    for name, step in wanted.items()
                    if name in table.names
                }
                roles = {
                    at: Role.CATEGORY if {"levels", "unit"} & {*step} else Role.FEATURE
                    for at, step in steps.items()
                }
                read = table.read(roles or {0: Role.FEATURE})
                zeros = numbers(np.zeros(len(next(iter(read.values())))))
                columns = {step["name"]: _typed(step, read[at]) for at, step in steps.items()}
            except LabError as error:
                failures.append(error)
            else:
                notices = [str(n) for n in table.warnings if not isinstance(n, RowIndexLeftOut)]
                return dict.fromkeys(wanted if table.sparse else (), zeros) | columns, notices
        raise failures[0]


def _typed(step: Mapping[str, Any], column: Column) -> Column:
    if (
        isinstance(column, Numbers) and column.unit and not {"levels", "unit", "target"} & {*step}
    ):  # Training had plain numbers.
        raise _not_numbers(step["name"], column.unit)
    if "levels" in step or isinstance(column, Numbers):
        return column
    if "unit" in step:
        return _spelled_numbers(step["name"], column, step.get("decimal", "."), step["unit"])
    if words := [level for level in column.levels if not spelling.is_missing_number(level)]:
        raise _not_numbers(step["name"], words[0])
    return numbers(np.full(len(column), np.nan))


def _check_present(wanted: Mapping[str, Mapping[str, Any]], names: Sequence[str]) -> None:
    present = set(names)
    optional = [name for name, step in wanted.items() if "may_lack" in step]
    few_lack = 2 * len(present.intersection(optional)) >= len(optional)
    for name, step in wanted.items():
        if name not in present and "extra" not in step and not (few_lack and "may_lack" in step):
            raise LabError(f"The model needs a column {name!r}. {printable(suggest(name, names))}")
