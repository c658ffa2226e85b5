"""These functions give intervals to scores that are not sums over rows, such as AUC.

A block's influence is how far the score moves when that block counts once more. The bootstrap adds
up the influences of the blocks that it draws, so a session keeps one number a block and no row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labconsole.statistics.block_arrays import Floats, Integers

Mask = NDArray[np.bool_]

_NONE = np.zeros(0)


class Influence(NamedTuple):
    value: float
    by_block: Floats


@dataclass(frozen=True, eq=False)
class Linearised:
    """This stands in for a run's block sums when such a score is resampled."""

    influence: Influence
    rows_key: bytes

    @property
    def blocks(self) -> range:
        return range(len(self.influence.by_block))

    def score(self, key: str, weights: Floats) -> Floats:
        return self.influence.value + (weights - 1) @ self.influence.by_block


def rank_scores(scores: Floats, positive: Mask, blocks: Integers | None) -> dict[str, Influence]:
    """Return the AUC and the average precision, or nothing unless the rows have both classes.

    `blocks` numbers each row's block from 0, or is None if no influences are wanted. The AUC's
    influences are DeLong's placements.
    """
    positives = int(np.count_nonzero(positive))
    if not (positives and (negatives := len(positive) - positives)):
        return {}
    levels = np.unique(-scores, return_inverse=True)[1]  # Level 0 has the highest score.
    hits, misses = np.bincount(levels, positive), np.bincount(levels, ~positive)
    true, false = hits.cumsum(), misses.cumsum()
    outranks, precision = 1 - (false - misses / 2) / negatives, true / (true + false)
    auc, average = float(hits @ outranks / positives), float(hits @ precision / positives)
    if blocks is None:
        return {"auc_roc": Influence(auc, _NONE), "average_precision": Influence(average, _NONE)}
    outranked = (true - hits / 2) / positives
    # A row also changes the precision at its own level and at every lower one.
    slopes = hits / (true + false) ** 2
    gain, loss = ((slopes * counts)[::-1].cumsum()[::-1] for counts in (false, true))

    def by_block(of_positive: Floats, of_negative: Floats) -> Floats:
        of_rows = np.where(positive, of_positive[levels], of_negative[levels])
        return np.bincount(blocks, of_rows).astype(np.float64)

    return {
        "auc_roc": Influence(
            auc, by_block((outranks - auc) / positives, (outranked - auc) / negatives)
        ),
        "average_precision": Influence(
            average, by_block((precision - average + gain) / positives, -loss / positives)
        ),
    }


def jackknife(value: float, score_of: Callable[[Mask], float], blocks: Integers) -> Influence:
    """Find the influences on any score by leaving out each block in turn."""
    without = np.array([score_of(blocks != block) for block in range(blocks.max() + 1)])
    return Influence(value, (without.mean() - without) * (1 - 1 / len(without)))
