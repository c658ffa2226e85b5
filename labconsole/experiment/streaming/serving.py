"""`serve` measures what a run's final model costs to serve, at each batch size, and to start.

One call is far shorter than a meter's sample, so the model predicts in a loop. The loop is cut
into rounds, each an unbilled phase, and their scatter gives the interval in the `serving` view.
"""

import time
import warnings
from array import array
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from labconsole import text
from labconsole.data.encoding.raw_rows import RawRows
from labconsole.data.streams.stream import Stream
from labconsole.experiment.jobs.context import RunContext
from labconsole.experiment.jobs.spec import RunSpec
from labconsole.experiment.recording.coverage import sees
from labconsole.experiment.recording.interference import OtherProcesses
from labconsole.helper_process import Child
from labconsole.learners.base import Features, Learner
from labconsole.learners.saving.files import save_model
from labconsole.learners.saving.model import SavedModel
from labconsole.notices.commands import NotStarted
from labconsole.notices.runs import NotServed
from labconsole.power.identity import kind_of
from labconsole.session.enums import PhaseName
from labconsole.session.events import ServingMeasured
from labconsole.session.writing.pending import Phase
from labconsole.session.writing.recorder import Recorder

ROUNDS = 6
SAMPLES_A_ROUND = 8
LEAST_ROUND_SECONDS = 0.15
# A meter may be slower than it says. The rounds are then made longer, this many times at most.
_MOST_TRIES = 3
_LARGEST_BATCH_BYTES = 1_000_000_000
_MOST_ROWS = 2000  # The loop goes round this many, unless a batch is larger.
_POLL_SECONDS = 0.01

_started: WeakKeyDictionary[Recorder, set[str]] = WeakKeyDictionary()


def serve(
    running: RunContext,
    spec: RunSpec,
    stream: Stream,
    learner: Learner,
    x: Features,
    batches: Sequence[int],
) -> None:
    """Predict rows of `x` in each batch size. A failure is a warning, since the run is whole."""
    names = stream.summary.class_names
    model = SavedModel(spec.model, learner, names, (), origin={}, segments=0, save_model=save_model)
    # This watch is separate from the run's, since the run's joules are not at stake.
    others = OtherProcesses(running.run.recorder)
    for batch in dict.fromkeys(batches):
        try:
            with running.control.measuring(), others.watching(), warnings.catch_warnings():
                warnings.simplefilter("ignore")  # The rows may hold categories that are new.
                _measure(running, _Loop(running, model, x[: max(batch, _MOST_ROWS)], batch))
        except Exception as error:
            running.control.check()
            notice = NotServed(batch, f"{type(error).__name__}: {error}")
            running.run.recorder.warn(notice, run_id=running.run.run_id)
    if spec.model not in (started := _started.setdefault(running.run.recorder, set())):
        with running.control.measuring(), others.watching():
            status = _start_a_job(running, spec)
        if status:
            running.run.recorder.warn(NotStarted(status), run_id=running.run.run_id)
        else:
            started.add(spec.model)
    others.warn("serving", running.run.run_id)


def _start_a_job(running: RunContext, spec: RunSpec) -> int:
    """Measure a process that gets as far as a job's first row, and return its exit status."""
    with running.run.phase(PhaseName.START_UP, billed=False):
        job = (spec.model, running.context, dict(spec.changed))
        child = Child("labconsole.deployment.start_up", job)
        try:
            while (status := child.process.poll()) is None:
                child.pipe.flush()
                running.control.check()
                time.sleep(_POLL_SECONDS)
        finally:
            child.stop(0)
    return status


def _raw_batches(model: SavedModel, x: RawRows, batch: int) -> Callable[[int], Any]:
    """Return what gives the batch at a place as a caller would: a dict, or else a DataFrame."""
    # The cells have been read once, so they have lost their file's spelling.
    schema = tuple(
        replace(
            column,
            decimal=".",
            unit="",
            date_order=None,
            date_format=None,
            clock=None,
            date_parts=None,
        )
        for column in model.context.schema
    )
    model.context, frame = replace(model.context, schema=schema), x.to_pandas(schema)
    if batch > 1:
        return lambda start: frame[start : start + batch]
    return frame.astype(object).where(frame.notna(), None).to_dict("records").__getitem__


class _Loop:
    """Predicts batch after batch, going round the rows."""

    def __init__(self, running: RunContext, model: SavedModel, x: Features, batch: int) -> None:
        if (size := batch * x[:1].nbytes) > _LARGEST_BATCH_BYTES:
            raise MemoryError(f"one batch is {text.size(size)}. Give --serve a smaller size.")
        self.batch = batch
        rows, learner = x[np.arange(len(x) + batch - 1) % len(x)], model.learner
        # A model may write to its input.
        self._batch_at: Callable[[int], Any] = lambda start: rows[start : start + batch].copy()
        if isinstance(rows, RawRows):
            self._batch_at, learner = _raw_batches(model, rows, batch), model
        self._starts = cycle(start * batch % len(x) for start in range(len(x)))
        # This avoids `answer_of`, whose call would count as the model's latency.
        self._predict = learner.predict if running.context.regression else learner.predict_proba
        self._check = running.control.check

    def run(self, seconds: float) -> "array[float]":
        """Predict for this long, and at least once. Return each call's seconds."""
        latencies, clock = array("d"), time.perf_counter
        end = clock() + seconds
        for start in self._starts:
            rows = self._batch_at(start)
            before = clock()
            self._predict(rows)
            after = clock()
            latencies.append(after - before)
            self._check()
            if after >= end:
                break
        return latencies


def _measure(running: RunContext, loop: _Loop) -> None:
    recorder = running.run.recorder
    meter = recorder.meter[1]
    # An estimate reads its counter at a phase's very edges, so it needs no samples between.
    sampled = sees(meter, running.context.device) and not kind_of(meter.source).per_process
    period = 1 / meter.sample_rate if sampled and meter.sample_rate else 0.0
    shortest = (meter.check or kind_of(meter.source)).shortest_phase_seconds if sampled else 0
    seconds = max(LEAST_ROUND_SECONDS, (SAMPLES_A_ROUND + 1) * period, 2 * (shortest or 0))
    for _ in range(_MOST_TRIES):
        rounds = _rounds(running, loop, seconds)
        recorder.sync()
        usual = np.median([phase.energy.samples if phase.energy else 0 for phase, _ in rounds])
        if not sampled or usual >= SAMPLES_A_ROUND:
            break
        seconds *= min((SAMPLES_A_ROUND + 2) / max(float(usual), 1), 5)
    median, p99 = np.percentile(np.concatenate([each for _, each in rounds]), [50, 99])
    for phase, latencies in rounds:
        running.run.emit(
            ServingMeasured,
            phase_id=phase.started.phase_id,
            batch=loop.batch,
            calls=len(latencies),
            median_seconds=float(median),
            p99_seconds=float(p99),
        )


def _rounds(running: RunContext, loop: _Loop, seconds: float) -> list[tuple[Phase, "array[float]"]]:
    """The loop also runs before and after the rounds.

    That pays for the first calls, and keeps an idle machine out of a slow meter's edge samples.
    """
    rounds = []
    loop.run(seconds / 2)
    for _ in range(ROUNDS):
        with running.run.phase(PhaseName.SERVE, billed=False) as phase:
            latencies = loop.run(seconds)
        rounds.append((phase, latencies))
    loop.run(seconds / 4)
    return rounds
