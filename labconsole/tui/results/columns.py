"""The columns of the results table, from the declared metrics and conditions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from labconsole import conditions, metrics
from labconsole.conditions import Condition
from labconsole.metrics import Metric
from labconsole.power.identity import kind_of
from labconsole.results.table import Column, metric_column
from labconsole.statistics.intervals import Interval
from labconsole.tui import wording
from labconsole.tui.results.rows import ResultRow

Value = str | float | None

DISTURBED_MARK = "†"
COSTS = (metrics.ENERGY, metrics.TIME)
_LONGEST_TITLE = 22


@dataclass(frozen=True)
class ResultColumn:
    """A column, with what the console needs to sort it, export it and find it by name."""

    name: str  # as in the view `results` or `means`
    spec: Column[ResultRow]
    value: Callable[[ResultRow], Value]  # for sorting and export
    metric: Metric | None = None
    is_interval: bool = False  # it shows the interval of the cell, in place of its value
    beside_a_run: bool = False  # it shows the mean of the run's variant
    flags_disturbed: bool = False

    def write(self, row: ResultRow) -> str:
        cell = self.spec.cell(row)
        if self.is_interval:
            return cell.interval
        disturbed = self.flags_disturbed and row.disturbed and self.value(row) is not None
        return cell.value + DISTURBED_MARK if disturbed and "*" not in cell.value else cell.value

    def exported(self, row: ResultRow) -> dict[str, Value]:
        if self.metric and self.is_interval:
            interval = row.interval(self.metric)
            return {self.name: interval.low, f"{self.metric.key}_high": interval.high}
        return {self.name: self.value(row)}


def run_columns(
    shown: Sequence[Metric], headlines: Sequence[Metric], rows: Sequence[ResultRow] = ()
) -> list[ResultColumn]:
    """A label or a flag that all of `rows` share stands in the heading, and not in the cells."""
    first, rest = _first_and_rest(shown, headlines)
    samples = conditions.with_effect(conditions.Effect.SAMPLE)
    return [
        _MODEL,
        _DATASET,
        *(_figure(metric, rows) for metric in first),
        _fact("status", "state", lambda row: row.first.status),
        *map(_condition, samples),
        *(_figure(metric, rows) for metric in rest),
        *(_condition(c) for c in _CONDITIONS if c not in samples),
        _ENERGY_FLAGS,
    ]


def mean_columns(
    shown: Sequence[Metric], headlines: Sequence[Metric], rows: Sequence[ResultRow] = ()
) -> list[ResultColumn]:
    """The scores, energy and time come first. Every other mean is followed by its interval."""
    first, rest = _first_and_rest(shown, headlines)
    return [
        _MODEL,
        _DATASET,
        *(_figure(metric, rows) for metric in first),
        *map(_interval, first),
        ResultColumn("runs", Column("runs", _runs, str), lambda row: len(row.results)),
        _fact("datasets", "datasets", lambda row: len(_dataset_names(row)), right=True),
        *map(_samples, ("seeds", "splits", "repeats")),
        *(column for metric in rest for column in (_figure(metric, rows), _interval(metric))),
        *(_condition(c) for c in _CONDITIONS if c.keeps_apart),
        _fact("disturbed_runs", "disturbed", lambda row: row.disturbed, right=True),
        _ENERGY_FLAGS,
    ]


def with_their_means(
    columns: Sequence[ResultColumn], headlines: Sequence[Metric]
) -> list[ResultColumn]:
    """Adds the variant's mean after a run's score and energy, since the mean is what is ranked."""
    extended = []
    for column in columns:
        extended.append(column)
        if column.metric and column.metric in (*headlines, metrics.ENERGY):
            extended.append(_mean_beside(column, column.metric))
    return extended


def _mean_beside(figure: ResultColumn, metric: Metric) -> ResultColumn:
    def mean(row: ResultRow) -> Interval | None:
        return _interval_of(metric, replace(row, is_mean=True)) if row.standing else None

    return ResultColumn(
        f"mean_{figure.name}",
        replace(figure.spec, heading="mean", source=mean),
        lambda row: row.standing.mean(metric) if row.standing else None,
        metric,
        beside_a_run=True,
        flags_disturbed=figure.flags_disturbed,
    )


def title_of(metric: Metric) -> str:
    brief = metric in (metrics.ACCURACY, metrics.R2, *COSTS) or len(metric.name) > _LONGEST_TITLE
    return metric.short if brief else metric.name


def _first_and_rest(
    shown: Sequence[Metric], headlines: Sequence[Metric]
) -> tuple[list[Metric], list[Metric]]:
    first = [metric for metric in (*headlines, *COSTS) if metric in shown]
    return first, [metric for metric in shown if metric not in first]


def _fact(
    name: str, title: str, value: Callable[[ResultRow], Value], *, right: bool = False
) -> ResultColumn:
    column = Column[ResultRow](
        title, lambda row: wording.or_blank(value(row)), str if right else None
    )
    return ResultColumn(name, column, value)


def _samples(name: str) -> ResultColumn:
    return _fact(name, name, lambda row: getattr(row.standing, name), right=True)


def _condition(condition: Condition) -> ResultColumn:
    name, numeric = condition.name, condition.type in (int, float)
    return _fact(
        name, name.replace("_", " "), lambda row: row.first.conditions[name], right=numeric
    )


def _interval_of(metric: Metric, row: ResultRow) -> Interval | None:
    """The cell stays blank if the row's task has no such metric."""
    interval, task = row.interval(metric), row.first.task
    return None if interval.mean is None and task and not metric.applies_to(task) else interval


def _figure(metric: Metric, rows: Sequence[ResultRow] = ()) -> ResultColumn:
    column = metric_column(
        replace(metric, short=title_of(metric)),
        partial(_interval_of, metric),
        lambda row: (row.first.energy_source, row.energy_note),
        rows=rows,
    )
    heading, disturbed = column.heading, metric.fold is metrics.Fold.COST
    if rows and (label := kind_of(rows[0].first.energy_source).label):
        heading = heading.replace(f"{label.word} ", f"{label.short} ")
    if disturbed and rows and all(row.disturbed for row in rows):
        heading, disturbed = heading if "*" in heading else heading + DISTURBED_MARK, False
    return ResultColumn(
        metric.key,
        replace(column, heading=heading),
        lambda row: row.interval(metric).mean,
        metric,
        flags_disturbed=disturbed,
    )


def _interval(metric: Metric) -> ResultColumn:
    column = replace(_figure(metric).spec, heading=f"{metric.short} 95%")
    return ResultColumn(
        f"{metric.key}_low", column, lambda row: row.interval(metric).low, metric, is_interval=True
    )


def _runs(row: ResultRow) -> str:
    count = f"{len(row.results):,}"
    return f"{count} ({row.disturbed}{DISTURBED_MARK})" if row.disturbed else count


def _dataset_names(row: ResultRow) -> list[str]:
    return list(dict.fromkeys(run.run.dataset_name for run in row.results if run.run.dataset))


_CONDITIONS = [c for c in conditions.CONDITIONS if c.name not in ("model", "variant")]
_MODEL = _fact("variant", "model", lambda row: row.label)
_DATASET = ResultColumn(
    "dataset",
    Column(
        "dataset",
        lambda row: ", ".join(dict.fromkeys(wording.dataset_name(run.run) for run in row.results)),
    ),
    lambda row: ", ".join(_dataset_names(row)),
)
_ENERGY_FLAGS = _fact("energy_note", "why energy is flagged", lambda row: row.energy_note)
