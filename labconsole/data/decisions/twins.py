"""Finds rows with equal features, which a split must not put on both of its sides."""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from labconsole.data.decisions.draft import as_floats
from labconsole.data.streams.splitting import SEED
from labconsole.data.table import Column
from labconsole.tasks import Indices

_FEWEST_GROUPS = 30
_LARGEST_GROUP = 0.02  # A larger share of equal rows is a common case, and no copy.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def twin_groups(columns: Collection[Column]) -> Indices | None:
    """Gives equal rows one number. Returns None if no rows repeat, or if chance explains it."""
    if not columns:
        return None
    _, groups, sizes = np.unique(
        _hashes(map(as_floats, columns)), return_inverse=True, return_counts=True
    )
    rows = len(groups)
    if not _FEWEST_GROUPS <= len(sizes) < rows:
        return None
    shuffle = np.random.default_rng(SEED).permutation
    by_chance = rows - len(np.unique(_hashes(shuffle(as_floats(column)) for column in columns)))
    if 2 * by_chance >= rows - len(sizes):
        return None
    common = sizes[groups] > max(_FEWEST_GROUPS, _LARGEST_GROUP * rows)
    groups[common] = len(sizes) + np.arange(np.count_nonzero(common))
    return groups


def _hashes(columns: Iterable[NDArray[np.float64]]) -> NDArray[np.uint64]:
    hashes = np.zeros(1, np.uint64)
    for values in columns:
        hashes = (hashes ^ (np.fmin(values, np.inf) + 0.0).view(np.uint64)) * _MIXER
        hashes ^= hashes >> np.uint64(29)
    return hashes
