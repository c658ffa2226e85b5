"""The table of runs and the table of means that `run` prints, fitted to a terminal's width."""

import math
from collections.abc import Sequence
from functools import partial
from operator import attrgetter

from labconsole import conditions, metrics
from labconsole.metrics import ENERGY, LEAKAGE, METRICS, NET_ENERGY, TIME, Fold, Metric
from labconsole.results.groups import Results
from labconsole.results.labels import label_runs
from labconsole.results.measures import measures_among
from labconsole.results.parts import split_into_parts
from labconsole.results.run import Run
from labconsole.results.table import Column, TextTable, legend, metric_column, tabulate
from labconsole.results.variant import VariantResult
from labconsole.results.wording import dataset_name
from labconsole.session.enums import RunKind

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


def runs_table(
    runs: Sequence[Run], width: int, noun: str = "run", metric: str | None = None
) -> tuple[TextTable, list[str]]:
    """Returns the table, and the notes that say what it left out. A `width` of 0 is no limit."""
    # A command's variant is its whole line, and the row order has a column of its own.
    named = [
        run | {"row_order": None} | ({"variant": run.model} if _is_command(run) else {})
        for run in runs
    ]
    labels = dict(zip(runs, label_runs(named), strict=True))
    samples = conditions.differing(runs, [conditions.BY_NAME[name] for name in ("split", "repeat")])
    chosen = [measures_among(part, metric).headline for part in split_into_parts(runs).values()]
    of_tasks = OF_TASKS if any(run["scenario"] for run in runs) else ()
    shown = {metric.key: metric for metric in (*chosen, *of_tasks, *_HEADLINES)}.values()
    columns: list[Column[Run]] = [
        Column("run", "run_id"),
        Column("dataset", _dataset),
        Column("model", labels.get),
        *(Column(name, name, str) for name in ("seed", *(sample.name for sample in samples))),
        Column("order", "row_order"),
        Column("status", "status"),
        Column("segs", _segments, str),
        *(metric_column(metric, partial(_figure, metric), _meter) for metric in shown),
        Column("note", lambda run: "disturbed" if run["disturbed"] else None),
    ]
    spare = [name for name in _SPARE if name not in {metric.short for metric in chosen}]
    table, shared, hidden = _narrowed(tabulate(runs, columns), width, spare)
    notes = [f"Every {noun}: {shared}."] if shared else []
    if hidden:
        notes.append(f"A wider terminal, or --format csv, adds {hidden}.")
    return table, notes


def means_table(
    results: Results, rows: Sequence[VariantResult], task: str, width: int
) -> tuple[TextTable, list[str]]:
    """Returns the table, and the notes that explain its flags and say what it left out."""

    def mean_column(metric: Metric) -> Column[VariantResult]:
        return metric_column(
            metric,
            lambda row: None if row.mean(metric) is None else row.interval(metric),
            lambda row: (row.first["energy_source"], row.energy_note),
            # The least leakage is no proof of safety, so it gets no flag.
            None if metric in LEAKAGE else partial(results.place, metric=metric),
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
    table, _, hidden = _narrowed(tabulate(rows, columns, "Means, with 95% intervals"), width, spare)
    notes = [legend([table]), f"The view `means` adds {hidden}." if hidden else ""]
    return table, list(filter(None, notes))


def _is_command(run: Run) -> bool:
    return run.kind == RunKind.MEASURE and run.dataset is None


def _dataset(run: Run) -> str | None:
    return run.dataset and dataset_name(run)


def _meter(run: Run) -> tuple[str | None, str | None]:
    return run["energy_source"], run["energy_note"]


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
