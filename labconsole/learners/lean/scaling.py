"""A `TypedScaler` scales the columns of an encoder, which have gaps and may have known spans."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Features
from labconsole.learners.cluster_memory.scaling import FEWEST_ROWS, ColumnScaler
from labconsole.tasks import ColumnType

_FAR = 100  # A column is scaled again once most of its values lie this many spreads away.


class TypedScaler(ColumnScaler):
    """A gap stays NaN. A derived column's span sets its scale, since its first rows cannot."""

    def __init__(self, columns: Sequence[ColumnType], features: int, bins: int) -> None:
        super().__init__(features, bins)
        self.centred: NDArray[Any] = np.zeros(features, np.bool_)
        ends = np.zeros((2, features))
        for column in columns:
            ends[:, column.start] = column.span or 0
        self.centre[:], self.spread[:] = ends.mean(axis=0), (ends[1] - ends[0]) / 2
        low, high = self(ends)
        self.edges[:] = np.linspace(low, high, bins + 1, axis=1)

    def __call__(self, x: NDArray[np.floating]) -> Features:
        """Scale the first columns, and leave out the keys that follow them."""
        return super().__call__(x[:, : len(self.centre)])

    def update(self, x: Features) -> None:
        if len(x) < 3 * FEWEST_ROWS:
            return
        some = x[:: len(x) // (3 * FEWEST_ROWS), : len(self.centre)]
        far = (np.abs(some - self.centre) > _FAR * self.spread).sum(axis=0) > len(some) / 2
        if (outgrown := far & (self.spread > 0)).any():
            self.spread[outgrown], self.centred[outgrown] = 0, False
        if not len(waiting := np.flatnonzero(self.spread == 0)):
            return
        cells = x[:, waiting]
        present = ~np.isnan(cells)
        news = ~self.centred[waiting] | ((cells != self.centre[waiting]) & present).any(axis=0)
        counts = present.sum(axis=0) * news
        whole = waiting[counts == len(x)]
        self._update_some(whole, x[:, whole])
        for place in np.flatnonzero(counts % len(x)):
            self._update_some(waiting[[place]], cells[present[:, place], place, None])

    def _update_some(self, columns: NDArray[np.intp], cells: Features) -> None:
        for centred in (True, False) if len(cells) >= 3 * FEWEST_ROWS else ():
            if len(some := np.flatnonzero(self.centred[columns] == centred)):
                part, at = ColumnScaler(len(some), self.edges.shape[1] - 1), columns[some]
                part.centre[:], part.centred[...] = self.centre[at], centred
                part.update(cells[:, some])
                self.centre[at], self.spread[at], self.edges[at] = (
                    part.centre,
                    part.spread,
                    part.edges,
                )
                self.centred[at] = True
