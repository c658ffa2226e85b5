"""`tables_in` reads what a model keeps as tables that are wide enough to hold rows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Features

Named = tuple[str, NDArray[Any]]

_LARGEST = 1e15  # whose square a float32 still holds


def tables_in(arrays: Iterable[Named], features: int, outputs: int) -> Iterator[Features]:
    """Arrays whose names differ only in a number, as a buffer for each segment, make one table."""
    parts: dict[tuple[str, str], list[NDArray[Any]]] = defaultdict(list)
    for name, array in arrays:
        if array.dtype.kind in "biuf" and array.size:
            for layout, rows in _layouts(array, features, outputs):
                parts[name, layout].append(rows)
    joined: dict[tuple[str, str], list[NDArray[Any]]] = defaultdict(list)
    for (name, layout), rows_of_name in parts.items():
        joined[re.sub(r"\d+", "", name), layout] += rows_of_name
    for pieces in joined.values():
        with np.errstate(all="ignore"):
            table = np.concatenate(pieces, dtype=np.float32)
        sound = is_sound(table)
        if sound.any():
            yield table if sound.all() else table[sound]


def is_sound(rows: Features) -> NDArray[np.bool_]:
    """Return whether a distance from each row can be computed."""
    return np.abs(rows).max(axis=1) < _LARGEST


def _layouts(array: NDArray[Any], features: int, outputs: int) -> Iterator[Named]:
    """List each way in which rows could lie in the array."""
    if array.ndim == 1 and array.dtype == np.uint8:
        for kind in map(np.dtype, ("f4", "f8")):
            if array.size % (features * kind.itemsize) == 0:
                yield kind.name, np.ascontiguousarray(array).view(kind).reshape(-1, features)
        return
    if array.ndim == 1 and array.dtype.kind == "f" and array.size % features == 0:
        yield "rows", array.reshape(-1, features)
        return
    views = {"rows": np.atleast_2d(array)} | ({"columns": array.T} if array.ndim == 2 else {})
    for layout, view in views.items():
        width = view.shape[-1]
        if width == features:
            yield layout, view.reshape(-1, width)
        elif width - features in (1, outputs):  # each row with its target
            rows = view.reshape(-1, width)
            yield f"{layout}, first", rows[:, :features]
            yield f"{layout}, last", rows[:, -features:]
