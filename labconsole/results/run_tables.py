"""The short table that `run` prints, and the tables of runs and means that --verbose prints."""

import math
from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from operator import attrgetter

from labconsole import conditions, metrics
from labconsole.metrics import ENERGY, LEAKAGE, METRICS, NET_ENERGY, TIME, Fold, Metric
from labconsole.notices.flags import energy_note, flags_that_matter
from labconsole.results.groups import Results
from labconsole.results.labels import label_runs
from labconsole.results.measures import measures_among
from labconsole.results.parts import split_into_parts
from labconsole.results.ranking import best_first
from labconsole.results.run import Run, grouped
from labconsole.results.summary import summarise
from labconsole.results.table import Column, TextTable, metric_column, tabulate
from labconsole.results.variant import VariantResult
from labconsole.results.wording import dataset_name
from labconsole.session.enums import RunKind, Status
from labconsole.text import listed, plural

_SAMPLES = ("seeds", "splits", "repeats")
_FOLDS = (Fold.LATEST, Fold.COST, Fold.NETSCORE)
_HEADLINES = [*(m for fold in _FOLDS for m in METRICS if m.headline and m.fold is fold), *LEAKAGE]
OF_TASKS = (metrics.MEAN_SEEN, metrics.TRANSFER, metrics.FORWARD)
# A narrow terminal loses these columns if every row has the same value.
_OFTEN_SHARED = ("order", "seed", "segs", "status", "dataset")
# It then loses these. The main scores, time, energy and membership AUC stay.
_SPARE = [
    *(m.short for m in reversed(_HEADLINES) if m.fold is Fold.NETSCORE),
    *(m.short for m in _HEADLINES if m.fold is Fold.LATEST and m not in metrics.MAIN_SCORES),
    *(NET_ENERGY.short, "run", "note", *(m.short for m in LEAKAGE[1:])),
    *(m.short for m in reversed(OF_TASKS)),
]


def short_table(results: Results) -> TextTable:
    """Returns one row for each variant, the best first, with `>` before the recommended one."""
    rows = variant_rows(results)
    chosen = [summary.choice for summary in summarise(results) if summary.group.rows[1:]]
    finished = [row for row in rows if row.first.status == Status.DONE]
    # A part of a stream would look cheap, but a failed program's cost is what its user asked for.
    counted = [row for row in rows if row in finished or row.first.kind == RunKind.MEASURE]
    unfinished = grouped(
        (run for run in results.runs if run.status != Status.DONE), attrgetter("variant", "kind")
    )
    places = {row.where for row in rows}

    def name(row: VariantResult) -> str:
        return f"{'> ' if row in chosen else '  ' if any(chosen) else ''}{row.label}"

    def status(row: VariantResult) -> str:
        runs = unfinished.get((row.first.variant, row.first.kind), [])
        counts = Counter(run.status for run in runs)
        return listed(f"{n} {word}" if row in finished else word for word, n in counts.items())

    def column(metric: Metric) -> Column[VariantResult]:
        def mean(row: VariantResult) -> float | None:
            if row not in counted or not (metric in always or metric == row.measures.headline):
                return None
            value = row.mean(metric)
            expected = metric in (ENERGY, TIME) or (metric not in always and row.first.is_ranked)
            return math.nan if value is None and expected else value

        return metric_column(metric, mean, _meter_of_row, rows=counted)

    always = (metrics.MEAN_SEEN, metrics.EPSILON, ENERGY, TIME)
    shown = {metric.key: metric for metric in (*(r.measures.headline for r in rows), *always)}
    columns: list[Column[VariantResult]] = [
        Column("  model" if any(chosen) else "model", name),
        Column("dataset", lambda row: row.where if len(places) > 1 else None),
        *map(column, shown.values()),
        Column("status", status),
    ]
    counts = [
        plural(most, name.removesuffix("s"))
        for name in _SAMPLES
        if (most := max((getattr(row, name) for row in finished), default=0)) > 1
    ]
    if any(len(row.datasets) > 1 for row in finished):
        counts.insert(0, places.pop() if len(places) == 1 else "datasets")
    return tabulate(rows, columns, f"Means over {listed(counts)}" if counts else "")


def variant_rows(results: Results) -> list[VariantResult]:
    """Returns the ranked rows, then those that no ranking has, then those with no finished run."""
    rows: list[VariantResult] = []
    for group in results.groups:
        score = group.score or ENERGY
        known = [row for row in group.rows if row.mean(score) is not None]
        rows += [*best_first(known, score), *(row for row in group.rows if row not in known)]
    ranked = {run.uid for row in rows for run in row.runs}
    for part in (*results.parts.values(), results.commands):
        for parts in grouped(part, attrgetter("label")).values():
            if not any(row.first.uid in ranked for row in parts):
                # A copy has no place in the ranking on its one dataset.
                rows += [copy(VariantResult.across(parts))] if parts[0].where else parts
    averaged = {(run.variant, run.kind) for row in rows for run in row.runs}
    rest = (run for run in results.runs if (run.variant, run.kind) not in averaged)
    alike = grouped(rest, lambda run: (run.variant, run.kind == RunKind.TUNE and run.uid))
    return [*rows, *(VariantResult(runs[0].variant, runs) for runs in alike.values())]


