"""A run whose model could not be written keeps its results, and a resume writes the model."""

from collections.abc import Iterable, Sequence

from labconsole.experiment.streaming.checkpoints import FinishedSegment
from labconsole.notices.runs import NotSaved
from labconsole.session.events import RunStarted, SegmentFinished, Stored, Warned


def unsaved_runs(events: Iterable[Stored]) -> set[int | None]:
    """Return the runs whose latest attempt could not save its model."""
    unsaved: set[int | None] = set()
    for event in sorted(events, key=lambda event: event.t_us):
        if isinstance(event, RunStarted):
            unsaved.discard(event.run_id)
        elif isinstance(event, Warned) and isinstance(event.notice, NotSaved):
            unsaved.add(event.run_id)
    return unsaved


def segments_of(run_id: int, events: Sequence[Stored]) -> list[FinishedSegment]:
    """Return all segments of a run that is done, from which its model is restored."""
    latest = {e.segment: e for e in events if isinstance(e, SegmentFinished) and e.run_id == run_id}
    return [FinishedSegment(e.retrained, e.retention) for _, e in sorted(latest.items())]
