"""`LevelValues` learns a value for each level, and for pairs of levels, in a bounded table.

The values are added to the forest's scores. A group is a column or a pair of columns. Its ridge
shrinks its values, and moves by how well they predicted each segment before it was learnt.
"""

from itertools import combinations

import numpy as np

from labconsole.learners.base import Features, State
from labconsole.learners.lean.compiled import ONE, ZERO, Counts, Floats, Indices, kernel

_MOST_SLOTS, _MOST_VALUES = 2**17, 2**19  # With many classes there are fewer slots.
_PAIRED_COLUMNS = 4  # The columns whose values say most are also learnt in pairs.
_FIRST_RIDGE, _RIDGES = 50.0, (1.0, 3000.0)
_RIDGE_PACE, _RIDGE_PRIOR = 0.7, 3.0
_MOST_CREDIT = 50  # A slot changes hands once other levels have asked for it this often.
_NEGLIGIBLE_GAIN = 0.02  # Learning makes up for so small a change of scale.
_SUM, _WEIGHT = range(2)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class LevelValues:
    def __init__(self, columns: int, width: int) -> None:
        slots = min(_MOST_SLOTS, _MOST_VALUES // width) if columns else 1
        pairs = combinations(range(min(columns, _PAIRED_COLUMNS)), 2)
        self._groups = np.array([*((at, at) for at in range(columns)), *pairs], np.int64)
        self._ridges = np.full(len(self._groups), _FIRST_RIDGE, np.float32)
        self._sizes = np.zeros(columns)  # Each is the sum of a column's squared values.
        self._owners = np.zeros((slots, 2), np.uint32)  # Each has its level's hash, and a credit.
        self._table = np.zeros((slots, 2, width), np.float32)

    def find(self, keys: Features, *, enter: bool = False) -> tuple[Indices, Floats]:
        """Return each row's slots, and the sum of their values."""
        slots = np.zeros((len(keys), len(self._groups)), np.uint32)
        scores = np.zeros((len(keys), self._table.shape[2]), np.float32)
        if slots.size:
            cells = keys.astype(np.uint32, order="C")
            _find(
                cells, self._groups, self._ridges, enter, self._owners, self._table, slots, scores
            )
        return slots, scores

    def learn(
        self, slots: Indices, scores: Floats, first: Floats, second: Floats, order: Indices
    ) -> None:
        """Learn from the loss's derivatives at `scores`.

        Each row's scores become what the table said just before it learnt that row.
        """
        evidence = np.zeros((3, len(self._groups)), np.float32)
        _judge(slots, self._ridges, self._table, first - first.mean(axis=0), second, evidence)
        slope, curvature, sizes = evidence
        _learn(slots, self._ridges, self._table, first, second, order, scores)
        self._ridges *= np.exp((_RIDGE_PACE * slope / (curvature + _RIDGE_PRIOR)).clip(-1, 1))
        self._ridges.clip(*_RIDGES, out=self._ridges)
        self._sizes += sizes[: len(self._sizes)]
        if len(self._sizes) > _PAIRED_COLUMNS:
            self._choose_pairs()

    def rescale(self, gain: float, shift: float) -> None:
        """Follow the target's scale. The forest takes the `shift`."""
        if abs(gain - 1) > _NEGLIGIBLE_GAIN:
            self._table[:, _SUM] *= gain

    def arrays(self) -> State:
        names = ("groups", "ridges", "sizes", "owners", "table") if len(self._sizes) else ()
        return {f"levels.{name}": getattr(self, f"_{name}") for name in names}

    def check(self) -> None:
        if ((self._groups < 0) | (self._groups >= len(self._sizes))).any():
            self._groups[:] = 0
            raise ValueError("a pair of levels asks for a column that there is not")

    def _choose_pairs(self) -> None:
        columns = len(self._sizes)
        old = self._groups[columns:].tolist()
        ridges = dict(zip(map(tuple, old), self._ridges[columns:], strict=True))
        best = sorted(np.argsort(-self._sizes, kind="stable")[:_PAIRED_COLUMNS].tolist())
        self._groups[columns:] = pairs = list(combinations(best, 2))
        self._ridges[columns:] = [ridges.get(pair, _FIRST_RIDGE) for pair in pairs]


def slots_of(hashes: Indices, slots: int) -> Counts:
    """Return where `_find` looks for these hashes in a table of that size."""
    return 1 + (hashes.astype(np.int64) * (slots - 1) >> 32)


@kernel(
    "void(u4[:, ::1], i8[:, ::1], f4[::1], b1, u4[:, ::1], f4[:, :, ::1], u4[:, ::1], f4[:, ::1])"
)
def _find(
    keys: Indices,
    groups: Counts,
    ridges: Floats,
    enter: bool,
    owners: Indices,
    table: Floats,
    slots: Indices,
    scores: Floats,
) -> None:
    """Leave slot 0, which stays empty, to a level that has none."""
    for row in range(len(keys)):
        for group in range(len(groups)):
            code = np.uint64(0)
            for column in (groups[group, 0], groups[group, 1]):
                code = (code + np.uint64(keys[row, column] + (column << 24))) * _MIXER
                code ^= code >> np.uint64(29)
            slot = np.uint32(1 + (np.int64(np.uint32(code)) * (len(owners) - 1) >> 32))
            if enter and owners[slot, 0] != np.uint32(code):
                if owners[slot, 1] > 1:
                    owners[slot, 1] -= 1
                else:
                    owners[slot, 0], owners[slot, 1] = np.uint32(code), 0
                    for output in range(scores.shape[1]):
                        table[slot, _SUM, output] = table[slot, _WEIGHT, output] = 0
            if owners[slot, 0] == np.uint32(code):
                slots[row, group] = slot
                if enter:
                    owners[slot, 1] = min(owners[slot, 1] + 1, _MOST_CREDIT)
                for output in range(scores.shape[1]):
                    weight = table[slot, _WEIGHT, output] + ridges[group]
                    scores[row, output] += table[slot, _SUM, output] / weight


@kernel("void(u4[:, ::1], f4[::1], f4[:, :, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def _judge(
    slots: Indices, ridges: Floats, table: Floats, first: Floats, second: Floats, out: Floats
) -> None:
    """Sum the loss's two derivatives by the logarithm of each ridge, and the squared values."""
    for row in range(len(slots)):
        for output in range(first.shape[1]):
            for group in range(len(ridges)):
                slot = slots[row, group]
                variance = ONE / (table[slot, _WEIGHT, output] + ridges[group])
                value = table[slot, _SUM, output] * variance
                change = value * variance * ridges[group]
                out[0, group] += first[row, output] * change
                out[1, group] += second[row, output] * change * change
                out[2, group] += value * value


@kernel("void(u4[:, ::1], f4[::1], f4[:, :, ::1], f4[:, ::1], f4[:, ::1], u4[::1], f4[:, ::1])")
def _learn(
    slots: Indices,
    ridges: Floats,
    table: Floats,
    first: Floats,
    second: Floats,
    order: Indices,
    scores: Floats,
) -> None:
    """Share each row's error among its values by their variances, as the leaves do."""
    variances = np.empty(len(ridges), np.float32)
    for row in order:
        for output in range(first.shape[1]):
            score = spread = ZERO
            for group in range(len(ridges)):
                slot = slots[row, group]
                variances[group] = ONE / (table[slot, _WEIGHT, output] + ridges[group])
                score += table[slot, _SUM, output] * variances[group]
                spread += variances[group]
            curvature = second[row, output]
            error = first[row, output] + curvature * (score - scores[row, output])
            damping = ONE / (ONE + curvature * spread)
            scores[row, output], error, curvature = score, error * damping, curvature * damping
            for group in range(len(ridges)):
                slot = slots[row, group]
                moved = table[slot, _SUM, output] - error
                table[slot, _SUM, output] = moved * (ONE + curvature * variances[group])
                table[slot, _WEIGHT, output] += curvature
            table[0, _SUM, output] = table[0, _WEIGHT, output] = 0
