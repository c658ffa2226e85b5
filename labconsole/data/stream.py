"""A dataset made ready for the models: a test set, and a stream cut into segments."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Summary:
    """What was understood of a dataset. It holds none of its rows."""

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
    features: int  # after one-hot encoding
    class_names: tuple[str, ...]
    class_counts: tuple[int, ...]
    test_rows: int
    segment_sizes: tuple[int, ...]
    order: str
    preprocess: str
    warnings: tuple[str, ...]
    notes: tuple[str, ...] = ()  # how the file was read: its delimiter, header, sheet and the like


@dataclass(frozen=True, eq=False)
class Stream:
    summary: Summary
    x: NDArray[np.float32]  # in stream order
    y: NDArray[np.int64]
    x_test: NDArray[np.float32]
    y_test: NDArray[np.int64]
    test_segments: NDArray[np.int64]  # the segment that each test row's place falls in
    # How a raw row becomes a row of `x`, a column at a time and fit for JSON. Numeric: name,
    # median, mean and scale. Categorical: name, and the levels that have a one-hot column.
    encoding: tuple[dict[str, Any], ...] = ()

    @property
    def segments(self) -> int:
        return len(self.summary.segment_sizes)

    def rows_of(self, segment: int, *, cumulative: bool = False) -> slice:
        """One segment's rows of `x` and `y`, or with `cumulative` all up to its end."""
        sizes = self.summary.segment_sizes
        start = sum(sizes[:segment])
        return slice(0 if cumulative else start, start + sizes[segment])
