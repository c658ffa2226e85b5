"""Threads that digest events take turns with bursts, whose model would be billed for them."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_PATIENCE_SECONDS = 0.25

_turn = threading.Lock()
_overdue_at = 0.0


@contextmanager
def taking_turns() -> Iterator[None]:
    """Wait for the thread whose turn it is, unless a long fit or a blocked terminal holds it."""
    global _overdue_at
    if taken := _turn.acquire(timeout=max(_overdue_at - time.monotonic(), 0)):
        _overdue_at = time.monotonic() + _PATIENCE_SECONDS
    try:
        yield
    finally:
        if taken:
            _turn.release()
