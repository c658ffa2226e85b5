"""Writes and reads the stored text of either task's block sums.

A run's last text also holds what needs all of its scored rows: the influences of `influence.py`,
and the scores and sums of the trivial baselines on the same rows.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from labconsole.statistics import blocks, error_sums
from labconsole.statistics.blocks import BlockSums
from labconsole.statistics.error_sums import ErrorSums
from labconsole.statistics.influence import Influence, Linearised

Sums = BlockSums | ErrorSums

# The scores that `bootstrap.resample` takes, each from the sums of its own task.
BOOTSTRAPPED = (*blocks.BOOTSTRAPPED, *error_sums.SCORES)

_NO_CLASSES = re.compile(r'\{\s*"classes":\s*0\s*,')


def write_sums(sums: Sums, influences: Mapping[str, Influence], **more: Any) -> str:
    known = {
        key: [value, *(float(f"{part:.6g}") for part in by_block)]
        for key, (value, by_block) in influences.items()
        if np.isfinite(by_block).all()
    }
    added = json.dumps({"influences": known, **more}, separators=(",", ":"))
    return f"{sums.to_json()[:-1]},{added[1:]}"


def read_sums(texts: Sequence[str]) -> Sums:
    """Adds up the sums of a run's segments. Raises ValueError if any is damaged."""
    if not texts:
        raise ValueError("there are no block sums")
    if _NO_CLASSES.match(texts[0]):
        return ErrorSums.total(map(ErrorSums.from_json, texts))
    parts = [BlockSums.from_json(text) for text in texts]
    return parts[0] if len(parts) == 1 else BlockSums.total(parts)


def read_linearised(last_text: str, key: str, sums: Sums) -> Linearised | None:
    """Return None if the run kept no influences on this score, or if they are damaged."""
    try:
        value, *by_block = map(float, json.loads(last_text)["influences"][key])
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    whole = len(by_block) == len(sums.blocks)
    return Linearised(Influence(value, np.array(by_block)), sums.rows_key) if whole else None
