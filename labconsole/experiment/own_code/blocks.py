"""A `Startable` is a context manager that a callback can also start and stop."""

import atexit
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any, Generic, TypeVar

from labconsole.errors import LabError

Value = TypeVar("Value")


class Startable(Generic[Value]):
    """Once it has started, it also has the attributes of what `with` would give."""

    def __init__(self, make: Callable[[], AbstractContextManager[Value]]) -> None:
        self._make = make
        self._open: AbstractContextManager[Value] | None = None
        self._value: Value | None = None

    def __enter__(self) -> Value:
        if self._open:
            raise LabError("This has started already. Stop it before you start it again.")
        manager = self._make()
        self._value = value = manager.__enter__()
        self._open = manager
        return value

    def __exit__(self, *exception: Any) -> bool | None:
        manager, self._open = self._open, None
        if self in _started:
            _started.remove(self)
        return manager.__exit__(*exception) if manager else None

    def start(self) -> "Startable[Value]":
        """Begin, as `with` would. What is never stopped is interrupted when Python exits."""
        self.__enter__()
        if not _started:  # Exit handlers run last first, and this needs the others' libraries.
            atexit.unregister(_interrupt_all)
            atexit.register(_interrupt_all)
        _started.append(self)
        return self

    def stop(self) -> None:
        """End, as the `with` block would. It does nothing if that has happened."""
        self.__exit__(None, None, None)

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def marked(*arguments: Any, **keywords: Any) -> Any:
            with self._make():
                return function(*arguments, **keywords)

        return marked

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or self._value is None:
            raise AttributeError(f"There is no {name!r} before start(), or outside `with`.")
        return getattr(self._value, name)


_started: list[Startable[Any]] = []


def _interrupt_all() -> None:
    """The program may have crashed before its stop(), so its run must not count as done."""
    while _started:
        _started[-1].__exit__(KeyboardInterrupt, KeyboardInterrupt(), None)
