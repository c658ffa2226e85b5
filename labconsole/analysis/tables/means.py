"""Each model's means, on each dataset and over all of them, and the runs behind the means."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import pandas as pd

from labconsole.analysis.comparison import REPORTED, Comparison
from labconsole.analysis.findings import netscore
from labconsole.analysis.tables import unfinished
from labconsole.analysis.tables.table import (
    DATASET,
    MODEL,
    ReportTable,
    lay_out,
    mean_column,
    measure_heading,
    sentences,
)
from labconsole.analysis.tables.unfinished import Unfinished
from labconsole.metrics import ENERGY, OF_SCENARIOS, TIME, Fold, Metric
from labconsole.power.identity import sources_in
from labconsole.results import wording
from labconsole.results.pareto import pareto_front
from labconsole.results.schedules import how_it_learns
from labconsole.results.summary import summarise
from labconsole.results.table import Column, TextTable, legend
from labconsole.results.variant import VariantResult
from labconsole.statistics import rank_tests
from labconsole.statistics.combining import mean_of
from labconsole.statistics.intervals import Interval
from labconsole.text import listed

_INTERVALS = "Brackets hold 95% intervals over the runs, where they vary."
_WITH_ROWS = (
    "Brackets hold 95% intervals: a score's covers the scored rows and the runs, and a cost's the "
    "runs. Models are compared on the same rows, so two can differ though their intervals overlap."
)


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    lost = Unfinished(comparison)
    if comparison.shared_datasets:
        yield _overview(comparison, lost)
        if not all(comparison.complete(metric).empty for metric in comparison.measures.ranked):
            yield _summary(comparison)
        yield from _pareto(comparison)
        yield from _continual(comparison, lost)
    for metric in map(comparison.measures.named, REPORTED):
        # Leakage has no winner, and a table of its own.
        shown = metric.applies_to(comparison.measures.task) and metric.fold is not Fold.RUN
        if shown and any(row.mean(metric) is not None for row in comparison.rows.values()):
            yield _per_dataset(comparison, metric, lost)
    if comparison.rows:
        yield _samples(comparison, lost)


def tested_interval(row: VariantResult, metric: Metric) -> Interval:
    """Returns the interval over all of the noise that a test of this figure allows for.

    A tie may rest on the scored rows alone. Intervals over the seeds could then be far apart, or
    absent, beside figures that are said to tie.
    """
    if not all(cell.resampled(metric) for cell in row.datasets.values()):
        return row.interval(metric)
    parts = [cell.sampling_interval(metric) for cell in row.datasets.values()]
    return parts[0] if len(parts) == 1 else mean_of(parts, needs_all=False)


def _intervals_note(comparison: Comparison, metrics: Iterable[Metric]) -> str:
    resampled = (row.resampled(metric) for metric in metrics for row in comparison.rows.values())
    return _WITH_ROWS if any(resampled) else _INTERVALS


def _means(
    comparison: Comparison,
    metrics: Sequence[Metric],
    lost: Unfinished,
    order: Sequence[str],
    last: Sequence[Column[str]] = (),
    unshown: Collection[Metric] = (),
) -> tuple[pd.DataFrame, TextTable, str]:
    """Returns a column of means for each known metric, and a note on what the means cover."""
    grids = {m: grid for m in metrics if not (grid := comparison.complete(m)).empty}
    shared = comparison.shared_datasets

    def column(metric: Metric) -> Column[str]:
        rows = comparison.over(grids[metric]).rows
        means = dict.fromkeys(comparison.models, Interval())
        means |= {row.label: tested_interval(row, metric) for row in rows}
        place = comparison.places(metric).get
        return Column(comparison.title_of(metric), means.get, metric.show, place=place)

    def lost_runs(model: str) -> str:
        return lost.note(shared if model in comparison.models else comparison.datasets, model)

    columns = [column(m) for m in grids if comparison.shows(m) and m not in unshown]
    columns[:1] = [replace(first, note=lost_runs) for first in columns[:1]]
    part = lay_out([*order, *lost.models], [Column("Model", str), *columns, *last])
    frame = pd.DataFrame(index=[*comparison.models, *lost.models])
    frame = frame.join(list(map(comparison.means, grids)))
    frame["unfinished"] = pd.array([lost_runs(model) or None for model in frame.index], "str")
    notes = []
    if len(shared) > 1:
        scope = f"Means over {comparison.named(shared)}, seeds averaged first"
        if fewer := [f"{m.name} on {len(g)}" for m, g in grids.items() if len(g) < len(shared)]:
            scope += f" ({listed(fewer)}, where every model has it)"
        notes.append(f"{scope}.")
    elif len(comparison.datasets) > 1:
        notes.append(f"Means on {comparison.named(shared)}.")
    notes.append(legend([part]))
    if any(cell.interval for row in part.rows for cell in row):
        notes.append(_intervals_note(comparison, grids))
    if any(map(lost_runs, comparison.models)):
        notes.append(unfinished.NOTE)
    if any(row.trivial for row in comparison.rows.values()):
        notes.append("A baseline that ignores the features can lead only in a score.")
    return frame.rename_axis("model").reset_index(), part, sentences(*notes)


def _overview(comparison: Comparison, lost: Unfinished) -> ReportTable:
    """The score and the energy come first, so that a phone shows them without scrolling."""
    measures = comparison.measures
    shown = dict.fromkeys((measures.headline, ENERGY, TIME, *measures.scores(), *measures.ranked))
    scores = comparison.complete(measures.headline).mean() * measures.headline.sign
    order = sorted(comparison.models, key=lambda model: -scores.get(model, -math.inf))
    streams = [row for row in comparison.group(TIME).rows if row.first.kind == "stream"]
    schedules = {row.label: how_it_learns(row) for row in streams}
    verbs = {model: words.split()[0] for model, words in schedules.items()}
    decides = comparison.skips_fits or (comparison.temporal and len(set(verbs.values())) > 1)
    # Without a policy to choose, it is enough to say which are updated and which retrained.
    words = schedules if decides else verbs if len(set(verbs.values())) > 1 else {}
    learning = [Column[str]("Learning", words.get)]
    main = shown if comparison.is_study else (measures.headline, ENERGY, TIME, measures.loss)
    frame, part, note = _means(comparison, list(shown), lost, order, learning, shown.keys() - main)
    if len(order) > 1:
        chosen = {s.choice.label for s in summarise(comparison.results) if s.choice}
        rows = [
            [name._replace(bold=True, note="recommended") if model in chosen else name, *cells]
            for model, (name, *cells) in zip([*order, *lost.models], part.rows, strict=True)
        ]
        part = replace(part, rows=rows)
    scored = (
        "pooled over all predicted rows" if comparison.temporal else "those after the last segment"
    )
    if streams:
        note = sentences(f"Scores are {scored}; energy and time are a whole stream's.", note)
    note = sentences(note, netscore.remarks(comparison))
    title = "Update or retrain, and how often" if decides and len(order) > 1 else "Results"
    fits = {row.label: fmean(run["fits"] for run in row.runs) for row in streams}
    frame["fits"] = frame["model"].map(fits).astype("float64")
    return ReportTable("means", "overview", title, note, frame, [part]).with_energy(comparison)


def _continual(comparison: Comparison, lost: Unfinished) -> Iterator[ReportTable]:
    shown = (*OF_SCENARIOS, *comparison.measures.continual)
    frame, part, note = _means(comparison, shown, lost, comparison.models)
    if prequential := comparison.measures.prequential:
        if comparison.scenario:
            note += (
                f" Each segment is a task of the scenario {comparison.scenario}. Forward transfer"
                " is how far above chance a task was just before it was learned."
            )
        note += (
            f" {prequential.title} predicts each segment before training on it. Backward transfer"
            f" is how {comparison.measures.word} on a segment's test rows moved after it was"
            " learned, and forgetting how far it fell from its best."
        )
    note += " Kept state is what a model carries to the next segment."
    if len(part.headings) > 1:
        title = "Learning and forgetting"
        yield ReportTable("continual", "continual", title, note, frame, [part])


def _summary(comparison: Comparison) -> ReportTable:
    frames, parts = [], []
    for metric in comparison.measures.ranked:
        values = comparison.complete(metric)
        if values.empty:
            continue
        ranks = comparison.ranks(metric)
        described = {
            "datasets": len(values),
            "mean": values.mean(),
            "std": values.std(),
            "median": values.median(),
            "lower_quartile": values.quantile(0.25),
            "upper_quartile": values.quantile(0.75),
            "average_rank": ranks,
        }
        frame = pd.DataFrame(described).loc[ranks.index].rename_axis("model").reset_index()
        frame.insert(0, "measure", metric.key)
        columns = [
            MODEL,
            Column("Average rank", "average_rank", wording.two_places),
            Column("Mean", ("mean", "std"), wording.with_spread(metric.show)),
            Column("Lower quartile", "lower_quartile", metric.show),
            Column("Median", "median", metric.show),
            Column("Upper quartile", "upper_quartile", metric.show),
        ]
        frames.append(frame)
        if comparison.shows(metric):
            remark = netscore.remark(comparison, metric)
            parts.append(lay_out(frame, columns, measure_heading(comparison, metric), [remark]))
    return ReportTable(
        "summary",
        "ranks",
        "Means, medians and average ranks",
        "Over datasets, seeds averaged first; ± is the standard deviation. Rank 1 is the best.",
        pd.concat(frames),
        parts,
        folded=True,
    ).with_energy(comparison)


def _pareto(comparison: Comparison) -> Iterator[ReportTable]:
    cost, headline = comparison.cost, comparison.measures.headline
    costs = comparison.complete(cost)
    # R squared may be unknown on a dataset, and a user's own run may have logged no score.
    scored = comparison.grid(headline).loc[costs.index, costs.columns].dropna(how="all")
    costs = costs.loc[scored.index, scored.notna().all()]
    if costs.empty or costs.shape[1] < 2:
        return
    means = [comparison.means(m, costs) for m in (*comparison.measures.scores(len(costs)), cost)]
    frame = pd.concat(means, axis=1).sort_values(cost.key, kind="stable")

    def on_front(points: pd.DataFrame) -> pd.Series:
        front = pareto_front(
            rank_tests.settled(points[cost.key]).tolist(),
            rank_tests.settled(points[headline.key] * headline.sign).tolist(),
        )
        return pd.Series(points.index.isin(points.index[front]), points.index, "boolean")

    frame["datasets"] = len(costs)
    frame["pareto"] = on_front(frame)
    frame["pareto_among_networks"] = on_front(frame[comparison.kinds["network"][frame.index]])
    frame = frame.rename_axis("model").reset_index()
    columns = [
        MODEL,
        mean_column(cost, comparison.title_of(cost)),
        mean_column(headline),
        Column("In the set", "pareto", wording.yes_no),
    ]
    if 1 < frame["pareto_among_networks"].count() < len(frame):
        columns.append(Column("Among networks", "pareto_among_networks", wording.yes_no))
    yield ReportTable(
        "pareto",
        "overview",
        "The Pareto set",
        f"A model is in the set if no other matches it on both mean {comparison.name_of(cost)} "
        f"and mean {headline.name} and beats it on one, on {comparison.named(costs.index)}.",
        frame,
        [lay_out(frame, columns)],
        folded=True,
    ).with_energy(comparison, cost.uses_energy)


def _per_dataset(comparison: Comparison, metric: Metric, lost: Unfinished) -> ReportTable:
    def column(heading: str, key: Callable[[str], tuple[str, str]]) -> Column[str]:
        """`key` gives the dataset and the model of a row's cell."""

        def figure(name: str) -> Interval | float:
            row = comparison.rows.get(key(name))
            return tested_interval(row, metric) if row else math.nan

        return Column(
            heading,
            figure,
            metric.show,
            place=lambda name: comparison.results.place(comparison.rows[key(name)], metric),
            note=lambda name: lost.note(key(name)[:1], key(name)[1]),
        )

    def of_model(model: str) -> Column[str]:
        return column(model, lambda dataset: (dataset, model))

    def of_dataset(dataset: str) -> Column[str]:
        return column(comparison.named([dataset]), lambda model: (dataset, model))

    # The longer list goes down the page.
    models, datasets = [*comparison.models, *lost.models], comparison.datasets
    if not comparison.shows(metric):
        parts = []
    elif len(models) > len(datasets):
        parts = [lay_out(models, [Column("Model", str), *map(of_dataset, datasets)])]
    else:
        parts = [lay_out(datasets, [Column("Dataset", str), *map(of_model, models)])]
    frame = comparison.cells(metric).rename(columns={"count": "seeds"})
    if metric.uses_energy:
        known = comparison.runs[comparison.runs[metric.key].notna()]
        sources = known.groupby(["dataset", "label"])["energy_source"]
        frame.insert(3, "energy_source", sources.agg(lambda used: ",".join(sources_in(used))))
    units = ", in each target's own units" if metric.in_target_units else ""
    note = sentences(
        f"{'Higher' if metric.higher_is_better else 'Lower'} is better{units}.",
        legend(parts),
        _intervals_note(comparison, [metric]),
        unfinished.NOTE if lost else "",
        netscore.remark(comparison, metric),
    )
    return ReportTable(
        metric.key,
        "datasets",
        f"{comparison.title_of(metric)} by dataset",
        note,
        frame.reset_index(),
        parts,
        comparison.energy_note if metric.uses_energy else "",
        folded=metric is not comparison.measures.headline,
    )


