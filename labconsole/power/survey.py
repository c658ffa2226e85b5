"""Tries meters for a moment, without recording, to show what each of them reads."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np

from labconsole.errors import LabError
from labconsole.notices.base import Notice
from labconsole.power.identity import AUTO, KINDS, kind_of
from labconsole.power.opening import open_sampler
from labconsole.power.readings import Flagged, Gap, MeterInfo, Reading, SampleBatch
from labconsole.power.sampler import Sampler
from labconsole.power.settings import MeterSettings
from labconsole.power.specs import installed_meters

_LONGEST_WAIT_SECONDS = 3.0  # for a slow meter's second sample
_BURST_SECONDS = 0.2
# A plug needs an address, and the parts of a combined meter speak for it.
_SURVEYED = [
    name
    for name, kind in KINDS.items()
    if (kind.measured or kind.per_process)
    and kind.has_readings
    and not kind.remote
    and "+" not in name
]


@dataclass(frozen=True)
class ChannelMean:
    name: str
    role: str
    watts: float
    volts: float | None


@dataclass
class ReadingsSummary:
    """Summarises some readings. It has no figures without two consecutive samples."""

    channels: list[ChannelMean] = field(default_factory=list)
    sample_rate: float | None = None
    remarks: list[str] = field(default_factory=list)

    @property
    def watts(self) -> float | None:
        counted = [channel.watts for channel in self.channels if channel.role != "ignored"]
        return sum(counted) if counted else None


@dataclass(frozen=True)
class MeterProbe:
    name: str
    info: MeterInfo | None  # None if the meter cannot be used
    summary: ReadingsSummary = field(default_factory=ReadingsSummary)
    problem: str | None = None


def summarise(readings: list[Reading]) -> ReadingsSummary:
    remarks = [
        str(r.notice if isinstance(r, Flagged) else r)
        for r in readings
        if isinstance(r, Notice | Flagged)
    ]
    remarks += [f"Samples were lost: {r.reason}" for r in readings if isinstance(r, Gap)]
    summary = ReadingsSummary(remarks=list(dict.fromkeys(remarks)))
    stretches: list[list[SampleBatch]] = []
    for batch in readings:
        if isinstance(batch, SampleBatch):
            if batch.after_gap or not stretches:
                stretches.append([])
            stretches[-1].append(batch)
    longest = max(stretches, key=lambda batches: sum(len(b.t_us) for b in batches), default=[])
    if sum(len(batch.t_us) for batch in longest) < 2:
        return summary
    layout = longest[0].layout
    intervals = np.diff(np.concatenate([batch.t_us for batch in longest]))
    watts = np.concatenate([layout.channel_watts(b.readings, b.voltages) for b in longest])
    means = np.average(watts[1:], axis=0, weights=intervals)
    voltages = longest[-1].voltages
    for place, channel in enumerate(layout.channels):
        volts = None
        if voltages is not None and channel.volts_scale:
            volts = float(voltages[:, place].mean() + channel.volts_offset) * channel.volts_scale
        summary.channels.append(ChannelMean(channel.name, channel.role, float(means[place]), volts))
    summary.sample_rate = float(1e6 / intervals.mean())
    return summary


def try_meter(settings: MeterSettings, seconds: float) -> MeterProbe:
    with closing(open_sampler(settings)) as sampler:
        rate = sampler.info.sample_rate
        time.sleep(max(seconds, min(1.5 / rate, _LONGEST_WAIT_SECONDS)) if rate else seconds)
        return MeterProbe(settings.stored().spec, sampler.info, summarise(sampler.close()))


def survey(settings: MeterSettings, seconds: float) -> Iterator[MeterProbe]:
    """Tries the meter that `auto` takes, with the user's roles, and then every other one."""
    chosen = try_meter(replace(settings, spec=AUTO), seconds)
    assert chosen.info
    kind = kind_of(chosen.info.source)
    # Any other source is that of a PMD on a pseudo-terminal.
    name = kind.name if kind.auto_reason or kind.per_process else "pmd"
    yield replace(chosen, name=name)
    for other in (*_SURVEYED, *installed_meters()):
        if other != name:
            try:
                yield try_meter(replace(settings, spec=other, roles={}), seconds)
            except LabError as error:
                yield MeterProbe(other, None, problem=str(error))


def watch(sampler: Sampler, seconds: float) -> Iterator[ReadingsSummary]:
    """Yields a summary for each span of that many seconds, for ever."""
    before: list[Reading] = []
    while True:
        time.sleep(seconds)
        readings = sampler.drain()
        if not readings:  # NVML's come in bursts, a little over a second apart
            time.sleep(_BURST_SECONDS)
            readings = sampler.drain()
        yield summarise(before + readings)
        # The last sample starts the next span's first interval.
        batches = [reading for reading in readings if isinstance(reading, SampleBatch)]
        before = [batches[-1].part(slice(-1, None))] if batches else before