def runs_table(
    runs: Sequence[Run], width: int, task: str = "", metric: str | None = None
) -> TextTable:
    """Its remarks say what it left out. A `width` of 0 is no limit."""
    # A command's variant is its whole line, and the row order has a column of its own.
    named = [
        run | {"row_order": None} | ({"variant": run.model} if _is_command(run) else {})
        for run in runs
    ]
    labels = dict(zip(runs, label_runs(named), strict=True))
    samples = conditions.differing(runs, [conditions.BY_NAME[name] for name in ("split", "repeat")])
    chosen = [measures_among(part, metric).headline for part in split_into_parts(runs).values()]
    of_tasks = OF_TASKS if any(run["scenario"] for run in runs) else ()
    # NetScore-T divides by each segment's energy, so a skipped fit would dominate it.
    skips = any(run["retrain"] not in (None, "always") for run in runs)
    others = (metric for metric in _HEADLINES if not (skips and metric.fold is Fold.NETSCORE))
    shown = {metric.key: metric for metric in (*chosen, *of_tasks, *others)}.values()
    columns: list[Column[Run]] = [
        Column("run", "run_id"),
        Column("dataset", _dataset),
        Column("model", labels.get),
        *(Column(name, name, str) for name in ("seed", *(sample.name for sample in samples))),
        Column("order", "row_order"),
        Column("status", "status"),
        Column("segs", _segments, str),
        *(_run_column(metric, runs) for metric in shown),
        Column("note", lambda run: "disturbed" if run["disturbed"] else None),
    ]
    spare = [name for name in _SPARE if name not in {metric.short for metric in chosen}]
    table, shared, hidden = _narrowed(tabulate(runs, columns, task.title()), width, spare)
    remarks = [f"Every {f'{task} run'.strip()}: {shared}."] if shared else []
    if hidden:
        remarks.append(f"A wider terminal, or --format csv, adds {hidden}.")
    if any(m.short in table.headings for m in _HEADLINES if m.fold is Fold.NETSCORE):
        remarks.append("NetScore-T rewards a model that costs almost nothing, whatever it learns.")
    return replace(table, remarks=remarks)


def means_table(rows: Sequence[VariantResult], task: str, width: int) -> TextTable:
    """It flags no leader, since a paired test decides that, and not these intervals."""

    def mean_column(metric: Metric) -> Column[VariantResult]:
        return metric_column(
            metric,
            lambda row: None if row.mean(metric) is None else row.interval(metric),
            _meter_of_row,
            rows=rows,
        )

    counts = [name for name in _SAMPLES if any(getattr(row, name) > 1 for row in rows)]
    if any(row.disturbed for row in rows):
        counts.append("disturbed")
    loss, chosen = metrics.loss_of(task), [row.measures.headline for row in rows]
    chosen.append(metrics.MEAN_SEEN)
    shown = {metric.key: metric for metric in (*chosen, loss, TIME, ENERGY, LEAKAGE[0])}
    columns: list[Column[VariantResult]] = [
        Column("dataset", lambda row: _dataset(row.first)),
        Column("model", attrgetter("label")),
        *(Column(name, attrgetter(name), str) for name in counts),
        *map(mean_column, shown.values()),
    ]
    spare = [
        *([] if loss in chosen else [loss.short]),
        TIME.short,
        "disturbed",
        *_SAMPLES,
        metrics.MEAN_SEEN.short,
        LEAKAGE[0].short,
    ]
    subtitle = "Means, with 95% intervals from the scatter of runs"
    table, _, hidden = _narrowed(tabulate(rows, columns, subtitle), width, spare)
    return replace(table, remarks=[f"The view `means` adds {hidden}."] if hidden else [])


def _run_column(metric: Metric, runs: Sequence[Run]) -> Column[Run]:
    """Only the column of energy has a long heading, so that `_SPARE` can name the others."""
    return metric_column(
        metric, partial(_figure, metric), _meter, rows=runs if metric is ENERGY else ()
    )


def _is_command(run: Run) -> bool:
    return run.kind == RunKind.MEASURE and run.dataset is None


def _dataset(run: Run) -> str | None:
    return run.dataset and dataset_name(run)


def _meter(run: Run) -> tuple[str | None, str | None]:
    return run["energy_source"], energy_note(flags_that_matter([run])) if run["joules"] else None


def _meter_of_row(row: VariantResult) -> tuple[str | None, str | None]:
    return row.first["energy_source"], row.energy_note if row.mean(ENERGY) else None


def _segments(run: Run) -> str | None:
    if run.kind == RunKind.STREAM:
        return f"{run['segments']}/{run['planned_segments']}"
    return str(run["segments"]) if run["segments"] else None


def _figure(metric: Metric, run: Run) -> float | None:
    """A missing figure is unknown if the run should have had it, and blank otherwise."""
    scored = run.kind == RunKind.STREAM and metric.applies_to(run["task"]) and metric.headline
    expected = metric is not NET_ENERGY if metric.fold is Fold.COST else scored
    return math.nan if run[metric.key] is None and expected else run[metric.key]


def _narrowed(table: TextTable, width: int, spare: Sequence[str]) -> tuple[TextTable, str, str]:
    """Drops columns until the table fits. It also lists the shared values and the lost columns."""
    cells = {heading: set(map(str, table.column(heading))) for heading in table.headings}
    widths = {heading: max(map(len, (heading, *texts))) + 2 for heading, texts in cells.items()}
    alike = [heading for heading in _OFTEN_SHARED if len(cells.get(heading, ())) == 1]
    dropped = []
    for heading in (*alike, *spare):
        if heading in widths and 0 < width < sum(widths.values()) - 2:
            del widths[heading]
            dropped.append(heading)
    return (
        table.select([table.headings.index(heading) for heading in widths]),
        ", ".join(f"{name} {cells[name].pop()}" for name in reversed(dropped) if name in alike),
        ", ".join(name for name in dropped if name not in alike),
    )
