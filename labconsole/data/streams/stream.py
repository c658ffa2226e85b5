"""A stream is a dataset made ready for the models: a test set, and rows cut into segments."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.data.encoding.encoder import Encoder
from labconsole.data.encoding.raw_rows import Schema
from labconsole.data.options import TimeRules
from labconsole.data.streams.splitting import HELD_OUT_SHARE
from labconsole.data.streams.timetable import Timetable
from labconsole.notices.base import Notice
from labconsole.tasks import (
    Classification,
    ColumnType,
    Indices,
    Targets,
    Task,
    column_types,
    task_of,
)


@dataclass(frozen=True)
class Summary:
    """Records what was understood of a dataset. It holds none of its rows."""

    name: str
    source: str  # loads it again from any folder: an absolute path, openml:ID or a built-in
    fingerprint: str  # of the values and labels that are used, whatever the file's name or format
    task_id: int | None  # the OpenML task, if it is one
    generated: bool
    target: str
    rows: int  # stream and test set together
    dropped_rows: int
    numeric_columns: tuple[str, ...]
    categorical_columns: tuple[str, ...]
    left_out_columns: tuple[str, ...]
    features: int  # of the matrix, after encoding
    class_names: tuple[str, ...]  # none for regression
    class_counts: tuple[int, ...]
    test_rows: int
    segment_sizes: tuple[int, ...]
    order: str
    preprocess: str
    warnings: tuple[Notice, ...]
    notes: tuple[str, ...] = ()  # how the file was read: its delimiter, header, sheet and the like
    protocol: str = "holdout"  # or "temporal", which has no test set
    task: str = Classification.name
    split: int = 0
    test_size: float | None = HELD_OUT_SHARE  # the share that was asked for; None if temporal
    time: str | None = None  # the column that orders the rows
    period: str | None = None
    time_span: tuple[str, ...] = ()  # the first and the last time, as text
    segment_names: tuple[str, ...] = ()  # each segment's period, under --period
    task_reason: str = ""  # why it is this task, in words that follow "since"
    # Of a regression's target, over all rows.
    target_range: tuple[float, ...] = ()  # the least and the greatest
    target_mean: float | None = None
    target_sd: float | None = None
    target_histogram: tuple[int, ...] = ()  # the rows in each of some equal parts of the range
    derived_columns: tuple[str, ...] = ()  # from dates and text, under --preprocess running
    # The options that load a user's file in this way again, and a line on each that was not given.
    decided: dict[str, Any] = field(default_factory=dict, hash=False)
    decisions: tuple[str, ...] = ()
    labelled_at: str | None = None  # the column that says when each label arrived
    scenario: str | None = None  # Under one, such as class:2, each segment is a task.
    time_rules: int = TimeRules.CURRENT.value

    def as_json(self) -> dict[str, Any]:
        """Return the fields as JSON can hold them, with each warning as its message."""
        return vars(self) | {"warnings": [str(warning) for warning in self.warnings]}

    @property
    def run_conditions(self) -> dict[str, Any]:
        """Returns what each run on it stores as its own conditions."""
        return {
            name: getattr(self, name)
            for name in ("protocol", "split", "test_size", "task", "labelled_at", "scenario")
        }


@dataclass(frozen=True, eq=False)
class Stream:
    summary: Summary
    x: Any  # These are `RawRows` if there is a `schema`, and else a float32 matrix.
    y: Targets  # int64 classes, or float64 numbers in the target's own units
    x_test: Any
    y_test: Targets
    test_segments: NDArray[np.int64]  # the segment that each test row's place falls in
    # How a raw row becomes a row of `x`, a column at a time and fit for JSON. Numeric: name,
    # median (which fills gaps), mean and scale. Categorical: name, the levels that have a one-hot
    # column, and the first level, which has none.
    encoding: tuple[dict[str, Any], ...] = ()
    # The options that say how the file is written, for a saved model to read new rows with.
    reading: dict[str, Any] = field(default_factory=dict)
    schema: Schema = ()  # Under --preprocess running, this takes the place of `encoding`.
    timetable: Timetable | None = None  # It has one if a column gives the time.
    # These are the rows' numbers in the file: those of `x`, and then those of `x_test`.
    file_rows: Indices = field(default_factory=lambda: np.arange(0))
    # By column, these values were read as others, or as gaps.
    replaced: dict[str, dict[str, str | None]] = field(default_factory=dict)

    @property
    def segments(self) -> int:
        return len(self.summary.segment_sizes)

    @property
    def temporal(self) -> bool:
        return self.summary.protocol == "temporal"

    @property
    def origin(self) -> dict[str, Any]:
        """Returns what a saved model keeps of its training file, beside the encoding."""
        return {"target": self.summary.target, "reading": self.reading, "replaced": self.replaced}

    @property
    def task(self) -> Task:
        return task_of(len(self.summary.class_names))

    @cached_property
    def column_types(self) -> tuple[ColumnType, ...]:
        if self.schema:
            return Encoder(self.schema, "matrix", len(self.summary.class_names)).column_types
        return column_types(self.encoding)

    def rows_of(self, segment: int, *, cumulative: bool = False) -> slice:
        """Returns one segment's rows of `x` and `y`, or with `cumulative` all up to its end."""
        return slice(0 if cumulative else self._starts[segment], self._starts[segment + 1])

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate(self.summary.segment_sizes, initial=0))
