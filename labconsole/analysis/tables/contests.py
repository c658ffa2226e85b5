"""Whether the models differ, and by how much each differs from the reference."""

import math
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from labconsole import text
from labconsole.analysis import wording
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.results import over_datasets, with_source
from labconsole.analysis.tables.table import Column, ReportTable, TablePart, lay_out
from labconsole.metrics import BY_KEY, ENERGY, TIME, Metric
from labconsole.statistics import rank_tests
from labconsole.statistics.combining import difference_of, mean_of
from labconsole.statistics.intervals import Interval

RECORD = Column("Wins / ties / losses", ("wins", "ties", "losses"), wording.record)


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    yield from _friedman(comparison)
    yield from _pairwise(comparison)
    yield from _wins(comparison)
    yield from _savings(comparison)


def _friedman(comparison: Comparison) -> Iterator[ReportTable]:
    rows = []
    for metric in comparison.measures.ranked:
        values = comparison.complete(metric)
        if result := rank_tests.friedman(values):
            datasets, models = values.shape
            gap = rank_tests.critical_difference(models, datasets)
            rows.append(
                (metric.key, datasets, models, result.statistic, result.p, result.method, gap)
            )
    if not rows:
        return
    keys = ["measure", "datasets", "models", "statistic", "p", "method", "critical_difference"]
    frame = pd.DataFrame(rows, columns=keys)
    columns = [
        Column("Measure", "title"),
        Column("p from", "method"),
        Column("Datasets", "datasets", wording.whole),
        Column("Models", "models", wording.whole),
        Column("Statistic", "statistic", wording.two_places),
        Column("p", "p", wording.p_value),
        Column("Critical difference", "critical_difference", wording.two_places),
    ]
    titled = frame.assign(title=[BY_KEY[key].title for key in frame["measure"]])
    note = "A small p says that the models do not all rank alike. Ties are corrected for."
    if (frame["method"] == "permutation").any():
        note += " A permutation p comes from 9,999 shuffles, so it is never under 1.0e-04."
    yield ReportTable(
        "friedman",
        "ranks",
        "Friedman's test",
        note,
        with_source(frame, comparison),
        [lay_out(titled, columns)],
        comparison.energy_note,
    )


def _pairwise(comparison: Comparison) -> Iterator[ReportTable]:
    parts, blocks = [], []
    for metric in comparison.measures.ranked:
        values = comparison.complete(metric)
        if len(values) < 2 or values.shape[1] < 2:
            continue
        part = comparison.pairs(metric).assign(datasets=len(values))
        part.insert(0, "measure", metric.key)
        columns = [
            Column("Model", "model"),
            Column("Against", "other"),
            RECORD,
            Column("Effect size", "effect_size", lambda size: wording.signed(size, 2)),
        ]
        if part["p"].notna().any():
            columns += [
                Column("p", "p", wording.p_value),
                Column("p (Holm)", "p_holm", wording.p_value),
                Column("Differ", "significant", wording.yes_no),
            ]
        parts.append(part)
        blocks.append(lay_out(part, columns, f"{metric.title}, {over_datasets(values)}"))
    if not parts:
        return
    frame = with_source(pd.concat(parts), comparison)
    test = (
        "Two-sided Wilcoxon signed-rank tests, Holm-corrected over a measure's pairs, at 0.05."
        if frame["p"].notna().any()
        else "There are too few datasets for a test."
    )
    yield ReportTable(
        "pairwise",
        "ranks",
        "Every pair of models",
        f"{test} The effect size is the rank-biserial correlation: +1 if the model always wins.",
        frame,
        blocks,
        comparison.energy_note,
        folded=True,
    )


