"""The variants that one answer is about: who wins, and whose cost that is set against."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from labconsole import conditions
from labconsole.conditions import Run
from labconsole.metrics import ENERGY, TIME, Metric
from labconsole.results.certainty import Verdict
from labconsole.results.labels import comparison_key, data_key, grouped, label_runs, natural
from labconsole.results.ranking import Standings, VariantResult, best_first, contenders, is_ranked
from labconsole.session.enums import RunKind, Status

# A rival that takes at most this share of the winner's cost is cheap.
_CHEAP = 0.5
HOLDS_RUNS, LAST_FAILED = "it holds the other runs", "its last run failed"


class Why(StrEnum):
    """What makes a model the rival in cost."""

    NEXT_CHEAPEST = "the next cheapest"
    TIED = "the cheapest model that ties with it"
    CHEAP = "the best model at half its cost or less"
    CHEAPER = "the best of the cheaper models"
    LEARNS = "the best model that uses the features"


@dataclass(frozen=True, eq=False)
class Contest:
    """Variants that met the same datasets under the same rules, with one row each."""

    rows: Sequence[VariantResult]
    score: Metric | None  # None for users' runs that logged no score that labconsole ranks by
    datasets_left_out: int = 0

    @cached_property
    def verdict(self) -> Verdict:
        """By the score, or else by the cost."""
        if self.score:
            return Verdict.of(self.rows, self.score)
        return Verdict.of(self.costed(self.cost), self.cost)

    @cached_property
    def winner(self) -> VariantResult:
        return self.verdict.leader

    @cached_property
    def cost(self) -> Metric:
        """Energy, or time where energy cannot be compared."""
        return ENERGY if len(self.costed(ENERGY)) >= min(len(self.rows), 2) else TIME

    @cached_property
    def cheap_rival(self) -> tuple[VariantResult, Why] | None:
        """The strongest of the cheap rivals, and what makes it so. No baseline counts as one."""
        rows = best_first(contenders(self.costed(self.cost), self.cost), self.cost)
        rivals = [row for row in rows if row is not self.winner]
        if not (self.score and rivals) or self.winner.mean(self.cost) is None:
            return None
        if self.winner.trivial and not rivals[0].trivial:
            return best_first(rivals, self.score)[0], Why.LEARNS
        ours = self.spent(self.winner)
        cheaper = [row for row in rivals if self.spent(row) < ours]
        if not cheaper:
            return rivals[0], Why.NEXT_CHEAPEST
        if tied := [row for row in cheaper if row in self.verdict.tied]:
            return tied[0], Why.TIED
        if cheap := [row for row in cheaper if self.spent(row) <= _CHEAP * ours]:
            return best_first(cheap, self.score)[0], Why.CHEAP
        return best_first(cheaper, self.score)[0], Why.CHEAPER

    @property
    def wins_its_tie_on_cost(self) -> bool:
        costed, ours = self.costed(self.cost), self.spent(self.winner)
        tied = self.verdict.tied
        return bool(tied) and all(row in costed and self.spent(row) > ours for row in tied)

    def spent(self, row: VariantResult) -> float:
        return row.mean(self.cost) or 0.0

    def costed(self, cost: Metric) -> list[VariantResult]:
        """The rows whose cost can be set against the winner's."""
        known = [row for row in self.rows if row.mean(cost) is not None]
        if not (known and cost.uses_energy):
            return known
        if self.score:
            return [row for row in known if row.meter == self.winner.meter]
        return max(grouped(known, lambda row: row.meter).values(), key=len)


def contests_in(runs: Iterable[Run]) -> list[Contest]:
    """From runs of any status, in the order of a report's parts. Commands count if all are such."""
    runs = list(runs)
    ranked = [run for run in runs if is_ranked(run)]
    if not ranked:
        return list(contests_among(rival_commands(runs)))
    streamed = {data_key(run) for run in ranked if run["kind"] == RunKind.STREAM}

    def part(run: Run) -> tuple[bool, str, str, int]:
        task, protocol = (str(run.get(name) or "") for name in ("task", "protocol"))
        return data_key(run) not in streamed, task, protocol, run.get("delay") or 0

    parts = sorted(grouped(ranked, part).items())
    return [contest for _, own in parts for contest in contests_among(Standings.of(own).rows)]


def measured_rows(runs: Iterable[Run]) -> list[VariantResult]:
    """The finished runs of users' own code, with or without a dataset."""
    done = [run for run in runs if run["kind"] == RunKind.MEASURE and run["status"] == Status.DONE]
    groups = grouped(
        zip(done, label_runs([{**run, "variant": _name(run)} for run in done]), strict=True),
        lambda pair: (pair[0]["dataset"], comparison_key(pair[0])),
    )
    return [VariantResult(str(own[0][1]), [run for run, _ in own]) for own in groups.values()]


def rival_commands(runs: Iterable[Run]) -> list[VariantResult]:
    """The rows without a dataset that are ranked by their cost."""
    runs = [run for run in runs if run.get("dataset") is None]
    return [row for row in measured_rows(runs) if not why_unranked(row, runs)]


def why_unranked(row: VariantResult, runs: Sequence[Run]) -> str:
    """Empty for a row that is ranked. `runs` are of any status, in the order that they ran."""
    if row.first.get("holds_runs"):
        return HOLDS_RUNS
    if row.first.get("dataset") is not None:
        return ""
    key = comparison_key(row.first)
    last = next(run for run in reversed(runs) if comparison_key(run) == key)
    # As in `compare`: a command that broke may have been cheap because it did not do its work.
    return LAST_FAILED if last["status"] == Status.FAILED else ""


def _name(run: Run) -> str:
    """A command's `--name`, or else its whole line."""
    line, name = run["variant"], run.get("model")
    return line if not name or line.partition(" ")[0].rpartition("/")[2] == name else name


def contests_among(cells: Iterable[VariantResult]) -> Iterator[Contest]:
    """From the rows of one task and protocol, each on one dataset."""
    # Labels tell apart the rules that differ on one dataset, and only those keep rows apart.
    cells = list(cells)
    by_dataset = grouped(cells, lambda cell: data_key(cell.first)).values()
    mixed = any(len({cell.contest for cell in own}) > 1 for own in by_dataset)
    for own in grouped(cells, lambda cell: mixed and conditions.rules_key(cell.first)).values():
        headline = own[0].measures.headline
        if scored := [cell for cell in own if cell.mean(headline) is not None]:
            yield _over_shared_datasets(own, scored, headline)
        elif timed := [cell for cell in own if cell.mean(TIME) is not None]:
            yield _over_shared_datasets(own, timed, None)


def _over_shared_datasets(
    cells: Sequence[VariantResult], known: Sequence[VariantResult], score: Metric | None
) -> Contest:
    """As many models as any one dataset has, on all the datasets that have them."""
    datasets = [
        {cell.label: cell for cell in own}
        for own in grouped(known, lambda cell: data_key(cell.first)).values()
    ]
    labels = max(datasets, key=len).keys()
    shared = [own for own in datasets if own.keys() == labels]
    # Sorted, so that an exact tie has the same first name wherever it is told.
    rows = [
        VariantResult.across([own[label] for own in shared])
        for label in sorted(labels, key=natural)
    ]
    return Contest(rows, score, len({data_key(cell.first) for cell in cells}) - len(shared))
