"""What each model scored: per dataset, and over all of them."""

from collections.abc import Iterator, Sequence

import pandas as pd

from labconsole import text
from labconsole.analysis import wording
from labconsole.analysis.comparison import REPORTED, Comparison
from labconsole.analysis.pareto import pareto_front
from labconsole.analysis.standings import Place
from labconsole.analysis.tables.table import Best, Column, ReportTable, TablePart, lay_out, typeset
from labconsole.metrics import METRICS, Fold, Metric
from labconsole.power.identity import sources_in
from labconsole.statistics import rank_tests

_INTERVALS = (
    "Brackets hold the 95% interval over the runs, where they vary. The best is bold, and those "
    "that cannot be told from it tie."
)


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    if comparison.shared_datasets:
        yield _overview(comparison)
        yield _summary(comparison)
        yield from _pareto(comparison)
        yield from _continual(comparison)
    for metric in REPORTED:
        # Leakage has no winner, and a table of its own.
        shown = metric.applies_to(comparison.measures.task) and metric.fold is not Fold.RUN
        if shown and any(row.mean(metric) is not None for row in comparison.rows.values()):
            yield _per_dataset(comparison, metric)


def over_datasets(values: pd.DataFrame) -> str:
    return text.plural(len(values), "dataset")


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
    comparison: Comparison, metrics: Sequence[Metric]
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
    part = TablePart(
        "",
        ["Model", *(m.title for m in values)],
        [False, *[True] * len(values)],
        list(zip(map(text.printable, comparison.models), *columns, strict=True)),
    )
    frame = pd.DataFrame(index=comparison.models).join(list(means.values()))
    shared = len(comparison.shared_datasets)
    fewer = [f"{m.name} on {len(v)}" for m, v in values.items() if len(v) < shared]
    note = f"Means over {text.plural(shared, 'dataset')}, seeds averaged first"
    note += f" ({wording.listed(fewer)}, where every model has it)." if fewer else "."
    return frame.rename_axis("model").reset_index(), part, f"{note} {_INTERVALS}"


def _overview(comparison: Comparison) -> ReportTable:
    measures = comparison.measures
    shown = dict.fromkeys((*measures.scores(), *measures.ranked))
    frame, part, note = _means(comparison, list(shown))
    scored = (
        "pooled over all predicted rows" if comparison.temporal else "those after the last segment"
    )
    note += f" Scores are {scored}; energy and time are a whole stream's."
    note += " NetScore-T depends on the meter, and grows without bound as energy nears zero."
    frame = ends_last(with_source(frame, comparison))
    return ReportTable("means", "overview", "Results", note, frame, [part], comparison.energy_note)


def _continual(comparison: Comparison) -> Iterator[ReportTable]:
    frame, part, note = _means(comparison, comparison.measures.continual)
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
        blocks.append(lay_out(part, columns, f"{metric.title}, {over_datasets(values)}"))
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
        mean_column(cost),
        mean_column(headline),
        Column("In the set", "pareto", wording.yes_no),
    ]
    if 1 < frame["pareto_among_networks"].count() < len(frame):
        columns.append(Column("Among networks", "pareto_among_networks", wording.yes_no))
    yield ReportTable(
        "pareto",
        "overview",
        "The Pareto set",
        f"A model is in the set if no other matches it on both mean {cost.name} and mean "
        f"{headline.name} and beats it on one, over {over_datasets(costs)}.",
        ends_last(with_source(frame, comparison) if cost.uses_energy else frame),
        [lay_out(frame, columns)],
        comparison.energy_note if cost.uses_energy else "",
        folded=True,
    )


def _per_dataset(comparison: Comparison, metric: Metric) -> ReportTable:
    frame = comparison.cells(metric).rename(columns={"count": "seeds"})

    def cell(dataset: str, model: str) -> str:
        if not (row := comparison.rows.get((dataset, model))):
            return text.UNKNOWN
        mean, low, high = wording.interval_columns(metric.key, row.interval(metric)).values()
        return _marked(metric, mean, low, high, comparison.standings.place(row, metric))

    rows = [
        [text.printable(dataset), *(cell(dataset, model) for model in comparison.models)]
        for dataset in comparison.datasets
    ]
    header = ["Dataset", *map(text.printable, comparison.models)]
    if metric.uses_energy:
        known = comparison.runs[comparison.runs[metric.key].notna()]
        sources = known.groupby(["dataset", "model"])["energy_source"]
        frame.insert(3, "energy_source", sources.agg(lambda found: ",".join(sources_in(found))))
    units = ", in each target's own units" if metric.in_target_units else ""
    return ReportTable(
        metric.key,
        "datasets",
        f"{metric.title} by dataset",
        f"{'Higher' if metric.higher_is_better else 'Lower'} is better{units}. {_INTERVALS}",
        frame.reset_index(),
        [TablePart("", header, [False, *[True] * len(comparison.models)], rows)],
        comparison.energy_note if metric.uses_energy else "",
        folded=not (metric is comparison.measures.headline or metric.in_target_units),
    )


def _marked(metric: Metric, mean: float, low: float, high: float, place: Place | None) -> str:
    """A mean and its interval as text, in bold if it leads."""
    cell = typeset(wording.with_interval(metric.show)(mean, low, high))
    if place == Place.TIE:
        return Best(f"{cell} tie")
    return Best(cell) if place else cell
