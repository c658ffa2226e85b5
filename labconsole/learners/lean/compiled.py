"""Loops compiled by numba. They check no bounds, so their callers must."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from labconsole.exits import say

Floats = NDArray[np.float32]
# Unsigned, since numba tests every signed index for being negative, which stops vectorisation.
Indices = NDArray[np.uint32]
Counts = NDArray[np.int64]
Codes = NDArray[np.uint8]

ZERO, ONE = np.float32(0), np.float32(1)  # a plain number would widen the arithmetic to float64
NEXT = np.uint32(1)

# All of fastmath but its promise of finite numbers, which a damaged file need not keep.
_LIBERTIES = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compiles on import and for these types only, so never inside a measured phase."""

    def compile_now(function: Callable[..., Any]) -> Callable[..., Any]:
        options: dict[str, Any] = {"fastmath": _LIBERTIES, "error_model": "numpy", "nogil": True}
        try:
            compiled = njit(signature, cache=True, **options)(function)
        except (RuntimeError, OSError):  # there is nowhere to write the cache
            _announce("It cannot be cached here: set NUMBA_CACHE_DIR to a writable folder.")
            return njit(signature, **options)(function)
        if compiled.stats.cache_misses:
            _announce("Later runs start at once.")
        return compiled

    return compile_now


@cache
def _announce(outlook: str) -> None:
    say(f"Compiling imlp-lean, unbilled, in about 20 seconds. {outlook}", over_bar=True)
