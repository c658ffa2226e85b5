"""A run that other processes disturbed is measured again, and the new attempt replaces it."""

from collections import deque
from typing import Generic, TypeVar

from labconsole.power.identity import kind_of

_MOST_ATTEMPTS = 3
_MOST_FAILURES_IN_A_ROW = 4

Item = TypeVar("Item")


def needs_retake(source: str | None, attempt: int, *, disturbed: bool) -> bool:
    return disturbed and attempt < _MOST_ATTEMPTS and not kind_of(source).per_process


class Retakes(Generic[Item]):
    """These wait until all else is measured, since the disturbance may have passed by then."""

    def __init__(self) -> None:
        self.waiting: deque[Item] = deque()
        self._failures = 0

    def note(self, item: Item, source: str, attempt: int, *, disturbed: bool) -> None:
        """Call this for each attempt that has finished."""
        self._failures = self._failures + 1 if disturbed and attempt > 1 else 0
        if needs_retake(source, attempt, disturbed=disturbed):
            self.waiting.append(item)
        if self._failures >= _MOST_FAILURES_IN_A_ROW:  # The machine stays busy.
            self.forget()

    def take(self) -> Item | None:
        return self.waiting.popleft() if self.waiting else None

    def forget(self) -> None:
        self.waiting.clear()
