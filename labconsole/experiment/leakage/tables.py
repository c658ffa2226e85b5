"""Reads what a model keeps as tables that are as wide as a row, and so could hold rows."""

import gc
import logging
import re
import types
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from labconsole.learners.base import Features, Learner, Monitor

Named = tuple[str, NDArray[Any]]

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
# These lead out of the model: through a monitor, to the run and all of its data.
_NOT_THE_MODEL = (
    *(Monitor, logging.Logger, type, types.ModuleType, types.FrameType, types.GeneratorType),
    *(types.FunctionType, types.BuiltinFunctionType, types.MethodType),
)
_PLAIN = (*_NUMBERS, str, type(None))
_DEEPEST_NAME = 200  # characters; a linked list would otherwise have a name for each link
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
    """Whether a distance from each row can be worked out."""
    return np.abs(rows).max(axis=1) < _LARGEST


def _layouts(array: NDArray[Any], features: int, outputs: int) -> Iterator[Named]:
    """Each way in which rows could lie in the array."""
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


def attributes_of(learner: Learner) -> Iterator[Named]:
    """The arrays, tensors, bytes and lists of numbers that can be reached from the object."""
    seen: dict[int, object] = {}  # it holds them too, so that no id is used again
    waiting: list[tuple[str, Any]] = [("", learner)]
    while waiting:
        name, item = waiting.pop()
        if id(item) in seen or isinstance(item, _NOT_THE_MODEL):
            continue
        seen[id(item)] = item
        if (array := _as_array(item)) is not None:
            yield name, array
        if array is None or isinstance(item, Mapping):  # whose keys may be rows
            waiting += (
                (f"{name}.{part}"[:_DEEPEST_NAME], inner)
                for part, inner in _parts(item)
                if not isinstance(inner, _PLAIN)
            )


def _as_array(item: Any) -> NDArray[Any] | None:
    if isinstance(item, bytes | bytearray):
        return np.frombuffer(item, np.uint8)
    if isinstance(item, list | tuple | Mapping):
        values = list(item.values()) if isinstance(item, Mapping) else item
        numbers = all(isinstance(value, _NUMBERS) for value in values)
        with suppress(OverflowError):
            return np.array(values, np.float64) if numbers else None
    with suppress(Exception):  # it is anyone's class, and one that will not convert is walked
        if sparse.issparse(item):
            return item.toarray()
        if hasattr(type(item), "detach"):  # a tensor, on any device and in any precision
            return item.detach().cpu().float().numpy()
        if hasattr(type(item), "__array__") and (array := np.asarray(item)).dtype != object:
            return array
    return None


def _parts(item: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(item, Mapping):
        for key, value in item.items():
            yield "key", key
            yield key if isinstance(key, str) else "value", value
    elif isinstance(item, np.ndarray):
        yield from (("item", inner) for inner in item.flat)
    else:
        # The collector knows slots and containers. Attributes have names, and are taken first.
        yield from (("item", inner) for inner in gc.get_referents(item))
        yield from getattr(item, "__dict__", {}).items()
