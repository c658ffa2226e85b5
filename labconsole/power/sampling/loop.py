"""This helper process reads one meter until its parent closes the pipe or dies."""

import contextlib
import logging
import os
import signal
import time
from dataclasses import replace

from labconsole.errors import LabError
from labconsole.helper_process import Parent
from labconsole.power.choice import MeterChoice, choose, with_roles
from labconsole.power.meter import Lost, Meter, MeterUnusable, Output, Request
from labconsole.power.readings import Layout, SampleBatch, monotonic_us
from labconsole.power.sampler import closing_seconds
from labconsole.power.sampling.timeline import joined

_logger = logging.getLogger("labconsole.power.sampling.loop")  # __name__ is __main__ here

_SEND_SECONDS = 0.1
_HEARTBEAT_SECONDS = 1.0
_RETRY_SECONDS = 0.5
_FLUSH_SECONDS = 1.0
_BACKLOG_BYTES = 256_000_000  # hours of samples; only a parent stopped with Ctrl+Z gets there


class SamplingLoop:
    """Sends (outputs, CPU seconds) soon after a read, and every second even with no outputs."""

    def __init__(self, parent: Parent, meter: Meter | None, choice: MeterChoice) -> None:
        self._parent = parent
        self._meter = meter
        self._choice = choice
        self._outputs: list[Output] = []
        self._layouts: dict[Layout, Layout] = {}
        self._last_sample_us = 0
        self._sent_at = 0.0
        self._overflowed = False

    def run(self) -> None:
        hurried = False
        while self._parent.connected:
            if self._meter is None:
                self._reopen()
            self.read()
            pause = _SEND_SECONDS if self._outputs else _HEARTBEAT_SECONDS
            if hurried or self._parent.pipe.backlog or time.monotonic() >= self._sent_at + pause:
                self._send()
            hurried = self._pause()

    def _pause(self) -> bool:
        """Waits for the next read. Returns True if the parent cut the wait short."""
        pipe, meter = self._parent.pipe, self._meter
        end = time.monotonic() + (meter.poll_seconds if meter else _RETRY_SECONDS)
        while pipe.receive(max(end - time.monotonic(), 0.0)):
            if meter and meter.hurry():
                return True
        return False

    def finish(self) -> None:
        end_us = monotonic_us()
        wait = closing_seconds(self._meter.sample_rate) if self._meter else 0
        deadline = time.monotonic() + (wait if self._parent.alive else 0)
        while self._meter and self._last_sample_us <= end_us and time.monotonic() < deadline:
            time.sleep(min(max(self._meter.poll_seconds / 10, 0.005), 0.1))
            self._meter.hurry()
            self.read()
        self._close_meter()
        self._send()
        self._parent.pipe.flush(timeout=_FLUSH_SECONDS)

    def read(self) -> None:
        if self._meter is None:
            return
        try:
            self._keep(self._meter.read())
        except Exception as error:
            _logger.debug("Reading the meter failed", exc_info=True)
            self._close_meter()
            self._outputs.append(_lost(error))

    def _close_meter(self) -> None:
        meter, self._meter = self._meter, None
        if meter is not None:
            with contextlib.suppress(Exception):  # a broken meter has been reported already
                self._keep(meter.close())

    def _reopen(self) -> None:
        try:
            meter, again = choose(self._choice.request)
        except LabError as error:
            self._outputs.append(_lost(error))
            return
        assert meter and again.info and self._choice.info
        if again.info.source == self._choice.info.source:
            self._meter = meter
        else:
            meter.close()
            self._outputs.append(Lost(f"Another kind of meter, {meter.source}, is on the port"))

    def _keep(self, outputs: list[Output]) -> None:
        for output in outputs:
            if isinstance(output, SampleBatch) and len(output.t_us):
                self._last_sample_us = int(output.t_us[-1])
        self._outputs += outputs

    def _send(self) -> None:
        self._sent_at = time.monotonic()
        outputs, self._outputs = self._outputs, []
        pipe = self._parent.pipe
        pipe.flush()
        if pipe.backlog > _BACKLOG_BYTES:
            self._overflowed = True
            return
        if self._overflowed:
            self._overflowed = False
            outputs.insert(0, Lost("labconsole took no samples from the sampler for too long"))
        times = os.times()
        cpu_seconds = time.process_time() + times.children_user + times.children_system
        cpu_seconds += self._meter.cpu_seconds() if self._meter else 0.0
        outputs = [
            self._with_roles(o) if isinstance(o, SampleBatch) else o for o in joined(outputs)
        ]
        pipe.send((outputs, cpu_seconds))

    def _with_roles(self, batch: SampleBatch) -> SampleBatch:
        roles = self._choice.request.settings.roles
        if not roles:
            return batch
        if batch.layout not in self._layouts:
            self._layouts[batch.layout] = with_roles(batch.layout, roles)
        return replace(batch, layout=self._layouts[batch.layout])


def _lost(error: Exception) -> Lost:
    if isinstance(error, MeterUnusable):
        return Lost(error.cause)
    return Lost(str(error) if isinstance(error, LabError) else f"The meter failed with {error!r}")


def main() -> None:
    parent = Parent()

    def leave(number: int, frame: object) -> None:
        parent.pipe.ended = True

    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, leave)

    job: Request | MeterChoice = parent.job
    if isinstance(job, MeterChoice):  # we take over from a sampling process that died
        loop = SamplingLoop(parent, None, job)
    else:
        try:
            meter, choice = choose(job)
        except LabError as error:
            _logger.debug("Opening the meter failed", exc_info=True)
            parent.pipe.send(str(error))
            return
        loop = SamplingLoop(parent, meter, choice)
        loop.read()
        parent.pipe.send((choice, meter.sound if meter else None))
        if meter is None:
            return
    try:
        loop.run()
    finally:
        loop.finish()


if __name__ == "__main__":
    main()
