"""A DataFrame of one row is read as a dict, which is much quicker than column by column."""

from collections.abc import Mapping
from typing import Any


def only_row(rows: Any) -> Mapping[str, Any] | None:
    """Return the cells of a dict, or of a DataFrame that has one row and distinct columns."""
    if isinstance(rows, Mapping):
        return rows
    if hasattr(rows, "iloc") and rows.ndim == 2 and len(rows) == 1 and rows.columns.is_unique:
        return dict(zip(rows.columns.tolist(), rows.to_numpy(object)[0], strict=True))
    return None
