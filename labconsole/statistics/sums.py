"""Reads the block sums of either task from a session's stored text."""

import re
from collections.abc import Sequence

from labconsole.statistics import blocks, error_sums
from labconsole.statistics.blocks import BlockSums
from labconsole.statistics.error_sums import ErrorSums

Sums = BlockSums | ErrorSums

# The scores that `bootstrap.resample` takes, each from the sums of its own task.
BOOTSTRAPPED = (*blocks.BOOTSTRAPPED, *error_sums.SCORES)

_NO_CLASSES = re.compile(r'\{\s*"classes":\s*0\s*,')


def read_sums(texts: Sequence[str]) -> Sums:
    """Adds up the sums of a run's segments. Raises ValueError if any is damaged."""
    if not texts:
        raise ValueError("there are no block sums")
    if _NO_CLASSES.match(texts[0]):
        return ErrorSums.total(map(ErrorSums.from_json, texts))
    parts = [BlockSums.from_json(text) for text in texts]
    return parts[0] if len(parts) == 1 else BlockSums.total(parts)