def _wins(comparison: Comparison) -> Iterator[ReportTable]:
    reference = comparison.reference
    records: dict[Metric, dict[str, tuple]] = defaultdict(dict)
    for metric in comparison.measures.ranked:
        if reference not in comparison.complete(metric):
            continue
        for pair in comparison.pairs(metric).itertuples():
            if pair.other == reference:
                records[metric][pair.model] = (pair.wins, pair.ties, pair.losses, pair.p_holm)
            elif pair.model == reference:
                records[metric][pair.other] = (pair.losses, pair.ties, pair.wins, pair.p_holm)
    if not records:
        return
    others = [model for model in comparison.models if model != reference]
    frame = pd.DataFrame(
        [
            (m.key, o, reference, *found[o])
            for m, found in records.items()
            for o in others
            if o in found
        ],
        columns=["measure", "model", "reference", "wins", "ties", "losses", "p_holm"],
    )
    rows = [
        [
            text.printable(o),
            *(
                wording.record(*found[o][:3]) if o in found else text.UNKNOWN
                for found in records.values()
            ),
        ]
        for o in others
    ]
    header = ["Model", *(metric.title for metric in records)]
    yield ReportTable(
        "wins",
        "reference",
        f"Wins, ties and losses against {reference}",
        f"The datasets on which the row's model is better than {reference}, level, and worse.",
        with_source(frame, comparison),
        [TablePart("", header, [False, *[True] * len(records)], rows)],
        comparison.energy_note,
    )


def _savings(comparison: Comparison) -> Iterator[ReportTable]:
    reference = comparison.reference
    seconds, joules = comparison.complete(TIME), comparison.complete(ENERGY)
    if reference not in seconds or seconds.shape[1] < 2:
        return
    rows = []
    for model in seconds.columns.drop(reference):
        speed_up = _ratio(comparison, TIME, reference, model)
        metered = model in joules and reference in joules
        both = (joules[model], joules[reference]) if metered else ([], [])
        ratio, low, high = _ratio(comparison, ENERGY, model, reference)
        saved = (1 - ratio, 1 - high, 1 - low)
        total = rank_tests.mean_ratio(*([sum(each)] for each in both))[0]
        rows.append((model, reference, len(seconds), *speed_up, len(both[0]), ratio, *saved, total))
    speed = ("speed_up", "speed_up_low", "speed_up_high")
    saving = ("energy_saved", "energy_saved_low", "energy_saved_high")
    keys = ["model", "reference", "datasets", *speed, "energy_datasets", "energy_ratio", *saving]
    frame = pd.DataFrame(rows, columns=[*keys, "total_energy_ratio"])
    columns = [
        Column("Model", "model"),
        Column("Speed-up", speed, wording.with_interval(wording.times)),
        Column("Energy ratio", "energy_ratio", wording.times),
        Column("Energy saved", saving, wording.with_interval(wording.percent)),
        Column("Ratio of total energy", "total_energy_ratio", wording.times),
    ]
    note = f"Geometric means of the ratios on {over_datasets(seconds)}"
    if 0 < len(joules) < len(seconds):
        note += f" (energy on {len(joules)})"
    if frame["speed_up_low"].notna().any():
        enough = len(seconds) >= rank_tests.FEWEST_DATASETS
        basis = "bootstrap intervals over the datasets" if enough else "intervals over the runs"
        note += f", with 95% {basis}"
    yield ReportTable(
        "savings",
        "reference",
        f"Speed-up and energy saved against {reference}",
        f"{note}. A speed-up over 1 and a positive saving favour the row's model. In the ratio of "
        "totals, the costliest datasets weigh most.",
        with_source(frame, comparison),
        [lay_out(frame, columns)],
        comparison.energy_note,
    )


def _ratio(comparison: Comparison, cost: Metric, above: str, below: str) -> tuple[float, ...]:
    """The geometric mean of the ratios. Too few datasets to resample take the runs' intervals."""
    values = comparison.complete(cost)
    if above not in values or below not in values:
        return math.nan, math.nan, math.nan
    ratio, *ends = rank_tests.mean_ratio(values[above], values[below])
    if len(values) >= rank_tests.FEWEST_DATASETS or math.isnan(ratio):
        return ratio, *ends

    def logarithm(dataset: str, model: str) -> Interval:
        own = comparison.rows[dataset, model].interval(cost)
        mean, low, high = (v and math.log(v) for v in (own.mean, own.low, own.high))
        return Interval(mean, low, high)

    logs = [difference_of(logarithm(name, above), logarithm(name, below)) for name in values.index]
    _, low, high = wording.interval_columns("", mean_of(logs, needs_all=True)).values()
    return ratio, math.exp(low), math.exp(high)
