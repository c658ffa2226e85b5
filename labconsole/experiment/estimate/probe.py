"""A probe times one model on ever more of a dataset's rows, until its budget is spent.

It runs in a helper process, so a model that hangs, crashes or seeds a global generator cannot
affect the caller.
"""

import math
import os
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from labconsole.data.streams.splitting import HELD_OUT_SHARE
from labconsole.data.streams.stream import Stream
from labconsole.errors import Cancelled
from labconsole.experiment.jobs.context import warm_up_once
from labconsole.experiment.jobs.spec import RunSpec
from labconsole.experiment.plan.policies import Policy
from labconsole.experiment.streaming.model import StreamModel, unmeasured
from labconsole.experiment.streaming.scoring import score
from labconsole.helper_process import Child
from labconsole.learners.base import Context, Monitor
from labconsole.learners.registry import full_settings, imported_info
from labconsole.learners.runtime import limit_threads

# A helper process is ended when a warm-up, or a single fit, has taken this long.
_WARM_UP_SECONDS, FIT_SECONDS = 60, 20
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 150, 40_000, 10_000_000
_GROWTH = 4  # Each size has this many times the rows of the last.
_MOST_UPDATES = 200
_POLL_SECONDS = 0.05

Clock = Callable[[], float]


class Timing(NamedTuple):
    """This holds one fit, which may have been stopped, and a prediction after it."""

    rows: int
    seconds: float
    epochs: int  # Boosting rounds count as epochs.
    epoch_seconds: float
    finished: bool
    row_seconds: float | None  # A prediction takes this long for each row.
    score_seconds: float | None


