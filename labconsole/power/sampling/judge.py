"""Checks every meter's samples throughout a run, so that no wrong joule is stored unflagged.

Samples that cannot be right are dropped, which leaves a gap. Samples that may be wrong are kept,
with a `Flagged`. Channels with the role `ignored` are not judged.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from labconsole.notices.meters import BadReadings, FailedCheck
from labconsole.power.check.outcome import CheckOutcome, CheckVerdict
from labconsole.power.meter import Lost, MeterUnusable, Output, SoundReadings
from labconsole.power.readings import Flagged, Layout, SampleBatch
from labconsole.power.sampling.sliding import Floats, Mask, mean_below, runs, spread, window_sums

# Noise is averaged out over this long, before a small or negative power is called a fault.
_AVERAGING_SECONDS = 0.05
_MOST_AVERAGED = 16
_STUCK_SAMPLES = 32  # in recordings of a real PMD-USB the longest run of equal readings is 12
_FINE_STEP_WATTS = 0.05  # a coarser sensor can hold one value for minutes at idle
_LEAST_VOLTS = 1.0
_LEAST_AMPS = 1.0
_VOLTS_TOLERANCE = 0.15  # three times what the ATX standard allows
_LEAST_NEGATIVE_WATTS = 0.5
_REVERSED_MEAN, _REVERSED_SAMPLE = 3, 10  # times what a channel without current may read


@dataclass(frozen=True)
class _Diagnosis:
    samples: Mask
    notice: BadReadings
    drops: bool = False


class Judge:
    def __init__(
        self, sound: SoundReadings, sample_rate: float, check: CheckOutcome | None = None
    ) -> None:
        self._sound = sound
        self._wired = check.wired if check else ()
        self._failed_check = check if check and check.verdict is CheckVerdict.FAILED else None
        self._averaged = min(max(int(sample_rate * _AVERAGING_SECONDS), 1), _MOST_AVERAGED)
        # A fault can begin in one batch and only show in the next.
        self._recent: SampleBatch | None = None
        self._layout: Layout | None = None
        self._first_us: int | None = None
        self._powered: set[str] = set()
        self._noisy: set[str] = set()

    def review(self, outputs: list[Output]) -> list[Output]:
        reviewed: list[Output] = []
        for output in outputs:
            if isinstance(output, SampleBatch):
                reviewed += self._review(output) if len(output.t_us) else []
                continue
            if isinstance(output, Lost):
                self._recent = None
            reviewed.append(output)
        return reviewed

    def refuse_miswired(self, batch: SampleBatch) -> None:
        """Raises an error if none of a newly opened meter's samples could be used."""
        self._use(batch.layout)
        self._averaged = len(batch.t_us)
        for finding in self._findings(batch):
            if finding.drops and finding.samples.all():
                raise MeterUnusable(finding.notice.cause, finding.notice.fix)

    def _use(self, layout: Layout) -> None:
        self._layout, self._recent = layout, None
        channels = layout.channels
        self._names = [channel.name for channel in channels]
        self._counted = layout.weights() > 0
        self._live = self._among(self._powered)
        self._cpu = layout.weights("cpu") > 0
        self._restless = self._counted & self._among(set(self._names) - self._sound.may_rest)
        # Channels that name no part stand for the whole machine: each may rest, but not all.
        self._whole = not (self._restless | self._cpu | (layout.weights("gpu") > 0)).any()
        nominal = np.array(self._sound.nominal_volts or [np.nan] * len(channels))
        self._nominal = nominal
        self._least_volts = np.fmax(nominal / 2, _LEAST_VOLTS)

    def _among(self, names: Collection[str]) -> Mask:
        return np.array([name in names for name in self._names])

    def _review(self, batch: SampleBatch) -> list[Output]:
        if batch.layout != self._layout:
            self._use(batch.layout)
        recent = None if batch.after_gap else self._recent
        old = len(recent.t_us) if recent else 0
        both = SampleBatch.join([recent, batch]) if recent else batch
        self._recent = both.part(slice(-_STUCK_SAMPLES, None))
        unpowered = set(self._names) - self._powered
        findings = list(self._findings(both))
        outputs: list[Output] = [*self._newly_powered(unpowered, batch)]
        if check := self._failed_check:
            failed = FailedCheck(" ".join([check.summary(), *check.problems]))
            span = int(both.t_us[max(old - 1, 0)]), int(both.t_us[-1])
            outputs.append(Flagged(*span, failed))
        if not findings:
            return [*outputs, batch]
        reasons = np.zeros(len(both.t_us), np.intp)  # from 1, the finding that drops a sample
        for number, finding in enumerate(findings, 1):
            unexplained = replace(finding, samples=finding.samples & (reasons == 0))
            if finding.drops:
                reasons[unexplained.samples] = number
            outputs += _flagged_spans(unexplained, both.t_us, old)
        reasons = reasons[old:]
        if not reasons.any():
            return [*outputs, batch]
        for start, end in runs(reasons):
            if reasons[start]:
                finding = findings[reasons[start] - 1]
                outputs.append(Lost(f"{finding.notice.cause}. {finding.notice.fix}"))
            else:
                part = batch.part(slice(start, end))
                outputs.append(replace(part, after_gap=batch.after_gap and not start))
        return outputs

    def _newly_powered(self, before: set[str], batch: SampleBatch) -> Iterator[Flagged]:
        """A channel without voltage counts as an empty socket until it first has some."""
        if self._first_us is None:
            self._first_us = int(batch.t_us[0])
            return
        for name in sorted(before & self._powered):
            yield Flagged(self._first_us, int(batch.t_us[-1]), BadReadings("late voltage", name))

    def _findings(self, batch: SampleBatch) -> Iterator[_Diagnosis]:
        """Returns the faults in these samples, with the most informative cause first."""
        layout = batch.layout
        watts = layout.channel_watts(batch.readings, batch.voltages)
        live = self._counted
        if (volts := batch.volts()) is not None:
            yield from self._voltage_faults(batch, volts)
            live = self._live
        yield from self._reversed(watts)
        if self._whole:
            yield from self._no_power(watts, averaged=layout.averaged)
        if layout.averaged:
            yield from self._stopped_counters(watts)
        else:
            yield from self._no_current(watts, live)
            yield from self._repeating(batch.readings, watts, live)
        for name, samples in self._by_channel(watts > self._sound.most_watts):
            notice = BadReadings("too much power", name, expected=self._sound.most_watts)
            yield _Diagnosis(samples, notice)

    def _by_channel(self, faulty: Mask) -> Iterator[tuple[str, Mask]]:
        if faulty.any():
            for channel in np.flatnonzero(faulty.any(axis=0) & self._counted):
                yield self._names[channel], faulty[:, channel]

    def _voltage_faults(self, batch: SampleBatch, volts: Floats) -> Iterator[_Diagnosis]:
        present = volts >= self._least_volts
        if (present & self._counted & ~self._live).any():
            self._powered.update(name for name, _ in self._by_channel(present))
            self._live = self._among(self._powered)
        if not present.all():
            powered = self._live
            flowing = False if batch.voltages is None else abs(batch.amps()) > _LEAST_AMPS
            for name, samples in self._by_channel(~present & (powered | flowing)):
                yield _Diagnosis(samples, BadReadings("lost voltage", name), drops=True)
            for name, samples in self._by_channel(~present & ~powered & self._among(self._wired)):
                yield _Diagnosis(samples, BadReadings("unplugged since check", name))
        astray = present & (abs(volts - self._nominal) > _VOLTS_TOLERANCE * self._nominal)
        for name, samples in self._by_channel(astray):
            channel = self._names.index(name)
            reading, nominal = float(volts[samples, channel][0]), float(self._nominal[channel])
            yield _Diagnosis(samples, BadReadings("wrong voltage", name, reading, nominal))

    def _reversed(self, watts: Floats) -> Iterator[_Diagnosis]:
        margin = self._sound.zero_watts
        lowest_mean = -max(_REVERSED_MEAN * margin, _LEAST_NEGATIVE_WATTS)
        if watts.min() >= lowest_mean:
            return
        negative = mean_below(watts, lowest_mean, self._averaged)
        negative |= watts < min(-_REVERSED_SAMPLE * margin, lowest_mean)
        for name, samples in self._by_channel(negative):
            yield _Diagnosis(samples, BadReadings("negative power", name), drops=True)

    def _no_current(self, watts: Floats, live: Mask) -> Iterator[_Diagnosis]:
        """A GPU's cable can rest at 0 W, but a running CPU cannot, nor a whole machine."""
        channels = live & self._restless
        if not channels.any() and live.any():
            return
        nothing = self._without_current(watts, live)
        if nothing.any():
            fault = "no current" if live.any() else "no voltage"
            yield _Diagnosis(nothing, BadReadings(fault), drops=True)
        cpu = channels & self._cpu
        if cpu.any() and (samples := self._without_current(watts, cpu) & ~nothing).any():
            names = ", ".join(name for name, on in zip(self._names, cpu, strict=True) if on)
            yield _Diagnosis(samples, BadReadings("no CPU current", names))

    def _no_power(self, watts: Floats, *, averaged: bool) -> Iterator[_Diagnosis]:
        nothing = np.count_nonzero(watts[:, self._counted], axis=1) == 0
        nothing[0] &= not averaged  # the first sample of a stretch only marks its start
        if nothing.any():
            yield _Diagnosis(nothing, BadReadings("no power"), drops=True)

    def _without_current(self, watts: Floats, channels: Mask) -> Mask:
        limit = self._sound.zero_watts * np.count_nonzero(channels) + 1e-9
        total = watts @ channels
        if total.min() >= limit:
            return np.zeros(len(total), bool)
        return mean_below(total, limit, self._averaged)

    def _stopped_counters(self, watts: Floats) -> Iterator[_Diagnosis]:
        still = (watts == 0) & self._restless
        still[0] = False  # the first sample of a stretch only marks its start
        if not still.any():
            return
        for name, samples in self._by_channel(spread(still[1:] & still[:-1], 2)):
            yield _Diagnosis(samples, BadReadings("stopped counter", name))

    def _repeating(
        self, readings: NDArray[np.int32], watts: Floats, live: Mask
    ) -> Iterator[_Diagnosis]:
        if len(readings) <= _STUCK_SAMPLES:
            return
        changed = readings[1:] != readings[:-1]
        if self._sound.noisy and bytes(_STUCK_SAMPLES - 1) not in changed.tobytes("F"):
            return  # the usual case, found at a fraction of the cost
        changes = window_sums(changed, _STUCK_SAMPLES - 1)
        stuck = (changes == 0) & live
        if not self._sound.noisy:
            # Other sensors have to show first that they are fine-grained and never at rest.
            steps = abs(np.diff(watts, axis=0))
            fine = ((steps > 0) & (steps < _FINE_STEP_WATTS)).any(axis=0)
            restless = fine & (changes == _STUCK_SAMPLES - 1)
            self._noisy.update(name for name, _ in self._by_channel(restless))
            stuck &= self._among(self._noisy) & (watts[: len(stuck)] > self._sound.zero_watts)
        if stuck.any():
            for name, samples in self._by_channel(spread(stuck, _STUCK_SAMPLES)):
                yield _Diagnosis(samples, BadReadings("repeated reading", name))


def _flagged_spans(finding: _Diagnosis, t_us: NDArray[np.int64], old: int) -> Iterator[Flagged]:
    """Each span reaches the good samples on either side. The first `old` were sent before."""
    for start, end in runs(finding.samples):
        if not finding.samples[start] or end < old:
            continue
        if finding.drops:
            if start == 0 or start >= old or end == old:
                continue
            end = old - 1  # the rest are dropped
        span = int(t_us[max(start - 1, 0)]), int(t_us[min(end, len(t_us) - 1)])
        yield Flagged(*span, finding.notice)
