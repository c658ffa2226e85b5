"""Python's search for garbage walks every object that an import makes, again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_SELDOM = 500_000  # new objects between two searches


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
        if not gc.get_freeze_count():  # These two make the new objects old without a search.
            gc.freeze()
            gc.unfreeze()
        gc.set_threshold(before)


@contextmanager
def lasting() -> Iterator[None]:
    """Also keep all that then exists out of later searches. It is for commands and runs."""
    with seldom_collected():
        try:
            yield
        finally:
            gc.freeze()
