"""Whether the models differ, and by how much each differs from the reference."""

import math
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.results import subtitle, with_source
from labconsole.analysis.tables.table import Column, ReportTable, TablePart, lay_out
from labconsole.metrics import BY_KEY, ENERGY, TIME, Metric
from labconsole.results import wording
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
    titled = frame.assign(title=[comparison.title_of(BY_KEY[key]) for key in frame["measure"]])
    note = "A small p says that the models do not all rank alike. Ties are corrected for. "
    note += "Two average ranks that are further apart than Nemenyi's critical difference differ."
    if (frame["method"] == "permutation").any():
        note += " A permutation p comes from 9,999 shuffles, so it is never under 0.0001."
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
                Column("p (this pair alone)", "p", wording.p_value),
                *[Column("p (Holm)", "p_holm", wording.p_value)] * comparison.testable(metric),
            ]
        columns.append(Column("Differ (Holm)", "significant", _shown_to_differ))
        parts.append(part)
        blocks.append(lay_out(part, columns, subtitle(comparison, metric)))
    if not parts:
        return
    frame = with_source(pd.concat(parts), comparison)
    test = (
        "Two-sided Wilcoxon signed-rank tests, Holm-corrected over a measure's pairs, at 0.05. "
        "Not shown means that the test found no difference, not that there is none."
    )
    if frame["significant"].isna().any():
        needed = rank_tests.datasets_needed(int(frame["measure"].value_counts().max()))
        test += f" So many pairs cannot be tested on fewer than {needed} datasets."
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


def _shown_to_differ(significant: float) -> str:
    return "cannot be tested" if math.isnan(significant) else "yes" if significant else "not shown"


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
    header = ["Model", *map(comparison.title_of, records)]
    yield ReportTable(
        "wins",
        "reference",
        f"Wins, ties and losses against {reference}",
        f"The datasets on which the row's model is better than {reference}, the reference, level "
        "with it, and worse. Only the means count here, so a win may be within the noise.",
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
        Column("Energy ratio", ("energy_ratio", *saving[1:]), _energy_ratio, optional=True),
        Column("Energy saved", "energy_saved", _saved, optional=True),
        Column("Ratio of total energy", "total_energy_ratio", wording.times, optional=True),
    ]
    if len(seconds) == 1:
        columns.pop()
    note = f"{'Geometric means of the ratios' if len(seconds) > 1 else 'Ratios'} on "
    note += comparison.named(seconds.index)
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
        f"{note}. A speed-up over 1 and an energy ratio under 1 favour the row's model over "
        f"{reference}, the reference."
        + " In the ratio of totals, the costliest datasets weigh most."
        * (len(seconds) > 1),
        with_source(frame, comparison),
        [lay_out(frame, columns)],
        comparison.energy_note,
    )


def _energy_ratio(ratio: float, least_saved: float, most_saved: float) -> str:
    return wording.with_interval(wording.times)(ratio, 1 - most_saved, 1 - least_saved)


def _saved(share: float) -> str:
    """What a dearer model loses has no bound, and is left to the ratio."""
    return "none" if share <= 1e-9 else wording.percent(share)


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
