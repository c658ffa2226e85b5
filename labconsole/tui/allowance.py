"""Keeps the interface's thread to a share of a core, whatever its frames cost."""

import time
from collections.abc import Callable


class Allowance:
    """CPU seconds that are earned as time passes, and spent by all that this thread does."""

    _MOST_SAVED = 0.01
    _MOST_OWED = 0.06
    _LONGEST_WAIT = 0.9  # seconds; on a slow machine, or under a moving mouse, nothing is left

    def __init__(
        self,
        share: float,
        clock: Callable[[], float] = time.monotonic,
        spent: Callable[[], float] = time.thread_time,
    ) -> None:
        self._clock = clock
        self._worth = lambda: share * clock() - spent()
        self._last, self._granted_at = self._worth(), clock()
        self._seconds = 0.0

    def grants(self) -> bool:
        worth, now = self._worth(), self._clock()
        balance, self._last = self._seconds + worth - self._last, worth
        self._seconds = max(-self._MOST_OWED, min(balance, self._MOST_SAVED))
        if self._seconds < 0 and now - self._granted_at < self._LONGEST_WAIT:
            return False
        self._granted_at = now
        return True
