"""A slow column, such as a season, varies more between segments than within one.

No segment can teach a tree to cut on it. New trees therefore get such cuts at random, and their
leaves learn from later rows whether the cuts matter.
"""

import numpy as np

from labconsole.learners.lean.compiled import Codes, Floats, Indices
from labconsole.learners.lean.trees import CHILD, CODES_A_PIECE, CUT, LEAF, LEAVES, NODES

_MOST_CUTS = 4  # A tree gets half as many on average.


class SlowColumns:
    def __init__(self, features: int) -> None:
        self.reach = np.full((2, features), np.nan)  # the least and the greatest segment's mean

    def observe(self, positions: Floats) -> list[list[int]]:
        """Return each slow column, with the codes between which it may be cut."""
        means = positions.mean(axis=1) * CODES_A_PIECE
        self.reach[:] = np.fmin(self.reach[0], means), np.fmax(self.reach[1], means)
        low, high = self.reach.astype(int)
        slow = np.flatnonzero(high - low > np.ptp(positions, axis=1) * CODES_A_PIECE)
        return np.column_stack([slow, low[slow], high[slow]]).tolist()


def add_cuts(
    columns: Indices, nodes: Codes, slow: list[list[int]], random: np.random.Generator
) -> None:
    """Split every leaf of one tree by the same random cuts, as far as the tree has room."""
    count = 1 + np.count_nonzero(nodes[:, CHILD] > np.arange(NODES))
    for _ in range(random.binomial(_MOST_CUTS, 0.5) if slow else 0):
        if 2 * count > LEAVES:
            return
        column, low, high = slow[random.integers(len(slow))]
        used, numbers = 2 * count - 1, np.arange(count)
        leaves, children = np.flatnonzero(nodes[:used, CHILD] == range(used)), used + 2 * numbers
        nodes[children, LEAF], nodes[children + 1, LEAF] = nodes[leaves, LEAF], count + numbers
        columns[leaves], nodes[leaves, CHILD] = column, children
        nodes[leaves, CUT] = random.integers(low, high)
        count *= 2
