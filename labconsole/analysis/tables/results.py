"""What each model scored: per dataset, and over all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from labconsole import text
from labconsole.analysis import netscore, unfinished
from labconsole.analysis.comparison import REPORTED, Comparison
from labconsole.analysis.tables.table import Best, Column, ReportTable, TablePart, lay_out, typeset
from labconsole.analysis.unfinished import Unfinished
from labconsole.metrics import METRICS, Fold, Metric
from labconsole.power.identity import sources_in
from labconsole.results import wording
from labconsole.results.pareto import pareto_front
from labconsole.results.ranking import Place
from labconsole.statistics import rank_tests

_INTERVALS = (
    "Brackets hold the 95% interval over the runs, where they vary. The best is bold, and those "
    "that cannot be told from it tie."
)


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    lost = Unfinished(comparison)
    if comparison.shared_datasets:
        yield _overview(comparison, lost)
        yield _summary(comparison)
        yield from _pareto(comparison)
        yield from _continual(comparison, lost)
    for metric in REPORTED:
        # Leakage has no winner, and a table of its own.
        shown = metric.applies_to(comparison.measures.task) and metric.fold is not Fold.RUN
        if shown and any(row.mean(metric) is not None for row in comparison.rows.values()):
            yield _per_dataset(comparison, metric, lost)


def subtitle(comparison: Comparison, metric: Metric) -> str:
    """Such as "Estimated energy (J), 7 datasets"."""
    return f"{comparison.title_of(metric)}, {comparison.named(comparison.complete(metric).index)}"


def with_source(frame: pd.DataFrame, comparison: Comparison) -> pd.DataFrame:
    """Adds the mark that a CSV file needs, since it has no caption."""
    sources = pd.Series(",".join(comparison.energy_sources) or None, frame.index, "str")
    if "measure" in frame:
        sources = sources.where(frame["measure"].isin([m.key for m in METRICS if m.uses_energy]))
    return frame.assign(energy_source=sources).reset_index(drop=True)


def mean_column(metric: Metric, title: str = "") -> Column:
    keys = wording.interval_keys(metric.key)
    return Column(title or metric.title, keys, wording.with_interval(metric.show))


def ends_last(frame: pd.DataFrame) -> pd.DataFrame:
    """Moves the intervals' ends behind the other columns, whose places users rely on."""
    return frame[sorted(frame.columns, key=lambda name: name.endswith(("_low", "_high")))]


def _means(
    comparison: Comparison, metrics: Sequence[Metric], lost: Unfinished
) -> tuple[pd.DataFrame, TablePart, str]:
    """A column of means for each metric that is known, and a note on what they are over."""
    values = {m: v for m in metrics if not (v := comparison.complete(m)).empty}
    means = {metric: comparison.means(metric).reindex(comparison.models) for metric in values}
    columns = [
        [
            _marked(metric, mean, low, high, places.get(model))
            for model, mean, low, high in found.itertuples()
        ]
        for metric, found in means.items()
        for places in [comparison.places(metric)]
    ]
    rows = [list(row) for row in zip(map(text.printable, comparison.models), *columns, strict=True)]
    rows += [[text.printable(model), *[""] * len(columns)] for model in lost.models]
    marked = False
    for model, row in zip([*comparison.models, *lost.models], rows, strict=True):
        datasets = comparison.shared_datasets if model in comparison.models else comparison.datasets
        if values and (cell := lost.marked(row[1], datasets, model)) != row[1]:
            row[1], marked = cell, marked or model in comparison.models
    header = ["Model", *map(comparison.title_of, values)]
    part = TablePart("", header, [False, *[True] * len(values)], rows)
    frame = pd.DataFrame(index=comparison.models).join(list(means.values()))
    shared = comparison.shared_datasets
    fewer = [f"{m.name} on {len(v)}" for m, v in values.items() if len(v) < len(shared)]
    note = f"Means {'on' if len(shared) == 1 else 'over'} {comparison.named(shared)}"
    note += ", seeds averaged first" * (len(shared) > 1)
    note += f" ({wording.listed(fewer)}, where every model has it)." if fewer else "."
    note += f" {_INTERVALS}" + f" {unfinished.NOTE}" * marked
    if any(row.trivial for row in comparison.rows.values()):
        note += " A baseline that ignores the features can lead only in a score."
    return frame.rename_axis("model").reset_index(), part, note


def _overview(comparison: Comparison, lost: Unfinished) -> ReportTable:
    measures = comparison.measures
    shown = dict.fromkeys((*measures.scores(), *measures.ranked))
    frame, part, note = _means(comparison, list(shown), lost)
    scored = (
        "pooled over all predicted rows" if comparison.temporal else "those after the last segment"
    )
    if (comparison.runs["kind"] == "stream").any():
        note += f" Scores are {scored}; energy and time are a whole stream's."
    note = f"{note} {netscore.remarks(comparison)}".strip()
    frame = ends_last(with_source(frame, comparison))
    return ReportTable("means", "overview", "Results", note, frame, [part], comparison.energy_note)


