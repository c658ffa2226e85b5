"""Turns one meter's readings into events on the session's clock, and feeds its integrator.

The sampler has already put the samples in order, and reports every gap.
"""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from labconsole.notices.base import Notice
from labconsole.notices.meters import NoSamples, OfSecondMeter, SampleGap
from labconsole.power.identity import kind_of
from labconsole.power.integration import Integrator
from labconsole.power.readings import (
    Blur,
    Flagged,
    Gap,
    Layout,
    MeterInfo,
    Reading,
    SampleBatch,
)
from labconsole.power.sampler import Sampler
from labconsole.privacy.digests import this_machine
from labconsole.session.events import MeterOpened, MeterSilent, PowerSamples, SamplesLost, Warned
from labconsole.session.writing.store import RawSamples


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
        self._warned_gap_us: int | None = None  # the start of the last ongoing gap

    @staticmethod
    def describe(info: MeterInfo, **more: Any) -> MeterOpened:
        """Returns the event for a meter. `more` are the fields that the meter cannot know."""
        kind = kind_of(info.source)
        return MeterOpened(
            host=this_machine(),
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

    def end_stretch(self) -> None:
        """The next sample starts a stretch, since those before it were not stored."""
        self._stretch = None

    def drain(self, now_us: int) -> DrainResult:
        return self._take(self.sampler.drain(), now_us)

    def close(self, now_us: Callable[[], int]) -> DrainResult:
        """Closes the sampler, and takes its last readings."""
        result = self._take(self.sampler.close(), now_us())
        self.horizon_us, self.finished = sys.maxsize, True
        return result

    def _take(self, readings: Sequence[Reading], now_us: int) -> DrainResult:
        result = DrainResult()
        origin = self._origin_us
        for reading in readings:
            match reading:
                case SampleBatch():
                    self._take_samples(reading, result)
                case Gap() if reading.end_us > origin:
                    self._take_gap(reading, result)
                case Blur(start_us, end_us):
                    blur = replace(reading, start_us=start_us - origin, end_us=end_us - origin)
                    self.integrator.blurs.append(blur)
                case Notice():
                    self._warn(now_us, reading, result)
                case Flagged(start_us, end_us, notice) if end_us > origin:
                    span = start_us - origin, end_us - origin
                    result.flagged.append(FlaggedSpan(*span, notice.kind, self.meter_id))
                    self._warn(now_us, notice, result)
        return result

    def _take_samples(self, batch: SampleBatch, result: DrainResult) -> None:
        t_us = batch.t_us - self._origin_us
        batch = replace(batch, t_us=t_us)
        if len(t_us) and t_us[0] <= self.opened.t_us:  # the meter ran before it was recorded
            batch = batch.part(t_us > self.opened.t_us)
        if batch.after_gap:
            self._stretch = None
        if not len(batch.t_us):
            return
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

    def _take_gap(self, gap: Gap, result: DrainResult) -> None:
        start_us, end_us = max(gap.start_us - self._origin_us, 0), gap.end_us - self._origin_us
        if not gap.ongoing:
            result.stored.append(
                SamplesLost(end_us, meter_id=self.meter_id, start_us=start_us, reason=gap.reason)
            )
            self._warn(end_us, SampleGap((end_us - start_us) / 1e6, gap.reason), result)
            return
        self.horizon_us = max(self.horizon_us, end_us)
        if start_us != self._warned_gap_us:
            self._warned_gap_us = start_us
            self._warn(self.horizon_us, NoSamples(gap.reason), result)
        if not self.second:
            result.live.append(MeterSilent(self.horizon_us, start_us, gap.reason))

    def _warn(self, t_us: int, notice: Notice, result: DrainResult) -> None:
        if self.second:
            notice = OfSecondMeter(self.opened.source, notice)
        result.stored.append(Warned.of(t_us, notice))
