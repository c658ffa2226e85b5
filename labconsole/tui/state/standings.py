"""The rows of the results table, and which of them may fairly be compared."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from labconsole.tui.state.runs import Result, mean

Item = TypeVar("Item")

# Whether more is better, for each figure.
FIGURES = {
    "balanced_accuracy": True,
    "joules": False,
    "seconds": False,
    "log_loss": False,
    "f1_macro": True,
    "auc_roc": True,
    "netscore_ba": True,
    "netscore_ll": True,
    "net_joules": False,
    "prequential_accuracy": True,
    "backward_transfer": True,
    "forgetting": False,
    "state_bytes": False,
}
ENERGY_FIGURES = ("joules", "net_joules", "netscore_ba", "netscore_ll")


@dataclass(frozen=True, eq=False)
class ResultRow:
    """One run, or the mean of a variant's finished runs."""

    key: Hashable
    results: Sequence[Result]

    @property
    def first(self) -> Result:
        return self.results[0]

    @cached_property
    def datasets(self) -> dict[Hashable, list[Result]]:
        return grouped(self.results, lambda result: result.run.data_key)

    @cached_property
    def figures(self) -> dict[str, float | None]:
        if len(self.results) == 1:
            return self.first.figures
        # Seeds first, so that a dataset with more of them weighs no more.
        return {
            name: mean(mean(r.figures.get(name) for r in seeds) for seeds in self.datasets.values())
            for name in FIGURES
        }

    @cached_property
    def contest(self) -> Hashable:
        """Equal for rows that met the same data under the same rules."""
        return frozenset(self.datasets), self.first.run.rules

    @property
    def energy_note(self) -> str | None:
        return next((r.cost.note for r in self.results if r.cost.note), None)


class Standings:
    """Turns results into rows, keeping those whose runs have not changed."""

    def __init__(self) -> None:
        self.rows: list[ResultRow] = []
        self._made: dict[tuple[bool, tuple[Result, ...]], ResultRow] = {}
        self._contests: dict[Hashable, list[ResultRow]] = {}
        self._best: dict[Hashable, float | None] = {}

    def update(self, results: Sequence[Result], *, averaged: bool) -> None:
        if averaged:
            groups = grouped(filter(_finished_stream, results), _variant_of)
        else:
            groups = {r.run.queued.uid: [r] for r in results if r.started}
        made = {}
        for key, group in groups.items():
            identity = (averaged, tuple(group))
            made[identity] = self._made.get(identity) or ResultRow(key, group)
        self._made, self.rows, self._best = made, list(made.values()), {}
        finished = (row for row in self.rows if _finished_stream(row.first))
        self._contests = grouped(finished, lambda row: row.contest)

    @property
    def contests(self) -> int:
        return len(self._contests)

    def rivals(self, row: ResultRow, figure: str) -> list[ResultRow]:
        """The finished rows, this one included, whose figure can be set beside this row's."""
        return [
            rival
            for rival in self._contests.get(row.contest, [])
            if rival.figures.get(figure) is not None
            and (
                figure not in ENERGY_FIGURES or rival.first.energy_source == row.first.energy_source
            )
        ]

    def is_best(self, row: ResultRow, figure: str) -> bool:
        """Never for a row without a rival, or one that all its rivals equal."""
        if not _finished_stream(row.first):
            return False
        key = (row.contest, row.first.energy_source, figure)
        if key not in self._best:
            values = {rival.figures[figure] or 0.0 for rival in self.rivals(row, figure)}
            best = max if FIGURES[figure] else min
            self._best[key] = best(values) if len(values) > 1 else None
        return self._best[key] is not None and row.figures.get(figure) == self._best[key]

    def variants_beside(self, row: ResultRow) -> list[ResultRow]:
        """One row for each variant among the rivals in energy, its seeds averaged."""
        results = (result for rival in self.rivals(row, "joules") for result in rival.results)
        return [ResultRow(key, group) for key, group in grouped(results, _variant_of).items()]


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> dict[Hashable, list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _finished_stream(result: Result) -> bool:
    return result.status == "done" and result.run.queued.kind == "stream"


def _variant_of(result: Result) -> Hashable:
    queued = result.run.queued
    return queued.variant, result.run.rules, result.energy_source, result.device, queued.threads
