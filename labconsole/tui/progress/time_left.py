"""Estimates how long the queue will take, from the pace of the segments done so far."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from labconsole.session.enums import Status

if TYPE_CHECKING:
    from labconsole.session.live.totals import RunTotals


def seconds_left(results: Sequence[RunTotals]) -> float | None:
    """Returns None until a segment has finished. A new variant gets the average pace."""
    seconds: dict[str | None, float] = defaultdict(float)
    done: dict[str | None, float] = defaultdict(float)
    to_do: dict[str | None, float] = defaultdict(float)
    for result in results:
        planned, variant = result.run.planned_segments, result.run.queued.variant
        if not planned:
            continue
        rows = _rows_trained(result, len(result.segments))
        for key in (variant, None):
            seconds[key] += result.cost.seconds or 0.0
            done[key] += rows
        if result.status in (Status.QUEUED, Status.RUNNING):
            to_do[variant] += _rows_trained(result, planned) - rows
    if not done[None]:
        return None
    paces = {key: seconds[key] / rows for key, rows in done.items() if rows}
    return sum(rows * paces.get(variant, paces[None]) for variant, rows in to_do.items())


def _rows_trained(result: RunTotals, segments: int) -> float:
    dataset = result.run.dataset
    size = dataset.rows / dataset.segments if dataset else 0.0
    # Only regular fits on everything so far make the work grow with each segment.
    retrain, history = str(result.conditions["retrain"]), result.conditions["history"]
    grows = history == "all" and retrain.startswith(("always", "every:"))
    return size * (segments * (segments + 1) / 2 if grows else segments)
