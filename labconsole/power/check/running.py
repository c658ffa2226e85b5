"""Runs a check: an idle spell, then each known load on and off, while the meter is read."""

import json
import random
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from labconsole import files
from labconsole.errors import LabError
from labconsole.power.check.loads import CpuLoad, GpuLoad, KnownLoad, has_gpu
from labconsole.power.check.read_loss import measure_read_loss
from labconsole.power.check.remembered import remember_check
from labconsole.power.check.report import CheckReport, Observations, report_on
from labconsole.power.check.response import Pulse
from labconsole.power.check.wiring import PARTS
from labconsole.power.identity import AUTO, KINDS, kind_of, kind_of_spec
from labconsole.power.opening import open_sampler
from labconsole.power.pmd.confirmed import require_answers
from labconsole.power.readings import SampleBatch
from labconsole.power.sampler import Sampler
from labconsole.power.settings import MeterSettings
from labconsole.power.turns import Turn
from labconsole.progress import Progress, no_progress

SAVED_FORMAT_VERSION = 1
USUAL_SECONDS = 30.0
OPENING = "Opening the meter"  # the first step that `progress` hears of
_LEAST_SECONDS, _MOST_SECONDS = 2, 600
_IDLE_SHARE = 0.1
_PULSE_SHARE = 1 / 20
_SAMPLES_IN_A_PULSE = 5
_LEAST_PULSES = 3
_TICK_SECONDS = 0.2


class _CheckCancelled(Exception):
    pass


def run_check(
    settings: MeterSettings,
    *,
    seconds: float = USUAL_SECONDS,
    progress: Progress = no_progress,
    cancelled: Callable[[], bool] = lambda: False,
    save: Path | None = None,
) -> CheckReport | None:
    """Opens the meter, checks it and remembers the outcome. Returns None if it was cancelled.

    A slow meter takes longer than `seconds`. `save` is a file for the raw bytes and readings.
    """
    if not _LEAST_SECONDS <= seconds <= _MOST_SECONDS:
        raise LabError(
            f"A check cannot last {seconds:g} seconds. "
            f"Give from {_LEAST_SECONDS} to {_MOST_SECONDS}."
        )
    if not kind_of_spec(settings.spec).has_readings:
        raise LabError("The meter none has no readings to check. Name another with --meter.")
    if save:
        if save.exists():
            raise LabError(f"{save} exists already. Give --save a new name.")
        files.check_writable(save.parent, "--save")

    def waiting(message: str | None) -> None:
        if cancelled():
            raise _CheckCancelled
        if message:
            progress(message, 0.0)

    with tempfile.TemporaryDirectory(prefix="labconsole-") as folder, closing(Turn()) as turn:
        capture = Path(folder) / "bytes.jsonl"
        try:
            turn.take(waiting)
            seen = _observe(settings, seconds, progress, cancelled, capture if save else None)
        except _CheckCancelled:
            return None
        except LabError:
            if save and capture.exists():  # a meter that will not open is worth a bug report too
                _save(save, capture, [])
            raise
        report = report_on(seen)
        if save:
            _save(save, capture, _entries(seen, report, with_samples=not capture.exists()))
    if not kind_of(seen.info.source).per_process:  # an estimate has no wiring and no lag
        try:
            remember_check(seen.info, report.outcome)
        except LabError as error:
            report.notes.append(f"The outcome is not remembered. {error}")
    return report


def _observe(
    settings: MeterSettings,
    seconds: float,
    progress: Progress,
    cancelled: Callable[[], bool],
    capture: Path | None,
) -> Observations:
    progress(OPENING, 0.0)
    with ExitStack() as stack:
        sampler = _open(settings, capture)
        check = _Check(stack.enter_context(closing(sampler)), settings, progress, cancelled)
        cpu = stack.enter_context(closing(CpuLoad()))
        loads: list[KnownLoad] = [cpu]
        check.seen.busy_cores = cpu.cores
        # On a meter with sockets, the GPU's cables may be where the CPU's are expected.
        sockets = sampler.sound.nominal_volts and kind_of(sampler.info.source).measured
        if has_gpu() and (sampler.info.sees_gpu or sockets):
            try:
                gpu = GpuLoad(lambda: check.tick("Starting the GPU"))
                loads.append(stack.enter_context(closing(gpu)))
            except LabError as error:
                check.seen.obstacles.append(str(error))
        check.run(loads, seconds)
        check.seen.readings += sampler.close()
    if "nvml" in check.seen.info.source.split("+"):
        try:
            seconds_lost = measure_read_loss(lambda: check.tick("Testing the GPU's counter"))
            check.seen.read_loss_seconds = seconds_lost
        except LabError as error:
            check.seen.obstacles.append(str(error))
    return check.seen


