"""How long the queue will take, judged by the pace of the segments done so far."""

from collections import defaultdict
from collections.abc import Sequence

from labconsole.tui.state.runs import Result


def seconds_left(results: Sequence[Result]) -> float | None:
    """None until a segment has finished. A variant not yet seen goes at the pace of all."""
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
        if result.status in ("queued", "running"):
            to_do[variant] += _rows_trained(result, planned) - rows
    if not done[None]:
        return None
    paces = {key: seconds[key] / rows for key, rows in done.items() if rows}
    return sum(rows * paces.get(variant, paces[None]) for variant, rows in to_do.items())


def _rows_trained(result: Result, segments: int) -> float:
    dataset = result.run.dataset
    size = dataset.rows / dataset.segments if dataset else 0.0
    return size * (segments if result.run.queued.incremental else segments * (segments + 1) / 2)
