"""What each model scored: per dataset, and over all of them."""

from collections.abc import Iterator, Sequence

import pandas as pd

from labconsole import text
from labconsole.analysis import wording
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.pareto import pareto_front
from labconsole.analysis.tables.table import Best, Column, ReportTable, TablePart, lay_out, typeset
from labconsole.metrics import (
    ACCURACY,
    CONTINUAL,
    ENERGY,
    LOG_LOSS,
    METRICS,
    RANKED,
    TIME,
    Metric,
)
from labconsole.power.identity import sources_in
from labconsole.statistics import rank_tests


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    if comparison.shared_datasets:
        yield _overview(comparison)
        yield _summary(comparison)
        yield from _pareto(comparison)
        yield from _continual(comparison)
    for metric in METRICS:
        if comparison.cells(metric)["count"].any():
            yield _per_dataset(comparison, metric)


def over_datasets(values: pd.DataFrame) -> str:
    return text.plural(len(values), "dataset")


def with_source(frame: pd.DataFrame, comparison: Comparison) -> pd.DataFrame:
    """Adds the mark that a CSV file needs, since it has no caption."""
    sources = pd.Series(",".join(comparison.energy_sources) or None, frame.index, "str")
    if "measure" in frame:
        sources = sources.where(frame["measure"].isin([m.key for m in METRICS if m.uses_energy]))
    return frame.assign(energy_source=sources).reset_index(drop=True)


def _means(
    comparison: Comparison, metrics: Sequence[Metric]
) -> tuple[pd.DataFrame, TablePart, list[Metric], str]:
    """A column of means for each metric that is known, and a note on what they are over."""
    values = {m: v for m in metrics if not (v := comparison.complete(m)).empty}
    means = pd.DataFrame({m.key: v.mean() for m, v in values.items()}, index=comparison.models)
    columns = [_marked(means[m.key], m) for m in values]
    block = TablePart(
        "",
        ["Model", *(m.title for m in values)],
        [False, *[True] * len(values)],
        list(zip(map(text.printable, comparison.models), *columns, strict=True)),
    )
    shared = len(comparison.shared_datasets)
    fewer = [f"{m.name} on {len(v)}" for m, v in values.items() if len(v) < shared]
    note = f"Means over {text.plural(shared, 'dataset')}, seeds averaged first"
    note += f" ({wording.listed(fewer)}, where every model has it)." if fewer else "."
    return means.rename_axis("model").reset_index(), block, list(values), note


def _overview(comparison: Comparison) -> ReportTable:
    frame, block, _, note = _means(comparison, RANKED)
    note += " Scores are those after the last segment; energy and time are a whole stream's."
    note += " NetScore-T depends on the meter, and grows without bound as energy nears zero."
    frame = with_source(frame, comparison)
    return ReportTable("means", "overview", "Results", note, frame, [block], comparison.energy_note)


def _continual(comparison: Comparison) -> Iterator[ReportTable]:
    frame, block, known, note = _means(comparison, CONTINUAL)
    note += (
        " Prequential accuracy predicts each segment before training on it. Backward transfer is"
        " how accuracy on a segment's test rows moved after it was learned, and forgetting how"
        " far it fell from its best. Kept state is what a model carries to the next segment."
    )
    if known:
        yield ReportTable("continual", "continual", "Learning and forgetting", note, frame, [block])


def _summary(comparison: Comparison) -> ReportTable:
    parts, blocks = [], []
    for metric in RANKED:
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
    cost = TIME if comparison.complete(ENERGY).empty else ENERGY
    costs = comparison.complete(cost)
    if costs.shape[1] < 2:
        return
    means = {
        m.key: comparison.grid(m).loc[costs.index, costs.columns].mean()
        for m in (ACCURACY, LOG_LOSS, cost)
    }
    frame = pd.DataFrame(means).sort_values(cost.key, kind="stable")

    def on_front(points: pd.DataFrame) -> pd.Series:
        front = pareto_front(
            *(rank_tests.settled(points[m.key]).tolist() for m in (cost, ACCURACY))
        )
        return pd.Series(points.index.isin(points.index[front]), points.index, "boolean")

    frame["datasets"] = len(costs)
    frame["pareto"] = on_front(frame)
    frame["pareto_among_networks"] = on_front(frame[comparison.kinds["network"][frame.index]])
    frame = frame.rename_axis("model").reset_index()
    columns = [
        Column("Model", "model"),
        Column(cost.title, cost.key, cost.show),
        Column(ACCURACY.title, ACCURACY.key, ACCURACY.show),
        Column("In the set", "pareto", wording.yes_no),
    ]
    if 1 < frame["pareto_among_networks"].count() < len(frame):
        columns.append(Column("Among networks", "pareto_among_networks", wording.yes_no))
    yield ReportTable(
        "pareto",
        "overview",
        "The Pareto set",
        f"A model is in the set if no other matches it on both mean {cost.name} and mean balanced "
        f"accuracy and beats it on one, over {over_datasets(costs)}.",
        with_source(frame, comparison) if cost.uses_energy else frame,
        [lay_out(frame, columns)],
        comparison.energy_note if cost.uses_energy else "",
        folded=True,
    )


def _per_dataset(comparison: Comparison, metric: Metric) -> ReportTable:
    frame = comparison.cells(metric).rename(columns={"count": "seeds"})
    means, spreads = comparison.grid(metric), comparison.grid(metric, "std")
    rows = [
        [text.printable(dataset), *_marked(means.loc[dataset], metric, spreads.loc[dataset])]
        for dataset in comparison.datasets
    ]
    header = ["Dataset", *map(text.printable, comparison.models)]
    note = "Means over seeds" + (
        ", ± their standard deviation" if frame["std"].notna().any() else ""
    )
    if metric.uses_energy:
        known = comparison.runs[comparison.runs[metric.key].notna()]
        sources = known.groupby(["dataset", "model"])["energy_source"]
        frame["energy_source"] = sources.agg(lambda found: ",".join(sources_in(found)))
    return ReportTable(
        metric.key,
        "datasets",
        f"{metric.title} by dataset",
        f"{note}. {'Higher' if metric.higher_is_better else 'Lower'} is better.",
        frame.reset_index(),
        [TablePart("", header, [False, *[True] * len(comparison.models)], rows)],
        comparison.energy_note if metric.uses_energy else "",
        folded=metric is not ACCURACY,
    )


def _marked(means: pd.Series, metric: Metric, spreads: pd.Series | None = None) -> list[str]:
    """The means as text, with the best in bold when there is a contest."""
    values = pd.Series(rank_tests.settled(means))
    best = values.max() if metric.higher_is_better else values.min()
    show = wording.with_spread(metric.show)
    stds = [float("nan")] * len(means) if spreads is None else spreads.tolist()
    cells = [typeset(show(mean, std)) for mean, std in zip(means.tolist(), stds, strict=True)]
    contest = values.nunique() > 1
    return [Best(c) if contest and v == best else c for c, v in zip(cells, values, strict=True)]
