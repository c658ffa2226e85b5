"""Limits the interface's thread to a share of a core, whatever its frames cost."""

import time
from collections.abc import Callable


class CpuBudget:
    """A token bucket of CPU seconds: it fills as time passes and drains as this thread works."""

    _MOST_SAVED = 0.01
    _MOST_OWED = 0.06
    _LONGEST_WAIT = 0.9  # seconds; or a slow machine or a moving mouse would stop all frames

    def __init__(
        self,
        share: float,
        clock: Callable[[], float] = time.monotonic,
        spent: Callable[[], float] = time.thread_time,
    ) -> None:
        self._clock = clock
        self._unspent = lambda: share * clock() - spent()
        self._last, self._allowed_at = self._unspent(), clock()
        self._seconds = 0.0

    def allows_frame(self) -> bool:
        unspent, now = self._unspent(), self._clock()
        balance, self._last = self._seconds + unspent - self._last, unspent
        self._seconds = max(-self._MOST_OWED, min(balance, self._MOST_SAVED))
        if self._seconds < 0 and now - self._allowed_at < self._LONGEST_WAIT:
            return False
        self._allowed_at = now
        return True
