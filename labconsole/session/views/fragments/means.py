"""This module generates parts of the views `means` and `serving`."""

import math
from importlib.resources import files
from string import Template

from labconsole import conditions, metrics
from labconsole.statistics import intervals

_COSTS_BY_PHASE = ("train_seconds", "infer_seconds", "train_joules", "infer_joules")


def generate() -> dict[str, str]:
    bounds = {metric.key: metric.bounds for metric in metrics.METRICS}
    costs = {m.key for m in metrics.METRICS if m.fold is metrics.Fold.COST}.union(_COSTS_BY_PHASE)
    names = [*bounds, *_COSTS_BY_PHASE]
    shared = [condition.name for condition in conditions.APART]
    figures = (_columns(name, *bounds.get(name, (0, math.inf))) for name in names)
    given = (name for name in shared if name not in ("model", "variant"))  # those come first
    return {
        "INTERVAL_STEPS": _interval_steps(),
        "DEFAULT_TEST_SIZE": _double(intervals.DEFAULT_TEST_SIZE),
        "NAMES": ", ".join(f"'{name}'" for name in names),
        "ARE_COSTS": ", ".join(str(name in costs) for name in names),
        "VALUES": ", ".join(f"{name}::DOUBLE" for name in names),
        "INTERVAL_COLUMNS": ", ".join(figures),
        "SHARED_CONDITIONS": ", ".join(f'min("{name}") AS "{name}"' for name in shared),
        "CONDITION_COLUMNS": ", ".join(f'd."{name}" AS "{name}"' for name in given),
    }


def _interval_steps() -> str:
    steps = files(__package__).joinpath("intervals.sql").read_text(encoding="utf-8")
    return Template(steps.rstrip()).substitute(
        widening=_double(intervals.WIDENING),
        upper_widening=_double(intervals.UPPER_WIDENING),
        unseen_outlier=_double(intervals.UNSEEN_OUTLIER),
        most_correlation=_double(intervals.MOST_CORRELATION),
        rounding=_double(intervals.ROUNDING),
        t_of_cells=_t_quantile("cells_x"),
        t_of_repeats=_t_quantile("repeats_x"),
    )


def _columns(name: str, least: float, most: float) -> str:
    """Select one figure's mean and interval, clipped to the range that the figure can have."""
    interval = f"s.found[list_position(s.names, '{name}')]"
    mean, low, high = (f"struct_extract({interval}, '{part}')" for part in ("mean", "low", "high"))
    if math.isfinite(least):
        low = f"CASE WHEN {low} < {least} THEN {least} ELSE {low} END"
    if math.isfinite(most):
        high = f"CASE WHEN {high} > {most} THEN {most} ELSE {high} END"
    return f"{mean} AS {name}, {low} AS {name}_low, {high} AS {name}_high"


def _t_quantile(x: str) -> str:
    terms = (f"{_double(c)} * pow({x}, {n})" for n, c in enumerate(intervals.T_SERIES, start=1))
    return f"{_double(intervals.NORMAL_QUANTILE)} * exp({' + '.join(terms)})"


def _double(number: float) -> str:
    """A plain literal would be a DECIMAL."""
    return f"({number:.9e})"
