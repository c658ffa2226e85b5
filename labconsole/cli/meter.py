"""`labconsole meter`: what can be measured here, what it reads, and the fix for what cannot."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING

import click

from labconsole import text
from labconsole.cli import options
from labconsole.cli.output import print_rows
from labconsole.errors import LabError
from labconsole.power.settings import MeterSettings

if TYPE_CHECKING:
    from labconsole.power.readings import MeterInfo
    from labconsole.power.survey import Trial

_COLUMNS = [
    "meter",
    "usable",
    "auto",
    "energy_source",
    "description",
    "sample_rate",
    "channel",
    "role",
    "watts",
    "volts",
    "note",
]


@click.command("meter")
@options.meter_options
@click.option("--watch", is_flag=True, help="Keep printing one meter's readings, until Ctrl+C.")
@click.option("--seconds", type=float, default=1.0, help="How long each reading lasts (1).")
@options.output_format
def command(meter: MeterSettings, watch: bool, seconds: float, output_format: str) -> None:
    """Show what can be measured here, and the fix for what cannot.

    It tries every meter, or the one that --meter names. Nothing is recorded.
    """
    if not 0.1 <= seconds <= 600:
        raise LabError(f"A reading cannot last {seconds:g} seconds. Give from 0.1 to 600.")
    if watch and output_format != "table":
        raise LabError("--watch prints plain lines. To keep readings, use `labconsole measure`.")
    from labconsole.power.survey import survey, try_meter

    if watch:
        _watch(meter, seconds)
        return
    trials = survey(meter, seconds) if meter.spec == "auto" else [try_meter(meter, seconds)]
    if output_format != "table":
        print_rows(_COLUMNS, list(_rows(trials)), output_format)
        return
    for place, trial in enumerate(trials):
        for line in [""] * bool(place) + list(_lines(trial)):
            click.echo(text.printable(line))


def _watts(watts: float | None, source: str) -> str:
    if watts is None:
        return text.UNKNOWN
    return f"{text.number(watts)} W {text.UNMEASURED_SOURCES.get(source, '')}".rstrip()


def _rate(sample_rate: float | None) -> str:
    return f"{text.number(sample_rate)} samples a second" if sample_rate else "no samples"


def _sight(info: "MeterInfo") -> str:
    seen = [part for part, sees in (("CPU", info.sees_cpu), ("GPU", info.sees_gpu)) if sees]
    if len(seen) == 1:
        return f"Covers the {seen[0]} but not the {'GPU' if info.sees_cpu else 'CPU'}."
    return "Covers the CPU and the GPU." if seen else "Covers neither the CPU nor the GPU."


def _lines(trial: "Trial") -> Iterator[str]:
    info, glance = trial.info, trial.glance
    if info is None:
        yield f"{trial.name}: cannot be used"
        yield f"  {trial.problem}"
        return
    yield f"{trial.name}: {_watts(glance.watts, info.source)}, {_rate(glance.sample_rate)}"
    if info.reason:
        yield f"  This is what auto takes: {info.reason}."
    yield f"  {info.description}. {_sight(info)}"
    if len(glance.channels) > 1:
        for channel in glance.channels:
            volts = "" if channel.volts is None else f"{channel.volts:6.2f} V"
            watts = _watts(round(channel.watts, 2), info.source)
            yield f"    {channel.name:<10} {channel.role:<8} {watts:>17}  {volts}".rstrip()
    for remark in glance.remarks:
        yield f"  Warning: {remark}"


def _rows(trials: Iterable["Trial"]) -> Iterator[tuple[object, ...]]:
    """One row a channel, or one for a meter without readings."""
    for trial in trials:
        info, glance = trial.info, trial.glance
        about = (info.source, info.description) if info else (None, None)
        reason = info.reason if info else ""
        notes = [trial.problem, reason and f"{reason}.", *glance.remarks]
        note = " ".join(filter(None, notes)) or None
        channels: list[tuple[object, ...]]
        channels = [(c.name, c.role, c.watts, c.volts) for c in glance.channels]
        for channel in channels or [(None, None, None, None)]:
            yield (trial.name, bool(info), bool(reason), *about, glance.sample_rate, *channel, note)


def _watch(settings: MeterSettings, seconds: float) -> None:
    from labconsole.power.opening import open_sampler
    from labconsole.power.survey import watch

    with closing(open_sampler(settings)) as sampler, suppress(KeyboardInterrupt):
        info = sampler.info
        reason = f" This is what auto takes: {info.reason}." if info.reason else ""
        click.echo(text.printable(f"{info.description}.{reason} Ctrl+C stops."))
        for glance in watch(sampler, seconds):
            parts = [time.strftime("%H:%M:%S"), _watts(glance.watts, info.source)]
            if len(glance.channels) > 1:
                parts.append(f"({', '.join(f'{c.name} {c.watts:.1f}' for c in glance.channels)})")
            click.echo(
                text.printable("  ".join([*parts, _rate(glance.sample_rate), *glance.remarks]))
            )