def _samples(comparison: Comparison, lost: Unfinished) -> ReportTable:
    counts = ("runs", "seeds", "splits", "repeats", "disturbed")
    joules = wording.interval_keys(ENERGY.key)
    rows = []
    for (dataset, model), row in comparison.rows.items():
        energy = row.interval(ENERGY)
        meter = (wording.stated_error(row.first), row.first["energy_source"])
        counted = (len(row.runs), row.seeds, row.splits, row.repeats, row.disturbed)
        rows.append((dataset, model, *counted, energy.mean, energy.low, energy.high, *meter))
    keys = ["dataset", "model", *counts, *joules, "stated_error", "energy_source"]
    frame = pd.DataFrame(rows, columns=keys).astype(dict.fromkeys(joules, "float64"))
    frame["unfinished"] = [lost.count(*cell) for cell in comparison.rows]
    columns = [
        DATASET,
        MODEL,
        *(Column(key.title(), key, wording.whole) for key in counts),
        Column("Unfinished", lambda row: row["unfinished"] if lost else None, wording.whole),
        mean_column(ENERGY, comparison.title_of(ENERGY)),
        Column("Meter's stated error", "stated_error"),
    ]
    return ReportTable(
        "samples",
        "setup",
        "The runs behind each mean",
        "Seeds change the training, splits the test rows, and repeats only the measurement. The "
        "interval is the scatter of these runs. The meter's own error comes on top, and repeats "
        "do not shrink it.",
        frame,
        [lay_out(frame, columns)],
        comparison.energy_note,
    )