@dataclass(frozen=True)
class Probe:
    spec: RunSpec
    context: Context
    stream: Stream
    fit_rows: int  # No larger fit is of interest.
    predicted_rows: int  # A usual call predicts this many.
    budget: float
    clock: Clock
    fit_seconds: int = field(default_factory=lambda: FIT_SECONDS)

    @property
    def settings(self) -> Mapping[str, Any]:
        return full_settings(self.spec.model, self.spec.changed)

    def timings(self) -> Iterator[Timing]:
        signal.alarm(_WARM_UP_SECONDS)  # The signal ends even a call into native code.
        warm_up_once(self.spec, self.context)
        with limit_threads(self.context.threads):
            yield from self._climb()

    def _climb(self) -> Iterator[Timing]:
        began = self.clock()
        batch = self.settings.get("batch_size")
        whole_batch = int(batch / (1 - HELD_OUT_SHARE)) if isinstance(batch, int) else 0
        largest = min(self.fit_rows, len(self.stream.y))
        rows = first = min(max(_FEWEST_ROWS, whole_batch), largest)
        while True:
            model = self._model(rows)
            left = self.budget - (self.clock() - began)
            # The last size gets what is left, since a fit that ends shows its count of epochs.
            yield (timing := self._time(model, 0, left if rows == largest else left / 3))
            following = min(rows * _GROWTH, largest)
            shortest = timing.seconds - timing.epoch_seconds * max(timing.epochs - 2, 0)
            if self.clock() + shortest * following / rows > began + self.budget:
                # Without epochs, only a second size shows how the time grows.
                second = rows == first and not timing.epochs and shortest < self.fit_seconds / 10
                following = min(2 * rows, largest) if second else rows
            if following == rows:
                break
            rows = following
        for batch in range(1, len(model.arrivals.steps)) if model.incremental else ():
            left = self.budget - (self.clock() - began)
            if not timing.finished or (batch > 1 and timing.seconds > left):
                break
            yield (timing := self._time(model, batch, max(left, self.budget / 3)))

    def _model(self, rows: int) -> StreamModel:
        spec, stream = self.spec, self.stream
        if not imported_info(spec.model).incremental:
            stream = thinned(stream, rows)
        sizes = (rows,) * min(len(stream.y) // rows, _MOST_UPDATES)
        stream = replace(stream, summary=replace(stream.summary, segment_sizes=sizes))
        return StreamModel(spec.model, spec.changed, self.context, stream, Policy(), spec.decision)

    def _time(self, model: StreamModel, batch: int, seconds: float) -> Timing:
        signal.alarm(self.fit_seconds)
        # A stopped fit can be scaled only if the settings say how long it could have gone on.
        watch = _Stopwatch(self.clock, seconds if most_epochs(self.settings) else math.inf)
        rows, finished = model.arrivals.sizes[batch], False
        try:
            model.fit(batch, watch, unmeasured)
            finished = True
        except BaseException:  # Some libraries replace what a callback raises.
            if not watch.stopped:
                raise
        spent, row_seconds, score_seconds = watch.read(), None, None
        x = self.stream.x[: min(self.predicted_rows, max(rows, _FEWEST_ROWS))]
        with suppress(*() if finished else (Exception,)):  # A stopped booster has no trees.
            prediction, predicted = model.predict(x, batch, unmeasured), watch.read()
            score(self.stream.y[: len(x)], prediction)
            row_seconds, score_seconds = (predicted - spent) / len(x), watch.read() - predicted
        ends = watch.epoch_ends
        lengths = np.diff(ends) if len(ends) > 1 else ends or [0.0]
        epoch_seconds = float(np.mean(lengths))
        return Timing(rows, spent, len(ends), epoch_seconds, finished, row_seconds, score_seconds)


class _Stopwatch(Monitor):
    def __init__(self, clock: Clock, seconds: float) -> None:
        self.epoch_ends: list[float] = []
        self.stopped = False
        self._clock, self._began, self._seconds = clock, clock(), seconds

    def read(self) -> float:
        return self._clock() - self._began

    def epoch(self, *_: object, **__: object) -> None:
        self.epoch_ends.append(self.read())
        # A second epoch tells the cost of setting up from that of an epoch, so it is worth a wait.
        allowed = self._seconds if len(self.epoch_ends) > 1 else max(self._seconds, FIT_SECONDS / 5)
        if self.epoch_ends[-1] > allowed:
            self.stopped = True
            raise Cancelled


def most_epochs(settings: Mapping[str, Any]) -> int | None:
    most = settings.get("epochs", settings.get("rounds"))
    return most if isinstance(most, int) else None


def thinned(stream: Stream, rows: int = _MOST_ROWS) -> Stream:
    """Keep at most so many rows, spread evenly so that a sorted table shows all its classes."""
    rows = min(rows, len(stream.y), max(_MOST_CELLS // stream.summary.features, _FEWEST_ROWS))
    kept = np.arange(rows) * len(stream.y) // rows
    x, y = stream.x[kept], stream.y[kept]
    return replace(stream, x=x, y=y, x_test=x[:0], y_test=y[:0], timetable=None)


class Prober:
    """It keeps one helper process for all probes, so that each library is imported once."""

    def __init__(self) -> None:
        self._child: Child | None = None

    def time(self, probe: Probe, waiting: Callable[[], object]) -> list[Timing] | str:
        """Return the timings, or how the model failed. `waiting` may raise to give up."""
        if self._child:
            self._child.pipe.send(probe)
        child = self._child = self._child or Child(__package__, probe)
        heard: list[Timing | str | None] = []
        while all(isinstance(message, Timing) for message in heard):
            waiting()
            status = child.process.poll()
            child.pipe.flush(_POLL_SECONDS)
            heard += child.pipe.receive(_POLL_SECONDS)
            if status is not None:
                self.close()
                hung = status == -signal.SIGALRM
                heard.append("was too slow to time" if hung else "crashed when it was timed")
        failure = next(message for message in heard if not isinstance(message, Timing))
        return failure or [message for message in heard if isinstance(message, Timing)]

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(ProcessLookupError):  # The group has whatever the model started.
                os.killpg(child.process.pid, signal.SIGKILL)
            child.stop(1)