def _continual(comparison: Comparison, lost: Unfinished) -> Iterator[ReportTable]:
    frame, part, note = _means(comparison, comparison.measures.continual, lost)
    if prequential := comparison.measures.prequential:
        note += (
            f" {prequential.title} predicts each segment before training on it. Backward transfer"
            f" is how {comparison.measures.word} on a segment's test rows moved after it was"
            " learned, and forgetting how far it fell from its best."
        )
    note += " Kept state is what a model carries to the next segment."
    if len(part.header) > 1:
        title = "Learning and forgetting"
        yield ReportTable("continual", "continual", title, note, ends_last(frame), [part])


def _summary(comparison: Comparison) -> ReportTable:
    parts, blocks = [], []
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
        part = pd.DataFrame(described).loc[ranks.index].rename_axis("model").reset_index()
        part.insert(0, "measure", metric.key)
        columns = [
            Column("Model", "model"),
            Column("Average rank", "average_rank", wording.two_places),
            Column("Mean", ("mean", "std"), wording.with_spread(metric.show)),
            Column("Lower quartile", "lower_quartile", metric.show),
            Column("Median", "median", metric.show),
            Column("Upper quartile", "upper_quartile", metric.show),
        ]
        parts.append(part)
        block = lay_out(part, columns, subtitle(comparison, metric))
        said = netscore.remark(comparison, metric)
        blocks.append(replace(block, remarks=[said]) if said else block)
    return ReportTable(
        "summary",
        "ranks",
        "Means, medians and average ranks",
        "Over datasets, seeds averaged first; ± is the standard deviation. Rank 1 is the best.",
        with_source(pd.concat(parts), comparison),
        blocks,
        comparison.energy_note,
        folded=True,
    )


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
            *(rank_tests.settled(points[m.key]).tolist() for m in (cost, headline))
        )
        return pd.Series(points.index.isin(points.index[front]), points.index, "boolean")

    frame["datasets"] = len(costs)
    frame["pareto"] = on_front(frame)
    frame["pareto_among_networks"] = on_front(frame[comparison.kinds["network"][frame.index]])
    frame = frame.rename_axis("model").reset_index()
    columns = [
        Column("Model", "model"),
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
        ends_last(with_source(frame, comparison) if cost.uses_energy else frame),
        [lay_out(frame, columns)],
        comparison.energy_note if cost.uses_energy else "",
        folded=True,
    )


def _per_dataset(comparison: Comparison, metric: Metric, lost: Unfinished) -> ReportTable:
    frame = comparison.cells(metric).rename(columns={"count": "seeds"})

    def cell(dataset: str, model: str) -> str:
        if not (row := comparison.rows.get((dataset, model))):
            return text.UNKNOWN
        mean, low, high = wording.interval_columns(metric.key, row.interval(metric)).values()
        return _marked(metric, mean, low, high, comparison.standings.place(row, metric))

    models = [*comparison.models, *lost.models]
    rows = [
        [text.printable(name), *(lost.marked(cell(name, model), [name], model) for model in models)]
        for name in comparison.datasets
    ]
    header = ["Dataset", *map(text.printable, models)]
    if metric.uses_energy:
        known = comparison.runs[comparison.runs[metric.key].notna()]
        sources = known.groupby(["dataset", "label"])["energy_source"]
        frame.insert(3, "energy_source", sources.agg(lambda found: ",".join(sources_in(found))))
    units = ", in each target's own units" if metric.in_target_units else ""
    notes = [
        f"{'Higher' if metric.higher_is_better else 'Lower'} is better{units}. {_INTERVALS}",
        unfinished.NOTE if lost else "",
        netscore.remark(comparison, metric),
    ]
    return ReportTable(
        metric.key,
        "datasets",
        f"{comparison.title_of(metric)} by dataset",
        " ".join(filter(None, notes)),
        frame.reset_index(),
        [TablePart("", header, [False, *[True] * len(models)], rows)],
        comparison.energy_note if metric.uses_energy else "",
        folded=not (metric is comparison.measures.headline or metric.in_target_units),
    )


def _marked(metric: Metric, mean: float, low: float, high: float, place: Place | None) -> str:
    """A mean and its interval as text, in bold if it leads."""
    cell = typeset(wording.with_interval(metric.show)(mean, low, high))
    if place == Place.TIE:
        return Best(f"{cell} tie")
    return Best(cell) if place else cell
