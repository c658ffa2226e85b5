"""How sure the figures are: the runs behind each mean, and whether two models differ."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.results import with_source
from labconsole.analysis.tables.table import Column, ReportTable, lay_out
from labconsole.analysis.unfinished import Unfinished
from labconsole.metrics import ENERGY, TIME, Metric
from labconsole.results import wording
from labconsole.results.differences import evidence
from labconsole.results.ranking import VariantResult

# With more pairs than this, each model is set only against its dataset's leader.
_MOST_PAIRS = 200
_DIFFERENCE = wording.interval_keys("difference")


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    yield from _differences(comparison)
    if comparison.rows:
        yield _samples(comparison)


def _differences(comparison: Comparison) -> Iterator[ReportTable]:
    contests = comparison.standings.contests.values()
    every_pair = sum(len(rows) * (len(rows) - 1) // 2 for rows in contests) <= _MOST_PAIRS
    cost = ENERGY if comparison.energy_sources else TIME
    frames, parts = [], []
    for metric in (*comparison.measures.scores(), cost):
        pairs = [pair for rows in contests for pair in _pairs(rows, metric, every_pair)]
        frame = pd.DataFrame(
            [_difference(one, other, metric) for one, other in pairs],
            columns=["measure", "dataset", "model", "other", *_DIFFERENCE, "verdict"],
        )
        if frame.empty:
            continue
        show = text.number if metric is cost else wording.change(metric)
        columns = [
            *([Column("Dataset", "dataset")] if len(comparison.datasets) > 1 else []),
            Column("Model", "model"),
            Column("Against", "other"),
            Column("Verdict", "verdict"),
            Column("Difference", _DIFFERENCE, wording.with_interval(show)),
        ]
        frames.append(frame.astype(dict.fromkeys(_DIFFERENCE, "float64")))
        parts.append(lay_out(frames[-1], columns, comparison.title_of(metric)))
    if not frames:
        return
    note = (
        "The model's mean less the other's, with a 95% interval for each pair on its own. Scores "
        "are compared by a paired bootstrap over blocks of the scored rows, and costs by the "
        "scatter of their runs. A tie is an interval that holds zero; untested means that there "
        "are too few runs to tell, and does not say that the two are alike."
    )
    yield ReportTable(
        "differences",
        "ranks",
        "Whether two models differ on a dataset",
        note + " Each model is set against its dataset's best." * (not every_pair),
        with_source(pd.concat(frames), comparison),
        parts,
        comparison.energy_note,
        folded=len(frames[0]) > 10,
    )


def _pairs(
    rows: Sequence[VariantResult], metric: Metric, every_pair: bool
) -> Iterator[tuple[VariantResult, VariantResult]]:
    known = [row for row in rows if row.mean(metric) is not None]
    known.sort(key=lambda row: row.mean(metric) or 0.0, reverse=metric.higher_is_better)
    for one, other in combinations(known, 2):
        if (every_pair or one is known[0]) and (not metric.uses_energy or one.meter == other.meter):
            yield one, other


def _difference(one: VariantResult, other: VariantResult, metric: Metric) -> tuple:
    found = evidence(one, other, metric)
    gap = found.lead
    verdict = {True: "better", False: "tie", None: "untested"}[found.differ]
    names = (metric.key, one.first["dataset"], one.label, other.label)
    return *names, gap.mean, gap.low, gap.high, verdict


def _samples(comparison: Comparison) -> ReportTable:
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
    lost = Unfinished(comparison)
    frame["unfinished"] = [lost.count(*cell) for cell in comparison.rows]
    columns = [
        Column("Dataset", "dataset"),
        Column("Model", "model"),
        *(Column(key.title(), key, wording.whole) for key in counts),
        *[Column("Unfinished", "unfinished", wording.whole)] * bool(lost),
        Column(comparison.title_of(ENERGY), joules, wording.with_interval(ENERGY.show)),
        Column("Meter's stated error", "stated_error", optional=True),
    ]
    return ReportTable(
        "samples",
        "runs",
        "The runs behind each mean",
        "Seeds change the training, splits the test rows, and repeats only the measurement. The "
        "interval is the scatter of these runs. The meter's own error comes on top, and repeats "
        "do not shrink it.",
        frame,
        [lay_out(frame, columns)],
        comparison.energy_note,
        folded=len(frame) > 20,
    )
