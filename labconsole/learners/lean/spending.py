"""`Spending` decides what the parts are worth, from how they did on segments not yet learnt."""

import numpy as np
from numpy.typing import ArrayLike

_FEWEST_SEGMENTS, _FEWEST_ROWS = 3, 1500  # A verdict needs this much evidence.
_MEMORY_SEGMENTS, _MEMORY_ROWS = 8, 4000  # The evidence fades over the longer of these.
_PRICE = 0.02  # The network must lower the forest's loss by this share, times the clarity.
# A network is slow to start, so it may fall short by this, divided by the segments judged.
_DOUBT, _FULL_SEGMENT = 0.16, 500
_PROBATION = 0.4  # Until it repays or rests, it gets this share of its steps and clustered rows.
_PATIENCE = 2.5  # Once it has repaid, it works until the stream has grown this many times over.
_RETRIAL = 16  # Once it rests, it is tried again when the stream has grown this many times over.
_CLEAR = 0.3  # A stream is clear if the forest removes this share of a constant answer's loss.
_LEAST_CLARITY = 0.1
_BLEND, _FOREST, _CONSTANT, _SEGMENTS, _ROWS = range(5)
_STREAM_ROWS, _REPAID_AT, _RESTS_UNTIL, _CLARITY, _EFFORT, _TEMPORAL = range(5, 11)


class Spending:
    def __init__(self, temporal: bool, *, fixed: bool) -> None:
        """A `fixed` one spends in full, so that results on the study's matrix can be repeated."""
        self._fixed = fixed
        self.table = np.zeros(_TEMPORAL + 1)  # This is the whole state.
        self.table[_CLARITY:] = 1, 1, temporal and not fixed

    @property
    def temporal(self) -> bool:
        return bool(self.table[_TEMPORAL])

    @property
    def resting(self) -> bool:
        """Tell whether the network and its clusters are left out of learning and of answers."""
        return bool(self.table[_RESTS_UNTIL])

    @property
    def clarity(self) -> float:
        """This is 1 on a clear stream, and less on a noisy one."""
        return float(self.table[_CLARITY])

    @property
    def effort(self) -> float:
        """This is 1 until the network fails to repay. The forest is thrifty from then on too."""
        return float(self.table[_EFFORT])

    def judge(self, losses: ArrayLike, rows: int) -> None:
        """Take a segment's mean losses: of the blend, of the forest alone, and of a constant."""
        self.table[:_SEGMENTS] *= 1 - min(1 / _MEMORY_SEGMENTS, rows / _MEMORY_ROWS)
        self.table[:_STREAM_ROWS] += (*np.multiply(losses, rows), 1, rows)

    def settle(self, rows: int) -> None:
        """Decide for the segments to come, once this one has been learnt."""
        table = self.table
        table[_STREAM_ROWS] += rows
        if 0 < table[_RESTS_UNTIL] <= table[_STREAM_ROWS]:
            self.wake(_PROBATION)
        blend, forest, constant, segments, judged, seen, repaid_at = table[:_RESTS_UNTIL].tolist()
        enough = segments >= _FEWEST_SEGMENTS and judged >= _FEWEST_ROWS
        if self._fixed or not (enough and min(forest, constant) > 0):
            return
        table[_CLARITY] = min(max((1 - forest / constant) / _CLEAR, _LEAST_CLARITY), 1)
        if not self.resting:
            profit = 1 - blend / forest - _PRICE * self.clarity
            doubt = _DOUBT / min(segments, judged / _FULL_SEGMENT)
            table[_EFFORT] = 1 if profit > 0 else _PROBATION
            if profit > 0:
                table[_REPAID_AT] = seen
            elif profit < -doubt and seen >= _PATIENCE * repaid_at:
                table[_RESTS_UNTIL] = _RETRIAL * seen

    def note_change(self) -> None:
        """Spend in full, unless the order is time: the next rows cannot show what was forgotten."""
        if not self.temporal:
            self.wake()
            self.table[_CLARITY] = 1

    def check(self) -> None:
        if not (_PROBATION <= self.effort <= 1 and _LEAST_CLARITY <= self.clarity <= 1):
            raise ValueError("the record of what has repaid is damaged")

    def wake(self, effort: float = 1) -> None:
        self.table[_EFFORT] = effort
        self.table[:_STREAM_ROWS] = self.table[_RESTS_UNTIL] = 0
