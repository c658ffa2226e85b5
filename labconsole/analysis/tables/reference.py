"""Each model against the reference: its wins, its savings, and when the reference breaks even."""

import math
from collections.abc import Iterator

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.growth.curves import energy_curves
from labconsole.analysis.growth.trends import break_even
from labconsole.analysis.tables.table import (
    MODEL,
    ReportTable,
    lay_out,
)
from labconsole.metrics import ENERGY, TIME, Metric
from labconsole.results import wording
from labconsole.results.table import Column, interval_at
from labconsole.statistics import rank_tests
from labconsole.statistics.combining import difference_of, mean_of
from labconsole.statistics.intervals import Interval

_COUNTS = ["wins", "ties", "losses"]


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    yield from _wins(comparison)
    yield from _savings(comparison)
    yield from _break_even(comparison)


def _wins(comparison: Comparison) -> Iterator[ReportTable]:
    reference = comparison.reference
    others = [model for model in comparison.models if model != reference]
    rows, columns = [], [Column[str]("Model", str)]
    for metric in comparison.measures.ranked:
        if reference not in comparison.complete(metric):
            continue
        counts, p_holm = {}, {}
        for pair in comparison.pairs_with_reference(metric).itertuples():
            if pair.other == reference:
                counts[pair.model] = pair.wins, pair.ties, pair.losses
                p_holm[pair.model] = pair.p_holm
            else:
                counts[pair.other] = pair.losses, pair.ties, pair.wins
                p_holm[pair.other] = pair.p_holm
        rows += [(metric.key, m, reference, *counts[m], p_holm[m]) for m in others if m in counts]
        records = dict.fromkeys(others, math.nan) | counts
        if comparison.shows(metric):
            title = comparison.title_of(metric)
            columns.append(Column(title, records.get, wording.record, optional=True))
    if rows:
        yield ReportTable(
            "wins",
            "reference",
            f"Wins, ties and losses against {reference}",
            f"The datasets on which the row's model is better than {reference}, the reference, "
            "level with it, and worse. Only the means count, so a win may be within the noise.",
            pd.DataFrame(rows, columns=["measure", "model", "reference", *_COUNTS, "p_holm"]),
            [lay_out(others, columns)],
        ).with_energy(comparison)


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
        total = rank_tests.mean_ratio(*([sum(side)] for side in both))[0]
        rows.append((model, reference, len(seconds), *speed_up, len(both[0]), ratio, *saved, total))
    speed, saving = map(wording.interval_keys, ("speed_up", "energy_saved"))
    keys = ["model", "reference", "datasets", *speed, "energy_datasets", "energy_ratio", *saving]
    frame = pd.DataFrame(rows, columns=[*keys, "total_energy_ratio"])
    columns = [
        MODEL,
        Column("Speed-up", interval_at("speed_up"), wording.times),
        Column("Energy ratio", _energy_ratio, wording.times, optional=True),
        Column("Energy saved", "energy_saved", _saved, optional=True),
    ]
    note = f"{'Geometric means of the ratios' if len(seconds) > 1 else 'Ratios'} on "
    note += comparison.named(seconds.index)
    if 0 < len(joules) < len(seconds):
        note += f" (energy on {len(joules)})"
    if frame["speed_up_low"].notna().any():
        enough = len(seconds) >= rank_tests.FEWEST_DATASETS
        basis = "bootstrap intervals over the datasets" if enough else "intervals over the runs"
        note += f", with 95% {basis}"
    note += (
        ". A speed-up over 1 and an energy ratio under 1 favour the row's model over "
        f"{reference}, the reference."
    )
    if len(seconds) > 1:
        totals = "Ratio of total energy"
        columns.append(Column(totals, "total_energy_ratio", wording.times, optional=True))
        note += " In the ratio of totals, the costliest datasets weigh most."
    title = f"Speed-up and energy saved against {reference}"
    table = ReportTable("savings", "reference", title, note, frame, [lay_out(frame, columns)])
    yield table.with_energy(comparison)


