"""Turns the readings of a check into its verdict, and into lines for the user."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from labconsole import text
from labconsole.power.check.outcome import CheckOutcome, CheckVerdict
from labconsole.power.check.read_loss import describe_read_loss, is_serious
from labconsole.power.check.response import PowerSeries, Pulse, Response, response_to
from labconsole.power.check.wiring import PARTS, ChannelFinding, read_wiring
from labconsole.power.identity import kind_of
from labconsole.power.meter import Lost, SoundReadings
from labconsole.power.readings import Flagged, Gap, MeterInfo, Reading, SampleBatch
from labconsole.power.sampling.judge import Judge

_TRUSTED_ERROR = 0.05  # of the load's energy, from the meter's timing or from its noise
_MOST_LOST_SHARE = 0.01
_LEAST_SAMPLES = 10
_ADVICE = {
    CheckVerdict.PASSED: "The meter follows the load.",
    CheckVerdict.DOUBTFUL: "Look at the points above, then check again.",
    CheckVerdict.FAILED: "Until it passes a check, every phase on this meter is flagged.",
}


@dataclass
class Observations:
    """Records what a check did, and what the meter read meanwhile."""

    info: MeterInfo
    sound: SoundReadings
    roles: Mapping[str, str]
    idle: tuple[float, float] = (0.0, 0.0)
    pulses: dict[str, list[Pulse]] = field(default_factory=dict)  # by part
    loads: dict[str, str] = field(default_factory=dict)  # each part's load, in words
    readings: list[Reading] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)  # why a load could not run
    read_loss_seconds: float | None = None
    busy_cores: int = 1  # during the CPU's load


@dataclass
class CheckReport:
    info: MeterInfo
    outcome: CheckOutcome
    channels: list[ChannelFinding]
    loads: Mapping[str, str]
    roles: dict[str, str]  # the whole of `MeterSettings.roles`, with the proposal applied
    notes: list[str]

    def lines(self) -> list[str]:
        return [text.printable(line) for line in self._lines()]

    def _lines(self) -> Iterator[str]:
        outcome, label = self.outcome, kind_of(self.info.source).label
        yield f"Checked: {self.info.description}."
        if self.info.reason:
            yield f"This is what auto takes: {self.info.reason}."
        if label:
            yield f"Its power is {label.word}, not measured."
        yield from (f"Load on {PARTS[part]}: {load}." for part, load in self.loads.items())
        if self.channels:
            yield ""
            yield from self._table()
        yield ""
        if outcome.lag_seconds is not None:
            yield f"Lag: {round(outcome.lag_seconds * 1000):,} ms"
        if outcome.idle_watts is not None:
            noise = text.number(outcome.noise_watts, 2)
            yield f"Idle: {text.number(outcome.idle_watts)} W, with {noise} W of noise in a sample"
        if outcome.core_watts and outcome.verdict is CheckVerdict.PASSED:
            yield f"A busy core: {text.number(outcome.core_watts)} W, which `estimate` now uses"
        if outcome.shortest_phase_seconds is not None:
            yield f"Shortest trusted phase: {outcome.shortest_phase_seconds:g} s"
        yield from (f"Note: {note}" for note in self.notes)
        yield from (f"Problem: {problem}" for problem in outcome.problems)
        if outcome.proposed_roles:
            yield f"Proposed: --roles {outcome.proposed_roles}"
        yield f"Verdict: {outcome.verdict}. {_ADVICE[outcome.verdict]}"

    def _table(self) -> Iterator[str]:
        width = max(len("channel"), *(len(channel.name) for channel in self.channels))
        rises = "".join(f"{part.upper() + ' load':>11}" for part in self.loads)
        yield f"  {'channel':<{width}}  {'role':<7}{'idle':>10}{rises}"
        for response in self.channels:
            rises = "".join(f"{round(rise, 1) + 0:>+9.1f} W" for rise in response.rises.values())
            idle = f"{round(response.idle_watts, 1) + 0:>8.1f} W"
            yield f"  {response.name:<{width}}  {response.role:<7}{idle}{rises}  {response.finding}"


def report_on(seen: Observations) -> CheckReport:
    batches = [reading for reading in seen.readings if isinstance(reading, SampleBatch)]
    failures, cautions = _faults(seen, batches), [*seen.obstacles, *_interruptions(seen)]
    checked_at = datetime.now(UTC).isoformat(timespec="seconds")
    if sum(len(batch.t_us) for batch in batches) < _LEAST_SAMPLES:
        problems = ("The meter gave almost no samples. Check its connection.", *cautions)
        outcome = CheckOutcome(CheckVerdict.FAILED, checked_at, problems=problems)
        return CheckReport(seen.info, outcome, [], seen.loads, dict(seen.roles), [])
    series = PowerSeries(batches)
    responses = {part: response_to(series, pulses) for part, pulses in seen.pulses.items()}
    channels = read_wiring(series, seen.idle, responses, seen.sound.zero_watts)
    notes = []
    for part, covered in (("cpu", seen.info.sees_cpu), ("gpu", seen.info.sees_gpu)):
        if part not in responses:
            if covered:
                notes.append(f"There was no load on {PARTS[part]}, so that part is untested.")
        elif not any(part in channel.follows for channel in channels):
            if covered:
                failures.append(
                    f"No channel follows {PARTS[part]}. Check that its cables pass through the "
                    "meter and that the machine is idle; for a slow meter, raise --seconds."
                )
            else:
                notes.append(f"The meter does not cover {PARTS[part]}.")
    for channel in channels:
        if problem := _problem_with(channel):
            (failures if channel.miswired else cautions).append(problem)
    answered = {part: response for part, response in responses.items() if response.lag is not None}
    if not answered and not failures:
        cautions.append("No load was run that this meter covers, so nothing is known of it.")
    if kind_of(seen.info.source).per_process:
        cautions.append("An estimate measures nothing. `labconsole meter` says how to get a meter.")
    cautions += _slow_answers(answered, seen.pulses)
    if (loss := seen.read_loss_seconds) is not None:
        (cautions if is_serious(loss) else notes).append(describe_read_loss(loss))
    roles = _roles(seen.roles, channels)
    verdict = CheckVerdict.DOUBTFUL if cautions else CheckVerdict.PASSED
    outcome = CheckOutcome(
        verdict=CheckVerdict.FAILED if failures else verdict,
        checked_at=checked_at,
        lag_seconds=max(
            (round(response.lag or 0, 4) + 0 for response in answered.values()), default=None
        ),
        idle_watts=round(float(series.mean(*seen.idle) @ series.layout.weights()), 3),
        noise_watts=round(series.noise(*seen.idle), 3),
        shortest_phase_seconds=max(
            (_shortest_phase(series, seen.idle, response) for response in answered.values()),
            default=None,
        ),
        proposed_roles=",".join(f"{name}={role}" for name, role in roles.items())
        if any(channel.proposed_role != channel.role for channel in channels)
        else "",
        problems=(*failures, *cautions),
        wired=tuple(channel.name for channel in channels if channel.follows),
        read_loss_seconds=seen.read_loss_seconds,
        core_watts=_core_watts(seen, series, answered.get("cpu")),
    )
    return CheckReport(seen.info, outcome, channels, seen.loads, roles, notes)


def _core_watts(seen: Observations, series: PowerSeries, response: Response | None) -> float | None:
    if response is None or not kind_of(seen.info.source).measured:
        return None
    return round(float(response.rises @ series.layout.weights()) / seen.busy_cores, 2)


def _faults(seen: Observations, batches: Sequence[SampleBatch]) -> list[str]:
    """Returns the faults that the judge would report during a run."""
    faults: dict[object, str] = {}
    for output in Judge(seen.sound, seen.info.sample_rate).review(list(batches)):
        if isinstance(output, Lost):
            faults[f"{output.reason}."] = f"{output.reason}."
        elif isinstance(output, Flagged):  # each is listed once, though the volts wander
            faults[output.notice.likeness] = str(output.notice)
    return list(dict.fromkeys(faults.values()))


def _interruptions(seen: Observations) -> Iterator[str]:
    yield from dict.fromkeys(
        str(span.notice) for span in seen.readings if isinstance(span, Flagged)
    )
    gaps = [
        reading for reading in seen.readings if isinstance(reading, Gap) and not reading.ongoing
    ]
    lost = sum(gap.end_us - gap.start_us for gap in gaps) / 1e6
    end = max((pulses[-1].end for pulses in seen.pulses.values()), default=seen.idle[1])
    if lost > _MOST_LOST_SHARE * (end - seen.idle[0]):
        longest = max(gaps, key=lambda gap: gap.end_us - gap.start_us)
        yield f"Samples were lost for {text.duration(lost)} ({longest.reason}). Check its cable."


def _problem_with(channel: ChannelFinding) -> str | None:
    name, role = channel.name, channel.role
    if channel.empty and role != "ignored" and channel.proposed_role == "ignored":
        return (
            f"Channel {name} is dead, with {channel.empty}. If a cable runs through it, seat its "
            "plugs; if it is empty, ignore it."
        )
    if channel.proposed_role == role:
        return None
    if channel.follows:
        swap = " Its cable may be swapped with another." if channel.miswired else ""
        return f"Channel {name} has the role {role}, but {channel.finding}.{swap}"
    return f"Channel {name} has the role {role}, but does not follow {PARTS[role]}."


def _slow_answers(
    responses: Mapping[str, Response], pulses: Mapping[str, list[Pulse]]
) -> Iterator[str]:
    for part, response in responses.items():
        pulse = min(step.off - step.on for step in pulses[part])
        if (response.lag or 0) + (response.blur or 0) / 2 > 0.6 * pulse:
            yield (
                f"The meter had not settled when the load on {PARTS[part]} changed again, so its "
                "lag may be longer than it seems. Raise --seconds."
            )


def _roles(given: Mapping[str, str], channels: list[ChannelFinding]) -> dict[str, str]:
    named = {name.casefold() for name in given}
    return {
        channel.name: channel.proposed_role
        for channel in channels
        if channel.proposed_role != channel.role or channel.name.casefold() in named
    }


def _shortest_phase(series: PowerSeries, idle: tuple[float, float], response: Response) -> float:
    """A short phase is inaccurate because the meter lags and little noise averages out."""
    misplaced = abs(response.lag or 0) + ((response.blur or 0) + series.interval) / 2
    noisy = (series.noise_in_a_second(*idle) / (_TRUSTED_ERROR * response.rise)) ** 2
    seconds = max(misplaced / _TRUSTED_ERROR, noisy)
    unit = 10.0 ** (math.floor(math.log10(seconds)) - 1)
    return round(math.ceil(seconds / unit) * unit, 6)  # up, to two digits