def _open(settings: MeterSettings, capture: Path | None) -> Sampler:
    """`auto` would pass over a PMD whose cables are swapped, and that is the one to check."""
    devices = ("cpu", "cuda") if has_gpu() else ("cpu",)
    opened = partial(open_sampler, devices=devices, judged=False, capture=capture)
    if settings.spec == AUTO:
        require_answers()
    for kind in KINDS.values() if settings.spec == AUTO else ():
        if kind.wired_by_hand and kind.auto_reason:
            with suppress(LabError):
                return opened(replace(settings, spec=kind.name))
    return opened(settings)


class _Check:
    def __init__(
        self,
        sampler: Sampler,
        settings: MeterSettings,
        progress: Progress,
        cancelled: Callable[[], bool],
    ) -> None:
        self.seen = Observations(sampler.info, sampler.sound, settings.roles)
        self._sampler = sampler
        self._progress = progress
        self._cancelled = cancelled
        self._waited, self._total = 0.0, 1.0
        self._random = random.Random(0)

    def run(self, loads: list[KnownLoad], seconds: float) -> None:
        length = max(seconds * _PULSE_SHARE, _SAMPLES_IN_A_PULSE / self.seen.info.sample_rate)
        idle = max(seconds * _IDLE_SHARE, length)
        count = max(round((seconds - idle - length) / len(loads) / (2 * length)), _LEAST_PULSES)
        self._total = length + idle + len(loads) * count * 2 * length
        self._wait(length, "Idle")  # opening the meter and starting the GPU were work too
        start = time.monotonic()
        self._wait(idle, "Idle")
        self.seen.idle = (start, time.monotonic())
        for load in loads:
            try:
                pulses = [self._pulse(load, length) for _ in range(count)]
            except LabError as error:
                self.seen.obstacles.append(str(error))
            else:
                self.seen.pulses[load.part], self.seen.loads[load.part] = pulses, load.description

    def _pulse(self, load: KnownLoad, length: float) -> Pulse:
        """Pulses vary in length, so that their edges do not keep in step with the samples."""
        what = f"Loading {PARTS[load.part]}"
        on = load.switch(True)
        self._wait(length * self._random.uniform(0.9, 1.1), what)
        off = load.switch(False)
        self._wait(length * self._random.uniform(0.9, 1.1), what)
        return Pulse(on - length * 0.9, on, off, time.monotonic())

    def _wait(self, seconds: float, what: str) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            time.sleep(step := min(left, _TICK_SECONDS))
            self._waited += step
            self.tick(what)

    def tick(self, what: str) -> None:
        if self._cancelled():
            raise _CheckCancelled
        self.seen.readings += self._sampler.drain()
        self._progress(what, min(self._waited / self._total, 1.0))


def _entries(seen: Observations, report: CheckReport, *, with_samples: bool) -> Iterator[object]:
    yield {"meter": seen.info.description, "outcome": report.outcome.to_json()}
    yield {"idle": seen.idle, "pulses": seen.pulses}
    layout = None
    for batch in seen.readings if with_samples else ():
        if isinstance(batch, SampleBatch):
            if batch.layout != layout:
                yield {"layout": asdict(layout := batch.layout)}
            voltages = None if batch.voltages is None else batch.voltages.tolist()
            readings = batch.readings.tolist()
            yield {"t_us": batch.t_us.tolist(), "readings": readings, "voltages": voltages}


def _save(path: Path, capture: Path, entries: Iterable[object]) -> None:
    lines = [{"labconsole_meter_check": SAVED_FORMAT_VERSION}, *entries]
    head = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
    files.write_whole(path, head + (capture.read_bytes() if capture.exists() else b""))
