"""These functions turn an estimator's DataFrame into raw rows, by the types of its columns."""

from typing import Any

import numpy as np
import pandas as pd

from labconsole.data.encoding.new_rows import series_categories, series_numbers
from labconsole.data.encoding.raw_rows import RawColumn, RawRows, Schema
from labconsole.data.encoding.schema import sized
from labconsole.data.table import Column, Numbers, distinct_names
from labconsole.errors import LabError

_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")
_DATES = ("datetime64", "datetime", "date")
_CALENDAR = ("hour", "weekday", "month")


def schema_of(frame: pd.DataFrame) -> Schema:
    """Describe the columns. The first date that never falls is the rows' time."""
    columns = dict(zip(distinct_names(map(str, frame)), (v for _, v in frame.items()), strict=True))
    types = {name: pd.api.types.infer_dtype(values) for name, values in columns.items()}
    dates = [name for name in columns if types[name] in _DATES]
    time = next((name for name in dates if columns[name].is_monotonic_increasing), None)
    typed = {}
    for name, values in columns.items():
        described = RawColumn(name, "number" if types[name] in _NUMBERS else "category")
        if name in dates:
            parts = _CALENDAR if name == time else ("age",) if time else (*_CALENDAR, "days")
            described = RawColumn(name, "date", is_time=name == time, derived=parts)
        typed[name] = described, _column(described, values)
    return sized(typed, np.arange(len(frame)), ())


def raw_rows(schema: Schema, table: Any) -> RawRows:
    """Read a DataFrame, or an array that has the same columns."""
    pairs = zip(schema, pd.DataFrame(table).items(), strict=True)
    return RawRows.from_columns(schema, {c.name: _column(c, values) for c, (_, values) in pairs})


def _column(described: RawColumn, values: pd.Series) -> Column:
    if described.kind == "category":
        return series_categories(values)
    if described.kind == "number":
        is_flag = pd.api.types.infer_dtype(values) == "boolean"
        return series_numbers(described.name, values.astype("boolean") if is_flag else values, ".")
    try:
        moments = pd.to_datetime(values, format="ISO8601").dt.tz_localize(None)
    except (TypeError, ValueError) as error:
        raise LabError(f"Column {described.name!r} held dates at first. Convert it.") from error
    return Numbers(np.where(moments.isna(), np.nan, moments.to_numpy("M8[us]").astype(np.float64)))
