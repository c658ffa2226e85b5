"""These functions count the training rows that appear in what a model keeps."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labconsole.experiment.leakage.attributes import attributes_of
from labconsole.experiment.leakage.matching import NONE, RowIndex
from labconsole.experiment.leakage.tables import Named, tables_in
from labconsole.learners.base import Features, Learner
from labconsole.tasks import Indices

_MOST_VECTORS = 10  # each pair is tried as a scaler
_MOST_CHANCE = 0.5  # beyond it, as when a model keeps the test rows too, a match says little


class KeptCopies(NamedTuple):
    """These arrays count how often a model keeps each distinct row of the data."""

    exact: Indices
    any: Indices  # exact or near


class Kept(NamedTuple):
    share: float | None = None
    exactly: float | None = None
    by_chance: float | None = None
    rows: int | None = None


def copies_in(
    learner: Learner, index: RowIndex, check: Callable[[], None], *, whole_state: bool
) -> KeptCopies | None:
    """`whole_state` says that `state()` can be trusted to show all that the model keeps.

    None if it has no state and no row is among its attributes: they may lie in native memory.
    """
    state, attributes = learner.state(), attributes_of(learner)
    sources: list[Iterable[Named]] = [] if state is None else [state.items()]
    if state is None or not whole_state:
        sources.append(attributes.arrays)

    def search(among: RowIndex) -> KeptCopies:
        outputs = learner.context.task.outputs
        counts = [
            _count(list(tables_in(s, among.features, outputs)), among, check) for s in sources
        ]
        return KeptCopies(*np.max(counts, axis=0))

    exact, most = search(index)
    # No shift and scale undoes a transform that bends or mixes columns, so the rows go through it.
    for recast in map(index.recast, attributes.forms_of(index.distinct)):
        most = np.maximum(most, search(recast).any[recast.numbers])
    return None if state is None and not most.any() else KeptCopies(exact, most)


def _count(tables: list[Features], index: RowIndex, check: Callable[[], None]) -> KeptCopies:
    def counted(numbers: Indices) -> Indices:
        return np.bincount(numbers[numbers != NONE], minlength=len(index))

    exact, near = np.zeros((2, len(index)), np.intp)
    vectors = [row for table in tables if len(table) <= 2 for row in table][:_MOST_VECTORS]
    for table in tables:
        check()
        numbers, blank = index.exactly(table), ~table.any(axis=1)
        if (numbers[~blank] == NONE).all():  # zeros are a row only in a table of rows
            numbers[blank] = NONE
        exact += counted(numbers)
        if (rest := (numbers == NONE) & ~blank).any():
            near += counted(index.nearly(table[rest], vectors))
    return KeptCopies(exact, exact + near)


@dataclass(frozen=True)
class Census:
    """Each array has, for each of its rows, the number of the distinct row that it equals."""

    copies: KeptCopies
    stream: Indices
    members: Indices
    unseen: Indices  # the test rows that equal no row of the stream

    def kept(self, members: NDArray[np.bool_], stream: NDArray[np.bool_]) -> Kept:
        """Return what is kept of the selected members, compared with the selected stream rows."""
        chance = self._chance(self.copies.any) if len(self.unseen) else None
        if chance and chance > _MOST_CHANCE:
            return Kept(by_chance=chance)
        exactly, share = (self._share(copies, self.members, members) for copies in self.copies)
        of_stream = max(self._share(copies, self.stream, stream) for copies in self.copies)
        return Kept(max(share, exactly), exactly, chance, round(of_stream * stream.sum()))

    def _share(self, copies: Indices, rows: Indices, among: NDArray[np.bool_]) -> float:
        """Return the share that is kept, less what chance explains."""
        share, chance = float(_credits(copies, rows)[among].mean()), self._chance(copies)
        return (share - chance) / (1 - chance) if share > chance else 0.0

    def _chance(self, copies: Indices) -> float:
        return float(_credits(copies, self.unseen).mean()) if len(self.unseen) else 0.0


def _credits(copies: Indices, rows: Indices) -> NDArray[np.float64]:
    """One copy stands for one row, so equal rows share it."""
    return np.minimum(copies[rows] / np.bincount(rows)[rows], 1)
