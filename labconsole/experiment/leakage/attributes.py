"""These functions search a model's object for the arrays and the scalers that it holds."""

import gc
import logging
import types
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from labconsole.experiment.leakage.tables import Named, is_sound
from labconsole.learners.base import Features, Learner, Monitor
from labconsole.learners.classic.quiet import quietly
from labconsole.learners.cluster_memory.scaling import ColumnScaler

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
# These lead out of the model: through a monitor, to the run and all of its data.
_NOT_THE_MODEL = (
    *(Monitor, logging.Logger, type, types.ModuleType, types.FrameType, types.GeneratorType),
    *(types.FunctionType, types.BuiltinFunctionType, types.MethodType),
)
_PLAIN = (*_NUMBERS, str, type(None))
_DEEPEST_NAME = 200  # characters; a linked list would otherwise have a name for each link
_MOST_TRANSFORMS = 3


class Attributes(NamedTuple):
    arrays: list[Named]  # also from tensors, bytes and lists of numbers
    transforms: list[Callable[[Features], Any]]

    def forms_of(self, rows: Features) -> Iterator[Features]:
        """Yield the rows as each of the model's transforms changes them."""
        for transform in self.transforms[:_MOST_TRANSFORMS]:
            form = None
            with suppress(Exception), quietly():  # it may be meant for other columns
                form = np.asarray(_as_array(transform(rows.copy())), np.float32)
            if form is not None and form.ndim == 2 and form.size and is_sound(form).all():
                yield form


def attributes_of(learner: Learner) -> Attributes:
    collected = Attributes([], [])
    seen: dict[int, object] = {}  # it holds them too, so that no id is used again
    waiting: list[tuple[str, Any]] = [("", learner)]
    while waiting:
        name, item = waiting.pop()
        if id(item) in seen or isinstance(item, _NOT_THE_MODEL):
            continue
        seen[id(item)] = item
        if (array := _as_array(item)) is not None:
            collected.arrays.append((name, array))
        elif transform := _as_transform(item, learner.context.features):
            collected.transforms.append(transform)
        if array is None or isinstance(item, Mapping):  # whose keys may be rows
            waiting += (
                (f"{name}.{part}"[:_DEEPEST_NAME], inner)
                for part, inner in _parts(item)
                if not isinstance(inner, _PLAIN)
            )
    return collected


def _as_transform(item: Any, features: int) -> Callable[[Features], Any] | None:
    """Recognise the scaler of imlp-plus and imlp-lean, and scikit-learn's transformers."""
    if isinstance(item, ColumnScaler):
        return item
    with suppress(Exception):
        if getattr(item, "n_features_in_", None) == features:
            return (item[:-1] if hasattr(item, "steps") else item).transform
    return None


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