def _energy_ratio(row: dict[str, float]) -> Interval:
    return Interval(row["energy_ratio"], 1 - row["energy_saved_high"], 1 - row["energy_saved_low"])


def _saved(share: float) -> str:
    """A costlier model saves none. Its loss has no bound, so the ratio shows it instead."""
    return "none" if share <= 1e-9 else wording.percent(share)


def _ratio(comparison: Comparison, cost: Metric, above: str, below: str) -> tuple[float, ...]:
    """Returns the geometric mean of the datasets' ratios, and the ends of its interval.

    With too few datasets to resample, the interval comes from the runs' intervals.
    """
    values = comparison.complete(cost)
    if above not in values or below not in values:
        return math.nan, math.nan, math.nan
    ratio, *ends = rank_tests.mean_ratio(values[above], values[below])
    if len(values) >= rank_tests.FEWEST_DATASETS or math.isnan(ratio):
        return ratio, *ends

    def logarithm(dataset: str, model: str) -> Interval:
        plain = comparison.rows[dataset, model].interval(cost)
        mean, low, high = (v and math.log(v) for v in (plain.mean, plain.low, plain.high))
        return Interval(mean, low, high)

    logs = [difference_of(logarithm(name, above), logarithm(name, below)) for name in values.index]
    _, low, high = wording.interval_columns("", mean_of(logs, needs_all=True)).values()
    return ratio, math.exp(low), math.exp(high)


def _break_even(comparison: Comparison) -> Iterator[ReportTable]:
    reference, curves = comparison.reference, energy_curves(comparison)
    rows = [
        (dataset, model, reference, len(ours), break_even(ours, theirs))
        for model in comparison.models
        for dataset in comparison.datasets
        if model != reference
        and (ours := curves.get((dataset, reference))) is not None
        and (theirs := curves.get((dataset, model))) is not None
        and len(ours) == len(theirs)
    ]
    if not rows:
        return
    per_dataset = pd.DataFrame(
        rows, columns=["dataset", "model", "reference", "segments", "from_segment"]
    )
    per_dataset["from_segment"] = per_dataset["from_segment"].astype("Int64")
    per_dataset["breaks_even"] = per_dataset["from_segment"].notna()
    frame = per_dataset.groupby(["model", "reference"], sort=False, as_index=False).agg(
        datasets=("dataset", "size"),
        breaks_even=("breaks_even", "sum"),
        earliest_segment=("from_segment", "min"),
        median_segment=("from_segment", "median"),
        latest_segment=("from_segment", "max"),
    )
    frame.insert(4, "never", frame["datasets"] - frame["breaks_even"])
    columns: list[Column] = [
        Column("Against", "model"),
        Column("Breaks even on", ("breaks_even", "datasets"), "{:.0f} of {:.0f}".format),
        *(
            Column(f"{w.title()} segment", f"{w}_segment", _when)
            for w in ("earliest", "median", "latest")
        ),
    ]
    meaning = (
        f"The segment from which the cumulative {comparison.energy_name} of "
        f"{reference}, the reference, stays under the other model's to the end of the stream."
    )
    yield ReportTable(
        "break_even",
        "reference",
        f"When {reference} breaks even",
        f"{meaning} Segments are over the datasets on which it does.",
        frame,
        [lay_out(frame, columns)],
    ).with_energy(comparison)
    cells = {(dataset, model): _when(segment) for dataset, model, *_, segment in rows}

    def column(model: str) -> Column[str]:
        return Column(model, lambda dataset: cells.get((dataset, model), text.UNKNOWN), str)

    yield ReportTable(
        "break_even_by_dataset",
        "reference",
        f"When {reference} breaks even, by dataset",
        meaning,
        per_dataset,
        [lay_out(comparison.datasets, [Column("Dataset", str), *map(column, frame["model"])])],
        folded=True,
    ).with_energy(comparison)


def _when(segment: float | None) -> str:
    """Readers count segments from 1, and the CSV file counts them from 0 as SQL does."""
    return "never" if segment is None or pd.isna(segment) else f"{segment + 1:g}"
