"""How cumulative energy grows along the stream."""

from collections.abc import Iterator
from dataclasses import astuple

import pandas as pd

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.growth.curves import energy_curves, mean_growth
from labconsole.analysis.growth.trends import MOST_DRIFT, SHAPES, fit_scaling
from labconsole.analysis.tables.table import (
    DATASET,
    MODEL,
    ReportTable,
    lay_out,
)
from labconsole.metrics import ENERGY
from labconsole.results import wording
from labconsole.results.table import Column

_FITS = [f"r_squared_{shape}" for shape in SHAPES]
_FIT_COLUMNS: list[Column] = [
    Column(f"R² {shape}", key, "{:z.4f}".format) for shape, key in zip(SHAPES, _FITS, strict=True)
]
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
    rows = [
        (dataset, model, len(curve), fit.shape, *fit.r_squared)
        for (dataset, model), curve in energy_curves(comparison).items()
        if (fit := fit_scaling(curve))
    ]
    per_dataset = pd.DataFrame(rows, columns=["dataset", "model", "segments", "shape", *_FITS])
    if growths := mean_growth(comparison):
        shapes = per_dataset.value_counts(["model", "shape"])
        trend_keys = ("verdict", *wording.interval_keys("rise"), "rows_grow")
        counts = tuple(f"datasets_{shape}" for shape in SHAPES)
        frame = pd.DataFrame(
            {"model": model, "datasets": growth.datasets, "segments": len(growth.joules)}
            | dict(zip(trend_keys, astuple(growth.trend), strict=True))
            | {"shape": growth.fit.shape}
            | dict(zip(_FITS, growth.fit.r_squared, strict=True))
            | {f"datasets_{shape}": shapes.get((model, shape), 0) for shape in SHAPES}
            | dict(zip(("first_half_joules", "second_half_joules"), growth.halves, strict=True))
            for model, growth in growths.items()
        )
        columns = [
            MODEL,
            Column("Verdict", "verdict"),
            Column("J a segment, first half", "first_half_joules", ENERGY.show),
            Column("Second half", "second_half_joules", ENERGY.show),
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
            [lay_out(frame, columns), lay_out(frame, [MODEL, *_FIT_COLUMNS], "The fits")],
        ).with_energy(comparison)
    if rows:
        columns = [
            DATASET,
            MODEL,
            Column("Closest curve", "shape"),
            Column("Segments", "segments", wording.whole),
            *_FIT_COLUMNS,
        ]
        yield ReportTable(
            "scaling_by_dataset",
            "scaling",
            "How cumulative energy grows, by dataset",
            _RULE,
            per_dataset,
            [lay_out(per_dataset, columns)],
            folded=True,
        ).with_energy(comparison)
