"""These functions run on a cluster's workers."""

import faulthandler
import random
import socket
import sys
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
from labconsole.experiment.jobs.context import warm_up_once
from labconsole.experiment.jobs.execution import execute_job
from labconsole.experiment.jobs.job import Job
from labconsole.experiment.plan.options import with_options
from labconsole.experiment.recording.control import GRACE_SECONDS, Control
from labconsole.experiment.recording.idle import Baselines
from labconsole.experiment.recording.recording import Recording
from labconsole.experiment.streaming.job import StreamJob
from labconsole.experiment.streaming.predictions import part_of
from labconsole.experiment.tuning.trial import Configuration, Outcome, try_settings
from labconsole.learners.runtime import device_warning, limit_threads, resolve_device
from labconsole.power.identity import NO_METER, kind_of_spec
from labconsole.power.settings import MeterSettings
from labconsole.session.enums import Status
from labconsole.session.events import Warned
from labconsole.session.writing.environment import describe_environment
from labconsole.session.writing.start import MemorySink

# A meter sees the whole machine, so even a worker with many threads does one thing at a time.
_one_at_a_time = threading.Lock()
_armed = threading.Event()
_baselines: dict[str, Baselines] = defaultdict(Baselines)  # by client
# These draw from Python's global generator, in the worker's own thread and at any moment.
_DASK_MODULES_THAT_DRAW = ("dask.sizeof", "distributed.comm.core", "distributed.utils_comm")


def _leave_the_global_generator_to_the_model() -> None:
    """Give Dask its own generators, so that an outside model's seed repeats its result."""
    for name in _DASK_MODULES_THAT_DRAW:
        if getattr(module := sys.modules.get(name), "random", None) is random:
            vars(module)["random"] = random.Random()


def _exit_after(deadline: float | None) -> None:
    """Ends the worker if a run is stuck in native code. Dask starts another in its place."""
    if deadline is not None:
        seconds = max(deadline - time.monotonic(), 0) + GRACE_SECONDS
        faulthandler.dump_traceback_later(seconds, exit=True, file=2)
        _armed.set()
    elif _armed.is_set():
        faulthandler.cancel_dump_traceback_later()
        _armed.clear()


class _TaskControl(Control):
    """Stops once the scheduler drops the task, as after a cancel or the client's death."""

    def __init__(self) -> None:
        super().__init__(_exit_after)
        _leave_the_global_generator_to_the_model()
        self._worker = get_worker()
        # The profiler would sample the model's stack 100 times a second, on the model's bill.
        for name in ("profile", "profile-cycle"):
            if profiler := self._worker.periodic_callbacks.get(name):
                self._worker.loop.add_callback(profiler.stop)
        self._key = self._worker.get_current_task()

    def check(self) -> None:
        task = self._worker.state.tasks.get(self._key)
        if task is None or task.state == "cancelled":
            self.stopped_as = Status.CANCELLED
        super().check()

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            super().sleep(min(left, 1.0))


def identify() -> tuple[str, str]:
    """Return the machine's identity, which its containers share, and labconsole's version."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    return boot.read_text().strip() if boot.exists() else socket.gethostname(), __version__


def meter_problem(meter: MeterSettings) -> str | None:
    if not _one_at_a_time.acquire(blocking=False):
        return None  # a run has the meter open
    try:
        with closing(Recording()) as recording:
            recording.open_meters(meter)
    except LabError as error:
        return str(error)
    finally:
        _one_at_a_time.release()
    return None


def device_of_networks(requested: str) -> str:
    return resolve_device(requested, network=True)


def run_job(job: StreamJob, client: str, shared_machines: frozenset[str]) -> Shipment | None:
    """Return None if the job was cancelled before it began. A meter's fault raises LabError."""
    machine, _ = identify()
    shared = machine in shared_machines
    meter = job.plan.meter
    if shared and not kind_of_spec(meter.spec).per_process:
        meter = replace(meter, spec=NO_METER)
    if shared:
        meter = replace(meter, also=None)
    sink, control = MemorySink(), _TaskControl()
    with _one_at_a_time, ExitStack() as stack:
        if wanted := [key for key in ("save_models", "save_predictions") if getattr(job.plan, key)]:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="labconsole-"))
            job = replace(job, plan=with_options(job.plan, {k: f"{folder}/{k}" for k in wanted}))
        with closing(Recording(memory=sink, environment=describe_environment())) as recording:
            recording.open_meters(meter, frozenset({job.device()}))
            recording.baselines, recorder = _baselines[client], recording.recorder
            if no_cuda := device_warning(job.plan.device, bool(job.run.network)):
                recorder.warn(no_cuda, run_id=job.run.run_id)
            source = recording.meter.source
            try:
                recording.measure_idle(job.plan.idle, sleep=control.sleep)
            except Cancelled:
                return None
            execute_job(job, recording, control)
        saved = job.model_file(job.plan.save_models) if job.plan.save_models else None
        model = saved.read_bytes() if saved and saved.exists() else None
        part = part_of(file, job.run) if (file := job.predictions_file()) else None
        rows = part.read_bytes() if part and part.exists() else None
    # The client warns once about workers that share a machine, rather than with every run.
    events = [e for e in sink.events if not (shared and isinstance(e, Warned) and e.kind == "busy")]
    return Shipment(machine, shared, source, events, sink.samples, recorder.now_us(), model, rows)


def run_trial(job: Job, trial: Configuration) -> Outcome | None:
    control = _TaskControl()
    with _one_at_a_time:
        context = job.context(job.device())
        warm_up_once(job.spec, context)
        try:
            with limit_threads(context.threads):
                return try_settings(trial, job.stream, context, control.check)
        except Cancelled:
            return None
