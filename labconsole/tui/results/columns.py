"""The columns of the results table, from the declared metrics and conditions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from labconsole import conditions, metrics
from labconsole.conditions import Condition
from labconsole.metrics import Metric
from labconsole.tui import wording
from labconsole.tui.results.rows import ResultRow

Value = str | float | None

DISTURBED_MARK = "†"
HEADLINES = tuple(map(metrics.headline, metrics.TASKS))
FIRST_METRICS = (*HEADLINES, metrics.ENERGY, metrics.TIME)
_LONGEST_TITLE = 22


@dataclass(frozen=True)
class ResultColumn:
    name: str  # as in the view `results` or `means`
    title: str
    value: Callable[[ResultRow], Value]  # for sorting and export
    write: Callable[[ResultRow], str]
    right: bool = False
    metric: Metric | None = None
    is_interval: bool = False
    beside_a_run: bool = False  # the mean of the run's variant

    def exported(self, row: ResultRow) -> dict[str, Value]:
        if self.metric and self.is_interval:
            interval = row.interval(self.metric)
            return {self.name: interval.low, f"{self.metric.key}_high": interval.high}
        return {self.name: self.value(row)}


def run_columns(shown: Sequence[Metric]) -> list[ResultColumn]:
    first, rest = _first_and_rest(shown)
    samples = conditions.with_effect(conditions.Effect.SAMPLE)
    return [
        _MODEL,
        _DATASET,
        *map(_figure, first),
        _fact("status", "state", lambda row: row.first.status),
        *map(_condition, samples),
        *map(_figure, rest),
        *(_condition(each) for each in _CONDITIONS if each not in samples),
        _DOUBT,
    ]


def mean_columns(shown: Sequence[Metric], *, narrow: bool = False) -> list[ResultColumn]:
    """Each mean is followed by its interval. If `narrow`, the scores and energy come first."""
    first, rest = _first_and_rest(shown)
    lead = [make(metric) for metric in first for make in (_figure, _interval)]
    if narrow:
        lead.sort(key=lambda column: column.is_interval or column.metric is metrics.TIME)
    return [
        _MODEL,
        _DATASET,
        *lead,
        ResultColumn("runs", "runs", lambda row: len(row.results), _runs, right=True),
        _fact("datasets", "datasets", lambda row: len(_dataset_names(row)), right=True),
        *map(_samples, ("seeds", "splits", "repeats")),
        *(make(metric) for metric in rest for make in (_figure, _interval)),
        *(_condition(each) for each in _CONDITIONS if each.keeps_apart),
        _fact("disturbed_runs", "disturbed", lambda row: row.disturbed, right=True),
        _DOUBT,
    ]


def with_their_means(columns: Sequence[ResultColumn]) -> list[ResultColumn]:
    """For runs that have repeats: the mean, which ranks them, follows the score and the energy."""
    return [
        each
        for column in columns
        for each in (
            (column, _mean_beside(column, column.metric))
            if column.metric and column.metric in (*HEADLINES, metrics.ENERGY)
            else (column,)
        )
    ]


def _mean_beside(column: ResultColumn, metric: Metric) -> ResultColumn:
    def mean(row: ResultRow) -> ResultRow:
        return replace(row, is_mean=True)

    return ResultColumn(
        f"mean_{column.name}",
        "mean",
        lambda row: column.value(mean(row)) if row.standing else None,
        lambda row: column.write(mean(row)) if row.standing else "",
        right=True,
        metric=metric,
        beside_a_run=True,
    )


def title_of(metric: Metric) -> str:
    brief = metric in FIRST_METRICS or len(metric.name) > _LONGEST_TITLE
    return metric.short if brief else metric.name


def _first_and_rest(shown: Sequence[Metric]) -> tuple[list[Metric], list[Metric]]:
    return [m for m in FIRST_METRICS if m in shown], [m for m in shown if m not in FIRST_METRICS]


def _fact(
    name: str, title: str, value: Callable[[ResultRow], Value], *, right: bool = False
) -> ResultColumn:
    return ResultColumn(name, title, value, lambda row: wording.or_blank(value(row)), right)


def _samples(name: str) -> ResultColumn:
    return _fact(name, name, lambda row: getattr(row.standing, name), right=True)


def _condition(condition: Condition) -> ResultColumn:
    name, numeric = condition.name, condition.type in (int, float)
    return _fact(
        name, name.replace("_", " "), lambda row: row.first.conditions[name], right=numeric
    )


def _figure(metric: Metric) -> ResultColumn:
    def write(row: ResultRow) -> str:
        value = row.interval(metric).mean
        if value is None and row.first.task and not metric.applies_to(row.first.task):
            return ""
        figure = wording.figure(metric, value, row.first.energy_source, row.energy_note)
        disturbed = value is not None and metric.fold is metrics.Fold.COST and row.disturbed
        return figure + DISTURBED_MARK * bool(disturbed)

    return ResultColumn(
        metric.key, title_of(metric), lambda row: row.interval(metric).mean, write, True, metric
    )


def _interval(metric: Metric) -> ResultColumn:
    def write(row: ResultRow) -> str:
        interval = row.interval(metric)
        if interval.low is None or interval.high is None:
            return ""
        return f"{metric.show(interval.low)} to {metric.show(interval.high)}"

    return ResultColumn(
        f"{metric.key}_low",
        f"{metric.short} 95%",
        lambda row: row.interval(metric).low,
        write,
        right=True,
        metric=metric,
        is_interval=True,
    )


def _runs(row: ResultRow) -> str:
    return f"{len(row.results):,}" + f" ({row.disturbed}{DISTURBED_MARK})" * bool(row.disturbed)


def _dataset_names(row: ResultRow) -> list[str]:
    return list(dict.fromkeys(run.run.dataset_name for run in row.results if run.run.dataset))


_CONDITIONS = [each for each in conditions.CONDITIONS if each.name not in ("model", "variant")]
_MODEL = ResultColumn("variant", "model", lambda row: row.label, lambda row: row.label)
_DATASET = ResultColumn(
    "dataset",
    "dataset",
    lambda row: ", ".join(_dataset_names(row)),
    lambda row: ", ".join(dict.fromkeys(wording.dataset_name(run.run) for run in row.results)),
)
_DOUBT = _fact("energy_note", "why energy is in doubt", lambda row: row.energy_note)
