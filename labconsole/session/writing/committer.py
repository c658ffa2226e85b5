"""A `Committer` writes a recorder's events to its sink, and announces them once they are safe."""

import logging
import time
from collections.abc import Callable, Sequence

from labconsole.errors import LabError
from labconsole.session import events as ev
from labconsole.session.writing.store import RawSamples, Sink

Listener = Callable[[ev.Event], None]

_CHECKPOINT_SECONDS = 60.0


class Committer:
    """While it rests, its file is closed: events are announced and kept, and samples dropped."""

    def __init__(self, sink: Sink, listener: Listener) -> None:
        self.failure: str | None = None
        self.committed_segment: dict[int, int] = {}  # by run
        self.resting = False
        self.last_heartbeat_us = 0
        self.listener = listener
        self._sink = sink
        self._unwritten: list[ev.Stored] = []  # the events of a rest
        self._checkpointed_at = time.monotonic()

    def commit(
        self,
        events: list[ev.Stored],
        samples: Sequence[RawSamples],
        heartbeat: ev.Heartbeat,
        *,
        checkpoint: bool,
    ) -> None:
        if self.failure:
            return
        if self.resting:
            self._unwritten += events
            self._announce(events)
            return
        try:
            self._sink.write([*self._unwritten, *events, heartbeat], samples)
            self._unwritten, self.last_heartbeat_us = [], heartbeat.t_us
            self._announce([*events, heartbeat])
            if checkpoint or time.monotonic() - self._checkpointed_at > _CHECKPOINT_SECONDS:
                self._checkpointed_at = time.monotonic()
                self._sink.checkpoint()
        except LabError as error:
            self.fail(str(error))

    def rest(self) -> None:
        self.resting = True
        self._sink.close()

    def wake(self, sink: Sink) -> None:
        self._sink, self.resting = sink, False

    def close(self) -> None:
        if not self.resting:
            self._sink.close()

    def fail(self, message: str) -> None:
        if self.failure is None:
            self.failure = message
            self.notify(ev.RecordingFailed(message))

    def notify(self, event: ev.Event) -> None:
        try:
            self.listener(event)
        except Exception:  # a faulty display must not cost the recording
            logging.getLogger(__name__).exception("A listener failed")

    def _announce(self, events: Sequence[ev.Stored]) -> None:
        for event in events:
            if isinstance(event, ev.SegmentFinished):
                self.committed_segment[event.run_id] = event.segment
            if not isinstance(event, ev.PROGRESS):
                self.notify(event)
