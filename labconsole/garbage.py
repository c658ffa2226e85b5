"""Python's search for garbage walks every object that an import makes, again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_SELDOM = 500_000  # new objects between two searches
_MANY = 10_000  # Only an import makes so many.


@contextmanager
def seldom_collected() -> Iterator[None]:
    """Search seldom inside the block. It must hold no measured work, whose bill would shrink."""
    before = gc.get_threshold()[0]
    if not 0 < before < _SELDOM:  # Another thread, or the user, has seen to it.
        yield
        return
    gc.set_threshold(_SELDOM)
    try:
        yield
    finally:
        gc.set_threshold(before)


@contextmanager
def importing() -> Iterator[None]:
    """Also make the new objects old without a search. Unlike `lasting`, it suits any program."""
    with seldom_collected():
        yield
        # Counting the frozen objects is slow, and unfreezing must not undo another's freeze.
        if gc.get_count()[0] > _MANY and not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()


@contextmanager
def lasting() -> Iterator[None]:
    """Also keep all that then exists out of later searches. It is for commands and runs."""
    with seldom_collected():
        try:
            yield
        finally:
            gc.freeze()
