"""The functions that run on a cluster's workers."""

import socket
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from distributed import get_worker

from labconsole import __version__
from labconsole.errors import Cancelled, LabError
from labconsole.experiment.cluster.shipment import Shipment
from labconsole.experiment.running.control import Control
from labconsole.experiment.running.idle import Baselines
from labconsole.experiment.running.job import Job, carry_out, warm_up_once
from labconsole.experiment.streaming.job import StreamJob
from labconsole.experiment.tuning.trial import Outcome, Trial, try_settings
from labconsole.learners.runtime import limit_threads, resolve_device
from labconsole.power.opening import open_sampler
from labconsole.power.settings import MeterSettings
from labconsole.session.environment import describe_environment
from labconsole.session.events import Warned
from labconsole.session.opening import MemorySink
from labconsole.session.recorder import Recorder

# These count one process's own CPU time or nothing, so workers on one machine cannot mix them up.
PRIVATE_METERS = ("estimate", "none")

# A meter sees the whole machine, so even a worker with many threads does one thing at a time.
_one_at_a_time = threading.Lock()
_baselines: dict[str, Baselines] = defaultdict(Baselines)  # by client


class _TaskControl(Control):
    """Stops once the scheduler drops the task, as after a cancel or the client's death."""

    def __init__(self) -> None:
        super().__init__()
        self._worker = get_worker()
        self._key = self._worker.get_current_task()

    def check(self) -> None:
        task = self._worker.state.tasks.get(self._key)
        if task is None or task.state == "cancelled":
            self.stopped_as = "cancelled"
        super().check()

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            super().sleep(min(left, 1.0))


def identify() -> tuple[str, str]:
    """The machine, which containers on it share, and labconsole's version."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    return boot.read_text().strip() if boot.exists() else socket.gethostname(), __version__


def meter_problem(meter: MeterSettings) -> str | None:
    if not _one_at_a_time.acquire(blocking=False):
        return None  # a run has the meter open
    try:
        open_sampler(meter).close()
    except LabError as error:
        return str(error)
    finally:
        _one_at_a_time.release()
    return None


def device_of_networks(requested: str) -> str:
    return resolve_device(requested, network=True)


def run_job(job: StreamJob, client: str, shared_machines: frozenset[str]) -> Shipment | None:
    """None if it was cancelled before it began. LabError if the meter cannot be opened."""
    machine, _ = identify()
    shared = machine in shared_machines
    meter = job.plan.meter
    if shared and meter.spec not in PRIVATE_METERS:
        meter = replace(meter, spec="none")
    sink, control = MemorySink(), _TaskControl()
    with _one_at_a_time, ExitStack() as stack:
        if job.plan.save_models:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="labconsole-"))
            job = replace(job, plan=replace(job.plan, save_models=folder))
        with closing(Recorder(sink, lambda _: None)) as recorder:
            recorder.attach(open_sampler(meter), meter, environment=describe_environment())
            source = recorder.meter[1].source
            try:
                _baselines[client].take(recorder, job.plan.idle, control.sleep)
            except Cancelled:
                return None
            recorder.emit(carry_out(job, recorder, control))
        saved = job.model_file(job.plan.save_models) if job.plan.save_models else None
        model = saved.read_bytes() if saved and saved.exists() else None
    # The client warns once about workers that share a machine, rather than with every run.
    events = [e for e in sink.events if not (shared and isinstance(e, Warned) and e.kind == "busy")]
    return Shipment(machine, shared, source, events, sink.samples, recorder.now_us(), model)


def run_trial(job: Job, trial: Trial) -> Outcome | None:
    control = _TaskControl()
    with _one_at_a_time:
        context = job.context(resolve_device(job.plan.device, bool(job.run.network)))
        warm_up_once(job, context)
        try:
            with limit_threads(context.threads):
                return try_settings(trial, job.stream, context, control.check)
        except Cancelled:
            return None
