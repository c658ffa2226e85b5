"""How energy grows along the stream, and when the reference starts to pay off."""

from collections.abc import Iterator
from dataclasses import astuple

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.growth import energy_curves, mean_growth
from labconsole.analysis.scaling import MOST_DRIFT, SHAPES, break_even, fit_scaling
from labconsole.analysis.tables.results import with_source
from labconsole.analysis.tables.table import Column, ReportTable, TablePart, lay_out
from labconsole.results import wording

_FITS = [f"r_squared_{shape}" for shape in SHAPES]
_FIT_COLUMNS = [
    Column(f"R² {shape}", key, "{:z.4f}".format) for shape, key in zip(SHAPES, _FITS, strict=True)
]
_RISE = wording.interval_keys("rise")
_RULE = (
    "The closest curve is the lowest degree on which a cubic gains under 0.01 of R², which noise "
    "and a fixed cost a fit can sway."
)
_BASIS = (
    "The verdict rests on a power law fitted to each segment's energy, with its 95% interval: "
    f"growth is at most linear if a segment's cost surely stays within {MOST_DRIFT:g} times its "
    "start and the training rows do not grow. Refits at only some segments leave it unclear. "
    "Variants of a model that the data cannot tell apart get one verdict."
)


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    yield from _scaling(comparison)
    yield from _break_even(comparison)


def _scaling(comparison: Comparison) -> Iterator[ReportTable]:
    rows = [
        (dataset, model, len(curve), fit.shape, *fit.r_squared)
        for (dataset, model), curve in energy_curves(comparison).items()
        if (fit := fit_scaling(curve))
    ]
    each = pd.DataFrame(rows, columns=["dataset", "model", "segments", "shape", *_FITS])
    if growths := mean_growth(comparison):
        shapes = each.value_counts(["model", "shape"])
        counts = tuple(f"datasets_{shape}" for shape in SHAPES)
        frame = pd.DataFrame(
            [
                (
                    m,
                    g.datasets,
                    len(g.joules),
                    g.fit.shape,
                    *g.fit.r_squared,
                    *(shapes.get((m, shape), 0) for shape in SHAPES),
                )
                for m, g in growths.items()
            ],
            columns=["model", "datasets", "segments", "shape", *_FITS, *counts],
        )
        trends = pd.DataFrame(
            [astuple(growth.trend) for growth in growths.values()],
            columns=["verdict", *_RISE, "rows_grow"],
        )
        frame = with_source(frame, comparison).join(trends)
        columns = [
            Column("Model", "model"),
            Column("Verdict", "verdict"),
            Column("Last segment over first", _RISE, wording.with_interval(wording.times)),
            Column("Training rows grow", "rows_grow", wording.yes_no),
            Column("Closest curve", "shape"),
            Column("Linear / quadratic / cubic", counts, wording.record),
        ]
        yield ReportTable(
            "scaling",
            "scaling",
            "How cumulative energy grows",
            f"Fitted to the mean of the first {frame['segments'][0]} segments on "
            f"{next(iter(growths.values())).where}. {_BASIS} {_RULE} The last column counts the "
            "datasets by their own closest curve.",
            frame,
            [lay_out(frame, columns), lay_out(frame, [columns[0], *_FIT_COLUMNS], "The fits")],
            comparison.energy_note,
        )
    if rows:
        columns = [
            Column("Dataset", "dataset"),
            Column("Model", "model"),
            Column("Closest curve", "shape"),
        ]
        yield ReportTable(
            "scaling_by_dataset",
            "scaling",
            "How cumulative energy grows, by dataset",
            _RULE,
            with_source(each, comparison),
            [
                lay_out(
                    each, [*columns, Column("Segments", "segments", wording.whole), *_FIT_COLUMNS]
                )
            ],
            comparison.energy_note,
            folded=True,
        )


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
    each = pd.DataFrame(rows, columns=["dataset", "model", "reference", "segments", "from_segment"])
    each["from_segment"] = each["from_segment"].astype("Int64")
    each["breaks_even"] = each["from_segment"].notna()
    frame = each.groupby(["model", "reference"], sort=False, as_index=False).agg(
        datasets=("dataset", "size"),
        breaks_even=("breaks_even", "sum"),
        earliest_segment=("from_segment", "min"),
        median_segment=("from_segment", "median"),
        latest_segment=("from_segment", "max"),
    )
    frame.insert(4, "never", frame["datasets"] - frame["breaks_even"])
    columns = [
        Column("Against", "model"),
        Column("Breaks even on", ("breaks_even", "datasets"), "{:.0f} of {:.0f}".format),
        *(
            Column(f"{w.title()} segment", f"{w}_segment", _when)
            for w in ("earliest", "median", "latest")
        ),
    ]
    meaning = (
        f"The segment, counted from 0, from which the cumulative {comparison.energy_name} of "
        f"{reference}, the reference, stays under the other model's to the end of the stream."
    )
    yield ReportTable(
        "break_even",
        "reference",
        f"When {reference} breaks even",
        f"{meaning} Segments are over the datasets on which it does.",
        with_source(frame, comparison),
        [lay_out(frame, columns)],
        comparison.energy_note,
    )
    shown = {(row[0], row[1]): _when(row[-1]) for row in rows}
    models = list(frame["model"])
    grid = [
        [text.printable(dataset), *(shown.get((dataset, model), text.UNKNOWN) for model in models)]
        for dataset in comparison.datasets
    ]
    header = ["Dataset", *map(text.printable, models)]
    yield ReportTable(
        "break_even_by_dataset",
        "reference",
        f"When {reference} breaks even, by dataset",
        meaning,
        with_source(each, comparison),
        [TablePart("", header, [False, *[True] * len(models)], grid)],
        comparison.energy_note,
        folded=True,
    )


def _when(segment: float | None) -> str:
    return "never" if pd.isna(segment) else f"{segment:g}"
