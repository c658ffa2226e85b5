"""`Arrivals` says which labels are known after each step of a stream."""

import numpy as np
from numpy.typing import NDArray

from labconsole.data.columns.times import SECOND
from labconsole.data.streams.stream import Stream
from labconsole.errors import LabError
from labconsole.experiment.plan.delay import NO_DELAY, PERIODS, SECONDS_IN, Delay
from labconsole.tasks import Indices
from labconsole.text import plural


class Arrivals:
    """The labels that arrive at one step are a batch. Batches are numbered from 0.

    Step t predicts segment t and then takes its batch, if it has one. With no delay, batch t is
    segment t. All of this follows from the stream, so there is no state to save.
    """

    def __init__(self, stream: Stream, delay: Delay = NO_DELAY) -> None:
        self.row_steps = arrival_steps(stream, delay)
        self.order = np.argsort(self.row_steps, kind="stable")
        steps, sizes = np.unique(self.row_steps, return_counts=True)
        self.steps: list[int] = steps[steps < stream.segments].tolist()  # Each has one batch.
        self.sizes: list[int] = sizes[: len(self.steps)].tolist()
        self.first_predicted = self.steps[0] + 1 if self.steps else stream.segments
        self._starts: list[int] = np.append(0, np.cumsum(sizes)).tolist()
        self._batches = {step: batch for batch, step in enumerate(self.steps)}
        self._in_order = bool((np.diff(self.row_steps) >= 0).all())

    def batch_at(self, step: int) -> int | None:
        return self._batches.get(step)

    def span(self, first: int, last: int) -> slice:
        """Return where the batches from `first` to `last`, both included, lie in `order`."""
        return slice(self._starts[first], self._starts[last + 1])

    def rows(self, first: int, last: int) -> slice | Indices:
        """Return the stream's rows of these batches, in the stream's order."""
        span = self.span(first, last)
        return span if self._in_order else np.sort(self.order[span])


def arrival_steps(stream: Stream, delay: Delay) -> NDArray[np.int64]:
    """Return each row's step. It is `stream.segments` for a label that comes too late."""
    summary, timetable = stream.summary, stream.timetable
    steps = np.repeat(np.arange(stream.segments), summary.segment_sizes)[: len(stream.y)]
    if delay.unit in SECONDS_IN and (timetable is None or timetable.undated):
        cause = timetable.undated if timetable else "Name a column of dates with --time."
        raise LabError(
            f"--delay {delay.amount}{delay.unit} needs the dates of {summary.name}. {cause}"
        )
    if timetable and (delay.unit or summary.labelled_at):
        deadlines = timetable.deadlines
        if delay.unit == PERIODS:
            deadlines = timetable.before_periods(delay.amount)
        elif delay.unit:
            deadlines = deadlines - delay.amount * SECONDS_IN[delay.unit] * SECOND
        labelled = timetable.labelled[: len(steps)]
        steps = np.maximum(steps, np.searchsorted(deadlines, labelled, "right"))
    return np.minimum(steps + (0 if delay.unit else delay.amount), stream.segments)


def known_without_delay(stream: Stream, segments: int) -> NDArray[np.bool_]:
    """Return the rows whose labels exist when that many segments have passed."""
    return arrival_steps(stream, NO_DELAY) < segments


def first_after_labels(stream: Stream, delay: Delay, segments: int) -> int:
    """Return the first segment that is predicted once all those labels have arrived."""
    steps = arrival_steps(stream, delay)[known_without_delay(stream, segments)]
    return max(segments, int(steps.max(initial=-1)) + 1)


def check_scorable(stream: Stream, arrivals: Arrivals, scored_from: int = 0) -> None:
    """Refuses a temporal run in which no segment would be scored."""
    summary, first = stream.summary, arrivals.first_predicted
    if not stream.temporal or max(first, scored_from) < stream.segments:
        return
    fix = "Cut more with a smaller --segment-size or --period, or lower"
    if first < stream.segments:
        cause = f"and the first that could be scored is number {scored_from + 1}"
        fix += " --score-from or --tune-share."
    else:
        cause = "and no label arrives before the last"
        fix += f" --delay{' or check --labelled-at' if summary.labelled_at else ''}."
    raise LabError(f"{summary.name} has {plural(stream.segments, 'segment')}, {cause}. {fix}")
