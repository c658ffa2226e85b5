"""Reads a meter in a separate process, so that imports and garbage collection cannot stall it."""

import contextlib
import threading
import time
from typing import Any

from labconsole.helper_process import Child
from labconsole.power.choice import MeterChoice
from labconsole.power.meter import Lost, Output, SoundReadings
from labconsole.power.readings import MeterInfo, Reading, monotonic_us
from labconsole.power.sampler import Sampler, closing_seconds
from labconsole.power.sampling.judge import Judge
from labconsole.power.sampling.timeline import Timeline, joined

LOOP_MODULE = "labconsole.power.sampling.loop"
CLOSING_SECONDS = 2.0
_HUNG_SECONDS = 20.0
_RESTART_SECONDS = 1.0
_HURRY_SECONDS = 0.04


class ProcessSampler(Sampler):
    def __init__(
        self,
        child: Child,
        info: MeterInfo,
        choice: MeterChoice,
        sound: SoundReadings,
        early: list[Any],
    ) -> None:
        self.info = info
        self.sound = sound
        # On this side, so that it remembers the channels through a restart of the process.
        self._judge = Judge(sound, info.sample_rate, info.check) if choice.request.judged else None
        self._child = child
        self._choice = choice
        self._timeline = Timeline(monotonic_us())
        self._lock = threading.Lock()
        self._closed = False
        self._next_hurry = 0.0
        self._outputs: list[Output] = list(choice.notices)
        self._earlier_cpu_seconds = self._child_cpu_seconds = 0.0
        self._heard_at = self._started_at = time.monotonic()
        self._collect(early)

    @property
    def pid(self) -> int:
        return self._child.process.pid

    def cpu_seconds(self) -> float:
        return self._earlier_cpu_seconds + self._child_cpu_seconds

    def drain(self) -> list[Reading]:
        with self._lock:
            if self._closed:
                return []
            self._collect(self._child.pipe.receive())
            self._keep_child_alive()
            return self._readings()

    def hurry(self) -> None:
        with self._lock:
            if not self._closed and time.monotonic() >= self._next_hurry:
                self._next_hurry = time.monotonic() + _HURRY_SECONDS
                self._child.pipe.send("hurry")

    def close(self) -> list[Reading]:
        end_us = monotonic_us()
        with self._lock:
            if self._closed:
                return []
            self._closed = True
            pipe = self._child.pipe
            pipe.close_sending()
            timeout = closing_seconds(self.info.sample_rate) + CLOSING_SECONDS
            while messages := pipe.wait_for_messages(timeout):
                self._collect(messages)
            self._child.stop(0.5)
            return self._readings() + self._timeline.finish(end_us)

    def _collect(self, messages: list[Any]) -> None:
        for outputs, cpu_seconds in messages:
            self._outputs += outputs
            self._child_cpu_seconds = max(self._child_cpu_seconds, cpu_seconds)
            self._heard_at = time.monotonic()

    def _readings(self) -> list[Reading]:
        outputs, self._outputs = joined(self._outputs), []
        if self._judge:
            outputs = self._judge.review(outputs)
        return self._timeline.accept(outputs, monotonic_us())

    def _keep_child_alive(self) -> None:
        now = time.monotonic()
        hung = now - self._heard_at > _HUNG_SECONDS
        if not hung and not self._child.pipe.ended:
            return
        self._outputs.append(Lost(f"The sampler's process {'hung' if hung else 'ended'}"))
        self._child.process.kill()
        self._child.pipe.close()
        if self._child.process.poll() is None or now - self._started_at < _RESTART_SECONDS:
            return
        self._earlier_cpu_seconds, self._child_cpu_seconds = self.cpu_seconds(), 0.0
        self._heard_at = self._started_at = now
        with contextlib.suppress(OSError):  # out of processes or memory: try again in a second
            self._child = Child(LOOP_MODULE, self._choice)
