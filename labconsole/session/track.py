"""One meter's samples on the session's clock, and the energy of the phases marked on them."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from labconsole import text
from labconsole.power.integration import Integrator
from labconsole.power.readings import Gap, Layout, Notice, Outage, Reading, SampleBatch
from labconsole.session.events import MeterSilent, PowerSamples, SamplesLost, Warned
from labconsole.session.store import RawSamples

# A sampler that says nothing for this long must not hold back finished segments any more.
_SILENCE_US = 10_000_000
_SILENT_TURNS = 40


@dataclass
class Harvest:
    """What some readings came to."""

    raw: list[RawSamples] = field(default_factory=list)
    live: list[PowerSamples | MeterSilent] = field(default_factory=list)
    stored: list[SamplesLost | Warned] = field(default_factory=list)


class Track:
    def __init__(
        self,
        meter_id: int,
        *,
        origin_us: int,
        start_us: int,
        sampled: bool,
        next_stretch: Callable[[], int],
    ) -> None:
        self.meter_id = meter_id
        self.integrator = Integrator()
        # No sample up to this time is still to come.
        self.horizon_us = start_us if sampled else sys.maxsize
        self._origin_us = origin_us
        self._next_stretch = next_stretch
        self._stretch: tuple[int, Layout] | None = None
        self._silent: MeterSilent | None = None
        self._unanswered = 0

    def take(self, readings: Sequence[Reading], now_us: int) -> Harvest:
        harvest = Harvest()
        origin = self._origin_us
        # Counted in turns, since after a stall here the sampler's backlog takes a while to arrive.
        self._unanswered = 0 if readings else self._unanswered + 1
        for reading in readings:
            match reading:
                case SampleBatch():
                    self._take_samples(reading, harvest)
                case Gap(start_us, end_us, reason) if end_us > origin:
                    self._lose(max(start_us - origin, 0), end_us - origin, reason, harvest)
                case Outage(since_us, until_us, reason):
                    self._fall_silent(max(since_us - origin, 0), until_us - origin, reason, harvest)
                case Notice(_, kind, message):
                    harvest.stored.append(Warned(now_us, kind, message))
        if now_us - self.horizon_us > _SILENCE_US and self._unanswered > _SILENT_TURNS:
            since_us = self._silent.since_us if self._silent else self.horizon_us
            self._fall_silent(since_us, now_us - 1_000_000, "the sampler sent nothing", harvest)
        return harvest

    def finish(self, readings: Sequence[Reading], now_us: int) -> Harvest:
        harvest = self.take(readings, now_us)
        if self._silent:
            self._lose(self._silent.since_us, now_us, self._silent.reason, harvest)
        self.horizon_us = sys.maxsize
        return harvest

    def _take_samples(self, batch: SampleBatch, harvest: Harvest) -> None:
        t_us = batch.t_us - self._origin_us
        new = slice(int(t_us.searchsorted(self.horizon_us, side="right")), None)
        voltages = None if batch.voltages is None else batch.voltages[new]
        batch = replace(batch, t_us=t_us[new], readings=batch.readings[new], voltages=voltages)
        if batch.after_gap:
            self._stretch = None
        if not len(batch.t_us):
            return
        if self._silent:
            self._lose(self._silent.since_us, int(batch.t_us[0]), self._silent.reason, harvest)
        if self._stretch is None or self._stretch[1] != batch.layout:
            self._stretch = (self._next_stretch(), batch.layout)
        stretch_id, layout = self._stretch
        watts = layout.channel_watts(batch.readings, batch.voltages)
        self.integrator.add(stretch_id, layout, batch.t_us, watts)
        self.horizon_us = int(batch.t_us[-1])
        harvest.raw.append(RawSamples(self.meter_id, stretch_id, batch))
        harvest.live.append(PowerSamples(self.meter_id, stretch_id, layout, batch.t_us, watts))

    def _fall_silent(self, since_us: int, until_us: int, reason: str, harvest: Harvest) -> None:
        self._stretch = None
        self.horizon_us = max(self.horizon_us, until_us)
        if self._silent is None:
            message = f"The meter is away ({reason}). Joules are unknown until it is back."
            harvest.stored.append(Warned(self.horizon_us, "outage", message))
        self._silent = MeterSilent(self.horizon_us, since_us, reason)
        harvest.live.append(self._silent)

    def _lose(self, start_us: int, end_us: int, reason: str, harvest: Harvest) -> None:
        self._silent = None
        lost = text.duration((end_us - start_us) / 1e6)
        message = f"Samples were lost for {lost} ({reason}). The `gaps` view lists every gap."
        harvest.stored.append(SamplesLost(end_us, self.meter_id, start_us, reason))
        harvest.stored.append(Warned(end_us, "gap", message))
