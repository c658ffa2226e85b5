"""Turns a meter's outputs into readings whose times rise and whose gaps are all reported.

This is the one place that drops late samples and knows whether the meter is away.
"""

from dataclasses import replace
from itertools import groupby

import numpy as np

from labconsole.power.meter import Lost, Output
from labconsole.power.readings import Gap, Layout, Reading, SampleBatch

_GRACE_US = 500_000  # a shorter loss is reported only once it has ended
_OUTAGE_EVERY_US = 1_000_000
_IN_FLIGHT_US = 1_000_000  # a meter that has just come back holds its first samples for a while
_SILENCE_US = 10_000_000  # a meter that is silent for longer must not hold back finished segments
_BACKLOG_US = 2_000_000  # after a stall here, the sampler's backlog may take this long to arrive


def joined(outputs: list[Output]) -> list[Output]:
    """Neighbouring batches become one, since a batch costs much the same whatever its size."""
    result: list[Output] = []
    for layout, group in groupby(outputs, _joinable_layout):
        members = list(group)
        batches = [member for member in members if isinstance(member, SampleBatch)]
        result += members if layout is None else [SampleBatch.join(batches)]
    return result


def _joinable_layout(output: Output) -> Layout | None:
    return output.layout if isinstance(output, SampleBatch) and not output.after_gap else None


class Timeline:
    def __init__(self, start_us: int) -> None:
        self._last_us: int | None = None
        self._start_us = start_us
        self._promised_us = -1  # no sample at or before this time may be handed over
        self._first_reason: str | None = None
        self._latest_reason = ""
        self._next_outage_us = 0
        self._idle_since_us: int | None = None  # when a call first brought no outputs

    def accept(self, outputs: list[Output], now_us: int) -> list[Reading]:
        readings: list[Reading] = []
        for output in outputs:
            if isinstance(output, Lost):
                if self._first_reason is None:
                    self._first_reason = output.reason
                    self._next_outage_us = now_us + _GRACE_US
                self._latest_reason = output.reason
            elif isinstance(output, SampleBatch):
                readings += self._samples(output)
            else:
                readings.append(output)
        if outputs:
            self._idle_since_us = None
        elif self._first_reason is None and self._is_silent(now_us):
            self._first_reason = self._latest_reason = "the sampler sent nothing"
        if self._first_reason is not None and now_us >= self._next_outage_us:
            self._next_outage_us = now_us + _OUTAGE_EVERY_US
            readings.append(self._outage(now_us - _IN_FLIGHT_US, self._latest_reason))
        return readings

    def finish(self, end_us: int) -> list[Reading]:
        """Accounts for the time up to the end, if the samples stop short of it."""
        if self._since_us() >= end_us:
            return []
        reason = self._first_reason or "the meter's last samples never came"
        return [self._outage(end_us, reason), Gap(self._since_us(), end_us, reason)]

    def _is_silent(self, now_us: int) -> bool:
        if self._idle_since_us is None:
            self._idle_since_us = now_us
        waited_us = now_us - self._idle_since_us
        return now_us - self._since_us() > _SILENCE_US and waited_us > _BACKLOG_US

    def _since_us(self) -> int:
        return self._start_us if self._last_us is None else self._last_us

    def _outage(self, until_us: int, reason: str) -> Gap:
        self._promised_us = max(self._promised_us, self._since_us(), until_us)
        return Gap(self._since_us(), self._promised_us, reason, ongoing=True)

    def _samples(self, batch: SampleBatch) -> list[Reading]:
        before = np.maximum.accumulate(np.concatenate(([self._promised_us], batch.t_us)))
        rising = batch.t_us > before[:-1]
        if not rising.any():
            return []
        if not rising.all():
            batch = batch.part(rising)
        readings: list[Reading] = [batch]
        if self._first_reason is not None or batch.after_gap:
            first_us = int(batch.t_us[0])
            reason = self._first_reason or "the meter skipped samples"
            gap = Gap(min(self._since_us(), first_us), first_us, reason)
            readings = [gap, replace(batch, after_gap=True)]
            self._first_reason = None
        self._last_us = self._promised_us = int(batch.t_us[-1])
        return readings
