"""One meter's samples on the session's clock, and the energy of the phases marked on them."""

import json
import socket
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from labconsole.notices.base import Notice
from labconsole.notices.meters import NoSamples, OfSecondMeter, SampleGap
from labconsole.power.identity import kind_of
from labconsole.power.integration import Integrator
from labconsole.power.readings import (
    Flagged,
    Gap,
    Layout,
    MeterInfo,
    Outage,
    Reading,
    SampleBatch,
)
from labconsole.power.sampler import Sampler
from labconsole.session.events import MeterOpened, MeterSilent, PowerSamples, SamplesLost, Warned
from labconsole.session.writing.store import RawSamples

# A sampler that says nothing for this long must not hold back finished segments any more.
_SILENCE_US = 10_000_000
_BACKLOG_US = 2_000_000  # after a stall here, the sampler's backlog may take this long to arrive


@dataclass(frozen=True, slots=True)
class FlaggedSpan:
    """An interval whose phases get a flag."""

    start_us: int
    end_us: int
    flag: str
    meter_id: int | None = None  # None is each phase's own meter


@dataclass
class DrainResult:
    """What one drain of a sampler gave."""

    raw: list[RawSamples] = field(default_factory=list)
    live: list[PowerSamples | MeterSilent] = field(default_factory=list)
    stored: list[SamplesLost | Warned] = field(default_factory=list)
    flagged: list[FlaggedSpan] = field(default_factory=list)


class Track:
    def __init__(
        self, sampler: Sampler, opened: MeterOpened, origin_us: int, next_stretch: Callable[[], int]
    ) -> None:
        self.sampler, self.opened = sampler, opened
        self.meter_id = opened.meter_id
        self.second = opened.beside_meter_id is not None
        self.integrator = Integrator()
        self.finished = False
        # No sample up to this time is still to come.
        self.horizon_us = opened.t_us if kind_of(opened.source).has_readings else sys.maxsize
        self._origin_us = origin_us
        self._next_stretch = next_stretch
        self._stretch: tuple[int, Layout] | None = None
        self._silent: MeterSilent | None = None
        self._unanswered_since_us = sys.maxsize

    @staticmethod
    def describe(info: MeterInfo, **more: Any) -> MeterOpened:
        """The event for a meter. `more` are the fields that the meter cannot know."""
        kind = kind_of(info.source)
        return MeterOpened(
            host=socket.gethostname(),
            source=info.source,
            description=info.description,
            reason=info.reason,
            sample_rate=info.sample_rate,
            measured=kind.measured,
            stated_error=info.stated_error or kind.stated_error or None,
            shortest_phase=info.check.shortest_phase_seconds
            if info.check
            else kind.shortest_phase_seconds,
            check_outcome=json.dumps(info.check.to_json()) if info.check else None,
            **more,
        )

    def drain(self, now_us: int) -> DrainResult:
        return self._take(self.sampler.drain(), now_us)

    def close(self, now_us: Callable[[], int]) -> DrainResult:
        """Close the sampler, and take its last readings."""
        result = self._take(self.sampler.close(), now_us())
        if self._silent:
            self._lose(self._silent.since_us, now_us(), self._silent.reason, result)
        self.horizon_us, self.finished = sys.maxsize, True
        return result

    def _take(self, readings: Sequence[Reading], now_us: int) -> DrainResult:
        result = DrainResult()
        origin = self._origin_us
        self._unanswered_since_us = (
            sys.maxsize if readings else min(self._unanswered_since_us, now_us)
        )
        for reading in readings:
            match reading:
                case SampleBatch():
                    self._take_samples(reading, result)
                case Gap(start_us, end_us, reason) if end_us > origin:
                    self._lose(max(start_us - origin, 0), end_us - origin, reason, result)
                case Outage(since_us, until_us, reason):
                    self._fall_silent(max(since_us - origin, 0), until_us - origin, reason, result)
                case Notice():
                    self._warn(now_us, reading, result)
                case Flagged(start_us, end_us, notice) if end_us > origin:
                    span = start_us - origin, end_us - origin
                    result.flagged.append(FlaggedSpan(*span, notice.kind, self.meter_id))
                    self._warn(now_us, notice, result)
        if (
            now_us - self.horizon_us > _SILENCE_US
            and now_us - self._unanswered_since_us > _BACKLOG_US
        ):
            since_us = self._silent.since_us if self._silent else self.horizon_us
            self._fall_silent(since_us, now_us - 1_000_000, "the sampler sent nothing", result)
        return result

    def _take_samples(self, batch: SampleBatch, result: DrainResult) -> None:
        t_us = batch.t_us - self._origin_us
        batch = replace(batch, t_us=t_us)
        if len(t_us) and t_us[0] <= self.horizon_us:
            batch = batch.part(slice(int(t_us.searchsorted(self.horizon_us, side="right")), None))
        if batch.after_gap:
            self._stretch = None
        if not len(batch.t_us):
            return
        if self._silent:
            self._lose(self._silent.since_us, int(batch.t_us[0]), self._silent.reason, result)
        if self._stretch is None or self._stretch[1] != batch.layout:
            self._stretch = (self._next_stretch(), batch.layout)
        stretch_id, layout = self._stretch
        watts = layout.channel_watts(batch.readings, batch.voltages)
        self.integrator.add(stretch_id, layout, batch.t_us, watts)
        self.horizon_us = int(batch.t_us[-1])
        result.raw.append(RawSamples(self.meter_id, stretch_id, batch))
        result.live.append(
            PowerSamples(self.meter_id, stretch_id, layout, batch.t_us, watts, second=self.second)
        )

    def _fall_silent(self, since_us: int, until_us: int, reason: str, result: DrainResult) -> None:
        self._stretch = None
        self.horizon_us = max(self.horizon_us, until_us)
        if self._silent is None:
            self._warn(self.horizon_us, NoSamples(reason), result)
        self._silent = MeterSilent(self.horizon_us, since_us, reason)
        if not self.second:
            result.live.append(self._silent)

    def _lose(self, start_us: int, end_us: int, reason: str, result: DrainResult) -> None:
        self._silent = None
        result.stored.append(
            SamplesLost(end_us, meter_id=self.meter_id, start_us=start_us, reason=reason)
        )
        self._warn(end_us, SampleGap((end_us - start_us) / 1e6, reason), result)

    def _warn(self, t_us: int, notice: Notice, result: DrainResult) -> None:
        if self.second:
            notice = OfSecondMeter(self.opened.source, notice)
        result.stored.append(Warned.of(t_us, notice))
